"""A route as one Markdown prompt that fits a size cap."""

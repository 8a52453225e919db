"""Where a project is, and how its Markdown is read."""

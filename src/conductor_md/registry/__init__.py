"""Markdown files as roles and workflows, their fingerprints, and the index over them."""

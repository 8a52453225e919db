"""Tuning routing without code, and finding mistakes in a project's Markdown."""

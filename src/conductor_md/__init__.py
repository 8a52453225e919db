"""A Markdown-first role registry and router for IDE agents."""

__version__ = "0.1.0"

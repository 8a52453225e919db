"""Living inside IDE agents: installing into them, answering their hooks, and serving MCP."""

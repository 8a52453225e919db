"""Reading a shell command line: what it runs, and what that does by governance/commands.md."""

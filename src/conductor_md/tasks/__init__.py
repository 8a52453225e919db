"""A task's life: start, continue, gate, verify, finish, status. Commands, hooks, MCP and the runner call it.

Only this package writes the `task_*` events.
"""

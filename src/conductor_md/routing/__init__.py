"""From a task to its mode, roles and workflow."""

"""The project knowledge, memory and code that bear on a task."""

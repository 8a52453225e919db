"""Checking a task's result: snapshots of the tree, their diff, checks and acceptance criteria."""

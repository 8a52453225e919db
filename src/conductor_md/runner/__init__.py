"""Workflows and pipelines: one engine, and the executors that carry out its steps."""

"""Counting each model call once, and pricing it."""

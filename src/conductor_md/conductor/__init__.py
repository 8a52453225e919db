"""The public `Conductor` object, a file for each group of uses."""

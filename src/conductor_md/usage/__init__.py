"""The hosts' own usage logs, as tokens and dollars."""

"""Gates, budget and authority: an action and facts, passed as values, to a `Decision`."""

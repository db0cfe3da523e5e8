"""A user's models against the baselines: which rows, how much better, and how surely."""

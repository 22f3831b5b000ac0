"""Learning a reward from labels, and optimising it with caution."""

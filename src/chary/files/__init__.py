"""Tables in, files out. Nothing here knows what a reward is."""

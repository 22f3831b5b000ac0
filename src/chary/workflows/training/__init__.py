"""Guard a training run. `guard.py` is the loop, and each other file is one of its parts."""

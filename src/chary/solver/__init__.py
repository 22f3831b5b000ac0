"""Values for many rewards at once, policies and occupancies. The only home of Numba."""

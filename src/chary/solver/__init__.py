"""Values, occupancies and reachability, on plain arrays. The only home of Numba."""

"""The `from_*` functions, which build a problem and check their input once."""

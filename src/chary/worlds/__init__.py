"""The built-in examples, and `load`."""

"""Each dialect's built-in functions."""

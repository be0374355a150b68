"""Declared, used and inferred keys, and the grain that they give."""

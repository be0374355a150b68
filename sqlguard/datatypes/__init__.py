"""The type and nullability of each expression."""

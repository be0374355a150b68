"""One step from a column to the columns behind it, and the walks over that step."""

"""Templates, rendered with a map back to the source."""

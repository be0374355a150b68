"""What each name in a statement means."""

"""What a script offers rules beyond its joins and writes."""

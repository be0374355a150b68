"""What takes more than one file to know: the catalogue, resolved names and keys."""

"""How each tool keeps its schema: which scripts it runs, and in what order."""

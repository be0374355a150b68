"""Run the rules, and decide which findings count."""

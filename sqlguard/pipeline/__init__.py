"""The graph of scripts and tasks."""

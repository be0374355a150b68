"""A governance linter for SQL."""

__version__ = "0.1.0"

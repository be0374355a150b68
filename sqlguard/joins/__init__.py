"""Joins, with their keys bound and traced."""

"""Frozen plain data that every layer shares."""

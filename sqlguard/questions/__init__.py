"""Answers to questions about a project, as flat, immutable rows."""

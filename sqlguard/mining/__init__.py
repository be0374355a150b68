"""Statements to facts: joins, reads, writes, columns and definitions."""

"""Runs a pipeline against a database. Only the `run` command imports it."""

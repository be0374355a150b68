"""Time sqlguard beside sqruff and sqlfluff. Run `python -m benchmarks --help`."""

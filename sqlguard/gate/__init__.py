"""What decides whether a finding counts: suppressions, the baseline and `--since`."""

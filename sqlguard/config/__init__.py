"""Find, read and check the config."""

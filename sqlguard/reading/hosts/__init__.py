"""SQL inside other kinds of file."""

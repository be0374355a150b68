"""Text to statements: templates, client commands, carving and dynamic SQL."""

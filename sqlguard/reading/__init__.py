"""Text to statements: templates, client commands, splitting and dynamic SQL."""

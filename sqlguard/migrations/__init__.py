"""What a server would say of each step of DDL, given the schema of its day."""

"""What exists: tables, routines, migrations and dbt nodes."""

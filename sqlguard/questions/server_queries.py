"""For each server, the SQL that lists its columns and keys in the form that `catalogue` reads.

A file in `servers/` has any statements that must run first, and then a union of SELECTs of the fields of a `Row`.
"""

from importlib.resources import files

from sqlguard.model.listing_rows import BEGIN, END, Row

SERVERS = ("tsql", "postgres", "mysql", "oracle", "snowflake", "bigquery", "databricks", "sqlite", "duckdb")


def listing_query(dialect: str) -> str:
    """For one of SERVERS. Rows are sorted, so that a commit of the result shows only what has changed."""
    before, end, union = files(__package__).joinpath("servers", f"{dialect}.sql").read_text("utf-8").rpartition(";\n")
    blank = {field: "0" if field == "ordinal_position" else "''" for field in Row._fields[1:]}
    named = [f"{value} AS {field}" for field, value in blank.items()]
    first = ",\n  ".join(", ".join(named[at : at + 5]) for at in range(0, len(named), 5))
    source = " FROM dual" * (dialect == "oracle")
    return f"""{before}{end}SELECT * FROM (
SELECT '{BEGIN}' AS kind, {first}{source}
UNION ALL
{union}UNION ALL
SELECT '{END}', {", ".join(blank.values())}{source}
) listed
ORDER BY CASE kind WHEN '{BEGIN}' THEN 0 WHEN '{END}' THEN 2 ELSE 1 END,
  table_schema, table_name, CASE WHEN kind IN ('table', 'view') THEN 0 ELSE 1 END, kind, key_name, ordinal_position;
"""

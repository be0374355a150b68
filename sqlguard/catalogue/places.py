"""Compare tables' names, and the schemas and databases that they are in."""

from sqlguard.model.names import TableName
from sqlguard.model.search_paths import PUBLIC_SYNONYMS

# What a bare name in DDL most likely means.
DEFAULT_SCHEMAS = ("", "dbo", "public", "main")
_SYSTEM_SCHEMAS = ("sys", "information_schema", "pg_catalog", "performance_schema", "mysql", "sysibm", "syscat")
_SYSTEM_DATABASES = ("master", "msdb", "tempdb", "snowflake", "system")
_SYSTEM_PREFIXES = tuple("sp_ xp_ fn_ sys spt_ v$ gv$ x$ dba_ cdb_ all_ stl_ stv_ svv_".split())
# BigQuery has these, and an INFORMATION_SCHEMA, in each dataset.
_DATASET_SUMMARIES = ("__tables__", "__tables_summary__", "__partitions_summary__")
_SYSTEM_PACKAGES = ("dbms_", "utl_", "apex_")


def same_table(used: TableName, defined: TableName) -> bool:
    """Whether a name in a statement can be taken to mean a name in DDL."""
    if (used.schema == PUBLIC_SYNONYMS) != (defined.schema == PUBLIC_SYNONYMS):
        return False
    if used.unknown_schema or defined.unknown_schema or used.unknown_name or defined.unknown_name:
        return used.name.lower() == defined.name.lower() and used.schema.lower() in ("", defined.schema.lower())
    return used.may_be(defined) and (bool(defined.schema) or used.schema.lower() in DEFAULT_SCHEMAS)


def schema_key(name: TableName) -> str:
    """Its schema in lower case, which is empty for the default one."""
    return "" if name.schema.lower() in DEFAULT_SCHEMAS else name.schema.lower()


def is_same(one: TableName, other: TableName) -> bool:
    """Whether either name can be taken to mean the other."""
    return same_table(one, other) or same_table(other, one)


def in_two_databases(one: TableName, other: TableName) -> bool:
    return len({one.known_database, other.known_database} - {""}) == 2


def are_apart(one: TableName, other: TableName) -> bool:
    """Whether two tables are known to be in different schemas or databases."""
    return len({one.known_schema, other.known_schema} - {""}) == 2 or in_two_databases(one, other)


def is_system(table: TableName) -> bool:
    return (
        table.known_schema in _SYSTEM_SCHEMAS
        or table.known_database in _SYSTEM_DATABASES
        or table.name.lower().startswith(("pg_", "sqlite_", "pragma_", "information_schema."))
        or table.name.lower() in _DATASET_SUMMARIES
    )


def may_be_provided(name: TableName) -> bool:
    """Whether the server may supply an object, as its name suggests. It has many that are spelt alike."""
    return (
        is_system(name)
        or name.schema.lower().startswith(_SYSTEM_PACKAGES)
        or name.name.lower().startswith(_SYSTEM_PREFIXES)
    )


def is_in(table: TableName, place: str) -> bool:
    """Match `schema`, `database.schema` or `database.*`. A name alone also matches a database."""
    is_database = "." not in place and bool(table.database) and table.matches(f"{place}.*.*")
    return is_database or table.matches(f"{place}.*")


def place_names(one: TableName, other: TableName) -> list[str]:
    """What tells two tables' places apart, spelled as the config takes it."""
    if in_two_databases(one, other):
        return [
            f"{table.database.rpartition('.')[2]}.{(table.known_schema and table.schema) or '*'}"
            for table in (one, other)
        ]
    return [one.schema, other.schema]

"""For each server, the SQL that lists its columns and keys in the form that `catalogue` reads.

Each is a union of SELECTs that give the fields of a `Row` in order.
"""

from sqlguard.model.listing_rows import BEGIN, END, Row

_NO_KEY = "'', '', '', '', '', '', ''"
_NO_PARENT = "'', '', '', '', '', ''"

_TSQL = f"""
SELECT CASE o.type WHEN 'V' THEN 'view' ELSE 'table' END, DB_NAME(), SCHEMA_NAME(o.schema_id), o.name, c.name,
  c.column_id, COALESCE(TYPE_NAME(c.system_type_id), TYPE_NAME(c.user_type_id)),
  CASE WHEN COLUMNPROPERTY(c.object_id, c.name, 'IsHidden') = 1 OR c.is_column_set = 1 THEN 'hidden'
    WHEN c.is_identity = 1 OR c.is_computed = 1 OR COLUMNPROPERTY(c.object_id, c.name, 'GeneratedAlwaysType') > 0
    THEN 'generated' ELSE '' END, {_NO_KEY}
FROM sys.objects AS o
JOIN sys.columns AS c ON c.object_id = o.object_id
WHERE o.type IN ('U', 'V', 'ET')
UNION ALL
SELECT 'synonym', DB_NAME(), SCHEMA_NAME(s.schema_id), s.name, '', 0, '', '', '',
  COALESCE(PARSENAME(s.base_object_name, 4) + '.', '') + COALESCE(PARSENAME(s.base_object_name, 3), ''),
  COALESCE(PARSENAME(s.base_object_name, 2), ''), PARSENAME(s.base_object_name, 1), '', '', ''
FROM sys.synonyms AS s
UNION ALL
SELECT CASE i.is_primary_key WHEN 1 THEN 'primary key' ELSE 'unique' END, DB_NAME(), SCHEMA_NAME(t.schema_id), t.name,
  COL_NAME(k.object_id, k.column_id), k.key_ordinal, '', '', i.name, {_NO_PARENT}
FROM sys.tables AS t
JOIN sys.indexes AS i ON i.object_id = t.object_id
JOIN sys.index_columns AS k ON k.object_id = i.object_id AND k.index_id = i.index_id
WHERE i.is_unique = 1 AND i.has_filter = 0 AND k.key_ordinal > 0
UNION ALL
SELECT 'foreign key', DB_NAME(), SCHEMA_NAME(f.schema_id), OBJECT_NAME(f.parent_object_id),
  COL_NAME(k.parent_object_id, k.parent_column_id), k.constraint_column_id, '', '', f.name,
  '', OBJECT_SCHEMA_NAME(k.referenced_object_id), OBJECT_NAME(k.referenced_object_id),
  COL_NAME(k.referenced_object_id, k.referenced_column_id),
  CASE f.delete_referential_action WHEN 1 THEN 'cascade' WHEN 2 THEN 'set null' WHEN 3 THEN 'set default' ELSE '' END,
  CASE f.update_referential_action WHEN 1 THEN 'cascade' WHEN 2 THEN 'set null' WHEN 3 THEN 'set default' ELSE '' END
FROM sys.foreign_keys AS f
JOIN sys.foreign_key_columns AS k ON k.constraint_object_id = f.object_id
"""

_POSTGRES = f"""
SELECT CASE WHEN t.relkind IN ('v', 'm', 'S') THEN 'view' ELSE 'table' END, current_database()::text, n.nspname::text,
  t.relname::text, coalesce(a.attname::text, ''), coalesce(a.attnum, 0), coalesce(format_type(a.atttypid, NULL), ''),
  CASE WHEN a.attidentity <> '' OR a.attgenerated <> '' THEN 'generated' ELSE '' END, {_NO_KEY}
FROM pg_class AS t
JOIN pg_namespace AS n ON n.oid = t.relnamespace
LEFT JOIN pg_attribute AS a ON a.attrelid = t.oid AND a.attnum > 0 AND NOT a.attisdropped
WHERE t.relkind IN ('r', 'p', 'f', 'v', 'm', 'S') AND n.nspname !~ '^pg_|^information_schema$'
UNION ALL
SELECT CASE WHEN i.indisprimary THEN 'primary key' ELSE 'unique' END, current_database()::text, n.nspname::text,
  t.relname::text, a.attname::text, k.place, '', '', x.relname::text, {_NO_PARENT}
FROM pg_index AS i
JOIN pg_class AS x ON x.oid = i.indexrelid
JOIN pg_class AS t ON t.oid = i.indrelid
JOIN pg_namespace AS n ON n.oid = t.relnamespace
CROSS JOIN unnest(i.indkey) WITH ORDINALITY AS k (attnum, place)
JOIN pg_attribute AS a ON a.attrelid = t.oid AND a.attnum = k.attnum
WHERE i.indisunique AND i.indpred IS NULL AND i.indexprs IS NULL AND k.place <= i.indnkeyatts
  AND n.nspname !~ '^pg_|^information_schema$'
UNION ALL
SELECT 'foreign key', current_database()::text, n.nspname::text, t.relname::text, a.attname::text, k.place, '', '',
  f.conname::text, '', pn.nspname::text, p.relname::text, pa.attname::text,
  CASE f.confdeltype WHEN 'c' THEN 'cascade' WHEN 'n' THEN 'set null' WHEN 'd' THEN 'set default' ELSE '' END,
  CASE f.confupdtype WHEN 'c' THEN 'cascade' WHEN 'n' THEN 'set null' WHEN 'd' THEN 'set default' ELSE '' END
FROM pg_constraint AS f
JOIN pg_class AS t ON t.oid = f.conrelid
JOIN pg_namespace AS n ON n.oid = t.relnamespace
JOIN pg_class AS p ON p.oid = f.confrelid
JOIN pg_namespace AS pn ON pn.oid = p.relnamespace
CROSS JOIN unnest(f.conkey, f.confkey) WITH ORDINALITY AS k (attnum, ref_attnum, place)
JOIN pg_attribute AS a ON a.attrelid = t.oid AND a.attnum = k.attnum
JOIN pg_attribute AS pa ON pa.attrelid = p.oid AND pa.attnum = k.ref_attnum
WHERE f.contype = 'f' AND NOT (f.conparentid <> 0 AND p.relispartition)
"""

_MYSQL = f"""
SELECT IF(t.table_type = 'VIEW', 'view', 'table'), '', c.table_schema, c.table_name, c.column_name, c.ordinal_position,
  c.data_type, IF(c.extra LIKE '%INVISIBLE%', 'hidden', IF(c.generation_expression <> '', 'generated', '')),
  {_NO_KEY}
FROM information_schema.columns AS c
JOIN information_schema.tables AS t ON t.table_schema = c.table_schema AND t.table_name = c.table_name
WHERE c.table_schema = DATABASE() AND t.table_schema = DATABASE()
UNION ALL
SELECT IF(s.index_name = 'PRIMARY', 'primary key', 'unique'), '', s.table_schema, s.table_name,
  COALESCE(s.column_name, ''), s.seq_in_index, '', '', s.index_name, {_NO_PARENT}
FROM information_schema.statistics AS s
WHERE s.table_schema = DATABASE() AND s.non_unique = 0
UNION ALL
SELECT 'foreign key', '', k.table_schema, k.table_name, k.column_name, k.ordinal_position, '', '', k.constraint_name,
  '', k.referenced_table_schema, k.referenced_table_name, k.referenced_column_name, f.delete_rule, f.update_rule
FROM information_schema.key_column_usage AS k
JOIN information_schema.referential_constraints AS f ON f.constraint_schema = k.constraint_schema
  AND f.table_name = k.table_name AND f.constraint_name = k.constraint_name
WHERE k.table_schema = DATABASE() AND f.constraint_schema = DATABASE() AND k.referenced_table_name IS NOT NULL
"""

_NOT_ORACLES = "IN (SELECT username FROM all_users WHERE oracle_maintained = 'N')"
_ORACLE = f"""
SELECT CASE WHEN v.view_name IS NULL THEN 'table' ELSE 'view' END, '', c.owner, c.table_name, c.column_name,
  NVL(c.column_id, 100000), c.data_type,
  CASE WHEN c.hidden_column = 'YES' THEN 'hidden'
    WHEN c.virtual_column = 'YES' OR c.identity_column = 'YES' THEN 'generated' END, {_NO_KEY}
FROM all_tab_cols c
LEFT JOIN all_views v ON v.owner = c.owner AND v.view_name = c.table_name
WHERE c.owner {_NOT_ORACLES}
  AND c.user_generated = 'YES' AND c.table_name NOT LIKE 'BIN$%'
UNION ALL
SELECT 'synonym', '', s.owner, s.synonym_name, '', 0, '', '', '', s.db_link, s.table_owner, s.table_name, '', '', ''
FROM all_synonyms s
WHERE s.db_link IS NOT NULL OR s.owner {_NOT_ORACLES}
  OR s.table_owner {_NOT_ORACLES}
UNION ALL
SELECT CASE c.constraint_type WHEN 'P' THEN 'primary key' WHEN 'U' THEN 'unique' ELSE 'foreign key' END, '', c.owner,
  c.table_name, k.column_name, k.position, '', '', c.constraint_name, '', p.owner, p.table_name, p.column_name,
  c.delete_rule, ''
FROM all_constraints c
JOIN all_cons_columns k ON k.owner = c.owner AND k.constraint_name = c.constraint_name
LEFT JOIN all_cons_columns p
  ON p.owner = c.r_owner AND p.constraint_name = c.r_constraint_name AND p.position = k.position
WHERE c.owner {_NOT_ORACLES}
  AND c.table_name NOT LIKE 'BIN$%' AND (c.constraint_type IN ('P', 'U') OR p.owner IS NOT NULL)
"""


def _standard_columns(
    where: str = "LOWER(c.table_schema) <> 'information_schema'",
    position: str = "c.ordinal_position",
    remark: str = "''",
) -> str:
    return f"""
SELECT CASE WHEN t.table_type LIKE '%VIEW' THEN 'view' ELSE 'table' END, c.table_catalog, c.table_schema, c.table_name,
  c.column_name, {position}, c.data_type, {remark}, {_NO_KEY}
FROM INFORMATION_SCHEMA.COLUMNS AS c
JOIN INFORMATION_SCHEMA.TABLES AS t
  ON t.table_catalog = c.table_catalog AND t.table_schema = c.table_schema AND t.table_name = c.table_name
WHERE {where}
UNION ALL"""


# Only SHOW gives the columns of Snowflake's keys.
_BEFORE_SNOWFLAKE = "".join(
    f"SHOW {kind.upper()} KEYS IN DATABASE;\nSET {kind}_keys = LAST_QUERY_ID();\n"
    for kind in ("primary", "unique", "imported")
)
_SNOWFLAKE = f"""{_standard_columns()}
SELECT 'primary key', "database_name", "schema_name", "table_name", "column_name", "key_sequence", '', '',
  "constraint_name", {_NO_PARENT}
FROM TABLE(RESULT_SCAN($primary_keys))
UNION ALL
SELECT 'unique', "database_name", "schema_name", "table_name", "column_name", "key_sequence", '', '',
  "constraint_name", {_NO_PARENT}
FROM TABLE(RESULT_SCAN($unique_keys))
UNION ALL
SELECT 'foreign key', "fk_database_name", "fk_schema_name", "fk_table_name", "fk_column_name", "key_sequence", '', '',
  "fk_name", "pk_database_name", "pk_schema_name", "pk_table_name", "pk_column_name", '', ''
FROM TABLE(RESULT_SCAN($imported_keys))
"""

_BEFORE_BIGQUERY = "-- BigQuery shows keys for one dataset at a time. Name it here.\nSET @@dataset_id = 'my_dataset';\n"
# A pseudo-column has no position. A foreign key is always to the primary key, so it is put in that one's order.
_IN_BIGQUERY = ("TRUE", "IFNULL(c.ordinal_position, 100000)", "IF(c.is_hidden = 'YES', 'hidden', '')")
_BIGQUERY = f"""{_standard_columns(*_IN_BIGQUERY)}
SELECT IF(k.position_in_unique_constraint IS NULL, 'primary key', 'foreign key'), k.table_catalog, k.table_schema,
  k.table_name, k.column_name, IFNULL(k.position_in_unique_constraint, k.ordinal_position), '', '', k.constraint_name,
  p.table_catalog, p.table_schema, p.table_name, '', '', ''
FROM INFORMATION_SCHEMA.KEY_COLUMN_USAGE AS k
LEFT JOIN (
  SELECT DISTINCT constraint_name, table_catalog, table_schema, table_name
  FROM INFORMATION_SCHEMA.CONSTRAINT_COLUMN_USAGE
) AS p ON p.constraint_name = k.constraint_name AND k.position_in_unique_constraint IS NOT NULL
"""

_DATABRICKS = f"""{_standard_columns()}
SELECT LOWER(c.constraint_type), k.table_catalog, k.table_schema, k.table_name, k.column_name, k.ordinal_position,
  '', '', k.constraint_name, p.table_catalog, p.table_schema, p.table_name, p.column_name, '', ''
FROM information_schema.key_column_usage AS k
JOIN information_schema.table_constraints AS c
  ON c.constraint_schema = k.constraint_schema AND c.constraint_name = k.constraint_name
LEFT JOIN information_schema.referential_constraints AS f
  ON f.constraint_schema = k.constraint_schema AND f.constraint_name = k.constraint_name
LEFT JOIN information_schema.key_column_usage AS p
  ON p.constraint_catalog = f.unique_constraint_catalog AND p.constraint_schema = f.unique_constraint_schema
  AND p.constraint_name = f.unique_constraint_name AND p.ordinal_position = k.position_in_unique_constraint
WHERE k.table_schema <> 'information_schema' AND (c.constraint_type <> 'FOREIGN KEY' OR p.table_name IS NOT NULL)
"""

_SQLITE = f"""
SELECT t.type, '', 'main', t.name, c.name, c.cid + 1, c.type,
  CASE c.hidden WHEN 0 THEN '' WHEN 1 THEN 'hidden' ELSE 'generated' END, {_NO_KEY}
FROM sqlite_master AS t, pragma_table_xinfo(t.name) AS c
WHERE t.type IN ('table', 'view') AND t.name NOT GLOB 'sqlite_*'
UNION ALL
SELECT 'primary key', '', 'main', t.name, c.name, c.pk, '', '', '', {_NO_PARENT}
FROM sqlite_master AS t, pragma_table_info(t.name) AS c
WHERE t.type = 'table' AND c.pk > 0
UNION ALL
SELECT 'unique', '', 'main', t.name, coalesce(k.name, ''), k.seqno + 1, '', '', i.name, {_NO_PARENT}
FROM sqlite_master AS t, pragma_index_list(t.name) AS i, pragma_index_info(i.name) AS k
WHERE t.type = 'table' AND i."unique" AND NOT i.partial AND i.origin <> 'pk'
UNION ALL
SELECT 'foreign key', '', 'main', t.name, k."from", k.seq + 1, '', '', 'fk_' || k.id, '', 'main', k."table",
  coalesce(k."to", ''), k.on_delete, k.on_update
FROM sqlite_master AS t, pragma_foreign_key_list(t.name) AS k
WHERE t.type = 'table'
"""

_DUCKDB = f"""{_standard_columns("c.table_catalog = current_database()")}
SELECT lower(constraint_type), database_name, schema_name, table_name, unnest(constraint_column_names),
  generate_subscripts(constraint_column_names, 1), '', '', constraint_name, '', schema_name,
  coalesce(referenced_table, ''), coalesce(unnest(referenced_column_names), ''), '', ''
FROM duckdb_constraints()
WHERE database_name = current_database() AND constraint_type IN ('PRIMARY KEY', 'UNIQUE', 'FOREIGN KEY')
UNION ALL
SELECT 'unique', database_name, schema_name, table_name, trim(unnest(parts), chr(39) || '"'),
  generate_subscripts(parts, 1), '', '', index_name, {_NO_PARENT}
FROM (SELECT *, string_split(trim(expressions, '[]'), ', ') AS parts FROM duckdb_indexes())
WHERE database_name = current_database() AND is_unique
"""

_PARTS = {
    "tsql": _TSQL,
    "postgres": _POSTGRES,
    "mysql": _MYSQL,
    "oracle": _ORACLE,
    "snowflake": _SNOWFLAKE,
    "bigquery": _BIGQUERY,
    "databricks": _DATABRICKS,
    "sqlite": _SQLITE,
    "duckdb": _DUCKDB,
}
_BEFORE = {"snowflake": _BEFORE_SNOWFLAKE, "bigquery": _BEFORE_BIGQUERY}
SERVERS = tuple(_PARTS)


def listing_query(dialect: str) -> str:
    """For one of SERVERS. Rows are sorted, so that a commit of the result shows only what has changed."""
    blank = {field: "0" if field == "ordinal_position" else "''" for field in Row._fields[1:]}
    named = [f"{value} AS {field}" for field, value in blank.items()]
    first = ",\n  ".join(", ".join(named[at : at + 5]) for at in range(0, len(named), 5))
    source = " FROM dual" * (dialect == "oracle")
    return f"""{_BEFORE.get(dialect, "")}SELECT * FROM (
SELECT '{BEGIN}' AS kind, {first}{source}
UNION ALL{_PARTS[dialect]}UNION ALL
SELECT '{END}', {", ".join(blank.values())}{source}
) listed
ORDER BY CASE kind WHEN '{BEGIN}' THEN 0 WHEN '{END}' THEN 2 ELSE 1 END,
  table_schema, table_name, CASE WHEN kind IN ('table', 'view') THEN 0 ELSE 1 END, kind, key_name, ordinal_position;
"""

SELECT CASE WHEN t.table_type LIKE '%VIEW' THEN 'view' ELSE 'table' END, c.table_catalog, c.table_schema, c.table_name,
  c.column_name, c.ordinal_position, c.data_type, '', '', '', '', '', '', '', ''
FROM INFORMATION_SCHEMA.COLUMNS AS c
JOIN INFORMATION_SCHEMA.TABLES AS t
  ON t.table_catalog = c.table_catalog AND t.table_schema = c.table_schema AND t.table_name = c.table_name
WHERE c.table_catalog = current_database()
UNION ALL
SELECT lower(constraint_type), database_name, schema_name, table_name, unnest(constraint_column_names),
  generate_subscripts(constraint_column_names, 1), '', '', constraint_name, '', schema_name,
  coalesce(referenced_table, ''), coalesce(unnest(referenced_column_names), ''), '', ''
FROM duckdb_constraints()
WHERE database_name = current_database() AND constraint_type IN ('PRIMARY KEY', 'UNIQUE', 'FOREIGN KEY')
UNION ALL
SELECT 'unique', database_name, schema_name, table_name, trim(unnest(parts), chr(39) || '"'),
  generate_subscripts(parts, 1), '', '', index_name, '', '', '', '', '', ''
FROM (SELECT *, string_split(trim(expressions, '[]'), ', ') AS parts FROM duckdb_indexes())
WHERE database_name = current_database() AND is_unique

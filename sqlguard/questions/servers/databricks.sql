SELECT CASE WHEN t.table_type LIKE '%VIEW' THEN 'view' ELSE 'table' END, c.table_catalog, c.table_schema, c.table_name,
  c.column_name, c.ordinal_position, c.data_type, '', '', '', '', '', '', '', ''
FROM INFORMATION_SCHEMA.COLUMNS AS c
JOIN INFORMATION_SCHEMA.TABLES AS t
  ON t.table_catalog = c.table_catalog AND t.table_schema = c.table_schema AND t.table_name = c.table_name
WHERE LOWER(c.table_schema) <> 'information_schema'
UNION ALL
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

-- Only SHOW gives the columns of Snowflake's keys.
SHOW PRIMARY KEYS IN DATABASE;
SET primary_keys = LAST_QUERY_ID();
SHOW UNIQUE KEYS IN DATABASE;
SET unique_keys = LAST_QUERY_ID();
SHOW IMPORTED KEYS IN DATABASE;
SET imported_keys = LAST_QUERY_ID();
SELECT CASE WHEN t.table_type LIKE '%VIEW' THEN 'view' ELSE 'table' END, c.table_catalog, c.table_schema, c.table_name,
  c.column_name, c.ordinal_position, c.data_type, '', '', '', '', '', '', '', ''
FROM INFORMATION_SCHEMA.COLUMNS AS c
JOIN INFORMATION_SCHEMA.TABLES AS t
  ON t.table_catalog = c.table_catalog AND t.table_schema = c.table_schema AND t.table_name = c.table_name
WHERE LOWER(c.table_schema) <> 'information_schema'
UNION ALL
SELECT 'primary key', "database_name", "schema_name", "table_name", "column_name", "key_sequence", '', '',
  "constraint_name", '', '', '', '', '', ''
FROM TABLE(RESULT_SCAN($primary_keys))
UNION ALL
SELECT 'unique', "database_name", "schema_name", "table_name", "column_name", "key_sequence", '', '',
  "constraint_name", '', '', '', '', '', ''
FROM TABLE(RESULT_SCAN($unique_keys))
UNION ALL
SELECT 'foreign key', "fk_database_name", "fk_schema_name", "fk_table_name", "fk_column_name", "key_sequence", '', '',
  "fk_name", "pk_database_name", "pk_schema_name", "pk_table_name", "pk_column_name", '', ''
FROM TABLE(RESULT_SCAN($imported_keys))

-- BigQuery shows keys for one dataset at a time. Name it here.
SET @@dataset_id = 'my_dataset';
-- A pseudo-column has no position. A foreign key is always to the primary key, so it is put in that one's order.
SELECT CASE WHEN t.table_type LIKE '%VIEW' THEN 'view' ELSE 'table' END, c.table_catalog, c.table_schema, c.table_name,
  c.column_name, IFNULL(c.ordinal_position, 100000), c.data_type, IF(c.is_hidden = 'YES', 'hidden', ''), '', '', '', '', '', '', ''
FROM INFORMATION_SCHEMA.COLUMNS AS c
JOIN INFORMATION_SCHEMA.TABLES AS t
  ON t.table_catalog = c.table_catalog AND t.table_schema = c.table_schema AND t.table_name = c.table_name
WHERE TRUE
UNION ALL
SELECT IF(k.position_in_unique_constraint IS NULL, 'primary key', 'foreign key'), k.table_catalog, k.table_schema,
  k.table_name, k.column_name, IFNULL(k.position_in_unique_constraint, k.ordinal_position), '', '', k.constraint_name,
  p.table_catalog, p.table_schema, p.table_name, '', '', ''
FROM INFORMATION_SCHEMA.KEY_COLUMN_USAGE AS k
LEFT JOIN (
  SELECT DISTINCT constraint_name, table_catalog, table_schema, table_name
  FROM INFORMATION_SCHEMA.CONSTRAINT_COLUMN_USAGE
) AS p ON p.constraint_name = k.constraint_name AND k.position_in_unique_constraint IS NOT NULL

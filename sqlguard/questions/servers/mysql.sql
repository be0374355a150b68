SELECT IF(t.table_type = 'VIEW', 'view', 'table'), '', c.table_schema, c.table_name, c.column_name, c.ordinal_position,
  c.data_type, IF(c.extra LIKE '%INVISIBLE%', 'hidden', IF(c.generation_expression <> '', 'generated', '')),
  '', '', '', '', '', '', ''
FROM information_schema.columns AS c
JOIN information_schema.tables AS t ON t.table_schema = c.table_schema AND t.table_name = c.table_name
WHERE c.table_schema = DATABASE() AND t.table_schema = DATABASE()
UNION ALL
SELECT IF(s.index_name = 'PRIMARY', 'primary key', 'unique'), '', s.table_schema, s.table_name,
  COALESCE(s.column_name, ''), s.seq_in_index, '', '', s.index_name, '', '', '', '', '', ''
FROM information_schema.statistics AS s
WHERE s.table_schema = DATABASE() AND s.non_unique = 0
UNION ALL
SELECT 'foreign key', '', k.table_schema, k.table_name, k.column_name, k.ordinal_position, '', '', k.constraint_name,
  '', k.referenced_table_schema, k.referenced_table_name, k.referenced_column_name, f.delete_rule, f.update_rule
FROM information_schema.key_column_usage AS k
JOIN information_schema.referential_constraints AS f ON f.constraint_schema = k.constraint_schema
  AND f.table_name = k.table_name AND f.constraint_name = k.constraint_name
WHERE k.table_schema = DATABASE() AND f.constraint_schema = DATABASE() AND k.referenced_table_name IS NOT NULL

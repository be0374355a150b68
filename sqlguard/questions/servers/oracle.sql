SELECT CASE WHEN v.view_name IS NULL THEN 'table' ELSE 'view' END, '', c.owner, c.table_name, c.column_name,
  NVL(c.column_id, 100000), c.data_type,
  CASE WHEN c.hidden_column = 'YES' THEN 'hidden'
    WHEN c.virtual_column = 'YES' OR c.identity_column = 'YES' THEN 'generated' END, '', '', '', '', '', '', ''
FROM all_tab_cols c
LEFT JOIN all_views v ON v.owner = c.owner AND v.view_name = c.table_name
WHERE c.owner IN (SELECT username FROM all_users WHERE oracle_maintained = 'N')
  AND c.user_generated = 'YES' AND c.table_name NOT LIKE 'BIN$%'
UNION ALL
SELECT 'synonym', '', s.owner, s.synonym_name, '', 0, '', '', '', s.db_link, s.table_owner, s.table_name, '', '', ''
FROM all_synonyms s
WHERE s.db_link IS NOT NULL OR s.owner IN (SELECT username FROM all_users WHERE oracle_maintained = 'N')
  OR s.table_owner IN (SELECT username FROM all_users WHERE oracle_maintained = 'N')
UNION ALL
SELECT CASE c.constraint_type WHEN 'P' THEN 'primary key' WHEN 'U' THEN 'unique' ELSE 'foreign key' END, '', c.owner,
  c.table_name, k.column_name, k.position, '', '', c.constraint_name, '', p.owner, p.table_name, p.column_name,
  c.delete_rule, ''
FROM all_constraints c
JOIN all_cons_columns k ON k.owner = c.owner AND k.constraint_name = c.constraint_name
LEFT JOIN all_cons_columns p
  ON p.owner = c.r_owner AND p.constraint_name = c.r_constraint_name AND p.position = k.position
WHERE c.owner IN (SELECT username FROM all_users WHERE oracle_maintained = 'N')
  AND c.table_name NOT LIKE 'BIN$%' AND (c.constraint_type IN ('P', 'U') OR p.owner IS NOT NULL)

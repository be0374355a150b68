SELECT CASE o.type WHEN 'V' THEN 'view' ELSE 'table' END, DB_NAME(), SCHEMA_NAME(o.schema_id), o.name, c.name,
  c.column_id, COALESCE(TYPE_NAME(c.system_type_id), TYPE_NAME(c.user_type_id)),
  CASE WHEN COLUMNPROPERTY(c.object_id, c.name, 'IsHidden') = 1 OR c.is_column_set = 1 THEN 'hidden'
    WHEN c.is_identity = 1 OR c.is_computed = 1 OR COLUMNPROPERTY(c.object_id, c.name, 'GeneratedAlwaysType') > 0
    THEN 'generated' ELSE '' END, '', '', '', '', '', '', ''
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
  COL_NAME(k.object_id, k.column_id), k.key_ordinal, '', '', i.name, '', '', '', '', '', ''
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

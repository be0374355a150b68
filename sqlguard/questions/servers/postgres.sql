SELECT CASE WHEN t.relkind IN ('v', 'm', 'S') THEN 'view' ELSE 'table' END, current_database()::text, n.nspname::text,
  t.relname::text, coalesce(a.attname::text, ''), coalesce(a.attnum, 0), coalesce(format_type(a.atttypid, NULL), ''),
  CASE WHEN a.attidentity <> '' OR a.attgenerated <> '' THEN 'generated' ELSE '' END, '', '', '', '', '', '', ''
FROM pg_class AS t
JOIN pg_namespace AS n ON n.oid = t.relnamespace
LEFT JOIN pg_attribute AS a ON a.attrelid = t.oid AND a.attnum > 0 AND NOT a.attisdropped
WHERE t.relkind IN ('r', 'p', 'f', 'v', 'm', 'S') AND n.nspname !~ '^pg_|^information_schema$'
UNION ALL
SELECT CASE WHEN i.indisprimary THEN 'primary key' ELSE 'unique' END, current_database()::text, n.nspname::text,
  t.relname::text, a.attname::text, k.place, '', '', x.relname::text, '', '', '', '', '', ''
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

SELECT t.type, '', 'main', t.name, c.name, c.cid + 1, c.type,
  CASE c.hidden WHEN 0 THEN '' WHEN 1 THEN 'hidden' ELSE 'generated' END, '', '', '', '', '', '', ''
FROM sqlite_master AS t, pragma_table_xinfo(t.name) AS c
WHERE t.type IN ('table', 'view') AND t.name NOT GLOB 'sqlite_*'
UNION ALL
SELECT 'primary key', '', 'main', t.name, c.name, c.pk, '', '', '', '', '', '', '', '', ''
FROM sqlite_master AS t, pragma_table_info(t.name) AS c
WHERE t.type = 'table' AND c.pk > 0
UNION ALL
SELECT 'unique', '', 'main', t.name, coalesce(k.name, ''), k.seqno + 1, '', '', i.name, '', '', '', '', '', ''
FROM sqlite_master AS t, pragma_index_list(t.name) AS i, pragma_index_info(i.name) AS k
WHERE t.type = 'table' AND i."unique" AND NOT i.partial AND i.origin <> 'pk'
UNION ALL
SELECT 'foreign key', '', 'main', t.name, k."from", k.seq + 1, '', '', 'fk_' || k.id, '', 'main', k."table",
  coalesce(k."to", ''), k.on_delete, k.on_update
FROM sqlite_master AS t, pragma_foreign_key_list(t.name) AS k
WHERE t.type = 'table'

SELECT 1 FROM episode e JOIN ward w ON w.id = = e.ward_id JOIN bed b ON b.id = e.bed_id;
EXEC (@sql);
SELECT 'never closed

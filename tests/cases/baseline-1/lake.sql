SELECT 1 FROM 's3://bucket/in/day 1.parquet?key=sesame' a FULL JOIN ward w ON w.id = a.ward_id;

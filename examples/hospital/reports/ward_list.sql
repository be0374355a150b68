SELECT w.ward_name, a.admitted
FROM clinical.admission a
JOIN ref.ward w ON w.ward_code = a.ward_code
WHERE a.discharged IS NULL

-- sqlguard: ignore[full-outer-join] lists unused wards and unknown ward codes together
SELECT w.ward_code, a.ward_code
FROM ref.ward w
FULL JOIN clinical.admission a ON a.ward_code = w.ward_code
WHERE w.ward_code IS NULL OR a.ward_code IS NULL

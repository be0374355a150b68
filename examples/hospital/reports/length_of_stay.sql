IF OBJECT_ID('tempdb..#stay') IS NOT NULL DROP TABLE #stay

SELECT a.admission_id AS stay_id, w.ward_name, DATEDIFF(day, a.admitted, a.discharged) AS nights
INTO #stay
FROM clinical.admission a WITH (NOLOCK)
JOIN clinical.patient p ON p.patient_id = a.admission_id
LEFT JOIN ref.ward w ON w.ward_code = a.ward_code

SELECT s.ward_name, s.night, i.amount
FROM #stay s
JOIN finance.invoice i ON i.admission_id = s.stay_id

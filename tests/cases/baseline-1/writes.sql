UPDATE dbo.patient SET gp = 0 WHERE gp IS NULL;
UPDATE dbo.patient SET name = '';
DELETE FROM dbo.patient;
GO
CREATE PROCEDURE clinical.tidy AS
DELETE FROM patient WHERE gone = 1;
SELECT 1 FROM ward w FULL JOIN Archive..bed b ON b.ward_id = w.id;

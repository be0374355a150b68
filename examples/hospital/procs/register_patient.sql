-- The one script that may write to clinical.patient.
CREATE PROCEDURE clinical.register_patient @nhs_number CHAR(10), @surname NVARCHAR(80) AS
BEGIN
    SET NOCOUNT ON
    INSERT clinical.patient (nhs_number, surname) VALUES (@nhs_number, @surname)
    INSERT audit.change (patient_id, changed) VALUES (SCOPE_IDENTITY(), SYSDATETIME())
END
GO

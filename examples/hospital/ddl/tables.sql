CREATE TABLE ref.ward (ward_code CHAR(4) PRIMARY KEY, ward_name NVARCHAR(60))
GO
CREATE TABLE clinical.patient (
    patient_id INT IDENTITY PRIMARY KEY,
    nhs_number CHAR(10) UNIQUE,
    surname NVARCHAR(80),
    postcode VARCHAR(8)
)
GO
CREATE TABLE clinical.admission (
    admission_id INT IDENTITY PRIMARY KEY,
    patient_id INT NOT NULL REFERENCES clinical.patient (patient_id),
    ward_code CHAR(4) REFERENCES ref.ward (ward_code),
    admitted DATETIME2,
    discharged DATETIME2
)
GO
CREATE TABLE finance.invoice (invoice_id INT PRIMARY KEY, admission_id INT, amount MONEY)
GO
CREATE TABLE audit.change (change_id INT IDENTITY PRIMARY KEY, patient_id INT, changed DATETIME2)
GO
CREATE VIEW dbo.contact_details AS
SELECT patient_id, surname, postcode FROM clinical.patient
GO

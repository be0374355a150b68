CREATE PROCEDURE dbo.tidy_postcodes AS
BEGIN TRY
    SET NOCOUNT ON
    UPDATE c SET postcode = UPPER(postcode)
    FROM contact_details c
    WHERE postcode LIKE '%[a-z]%'
END TRY
BEGIN CATCH
    PRINT ERROR_MESSAGE()
END CATCH
GO

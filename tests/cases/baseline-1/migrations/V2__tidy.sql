ALTER TABLE crm.customer DROP COLUMN fax;

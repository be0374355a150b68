SELECT c.fax FROM crm.customer c JOIN crm.account a ON a.id = c.id;
SELECT 1 FROM crm.customer c JOIN billing.claim b ON b.customer_id = c.id;
INSERT INTO export.mailing (address) SELECT email FROM crm.customer;
SELECT 1 FROM staff s, rota r;
SELECT 1 FROM ward w FULL JOIN bed b ON b.ward_id = w.id; -- sqlguard: ignore[fan-out-join]

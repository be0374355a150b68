CREATE TABLE takings AS
SELECT stall, sum(pence) AS pence FROM sale GROUP BY stall;

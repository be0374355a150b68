-- A real pipeline would read these from a source table.
CREATE TABLE sale (stall varchar(20), pence int);
INSERT INTO sale VALUES ('apples', 450), ('bread', 320), ('apples', 900), ('honey', 1200);

"""`schema` agrees with a real PostgreSQL server, both on a schema as written and on its pg_dump."""

import json

SCHEMA = """
CREATE SCHEMA clinical; CREATE SCHEMA "Billing";
CREATE TABLE clinical.patient (id serial PRIMARY KEY, "NHS number" char(10) UNIQUE, key text, tags text[],
    born timestamp(3) with time zone DEFAULT now() CHECK (born > '1900-01-01'), mother int REFERENCES clinical.patient);
SET search_path TO clinical;
CREATE TABLE visit (site int, no int GENERATED ALWAYS AS IDENTITY, patient_id int NOT NULL, fax text, "references" numeric(8, 2),
    CONSTRAINT visit_key PRIMARY KEY (site, no),
    FOREIGN KEY (patient_id) REFERENCES patient ON DELETE CASCADE DEFERRABLE INITIALLY DEFERRED);
CREATE TABLE visit_copy (LIKE visit, extra double precision);
CREATE TABLE "Billing"."Claim" (id bigint, site int, visit_no int, nhs char(10), wrong int REFERENCES patient);
ALTER TABLE "Billing"."Claim" ADD PRIMARY KEY (id), ADD FOREIGN KEY (site, visit_no) REFERENCES visit,
    ADD CONSTRAINT by_number FOREIGN KEY (nhs) REFERENCES patient ("NHS number") NOT VALID;
ALTER TABLE "Billing"."Claim" DROP COLUMN wrong;
ALTER TABLE visit DROP COLUMN fax, ADD COLUMN IF NOT EXISTS seen date;
ALTER TABLE visit RENAME COLUMN patient_id TO who;
CREATE TABLE event (id int, at date) PARTITION BY RANGE (at);
CREATE TABLE event_old PARTITION OF event FOR VALUES FROM (MINVALUE) TO ('2020-01-01');
CREATE TABLE draft (id int PRIMARY KEY);
CREATE TABLE line (draft_id int REFERENCES draft);
ALTER TABLE draft RENAME TO letter;
CREATE TABLE young AS SELECT id AS patient, born FROM patient;
CREATE VIEW everyone AS SELECT * FROM patient;
INSERT INTO patient (key) VALUES ('it''s; CREATE TABLE no (x int)');
"""

ASK_THE_SERVER = """
WITH names AS (
    SELECT c.oid, n.nspname || '.' || c.relname AS name FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
    WHERE c.relkind IN ('r', 'p') AND n.nspname !~ '^(pg_|information_schema)'),
keys AS (
    SELECT conrelid, contype, (SELECT name FROM names WHERE oid = confrelid) AS parent,
        ARRAY(SELECT attname FROM unnest(conkey) WITH ORDINALITY k (n, i)
              JOIN pg_attribute ON attrelid = conrelid AND attnum = n ORDER BY i) AS own,
        ARRAY(SELECT attname FROM unnest(confkey) WITH ORDINALITY k (n, i)
              JOIN pg_attribute ON attrelid = confrelid AND attnum = n ORDER BY i) AS theirs
    FROM pg_constraint)
SELECT json_object_agg(name, json_build_array(
    ARRAY(SELECT attname FROM pg_attribute WHERE attrelid = oid AND attnum > 0 AND NOT attisdropped ORDER BY attnum),
    coalesce((SELECT own FROM keys WHERE conrelid = oid AND contype = 'p'), '{}'),
    ARRAY(SELECT json_build_array(own, parent, theirs) FROM keys WHERE conrelid = oid AND contype = 'f' ORDER BY own)))
FROM names
"""


def test_tables_and_keys_agree_with_the_server(folder, postgres_server):
    postgres = postgres_server.new_database().client
    postgres("psql", "-v", "ON_ERROR_STOP=1", "-c", SCHEMA)
    expected = json.loads(postgres("psql", "-At", "-c", ASK_THE_SERVER))
    for ddl in (SCHEMA, postgres("pg_dump")):
        result = folder.write({"schema.sql": ddl}).sqlguard("schema", "--format", "json")
        assert result.err == ""
        assert {
            name: [
                [column for column, _ in table["COLUMNS"]],
                table["PRIMARY_KEYS"],
                sorted(list(key.values()) for key in table["FOREIGN_KEYS"]),
            ]
            for name, table in result.json["project"]["TABLES"].items()
        } == expected

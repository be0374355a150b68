"""PostgreSQL judges each claim that a step blocks or rewrites a table, by its locks, its scans and the table's file."""

import psycopg
import pytest

START = """CREATE TABLE buyer (buyer_id int PRIMARY KEY);
CREATE TABLE sale (sale_id int NOT NULL, buyer_id int, units int, code varchar(8), note text, price numeric(8, 2),
    stamp timestamp(3), sent int CHECK (sent IS NOT NULL));
CREATE UNIQUE INDEX one_sale ON sale (sale_id);
ALTER TABLE sale ADD CONSTRAINT some_units CHECK (units > 0) NOT VALID;"""
ROWS = "INSERT INTO buyer VALUES (1); INSERT INTO sale VALUES (1, 1, 1, 'a', 'a', 1, now(), 1)"
STEPS = [
    "CREATE INDEX by_units ON sale (units)",
    *(
        f"ALTER TABLE sale {action}"
        for action in """ADD extra int
        ADD extra int DEFAULT 0 NOT NULL
        ADD extra timestamptz DEFAULT now()
        ADD extra timestamptz DEFAULT clock_timestamp()
        ADD extra uuid DEFAULT gen_random_uuid()
        ADD extra serial
        ADD extra int GENERATED ALWAYS AS IDENTITY
        ADD extra int GENERATED ALWAYS AS (units * 2) STORED
        ADD extra int REFERENCES buyer
        ADD extra int UNIQUE
        ADD extra int CHECK (extra > 0)
        ALTER units TYPE bigint
        ALTER units TYPE int4
        ALTER buyer_id TYPE text
        ALTER code TYPE varchar(20)
        ALTER code TYPE text
        ALTER code TYPE varchar(20) USING code::varchar(20)
        ALTER code TYPE varchar(20) USING upper(code)
        ALTER note TYPE varchar
        ALTER price TYPE numeric(10, 2)
        ALTER price TYPE numeric(10, 3)
        ALTER price TYPE numeric
        ALTER stamp TYPE timestamp(6)
        ALTER stamp TYPE date
        ALTER units SET NOT NULL
        ALTER sent SET NOT NULL
        ALTER sale_id SET NOT NULL
        ALTER sale_id DROP NOT NULL
        ALTER units SET DEFAULT 1
        ADD CHECK (price > 0)
        ADD CHECK (price > 0) NOT VALID
        ADD FOREIGN KEY (buyer_id) REFERENCES buyer
        ADD FOREIGN KEY (buyer_id) REFERENCES buyer NOT VALID
        ADD UNIQUE (code)
        ADD PRIMARY KEY (sale_id)
        ADD PRIMARY KEY USING INDEX one_sale
        VALIDATE CONSTRAINT some_units
        DROP CONSTRAINT some_units
        DROP note
        RENAME note TO remark
        SET UNLOGGED""".splitlines()
    ),
]
STATE = "SELECT pg_relation_filenode('sale'), pg_stat_get_xact_numscans('sale'::regclass)"
BLOCKS_WRITES = """SELECT count(*) FROM pg_locks WHERE relation = 'sale'::regclass AND pid = pg_backend_pid()
    AND mode IN ('ShareLock', 'ShareRowExclusiveLock', 'ExclusiveLock', 'AccessExclusiveLock')"""


def harm(connection, step):
    """A lock that is held only for a moment does none."""
    with connection.transaction(force_rollback=True):
        file, scans = connection.execute(STATE).fetchone()
        connection.execute(step)
        new_file, new_scans = connection.execute(STATE).fetchone()
        (locks,) = connection.execute(BLOCKS_WRITES).fetchone()
    return "rewrites" if new_file != file else "blocks" if locks and new_scans > scans else ""


@pytest.fixture
def connection(postgres_server):
    with psycopg.connect(postgres_server.new_database().url, autocommit=True) as connection:
        connection.execute(START + ROWS)
        yield connection


def test_claims_agree_with_the_servers_locks_and_files(repo, connection):
    version = connection.info.server_version // 10_000
    repo.commit({"sqlguard.toml": f'dialect = "postgres"\nserver-version = "{version}"', "migrations/1_a.sql": START})
    claims = {}
    for step in STEPS:
        repo.write({"migrations/2_b.sql": step}).git("add", "-A")
        findings = repo.data("check", "--staged", "--select", "unsafe-migration")["findings"]
        said = " ".join(each["message"] for each in findings)
        claims[step] = "rewrites" if "rewrites" in said else "blocks" if said else ""
    assert claims == {step: harm(connection, step) for step in STEPS}

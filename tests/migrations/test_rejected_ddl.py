"""Real servers judge the findings on random migrations: none on what they accept, and one on most that they reject."""

import random
import re
from importlib import import_module

import pytest
from support import CHECKOUT

RULES = "invalid-ddl,unknown-column,unknown-object,unanalysed-sql"
TYPES = {
    "postgres": "int|int|int|bigint|text|varchar(20)|numeric(8, 2)|uuid|boolean|date",
    "mysql": "int|int|int|bigint|int unsigned|varchar(20)|char(3)|decimal(8,2)|date",
    "sqlite": "integer|int|text|real",
}
SHARED = """CREATE TABLE {t} ({columns})
    CREATE TABLE {t} ({columns}, PRIMARY KEY ({c}))
    CREATE TABLE {t} (a int PRIMARY KEY, b int UNIQUE, c int, d varchar(20))
    CREATE TABLE {t} (a int PRIMARY KEY, b int REFERENCES {t} (a), c int)
    CREATE TABLE {t} ({columns}, CONSTRAINT {k} UNIQUE ({c}), FOREIGN KEY ({c}) REFERENCES {t} ({c}))
    CREATE TABLE IF NOT EXISTS {t} ({columns})
    DROP TABLE {t}
    DROP TABLE IF EXISTS {t}
    ALTER TABLE {t} RENAME TO {t}
    ALTER TABLE {t} ADD COLUMN {column}
    ALTER TABLE {t} ADD COLUMN {c} int REFERENCES {t} ({c})
    ALTER TABLE {t} DROP COLUMN {c}
    ALTER TABLE {t} RENAME COLUMN {c} TO {c}
    CREATE INDEX {k} ON {t} ({c})
    CREATE UNIQUE INDEX {k} ON {t} ({c})
    CREATE INDEX IF NOT EXISTS {k} ON {t} ({c}, {c})
    CREATE VIEW {v} AS SELECT {c} FROM {t}
    CREATE VIEW {v} AS SELECT * FROM {t}
    DROP VIEW {v}"""
OF_SERVERS = """ALTER TABLE {t} ADD COLUMN IF NOT EXISTS {column}
    ALTER TABLE {t} DROP COLUMN IF EXISTS {c}, ADD {column}
    ALTER TABLE {t} ADD PRIMARY KEY ({c})
    ALTER TABLE {t} ADD UNIQUE ({c})
    ALTER TABLE {t} ADD CONSTRAINT {k} UNIQUE ({c})
    ALTER TABLE {t} ADD CONSTRAINT {k} CHECK ({c} IS NOT NULL)
    ALTER TABLE {t} ADD CONSTRAINT {k} FOREIGN KEY ({c}) REFERENCES {t} ({c})
    ALTER TABLE {t} ADD FOREIGN KEY ({c}) REFERENCES {t} (a)
    ALTER TABLE {t} DROP CONSTRAINT {k}
    ALTER TABLE {t} ALTER COLUMN {c} DROP DEFAULT
    CREATE OR REPLACE VIEW {v} AS SELECT a, b FROM {t}"""
STATEMENTS = {
    "postgres": f"""{SHARED}\n{OF_SERVERS}
        ALTER TABLE {{t}} ADD FOREIGN KEY ({{c}}) REFERENCES {{t}}
        ALTER TABLE {{t}} ALTER {{c}} TYPE {{type}}
        ALTER TABLE {{t}} ALTER {{c}} SET NOT NULL
        ALTER TABLE {{t}} ALTER {{c}} DROP NOT NULL
        ALTER TABLE {{t}} DROP COLUMN {{c}} CASCADE
        ALTER TABLE {{t}} DROP CONSTRAINT {{t}}_pkey
        ALTER TABLE {{t}} DROP CONSTRAINT {{t}}_{{c}}_key
        ALTER TABLE {{t}} DROP CONSTRAINT IF EXISTS {{t}}_{{c}}_fkey
        ALTER TABLE {{t}} RENAME CONSTRAINT {{k}} TO {{k}}
        ALTER INDEX {{k}} RENAME TO {{k}}
        CREATE INDEX ON {{t}} ({{c}})
        CREATE VIEW {{v}} AS SELECT count(*) FROM {{v}}
        DROP INDEX {{k}}
        DROP INDEX {{t}}_{{c}}_idx
        DROP TABLE {{t}} CASCADE
        DROP TABLE {{t}}, {{t}}
        CREATE TYPE {{e}} AS ENUM ('x', 'y')
        ALTER TYPE {{e}} ADD VALUE '{{c}}'
        ALTER TABLE {{t}} ADD {{c}} {{e}}
        DROP TYPE {{e}}
        BEGIN; CREATE INDEX CONCURRENTLY ON {{t}} ({{c}}); COMMIT""",
    "mysql": f"""{SHARED}\n{OF_SERVERS}
        RENAME TABLE {{t}} TO {{t}}
        ALTER TABLE {{t}} ADD {{column}} AFTER {{c}}
        ALTER TABLE {{t}} MODIFY {{column}}
        ALTER TABLE {{t}} CHANGE {{c}} {{column}}
        ALTER TABLE {{t}} ADD KEY {{k}} ({{c}})
        ALTER TABLE {{t}} DROP PRIMARY KEY
        ALTER TABLE {{t}} DROP FOREIGN KEY {{k}}
        ALTER TABLE {{t}} DROP INDEX {{c}}
        DROP INDEX {{k}} ON {{t}}""",
    "sqlite": f"""{SHARED}
        DROP INDEX {{k}}""",
}
# The least share of the rejected statements that must be reported.
REPORTED = {"postgres": 0.95, "mysql": 0.85, "sqlite": 0.85}


def random_statement(server, rng):
    def column(name):
        return f"{name} {parts['type']()} {rng.choice(['', '', '', '', 'NOT NULL', 'UNIQUE', 'PRIMARY KEY'])}"

    parts = {
        "t": lambda: f"t{rng.randrange(5)}",
        "v": lambda: f"v{rng.randrange(3)}",
        "e": lambda: f"e{rng.randrange(2)}",
        "k": lambda: f"k{rng.randrange(6)}",
        "c": lambda: rng.choice("abcd"),
        "type": lambda: rng.choice(TYPES[server].split("|")),
        "column": lambda: column(rng.choice("abcde")),
        "columns": lambda: ", ".join(map(column, rng.sample("abcd", rng.randint(3, 4)))),
    }
    return re.sub(r"\{(\w+)\}", lambda part: parts[part[1]](), rng.choice(STATEMENTS[server].splitlines()).strip())


def refusal(execute, statement):
    try:
        execute(statement)
    except Exception as error:
        if statement.startswith("BEGIN"):
            execute("ROLLBACK")
        return str(error).partition("\n")[0]
    return ""


def judged(folder, server, execute, statements):
    """Return the findings on what is accepted, and for each rejected statement whether it is reported.

    A rejected one is written as an undo script, which sees the schema of its day and does not change it.
    """
    files, rejected = {"migrations/0_start.up.sql": "CREATE TABLE first (a int);"}, {}
    for at, sql in enumerate(statements, 1):
        reason = refusal(execute, sql)
        path = f"migrations/{at}_step.{'down' if reason else 'up'}.sql"
        files[path] = f"{sql};"
        rejected |= {path: f"{sql}: {reason}"} if reason else {}
    findings = folder.write(files).data("check", "--no-cache", "--dialect", server, "--select", RULES)["findings"]
    flagged = {each["path"] for each in findings}
    # SQLite takes a foreign key to a missing column, and then refuses each write to its table.
    accepted = {path for path, sql in files.items() if server != "sqlite" or "REFERENCES" not in sql} - rejected.keys()
    false = [f"{f['path']} {files[f['path']]} {f['message']}" for f in findings if f["path"] in accepted]
    return false, [(path in flagged, f"{path} {reason}") for path, reason in rejected.items()]


@pytest.mark.parametrize("seed", range(2))
def test_what_is_reported_is_what_the_server_rejects(db, folder, monkeypatch, seed):
    monkeypatch.syspath_prepend(CHECKOUT)
    server, rng = {"mariadb": "mysql"}.get(db.kind, db.kind), random.Random(seed)
    with import_module("benchmarks.migrated").scratch_database(server, db.url) as execute:
        false, rejected = judged(folder, server, execute, [random_statement(server, rng) for _ in range(400)])
    assert not false, "\n".join(false)
    missed = [reason for is_reported, reason in rejected if not is_reported]
    assert len(missed) <= (1 - REPORTED[server]) * len(rejected), "\n".join(missed)

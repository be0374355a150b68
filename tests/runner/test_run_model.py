"""Random pipelines, edits, moves, failures and writes by others, held against a model of what `run` promises.

SQLGUARD_SEEDS=200 runs more of them.
"""

import os
import random
import sqlite3
from dataclasses import dataclass, field

import pytest
from sqlalchemy import inspect

SOURCES = (
    "CREATE TABLE sale (id int, amount int)",
    "INSERT INTO sale VALUES (1, 5), (2, 20), (3, 30)",
    "CREATE TABLE inbox (id int PRIMARY KEY)",
    "INSERT INTO inbox VALUES (1), (2), (3), (4)",
    "CREATE TABLE attachment (id int, FOREIGN KEY (id) REFERENCES inbox (id) ON DELETE CASCADE)",
    "INSERT INTO attachment VALUES (1), (4)",
    "CREATE VIEW unread AS SELECT id FROM inbox",
)
# All that others own, but for what they add to the pipeline's tables.
THEIRS = ("sale", "inbox", "attachment", "unread")
STORED = {
    "sqlite": [],
    "postgres": [
        "CREATE PROCEDURE sweep() LANGUAGE sql AS 'DELETE FROM inbox'",
        "REVOKE ALL ON PROCEDURE sweep FROM PUBLIC",
    ],
    "mariadb": ["CREATE PROCEDURE sweep() DELETE FROM inbox"],
}
CATALOGUE = {
    "sqlite": "SELECT sql FROM sqlite_master WHERE tbl_name IN {0} ORDER BY name",
    "postgres": """SELECT concat(oid, relnatts, relacl, relhastriggers) FROM pg_class WHERE relname IN {0}
        UNION SELECT concat(oid, prosrc, proacl) FROM pg_proc WHERE proname = 'sweep' ORDER BY 1""",
    "mariadb": """SELECT concat(table_name, column_name) FROM information_schema.columns
        WHERE table_schema = database() AND table_name IN {0}
        UNION SELECT routine_definition FROM information_schema.routines
        WHERE routine_schema = database() AND routine_name = 'sweep' ORDER BY 1""",
}
# Others' rows have ids from here up, and no script copies them.
OTHERS = 900_000
BUILDS = {
    "copy": "CREATE TABLE {t} (id int, amount int, note int); INSERT INTO {t} SELECT id, amount + {n}, 0 FROM {s} WHERE id < 900000",
    "again": "DROP TABLE IF EXISTS {t}; CREATE TABLE {t} AS SELECT id, amount + {n} AS amount, 0 AS note FROM {s} WHERE id < 900000",
    "swap": "CREATE TABLE new_{t} AS SELECT id, amount + {n} AS amount, 0 AS note FROM {s} WHERE id < 900000; DROP TABLE IF EXISTS {t}; ALTER TABLE new_{t} RENAME TO {t}",
    "empty": "CREATE TABLE {t} (id int, amount int DEFAULT {n}, note int)",
    "fill": "INSERT INTO {t} (id, amount, note) SELECT id + {n}0, amount, 0 FROM {s} WHERE id < 900000",
    "seed": "INSERT INTO {t} (id, note) VALUES ({n}00, 0)",
    "scale": "UPDATE {t} SET amount = amount * 2 + {n}",
    "trim": "DELETE FROM {t} WHERE id % 5 = {n} % 5",
    "widen": "ALTER TABLE {t} ADD COLUMN c{key} int; UPDATE {t} SET c{key} = amount + {n}",
    "index": "CREATE INDEX i{key}_{n} ON {t} (id)",
    "view": "CREATE VIEW v{key} AS SELECT id, amount + {n} AS amount FROM {t}",
    "staged": "CREATE TABLE s{key} AS SELECT id + {n} AS id FROM {s} WHERE id < 900000; INSERT INTO {t} (id, note) SELECT id, 0 FROM s{key}; DROP TABLE s{key}",
    "routine": "{write}",
    "trigger": "{write}",
    "dynamic": "{write}",
    "child": "CREATE TABLE p{key} (id int PRIMARY KEY); INSERT INTO p{key} VALUES (1); CREATE TABLE k{key} (id int, FOREIGN KEY (id) REFERENCES p{key} (id) ON DELETE CASCADE); INSERT INTO k{key} SELECT 1 FROM {t}",
}
# The ways for a write to come about, by database.
WAYS = {
    "routine": {
        "postgres": "CREATE FUNCTION f{key}() RETURNS void LANGUAGE plpgsql AS $$ BEGIN {write}; END $$; SELECT f{key}()",
        "mariadb": "DELIMITER //\nCREATE PROCEDURE f{key}() BEGIN {write}; END//\nDELIMITER ;\nCALL f{key}()",
    },
    "trigger": {
        "sqlite": "CREATE TABLE g{key} (n int); CREATE TRIGGER on{key} AFTER INSERT ON g{key} BEGIN {write}; END; INSERT INTO g{key} VALUES (1)",
        "postgres": "CREATE TABLE g{key} (n int); CREATE FUNCTION f{key}() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN {write}; RETURN NULL; END $$; CREATE TRIGGER on{key} AFTER INSERT ON g{key} EXECUTE FUNCTION f{key}(); INSERT INTO g{key} VALUES (1)",
        "mariadb": "CREATE TABLE g{key} (n int); CREATE TRIGGER on{key} AFTER INSERT ON g{key} FOR EACH ROW {write}; INSERT INTO g{key} VALUES (1)",
    },
    "dynamic": {"postgres": "DO $$ BEGIN EXECUTE '{write}'; END $$", "mariadb": "EXECUTE IMMEDIATE '{write}'"},
}
OWN_WRITE = "UPDATE {t} SET amount = amount + {n}"
# Any of the ways may carry the first of these too.
TRESPASSES = (
    *("DELETE FROM inbox", "DELETE FROM unread", "UPDATE sale SET amount = 0", "INSERT INTO inbox VALUES (9)"),
    *("DROP VIEW unread", "DROP TABLE inbox CASCADE", "TRUNCATE inbox CASCADE", "ALTER TABLE sale ADD x int"),
    *("CALL sweep()", "DROP PROCEDURE sweep", "CREATE VIEW w AS SELECT id FROM inbox; DELETE FROM w"),
)
CREATORS, AMENDERS = (
    ("copy", "again", "swap", "empty"),
    ("fill", "seed", "scale", "trim", "widen", "index", "view", "staged", "child", *WAYS),
)


@dataclass
class Script:
    key: int
    number: int
    kind: str
    table: str = ""
    source: str = "sale"
    n: int = 1
    label: str = "step"
    comments: int = 0
    is_broken: bool = False
    # What it does to others' tables, in place of its own work.
    trespass: str = ""

    def sql(self, database=None):
        """With no database, the plain SQL that gives the same rows."""
        form = WAYS.get(self.kind, {}).get(database) or ("{write}" if self.trespass else BUILDS[self.kind])
        form = form.replace("{write}", self.trespass or OWN_WRITE)
        return form.format(t=self.table, s=self.source, n=self.n, key=self.key)

    def text(self, database):
        fault = "SELECT no_such_function(1);\n" * self.is_broken
        return "-- A note.\n" * self.comments + f"{self.sql(database)};\n{fault}"


@dataclass
class Model:
    db: object
    rng: random.Random
    scripts: list = field(default_factory=list)
    folder: str = "etl"
    # What others wrote: each is a table, and a function that tells whether it is still there.
    marks: list = field(default_factory=list)
    keys: int = 0

    def add(self, kind, number=None, table=""):
        self.keys += 1
        creators = [each for each in self.scripts if each.kind in CREATORS]
        if number is None:
            creator = self.rng.choice(creators)
            free = set(range(creator.number, 99)) - {each.number for each in self.scripts}
            number, table = self.rng.choice(sorted(free)), creator.table
        sources = ["sale", *(each.table for each in creators if each.number < number and each.table != table)]
        self.scripts.append(
            Script(self.keys, number, kind, table, self.rng.choice(sources), label=f"{kind}{self.keys}")
        )

    def path(self, script):
        return f"{self.folder}/{script.number:02}_{script.label}.sql"

    def write(self):
        for file in self.db.folder.root.rglob("*.sql"):
            file.unlink()
        self.db.folder.write({self.path(each): each.text(self.db.kind) for each in self.scripts})

    def act(self):
        rng, script = self.rng, self.rng.choice(self.scripts)
        action = rng.choice("edit edit edit comment rename move add remove break meddle trespass trespass".split())
        if action == "edit":
            script.n = rng.randint(2, 9)
        elif action == "comment":
            script.comments += 1
        elif action == "rename":
            script.label += "x"
        elif action == "move":
            self.folder += "x"
        elif action == "add":
            self.add(rng.choice(AMENDERS))
        elif action == "remove" and script.kind in ("fill", "seed", "scale", "trim", "widen", "index"):
            self.scripts.remove(script)
        elif action == "trespass":
            self.add(rng.choice(["seed", *WAYS]))
            self.scripts[-1].trespass = rng.choice(TRESPASSES if self.scripts[-1].kind == "seed" else TRESPASSES[:4])
        elif action == "break":
            script.is_broken = True
        elif action == "meddle" and script.table in self.db.tables():
            self.meddle(script.table)

    def meddle(self, table):
        db, mark = self.db, OTHERS + self.rng.randrange(99_999)
        how = self.rng.choice(["INSERT INTO {0} (id, note) VALUES ({1}, {1})", "UPDATE {0} SET note = {1}", "index"])
        if how == "index":
            db.execute(f"CREATE INDEX i{mark} ON {table} (note)")
            self.marks.append((table, lambda: f"i{mark}" in str(inspect(db.engine).get_indexes(table))))
        elif all(marked != table for marked, _ in self.marks):
            db.execute(how.format(table, mark))
            if rows := db.execute(f"SELECT id FROM {table} WHERE note = {mark} ORDER BY 1"):
                self.marks.append(
                    (table, lambda: db.execute(f"SELECT id FROM {table} WHERE note = {mark} ORDER BY 1") == rows)
                )

    def first_build(self):
        connection = sqlite3.connect(":memory:")
        for sql in (*SOURCES, *(each.sql() for each in sorted(self.scripts, key=lambda each: each.number))):
            connection.executescript(sql)
        names = [name for (name,) in connection.execute("SELECT name FROM sqlite_master WHERE name GLOB '[tv][0-9]*'")]
        return {name: sorted(connection.execute(f"SELECT * FROM {name}"), key=repr) for name in names}

    def theirs(self):
        return [*map(self.db.rows, THEIRS), self.db.execute(CATALOGUE[self.db.kind].format(THEIRS))]

    def run(self, *arguments):
        """Returns whether the run passed."""
        db, before, theirs = self.db, self.db.snapshot(), self.theirs()
        self.write()
        result = db.run("--format", "json", *arguments)
        assert result.code in (0, 1), result.err
        is_trespassing = any(each.trespass for each in self.scripts)
        if result.json["refused"]:
            assert db.snapshot() == before, "a refused run changed something"
            assert self.marks or is_trespassing, f"refused for no reason: {result.err}"
        elif result.code:
            assert any(each.is_broken for each in self.scripts), result.err
            assert set(before[0]) <= set(db.snapshot()[0]), "a failure lost a table"
        assert self.theirs() == theirs, "what others own has changed"
        assert [table for table, is_there in self.marks if not is_there()] == [], "what others wrote is gone"
        if not result.code and not set(arguments) - {"--force"}:
            assert not is_trespassing, "a script that is no build was run"
            marked = {table for table, _ in self.marks}
            marked |= {f"v{each.key}" for each in self.scripts if each.table in marked}
            for name, rows in self.first_build().items():
                assert name in marked or sorted(db.rows(name), key=repr) == rows, (
                    f"{name} is not as a first build has it"
                )
        return not result.code

    def settle(self):
        """Do what the messages ask: repair or remove the scripts, and give up the tables that others wrote to."""
        self.scripts = [each for each in self.scripts if not each.trespass]
        for each in self.scripts:
            each.is_broken = False
        for table in {table for table, _ in self.marks}:
            views = [f"v{each.key}" for each in self.scripts if (each.kind, each.table) == ("view", table)]
            self.db.execute(*(f"DROP VIEW IF EXISTS {view}" for view in views), f"DROP TABLE {table}")
        self.marks = []


@pytest.mark.parametrize("seed", range(int(os.environ.get("SQLGUARD_SEEDS", 2))))
def test_no_sequence_of_runs_changes_what_others_own_or_leaves_a_stale_table(db, seed):
    db.execute(*SOURCES, *STORED[db.kind])
    rng = random.Random(f"{db.kind} {seed}")
    model = Model(db, rng)
    for at, table in enumerate(("t1", "t2", "t3")):
        model.add(rng.choice(CREATORS), 10 + 20 * at, table)
    for kind in rng.sample(AMENDERS, 5):
        model.add(kind)
    for _ in range(8):
        narrowed = [model.path(rng.choice(model.scripts))]
        if (
            not model.run(*rng.choice([[], [], [], narrowed, ["--force"], ["--force"], ["--clean"]]))
            and rng.random() < 0.6
        ):
            model.settle()
            if model.run():
                assert db.ran() == []
        for _ in range(rng.randint(1, 3)):
            model.act()

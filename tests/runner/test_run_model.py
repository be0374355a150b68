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
    "CREATE TABLE ledger (step int)",
    "CREATE TABLE inbox (id int)",
    "INSERT INTO inbox VALUES (1), (2), (3), (4)",
)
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
    "archive": "CREATE TABLE archive AS SELECT id, {n} AS n FROM inbox",
}
CHANGES = {
    "log": "INSERT INTO ledger SELECT {key} FROM (SELECT count(*) + {n} AS n FROM {t}) counted",
    "migrate": "INSERT INTO ledger (step) SELECT {key} + 0 * {n}; CREATE TABLE m{key} (n int)",
    "purge": "DELETE FROM inbox WHERE id < 3 + 0 * {n}; INSERT INTO ledger VALUES ({key})",
}
CREATORS, AMENDERS = (
    ("copy", "again", "swap", "empty"),
    ("fill", "seed", "scale", "trim", "widen", "index", "view", "staged", "log", "migrate"),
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

    @property
    def sql(self):
        return (BUILDS | CHANGES)[self.kind].format(t=self.table, s=self.source, n=self.n, key=self.key)

    @property
    def text(self):
        fault = "SELECT no_such_function(1);\n" * self.is_broken
        sql = self.sql.replace(" ", " " * (1 + self.comments))
        return "-- A note.\n" * self.comments + (f"{fault}{sql};" if self.kind in CHANGES else f"{sql};\n{fault}")


@dataclass
class Model:
    db: object
    rng: random.Random
    scripts: list = field(default_factory=list)
    folder: str = "etl"
    # What others wrote: each is a table, and a function that tells whether it is still there.
    marks: list = field(default_factory=list)
    # The `n` with which each change ran.
    applied: dict = field(default_factory=dict)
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
        self.db.folder.write({self.path(each): each.text for each in self.scripts})

    def act(self):
        rng, script = self.rng, self.rng.choice(self.scripts)
        action = rng.choice(["edit", "edit", "edit", "comment", "rename", "move", "add", "remove", "break", "meddle"])
        if action == "edit":
            script.n = rng.randint(2, 9)
        elif action == "comment":
            script.comments += 1
        elif action == "rename" and (script.kind in BUILDS or self.applied.get(script.key, script.n) == script.n):
            script.label += "x"
        elif action == "move":
            self.folder += "x"
        elif action == "add":
            self.add(rng.choice(AMENDERS))
        elif action == "remove" and script.kind in ("fill", "seed", "scale", "trim", "widen", "index"):
            self.scripts.remove(script)
        elif action == "break" and script.key not in self.applied:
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
        for sql in (*SOURCES, *(each.sql for each in sorted(self.scripts, key=lambda each: each.number))):
            connection.executescript(sql)
        names = [name for (name,) in connection.execute("SELECT name FROM sqlite_master WHERE name GLOB '[tv][0-9]*'")]
        return {name: sorted(connection.execute(f"SELECT * FROM {name}"), key=repr) for name in names}

    def run(self, *arguments):
        """Returns whether the run passed."""
        db, before = self.db, self.db.snapshot()
        self.write()
        result = db.run("--format", "json", *arguments)
        assert result.code in (0, 1), result.err
        edited = [each for each in self.scripts if self.applied.get(each.key, each.n) != each.n]
        if result.json["refused"]:
            assert db.snapshot() == before, "a refused run changed something"
            assert self.marks or edited or "only copy" in result.err, f"refused for no reason: {result.err}"
        elif result.code:
            assert any(each.is_broken for each in self.scripts), result.err
            assert set(before[0]) <= set(db.snapshot()[0]), "a failure lost a table"
        ran = [step for (step,) in db.rows("ledger")]
        assert len(ran) == len(set(ran)), "a change ran twice"
        self.applied = {each.key: each.n for each in self.scripts if each.key in ran} | self.applied
        assert [table for table, is_there in self.marks if not is_there()] == [], "what others wrote is gone"
        archived = db.rows("archive") if "archive" in db.tables() else []
        assert {row[0] for row in (*db.rows("inbox"), *archived)} == {1, 2, 3, 4}, "purged rows are in no table"
        if not result.code and not set(arguments) - {"--force"}:
            assert {each.key for each in self.scripts if each.kind in CHANGES} == set(ran)
            marked = {table for table, _ in self.marks}
            marked |= {f"v{each.key}" for each in self.scripts if each.table in marked}
            for name, rows in self.first_build().items():
                assert name in marked or sorted(db.rows(name), key=repr) == rows, (
                    f"{name} is not as a first build has it"
                )
        return not result.code

    def settle(self):
        """Do what the messages ask: repair the scripts, and give up the tables that others wrote to."""
        for each in self.scripts:
            each.is_broken, each.n = False, self.applied.get(each.key, each.n)
            if each.kind == "archive" and "archive" in self.db.tables():
                each.n = self.db.rows("archive")[0][1]
        for table in {table for table, _ in self.marks}:
            views = [f"v{each.key}" for each in self.scripts if (each.kind, each.table) == ("view", table)]
            self.db.execute(*(f"DROP VIEW IF EXISTS {view}" for view in views), f"DROP TABLE {table}")
        self.marks = []


@pytest.mark.parametrize("seed", range(int(os.environ.get("SQLGUARD_SEEDS", 2))))
def test_no_sequence_of_runs_loses_data_or_repeats_a_change(db, seed):
    db.execute(*SOURCES)
    rng = random.Random(f"{db.kind} {seed}")
    model = Model(db, rng)
    for at, table in enumerate(("t1", "t2", "t3")):
        model.add(rng.choice(CREATORS), 10 + 20 * at, table)
    if rng.random() < 0.5:
        model.add("archive", 1)
        model.add("purge", 2)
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

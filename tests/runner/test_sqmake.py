"""`sqmake.yml`: linting it, the two pipeline rules, and running it."""

import json
import random
import sys

import pytest
import yaml
from support import FULL_JOIN

from sqlguard.testing import findings_of


def sql(code):
    return {"type": "sql", "code": code}


def task(name, *commands, **more):
    return {"name": name, "commands": [sql(each) if isinstance(each, str) else each for each in commands], **more}


def makefile(*tasks, **more):
    return yaml.safe_dump({"tasks": list(tasks), **more}, sort_keys=False)


def messages(folder, *tasks, files=None):
    folder.write({"sqmake.yml": makefile(*tasks), **(files or {})})
    return [finding["message"] for finding in folder.data("check")["findings"]]


STYLES = """\
# é, and a FULL JOIN in a comment
defaults: &sql {type: sql}
tasks:
  - name: a
    commands:
      - type: sql
        code: |  # a header
          -- a note

          SELECT 1 FROM claim c
            FULL JOIN payment p ON p.id = c.id
      - <<: *sql
        code: >-
          SELECT 1 FROM claim c
          FULL JOIN payment p ON p.id = c.id
      - {type: sql, code: "SELECT \\"é\\u00e9\\",\\t1\\nFROM claim c FULL JOIN payment p ON p.id = c.id"}
      - type: sql
        code: &again 'SELECT ''x'' FROM claim c
          FULL JOIN payment p ON p.id = c.id'
      - {type: sql, code: *again}
      - type: sh
        code: echo SELECT 1 FROM a FULL JOIN b ON 1 = 1 # FULL JOIN
      - type: data
        file: a.csv
        table: claim
        init_code: SELECT 1 FROM claim c FULL JOIN payment p ON p.id = c.id
"""


@pytest.mark.parametrize(
    "save", [str.encode, lambda text: text.replace("\n", "\r\n").encode("utf-16")], ids=["plain", "windows"]
)
def test_inline_sql_is_linted_where_it_stands(folder, save):
    found = folder.write({"sqmake.yml": save(STYLES)}).data("check", "--protect", "claim")["findings"]
    lines = STYLES.split("\n")
    marked = [(each["line"], lines[each["line"] - 1][each["column"] - 1 :][:9]) for each in found]
    assert marked == [
        (11, "FULL JOIN"),
        (15, "FULL JOIN"),
        (16, "FULL JOIN"),
        (19, "FULL JOIN"),
        (25, "claim"),
        (26, "FULL JOIN"),
    ]


@pytest.mark.parametrize("seed", range(20))
def test_any_way_of_writing_a_scalar_keeps_its_places(folder, seed):
    rng = random.Random(seed)
    words = ["'it''s'", '"q"', "é", "1", "'\\'", "'#'", "a"]
    code = (
        "SELECT "
        + rng.choice([", ", ",\n", ",\n\n\t"]).join(rng.choices(words, k=20))
        + " FROM claim c FULL JOIN p ON p.i = c.i"
    )
    style = {
        "default_style": rng.choice([None, '"', "'", "|", ">"]),
        "width": rng.choice([20, 80]),
        "allow_unicode": rng.random() < 0.5,
    }
    text = yaml.safe_dump({"db": "postgresql:///x", "tasks": [task("a", code)]}, **style)
    (found,) = folder.write({"sqmake.yml": text}).data("check")["findings"]
    assert text.split("\n")[found["line"] - 1][found["column"] - 1 :].startswith("FULL")


def test_included_files_and_their_sql_are_read_whatever_their_names(folder):
    folder.write(
        {
            "sqmake.yml": makefile(
                task("all", depends_on="geo/a"), includes=[{"name": "geo", "file": "geo/tasks.yaml"}]
            ),
            "geo/tasks.yaml": makefile(
                task("a", {"type": "sql", "file": "a.txt"}, depends_on="b"), task("b", FULL_JOIN)
            ),
            "geo/a.txt": FULL_JOIN,
            "other.yml": makefile(task("b", FULL_JOIN)),
        }
    )
    assert [(path, rule) for path, _, rule in folder.findings()] == [
        ("geo/a.txt", "full-outer-join"),
        ("geo/tasks.yaml", "full-outer-join"),
    ]
    assert folder.sqlguard("order").out == "geo/b\ngeo/a\tgeo/a.txt\nall\n"
    assert [row["path"] for row in folder.data("impact", "geo/b")["impact"]] == [
        ["geo/b", "geo/a"],
        ["geo/b", "geo/a", "all"],
    ]


MAKE = task("make", "CREATE TABLE t AS SELECT 1 AS n", outputs=[{"table": "t"}])
ADD = task("add", "ALTER TABLE t ADD COLUMN extra int", depends_on="make", outputs=[{"table": "t", "column": "extra"}])
SHELL = {"type": "sh", "code": "load-it"}


@pytest.mark.parametrize(
    ("tasks", "expected"),
    [
        ([MAKE, task("use", "SELECT n FROM t")], "task use uses t, which task make makes, but does not depend on it"),
        (
            [MAKE, task("use", "UPDATE T SET n = 2")],
            "task use uses T, which task make makes, but does not depend on it",
        ),
        (
            [MAKE, task("use", {"type": "sql", "file": "use.sql"})],
            "task use uses t, which task make makes, but does not depend on it",
        ),
        (
            [MAKE | {"depends_on": "use"}, task("use", "SELECT n FROM t")],
            "task use uses t, which task make makes, but does not depend on it",
        ),
        (
            [task("make", SHELL, outputs=[{"table": "t"}]), task("use", "SELECT n FROM t")],
            "task use uses t, which task make makes, but does not depend on it",
        ),
        (
            [MAKE, ADD, task("use", "SELECT extra FROM t", depends_on="make")],
            "task use uses t.extra, which task add makes, but does not depend on it",
        ),
        (
            [MAKE, ADD, task("use", "SELECT extra FROM t")],
            "task use uses t.extra, which task add makes, but does not depend on it",
        ),
        (
            [
                MAKE,
                task("fill", "INSERT INTO t VALUES (2)", depends_on="make"),
                task("use", "SELECT n FROM t", depends_on="make"),
            ],
            "task use uses t, which task fill makes, but does not depend on it",
        ),
        ([MAKE | {"outputs": [{"table": "u"}]}], "no SQL of task make makes its output u"),
        ([MAKE | {"outputs": [{"table": "t", "column": "m"}]}], "no SQL of task make makes its output t.m"),
        ([MAKE, ADD | {"outputs": [{"table": "t", "column": "other"}]}], "no SQL of task add makes its output t.other"),
        ([MAKE, task("use", depends_on="maek")], "use depends on an unknown task (did you mean 'make'?)"),
        ([MAKE, task("make")], "there is already a task named make"),
        ([task("a", {"type": "sql", "file": "gone.sql"})], "the file gone.sql does not exist"),
        ([task("a", depends_on="b"), task("b", depends_on=["a"])], "a cycle: a depends on b; b depends on a"),
        ([task("a", depends_on="a")], "a cycle: a depends on a"),
        ([{"commands": []}], "not checked: a task needs a `name`"),
        ([task("a", {"type": "sqll", "code": "x"})], "not checked: unknown command type (did you mean 'sql'?)"),
        (
            [task("a", outputs=[{"column": "c"}])],
            "not checked: an output is a `file`, a `table`, or a `table` with a `column`",
        ),
    ],
)
def test_what_disagrees(folder, tasks, expected):
    assert messages(folder, *tasks, files={"use.sql": "SELECT n FROM t"}) == [expected]


@pytest.mark.parametrize(
    "tasks",
    [
        [MAKE, task("group", depends_on="make"), task("use", "SELECT n FROM t", depends_on=["group"])],
        [MAKE, ADD, task("use", "SELECT n FROM t", depends_on="make")],
        [MAKE, task("use", "WITH t AS (SELECT 1 AS n) SELECT n FROM t -- FROM t")],
        [MAKE, task("use", "SELECT n FROM other.t")],
        [MAKE, task("use", "CREATE TEMP TABLE t (n int)", "SELECT n FROM t")],
        [
            task(
                "a",
                "CREATE TABLE s.t (n int)",
                "INSERT INTO s.t SELECT n FROM s.t",
                outputs=[{"table": "S.T", "column": "N"}, {"file": "x"}],
            )
        ],
        [task("a", "CREATE VIEW v AS SELECT * FROM unknown", outputs=[{"table": "public.v", "column": "any"}])],
        [task("a", SHELL, "SELECT 1 FROM t", outputs=[{"table": "u"}])],
        [
            task("a", "CALL build()", outputs=[{"table": "u"}]),
            task("b", "SELECT AddGeometryColumn('t', 'g')", outputs=[{"table": "t", "column": "g"}]),
        ],
        [MAKE, task("all", depends_on="make", outputs=[{"table": "t"}])],
    ],
)
def test_what_agrees(folder, tasks):
    assert messages(folder, *tasks) == []


def test_a_yaml_comment_suppresses(folder):
    text = makefile(MAKE, task("use", "SELECT n FROM t")).replace(
        "- name: use", "# sqlguard: ignore[pipeline-mismatch] old\n- name: use"
    )
    assert folder.write({"sqmake.yml": text}).data("check")["summary"]["suppressed"] == 1
    assert folder.findings() == []


@pytest.mark.parametrize(
    ("text", "line", "cause"),
    [
        ("db: postgresql://me:hunter2@host/x: y\n", 1, "not valid YAML"),
        ("tasks:\n\t- name: a\n", 2, "not valid YAML"),
        ("- a\n", 1, "must be a mapping"),
        ("\ntasks: " + "[" * 100_000, 2, "nest"),
        ("includes:\n  - {name: again, file: sqmake.yml}\n", 2, "includes itself"),
        ("includes:\n  - {name: a, file: gone.yml}\n", 2, "gone.yml is missing"),
    ],
    ids=range(6),
)
def test_a_broken_file_fails_check_and_run_at_its_line(folder, text, line, cause):
    folder.write({"sqmake.yml": text})
    checked, ran = folder.sqlguard("check"), folder.sqlguard("run", "--db", "sqlite:///a.db")
    assert (checked.code, ran.code) == (1, 2)
    for told in (checked.out, ran.err):
        assert (f"sqmake.yml:{line}:" in told, cause in told, "hunter2" in told) == (True, True, False)
    folder.sqlguard("baseline")
    assert "hunter2" not in (folder.root / ".sqlguard-baseline.json").read_text()


def test_a_rule_test_can_hold_a_makefile():
    files = {
        "sqmake.yml": makefile(
            task("a", {"type": "sql", "file": "test.sql"}), task("b", "CREATE TABLE b AS SELECT * FROM a")
        )
    }
    assert len(findings_of("dependency-cycle", "CREATE TABLE a AS SELECT * FROM b", files=files)) == 1


def every_key(db):
    schema = {"sqlite": "main", "postgres": "geo", "mariadb": db.engine.url.database}[db.kind]
    load = {"type": "data", "file": "stops.csv", "table": f"{schema}.stop"}
    load |= {
        "init_code": f"CREATE TABLE {schema}.stop (id int, name text)",
        "cleanup_code": f"DELETE FROM {schema}.stop WHERE id = 0",
    }
    fetch = {"type": "sh", "code": 'printf "ID,Name\\n0,none\\n1,\\"Quay, %s\\"\\n2,\\n" "$SQMAKE_SCHEMA" > stops.csv'}
    top = makefile(
        task("all", depends_on=["sub/count", "tell"]),
        task("fetch", fetch, outputs=[{"file": "stops.csv"}]),
        task("load", load, depends_on="fetch", outputs=[{"table": f"{schema}.stop"}]),
        task("tell", {"type": "sh", "file": "tell.sh"}, depends_on="sub/size"),
        db=db.url,
        schema=schema,
        includes=[{"name": "sub", "file": "sub/sqmake.yml"}],
    )
    inner = makefile(
        task(
            "size",
            {"type": "sql", "file": "size.sql"},
            depends_on="load",
            outputs=[{"table": "stop", "column": "size"}],
        ),
        task(
            "count",
            f"CREATE TABLE {schema}.total AS SELECT sum(size) AS n FROM {schema}.stop",
            depends_on="size",
            outputs=[{"table": "total"}],
        ),
    )
    size = f"ALTER TABLE {schema}.stop ADD COLUMN size int; UPDATE {schema}.stop SET size = id * 10"
    db.folder.write(
        {"sqmake.yml": top, "sub/sqmake.yml": inner, "sub/size.sql": size, "tell.sh": "echo told >> told.txt"}
    )
    return schema


def test_every_key_runs(db):
    schema, folder = every_key(db), db.folder
    assert folder.findings() == []
    assert folder.sqlguard("run", "all").code == 0
    assert db.rows(f"{schema}.stop") == [(1, f"Quay, {schema}", 10), (2, None, 20)]
    assert db.ran() == []
    folder.write({"sub/size.sql": (folder.root / "sub/size.sql").read_text().replace("10", "100")})
    assert db.ran("sub/sqmake.yml") == ["load", "sub/size", "sub/count"]
    assert (db.ran(), db.rows(f"{schema}.total")) == (["tell"], [(300,)])
    db.execute(f"ALTER TABLE {schema}.stop DROP COLUMN size")
    assert db.ran("sub/count", "--replace", "stop") == ["load", "sub/size", "sub/count"]
    (folder.root / "stops.csv").unlink()
    assert db.ran() == ["fetch", "load", "sub/size", "sub/count", "tell"]
    assert db.run("--clean").code == 0
    assert ((folder.root / "stops.csv").exists(), (folder.root / "told.txt").read_text()) == (False, "told\n" * 3)


def test_outputs_that_sqmake_left_are_kept(sqlite):
    sqlite.execute("CREATE TABLE t AS SELECT 7 AS n")
    use = task("use", "CREATE TABLE u AS SELECT n FROM t", depends_on="make", outputs=[{"table": "u"}])
    sqlite.folder.write({"sqmake.yml": makefile(MAKE, use)})
    assert (sqlite.ran(), sqlite.rows("u")) == (["use"], [(7,)])
    sqlite.folder.write({"sqmake.yml": makefile(MAKE | {"commands": [sql("CREATE TABLE t AS SELECT 2 AS n")]}, use)})
    assert "no run created table main.t" in sqlite.run().err
    assert (sqlite.run("--clean").code, sqlite.tables()) == (0, {"t"})


def test_a_task_that_fails_after_making_its_output_is_not_done(sqlite):
    half = task("half", {"type": "sh", "code": "touch out; test -e go"}, outputs=[{"file": "out"}])
    idle = task("idle", {"type": "sh", "code": "true"}, outputs=[{"file": "never"}])
    sqlite.folder.write(
        {
            "sqmake.yml": makefile(
                half, task("group", depends_on="half"), task("next", "SELECT 1", depends_on="group"), idle
            )
        }
    )
    result = sqlite.run("--format", "json")
    assert [(step["status"], step["error"]) for step in result.json["steps"]] == [
        ("failed", "sqmake.yml:4: error: the shell command exited with 1"),
        ("stopped", "it depends on half"),
        ("failed", "sqmake.yml:16: error: the task ran, but did not make its output never"),
    ]
    sqlite.folder.write({"go": ""})
    assert sqlite.ran("next") == ["half", "next"]


def test_only_findings_in_the_plan_stop_it(sqlite):
    sqlite.folder.write(
        {
            "jobs.yml": makefile(
                MAKE, task("use", "SELECT n FROM t"), task("bad", "\n\nSELECT wrong()", depends_on="make")
            )
        }
    )
    assert "error[pipeline-mismatch]" in sqlite.run("jobs.yml").err
    assert sqlite.ran("jobs.yml", "make") == ["make"]
    line = (sqlite.folder.root / "jobs.yml").read_text().partition("wrong")[0].count("\n") + 1
    assert f"jobs.yml:{line}: error: no such function: wrong" in sqlite.run("jobs.yml", "bad").err


@pytest.mark.parametrize(
    ("data", "expected"),
    [
        ("\ufeffN; Note \r\n1;é\r\n;\r\n".encode(), [(1, "é")]),
        ("n\tnote\n1\té\n".encode("utf-16"), [(1, "é")]),
        (b"n,note,\n1,,\n  \n", [(1, None)]),
        (b"n,note\n,\n\n1,a\n", [(None, None), (1, "a")]),
        (b"note\n\na\n", [(None, None), (None, "a")]),
        (b"n,note\n1,a\n2\n", "a.csv:3: the row has 1 values, and the first has 2"),
        (b"n,nite\n1,a\n", "has a column 'nite' that main.t lacks (did you mean 'note'?)"),
        (b"", "must start with a row"),
    ],
)
def test_a_data_file_as_people_save_it(sqlite, data, expected):
    load = {"type": "data", "file": "a.csv", "table": "t", "init_code": "CREATE TABLE t (n int, note text)"}
    sqlite.folder.write({"a.csv": data, "sqmake.yml": json.dumps({"tasks": [task("load", load)]})})
    result = sqlite.run()
    assert (
        (expected in result.err and not sqlite.tables()) if isinstance(expected, str) else sqlite.rows("t") == expected
    )


def test_empty_rows_at_the_end_of_a_data_file_are_told(sqlite):
    load = {"type": "data", "file": "a.csv", "table": "t", "init_code": "CREATE TABLE t (n int, note text)"}
    sqlite.folder.write({"a.csv": "n,note\n1,a\n,\n,\n", "sqmake.yml": makefile(task("load", load))})
    assert ("a.csv:3: left out 2 empty rows" in sqlite.run().err, sqlite.rows("t")) == (True, [(1, "a")])


def shell_sql(db, *statements):
    """A shell command that runs SQL, and then fails unless there is a file `go`."""
    program = f"""import sqlalchemy
with sqlalchemy.create_engine({db.engine.url.render_as_string(False)!r}).begin() as connection:
    for sql in {statements!r}:
        connection.exec_driver_sql(sql)"""
    db.folder.write({"load.py": program})
    return {"type": "sh", "code": f"{sys.executable} load.py && test -e go"}


def test_a_shell_task_that_fails_leaves_its_earlier_table(db):
    make = ("CREATE TABLE t (n int, CONSTRAINT k CHECK (n > 0))", "CREATE INDEX i ON t (n)")
    load = task("load", shell_sql(db, *make, "INSERT INTO t VALUES (1)"), outputs=[{"table": "t"}])
    view = task("view", "CREATE VIEW v AS SELECT n FROM t", depends_on="load")
    db.folder.write({"sqmake.yml": makefile(load, view), "go": ""})
    assert db.ran() == ["load", "view"]
    (db.folder.root / "go").unlink()
    shell_sql(db, *make, "INSERT INTO t VALUES (2)")
    assert (db.run("--force").code, db.rows("v"), db.tables()) == (1, [(1,)], {"t", "v"})
    db.folder.write({"go": ""})
    assert (db.ran(), db.ran(), db.rows("v"), db.tables()) == (["load", "view"], [], [(2,)], {"t", "v"})


def test_the_next_run_puts_back_a_table_that_a_kill_left_aside(db):
    load = shell_sql(db, "CREATE TABLE t AS SELECT 1 AS n")
    load["code"] += " || kill -9 $PPID"
    db.folder.write(
        {"sqmake.yml": makefile(task("load", load, outputs=[{"table": "t"}]), task("idle", "SELECT 1")), "go": ""}
    )
    db.ran()
    (db.folder.root / "go").unlink()
    shell_sql(db, "CREATE TABLE t AS SELECT 2 AS n")
    db.start("--force").communicate()
    assert (db.ran("idle"), db.rows("t"), db.rows("sqlguard_kept_1_t")) == ([], [(1,)], [(2,)])
    assert db.ran("--dry-run", status="planned") == ["load"]


def test_a_task_that_is_renamed_and_edited_makes_its_file_again(sqlite):
    for name in ("one", "two"):
        write = task(name, {"type": "sh", "code": f"echo {name} > out"}, outputs=[{"file": "out"}])
        sqlite.folder.write({"sqmake.yml": makefile(write)})
        assert (sqlite.ran(), (sqlite.folder.root / "out").read_text()) == ([name], f"{name}\n")


def test_a_task_adds_its_column_to_anothers_table_and_changes_no_other(db):
    def write(fill):
        add = task("add", f"ALTER TABLE t ADD COLUMN m int; {fill}", outputs=[{"table": "t", "column": "m"}])
        db.folder.write({"sqmake.yml": makefile(add)})

    db.execute("CREATE TABLE t AS SELECT 1 AS n")
    for more in ("UPDATE t SET m = 1, n = 1", "DELETE FROM t", "ALTER TABLE t ADD COLUMN other int"):
        write(more)
        assert "which the pipeline does not create" in db.refusal()
    write("UPDATE t SET m = wrong(n)")
    assert (db.run().code, db.rows("t")) == (1, [(1,)])
    write("UPDATE t SET m = n * 2")
    assert (db.ran(), db.ran(), db.run("--clean").code, db.rows("t")) == (["add"], [], 0, [(1, 2)])
    write("UPDATE t SET m = n * 3")
    assert "`--replace t.m`" in db.refusal()
    assert (db.ran("--replace", "t.m"), db.rows("t")) == (["add"], [(1, 3)])


@pytest.mark.parametrize("is_sqmakes", [False, True])
def test_a_new_column_task_does_not_make_its_table_again(sqlite, is_sqmakes):
    sqlite.execute("CREATE TABLE t AS SELECT 1 AS n" if is_sqmakes else "SELECT 1")
    sqlite.folder.write({"sqmake.yml": makefile(MAKE)})
    sqlite.ran()
    sqlite.folder.write({"sqmake.yml": makefile(MAKE, ADD)})
    assert (sqlite.ran(), sqlite.ran(), sqlite.rows("t")) == (["add"], [], [(1, None)])


def test_a_program_left_in_the_background_does_not_hold_the_run_up(sqlite):
    waits = "(for _ in $(seq 900); do [ -e stop ] && exit; sleep 0.1; done; touch late) & echo started"
    sqlite.folder.write({"sqmake.yml": f"tasks: [{{name: a, commands: [{{type: sh, code: '{waits}'}}]}}]"})
    result = sqlite.run()
    sqlite.folder.write({"stop": ""})
    assert (result.code, result.err.split()[0], (sqlite.folder.root / "late").exists()) == (0, "started", False)

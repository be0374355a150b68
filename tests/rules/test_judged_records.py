"""Real servers judge each way to use a record, a policy or a function's result, with right names and wrong ones."""

import psycopg
import pymysql
import pytest

TABLES = (
    "CREATE TABLE hive (hive_id int, frames int)",
    "CREATE TABLE queen (hive_id int, born int)",
    "CREATE TABLE tally (n int)",
)
NAMES = ("hive_id", "frames", "born", "wings")
LISTS = ("frames", "h", "hive_id, frames", "*", "frames, *")


def block(declared, body):
    return [f"CREATE FUNCTION work() RETURNS void LANGUAGE plpgsql AS $$ DECLARE {declared} BEGIN {body} END $$"]


USE = "INSERT INTO tally VALUES (r.{0});"
POSTGRES = {
    "loop": (NAMES, block("r record;", f"FOR r IN SELECT * FROM hive LOOP {USE} END LOOP;")),
    "second loop": (
        NAMES,
        block("r record;", f"FOR r IN TABLE hive LOOP END LOOP; FOR r IN SELECT * FROM queen LOOP {USE} END LOOP;"),
    ),
    "cursor loop": (NAMES, block("c CURSOR FOR SELECT frames FROM hive;", f"FOR r IN c LOOP {USE} END LOOP;")),
    "fetch": (NAMES, block("r record; c refcursor;", f"OPEN c FOR SELECT * FROM queen; FETCH c INTO r; {USE}")),
    "into": (NAMES, block("r record;", "SELECT frames AS born INTO r FROM hive; IF r.{0} > 1 THEN END IF;")),
    "returning": (NAMES, block("r record;", f"DELETE FROM queen RETURNING born INTO r; {USE}")),
    "row type": (NAMES, block("r hive%ROWTYPE;", f"SELECT 1 AS born, 2 INTO r; {USE}")),
    "table as type": (NAMES, block("r queen;", "r.{0} := 1;")),
    "trigger": (
        NAMES,
        [
            "CREATE FUNCTION fire() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN NEW.{0} = 1; RETURN NEW; END $$",
            "CREATE TRIGGER t BEFORE INSERT ON queen FOR EACH ROW EXECUTE FUNCTION fire()",
            "INSERT INTO queen VALUES (1, 1)",
        ],
    ),
    "policy": (NAMES, ["CREATE POLICY p ON hive USING ({0} > 1)"]),
    "policy's query": (NAMES, ["CREATE POLICY p ON hive FOR INSERT WITH CHECK (1 IN (SELECT {0} FROM queen))"]),
    "repeated name": (NAMES, ["SELECT {0} FROM (SELECT * FROM hive CROSS JOIN queen) s"]),
    "merged name": (NAMES, ["WITH s AS (SELECT * FROM hive JOIN queen USING (hive_id)) SELECT s.{0} FROM s"]),
    "result": (LISTS, ["CREATE FUNCTION f() RETURNS SETOF hive LANGUAGE sql AS $$ SELECT {0} FROM hive h $$"]),
    "atomic result": (
        LISTS,
        ["CREATE FUNCTION f(OUT a int, OUT b int) LANGUAGE sql BEGIN ATOMIC SELECT {0} FROM hive h; END"],
    ),
    "return query": (
        LISTS,
        [
            "CREATE FUNCTION f() RETURNS SETOF hive AS $$ BEGIN RETURN QUERY SELECT {0} FROM hive h; END $$"
            " LANGUAGE plpgsql",
            "INSERT INTO hive VALUES (1, 1)",
            "SELECT * FROM f()",
        ],
    ),
}
MARIADB = {
    "trigger": "CREATE TRIGGER t BEFORE INSERT ON hive FOR EACH ROW SET NEW.{0} = 1",
    "trigger's test": "CREATE TRIGGER t BEFORE DELETE ON queen FOR EACH ROW IF OLD.{0} > 1 THEN SET @a = 1; END IF",
}


def has_error(folder, dialect, statements):
    script = "".join(f"{each};\n" for each in (*TABLES, *statements))
    folder.write({"sqlguard.toml": f'dialect = "{dialect}"\n', "a.sql": script})
    return any(each["severity"] == "error" for each in folder.data("check", "--no-cache")["findings"])


@pytest.fixture(scope="module")
def connection(postgres_server):
    with psycopg.connect(postgres_server.new_database().url) as connection:
        connection.execute(";".join(["CREATE EXTENSION plpgsql_check", *TABLES]))
        connection.commit()
        yield connection


def postgres_rejects(connection, statements):
    try:
        for statement in statements:
            connection.execute(statement)
        faults = "SELECT 1 FROM plpgsql_check_function_tb('work') WHERE level = 'error'"
        return "work()" in statements[0] and bool(connection.execute(faults).fetchall())
    except psycopg.ProgrammingError:
        return True
    finally:
        connection.rollback()


@pytest.mark.parametrize("form", POSTGRES)
def test_an_error_is_just_what_postgres_rejects(folder, connection, form):
    fillings, templates = POSTGRES[form]
    scripts = {filling: [each.format(filling) for each in templates] for filling in fillings}
    rejected = [filling for filling, script in scripts.items() if postgres_rejects(connection, script)]
    assert 0 < len(rejected) < len(fillings)
    assert [filling for filling, script in scripts.items() if has_error(folder, "postgres", script)] == rejected


@pytest.mark.parametrize("form", MARIADB)
def test_an_error_is_just_what_mariadb_rejects(folder, mariadb, form):
    server = mariadb.engine.raw_connection()
    cursor, rejected = server.cursor(), []
    for statement in TABLES:
        cursor.execute(statement)
    for name in NAMES:
        try:
            cursor.execute(MARIADB[form].format(name))
            cursor.execute("DROP TRIGGER t")
        except pymysql.Error:
            rejected.append(name)
    server.close()
    assert 0 < len(rejected) < len(NAMES)
    assert [name for name in NAMES if has_error(folder, "mysql", [MARIADB[form].format(name)])] == rejected

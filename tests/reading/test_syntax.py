"""SQL that a server rejects is told apart from SQL that is only not read. PostgreSQL and MariaDB are the judges."""

import random
import re

import pytest
from sqlalchemy.exc import DBAPIError
from support import CASES

# Tokens stand between spaces, and `~` is a line's end.
COMMON = [
    "SELECT h . id , h . site AS place , count ( * ) n , max ( w . kg ) FROM hive h JOIN weigh w ON w . hive_id = h . id AND w . kg > 0 WHERE h . site IN ( 'a' , 'b' ) OR h . id < 5 GROUP BY h . id , h . site HAVING count ( * ) > 1 ORDER BY h . site DESC , h . id",
    "WITH heavy AS ( SELECT hive_id , kg FROM weigh WHERE kg > 10 ) , light AS ( SELECT hive_id FROM weigh ) SELECT a . kg , coalesce ( a . kg , 0 ) AS known FROM heavy a LEFT JOIN light b ON b . hive_id = a . hive_id",
    "SELECT id , CASE WHEN site = 'a' THEN 1 WHEN site IS NULL THEN 2 ELSE 0 END AS kind , ( id + 1 ) * 2 FROM hive WHERE EXISTS ( SELECT 1 FROM weigh WHERE hive_id = id ) UNION ALL SELECT hive_id , 1 , kg FROM weigh",
    "SELECT hive_id , sum ( kg ) OVER ( PARTITION BY hive_id ORDER BY kg ) AS so_far FROM weigh w , hive h WHERE w . hive_id = h . id AND kg BETWEEN 1 AND 9",
    "INSERT INTO weigh ( hive_id , kg ) SELECT id , abs ( id ) FROM hive WHERE site <> 'x'",
    "UPDATE hive SET site = lower ( site ) , id = id + 1 WHERE id = 3 AND site = 'a'",
    "DELETE FROM weigh WHERE hive_id NOT IN ( SELECT id FROM hive ) AND kg = 0",
    "CREATE TABLE queen ( ~ id int NOT NULL , ~ hive_id int REFERENCES hive ( id ) , ~ label varchar ( 20 ) DEFAULT 'x' , ~ born date , ~ kg decimal ( 5 , 2 ) CHECK ( kg > 0 ) , ~ PRIMARY KEY ( id , hive_id ) , ~ CONSTRAINT one_each UNIQUE ( label ) ~ )",
    "CREATE VIEW sites AS SELECT site , count ( * ) AS hives FROM hive GROUP BY site",
    "ALTER TABLE hive ADD COLUMN note varchar ( 9 ) , ~ ADD COLUMN moved date , ~ ADD CONSTRAINT one_site UNIQUE ( site , id )",
    "CREATE INDEX by_hive ON weigh ( hive_id , kg )",
]
BODY = "IF least_kg > 0 THEN ~ DELETE FROM weigh WHERE kg < least_kg ; ~ UPDATE hive SET site = place WHERE id = 1 ; ~ ELSE ~ INSERT INTO hive ( id , site ) SELECT 9 , place ; ~ END IF ; ~ DELETE FROM hive WHERE id = 0 ; ~ END"
ROUTINES = {
    "postgres": f"CREATE PROCEDURE tidy ( least_kg int , place varchar ( 9 ) , INOUT done int ) LANGUAGE plpgsql AS $$ ~ BEGIN ~ {BODY} ~ $$",
    "mariadb": f"CREATE PROCEDURE tidy ( least_kg int , IN place varchar ( 9 ) , OUT done int ) ~ BEGIN ~ {BODY}",
}
SLIPS = [",", "(", ")", ";", "AND", "=", "WHERE", "END", "THEN", "FROM", "ON"]


def mutant(sql, rng):
    """One everyday slip: a separator or keyword is lost, doubled or typed where it does not belong."""
    words = sql.split()
    at = rng.choice([at for at, word in enumerate(words) if word in SLIPS])
    if (choice := rng.random()) < 0.6:
        del words[at]
    elif choice < 0.7:
        words.insert(at, words[at])
    else:
        words.insert(rng.randrange(3, len(words)), rng.choice([",", "(", ")", "AND"]))
    return words


def written(words):
    text = " ".join(words).replace(" . ", ".").replace(" ~ ", "\n").replace("~", "")
    # MariaDB allows no space before these brackets.
    return re.sub(r"(count|max|sum) \(", r"\1(", text)


def server_verdict(db, connection, sql):
    """`syntax`, `other` or `accepted`. Nothing is kept."""
    try:
        if db.kind == "mariadb":
            connection.exec_driver_sql("PREPARE judged FROM %s", (sql,))
        else:
            connection.exec_driver_sql(f"BEGIN; {sql}\n", execution_options={"no_parameters": True})
    except DBAPIError as error:
        return "syntax" if getattr(error.orig, "sqlstate", "") == "42601" or error.orig.args[0] == 1064 else "other"
    finally:
        connection.exec_driver_sql("ROLLBACK")
    return "accepted"


@pytest.mark.parametrize("db", ["postgres", "mariadb"], indirect=True)
def test_every_syntax_error_is_one_to_the_server_and_most_of_the_servers_are_found(folder, db):
    rng = random.Random(1)
    valid = [*COMMON, ROUTINES[db.kind]]
    mutants = {written(mutant(sql, rng)) for sql in [*valid, valid[-1]] for _ in range(60)}
    scripts = {
        f"{number}.sql": sql for number, sql in enumerate([*(written(s.split()) for s in valid), *sorted(mutants)])
    }
    db.execute("CREATE TABLE hive (id int PRIMARY KEY, site varchar(9))", "CREATE TABLE weigh (hive_id int, kg int)")
    with db.engine.connect() as connection:
        verdicts = {name: server_verdict(db, connection, sql) for name, sql in scripts.items()}
    gaps = folder.write(scripts).mine(dialect=db.kind).gaps
    claimed = {gap["script_name"] for gap in gaps if gap["reason"].startswith("syntax error")}
    rejected = {name for name, verdict in verdicts.items() if verdict == "syntax"}
    assert set(list(verdicts.values())[: len(valid)]) == {"accepted"}
    assert [scripts[name] for name in claimed if verdicts[name] == "accepted"] == []
    assert len(claimed & rejected) >= 0.9 * len(rejected) > 300, [scripts[name] for name in rejected - claimed]


def cases():
    for block in (CASES / "syntax.txt").read_text().split("\n=== ")[1:]:
        title, _, sql = block.partition("\n")
        yield pytest.param(title.partition(":")[0], sql, id=title)


@pytest.mark.parametrize(("dialect", "sql"), list(cases()))
def test_a_slip_gives_one_error_that_names_it(folder, dialect, sql):
    lines = [line.partition(" <<< ") for line in sql.split("\n")]
    folder.write({"a.sql": "\n".join(code for code, _, _ in lines)})
    findings = folder.data("check", "--dialect", dialect, "--select", "unanalysed-sql")["findings"]
    claims = [finding["message"].partition("syntax error: ")[2] for finding in findings]
    expected = [message for _, _, message in lines if message]
    assert (claims if expected else list(filter(None, claims))) == expected
    assert not expected or {finding["severity"] for finding in findings} == {"error"}

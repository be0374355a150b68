"""Real servers judge generated SQL. Each error must be one that they reject, and most that they reject must be found.

Set SQLGUARD_JUDGED_SEEDS, as in `0:2000`, for a longer run.
"""

import os
import re
from collections import Counter

import duckdb
import psycopg
import pymysql
import pytest
from generated_sql import TABLES, schema, scripts

SEEDS = range(*map(int, os.environ.get("SQLGUARD_JUDGED_SEEDS", "0:20").split(":")))
MUTANTS = 4
RULES = (
    *("unknown-column", "unknown-object", "unresolved-join-key"),
    *("column-count-mismatch", "ungrouped-column", "bad-call"),
)
# A join with no key is valid SQL.
KEYLESS = re.compile("nothing links|only a|cannot tell")


class Postgres:
    dialect = "postgres"

    def __init__(self, request):
        self.connection = psycopg.connect(request.getfixturevalue("postgres_server").new_database().url)
        self.connection.execute(";".join(["CREATE EXTENSION plpgsql_check", *schema(self.dialect)]))
        self.connection.commit()

    def rejection(self, statements):
        try:
            for statement in statements:
                self.connection.execute(statement)
            if "plpgsql" not in statements[0]:
                return None
            faults = "SELECT message FROM plpgsql_check_function_tb('work') WHERE level = 'error'"
            return next((message for (message,) in self.connection.execute(faults)), None)
        except psycopg.errors.NotNullViolation:
            return None
        except psycopg.Error as error:
            return str(error)
        finally:
            self.connection.rollback()


class MariaDb:
    dialect = "mysql"
    # These come of the rows that a valid statement makes.
    _NULL_KEY, _DUPLICATE_KEY, _NO_DEFAULT, _MANY_ROWS = 1048, 1062, 1364, 1172

    def __init__(self, request):
        self.connection = request.getfixturevalue("mariadb").engine.raw_connection()
        for statement in schema(self.dialect):
            self.connection.cursor().execute(statement)

    def rejection(self, statements):
        cursor = self.connection.cursor()
        try:
            for statement in statements:
                cursor.execute(statement)
        except pymysql.Error as error:
            is_of_rows = error.args[0] in (self._NULL_KEY, self._DUPLICATE_KEY, self._NO_DEFAULT, self._MANY_ROWS)
            return None if is_of_rows else error.args[1]
        finally:
            if made := re.match(r"CREATE (?:TEMPORARY )?(\w+) (\w+)", statements[0]):
                cursor.execute(f"DROP {made[1]} IF EXISTS {made[2]}")
            for table in TABLES:
                cursor.execute(f"DELETE FROM {table}")
        return None


class DuckDb:
    dialect = "duckdb"

    def __init__(self, request):
        self.connection = duckdb.connect(config={"threads": 1, "autoinstall_known_extensions": False})
        self.connection.execute(";".join(schema(self.dialect)))

    def rejection(self, statements):
        self.connection.begin()
        try:
            for statement in statements:
                self.connection.execute(statement)
        except duckdb.ConstraintException:
            return None
        except duckdb.Error as error:
            return str(error)
        finally:
            self.connection.rollback()
        return None


@pytest.fixture(params=[Postgres, MariaDb, DuckDb], ids=lambda judge: judge.dialect)
def judge(request):
    server = request.param(request)
    yield server
    server.connection.close()


def as_file(statements, dialect):
    if dialect == "mysql":
        return "DELIMITER //\n" + "".join(f"{statement}//\n" for statement in statements)
    return "".join(f"{statement};\n" for statement in statements)


def test_errors_are_what_the_server_rejects(folder, judge):
    dialect = judge.dialect
    folder.write({"migrations/V1__schema.sql": as_file(schema(dialect), dialect)})
    counts, false_errors, misses = Counter(), [], []
    for seed in SEEDS:
        for statements, mistake in scripts(dialect, seed, MUTANTS):
            text, rejection = as_file(statements, dialect), judge.rejection(statements)
            findings = folder.write({"a.sql": text}).data("check", "--no-cache", "--dialect", dialect)["findings"]
            assert all(finding["path"] == "a.sql" for finding in findings)
            claims = [finding for finding in findings if not KEYLESS.match(finding["message"])]
            errors = [finding["message"] for finding in claims if finding["severity"] == "error"]
            counts["scripts"] += 1
            if errors and not rejection:
                false_errors.append(f"FALSE {seed} {mistake}: {errors[0]}\n{text}")
            if rejection and not mistake:
                # The generator is wrong, or the server has a limit of its own.
                counts["invalid"] += 1
                print(f"INVALID {seed}: {rejection.splitlines()[0]}\n{text}")
                break
            counts["rejected"] += bool(rejection)
            if rejection and not any(each["rule"] in RULES and each["severity"] != "note" for each in claims):
                misses.append(f"MISSED {seed} {mistake}: {rejection.splitlines()[0]}\n{text}")
    print(*false_errors, *misses, sep="\n")
    print(f"TOTAL {dialect}: {dict(counts)}, {len(misses)} missed, {len(false_errors)} false errors")
    assert counts["invalid"] <= 0.05 * len(SEEDS)
    assert counts["rejected"] > len(SEEDS)
    assert not false_errors
    assert len(misses) <= 0.05 * counts["rejected"]

"""Real Django and Alembic build a project, and sqlguard reads from its files the schema that the server then has."""

import json
import os
import shutil
import sys
from importlib import import_module

import pytest
from sqlalchemy import inspect
from support import CASES, CHECKOUT, run

DJANGO = """
import json, sys, django, pymysql
from django.conf import settings
from django.core.management import call_command
pymysql.install_as_MySQLdb()
settings.configure(
    DATABASES={"default": json.loads(sys.argv[1])},
    INSTALLED_APPS=["barn.apps.Barn", "market"],
    AUTH_USER_MODEL="farm.Keeper",
)
django.setup()
call_command("migrate")
"""
ALEMBIC = """
import sys, sqlalchemy
from alembic import command, config
own = config.Config()
own.set_main_option("script_location", "db")
own.attributes["engine"] = sqlalchemy.create_engine(sys.argv[1])
command.upgrade(own, "head")
"""


def django_settings(db):
    url, engine = db.engine.url, {"postgres": "postgresql", "mariadb": "mysql", "sqlite": "sqlite3"}[db.kind]
    host = url.query.get("host") or url.query.get("unix_socket")
    login = {"USER": url.username, "PASSWORD": url.password, "HOST": host}
    return json.dumps({"ENGINE": f"django.db.backends.{engine}", "NAME": url.database, **login})


def keys_on(db, table):
    inspector = inspect(db.engine)
    foreign = inspector.get_foreign_keys(table)
    return inspector.get_pk_constraint(table)["constrained_columns"], sorted(
        [each["constrained_columns"], each["referred_table"], each["referred_columns"]] for each in foreign
    )


@pytest.mark.parametrize("tool", ["django", "alembic"])
def test_the_catalogue_equals_what_the_tool_builds(db, folder, monkeypatch, tool):
    monkeypatch.syspath_prepend(CHECKOUT)
    judge, server = import_module("benchmarks.migrated"), {"mariadb": "mysql"}.get(db.kind, db.kind)
    shutil.copytree(CASES / f"{tool}_farm", folder.root, dirs_exist_ok=True)
    script = [DJANGO, django_settings(db)] if tool == "django" else [ALEMBIC, db.engine.url.render_as_string(False)]
    run([sys.executable, "-B", "-c", *script], folder.root, {"PYTHONPATH": os.curdir}, check=True)
    db.execute(f"DROP TABLE {'django_migrations' if tool == 'django' else 'alembic_version'}")
    listed = folder.sqlguard("schema", "--format", "json", "--dialect", server).json["project"]["TABLES"]
    with db.engine.connect() as connection:

        def execute(sql):
            result = connection.exec_driver_sql(sql, execution_options={"no_parameters": True})
            return list(result) if result.returns_rows else []

        result = judge.compare(server, execute, listed)
    # Django makes a table anew for most changes on SQLite, and puts its columns in another order.
    is_remade = (server, tool) == ("sqlite", "django")
    assert ([each for each in result.faults if not (is_remade and "has the columns" in each)], result.unclosed) == (
        [],
        [],
    )
    assert result.tables >= 5
    for name, table in listed.items():
        keys = table["PRIMARY_KEYS"], sorted(list(key.values()) for key in table["FOREIGN_KEYS"])
        assert (name, keys) == (name, keys_on(db, name))
        assert {each for each, _ in table["COLUMNS"]} == {each["name"] for each in inspect(db.engine).get_columns(name)}
    assert folder.findings("--dialect", server) == []

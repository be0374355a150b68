"""Whatever happens to a project, the server's diagnostics stay those of a fresh `check`, and its memory stays flat."""

import gc
import os
import random
import re
import shutil
import sys
from contextlib import nullcontext

import pytest
from editing import POSTGRES, SHOP, editor_in
from support import Folder

from sqlguard.editor.session import Session

TABLES = ("shop.customer", "shop.orders", "shop.item", "shop.recent", "mart.spend", "shop.custmer")
COLUMNS = ("customer_id", "order_id", "item_id", "email", "total", "region", "custmer_id", "regoin")
PLAIN = (
    "SELECT a.{c}, b.{d} FROM {t} a JOIN {u} b ON a.{c} = b.{d};",
    "SELECT a.{c} FROM shop.orders a JOIN shop.item b ON a.order_id = b.order_id;",
    "SELECT '😀', {c} FROM {t} FULL JOIN {u} USING ({d});",
    "SELECT {c} FROM {t}; -- sqlguard: ignore[unknown-column]",
    "CREATE TABLE {t} ({c} int PRIMARY KEY, {d} text);",
    "CREATE VIEW {t} AS SELECT * FROM {u};",
    "ALTER TABLE {t} ADD {c} int REFERENCES {u};",
    "ALTER TABLE {t} DROP COLUMN {c};",
    "DROP TABLE {t};",
    "INSERT INTO {t} ({c}) SELECT {d} FROM {u};",
    "DELETE FROM {t};",
    "CREATE TABLE {t} AS SELECT * FROM {u};",
    "INSERT INTO mart.spend SELECT * FROM {t};",
    "CREATE PROCEDURE shop.tidy({c} int) AS $$ BEGIN UPDATE {t} SET {d} = 1; END $$ LANGUAGE plpgsql;",
    "CALL shop.tidy(1, 2);",
    "SELECT TOP 1 [{c}] FROM {t} WITH (NOLOCK)\nGO",
    "SELECT {{% include 'part.sql' %}} FROM {t};",
)
MODELS = (
    "SELECT {c}, {d} FROM {{{{ ref('{m}') }}}}",
    "SELECT 1 AS {c}, 2 AS {d}",
    "SELECT {{{{ dbt_utils.star(ref('{m}')) }}}} FROM {{{{ ref('{m}') }}}}",
    "SELECT {{{{ picked() }}}} FROM {{{{ ref('{m}') }}}}",
    "{{{{ config(schema='{m}') }}}} SELECT a.{c} FROM {{{{ ref('{m}') }}}} a JOIN {t} b ON a.{c} = b.{d}",
)
NAMES = (
    *("ddl.sql", "a.sql", "b.sql", "etl/c.sql", "etl/d.sql", "migrations/1_e.sql", "migrations/2_f.sql", "part.sql"),
    *("dbt/models/x.sql", "dbt/models/y.sql", "dbt/models/z.sql", "dbt/macros/m.sql", "app.py", "job.py"),
)
CONFIGS = (
    POSTGRES,
    "",
    f'{POSTGRES}exclude = ["etl/**"]\n',
    f'{POSTGRES}[rules.restricted-data-flow]\nflows = [{{ from = ["shop.customer.email"], to = ["mart.*"] }}]\n',
)


def text_for(rng, name):
    def filled(pattern):
        (t, u), (c, d) = rng.sample(TABLES, 2), rng.sample(COLUMNS, 2)
        return pattern.format(t=t, u=u, c=c, d=d, m=rng.choice("xyz"))

    if "macros" in name:
        return filled("{{% macro picked() %}}{c}{{% endmacro %}}")
    if name == "part.sql":
        return filled("{c}, {d}")
    if name.endswith(".py"):
        call = rng.choice(("cursor.execute({!r})", "cursor.execute({!r})", "# {!r}", "print(1)"))
        return f"import {rng.choice(('psycopg', 'pyodbc', 'os'))}\n{call.format(filled(rng.choice(PLAIN)))}\n"
    if "models" in name:
        return filled(rng.choice(MODELS))
    return rng.choice(("\n", "\r\n")).join(filled(each) for each in rng.choices(PLAIN, k=rng.randint(0, 4)))


def edited(rng, name, text):
    at = rng.randint(0, len(text))
    return rng.choice(
        (
            text_for(rng, name),
            f"{text}\n{text_for(rng, name)}" if "dbt" not in name else text_for(rng, name),
            text[:at] + text[at + rng.randint(1, 9) :],
            re.sub(rng.choice(COLUMNS), rng.choice(COLUMNS), text, count=1),
        )
    )


def act(rng, editor, repo):
    name, other = rng.sample(NAMES, 2)
    file, opened = repo.root / name, rng.choice(sorted(editor.texts) or [None])
    (action,) = rng.choices(
        ("type", "open", "save", "close", "write", "rename", "delete", "config", "baseline"),
        (16, 4, 2, 1, 3, 2, 1, 1, 1),
    )
    if action == "type" and opened:
        editor.type(opened, edited(rng, opened, editor.texts[opened]))
    elif action == "open" and name not in editor.texts:
        editor.type(name, None if file.exists() else text_for(rng, name))
    elif action in ("save", "close") and opened:
        getattr(editor, action)(opened)
    elif action == "write":
        repo.write({name: text_for(rng, name)})
    elif action == "rename" and file.exists():
        (repo.root / other).parent.mkdir(parents=True, exist_ok=True)
        file.replace(repo.root / other)
        if name in editor.texts:
            text = editor.texts[name]
            editor.close(name)
            editor.type(other, text)
    elif action == "delete":
        file.unlink(missing_ok=True)
    elif action == "config":
        repo.write({"sqlguard.toml": rng.choice(CONFIGS)})
    elif action == "baseline":
        repo.sqlguard("baseline")


def fresh_findings(repo, editor, copy):
    """What `check` finds in each open file, in a copy of the project in which all are saved."""
    shutil.rmtree(copy.root, ignore_errors=True)
    shutil.copytree(repo.root, copy.root, ignore=shutil.ignore_patterns(".sqlguard_cache", "hooks"))
    copy.write(editor.texts)
    # A baseline follows a file that has moved by what is found in the files that are asked for.
    is_alone = (copy.root / ".sqlguard-baseline.json").exists()
    asked = [copy.root / name for name in editor.texts] if is_alone else [copy.root]
    found = {name: [] for name in editor.texts}
    for path in asked:
        result = copy.sqlguard("check", path, "--no-cache", "--jobs", "1", "--format", "json")
        if path.suffix == ".py" and "no SQL files found" in result.err:
            continue
        for each in result.json["findings"]:
            own = found.get(each["path"], [])
            own.append((each["line"], each["column"], each["rule"], each["severity"], each["message"]))
    return found


@pytest.mark.asyncio
@pytest.mark.parametrize("seed", range(int(os.environ.get("SEEDS", 4))))
async def test_diagnostics_equal_a_fresh_check(repo, tmp_path, capsys, monkeypatch, seed):
    rng = random.Random(seed)
    files = {name: text_for(rng, name) for name in NAMES}
    repo.commit(files | {"ddl.sql": SHOP, "sqlguard.toml": CONFIGS[seed % 4], "dbt/dbt_project.yml": "name: shop\n"})
    copy, rules = Folder(tmp_path / "copy", capsys), set()
    async with editor_in(repo.root) as editor:
        for name in rng.sample(NAMES, 5):
            editor.type(name)
        for step in range(40):
            for _ in range(rng.randint(1, 2)):
                act(rng, editor, repo)
            await editor.refresh()
            expected = fresh_findings(repo, editor, copy)
            assert {name: editor.findings(name) for name in editor.texts} == expected, step
            rules.update(each[2] for found in expected.values() for each in found)
    assert len(rules) > 3


@pytest.mark.parametrize("name", ["a.sql", "dbt/models/x.sql"])
def test_memory_stays_flat_over_a_thousand_edits(repo, name):
    """Each edit brings names that the project has never had, which is what a cache would pile up."""
    repo.commit({"sqlguard.toml": POSTGRES, "ddl.sql": SHOP, "dbt/dbt_project.yml": "name: shop\n", name: "SELECT 1"})
    session = Session(repo.root, is_trusted=False, is_deep=True, loading=lambda: nullcontext(None))

    def held_after(edits):
        for n in (f"{len(name)}_{number}" for number in edits):
            text = f"SELECT c.email{n}, t.col_{n} FROM shop.customer c JOIN shop.t{n} t ON t.id{n} = c.customer_id"
            session.edit(name, text.encode())
            session.update()
            assert "unknown-column" in [each.rule for each in session.findings(name)]
            session.settle()
        gc.collect()
        return sys.getallocatedblocks()

    before = held_after(range(250))
    # Some small caches are still filling up to their limits.
    assert held_after(range(250, 1250)) - before < 3000

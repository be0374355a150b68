"""The language server's diagnostics, quick fixes and trust."""

import asyncio
import os
import re
import shutil
import subprocess

import pytest
import pytest_lsp
from editing import POSTGRES, SHOP, applied, editor_in, text_in
from lsprotocol import types as lsp
from pygls.exceptions import JsonRpcInvalidRequest
from support import BIN, CHECKOUT, CLEAN, FULL_JOIN, run

pytestmark = pytest.mark.asyncio

SLIP = "SELECT c.emial FROM shop.customer c;\n"
RIGHT = SLIP.replace("emial", "email")
PLUGIN = """from pathlib import Path
from sqlguard.api import Finding, hookimpl, rule

Path(__file__).with_name("ran").touch()
print("loaded")

@rule("no-joins", "error")
def no_joins(script):
    "A script has a join."
    return [Finding(join.location, "a join", "join") for join in script.joins]

@hookimpl
def sqlguard_rules():
    return [no_joins]
"""
WITH_PLUGIN = {
    "sqlguard.toml": 'plugins = ["own.py"]\n[suppressions]\nforbid = ["no-joins"]\n[rules.no-joins]\nseverity = "warning"\n',
    "own.py": PLUGIN,
    "a.sql": FULL_JOIN,
}


@pytest.fixture
def shop(repo):
    repo.commit({"sqlguard.toml": POSTGRES + 'trusted-ddl = ["ddl.sql"]\n', "ddl.sql": SHOP, "a.sql": RIGHT})
    return repo


async def test_unsaved_text_is_checked_against_the_project(shop):
    async with editor_in(shop.root) as editor:
        editor.type("a.sql", SLIP)
        (shown,) = await editor.shows("a.sql", ["unknown-column"])
        assert (text_in(SLIP, shown.range), shown.severity, shown.source) == ("emial", 1, "sqlguard")
        assert [editor.name(each.location.uri) for each in shown.related_information] == ["ddl.sql"]
        editor.type("a.sql", RIGHT)
        await editor.shows("a.sql", [])
    assert shop.git("status", "--short").out == ""


async def test_editing_ddl_updates_the_other_open_files_until_it_is_closed_unsaved(shop):
    async with editor_in(shop.root) as editor:
        editor.type("a.sql")
        editor.type("ddl.sql", SHOP.replace("email varchar", "mail varchar"))
        await editor.shows("a.sql", ["unknown-column"])
        editor.close("ddl.sql")
        await editor.shows("a.sql", [])


async def test_closing_a_file_clears_its_diagnostics(shop):
    async with editor_in(shop.root) as editor:
        editor.type("a.sql", SLIP)
        await editor.shows("a.sql", ["unknown-column"])
        editor.close("a.sql")
        await editor.shows("a.sql", [])


async def test_a_half_typed_statement_costs_only_itself(shop):
    whole = "SELECT o.total, upper('x') FROM shop.orders o JOIN shop.customer c ON (c.customer_id = o.customer_id)"
    async with editor_in(shop.root) as editor:
        for length in range(len(whole)):
            editor.type("a.sql", f"{SLIP}{whole[:length]};\n{SLIP}")
            await editor.refresh()
            around = [(line, rule) for line, _, rule, *_ in editor.findings("a.sql") if line != 2]
            assert around == [(1, "unknown-column"), (3, "unknown-column")], whole[:length]


async def test_half_typed_ddl_raises_no_alarm_elsewhere(shop):
    async with editor_in(shop.root) as editor:
        editor.type("a.sql")
        for typed in ("CREATE TABLE shop.customer (", "CREATE TABLE shop.customer (customer_id int,"):
            editor.type("ddl.sql", typed)
            await editor.refresh()
            assert editor.rules("a.sql") == []


async def test_it_follows_a_branch_switch_a_new_file_and_a_deletion_untold(shop):
    shop.git("switch", "-qc", "other")
    shop.commit({"ddl.sql": SHOP.replace("email varchar", "mail varchar")})
    shop.git("switch", "-q", "main")
    async with editor_in(shop.root) as editor:
        editor.type("a.sql")
        await editor.shows("a.sql", [])
        shop.git("switch", "-q", "other")
        await editor.shows("a.sql", ["unknown-column"])
        shop.write({"new/alter.sql": "ALTER TABLE shop.customer ADD email text;"})
        await editor.shows("a.sql", [])
        shutil.rmtree(shop.root / "new")
        await editor.shows("a.sql", ["unknown-column"])


async def test_it_follows_the_config_and_says_when_that_is_broken(shop):
    async with editor_in(shop.root) as editor:
        editor.type("a.sql", SLIP)
        await editor.shows("a.sql", ["unknown-column"])
        shop.write({"sqlguard.toml": "dialect = \n"})
        (fault,) = await editor.shows("a.sql", [None])
        assert "this file was not checked" in fault.message
        assert "not valid TOML" in fault.message
        assert await editor.hover("a.sql", SLIP.replace("customer", "cus|tomer")) is None
        shop.write({"sqlguard.toml": f'{POSTGRES}[rules.unknown-column]\nseverity = "off"\n'})
        await editor.shows("a.sql", [])


async def test_a_nested_config_makes_another_project(shop):
    async with editor_in(shop.root) as editor:
        editor.type("sub/b.sql", SLIP)
        await editor.shows("sub/b.sql", ["unknown-column"])
        shop.write({"sub/sqlguard.toml": POSTGRES})
        await editor.shows("sub/b.sql", [])
        (shop.root / "sub/sqlguard.toml").unlink()
        await editor.shows("sub/b.sql", ["unknown-column"])


async def test_the_baseline_hides_known_findings_also_in_a_file_that_has_moved(shop):
    shop.commit({"a.sql": SLIP})
    async with editor_in(shop.root) as editor:
        editor.type("a.sql")
        await editor.shows("a.sql", ["unknown-column"])
        shop.sqlguard("baseline")
        await editor.shows("a.sql", [])
        editor.type("a.sql", SLIP * 2)
        await editor.shows("a.sql", ["unknown-column"])
        editor.close("a.sql")
        shop.git("mv", "a.sql", "b.sql")
        editor.type("b.sql", SLIP + SLIP.replace("emial", "regoin"))
        await editor.refresh()
        assert [line for line, *_ in editor.findings("b.sql")] == [2]


async def test_which_files_are_checked(shop):
    shop.write(
        {".gitignore": "scratch/\n", "scratch/b.sql": SLIP, "sqlguard.toml": f'{POSTGRES}exclude = ["old/**"]\n'}
    )
    names = {
        "scratch/b.sql": 1,
        "untitled:Untitled-1": 1,
        "a b%20é.sql": 1,
        "old/c.sql": 0,
        "notes.txt": 0,
        "git:/a.sql": 0,
    }
    async with editor_in(shop.root) as editor:
        for name in names:
            editor.type(name, SLIP)
        await editor.refresh()
        assert {name: len(editor.rules(name)) for name in names} == names


async def test_a_stray_file_sees_its_own_folder_and_leaves_nothing_there(folder):
    folder.write({"ddl.sql": SHOP, "deep/alter.sql": "ALTER TABLE shop.customer ADD emial text;"})
    async with editor_in(folder.root, has_folder=False) as editor:
        editor.type("a.sql", SLIP)
        await editor.shows("a.sql", ["unknown-column"])
    assert sorted(os.listdir(folder.root)) == ["ddl.sql", "deep"]


async def test_a_folder_opened_through_a_link_keeps_its_spelling(shop, tmp_path):
    (tmp_path / "link").symlink_to(shop.root)
    async with editor_in(tmp_path / "link") as editor:
        assert await editor.definition("a.sql", RIGHT.replace("email", "em|ail")) == [("ddl.sql", 4, "email")]


async def test_a_dbt_model_follows_unsaved_macros_yaml_and_models(repo):
    project = {
        "dbt_project.yml": "name: shop\n",
        "macros/m.sql": "{% macro picked() %}id, name{% endmacro %}",
        "models/people.sql": "SELECT {{ picked() }} FROM raw.people",
        "models/copy.sql": "SELECT {{ dbt_utils.star(ref('people')) }} FROM {{ ref('people') }}",
        "models/report.sql": "SELECT c.name FROM {{ ref('copy') }} c",
        "models/schema.yml": "version: 2\n",
    }
    repo.commit({"sqlguard.toml": POSTGRES, **project})
    async with editor_in(repo.root) as editor:
        editor.type("models/report.sql")
        await editor.shows("models/report.sql", [])
        editor.type("models/people.sql", "SELECT id FROM {{ this.schema }}.raw_people")
        await editor.shows("models/report.sql", ["unknown-column"])
        editor.close("models/people.sql")
        await editor.shows("models/report.sql", [])
        editor.type("macros/m.sql", project["macros/m.sql"].replace(", name", ""))
        await editor.shows("models/report.sql", ["unknown-column"])
        editor.type("models/schema.yml", "models: [\n")
        await editor.shows("models/report.sql", [None])


@pytest.mark.parametrize(
    ("name", "code", "comment"),
    [
        ("app.py", 'def f(cursor):\n    cursor.execute("{}")\n', "#"),
        ("app.py", 'def f(cursor):\n    cursor.execute("""\n        {}\n    """)\n', "--"),
        ("app.go", 'package app\nfunc f() {{\n\tdb.Query("{}")\n}}\n', "//"),
        ("app.ts", 'const face = "😀"; db.query(`{}`);\n', "//"),
    ],
)
async def test_sql_inside_an_application(shop, name, code, comment):
    shop.write({name: code.format("")})
    slip = code.format(SLIP.strip().replace("emial", "emi|al"))
    async with editor_in(shop.root) as editor:
        await editor.cursor(name, None)
        assert editor.rules(name) == []
        fixes = await editor.fixes(name, slip)
        assert [text_in(editor.text(name), each.range) for each in editor.diagnostics(name)] == ["emial"]
        assert fixes["Change to email"] == code.format(RIGHT.strip())
        assert f" {comment} sqlguard: ignore[unknown-column]\n" in fixes["Ignore unknown-column here"]
        await editor.cursor(name, fixes["Ignore unknown-column here"])
        assert editor.rules(name) == []
        assert await editor.definition(name, slip.replace("emi|al", "|email")) == [("ddl.sql", 4, "email")]
        assert (name, "customer") in [
            each[::2] for each in await editor.references("a.sql", RIGHT.replace("cus", "|cus"))
        ]
        assert "region" in [each.label for each in await editor.completions(name, slip.replace("emi|al", "|"))]
        assert await editor.completions(name, f"{slip.replace('|', '')}c.|") == []


async def test_it_follows_a_catalogue(folder):
    header = "table_schema,table_name,column_name,data_type\n"
    folder.write(
        {
            "sqlguard.toml": f'{POSTGRES}catalogue = ["server.csv"]\n',
            "server.csv": f"{header}shop,customer,email,text\n",
        }
    )
    async with editor_in(folder.root) as editor:
        assert await editor.hover("a.sql", RIGHT.replace("email", "|email")) == "shop.customer.email: text"
        assert [each[:2] for each in await editor.definition("a.sql", RIGHT.replace("cus", "|cus"))] == [
            ("server.csv", 2)
        ]
        folder.write({"server.csv": f"{header}shop,customer,mail,text\n"})
        await editor.shows("a.sql", ["unknown-column"])


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
async def test_positions_count_utf_16_units_whatever_ends_a_line(shop, end):
    ddl = SHOP.replace("    email", "/* 😀 */ email").replace("\n", end)
    shop.write({"ddl.sql": ddl})
    text = f"\ufeff-- \f\u2028{end}SELECT '😀😀 é', c.emi|al FROM shop.customer c;{end}"
    async with editor_in(shop.root) as editor:
        fixes = await editor.fixes("a.sql", text)
        assert [text_in(editor.text("a.sql"), each.range) for each in editor.diagnostics("a.sql")] == ["emial"]
        assert fixes["Change to email"] == text.replace("emi|al", "email")
        assert await editor.definition("a.sql", text.replace("emi|al", "|email")) == [("ddl.sql", 4, "email")]
        assert (await editor.fixes("a.sql", f"\ufeff{SLIP}".replace("emial", "|emial")))[
            "Change to email"
        ] == f"\ufeff{RIGHT}"


async def test_an_editor_may_count_in_utf_8(shop):
    general = lsp.GeneralClientCapabilities(position_encodings=["utf-8"])
    async with editor_in(shop.root, lsp.ClientCapabilities(general=general)) as editor:
        editor.type("a.sql", SLIP.replace("c.", "'😀', c.", 1))
        (shown,) = await editor.shows("a.sql", ["unknown-column"])
        assert shown.range.start.character == len("SELECT '😀', c.".encode())


IGNORE = "sqlguard: ignore[unknown-column]"
IGNORED = {
    "at the end of its line": ("SELECT c.|emial\r\nFROM shop.customer c;", f"SELECT c.emial -- {IGNORE}\r\nFROM shop.customer c;"),
    "above a line that ends in a string": (
        "SELECT\r\n  c.|emial, 'a\r\nb' FROM shop.customer c;",
        f"SELECT\r\n  -- {IGNORE}\r\n  c.emial, 'a\r\nb' FROM shop.customer c;",
    ),
    "above a statement whose line lies between strings": (
        "SELECT 'a\nb', c.|emial, 'a\nb' FROM shop.customer c;",
        f"-- {IGNORE}\nSELECT 'a\nb', c.emial, 'a\nb' FROM shop.customer c;",
    ),
    "beside another rule": (
        "SELECT c.|emial FROM shop.customer c FULL JOIN t ON t.a = c.region -- sqlguard: ignore[full-outer-join] audit",
        "SELECT c.emial FROM shop.customer c FULL JOIN t ON t.a = c.region -- sqlguard: ignore[full-outer-join, unknown-column] audit",
    ),
}  # fmt: skip


@pytest.mark.parametrize(("text", "fixed"), IGNORED.values(), ids=IGNORED)
async def test_an_ignore_comment_goes_where_it_works(shop, text, fixed):
    async with editor_in(shop.root) as editor:
        assert (await editor.fixes("a.sql", text))["Ignore unknown-column here"] == fixed
        await editor.cursor("a.sql", fixed)
        assert editor.rules("a.sql") == []


async def test_no_ignore_comment_is_offered_where_the_config_forbids_it(shop):
    shop.write({"sqlguard.toml": f'{POSTGRES}[suppressions]\nforbid = ["unknown-column"]\n'})
    async with editor_in(shop.root) as editor:
        assert list(await editor.fixes("a.sql", f"|{SLIP}")) == ["Change to email"]
        assert await editor.fixes("a.sql", f"{SLIP}|") == {}


@pytest.mark.parametrize("options", [{}, {"trusted": False}, {"trusted": "false"}])
async def test_an_untrusted_folder_runs_no_plugin_and_keeps_its_other_rules(repo, options):
    repo.write(WITH_PLUGIN)
    async with editor_in(repo.root, **options) as editor:
        editor.type("a.sql", f"{FULL_JOIN};{CLEAN.strip()} -- sqlguard: ignore[no-joins]")
        await editor.shows("a.sql", ["full-outer-join"])
        assert ["own.py" in each.message for each in editor.client.messages] == [True]
    assert not (repo.root / "ran").exists()


async def test_a_trusted_folder_runs_its_plugin_and_follows_its_edits(repo):
    repo.write(WITH_PLUGIN)
    async with editor_in(repo.root, trusted=True) as editor:
        editor.type("a.sql")
        await editor.shows("a.sql", ["full-outer-join", "no-joins"])
        repo.write({"own.py": PLUGIN.replace("script.joins", "script.jions")})
        (fault,) = await editor.shows("a.sql", [None])
        assert "rule 'no-joins'" in fault.message


async def test_trust_ends_at_the_open_folder(folder):
    folder.write({f"other/{name}": text for name, text in WITH_PLUGIN.items()} | {"own/a.sql": CLEAN})
    async with editor_in(folder.root / "own", trusted=True) as editor:
        name = (folder.root / "other/a.sql").as_uri()
        editor.type(name, FULL_JOIN)
        await editor.shows(name, ["full-outer-join"])
    assert not (folder.root / "other/ran").exists()


async def test_neither_git_nor_a_worker_takes_a_program_from_the_folder(repo):
    many = {f"{number}.sql": f"{CLEAN};\n" * 300 + f"-- {number}" for number in range(10)}
    repo.commit(many | {"multiprocessing.py": "open('ran', 'w')"})
    repo.git("config", "core.fsmonitor", "touch ran")
    async with editor_in(repo.root) as editor:
        editor.type("a.sql", FULL_JOIN)
        await editor.shows("a.sql", ["full-outer-join"])
    assert not (repo.root / "ran").exists()


async def test_it_answers_while_it_loads(repo):
    waiting = "import time\nwhile not Path(__file__).with_name('go').exists():\n    time.sleep(0.01)\n"
    repo.write(WITH_PLUGIN | {"own.py": PLUGIN + waiting})
    async with editor_in(repo.root, trusted=True) as editor:
        at = editor.type("a.sql", f"|{FULL_JOIN}")
        assert await asyncio.wait_for(editor.client.text_document_hover_async(lsp.HoverParams(**at)), 30) is None
        editor.type("a.sql", CLEAN)
        repo.write({"go": ""})
        await editor.shows("a.sql", ["no-joins"])


async def test_it_ends_with_its_editor():
    done = subprocess.run([BIN / "sqlguard", "lsp", "--stdio"], input=b"", capture_output=True, timeout=60)
    assert (done.returncode, done.stdout, done.stderr) == (1, b"", b"")


async def test_a_request_after_shutdown_is_refused(shop):
    client = await pytest_lsp.ClientServerConfig([str(BIN / "sqlguard"), "lsp"]).start()
    await client.initialize_session(lsp.InitializeParams(lsp.ClientCapabilities()))
    await client.shutdown_async(None)
    with pytest.raises(JsonRpcInvalidRequest):
        await asyncio.wait_for(client.workspace_execute_command_async(lsp.ExecuteCommandParams("sqlguard.refresh")), 60)
    client.exit(None)
    await client.stop()


@pytest.mark.parametrize("can_apply", [True, False])
async def test_an_editor_without_code_action_literals_gets_commands_if_it_can_apply_them(shop, can_apply):
    capabilities = lsp.ClientCapabilities(workspace=lsp.WorkspaceClientCapabilities(apply_edit=can_apply))
    async with editor_in(shop.root, capabilities) as editor:
        texts = []

        @editor.client.feature(lsp.WORKSPACE_APPLY_EDIT)
        def apply(params):
            texts.append(applied(SLIP, *params.edit.changes[editor.uri("a.sql")]))
            return lsp.ApplyWorkspaceEditResult(True)

        at = await editor.cursor("a.sql", SLIP.replace("emial", "|emial"))
        params = lsp.CodeActionParams(at["text_document"], lsp.Range(*[at["position"]] * 2), lsp.CodeActionContext([]))
        for offered in (await editor.client.text_document_code_action_async(params))[:1]:
            command = lsp.ExecuteCommandParams(offered.command, offered.arguments)
            await editor.client.workspace_execute_command_async(command)
        assert texts == [RIGHT] * can_apply


NEOVIM = """
local function shown() return vim.diagnostic.get(0) end
assert(vim.wait(60000, function() return #shown() == 1 end), "no diagnostic")
local found = shown()[1]
io.stdout:write(found.code, " ", vim.fn.getline(found.lnum + 1):sub(found.col + 1, found.end_col))
vim.api.nvim_win_set_cursor(0, { found.lnum + 1, found.col })
vim.ui.select = function(items, _, choose) choose(items[1]) end
vim.lsp.buf.code_action()
assert(vim.wait(60000, function() return #shown() == 0 end), "no fix")
vim.cmd("write")
"""


async def test_neovim_with_the_documented_settings_shows_a_diagnostic_and_applies_its_fix(shop, need, tmp_path):
    nvim = need(shutil.which("nvim"), "neovim")
    blocks = re.findall(r"```lua\n(.*?)```", (CHECKOUT / "docs/editor.md").read_text(encoding="utf-8"), re.S)
    (tmp_path / "init.lua").write_text("if vim.lsp.config then\n{}else\n{}end".format(*blocks))
    (tmp_path / "steps.lua").write_text(NEOVIM)
    text = "-- Faces\r\nSELECT '😀', c.emial FROM shop.customer c;\r\n"
    shop.write({"a.sql": text})
    env = {"PATH": f"{BIN}{os.pathsep}{os.environ['PATH']}", "HOME": str(tmp_path)}
    steps = ["-c", f"luafile {tmp_path / 'steps.lua'}", "-c", "quitall!"]
    done = run([nvim, "--headless", "-n", "-u", tmp_path / "init.lua", "a.sql", *steps], shop.root, env)
    assert done.out == "unknown-column emial", done.err
    assert (shop.root / "a.sql").read_bytes() == text.replace("emial", "email").encode(), done.err

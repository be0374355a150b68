"""`diff`, and the loosenings that it and `check --since` report, on real git history."""

import random

import pytest
from markdown_it import MarkdownIt
from question_cases import AWKWARD_NAMES, picked
from support import CLEAN, FULL_JOIN

import sqlguard

WAREHOUSE = {
    "sqlguard.toml": 'dialect = "tsql"\n',
    "ddl.sql": "CREATE TABLE raw.sale (id int, buyer int, fax text, total int)\nCREATE TABLE raw.old (id int)\n",
    "etl/load.sql": "-- sqlguard: ignore[cross-schema-join] GOV-1\nINSERT INTO mart.sale (id) SELECT s.id FROM raw.sale s\n"
    "INNER JOIN crm.buyer b ON b.id = s.buyer WHERE b.kind = 'Trade'\nUPDATE mart.sale SET n = 1 WHERE id = 1\n",
    "etl/total.sql": "SELECT COUNT(*) AS n INTO mart.total FROM mart.sale\n",
    "reports/total.sql": "SELECT n FROM mart.total\n",
    "reports/claims.sql": FULL_JOIN,
}
LISTS = ("edited", "loosenings", "new_findings", "fixed_findings", "changes", "downstream", "gaps")
NOTHING = {name: [] for name in LISTS}


def diff(repo, ref="HEAD", *arguments):
    return {name: rows for name, rows in repo.data("diff", ref, *arguments).items() if name != "base"}


def test_a_pull_request(repo):
    repo.commit(WAREHOUSE)
    repo.git("switch", "-qc", "work")
    load = WAREHOUSE["etl/load.sql"].replace("INNER", "LEFT").replace(" WHERE id = 1", "")
    repo.commit(
        {
            "ddl.sql": "CREATE TABLE raw.sale (id int, buyer int, total money, note text)\nCREATE VIEW raw.v AS SELECT 1 a",
            "etl/load.sql": load
            + "GRANT UPDATE ON mart.sale TO clerk\nGO\nCREATE PROC etl.Tidy AS DELETE raw.sale WHERE id = 2",
            "reports/claims.sql": "SELECT fax FROM raw.sale",
        }
    )
    # What the main branch has gained since is not this change's.
    repo.git("switch", "-q", "main")
    repo.commit({"later.sql": "DROP TABLE x"})
    repo.git("switch", "-q", "work")
    found = diff(repo, "main")
    assert picked(found["changes"], "change", "kind", "name", "detail") == [
        ("removed", "table", "raw.old", "table"),
        ("added", "table", "raw.v", "view"),
        ("changed", "column", "raw.sale.total", "now money, no longer int"),
        ("added", "column", "raw.sale.note", "text"),
        ("removed", "column", "raw.sale.fax", "text"),
        ("added", "routine", "etl.Tidy", "procedure"),
        ("added", "write", "raw.v", "create-as"),
        ("changed", "write", "mart.sale", "update, now every row, now no WHERE"),
        ("added", "write", "raw.sale", "delete"),
        ("changed", "join", "raw.sale.buyer = crm.buyer.id", "now LEFT JOIN, no longer INNER JOIN"),
        ("removed", "join", "claim.claim_id = payment.claim_id", "FULL OUTER JOIN"),
        ("added", "grant", "mart.sale", "grant to clerk, update"),
    ]
    assert picked(found["downstream"], "name", "depth") == [("etl/total.sql", 1), ("reports/total.sql", 2)]
    assert "unknown-column" in picked(found["new_findings"], "rule")
    assert picked(found["fixed_findings"], "script_name", "rule") == [("reports/claims.sql", "full-outer-join")]
    own = sqlguard.read_paths(".").diff("main")
    assert picked(own.changes, "name") == picked(found["changes"], "name")
    assert "- **removed** column `raw.sale.fax` (`text`) at `ddl.sql:1`\n" in repo.sqlguard("diff", "main").out
    assert picked(diff(repo, "main", "reports")["changes"], "kind") == ["join"]


@pytest.mark.parametrize("seed", range(3))
def test_a_rename_and_a_reformat_are_no_change(repo, seed):
    repo.write(WAREHOUSE).sqlguard("baseline")
    repo.commit()
    chance = random.Random(seed)
    for path, sql in WAREHOUSE.items():
        if path.endswith(".sql"):
            (repo.root / path).unlink()
            comment, _, code = sql.rpartition("GOV-1\n")
            words = [word if "'" in word else chance.choice([str.upper, str.lower])(word) for word in code.split()]
            text = "".join(
                word + chance.choice([" ", "\r\n    ", "\t", " /* x */ "]) for word in words if word != "inner"
            )
            repo.write(
                {chance.choice([path, f"moved/{path}", f"v{len(sql)}.sql"]): comment + "GOV-1\n" * bool(comment) + text}
            )
    assert diff(repo) == NOTHING
    repo.sqlguard("baseline", "--prune")
    repo.commit()
    assert diff(repo, "HEAD~") == NOTHING
    assert "No change" in repo.sqlguard("diff", "HEAD~").out


def test_other_aliases_change_no_join_and_another_literal_is_an_edit(repo):
    repo.commit(WAREHOUSE)
    load = WAREHOUSE["etl/load.sql"]
    repo.write(
        {"etl/load.sql": load.replace("buyer b ON b.id = s.buyer WHERE b.", "buyer x ON s.buyer = x.id WHERE x.")}
    )
    assert diff(repo)["changes"] == []
    found = diff(repo.write({"etl/load.sql": load.replace("Trade", "trade")}))
    assert (found["edited"], found["changes"], len(found["downstream"])) == (["etl/load.sql"], [], 2)


def test_a_migration_changes_what_the_earlier_ones_made(repo):
    function = "CREATE OR REPLACE FUNCTION f() RETURNS int AS 'SELECT 1' LANGUAGE sql;"
    repo.commit({"migrations/V1__a.sql": "CREATE TABLE t (a int, b int); CREATE TABLE gone (a int);" + function})
    sql = "ALTER TABLE t RENAME COLUMN b TO c; DROP TABLE gone; ALTER TABLE theirs ADD COLUMN z int;" + function
    changes = diff(repo.write({"migrations/V2__b.sql": sql}), "HEAD", "--dialect=postgres")["changes"]
    assert set(picked(changes, "change", "kind", "name")) == {
        ("removed", "table", "gone"),
        ("added", "write", "gone"),
        ("added", "column", "t.c"),
        ("removed", "column", "t.b"),
        ("added", "column", "theirs.z"),
    }


@pytest.mark.parametrize(
    ("edit", "edited"),
    [
        ({"macros/m.sql": "{% macro one() %}\n  1\n{% endmacro %}"}, []),
        ({"macros/m.sql": "{% macro one() %}2{% endmacro %}"}, ["macros/m.sql", "models/a.sql"]),
        ({"dbt_project.yml": "name: shop\nvars: {n: 2}"}, ["models/a.sql"]),
    ],
    ids=["layout", "macro", "variable"],
)
def test_a_model_is_edited_through_its_macros_and_variables(repo, edit, edited):
    models = {
        "models/a.sql": "select {{ one() }} + {{ var('n') }} as x",
        "models/b.sql": "select x from {{ ref('a') }}",
    }
    repo.commit(
        {"dbt_project.yml": "name: shop\nvars: {n: 1}", "macros/m.sql": "{% macro one() %}1{% endmacro %}", **models}
    )
    found = diff(repo.write(edit))
    assert (found["edited"], picked(found["downstream"], "name")) == (edited, ["models/b.sql"] * bool(edited))


def test_names_stay_text_and_no_literal_appears(repo):
    repo.commit({"sqlguard.toml": 'dialect = "duckdb"'})
    names = [*AWKWARD_NAMES, "`tick` ``two``", "@team #1 www.example.org", "a\n# heading"]
    quoted = ['"{}"'.format(name.replace('"', '""')) for name in names]
    sql = "".join(f"INSERT INTO {n} SELECT 1 FROM hub h FULL JOIN {n} t ON t.i = h.i + 9434765919;\n" for n in quoted)
    sql += "UPDATE u SET a = '9434765919' WHERE b = 9434765919; SELEC '9434765919';\n"
    sql += "CREATE TABLE e AS SELECT 1 FROM 's3://k:9434765919@b/a.csv' f JOIN u ON f.i = u.i;\n"
    repo.commit({"t.sql": "CREATE TABLE k (a int)"})
    repo.write({"[x](y) *.sql": sql, "t.sql": "CREATE TABLE k (a ENUM('9434765919'))"})
    text = repo.sqlguard("diff", "HEAD").out
    assert "9434765919" not in text + repo.sqlguard("diff", "HEAD", "--format", "json").out
    parts = [part for block in MarkdownIt().enable("table").parse(text) for part in block.children or ()]
    assert {part.type for part in parts} == {"text", "code_inline", "strong_open", "strong_close"}
    assert {name.replace("\n", "\\n") for name in names} <= {
        part.content for part in parts if part.type == "code_inline"
    }


def test_a_large_change_fits_in_a_comment(repo):
    repo.commit({"a.sql": CLEAN})
    repo.write({"b.sql": "".join(FULL_JOIN.replace("claim ", f"t{n} ") for n in range(1500))})
    text = repo.sqlguard("diff", "HEAD").out
    assert (len(text) < 65_536, text.count("more, which")) == (True, 2)


def test_what_diff_cannot_do_is_said(repo):
    repo.commit({"a.sql": CLEAN})
    assert (repo.sqlguard("diff", "nowhere").code, repo.sqlguard("diff", "").code) == (2, 2)
    assert picked(diff(repo.write({"a.sql": "EXEC (@sql)"}))["gaps"], "script_name") == ["a.sql"]
    with pytest.raises(sqlguard.UsageError):
        sqlguard.read_sql(CLEAN).diff("HEAD")


def protect(entries):
    return f"[rules.protected-table-write]\ntables = [{entries}]"


def pay(options):
    return protect(f'{{ name = "fin.pay", {options} }}')


def flow(sources, to='"out.*"', through=""):
    return f"[rules.restricted-data-flow]\nflows = [{{ from = [{sources}], to = [{to}], through = [{through}] }}]"


def pair(more):
    return f'[rules.cross-schema-join]\nallow = [{{ between = ["a", "b"]{more} }}]'


# Each is a stricter config, a looser one, and words of the message. The way back must be no loosening.
LOOSENINGS = {
    "a table": (protect('"a", "fin.pay"'), protect('"a"'), "no longer covers fin.pay"),
    "all tables": (protect('"fin.pay"'), "", "no longer covers fin.pay"),
    "a narrower pattern": (protect('"fin.*"'), protect('"fin.pay"'), "no longer covers fin.*"),
    "a longer name": (protect('"pay"'), protect('"fin.pay"'), "no longer covers pay"),
    "writers": (protect('"fin.pay"'), pay('writers = ["etl/**"]'), "for fin.pay gains etl/**"),
    "wider writers": (pay('writers = ["etl/a.sql"]'), pay('writers = ["etl/**"]'), "gains etl/**"),
    "writers anywhere": (pay('writers = ["/a.sql"]'), pay('writers = ["a.sql"]'), "gains a.sql"),
    "a table that comes with writers": (pay('writers = ["etl/**"]'), "", "no longer covers"),
    "an operation": (protect('"fin.pay"'), pay('allow = ["delete"]'), "gains delete"),
    "callers": (pay('callers = ["a/**"]'), pay('callers = ["a/**", "b/**"]'), "gains b/**"),
    "no callers": (pay("callers = []"), protect('"fin.pay"'), "`callers` of protected-table-write for fin.pay no"),
    "grantees": (pay('grantees = ["a"]'), pay('grantees = ["A", "b"]'), "gains b"),
    "public": (protect('"fin.pay"'), pay('grantees = ["PUBLIC"]'), "gains PUBLIC"),
    "readers": (
        'rules.protected-table-read.tables = ["raw.*"]',
        'rules.protected-table-read.tables = [{ name = "raw.*", readers = ["**"] }]',
        "gains **",
    ),
    "a source": (flow('"t.a", "t.b"'), flow('"t.a"'), "no longer covers from t.b to out.*"),
    "a table's column": (flow('"s.t"'), flow('"s.t.a"'), "no longer covers from s.t to"),
    "a disguise": (flow('"t.a"'), flow('"t.a"', through='"lower"'), "gains lower"),
    "a filter": (
        'rules.missing-required-filter.tables = [{ name = "t", columns = ["a", "b"] }]',
        'rules.missing-required-filter.tables = [{ name = "t", columns = ["a"] }]',
        "t columns b",
    ),
    "a pair": ("", pair(""), "gains between a and b"),
    "a pair everywhere": (pair(', paths = ["etl/**"]'), pair(""), "gains between a and b"),
    "a later day": (pair(", expires = 2998-01-01"), pair(", expires = 2999-01-01"), "until 2999-01-01"),
    "shared": ("", 'rules.cross-schema-join.shared = ["ref"]', "gains ref"),
    "a switch": ("", "rules.unresolved-join-key.allow-range = true", "is turned on"),
    "off": ("", 'rules.bad-call.severity = "off"', "bad-call is turned off"),
    "lowered": ("", 'rules.bad-call.severity = "warning"', "from error to warning"),
    "excluded": ("", 'rules.bad-call.exclude = ["etl/**"]', "gains etl/**"),
    "included": ("", 'rules.bad-call.include = ["etl/**"]', "is narrowed"),
    "unread": ("", 'exclude = ["etl/**"]', "`exclude` of the project gains etl/**"),
    "extensions": ('extensions = ["sql", "prc"]', 'extensions = ["sql"]', "no longer covers .prc"),
    "embedded": ("", "embedded = false", "`embedded`"),
    "fail-on": ('fail-on = "warning"', "", "from warning to error"),
    "reasons": ("suppressions.require-reason = true", "", "is turned off"),
    "forbid": ('suppressions.forbid = ["bad-call"]', "", "no longer covers bad-call"),
}


@pytest.mark.parametrize(("strict", "loose", "words"), LOOSENINGS.values(), ids=LOOSENINGS)
def test_a_looser_config_is_a_warning_and_a_stricter_one_is_not(repo, strict, loose, words):
    repo.commit({"sqlguard.toml": strict, "a.sql": CLEAN})
    result = repo.write({"sqlguard.toml": loose}).sqlguard("check", "--since", "HEAD", "--format", "json")
    (finding,) = result.json["findings"]
    assert (finding["rule"], finding["severity"]) == ("loosened-policy", "warning")
    # The earlier `fail-on` still holds for the change that lowers it.
    assert result.code == ("fail-on" in strict)
    assert words in finding["message"]
    assert picked(diff(repo)["loosenings"], "message") == [finding["message"]]
    repo.commit()
    back = repo.write({"sqlguard.toml": strict}).findings("--since", "HEAD")
    # Without `grantees`, any role but PUBLIC may be granted a write.
    assert len(back) == ("PUBLIC" in loose)


def test_the_same_policy_in_other_words_is_no_loosening(repo):
    repo.commit({"sqlguard.toml": flow('"t.a", "t.b"') + "\n" + pair("") + "\n" + protect('"fin.pay"'), "a.sql": CLEAN})
    (repo.root / "sqlguard.toml").unlink()
    config = """[tool.sqlguard.rules]
protected-table-write.tables = [{ name = "[FIN].pay", reason = "money" }, { name = "fin.*", writers = ["**"] }]
cross-schema-join.allow = [{ between = ["b", "a"] }]
restricted-data-flow.flows = [{ from = ["t.b"], to = ["out.*"] }, { from = ["t.a"], to = ["*"] }]"""
    assert repo.write({"pyproject.toml": config}).findings("--since", "HEAD") == []


@pytest.mark.parametrize(
    "escape",
    [
        {"sqlguard.toml": 'fail-on = "never"\nrules.loosened-policy.severity = "off"'},
        {"sqlguard.toml": 'rules.loosened-policy = { severity = "error", exclude = ["*"] }'},
        {"a.sql": "-- sqlguard: ignore-file[full-outer-join, loosened-policy] x\n" + FULL_JOIN},
        {"lab/sqlguard.toml": "", "lab/b.sql": CLEAN},
        {"sqlguard.toml": None},
        "baseline",
    ],
    ids=["off", "excluded", "comment", "folder", "deleted", "baseline"],
)
def test_a_change_cannot_excuse_itself_where_a_loosening_is_an_error(repo, escape):
    repo.commit({"sqlguard.toml": 'rules.loosened-policy.severity = "error"', "a.sql": CLEAN, "lab/b.sql": CLEAN})
    if escape == "baseline":
        repo.write({"a.sql": FULL_JOIN}).sqlguard("baseline")
    elif None in escape.values():
        (repo.root / "sqlguard.toml").unlink()
    else:
        repo.write(escape)
    formats = [word for name in ("sarif", "junit") for word in ("--format", name, "--output", f"out.{name}")]
    result = repo.sqlguard("check", "--since", "HEAD", "--format", "text", *formats)
    assert (result.code, "error[loosened-policy]" in result.out) == (1, True)
    assert repo.sqlguard("check", "--since", "HEAD", "--ignore", "loosened-policy").code == 0


def test_a_baseline_that_accepts_more_is_a_loosening_with_its_reason(repo):
    update = "UPDATE fin.pay SET a = 1{} WHERE id = 1\n"
    repo.write({"sqlguard.toml": protect('"fin.pay"'), "a.sql": update.format(", b = 2")}).sqlguard("baseline")
    repo.commit()
    repo.write({"a.sql": update.format("")}).sqlguard("baseline")
    assert diff(repo)["loosenings"] == []
    repo.write({"a.sql": update.format(", c = 2")}).sqlguard("baseline", "--reason", "GOV-7")
    assert picked(diff(repo)["loosenings"], "script_name", "line", "message", "reason") == [
        (".sqlguard-baseline.json", 4, "the baseline accepts protected-table-write in a.sql: update fin.pay", "GOV-7")
    ]


@pytest.mark.parametrize(
    ("before", "after", "count"),
    [
        ("", "ignore[full-outer-join] x", 1),
        ("ignore[full-outer-join] x", "ignore[full-outer-join] in better words", 0),
        ("ignore[full-outer-join] x", "ignore-file[full-outer-join] x", 1),
        ("ignore-file[full-outer-join] x", "ignore[full-outer-join] x", 0),
        ("ignore[full-outer-join] expires=2998-01-01", "ignore[full-outer-join] expires=2999-01-01", 1),
        ("ignore[full-outer-join] x", "ignore[full-outer-join] expires=2999-01-01", 0),
    ],
)
def test_a_comment_that_hides_more_is_a_loosening_and_fixes_nothing(repo, before, after, count):
    repo.commit({"a.sql": f"-- sqlguard: {before}\n{FULL_JOIN}"})
    found = diff(repo.write({"a.sql": f"-- sqlguard: {after}\n{FULL_JOIN}"}))
    assert (len(found["loosenings"]), found["fixed_findings"]) == (count, [])


def test_a_folder_that_loses_its_config_and_a_config_that_was_broken(repo):
    repo.commit({"sqlguard.toml": "dialekt = 1", "a.sql": CLEAN, "fin/sqlguard.toml": "", "fin/b.sql": CLEAN})
    (repo.root / "fin/sqlguard.toml").unlink()
    assert picked(diff(repo.write({"sqlguard.toml": ""}))["loosenings"], "script_name") == [
        "sqlguard.toml",
        "fin/sqlguard.toml",
    ]

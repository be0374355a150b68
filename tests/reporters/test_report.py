"""The facts on the HTML report: they are those that the other commands give."""

import re
from collections import Counter, defaultdict

import pytest
from question_cases import AWKWARD_NAMES, DBT_ENDS, REMADE, awkward
from report_page import follow, go, opened, print_view, rows, section, shop
from support import CASES, FULL_JOIN

from sqlguard.reporters.page.document import link_form


def places(rows):
    return Counter(f"{row.get('path') or row['script_name']}:{row['line']}" for row in rows)


def listed(page, title=None):
    return Counter(row[-1] for row in rows(page, title))


def example(name):
    def copy(folder):
        source = CASES / name
        return folder.write({f.relative_to(source): f.read_bytes() for f in source.rglob("*.*") if f.is_file()})

    return copy


@pytest.mark.parametrize("project", [shop, example("hospital"), example("dbt_shop")], ids=["shop", "hospital", "dbt"])
def test_every_count_and_list_is_that_of_check_uses_and_mine(folder, need, project):
    with opened(project(folder), need) as page:
        print_view(page)
        findings, mined = folder.data("check")["findings"], folder.data("mine", "--type", "join")
        joins, exceptions = mined["relationships"], folder.data("exceptions")["exceptions"]
        tabs = dict(re.findall(r"(\w+) (\d+)", " ".join(page.locator("nav a").all_text_contents()).replace(",", "")))
        totals = {"Findings": findings, "Joins": joins, "Exceptions": exceptions, "Unanalysed": mined["gaps"]}
        assert {tab: int(tabs[tab]) for tab in totals} == {tab: len(each) for tab, each in totals.items()}
        tallies = Counter(
            {(rule.split()[0], severity): int(count) for rule, *_, cell in rows(page.locator("#fault, #policy"))
             for count, severity in re.findall(r"(\d+) (error|warning|note)", cell)}
        )  # fmt: skip
        assert tallies == Counter((each["rule"], each["severity"]) for each in findings)
        for name, faults, policy in rows(page.locator("#worst-folders")):
            own = [each for each in findings if f"./{each['path']}".startswith((f"./{name}", name))]
            own = [each for each in own if name != "./" or "/" not in each["path"]]
            assert sum(map(int, re.findall(r"\d+", f"{faults} {policy}"))) == len(own)
        go(page, "findings")
        assert Counter((row[1].split(" | ")[0], row[2]) for row in rows(page)) == Counter(
            (each["message"], f"{each['path']}:{each['line']}") for each in findings
        )
        go(page, "joins")
        assert listed(page, "Joins") == places(joins)
        go(page, "joins", across="across schemas")
        assert listed(page, "Joins") == places(folder.data("mine", "--cross-schema")["relationships"])
        go(page, "exceptions")
        assert listed(page) == places(exceptions)
        go(page, "tables")
        tables = rows(page)
        assert len(tables) == int(tabs["Tables"]) > 3
        for name, _, *counts in tables:
            _assert_table_agrees(page, folder, name, list(map(int, counts)))


def _assert_table_agrees(page, folder, name, counts):
    go(page, "table", name=name)
    assert counts == [len(rows(page, title)) for title in ("Findings", "Readers", "Writers", "Joins")], name
    result = folder.sqlguard("uses", name, "--format", "json")
    if result.code:  # Only a key names it.
        assert counts[1:] == [0, 0, 0], name
        return
    for title, role in (("Readers", "reads"), ("Writers", "writes")):
        lines = defaultdict(set)
        for use in result.json["uses"]:
            if (use["role"], use["table"]) == (role, name):
                lines[use["script_name"]].add(use["line"])
        cells = (row[0].rpartition(":") for row in rows(page, title))
        shown = {path: set(map(int, numbers.split(", "))) for path, _, numbers in cells}
        assert shown == lines, (name, role)
    if all(use["table"] == name for use in result.json["uses"]):
        assert listed(page, "Joins") == places(folder.data("mine", "--type", "join", "--table", name)["relationships"])


def test_a_column_is_traced_as_the_command_traces_it(folder, need):
    copies = (
        "SELECT * INTO mart.copy FROM export.people\nINSERT INTO export.people (person) SELECT person FROM mart.copy"
    )
    shop(folder).write({"etl/copy.sql": copies, "etl/raw.sql": "SELECT * INTO mart.all_fines FROM pay.fine"})
    with opened(folder, need) as page:
        go(page, "table", name="mart.lending")
        assert [[cell.split(" | ")[0] for cell in row] for row in rows(page, "Columns")] == [
            ["person", "lib.member.name", "export.people.person"],
            ["title", "lib.book.title", ""],
        ]
        follow(page, page.get_by_role("link", name=re.compile(r"^export\W+people\W+person$")))
        assert page.inner_text("#column") == "person"
        page.click("summary:text-is('Trace')")
        page.wait_for_selector(".hop")
        steps = folder.data("columns", "export.people.person", "--trace")["trace"]
        assert len(steps) > 2
        assert set(page.locator(".hop > a").all_inner_texts()) == {
            f"{step['source_table']}.{step['source_column']}" for step in steps
        }
        go(page, "table", name="mart.all_fines")
        assert rows(page, "Columns") == [["* those not listed", "pay.fine.* | etl/raw.sql:1", ""]]


def test_a_table_is_one_however_scripts_spell_it(folder, need):
    with opened(shop(folder), need) as page:
        go(page, "joins")
        assert page.locator(".matrix tbody th").all_inner_texts() == ["lib", "Shop.sales", "pay"]
        assert page.locator(".matrix td").all_inner_texts() == ["4", "13", "1", "13", "1", "", "1", "", ""]
        is_orange = page.locator(".matrix td[style]").evaluate_all(
            "all => all.map(td => td.outerHTML.includes('--across'))"
        )
        assert is_orange == [False, True, True, True, False, True]
        page.select_option("[name=by]", "folder")
        assert page.locator(".matrix tbody th").all_inner_texts() == ["ddl/", "shop/", "(not defined)"]
        go(page, "table", name="Shop.sales.orders")
        named = [each for each in folder.data("check")["findings"] if "sales.orders" in each["message"].lower()]
        assert (listed(page, "Findings"), len(named)) == (places(named), 14)
        assert rows(page, "Writers") == [["shop/fix.sql:1", "update through Shop.sales.open_orders"]]


def test_a_word_of_a_message_is_not_taken_for_a_table(folder, need):
    sql = "SELECT 1 FROM links;\nSELECT 1 FROM a, b"
    with opened(folder.write({"a.sql": sql}), need) as page:
        go(page, "findings")
        assert rows(page)[0][1].startswith("nothing links b to a")
        assert page.locator("td a[href^='#table']").all_inner_texts() == ["b", "a"]


def test_declared_keys_come_before_guessed_ones(folder, need):
    with opened(shop(folder), need) as page:
        go(page, "table", name="lib.loan")
        assert rows(page, "Foreign keys") == [
            ["lib.loan (member_id)", "lib.member (member_id)", "declared", "2", "ddl/tables.sql:3"],
            ["lib.loan (book_id)", "lib.book (book_id)", "inferred from names", "1", "ddl/tables.sql:3"],
        ]
        assert rows(page, "Unique keys") == [["loan_id", "primary key", "ddl/tables.sql:3"]]


def test_a_dbt_model_is_what_dbt_makes_of_it(folder, need):
    tests = "models:\n- name: a\n  columns:\n  - {name: id, tests: [unique]}\n  - {name: code, tests: [unique]}\n"
    folder.write({"dbt_project.yml": "name: p\nmodels:\n  p:\n    marts:\n      +materialized: table"})
    folder.write(
        {"models/a.sql": "select id, code from {{ ref('s') }}", "models/a.yml": tests, "seeds/s.csv": "id,code"}
    )
    folder.write({"models/marts/b.sql": "select id from {{ ref('a') }}"})
    folder.write({"models/c.sql": "{{ config(materialized='incremental') }} select id from {{ ref('b') }}"})
    with opened(folder, need) as page:
        go(page, "tables", order="name")
        assert [row[1] for row in rows(page)] == ["dbt view", "dbt table", "dbt incremental model", "dbt seed"]
        go(page, "table", name="a")
        assert [row[:2] for row in rows(page, "Unique keys")] == [["id", "unique"], ["code", "unique"]]


def test_a_drawing_marks_where_it_cuts_a_chain(folder, need):
    sql = "".join(f"INSERT INTO t{n + 1} SELECT a FROM t{n};\n" for n in range(5)) + "INSERT INTO u SELECT a FROM t4"
    with opened(folder.write({"a.sql": sql}), need) as page:
        go(page, "table", name="t2")
        boxes = page.locator("svg[aria-label='Data flow'] a").all()
        boxes.sort(key=lambda box: box.bounding_box()["x"])
        assert [box.locator("text").all_text_contents() for box in boxes] == [
            ["t0"],
            ["t1"],
            ["t2"],
            ["t3"],
            ["+2", "t4"],
        ]
        follow(page, boxes[-1])
        assert [row[0] for row in rows(page, "Flows into")] == ["t5", "u"]


def test_the_overview_puts_faults_first_and_gives_the_scope(repo, need):
    shop(repo).write({"old.sql": FULL_JOIN * 2}).sqlguard("baseline", "old.sql")
    repo.commit({"kept.sql": "-- sqlguard: ignore[full-outer-join] agreed with finance\n" + FULL_JOIN})
    with opened(repo, need, "--ignore", "fan-out-join") as page:
        assert page.locator(".card h2").all_inner_texts()[:2] == [f"Faults {len(repo.findings()) - 15}", "Policy 15"]
        assert rows(page.locator("#worst-folders"))[0] == ["shop/", "1 error, 1 warning", "13"]
        assert rows(page.locator("#worst-tables"))[0] == ["Shop.sales.orders", "1 error", "13"]
        assert "1 part of 1 file could not be read" in page.inner_text("#known")
        assert "with no definition" in page.inner_text("#known")
        scope = dict(zip(*(page.locator(f"#scope {tag}").all_inner_texts() for tag in ("dt", "dd")), strict=True))
        assert scope["Commit"] == repo.git("rev-parse", "HEAD").out[:12]
        assert (scope["Skipped"], scope["Baseline"]) == ("fan-out-join", ".sqlguard-baseline.json hides 2 findings.")
        assert "protected-table-write" in scope["Not set up"]
        follow(page, ".start a")
        assert [row[0] for row in rows(page)] == ["unknown-column | error (fault)"]
        go(page, "exceptions", kind="comment")
        assert rows(page) == [
            ["full-outer-join | comment", "this statement", "agreed with finance", "never", "kept.sql:1"]
        ]


def test_a_nested_project_has_its_own_config_as_in_a_check(folder, need):
    off = '[rules.full-outer-join]\nseverity = "off"'
    folder.write({"sqlguard.toml": "", "a.sql": FULL_JOIN, "in/sqlguard.toml": off, "in/b.sql": FULL_JOIN})
    with opened(folder, need) as page:
        go(page, "findings")
        assert listed(page) == places(folder.data("check")["findings"]) == {"a.sql:1": 1}
        go(page, "joins")
        assert listed(page, "Joins") == places(folder.data("mine")["relationships"])


def test_places_link_to_the_commits_lines(repo, need):
    repo.commit({"sql/a #1.sql": "\n" + FULL_JOIN, "sql/edited.sql": FULL_JOIN, "sql/sqlguard.toml": ""})
    repo.write({"sql/edited.sql": "\n" + FULL_JOIN, "sql/new.sql": FULL_JOIN})
    commit = repo.git("rev-parse", "HEAD").out.strip()
    with opened(repo, need, "sql", "--repository-url", "https://me:token@example.org/team/sql.git") as page:
        assert "with changes that are not committed" in page.inner_text("#scope")
        go(page, "findings")
        addresses = page.locator("td code a").evaluate_all("all => all.map(a => a.href)")
        assert (len(rows(page)), addresses) == (3, [f"https://example.org/team/sql/blob/{commit}/sql/a%20%231.sql#L2"])
        assert "token@" not in page.content()


@pytest.mark.parametrize(
    ("address", "form"),
    [
        ("https://gitlab.example.org/a/b/", "https://gitlab.example.org/a/b/-/blob/{commit}/{path}#L{line}"),
        ("https://bitbucket.org/a/b", "https://bitbucket.org/a/b/src/{commit}/{path}#lines-{line}"),
        ("https://a@dev.azure.com/a/b/_git/c", "https://dev.azure.com/a/b/_git/c?path=/{path}&version=GC{commit}&"),
        ("http://example.org/show?f={path}#{line}", "http://example.org/show?f={path}#{line}"),
    ],
)
def test_each_host_has_its_form_of_link(address, form):
    assert link_form(address).startswith(form)


@pytest.mark.parametrize("address", ["git@example.org:a/b.git", "javascript:{path}", "", "https://[x"])
def test_a_repository_needs_a_web_address(folder, address):
    result = folder.write({"a.sql": FULL_JOIN}).sqlguard("report", "--output", "-", "--repository-url", address)
    assert (result.code, result.out, "must be a web address" in result.err) == (2, "", True)


def test_a_project_with_nothing_to_show_says_so(folder, need):
    with opened(folder.write({"a.sql": "SELECT 1"}), need) as page:
        assert page.inner_text(".start") == "No findings in 1 file."
        for view in ("findings", "joins", "tables", "exceptions", "unanalysed", "table", "rule"):
            go(page, view)
            assert (rows(page), bool(page.inner_text("main"))) == ([], True)


def test_awkward_names_stay_text(folder, need):
    with opened(awkward(folder), need) as page:
        go(page, "findings")
        assert all(name in page.inner_text("main") for name in AWKWARD_NAMES)
        for name in AWKWARD_NAMES:
            go(page, "table", name=name)
            assert page.inner_text("h2") == name
            assert name in page.locator("svg a title").all_text_contents()
            assert section(page, "Findings").count() == 1
            assert page.locator("img, b, i, main script").count() == 0


@pytest.mark.parametrize(
    ("dialect", "sql"),
    [
        ("tsql", "SELECT '{0}' FROM a.t JOIN b.u ON u.x = t.x + {0} AND u.y = '{0}' WHERE t.z = '{0}'"),
        ("tsql", "DELETE p WHERE n = = '{0}'; SELEC '{0}'; EXEC ('DELETE FROM s.' + f('{0}'))"),
        ("mysql", "CREATE TABLE t (a ENUM('{0}') DEFAULT '{0}' COMMENT '{0}', CHECK (a > {0}))"),
        (
            "mysql",
            "CREATE VIEW v AS SELECT '{0}', {0}, CAST('{0}' AS CHAR), ('{0}') FROM t; SELECT * FROM v JOIN u USING (i)",
        ),
    ],
)
def test_the_page_holds_no_literals(folder, dialect, sql):
    folder.write({"a.sql": sql.format(9434765919)})
    result = folder.sqlguard("report", "--dialect", dialect, "--output", "-")
    assert (result.code, "a.sql" in result.out, "9434765919" in result.out) == (0, True, False)


def test_a_finding_shows_what_is_in_doubt(folder, need):
    folder.write({"ddl.sql": "CREATE TABLE t (id int)", "a.sql": "SELECT nope FROM t"})
    doubt = folder.data("check")["findings"][0]["doubts"][0]["what"]
    with opened(folder, need) as page:
        go(page, "findings")
        assert f"In doubt: {doubt}" in page.locator("main").inner_text()


def test_a_trace_says_how_it_ends_and_a_placeholder_is_its_scripts_own(folder, need):
    with opened(folder.write(DBT_ENDS), need) as page:
        go(page, "table", name="mart")
        for summary in page.locator("summary:text-is('Trace')").all():
            summary.click()
        page.wait_for_function("document.querySelectorAll('details .hop:last-child').length === 5")
        assert page.locator("details .hop:last-child").all_inner_texts() == [
            "← raw.sale.id (source)",
            "← a constant at models/stg.sql:1",
            "← a count of rows at models/stg.sql:1",
            "← SQL that was not analysed at models/built.sql:1",
            "← a placeholder, which may be any table at models/any_a.sql:2",
        ]
        go(page, "table", name="{{ relation }} in models/any_a.sql")
        assert [row[0] for row in rows(page, "Flows into")] == ["any_a"]


def test_a_table_has_its_own_place_its_source_and_its_types(folder, need):
    views = {"db/migrations/V1__a.sql": "CREATE TABLE m (id int PRIMARY KEY, note varchar(9))", "v.sql": "CREATE VIEW v AS SELECT note FROM m"}  # fmt: skip
    with opened(folder.write(REMADE | views), need) as page:
        for name in ("Past", "Temp"):
            go(page, "table", name=f"s.{name}")
            assert f"defined at Tables/{name}.sql:1." in page.inner_text("main p")
        assert page.inner_text("#standing").startswith("Source: loose DDL, without authority. It is open: the DDL in")
        go(page, "table", name="m")
        assert page.inner_text("#standing").startswith(
            "Source: migrations in db/migrations/, with authority. It is closed"
        )
        assert [row[0] for row in rows(page, "Columns")] == ["id int not null", "note varchar(9) null"]
        go(page, "table", name="v")
        assert rows(page, "Columns")[0][0] == "note varchar(9) null"


def test_what_was_not_read_and_what_is_not_live_are_named(folder, need):
    files = {
        "sqlguard.toml": 'exclude = ["old/**"]',
        "a.sql": "-- sqlguard: ignore[full-outer-join] agreed\nSELECT 1",
        "src/main.rs": 'query!("SELECT id FROM member WHERE id = $1")',
    }
    with opened(folder.write(files), need) as page:
        assert ("src/main.rs" in page.inner_text("#known"), "was analysed" in page.inner_text("main")) == (True, False)
        assert "The project, except old/**." in page.inner_text("#scope")
        go(page, "unanalysed")
        assert rows(page) == [["src/main.rs:1", "all", "it seems to hold SQL, and Rust is not read"]]
        go(page, "exceptions", kind="comment")
        assert rows(page)[0][3] == "unused"

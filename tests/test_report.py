"""The HTML report, in a real browser with no network."""

from contextlib import contextmanager

import pytest
from outside_tools import browser_page
from question_cases import AWKWARD_NAMES, awkward, library


@contextmanager
def opened(folder, need):
    with browser_page(need) as page:
        assert folder.sqlguard("report", "--output", "out/report.html").code == 0
        page.goto((folder.root / "out/report.html").as_uri())
        yield page


def visit(page, tab):
    page.click(f"nav >> text={tab}")
    page.wait_for_selector(f"#{tab.lower()}")


def open_table(page, name):
    visit(page, "Tables")
    page.fill("[name=q]", name)
    page.click("tbody a")
    page.wait_for_selector("#table")


def rows(page, title=None):
    within = page.locator("section", has=page.locator("h3", has_text=title)) if title else page
    return [row.split("\t") for row in within.locator(".list tbody tr").all_inner_texts()]


def test_findings_can_be_filtered_and_the_filter_is_kept(folder, need):
    with opened(library(folder), need) as page:
        assert len(rows(page)) == len(folder.findings()) > 1
        page.select_option("[name=rule]", "full-outer-join")
        page.reload()
        assert page.locator("tbody td:last-child").all_inner_texts() == ["reports/fines.sql:2"]
        page.fill("[name=q]", "etl/")
        assert rows(page) == []


def test_the_matrix_counts_joins_and_leads_to_their_tables(folder, need):
    with opened(library(folder), need) as page:
        visit(page, "Joins")
        assert page.locator(".matrix tbody th").all_inner_texts() == ["lib", "pay"]
        assert page.locator(".matrix td").all_inner_texts() == ["4", "1", "1", ""]
        assert page.locator("#pairs a").all_inner_texts() == ["lib.loan", "pay.fine"]
        page.click(".matrix td a")
        page.wait_for_selector(".matrix [aria-current]")
        assert len(rows(page)) == 4
        page.select_option("[name=by]", "folder")
        assert page.locator(".matrix tbody th").all_inner_texts() == ["ddl/", "(not defined)"]


def test_a_tables_page(folder, need):
    with opened(library(folder), need) as page:
        open_table(page, "lib.loan")
        assert [row[0] for row in rows(page, "Readers")] == [
            "etl/load.sql:1",
            "reports/fines.sql:1",
            "reports/late.sql:1",
        ]
        assert rows(page, "Foreign keys") == [
            ["lib.loan (book_id)", "lib.book (book_id)", "inferred from names", "1", "ddl/tables.sql:3"],
            ["lib.loan (member_id)", "lib.member (member_id)", "declared", "1", "ddl/tables.sql:3"],
        ]
        flow = page.locator("svg[aria-label='Data flow'] a")
        assert flow.locator("text").all_text_contents() == ["lib.loan", "mart.lending", "export.people"]
        lefts = [box.bounding_box()["x"] for box in flow.all()]
        assert lefts == sorted(set(lefts))
        flow.nth(1).click()
        page.wait_for_selector("h2:text('mart.lending')")
        assert rows(page, "Writers") == [["etl/load.sql:2", "", "insert"]]


def test_what_was_not_analysed_is_listed(folder, need):
    with opened(folder.write({"a.sql": "SELECT 1;\nSELECT 1 FROM t JOIN u ON = ="}), need) as page:
        visit(page, "Unanalysed")
        assert rows(page)[0][0] == "a.sql:2"
        for tab in ("Joins", "Tables"):
            visit(page, tab)
            assert rows(page) == []


def test_awkward_names_stay_text(folder, need):
    with opened(awkward(folder), need) as page:
        assert all(name in page.inner_text("main") for name in AWKWARD_NAMES)
        for name in AWKWARD_NAMES:
            open_table(page, name)
            assert page.inner_text("h2") == name
            assert name in page.locator("svg a title").all_text_contents()
            assert page.locator("img, b, i, main script").count() == 0


def test_two_thousand_tables_are_shown_a_page_at_a_time(folder, need):
    sql = "".join(
        f"INSERT INTO s{n % 50}.t{n} SELECT 1 FROM core.hub h JOIN s{n // 2 % 50}.t{n // 2} t ON t.i = h.i;\n"
        for n in range(2000)
    )
    with opened(folder.write({"a.sql": sql}), need) as page:
        for tab in ("Findings", "Joins", "Tables"):
            visit(page, tab)
            assert page.locator("main *").count() < 3000
        assert (page.inner_text("[role=status]"), len(rows(page))) == ("2,001 tables", 100)
        page.click("button")
        assert len(rows(page)) == 600
        open_table(page, "core.hub")
        for drawing in page.locator("svg").all():
            corners = drawing.locator("rect").evaluate_all(
                "all => all.map(r => [r.x.baseVal.value, r.y.baseVal.value])"
            )
            assert 10 < len(corners) < 45
            assert all(a is b or a[0] != b[0] or abs(a[1] - b[1]) >= 34 for a in corners for b in corners)
        assert "1,988 more neighbours" in page.inner_text("main")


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

"""Finding one's way about the HTML report: on a desktop, on a phone, by keyboard and on paper."""

import pytest
from report_page import DESKTOP, PAPER, PHONE, back, follow, go, opened, print_view, rows, section, shop

SIZES = pytest.mark.parametrize("size", [DESKTOP, PHONE], ids=["desktop", "phone"])
VIEWS = [
    ("overview", {}),
    ("findings", {}),
    ("rule", {"name": "cross-schema-join"}),
    ("joins", {}),
    ("tables", {}),
    ("table", {"name": "Regional_Warehouse.core.hub"}),
    ("exceptions", {}),
    ("unanalysed", {}),
]


def wide(folder, count=150):
    """Long names, and more schemas and rows than a screen holds."""
    sql = "".join(
        f"INSERT INTO mart.t{n} (i) SELECT h.i FROM Regional_Warehouse.core.hub h JOIN"
        f" Regional_Warehouse.Department_Number_{n % 29}.Monthly_Activity_Summary_{n} t ON t.i = h.i\n"
        for n in range(count)
    )
    config = 'dialect = "tsql"\n[rules.cross-schema-join]\nshared = ["reference"]'
    return folder.write({"sqlguard.toml": config, "Core Data Pack/Staging_Tables/monthly_load.sql": sql + "EXEC (@s)"})


@SIZES
def test_a_finding_leads_to_its_rule_and_table_and_a_pair_to_every_join(folder, need, size):
    with opened(shop(folder), need, size=size) as page:
        follow(page, "nav >> text=Findings")
        follow(page, "td >> text=cross-schema-join")
        assert "Schemas mark who owns data" in page.inner_text(".manual")
        assert rows(page, "Groups of findings")[0] == ['allow = [{ between = ["lib", "SALES"] }]', "13"]
        follow(page, "text=14 findings")
        follow(page, "td a:text-is('Shop.SALES.Orders')")
        assert page.inner_text("h2") == "Shop.sales.orders"
        lines = "shop/daily/a.sql:1, 2, 3, 4, 5, 6, 7 | shop/daily/b.sql:1, 2, 3, 4, 5, 6"
        assert rows(page, "Pairs of tables")[0][3:] == ["13", lines]
        follow(page, "nav >> text=Joins")
        follow(page, ".matrix td >> text=13")
        assert (len(rows(page, "Pairs of tables")), len(rows(page, "Joins"))) == (1, 13)


@SIZES
def test_search_and_filters(folder, need, size):
    with opened(shop(folder), need, size=size) as page:
        total = len(folder.findings())
        for view in ("findings", "tables", "unanalysed"):
            go(page, view)
            for row in rows(page)[:3]:
                page.fill("[name=q]", " ".join(row).replace("|", "").upper())
                assert row in rows(page)
        go(page, "findings", q="owner publishes")
        assert len(rows(page)) == 14
        page.select_option("[name=folder]", "shop/")
        page.reload()
        assert page.inner_text("[role=status]") == f"13 of {total} findings"
        for rule in ("fan-out-join", "no-such-rule"):
            go(page, "findings", rule=rule)
            assert (page.inner_text("[role=status]"), rows(page)) == (f"0 of {total} findings", [])
        go(page, "tables", q="branch_id")
        assert [row[0] for row in rows(page)] == ["lib.member has column branch_id"]


@SIZES
def test_back_finds_a_view_as_it_was_left(folder, need, size):
    with opened(wide(folder), need, size=size) as page:
        go(page, "findings")
        page.fill("[name=q]", "hub")
        page.click("text=Show more")
        link = page.locator("tbody tr").nth(130).locator("a[href^='#table']").first
        link.scroll_into_view_if_needed()
        top = page.evaluate("scrollY")
        follow(page, link)
        assert page.evaluate("scrollY") == 0 < top
        back(page)
        assert (page.evaluate("scrollY"), len(rows(page)), page.input_value("[name=q]")) == (top, 150, "hub")
        assert link.evaluate("link => link === document.activeElement")
        go(page, "overview")
        page.click("text=found nothing")
        follow(page, "details[open] a")
        back(page)
        assert page.locator("details[open]").count() == 1


def test_the_keyboard_keeps_its_place(folder, need):
    with opened(wide(folder), need) as page:
        page.focus("nav >> text=Findings")
        page.keyboard.press("Enter")
        page.wait_for_selector("[data-view=findings]")
        assert page.evaluate("document.activeElement.textContent") == "Findings 151"
        assert page.inner_text("nav [aria-current=page]") == "Findings 151"
        page.focus("text=Show more")
        page.keyboard.press("Enter")
        assert page.evaluate("document.activeElement.sectionRowIndex") == 100
        page.keyboard.press("Tab")
        page.keyboard.press("Enter")
        page.wait_for_selector("[data-view=rule]")
        assert page.evaluate("document.activeElement.tagName") == "MAIN"


def test_a_phone_shows_whole_lines_and_does_not_scroll_sideways(folder, need):
    widths = "cells => cells.filter(cell => cell.innerText.length > 40).map(cell => cell.clientWidth)"
    with opened(wide(folder), need, size=PHONE) as page:
        for view, parameters in VIEWS:
            go(page, view, **parameters)
            assert page.evaluate("document.documentElement.scrollWidth") <= PHONE["width"], view
            assert min(page.locator(".list td").evaluate_all(widths), default=420) > 300, view
        go(page, "table", name="Regional_Warehouse.core.hub")
        for centre in page.locator("svg .centre rect").all():
            box = centre.bounding_box()
            assert (box["x"] >= 0, box["x"] + box["width"] <= PHONE["width"], box["height"] > 25) == (True,) * 3


def test_paper_gets_every_row_and_column(folder, need):
    right_edge = "all => Math.max(...all.map(each => each.getBoundingClientRect().right))"
    with opened(wide(folder), need, size=PAPER) as page:
        go(page, "findings")
        pages = page.pdf(format="A4").count(b"/Type /Page\n")
        page.wait_for_selector("text=Show more (51 left)")
        print_view(page)
        assert (len(rows(page)), page.pdf(format="A4").count(b"/Type /Page\n")) == (151, pages)
        assert pages > 5
        for view, parameters in VIEWS:
            go(page, view, **parameters)
            assert page.locator("main *").evaluate_all(right_edge) <= PAPER["width"] + 1, view
            assert page.locator("button:visible, details:not([open])").count() == 0, view
        go(page, "joins")
        assert (page.locator(".matrix thead a").count(), len(rows(page, "Joins"))) == (30, 150)


def test_two_thousand_tables_are_shown_a_page_at_a_time(folder, need):
    sql = "".join(
        f"INSERT INTO s{n % 50}.t{n} SELECT 1 FROM core.hub h JOIN s{n // 2 % 50}.t{n // 2} t ON t.i = h.i;\n"
        for n in range(2000)
    )
    with opened(folder.write({"a.sql": sql}), need) as page:
        for view in ("overview", "findings", "joins", "tables"):
            go(page, view)
            assert page.locator("main *").count() < 3000
        assert (page.inner_text("[role=status]"), len(rows(page))) == ("2,001 tables", 100)
        page.click("button")
        assert len(rows(page)) == 600
        go(page, "table", name="core.hub")
        for drawing in page.locator("svg").all():
            corners = drawing.locator("rect").evaluate_all(
                "all => all.map(r => [r.x.baseVal.value, r.y.baseVal.value])"
            )
            assert 10 < len(corners) < 45
            assert all(a is b or a[0] != b[0] or abs(a[1] - b[1]) >= 34 for a in corners for b in corners)
        assert section(page, "Data flow").locator(".centre .stub").text_content() == "+1988"


def test_reload_and_paper_keep_the_place_and_an_open_trace(folder, need):
    columns = ", ".join(f"c{n}" for n in range(40))
    sql = f"SELECT {columns} INTO b FROM a\nSELECT {columns} INTO c FROM b"
    with opened(folder.write({"sqlguard.toml": 'dialect = "tsql"', "a.sql": sql}), need) as page:
        go(page, "table", name="c")
        page.click("text=Show more >> visible=true")
        page.locator("summary:text-is('Trace')").nth(30).click()
        page.wait_for_selector(".hop")
        top, hops = page.evaluate("scrollY"), ["← b.c30", "← a.c30 (source)"]
        page.reload()
        assert (page.evaluate("scrollY"), page.locator(".hop").all_inner_texts()) == (top, hops)
        assert top > 0
        print_view(page)
        assert page.locator(".hop").all_inner_texts() == hops


def test_a_chosen_cell_takes_the_focus_and_says_when_it_is_empty(folder, need):
    with opened(shop(folder), need) as page:
        go(page, "joins")
        page.focus(".matrix td >> text=13")
        page.keyboard.press("Enter")
        page.wait_for_selector("#chosen h2")
        page.keyboard.press("Tab")
        assert page.evaluate("document.activeElement.textContent") == "Show all"
        page.select_option("[name=folder]", "etl/")
        assert (rows(page), "None of the joins" in page.inner_text("#chosen")) == ([], True)


def test_a_menu_counts_what_the_others_keep_and_the_folder_is_shown_whole(folder, need):
    with opened(shop(folder), need, size=PHONE) as page:
        go(page, "findings", folder="shop/daily/")
        page.select_option("[name=rule]", "unknown-column")
        assert page.inner_text("[name=folder] :checked") == f"shop/daily/ ({len(rows(page))})" == "shop/daily/ (1)"
        assert page.inner_text("#folder") == "shop/daily/"


def test_a_search_finds_the_exact_column_and_opens_it(folder, need):
    ddl = "CREATE TABLE s.City (CityID_old int, CityID int)\nCREATE TABLE s.CityIDs (n int)\nSELECT 1 FROM s.CityIDs"
    with opened(folder.write({"a.sql": ddl}), need) as page:
        for words in ("cityid", "City.CityID", "[s].[City].[CityID]"):
            go(page, "tables", q=words)
            assert rows(page)[0][0] == "s.City has column CityID"
        follow(page, "td a")
        assert page.inner_text("#column") == page.evaluate("document.activeElement.textContent") == "CityID"

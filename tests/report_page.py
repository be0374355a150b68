"""Open the HTML report in a real browser with no network, and read what it shows."""

from contextlib import contextmanager
from urllib.parse import urlencode

from outside_tools import browser_page
from question_cases import library

DESKTOP, PHONE = {"width": 1280, "height": 720}, {"width": 420, "height": 800}
# A4 less its margins.
PAPER = {"width": 718, "height": 1040}

# Tables that are named with and without their database, and written through a view.
_SHOP = {
    "shop/tables.sql": "CREATE TABLE sales.orders (order_id INT PRIMARY KEY, member_id INT, total INT)\nGO\n"
    "CREATE VIEW sales.open_orders AS SELECT order_id, total FROM sales.orders\n",
    "shop/fix.sql": "UPDATE sales.open_orders SET total = 0 WHERE order_id = 1\nEXEC (@sql)\n",
    "shop/daily/a.sql": "SELECT 1 FROM Shop.SALES.Orders o JOIN lib.member m ON m.member_id = o.member_id\n" * 7,
    "shop/daily/b.sql": "SELECT 1 FROM lib.member m JOIN sales.orders o ON o.member_id = m.member_id\n" * 6
    + "SELECT o.totl FROM sales.orders o JOIN Shop.sales.returns r ON r.order_id = o.order_id\n",
}


def shop(folder):
    config = library(folder).root / "sqlguard.toml"
    return folder.write({**_SHOP, config.name: f'trusted-ddl = ["shop/tables.sql"]\n{config.read_text()}'})


@contextmanager
def opened(folder, need, *arguments, size=DESKTOP):
    with browser_page(need) as page:
        result = folder.sqlguard("report", "--output", "out/report.html", *arguments)
        assert result.code == 0, result.err
        page.set_viewport_size(size)
        page.goto((folder.root / "out/report.html").as_uri())
        yield page


def _moved(page, move):
    page.evaluate(
        "() => { window.moved = new Promise(done => addEventListener('hashchange', () => done(), {once: true})) }"
    )
    move()
    page.evaluate("window.moved")


def follow(page, link):
    _moved(page, (page.locator(link).first if isinstance(link, str) else link).click)


def back(page):
    _moved(page, page.go_back)


def go(page, view, **parameters):
    address = f"{page.url.partition('#')[0]}#{view}?{urlencode(parameters)}"
    if address != page.url:
        _moved(page, lambda: page.goto(address))


def print_view(page):
    page.emulate_media(media="print")
    page.evaluate("new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done)))")


def section(page, title):
    return page.locator(f"section:has(> h3:text-is('{title}'))")


def rows(page, title=None):
    """Each row's cells, with any lines in them joined by ` | `."""
    within = section(page, title) if title else page
    cells = "rows => rows.map(row => [...row.cells].map(cell => cell.innerText.trim().replace(/\\n+/g, ' | ')))"
    return within.locator(".list tbody tr").evaluate_all(cells)

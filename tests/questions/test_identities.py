"""A table has one name in every answer."""

import json
import re

import pytest

import sqlguard

SHOP = {
    "sqlguard.toml": 'dialect = "tsql"',
    "ddl.sql": "CREATE TABLE Sales.Orders (id int PRIMARY KEY)\n"
    "CREATE TABLE Sales.Lines (order_id int REFERENCES Shop.Sales.Orders (id), n int)\n"
    "CREATE TABLE Sales.Totals (id int)",
    "a.sql": "SELECT o.id FROM Shop.Sales.Orders o JOIN sales.lines l ON l.order_id = o.id",
    "b.sql": "INSERT Sales.Totals (id) SELECT o.id FROM SALES.ORDERS o JOIN Sales.Lines l ON l.order_id = o.id",
    "c.sql": "SELECT t.id FROM [shop].[Sales].[Totals] t WHERE t.id > 0",
}
NAMES = {"Shop.Sales.Orders", "Shop.Sales.Lines", "Shop.Sales.Totals"}
COMMANDS = [
    "mine",
    "mine --pairs",
    "mine --count table",
    "uses sales.orders",
    "uses shop.sales.orders.id",
    "deps b.sql",
    "columns b.sql --show outputs",
    "keys",
    "schema",
    "graph",
    "graph --kind flow",
    "graph --kind script",
    "impact Sales.Orders",
]


def tables_in(text):
    return set(re.findall(r"(?:\w+\.)?sales\.(?:orders|lines|totals)", text, re.I))


@pytest.mark.parametrize("command", COMMANDS)
def test_every_command_gives_a_table_one_name(folder, command):
    found = tables_in(folder.write(SHOP).sqlguard(*command.split(), "--format", "json").out)
    assert found
    assert found <= NAMES


def test_the_report_has_each_table_and_schema_once(folder):
    folder.write(SHOP).sqlguard("report", "--output", "report.html")
    page = (folder.root / "report.html").read_text()
    tables = [json.loads(f"{{{each}}}") for each in re.findall(r'"name": ?"[^"]*", ?"schema": ?"[^"]*"', page)]
    assert sorted((table["name"], table["schema"]) for table in tables) == [
        (name, "Shop.Sales") for name in sorted(NAMES)
    ]


@pytest.mark.parametrize(
    ("sql", "tables"),
    [
        ("INSERT dbo.p SELECT * FROM Stage.dbo.p", {"dbo.p", "Stage.dbo.p"}),
        ("SELECT 1 FROM s.t, A.s.t a, B.s.t b", {"s.t", "A.s.t", "B.s.t"}),
        ("SELECT 1 FROM dbo.p, Other.dbo.q", {"dbo.p", "Other.dbo.q"}),
        ("SELECT 1 FROM p, dbo.p d", {"dbo.p"}),
        ("SELECT 1 FROM p, fin.p f", {"p", "fin.p"}),
    ],
)
def test_names_are_one_only_where_nothing_says_otherwise(sql, tables):
    assert {use.table for use in sqlguard.read_sql(sql, dialect="tsql").tables()} == tables

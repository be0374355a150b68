"""Definitions, references, hover and completion. One server answers all, since no test here saves a file."""

import pytest
import pytest_asyncio
from editing import POSTGRES, SHOP, applied, editor_in
from support import Folder

pytestmark = pytest.mark.asyncio(loop_scope="module")

FILES = {
    "shop/sqlguard.toml": POSTGRES,
    "shop/ddl.sql": SHOP,
    "shop/more.sql": """ALTER TABLE shop.orders ADD COLUMN note text;
CREATE VIEW shop.big AS SELECT o.*, o.total * 2 AS twice FROM shop.orders o;
CREATE FUNCTION shop.tax(amount numeric, rate numeric DEFAULT 1) RETURNS numeric AS 'SELECT 1' LANGUAGE sql;
CREATE TABLE shop."Line Item" ("group" int, "Qty" int, order_id int);
CREATE TABLE mart.spend (who text, amount numeric);
""",
    "shop/migrations/1_make.sql": "CREATE TABLE shop.gone (id int);",
    "shop/migrations/2_drop.sql": "DROP TABLE shop.gone;",
    "shop/load.sql": """INSERT INTO mart.spend (who, amount)
SELECT c.email, shop.tax(b.total) FROM shop.big b JOIN shop.customer c USING (customer_id);
UPDATE shop.orders SET total = 0 WHERE note = 'total';
SELECT total FROM other.orders;
""",
    "nhs/sqlguard.toml": 'dialect = "tsql"\n',
    "nhs/proc.sql": "CREATE PROCEDURE dbo.[Load Visits] @day date AS SELECT 1\n",
    **{
        f"nhs/use{n}.sql": "SELECT v.Ward FROM dbo.Visit v JOIN dbo.Person p ON p.Pid = v.PersonRef\n" for n in range(3)
    },
    "dbt/sqlguard.toml": POSTGRES,
    "dbt/dbt_project.yml": "name: shop\n",
    "dbt/macros/cents.sql": "\n{% macro cents(x) %}{{ x }} * 100{% endmacro %}",
    "dbt/seeds/rates.csv": "code,rate\n",
    "dbt/models/people.sql": "{{ config(alias='person') }}\nSELECT id, {{ cents('pay') }} AS pay_cents\nFROM {{ source('raw', 'staff') }}",
    "dbt/models/shifts.sql": "SELECT 1 AS person_id FROM {{ ref('people') }}",
    "dbt/models/schema.yml": """sources:
  - name: raw
    tables:
      - name: staff
models:
  - name: shifts
    columns:
      - name: person_id
        tests:
          - relationships: {to: "ref('people')", field: id}
""",
}
PG, TSQL, DBT = "shop/new.sql", "nhs/new.sql", "dbt/models/new.sql"
CTE = "WITH rich AS (\nSELECT customer_id, sum(total) AS spent FROM shop.orders GROUP BY 1)\nSELECT r.spent, r.customer_id FROM rich r"


@pytest_asyncio.fixture(scope="module", loop_scope="module")
async def editor(tmp_path_factory):
    async with editor_in(Folder(tmp_path_factory.mktemp("projects"), None).write(FILES).root) as opened:
        yield opened


def cases(named):
    return pytest.mark.parametrize(("name", "text", "expected"), named.values(), ids=named)


@cases(
    {
        "table": (PG, "SELECT 1 FROM shop.ord|ers", [("shop/ddl.sql", 7, "orders")]),
        "table, on its schema": (PG, "SELECT 1 FROM sh|op.orders", [("shop/ddl.sql", 7, "orders")]),
        "written table": (PG, "INSERT INTO mart.|spend VALUES ('a', 1)", [("shop/more.sql", 5, "spend")]),
        "parent of a key": (PG, "CREATE TABLE t (a int REFERENCES shop.|customer)", [("shop/ddl.sql", 1, "customer")]),
        "column, and not a comment": (PG, "SELECT email| FROM shop.customer", [("shop/ddl.sql", 4, "email")]),
        "added column": (PG, "SELECT |note FROM shop.orders", [("shop/more.sql", 1, "note")]),
        "quoted column": (PG, 'SELECT "Q|ty" FROM shop."Line Item"', [("shop/more.sql", 4, "Qty")]),
        "assigned column": (PG, "UPDATE shop.orders SET |total = 1", [("shop/ddl.sql", 10, "total")]),
        "column behind a view's star": (PG, "SELECT |total FROM shop.big", [("shop/ddl.sql", 10, "total")]),
        "view's own column": (PG, "SELECT |twice FROM shop.big", [("shop/more.sql", 2, "twice")]),
        "column in USING": (
            PG,
            "SELECT 1 FROM shop.customer JOIN shop.orders USING (|customer_id)",
            [("shop/ddl.sql", 2, "customer_id"), ("shop/ddl.sql", 9, "customer_id")],
        ),
        "CTE": (PG, CTE.replace("FROM rich", "FROM |rich"), [(PG, 1, "rich")]),
        "CTE's column": (PG, CTE.replace("r.spent", "r.|spent"), [(PG, 2, "spent")]),
        "alias": (PG, "SELECT |o.total\nFROM shop.orders o", [(PG, 2, "o")]),
        "function": (PG, "SELECT shop.|tax(1)", [("shop/more.sql", 3, "tax")]),
        "procedure": (TSQL, "EXEC dbo.[Load| Visits] '2020'", [("nhs/proc.sql", 1, "Load Visits")]),
        "temp table": (TSQL, "SELECT 1 AS a INTO #t\nSELECT a FROM #|t", [(TSQL, 1, "#t")]),
        "temp table's column": (TSQL, "SELECT n = len(Ward) INTO #t FROM Visit\nSELECT |n FROM #t", [(TSQL, 1, "n")]),
        "model's column": (DBT, "SELECT |pay_cents FROM {{ ref('people') }}", [("dbt/models/people.sql", 2, "pay_cents")]),
        "source": (DBT, "SELECT 1 FROM {{ source('raw', 'st|aff') }}", [("dbt/models/schema.yml", 4, "staff")]),
        "macro": (DBT, "SELECT {{ ce|nts('a') }} FROM t", [("dbt/macros/cents.sql", 2, "cents")]),
        "keyword": (PG, "SEL|ECT total FROM shop.orders", []),
        "column that is not there": (PG, "SELECT |totla FROM shop.orders", []),
        "table with no DDL": (TSQL, "SELECT 1 FROM dbo.|Visit", []),
    }
)  # fmt: skip
async def test_definition(editor, name, text, expected):
    assert await editor.definition(name, text) == expected


@cases(
    {
        "model": (DBT, "SELECT 1 FROM {{ ref('peo|ple') }} p", "dbt/models/people.sql"),
        "model, on the function": (DBT, "SELECT 1 FROM {{ r|ef('people') }} p", "dbt/models/people.sql"),
        "seed": (DBT, "SELECT 1 FROM {{ ref('|rates') }}", "dbt/seeds/rates.csv"),
    }
)
async def test_a_ref_leads_to_its_file(editor, name, text, expected):
    assert [path for path, _, _ in await editor.definition(name, text)] == [expected]


@cases(
    {
        "table": (PG, "SELECT 1 FROM shop.|customer", ["ddl.sql:9", "load.sql:2", "new.sql:1"]),
        "column, also behind a star": (PG, "SELECT |total FROM shop.orders", ["load.sql:2", "load.sql:3", "more.sql:2", "new.sql:1"]),
        "column, in keys and USING": (PG, "SELECT |customer_id FROM shop.customer", ["ddl.sql:9", "load.sql:2", "new.sql:1"]),
        "column, through a CTE": (PG, CTE.replace("SELECT customer_id", "SELECT |customer_id"), ["load.sql:2", "new.sql:2", "new.sql:3"]),
        "column with no DDL": (TSQL, "SELECT |ward FROM dbo.Visit", ["new.sql:1", "use0.sql:1", "use1.sql:1", "use2.sql:1"]),
        "CTE": (PG, CTE.replace("WITH rich", "WITH |rich"), ["new.sql:3"]),
        "function": (PG, "SELECT shop.|tax(1)", ["load.sql:2", "new.sql:1"]),
        "model": (DBT, "SELECT 1 FROM {{ ref('|people') }}", ["new.sql:1", "shifts.sql:1"]),
    }
)  # fmt: skip
async def test_references(editor, name, text, expected):
    assert [f"{path.rpartition('/')[2]}:{line}" for path, line, _ in await editor.references(name, text)] == expected


async def test_references_from_ddl_with_the_declaration(editor):
    await editor.cursor(PG, "")
    found = await editor.references("shop/ddl.sql", SHOP.replace("    email", "    |email"), with_declaration=True)
    assert found == [("shop/ddl.sql", 4, "email"), ("shop/load.sql", 2, "email")]


@cases(
    {
        "primary key": (PG, "SELECT |order_id FROM shop.orders", "shop.orders.order_id: int not null\nprimary key (order_id)"),
        "foreign key, through a CTE": (
            PG,
            CTE.replace("r.customer_id", "r.|customer_id"),
            "customer_id: int\nforeign key (customer_id) references shop.customer (customer_id)\nfrom shop.orders.customer_id",
        ),
        "computed": (PG, "SELECT |twice FROM shop.big", "shop.big.twice: numeric\ncomputed from shop.orders.total"),
        "filled by another script": (PG, "SELECT |who FROM mart.spend", "mart.spend.who: text\nfrom shop.customer.email"),
        "width": (PG, "SELECT |email FROM shop.customer", "shop.customer.email: varchar(80)\nunique key (email)"),
        "table": (
            PG,
            "SELECT 1 FROM shop.|customer",
            "table shop.customer\n  customer_id int\n  email varchar\n  region text\nprimary key (customer_id)\nunique key (email)",
        ),
        "function": (PG, "SELECT shop.|tax(1)", "function shop.tax(amount, rate = default)"),
        "model": (DBT, "SELECT |pay_cents FROM {{ ref('people') }}", "person.pay_cents\ncomputed from raw.staff.pay"),
        "column that is not there": (PG, "SELECT |totla FROM shop.orders", None),
        "comment": (PG, "SELECT total FROM shop.orders -- |total", None),
    }
)  # fmt: skip
async def test_hover(editor, name, text, expected):
    assert await editor.hover(name, text) == expected


CUSTOMER = ["customer_id", "email", "region"]
KEY = "o.customer_id = c.customer_id"


@cases(
    {
        "after an alias": (PG, "SELECT c.| FROM shop.customer c", CUSTOMER),
        "by the letters typed": (PG, "SELECT c.reg| FROM shop.customer c", ["region"]),
        "bare": (PG, "SELECT 1 FROM shop.customer c WHERE |", [*CUSTOMER, "c"]),
        "one that two tables have": (PG, "SELECT customer_i| FROM shop.customer c, shop.orders o", ["c.customer_id", "o.customer_id"]),
        "in an open bracket": (PG, "SELECT count(c.| FROM shop.customer c;\nSELECT 1;", CUSTOMER),
        "in an open subquery": (PG, "SELECT 1 FROM t WHERE a IN (SELECT c.| FROM shop.customer c", CUSTOMER),
        "in an open CASE": (PG, "SELECT CASE WHEN c.| FROM shop.customer c", CUSTOMER),
        "with no comma yet": (PG, "SELECT c.|\n  c.email FROM shop.customer c", CUSTOMER),
        "before a broken join": (PG, "SELECT c.|, (a + FROM shop.customer c JOIN", CUSTOMER),
        "in a column list": (PG, "INSERT INTO shop.customer (|", CUSTOMER),
        "in SET": (PG, "UPDATE shop.customer SET |", [*CUSTOMER, "customer"]),
        "of a CTE": (PG, CTE.replace("r.spent", "r.|"), ["customer_id", "spent"]),
        "that need quotes": (PG, 'SELECT l.| FROM shop."Line Item" l', ['"group"', '"Qty"', "order_id"]),
        "in quotes that the editor closed": (PG, 'SELECT l."Q|" FROM shop."Line Item" l', ['"Qty"']),
        "with no DDL": (TSQL, "SELECT v.| FROM dbo.Visit v", ["Ward", "PersonRef"]),
        "of a temp table": (TSQL, "SELECT 1 AS [a b] INTO #t\nSELECT t.| FROM #t t\nSELECT 2", ["[a b]"]),
        "of a model": (DBT, "SELECT p.| FROM {{ ref('people') }} p", ["id", "pay_cents"]),
        "tables": (PG, "SELECT 1 FROM |", ["mart.spend", "shop.big", "shop.customer", 'shop."Line Item"', "shop.orders", "other.orders"]),
        "tables of a schema": (PG, "INSERT INTO mart.|", ["spend"]),
        "a CTE": (PG, CTE.replace("FROM rich r", "FROM ric|"), ["rich"]),
        "tables with no DDL": (TSQL, "CREATE TABLE #t (a int)\nSELECT 1 FROM |", ["#t", "dbo.Person", "dbo.Visit"]),
        "in ref()": (DBT, "SELECT 1 FROM {{ ref('pe|') }}", ["people"]),
        "in source()": (DBT, "SELECT 1 FROM {{ source('raw', '|", ["staff"]),
        "tables in a model": (DBT, "SELECT 1 FROM sta|", ["{{ source('raw', 'staff') }}"]),
        "in a comment": (PG, "SELECT 1 FROM shop.customer c -- c.|", []),
        "in a string": (PG, "SELECT 'c.|' FROM shop.customer c", []),
    }
)  # fmt: skip
async def test_completion(editor, name, text, expected):
    assert [each.text_edit.new_text for each in await editor.completions(name, text)] == expected


@cases(
    {
        "after JOIN": (PG, "SELECT 1 FROM shop.customer c JOIN |", f"shop.orders o ON {KEY}"),
        "after the table": (PG, "SELECT 1 FROM shop.customer c LEFT JOIN shop.orders o |\nWHERE true", f"ON {KEY}"),
        "after ON": (PG, "SELECT 1 FROM shop.customer c JOIN shop.orders AS o ON |", KEY),
        "to the parent": (PG, "SELECT 1 FROM shop.orders o JOIN shop.customer c ON |", "c.customer_id = o.customer_id"),
        "through a CTE": (PG, "WITH c AS (SELECT customer_id AS k FROM shop.customer) SELECT 1 FROM c JOIN shop.orders o ON |", "o.customer_id = c.k"),
        "by names": (PG, 'SELECT 1 FROM shop.orders o JOIN shop."Line Item" l ON |', "l.order_id = o.order_id"),
        "by habit": (TSQL, "SELECT 1 FROM dbo.Person p JOIN dbo.Visit v ON |", "v.PersonRef = p.Pid"),
        "by a dbt test": (DBT, "SELECT 1 FROM {{ ref('people') }} p JOIN {{ ref('shifts') }} s |", "ON s.person_id = p.id"),
    }
)  # fmt: skip
async def test_the_first_completion_of_a_join_is_its_key(editor, name, text, expected):
    first = (await editor.completions(name, text))[0]
    assert applied(editor.text(name), first.text_edit) == text.replace("|", expected)

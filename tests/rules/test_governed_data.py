"""The rules that look across scripts: dropped objects, restricted flows and required filters."""

import re
import shutil

import pytest
from large_inputs import READ_WHOLE
from marks import check_marks, check_project
from support import CASES

POSTGRES = {"sqlguard.toml": 'dialect = "postgres"'}
TSQL = {"sqlguard.toml": 'dialect = "tsql"'}
FIRST = {"migrations/V1__a.sql": "CREATE TABLE crm.t (id int, fax text); CREATE TABLE crm.u (id int);"}
DROP_FAX = "ALTER TABLE crm.t DROP COLUMN fax;"


def test_the_labelled_warehouse(folder):
    shutil.copytree(CASES / "warehouse", folder.root, dirs_exist_ok=True)
    expected = {
        (path.relative_to(folder.root).as_posix(), number, rule)
        for path in folder.root.rglob("*.sql")
        for number, line in enumerate(path.read_text().split("\n"), 1)
        for rule in re.findall(r"-- expect: (\S+)", line)
    }
    assert set(folder.findings("--select", ",".join(rule for *_, rule in expected))) == expected


@pytest.mark.parametrize(
    ("sql", "is_use"),
    [
        ("SELECT fax FROM crm.t", True),
        ("SELECT id FROM t ORDER BY fax", True),
        ("SELECT 1 FROM crm.t JOIN crm.u USING (id) WHERE fax > ''", True),
        ("INSERT INTO crm.t (id, fax) VALUES (1, '')", True),
        ("UPDATE crm.t SET fax = ''", True),
        ("WITH c AS (SELECT * FROM crm.t) SELECT c.fax FROM c", True),
        ("CREATE TEMP TABLE c AS SELECT * FROM crm.t; SELECT fax FROM c", True),
        ("SELECT fax FROM crm.v", True),
        ("SELECT * FROM crm.t", False),
        ("SELECT id AS fax FROM crm.t ORDER BY fax", False),
        ("SELECT fax FROM crm.t JOIN mystery USING (id)", False),
        ("SELECT o.fax FROM other.t o JOIN crm.t ON true", False),
        ("WITH t AS (SELECT 1 AS fax) SELECT fax FROM t", False),
    ],
)
def test_uses_of_a_dropped_column(folder, sql, is_use):
    files = {
        "migrations/V2__b.sql": DROP_FAX + " --!" * is_use,
        "r.sql": sql,
        "v.sql": "CREATE VIEW crm.v AS SELECT * FROM crm.t",
    }
    check_project(folder, "dropped-object-in-use", POSTGRES | FIRST | files)


READER = {"report.sql": "SELECT t.fax FROM crm.t t"}
REMOVALS = {
    "table": READER | {"migrations/V2__b.sql": "DROP TABLE crm.u;\nDROP TABLE crm.t; --!"},
    "renamed table": READER | {"migrations/V2__b.sql": "ALTER TABLE crm.t RENAME TO t2; --!"},
    "renamed column": READER | {"migrations/V2__b.sql": "ALTER TABLE crm.t RENAME COLUMN fax TO f; --!"},
    "a view takes the name": READER
    | {"migrations/V2__b.sql": "ALTER TABLE crm.t RENAME TO t2; CREATE VIEW crm.t AS SELECT * FROM crm.t2"},
    "added again": READER
    | {"migrations/V2__b.sql": DROP_FAX, "migrations/V10__c.sql": "ALTER TABLE crm.t ADD fax text"},
    "column, then table": READER | {"migrations/V2__b.sql": DROP_FAX, "migrations/V10__c.sql": "DROP TABLE crm.t; --!"},
    "rebuilt by a script": READER
    | {"migrations/V2__b.sql": "DROP TABLE crm.t", "etl.sql": "CREATE TABLE crm.t AS SELECT 1 fax"},
    "earlier migration": {"migrations/V2__b.sql": "SELECT fax FROM crm.t", "migrations/V10__c.sql": DROP_FAX},
    "later migration": {"migrations/V2__b.sql": DROP_FAX + " --!", "migrations/V10__c.sql": "SELECT fax FROM crm.t"},
    "no known order": {"migrations/2/b.sql": DROP_FAX, "migrations/2/c.sql": "SELECT fax FROM crm.t"},
    "undo": READER
    | {"migrations/U1__a.sql": "DROP TABLE crm.t", "migrations/2_b.sql": "-- +goose Down\nDROP TABLE crm.t"},
    "temp table": {"migrations/V2__b.sql": "CREATE TEMP TABLE w (i int); DROP TABLE w", "r.sql": "SELECT 1 FROM w"},
}


@pytest.mark.parametrize("name", REMOVALS)
def test_removals_in_migrations(folder, name):
    check_project(folder, "dropped-object-in-use", POSTGRES | FIRST | REMOVALS[name])


@pytest.mark.parametrize(
    "change",
    [
        {"migrations/002_b.sql": "EXEC sp_rename 'crm.t.fax', 'f', 'COLUMN' --!"},
        {"migrations/002_b.sql": "IF OBJECT_ID('crm.t') IS NOT NULL DROP TABLE crm.t --!"},
        {"deploy/retire.sql": "DROP TABLE crm.t --!"},
        {"deploy/retire.sql": DROP_FAX + " --!"},
        {"clear.sql": "DROP TABLE crm.t, crm.u"},
        {"etl.sql": "INSERT crm.u SELECT id FROM crm.t DROP TABLE crm.t"},
    ],
)
def test_removals_beside_a_schema_file(folder, change):
    schema = {"schema.sql": FIRST["migrations/V1__a.sql"]}
    check_project(folder, "dropped-object-in-use", TSQL | schema | READER | change)


FLOWS = [{"from": ["crm.customer.email", "hr.*", "*.ssn"], "to": ["export.*"]}]
LEAKS = {
    "values": """
        INSERT export.a SELECT UPPER(email) FROM crm.customer --!
        INSERT export.a SELECT grade FROM hr.staff --!
        INSERT export.a SELECT ssn FROM anything --!
        INSERT export.a SELECT email FROM crm.customer c JOIN mystery m ON m.id = c.id --!
        INSERT export.a VALUES (1, (SELECT MAX(email) FROM crm.customer)) --!
        SELECT (SELECT TOP 1 email FROM crm.customer) e INTO export.b --!
        UPDATE e SET x = c.email FROM export.a e JOIN crm.customer c ON c.id = e.id; --!
        MERGE export.a e USING crm.customer c ON c.id = e.id WHEN NOT MATCHED THEN INSERT VALUES (c.email); --!
        CREATE VIEW export.v AS SELECT 'x' AS x UNION SELECT email FROM crm.customer --!""",
    "predicates": """
        INSERT export.a SELECT id FROM crm.customer WHERE email LIKE '%' ORDER BY email
        INSERT export.a SELECT COUNT(email), CASE WHEN email IS NULL THEN 0 END FROM crm.customer GROUP BY email
        INSERT export.a SELECT m.id FROM mystery m JOIN hr.staff s ON s.id = m.id
        INSERT export.a SELECT grade FROM mystery m JOIN hr.staff s ON s.id = m.id --!
        INSERT export.a SELECT id FROM crm.customer EXCEPT SELECT email FROM crm.customer
        INSERT export.a SELECT email FROM crm.supplier
        INSERT work.a SELECT email FROM crm.customer
        DELETE e FROM export.a e JOIN crm.customer c ON c.email = e.x""",
    "stars": """
        INSERT export.a SELECT * FROM crm.customer --!
        INSERT export.a SELECT m.* FROM crm.customer c JOIN mystery m ON m.id = c.id
        SELECT * INTO #c FROM crm.customer
        INSERT export.a SELECT id FROM #c
        INSERT export.a SELECT * FROM (SELECT * FROM #c) c --!
        ALTER TABLE #c DROP COLUMN email
        INSERT export.a SELECT * FROM #c""",
    "temp tables": """
        CREATE TABLE #t (a INT, b TEXT)
        INSERT #t (b, a) SELECT email, id FROM crm.customer
        INSERT export.a SELECT a FROM #t
        INSERT export.a SELECT b FROM #t --!
        UPDATE #t SET b = NULL
        INSERT export.a SELECT * FROM #t
        UPDATE t SET a = s.grade FROM #t t JOIN hr.staff s ON s.id = t.a
        INSERT export.a SELECT a FROM #t --!
        TRUNCATE TABLE #t
        INSERT export.a SELECT * FROM #t""",
}


@pytest.mark.parametrize("name", LEAKS)
def test_flows_in_one_script(name):
    check_marks("restricted-data-flow", LEAKS[name], flows=FLOWS)


@pytest.mark.parametrize(
    ("dialect", "sql"),
    [
        ("bigquery", "INSERT INTO export.a SELECT * EXCEPT (email) FROM crm.customer"),
        ("bigquery", "INSERT INTO export.a SELECT * EXCEPT (e) FROM (SELECT id, email AS e FROM crm.customer)"),
        ("bigquery", "INSERT INTO export.a SELECT * REPLACE (NULL AS email) FROM crm.customer"),
        ("bigquery", "INSERT INTO export.a SELECT * REPLACE (email AS id) FROM crm.customer --!"),
        ("bigquery", "INSERT INTO export.a SELECT part FROM crm.customer c, UNNEST(SPLIT(c.email)) part --!"),
        ("bigquery", "MERGE export.a e USING crm.customer c ON c.id = e.id WHEN NOT MATCHED THEN INSERT ROW --!"),
        ("databricks", "MERGE INTO export.a e USING crm.customer c ON c.id = e.id WHEN MATCHED THEN UPDATE SET * --!"),
        ("snowflake", "CREATE TABLE export.a CLONE crm.customer --!"),
        ("postgres", "INSERT INTO export.a SELECT email IS NOT NULL, (email LIKE 'a%') FROM crm.customer"),
        (
            "postgres",
            "INSERT INTO export.a SELECT sum(id) FILTER (WHERE email > ''), array_agg(id ORDER BY email) FROM crm.customer",
        ),
        ("postgres", "INSERT INTO export.a SELECT mode() WITHIN GROUP (ORDER BY email) FROM crm.customer --!"),
        ("postgres", "INSERT INTO export.a SELECT {% if full %} email {% else %} id {% endif %} FROM crm.customer --!"),
        ("postgres", "CREATE TABLE export.a (LIKE crm.customer)"),
        ("postgres", "ALTER TABLE crm.customer SET SCHEMA export --!"),
        ("postgres", "INSERT INTO export.a SELECT row_to_json(c) FROM crm.customer c --!"),
    ],
)
def test_flows_in_other_dialects(dialect, sql):
    check_marks("restricted-data-flow", sql, dialect, flows=FLOWS)


def test_a_flow_across_scripts_shows_each_hop(folder):
    files = {
        "sqlguard.toml": 'dialect = "tsql"\n[rules.restricted-data-flow]\nflows = [{ from = ["crm.customer.email"], to = ["export.*"] }]',
        "a_publish.sql": "INSERT export.a SELECT handle FROM rpt.v --!\nINSERT export.a SELECT id FROM rpt.v",
        "b_view.sql": "CREATE VIEW rpt.v (id, handle) AS SELECT id, y FROM work.two",
        "c_loop.sql": "INSERT work.two (id, y) SELECT id, x FROM work.one\nINSERT work.one (id, x) SELECT id, y FROM work.two",
        "d_stage.sql": "SELECT id, email INTO #c FROM crm.customer\nINSERT work.one (id, x) SELECT * FROM #c",
        "e_reuse.sql": "TRUNCATE TABLE work.one\nINSERT work.one (id, x) SELECT 1, 2\nINSERT export.b SELECT x FROM work.one",
    }
    [finding] = check_project(folder, "restricted-data-flow", files)
    assert [(hop["path"], hop["line"], hop["message"]) for hop in finding["related"]] == [
        ("d_stage.sql", 1, "crm.customer is read"),
        ("d_stage.sql", 1, "it is written to #c as email"),
        ("d_stage.sql", 2, "it is written to work.one as x"),
        ("c_loop.sql", 1, "work.one is read"),
        ("c_loop.sql", 1, "it is written to work.two as y"),
        ("b_view.sql", 1, "work.two is read"),
        ("b_view.sql", 1, "view rpt.v passes it on as handle"),
        ("a_publish.sql", 1, "rpt.v is read"),
    ]


REQUIRED = [{"name": "crm.account", "columns": ["is_deleted"]}, {"name": "app.*", "columns": ["tenant_id"]}]
FILTERS = {
    "each read": """
        SELECT id, is_deleted FROM crm.account --!
        SELECT 1 FROM crm.account WHERE is_deleted = 0
        SELECT 1 FROM crm.account a JOIN mystery m ON m.id = a.id WHERE is_deleted = 0
        SELECT 1 FROM crm.account a JOIN mystery m ON m.id = a.id WHERE m.is_deleted = 0 --!
        SELECT 1 FROM crm.account a
        JOIN crm.account b ON b.id = a.parent AND a.is_deleted = 0 --!
        SELECT 1 FROM mystery WHERE id IN (SELECT id FROM crm.account) AND is_deleted = 0 --!
        SELECT 1 FROM crm.acct --!
        SELECT 1 FROM other.account
        UPDATE crm.account SET x = 1;
        MERGE t USING crm.account a ON a.id = t.id WHEN MATCHED AND a.is_deleted = 1 THEN DELETE;""",
    "wildcards and views": """
        SELECT 1 FROM app.orders --!
        SELECT 1 FROM app.orders o JOIN app.items i ON i.tenant_id = o.tenant_id
        SELECT 1 FROM app.currency
        SELECT 1 FROM app.v_mine
        SELECT 1 FROM crm.v_live""",
    "filtered later": """
        WITH a AS (SELECT * FROM crm.account), b (gone) AS (SELECT is_deleted FROM a) SELECT 1 FROM b WHERE gone = 0;
        WITH a AS (SELECT * FROM crm.account) SELECT 1 FROM a WHERE is_deleted = 0 UNION SELECT 1 FROM a; --!
        SELECT 1 FROM (SELECT 0 AS d UNION SELECT is_deleted FROM crm.account) a WHERE d = 0
        SELECT * INTO #a FROM crm.account
        SELECT 1 FROM #a WHERE is_deleted = 0
        SELECT * INTO #b FROM crm.account --!
        SELECT 1 FROM #b
        SELECT * INTO #c FROM crm.account
        DELETE #c WHERE is_deleted = 1
        SELECT 1 FROM #c""",
    "unseen clauses": "SELECT 1 FROM crm.account WHERE id > 0 {{ and_live() }}",
}


@pytest.mark.parametrize("name", FILTERS)
def test_required_filters(name):
    ddl = """CREATE TABLE app.currency (code CHAR(3)); CREATE SYNONYM crm.acct FOR crm.account;
        CREATE VIEW app.v_mine AS SELECT * FROM app.orders WHERE tenant_id = dbo.tenant();
        CREATE VIEW crm.v_live AS SELECT id FROM crm.account WHERE is_deleted = 0;"""
    check_marks("missing-required-filter", FILTERS[name], files={"ddl.sql": ddl}, tables=REQUIRED)


def test_a_required_view_may_filter_itself():
    files = {"v.sql": "CREATE VIEW v AS SELECT * FROM t WHERE is_current = 1; CREATE VIEW w AS SELECT * FROM t"}
    tables = [{"name": name, "columns": ["is_current"]} for name in "vw"]
    check_marks("missing-required-filter", "SELECT 1 FROM v\nSELECT 1 FROM w --!", files=files, tables=tables)


@pytest.mark.parametrize("name", READ_WHOLE)
def test_every_rule_gets_through_large_input(folder, name):
    config = """dialect = "tsql"
        rules.restricted-data-flow.flows = [{ from = ["t*.x", "t*.id"], to = ["export.*"] }]
        rules.missing-required-filter.tables = [{ name = "t", columns = ["live"] }]"""
    sql = READ_WHOLE[name]() + ";\nSELECT SUM(k.x) x INTO export.z FROM tk k JOIN kid d ON d.k = k.k"
    ddl = "CREATE TABLE kid (k INT, n INT, PRIMARY KEY (k, n))"
    folder.write({"sqlguard.toml": config, "a.sql": sql, "ddl.sql": ddl})
    findings = folder.spawn("check", "--format", "json").json["findings"]
    last = {finding["rule"] for finding in findings if finding["line"] == sql.count("\n") + 1}
    assert last == {"fan-out-join", "restricted-data-flow"}


def test_a_leak_is_found_at_the_end_of_a_long_chain():
    chain = "".join(f"SELECT * INTO #t{n + 1} FROM #t{n}\n" for n in range(3000))
    sql = f"SELECT email INTO #t0 FROM crm.customer\n{chain}INSERT export.a SELECT * FROM #t3000 --!"
    check_marks("restricted-data-flow", sql, flows=FLOWS)

"""The rules about what a join does to its rows: fan-out, nullified outer joins and key types."""

import pytest
from marks import check_marks, check_project

DDL = {
    "ddl.sql": """
    CREATE TABLE customer (id INT PRIMARY KEY, credit INT, ref VARCHAR(9), country_code CHAR(2), born DATE);
    CREATE TABLE invoice (id INT PRIMARY KEY, customer_id INT REFERENCES customer, total INT, issued DATE, big BIGINT);
    CREATE TABLE line (invoice_id INT, line_no INT, product_id INT, amount INT, PRIMARY KEY (invoice_id, line_no));
    CREATE TABLE payment (payment_id INT PRIMARY KEY, invoice_id INT, paid INT, method CHAR(4));
    CREATE TABLE country (id INT PRIMARY KEY, code CHAR(2), rate INT);
    CREATE TABLE address (id INT PRIMARY KEY, customer_id INT REFERENCES customer, is_primary BIT, since DATE, till DATE);
    CREATE TABLE tag (id INT PRIMARY KEY, title TEXT);
    CREATE TABLE tagged (invoice_id INT, tag_id INT, PRIMARY KEY (invoice_id, tag_id));
    CREATE TABLE heap (invoice_id INT, amount INT);
    CREATE VIEW v_line AS SELECT * FROM line;
    CREATE VIEW v_ref (who) AS SELECT ref FROM customer;
    CREATE VIEW v_sale AS SELECT i.customer_id, i.total, l.amount, l.line_no FROM invoice i JOIN line l ON l.invoice_id = i.id;
    """
}

FAN_OUTS = {
    "either direction": """
        SELECT SUM(i.total) FROM invoice i JOIN line l ON l.invoice_id = i.id --!
        SELECT AVG(total) FROM line l LEFT JOIN invoice i ON l.invoice_id = i.id --!
        SELECT SUM(ISNULL(i.total, 0)), AVG(i.total) FROM invoice i, payment p WHERE p.invoice_id = i.id AND p.method = 'x' --!
        SELECT i.customer_id FROM invoice i JOIN line l ON l.invoice_id = i.id GROUP BY i.customer_id ORDER BY SUM(i.total) --!
        SELECT SUM(l.amount), MAX(i.total), SUM(l.amount * i.total), SUM(DISTINCT i.total), COUNT(*) FROM invoice i JOIN line l ON l.invoice_id = i.id""",
    "only the join that repeats": """
        SELECT SUM(i.total) FROM customer c
        JOIN invoice i ON i.customer_id = c.id
        JOIN line l ON l.invoice_id = i.id --!
        JOIN mystery m ON m.id = l.product_id""",
    "two children": """
        SELECT SUM(l.amount), SUM(p.paid) FROM invoice i
        JOIN line l ON l.invoice_id = i.id --!
        JOIN payment p ON p.invoice_id = i.id --!""",
    "children with surrogate keys": """
        SELECT SUM(h.amount) FROM heap h JOIN payment p ON p.invoice_id = h.invoice_id --!
        SELECT SUM(i.total) FROM invoice i JOIN (SELECT * FROM payment UNION ALL SELECT * FROM payment) p ON p.invoice_id = i.id --!
        CREATE TABLE stg.new_tag (row_no INT PRIMARY KEY, tag_no INT);
        MERGE tag t USING stg.new_tag s ON s.tag_no = t.id WHEN MATCHED THEN UPDATE SET title = ''; --!
        CREATE TABLE orders (hash INT PRIMARY KEY, order_id INT);
        SELECT SUM(m.x) FROM mystery m JOIN orders o ON o.order_id = m.order_id""",
    "a completed key": """
        SELECT SUM(i.total) FROM invoice i JOIN line l ON l.invoice_id = i.id AND l.line_no = 1
        SELECT SUM(i.total) FROM invoice i JOIN line l ON l.invoice_id = i.id GROUP BY l.line_no
        SELECT SUM(i.total) OVER (PARTITION BY l.line_no) FROM invoice i JOIN line l ON l.invoice_id = i.id
        SELECT SUM(i.total) FROM invoice i JOIN tagged x ON x.invoice_id = i.id JOIN tag t ON t.id = x.tag_id GROUP BY t.title
        SELECT SUM(i.total) FROM invoice i JOIN tagged x ON x.invoice_id = i.id JOIN customer c ON c.id = x.tag_id JOIN country k ON k.id = c.credit GROUP BY c.ref, k.code
        SELECT SUM(CASE WHEN l.line_no = 1 THEN i.total END) FROM invoice i JOIN line l ON l.invoice_id = i.id
        SELECT SUM(i.total) OVER () FROM invoice i JOIN line l ON l.invoice_id = i.id --!""",
    "unknown keys": """
        SELECT SUM(i.total) FROM invoice i JOIN heap h ON h.invoice_id = i.id
        SELECT SUM(i.total) FROM invoice i JOIN mystery m ON m.invoice_id = i.id
        SELECT SUM(c.credit) FROM customer c JOIN country k ON k.code = c.country_code
        SELECT SUM(m.x) FROM mystery m JOIN payment p ON p.method = m.method
        SELECT SUM(i.total) FROM invoice i JOIN line l ON l.invoice_id = i.id JOIN mystery m ON m.id = i.id AND m.n = l.line_no""",
    "a narrowed side": """
        SELECT SUM(c.credit) FROM customer c JOIN address a ON a.customer_id = c.id AND a.is_primary = 1
        SELECT SUM(c.credit) FROM customer c JOIN address a ON a.customer_id = c.id AND c.born BETWEEN a.since AND a.till
        SELECT SUM(c.credit) FROM customer c LEFT JOIN address a ON a.customer_id = c.id WHERE a.id IS NULL
        SELECT SUM(c.credit) FROM customer c JOIN address a ON a.customer_id = c.id AND a.id = (SELECT MAX(id) FROM address WHERE customer_id = c.id)
        SELECT SUM(i.total) FROM invoice i WHERE EXISTS (SELECT 1 FROM line l WHERE l.invoice_id = i.id)""",
    "derived sides": """
        SELECT SUM(i.total) FROM invoice i JOIN (SELECT DISTINCT invoice_id FROM line) l ON l.invoice_id = i.id
        SELECT SUM(i.total) FROM invoice i JOIN (SELECT invoice_id, ROW_NUMBER() OVER (PARTITION BY invoice_id ORDER BY amount) n FROM line) l ON l.invoice_id = i.id AND l.n = 1
        SELECT SUM(i.total) FROM invoice i CROSS APPLY (SELECT TOP 1 amount FROM line WHERE invoice_id = i.id) l
        SELECT SUM(i.total) FROM invoice i CROSS APPLY (SELECT amount FROM line WHERE invoice_id = i.id) l --!
        SELECT SUM(i.total) FROM invoice i JOIN (SELECT invoice_id, product_id FROM line GROUP BY invoice_id, product_id) l ON l.invoice_id = i.id --!
        SELECT SUM(i.total) FROM invoice i JOIN (SELECT invoice_id AS k FROM payment WHERE paid > 0) p ON p.k = i.id --!
        SELECT SUM(i.total) FROM invoice i JOIN v_line l ON l.invoice_id = i.id --!""",
    "temp tables": """
        SELECT * INTO #l FROM line WHERE amount > 0
        SELECT SUM(i.total) FROM invoice i JOIN #l l ON l.invoice_id = i.id --!
        DELETE FROM #l WHERE line_no > 1
        SELECT SUM(i.total) FROM invoice i JOIN #l l ON l.invoice_id = i.id
        CREATE TABLE #g (n INT, k INT)
        INSERT #g (k, n) SELECT invoice_id, COUNT(*) FROM line GROUP BY invoice_id
        SELECT SUM(i.total) FROM invoice i JOIN #g g ON g.k = i.id""",
    "summed later": """
        SELECT i.*, l.amount INTO #s FROM invoice i JOIN line l ON l.invoice_id = i.id --!
        SELECT SUM(total), AVG(total) FROM (SELECT * FROM #s) s
        SELECT SUM(amount) FROM v_sale
        SELECT SUM(total) FROM v_sale WHERE line_no = 1
        SELECT SUM(total) FROM v_sale --!
        SELECT SUM(total) FROM (SELECT DISTINCT i.id, i.total FROM invoice i JOIN line l ON l.invoice_id = i.id) s""",
    "writes": """
        UPDATE i SET total = l.amount FROM invoice i JOIN line l ON l.invoice_id = i.id --!
        UPDATE i SET total = 0 FROM invoice i JOIN line l ON l.invoice_id = i.id
        UPDATE l SET amount = i.total FROM invoice i JOIN line l ON l.invoice_id = i.id
        DELETE i FROM invoice i JOIN line l ON l.invoice_id = i.id;
        MERGE invoice i USING payment p ON p.invoice_id = i.id WHEN MATCHED THEN UPDATE SET total = 0; --!
        MERGE invoice i USING payment p ON p.invoice_id = i.id WHEN NOT MATCHED THEN INSERT (id) VALUES (p.invoice_id);""",
}


@pytest.mark.parametrize("name", FAN_OUTS)
def test_fan_out(name):
    check_marks("fan-out-join", FAN_OUTS[name], files=DDL)


def test_fan_out_in_postgres():
    sql = """
        UPDATE invoice i SET total = l.amount FROM line l WHERE l.invoice_id = i.id; --!
        SELECT sum(p.paid) FROM payment p JOIN line l USING (invoice_id); --!
        SELECT sum(i.total) FILTER (WHERE l.line_no = 1) FROM invoice i JOIN line l ON l.invoice_id = i.id;"""
    findings = check_marks("fan-out-join", sql, "postgres", files=DDL)
    assert findings[0].related[0].message == "the key of line is (invoice_id, line_no)"


def test_fan_out_by_dbt_tests(folder):
    tests = "models:\n- name: lines\n  tests:\n  - dbt_utils.unique_combination_of_columns: {combination_of_columns: [order_id, n]}\n"
    files = {
        "sqlguard.toml": "",
        "dbt_project.yml": "name: shop\n",
        "models/schema.yml": tests,
        "models/lines.sql": "select * from raw.lines",
        "models/sales.sql": "with l as (select * from {{ ref('lines') }})\nselect sum(o.total) from raw.orders o\njoin l on l.order_id = o.id --!",
    }
    check_project(folder, "fan-out-join", files)


@pytest.mark.parametrize(
    ("where", "is_nullified"),
    [
        *((where, True) for where in ("i.total > 1", "total IN (1, 2)", "NOT i.total = 1")),
        *((where, False) for where in ("i.id IS NOT NULL", "NOT i.id IS NULL", "i.total > 1 AND i.id IS NOT NULL")),
        *((where, True) for where in ("i.total > 1 AND c.id IS NOT NULL", "i.total > 1 OR i.big IS NOT NULL")),
        *(
            (where, True)
            for where in ("YEAR(i.issued) = 2020", "c.born BETWEEN i.issued AND '2020'", "i.total NOT LIKE 'a'")
        ),
        *((where, True) for where in ("i.total = 1 OR i.big = 2", "c.id = 1 AND (i.id > 1 AND c.id = 2)")),
        ("EXISTS (SELECT 1 FROM line l WHERE l.invoice_id = i.id)", True),
        *((where, False) for where in ("i.id IS NULL", "i.total > 1 OR i.id IS NULL", "i.total = 1 OR @all = 1")),
        *((where, False) for where in ("ISNULL(i.total, 0) = 0", "COALESCE(i.total, c.credit) > 0", "dbo.f(i.id) = 1")),
        *(
            (where, False)
            for where in ("NULLIF(c.id, i.id) = 1", "ISNUMERIC(i.id) = 0", "c.id IN (i.id, 1)", "credit = 1")
        ),
        *(
            (where, False)
            for where in ("NOT (i.id = 1 AND c.id = 1)", "i.id NOT IN (SELECT 1 FROM line)", "unheard_of = 1")
        ),
        ("i.id > ALL (SELECT invoice_id FROM line)", False),
        ("NOT EXISTS (SELECT 1 FROM line l WHERE l.invoice_id = i.id)", False),
    ],
)
def test_what_rejects_nulls(where, is_nullified):
    sql = f"SELECT 1 FROM customer c LEFT JOIN invoice i ON i.customer_id = c.id WHERE {where} " + "--!" * is_nullified
    check_marks("nullified-outer-join", sql, files=DDL)


@pytest.mark.parametrize(
    ("dialect", "sql"),
    [
        ("tsql", "SELECT 1 FROM a RIGHT JOIN b ON a.i = b.i WHERE a.x = 1 --!"),
        ("tsql", "SELECT 1 FROM a RIGHT JOIN b ON a.i = b.i WHERE b.x = 1"),
        ("tsql", "SELECT 1 FROM a FULL JOIN b ON a.i = b.i WHERE a.x = 1 AND b.x = 1 --!"),
        ("tsql", "SELECT 1 FROM a FULL JOIN b ON a.i = b.i WHERE a.x = 1 OR b.x = 1"),
        ("tsql", "SELECT 1 FROM a OUTER APPLY f(a.i) b WHERE b.x = 1 --!"),
        ("tsql", "SELECT 1 FROM a LEFT JOIN b ON a.i = b.i\nLEFT JOIN c ON c.i = b.i WHERE c.x = 1 --!"),
        ("postgres", "SELECT 1 FROM a LEFT JOIN b ON a.i = b.i WHERE b.ok IS TRUE --!"),
        ("postgres", "SELECT 1 FROM a LEFT JOIN b ON a.i = b.i WHERE b.ok IS NOT TRUE AND b.x IS DISTINCT FROM 1"),
        ("postgres", "SELECT 1 FROM (SELECT 1 i) a RIGHT JOIN b USING (i) WHERE i = 1"),
        ("postgres", "SELECT 1 FROM a LEFT JOIN b ON a.i = b.i WHERE b.x = 1 {{ more }}"),
        ("oracle", "SELECT 1 FROM a, b WHERE a.i = b.i(+) AND b.x(+) = 1"),
        ("oracle", "SELECT 1 FROM a, b WHERE a.i = b.i(+) AND b.x = 1 --!"),
        ("oracle", "SELECT 1 FROM c, a, b WHERE a.i(+) = b.i AND c.i = b.i"),
        ("spark", "SELECT 1 FROM a LEFT SEMI JOIN b ON a.i = b.i WHERE b.x = 1"),
        ("clickhouse", "SELECT 1 FROM a LEFT JOIN b ON a.i = b.i WHERE b.x = 0"),
    ],
)
def test_kinds_of_outer_join(dialect, sql):
    check_marks("nullified-outer-join", sql, dialect)


def test_key_types():
    sql = """
        SELECT 1 FROM customer c JOIN invoice i ON i.id = c.ref --!
        SELECT 1 FROM customer c JOIN invoice i ON i.big = c.id AND i.id = CAST(c.ref AS INT) AND i.id = c.ref + 0
        SELECT 1 FROM v_ref r JOIN v_line l ON l.invoice_id = r.who --!
        SELECT 1 FROM invoice WHERE issued IN (SELECT id FROM customer) --!
        SELECT * INTO #c FROM customer
        SELECT 1 FROM #c c JOIN invoice i ON i.id = c.ref --!
        CREATE TABLE #n (ref INT)
        INSERT #n SELECT ref FROM customer
        SELECT 1 FROM (SELECT * FROM #n) n JOIN invoice i ON i.id = n.ref
        SELECT 1 FROM #n n JOIN customer c ON c.ref = n.ref --!
        SELECT 1 FROM (SELECT CAST(ref AS INT) ref FROM customer) c JOIN invoice i ON i.id = c.ref
        SELECT 1 FROM (SELECT ref FROM customer UNION SELECT id FROM tag) c JOIN invoice i ON i.id = c.ref
        SELECT 1 FROM mystery m JOIN invoice i ON i.id = m.ref"""
    findings = check_marks("join-key-type-mismatch", sql, files=DDL)
    assert findings[0].message == "invoice.id (int) is joined to customer.ref (varchar)"


def test_disputed_types_are_unknown():
    files = {"one.sql": "CREATE TABLE a (k INT); CREATE TABLE b (k INT)", "two.sql": "CREATE TABLE a (k TEXT)"}
    check_marks("join-key-type-mismatch", "SELECT 1 FROM a JOIN b ON a.k = b.k", files=files)


@pytest.mark.parametrize("rule", ["fan-out-join", "nullified-outer-join", "join-key-type-mismatch"])
def test_identity_holds_no_alias_position_or_literal(rule):
    one = "SELECT SUM(c.credit) FROM customer c LEFT JOIN line l ON l.invoice_id = c.ref WHERE l.amount > 71 --!"
    other = "\nSELECT AVG(x.credit) FROM customer x LEFT JOIN line y ON x.ref = y.invoice_id WHERE y.amount > 5 --!"
    [first], [second] = (check_marks(rule, sql, files=DDL) for sql in (one, other))
    assert first.subject == second.subject == "customer.ref = line.invoice_id"
    assert "71" not in first.message + first.help

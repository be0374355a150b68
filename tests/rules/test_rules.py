"""Each rule: what it flags and what it leaves alone. `--!` marks an error, `--?` a warning and `--.` a note."""

import re
import shutil

import pytest
from reporters.test_terminal import screen
from support import CASES

from sqlguard.plugins import Plugins
from sqlguard.testing import assert_clean, assert_flags, findings_of

DDL = {
    "ddl.sql": """
    CREATE TABLE c.patient (patient_id INT PRIMARY KEY, mrn CHAR(9) UNIQUE, surname TEXT, gp INT);
    CREATE TABLE c.provider (provider_id INT PRIMARY KEY, npi CHAR(10), grade INT);
    CREATE TABLE c.visit (site INT, visit_no INT, patient_id INT REFERENCES c.patient, mrn CHAR(9), seen DATE,
        attending INT REFERENCES c.provider, admitting INT REFERENCES c.provider, PRIMARY KEY (site, visit_no));
    CREATE TABLE c.dx (dx_id INT PRIMARY KEY, site INT, visit_no INT, seen DATE, patient_id INT REFERENCES c.patient,
        FOREIGN KEY (site, visit_no) REFERENCES c.visit);
    CREATE TABLE b.claim (claim_id INT PRIMARY KEY, patient_id INT, grade INT);
    CREATE VIEW c.v_claim AS SELECT claim_id, patient_id FROM b.claim;
    CREATE VIEW rpt.v_patient (id, family) AS SELECT p.patient_id, p.surname FROM c.patient p;
    CREATE VIEW rpt.v_both AS SELECT v.seen, p.family FROM c.visit v JOIN rpt.v_patient p ON p.id = v.patient_id;
    CREATE SYNONYM c.bill FOR b.claim;
    CREATE SYNONYM dbo.pt FOR rpt.v_patient;
    """
}


SEVERITIES = {"!": "error", "?": "warning", ".": "note"}


def assert_marked(rule, sql, dialect="tsql", files=DDL, config=None, **settings):
    found = ((n, re.search("--([!?.])", line)) for n, line in enumerate(sql.split("\n"), 1))
    marks = {n: SEVERITIES[mark[1]] for n, mark in found if mark}
    config = {"trusted-ddl": ["ddl.sql"] if "ddl.sql" in files else [], **(config or {})}
    findings = assert_flags(rule, sql, list(marks), dialect=dialect, files=files, config=config, **settings)
    assert {finding.location.line: finding.severity for finding in findings} == marks
    return findings


@pytest.mark.parametrize("name", ["first", "hospital"])
def test_labelled_project(folder, name):
    shutil.copytree(CASES / name, folder.root, dirs_exist_ok=True)
    expected, optional = set(), set()
    for path in folder.root.rglob("*.sql"):
        for number, line in enumerate(path.read_text().split("\n"), 1):
            if mark := re.search(r"-- expect: (\S+)(?: maybe: (\S+))?", line):
                expected.add((path.relative_to(folder.root).as_posix(), number, mark[1]))
                optional.add((path.relative_to(folder.root).as_posix(), number, mark[2]))
    assert set(folder.findings()) - optional == expected


@pytest.mark.parametrize("rule", Plugins().rules.values(), ids=lambda rule: rule.name)
def test_the_examples_in_the_manual(rule, folder):
    blocks = dict(re.findall(r"## (\w+)\n\n```\w+\n(.*?)```", rule.documentation, re.S))
    since = ("--since", "HEAD") if rule.scope == "policy" or "Before" in blocks else ()

    def named(example):
        title = r"^(?:--|#) (\S+\.(?:sql|yml))\n"
        return dict(re.findall(rf"{title}(.*?)(?=^(?:--|#) \S+\.(?:sql|yml)$|\Z)", example, re.S | re.M))

    if since:
        folder.git("init", "-q")
        folder.commit({"sqlguard.toml": blocks["Config"], **named(blocks.get("Before", ""))})
    for example, expected in ((blocks["Bad"], [rule.name]), (blocks["Good"], [])):
        folder.write({"sqlguard.toml": blocks.get("Config", ""), **(files := named(example) or {"a.sql": example})})
        others = {"unused-suppression": ("full-outer-join", "cross-schema-join")}.get(rule.name, ())
        select = ",".join((rule.name, "unanalysed-sql", *others))
        assert [found for _, _, found in folder.findings("--select", select, *since)] == expected
        for path in files:
            (folder.root / path).unlink()


def test_cross_schema_join():
    assert_marked(
        "cross-schema-join",
        """SELECT 1 FROM c.patient p JOIN b.claim x ON x.patient_id = p.patient_id --!
        SELECT 1 FROM patient p JOIN claim x ON x.patient_id = p.patient_id --!
        SELECT 1 FROM c.patient p JOIN c.bill x ON x.patient_id = p.patient_id --!
        SELECT 1 FROM one.dbo.t JOIN two.dbo.u ON u.id = t.id --!
        SELECT 1 FROM one..t JOIN two..u ON u.id = t.id --!
        SELECT 1 FROM c.patient p WHERE p.patient_id IN (SELECT patient_id FROM b.claim) --!
        SELECT 1 FROM c.patient p JOIN (SELECT * FROM b.claim) x ON x.patient_id = p.patient_id --!
        SELECT 1 FROM c.patient p JOIN C.Visit v ON v.patient_id = p.patient_id
        SELECT 1 FROM c.patient p JOIN c.v_claim x ON x.patient_id = p.patient_id
        SELECT 1 FROM c.patient p JOIN nowhere x ON x.id = p.patient_id
        SELECT 1 FROM c.patient p JOIN $(schema).t x ON x.id = p.patient_id
        SELECT 1 FROM c.patient p JOIN #theirs x ON x.id = p.patient_id
        SELECT 1 FROM c.patient p JOIN sys.objects o ON o.object_id = p.patient_id
        SELECT 1 FROM one.dbo.t JOIN dbo.u ON u.id = t.id""",
    )


def test_cross_schema_join_places_bare_names():
    sql = "SELECT 1 FROM t JOIN b.u ON u.id = t.id"
    assert_clean("cross-schema-join", sql)
    assert_flags("cross-schema-join", sql, [1], config={"default-schema": "dbo"})
    assert_flags("cross-schema-join", f"USE a; {sql}", [1], dialect="mysql")
    assert_clean("cross-schema-join", f"SET search_path TO a, b; {sql}", dialect="postgres")
    ddl = {"ddl.sql": "CREATE TABLE a.t (id int)"}
    assert_flags("cross-schema-join", f"SET search_path TO z, a; {sql}", [1], dialect="postgres", files=ddl)


@pytest.mark.parametrize(
    ("options", "lines"),
    [
        ({"shared": ["B"]}, []),
        ({"shared": ["two"]}, []),
        ({"shared": ["two.*"]}, []),
        ({"shared": ["three.b"]}, [1]),
        ({"allow": [{"between": ["b", "a"]}]}, []),
        ({"allow": [{"between": ["one.a", "two.b"], "paths": ["test.sql"], "expires": "2999-01-01"}]}, []),
        ({"allow": [{"between": ["a", "b"], "paths": ["etl/**"]}]}, [1]),
        ({"allow": [{"between": ["a", "b"], "expires": "2001-01-01"}]}, [1]),
        ({"allow": [{"between": ["a", "z"]}]}, [1]),
    ],
)
def test_cross_schema_join_options(options, lines):
    assert_flags("cross-schema-join", "SELECT 1 FROM one.a.t JOIN two.b.u ON u.id = t.id", lines, **options)


def test_a_finding_shows_its_chain():
    sql = "SELECT patient_id INTO #a FROM b.claim\nSELECT * INTO #b FROM #a\nSELECT 1 FROM #b JOIN c.patient p ON p.patient_id = #b.patient_id"
    [finding] = assert_flags("cross-schema-join", sql, [3])
    assert [related.location.line for related in finding.related] == [2, 1]


def test_full_outer_join():
    plain, reconciliation = assert_marked(
        "full-outer-join",
        """SELECT 'FULL JOIN' FROM a FULL JOIN b ON b.i = a.i --!
        SELECT 1 FROM a FULL OUTER HASH JOIN b ON b.i = a.i WHERE a.i IS NULL OR b.i IS NULL --!
        SELECT 1 FROM a /* FULL */ JOIN b ON b.i = a.i""",
    )
    assert "reconciliation" in reconciliation.message
    assert "reconciliation" not in plain.message


def test_unresolved_join_key():
    assert_marked(
        "unresolved-join-key",
        """SELECT 1 FROM a JOIN b ON b.i = x.i --!
        SELECT 1 FROM c.patient p JOIN c.visit v ON v.pat_id = p.patient_id --!
        SELECT 1 FROM c.patient p JOIN c.visit v ON mrn = v.mrn --!
        SELECT 1 FROM c.patient p JOIN c.visit v ON nothing = v.mrn --!
        SELECT 1 FROM c.patient p, c.visit v WHERE v.pat_id = p.patient_id --!
        SELECT 1 FROM c.patient p JOIN rpt.v_patient v ON v.patient_id = p.patient_id --!
        SELECT 1 FROM a JOIN (SELECT i FROM b) s ON s.j = a.j --!
        SELECT 1 FROM a, b WHERE a.x = 1 AND b.y = 2 --?
        SELECT 1 FROM a, b WHERE a.x > 1 --?
        SELECT 1 FROM a JOIN b ON b.name = 'x' --?
        SELECT 1 FROM a JOIN b ON b.name LIKE 'x%' AND b.n BETWEEN 1 AND 5 --?
        SELECT 1 FROM a JOIN b ON a.n > 5 --?
        SELECT 1 FROM a JOIN c.patient p ON p.surname = @name --.
        SELECT 1 FROM a JOIN c.patient p ON p.mrn = 'x'
        SELECT 1 FROM a JOIN b ON b.i = b.i AND b.name = 'x' --!
        SELECT 1 FROM a JOIN b ON 1 = 1
        SELECT 1 FROM a JOIN b ON a.i = a.i JOIN d ON d.i = b.i --!
        SELECT 1 FROM a JOIN b ON b.i = a.i JOIN d ON b.j = a.j --!
        SELECT 1 FROM a NATURAL JOIN b
        UPDATE a SET x = b.x FROM b --!
        SELECT 1 FROM a JOIN b ON i = j
        SELECT 1 FROM a JOIN b ON a.d BETWEEN b.d1 AND b.d2 --.
        SELECT 1 FROM a JOIN settings s ON s.id = @id --.
        SELECT 1 FROM c.patient JOIN c.provider ON gp = provider_id
        SELECT 1 FROM a JOIN b ON b.i = a_i
        SELECT 1 FROM a JOIN b ON b.order_id = @id WHERE a.order_id = @id
        SELECT 1 FROM #months m JOIN a ON a.d BETWEEN m.d1 AND m.d2 --.
        SELECT 1 FROM a CROSS JOIN b CROSS APPLY dbo.f(a.x) f JOIN STRING_SPLIT(@s, ',') s ON 1 = 1
        SELECT 1 FROM a, b, d WHERE d.i = a.i AND d.j = b.j
        SELECT 1 FROM a JOIN b ON 1 = 1 WHERE b.i = a.i
        SELECT 1 FROM a, (SELECT MAX(x) x FROM b) m, (SELECT TOP 1 y FROM d) t, (SELECT 1 z) o
        SELECT 1 FROM a JOIN c.patient p ON p.patient_id = @id
        SELECT MAX(d) d INTO #last FROM b SELECT 1 FROM a, #last
        SELECT 1 FROM a JOIN b ON a.s LIKE b.p JOIN d ON CHARINDEX(d.c, a.s) > 0
        SELECT 1 FROM a JOIN b ON EXISTS (SELECT 1 FROM d WHERE d.a = a.i AND d.b = b.i)
        SELECT 1 FROM a WHERE EXISTS (SELECT 1 FROM b, d WHERE b.i = a.i AND d.i = a.i)
        SELECT 1 FROM c.visit v JOIN c.dx d ON d.site = v.site AND DATEPART(yy, d.seen) = dbo.f(yy, v.seen)
        SELECT 1 FROM c.patient JOIN b.patient ON c.patient.patient_id = b.patient.other""",
    )


@pytest.mark.parametrize(
    ("dialect", "sql"),
    [
        ("postgres", "SELECT 1 FROM a, unnest(a.xs) x, LATERAL (SELECT 1 FROM b) l LEFT JOIN LATERAL f(a.x) g ON true"),
        ("postgres", "SELECT 1 FROM c.patient JOIN c.visit USING (patient_id) JOIN b ON b.x = patient_id"),
        (
            "postgres",
            "DO $$ DECLARE n int; r record; BEGIN PERFORM 1 FROM c.patient p JOIN c.visit v ON v.mrn = p.mrn AND v.site = n AND v.seen = r.d; END $$",
        ),
        ("postgres", "SELECT 1 FROM c.patient p JOIN c.patient q ON q.ctid = p.ctid"),
        ("postgres", "SELECT 1 FROM a JOIN b ON {{ keys('a', 'b') }}"),
        ("postgres", "SELECT 1 FROM a {{ joins() }} JOIN b ON b.i = z.i"),
        ("postgres", "SELECT 1 FROM a JOIN (SELECT {{ columns() }} FROM b) s ON s.j = a.j"),
        ("postgres", "SELECT 1 FROM a JOIN b ON b.{{ key }} = a.{{ key }}"),
        ("bigquery", "SELECT 1 FROM d.a JOIN d.b ON b.id = a.owner.id AND address.zip = b.zip"),
        ("oracle", "SELECT 1 FROM a, dual"),
        ("tsql", "SELECT 1 FROM a JOIN b ON b.shape.STIntersects(a.shape) = 1"),
        ("tsql", "SELECT 1 FROM c.patient p JOIN q ON q.id = p.$node_id"),
        ("tsql", "IF @a = 1 SELECT x INTO s FROM a ELSE SELECT y INTO s FROM b SELECT 1 FROM s JOIN p ON p.i = s.x"),
        ("postgres", "SELECT 1 FROM c.patient a JOIN c.patient b ON a = b"),
        ("bigquery", "WITH w AS (SELECT f(x).*, y FROM d.a) SELECT 1 FROM w JOIN d.b USING (id)"),
        ("bigquery", "SELECT 1 FROM d.a JOIN d.b AS cpu ON cpu.name = a.system.cpu.name"),
        ("tsql", "SELECT 1 FROM a LEFT JOIN b ON 1 = 0"),
        (
            "tsql",
            "CREATE PROC a AS CREATE TABLE #t (a INT)\nGO\nCREATE PROC b AS SELECT 1 FROM #t t JOIN p ON p.i = t.z",
        ),
        ("postgres", "CREATE POLICY p ON t USING (EXISTS (SELECT 1 FROM a JOIN b ON b.i = a.i AND b.j = t.j))"),
        (
            "postgres",
            "CREATE FUNCTION f(k int) BEGIN ATOMIC SELECT 1 FROM c.patient JOIN c.provider ON gp = k AND gp = grade; END",
        ),
        ("snowflake", "SELECT 1 FROM a ASOF JOIN b MATCH_CONDITION (a.t >= b.t)"),
        (
            "mysql",
            "CREATE TRIGGER t AFTER INSERT ON x FOR EACH ROW UPDATE a JOIN b ON b.i = a.i AND b.j = NEW.j SET a.x = 1",
        ),
        ("tsql", "EXEC ('SELECT 1 FROM a JOIN b ON ' + @condition)"),
    ],
)
def test_unresolved_join_key_claims_nothing_it_cannot_see(dialect, sql):
    assert_clean("unresolved-join-key", sql, dialect=dialect, files=DDL)


def test_ranges_can_be_allowed():
    assert_clean("unresolved-join-key", "SELECT 1 FROM a JOIN b ON a.d < b.d", allow_range=True)


def test_an_insert_into_a_missing_column_does_not_make_it_exist():
    files = {**DDL, "load.sql": "INSERT INTO c.visit (site, ward) SELECT 1, 2"}
    assert_flags("unresolved-join-key", "SELECT 1 FROM w JOIN c.visit v ON v.ward = w.id", [1], files=files)


def test_protected_table_write():
    findings = assert_marked(
        "protected-table-write",
        """UPDATE dbo.pt SET family = '' --!
        UPDATE rpt.v_both SET family = '' --!
        DELETE FROM [Hospital].[C].[PATIENT] --!
        DELETE FROM patient --!
        DELETE FROM t
          OUTPUT deleted.x INTO c.patient --!
        SELECT 1 x INTO c.patient --!
        ALTER TABLE c.patient ADD x INT --!
        DROP TABLE c.patient --!
        EXEC ('TRUNCATE TABLE audit.' + @name) --!
        MERGE audit.log l USING s ON s.i = l.i WHEN MATCHED THEN DELETE; --!
        MERGE audit.log l USING s ON s.i = l.i WHEN NOT MATCHED THEN INSERT (i) VALUES (1);
        INSERT audit.log SELECT patient_id FROM c.patient
        BULK INSERT audit.log FROM 'f'
        UPDATE rpt.v_both SET seen = NULL
        DROP VIEW rpt.v_patient
        DELETE FROM other.patient DELETE FROM #patient DELETE FROM log
        EXEC ('DELETE FROM ' + @schema + '.patient') --?
        CREATE TABLE c.patient (x INT)""",
        tables=["c.patient", {"name": "audit.*", "allow": ["insert"]}],
    )
    assert [related.message for related in findings[0].related] == [
        "dbo.pt is a synonym for rpt.v_patient",
        "rpt.v_patient is a view of c.patient",
    ]


def test_an_upsert_or_overwrite_is_more_than_an_insert():
    tables = [{"name": "log", "allow": ["insert"]}]
    for dialect, sql in [
        ("postgres", "INSERT INTO log VALUES (1) ON CONFLICT (i) DO UPDATE SET i = 2"),
        ("mysql", "REPLACE INTO log VALUES (1)"),
        ("hive", "INSERT OVERWRITE TABLE log SELECT 1"),
    ]:
        assert_flags("protected-table-write", sql, [1], dialect=dialect, tables=tables)
    assert_clean("protected-table-write", "INSERT INTO log VALUES (1) ON CONFLICT DO NOTHING", tables=tables)


def test_a_write_that_does_not_parse_is_still_caught(folder):
    folder.write({"a.sql": "UPDATE p SET = = 1 FROM dbo.patient p WHERE"})
    assert folder.findings("--protect", "dbo.patient") == [
        ("a.sql", 1, "protected-table-write"),
        ("a.sql", 1, "unanalysed-sql"),
    ]


def test_missing_fk_join_key():
    findings = assert_marked(
        "missing-fk-join-key",
        """SELECT 1 FROM c.patient p JOIN c.dx d ON d.dx_id = p.patient_id --!
        SELECT 1 FROM c.visit v JOIN c.dx d ON d.visit_no = v.visit_no --!
        SELECT 1 FROM rpt.v_patient p JOIN c.visit v ON v.attending = p.id --!
        SELECT 1 FROM c.patient p JOIN c.visit v ON v.visit_no = p.patient_id --?
        SELECT 1 FROM staff s JOIN visitor v ON v.surname = s.surname --?
        SELECT 1 FROM c.provider r JOIN c.visit v ON v.admitting = r.provider_id
        SELECT 1 FROM c.visit v JOIN c.dx d ON d.patient_id = v.patient_id
        SELECT 1 FROM c.patient p JOIN c.visit v ON v.mrn = p.mrn
        SELECT 1 FROM c.visit v JOIN c.dx d ON d.visit_no = v.visit_no WHERE d.site = 1
        SELECT 1 FROM (SELECT * FROM c.visit WHERE site = @s) v JOIN c.dx d ON d.visit_no = v.visit_no
        SELECT 1 FROM s JOIN c.visit v ON v.site = s.id JOIN c.dx d ON d.site = s.id AND d.visit_no = v.visit_no
        SELECT 1 FROM c.patient p JOIN c.patient q ON q.surname = p.surname
        SELECT 1 FROM (SELECT seen, COUNT(*) n FROM c.visit GROUP BY seen) v JOIN c.dx d ON d.seen = v.seen
        SELECT 1 FROM a JOIN b ON b.OrgCode = a.ProviderCode JOIN d ON d.rxcui = a.rxcui
        SELECT 1 FROM a JOIN country ON country.name = a.country""",
    )
    assert findings[1].message.endswith("expected ON v.site = d.site AND v.visit_no = d.visit_no")
    assert str(findings[0].related[0].location) == "ddl.sql:6"


def test_part_of_a_composite_key_is_enough_if_it_is_unique():
    files = {
        "ddl.sql": """CREATE TABLE unit (id INT PRIMARY KEY, kind INT, UNIQUE (id, kind));
        CREATE TABLE entry (unit_id INT, kind INT, FOREIGN KEY (unit_id, kind) REFERENCES unit (id, kind))"""
    }
    sql = """SELECT 1 FROM unit u JOIN entry e ON e.unit_id = u.id
        SELECT 1 FROM entry e JOIN unit u ON e.unit_id = u.id
        SELECT 1 FROM entry e JOIN unit u ON e.kind = u.kind --!"""
    assert_marked("missing-fk-join-key", sql, files=files)


def test_a_key_whose_column_some_script_renames_is_in_doubt():
    files = {**DDL, "fix.sql": "ALTER TABLE c.visit RENAME COLUMN patient_id TO who"}
    sql = "SELECT 1 FROM c.patient p JOIN c.visit v ON v.who = p.patient_id --."
    assert_marked("missing-fk-join-key", sql, files=files)


def test_a_configured_key_is_as_good_as_a_declared_one():
    config = {"foreign-keys": ["lab(pat_key) -> c.patient(patient_id)"]}
    sql = "SELECT 1 FROM c.patient p JOIN lab l ON l.lab_id = p.patient_id --?\nSELECT 1 FROM c.patient p JOIN lab l ON l.pat_key = p.patient_id"
    assert_marked("missing-fk-join-key", sql, config=config)


def test_joins_that_one_key_would_settle_are_drawn_as_one_with_its_config_line(folder):
    ddl = "CREATE TABLE club (id int PRIMARY KEY, boss int); CREATE TABLE person (id int PRIMARY KEY, club int REFERENCES club);"
    joins = {f"{n}.sql": f"SELECT {n} FROM club c JOIN person p ON p.id = c.boss;" for n in range(3)}
    folder.write({"ddl.sql": ddl, "3.sql": "SELECT 3 FROM person JOIN club ON club.boss = person.id;", **joins})
    findings = folder.data("check")["findings"]
    assert len(findings) == 4
    drawn = screen("check", columns=200)
    assert (drawn.count("warning[missing-fk-join-key]"), drawn.count("also at")) == (1, 3)
    [line] = re.findall(r"foreign-keys = \[.*?\]", drawn)
    assert line == 'foreign-keys = ["club(boss) -> person(id)"]'
    assert folder.write({"sqlguard.toml": line}).findings() == []


@pytest.mark.parametrize(
    ("conditions", "lines"),
    [
        (["l.pat_key = p.id"] * 3, [1]),
        (["l.pat_key = p.id"] * 2, []),
        (["l.pat_key = p.id"] * 3 + ["l.other = p.id"], [1]),
        (["l.pat_key = p.id"] * 3 + ["l.mother_key = p.id"] * 3, [1]),
        (["l.pat_key = p.id"] * 5 + ["l.lab_id = p.id"] * 2, [1]),
        (["l.lab_id = p.id AND l.site = p.site"] * 3, []),
        (["l.lab_id = p.id AND l.site = p.site"] * 6, [1]),
    ],
)
def test_files_vote_on_how_a_pair_is_joined(conditions, lines):
    files = {f"{n}.sql": f"SELECT 1 FROM lab l JOIN patient p ON {on};" * 4 for n, on in enumerate(conditions)}
    assert_flags("missing-fk-join-key", "SELECT 1 FROM patient p JOIN lab l ON p.id = l.lab_id", lines, files=files)


def test_unanalysed_sql():
    assert_marked(
        "unanalysed-sql",
        """SELECT 1 FROM a JOIN b ON = = 1; --!
        DELETE FROM a WHERE = = 1 AND EXISTS (SELECT 1 FROM b); --!
        LEFT JOIN c ON c.i = a.i; --!
        SELECT FROM FROM; --!
        SELEC * FROM a; --!
        EXEC (@sql); --.
        FROBNICATE a; --.
        SET NOCOUNT ON; PRINT 'x'; GRANT SELECT ON a TO b; DBCC CHECKDB; CREATE SEQUENCE s; EXEC p 1""",
    )


def test_a_bare_column_in_mysqls_update_of_joined_tables_finds_its_table():
    sql = "UPDATE b.claim JOIN c.patient USING (patient_id) SET gp = 1"
    assert_flags("protected-table-write", sql, [1], dialect="mysql", files=DDL, tables=["c.patient"])
    assert_clean("protected-table-write", sql, dialect="mysql", files=DDL, tables=["b.claim"])


@pytest.mark.parametrize("dialect", ["snowflake", "sqlite", "clickhouse", "teradata"])
def test_a_select_alias_in_on_may_link_the_sides(dialect):
    sql = """
    SELECT upper(a.code) AS k FROM (SELECT code FROM orders) a JOIN customer c ON k = c.code;
    SELECT upper(a.code) AS k FROM (SELECT code FROM orders) a JOIN customer c ON other = c.code; --!
    SELECT upper(a.code) AS k FROM (SELECT code FROM orders) a JOIN customer c ON k = 'A'; --.
    SELECT c.k FROM (SELECT code FROM orders) a JOIN customer c ON k = c.code; --!
    """
    assert_marked("unresolved-join-key", sql, dialect, files={})


def test_an_oracle_package_is_not_an_unknown_alias():
    sql = """
    SELECT 1 FROM orders o JOIN customer c ON c.id = o.customer_id AND c.kind = kinds_pkg.retail;
    SELECT 1 FROM orders o JOIN customer c ON c.id = o.customer_id AND c.org_id = fnd_global.org_id;
    SELECT 1 FROM orders o JOIN customer c ON c.id = o.customer_id AND c.kind = x.kind;
    SELECT 1 FROM orders o JOIN api_call c ON api_call.order_id = o.id; --!
    """
    assert_marked("unresolved-join-key", sql, "oracle", files={})
    assert 4 in [each.location.line for each in findings_of("unknown-column", sql, dialect="oracle")]

"""The config's `catalogue`: tables that are known from a server's export, from dbt or from another folder."""

import csv
import io
import json
import shutil
import subprocess

import duckdb
import pytest
from support import run

from sqlguard.config.loading import Request
from sqlguard.datatypes.systems import type_family
from sqlguard.questions.server_queries import SERVERS
from sqlguard.workspace import open_workspace

DDL = """
CREATE TABLE ward (ward_id integer PRIMARY KEY, code varchar(8) UNIQUE, fee decimal(8, 2), opened date);
CREATE TABLE bed (
  ward_id integer, bed_no integer, größe text,
  PRIMARY KEY (bed_no, ward_id), FOREIGN KEY (ward_id) REFERENCES ward (ward_id)
);
CREATE TABLE stay (
  stay_id integer PRIMARY KEY, in_ward integer, in_bed integer, ticket varchar(9), nights integer,
  FOREIGN KEY (in_bed, in_ward) REFERENCES bed (bed_no, ward_id)
);
CREATE UNIQUE INDEX one_ticket ON stay (ticket, nights);
CREATE VIEW open_ward AS SELECT ward_id, code FROM ward;
"""
QUERIES = """SELECT w.code, b.größe FROM ward w JOIN bed b ON b.ward_id = w.ward_id;
SELECT w.title FROM ward w;
SELECT v.fee FROM open_ward v;
SELECT 1 FROM stay s JOIN bed b ON b.bed_no = s.stay_id;
SELECT 1 FROM stay s JOIN ward w ON w.code = s.nights;
SELECT SUM(w.fee) FROM ward w JOIN bed b ON b.ward_id = w.ward_id;
INSERT INTO ward VALUES (1, 'a', 2, NULL, 5);
"""
CONFIG = 'dialect = "{}"\ncatalogue = ["{}"]\n'
PLAIN = """table_catalog,table_schema,table_name,column_name,ordinal_position,column_default,is_nullable,data_type
Care,dbo,ward,ward_id,1,,NO,int
Care,dbo,ward,code,2,,YES,varchar
Care,fin,fee,amount,1,,YES,decimal
"""


def as_csv(rows, **options):
    out = io.StringIO()
    csv.writer(out, **options).writerows(rows)
    return out.getvalue()


@pytest.fixture
def server(request, need, tmp_path):
    """A dialect, and a way to run SQL on a real server that holds DDL. The result is as its client prints it."""
    if request.param == "postgres":
        database = request.getfixturevalue("postgres_server").new_database()
        client = lambda sql: database.client("psql", "--csv", "-v", "ON_ERROR_STOP=1", "-c", sql)  # noqa: E731
    elif request.param == "mysql":
        database = request.getfixturevalue("mariadb_server").new_database()
        client = lambda sql: database.client("--batch", "-e", sql)  # noqa: E731
    elif request.param == "sqlite":
        command = [need(shutil.which("sqlite3"), "sqlite3"), "-csv", "-header", tmp_path / "a.db"]
        client = lambda sql: run([*command, sql], tmp_path, check=True).out  # noqa: E731
    else:
        connection = duckdb.connect()

        def client(sql):
            result = connection.execute(sql)
            return as_csv([[each[0] for each in result.description], *result.fetchall()])

    client(DDL)
    return request.param, client


def outline(folder):
    """The tables and keys, less the schema that a server puts them in, and with a family for each type."""
    (entry,) = folder.data("schema").values()
    return {
        name.rpartition(".")[2]: (
            [(column, type_family(kind)) for column, kind in table["COLUMNS"]],
            table["PRIMARY_KEYS"],
            [
                (k["FOREIGN_KEY"], k["REFERENCE_TABLE"].rpartition(".")[2], k["REFERENCE_COLUMN"])
                for k in table["FOREIGN_KEYS"]
            ],
        )
        for name, table in entry["TABLES"].items()
    }


def unique_keys(folder):
    catalogue = open_workspace(Request()).load().project.catalogue
    return {
        name.name: {(k.columns, k.primary) for k in catalogue.table(name).unique_keys} for name in catalogue.names()
    }


@pytest.mark.parametrize("server", ["postgres", "mysql", "sqlite", "duckdb"], indirect=True)
def test_a_real_servers_export_gives_the_same_catalogue_as_its_ddl(folder, server):
    dialect, client = server
    folder.write({"sqlguard.toml": f'dialect = "{dialect}"', "ddl.sql": DDL, "q.sql": QUERIES})
    expected = outline(folder), unique_keys(folder), folder.findings()
    assert [line for _, line, _ in expected[2]] == [2, 3, 4, 5, 6, 7]
    (folder.root / "ddl.sql").unlink()
    folder.write({"sqlguard.toml": CONFIG.format(dialect, "server.csv")})
    folder.write({"server.csv": client(folder.sqlguard("schema", "--query").out)})
    assert (outline(folder), unique_keys(folder), folder.findings()) == expected
    folder.write({"q.sql": "SELECT 1 FROM wards;\nSELECT 1 FROM elsewhere.wards;"})
    assert folder.findings() == [("q.sql", 1, "unknown-object")]


@pytest.mark.parametrize("server", ["postgres", "mysql", "duckdb"], indirect=True)
def test_a_real_servers_information_schema_gives_the_columns(folder, server):
    dialect, client = server
    where = " WHERE table_schema IN (DATABASE(), 'mysql', 'information_schema')" * (dialect == "mysql")
    folder.write({"sqlguard.toml": f'dialect = "{dialect}"', "ddl.sql": DDL})
    expected = {name: columns for name, (columns, *_) in outline(folder).items()}
    (folder.root / "ddl.sql").unlink()
    dump = client(f"SELECT * FROM information_schema.columns{where}")
    folder.write({"sqlguard.toml": CONFIG.format(dialect, "server.csv"), "server.csv": dump})
    found = {name: columns for name, (columns, *_) in outline(folder).items()}
    assert found == expected | {"open_ward": [("ward_id", "number"), ("code", "text")]}


@pytest.mark.parametrize("options", [[], ["-A"], ["-t", "--csv"], ["-P", "border=2"], ["-A", "-F", "\t"]], ids=str)
def test_each_way_that_psql_prints(folder, postgres_server, options):
    database = postgres_server.new_database()
    database.client("psql", "-c", DDL)
    folder.write({"sqlguard.toml": CONFIG.format("postgres", "server.csv")})
    query = folder.sqlguard("schema", "--query").out
    expected = outline(folder.write({"server.csv": database.client("psql", "--csv", "-c", query)}))
    assert outline(folder.write({"server.csv": database.client("psql", *options, "-c", query)})) == expected


@pytest.mark.parametrize("dialect", SERVERS)
def test_each_query_is_sound_sql_with_as_many_columns_in_every_branch(folder, dialect):
    folder.write({"q.sql": folder.sqlguard("schema", "--query", dialect).out})
    rules = "unanalysed-sql,column-count-mismatch,unknown-column"
    assert folder.findings("--dialect", dialect, "--select", rules) == []


ROWS = list(csv.reader(io.StringIO(PLAIN)))
SAVED = {
    "SSMS": "\ufeff"
    + PLAIN.partition("\n")[2].replace(",,NO", ",(CONVERT([int],0)),NO").replace(",,", ",NULL,").replace("\n", "\r\n"),
    "sqlcmd": PLAIN.upper().replace("\n", "\n" + "-----," * 7 + "---\n", 1) + "\n(3 rows affected)\n",
    "Excel in Europe": "sep=;\n" + as_csv([*ROWS, [""] * 8], delimiter=";"),
    "Excel's Unicode text": as_csv([["Columns of Care"], [], *ROWS], delimiter="\t").encode("utf-16"),
    "a web console": as_csv(([number or "", *row[::-1]] for number, row in enumerate(ROWS)), quoting=csv.QUOTE_ALL),
    "through pandas": PLAIN.replace(",1,", ",1.0,").replace("dbo,ward,code", "DBO,ward,code"),
    "sorted otherwise": as_csv([ROWS[0], *ROWS[:0:-1]]),
    "Oracle's dictionary": as_csv(
        [["OWNER", "TABLE_NAME", "COLUMN_NAME", "COLUMN_ID", "DATA_TYPE"], *([*r[1:5], r[7]] for r in ROWS[1:])]
    ),
}


@pytest.mark.parametrize("saved", SAVED.values(), ids=SAVED)
def test_a_dump_as_people_save_it(folder, saved):
    folder.write({"sqlguard.toml": CONFIG.format("tsql", "server.csv"), "server.csv": saved})
    (entry,) = json.loads(folder.sqlguard("schema", "--format", "json").out.lower()).values()
    assert {name: table["columns"] for name, table in entry["tables"].items()} == {
        "dbo.ward": [["ward_id", "int"], ["code", "varchar"]],
        "fin.fee": [["amount", "decimal"]],
    }


OWN = "begin,,,,,0,,,,,,,,,\ntable,,dbo,ward,id,1,int,,,,,,,,\n"
FAULTY = {
    "no header": ("a,b\n1,2\n", "server.csv: no header with table_name and column_name"),
    "no rows": (PLAIN.partition("\n")[0], "server.csv: it lists no table"),
    "cut short": (OWN, "server.csv: its last row, `end`, is missing"),
    "a broken row": (PLAIN + "Care,dbo,ward\n", "server.csv:5: this row lacks"),
    "a comma in a name": (PLAIN + "Care,dbo,ward,a,b,3,,NO,int\n", "server.csv:5: this row lacks"),
    "a code page": (PLAIN.replace("code", "код").encode("cp1251"), "server.csv:3: the file is not Unicode"),
    "a workbook": (b"PK\3\4\0\0\x08\0\0\xff\xfe\0\1", "server.csv: a catalogue must be text"),
    "other JSON": ('{"nodes": {"a": {}}}', "server.csv: this is not the catalog.json"),
}


@pytest.mark.parametrize(("saved", "message"), FAULTY.values(), ids=FAULTY)
def test_a_faulty_export_is_refused(folder, saved, message):
    folder.write({"sqlguard.toml": CONFIG.format("tsql", "server.csv"), "server.csv": saved, "a.sql": "SELECT 1"})
    result = folder.sqlguard("check")
    assert (result.code, message in result.err) == (2, True), result.err


def test_a_missing_catalogue_is_refused(folder):
    folder.write({"sqlguard.toml": CONFIG.format("tsql", "../gone"), "a.sql": "SELECT 1"})
    assert "the catalogue ../gone does not exist" in folder.sqlguard("check").err


EDITS = {
    "an export": ("server.csv", "server.csv", PLAIN, PLAIN.replace("code", "title")),
    "a folder": ("ddl", "ddl/ward.sql", "CREATE TABLE ward (code int)", "CREATE TABLE ward (title int)"),
}


@pytest.mark.parametrize(("entry", "file", "before", "after"), EDITS.values(), ids=EDITS)
def test_the_hook_and_the_cache_follow_an_edit(repo, entry, file, before, after):
    scripts = {"a.sql": "SELECT w.code FROM ward w", "old.sql": "SELECT w.lost FROM ward w"}
    repo.commit({"sqlguard.toml": CONFIG.format("tsql", entry), file: before, **scripts})
    old, new = ("old.sql", 1, "unknown-column"), ("a.sql", 1, "unknown-column")
    assert repo.findings() == [old]
    repo.write({file: after})
    assert repo.findings("--staged") == []
    repo.git("add", "-A")
    assert repo.findings("--staged") == repo.findings("--staged", file) == repo.findings("--since", "HEAD") == [new]
    assert repo.findings() == repo.findings("--no-cache") == [new, old]
    repo.git("reset", "-q", "--hard")
    assert repo.findings() == [old]


def test_a_folder_outside_is_known_and_nothing_in_it_is_run_or_written(folder):
    other = {
        "../ddl/V1__a.sql": "CREATE TABLE app.ward (id int PRIMARY KEY, old int); CREATE TABLE app.gone (id int);",
        "../ddl/V2__b.sql": "ALTER TABLE app.ward DROP COLUMN old; DROP TABLE app.gone; SELECT 1 FROM a FULL JOIN b ON 1 = 1",
        "../ddl/sqlguard.toml": 'plugins = ["p.py"]',
        "../ddl/p.py": "raise SystemExit(9)",
    }
    sql = "SELECT w.id FROM app.ward w;\nSELECT w.old FROM app.ward w;\nSELECT 1 FROM app.gone;"
    folder.write(other | {"sqlguard.toml": CONFIG.format("postgres", "../ddl"), "a.sql": sql})
    assert folder.findings() == [("a.sql", 2, "unknown-column"), ("a.sql", 3, "unknown-object")]
    assert folder.data("check")["findings"][0]["related"][0]["path"] == "../ddl/V1__a.sql"
    folder.write({"../ddl/V3__c.sql": "ALTER TABLE app.ward ADD old int; CREATE VIEW app.gone AS SELECT 1 AS n"})
    assert folder.findings() == []
    assert len(list((folder.root / "../ddl").iterdir())) == 5


def test_every_command_and_format_takes_a_listed_table(folder):
    rows = OWN + "primary key,,dbo,ward,id,1,,,pk,,,,,,\nend,,,,,0,,,,,,,,,\n"
    sql = "SELECT w.idd, w.id INTO copy FROM dbo.ward w JOIN dbo.wart x ON x.id = w.id"
    folder.write({"sqlguard.toml": CONFIG.format("tsql", "../server.csv"), "../server.csv": rows, "a.sql": sql})
    questions = (
        "keys, mine, graph, order, columns a.sql, uses ward, impact ward, deps a.sql, tags, report --output page.html"
    )
    for command in [*questions.split(", "), *(f"check --format {each}" for each in ("text", "sarif", "github"))]:
        result = folder.sqlguard(*command.split())
        assert result.code == command.startswith("check"), (command, result.err)


def test_a_survey_of_repositories(folder, tmp_path):
    table = "CREATE TABLE p (id int PRIMARY KEY); CREATE TABLE c (p_id int REFERENCES p);"
    sources = {
        "ann/shop": {
            "db/tables.sql": table,
            "q.sql": "SELECT 1",
            "sqlguard.toml": 'plugins = ["p.py"]',
            "p.py": "1 / 0",
        },
        "bob/fork": {"copy.sql": table, "own.sql": "CREATE TABLE own (n int)"},
    }
    (tmp_path / "secret.sql").write_text("CREATE TABLE secret (n int)")
    for name, files in sources.items():
        repository = type(folder)(tmp_path / name, None).write(files)
        (repository.root / "link.sql").symlink_to(tmp_path / "secret.sql")
        repository.git("init", "-q")
        repository.commit()
    shop, ran = (tmp_path / "ann/shop").as_uri(), tmp_path / "ran"
    lines = [
        "# A survey",
        shop,
        f"file://ann:hunter2@{tmp_path}/gone",
        f"--upload-pack=touch {ran}",
        "",
        f"{shop}/",
        "../bob/fork",
    ]
    folder.write({"repos.txt": "\ufeff" + "\r\n".join(lines)})
    result = folder.sqlguard("schema", "--per-file", "--repos", "repos.txt", "--format", "json")
    assert (result.code, list(result.json)) == (0, ["ann/shop/db/tables.sql", "bob/fork/own.sql"])
    info = result.json["ann/shop/db/tables.sql"]["INFO"]
    head = subprocess.check_output(["git", "rev-parse", "HEAD"], cwd=tmp_path / "ann/shop", text=True).strip()
    wanted = {
        "user": "ann",
        "project": "shop",
        "url": shop,
        "filename": "tables.sql",
        "filesize": len(table),
        "commit": head,
    }
    assert {key: info[key] for key in wanted} == wanted
    assert f"[1/4] {shop}: 1 new schema in 3 SQL files" in result.err
    assert "2 of 4 repositories could not be cloned" in result.err
    assert "hunter2" not in result.err
    assert not ran.exists()
    assert folder.write({"repos.txt": "gone"}).sqlguard("schema", "--per-file", "--repos", "repos.txt").code == 2


def test_a_columns_impact_follows_an_edit_of_the_catalogue(repo):
    header = "table_schema,table_name,column_name,ordinal_position,data_type\n"
    ward, bed = "dbo,ward,ward_id,1,int\n", "dbo,bed,bed_no,1,int\n"
    query = "SELECT fee FROM dbo.ward w JOIN dbo.bed b ON b.bed_no = w.ward_id;\n"
    repo.write({"sqlguard.toml": CONFIG.format("tsql", "db.csv"), "q.sql": query})
    answers = []
    for owner in ("ward", "bed"):
        repo.write({"db.csv": f"{header}{ward}{bed}dbo,{owner},fee,2,int\n"})
        asked = ("impact", "dbo.ward.ward_id", "dbo.ward.fee" if owner == "ward" else "dbo.bed.fee", "--format", "json")
        answers.append((repo.sqlguard(*asked).out, repo.sqlguard(*asked, "--no-cache").out))
    assert all(cached == fresh and "q.sql" in fresh for cached, fresh in answers)

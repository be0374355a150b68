"""`mine`'s filters and counts, `uses`, `deps` and `columns`, from the command line."""

import csv
import io

import pytest
from question_cases import AWKWARD_NAMES, awkward, library, picked

PLACE = ("script_name", "line")
LOAD, PUBLISH, FINES, LATE = "etl/load.sql", "etl/publish.sql", "reports/fines.sql", "reports/late.sql"


@pytest.fixture
def project(folder):
    return library(folder)


@pytest.mark.parametrize(
    ("options", "places"),
    [
        ("--limit 2", [("ddl/tables.sql", 5), (LOAD, 1)]),
        ("etl --type insert", [(LOAD, 1), (LOAD, 2), (PUBLISH, 1)]),
        ("--join-type full", [(FINES, 2)]),
        ("--join-type left,FULL_OUTER_JOIN", [(LOAD, 5), (FINES, 2)]),
        ("--min-depth 2", [(LATE, 4)]),
        ("--depth 3", [(LATE, 4)]),
        ("reports --max-depth 1", [(FINES, 2), (LATE, 5)]),
        ("reports --sort depth", [(LATE, 4), (FINES, 2), (LATE, 5)]),
        ("--cross-schema", [(FINES, 2)]),
        ("--table pay.*", [(FINES, 2)]),
        ("--table often", [(LATE, 4)]),
        ("--table #out --type join", [(LOAD, 4), (LOAD, 5)]),
        ("--table LIB.Member --type join", [(LOAD, 4), (LATE, 4), (LATE, 5)]),
        ("--join-type anti", []),
    ],
)
def test_mine_filters(project, options, places):
    assert picked(project.data("mine", *options.split())["relationships"], *PLACE) == places


@pytest.mark.parametrize(
    ("options", "counts"),
    [
        ("--count script --limit 2", [(LOAD, 4), (LATE, 2)]),
        ("--count target --type join --limit 2", [("lib.member", 2), ("lib.book", 1)]),
        ("--count source reports", [("lib.borrower", 2), ("lib.loan", 1)]),
        ("--count table --limit 1", [("#out", 4)]),
        ("--count type --type join", [("INNER JOIN", 3), ("FULL OUTER JOIN", 1), ("LEFT JOIN", 1)]),
    ],
)
def test_mine_counts(project, options, counts):
    assert picked(project.data("mine", *options.split())["counts"], "name", "count") == counts


def test_subqueries_are_not_counted_as_one_table(folder):
    folder.write({"a.sql": "SELECT 1 FROM t JOIN (SELECT 1 AS i) s ON s.i = t.i"})
    assert picked(folder.data("mine", "--count", "table")["counts"], "name") == ["t"]


def test_mine_gives_a_row_for_each_key_pair(project):
    assert project.sqlguard("mine", FINES, "--pairs", "--format", "csv").out.splitlines() == [
        "script_name,line,column,join_type,source_table,target_table,left_key,right_key,left_sources,right_sources",
        "reports/fines.sql,2,1,FULL OUTER JOIN,lib.loan,pay.fine,loan_id,loan_id,lib.loan.loan_id,pay.fine.loan_id",
        "reports/fines.sql,2,1,FULL OUTER JOIN,lib.loan,pay.fine,member_id,member_id,lib.loan.member_id,pay.fine.member_id",
    ]


def test_a_table_gives_places_from_the_working_folder(project, monkeypatch):
    monkeypatch.chdir(project.root / "etl")
    assert project.sqlguard("mine", "--join-type", "left").out.splitlines() == [
        "WHERE       RELATIONSHIP  SOURCE  TARGET    DEPTH  KEYS",
        "load.sql:5  LEFT JOIN     #out    lib.book  1      lib.loan.book_id = lib.book.book_id",
    ]


def test_uses_of_a_table_include_those_through_views_and_synonyms(project):
    assert picked(project.data("uses", "member")["uses"], *PLACE, "role", "operation", "side", "via") == [
        ("ddl/tables.sql", 1, "defines", "table", None, None),
        ("ddl/tables.sql", 5, "reads", "select", "source", None),
        (LOAD, 4, "reads", "select", "target", None),
        (LOAD, 6, "writes", "update", "target", "lib.reader"),
        (LATE, 3, "reads", "select", "source", "lib.borrower"),
        (LATE, 5, "reads", "select", "target", None),
    ]
    assert picked(project.data("uses", "lib.member", "--role", "writes")["uses"], *PLACE) == [(LOAD, 6)]
    assert picked(project.data("uses", "#out")["uses"], "line", "role") == [(1, "writes"), (3, "reads")]


def test_uses_of_a_column_follow_it_under_other_names(project):
    assert picked(project.data("uses", "loan.member_id")["uses"], *PLACE, "operation") == [
        ("ddl/tables.sql", 3, "table"),
        (LOAD, 1, "select"),
        (LOAD, 4, "join"),
        (FINES, 2, "join"),
        (LATE, 1, "select *"),
        (LATE, 2, "group by"),
        (LATE, 2, "select"),
        (LATE, 4, "join"),
    ]
    assert picked(project.data("uses", "mart.lending.person")["uses"], *PLACE, "role") == [
        (LOAD, 2, "writes"),
        (PUBLISH, 1, "reads"),
    ]


def test_a_use_that_may_be_of_another_table_says_so(folder):
    folder.write(
        {
            "a.sql": "SELECT price FROM s.a JOIN s.b ON a.i = b.i;\nSELECT a.price FROM s.a;\nSELECT 1 FROM a;\nSELECT 1 FROM other.a"
        }
    )
    assert picked(folder.data("uses", "s.a.price")["uses"], "line", "certain") == [(1, False), (2, True)]
    assert picked(folder.data("uses", "s.a")["uses"], "line", "certain") == [(1, True), (2, True), (3, False)]


def test_a_name_with_a_placeholder_is_asked_for_as_it_is_printed(folder):
    folder.write({"a.sql": "SELECT TOP 1 x FROM [$(Db)].dbo.t"})
    assert picked(folder.data("uses", "$(Db).dbo.t.x")["uses"], "table", "column_name") == [("$(Db).dbo.t", "x")]


def test_uses_knows_dbt_models(folder):
    folder.write(
        {"dbt_project.yml": "name: p", "models/a.sql": "select 1 as x", "models/b.sql": "select x from {{ ref('a') }}"}
    )
    assert picked(folder.data("uses", "a.x")["uses"], "script_name", "role") == [
        ("models/a.sql", "writes"),
        ("models/b.sql", "reads"),
    ]


@pytest.mark.parametrize("script", [LOAD, "load.sql"])
def test_deps_leave_out_temp_tables(project, script):
    assert picked(project.data("deps", script)["deps"], "role", "table", "line") == [
        ("reads", "lib.book", 5),
        ("reads", "lib.loan", 1),
        ("reads", "lib.member", 4),
        ("writes", "lib.reader", 6),
        ("writes", "mart.lending", 2),
    ]


def test_columns_prints_every_part_or_one(project):
    everything = project.data("columns", LOAD)
    assert list(everything) == ["columns", "outputs", "aliases", "comparisons", "filters", "gaps"]
    assert ("mart.lending", "person", ["lib.member.name"]) in picked(everything["outputs"], "target", "name", "sources")
    assert "\nFilters\n" in project.sqlguard("columns", LOAD).out
    assert project.sqlguard("columns", LOAD, "--alias", "o").out.splitlines() == [
        "WHERE           ALIAS  COLUMN   SOURCES             TYPE",
        "etl/load.sql:3  o      who      lib.loan.member_id  int null",
        "etl/load.sql:3  o      book_id  lib.loan.book_id    int null",
    ]


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("uses lib.membr", "unknown table 'lib.membr' (did you mean 'lib.member'?)"),
        ("uses lon", "did you mean 'lib.loan'?"),
        ("uses lib.member.nme", "unknown column 'nme' (did you mean 'name'?)"),
        ("uses .", "unknown table"),
        ("deps laod.sql", "unknown script 'laod.sql' (did you mean 'etl/load.sql'?)"),
        ("deps sqlguard.toml", "sqlguard.toml"),
        ("columns etl/load.sql --alias zz", "unknown alias 'zz'"),
        ("columns etl/load.sql --format csv --show filters --show outputs", "one part"),
        ("mine --table bok", "did you mean 'lib.book'?"),
        ("mine --join-type lft", "did you mean 'left'?"),
        ("mine --type select", "unknown type 'select'"),
        ("mine --depth 0", "above 0"),
        ("mine --depth 1 --min-depth 1", "--depth cannot"),
        ("mine --pairs --count table", "not allowed with"),
        ("graph --around lon", "did you mean 'lib.loan'?"),
        ("graph --hops 2", "--hops needs --around"),
        ("report", "--output"),
        ("report --output etl", "etl: Is a directory"),
    ],
)
def test_a_bad_question_gets_one_line(project, command, cause):
    result = project.sqlguard(*command.split())
    assert (result.code, result.out, result.err.count("\n")) == (2, "", 1)
    assert cause in result.err


@pytest.mark.parametrize("command", ["uses t", "deps a.sql", "columns a.sql", "graph", "mine --count table"])
def test_gaps_are_listed_and_do_not_fail(folder, command):
    folder.write({"a.sql": "SELECT 1 FROM t;\nSELECT 1 FROM t JOIN u ON = =;"})
    result = folder.sqlguard(*command.split())
    assert (result.code, "a.sql:2 was not analysed" in result.err) == (0, True)
    assert picked(folder.data(*command.split())["gaps"], "line") == [2]


def test_awkward_names_stay_text_in_a_terminal_and_csv(folder):
    awkward(folder)
    for command in (
        ["mine"],
        ["mine", "--pairs"],
        ["mine", "--count", "table"],
        ["uses", "*"],
        ["deps", "."],
        ["columns", "."],
    ):
        assert all(name in folder.sqlguard(*command).out for name in AWKWARD_NAMES)
        cells = {
            cell for row in csv.reader(io.StringIO(folder.sqlguard(*command, "--format", "csv").out)) for cell in row
        }
        assert {*AWKWARD_NAMES, "'=1+2"} - cells == {"=1+2"}
    for name in AWKWARD_NAMES:
        assert name in picked(folder.data("uses", name)["uses"], "table")


def test_workers_give_the_same_answers(folder):
    statements = "".join(
        f"INSERT INTO m.t{n} SELECT 1 FROM a.t{n} x JOIN b.t{n % 7} y ON y.i = x.i;\n" for n in range(260)
    )
    folder.write({f"{n}.sql": statements for n in range(8)})
    for command in (["mine", "--format", "json"], ["report", "--output", "-"]):
        alone, shared = (folder.spawn(*command, "--jobs", jobs, env={"PYTHONHASHSEED": jobs}) for jobs in "12")
        assert (alone.code, "m.t259" in alone.out, alone.out == shared.out) == (0, True, True)

"""`graph`, judged by Graphviz and Mermaid themselves."""

import re
import shutil
import subprocess
from xml.etree import ElementTree

import pytest
from outside_tools import browser_page, mermaid_script
from question_cases import AWKWARD_NAMES, awkward, library, picked


def edges(folder, *options):
    return picked(folder.data("graph", *options)["edges"], "source", "target")


def test_joins_are_between_stored_tables(folder):
    assert picked(library(folder).data("graph")["edges"], "source", "target", "labels", "script_name", "line") == [
        ("lib.borrower", "lib.loan", ["who = member_id"], "reports/late.sql", 4),
        ("lib.borrower", "lib.member", ["who = member_id"], "reports/late.sql", 5),
        ("lib.loan", "lib.book", ["book_id"], "etl/load.sql", 5),
        ("lib.loan", "lib.member", ["member_id"], "etl/load.sql", 4),
        ("lib.loan", "pay.fine", ["loan_id, member_id"], "reports/fines.sql", 2),
    ]


def test_spellings_and_directions_of_one_join_are_one_edge(folder):
    folder.write({"a.sql": "SELECT 1 FROM s.a JOIN s.b ON a.x = b.y; SELECT 1 FROM db.S.B JOIN s.a ON a.X = b.y"})
    assert picked(folder.data("graph")["edges"], "source", "target", "labels", "count") == [
        ("db.S.a", "db.S.B", ["x = y"], 2)
    ]


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ("--around fine", [("lib.loan", "pay.fine")]),
        (
            "--around book --hops 2",
            [
                ("lib.borrower", "lib.loan"),
                ("lib.loan", "lib.book"),
                ("lib.loan", "lib.member"),
                ("lib.loan", "pay.fine"),
            ],
        ),
        ("--kind flow --around loan", [("lib.loan", "mart.lending")]),
        ("--kind flow --around loan --hops 9", [("lib.loan", "mart.lending"), ("mart.lending", "export.people")]),
        (
            "--kind flow --around member",
            [("lib.member", "lib.borrower"), ("lib.member", "lib.reader"), ("lib.member", "mart.lending")],
        ),
    ],
)
def test_around_a_table(folder, options, expected):
    assert edges(library(folder), *options.split()) == expected


def test_a_cached_graph_follows_edits(folder):
    folder.write({"a.sql": "SELECT 1 FROM a JOIN b ON a.i = b.i"})
    assert edges(folder) == edges(folder) == [("a", "b")]
    assert edges(folder.write({"sqlguard.toml": 'default-schema = "s"'})) == [("s.a", "s.b")]
    assert edges(folder.write({"a.sql": "SELECT 1 FROM a JOIN cc ON a.i = cc.i"})) == [("s.a", "s.cc")]


def test_a_graph_too_large_for_mermaid_says_so(folder):
    folder.write({"a.sql": "".join(f"SELECT 1 FROM a JOIN t{n} t ON t.i = a.i;" for n in range(501))})
    assert "501 edges are more than Mermaid draws" in folder.sqlguard("graph").err


@pytest.mark.parametrize("kind", ["join", "flow"])
def test_graphviz_draws_awkward_names_as_they_are(folder, need, kind):
    dot = need(shutil.which("dot"), "Graphviz")
    source = awkward(folder).sqlguard("graph", "--format", "dot", "--kind", kind, "--around", "hub").out
    drawn = subprocess.run([dot, "-Tsvg"], input=source, capture_output=True, encoding="utf-8", check=True)
    texts = {node.text for node in ElementTree.fromstring(drawn.stdout).iterfind(".//{*}text")}
    assert (texts - {"insert"}, drawn.stderr) == ({*AWKWARD_NAMES, "hub"}, "")


@pytest.mark.parametrize("kind", ["join", "flow"])
def test_mermaid_draws_awkward_names_as_they_are(folder, need, kind):
    script = mermaid_script(need)
    source = awkward(folder).sqlguard("graph", "--kind", kind, "--around", "hub").out
    with browser_page(need) as page:
        page.add_script_tag(path=script)
        page.evaluate("async text => { document.body.innerHTML = (await mermaid.render('g', text)).svg }", source)
        lines = "label => [...label.querySelectorAll('text, tspan')].filter(line => !line.children.length)"
        labels = page.locator("g.node, g.edgeLabel").all()
        drawn = [each.evaluate(f"{lines}.map(line => line.textContent)") for each in labels]
    # A long label is wrapped, which drops a space at the break.
    names = [*AWKWARD_NAMES, "hub"]
    patterns = [" ?".join(map(re.escape, lines)) for lines in drawn]
    texts = {next((name for name in names if re.fullmatch(pattern, name)), pattern) for pattern in patterns}
    assert texts - {"insert"} == set(names)

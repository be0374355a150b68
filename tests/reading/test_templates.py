"""Rendering: that it agrees with Jinja, stays inside its limits, and is cached under all that it depends on."""

import os
import random

import jinja2
import pytest

from sqlguard.model import limits
from sqlguard.model.templates import Library
from sqlguard.reading.excerpt import Holes
from sqlguard.reading.templates import jinja

PROJECT = {"dbt_project.yml": "name: p", "models/people.sql": "select 1 as id, 2 as name"}
PEOPLE = "{{ ref('people') }}"

EXPRESSIONS = """
n + 2 * n ** 2 // 3 - 1 ; n / 2 ; -n % 3 ; word ~ n ; word * 2 ; words + ['z'] ; words[1:] ; word[::-1] ; words[-1]
words[9] ; pairs.a ; pairs['b'] ; pairs.z ; pairs.get('z', n) ; pairs.items() | list ; pairs | dictsort(reverse=true)
word | upper | replace('A', 'b') ; words | join('|') ; words | map('upper') | list ; words | length ; words | first
words | sort | last ; words | unique | list ; words | reject('equalto', 'b') | list ; words | select('in', 'ab') | list
rows | map(attribute='k') | list ; rows | selectattr('v', 'gt', 1) | list ; rows | sort(attribute='v') ; rows | sum('v')
rows | rejectattr('v') | list ; rows | groupby('k') | map('first') | list ; words | batch(2) | list ; pairs | tojson
pairs.z | default('d') ; '' | default('d', true) ; '%s-%d' | format(word, n) ; '%s!' % word ; '{}{x}'.format(n, x=word)
word.split('a') ; word.strip('a').title() ; '-'.join(words) ; word.startswith(('b', 'a')) ; ' a ' | trim ; '7' | int + 1
n if n > 1 else word ; word if n > 9 ; n and word ; n or word ; not words ; 0 < n < 3 ; 'a' in word ; n not in [1, 2]
word is string ; words is iterable ; pairs is mapping ; n is odd ; n is none ; pairs.z is defined ; n is divisibleby 2
range(n) | list ; dict(a=n) ; (n, word) ; twice(word) ; twice(n, by='+') ; words | max ; words | reverse | list ; none
"""
BLOCKS = [
    "{{% if {0} %}}{2}{{% elif {1} -%}} {3} {{%- else %}}no{{% endif %}}",
    "{{% for word in words if word != 'b' %}}{{{{ loop.index }}}}{2}{{{{ ',' if not loop.last }}}}{{% endfor %}}",
    "{{% for k, n in pairs.items() %}}{2}{{% if k == 'a' %}}{{% continue %}}{{% endif %}}{3}{{% endfor %}}",
    "{{% for x in [] %}}{2}{{% else %}}{3}{{% endfor %}}",
    "{{% for x in words %}}{{% set n = 7 %}}{2}{{% break %}}{{% endfor %}}{{{{ n }}}}",
    "{{% set kept %}} {2} {{% endset %}}{{{{- kept | trim -}}}} {3}",
    "{{% set ns = namespace(x=0) %}}{{% for w in words %}}{{% set ns.x = ns.x + 1 %}}{{% endfor %}}{{{{ ns.x }}}}{2}",
    "{{% do words.append('q') %}}{2}{{% do words.pop() %}}",
    "{{% with n = 5 %}}{2}{{% endwith %}} {{#- note -#}} {3}",
    "{{% for x in [1, [2, [3]]] recursive %}}{{{{ x if x is number else loop(x) }}}}{{% endfor %}}{2}",
    "{{% filter upper %}}{2}{{% endfilter %}}",
    "{{% call(n) wrap() %}}{2}{{% endcall %}}",
]
PRELUDE = """{% set n = 2 %}{% set word = 'banana' %}{% set words = ['c', 'b', 'a', 'b'] %}
{% set pairs = {'a': 1, 'b': 2} %}{% set rows = [{'k': 'x', 'v': 2}, {'k': 'y', 'v': 0}] %}
{% macro twice(x, by='*') %}{{ x }}{{ by }}{{ x }}{% endmacro %}{% macro wrap() %}({{ caller(3) }}){% endmacro %}."""


def test_what_is_known_renders_as_in_jinja():
    expressions = [each.strip() for line in EXPRESSIONS.strip().split("\n") for each in line.split(" ; ")]
    chance, real = random.Random(17), jinja2.Environment(extensions=["jinja2.ext.do", "jinja2.ext.loopcontrols"])

    def body(depth):
        if not depth:
            return f" {{{{ {chance.choice(expressions)} }}}} "
        return chance.choice(BLOCKS).format(*chance.sample(expressions[:20], 2), body(depth - 1), body(depth - 1))

    for text in [*(f"{{{{ {each} }}}}" for each in expressions), *(body(2) for _ in range(150))]:
        template = PRELUDE + text
        variants = jinja.render(template, template, Holes(), Library()).variants
        assert [each.text for each in variants] == [real.from_string(template).render()], text


def reasons(folder):
    return [(f["line"], f["message"]) for f in folder.data("check")["findings"]]


ESCAPES = [
    "''.__class__.__mro__[1].__subclasses__()",
    "cycler.__init__.__globals__.os.mkdir('ran')",
    "ref.__globals__['__builtins__'].open('ran', 'w')",
    "ref.call.__self__",
    "ref('people').table.__class__",
    "'{0.__class__}'.format(ref)",
    "'{0.call.__self__}'.format(ref)",
    "'{a.__class__}'.format_map({'a': 1})",
    "('{0.__class__}' | safe).format(1)",
    "'' | attr('__class__')",
    "[ref] | map(attribute='call') | list",
    "[ref] | join(attribute='call')",
    "[''] | sort(attribute='__class__') | groupby('__class__')",
    "[ref, adapter.dispatch, words.append] | string",
    "modules.os.mkdir('ran')",
    "env_var('SQLGUARD_TEST_SECRET')",
    "env_var('SQLGUARD_TEST_SECRET', 'default')",
]


@pytest.mark.parametrize("escape", ESCAPES)
def test_a_template_reaches_no_python_object_and_no_environment(folder, monkeypatch, escape):
    monkeypatch.setenv("SQLGUARD_TEST_SECRET", "hunter2")
    model = f'{{% set words = [] %}}select 1 from "t {{{{ {escape} }}}}"'
    shown = " ".join(folder.write(PROJECT | {"models/a.sql": model}).mine(dialect="postgres").reads)
    assert shown
    assert not any(sign in shown for sign in ("hunter2", "<class", "object at", "<bound", "<function", "<built-in"))
    assert not (folder.root / "ran").exists()


def test_no_file_outside_the_project_is_included(folder, tmp_path_factory):
    outside = tmp_path_factory.mktemp("outside") / "secret.j2"
    outside.write_text("secret_table")
    (folder.root / "link.j2").symlink_to(outside)
    names = [outside, os.path.relpath(outside, folder.root), "link.j2", "notes.txt"]
    folder.write({"notes.txt": "secret_table"})
    mined = folder.mine("".join(f"SELECT 1 FROM {{% include '{name}' %}};\n" for name in names))
    assert "secret_table" not in mined.reads
    assert [gap["reason"] for gap in mined.gaps] == [f"the included file {name} is not found" for name in names]


def test_no_macro_outside_the_project_is_run(folder, tmp_path_factory):
    outside = tmp_path_factory.mktemp("outside")
    (outside / "m.sql").write_text("{% macro m() %}secret_table{% endmacro %}")
    settings = f"name: p\nmacro-paths: ['{os.path.relpath(outside, folder.root)}', macros]"
    folder.write({"dbt_project.yml": settings, "models/a.sql": "select 1 from {{ m() }}"})
    (folder.root / "macros").mkdir()
    (folder.root / "macros/m.sql").symlink_to(outside / "m.sql")
    assert "secret_table" not in folder.mine().reads


DOUBLING = "{% set ns = namespace(x=START) %}{% for i in range(99) %}{% set ns.x = STEP %}{% endfor %}{{ ns.x }}"
BOMBS = {
    "loops": "{% for a in range(999) %}{% for b in range(999) %}{% for c in range(999) %}{% endfor %}{% endfor %}{% endfor %}",
    "range": "{{ range(10 ** 12) }}",
    "recursion": "{% macro f() %}{{ f() }}{{ f() }}{% endmacro %}{{ f() }}",
    "output": "{% for a in range(99999) %}" + "x" * 999 + "{% endfor %}",
    "repetition": "{{ 'x' * 10 ** 12 }}",
    "power": "{{ 9 ** (9 ** 9) }}",
    "padding": "{{ 'x'.zfill(10 ** 12) }}",
    "field": "{{ '%99999999999s' % 'x' }}",
    "replace": "{{ ('x' * 99999).replace('x', 'y' * 99999) }}",
    "join": "{{ range(50000) | join('y' * 99999) }}",
    "join method": "{{ ('y' * 99999).join('x' * 50000) }}",
    "doubled text": DOUBLING.replace("START", "'x'").replace("STEP", "ns.x ~ ns.x"),
    "doubled list": DOUBLING.replace("START", "[1]").replace("STEP", "ns.x + ns.x"),
    "nested lists": DOUBLING.replace("START", "[1]").replace("STEP", "[ns.x, ns.x]"),
    "squared number": DOUBLING.replace("START", "9").replace("STEP", "ns.x * ns.x"),
    "doubled by a built-in": DOUBLING.replace("START", "'x'").replace("STEP", "dbt.concat([ns.x, ns.x])"),
    "a list in itself": "{% set a = [] %}{% do a.append(a) %}{{ a }}",
    "a variable in itself": "{{ var('loop') }}",
    "a file in itself": "{% include 'self.j2' %}",
}


@pytest.mark.parametrize("bomb", BOMBS.values(), ids=BOMBS)
def test_past_a_limit_is_a_gap_and_the_rest_is_checked(folder, monkeypatch, bomb):
    monkeypatch.setattr(limits, "TEMPLATE_STEPS", 100_000)
    files = {"dbt_project.yml": "name: p\nvars: {loop: \"{{ var('loop') }}\"}", "self.j2": "{% include 'self.j2' %}"}
    folder.write(PROJECT | files | {"models/a.sql": f"select 1 + {bomb} as n,\nphone from {PEOPLE}"})
    found = reasons(folder)
    assert {line for line, message in found if "the template is over the limit of" in message} == {1}
    assert "people" in folder.mine().reads


def test_too_many_branches_are_a_gap(folder):
    arms = "".join(f"{{% elif x == {n} %}} c{n}" for n in range(limits.TEMPLATE_VARIANTS))
    mined = folder.mine(f"SELECT {{% if x == 'a' %}} a {arms} {{% endif %}} FROM t")
    assert [gap["reason"] for gap in mined.gaps] == ["the template needs over 64 renderings to take every branch"]


def test_a_finding_in_a_macros_sql_cites_the_macros_line(folder):
    macro = "{# Columns. #}\n{% macro listed() %}\n  id,\n  nmae\n{% endmacro %}"
    folder.write(PROJECT | {"macros/m.sql": macro, "models/a.sql": f"select\n  {{{{ listed() }}}}\nfrom {PEOPLE}"})
    (finding,) = folder.data("check")["findings"]
    assert (finding["path"], finding["line"], finding["column"]) == ("models/a.sql", 2, 3)
    assert (finding["related"][0]["path"], finding["related"][0]["line"]) == ("macros/m.sql", 4)
    assert not finding.get("replacement")


CALLER = {"models/a.sql": f"select {{{{ column() }}}} from {PEOPLE}"}
MACRO = "{% macro column() %}BODY{% endmacro %}"
EDITS = {
    "a macro": (CALLER | {"macros/m.sql": MACRO.replace("BODY", "id")}, {"macros/m.sql": MACRO.replace("BODY", "age")}),
    "a macro that a macro calls": (
        CALLER
        | {
            "macros/m.sql": MACRO.replace("BODY", "{{ inner() }}"),
            "macros/n.sql": "{% macro inner() %}id{% endmacro %}",
        },
        {"macros/n.sql": "{% macro inner() %}age{% endmacro %}"},
    ),
    "a new implementation": (
        CALLER | {"macros/m.sql": MACRO.replace("BODY", "{{ dbt.length('id') }}")},
        {"macros/n.sql": "{% macro default__length(x) %}age{% endmacro %}"},
    ),
    "a variable": (
        {"models/a.sql": f"select {{{{ var('c', 'id') }}}} from {PEOPLE}"},
        {"dbt_project.yml": "name: p\nvars: {c: age}"},
    ),
    "a variable of the config": (
        {"models/a.sql": f"select {{{{ var('c', 'id') }}}} from {PEOPLE}"},
        {"sqlguard.toml": '[variables]\nc = "age"'},
    ),
    "an included file": (
        {"models/a.sql": f"select {{% include 'c.j2' %}} from {PEOPLE}", "models/c.j2": "id"},
        {"models/c.j2": "age"},
    ),
    "the columns behind a star": (
        {
            "models/b.sql": f"select {{{{ dbt_utils.star(ref('people'), prefix='p_') }}}} from {PEOPLE}",
            "models/a.sql": "select p_name from {{ ref('b') }}",
        },
        {"models/people.sql": "select 1 as id"},
    ),
    "a seed": (
        {"models/a.sql": "select town from {{ ref('towns') }}", "seeds/towns.csv": "town\n"},
        {"seeds/towns.csv": "city\n"},
    ),
}


@pytest.mark.parametrize(("files", "edit"), EDITS.values(), ids=EDITS)
def test_an_edit_checks_the_models_that_depend_on_it(folder, files, edit):
    folder.git("init", "-q")
    folder.commit(PROJECT | files)
    assert folder.findings() == []
    folder.write(edit).git("add", "-A")
    expected = [("models/a.sql", 1, "unknown-column")]
    assert folder.findings("--staged") == expected
    assert folder.findings() == folder.findings("--no-cache") == expected
    folder.git("reset", "-q", "--hard")
    assert folder.findings() == []


def test_an_edit_of_a_macro_renders_only_its_callers_again(folder, monkeypatch):
    from sqlguard.mining import miner

    folder.write(PROJECT | CALLER | {"macros/m.sql": MACRO.replace("BODY", "id")}).findings()
    mined, mine = [], miner.mine
    monkeypatch.setattr(miner, "mine", lambda data, *rest: mined.append(data.decode()) or mine(data, *rest))
    folder.write({"macros/m.sql": MACRO.replace("BODY", "name")}).findings()
    assert sorted(mined) == sorted([CALLER["models/a.sql"], MACRO.replace("BODY", "name")])

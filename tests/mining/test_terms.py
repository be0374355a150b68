"""The table of terms that mining keeps for each expression."""

import pytest

from sqlguard.mining.miner import mine
from sqlguard.model.expressions import TermKind
from sqlguard.model.facts import Settings


def value_of(sql, dialect):
    facts = mine(sql.encode(), Settings(dialect=dialect))
    assert facts.gaps == ()
    return facts.queries[0].outputs[-1].value


def spelled(expression):
    term = expression.term
    if term.kind == TermKind.LITERAL:
        return f"{term.name}:{term.text}"
    if term.kind in (TermKind.COLUMN, TermKind.PARAMETER):
        return str(term.column or term.name)
    head = {TermKind.CAST: f"as {term.name}", TermKind.OPERATOR: f"[{term.name}]", TermKind.CALL: term.name}
    return f"{head.get(term.kind, term.kind.name)}({', '.join(map(spelled, expression.operands))})"


@pytest.mark.parametrize(
    ("dialect", "sql", "terms"),
    [
        ("tsql", "t.a", "t.a"),
        ("tsql", "(a + 1.5) * -@Rate", "[*]([+](a, number:1.5), [-](@Rate))"),
        ("tsql", "ISNULL(a, N'x')", "isnull(a, national:x)"),
        ("tsql", "DATEDIFF(day, a, '2020-01-01')", "datediff(keyword:DAY, a, string:2020-01-01)"),
        ("tsql", "CHARINDEX('a', b)", "charindex(string:a, b)"),
        ("tsql", "YEAR(a)", "year(a)"),
        ("tsql", "CONVERT(varchar(10), a, 120)", "as varchar(10)(a, number:120)"),
        ("tsql", "TRY_CAST(a AS nvarchar(max))", "as nvarchar(max)(a)"),
        ("tsql", "dbo.Rate(a, NULL)", "dbo.rate(a, null:)"),
        ("tsql", "doc.value('x', 'int')", "doc.value(doc, string:x, string:int)"),
        ("tsql", "COUNT(*) + COUNT(DISTINCT a)", "[+](count(keyword:*), count([distinct](a)))"),
        ("postgres", "a::numeric(5, 2)[]", "as decimal(5,2)[](a)"),
        ("postgres", "a::app.mood", "as app.mood(a)"),
        ("postgres", "now() - current_date", "[-](now(), current_date())"),
        ("postgres", "substr(trim(a), 1) || 'x'", "[||](substr(trim(a), number:1), string:x)"),
        ("postgres", "string_agg(a, ',')", "string_agg(a, string:,)"),
        ("postgres", "CASE a WHEN 1 THEN true ELSE b END", "CASE(a, [when](number:1, boolean:true), b)"),
        ("postgres", "a IS NOT NULL AND b NOT LIKE 'x'", "[and]([is not](a, null:), [not like](b, string:x))"),
        ("postgres", "a IN (SELECT 1) OR (SELECT true)", "[or]([in](a, SUBQUERY()), SUBQUERY())"),
        (
            "postgres",
            "sum(a) FILTER (WHERE b) OVER (PARTITION BY c ORDER BY d)",
            "[over]([filter](sum(a), b), c, [order by](d))",
        ),
        ("postgres", "a -|- b", "UNKNOWN(a, b)"),
    ],
)
def test_an_expression_keeps_what_was_written(dialect, sql, terms):
    assert spelled(value_of(f"SELECT {sql} FROM t", dialect).expression) == terms


def test_a_term_has_the_place_of_its_token():
    sql = "SELECT Coalesce(t.cost, 'none', app.f(12)) FROM t"
    terms = value_of(sql, "postgres").terms
    assert [sql[term.start : term.end] for term in terms] == ["cost", "'none'", "12", "app.f", "Coalesce"]


def test_a_call_says_whether_it_aggregates():
    terms = value_of("SELECT lower(max(a)) || app.f(b) FROM t", "postgres").terms
    calls = {term.name: term.aggregates for term in terms if term.kind == TermKind.CALL}
    assert calls == {"max": True, "lower": False, "app.f": None}


def test_a_long_literal_is_cut_and_keeps_its_length():
    [term] = value_of(f"SELECT '{'x' * 900}'", "postgres").terms
    assert (len(term.text), term.length) == (200, 900)


def test_a_seed_row_keeps_its_literals():
    facts = mine(b"INSERT INTO t VALUES (-1, N'ab')", Settings(dialect="tsql"))
    assert [spelled(output.value.expression) for output in facts.queries[0].outputs] == ["[-](number:1)", "national:ab"]


def test_a_long_chain_takes_no_recursion(folder):
    chain = " + ".join(["s.cost"] * 25_000)
    sql = f"SELECT {chain}, count(*) FROM ward w LEFT JOIN stay s ON s.ward_id = w.id WHERE {chain} = NULL"
    found = folder.write({"a.sql": sql}).findings("--dialect", "postgres")
    assert {rule for *_, rule in found} == {"constant-predicate", "nullified-outer-join", "ungrouped-column"}


def test_the_cast_of_a_placeholder_is_one_column():
    facts = mine(b"SELECT :meta::jsonb FROM t", Settings(dialect="postgres"))
    assert [output.name for output in facts.queries[0].outputs] == [""]

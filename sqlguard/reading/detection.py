"""Guess a file's dialect from its own text."""

import re
from itertools import compress
from typing import NamedTuple

# Each row counts once, with its weight, for each dialect that it names. Signs are plain substrings of
# the code in lower case with single spaces, since those are found far faster than patterns.
# `^word` is a word that starts a line.
_SIGNS = (
    ("tsql", 6, "^go|^:setvar|(nolock|set nocount|tempdb.|@@rowcount|sp_executesql|object_id("),
    ("tsql", 5, "into #|from #|join #|table #|update #|declare @|exec(|exec (|exec sp_|exec dbo.|exec @"),
    ("tsql", 4, " dbo.|.dbo.|dbo].|].[|select top |select top(|distinct top |cross apply|outer apply|varchar(max"),
    ("tsql", 3, "from [|join [|into [|table [|update [| as [|begin try|begin tran "),
    ("tsql", 2, "getdate()|isnull(|identity(|convert(varchar|convert(date|convert(int|datetime2|^print|nvarchar"),
    ("postgres", 8, "plpgsql|search_path|pg_catalog|^\\|from stdin|@extschema@"),
    ("postgres", 4, " serial |serial,| bigserial| jsonb|::regclass|owner to|create extension|distinct on|do $"),
    ("postgres", 2, "on conflict|generate_series|timestamptz| returning |time zone| bytea|#>|$$|$body$|$function$"),
    ("postgres snowflake redshift", 2, "::| ilike "),
    ("redshift", 7, "distkey|sortkey|diststyle|iam_role|unload (|unload("),
    ("mysql", 6, "^delimiter|/*!|engine=|engine = innodb|auto_increment|on duplicate key"),
    ("mysql", 5, "insert ignore|foreign_key_checks|lock tables| infile |charset=|straight_join"),
    ("mysql", 3, " unsigned| int(| tinyint(|group_concat|mediumtext|longtext|replace into|set names "),
    ("mysql bigquery databricks", 3, "`"),
    ("mysql", 5, "@a:="),
    ("mysql bigquery", 3, "^#"),
    ("mysql bigquery snowflake", 1, "ifnull("),
    ("bigquery", 6, "`a.b`| int64| float64|safe_cast|safe_divide|#standardsql"),
    ("bigquery", 12, "#legacysql"),
    (
        "bigquery",
        3,
        "datetime_diff(|datetime_add(|datetime_sub(|timestamp_diff(|timestamp_sub(|* except|generate_array",
    ),
    ("oracle", 6, "varchar2|^/|(+)|dbms_|package body|whenever sqlerror|pls_integer"),
    ("oracle", 3, 'sysdate|from dual| rownum |^prompt|^spool| &&|"&&| nologging| clob'),
    ("oracle snowflake", 2, "nvl(| number(|execute immediate|decode("),
    (
        "snowflake",
        6,
        "lateral flatten|timestamp_ntz|timestamp_ltz|use warehouse|use role|use schema|copy into|javascript",
    ),
    (
        "snowflake",
        3,
        " iff(|(iff(| variant|identifier(| transient |swap with|sql as $$|execute as caller|try_to_|immediate $$",
    ),
    ("snowflake", 4, "::number|::variant|::timestamp_|object_construct|array_construct|to_varchar(|zeroifnull(|div0("),
    ("snowflake databricks", 2, "::string|parse_json("),
    ("tsql snowflake redshift databricks", 1, "dateadd(|datediff("),
    ("oracle snowflake redshift", 1, "listagg("),
    ("snowflake bigquery databricks", 1, " qualify |or replace table|or replace temp"),
    ("databricks", 9, "databricks notebook source|-- command -----"),
    ("databricks", 5, "using delta|using parquet|zorder |create widget|global_temp.|^%sql"),
    ("hive databricks", 4, "lateral view|insert overwrite|tblproperties|partitioned by"),
    ("hive", 4, "stored as|row format|set hive.|hivevar:|hiveconf:"),
    ("sqlite", 6, "without rowid|key autoincrement"),
    ("sqlite", 5, "^pragma|insert or replace|insert or ignore|^."),
    ("duckdb", 6, "read_csv|read_parquet|read_json|duckdb_|* exclude"),
)
# A sign's longest word is looked for first, among the distinct words, which are far shorter than the text.
_ROWS = [
    (dialects.split(), weight, signs.split("|"), [max(sign.split(), key=len) for sign in signs.split("|")])
    for dialects, weight, signs in _SIGNS
]

# Tried in turn when a file has no clear signs, and the likeliest dialect leaves gaps.
_COMMON = ("ansi", "tsql", "postgres", "mysql", "snowflake", "bigquery", "oracle", "databricks")
_NOT_CODE = re.compile(
    r"--(?! command -| databricks)[^\n]*|/\*(?!!)(?s:.*?)(?:\*/|\Z)|'[^'\n]*'"
    r"|\{#(?s:.*?)(?:#\}|\Z)|\{\{[^{}]*\}\}| (?<=\n# )[^\n]*"
)
_LINE_START = re.compile(
    r"\n[ \t]*+(go(?=\s*\n)|/(?=\s*\n)|:setvar|\\|#(?=\s)|%sql|\.(?=[a-z]+ )"
    r"|(?:print|delimiter|prompt|spool)(?= )|pragma(?= \w+ ?[=(]))"
)
_QUOTED_PATH = re.compile(r"`[\w\[\]-]+\.[\w\[-]")
_IN_BACKTICKS = re.compile(r"`[^`\n]*`")
_ASSIGNMENT = re.compile(r"@\w+\s*:=")
_SAMPLES = (6_000, 60_000)
_CLEAR, _CERTAIN = 5, 9


class Candidate(NamedTuple):
    dialect: str
    # How strongly the file's own signs point to it.
    signs: int


def likely_dialects(text: str, around: str = "") -> list[Candidate]:
    """Dialects to try, likeliest first. There is only one when the signs are certain.

    `around` is the dialect of the neighbouring files. It takes a clear sign to outrank it.
    """
    for size in _SAMPLES:
        signs = _scores(text[:size])
        scores = {around: 0} | signs if around else signs
        if around:
            scores[around] += _CLEAR
        ranked = [Candidate(name, signs.get(name, 0)) for name in sorted(scores, key=lambda name: -scores[name])]
        best, second = (scores[each.dialect] for each in ranked[:2])
        if best - second >= _CERTAIN:
            return ranked[:1]
        if size >= len(text):
            break
    return [each for each in ranked[:3] if scores[each.dialect]] if ranked[0].signs > _CLEAR else ranked


def ballot(data: bytes) -> str:
    """The dialects that a file's first lines favour: once each for faint signs, three times for clear ones."""
    # Signs are ASCII, so any encoding will do once the zeros of UTF-16 and UTF-32 are gone.
    text = data[: 2 * _SAMPLES[0]].replace(b"\0", b"").decode("ascii", "ignore")[: _SAMPLES[0]]
    scores = _scores(text.replace("\r", "\n"))
    best = max(scores.values())
    favoured = sorted(name for name, score in scores.items() if score == best > 1)
    return " ".join(favoured * (3 if best > _CLEAR else 1))


def _scores(text: str) -> dict[str, int]:
    code = _NOT_CODE.sub(" ", f"\n{text.lower()}\n")
    marks = [f"^{word}" for word in set(_LINE_START.findall(code))] + ["`a.b`"] * bool(_QUOTED_PATH.search(code))
    marks += ["@a:="] * (":=" in code and bool(_ASSIGNMENT.search(code)))
    code = _IN_BACKTICKS.sub("`", code)
    words = [*code.replace("^", " ").split(), *marks]
    sample, vocabulary = " ".join(["", *words, ""]), " ".join(set(words))
    scores = dict.fromkeys(_COMMON, 0)
    for dialects, weight, signs, longest_words in _ROWS:
        if any(map(sample.__contains__, compress(signs, map(vocabulary.__contains__, longest_words)))):
            for dialect in dialects:
                scores[dialect] = scores.get(dialect, 0) + weight
    return scores

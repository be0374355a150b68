"""Guess a file's dialect from its own text."""

import re
from functools import cache

_SAMPLE = 60_000

# Each sign counts once, with its weight, for each dialect that it names.
_SIGNS: tuple[tuple[str, int, str], ...] = (
    ("tsql", 6, r"\n[ \t]*go[ \t]*(?:\n|\Z)|\(nolock\)|set nocount|tempdb\.|@@rowcount|sp_executesql|\n:setvar"),
    ("tsql", 5, r"(?:into|from|join|table|update) ##?\w|declare @|exec(?:ute)? ?\(|exec (?:sp_|dbo\.|@)"),
    ("tsql", 4, r"\bdbo\]?\.|\]\.\[|select (?:distinct )?top[ (]+\d|(?:cross|outer) apply|nvarchar ?\(max"),
    ("tsql", 3, r"(?:from|join|into|table|update|as) \[[^\]\n]+\]|\.\[[a-z_]|begin (?:try|tran\b)"),
    ("tsql", 2, r"getdate\(\)|isnull\([^()]*,|identity ?\(\d|convert\((?:n?varchar|date|int)|datetime2|\bprint "),
    ("postgres", 6, r"plpgsql|search_path|\bpg_catalog\b|(?:\n|\A)\\(?:set|copy|echo|connect|c|i|ir)\b|from stdin"),
    ("postgres", 4, r"\b(?:big)?serial\b|\bjsonb\b|::regclass|owner to|create extension|distinct on|\bdo \$"),
    ("postgres", 2, r"on conflict|generate_series|timestamptz|\breturning\b|time zone|\bbytea\b|\$\w*\$"),
    ("postgres snowflake redshift", 2, r"::[a-z]|\bilike\b"),
    ("redshift", 7, r"\b(?:distkey|sortkey|diststyle|iam_role)\b|unload ?\("),
    ("mysql", 6, r"(?:\n|\A)delimiter |/\*!\d|engine ?= ?(?:innodb|myisam)|auto_increment|on duplicate key"),
    ("mysql", 5, r"insert ignore|foreign_key_checks|lock tables|load data (?:local )?infile|charset ?=|straight_join"),
    ("mysql", 3, r"\bunsigned\b|int\(\d+\)|group_concat|\b(?:medium|long)text\b|replace into|\bset names\b"),
    ("mysql bigquery databricks", 3, r"`"),
    ("mysql bigquery", 1, r"ifnull\(|(?:\n|\A)# "),
    ("bigquery", 6, r"`[\w-]+\.[\w-]+(?:\.[\w*-]+)?`|\b(?:int64|float64)\b|safe_(?:cast|divide)|#standardsql"),
    ("bigquery", 3, r"\b(?:datetime|timestamp)_(?:diff|add|sub|trunc)\(|\* except ?\(|generate_(?:date_)?array"),
    ("oracle", 6, r"\bvarchar2\b|\n/[ \t]*(?:\n|\Z)|\(\+\)|\bdbms_|package body|whenever sqlerror|%rowtype;\s+begin"),
    ("oracle", 3, r"\bsysdate\b|\bfrom dual\b|\brownum\b|(?:\n|\A)(?:prompt|spool) |&&\w|\bnologging\b|\bclob\b"),
    ("oracle snowflake", 2, r"\bnvl\(|\bnumber ?\(\d|execute immediate|\bdecode\("),
    ("snowflake", 6, r"lateral flatten|timestamp_[nl]tz|use (?:warehouse|role|schema)|copy into|language javascript"),
    ("snowflake", 3, r"\biff\(|\bvariant\b|identifier\(|\btransient\b|swap with|language sql\s+(?:execute )?as|try_to_"),
    ("snowflake bigquery databricks", 1, r"\bqualify\b|create or replace (?:temp\w* )?table"),
    ("databricks", 9, r"databricks notebook source|-- command -{5}"),
    ("databricks", 5, r"using (?:delta|parquet)|\bzorder\b|create widget|global_temp\.|\n ?%sql"),
    ("hive databricks", 4, r"lateral view|insert overwrite|tblproperties|partitioned by"),
    ("hive", 4, r"stored as|row format|set hive\.|hive(?:var|conf):"),
    ("sqlite", 5, r"(?:\n|\A)pragma \w+ ?[=(;]|without rowid|insert or (?:replace|ignore)|key autoincrement|(?:\n|\A)\.[a-z]+ "),
    ("duckdb", 6, r"read_(?:csv|parquet|json)(?:_auto)?\(|\bduckdb_|\* exclude ?\("),
)

# Tried in turn when the likeliest dialect leaves gaps.
_COMMON = ("ansi", "tsql", "postgres", "mysql", "snowflake", "bigquery", "oracle", "databricks")
_NOT_CODE = re.compile(r"--(?! command -| databricks)[^\n]*|/\*(?!!)(?s:.*?)\*/|'[^'\n]*'")
_SPACES = re.compile(r"[^\S\n]{2,}|[^\S\n ]|(?<=[a-z])\s*\n\s*(?=[#@\[])")
_CERTAIN = 9


@cache
def _compiled(pattern: str) -> re.Pattern[str]:
    return re.compile(pattern)


def likely_dialects(text: str) -> list[str]:
    """Dialects to try, likeliest first. There is only one when the signs are clear."""
    sample = _SPACES.sub(" ", _NOT_CODE.sub(" ", text[:_SAMPLE].lower()))
    scores = dict.fromkeys(_COMMON, 0)
    for dialects, weight, pattern in _SIGNS:
        if _compiled(pattern).search(sample):
            for dialect in dialects.split():
                scores[dialect] = scores.get(dialect, 0) + weight
            if scores["tsql"] >= _CERTAIN:
                return ["tsql"]
    ranked = sorted(scores, key=lambda dialect: -scores[dialect])
    return ranked[:1] if scores[ranked[0]] - scores[ranked[1]] >= _CERTAIN else ranked

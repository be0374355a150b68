"""Tell from a file's bytes, with no parse, whether it may hold SQL and which database it talks to."""

import re
from collections.abc import Callable, Iterator

from sqlguard.reading.hosts.calls import TABLE_MAKERS

# Between two words there may be an escaped line end, or the end of one string and the start of the next.
_GAP = rb"""(?:[\s"'`+,]|\\+[nrt"]?){1,200}"""
_SHAPES = (
    (b"select", rb"(?:[\\*]|[\"'`]\s*[+,)]|\s++(?![=}]|as\s|from\s))(?s:.{0,6000}?)(?:\W|\\[nt])from\W"),
    (b"select", rb"\s+[\w.]+\("),
    (b"insert", _GAP + rb"(?:into|overwrite|ignore|or)\b"),
    (b"replace", _GAP + rb"into\b"),
    (b"merge", _GAP + rb"(?:into\b|\S+\s(?s:.{0,60}?)using\b)"),
    (b"update", rb"[\s\\](?s:.{0,200}?)(?:\W|\\[nt])set\W(?s:.{0,200}?)(?:=|%s|\{|\+)"),
    (b"delete", _GAP + rb"(?:\w+\s+)?(?:from|where)\b"),
    (b"truncate", rb"""\s+(?:table\s|[\w.{}%$]*\s*(?:cascade|restart|[;,"'`\\]))"""),
    (b"create", _GAP + rb"(?:\w+\s+){0,4}(?:table|view|index|function|proc|procedure|trigger)\s"),
    (b"alter", _GAP + rb"(?:\w+\s+)?(?:table|view)\s"),
    (b"drop", _GAP + rb"(?:\w+\s+)?(?:table|view|function|procedure)\s"),
    (b"refresh", rb"\s+materialized\s"),
    (b"copy", rb"\s(?s:.{0,600}?)(?:from|to)\s+(?:std|'|@)"),
    (b"exec", rb"""(?<=["'`]exec)(?:ute)?\s+(?:[\[@{%]|\w*[._]\w|\w+\s*[@?;"'])"""),
    (b"call", rb"""(?<=["'`{]call)\s+[\w.]+\s*\((?!\)\s)"""),
    (b"grant", rb"\s+(?:all|insert|update|delete)\b"),
    (b"join", rb"\s(?s:.{0,200}?)\s(?:on\s(?s:.{0,200}?)=|using\s*\()"),
)
# A pattern that starts with a plain word is found far faster than one of several.
_PATTERNS = [(word, re.compile(word + rest)) for word, rest in _SHAPES]
# What stands before a statement in a string: a quote, a bracket, an earlier statement or nothing but indentation.
_OPENS = re.compile(rb"""(?:["'`(){;\n\r>]|\\[nrt]|magic|%sql|\*/|\b(?:begin|as|analyze|explain))[ \t]*\Z""")
_PLAINLY_SQL = re.compile(
    rb"SELECT\s(?s:.{1,1000}?)\sFROM\s|INSERT\s+INTO\s|DELETE\s+FROM\s|UPDATE\s+\S+\s+SET\s|(?:CREATE|ALTER)\s+TABLE\s"
    rb"|(?i:select\s+\*\s+from\s|select\s[^;]{1,500}?\sfrom\s+[\w.]+\s+(?:\w+\s+)?where\s+[\w.]+\s*=|insert\s+into\s+\S+\s*\("
    rb"|update\s+\S+\s+set\s+\w+\s*=|delete\s+from\s+\S+\s+where\s+[\w.]+\s*=|create\s+table\s+\S+\s*\()"
)
_WRITE = re.compile(
    rb"(?i)(?:delete" + _GAP + rb"from|(?:insert|merge|replace)" + _GAP + rb"into|(?:drop|alter|truncate)\s+table)\s"
    rb"|update\s+\S+\s+set\s"
)
_MAKER_CALLS = [f"{name}(".encode() for name in TABLE_MAKERS]
# Plain text is found far faster than a pattern with alternatives. A single quote stands for a double one too.
_DRIVERS = {
    "postgres": b"psycopg|asyncpg|pg8000|lib/pq|jackc/pgx|npgsql|org.postgresql|rpostgres|pg-promise|require('pg'"
    b"|from 'pg'|django.contrib.postgres|dialects.postgresql|dialects import postgresql",
    "mysql": b"pymysql|mysqldb|mysql.connector|aiomysql|sql-driver/mysql|mysqlconnect|rmariadb|rmysql|'mysql2",
    "sqlite": b"sqlite3|aiosqlite|data.sqlite|rsqlite|database.sqlite",
    "tsql": b"pymssql|.sqlclient|go-mssqldb|jdbc:sqlserver|'mssql'|'mssql+|for sql server",
    "oracle": b"cx_oracle|oracledb|oracle.jdbc|oracle.manageddataaccess|roracle",
    "snowflake": b"snowflake.connector|snowflake.snowpark|snowflake-sdk",
    "bigquery": b"import bigquery|cloud.bigquery|cloud/bigquery|bigrquery|%%bigquery",
    "duckdb": b"import duckdb|duckdb::|library(duckdb",
    "databricks": b"pyspark|spark.sql|sparklyr|databricks notebook source",
}


def _statements(data: bytes) -> Iterator[tuple[bytes, int]]:
    """Yield where statements may start. Their words are ASCII in any encoding, but for the zeros of UTF-16."""
    data = data.replace(b"\0", b"")
    lower = data.lower()
    for word, pattern in _PATTERNS:
        at = lower.find(word)
        while at >= 0:
            is_placed = word == b"join" or not at or _OPENS.search(lower[max(at - 120, 0) : at].rstrip(b" \t")[-8:])
            if is_placed and pattern.match(lower, at):
                yield data, at
            at = lower.find(word, at + 1)


def has_statement(data: bytes, is_in_string: Callable[[int], bool] = lambda _: True) -> bool:
    """Whether the data may have a statement, or a call that makes a table. It errs towards yes."""
    return any(is_in_string(at) for _, at in _statements(data)) or any(map(data.__contains__, _MAKER_CALLS))


def plainly_has_statement(data: bytes) -> bool:
    """Whether the data has a statement. It errs towards no, since no parser checks its answer."""
    return any(_PLAINLY_SQL.match(text, at) for text, at in _statements(data))


def has_write(data: bytes) -> bool:
    return any(_WRITE.match(text, at) for text, at in _statements(data))


def driver_dialect(data: bytes) -> str:
    """Return the dialect of the database drivers that a file names, if they agree on one."""
    lower = data.replace(b"\0", b"").replace(b'"', b"'").lower()
    named = [dialect for dialect, names in _DRIVERS.items() if any(map(lower.__contains__, names.split(b"|")))]
    return named[0] if len(named) == 1 else ""

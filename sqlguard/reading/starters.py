"""Tell a keyword that starts a statement from the same word in a trigger header, a grant or a name."""

from sqlguard.model.dialects import Family, word_set
from sqlguard.reading.excerpt import HOLE
from sqlguard.reading.tokens import STRING, Tokens

CHANGES = word_set("INSERT UPDATE DELETE MERGE REPLACE UPSERT")
DDL = word_set("CREATE ALTER DROP")
# These can begin a statement in the middle of another that lacks its semicolon.
STARTERS = CHANGES | DDL | word_set("SELECT WITH TRUNCATE BULK UPDATETEXT WRITETEXT")
# These are common names as well, so they count only where a statement is due.
LEADING_STARTERS = word_set(
    """COPY LOAD RENAME REFRESH EXPORT IMPORT CACHE FROM TABLE RESTORE UNDROP PERFORM APPLY FLASHBACK EXCHANGE PIVOT
    UNPIVOT"""
)

OBJECT_MODIFIERS = word_set(
    """OR REPLACE ALTER REFRESH GLOBAL LOCAL PRIVATE TEMP TEMPORARY VOLATILE TRANSIENT UNLOGGED EXTERNAL
    FOREIGN VIRTUAL MULTISET SET DYNAMIC ICEBERG HYBRID SECURE MATERIALIZED RECURSIVE FORCE NO NOFORCE
    EDITIONABLE NONEDITIONABLE EDITIONING PUBLIC UNIQUE CLUSTERED NONCLUSTERED COLUMNSTORE BITMAP STREAMING
    LIVE SNAPSHOT TRANSACTIONAL MANAGED IGNORE ONLINE CONSTRAINT AGGREGATE"""
)
TABLE_OBJECTS = word_set("TABLE TABLES VIEW SYNONYM STREAM")
ROUTINES = word_set("PROCEDURE PROC FUNCTION TRIGGER PACKAGE EVENT MACRO")
_MYSQL_OPTIONS = word_set("ALGORITHM DEFINER") | {"SQL SECURITY", "SQL"}
_OBJECTS = TABLE_OBJECTS | ROUTINES | {"INDEX", "CLUSTERED INDEX", "NONCLUSTERED INDEX"}

_BEFORE_AN_EVENT = word_set("FOR AFTER BEFORE OF OR , KEY GRANT REVOKE DENY")
_NOT_A_TARGET = word_set(
    """AND AS CASCADE CURRENT_TIMESTAMP DEFAULT DO ELSE END FOR FROM IN IS JOIN LOCALTIMESTAMP NO NOT NOW ON OF
    OPTION OR OUTPUT PARTITION PARTITIONS RANGE RESTRICT RETURNING ROW ROWS SET STATISTICS SUBPARTITION THEN TO
    UNION USING VALUES WHEN WHERE WITH"""
)
_MAY_BE_ALIASES = word_set("DO NO NOW OUTPUT PARTITION PARTITIONS RANGE RETURNING ROW ROWS SUBPARTITION")
_AFTER_CTES = CHANGES | word_set("SELECT AS ;")
_ROUTINE_OPTIONS = word_set("SCHEMABINDING ENCRYPTION VIEW_METADATA RECOMPILE NATIVE_COMPILATION")


def starts_statement(tokens: Tokens, index: int) -> bool:
    """Whether the word at `index`, one of STARTERS, opens a statement."""
    words = tokens.words
    word, before, after = words[index], words[index - 1], words[index + 1]
    if word == "SELECT":
        return after not in ("ON", "TO", "USING", ",")
    if word == "WITH":
        return _starts_ctes(tokens, index)
    if before == "|>":
        return False
    if word in DDL:
        return tokens.is_name(index + 1) and after not in _NOT_A_TARGET - {"OR", "SET"}
    if word == "BULK":
        return after == "INSERT"
    if after == "INTO":
        return word in CHANGES and before != "OR"
    if before in _BEFORE_AN_EVENT:
        return False
    if word in ("REPLACE", "UPSERT"):
        return before in ("", ";") and tokens.is_name(index + 1)
    if (word, after) == ("DELETE", "FROM") or (after, words[index + 2]) == ("(", "SELECT"):
        return word in ("DELETE", "UPDATE")
    if after == "OR":
        return words[index + 2] in ("REPLACE", "IGNORE", "ABORT", "FAIL", "ROLLBACK")
    if word == "UPDATE" and "INDEXES" in (after, after == "GLOBAL" and words[index + 2]):
        return words[index + 2] == "SET"
    if after in _MAY_BE_ALIASES and (word, words[index + 2]) in (("UPDATE", "SET"), ("DELETE", "FROM")):
        return True
    # The writes that a duality view allows.
    if word in CHANGES and after in ("UPDATE", "DELETE", "INSERT"):
        return False
    if word == "MERGE":
        return tokens.is_name(index + 1) and after != "JOIN" and "USING" in words[index + 2 : index + 30]
    return tokens.is_name(index + 1) and after not in _NOT_A_TARGET


def starts_leading_statement(tokens: Tokens, index: int) -> bool:
    """Whether the word at `index`, one of LEADING_STARTERS, opens a statement."""
    word, after = tokens.words[index], tokens.words[index + 1]
    if word in ("LOAD", "EXPORT", "IMPORT"):
        return after in ("DATA", "XML", "TABLE", "EXTERNAL")
    if word == "REFRESH":
        return after == "MATERIALIZED"
    if word == "APPLY":
        return after == "CHANGES"
    if word == "EXCHANGE":
        return after == "TABLES"
    if word in ("PIVOT", "UNPIVOT"):
        return tokens.dialect.family is Family.DUCKDB and tokens.words[index - 1] in ("", ";")
    if word == "RESTORE" and tokens.words[tokens.dotted(index + 1)[1]] in ("TO", "VERSION", "TIMESTAMP"):
        return True
    if word in ("CACHE", "RESTORE", "UNDROP", "FLASHBACK"):
        return after in ("TABLE", "LAZY")
    if word in ("FROM", "TABLE"):
        return tokens.words[index - 1] in ("", ";") and (after == "(" or tokens.is_name(index + 1))
    if word == "RENAME":
        return after != "USER" and tokens.is_name(index + 1)
    return after in ("(", "*", STRING) or after[:1].isdigit() or tokens.is_name(index + 1)


def _starts_ctes(tokens: Tokens, index: int) -> bool:
    words = tokens.words
    name = index + 1 + (words[index + 1] == "RECURSIVE")
    if words[name] == "XMLNAMESPACES":
        return True
    if words[name].startswith(HOLE):
        # Unknown text after another statement's WITH, as in `RESTART WITH`, is a value or an option.
        is_due = words[index - 1] in ("", ";", "(", "AS")
        ahead = words[tokens.find(_AFTER_CTES, name, min(name + 200, tokens.count))]
        return is_due or (ahead not in ("", ";") and words[index - 1] not in ("RESTART", "START"))
    after = tokens.after(name + 1) if words[name + 1] == "(" else name + 1
    if words[name + 1] == "(" and words[name + 2] == "SELECT":
        return tokens.is_name(name)
    return (
        tokens.is_name(name)
        and words[name] not in _ROUTINE_OPTIONS
        and words[after] == "AS"
        and words[tokens.skip(after + 1, ("NOT", "MATERIALIZED"))] == "("
    )


def ddl_object(tokens: Tokens, index: int) -> int:
    """Where the word that names the kind of object lies, after CREATE, ALTER or DROP at `index`."""
    at = tokens.skip(index + 1, OBJECT_MODIFIERS)
    if tokens.words[at] in _MYSQL_OPTIONS:
        return tokens.find(_OBJECTS, at, min(at + 24, tokens.count))
    return at


def empties_a_place(tokens: Tokens, index: int) -> bool:
    """Whether the CREATE or DROP at `index` does away with a schema or database, and with the tables in it."""
    words, dialect = tokens.words, tokens.dialect
    kind = ddl_object(tokens, index)
    if words[kind] not in ("SCHEMA", "DATABASE", "CATALOG", "NAMESPACE", "USER") or words[index] == "ALTER":
        return False
    if words[index] == "CREATE":
        return "REPLACE" in words[index:kind] and words[kind] != "USER" and words[kind + 1] != "ROLE"
    after = tokens.dotted(skip_if_exists(tokens, kind + 1))[1]
    # `DROP DATABASE LINK x` and the like drop something else.
    if words[kind + 1] in ("LINK", "ROLE", "SCOPED", "AUDIT", "ENCRYPTION") and tokens.is_name(after):
        return False
    while words[after] == ",":
        after = tokens.dotted(after + 1)[1]
    if words[kind] == "USER":
        return dialect.has_public_synonyms and words[after] == "CASCADE"
    is_database = words[kind] == "DATABASE" and not dialect.databases_are_schemas
    return is_database or words[after] == "CASCADE" or (dialect.drops_full_schemas and words[after] != "RESTRICT")


def skip_if_exists(tokens: Tokens, index: int) -> int:
    return tokens.skip(index + 1, ("NOT", "EXISTS")) if tokens.words[index] == "IF" else index


def opens_query(tokens: Tokens, index: int) -> bool:
    """Whether a query starts at `index`, perhaps behind brackets."""
    words = tokens.words
    for at in range(index, min(index + 300, tokens.count)):
        if words[at] != "(":
            if words[at] == "FROM":
                return words[at - 1] in ("AS", "(") and (
                    tokens.dialect.family is Family.DUCKDB or "|>" in tokens.vocabulary
                )
            if words[at] == "VALUES":
                return at > index and words[at + 1] == "("
            return words[at] == "SELECT" or (words[at] == "WITH" and _starts_ctes(tokens, at))
    return False

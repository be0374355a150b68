"""What a call does with the strings that it is given, going by its name. One table serves all languages."""

import re
from functools import lru_cache
from typing import Literal

from sqlguard.model.dialects import word_set
from sqlguard.model.naming import words

# A call hands its strings over, or makes something of them.
HandsOver = Literal["runs", "may run", "prose", "not SQL", "unknown"]
Role = HandsOver | Literal["keeps", "builds", "formats", "pastes", "joins", "replaces", "appends", "makes"]

_BY_NAME: dict[Role, frozenset[str]] = {
    "keeps": word_set(
        """text sql sqltext dedent cleandoc strip lstrip rstrip trim trimspace trimstart trimend trimws stripindent str
        string tostring valueof literal encode lower upper bindparams as_string cast"""
    ),
    "formats": word_set("% format formatted sprintf glue glue_sql str_glue"),
    "pastes": word_set("paste paste0 str_c concat sprint"),
    "builds": word_set("stringbuilder stringbuffer"),
    "joins": word_set("join"),
    "replaces": word_set("replace replaceall"),
    "appends": word_set("append appendline appendformat push add extend writestring write fprintf"),
    "prose": word_set(
        """_ t gettext ngettext pgettext gettext_lazy lazy_gettext translate throw print println printf pprint echo cat
        message stop warn warning info debug error errorf exception critical fatal fatalf trace panic writeline log logf
        fail skip it describe test compile mustcompile match search sub startswith endswith hasprefix contains includes
        indexof equal equals compare"""
    ),
}
_ROLES: dict[str, Role] = {name: role for role, names in _BY_NAME.items() for name in names}
_LOGGERS = word_set("log logger logging console warning error slog i18n")
_CHECKS = word_set("assert expect should log")
_RUNS = word_set("exec execute executemany executescript executemultiple query prepare mogrify fetch")
_RUNS_BY_NAME = re.compile(
    r"fetch(?:row|val|one|all)|read_?(?:sql|gbq)\w*|run_?(?:sql|query)\w*|db(?:getquery|execute|send\w+)|sqldf"
    r"|\w*(?:sql|oledb|odbc|oracle|sqlite)(?:command|dataadapter)|create(?:native|sql)query|copy_expert|(?:batch)?update"
)
_MAY_RUN = word_set("select get all run one first any many none each insert delete")
_PROSE_KEYWORDS = word_set("help description title label message msg doc summary placeholder hint reason match example")
# The calls that make tables with no SQL, each with the position of the argument that names one, if any does.
TABLE_MAKERS: dict[str, int | None] = {
    **dict.fromkeys(("to_sql", "to_gbq", "to_table", "saveAsTable", "save_as_table", "write_database"), 0),
    **dict.fromkeys(("dbWriteTable", "dbCreateTable"), 1),
    **dict.fromkeys(("create_all", "create_tables", "AutoMigrate", "EnsureCreated", "EnsureCreatedAsync")),
}
TABLE_KEYWORDS = ("name", "table_name", "destination_table")
_UNDO = word_set("down downgrade backward reverse rollback revert undo")


@lru_cache(4096)
def role_of(receiver: str, name: str) -> Role:
    lower, parts = name.lower(), words(name) or [""]
    if not _LOGGERS.isdisjoint(words(receiver)[-1:]) or parts[0] in _CHECKS or parts[-1] in ("error", "exception"):
        return "prose"
    # `spark.sql(...)` runs a statement, while psycopg's `sql.SQL(...)` only wraps a string.
    if parts[0] in _RUNS or _RUNS_BY_NAME.fullmatch(lower) or (name == "sql" and receiver):
        return "runs"
    return _ROLES.get(lower) or ("may run" if parts[0] in _MAY_RUN else "unknown")


def is_prose_keyword(name: str) -> bool:
    return name.lower() in _PROSE_KEYWORDS


def takes_jpql(name: str, keywords: list[str]) -> bool:
    """Whether an annotation, in code that uses JPA, holds a query of entities."""
    return name.rpartition(".")[2] in ("Query", "NamedQuery") and "nativeQuery" not in keywords


def is_undo(name: str) -> bool:
    """Whether a function or an argument is the half of a migration that takes it back."""
    parts = words(name)
    return bool(parts) and (parts[0] in _UNDO or "downgrade" in parts)


def binds_values(name: str) -> bool:
    """Whether the expressions in a template that it is given become parameters, and are not pasted in."""
    return bool(re.search(r"(?i)interpolated|^(?:from|execute)sql(?:async)?$|^sqlquery$", name))

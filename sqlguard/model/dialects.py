"""Everything that differs between dialects, as data.

Each trait lists who has it. A name in capitals is a whole family, and one in lower case is a single dialect.
`ansi` stands for any server, so it allows what any does.
"""

from collections.abc import Mapping
from enum import Enum, auto
from functools import cached_property

from msgspec import Struct

from sqlguard.model.names import LetterCase


def word_set(text: str) -> frozenset[str]:
    return frozenset(text.split())


class Family(Enum):
    """Dialects that share a grammar. Test this for syntax that only one family has, and a trait for what varies."""

    TSQL = auto()
    POSTGRES = auto()
    MYSQL = auto()
    ORACLE = auto()
    BIGQUERY = auto()
    SNOWFLAKE = auto()
    HIVE = auto()
    SQLITE = auto()
    DUCKDB = auto()
    TRINO = auto()
    CLICKHOUSE = auto()
    ANSI = auto()
    OTHER = auto()


# Any other family has one dialect, of its own name.
_MEMBERS = {
    Family.TSQL: "tsql fabric",
    Family.POSTGRES: "postgres materialize risingwave redshift",
    Family.MYSQL: "mysql doris singlestore starrocks",
    Family.HIVE: "hive spark spark2 databricks",
    Family.TRINO: "trino presto athena dune",
    Family.OTHER: "teradata dremio drill druid solr tableau exasol",
}
_FAMILIES = {name: family for family in Family for name in _MEMBERS.get(family, family.name.lower()).split()}


def _varies[Value](default: Value, values: Mapping[str, Value]) -> cached_property[Value]:
    """Return a trait with a value for each list of names. A dialect's own outranks its family's."""
    by_name = {name: value for names, value in values.items() for name in names.split()}
    assert by_name.keys() <= {*_FAMILIES, *Family.__members__}, values
    return cached_property(lambda dialect: by_name.get(dialect.name, by_name.get(dialect.family.name, default)))


def _in(names: str) -> cached_property[bool]:
    return _varies(False, {names: True})


def _in_all_but(names: str) -> cached_property[bool]:
    return _varies(True, {names: False})


_DOLLAR_STRING = r"(?<![\w$])\$(?P<tag>(?:[^\W\d]\w*)?)\$(?s:.*?)\$(?P=tag)\$"
_E_STRING = r"(?<=\b[eE])'(?>(?:[^'\\]++|\\(?s:.)|'')*)'"
_UNICODE_STRING = r"(?<=\b[uU]&)'(?>(?:[^']++|'')*)'"
_RAW_STRING = r"""(?<=\b[rR])(?:'(?!'')[^']*+'|"(?!"")[^"]*+")"""
_TRIPLE_STRING = r"""'''(?s:\\.|.)*?'''|\"\"\"(?s:\\.|.)*?\"\"\""""
_Q_STRING = r"(?<=[qQ])'(?s:\[.*?\]|\{.*?\}|\(.*?\)|<.*?>|(?P<mark>[^\s\w']).*?(?P=mark))'"
_UNTAGGED_DOLLAR_STRING = r"(?<![\w$])\$\$(?s:.*?)\$\$"

_CLIENT_LINES = {
    "TSQL": r":(?:setvar|r|on[ \t]+error|connect|out|error|exit|quit|reset|list\w*|xml|perftrace)\b|:?!!",
    "MYSQL": r"(?:source[ \t]+\S+\.\w+|\\[.!]|(?:no)?warnings?[ \t]*$|tee[ \t]+\S+$)",
    "HIVE": r"(?:![a-z]|dfs[ \t]+-|add[ \t]+(?:jar|file|archive)s?\b|set[ \t]+\w+[.:][\w.:-]+[ \t]*=[^;\n]*;?$)",
    "SNOWFLAKE": r"![a-z]+|(?:put|get|list|ls|rm|remove)[ \t]+(?:'?file:|[@{$])",
    "DUCKDB SQLITE teradata": r"\.[a-z]+\b(?![ \t]*[,=)])",
    "ORACLE": (
        r"(?:prom|promp|prompt|rem|remark)(?=\s|\Z)(?![ \t]*:=)"
        r"|(?:prompt|rem|remark|spool|whenever|undef|undefine|def|define|accept|var|variable|host|pause"
        r"|ttitle|btitle|connect(?![ \t]+by)|disconnect|show|clear)(?![\w$#.])(?![ \t]*[,(:=])|[@!$](?![\w$]*\$)"
        # With a semicolon, these may be declaring a variable.
        r"|(?:pro|spo|acc|ho|conn|break|comp(?:ute)?|desc(?:ribe)?|print|timing|oradebug|store|startup|shutdown)"
        r"(?=\s)(?![ \t]*[,(:=]|[^\n]*;)"
        r"|exec(?:ute)?[ \t]+(?!immediate\b)"
        r"|col(?:umn)?[ \t]+\S+[ \t]+(?:for|hea|new_v|old_v|(?:no)?pri|jus|ali|wor|wra|tru|cle|lik|nul|off\b|on\b)"
        r"|set[ \t]+(?!(?:transaction|role|constraints?|unused)\b)\w+[ \t]+[\w'\"&~^-]"
    ),
}
_CLIENT_VARIABLES = {
    "TSQL": r':setvar\s+(\w+)\s+"?([\w.]+)"?\s*$',
    "POSTGRES DUCKDB": r"\\set\s+(\w+)\s+'?([\w.]+)'?\s*$",
    "ORACLE": r"def(?:ine)?\s+(\w+)\s*=\s*['\"]?([\w.]+)['\"]?[\s;]*$",
}
_TSQL_ENDERS = word_set(
    """BACKUP BEGIN BREAK CHECKPOINT CLOSE COMMIT CONTINUE DBCC DEALLOCATE DECLARE DENY DISABLE ELSE
    ENABLE END EXEC EXECUTE FETCH GO GOTO GRANT IF KILL OPEN PRINT RAISERROR RECONFIGURE RESTORE RETURN
    REVERT REVOKE ROLLBACK SAVE SET THROW USE WAITFOR WHILE COPY RENAME UPDATETEXT WRITETEXT"""
)
_AFTER_GROUPING = frozenset({"order by", "group by", "having", "qualify", "window"})
_ALIAS_CLAUSES: dict[str, frozenset[str] | None] = {
    "TSQL": frozenset({"order by"}),
    "postgres materialize risingwave": frozenset({"order by", "group by", "distinct on"}),
    "MYSQL": _AFTER_GROUPING | {"select"},
    "ORACLE BIGQUERY": _AFTER_GROUPING,
}


class Dialect(Struct, eq=False, dict=True):
    # The sqlglot dialect that parses its statements.
    name: str
    family: Family

    # Spelling.
    name_quotes = _varies(
        '"`', {"TSQL": '"[', "SQLITE": '"`[', "POSTGRES DUCKDB ORACLE SNOWFLAKE": '"', "MYSQL BIGQUERY HIVE": "`"}
    )
    string_quotes = _varies("'", {"MYSQL BIGQUERY HIVE": "'\""})
    backslash_escapes = _in("MYSQL BIGQUERY SNOWFLAKE HIVE CLICKHOUSE redshift")
    # Regular expressions for whole strings in the dialect's own forms.
    other_strings = _varies(
        tuple[str, ...](),
        {
            "POSTGRES DUCKDB": (_DOLLAR_STRING, _E_STRING, _UNICODE_STRING),
            "ORACLE": (_Q_STRING,),
            "BIGQUERY": (_RAW_STRING, _TRIPLE_STRING),
            "SNOWFLAKE": (_UNTAGGED_DOLLAR_STRING,),
            "HIVE": (_RAW_STRING, _DOLLAR_STRING),
            "hive": (_RAW_STRING,),
        },
    )
    line_comments = _varies(
        ("--",), {"MYSQL": (r"--(?![\d(@.])", "#"), "BIGQUERY": ("--", "#"), "SNOWFLAKE": ("--", "(?<![:/])//")}
    )
    nested_comments = _in("TSQL POSTGRES HIVE DUCKDB")
    # Characters that may start or continue a bare name, besides letters, digits, `_` and `$`.
    name_characters = _varies("", {"TSQL ORACLE": "@#", "redshift": "#", "MYSQL BIGQUERY": "@"})
    names_start_with_digits = _in("MYSQL HIVE")
    # The case that a bare name is folded to, where a quoted name in any other is a different one.
    folds_names = _varies("", {"materialize postgres risingwave": "lower", "ORACLE SNOWFLAKE exasol": "upper"})

    # Keywords of other dialects, which suggest that a file is in one of those.
    foreign_words = _varies(
        word_set(""),
        {
            "TSQL": word_set("QUALIFY ILIKE TEMPORARY VARCHAR2"),
            "postgres": word_set("QUALIFY NOLOCK VARCHAR2"),
            "mysql": word_set("QUALIFY ILIKE NOLOCK"),
            "ORACLE": word_set("ILIKE NOLOCK"),
            "SNOWFLAKE": word_set("NOLOCK GO"),
        },
    )

    # Client programs. Regular expressions, matched at the start of a line.
    batch_separator = _varies(
        "", {"TSQL": r"go(?:[ \t]+\d+)?[ \t;]*(?=--|/\*|\n|\Z)", "ORACLE": r"[/.][ \t]*(?=\n|\Z)"}
    )
    client_line = _varies("", _CLIENT_LINES)
    # A client line that gives a placeholder its value: groups 1 and 2.
    client_variable = _varies("", _CLIENT_VARIABLES)
    client = _varies("", {"POSTGRES": "psql", "MYSQL": "mysql", "databricks spark spark2": "notebook"})

    # Statements.
    # Words that end a statement with no semicolon before them.
    enders = _varies(word_set("LOOP DO"), {"TSQL": _TSQL_ENDERS, "POSTGRES DUCKDB ORACLE": word_set("LOOP")})
    # Routine bodies follow their headers directly, not in a string.
    inline_routines = _in_all_but("POSTGRES")
    # Variables have no sigil, so a bare name in a routine need not be a column.
    bare_variables = _in_all_but("TSQL SQLITE")
    concatenation = _varies("||", {"TSQL": "+"})
    select_into_creates = _in("TSQL POSTGRES ANSI")
    # Two relations of one FROM clause may have the same alias, while each name fits only one.
    repeats_aliases = _in("ORACLE SQLITE TRINO")
    # The columns of USING belong to the join, so `t.*` leaves them out.
    using_takes_columns = _in("TRINO")
    use_selects = _varies("schema", {"TSQL SNOWFLAKE": "database"})
    databases_are_schemas = _in("MYSQL HIVE CLICKHOUSE athena teradata")
    # The schema of `db..t`, and the one that a bare name most likely means.
    default_schema = _varies("", {"TSQL": "dbo", "POSTGRES": "public", "SQLITE DUCKDB": "main", "SNOWFLAKE": "PUBLIC"})
    # Whether a bare name in a routine or view is looked for in its own schema: before the default one, or alone.
    routine_schema = _varies("", {"TSQL": "first", "MYSQL ORACLE SNOWFLAKE": "only"})
    # CREATE SCHEMA and CREATE DATABASE also USE what they make, and USE DATABASE goes to the default schema.
    enters_new_places = _in("SNOWFLAKE")
    has_public_synonyms = _in("ORACLE")
    # DROP SCHEMA takes the schema's tables with it, even without CASCADE.
    drops_full_schemas = _in("MYSQL SNOWFLAKE CLICKHOUSE")
    # Foreign keys are not only declared, so their actions run.
    enforces_keys = _in("TSQL ORACLE SQLITE ANSI mysql postgres")
    temp_prefixes = _varies("", {"TSQL": "#@", "redshift": "#"})
    # The target of an UPDATE or DELETE that its FROM clause lists again is that entry, not a self-join.
    target_in_from = _in("TSQL MYSQL ANSI teradata")
    writes_through_ctes = _in("TSQL ANSI")
    output_clause = _in("TSQL")
    recursive_without_keyword = _in("TSQL ORACLE SNOWFLAKE SQLITE")
    # `a.b` may be a field of a column `a`.
    struct_fields = _in("BIGQUERY HIVE DUCKDB TRINO CLICKHOUSE dremio drill druid redshift solr tableau")
    # `a.b` may call a function of a package `a`, with no brackets.
    has_packages = _in("ORACLE")
    # ON may use the select list's aliases.
    aliases_in_on = _in("SNOWFLAKE SQLITE CLICKHOUSE teradata")
    # Any expression, in any clause or in WITH, may be given an alias for the rest of the query.
    has_free_aliases = _in("CLICKHOUSE")
    # `FROM a, a.items` unnests a column.
    arrays_in_from = _in("BIGQUERY redshift")
    # Double-quoted text that names no column is a string.
    quoted_names_may_be_strings = _in("SQLITE")
    # `a.b(...)` may call a method of a column `a`.
    has_methods = _in("TSQL")
    # `(+)` after a column makes a join an outer one.
    has_outer_marks = _in("ORACLE SNOWFLAKE exasol redshift")
    # An INSERT's PARTITION clause names columns, not partitions.
    partitions_are_columns = _in("HIVE")
    # The clauses that may use the select list's aliases. None for all, the list itself too.
    alias_clauses = _varies(None, _ALIAS_CLAUSES)
    # An INSERT with no column list gives no value to an identity or computed column.
    skips_generated_columns = _in("TSQL")
    # A select list's `'name' = value` gives an alias.
    has_leading_aliases = _in("TSQL")
    # A select list's item with no alias is named after its function, or after what is cast or subscripted.
    names_expressions = _in("postgres")
    # `t.f` may be `f(t)`. A function in FROM may be known by its alias, and may gain an `ordinality` column.
    has_functional_columns = _in("POSTGRES")
    # A set operation's ORDER BY knows only the names of its result, not those inside its branches.
    orders_by_result_only = _in("POSTGRES MYSQL")
    # Once a join has USING, a name that several relations have means the first one's.
    using_settles_names = _in("SNOWFLAKE")
    # A routine's variable hides a column of its name.
    variables_hide_columns = _in("MYSQL")
    # One UPDATE may set columns of any table that it joins.
    updates_joined_tables = _in("MYSQL")
    # An alias alone means its whole row.
    has_row_values = _in_all_but("TSQL MYSQL")
    # An INSERT with no column list may leave out the last columns.
    has_short_rows = _in("POSTGRES ANSI")
    # The names after a CTE, alias or view may be fewer than its columns.
    has_short_name_lists = _in("POSTGRES SNOWFLAKE DUCKDB ANSI")
    # The names after a CTE may be more than its columns.
    has_long_cte_lists = _in("DUCKDB")
    # One item of a select list, such as `explode(m)`, may make several columns.
    has_generators = _in_all_but("TSQL POSTGRES")
    # A subquery's columns may make one value, or its one column be matched with several.
    has_row_subqueries = _in("BIGQUERY HIVE TRINO CLICKHOUSE ANSI")
    # SELECT INTO drops the columns that have no variable, and gives NULL to the variables that have no column.
    has_loose_into = _in("POSTGRES DUCKDB ANSI")
    # Which columns a grouped query may use besides the grouped ones. `by-key`: those of a table grouped by its key.
    ungrouped_columns = _varies("none", {"materialize postgres risingwave": "by-key", "MYSQL SQLITE ANSI": "any"})
    # UPDATE and DELETE must have a WHERE, so `WHERE TRUE` is how to mean every row.
    requires_where = _in("BIGQUERY")
    # NaN differs from itself, so `x <> x` is a test for it.
    has_unequal_nan = _in("BIGQUERY TRINO CLICKHOUSE")
    # Routines of one name may differ in their parameters.
    has_overloads = _in_all_but("TSQL MYSQL")
    # In an expression, a function needs the word DEFAULT for each parameter that is to have its default.
    spells_out_defaults = _in("TSQL")

    # Any run of operator characters may be an operator that a user has defined.
    has_user_operators = _in("POSTGRES DUCKDB ANSI")
    # Any keyword may be a column's alias after AS.
    has_keyword_aliases = _in("POSTGRES DUCKDB HIVE ANSI")
    # `a:b` is a field of a column `a`, even with a space before the colon.
    has_colon_paths = _in("SNOWFLAKE databricks")

    # What its servers reject. Without `has_known_syntax`, nothing is called a syntax error.
    has_known_syntax = _in(
        "TSQL ORACLE BIGQUERY SNOWFLAKE SQLITE DUCKDB TRINO ANSI databricks mysql postgres redshift spark spark2"
    )
    has_optional_semicolons = _in("TSQL")
    rejects_trailing_commas = _in("TSQL ORACLE SQLITE mysql postgres")
    # A table's constraint and a second ADD need a comma before them, and DELETE needs FROM.
    has_strict_grammar = _in("mysql postgres")

    def letter_case(self, name: str, is_quoted: bool) -> LetterCase:
        if not self.folds_names:
            return ""
        is_kept = is_quoted and name != (name.lower() if self.folds_names == "lower" else name.upper())
        return "kept" if is_kept else "folded"


DIALECTS = {name: Dialect(name, family) for name, family in _FAMILIES.items()}

# Other names in common use.
DIALECT_ALIASES = {
    "mariadb": "mysql",
    "mssql": "tsql",
    "plsql": "oracle",
    "postgresql": "postgres",
    "sparksql": "spark",
    "sqlserver": "tsql",
    "t-sql": "tsql",
}

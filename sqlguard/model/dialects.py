"""Everything that differs between dialects, as data."""

from enum import Enum, auto
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from sqlguard.model.names import LetterCase


def word_set(text: str) -> frozenset[str]:
    return frozenset(text.split())


class Family(Enum):
    """Dialects that share a grammar. Test this for syntax that only one family has, and a field for what varies."""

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
    # Stands for any server.
    ANSI = auto()
    OTHER = auto()


class Dialect(Struct, frozen=True):
    # The sqlglot dialect that parses its statements.
    name: str
    family: Family = Family.OTHER

    # Spelling.
    name_quotes: str = '"`'
    string_quotes: str = "'"
    backslash_escapes: bool = False
    # Regular expressions for whole strings in the dialect's own forms.
    other_strings: tuple[str, ...] = ()
    line_comments: tuple[str, ...] = ("--",)
    nested_comments: bool = False
    # Characters that may start or continue a bare name, besides letters, digits, `_` and `$`.
    name_characters: str = ""
    names_start_with_digits: bool = False
    # The case that a bare name is folded to, where a quoted name in any other is a different one.
    folds_names: Literal["", "lower", "upper"] = ""

    # Keywords of other dialects, which suggest that a file is in one of those.
    foreign_words: frozenset[str] = frozenset()

    # Client programs. Regular expressions, matched at the start of a line.
    batch_separator: str = ""
    client_line: str = ""
    # A client line that gives a placeholder its value: groups 1 and 2.
    client_variable: str = ""
    client: Literal["", "psql", "mysql", "notebook"] = ""

    # Statements.
    # Words that end a statement with no semicolon before them.
    enders: frozenset[str] = word_set("LOOP DO")
    # Routine bodies follow their headers directly, not in a string.
    inline_routines: bool = True
    # Variables have no sigil, so a bare name in a routine need not be a column.
    bare_variables: bool = True
    concatenation: str = "||"
    select_into_creates: bool = False
    # Two relations of one FROM clause may have the same alias, while each name fits only one.
    repeats_aliases: bool = False
    # The columns of USING belong to the join, so `t.*` leaves them out.
    using_takes_columns: bool = False
    use_selects: Literal["database", "schema"] = "schema"
    databases_are_schemas: bool = False
    # The schema of `db..t`, and the one that a bare name most likely means.
    default_schema: str = ""
    # Whether a bare name in a routine or view is looked for in its own schema: before the default one, or alone.
    routine_schema: Literal["", "first", "only"] = ""
    # CREATE SCHEMA and CREATE DATABASE also USE what they make, and USE DATABASE goes to the default schema.
    enters_new_places: bool = False
    has_public_synonyms: bool = False
    # DROP SCHEMA takes the schema's tables with it, even without CASCADE.
    drops_full_schemas: bool = False
    # Foreign keys are not only declared, so their actions run.
    enforces_keys: bool = False
    temp_prefixes: str = ""
    # The target of an UPDATE or DELETE that its FROM clause lists again is that entry, not a self-join.
    target_in_from: bool = False
    writes_through_ctes: bool = False
    output_clause: bool = False
    recursive_without_keyword: bool = False
    # `a.b` may be a field of a column `a`.
    struct_fields: bool = False
    # `a.b` may call a function of a package `a`, with no brackets.
    has_packages: bool = False
    # ON may use the select list's aliases.
    aliases_in_on: bool = False
    # Any expression, in any clause or in WITH, may be given an alias for the rest of the query.
    has_free_aliases: bool = False
    # `FROM a, a.items` unnests a column.
    arrays_in_from: bool = False
    # Double-quoted text that names no column is a string.
    quoted_names_may_be_strings: bool = False
    # `a.b(...)` may call a method of a column `a`.
    has_methods: bool = False
    # `(+)` after a column makes a join an outer one.
    has_outer_marks: bool = False
    # An INSERT's PARTITION clause names columns, not partitions.
    partitions_are_columns: bool = False
    # The clauses that may use the select list's aliases. None for all, the list itself too.
    alias_clauses: frozenset[str] | None = None
    # An INSERT with no column list gives no value to an identity or computed column.
    skips_generated_columns: bool = False
    # A select list's `'name' = value` gives an alias.
    has_leading_aliases: bool = False
    # A select list's item with no alias is named after its function, or after what is cast or subscripted.
    names_expressions: bool = False
    # `t.f` may be `f(t)`. A function in FROM may be known by its alias, and may gain an `ordinality` column.
    has_functional_columns: bool = False
    # A set operation's ORDER BY knows only the names of its result, not those inside its branches.
    orders_by_result_only: bool = False
    # Once a join has USING, a name that several relations have means the first one's.
    using_settles_names: bool = False
    # A routine's variable hides a column of its name.
    variables_hide_columns: bool = False
    # One UPDATE may set columns of any table that it joins.
    updates_joined_tables: bool = False
    # An alias alone means its whole row.
    has_row_values: bool = True
    # An INSERT with no column list may leave out the last columns.
    has_short_rows: bool = False
    # The names after a CTE, alias or view may be fewer than its columns.
    has_short_name_lists: bool = False
    # The names after a CTE may be more than its columns.
    has_long_cte_lists: bool = False
    # One item of a select list, such as `explode(m)`, may make several columns.
    has_generators: bool = True
    # A subquery's columns may make one value, or its one column be matched with several.
    has_row_subqueries: bool = False
    # SELECT INTO drops the columns that have no variable, and gives NULL to the variables that have no column.
    has_loose_into: bool = False
    # Which columns a grouped query may use besides the grouped ones. `by-key`: those of a table grouped by its key.
    ungrouped_columns: Literal["none", "by-key", "any"] = "none"
    # UPDATE and DELETE must have a WHERE, so `WHERE TRUE` is how to mean every row.
    requires_where: bool = False
    # NaN differs from itself, so `x <> x` is a test for it.
    has_unequal_nan: bool = False
    # Routines of one name may differ in their parameters.
    has_overloads: bool = True
    # In an expression, a function needs the word DEFAULT for each parameter that is to have its default.
    spells_out_defaults: bool = False

    # Any run of operator characters may be an operator that a user has defined.
    has_user_operators: bool = False
    # `a:b` is a field of a column `a`, even with a space before the colon.
    has_colon_paths: bool = False

    # What its servers reject. Without `has_known_syntax`, nothing is called a syntax error.
    has_known_syntax: bool = False
    has_optional_semicolons: bool = False
    rejects_trailing_commas: bool = False
    # A table's constraint and a second ADD need a comma before them, and DELETE needs FROM.
    has_strict_grammar: bool = False

    def letter_case(self, name: str, is_quoted: bool) -> LetterCase:
        if not self.folds_names:
            return ""
        is_kept = is_quoted and name != (name.lower() if self.folds_names == "lower" else name.upper())
        return "kept" if is_kept else "folded"


_DOLLAR_STRING = r"(?<![\w$])\$(?P<tag>(?:[^\W\d]\w*)?)\$(?s:.*?)\$(?P=tag)\$"
_E_STRING = r"(?<=\b[eE])'(?>(?:[^'\\]++|\\(?s:.)|'')*)'"
_UNICODE_STRING = r"(?<=\b[uU]&)'(?>(?:[^']++|'')*)'"
_RAW_STRING = r"""(?<=\b[rR])(?:'(?!'')[^']*+'|"(?!"")[^"]*+")"""
_TRIPLE_STRING = r"""'''(?s:\\.|.)*?'''|\"\"\"(?s:\\.|.)*?\"\"\""""
_Q_STRING = r"(?<=[qQ])'(?s:\[.*?\]|\{.*?\}|\(.*?\)|<.*?>|(?P<mark>[^\s\w']).*?(?P=mark))'"

_AFTER_GROUPING = frozenset({"order by", "group by", "having", "qualify", "window"})

_TSQL = Dialect(
    "tsql",
    Family.TSQL,
    name_quotes='"[',
    nested_comments=True,
    name_characters="@#",
    foreign_words=word_set("QUALIFY ILIKE TEMPORARY VARCHAR2"),
    batch_separator=r"go(?:[ \t]+\d+)?[ \t;]*(?=--|/\*|\n|\Z)",
    client_line=r":(?:setvar|r|on[ \t]+error|connect|out|error|exit|quit|reset|list\w*|xml|perftrace)\b|:?!!",
    client_variable=r':setvar\s+(\w+)\s+"?([\w.]+)"?\s*$',
    enders=word_set(
        """BACKUP BEGIN BREAK CHECKPOINT CLOSE COMMIT CONTINUE DBCC DEALLOCATE DECLARE DENY DISABLE ELSE
        ENABLE END EXEC EXECUTE FETCH GO GOTO GRANT IF KILL OPEN PRINT RAISERROR RECONFIGURE RESTORE RETURN
        REVERT REVOKE ROLLBACK SAVE SET THROW USE WAITFOR WHILE COPY RENAME UPDATETEXT WRITETEXT"""
    ),
    bare_variables=False,
    concatenation="+",
    select_into_creates=True,
    use_selects="database",
    default_schema="dbo",
    routine_schema="first",
    enforces_keys=True,
    temp_prefixes="#@",
    writes_through_ctes=True,
    output_clause=True,
    has_methods=True,
    has_leading_aliases=True,
    skips_generated_columns=True,
    has_generators=False,
    has_overloads=False,
    spells_out_defaults=True,
    alias_clauses=frozenset({"order by"}),
    has_row_values=False,
    target_in_from=True,
    recursive_without_keyword=True,
    has_known_syntax=True,
    has_optional_semicolons=True,
    rejects_trailing_commas=True,
)
_POSTGRES = Dialect(
    "postgres",
    Family.POSTGRES,
    name_quotes='"',
    other_strings=(_DOLLAR_STRING, _E_STRING, _UNICODE_STRING),
    nested_comments=True,
    client="psql",
    has_user_operators=True,
    client_variable=r"\\set\s+(\w+)\s+'?([\w.]+)'?\s*$",
    enders=word_set("LOOP"),
    inline_routines=False,
    default_schema="public",
    alias_clauses=frozenset({"order by", "group by", "distinct on"}),
    has_functional_columns=True,
    orders_by_result_only=True,
    has_short_rows=True,
    has_short_name_lists=True,
    has_loose_into=True,
    has_generators=False,
    ungrouped_columns="by-key",
    select_into_creates=True,
)
_SERVER = {"enforces_keys": True, "has_known_syntax": True, "rejects_trailing_commas": True, "has_strict_grammar": True}
_MYSQL = Dialect(
    "mysql",
    Family.MYSQL,
    name_quotes="`",
    string_quotes="'\"",
    backslash_escapes=True,
    line_comments=(r"--(?![\d(@.])", "#"),
    name_characters="@",
    client="mysql",
    routine_schema="only",
    drops_full_schemas=True,
    alias_clauses=_AFTER_GROUPING | {"select"},
    orders_by_result_only=True,
    variables_hide_columns=True,
    updates_joined_tables=True,
    names_start_with_digits=True,
    ungrouped_columns="any",
    has_overloads=False,
    has_row_values=False,
    client_line=r"(?:source[ \t]+\S+\.\w+|\\[.!]|(?:no)?warnings?[ \t]*$|tee[ \t]+\S+$)",
    target_in_from=True,
    databases_are_schemas=True,
)
_HIVE = Dialect(
    "hive",
    Family.HIVE,
    name_quotes="`",
    string_quotes="'\"",
    backslash_escapes=True,
    other_strings=(_RAW_STRING,),
    nested_comments=True,
    client_line=r"(?:![a-z]|dfs[ \t]+-|add[ \t]+(?:jar|file|archive)s?\b|set[ \t]+\w+[.:][\w.:-]+[ \t]*=[^;\n]*;?$)",
    struct_fields=True,
    databases_are_schemas=True,
    partitions_are_columns=True,
    names_start_with_digits=True,
    has_row_subqueries=True,
)
_SPARK = replace(
    _HIVE, name="spark", has_known_syntax=True, client="notebook", other_strings=(_RAW_STRING, _DOLLAR_STRING)
)
_DOT_COMMAND = r"\.[a-z]+\b(?![ \t]*[,=)])"
_TRINO = Dialect(
    "trino",
    Family.TRINO,
    has_unequal_nan=True,
    struct_fields=True,
    has_row_subqueries=True,
    has_known_syntax=True,
    repeats_aliases=True,
    using_takes_columns=True,
)

_TABLE = (
    _TSQL,
    replace(_TSQL, name="fabric"),
    replace(
        _POSTGRES,
        folds_names="lower",
        names_expressions=True,
        foreign_words=word_set("QUALIFY NOLOCK VARCHAR2"),
        **_SERVER,
    ),
    replace(_POSTGRES, name="materialize", folds_names="lower"),
    replace(_POSTGRES, name="risingwave", folds_names="lower"),
    replace(
        _POSTGRES,
        name="redshift",
        ungrouped_columns="none",
        alias_clauses=None,
        has_outer_marks=True,
        has_known_syntax=True,
        arrays_in_from=True,
        backslash_escapes=True,
        name_characters="#",
        temp_prefixes="#",
        struct_fields=True,
    ),
    replace(
        _POSTGRES,
        name="duckdb",
        family=Family.DUCKDB,
        default_schema="main",
        inline_routines=True,
        has_functional_columns=False,
        orders_by_result_only=False,
        has_short_rows=False,
        has_long_cte_lists=True,
        has_generators=True,
        ungrouped_columns="none",
        alias_clauses=None,
        has_known_syntax=True,
        client="",
        client_line=_DOT_COMMAND,
        select_into_creates=False,
        struct_fields=True,
    ),
    replace(_MYSQL, foreign_words=word_set("QUALIFY ILIKE NOLOCK"), **_SERVER),
    replace(_MYSQL, name="doris"),
    replace(_MYSQL, name="singlestore"),
    replace(_MYSQL, name="starrocks"),
    Dialect(
        "oracle",
        Family.ORACLE,
        repeats_aliases=True,
        foreign_words=word_set("ILIKE NOLOCK"),
        folds_names="upper",
        name_quotes='"',
        other_strings=(_Q_STRING,),
        name_characters="@#",
        batch_separator=r"[/.][ \t]*(?=\n|\Z)",
        client_line=(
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
        client_variable=r"def(?:ine)?\s+(\w+)\s*=\s*['\"]?([\w.]+)['\"]?[\s;]*$",
        enders=word_set("LOOP"),
        has_packages=True,
        routine_schema="only",
        has_public_synonyms=True,
        enforces_keys=True,
        alias_clauses=_AFTER_GROUPING,
        has_outer_marks=True,
        has_known_syntax=True,
        rejects_trailing_commas=True,
        recursive_without_keyword=True,
    ),
    Dialect(
        "bigquery",
        Family.BIGQUERY,
        requires_where=True,
        has_unequal_nan=True,
        has_row_subqueries=True,
        alias_clauses=_AFTER_GROUPING,
        has_known_syntax=True,
        arrays_in_from=True,
        name_quotes="`",
        string_quotes="'\"",
        backslash_escapes=True,
        other_strings=(_RAW_STRING, _TRIPLE_STRING),
        line_comments=("--", "#"),
        name_characters="@",
        struct_fields=True,
    ),
    Dialect(
        "snowflake",
        Family.SNOWFLAKE,
        has_colon_paths=True,
        foreign_words=word_set("NOLOCK GO"),
        folds_names="upper",
        has_short_name_lists=True,
        has_known_syntax=True,
        name_quotes='"',
        backslash_escapes=True,
        other_strings=(r"(?<![\w$])\$\$(?s:.*?)\$\$",),
        line_comments=("--", "(?<![:/])//"),
        client_line=r"![a-z]+|(?:put|get|list|ls|rm|remove)[ \t]+(?:'?file:|[@{$])",
        use_selects="database",
        default_schema="PUBLIC",
        routine_schema="only",
        enters_new_places=True,
        using_settles_names=True,
        drops_full_schemas=True,
        recursive_without_keyword=True,
        has_outer_marks=True,
        aliases_in_on=True,
    ),
    _HIVE,
    _SPARK,
    replace(_SPARK, name="spark2"),
    replace(_SPARK, name="databricks", has_colon_paths=True),
    Dialect(
        "sqlite",
        Family.SQLITE,
        repeats_aliases=True,
        default_schema="main",
        enforces_keys=True,
        ungrouped_columns="any",
        has_known_syntax=True,
        rejects_trailing_commas=True,
        name_quotes='"`[',
        client_line=_DOT_COMMAND,
        bare_variables=False,
        recursive_without_keyword=True,
        quoted_names_may_be_strings=True,
        aliases_in_on=True,
    ),
    _TRINO,
    replace(_TRINO, name="presto"),
    replace(_TRINO, name="athena", databases_are_schemas=True),
    replace(_TRINO, name="dune"),
    Dialect(
        "clickhouse",
        Family.CLICKHOUSE,
        has_free_aliases=True,
        has_unequal_nan=True,
        drops_full_schemas=True,
        has_row_subqueries=True,
        backslash_escapes=True,
        struct_fields=True,
        aliases_in_on=True,
        databases_are_schemas=True,
    ),
    Dialect("teradata", client_line=_DOT_COMMAND, target_in_from=True, aliases_in_on=True, databases_are_schemas=True),
    *(Dialect(name, struct_fields=True) for name in ("dremio", "drill", "druid", "solr", "tableau")),
    Dialect("exasol", folds_names="upper", has_outer_marks=True),
    # It stands for any server, so it allows what any does.
    Dialect(
        "ansi",
        Family.ANSI,
        has_user_operators=True,
        enforces_keys=True,
        has_known_syntax=True,
        select_into_creates=True,
        target_in_from=True,
        writes_through_ctes=True,
        has_short_rows=True,
        has_short_name_lists=True,
        has_loose_into=True,
        has_row_subqueries=True,
        ungrouped_columns="any",
    ),
)
DIALECTS = {dialect.name: dialect for dialect in _TABLE}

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

"""Stand-ins for dbt's cross-database macros and for the common ones of dbt_utils.

Each uses the same columns and tables as the real one, and gives the same names, in SQL that every dialect can read.
"""

import re
from collections.abc import Callable, Iterable
from keyword import iskeyword
from typing import Any

from sqlguard.reading.templates.dbt_relations import Relations
from sqlguard.reading.templates.evaluator import Evaluator
from sqlguard.reading.templates.values import Function, Unknown, is_open

# Each with its parameters. A function that no dialect has is parsed alike in all, and hides no date part among columns.
_EXPRESSIONS = {
    "any_value": ("expression", "any_value({0})"),
    "array_append": ("array new_element", "dbt_array_append({0}, {1})"),
    "array_concat": ("array_1 array_2", "dbt_array_concat({0}, {1})"),
    "bool_or": ("expression", "bool_or({0})"),
    "cast": ("field type", "cast({0} as {1})"),
    "cast_bool_to_text": ("field", "dbt_bool_to_text({0})"),
    "current_timestamp": ("", "current_timestamp"),
    "current_timestamp_backcompat": ("", "current_timestamp"),
    "current_timestamp_in_utc_backcompat": ("", "current_timestamp"),
    "current_timestamp_in_utc": ("", "current_timestamp"),
    "date": ("year month day", "dbt_date({0}, {1}, {2})"),
    # The bounds may be queries, or name the CTEs around it.
    "date_spine": ("datepart start_date end_date", "select dbt_date_spine({1}, {2}) as date_{0} from dbt_numbers() n"),
    "date_trunc": ("datepart date", "dbt_date_trunc({1})"),
    "dateadd": ("datepart interval from_date_or_timestamp", "dbt_dateadd({1}, {2})"),
    "datediff": ("first_date second_date datepart", "dbt_datediff({0}, {1})"),
    "equals": ("expr1 expr2", "({0} is not distinct from {1})"),
    "except": ("", "except"),
    "generate_series": ("upper_bound", "select dbt_number() as generated_number from dbt_numbers() n"),
    "hash": ("field", "md5({0})"),
    "intersect": ("", "intersect"),
    "last_day": ("date datepart", "dbt_last_day({0})"),
    "length": ("expression", "length({0})"),
    "position": ("substring_text string_text", "dbt_position({0}, {1})"),
    "replace": ("field old_chars new_chars", "replace({0}, {1}, {2})"),
    "right": ("string_text length_expression", "dbt_right({0}, {1})"),
    "safe_cast": ("field type", "cast({0} as {1})"),
    "snapshot_get_time": ("", "current_timestamp"),
    "split_part": ("string_text delimiter_text part_number", "dbt_split_part({0}, {1}, {2})"),
    "string_literal": ("value", "'{0}'"),
    "type_bigint": ("", "bigint"),
    "type_boolean": ("", "boolean"),
    "type_float": ("", "float"),
    "type_int": ("", "integer"),
    "type_numeric": ("", "numeric(28, 6)"),
    "type_string": ("", "varchar"),
    "type_timestamp": ("", "timestamp"),
}
_UTILITY_EXPRESSIONS = {
    "degrees_to_radians": ("degrees", "dbt_radians({0})"),
    "get_table_types_sql": ("", "table_type"),
    "get_url_host": ("field", "dbt_url_host({0})"),
    "get_url_parameter": ("field url_parameter", "dbt_url_parameter({0})"),
    "get_url_path": ("field", "dbt_url_path({0})"),
    "haversine_distance": ("lat1 lon1 lat2 lon2 unit", "dbt_distance({0}, {1}, {2}, {3})"),
    "nullcheck_table": ("relation", "select * from {0}"),
    "safe_divide": ("numerator denominator", "({0}) / nullif(({1}), 0)"),
    "width_bucket": ("expr min_value max_value num_buckets", "dbt_width_bucket({0}, {1}, {2}, {3})"),
    "_is_relation": ("obj macro", ""),
    "_is_ephemeral": ("obj macro", ""),
    "log_info": ("message", ""),
}
_IN_DBT = "array_construct concat escape_single_quotes is_incremental listagg generate_schema_name_for_env".split()
_IN_UTILS = """deduplicate generate_surrogate_key surrogate_key get_filtered_columns_in_relation group_by nullcheck
    pivot safe_add safe_subtract slugify star union_relations unpivot""".split()
# These ask the database.
_QUERIES = """get_column_values get_query_results_as_dict get_relations_by_pattern get_relations_by_prefix
    get_single_value get_tables_by_pattern_sql get_tables_by_prefix_sql pretty_time pretty_log_format""".split()


class BuiltIns:
    def __init__(self, run: Evaluator, relations: Relations) -> None:
        self._items_of, self._sandbox, self._relations = run.items_of, run.sandbox, relations

    def function(self, package: str, name: str) -> Function | None:
        """Before version 1, dbt_utils also held the macros that are now dbt's."""
        is_utility = package == "dbt_utils"
        if not is_utility and package != "dbt":
            return None
        call: Callable[..., Any]
        if entry := _EXPRESSIONS.get(name) or (_UTILITY_EXPRESSIONS.get(name) if is_utility else None):
            call = self._expression(*entry)
        elif name in _IN_DBT or (is_utility and name in _IN_UTILS):
            call = getattr(self, name)
        elif is_utility and name in _QUERIES:
            call = self._query(name)
        else:
            return None
        return Function(
            name, lambda *args, **kwargs: call(*args, **{k + "_" * iskeyword(k): kwargs[k] for k in kwargs})
        )

    def _expression(self, parameters: str, sql: str) -> Callable[..., str]:
        def call(*args: Any, **kwargs: Any) -> str:
            named = [kwargs.get(name, "") for name in parameters.split()[len(args) :]]
            return self._sql(sql, *args, *named) if parameters else sql

        return call

    def _query(self, name: str) -> Callable[..., Unknown]:
        callee = self._sandbox.unknown(f"dbt_utils.{name}")
        return lambda *args, **kwargs: self._sandbox.derived(callee, "", *args, *kwargs.values(), shown="(...)")

    def _sql(self, pattern: str, *values: Any) -> str:
        """Fill `{0}` and so on, keeping the origin of each value."""
        parts = re.split(r"\{(\d)\}", pattern)
        return self._sandbox.concatenate([values[int(part)] if at % 2 else part for at, part in enumerate(parts)])

    def _list(self, items: Iterable[Any], separator: str = ", ") -> str:
        return self._sandbox.concatenate([part for item in items for part in (separator, item)][1:])

    def _each(self, given: Any, pattern: str = "{0}", separator: str = ", ") -> str:
        items = [given] if isinstance(given, str) else self._items_of(given)
        return self._list((self._sql(pattern, item) for item in items), separator)

    def _lowered(self, names: Any) -> set[str] | None:
        """None if some are unknown."""
        if self._sandbox.weigh(names)[1]:
            return None
        return {str(name).lower() for name in self._items_of(names)}

    def is_incremental(self) -> Unknown:
        return self._sandbox.unknown("is_incremental()")

    def generate_schema_name_for_env(self, custom_schema_name: Any, node: Any) -> Any:
        return custom_schema_name or self._sandbox.unknown("target.schema")

    def array_construct(self, inputs: Any = (), data_type: Any = None) -> str:
        return self._sql("dbt_array({0})", self._each(inputs))

    def concat(self, fields: Any) -> str:
        return self._sql("concat({0})", self._each(fields))

    def escape_single_quotes(self, expression: Any) -> str:
        return self._sandbox.printed(expression).replace("'", " ")

    def listagg(
        self, measure: Any, delimiter_text: Any = "','", order_by_clause: Any = None, limit_num: Any = None
    ) -> str:
        return self._sql("array_agg({0} {1})", measure, order_by_clause or "")

    def generate_surrogate_key(self, field_list: Any) -> str:
        return self._sql("md5(concat({0}))", self._each(field_list, "coalesce(cast({0} as varchar), '')"))

    def surrogate_key(self, field_list: Any, *more: Any) -> str:
        return self.generate_surrogate_key([field_list, *more] if more else field_list)

    def safe_add(self, field_list: Any, *more: Any) -> str:
        return self._each([field_list, *more] if more else field_list, "coalesce({0}, 0)", " + ")

    def safe_subtract(self, field_list: Any) -> str:
        return self._each(field_list, "coalesce({0}, 0)", " - ")

    def group_by(self, n: Any) -> str:
        if not isinstance(n, int):
            return self._sql("group by {0}", n)
        self._sandbox.allow(n * 64)
        return self._sql("group by {0}", self._list(range(1, n + 1)))

    def slugify(self, string: Any) -> Any:
        if is_open(string):
            return self._sandbox.derived(string, "slugify")
        slug = re.sub(r"[^a-z0-9_]+", "", re.sub(r"[ -]+", "_", self._sandbox.printed(string).lower()))
        return f"_{slug}" if slug[:1].isdigit() else slug

    def deduplicate(self, relation: Any, partition_by: Any, order_by: Any) -> str:
        sql = "select * from {0} qualify row_number() over (partition by {1} order by {2}) = 1"
        return self._sql(sql, relation, partition_by, order_by)

    def pivot(
        self,
        column: Any,
        values: Any,
        alias: Any = True,
        agg: Any = "sum",
        cmp: Any = "=",
        prefix: Any = "",
        suffix: Any = "",
        then_value: Any = 1,
        else_value: Any = 0,
        quote_identifiers: Any = True,
        distinct: Any = False,
    ) -> str:
        def one(value: Any) -> str:
            name = self._sandbox.concatenate([prefix, value, suffix])
            name = self._relations.quoted(name) if quote_identifiers else self.slugify(name)
            sql = "{0}({1}case when {2} {3} '{4}' then {5} else {6} end)" + " as {7}" * bool(alias)
            text = self.escape_single_quotes(value)
            return self._sql(sql, agg, "distinct " * bool(distinct), column, cmp, text, then_value, else_value, name)

        return self._list(map(one, self._items_of(values)))

    def _kept(self, relation: Any, excluded: Any) -> list[str] | None:
        columns, unwanted = self._relations.columns(relation), self._lowered(excluded)
        if columns is None or unwanted is None:
            return None
        return [column for column in columns if column.lower() not in unwanted]

    def get_filtered_columns_in_relation(self, from_: Any, except_: Any = ()) -> Any:
        columns = self._kept(from_, except_)
        if columns is None:
            return self._sandbox.derived(self._sandbox.unknown("columns"), "of", from_, except_)
        return list(map(self._relations.as_stored, columns))

    def _star(self, qualifier: Any, excluded: Any) -> str:
        """For a relation whose columns are not all known."""
        names = sorted(name for name in self._lowered(excluded) or () if name)
        star = self._sql("{0}.*", qualifier) if qualifier else "*"
        return self._sql("{0} except ({1})", star, self._list(map(self._relations.quoted, names))) if names else star

    def star(
        self,
        from_: Any,
        relation_alias: Any = False,
        except_: Any = (),
        prefix: Any = "",
        suffix: Any = "",
        quote_identifiers: Any = True,
        unquote_aliases: Any = False,
        rename: Any = None,
    ) -> str:
        columns, quoted = self._kept(from_, except_), self._relations.quoted
        if columns is None:
            is_plain = not (prefix or suffix or rename) and self._lowered(except_) is not None
            return self._star(relation_alias, except_) if is_plain else self._sandbox.unknown("dbt_utils.star(...)")
        renamed = {str(old).lower(): new for old, new in rename.items()} if isinstance(rename, dict) else {}

        def one(column: str) -> str:
            name = renamed.get(column.lower()) or self._sandbox.concatenate([prefix, column, suffix])
            sql = "{0}." * bool(relation_alias) + "{1}" + " as {2}" * (name != column)
            return self._sql(sql, relation_alias, quoted(column), quoted(name))

        return self._list(map(one, columns))

    def nullcheck(self, cols: Any) -> str:
        return self._list(self._sandbox.member(column, "name") for column in self._items_of(cols))

    def union_relations(
        self,
        relations: Any,
        column_override: Any = None,
        include: Any = (),
        exclude: Any = (),
        source_column_name: Any = "_dbt_source_relation",
        where: Any = None,
    ) -> str:
        tables, wanted = self._items_of(relations, "relation"), self._lowered(include)
        listed = [self._kept(table, exclude) for table in tables]
        sql = "select " + "cast('' as varchar) as {0}, " * bool(source_column_name) + "{1} from {2}"
        sql += " where {3}" * bool(where)
        if wanted is None or any(columns is None for columns in listed):
            selected = [self._unlisted(columns, include, exclude) for columns in listed]
            selects = (self._sql(sql, source_column_name, *pair, where) for pair in zip(selected, tables, strict=True))
            return self._list(selects, "\nunion all by name\n")
        every: dict[str, str] = {}
        for column in (column for columns in listed for column in columns or ()):
            if not wanted or column.lower() in wanted:
                every.setdefault(column.lower(), self._relations.quoted(column))

        def select(table: Any, columns: list[str] | None) -> str:
            own = {column.lower() for column in columns or ()}
            self._sandbox.spend(len(every))
            items = (quoted if name in own else f"null as {quoted}" for name, quoted in every.items())
            return self._sql(sql, source_column_name, self._list(items), table, where)

        return self._list(map(select, tables, listed, strict=False), "\nunion all\n")

    def _unlisted(self, columns: list[str] | None, include: Any, exclude: Any) -> str:
        """One relation's part of a union in which some columns are unknown."""
        wanted = self._lowered(include)
        if wanted is None or self._lowered(exclude) is None:
            return self._sandbox.unknown("dbt_utils.union_relations(...)")
        if columns is None:
            return self._each(include) if wanted else self._star(None, exclude)
        kept = [self._relations.quoted(column) for column in columns if not wanted or column.lower() in wanted]
        return self._list(kept) or "null"

    def unpivot(
        self,
        relation: Any = None,
        cast_to: Any = "varchar",
        exclude: Any = None,
        remove: Any = None,
        field_name: Any = "field_name",
        value_name: Any = "value",
        quote_identifiers: Any = False,
    ) -> str:
        kept = self._items_of(exclude)
        columns = self._kept(relation, [*kept, *self._items_of(remove)])
        values = map(self._relations.quoted, columns) if columns else [self._sandbox.unknown("dbt_utils.unpivot(...)")]
        sql = "select {0} cast('' as varchar) as {1}, cast({2} as {3}) as {4} from {5}"
        listed = self._each(kept, "{0},", " ")
        selects = (self._sql(sql, listed, field_name, value, cast_to, value_name, relation) for value in values)
        return self._list(selects, "\nunion all\n")

"""Stand-ins for dbt's cross-database macros and for the common ones of dbt_utils.

Each uses the same columns and tables as the real one, and gives the same names, in SQL that every dialect can read.
"""

import re
import tomllib
from functools import partial
from pathlib import Path
from typing import Any

from sqlguard.reading.templates.dbt_relations import Relations
from sqlguard.reading.templates.evaluator import Evaluator
from sqlguard.reading.templates.values import Function, is_open

DBT = tomllib.loads(Path(__file__).with_name("dbt.toml").read_text(encoding="utf-8"))
_DBT_MACROS = DBT["macros"]["dbt"]
_MACROS = {"dbt": _DBT_MACROS, "dbt_utils": _DBT_MACROS | DBT["macros"]["dbt_utils"]}
_FIELD = re.compile(r"\{(\w+)\}")
# A call's arguments, by their names. One that is not given is empty.
_Given = dict[str, Any]


class StandIns:
    def __init__(self, run: Evaluator, relations: Relations) -> None:
        self._items_of, self._sandbox, self._relations = run.items_of, run.sandbox, relations

    def function(self, package: str, name: str) -> Function | None:
        entry = _MACROS.get(package, {}).get(name)
        return Function(partial(self._call, name, entry[0], entry[1:])) if entry else None

    def _call(self, name: str, signature: str, sql: list[str], /, *args: Any, **kwargs: Any) -> Any:
        if not sql and not hasattr(self, name):
            return self._sandbox.result_of(f"dbt_utils.{name}", *args, *kwargs.values())
        given: _Given = dict(each.partition("=")[::2] for each in signature.split())
        given |= dict(zip(given, args, strict=False)) | kwargs
        if not sql[1:]:
            return self._sql(sql[0], *given.values()) if sql else getattr(self, name)(given)
        # Older versions took a list's items one by one.
        listed = args if args[1:] else next(iter(given.values()))
        items = [self._sql(sql[1], each) for each in ([listed] if isinstance(listed, str) else self._items_of(listed))]
        return self._sql(sql[0], self._list(items, *sql[2:]))

    def _sql(self, pattern: str, /, *values: Any, **named: Any) -> str:
        """Fill `{0}` and `{name}`, keeping the origin of each value."""
        parts: list[Any] = _FIELD.split(pattern)
        parts[1::2] = [self._list(values[int(each)] if each.isdigit() else named[each]) for each in parts[1::2]]
        return self._sandbox.concatenate(parts)

    def _list(self, items: Any, separator: str = ", ") -> Any:
        if not isinstance(items, list | tuple):
            return "" if items is None else items
        return self._sandbox.concatenate([part for item in items for part in (separator, item)][1:])

    def _lowered(self, names: Any) -> set[str] | None:
        """None if some are unknown."""
        return None if self._sandbox.weigh(names)[1] else {str(name).lower() for name in self._items_of(names)}

    def _kept(self, relation: Any, excluded: Any) -> list[str] | None:
        columns, unwanted = self._relations.columns(relation), self._lowered(excluded)
        return None if columns is None or unwanted is None else [c for c in columns if c.lower() not in unwanted]

    def is_incremental(self, _: _Given) -> str:
        return self._sandbox.unknown("is_incremental()")

    def generate_schema_name_for_env(self, given: _Given) -> Any:
        return given["custom_schema_name"] or self._sandbox.unknown("target.schema")

    def escape_single_quotes(self, given: _Given) -> str:
        return self._sandbox.printed(given["expression"]).replace("'", " ")

    def group_by(self, given: _Given) -> str:
        count = given["n"]
        return self._sql("group by {0}", self._sandbox.numbers(1, count + 1) if isinstance(count, int) else count)

    def nullcheck(self, given: _Given) -> Any:
        return self._list([self._sandbox.member(column, "name") for column in self._items_of(given["cols"])])

    def slugify(self, given: _Given) -> str:
        if is_open(given["string"]):
            return self._sandbox.derived(given["string"], "slugify")
        slug = re.sub(r"[^a-z0-9_]+", "", re.sub(r"[ -]+", "_", self._sandbox.printed(given["string"]).lower()))
        return f"_{slug}" if slug[:1].isdigit() else slug

    def pivot(self, given: _Given) -> Any:
        sql = "{agg}(" + "distinct " * bool(given["distinct"])
        sql += "case when {column} {cmp} '{0}' then {then_value} else {else_value} end)"
        items = []
        for value in self._items_of(given["values"]):
            name = self._sql("{prefix}{0}{suffix}", value, **given)
            name = self._relations.quoted(name) if given["quote_identifiers"] else self.slugify({"string": name})
            text = self.escape_single_quotes({"expression": value})
            items.append(self._sql(sql + " as {1}" * bool(given["alias"]), text, name, **given))
        return self._list(items)

    def get_filtered_columns_in_relation(self, given: _Given) -> Any:
        columns = self._kept(given["from"], given["except"])
        if columns is None:
            return self._sandbox.derived(self._sandbox.unknown("columns"), "of", given["from"], given["except"])
        return list(map(self._relations.as_stored, columns))

    def _star(self, qualifier: Any, excluded: Any) -> str:
        """For a relation whose columns are not all known."""
        names = [self._relations.quoted(name) for name in sorted(self._lowered(excluded) or ()) if name]
        return self._sql("{0}." * bool(qualifier) + "*" + " except ({1})" * bool(names), qualifier, names)

    def star(self, given: _Given) -> Any:
        alias, excluded, rename = given["relation_alias"], given["except"], given["rename"]
        if (columns := self._kept(given["from"], excluded)) is None:
            is_plain = not (given["prefix"] or given["suffix"] or rename) and self._lowered(excluded) is not None
            return self._star(alias, excluded) if is_plain else self._sandbox.unknown("dbt_utils.star(...)")
        renamed = {str(old).lower(): new for old, new in rename.items()} if isinstance(rename, dict) else {}
        items = []
        for column in columns:
            name = renamed.get(column.lower()) or self._sql("{prefix}{0}{suffix}", column, **given)
            sql = "{0}." * bool(alias) + "{1}" + " as {2}" * (name != column)
            items.append(self._sql(sql, alias, self._relations.quoted(column), self._relations.quoted(name)))
        return self._list(items)

    def union_relations(self, given: _Given) -> Any:
        sql = "select " + "cast('' as varchar) as {source_column_name}, " * bool(given["source_column_name"])
        sql += "{0} from {1}" + " where {where}" * bool(given["where"])
        tables = self._items_of(given["relations"], "relation")
        selects = [self._sql(sql, self._united(each, given), each, **given) for each in tables]
        return self._list(selects, "\nunion all by name\n")

    def _united(self, relation: Any, given: _Given) -> Any:
        """Return what one relation gives to a union."""
        include, exclude = given["include"], given["exclude"]
        if (wanted := self._lowered(include)) is None or self._lowered(exclude) is None:
            return self._sandbox.unknown("dbt_utils.union_relations(...)")
        if (columns := self._kept(relation, exclude)) is None:
            return include if wanted else self._star(None, exclude)
        return [self._relations.quoted(each) for each in columns if not wanted or each.lower() in wanted] or "null"

    def unpivot(self, given: _Given) -> Any:
        kept = self._items_of(given["exclude"])
        columns = self._kept(given["relation"], [*kept, *self._items_of(given["remove"])])
        values = map(self._relations.quoted, columns) if columns else [self._sandbox.unknown("dbt_utils.unpivot(...)")]
        sql = "select {0} cast('' as varchar) as {field_name}, cast({1} as {cast_to}) as {value_name} from {relation}"
        return self._list([self._sql(sql, [*kept, ""], value, **given) for value in values], "\nunion all\n")

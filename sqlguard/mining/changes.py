"""Mine an UPDATE, DELETE or MERGE: the rows that it visits, its targets and what it puts in them."""

from collections.abc import Iterator
from itertools import pairwise

from sqlglot import exp

from sqlguard.mining.conditions import clause_condition, condition
from sqlguard.mining.expressions import Expressions
from sqlguard.mining.from_clause import FromClause, is_plain_table, name_parts
from sqlguard.mining.parsing import Unparsed
from sqlguard.mining.queries import other_clauses, row_of
from sqlguard.mining.returning import WriteMiner
from sqlguard.mining.select_list import assignments_of
from sqlguard.mining.targets import keyword_span, unparsed_change
from sqlguard.model.expressions import ColumnRef, Condition
from sqlguard.model.facts import Fill, WriteClause
from sqlguard.model.queries import NO_QUERY, Output, Query, Relation, everything
from sqlguard.reading.tokens import Tokens


class ChangeMiner(WriteMiner):
    def mine(self) -> int:
        """Returns the query of its RETURNING or OUTPUT clause."""
        change, mined = self._write, self._mining.mined
        index = self._builder.attempt(self._mining.repairs.apply(change.verb, change.stop), self._build)
        target = None
        if index != NO_QUERY and mined.writes and mined.writes[-1].query == index:
            target = mined.queries[index].relations[mined.writes[-1].relation]
        else:
            mined.writes += unparsed_change(change, self._mining.number)
        return self._returned_rows(target, index)

    def _build(self, node: exp.Expr) -> int:
        if type(node) not in (exp.Update, exp.Delete, exp.Merge):
            raise Unparsed("the statement does not parse")
        mining, args = self._mining, node.args
        index = self._builder.reserve()
        source = self._builder.from_clause(index, self._scope)
        expressions = source.expressions
        actions: tuple[str, ...] = ()
        guards: tuple[Condition, ...] = ()
        fills: list[Fill] = []
        if type(node) is exp.Merge:
            actions, targets = self._merge_source(node, source), [0]
            guards = _guards(args["whens"], expressions)
            clauses = [when.args["then"] for when in args["whens"].expressions if when.args.get("then")]
            fills = [fill for each in clauses if (fill := self._merged_row(each, index, len(source.relations)))]
            updates = [each.args.get("expressions") for each in clauses if type(each) is exp.Update]
            assigned = [item for each in updates if type(each) is list for item in each if type(item) is not exp.Star]
        else:
            targets = _changed_relations(self._tokens, node, source)
            assigned = node.expressions if type(node) is exp.Update else []
        columns, outputs = assignments_of(assigned, expressions)
        query = Query(
            mining.number,
            mining.offset(self._write.verb),
            self._scope.outer,
            outputs=outputs,
            where=clause_condition(expressions, args.get("where")),
            thinned=bool(args.get("limit")) or self._takes_some_rows(),
            clauses=other_clauses(node, expressions),
            guards=guards,
            one_sided=tuple(self._one_sided()) if type(node) is exp.Merge else (),
        )
        self._queries[index] = source.completed(query)
        fills = [Fill(index, columns, assigns=True), *fills] if columns else fills
        named = tuple(column for fill in fills for column in fill.columns)
        span = keyword_span(self._tokens, self._write.verb)
        for relation, own in _columns_by_target(targets, source.relations, named).items():
            mining.mined.writes.append(
                WriteClause(node.key, *span, mining.number, None, index, relation, own, actions, fills=tuple(fills))
            )
        return index

    def _takes_some_rows(self) -> bool:
        """TOP, WHERE CURRENT OF and a named partition narrow it, and the parser shows none of them."""
        tokens, words, change = self._tokens, self._tokens.words, self._write
        at = tokens.find(("WHERE", "PARTITION", "SUBPARTITION"), change.verb, change.stop)
        return words[change.verb + 1] == "TOP" or (at < change.stop and (words[at] != "WHERE" or words[at + 2] == "OF"))

    def _merge_source(self, node: exp.Expr, source: FromClause) -> tuple[str, ...]:
        """Fill in the FROM clause of a MERGE, and return what it can do."""
        tokens, args, stop = self._tokens, node.args, self._write.stop
        source.add_target(node.this)
        using = tokens.find(("USING",), self._write.verb, stop)
        source.add_merge_source(args["using"], using, args.get("on") or None, args.get("using_cond") or [])
        spelled = {tokens.words[at].lower() for at in tokens.level(using, stop)}
        return tuple(action for action in ("delete", "insert", "update") if action in spelled)

    def _one_sided(self) -> Iterator[tuple[int, int, bool]]:
        tokens, words, stop = self._tokens, self._tokens.words, self._write.stop
        whens = [
            at for at in tokens.level(self._write.verb, stop) if words[at] == "WHEN" and "MATCHED" in words[at : at + 3]
        ]
        for start, end in pairwise([*whens, tokens.find(("OUTPUT", "RETURNING"), max(whens, default=stop), stop)]):
            if words[start + 1] == "NOT":
                yield *tokens.span(start, end - 1), words[start + 3 : start + 5] == ["BY", "SOURCE"]

    def _merged_row(self, action: exp.Expr, merge: int, relations: int) -> Fill | None:
        """What a MERGE's INSERT, or its `UPDATE SET *`, writes. It sees the source alone."""
        parts = list(action.iter_expressions())
        by_name = any(type(part) is exp.Star for part in parts)
        copies = by_name or any(type(part) is exp.Var and part.name == "ROW" for part in parts)
        row = action.args.get("expression") if type(action) is exp.Insert else None
        if not copies and not isinstance(row, exp.Expr):
            return None
        index = self._builder.reserve()
        expressions = self._builder.expressions(index, self._scope.ctes)
        start = expressions.start_of(action)
        columns: tuple[ColumnRef, ...] = ()
        outputs: tuple[Output, ...] = (everything(start),)
        if isinstance(row, exp.Expr) and not copies:
            columns = tuple(map(expressions.reference, action.this.expressions if action.this else ()))
            outputs = row_of(row.expressions or [row], expressions)
        self._builder.amend(index, start=start, outer=merge, outputs=outputs, outer_visible=(1, relations))
        return Fill(index, columns, by_name)


def _guards(whens: exp.Expr, expressions: Expressions) -> tuple[Condition, ...]:
    return tuple(
        condition(expressions, guard.this if type(guard) is exp.Where else guard)
        for when in whens.expressions
        for action in [when.args.get("then")]
        for guard in (when.args.get("condition"), action and action.args.get("where"))
        if guard
    )


def _changed_relations(tokens: Tokens, node: exp.Expr, source: FromClause) -> list[int]:
    """Fill in the FROM clause of an UPDATE or DELETE. Returns the relations that it may change."""
    args = node.args
    if type(node) is exp.Update:
        named, listed = [node.this], [args["from_"].this] if args.get("from_") else []
    elif args.get("tables"):
        named, listed = args["tables"], [node.this] if node.this else []
    else:
        named, listed = [node.this], args.get("using") or []
    if not isinstance(named[0], exp.Expr):
        raise Unparsed("the statement does not parse")
    in_from = tokens.dialect.target_in_from or bool(args.get("tables"))
    if listed:
        # MySQL's `DELETE FROM a, b USING ...` lists its targets as if they were joined.
        candidates = [*named, *(join.this for join in named[0].args.get("joins") or ())]
        found = [_position(candidate, listed, in_from) for candidate in candidates]
        if all(found):
            source.add(listed[0])
            for other in listed[1:]:
                source.add_implicit(other)
            aliases = [relation.alias.lower() for relation in source.relations]
            restore = tokens.holes.restore
            for candidate in candidates:
                source.expressions.see(candidate)
            return [aliases.index(alias) for name in found if (alias := restore(name).lower()) in aliases]
    source.add_target(named[0])
    joined = len(source.relations)
    for other in listed:
        source.add_implicit(other)
    return list(range(joined)) if type(node) is exp.Update else [0]


def _position(target: exp.Expr, listed: list[exp.Expr], even_if_aliased: bool) -> str:
    """The alias of the FROM entry that a write's target names: by alias, or else by table."""
    if not is_plain_table(target) or target.alias:
        return ""
    wanted = [part.lower() for part in name_parts(target)]
    entries = []
    pending = list(reversed(listed))
    while pending:
        entry = pending.pop()
        entries.append(entry)
        pending += [join.this for join in reversed(entry.args.get("joins") or ())]
        if type(entry) is exp.Subquery and type(entry.this) in (exp.Table, exp.Subquery):
            pending.append(entry.this)
    if len(wanted) == 1 and any(entry.alias.lower() == wanted[0] for entry in entries):
        return wanted[0]
    same = [
        entry
        for entry in entries
        if is_plain_table(entry)
        and (even_if_aliased or not entry.alias)
        and all(a.lower() == b or not (a and b) for a, b in zip(name_parts(entry)[::-1], wanted[::-1], strict=False))
    ]
    chosen = min(same, key=lambda entry: bool(entry.alias), default=None)
    return (chosen.alias or name_parts(chosen)[-1]) if chosen else ""


def _columns_by_target(
    targets: list[int], relations: list[Relation], columns: tuple[ColumnRef, ...]
) -> dict[int, tuple[ColumnRef, ...]]:
    """In MySQL's UPDATE of joined tables, the SET list says which are written."""
    if len(targets) < 2 or not columns:
        return dict.fromkeys(targets, columns)
    positions = {relations[at].alias.lower(): at for at in targets}
    found: dict[int, tuple[ColumnRef, ...]] = {}
    for column in columns:
        at = positions.get(column.qualifier.lower().rpartition(".")[2], targets[0])
        found[at] = (*found.get(at, ()), column)
    return found

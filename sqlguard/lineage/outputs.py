"""The part of the lineage step that stays in one statement: from an output to relations, and from those inward."""

from sqlguard.binding.binder import Binder
from sqlguard.binding.bindings import Alias, Binding, Bound, Place, Row, Unbound, Variable
from sqlguard.binding.headings import Passed
from sqlguard.binding.references import is_star
from sqlguard.catalogue.catalogue import Defined
from sqlguard.catalogue.columns import Columns
from sqlguard.lineage.fills import at_position, filled, procedure_behind
from sqlguard.lineage.nodes import Certainty, Edge, Hop, Label, OfQuery, OfRelation, OfTable, OfVariable, Wanted
from sqlguard.model.expressions import STAR, ColumnRef, Form, Value, call_part
from sqlguard.model.facts import WriteClause
from sqlguard.model.names import UNSEEN, TableName
from sqlguard.model.queries import NO_QUERY, Output
from sqlguard.model.routines import END, RESULT

_LABELS = {
    Form.COLUMN: Label.COPIED,
    Form.CAST: Label.CAST,
    Form.AGGREGATE: Label.AGGREGATED,
    Form.WINDOW: Label.AGGREGATED,
}


def weakened(edges: list[Edge], label: Label = Label.COPIED, certainty: Certainty = Certainty.SURE) -> list[Edge]:
    if not label and not certainty:
        return edges
    return [edge._replace(label=max(label, edge.label), certainty=max(certainty, edge.certainty)) for edge in edges]


def narrowed(columns: Columns, wanted: Wanted) -> Wanted:
    """Return what is wanted, with a field of a whole row taken as its column."""
    if wanted.field and wanted.column == STAR and columns.has(wanted.field.lower()):
        return wanted.to(wanted.field)
    return wanted


def of_query(node: OfQuery) -> list[Edge]:
    binder, index = node.binder, node.query
    columns, fields = binder.heading(index)
    wanted = narrowed(columns, node.wanted)
    if binder.queries[index].branches:
        return _of_branches(binder, index, columns, wanted)
    column = wanted.column
    if isinstance(column, int) and (procedure := procedure_behind(binder, index)):
        return of_call(binder, procedure, wanted)
    if column == STAR:
        kept = (field for field in fields if field.name.lower() not in wanted.left_out)
        return [edge for field in kept for edge in _of_field(binder, index, field, wanted)]
    position = column if isinstance(column, int) else columns.positions.get(column.lower())
    if position is not None:
        return _of_field(binder, index, fields[position], wanted) if position < len(fields) else []
    name = str(column)
    opens = [
        each for each in fields if isinstance(each, Passed) and each.name == STAR and name.lower() not in each.left_out
    ]
    edges = _among(binder, [each.place for each in opens], wanted, wanted.sure and len(opens) == 1)
    if len(opens) == 1:
        edges = [Edge(edges[0].node)]
    # A server makes up a name for an item that has none.
    others = [each for each in fields if each not in opens and (each.name == STAR or (not each.name and not opens))]
    for field in others:
        found = (
            _of_field(binder, index, field, wanted.to(STAR, name))
            if isinstance(field, Output) or not field.name
            else []
        )
        edges += weakened(found, Label.COMPUTED, Certainty.POSSIBLE)
    return edges


def _among(binder: Binder, places: list[Place] | tuple[Place, ...], wanted: Wanted, sure: bool = False) -> list[Edge]:
    """Return the edges to each of several relations that may be the one to have a column."""
    unsure = wanted.to(wanted.column, wanted.field, sure)
    return [Edge(OfRelation(binder, unsure, *place), certainty=Certainty.POSSIBLE) for place in places]


def _of_field(binder: Binder, index: int, field: Output | Passed, wanted: Wanted) -> list[Edge]:
    if isinstance(field, Output):
        return of_value(binder, index, field.value, wanted)
    if field.name == STAR:
        listed = binder.relation_columns(*field.place).positions.keys() - {STAR}
        return [Edge(OfRelation(binder, wanted.all_but(wanted.left_out | field.left_out | listed), *field.place))]
    # The name keeps the letter case in which it was asked for.
    is_same = isinstance(field.column, str) and field.column.lower() == str(wanted.column).lower()
    column = wanted.to(wanted.column if is_same else field.column, wanted.field)
    return _with_merged(OfRelation(binder, column, *field.place))


def _with_merged(node: OfRelation) -> list[Edge]:
    """Return the edge to a column, and to the other side's where USING merges them in a RIGHT or FULL join."""
    edges, name = [Edge(node)], str(node.wanted.column)
    for join in node.binder.queries[node.query].joins:
        if (
            join.using
            and join.first > node.relation
            and join.merges(name.lower())
            and join.kind.startswith(("RIGHT", "FULL"))
        ):
            other = node.binder.using(node.query, join, name)[-1]
            edges.append(
                Edge(OfRelation(node.binder, node.wanted, node.query, other.relation), certainty=Certainty.POSSIBLE)
            )
    return edges


def _of_branches(binder: Binder, index: int, columns: Columns, wanted: Wanted) -> list[Edge]:
    query, column = binder.queries[index], wanted.column
    if column == STAR and wanted.left_out and columns.is_listed and not query.by_name:
        kept = (at for at, name in enumerate(columns.names) if name.lower() not in wanted.left_out)
        return [Edge(OfQuery(binder, wanted.to(at), index)) for at in kept]
    position = column if isinstance(column, int) else None if column == STAR else columns.positions.get(column.lower())
    if position is not None and position >= len(columns.names):
        return []
    name = column if position is None else column if isinstance(column, str) else columns.names[position]
    if name == STAR and position is not None:
        wanted = wanted.all_but(columns.positions.keys() - {STAR})
    elif position is not None and position < columns.lead and not query.by_name:
        names = [*columns.names[:position], str(name), *columns.names[position + 1 :]]
        first = Edge(OfQuery(binder, wanted, query.branches[0]))
        return [
            first,
            *(edge for branch in query.branches[1:] for edge in at_position(binder, branch, position, names, wanted)),
        ]
    elif position is not None:
        wanted = wanted.to(name, wanted.field)
    edges = []
    for branch in query.branches:
        is_lacking = name != STAR and binder.heading(branch).columns.has(str(name).lower()) is False
        if not is_lacking:
            edges.append(Edge(OfQuery(binder, wanted, branch)))
        elif not query.by_name and not columns.is_listed:
            edges.append(Edge(OfQuery(binder, wanted.to(STAR), branch), certainty=Certainty.ASSUMED))
    return edges


def of_value(binder: Binder, index: int, value: Value, wanted: Wanted) -> list[Edge]:
    """Return the edges from an expression of a query to all that is in it."""
    if value.form == Form.COLUMN and not value.steering:
        return of_reference(binder, index, value.columns[0], wanted)
    # A field can be told apart only in what holds one row and nothing else.
    field = wanted.field if len(value.columns) + len(value.subqueries) + len(value.variables) == 1 else ""
    whole = wanted.to(STAR, field)
    edges, functions = [], value.functions_by_part()
    for reference in value.columns:
        edges += applied(functions.get(reference.start), of_reference(binder, index, reference, whole))
    for subquery in value.subqueries:
        if value.position < 0:
            edges += applied(functions.get(~subquery), [Edge(OfQuery(binder, whole, subquery))])
        else:
            edges += at_position(binder, subquery, value.position, (), wanted)
    for name in value.variables:
        variable, _, own_field = name.partition(".")
        edges += applied(
            functions.get(name), [_to_variable(binder, index, variable, wanted.to(STAR, own_field or field))]
        )
    for call in value.calls:
        edges += applied(functions.get(call_part(call)), of_call(binder, call, whole))
    edges = weakened(edges, Label.STEERING if value.is_test else _LABELS.get(value.form, Label.COMPUTED))
    for reference in value.steering:
        if not reference.unknown:
            edges += weakened(of_reference(binder, index, reference, wanted.to(STAR)), Label.STEERING)
    return edges


def applied(functions: tuple[str, ...] | None, edges: list[Edge]) -> list[Edge]:
    """Return the edges to a part of a value, with the functions that it passes through."""
    return [edge._replace(functions=functions) for edge in edges] if functions else edges


def _to_variable(binder: Binder, query: int, name: str, wanted: Wanted) -> Edge:
    statement = binder.facts.statements[binder.queries[query].statement]
    offset = statement.start if statement.runs_at < 0 else statement.runs_at
    return Edge(OfVariable(binder, wanted, statement.routine, name, offset))


def of_call(binder: Binder, name: TableName, wanted: Wanted) -> list[Edge]:
    """Return the edges to what the project's own routine of this name returns."""
    return [to_result(binder, defined, RESULT, wanted) for defined in binder.catalogue.routines(name)]


def to_result(binder: Binder, defined: Defined, variable: str, wanted: Wanted) -> Edge:
    """Return the edges to what a variable holds when its routine ends."""
    inside = Wanted(wanted.column, wanted.left_out, wanted.field, wanted.sure, in_call=True)
    hop = Hop("call", defined.location, defined.routine.name)
    return Edge(OfVariable(binder.of(defined.file), inside, defined.number, variable, END), hop=hop)


def of_reference(binder: Binder, index: int, reference: ColumnRef, wanted: Wanted) -> list[Edge]:
    return of_binding(binder, index, reference, binder.bind(index, reference), wanted)


def of_binding(binder: Binder, index: int, reference: ColumnRef, bound: Binding, wanted: Wanted) -> list[Edge]:
    if reference.qualifier and isinstance(bound, Bound) and not (reference.unknown or bound.field):
        node = OfRelation(binder, wanted.to(reference.name, wanted.field), bound.query, bound.relation)
        return [Edge(node, reference=reference)]
    return [
        Edge(edge.node, edge.label, edge.certainty, edge.hop, reference)
        for edge in _of_bound(binder, index, reference, bound, wanted)
    ]


def _of_bound(binder: Binder, index: int, reference: ColumnRef, bound: Binding, wanted: Wanted) -> list[Edge]:
    if reference.unknown:
        return _of_unknown(binder, index, reference, bound, wanted)
    named = wanted.to(reference.name, wanted.field)
    if isinstance(bound, Bound):
        column = wanted.to(bound.column, bound.field or wanted.field) if bound.field else named
        node = OfRelation(binder, column, bound.query, bound.relation)
        if reference.qualifier:
            return [Edge(node)]
        edges = _with_merged(node)
    elif isinstance(bound, Alias):
        edges = [Edge(OfQuery(binder, wanted.to(bound.name, wanted.field), bound.query))]
    elif isinstance(bound, Row):
        edges = [Edge(OfRelation(binder, wanted.to(STAR, wanted.field), bound.query, bound.relation))]
    elif isinstance(bound, Variable):
        edges = [_to_variable(binder, index, bound.name, wanted.to(STAR, bound.field or wanted.field))]
    elif bound.reason == "maybe-field":
        return _among(binder, bound.candidates, wanted.to(reference.qualifier.partition(".")[0], reference.name))
    else:
        return _among(binder, bound.candidates, named) if bound.reason in ("unplaced", "ambiguous") else []
    return edges + _among(binder, bound.candidates, named) if bound.candidates else edges


def _of_unknown(binder: Binder, index: int, reference: ColumnRef, bound: Binding, wanted: Wanted) -> list[Edge]:
    """Return the edges from what is not understood to every column in its scope."""
    places = [(scope, at) for scope, visible in binder.scopes(index) for at in visible]
    if not isinstance(bound, Unbound | Alias | Variable):
        places = [(bound.query, bound.relation)]
    # Where only the qualifier is a placeholder, the column's name is known.
    column = reference.name if reference.name.isidentifier() and not is_star(reference) else STAR
    if column != STAR and isinstance(bound, Bound):
        return [Edge(OfRelation(binder, wanted.to(column), *places[0]), certainty=Certainty.POSSIBLE)]
    hop = Hop("unknown", binder.locate(reference.start, reference.end), "")
    possible = (place for place in places if column == STAR or binder.relation_has(*place, column.lower()) is not False)
    return [
        Edge(OfRelation(binder, wanted.to(column), *place), Label.COMPUTED, Certainty.ASSUMED, hop)
        for place in possible
    ]


def of_relation(node: OfRelation) -> list[Edge]:
    binder, index, at, wanted = node.binder, node.query, node.relation, node.wanted
    relation = binder.queries[index].relations[at]
    if wanted.field:
        wanted = narrowed(binder.relation_columns(index, at), wanted)
    if relation.column_aliases:
        renamed = _of_renamed(node, wanted)
        if renamed is not None:
            return renamed
    if relation.query != NO_QUERY:
        return [Edge(OfQuery(binder, wanted, relation.query))]
    if isinstance(wanted.column, int):
        names = binder.own_columns(index, at).names
        wanted = (
            wanted.to(names[wanted.column] or STAR, wanted.field) if wanted.column < len(names) else wanted.to(STAR)
        )
    if relation.kind == "excluded":
        return _of_proposed(binder, index, wanted)
    if relation.table and relation.table.name != UNSEEN:
        name = binder.place(relation.table)
        hop = None if name.temporary else Hop("read", (binder, relation.start, relation.end), name)
        return of_read(binder, binder.queries[index].statement + (relation.kind == "new"), name, wanted, hop)
    edges = [edge for each in relation.arguments for edge in of_value(binder, index, each, wanted.to(STAR))]
    # A function that has a bare name's column cannot be told from one that does not.
    edges = weakened(edges, Label.COMPUTED, Certainty.SURE if wanted.sure else Certainty.ASSUMED)
    edges += [edge for defined in binder.called(relation) for edge in of_returned(binder, defined, wanted)]
    return [edge._replace(functions=(*edge.functions, relation.call.key)) for edge in edges] if relation.call else edges


def _of_renamed(node: OfRelation, wanted: Wanted) -> list[Edge] | None:
    """Return the edges for a relation whose alias lists columns, or None where that makes no difference."""
    binder, index, at = node.binder, node.query, node.relation
    relation = binder.queries[index].relations[at]
    aliases = [alias.lower() for alias in relation.column_aliases]
    if wanted.column == STAR:
        if not wanted.left_out:
            return None
        names = binder.relation_columns(index, at).names
        kept = [position for position, name in enumerate(names) if name.lower() not in wanted.left_out]
        edges = [Edge(OfRelation(binder, wanted.to(each), index, at)) for each in kept if names[each] != STAR]
        if STAR in names and relation.query != NO_QUERY:
            edges.append(Edge(OfQuery(binder, wanted, relation.query), certainty=Certainty.ASSUMED))
        return edges if relation.query != NO_QUERY or STAR not in names else None
    column = wanted.column
    position = column if isinstance(column, int) else aliases.index(column.lower()) if column.lower() in aliases else -1
    if not 0 <= position < len(aliases):
        return None
    if relation.query != NO_QUERY:
        return at_position(binder, relation.query, position, relation.column_aliases, wanted)
    if relation.by_argument:
        arguments = relation.arguments[position : position + 1]
        return [edge for each in arguments for edge in of_value(binder, index, each, wanted)]
    own = binder.own_columns(index, at)
    if position < own.lead:
        unaliased = own.names[position]
    elif not relation.table:
        unaliased = STAR
    else:
        return weakened(of_relation(OfRelation(binder, wanted.to(STAR), index, at)), certainty=Certainty.ASSUMED)
    edges = of_relation(OfRelation(binder, wanted.to(STAR), index, at))
    if relation.table:
        return [edge for edge in edges if str(edge.node.wanted.column).lower() == unaliased.lower()]
    called = [edge for each in binder.called(relation) for edge in of_returned(binder, each, wanted.to(unaliased))]
    return [edge for edge in edges if not (edge.hop and edge.hop.kind == "call")] + called


def _of_proposed(binder: Binder, index: int, wanted: Wanted) -> list[Edge]:
    """Return the row that an upsert would have inserted."""
    write = binder.memo.keep(_writes_by_fill, binder).get(index)
    if not write or not write.table or write.fills[0].query == index:
        return []
    return filled(binder, write, write.fills[0], binder.place(write.table), wanted)


def _writes_by_fill(binder: Binder) -> dict[int, WriteClause]:
    return {fill.query: write for write in binder.facts.writes for fill in write.fills}


def of_returned(binder: Binder, defined: Defined, wanted: Wanted) -> list[Edge]:
    routine, inner = defined.routine, binder.of(defined.file)
    result = to_result(binder, defined, RESULT, wanted)
    if routine.returns and routine.returns.temporary:
        last = defined.file.statements_of(defined.number).stop - 1
        return of_read(inner, last + 1, routine.returns, result.node.wanted, result.hop, named_at=last)
    table = (
        binder.catalogue.table(binder.catalogue.place_in(routine.returns, defined.file)) if routine.returns else None
    )
    names = [name.lower() for name in routine.columns or (table and table.column_names()) or ()]
    column = str(wanted.column).lower()
    if names and column != STAR:
        if column not in names:
            return [to_result(binder, defined, RESULT, wanted.to(STAR))] if len(names) == 1 else []
        result = to_result(binder, defined, RESULT, wanted.to(names.index(column), wanted.field))
    # A declared column is a variable too.
    declared = (name.lower() for name in routine.columns if column in (STAR, name.lower()))
    return [result, *(to_result(binder, defined, name, wanted.to(STAR)) for name in declared)]


def of_read(
    binder: Binder, statement: int, name: TableName, wanted: Wanted, hop: Hop | None, named_at: int | None = None
) -> list[Edge]:
    """Return the edges to a table's column, or to each that is known and to the rest."""
    if wanted.field and not name.temporary:
        wanted = wanted.to(wanted.column, sure=wanted.sure)
    if wanted.column != STAR:
        return [Edge(OfTable(binder, wanted, name, statement), Label.COPIED, Certainty.SURE, hop)]
    each = [wanted]
    if table := binder.table(name, statement if named_at is None else named_at):
        left_out = wanted.left_out | table.doubtful | (table.dropped - table.columns.keys())
        names = table.known_columns().names
        each = [wanted.to(column) for column in names if column.lower() not in left_out and column not in ("", STAR)]
        if STAR in names or "" in names:
            each.append(wanted.all_but(left_out | {column.lower() for column in names} - {STAR, ""}))
    return [Edge(OfTable(binder, one, name, statement), hop=hop) for one in each]

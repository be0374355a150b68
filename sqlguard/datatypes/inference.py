"""Infer the type of an expression or a column, through queries, views, temp tables, variables and routines."""

from functools import partial

from sqlguard.binding.binder import Binder
from sqlguard.binding.bindings import Alias, Bound, Variable
from sqlguard.catalogue.tables import Table
from sqlguard.datatypes.expressions import Evaluation
from sqlguard.datatypes.nulls import filtered, is_outer_joined
from sqlguard.datatypes.operations import Operations, computed
from sqlguard.datatypes.systems import Conversion, system_of
from sqlguard.datatypes.user_types import column_type, written_type
from sqlguard.datatypes.values import UNKNOWN, DeclaredType, Typed
from sqlguard.lineage.nodes import Edge, Label, Node, OfQuery, OfRelation, OfTable, Wanted
from sqlguard.lineage.outputs import of_reference
from sqlguard.lineage.step import defined_by, step
from sqlguard.model.expressions import STAR, ColumnRef, Expression, Form, Term, TermKind, Value
from sqlguard.model.findings import Doubt
from sqlguard.model.names import parse_name
from sqlguard.model.queries import NO_QUERY, Output, Relation
from sqlguard.model.routines import PlainExpression

_OPEN = Doubt("schema", "DDL that is not read may have changed a column's type")
_MISREAD = Doubt("statement", "a type comes from a statement that may have been misread")


def type_of(binder: Binder, query: int, expression: Expression) -> Typed:
    """Return what is known of an expression in a query, whichever rows its WHERE keeps."""
    return evaluate(binder, query, expression).result


def evaluate(binder: Binder, query: int, expression: Expression) -> Evaluation:
    return Evaluation(binder, expression, partial(_of_leaf, binder, query))


def evaluate_plain(binder: Binder, plain: PlainExpression) -> Evaluation:
    def leaf(term: Term) -> Typed:
        return variable_type(binder, plain.routine, term.name.lower(), term.start)

    return Evaluation(binder, plain.expression, leaf)


def output_type(binder: Binder, query: int, column: int | str) -> Typed:
    """Return what is known of a query's column, by its name or position."""
    return node_type(OfQuery(binder, Wanted(column), query))


def node_type(node: Node) -> Typed:
    return node.memo.ask(UNKNOWN, _of_node, node)


def variable_type(binder: Binder, routine: int, name: str, offset: int) -> Typed:
    """Return the declared type of a routine's variable or parameter, named in lower case."""
    declared = [text for start, text in binder.memo.keep(_variables, binder, routine).get(name, ()) if start < offset]
    # A batch declares a variable anew. Where blocks hide one another's, they must agree.
    texts = set(declared[-1:] if name.startswith("@") else declared)
    if len(texts) != 1:
        return UNKNOWN
    text, _, attribute = texts.pop().partition("%")
    owner, _, column = text.strip().rpartition(".")
    if not attribute:
        return written_type(binder, text)._replace(variable=name)
    if attribute.strip().lower() != "type" or not owner:
        return UNKNOWN
    table = binder.catalogue.table(binder.place(parse_name(owner)))
    found = _declared(binder, table, column.strip('"').lower()) if table else UNKNOWN
    return Typed(found.type, doubts=found.doubts, variable=name)


def _variables(binder: Binder, number: int) -> dict[str, list[tuple[int, str]]]:
    routine, found = binder.facts.routines[number], dict[str, list[tuple[int, str]]]()
    given = [each for each in routine.parameters or () if each.mode != "out"]
    named = [(f"${at}", each) for at, each in enumerate(given, 1)]
    for name, parameter in (*named, *((each.name.lower(), each) for each in routine.parameters or ())):
        found[name] = [(routine.start, parameter.type)]
    for each in routine.declarations:
        found.setdefault(each.name, []).append((each.start, each.full_type))
    return found


def _of_leaf(binder: Binder, query: int, term: Term) -> Typed:
    if term.column:
        return _of_reference(binder, query, term.column)
    if term.kind == TermKind.PARAMETER:
        return _of_variable(binder, query, term.name)
    inner = binder.queries[term.query]
    if inner.is_packed or inner.is_tested or binder.heading(term.query).columns.width != 1:
        return UNKNOWN
    found = output_type(binder, term.query, 0).settled
    # A subquery that finds no row gives NULL.
    return found if found.nullable or inner.one_row else found._replace(nullable=None)


def _of_variable(binder: Binder, query: int, name: str) -> Typed:
    statement = binder.facts.statements[binder.queries[query].statement]
    # Dynamic SQL has variables of its own.
    if statement.is_fragment or statement.runs_at >= 0:
        return UNKNOWN
    return variable_type(binder, statement.routine, name.lower(), statement.start)


def _of_reference(binder: Binder, query: int, reference: ColumnRef) -> Typed:
    bound = binder.bind(query, reference)
    if reference.unknown or bound.candidates:
        return UNKNOWN
    if isinstance(bound, Variable):
        return UNKNOWN if bound.field else _of_variable(binder, query, bound.name)
    if not isinstance(bound, Bound | Alias) or (isinstance(bound, Bound) and bound.field):
        return UNKNOWN
    return _behind(of_reference(binder, query, reference, Wanted())).settled


def _behind(edges: list[Edge]) -> Typed:
    """Return the type at the end of the one edge that a column is surely copied along."""
    is_copy = len(edges) == 1 and edges[0].label == Label.COPIED and not edges[0].certainty
    return node_type(edges[0].node) if is_copy else UNKNOWN


def _of_node(node: Node) -> Typed:
    if node.wanted.field or node.wanted.column == STAR:
        return UNKNOWN
    if isinstance(node, OfQuery):
        return _of_query(node)
    if isinstance(node, OfRelation):
        return _of_relation(node)
    return _of_table(node) if isinstance(node, OfTable) else UNKNOWN


def _of_table(node: OfTable) -> Typed:
    table, name = node.binder.table(node.table, node.statement), str(node.wanted.column).lower()
    if not table or name in table.doubtful or name in table.twins:
        return UNKNOWN
    if table.synonym_for:
        return _behind(step(node))
    if name in table.columns and table.columns[name].type:
        return _declared(node.binder, table, name)
    # What an INSERT gives a column says nothing of its type.
    found = _behind(defined_by(node.binder, table, node.wanted)).settled
    if table.source and table.source.file.facts.dialect != node.binder.facts.dialect:
        found = found._replace(type=system_of(node.binder.dialect.name).parse(str(found.type)))
    nullable = found.nullable if found.nullable or table.kind == "view" else None
    return found._replace(nullable=nullable, doubts=(*found.doubts, *_doubts_about(table)))


def _declared(binder: Binder, table: Table, name: str) -> Typed:
    if not (column := table.columns.get(name)):
        return UNKNOWN
    found = column_type(binder, column)
    declared = DeclaredType(table.name, column.name, column.type, found.type.family, table.location, column)
    nullable = False if name in map(str.lower, table.primary_key) else column.nullable
    return Typed(found.type, nullable, (*found.doubts, *_doubts_about(table)), declared)


def _doubts_about(table: Table) -> tuple[Doubt, ...]:
    return (*table.doubts, _OPEN) if table.incomplete and not table.doubts else table.doubts


def _of_relation(node: OfRelation) -> Typed:
    binder, query = node.binder, node.binder.queries[node.query]
    relation = query.relations[node.relation]
    if relation.kind == "excluded" and relation.table:
        found = node_type(OfTable(binder, node.wanted, binder.place(relation.table), query.statement))
    elif relation.table or relation.query != NO_QUERY:
        found = _behind(step(node)).settled
    else:
        found = _of_function(node, relation)
    if relation.table and found.type.is_known and (table := binder.table_of(node.query, node.relation)):
        found = found._replace(doubts=(*found.doubts, *binder.guesses(relation.table, table)))
    return found._replace(nullable=True) if is_outer_joined(query, node.relation) else found


def _of_function(node: OfRelation, relation: Relation) -> Typed:
    """Return the type of a column of a function in FROM."""
    binder, column = node.binder, node.wanted.column
    columns = binder.relation_columns(node.query, node.relation)
    position = column if isinstance(column, int) else columns.positions.get(column.lower())
    if called := binder.called(relation):
        found = (
            _returned(binder.of(called[0].file), called[0].number, position)
            if len(called) == 1 and position is not None
            else UNKNOWN
        )
        return Typed(found.type, doubts=(*found.doubts, *called[0].doubts_for(binder.file)))
    if not relation.column_aliases and str(column).lower() == relation.alias.lower():
        position = 0
    if position is None or position >= len(relation.arguments) or not binder.dialect.has_functional_columns:
        return UNKNOWN
    # UNNEST is given its arrays, and any other function the whole call.
    argument = relation.arguments[position].expression
    found = type_of(binder, node.query, argument)
    is_call = relation.name != "unnest" and argument.term.start == relation.start
    given = found.type if is_call else found.type.element
    return Typed(given, doubts=found.doubts) if given and given.is_known else UNKNOWN


def _returned(binder: Binder, number: int, position: int) -> Typed:
    """Return the type of a column that a function is declared to return, by itself or as a table's."""
    routine = binder.facts.routines[number]
    if not routine.returns or routine.columns:
        return written_type(binder, "".join(routine.column_types[position : position + 1]))
    name = binder.place(routine.returns)
    statement = binder.file.statements_of(number).stop - name.temporary
    table = binder.table(name, statement)
    names = (table and table.column_names()) or []
    return node_type(OfTable(binder, Wanted(names[position]), name, statement)) if names[position:] else UNKNOWN


def _of_query(node: OfQuery) -> Typed:
    binder, index, column = node.binder, node.query, node.wanted.column
    query, (columns, fields) = binder.queries[index], binder.heading(index)
    statement = binder.facts.statements[query.statement]
    position = column if isinstance(column, int) else columns.positions.get(column.lower())
    if query.is_packed or (statement.incomplete and not statement.hides_only_values):
        return UNKNOWN
    if query.branches:
        found = _of_branches(node)
    elif position is None or position >= len(fields):
        found = _behind(step(node))
        found = found._replace(nullable=None) if found.nullable and query.where else found
    elif isinstance(field := fields[position], Output):
        found = UNKNOWN if field.name == STAR else _of_output(binder, index, field.value)
    else:
        found = filtered(binder, index, _behind(step(node)), Bound(*field.place, str(field.column)))
    return found._replace(doubts=(*found.doubts, _MISREAD)) if statement.weaknesses else found


def _of_output(binder: Binder, query: int, value: Value) -> Typed:
    def leaf(term: Term) -> Typed:
        found = _of_leaf(binder, query, term)
        bound = binder.bind(query, term.column) if term.column and found.nullable else None
        return filtered(binder, query, found, bound) if isinstance(bound, Bound) else found

    if value.position >= 0:
        return output_type(binder, value.subqueries[0], value.position).settled
    if value.form == Form.COLUMN:
        return leaf(value.expression.term)
    return Evaluation(binder, value.expression, leaf).result._replace(declared=None)


def is_recursive(binder: Binder, query: int) -> bool:
    """Whether a union reads itself, so that its first branch alone gives its types."""
    branches = binder.queries[query].branches
    return any(each.query == query for branch in branches for each in binder.queries[branch].relations)


def _of_branches(node: OfQuery) -> Typed:
    binder, edges = node.binder, step(node)
    if is_recursive(binder, node.query):
        return _behind(edges[:1]).settled._replace(nullable=None)
    values = [_behind([edge]) for edge in edges]
    if len(values) < 2:
        return values[0] if values else UNKNOWN
    shared = Operations(system_of(binder.dialect.name)).common(values, Conversion.EQUATED)
    is_copy = all(each.declared and each.type.family == shared.family for each in values)
    return computed(shared, values)._replace(declared=values[0].declared if is_copy else None)

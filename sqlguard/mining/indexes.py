"""Mine the columns that an index or a row-level policy names."""

from sqlguard.mining.queries import QueryBuilder
from sqlguard.mining.targets import table_at
from sqlguard.model.dialects import word_set
from sqlguard.model.expressions import ColumnRef, Form, Value
from sqlguard.model.queries import Query, Relation
from sqlguard.reading.excerpt import HOLE

_ENDS_FILTER = word_set("WITH ON TABLESPACE")


def mine_index(builder: QueryBuilder, name: int) -> None:
    """`name` is where the table's name starts. Only expressions are parsed, since a dump has thousands of indexes."""
    mining = builder.mining
    if mining.tokens.words[mining.statement.verb] == "ALTER":
        mine_policy(builder, name)
        return
    tokens, words, stop = mining.tokens, mining.tokens.words, mining.statement.stop
    table, after = table_at(mining.statement, name)
    first = after + 2 * (words[after] == "USING")
    if not table or first not in tokens.closers:
        return
    over = (Relation("old", table.name, *tokens.span(name, after - 1), table),)
    columns = []
    for opener in [first, *(at + 1 for at in tokens.level(first, stop) if words[at] in ("INCLUDE", "STORING"))]:
        for start, end in tokens.split(opener + 1, tokens.closers.get(opener, opener)):
            # MySQL may give a length after a column.
            is_plain = words[start + 1] not in ("(", ".") or words[start + 2].isdigit()
            if tokens.is_name(start) and is_plain and words[start] != "CASE":
                text = tokens.items[start].text
                columns.append(ColumnRef(tokens.holes.restore(text), *tokens.span(start, start), unknown=HOLE in text))
            else:
                closer = tokens.closers.get(tokens.dotted(start)[1], end - 1)
                builder.listed_over(start - 1, end if words[start] == "CASE" else closer + 1, over)
    if (where := tokens.find(("WHERE",), first, stop)) < stop:
        builder.listed_over(where, tokens.find(_ENDS_FILTER, where, stop), over)
    clauses = (("index", Value(Form.COMPUTED, tuple(columns))),)
    mining.add(Query(mining.number, mining.offset(first), relations=over, clauses=clauses))


def mine_policy(builder: QueryBuilder, name: int) -> None:
    """`name` is where the table's name starts. USING and WITH CHECK see its rows."""
    statement, tokens = builder.mining.statement, builder.mining.tokens
    table, after = table_at(statement, name)
    over = (Relation("old", table.name, *tokens.span(name, after - 1), table),) if table else ()
    for at in tokens.level(after, statement.stop) if over else ():
        if tokens.words[at] in ("USING", "CHECK") and at + 1 in tokens.closers:
            builder.listed_over(at, tokens.after(at + 1), over)

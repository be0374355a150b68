"""Mine an INSERT in each of its forms. Its head is read from tokens, and each of its other parts is parsed alone."""

from msgspec.structs import replace
from sqlglot import exp
from sqlglot.tokenizer_core import TokenType

from sqlguard.mining import targets
from sqlguard.mining.conditions import clause_condition
from sqlguard.mining.from_clause import Scope
from sqlguard.mining.parsing import Unparsed
from sqlguard.mining.queries import unnamed
from sqlguard.mining.repairs import spell
from sqlguard.mining.returning import WriteMiner
from sqlguard.mining.select_list import assignments_of
from sqlguard.model.dialects import word_set
from sqlguard.model.expressions import STAR, ColumnRef, Form, Term, TermKind, Value, literal
from sqlguard.model.facts import Fill, WriteClause
from sqlguard.model.queries import NO_QUERY, Output, Query, Relation, everything
from sqlguard.reading.calls import call_at
from sqlguard.reading.excerpt import HOLE
from sqlguard.reading.reader import DataStatement
from sqlguard.reading.tokens import Tokens

_LITERALS = {
    TokenType.STRING: "string",
    TokenType.NATIONAL_STRING: "national",
    TokenType.NUMBER: "number",
    TokenType.NULL: "null",
    TokenType.DEFAULT: "keyword",
}
_ENDS_BRANCH = word_set("INTO WHEN ELSE")


class InsertMiner(WriteMiner):
    def mine(self) -> int:
        """Returns the query of its RETURNING or OUTPUT clause."""
        insert, mining, tokens = self._write, self._mining, self._tokens
        tail = self._tail()
        writes, body = targets.insert_writes(insert, insert.verb, insert.stop, mining.number)
        body = min(body, tail)
        query = NO_QUERY
        if body < tail:
            query = self._builder.query(mining.repairs.apply(body, tail), self._scope)
        name = targets.target_index(tokens, insert.verb)
        if self._words[name] in ("ALL", "FIRST") and self._words[name + 1] in ("INTO", "WHEN"):
            self._branches(writes, name + 1, body, query)
            return NO_QUERY
        if not writes or not writes[0].table:
            return NO_QUERY
        after = tokens.dotted(name)[1]
        source = body if body < tail else tokens.find(("VALUES", "VALUE", "SET", "TABLE"), after, tail)
        mining.see(name, tokens.find(("OUTPUT",), after, source))
        write = self._through_cte(writes[0])
        named = tokens.skip(after, ("AS",))
        has_alias = named > after or (tokens.dialect.has_packages and named < source and tokens.is_plain_name(named))
        alias = tokens.items[named].text if has_alias else writes[0].table.name
        target = Relation("new", alias, *tokens.span(name, after - 1), write.table)
        if self._words[source] == "TABLE":
            query = self._everything_of(next(iter(targets.bare_read(insert, source + 1)), None))
            mining.see(source, tail)
        fills = [
            fill_of(insert, write, query if query != NO_QUERY else self._other_source(source, tail, target), source)
        ]
        if self._words[source] == "SET":
            row_alias = tokens.find(("AS",), source, tail)
            mining.see(row_alias, tail)
            fills = [replace(self._assigned(source, row_alias, (target,), self._scope.outer), assigns=False)]
            write = replace(write, columns=fills[0].columns)
        if self._words[tail] == "ON":
            fills.append(self._upsert(tail, target, query, source))
            write = replace(write, conflict=self._conflict(tail + 2))
        mining.mined.writes.append(replace(write, query=query, fills=tuple(f for f in fills if f.query != NO_QUERY)))
        if source == tail and self._words[tail] in ("EXEC", "EXECUTE"):
            mining.mined.executed[mining.offset(tail)] = len(mining.mined.writes) - 1
        return self._returned_rows(target, self._scope.outer)

    def _tail(self) -> int:
        """Where the clauses after its source start."""
        words, stop = self._words, self._write.stop
        at = self._tokens.find(("ON", "RETURNING"), self._write.verb, stop)
        while at < stop and words[at] == "ON" and words[at + 1] not in ("CONFLICT", "DUPLICATE"):
            at = self._tokens.find(("ON", "RETURNING"), at + 1, stop)
        return at

    def _through_cte(self, write: WriteClause) -> WriteClause:
        """T-SQL can insert into a CTE, and the rows go to the first table that it reads."""
        is_bare = write.table and not write.table.schema and self._tokens.dialect.writes_through_ctes
        cte = self._scope.ctes.get(write.table.name.lower()) if write.table and is_bare else None
        relations = self._queries[cte[0]].relations if cte else ()
        return replace(write, table=relations[0].table) if relations and relations[0].table else write

    def _everything_of(self, relation: Relation | None) -> int:
        if not relation:
            return NO_QUERY
        star = everything(relation.start, relation.end)
        return self._mining.add(Query(self._mining.number, relation.start, relations=(relation,), outputs=(star,)))

    def _other_source(self, source: int, tail: int, target: Relation) -> int:
        """The query for VALUES, or for the procedure of `INSERT ... EXEC`."""
        words = self._words
        if source < tail:
            # In MySQL a value may use the row's earlier columns. In a routine, the same name is likelier a variable.
            sees_target = self._tokens.dialect.client == "mysql" and not self._mining.context.procedural
            has_rows = words[source].startswith("VALUE")
            return self._rows(source + 1, tail, (target,) * sees_target) if has_rows else NO_QUERY
        if words[tail] not in ("EXEC", "EXECUTE"):
            return NO_QUERY
        call = call_at(self._tokens, tail + 1 + 2 * (words[tail + 2] == "="), self._mining.context, "procedure")
        if not call or call.name.name.lower() == "sp_executesql":
            return NO_QUERY
        return self._everything_of(Relation("rows", "", call.start, call.end, name=call.name.name, call=call.name))

    def _rows(self, at: int, stop: int, over: tuple[Relation, ...]) -> int:
        tokens, words, mining = self._tokens, self._words, self._mining
        if at not in tokens.closers and words[at] != "ROW":
            return self._record(at, stop)
        rows: list[int] = []
        while (at := tokens.skip(at, ("ROW",))) in tokens.closers and at < stop:
            closer = tokens.closers[at]
            if outputs := _literal_row(tokens, at):
                rows.append(mining.add(Query(mining.number, mining.offset(at), outputs=outputs)))
            elif closer > at + 1 and (row := self._builder.listed_over(at, closer, over, self._scope)) != NO_QUERY:
                rows.append(self._builder.amend(row, outputs=tuple(map(unnamed, self._queries[row].outputs))))
            at = closer + 2 if words[closer + 1] == "," else stop
        if len(rows) < 2:
            return rows[0] if rows else NO_QUERY
        return mining.add(Query(mining.number, self._queries[rows[0]].start, branches=tuple(rows)))

    def _record(self, at: int, stop: int) -> int:
        """PL/SQL's `VALUES record`, or a placeholder for the rows."""
        if at >= stop or not self._tokens.is_name(at) or self._words[at] in ("OUTPUT", "OPTION"):
            return NO_QUERY
        after = self._tokens.dotted(at)[1]
        stop = self._tokens.closers.get(after, after - 1) + 1
        row = self._builder.listed_over(at - 1, stop, (), Scope(self._scope.outer, {}))
        outputs = self._queries[row].outputs if row != NO_QUERY else ()
        return self._builder.amend(row, outputs=tuple(replace(output, name=STAR) for output in outputs))

    def _branches(self, writes: list[WriteClause], start: int, body: int, query: int) -> None:
        """INSERT ALL and INSERT FIRST. Their conditions and VALUES use the columns of the one query."""
        tokens, words, mining = self._tokens, self._words, self._mining
        over = (Relation("subquery", "", *tokens.span(body, body), query=query),) if query != NO_QUERY else ()
        by_start = {write.start: write for write in writes}
        for at in [at for at in tokens.level(start, body) if words[at] in ("INTO", "WHEN")]:
            if words[at] == "WHEN" and over:
                self._builder.listed_over(at, tokens.find(("THEN",), at, body), over, self._scope)
            elif write := by_start.get(mining.offset(at)):
                stop = tokens.find(_ENDS_BRANCH, at + 1, body)
                values = tokens.find(("VALUES",), at, stop)
                mining.see(at, values)
                given = self._rows(values + 1, stop, over) if over and values < stop else query
                fills = () if given == NO_QUERY else (Fill(given, write.columns),)
                mining.mined.writes.append(replace(write, query=query, fills=fills))

    def _upsert(self, on: int, target: Relation, query: int, source: int) -> Fill:
        tokens, words = self._tokens, self._words
        stop = tokens.find(("RETURNING",), on, self._write.stop)
        old, proposed = replace(target, kind="old"), replace(target, kind="excluded", alias="excluded")
        if words[on + 1] == "DUPLICATE":
            relations = [old, proposed]
            if query == NO_QUERY and (alias := tokens.find(("AS",), source, on) + 1) < on:
                names = targets.column_list(tokens, alias + 1)
                relations.append(replace(proposed, alias=tokens.items[alias].text, column_aliases=names))
            # MySQL's assignments also see the tables of the SELECT.
            return self._assigned(tokens.find(("UPDATE",), on, stop), stop, tuple(relations), query)
        action = tokens.find(("DO",), on, stop)
        if on + 2 in tokens.closers:
            self._builder.listed_over(on + 2, tokens.closers[on + 2], (old,), self._scope)
        if (where := tokens.find(("WHERE",), on, action)) < action:
            self._builder.listed_over(where, action, (old,), self._scope)
        return self._assigned(tokens.find(("SET",), action, stop), stop, (old, proposed), self._scope.outer)

    def _conflict(self, opener: int) -> tuple[ColumnRef, ...]:
        tokens = self._tokens
        if opener not in tokens.closers or self._words[tokens.after(opener)] != "DO":
            return ()
        items = list(tokens.split(opener + 1, tokens.closers[opener]))
        is_plain = all(stop == at + 1 and tokens.is_name(at) for at, stop in items)
        return tuple(ColumnRef(tokens.items[at].text, *tokens.span(at, at)) for at, _ in items if is_plain)

    def _assigned(self, keyword: int, stop: int, relations: tuple[Relation, ...], outer: int) -> Fill:
        """The assignments after a keyword, and any WHERE after them."""
        if keyword + 1 >= stop:
            return Fill(NO_QUERY)
        builder, mining = self._builder, self._mining
        columns: list[ColumnRef] = []

        def build(tree: exp.Expr) -> int:
            if type(tree) is not exp.Update:
                raise Unparsed("the statement does not parse")
            index = builder.reserve()
            expressions = builder.expressions(index, self._scope.ctes)
            assigned, outputs = assignments_of(tree.expressions, expressions)
            columns.extend(assigned)
            where = clause_condition(expressions, tree.args.get("where"))
            query = Query(mining.number, mining.offset(keyword), outer, relations, outputs, where=where)
            self._queries[index] = replace(query, semi_joins=tuple(expressions.semi_joins))
            return index

        items = [*spell("UPDATE target SET", self._tokens.items[keyword]), *mining.repairs.apply(keyword + 1, stop)]
        return Fill(builder.attempt(items, build, is_part=True), tuple(columns), assigns=True)


def _literal_row(tokens: Tokens, opener: int) -> tuple[Output, ...]:
    """Return a row that has only plain literals, and so needs no parser. Empty for any other."""
    outputs = []
    for start, stop in tokens.split(opener + 1, tokens.closers[opener]):
        item, is_negative = tokens.items[stop - 1], tokens.words[start] == "-"
        kind = _LITERALS.get(item.token_type)
        if not kind or stop - start != 1 + is_negative or HOLE in item.text:
            return ()
        text = {"null": "", "keyword": "default"}.get(kind, item.text)
        terms = literal(kind, text, *tokens.span(stop - 1, stop - 1)), *[Term(TermKind.OPERATOR, "-", 2)] * is_negative
        outputs.append(Output("", Value(Form.CONSTANT, terms=terms, text="NULL" * (kind == "null"))))
    return tuple(outputs)


def fill_of(insert: DataStatement, write: WriteClause, query: int, source: int) -> Fill:
    """How the head of an INSERT, up to `source`, says that a query's columns are to be taken."""
    tokens, words = insert.tokens, insert.tokens.words
    fill = Fill(query, write.columns)
    for at in tokens.level(insert.verb, source):
        if words[at] == "BY" and words[at + 1] == "NAME":
            fill = replace(fill, by_name=True)
        elif words[at] in ("IGNORE", "OVERRIDING", "OR"):
            fill = replace(fill, is_lenient=True)
        elif words[at] == "PARTITION" and at + 1 in tokens.closers and tokens.dialect.partitions_are_columns:
            listed = [
                (tokens.items[a].text.lower(), b - a > 1) for a, b in tokens.split(at + 2, tokens.closers[at + 1])
            ]
            fixed, last = (tuple(name for name, has_value in listed if has_value is wanted) for wanted in (True, False))
            fill = replace(fill, fixed=fixed, last=last)
    return fill

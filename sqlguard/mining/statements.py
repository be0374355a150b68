"""Mine one data statement: its head from tokens, and its query through sqlglot."""

from dataclasses import dataclass, field

from msgspec.structs import replace
from sqlglot.tokenizer_core import Token

from sqlguard.mining import targets
from sqlguard.mining.clauses import CLAUSES
from sqlguard.mining.ddl import Ddl
from sqlguard.mining.parsing import TOO_DEEP, Unparsed, parse
from sqlguard.mining.queries import QueryBuilder
from sqlguard.mining.repairs import Repairs, spell
from sqlguard.model import limits
from sqlguard.model.dialects import word_set
from sqlguard.model.facts import NO_QUERY, Definition, Gap, Query, Relation, Statement, WriteClause
from sqlguard.reading.excerpt import HOLE
from sqlguard.reading.extent import statement_extent
from sqlguard.reading.reader import DataStatement
from sqlguard.reading.starters import DDL, opens_query

_LOADS = word_set(
    "COPY LOAD BULK IMPORT EXPORT REFRESH RESTORE UNDROP TABLE CACHE APPLY FLASHBACK UPDATETEXT WRITETEXT"
)
# Unknown text after one of these is a value, a type or a table, and adds no clause.
_BEFORE_A_VALUE = word_set("= <> != < > <= >= + - / || LIKE BETWEEN LIMIT TOP INTERVAL :: THEN ELSE")
_BEFORE_A_TABLE = word_set("FROM JOIN INTO UPDATE TABLE")


@dataclass
class Mined:
    """The facts of a file so far."""

    statements: list[Statement] = field(default_factory=list)
    queries: list[Query] = field(default_factory=list)
    writes: list[WriteClause] = field(default_factory=list)
    definitions: list[Definition] = field(default_factory=list)
    bare_reads: list[Relation] = field(default_factory=list)
    gaps: list[Gap] = field(default_factory=list)
    # The query of each outermost SELECT.
    selects: list[int] = field(default_factory=list)
    # The routine that the last statement was in, and how many definitions came before it.
    routine: int = -1
    routine_definitions: int = 0


class StatementMiner:
    def __init__(self, statement: DataStatement, mined: Mined) -> None:
        self._statement, self._mined = statement, mined
        self._tokens = statement.tokens
        self._number = len(mined.statements)
        self._repairs = Repairs(statement.tokens)
        self._incomplete = self._has_open_hole()

    def mine(self) -> None:
        statement, tokens = self._statement, self._tokens
        if statement.context.routine != self._mined.routine and not statement.context.fragment:
            self._forget_temporary_tables()
        verb = tokens.words[statement.verb]
        if verb in ("INSERT", "REPLACE", "UPSERT"):
            self._insert()
        elif verb in ("UPDATE", "DELETE", "MERGE"):
            self._change()
        elif verb == "TRUNCATE":
            self._mined.writes += targets.truncate_writes(statement, self._number)
        elif verb in DDL or verb == "RENAME" or verb.startswith("@") or verb.lower() == "sp_rename":
            self._ddl()
        elif verb in _LOADS:
            self._load()
        elif verb == "FROM" and tokens.find(("INSERT",), statement.verb, statement.stop) < statement.stop:
            self._multi_insert()
        else:
            self._select()
        # A query in brackets, as in a policy, can see names from whatever is around it.
        is_enclosed = statement.context.procedural or tokens.words[statement.start - 1] == "("
        has_variables = is_enclosed and tokens.dialect.bare_variables
        span = tokens.span(statement.start, statement.stop - 1)
        self._mined.statements.append(Statement(*span, self._incomplete, has_variables, statement.context.stored))
        for start, stop in self._repairs.nested_writes:
            nested = DataStatement(tokens, start, *statement_extent(tokens, start, stop), statement.context)
            StatementMiner(nested, self._mined).mine()

    def _forget_temporary_tables(self) -> None:
        """A routine that uses a temp table without making it gets its caller's, which may have other columns."""
        mined = self._mined
        if self._statement.context.routine >= 0:
            made = {each.table: each for each in mined.definitions[mined.routine_definitions :] if each.table.temporary}
            mined.definitions += [
                Definition("drop", name, d.start, d.end, self._number - 1) for name, d in made.items()
            ]
            mined.routine_definitions = len(mined.definitions)
        mined.routine = self._statement.context.routine

    def _has_open_hole(self) -> bool:
        tokens, words, statement = self._tokens, self._tokens.words, self._statement
        if HOLE not in tokens.code:
            return False
        for at in range(statement.start, statement.stop):
            if HOLE in words[at] and words[at] not in tokens.holes.tables:
                label = tokens.holes.restore(words[at])
                is_name = "." in (words[at - 1], words[at + 1]) or words[at - 1] in _BEFORE_A_TABLE
                is_type = words[at - 1] == "AS" and words[at + 1] == ")"
                if not (is_name or is_type or label[0] in ":%" or words[at - 1] in _BEFORE_A_VALUE):
                    return True
        return False

    def _select(self) -> None:
        statement, tokens = self._statement, self._tokens
        items = self._repairs.apply(statement.start, statement.stop)
        if tokens.words[statement.start].startswith(HOLE):
            items = [*spell("WITH", items[0]), *items]
        query = self._query(items)
        for into in self._repairs.intos:
            self._select_into(into, query)
        if query != NO_QUERY and not self._repairs.intos:
            self._mined.selects.append(query)

    def _select_into(self, into: int, query: int) -> None:
        statement, tokens, words = self._statement, self._tokens, self._tokens.words
        name = tokens.skip(into + 1, ("TEMP", "TEMPORARY", "UNLOGGED", "TABLE"))
        sets_variables = statement.context.procedural and tokens.dialect.bare_variables and name == into + 1
        parts = tokens.dotted(name)[0]
        if not tokens.dialect.select_into_creates or sets_variables or not parts or words[name] == "OUTFILE":
            return
        if tokens.holes.restore(parts[0])[0] in ":@" and len(parts) == 1:
            return
        if words[into + 1].startswith("TEMP") and name > into + 1:
            statement.context.temporary_tables.add(parts[-1].lower())
        for write in targets.write_at(statement, self._number, "create-as", into, name):
            assert write.table
            self._mined.writes.append(replace(write, query=query))
            self._mined.definitions.append(
                Definition(
                    "table", write.table, write.start, write.end, self._number, query=query, incomplete=query < 0
                )
            )

    def _insert(self) -> None:
        statement, tokens = self._statement, self._tokens
        writes, body = targets.insert_writes(statement, statement.verb, statement.stop, self._number)
        prefix = self._repairs.apply(statement.start, statement.verb)
        query = NO_QUERY
        end = body
        if body < statement.stop:
            end = self._end_of_source(body)
            items = self._repairs.apply(body, end)
            if prefix and tokens.words[body] == "WITH":
                items = [*spell("SELECT * FROM (", items[0]), *items, *spell(")", items[-1])]
            query = self._query([*prefix, *items])
            prefix = []
        writes = [self._through_cte(write) for write in writes] if statement.start < statement.verb else writes
        after_target = tokens.dotted(targets.target_index(tokens, statement.verb))[1]
        if (whole := tokens.find(("TABLE",), after_target, body)) < body:
            self._mined.bare_reads += targets.bare_read(statement, whole + 1)
        self._subqueries(statement.verb if body == statement.stop else end, prefix)
        self._mined.writes += [replace(write, query=query) for write in writes] if query != NO_QUERY else writes
        if tokens.dialect.output_clause:
            self._mined.writes += targets.output_writes(statement, self._number)

    def _through_cte(self, write: WriteClause) -> WriteClause:
        """T-SQL can insert into a CTE, and the rows go to the first table that it reads."""
        tokens, statement = self._tokens, self._statement
        for start, stop in (
            tokens.split(statement.start + 1, statement.verb) if tokens.dialect.writes_through_ctes else ()
        ):
            if write.table and not write.table.schema and tokens.items[start].text.lower() == write.table.name.lower():
                body = tokens.find(("AS",), start, stop) + 2
                table = targets.table_at(statement, tokens.find(("FROM",), body, stop) + 1)[0]
                return replace(write, table=table or write.table)
        return write

    def _end_of_source(self, body: int) -> int:
        tokens, stop = self._tokens, self._statement.stop
        at = tokens.find(("ON",), body, stop)
        while at < stop and tokens.words[at + 1] not in ("CONFLICT", "DUPLICATE"):
            at = tokens.find(("ON",), at + 1, stop)
        return at

    def _multi_insert(self) -> None:
        """Hive's `FROM source INSERT ... SELECT ... INSERT ... SELECT ...`."""
        statement, tokens = self._statement, self._tokens
        inserts = [at for at in tokens.level(statement.verb, statement.stop) if tokens.words[at] == "INSERT"]
        for start, stop in zip(inserts, [*inserts[1:], statement.stop], strict=True):
            writes, body = targets.insert_writes(statement, start, stop, self._number)
            rest = tokens.find(CLAUSES, body, stop)
            ranges = ((statement.start, statement.verb), (body, rest), (statement.verb, inserts[0]), (rest, stop))
            query = self._query([item for part in ranges for item in self._repairs.apply(*part)])
            self._mined.writes += [replace(write, query=query) for write in writes]

    def _change(self) -> None:
        statement, mined = self._statement, self._mined
        written = len(mined.writes)
        self._query(self._repairs.apply(statement.start, statement.stop))
        if len(mined.writes) == written:
            mined.writes += targets.unparsed_change(statement, self._number)
        mined.writes += targets.output_writes(statement, self._number)

    def _ddl(self) -> None:
        ddl = Ddl(self._statement, self._number)
        ddl.read()
        if ddl.body is not None and ddl.writes and ddl.definitions:
            query = self._query(self._repairs.apply(ddl.body, self._statement.stop))
            ddl.writes[0] = replace(ddl.writes[0], query=query)
            ddl.definitions[0] = replace(ddl.definitions[0], query=query, incomplete=query == NO_QUERY)
        self._statement = ddl.statement
        self._mined.writes += ddl.writes
        self._mined.definitions += ddl.definitions
        self._mined.bare_reads += ddl.reads

    def _load(self) -> None:
        statement, tokens = self._statement, self._tokens
        writes, reads = targets.load(statement, self._number)
        self._mined.writes += writes
        body = next((at for at in tokens.level(statement.verb, statement.stop) if opens_query(tokens, at)), None)
        if body is None:
            self._mined.bare_reads += reads
        else:
            self._query(self._repairs.apply(body, tokens.after(body) if body in tokens.closers else statement.stop))

    def _subqueries(self, start: int, prefix: list[Token]) -> None:
        """Mine the bracketed queries in a part of the statement that is not parsed, such as VALUES."""
        tokens, stop = self._tokens, self._statement.stop
        found: list[Token] = []
        at = start if "SELECT" in tokens.words[start:stop] else stop
        while at < stop:
            if at in tokens.closers and opens_query(tokens, at):
                found += [*spell(",", tokens.items[at]), *self._repairs.apply(at, tokens.after(at))]
                at = tokens.closers[at]
            at += 1
        if found or prefix:
            self._incomplete = True
            self._query([*prefix, *spell("SELECT TRUE", tokens.items[self._statement.verb]), *found])

    def _query(self, items: list[Token]) -> int:
        """Parse and record a query. On failure, record a gap and leave no half-built facts."""
        mined, tokens, statement = self._mined, self._tokens, self._statement
        queries, writes = len(mined.queries), len(mined.writes)
        try:
            if not items:
                raise Unparsed("the statement does not parse")
            if self._repairs.nested_joins > limits.NESTING:
                raise Unparsed(TOO_DEEP)
            parsed = parse(tokens, items, may_cut=not self._repairs.lacks_condition)
            builder = QueryBuilder(statement, self._number, self._repairs, mined.queries, mined.writes)
            query = builder.build(parsed.tree)
        except Unparsed as failure:
            del mined.queries[queries:], mined.writes[writes:]
            reason = failure.reason
            if failure.token and failure.token.line:
                reason += f" as {tokens.dialect.name}"
            fault = tokens.source.origin(failure.token.start) if failure.token else -1
            mined.gaps.append(Gap(*tokens.span(statement.start, statement.stop - 1), reason, False, fault=fault))
            return NO_QUERY
        self._incomplete |= parsed.recovered
        for first, last in () if statement.context.fragment else parsed.skipped:
            span = tokens.source.span(first.start, last.end + 1)
            mined.gaps.append(Gap(*span, f"part of the statement does not parse as {tokens.dialect.name}", False))
        return query

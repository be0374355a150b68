"""Mine one data statement: its head from tokens, and its query through sqlglot."""

from collections.abc import Iterator

from msgspec.structs import replace

from sqlguard.mining import targets
from sqlguard.mining.changes import ChangeMiner
from sqlguard.mining.clauses import CLAUSES
from sqlguard.mining.ddl import Ddl
from sqlguard.mining.from_clause import Ctes
from sqlguard.mining.indexes import mine_index, mine_policy
from sqlguard.mining.inserts import InsertMiner, fill_of
from sqlguard.mining.losses import unread_names
from sqlguard.mining.mined import Mined, Mining
from sqlguard.mining.queries import QueryBuilder
from sqlguard.mining.repairs import spell, stand_in_for_write
from sqlguard.mining.returning import assign_into
from sqlguard.model.ddl import Definition
from sqlguard.model.dialects import Family, word_set
from sqlguard.model.facts import Fill, Statement, Weakness, WriteClause
from sqlguard.model.gaps import Gap
from sqlguard.model.queries import NO_QUERY
from sqlguard.reading.branches import guard_of
from sqlguard.reading.excerpt import HOLE
from sqlguard.reading.reader import DataStatement
from sqlguard.reading.starters import CHANGES, DDL, STARTERS, opens_query

_INSERTS = word_set("INSERT REPLACE UPSERT")
_LOADS = word_set(
    "COPY LOAD BULK IMPORT EXPORT REFRESH RESTORE UNDROP TABLE CACHE APPLY FLASHBACK EXCHANGE UPDATETEXT WRITETEXT"
)
# Unknown text after one of these is a value, a type or a table, and adds no clause.
_BEFORE_A_VALUE = word_set("= <> != < > <= >= + - / || LIKE BETWEEN LIMIT TOP INTERVAL :: THEN ELSE")
_OPENS_A_VALUE = word_set("( , * SELECT DISTINCT WHERE HAVING ON AND OR NOT CASE WHEN IN") | {"GROUP BY", "ORDER BY"}
_CLOSES_A_VALUE = _BEFORE_A_VALUE | word_set(") , * AS IS IN NOT AND OR WHEN END FROM WHERE") | {"GROUP BY", "ORDER BY"}
_INSIDE_ANOTHER = word_set("( DO ALSO INSTEAD")
_BEFORE_A_TABLE = word_set("FROM JOIN INTO UPDATE TABLE")


class StatementMiner:
    def __init__(self, statement: DataStatement, mined: Mined) -> None:
        self._statement, self._mined, self._tokens = statement, mined, statement.tokens
        self._mining = Mining(statement, mined)
        self._number, self._repairs = self._mining.number, self._mining.repairs
        self._builder = QueryBuilder(self._mining, _mine_write)
        # Where the part that is parsed starts.
        self._parsed_from = statement.start

    def mine(self) -> None:
        statement, tokens, mined = self._statement, self._tokens, self._mined
        context = statement.context
        if context.routine != mined.routine and not context.fragment:
            self._forget_temporary_tables()
        gaps, queries, writes = len(mined.gaps), len(mined.queries), len(mined.writes)
        result = self._by_verb(tokens.words[statement.verb])
        unload = None
        if writes == len(mined.writes) and (context.unloads or not targets.UNLOAD_MARKS.isdisjoint(tokens.vocabulary)):
            unload = targets.unload_of(statement, self._number, queries if queries < len(mined.queries) else NO_QUERY)
        if context.assembled:
            mined.gaps[gaps:] = map(Gap.in_assembled_text, mined.gaps[gaps:])
        holes = self._open_holes()
        incomplete = self._mining.incomplete or bool(holes)
        if len(mined.gaps) == gaps and not incomplete:
            mined.gaps += unread_names(self._mining, self._parsed_from)
        before = tokens.words[statement.start - 1]
        if result != NO_QUERY and (before != "(" or tokens.words[statement.start - 2] == "AS"):
            mined.returning.append(self._number)
        mined.statements.append(
            Statement(
                *tokens.span(statement.start, self._statement.stop - 1),
                incomplete=incomplete,
                # A rule's action can see names from whatever is around it.
                has_variables=(context.procedural or before in _INSIDE_ANOTHER) and tokens.dialect.bare_variables,
                stored=context.stored,
                routine=context.owner,
                result=result,
                runs_at=context.runs_at,
                hides_only_values=bool(holes) and not self._mining.incomplete and all(map(self._is_value, holes)),
                is_fragment=context.fragment or before == "=",
                is_assembled=context.assembled,
                unload=unload,
                weaknesses=tuple(self._weaknesses()),
            )
        )

    def _weaknesses(self) -> Iterator[Weakness]:
        tokens, stop = self._tokens, self._statement.stop
        if self._mining.incomplete and not tokens.has_holes:
            yield Weakness.GUESSED
        needs_semicolon = not tokens.dialect.has_optional_semicolons and tokens.dialect.family is not Family.ANSI
        # Some tools cut a file at comments of their own.
        if needs_semicolon and tokens.words[stop] in STARTERS and "--" not in tokens.between(stop):
            yield Weakness.CUT

    def _by_verb(self, verb: str) -> int:
        """Returns the query whose rows the statement returns."""
        statement, tokens = self._statement, self._tokens
        if verb in CHANGES:
            return self._write()
        if verb == "TRUNCATE":
            self._parsed_from = statement.stop
            self._mined.writes += targets.truncate_writes(statement, self._number)
        elif verb in DDL and tokens.words[statement.verb + 1] == "POLICY":
            self._parsed_from = statement.stop
            mine_policy(self._builder, statement.verb + 4)
        elif verb in DDL or verb == "RENAME" or verb.startswith("@") or verb.lower() == "sp_rename":
            self._ddl()
        elif verb in _LOADS:
            self._load()
        elif verb == "FROM" and tokens.find(("INSERT",), statement.verb, statement.stop) < statement.stop:
            self._multi_insert()
        else:
            return self._select()
        return NO_QUERY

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

    def _open_holes(self) -> list[int]:
        tokens, words, statement = self._tokens, self._tokens.words, self._statement
        if not tokens.has_holes:
            return []
        found = []
        for at in range(statement.start, statement.stop):
            if HOLE in words[at] and words[at] not in tokens.holes.tables:
                label = tokens.holes.restore(words[at])
                is_name = "." in (words[at - 1], words[at + 1]) or words[at - 1] in _BEFORE_A_TABLE
                is_type = words[at - 1] == "AS" and words[at + 1] == ")"
                if not (is_name or is_type or label[0] in ":%" or words[at - 1] in _BEFORE_A_VALUE):
                    found.append(at)
        return found

    def _is_value(self, hole: int) -> bool:
        words = self._tokens.words
        is_last = hole + 1 == self._statement.stop
        return words[hole - 1] in _OPENS_A_VALUE and (is_last or words[hole + 1] in _CLOSES_A_VALUE)

    def _select(self) -> int:
        statement, tokens = self._statement, self._tokens
        items = self._repairs.apply(statement.start, statement.stop)
        if tokens.words[statement.start].startswith(HOLE):
            items = [*spell("WITH", items[0]), *items]
        intos, assignments = list(self._repairs.intos), len(self._mined.assignments)
        query = self._builder.query(items)
        only_assigns = len(self._mined.assignments) > assignments and not tokens.dialect.bare_variables
        for into in intos:
            self._select_into(into, query)
        return NO_QUERY if intos or only_assigns or tokens.words[statement.verb] == "PERFORM" else query

    def _select_into(self, into: int, query: int) -> None:
        statement, tokens, words = self._statement, self._tokens, self._tokens.words
        name = tokens.skip(into + 1, ("TEMP", "TEMPORARY", "UNLOGGED", "TABLE"))
        parts = tokens.dotted(name)[0]
        if not parts or words[name] in ("OUTFILE", "DUMPFILE"):
            return
        sets_variables = statement.context.procedural and tokens.dialect.bare_variables and name == into + 1
        has_sigil = tokens.holes.restore(parts[0])[0] in ":@" and len(parts) == 1
        if sets_variables or has_sigil or not tokens.dialect.select_into_creates:
            assign_into(self._builder, into, query)
            return
        if words[into + 1].startswith("TEMP") and name > into + 1:
            statement.context.temporary_tables.add(parts[-1].lower())
        for write in targets.write_at(statement, self._number, "create-as", into, name):
            assert write.table
            self._mined.writes.append(fed_by(write, query))
            made = Definition("table", write.table, write.start, write.end, self._number)
            is_guarded = statement.context.procedural or bool(guard_of(tokens, statement.start, ()))
            self._mined.definitions.append(replace(made.made_of(query), is_guarded=is_guarded))

    def _write(self) -> int:
        statement, mined = self._statement, self._mined
        if statement.start == statement.verb:
            return _mine_write(self._builder, statement.verb, NO_QUERY, {})
        ctes = self._repairs.apply(statement.start, statement.verb)
        query = self._builder.query([*ctes, *stand_in_for_write(self._tokens, statement.verb)])
        if query != NO_QUERY:
            return next(iter(mined.queries[query].branches), NO_QUERY)
        if self._tokens.words[statement.verb] in _INSERTS:
            mined.writes += targets.insert_writes(statement, statement.verb, statement.stop, self._number)[0]
        else:
            mined.writes += targets.unparsed_change(statement, self._number)
        return NO_QUERY

    def _multi_insert(self) -> None:
        """Hive's `FROM source INSERT ... SELECT ... INSERT ... SELECT ...`."""
        statement, tokens = self._statement, self._tokens
        inserts = [at for at in tokens.level(statement.verb, statement.stop) if tokens.words[at] == "INSERT"]
        for start, stop in zip(inserts, [*inserts[1:], statement.stop], strict=True):
            writes, body = targets.insert_writes(statement, start, stop, self._number)
            self._mining.see(start, body)
            rest = tokens.find(CLAUSES, body, stop)
            ranges = ((statement.start, statement.verb), (body, rest), (statement.verb, inserts[0]), (rest, stop))
            query = self._builder.query([item for part in ranges for item in self._repairs.apply(*part)])
            for write in writes:
                fill = fill_of(statement._replace(verb=start), write, query, body)
                self._mined.writes.append(write if query == NO_QUERY else replace(write, query=query, fills=(fill,)))

    def _ddl(self) -> None:
        ddl = Ddl(self._statement, self._number)
        ddl.read()
        self._parsed_from = self._statement.stop
        if ddl.body is not None and ddl.writes and ddl.definitions:
            self._parsed_from = ddl.body
            query = self._builder.query(self._repairs.apply(ddl.body, self._statement.stop))
            ddl.writes[:] = [fed_by(write, query) for write in ddl.writes]
            ddl.definitions[0] = ddl.definitions[0].made_of(query)
        if ddl.indexed is not None:
            mine_index(self._builder, ddl.indexed)
        self._statement = ddl.statement
        self._mined.writes += ddl.writes
        self._mined.definitions += ddl.definitions
        self._mined.bare_reads += ddl.reads

    def _load(self) -> None:
        statement, tokens = self._statement, self._tokens
        writes, reads = targets.load(statement, self._number)
        self._parsed_from = statement.stop
        self._mined.writes += writes
        body = next((at for at in tokens.level(statement.verb, statement.stop) if opens_query(tokens, at)), None)
        if tokens.words[statement.verb + 1] == "(" and tokens.words[statement.verb + 2] in CHANGES:
            _mine_write(self._builder, statement.verb + 2, NO_QUERY, {})
        elif body is None:
            self._mined.bare_reads += reads
        else:
            stop = tokens.after(body) if body in tokens.closers else statement.stop
            self._builder.query(self._repairs.apply(body, stop))


def fed_by(write: WriteClause, query: int) -> WriteClause:
    """A write that makes a table or view of a query."""
    return write if query == NO_QUERY else replace(write, query=query, fills=(Fill(query),))


def _mine_write(builder: QueryBuilder, keyword: int, outer: int, ctes: Ctes) -> int:
    """Mine the write at `keyword`, which ends with its statement or its brackets."""
    statement = builder.mining.statement
    stop = min(statement.tokens.enclosing_closer(keyword), statement.stop)
    write = statement._replace(start=keyword, verb=keyword, stop=stop)
    miner = InsertMiner if statement.tokens.words[keyword] in _INSERTS else ChangeMiner
    returned = miner(builder, write, outer, ctes).mine()
    writes = builder.mining.mined.writes
    if writes and statement.tokens.words[targets.target_index(statement.tokens, keyword) - 1] == "ONLY":
        writes[-1] = replace(writes[-1], reach="only")
    return returned

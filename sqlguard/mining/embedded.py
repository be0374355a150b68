"""Mine the SQL that a reader finds inside another kind of file, and claim no more of it than the reader knows."""

import re
from bisect import bisect_right
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from itertools import accumulate, chain

from msgspec.structs import replace

from sqlguard.mining.mined import Mined
from sqlguard.model.ddl import Definition
from sqlguard.model.dialects import Dialect
from sqlguard.model.facts import FileFacts, Miscounted, Settings, Statement, Suppression
from sqlguard.model.gaps import Gap, GapKind
from sqlguard.reading.context import Context
from sqlguard.reading.directives import suppressions
from sqlguard.reading.excerpt import HOLE, Excerpt, Holes
from sqlguard.reading.hosts.host import Comment, Found, Host, HostFile, Sql, Unread
from sqlguard.reading.hosts.scanning import driver_dialect
from sqlguard.reading.hosts.shapes import code_of, with_parameters
from sqlguard.reading.hosts.steps import in_dialect, with_steps
from sqlguard.reading.masking import mask
from sqlguard.reading.reader import Reader
from sqlguard.reading.rendering import Rendering

# Spark and DuckDB give a data frame a table's name.
_DATA_FRAME = re.compile(r"""(?:TempView|TempTable|[._]register)\((?:\w+,\s*)?\\?["'](\w+)""")
_LAX_SERVERS = ("sqlite", "mysql", "mariadb")
_RESHAPES = ("alter", "drop", "rename")
_TEMPLATED = re.compile(rf"{HOLE}|\{{")


class Embedded:
    def __init__(self, text: str, holes: Holes, host: Host, settings: Settings) -> None:
        file = HostFile(text, holes)
        found, self.constants = list(host.read(file)), file.constants.values()
        if strays := [each for each in found if not isinstance(each, Found)]:
            raise TypeError(f"the reader gave a {type(strays[0]).__name__}")
        if settings.member and settings.member.steps is not None:
            found = list(with_steps(file, settings.member.steps, found))
        unread = (each for each in found if isinstance(each, Unread))
        self.rendering = Rendering(
            gaps=[
                Gap(*each.text.span(0, len(each.text.text)), each.reason, False, GapKind.HOST_CODE) for each in unread
            ]
        )
        self._file, self._holes = text, holes
        self._found = [each for each in found if isinstance(each, Sql)]
        self._comments = [each for each in found if isinstance(each, Comment)]
        self._miscounted = tuple(each for each in found if isinstance(each, Miscounted))
        spreads_lists = ".js" in host.endings or ".ts" in host.endings
        self.sql = [
            each._replace(text=with_parameters(each.text, holes, each.certainty != "script", spreads_lists))
            for each in self._found
        ]
        self.likely_dialect = host.dialect or driver_dialect(text.encode(errors="replace"))
        self._scripts = _Stretches(each.text for each in self._found if each.certainty == "script")
        # A test may run bad SQL on purpose.
        self._whole = _Stretches(each.text for each in self._found if _is_whole(each) and not settings.is_test)

    def mine(self, add: Callable[[Excerpt, Context], object], mined: Mined, reader: Reader, dialect: Dialect) -> None:
        """`add` mines some text. Temp tables last from one text to the next, as in one session."""
        temporary = {name.lower() for name in _DATA_FRAME.findall(self._file)}
        for sql, found in zip(self.sql, self._found, strict=True):
            certainty = sql.certainty
            known = len(mined.statements), len(mined.definitions), len(reader.objects)
            is_doubtful, is_step = certainty in ("mixed", "undo", "guarded step"), certainty.endswith("step")
            text = in_dialect(sql.text, dialect, self._holes) if is_step else sql.text
            add(text, Context(fragment=not _is_whole(found), assembled=is_doubtful, temporary_tables=temporary))
            if certainty == "guarded step":
                mined.definitions[known[1] :] = map(_guarded, mined.definitions[known[1] :])
            elif certainty not in ("script", "step"):
                _qualify(sql, mined, *known[:2])
                reader.objects[known[2] :] = [replace(each, stored=True) for each in reader.objects[known[2] :]]

    def finished(self, facts: FileFacts, dialect: Dialect) -> FileFacts:
        # A table whose name is unknown may be any, and is no evidence about the next one with that placeholder.
        definitions = (
            each.opened("its name is not known") if each.table.unknown_name and each.kind == "table" else each
            for each in facts.definitions
            if each.kind == "table" or not (each.table.unknown_name and facts.statements[each.statement].stored)
        )
        # The same file may have queries for a server that lets any column go ungrouped.
        is_lax = any(name in self._file.lower() for name in _LAX_SERVERS)
        facts = replace(
            facts,
            is_dialect_in_doubt=facts.is_dialect_in_doubt or (is_lax and dialect.ungrouped_columns != "any"),
            definitions=tuple(definitions),
            miscounted=self._miscounted,
            gaps=tuple(filter(None, map(self._weighed, facts.gaps))),
            suppressions=tuple(dict.fromkeys(self._suppressions(dialect))),
        )
        return _in_no_order(facts)

    def _weighed(self, gap: Gap) -> Gap | None:
        """Only what is surely SQL fails a check. Of other text, only a lost join or write is worth a note."""
        if gap.start in self._scripts:
            return gap
        if gap.start in self._whole or any(gap.start == each.start for each in self.rendering.gaps):
            return replace(gap, serious=False)
        if not (gap.serious or gap.subject or gap.kind is GapKind.OVER_LIMIT):
            return None
        return gap.in_partial_string()

    def _suppressions(self, dialect: Dialect) -> Iterator[Suppression]:
        for text, (first, last) in self._comments:
            for each in suppressions(text.text, [(0, len(text.text), text.text)]):
                start, end = text.span(0, len(text.text))
                yield replace(each, start=start, end=end, target=first, until=max(first, last - 1))
        # What stands before and after a comment in the SQL is told by the SQL, and not by the file around it.
        for sql in (each.text for each in self.sql if "sqlguard" in each.text.text.lower()):
            for each in suppressions(sql.text, mask(Excerpt(sql.text), dialect, self._holes).directives):
                start, end = sql.span(each.start, each.end)
                yield replace(each, start=start, end=end, target=sql.origin(min(each.target, len(sql.text) - 1)))


class _Stretches:
    """The parts of the file that some texts are made of."""

    def __init__(self, texts: Iterable[Excerpt]) -> None:
        spans = sorted((origin, origin + len(piece)) for text in texts for piece, origin in text.pieces())
        self._starts, self._ends = [start for start, _ in spans], list(accumulate((end for _, end in spans), max))

    def __contains__(self, offset: int) -> bool:
        at = bisect_right(self._starts, offset)
        return bool(at) and offset < self._ends[at - 1]


def _is_whole(sql: Sql) -> bool:
    """Whether it is just what the server gets, so that a fault in it is a fault."""
    if sql.certainty != "run":
        return sql.certainty in ("script", "step", "guarded step")
    return not _TEMPLATED.search(sql.text.text) and "\\" not in code_of(sql.text.text)


def _qualify(sql: Sql, mined: Mined, first: int, first_definition: int) -> None:
    """A string runs when its function is called. Only its last statement may be added to."""
    is_open = sql.certainty != "run" and not code_of(sql.text.text).rstrip().endswith(";")
    for number in range(first, len(mined.statements)):
        statement = replace(
            mined.statements[number], stored=True, is_fragment=sql.certainty in ("piece", "mixed", "undo")
        )
        mined.statements[number] = _opened(statement) if is_open and number + 1 == len(mined.statements) else statement
    made = mined.definitions[first_definition:]
    if sql.certainty == "undo":
        made = []
    elif sql.certainty == "mixed" or not _is_balanced(sql.text.text):
        made = [each.opened("the application may add to its text") for each in made]
    mined.definitions[first_definition:] = made


def _guarded(definition: Definition) -> Definition:
    is_made = definition.kind not in ("alter", "drop", "rename")
    return replace(definition, if_not_exists=is_made, if_exists=not is_made)


def _opened(statement: Statement) -> Statement:
    shows_tables = not statement.is_fragment and (statement.hides_only_values or not statement.incomplete)
    return replace(statement, incomplete=True, hides_only_values=shows_tables)


def _is_balanced(sql: str) -> bool:
    code = code_of(sql)
    return code.count("(") == code.count(")")


def _in_no_order(facts: FileFacts) -> FileFacts:
    """Functions run in no known order, and code that makes a table and changes it upgrades older databases."""
    in_strings = [each for each in facts.definitions if facts.statements[each.statement].stored]
    made = Counter(each.table.name.lower() for each in in_strings if each.kind not in ("alter", "drop"))
    alters = [each for each in in_strings if each.kind == "alter"]
    remade = {name for name, count in made.items() if count > 1}
    reshaped = remade | (made.keys() & {each.table.name.lower() for each in in_strings if each.kind in _RESHAPES})
    uses = [(query.statement, relation.table) for query in facts.queries for relation in query.relations]
    uses += [(write.statement, write.table) for write in facts.writes]
    doubted = {number for number, table in uses if table and table.name.lower() in reshaped}
    columns = {name for each in alters for name in _columns_changed(each)}
    return replace(
        facts,
        statements=tuple(
            replace(each, is_assembled=True) if at in doubted else each for at, each in enumerate(facts.statements)
        ),
        definitions=tuple(
            each.opened("the application makes it in several places") if each.table.name.lower() in remade else each
            for each in facts.definitions
        ),
        hints=replace(facts.hints, tested=tuple(sorted(columns.union(facts.hints.tested)))),
    )


def _columns_changed(alter: Definition) -> Iterator[str]:
    return map(str.lower, chain((each.name for each in alter.columns), alter.dropped_columns, *alter.renamed_columns))

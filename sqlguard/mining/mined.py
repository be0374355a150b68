"""What has been mined so far, of a file and of one statement."""

from msgspec import Struct

from sqlguard.mining.repairs import Repairs
from sqlguard.model.ddl import Definition
from sqlguard.model.facts import Statement, WriteClause
from sqlguard.model.gaps import Gap
from sqlguard.model.queries import Query, Relation
from sqlguard.model.routines import Assignment, Call
from sqlguard.reading.reader import DataStatement


class Mined(Struct):
    statements: list[Statement] = []
    queries: list[Query] = []
    writes: list[WriteClause] = []
    definitions: list[Definition] = []
    bare_reads: list[Relation] = []
    calls: list[Call] = []
    assignments: list[Assignment] = []
    gaps: list[Gap] = []
    # The statements whose rows go to the caller, unless a cursor or loop takes them.
    returning: list[int] = []
    # For the EXEC of each `INSERT ... EXEC`, the index of its write.
    executed: dict[int, int] = {}
    # The routine that the last statement was in, and how many definitions came before it.
    routine: int = -1
    routine_definitions: int = 0


class Mining:
    """One statement, while it is mined."""

    def __init__(self, statement: DataStatement, mined: Mined) -> None:
        self.statement, self.mined = statement, mined
        self.tokens, self.context = statement.tokens, statement.context
        self.number = len(mined.statements)
        self.repairs = Repairs(statement.tokens)
        # Some of it was guessed at or left out.
        self.incomplete = False
        # The offsets, in the batch's code, of the names that have been accounted for.
        self.seen: set[int] = set()

    def add(self, query: Query) -> int:
        self.mined.queries.append(query)
        return len(self.mined.queries) - 1

    def offset(self, index: int) -> int:
        """Where a token is in the file."""
        return self.tokens.source.origin(self.tokens.items[index].start)

    def see(self, start: int, stop: int) -> None:
        """Account for some tokens that the parser is not given."""
        self.seen.update(item.start for item in self.tokens.items[start:stop])

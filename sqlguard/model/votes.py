"""How a file joins tables. Other files' joins are judged by it."""

from sqlguard.model.names import TableName
from sqlguard.model.record import Fact


class Vote(Fact, frozen=True):
    """A file joins two tables on these pairs of columns, in lower case."""

    left: TableName
    right: TableName
    pairs: tuple[tuple[str, str], ...]
    start: int
    end: int


class KeyColumn(Fact, frozen=True):
    """A joined column of a table, temp table or CTE, in lower case.

    `names` are what it is known by across tables: its own key name, then those of the columns that it is a copy of.
    """

    table: str
    column: str
    names: tuple[str, ...]


class Equality(Fact, frozen=True):
    """A join sets a column of a table equal to `partner`."""

    table: str
    column: str
    partner: KeyColumn

    @property
    def ends(self) -> tuple[tuple[str, str], tuple[str, str]]:
        return (self.table, self.column), (self.partner.table, self.partner.column)

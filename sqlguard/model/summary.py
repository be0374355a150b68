"""The little of each file that the rest of the project needs, so that most facts are never loaded."""

from sqlguard.model.facts import Fact
from sqlguard.model.names import TableName


class Vote(Fact, frozen=True):
    """A file joins two tables on these pairs of columns, in lower case."""

    left: TableName
    right: TableName
    pairs: tuple[tuple[str, str], ...]
    start: int
    end: int


class Summary(Fact, frozen=True):
    statements: int = 0
    # Tables, views and synonyms that the file creates, or renames something to.
    created: tuple[TableName, ...] = ()
    # The last parts of the names that it alters, drops or renames, in lower case.
    changed: tuple[str, ...] = ()
    votes: tuple[Vote, ...] = ()
    read: tuple[TableName, ...] = ()
    written: tuple[TableName, ...] = ()
    model_config: tuple[tuple[str, str], ...] = ()
    # Whether it gives some stored table's column a type.
    has_types: bool = False

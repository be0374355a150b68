"""The little of each file that the rest of the project needs, so that most facts are never loaded."""

from collections.abc import Iterable
from enum import IntEnum

from msgspec import msgpack

from sqlguard.model.names import TableName
from sqlguard.model.record import Fact
from sqlguard.model.routines import SCRIPT
from sqlguard.model.secrets import PossibleSecret
from sqlguard.model.sources import Member
from sqlguard.model.votes import Vote


class Stage(IntEnum):
    """The life of a table. A script comes after those that handle the same table at an earlier stage."""

    CREATES = 0
    # Empties it, or alters it and nothing more.
    PREPARES = 1
    FILLS = 2
    # Updates or deletes rows.
    AMENDS = 3
    READS = 4
    DROPS = 5


class Access(Fact, frozen=True):
    """All that a script does to a stored table or a routine, and the first place where it does."""

    table: TableName
    stage: Stage
    start: int
    end: int
    line: int
    reads: bool = False
    # It happens when the script runs, and not only in a routine's body or as a foreign key.
    at_once: bool = True
    # Not a routine, a schema or the like.
    is_table: bool = True
    # What it creates is a view or synonym.
    is_view: bool = False
    # The file that it is in. A summary leaves this out.
    path: str = ""
    # The parts of the script that read its rows or call it, and those that write its rows or define it. What a part
    # reads may reach what it writes. A key, an index, a grant and a plain CREATE TABLE are in none.
    read_in: tuple[int, ...] = (SCRIPT,)
    written_in: tuple[int, ...] = (SCRIPT,)


_decode_accesses = msgpack.Decoder(tuple[Access, ...]).decode
_decode_routines = msgpack.Decoder(tuple[tuple[TableName, ...], tuple[TableName, ...]]).decode
_decode_equalities = msgpack.Decoder(dict[str, bytes]).decode


def packed(names: Iterable[str]) -> str:
    return "\0".join(sorted(names)).encode(errors="replace").decode()


def unpacked(names: str) -> list[str]:
    return names.split("\0") if names else []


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
    has_gaps: bool = True
    runs_scripts: bool = False
    sets_session: bool = False
    # The last parts, in lower case, of the names of the routines that it defines or, as a migration, drops,
    # and of those that it calls.
    routines: tuple[str, ...] = ()
    called: tuple[str, ...] = ()
    # Left encoded, since a hook needs those of a few files only.
    packed_accesses: bytes = b""
    packed_equalities: bytes = b""
    # The names that it defines or has more than once, and the others. Each list is parted by NUL.
    settled_names: str = ""
    lone_names: str = ""
    # The routines that it defines, and those that it calls.
    packed_routines: bytes = b""
    # Its names, in lower case, for what is in no catalogue, as a temp table with no sigil or a test's table.
    other_names: tuple[str, ...] = ()
    # The names that it hands to a routine as strings.
    in_calls: tuple[str, ...] = ()
    # It alters a table whose name is known only as it runs.
    alters_unnamed: bool = False
    # It has dynamic SQL whose text is unknown, or which changes unknown columns of an unknown table.
    runs_unknown_sql: bool = False
    # Outside its routines it runs SQL that cannot be seen, which may make or alter anything.
    hides_ddl: bool = False
    # It may bring in tables that it does not name, as an extension or an import does.
    imports: bool = False
    # It renames or drops a type or an index, or drops with CASCADE, which may reach any table.
    changes_types: bool = False
    # The names, in lower case, that it gives to indexes and constraints, and those of the types that it has DDL for.
    indexes: tuple[str, ...] = ()
    member: Member | None = None
    # It is application code or the like, which no database client can run.
    is_host: bool = False
    is_test: bool = False
    # The last parts, in lower case, of the names of the tables that its triggers are on, and of what it grants.
    # An empty one is known only as it runs.
    triggered: tuple[str, ...] = ()
    granted: tuple[str, ...] = ()
    loosened: tuple[str, ...] = ()
    has_ignores: bool = False
    possible_secrets: tuple[PossibleSecret, ...] = ()
    # Its statements, queries and joins: a measure of the work of checking it.
    weight: int = 0

    @property
    def routine_names(self) -> tuple[tuple[TableName, ...], tuple[TableName, ...]]:
        return _decode_routines(self.packed_routines) if self.packed_routines else ((), ())

    @property
    def equalities(self) -> dict[str, bytes]:
        return _decode_equalities(self.packed_equalities) if self.packed_equalities else {}

    @property
    def accesses(self) -> tuple[Access, ...]:
        return _decode_accesses(self.packed_accesses) if self.packed_accesses else ()

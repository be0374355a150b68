"""What a template comes to. Apart from the renderer, so that plain SQL never imports Jinja."""

from msgspec import Struct

from sqlguard.model.dbt import Claim
from sqlguard.model.ddl import ColumnDefinition
from sqlguard.model.expansions import Expansion
from sqlguard.model.facts import Weakness
from sqlguard.model.gaps import Gap, GapKind
from sqlguard.model.names import TableName
from sqlguard.reading.excerpt import Excerpt


class Model(Struct):
    """A table that a tool makes of the last query of some variants."""

    table: TableName
    variants: range = range(0)
    start: int = 0
    # Those that it has besides the query's or, if they are `declared`, in their place.
    columns: tuple[ColumnDefinition, ...] = ()
    is_declared: bool = False
    unique_key: tuple[str, ...] = ()
    is_disabled: bool = False
    # A materialization of the project's own builds it, and may add columns.
    is_custom: bool = False


class Rendering(Struct):
    variants: list[Excerpt] = []
    # Hooks, macros that nothing calls, and SQL that the template runs or only builds.
    fragments: list[Excerpt] = []
    directives: list[tuple[int, int, str]] = []
    # The tables that the template names, which its SQL need not.
    mentions: list[tuple[int, int, TableName]] = []
    claims: list[Claim] = []
    config: dict[str, str] = {}
    gaps: list[Gap] = []
    models: list[Model] = []
    # The one that the file itself says it is in.
    dialect: str = ""
    # A template's expanded text, which all offsets are into.
    text: str | None = None
    expansions: tuple[Expansion, ...] = ()
    # The lines that get no findings: those of its macros that other files output, and all of a disabled model.
    in_callers: list[tuple[int, int]] = []
    # Tags of some other language, which may instead be SQL between stray braces.
    foreign_tags: list[tuple[int, int]] = []
    # The variants that no real run may give, and those of them that only leave out what others have.
    unsure: set[int] = set()
    optional: set[int] = set()
    # Those that give a loop a made-up number of passes.
    made_up: set[int] = set()
    # For those that need a variable to differ from its default, which kind it is.
    not_by_default: dict[int, Weakness] = {}


def invalid(start: int, end: int, reason: str) -> Gap:
    """Return the gap for a stretch that its tool would refuse."""
    return Gap(start, end, reason, True, GapKind.INVALID_FILE)

"""What a template comes to. Apart from the renderer, so that plain SQL never imports Jinja."""

from dataclasses import dataclass, field

from sqlguard.model.dbt import Claim
from sqlguard.model.ddl import ColumnDefinition
from sqlguard.model.expansions import Expansion
from sqlguard.model.facts import Weakness
from sqlguard.model.gaps import Gap, GapKind
from sqlguard.model.names import TableName
from sqlguard.reading.excerpt import Excerpt


@dataclass
class Model:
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


@dataclass
class Rendering:
    variants: list[Excerpt] = field(default_factory=list)
    # Hooks, macros that nothing calls, and SQL that the template runs or only builds.
    fragments: list[Excerpt] = field(default_factory=list)
    directives: list[tuple[int, int, str]] = field(default_factory=list)
    # The tables that the template names, which its SQL need not.
    mentions: list[tuple[int, int, TableName]] = field(default_factory=list)
    claims: list[Claim] = field(default_factory=list)
    config: dict[str, str] = field(default_factory=dict)
    gaps: list[Gap] = field(default_factory=list)
    models: list[Model] = field(default_factory=list)
    # The one that the file itself says it is in.
    dialect: str = ""
    # A template's expanded text, which all offsets are into.
    text: str | None = None
    expansions: tuple[Expansion, ...] = ()
    # The lines that get no findings: those of its macros that other files output, and all of a disabled model.
    in_callers: list[tuple[int, int]] = field(default_factory=list)
    # Tags of some other language, which may instead be SQL between stray braces.
    foreign_tags: list[tuple[int, int]] = field(default_factory=list)
    # The variants that no real run may give, and those of them that only leave out what others have.
    unsure: set[int] = field(default_factory=set)
    optional: set[int] = field(default_factory=set)
    # Those that give a loop a made-up number of passes.
    made_up: set[int] = field(default_factory=set)
    # For those that need a variable to differ from its default, which kind it is.
    not_by_default: dict[int, Weakness] = field(default_factory=dict)


def invalid(start: int, end: int, reason: str) -> Gap:
    """Return the gap for a stretch that its tool would refuse."""
    return Gap(start, end, reason, True, GapKind.INVALID_FILE)

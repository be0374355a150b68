"""What a template comes to. Apart from the renderer, so that plain SQL never imports Jinja."""

from dataclasses import dataclass, field

from sqlguard.model.facts import Gap
from sqlguard.model.names import TableName
from sqlguard.reading.excerpt import Excerpt


@dataclass
class Rendering:
    variants: list[Excerpt] = field(default_factory=list)
    # Macro bodies, `set` blocks and hooks.
    fragments: list[Excerpt] = field(default_factory=list)
    directives: list[tuple[int, int, str]] = field(default_factory=list)
    # Tables named inside expressions whose output is unknown.
    mentions: list[tuple[int, int, TableName]] = field(default_factory=list)
    config: dict[str, str] = field(default_factory=dict)
    gaps: list[Gap] = field(default_factory=list)
    is_template: bool = False

"""A name that is wrong, with all that a finding says of it."""

from typing import Literal, NamedTuple

from sqlguard.model.findings import Doubt, Location, Related, Replacement


class BadName(NamedTuple):
    """A `slip` is inferred from how the project spells other names."""

    reason: Literal["no-alias", "no-column", "ambiguous", "maybe-field", "no-object", "slip"]
    name: str
    location: Location
    doubts: tuple[Doubt, ...]
    qualifier: str = ""
    # What to call the relations that were searched, or the kind of object that is missing.
    owners: tuple[str, ...] = ()
    # Names them in a way that outlasts a change of alias.
    identity: str = ""
    # The valid names in its place, and the one that is most like it.
    choices: tuple[str, ...] = ()
    nearest: str | None = None
    replacement: Replacement | None = None
    evidence: tuple[Related, ...] = ()
    # How many other scripts have the same slip.
    copies: int = 0

    @property
    def rarity(self) -> str:
        """Says of a slip how little it is used."""
        if not self.copies:
            return "is used nowhere else"
        return f"is used only here and once in {self.copies} other script{'s' * (self.copies > 1)}"

    @property
    def question(self) -> str:
        """Ends a message."""
        return f" (did you mean {self.nearest}?)" if self.nearest else ""

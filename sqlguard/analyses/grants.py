"""A script's grants, each with the tables that it opens."""

import re
from typing import NamedTuple

from sqlguard.binding.binder import Binder
from sqlguard.catalogue.places import in_two_databases
from sqlguard.lineage.writes import Reached, Write
from sqlguard.model.expressions import STAR
from sqlguard.model.facts import Grant, WriteClause
from sqlguard.model.findings import Location
from sqlguard.model.names import TableName, parse_name


class Granted(NamedTuple):
    """A GRANT, REVOKE or DENY, for one object and one grantee."""

    binder: Binder
    fact: Grant
    grantee: str

    @property
    def action(self) -> str:
        return self.fact.action

    @property
    def location(self) -> Location:
        return self.binder.locate(self.fact.start, self.fact.end)

    @property
    def name(self) -> TableName:
        """STAR stands for all that a schema or database holds."""
        return self.fact.name if self.fact.name.name == STAR else self.binder.place(self.fact.name)

    @property
    def writes(self) -> tuple[str, ...]:
        """The privileges that are writes, named as operations are."""
        return tuple(each for each in self.fact.privileges if each not in ("select", "execute"))

    @property
    def certain(self) -> bool:
        """No placeholder stands for its privileges or its grantee."""
        return not (self.fact.is_hidden or re.search(r"^[:&$@]|[{<%(]", self.grantee))

    def table_matching(self, pattern: str) -> Reached | None:
        """A table that it is on, or that its writes would change through a view, a synonym or a cascade."""
        name, fact = self.name, self.fact
        if name.name == STAR and not name.schema:
            return None if in_two_databases(name, parse_name(pattern)) else Reached(parse_name(pattern))
        last = len(self.binder.facts.statements)
        clause = WriteClause("merge", fact.start, fact.end, last, name, actions=self.writes or ("select",))
        return next((each for each in Write(self.binder, clause, name, 0).reached if each.table.matches(pattern)), None)


def grants_of(binder: Binder) -> list[Granted]:
    kept = (each for each in binder.facts.grants if not binder.facts.is_undo(each.start))
    return [Granted(binder, each, grantee) for each in kept for grantee in each.grantees]

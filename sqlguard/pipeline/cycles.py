"""A cycle of scripts or tasks, as a rule or a message tells it."""

from typing import NamedTuple

from sqlguard.model.findings import Location
from sqlguard.model.names import TableName
from sqlguard.pipeline.makers import Need
from sqlguard.pipeline.nodes import Nodes

_LINKS_TOLD = 4


class CycleLink(NamedTuple):
    """A script or task needs `table` from `maker`. With no table, `depends_on` or a migration's version says so."""

    name: str
    maker: str
    table: TableName | None
    location: Location

    def __str__(self) -> str:
        return (
            f"{self.name} needs {self.table} from {self.maker}"
            if self.table
            else f"{self.name} depends on {self.maker}"
        )


def links_of(nodes: Nodes, cycle: list[Need]) -> list[CycleLink]:
    links = []
    for node, maker, access, _ in cycle:
        declared = node.pipeline.depends_on[node.name].get(maker.name) if node.pipeline else None
        at = access or declared
        location = nodes.binder(access.path if access else node.path).locate(*((at.start, at.end) if at else (0, 1)))
        links.append(CycleLink(node.name, maker.name, access.table if access else None, location))
    return links


def cycle_text(links: list[CycleLink]) -> str:
    if len(links) <= _LINKS_TOLD:
        return "; ".join(map(str, links))
    return f"{links[0]}; {len(links) - 2:,} more follow; {links[-1]}"

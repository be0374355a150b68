"""All that a rule or reporter may import."""

from sqlguard.errors import suggestion
from sqlguard.model.findings import Finding, Location, Related, Severity
from sqlguard.model.names import TableName
from sqlguard.model.report import Report, Reporter
from sqlguard.model.rule import Allowance, Ignore, Options, Rule, rule
from sqlguard.plugins import hookimpl
from sqlguard.project.bad_columns import BadColumn
from sqlguard.project.joins import Join
from sqlguard.project.keys import Habit, Usage
from sqlguard.project.lineage import Origin
from sqlguard.project.links import Key, Operand
from sqlguard.project.naming import (
    is_descriptive,
    is_named_after,
    is_named_like_calendar,
    is_named_like_key,
    name_the_same_key,
    type_family,
)
from sqlguard.project.pairings import Pairing
from sqlguard.project.places import are_apart, in_two_databases, is_in, is_system, place_names
from sqlguard.project.project import Project
from sqlguard.project.script import Read, Script, Unanalysed
from sqlguard.project.sources import Source
from sqlguard.project.tables import ColumnPairs, ForeignKey, Table
from sqlguard.project.writes import Operation, Write

__all__ = [
    "Allowance",
    "BadColumn",
    "ColumnPairs",
    "Finding",
    "ForeignKey",
    "Habit",
    "Ignore",
    "Join",
    "Key",
    "Location",
    "Operand",
    "Operation",
    "Options",
    "Origin",
    "Pairing",
    "Project",
    "Read",
    "Related",
    "Report",
    "Reporter",
    "Rule",
    "Script",
    "Severity",
    "Source",
    "Table",
    "TableName",
    "Unanalysed",
    "Usage",
    "Write",
    "are_apart",
    "hookimpl",
    "in_two_databases",
    "is_descriptive",
    "is_in",
    "is_named_after",
    "is_named_like_calendar",
    "is_named_like_key",
    "is_system",
    "name_the_same_key",
    "place_names",
    "rule",
    "suggestion",
    "type_family",
]

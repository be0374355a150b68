"""All that a rule or reporter may import."""

from sqlguard.errors import suggestion
from sqlguard.model.findings import Finding, Location, Related, Severity
from sqlguard.model.names import TableName
from sqlguard.model.report import Report, Reporter
from sqlguard.model.rule import Allowance, Ignore, Options, Rule, rule
from sqlguard.plugins import hookimpl
from sqlguard.project.bad_columns import BadColumn
from sqlguard.project.column_types import DeclaredType, declared_type
from sqlguard.project.cycles import CycleLink, cycle_text
from sqlguard.project.fan_outs import FanOut
from sqlguard.project.flows import Feed
from sqlguard.project.grain import Many, several_rows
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
from sqlguard.project.null_rejection import Rejection, null_rejections
from sqlguard.project.pairings import Pairing
from sqlguard.project.places import are_apart, in_two_databases, is_in, is_system, place_names
from sqlguard.project.project import Project
from sqlguard.project.removals import Removal
from sqlguard.project.script import Read, Script, Unanalysed
from sqlguard.project.sources import Source
from sqlguard.project.tables import ColumnPairs, ForeignKey, Table
from sqlguard.project.writes import Operation, Write

__all__ = [
    "Allowance",
    "BadColumn",
    "ColumnPairs",
    "CycleLink",
    "DeclaredType",
    "FanOut",
    "Feed",
    "Finding",
    "ForeignKey",
    "Habit",
    "Ignore",
    "Join",
    "Key",
    "Location",
    "Many",
    "Operand",
    "Operation",
    "Options",
    "Origin",
    "Pairing",
    "Project",
    "Read",
    "Rejection",
    "Related",
    "Removal",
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
    "cycle_text",
    "declared_type",
    "hookimpl",
    "in_two_databases",
    "is_descriptive",
    "is_in",
    "is_named_after",
    "is_named_like_calendar",
    "is_named_like_key",
    "is_system",
    "name_the_same_key",
    "null_rejections",
    "place_names",
    "rule",
    "several_rows",
    "suggestion",
    "type_family",
]

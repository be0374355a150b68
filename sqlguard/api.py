"""All that a rule or reporter may import."""

from sqlguard.analyses.call_graph import IndirectWrite, may_be_rewritten
from sqlguard.analyses.calls import RoutineCall, Signature
from sqlguard.analyses.dbt_claims import Contract, contracts
from sqlguard.analyses.fan_outs import FanOut
from sqlguard.analyses.gaps import Unanalysed
from sqlguard.analyses.grants import Granted
from sqlguard.analyses.lookups import looks_up_a_date
from sqlguard.analyses.mismatches import key_mismatch, type_mismatches
from sqlguard.analyses.null_rejection import Rejection, null_rejections
from sqlguard.analyses.outlets import Outlet
from sqlguard.analyses.removals import Removal
from sqlguard.analyses.renderings import in_every_rendering
from sqlguard.analyses.stores import Store, location_of, stores
from sqlguard.analyses.widths import Miscount
from sqlguard.binding.binder import Binder
from sqlguard.binding.bindings import Bound, Row, Unbound, Variable
from sqlguard.binding.faults import repeated_names
from sqlguard.binding.headings import Passed
from sqlguard.catalogue.constraints import has_index_on, meant_by
from sqlguard.catalogue.patterns import placeholder_doubt
from sqlguard.catalogue.places import are_apart, in_two_databases, is_in, is_system, place_names
from sqlguard.catalogue.tables import ColumnPairs, ForeignKey, Table
from sqlguard.datatypes.inference import evaluate, output_type
from sqlguard.datatypes.literals import is_plain_text
from sqlguard.datatypes.systems import Conversion, system_of, type_family
from sqlguard.datatypes.user_types import column_type
from sqlguard.datatypes.values import DeclaredType, SqlType, Typed, TypeKind
from sqlguard.errors import suggestion
from sqlguard.functions.built_ins import (
    FunctionKind,
    all_overloads,
    dialects_with,
    function_kinds,
    function_rows,
    is_foreign,
)
from sqlguard.joins.bad_columns import BadColumn
from sqlguard.joins.joins import Join
from sqlguard.joins.links import Key, Operand
from sqlguard.joins.sources import Source, declared_type
from sqlguard.keys.grain import Cardinality, several_rows
from sqlguard.keys.keys import Habit, Link, Usage
from sqlguard.keys.kinds import KindMismatch, joined_tables, kind_mismatch
from sqlguard.keys.pairings import Pairing
from sqlguard.lineage.fills import is_definition
from sqlguard.lineage.flows import Feed
from sqlguard.lineage.origins import Origin
from sqlguard.lineage.writes import Operation, Reached, Write
from sqlguard.migrations.change import Change
from sqlguard.migrations.day import Day, steps_of, unguarded_steps
from sqlguard.migrations.dependents import Dependent, dependents
from sqlguard.model import ddl
from sqlguard.model.bad_names import BadName
from sqlguard.model.built_ins import KEYWORDS
from sqlguard.model.dbt import Claim
from sqlguard.model.ddl import Transaction
from sqlguard.model.dialects import Family
from sqlguard.model.expansions import is_one_piece
from sqlguard.model.expressions import STAR, ColumnRef, Condition, Expression, Form, TermKind, Value
from sqlguard.model.facts import Fill
from sqlguard.model.findings import (
    WITHHELD,
    Approval,
    Doubt,
    Finding,
    Location,
    Related,
    Replacement,
    Severity,
    first_few,
)
from sqlguard.model.gaps import GapKind
from sqlguard.model.names import TableName
from sqlguard.model.naming import is_named_like_attribute, is_named_like_key, name_one_key
from sqlguard.model.policy import Exempt, Loosening
from sqlguard.model.queries import Query, SemiJoin
from sqlguard.model.report import Report, Reporter
from sqlguard.model.routines import Argument, BareCall, Routine
from sqlguard.model.rule import (
    Allowance,
    ColumnPattern,
    Ignore,
    Options,
    PathPattern,
    Rule,
    SchemaPattern,
    TablePattern,
    rule,
)
from sqlguard.model.slips import likelihood
from sqlguard.model.sources import Checkout, Layout, Member, SchemaSource, order_of
from sqlguard.model.spelling import nearest_name, respelling
from sqlguard.pipeline.cycles import CycleLink, cycle_text
from sqlguard.plugins import hookimpl
from sqlguard.project.project import Project, Read, Script
from sqlguard.reading.hosts.host import Comment, Host, HostFile, Sql, Unread

__all__ = [
    "KEYWORDS",
    "STAR",
    "WITHHELD",
    "Allowance",
    "Approval",
    "Argument",
    "BadColumn",
    "BadName",
    "BareCall",
    "Binder",
    "Bound",
    "Cardinality",
    "Change",
    "Checkout",
    "Claim",
    "ColumnPairs",
    "ColumnPattern",
    "ColumnRef",
    "Comment",
    "Condition",
    "Contract",
    "Conversion",
    "CycleLink",
    "Day",
    "DeclaredType",
    "Dependent",
    "Doubt",
    "Exempt",
    "Expression",
    "Family",
    "FanOut",
    "Feed",
    "Fill",
    "Finding",
    "ForeignKey",
    "Form",
    "FunctionKind",
    "GapKind",
    "Granted",
    "Habit",
    "Host",
    "HostFile",
    "Ignore",
    "IndirectWrite",
    "Join",
    "Key",
    "KindMismatch",
    "Layout",
    "Link",
    "Location",
    "Loosening",
    "Member",
    "Miscount",
    "Operand",
    "Operation",
    "Options",
    "Origin",
    "Outlet",
    "Pairing",
    "Passed",
    "PathPattern",
    "Project",
    "Query",
    "Reached",
    "Read",
    "Rejection",
    "Related",
    "Removal",
    "Replacement",
    "Report",
    "Reporter",
    "Routine",
    "RoutineCall",
    "Row",
    "Rule",
    "SchemaPattern",
    "SchemaSource",
    "Script",
    "SemiJoin",
    "Severity",
    "Signature",
    "Source",
    "Sql",
    "SqlType",
    "Store",
    "Table",
    "TableName",
    "TablePattern",
    "TermKind",
    "Transaction",
    "TypeKind",
    "Typed",
    "Unanalysed",
    "Unbound",
    "Unread",
    "Usage",
    "Value",
    "Variable",
    "Write",
    "all_overloads",
    "are_apart",
    "column_type",
    "contracts",
    "cycle_text",
    "ddl",
    "declared_type",
    "dependents",
    "dialects_with",
    "evaluate",
    "first_few",
    "function_kinds",
    "function_rows",
    "has_index_on",
    "hookimpl",
    "in_every_rendering",
    "in_two_databases",
    "is_definition",
    "is_foreign",
    "is_in",
    "is_named_like_attribute",
    "is_named_like_key",
    "is_one_piece",
    "is_plain_text",
    "is_system",
    "joined_tables",
    "key_mismatch",
    "kind_mismatch",
    "likelihood",
    "location_of",
    "looks_up_a_date",
    "may_be_rewritten",
    "meant_by",
    "name_one_key",
    "nearest_name",
    "null_rejections",
    "order_of",
    "output_type",
    "place_names",
    "placeholder_doubt",
    "repeated_names",
    "respelling",
    "rule",
    "several_rows",
    "steps_of",
    "stores",
    "suggestion",
    "system_of",
    "type_family",
    "type_mismatches",
    "unguarded_steps",
]

"""Hold what dbt's YAML and configs say against the models."""

from collections.abc import Iterator
from typing import NamedTuple

from sqlguard.binding.binder import Binder
from sqlguard.binding.descriptions import listed_columns, owner_of_table
from sqlguard.catalogue.tables import Table
from sqlguard.datatypes.inference import output_type
from sqlguard.datatypes.user_types import written_type
from sqlguard.datatypes.values import SqlType, Typed
from sqlguard.model.bad_names import BadName
from sqlguard.model.built_ins import PSEUDO_COLUMNS
from sqlguard.model.dbt import CONTRACT, KEYED, Claim, NodeSettings
from sqlguard.model.findings import Doubt
from sqlguard.model.spelling import nearest_name, respelling

_OWN_TESTS = ("unique", "not_null", "accepted_values", "relationships")
_DESCRIBED = Doubt("fault", "it is only described, so dbt does not fail")
_OTHER_TEST = Doubt("fault", "the test's macro may not read the column")
_OTHER_STRATEGY = Doubt("fault", "the model's incremental strategy may not use the key")


class Contract(NamedTuple):
    """A model whose contract is enforced, where its entry is, and the columns that it lists."""

    table: Table
    entry: Claim
    columns: list[Claim]

    def types(self, binder: Binder, claim: Claim) -> tuple[SqlType, Typed]:
        """Return the type that it lists for a column, and what the model's query gives."""
        if not (claim.type and (source := self.table.source)):
            return SqlType(), Typed()
        model = binder.of(source.file)
        return written_type(model, claim.type).type, output_type(model, source.query, claim.column.lower())


def contracts(binder: Binder) -> list[Contract]:
    found: dict[object, Contract] = {}
    for claim in (each for each in binder.facts.claims if each.by == "description"):
        if claim.table in found:
            found[claim.table].columns.append(claim)
        elif not claim.column and (table := _table(binder, claim)) and _settings(binder, table).get(CONTRACT):
            found[claim.table] = Contract(table, claim, [])
    return list(found.values())


def missing_columns(binder: Binder) -> Iterator[BadName]:
    """Yield each table's once, with the doubts of the claim that would fail most surely."""
    if not binder.facts.claims:
        return
    # These are the contract's faults.
    listed = {(claim.table, claim.column.lower()) for contract in contracts(binder) for claim in contract.columns}
    found: dict[object, BadName] = {}
    for claim in binder.facts.claims:
        spot = claim.table, (name := claim.column.lower())
        if not name or claim.is_expression or spot in listed or name in PSEUDO_COLUMNS or name.startswith("_partition"):
            continue
        table = _table(binder, claim)
        doubts = _doubts(binder, claim, table) if table and table.has_column(name) is False else None
        if table and doubts is not None and (spot not in found or not doubts):
            found[spot] = _bad(binder, claim, table, doubts)
    yield from found.values()


def _table(binder: Binder, claim: Claim) -> Table | None:
    return binder.catalogue.table(binder.place(claim.table))


def _settings(binder: Binder, table: Table) -> NodeSettings:
    """Return what a model's file and the YAML have configured. A snapshot's keys start with its name."""
    index, path = binder.catalogue.index, table.location.path
    config = index.summary(path).model_config if index.has_script(path) else ()
    return {key.rpartition("/")[2]: value for key, value in config}


def _doubts(binder: Binder, claim: Claim, table: Table) -> tuple[Doubt, ...] | None:
    """None if dbt has no use for the name."""
    if claim.by == "unique_key":
        return {"yes": (), "maybe": (_OTHER_STRATEGY,)}.get(_settings(binder, table).get(KEYED, ""))
    folder = binder.catalogue.dbt.folder_of(binder.path)
    if claim.by == "test" and folder and folder.runs_tests_in(binder.path):
        return () if claim.label in _OWN_TESTS or claim.label.startswith("dbt_utils.") else (_OTHER_TEST,)
    return (_DESCRIBED,)


def _bad(binder: Binder, claim: Claim, table: Table, doubts: tuple[Doubt, ...]) -> BadName:
    owner, location = owner_of_table(table.name, table), binder.locate(claim.start, claim.end)
    choices = listed_columns([owner])
    nearest = nearest_name(claim.column, choices)
    return BadName(
        "no-column",
        claim.column,
        location,
        (*owner.columns.doubts, *doubts),
        owners=(owner.label,),
        identity=table.name.key,
        choices=choices,
        nearest=nearest,
        replacement=respelling(location, claim.column, nearest),
        evidence=(owner.definition,) if owner.definition else (),
    )

"""Find the tables and columns that a script removes for good, and the scripts that still use them."""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from msgspec.structs import replace

from sqlguard.analyses.roles import role_doubts
from sqlguard.binding.binder import Binder
from sqlguard.catalogue.catalogue import Catalogue
from sqlguard.catalogue.files import Ddl, SqlFile
from sqlguard.catalogue.places import is_same
from sqlguard.lineage.mentions import Mentions
from sqlguard.lineage.writes import writes_to
from sqlguard.model.ddl import Definition
from sqlguard.model.findings import Doubt, Location
from sqlguard.model.names import TableName
from sqlguard.model.sources import is_in_tests


class Removal(NamedTuple):
    """A table, or with `column` one of its columns, that is dropped or, with `new_name`, renamed."""

    table: TableName
    column: str
    new_name: str
    definition: Definition
    binder: Binder

    @property
    def location(self) -> Location:
        return self.binder.locate(self.definition.start, self.definition.end)

    def doubts(self, uses: list[Location]) -> list[Doubt]:
        """One use in live code is enough, wherever the removal itself stands."""
        own = self.binder
        users = (own.at(use.path) for use in uses)
        roles = (list(role_doubts(user, user.file.statements_at(use))) for user, use in zip(users, uses, strict=True))
        doubts = min(roles, key=len, default=[])
        if own.catalogue.index.summary(own.path).is_test:
            doubts += role_doubts(own, [])
        is_sure_to_run = own.file.has_authority and not own.catalogue.dbt.is_model(own.path)
        if not is_sure_to_run and any(use.path != own.path for use in uses):
            what = "the script may not have been run, or something else may make it again"
            doubts.append(Doubt("schema", what, "if it holds, list it in `trusted-ddl`", ddl=(own.path,)))
        elif not self.column and (again := _made_again(own, self.table)):
            doubts.append(
                Doubt("schema", f"{again} creates it too, and may be run later", "delete that DDL if it is old")
            )
        return doubts

    def uses(self) -> Iterator[Location]:
        """Each use in the scripts that may run afterwards."""
        own = self.binder
        mentions = Mentions(own.catalogue, self.table, self.column.lower(), is_renamed=bool(self.new_name))
        for path in mentions.paths():
            if path == own.path:
                # Its own uses may be in another branch, or in another function of an application.
                if not (self.definition.is_conditional or own.catalogue.index.summary(path).is_host):
                    yield from mentions.all_in(own, self.definition.end)
            elif _outlives(own.catalogue.files[path], own.file):
                user = own.at(path)
                # A file that creates the table uses it as it stood then.
                if not any(_creates(each, self.table) for each in user.file.ddl(TableName(self.table.name))):
                    yield from mentions.all_in(user, 0)


def _made_again(remover: Binder, table: TableName) -> str:
    """Return a file outside the migrations that creates a table, though they did not start from that file."""
    makers = [each.file for each in remover.catalogue.ddl(table) if _creates(each, table)]
    own = remover.file
    rivals = (file for file in makers if not file.runs_once or (file.source != own.source and not file.undoes))
    others = [file.path for file in rivals if file.family in (None, own.family) and not is_in_tests(file.path)]
    return others[0] if others and any(file.source == own.source for file in makers) else ""


def removals(binder: Binder) -> Iterator[Removal]:
    facts = binder.facts
    if not facts.definitions:
        return
    # What could not be read may create anything again.
    unread = max((gap.end for gap in facts.gaps if gap.serious or not binder.file.runs_once), default=0)
    judges_tables = binder.file.runs_once or _only_retires(binder)
    for definition in facts.definitions:
        gone = [(column, "") for column in definition.dropped_columns] + list(definition.renamed_columns)
        if definition.kind in ("drop", "rename") and judges_tables:
            gone = [("", str(definition.table) if definition.kind == "rename" else "")]
        old = definition.other if definition.kind == "rename" else definition.table
        if not gone or not old or old.temporary or old.unknown_name or definition.end < unread:
            continue
        if binder.file.undoes or facts.is_undo(definition.start):
            return
        for column, new_name in gone:
            removal = Removal(binder.place(old), column, new_name, definition, binder)
            if _is_final(removal):
                yield removal


def _only_retires(binder: Binder) -> bool:
    """A script that also builds or loads tables drops them to make room."""
    facts = binder.facts
    return not any(query.is_select for query in facts.queries) and all(
        write.operation in ("drop", "rename", "alter") for write in facts.writes
    )


def _outlives(user: SqlFile, remover: SqlFile) -> bool:
    if user.undoes:
        return False
    if user.member and user.runs_once:
        return bool(user.member.runs_after(remover.member))
    # Numbered or dated scripts in one folder tree are a series of their own, whatever they are called.
    paths = user.path, remover.path
    is_series = len({path.partition("/")[0] for path in paths}) == 1 or "/" not in "".join(paths)
    return remover.runs_once or not (is_series and all(any(map(str.isdigit, path)) for path in paths))


def _is_final(removal: Removal) -> bool:
    own, start, table = removal.binder, removal.definition.start, removal.table
    if own.file.ddl(TableName(table.name, temporary=True)):
        return False
    # With no stored table of this name, it may be another script's temp table.
    index = own.catalogue.index
    if not own.file.runs_once and not index.creators(table) and index.other_makers(table.name.lower()):
        return False
    before = own.table(table, removal.definition.statement) if removal.column else None
    if before and removal.column.lower() in before.twins:
        return False
    by_column = own.catalogue.memo.ask({}, _ddl_by_column, own.catalogue, table)
    concerned = [by_column.get(removal.column.lower(), [])] if removal.column else []
    for step in (step for steps in (*concerned, by_column.get("", [])) for step in steps):
        path = step.file.path
        if path == own.path:
            # Any script but a migration is free to clear away what it made.
            is_later = step.definition.start >= start
            is_back = _undoes(step, removal) if is_later else not step.file.runs_once and _restores(step, removal)
        elif step.file.undoes or (is_after := own.catalogue.runs_after(path, own.path)) is False:
            continue
        elif is_after:
            is_back = _undoes(step, removal)
        else:
            is_back = _restores(step, removal) and (_may_run_again(step, removal) or _tears_down(removal, path))
        if is_back:
            return False
    return True


def _ddl_by_column(catalogue: Catalogue, table: TableName) -> dict[str, list[Ddl]]:
    """The DDL that names each column, and under "" that which may bear on any. The latest comes first."""
    found = defaultdict(list)
    # DDL that names no schema may be run in this one.
    bare = [each for each in catalogue.ddl(replace(table, schema="")) if not each.name.schema]
    steps = dict.fromkeys([*catalogue.ddl(table), *bare])
    for step in sorted(steps, key=lambda each: (each.file.source, each.file.place_in_series))[::-1]:
        made = step.definition
        names = [
            *(each.name for each in made.columns),
            *made.dropped_columns,
            *(new for _, new in made.renamed_columns),
        ]
        for name in set(map(str.lower, names)) if made.kind == "alter" and not made.incomplete else [""]:
            found[name].append(step)
    return found


def _tears_down(removal: Removal, schema_file: str) -> bool:
    """Whether a script drops most of what a schema file creates, so that the file can be run again."""
    own, summary = removal.binder.path, removal.binder.catalogue.index.summary
    if removal.column or removal.binder.file.runs_once:
        return False
    created = {name.name.lower() for name in summary(schema_file).created}
    return 2 * len(created.intersection(summary(own).changed)) > len(created)


def _creates(step: Ddl, table: TableName) -> bool:
    return step.definition.kind not in ("alter", "drop") and is_same(table, step.name)


def _restores(step: Ddl, removal: Removal) -> bool:
    definition, column = step.definition, removal.column.lower()
    if not column:
        return _creates(step, removal.table)
    named = [each.name for each in definition.columns] + [new for _, new in definition.renamed_columns]
    is_unlisted = definition.incomplete or definition.other or definition.query >= 0
    return column in map(str.lower, named) or bool(
        is_unlisted and (definition.incomplete or _creates(step, removal.table))
    )


def _undoes(step: Ddl, removal: Removal) -> bool:
    """Whether a later step brings it back, or removes it again and so is the one to blame."""
    definition = step.definition
    is_again = definition.kind in ("drop", "rename") or removal.column.lower() in map(
        str.lower, definition.dropped_columns
    )
    return _restores(step, removal) or (is_again and definition != removal.definition)


def _may_run_again(step: Ddl, removal: Removal) -> bool:
    """Whether DDL in no known order may come later, unlike a schema file that the changes started from."""
    if step.definition.kind != "table" or (step.file.is_in_project and not removal.binder.file.has_authority):
        return True
    if step.file.runs_once:
        return False
    writes = writes_to(removal.binder.of(step.file), removal.table)
    return any(write.operation in ("drop", "replace", "truncate") or write.clause.query >= 0 for write in writes)

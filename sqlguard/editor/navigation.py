"""Go to a name's definition, and find its references."""

import re
from pathlib import PurePosixPath

from sqlguard.editor.declarations import ColumnTarget, OutputTarget, RoutineTarget, TableTarget, Target
from sqlguard.editor.mentions import mention_at, mentions, passed_on
from sqlguard.editor.pages import Page, Pages
from sqlguard.model.findings import Location
from sqlguard.model.names import TableName

_MACRO_CALL = re.compile(r"(?:(\w+)\.)?(\w+)(?=\s*\()")


def definitions_at(page: Page, offset: int) -> list[Location]:
    if not (mention := mention_at(page, offset)):
        return _macro_at(page, offset)
    return list(dict.fromkeys(place for target in mention.targets for place in target.declarations()))


def references_at(start: Page, offset: int, with_declarations: bool) -> list[Location]:
    if not (mention := mention_at(start, offset)):
        return []
    found: set[Location] = set()
    for target in mention.targets:
        names = {mention.name.lower(), *(_names_of(target) if isinstance(target, TableTarget) else ())}
        for page in map(start.pages.__getitem__, {start.path, *_paths(start.pages, target)}):
            for other in mentions(page, names.__contains__):
                if any(target.is_like(each) for meant in other.targets for each in passed_on(meant)):
                    found.add(page.location(other.span))
    declared = {place for target in mention.targets for place in target.declarations()}
    return sorted(found | declared if with_declarations else found - declared)


def _names_of(table: TableTarget) -> list[str]:
    """`ref()` names a model by its file, and other SQL by its alias."""
    nodes = (PurePosixPath(each.file.path).stem for each in table.ddl() if each.definition.table.dbt)
    return [name.lower() for name in (table.name.name, *nodes)]


def _paths(pages: Pages, target: Target) -> set[str]:
    """The files that may name it."""
    index = pages.catalogue.index
    if isinstance(target, RoutineTarget):
        return {*index.definers(target.name), *index.callers(target.name)}
    if isinstance(target, TableTarget):
        return _users(pages, target.name)
    if isinstance(target, ColumnTarget):
        own, tables = target.table.page.path, [target.table.name]
    elif isinstance(target, OutputTarget):
        own, tables = target.page.path, list(_made_in(pages, target.page.path))
    else:
        return set()
    # A view or model may pass the column on with `*`.
    paths, seen = {own}, set(tables)
    while tables:
        for path in _users(pages, tables.pop()) - paths:
            paths.add(path)
            made = _made_in(pages, path) - seen
            seen |= made
            tables += made
    return {own, *paths.intersection(index.scripts_with(target.name.lower()))}


def _made_in(pages: Pages, path: str) -> set[TableName]:
    return {pages.catalogue.placement.place(name, path) for name in pages.catalogue.index.summary(path).created}


def _users(pages: Pages, table: TableName) -> set[str]:
    if table.temporary:
        return set()
    index = pages.catalogue.index
    referrers = index.answer(("referrers", table.name.lower()))
    return {*index.readers(table), *index.writers(table), *referrers, *pages.catalogue.paths(table)}


def _macro_at(page: Page, offset: int) -> list[Location]:
    """A dbt macro. Rendering leaves no fact of its call."""
    text, answers = page.lines.text, page.pages.session.workspace.found.answers
    folder = max(filter(page.path.startswith, answers), key=len, default=None)
    calls = _MACRO_CALL.finditer(text, text.rfind("\n", 0, offset) + 1)
    call = next((each for each in calls if each.end() >= offset), None)
    if folder is None or not call or call.start() > offset:
        return []
    macro = answers[folder].get(("macro", f"{call[1] or answers[folder]['project', ''].name}.{call[2]}"))
    if not macro:
        return []
    home = page.pages[macro.path]
    start = home.lines.offset(macro.line, 1)
    return [home.location(home.find(call[2], start, len(home.code)) or (start, start))]

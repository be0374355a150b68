"""Find the patterns in rules' options that match nothing. A misspelt one guards nothing, and no finding shows it."""

from fnmatch import fnmatchcase
from functools import cached_property

from sqlguard.catalogue.patterns import is_selected
from sqlguard.catalogue.places import is_in
from sqlguard.config.patterns import Pattern, patterns_of
from sqlguard.model.globs import path_matches
from sqlguard.model.names import TableName, split_name
from sqlguard.project.project import Project


def unmatched_patterns(project: Project) -> list[str]:
    names = _Names(project)
    config = project.config
    patterns = [(active.rule.name, pattern) for active in config.rules for pattern in patterns_of(active)]
    patterns += [("trusted-ddl", Pattern("path", text)) for text in config.settings.trusted_ddl]
    return [
        f"{setting}: pattern '{pattern.text}' matches no {pattern.kind} in the project"
        for setting, pattern in dict.fromkeys(patterns)
        if project.paths and not names.has_match(pattern)
    ]


class _Names:
    def __init__(self, project: Project) -> None:
        self._project = project

    @cached_property
    def _tables(self) -> set[TableName]:
        return self._project.table_names()

    def has_match(self, pattern: Pattern) -> bool:
        match pattern.kind:
            case "path":
                return any(path_matches(path, [pattern.text]) for path in self._project.paths)
            case "schema":
                return any(is_in(table, pattern.text) for table in self._tables)
            case "column":
                return self._has_column(pattern)
        if any(is_selected(self._project.catalogue, table, pattern.text) for table in self._tables):
            return True
        # A flow may also end at a routine or a stage.
        routines = (name for summary in self._project.summaries.values() for name in summary.routine_names[0])
        return pattern.text.startswith("@") or any(name.matches(pattern.text) for name in routines)

    def _has_column(self, pattern: Pattern) -> bool:
        *qualifiers, column = split_name(pattern.text.lower())
        if self.has_match(Pattern("table", pattern.text)):
            return True
        owners = [".".join(qualifiers)] if qualifiers else pattern.tables or ["*"]
        tables = [table for table in self._tables if any(map(table.matches, owners))]
        # If its entry's table pattern matches nothing, that one has the notice.
        return any(self._may_have(table, column) for table in tables) or not (tables or qualifiers)

    def _may_have(self, name: TableName, column: str) -> bool:
        table = self._project.table(name)
        names = table.column_names() if table else None
        return names is None or any(fnmatchcase(each.lower(), column) for each in names)

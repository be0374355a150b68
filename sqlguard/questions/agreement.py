"""Find the loose DDL that the project's scripts agree with, and that the config may therefore trust."""

from collections import defaultdict

from sqlguard.model.slips import near_miss
from sqlguard.project.project import Project


def agreed_ddl(project: Project) -> list[str]:
    """Return path patterns for the files whose tables other scripts use, with no column that the DDL lacks.

    A misspelt column is the script's mistake, and says nothing against the DDL.
    """
    index, disputed = project.catalogue.index, set[str]()
    for script in project.scripts():
        for bad in (*script.unknown_columns, *(each.details for join in script.joins for each in join.bad_columns)):
            if bad.reason == "no-column" and not near_miss(bad.name, bad.choices):
                disputed.update(path for doubt in bad.doubts for path in doubt.ddl)
        disputed.update(path for each in script.miscounts for doubt in each.doubts for path in doubt.ddl)
    folders: dict[str, list[str]] = defaultdict(list)
    agreed = set()
    for path, summary in project.summaries.items():
        has_authority = summary.member and summary.member.source.has_authority
        if summary.has_types and summary.created and not (has_authority or summary.is_test or summary.is_host):
            folders[path.rpartition("/")[0]].append(path)
            is_used = any({*index.readers(name), *index.writers(name)} - {path} for name in summary.created)
            agreed |= {path} if is_used and path not in disputed else set()
    patterns = []
    for folder, paths in sorted(folders.items()):
        if folder and paths[1:] and agreed.intersection(paths) and disputed.isdisjoint(paths):
            patterns.append(f"{folder}/*")
        else:
            patterns += [path if folder else f"/{path}" for path in paths if path in agreed]
    return patterns

"""Print the tables, columns and keys that the DDL defines, in GitSchemas' shapes."""

import hashlib
import json
import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from sqlguard.check.engine import no_sql_found
from sqlguard.check.withholding import Withholder
from sqlguard.commands.answers import list_gaps
from sqlguard.commands.common import add_project_arguments, notify, output_to, request_from, write_file
from sqlguard.config.loading import Request, build_config
from sqlguard.config.settings import Config
from sqlguard.errors import UsageError
from sqlguard.files.cache import Cache
from sqlguard.files.other_folders import loaded, scripts_among
from sqlguard.files.trees import WorkTree
from sqlguard.inventory import Inventory
from sqlguard.model.dialects import DIALECT_ALIASES
from sqlguard.model.runtime import tuned_for_analysis
from sqlguard.project.project import Project
from sqlguard.questions.schemas import Schema, file_schema, project_schema
from sqlguard.reporters.plain import log_line, plural, write_csv, write_json, write_table
from sqlguard.reporters.progress import progress_bar
from sqlguard.workspace import open_workspace

_DATA_SET = "schema table_name_a table_name_b columns_a columns_b primary_keys_a primary_keys_b key_a key_b".split()


def add_arguments(parser: ArgumentParser) -> None:
    add_project_arguments(parser, "table", "json", "csv", "parquet")
    parser.add_argument("--per-file", action="store_true", help="one schema for each distinct file")
    parser.add_argument(
        "--repos", type=Path, metavar="FILE", help="with --per-file: survey these git URLs, one to a line"
    )
    parser.add_argument(
        "--query", nargs="?", const="", metavar="DIALECT", help="print the SQL that lists a server's columns and keys"
    )


def run(arguments: Namespace) -> int:
    if arguments.query is not None:
        return _print_query(arguments)
    if arguments.repos and (arguments.paths or not arguments.per_file):
        raise UsageError("--repos needs --per-file, and takes no paths")
    if arguments.format == "parquet" and not arguments.output:
        raise UsageError("--format parquet needs --output FILE")
    with tuned_for_analysis():
        entries = _surveyed(arguments) if arguments.repos else _of_project(arguments)
    if arguments.format == "parquet":
        _write_parquet(list(_data_set(entries)), arguments.output)
        return 0
    with output_to(arguments.output) as out:
        if arguments.format == "json":
            write_json(entries, out)
        elif arguments.format == "csv":
            rows = (
                [v if isinstance(v, str) else json.dumps(v, ensure_ascii=False) for v in r] for r in _data_set(entries)
            )
            write_csv(_DATA_SET, rows, out)
        else:
            write_table(("SCHEMA", "TABLE", "COLUMN", "TYPE", "KEY"), _listing(entries), out)
    return 0


def _of_project(arguments: Namespace) -> dict[str, dict[str, Any]]:
    workspace = open_workspace(request_from(arguments))
    with progress_bar() as progress:
        snapshot = workspace.load(progress)
    project, paths = snapshot.project, workspace.reported(snapshot)
    if not paths and (arguments.per_file or not snapshot.found.listings):
        raise no_sql_found(workspace.request)
    notify(workspace.notices)
    list_gaps(Inventory(project, paths).gaps())
    if arguments.per_file:
        return dict(_per_file(project, paths, set()))
    tables, conflicts = project_schema(project, paths)
    notify(f"{name} is left out, since its definitions conflict; --per-file shows each" for name in conflicts)
    size = sum((project.root / path).stat().st_size for path in paths if project.summaries[path].created)
    return {project.root.name: _entry(project, ".", size, Withholder(project).value(tables))}


def _print_query(arguments: Namespace) -> int:
    """The config is read only for its dialect, so its catalogue need not exist yet."""
    from sqlguard.questions.server_queries import SERVERS, listing_query

    if arguments.per_file or arguments.repos:
        raise UsageError("--query cannot be used with --per-file or --repos")
    given = (
        arguments.query or arguments.dialect or open_workspace(request_from(arguments)).config.settings.dialect
    ).lower()
    if (dialect := DIALECT_ALIASES.get(given, given)) not in SERVERS:
        fault = f"there is no query for '{given}'" if given else "--query needs a dialect"
        raise UsageError(
            f"{fault}; give one of {', '.join(SERVERS)}, or save SELECT * FROM information_schema.columns as CSV"
        )
    with output_to(arguments.output) as out:
        out.write(listing_query(dialect))
    return 0


def _surveyed(arguments: Namespace) -> dict[str, dict[str, Any]]:
    """Each clone is deleted before the next is made."""
    from tempfile import TemporaryDirectory

    from sqlguard.files.clones import CloneFailed, repositories_in

    repositories, seen, failures = repositories_in(arguments.repos), set[str](), 0
    entries: dict[str, dict[str, Any]] = {}
    config = build_config(Path(), None, {}, "", {}, Request(dialect=arguments.dialect))
    for number, repository in enumerate(repositories, 1):
        with TemporaryDirectory(ignore_cleanup_errors=True) as folder:
            try:
                commit = repository.clone(Path(folder))
            except CloneFailed as error:
                outcome, failures = f"not cloned: {error}", failures + 1
            else:
                project = _plain_project(replace(config, root=Path(folder).resolve()), arguments.jobs)
                (user, name), before = repository.owner_and_name, len(entries)
                for path, entry in _per_file(project, project.paths, seen):
                    url = repository.url_of(commit, path)
                    entry["INFO"] |= {"user": user, "url": url, "project": name, "path": path, "commit": commit}
                    key = f"{user}/{name}/{path}"
                    entries[f"{key} ({number})" if key in entries else key] = entry
                unread = sum(summary.has_gaps for summary in project.summaries.values())
                outcome = f"{plural(len(entries) - before, 'new schema')} in {plural(len(project.paths), 'SQL file')}"
                outcome += f", {unread:,} of them not wholly read" * bool(unread)
        print(log_line(f"[{number}/{len(repositories)}] {repository.url}: {outcome}"), file=sys.stderr, flush=True)
    if failures == len(repositories):
        raise UsageError("no repository could be cloned")
    if failures:
        notify([f"{failures:,} of {len(repositories):,} repositories could not be cloned"])
    return entries


def _plain_project(config: Config, jobs: int) -> Project:
    """A stranger's config may name plugins, so it is not read."""
    tree = WorkTree(config.root, tracked=True)
    store = loaded(tree, scripts_among(tree, tree.paths, config), config, Cache(None), jobs)
    return Project(config, store.summaries, store.facts)


def _entry(project: Project, filename: str, size: int, tables: Schema, **extra: str) -> dict[str, Any]:
    info = {"user": None, "url": None, "filename": filename, "project": project.root.name, "filesize": size, **extra}
    return {"INFO": info, "TABLES": tables}


def _per_file(project: Project, paths: list[str], seen: set[str]) -> Iterator[tuple[str, dict[str, Any]]]:
    """`seen` has the digests of the files that have been given."""
    shown = Withholder(project).value
    for path in paths:
        if tables := shown(file_schema(project.binder(path))):
            data = (project.root / path).read_bytes()
            if (digest := hashlib.sha256(data).hexdigest()) not in seen:
                seen.add(digest)
                dialect = project.script(path).dialect
                yield path, _entry(project, Path(path).name, len(data), tables, sha256=digest, dialect=dialect)


def _data_set(entries: dict[str, Any]) -> Iterator[tuple[Any, ...]]:
    """One row for each single-column foreign key. `a` is the child."""
    for schema, entry in entries.items():
        tables = {name.lower(): table for name, table in entry["TABLES"].items()}
        for name, child in entry["TABLES"].items():
            for key in child["FOREIGN_KEYS"]:
                parent = tables.get(key["REFERENCE_TABLE"].lower(), {"COLUMNS": [], "PRIMARY_KEYS": []})
                if len(key["FOREIGN_KEY"]) == 1:
                    columns = [[column for column, _ in table["COLUMNS"]] for table in (child, parent)]
                    primary = child["PRIMARY_KEYS"], parent["PRIMARY_KEYS"]
                    ends = key["FOREIGN_KEY"][0], "".join(key["REFERENCE_COLUMN"][:1])
                    yield schema, name, key["REFERENCE_TABLE"], *columns, *primary, *ends


def _listing(entries: dict[str, Any]) -> Iterator[tuple[str, ...]]:
    for schema, entry in entries.items():
        for name, table in entry["TABLES"].items():
            notes = {column.lower(): ["primary"] for column in table["PRIMARY_KEYS"]}
            for key in table["FOREIGN_KEYS"]:
                for column in key["FOREIGN_KEY"]:
                    notes.setdefault(column.lower(), []).append(f"-> {key['REFERENCE_TABLE']}")
            listed = {column.lower(): (column, kind) for column, kind in table["COLUMNS"]}
            for lowered, (column, kind) in (listed | {c: (c, "") for c in notes if c not in listed}).items():
                yield schema, name, column, kind, ", ".join(notes.get(lowered, ()))


def _write_parquet(rows: list[tuple[Any, ...]], file: Path) -> None:
    try:
        import pyarrow
        import pyarrow.parquet
    except ImportError:
        raise UsageError("--format parquet needs the `parquet` extra: pip install 'sqlguard-lint[parquet]'") from None
    text, texts = pyarrow.string(), pyarrow.list_(pyarrow.string())
    schema = pyarrow.schema((name, texts if name.startswith(("columns", "primary")) else text) for name in _DATA_SET)
    sink = pyarrow.BufferOutputStream()
    pyarrow.parquet.write_table(
        pyarrow.Table.from_pylist([dict(zip(_DATA_SET, r, strict=True)) for r in rows], schema), sink
    )
    write_file(file, sink.getvalue().to_pybytes())

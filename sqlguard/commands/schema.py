"""Print the tables, columns and keys that the DDL defines, in GitSchemas' shapes."""

import hashlib
import json
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from sqlguard.commands.common import (
    add_format_arguments,
    add_project_arguments,
    list_gaps,
    notify,
    open_project,
    output_to,
    write_file,
)
from sqlguard.errors import UsageError
from sqlguard.project.project import Project
from sqlguard.questions.schemas import Schema, file_schema, project_schema
from sqlguard.reporters.plain import write_csv, write_json, write_table

_DATA_SET = "schema table_name_a table_name_b columns_a columns_b primary_keys_a primary_keys_b key_a key_b".split()


def add_arguments(parser: ArgumentParser) -> None:
    add_project_arguments(parser)
    add_format_arguments(parser, "table", "json", "csv", "parquet")
    parser.add_argument("--per-file", action="store_true", help="one schema for each distinct file")


def run(arguments: Namespace) -> int:
    if arguments.format == "parquet" and not arguments.output:
        raise UsageError("--format parquet needs --output FILE")
    with open_project(arguments) as (project, paths):
        entries = dict(_per_file(project, paths) if arguments.per_file else _whole(project, paths))
        list_gaps(project, paths)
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


def _entry(project: Project, filename: str, size: int, tables: Schema, **extra: str) -> dict[str, Any]:
    info = {"user": None, "url": None, "filename": filename, "project": project.root.name, "filesize": size, **extra}
    return {"INFO": info, "TABLES": tables}


def _whole(project: Project, paths: list[str]) -> Iterator[tuple[str, dict[str, Any]]]:
    tables, conflicts = project_schema(project, paths)
    notify(f"{name} is left out, since its definitions conflict; --per-file shows each" for name in conflicts)
    size = sum((project.root / path).stat().st_size for path in paths if project.summaries[path].created)
    yield project.root.name, _entry(project, ".", size, tables)


def _per_file(project: Project, paths: list[str]) -> Iterator[tuple[str, dict[str, Any]]]:
    seen = set()
    for path in paths:
        if tables := file_schema(project, path):
            data = (project.root / path).read_bytes()
            if (digest := hashlib.sha256(data).hexdigest()) not in seen:
                seen.add(digest)
                yield (
                    path,
                    _entry(
                        project, Path(path).name, len(data), tables, sha256=digest, dialect=project.script(path).dialect
                    ),
                )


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

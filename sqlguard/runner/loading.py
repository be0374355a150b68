"""A `data` command: load a CSV file into a table, by the names in its first row."""

import csv
import io
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from sqlalchemy import column, insert, quoted_name, table

from sqlguard.errors import suggestion
from sqlguard.model import limits
from sqlguard.model.text import decode
from sqlguard.runner.failures import Failure
from sqlguard.runner.session import Name, Session

_BATCH_ROWS = 2000


def load_csv(session: Session, target: Name, file: Path) -> None:
    if not session.has(target):
        raise Failure(f"there is no table {target} to load; create it in `init_code`")
    rows = _rows(file)
    known = {name.lower(): name for name in session.columns(target)}
    header = [name.strip().lower() for name in next(rows, [])]
    if not header or len(set(header)) < len(header):
        raise Failure(f"{file.name} must start with a row that names each column once")
    for name in (name for name in header if name not in known):
        raise Failure(f"{file.name} has a column '{name}' that {target} lacks{suggestion(name, known)}")
    names = [known[name] for name in header]
    schema, name = (quoted_name(part, True) for part in session.working_name(target))
    statement = insert(table(name, *(column(quoted_name(each, True)) for each in names), schema=schema))
    while batch := [dict(zip(names, [cell or None for cell in row], strict=True)) for row in islice(rows, _BATCH_ROWS)]:
        session.ask(statement, batch)


def _rows(file: Path) -> Iterator[list[str]]:
    """Rows of one length. Those with nothing in them are left out."""
    try:
        if file.stat().st_size > limits.FILE_BYTES:
            raise Failure(f"{file.name} is over {limits.FILE_BYTES >> 20} MB; load it with a `sh` command")
        text = decode(file.read_bytes())
    except OSError as error:
        raise Failure(f"{file}: {error.strerror}") from None
    if text is None:
        raise Failure(f"{file.name} is not a text file; save it as CSV")
    csv.field_size_limit(limits.FILE_BYTES)
    delimiter = max(",;\t|", key=text.lstrip().partition("\n")[0].count)
    reader, width = csv.reader(io.StringIO(text), delimiter=delimiter, strict=True), 0
    try:
        for row in (row for row in reader if any(map(str.strip, row))):
            # Spreadsheets pad rows with empty cells.
            while len(row) > width and not row[-1].strip():
                row.pop()
            if len(row) != (width := width or len(row)):
                raise Failure(
                    f"{file.name}:{reader.line_num}: the row has {len(row)} values, and the first has {width}"
                )
            yield row
    except csv.Error as error:
        raise Failure(f"{file.name}:{reader.line_num}: {error}") from None

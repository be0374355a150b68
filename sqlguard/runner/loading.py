"""A `data` command: load a CSV file into a table, by the names in its first row."""

import csv
import io
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import batched
from pathlib import Path
from typing import NamedTuple

from sqlalchemy import column, insert, quoted_name, table

from sqlguard.errors import suggestion
from sqlguard.model import limits
from sqlguard.model.text import decode, decode_unicode
from sqlguard.reporters.plain import plural
from sqlguard.runner.console import Console
from sqlguard.runner.session import Failure, Name, Session

NOT_UNICODE = "is not Unicode; set `encoding` in the config, or save it as UTF-8"
_BATCH_ROWS = 2000
# The form of a value, by its column's type.
_NUMBERS = {
    r"(?:unsigned )?(?:tiny|small|medium|big ?)?int(?:eger|\d)?\b": re.compile(r"[-+]?[0-9]+(?:\.0*)?"),
    r"real|float|double|numeric|decimal": re.compile(r"[-+]?(?:(?a:\d+\.?\d*|\.\d+)(?:[eE][-+]?[0-9]+)?|NaN|Infinity)"),
}


class Load(NamedTuple):
    table: str
    where: str
    file: Path
    encoding: str

    @property
    def spelling(self) -> str:
        return f"load {self.file.name} into {self.table}"

    @property
    def data(self) -> bytes | None:
        with suppress(OSError):
            return self.file.read_bytes() if self.file.stat().st_size <= limits.FILE_BYTES else None
        return None

    @property
    def is_undecoded(self) -> bool:
        data = self.data or b""
        return not (self.encoding or data.isascii() or decode_unicode(data) or b"\0" in data)

    def run(self, session: Session, target: Name, console: Console) -> None:
        console.starting(self.where, self.spelling)
        if not session.has(target):
            raise Failure(f"there is no table {target} to load; create it in `init_code`")
        file, rows, types = self.file, _rows(self, console), session.columns(target)
        known = {name.lower(): name for name in types}
        header = [name.strip().lower() for name in next(rows, (0, []))[1]]
        if not header or len(set(header)) < len(header):
            raise Failure(f"{file.name} must start with a row that names each column once")
        for name in (name for name in header if name not in known):
            raise Failure(f"{file.name} has a column '{name}' that {target} lacks{suggestion(name, known)}")
        names = [known[name] for name in header]
        schema, name = (quoted_name(part, True) for part in target)
        statement = insert(table(name, *(column(quoted_name(each, True)) for each in names), schema=schema))
        # SQLite would store any text in these, and MySQL may store its first digits.
        numbers = {
            at: _NUMBERS[kind] for at, name in enumerate(names) for kind in _NUMBERS if re.match(kind, types[name])
        }
        for batch in batched(rows, _BATCH_ROWS, strict=False):
            for line, row in batch:
                for at in (at for at, form in numbers.items() if row[at] and not form.fullmatch(row[at].strip())):
                    problem = f"'{row[at][:40]}' does not fit {names[at]}, of type {types[names[at]]}"
                    raise Failure(f"{file.name}:{line}: {problem}; write it plainly, as 1234.25, or load it as text")
            session.ask(statement, [dict(zip(names, [cell or None for cell in row], strict=True)) for _, row in batch])


def _rows(load: Load, console: Console) -> Iterator[tuple[int, list[str]]]:
    """Yield rows of one length, with their lines. Those with nothing in them are NULLs, unless they end the file."""
    file, data = load.file, load.data
    if data is None:
        too_large = f"is over {limits.FILE_BYTES >> 20} MB; load it with a `sh` command"
        raise Failure(f"{file.name} {too_large}" if file.is_file() else f"{file}: there is no such file")
    if load.is_undecoded:
        raise Failure(f"{file.name} {NOT_UNICODE}")
    if (text := decode(data, load.encoding)) is None:
        raise Failure(f"{file.name} is not a text file{load.encoding and f' in {load.encoding}'}; save it as CSV")
    csv.field_size_limit(limits.FILE_BYTES)
    delimiter = max(",;\t|", key=text.lstrip().partition("\n")[0].count)
    reader, width = csv.reader(io.StringIO(text), delimiter=delimiter, strict=True), 0
    empty: list[int] = []
    try:
        for row in reader:
            if not any(map(str.strip, row)):
                # A blank line is a row only of a single column.
                empty += [reader.line_num] if len(row) >= width > 0 or width == 1 else []
                continue
            yield from ((line, [""] * width) for line in empty)
            empty.clear()
            # Spreadsheets pad rows with empty cells.
            while len(row) > width and not row[-1].strip():
                row.pop()
            if len(row) != (width := width or len(row)):
                raise csv.Error(f"the row has {len(row)} values, and the first has {width}")
            yield reader.line_num, row
    except csv.Error as error:
        raise Failure(f"{file.name}:{reader.line_num}: {error}") from None
    if empty:
        console.say(f"notice: {file.name}:{empty[0]}: left out {plural(len(empty), 'empty row')} at the end")

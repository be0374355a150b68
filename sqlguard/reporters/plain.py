"""Keep users' text inert in terminals, CI logs and data files."""

import json
import re
from collections.abc import Iterable, Sequence
from typing import TextIO

import msgspec

# Control characters, and those that reorder text or cannot be encoded.
_UNPRINTABLE = "[\0-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]"
HIDDEN = "***"


def without_url_passwords(text: str) -> str:
    return re.sub(r"(://?[^\s:/@]*:)\S*@", rf"\1{HIDDEN}@", text) if ":/" in text else text


def printable(text: str) -> str:
    """CI runners obey any line that holds `##[` or `##vso[`."""
    text = text.replace("##[", "## [").replace("##vso[", "## vso[")
    return (
        text
        if text.isprintable()
        else re.sub(_UNPRINTABLE, lambda found: found[0].encode("unicode_escape").decode(), text)
    )


def log_line(text: str) -> str:
    """GitHub's runner also obeys a line that starts with `::`."""
    text = printable(text)
    return f"./{text}" if text.lstrip().startswith("::") else text


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun if count == 1 else noun.removesuffix('y') + 'ies' if noun.endswith('ry') else noun + 's'}"


def json_text(data: object, indent: int = 2) -> str:
    try:
        encoded = msgspec.json.encode(data)
    except UnicodeEncodeError:  # A path that is not valid Unicode.
        return json.dumps(msgspec.to_builtins(data), indent=indent if indent > 0 else None)
    return msgspec.json.format(encoded, indent=indent).decode()


def write_json(data: object, out: TextIO) -> None:
    out.write(json_text(data) + "\n")


def write_csv(header: Sequence[str], rows: Iterable[Sequence[object]], out: TextIO) -> None:
    """A spreadsheet runs a cell that starts like a formula, so such a cell gets a leading apostrophe."""
    import csv

    def cell(value: object) -> object:
        return f"'{value}" if isinstance(value, str) and value.startswith(("=", "+", "-", "@", "\t", "\r")) else value

    csv.writer(out, lineterminator="\n").writerows([header, *([cell(value) for value in row] for row in rows)])


def write_table(header: Sequence[str], rows: Iterable[Sequence[object]], out: TextIO) -> None:
    """Aligned columns. They are made to fit a terminal, and are whole elsewhere, so that they can be searched."""
    cells = [list(header), *([printable(str(value)) for value in row] for row in rows)]
    if out.isatty():
        from sqlguard.reporters.fitted import fitted_lines

        out.writelines(f"{log_line(line)}\n" for line in fitted_lines(cells))
        return
    widths = [min(max(len(row[at]) for row in cells), 60) for at in range(len(header))]
    for row in cells:
        out.write(
            log_line("  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)).rstrip()) + "\n"
        )

"""Keep the URLs and paths that stand for tables out of reports. They are literals, and may hold a key or a password."""

import hashlib
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from functools import cached_property

from msgspec.structs import replace

from sqlguard.check.known import Entries
from sqlguard.model.findings import Finding
from sqlguard.model.names import TableName

_FORMATS = "avro|csv|delta|iceberg|json|jsonl|ndjson|orc|parquet|text|tsv|txt|xlsx"
# `/BIC/AZSALES`, `Sales/Region` and `HOST\INSTANCE` are names, so a slash alone shows nothing.
_SIGNS = rf":[/\\]|(?:^|\s)(?:[.~]{{1,2}}[/\\]|\\\\)|@[\w.~%]*/|\.(?:{_FORMATS})\b"
_MAY_HOLD_ONE = rf"(?i){_SIGNS}|\b(?:{_FORMATS})\."
# Snowflake's stages are not among the tables.
_STAGE_PATH = r"(?<!\S)@[\w.~%]+/[^\s,]*"
_SECRETS = r"(?<=//)[^/]*@|[?#].*"
_PREFIX = 4


def _stand_in(place: str) -> str:
    """The same for a place whatever its case and credentials."""
    digest = hashlib.sha256(re.sub(_SECRETS, "", place.lower()).encode(errors="replace")).hexdigest()
    return f"{{file {digest[:8]}}}"


def _places(table: TableName) -> Iterable[str]:
    parts = (table.database, table.schema, table.name)
    is_format = re.fullmatch(_FORMATS, table.schema.lower())
    if re.search(_SIGNS, table.name, re.I) or (is_format and re.search(r"[/\\]", table.name)):
        yield table.name
    # A quoted name may have been split at its dots.
    if any(re.search(r"[/\\]", part) and re.search(_SIGNS, str(table), re.I) for part in parts[:2]):
        yield str(table)
        yield from (part for part in parts if "/" in part)


class Withholder:
    """`tables` lists the project's. It is called only if some text may hold a URL or path."""

    def __init__(self, tables: Callable[[], Iterable[TableName]]) -> None:
        self._tables = tables

    @cached_property
    def _known(self) -> tuple[set[str], dict[str, list[int]]]:
        """The places, and by their first characters their lengths, longest first."""
        places = {place.lower() for table in self._tables() for place in _places(table)}
        lengths = defaultdict(set)
        for place in places:
            lengths[place[:_PREFIX]].add(len(place))
        return places, {prefix: sorted(found, reverse=True) for prefix, found in lengths.items()}

    def text(self, text: str) -> str:
        if not re.search(_MAY_HOLD_ONE, text):
            return text
        places, lengths = self._known
        pieces, done = [], 0
        for at in (start.start() for start in re.finditer(r"(?<!\w)\S", text)):
            for length in lengths.get(text[at : at + _PREFIX].lower(), ()):
                if at >= done and (place := text[at : at + length].lower()) in places:
                    pieces += [text[done:at], _stand_in(place)]
                    done = at + length
        return re.sub(_STAGE_PATH, lambda found: _stand_in(found[0]), "".join(pieces) + text[done:])

    def finding(self, finding: Finding) -> Finding:
        edit, approval = finding.replacement, finding.approval
        return replace(
            finding,
            message=self.text(finding.message),
            subject=self.text(finding.subject),
            help=self.text(finding.help),
            related=tuple(replace(each, message=self.text(each.message)) for each in finding.related),
            details=tuple(map(self.text, finding.details)),
            replacement=edit if edit and self.text(edit.text) == edit.text else None,
            topic=self.text(finding.topic),
            approval=approval and replace(approval, item=self.text(approval.item)),
        )

    def entries(self, entries: Entries) -> Entries:
        """A version 1 baseline holds the places themselves."""
        withheld: Entries = Counter()
        for entry, count in entries.items():
            withheld[entry if entry.severity else entry._replace(subject=self.text(entry.subject))] += count
        return withheld

"""What the page's scripts draw from. Files and tables are referred to by number, to keep the page small."""

from collections import defaultdict
from collections.abc import Callable, Container, Sequence
from itertools import count
from typing import get_args

from markdown_it import MarkdownIt
from msgspec import Struct
from msgspec.structs import asdict

from sqlguard.catalogue.places import are_apart
from sqlguard.catalogue.tables import Evidence, Table
from sqlguard.model.expressions import STAR
from sqlguard.model.findings import SEVERITIES
from sqlguard.model.names import TableName
from sqlguard.model.report import Report, path_shower
from sqlguard.model.rule import Rule
from sqlguard.model.version import __version__
from sqlguard.questions.atlas import Atlas, Entry, JoinRow, NamedTable
from sqlguard.questions.column_impact import ColumnUse
from sqlguard.questions.edges import Edge, label_of
from sqlguard.reporters.page.drawing import Arc, Neighbourhoods
from sqlguard.reporters.page.mentions import Mentions
from sqlguard.reporters.page.scope import Scope, Source
from sqlguard.reporters.ranking import Tally, folds_of, ranked, starting_point


class Contents(Struct, kw_only=True):
    """`shown` gives the text that may stand for a name. `link_form` is the address of a line of source, if known."""

    report: Report
    atlas: Atlas
    shown: Callable[[str], str]
    rules: list[tuple[Rule, str]]
    exceptions: Sequence[Struct]
    scope: Scope
    source: Source
    link_form: str


def page_data(contents: Contents) -> dict[str, object]:
    report, atlas = contents.report, contents.atlas
    numbered = _Numbered(atlas, contents.shown, report.paths)
    tallies = ranked(report)
    pairs, flows = numbered.arcs(atlas.pairs), numbered.arcs(atlas.flows)
    near_joins, near_flows = Neighbourhoods(pairs, steps=1), Neighbourhoods(flows, steps=2)
    keys = sorted(atlas.keys, key=lambda key: get_args(Evidence).index(key.evidence))
    return {
        "title": report.root.name,
        "version": __version__,
        "counts": report.counts,
        "notices": report.notices,
        "scope": contents.scope,
        "rules": _rules(contents, tallies),
        "start": starting_point(tallies).rule if tallies else None,
        "findings": numbered.findings(tallies, report.policies),
        "tables": [
            {**numbered.table(entry), "joinDrawing": near_joins.of(number), "flowDrawing": near_flows.of(number)}
            for number, entry in enumerate(atlas.tables.values())
        ],
        "joins": list(map(numbered.join, atlas.joins)),
        "pairs": [(*arc[:2], numbered.labels(edge)) for arc, edge in zip(pairs, atlas.pairs, strict=True)],
        "flows": [
            (*arc[:2], edge.labels, [numbered.place(*at) for at in atlas.flow_places[edge.source, edge.target]])
            for arc, edge in zip(flows, atlas.flows, strict=True)
        ],
        "fills": [numbered.fill(path, use) for path, uses in atlas.fills.items() for use in uses],
        "keys": [
            {
                "child": numbered.of(key.table),
                "columns": key.columns,
                "parent": numbered.of(key.ref_table),
                "refColumns": key.ref_columns,
                "evidence": key.evidence,
                "files": key.files,
                "at": numbered.place(key.location.path, key.location.line),
            }
            for key in keys
        ],
        "gaps": [(*numbered.place(gap.script_name, gap.line), gap.end_line, gap.reason) for gap in atlas.gaps],
        "exceptions": list(map(numbered.exception, contents.exceptions)),
        # Last, since all the above add to them.
        "paths": list(numbered.paths),
        "source": _source(contents, list(numbered.paths)),
    }


def _rules(contents: Contents, ranking: list[Tally]) -> list[dict[str, object]]:
    """Those with findings first, as the terminal ranks them."""
    tallies = {tally.rule: tally for tally in ranking}
    ranks = {name: rank for rank, name in enumerate(tallies)}
    # With these off, a manual gives nothing but text and the tags of its own structure.
    markdown = MarkdownIt("commonmark", {"html": False}).disable(["link", "image", "autolink"])
    rows: list[dict[str, object]] = []
    for rule, state in sorted(contents.rules, key=lambda each: ranks.get(each[0].name, len(ranks))):
        tally = tallies.get(rule.name)
        folds = folds_of(tally.findings) if tally and tally.is_policy else []
        rows.append(
            {
                "name": rule.name,
                "kind": rule.kind,
                "state": "ran" if tally else state,
                "summary": rule.summary.replace("`", ""),
                "manual": markdown.render(rule.documentation.replace("\n## ", "\n### ")),
                "folds": [(len(fold.findings), fold.topic, fold.config_line) for fold in folds],
            }
        )
    return rows


def _source(contents: Contents, paths: list[str]) -> dict[str, object] | None:
    """A file that differs from the commit gets no link, since its lines may have moved."""
    if not contents.link_form:
        return None
    report, source = contents.report, contents.source
    in_repository = map(path_shower(report.root, report.git_root or report.root), paths)
    return {
        "form": contents.link_form.replace("{commit}", source.commit or "HEAD"),
        "paths": [path if path in source.committed or not source.commit else None for path in in_repository],
    }


class _Numbered:
    """The files that were read have the first numbers."""

    def __init__(self, atlas: Atlas, shown: Callable[[str], str], read: list[str]) -> None:
        self._atlas, self._shown = atlas, shown
        self._numbers = {text: number for number, text in enumerate(atlas.tables)}
        self.paths: dict[str, int] = defaultdict(count(len(read)).__next__, {p: at for at, p in enumerate(read)})

    def of(self, name: TableName) -> int:
        return self._numbers[self._atlas.spellings[name]]

    def place(self, path: str, line: int) -> tuple[int, int]:
        return self.paths[path], line

    def arcs(self, edges: list[Edge]) -> list[Arc]:
        return [Arc(self._numbers[edge.source], self._numbers[edge.target], edge.count) for edge in edges]

    def labels(self, edge: Edge) -> list[str]:
        return list(map(self._shown, edge.labels))

    def findings(self, tallies: list[Tally], policies: Container[str]) -> list[dict[str, object]]:
        """Faults first, and then the most severe."""
        mentions = Mentions(self._atlas, self._shown)
        findings = [finding for tally in tallies for finding in tally.findings]
        findings.sort(key=lambda each: (each.rule in policies, SEVERITIES.index(each.severity or "error")))
        return [
            {
                "at": self.place(finding.location.path, finding.location.line),
                "rule": finding.rule,
                "severity": finding.severity,
                "message": [(text, self._numbers[key]) if key else text for text, key in mentions.pieces(finding)],
                "doubts": list(map(str, finding.doubts)),
                "help": finding.help,
                "related": [(*self.place(e.location.path, e.location.line), e.message) for e in finding.related],
            }
            for finding in findings
        ]

    def join(self, row: JoinRow) -> tuple[object, ...]:
        """Each end is a table's number, or else its name."""
        ends = [self._numbers.get(text, self._shown(text)) for text in (row.source, row.target)]
        ties = [
            (*map(self.of, pair), self._shown(label_of("join", tie, False)), are_apart(*pair))
            for tie in row.ties
            for pair in [(tie.source, tie.target)]
        ]
        return self.place(row.path, row.line), row.kind, *ends, row.is_across, sorted({*map(self.of, row.tables)}), ties

    def fill(self, path: str, use: ColumnUse) -> tuple[object, ...]:
        assert use.target
        ends = self.of(use.target), self._shown(use.target_column), self.of(use.table), self._shown(use.column)
        return *ends, *self.place(path, use.line), int(use.certainty), *sorted(use.left_out)

    def table(self, entry: Entry) -> dict[str, object]:
        name = self._shown(str(entry.name))
        return {
            "name": name,
            "schema": name.removesuffix(entry.name.name).rstrip(".") if name == str(entry.name) else "",
            "isPlaceholder": entry.name.unknown_name,
            "uses": {role: [self._uses(*each) for each in uses.items()] for role, uses in entry.uses.items()},
            "definition": entry.definition and self._definition(entry.definition, entry.kind),
        }

    def _uses(self, path: str, uses: list[NamedTable]) -> tuple[object, ...]:
        return (
            self.paths[path],
            sorted({use.line for use in uses}),
            list(dict.fromkeys(use.operation for use in uses)),
            sorted({self.of(use.via) for use in uses if use.via}),
        )

    def _definition(self, table: Table, kind: str) -> dict[str, object]:
        known = table.known_columns()
        # dbt's tests say only that columns are unique, and a table has one primary key at most.
        declared = [key for key in table.unique_keys if not key.location.path.endswith((".yml", ".yaml"))]
        primary = next((key for key in declared if key.primary), None)
        unique = {key.column_set: key for key in (*reversed(table.unique_keys), *filter(None, [primary]))}
        return {
            "kind": kind,
            "at": self.place(table.location.path, table.location.line),
            "isWhole": known.is_exact,
            "columns": [
                (self._shown(name), column.type if (column := table.columns.get(name.lower())) else "")
                for name in dict.fromkeys(known.names)
                if name not in ("", STAR)
            ],
            "unique": [
                (key.columns, key is primary, *self.place(key.location.path, key.location.line))
                for key in sorted(unique.values(), key=lambda key: (key is not primary, key.location))
            ],
        }

    def exception(self, row: Struct) -> dict[str, object]:
        fields = asdict(row)
        return {"at": self.place(fields.pop("script_name"), fields.pop("line")), **fields}

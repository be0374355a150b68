"""Render a template as often as it takes to reach every branch, and lay out all that came of it."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence

from msgspec.structs import replace

from sqlguard.model import limits
from sqlguard.model.facts import Weakness
from sqlguard.model.gaps import Gap, GapKind
from sqlguard.model.names import TableName
from sqlguard.model.text import line_starts
from sqlguard.reading.excerpt import HOLE, Holes, markers_in
from sqlguard.reading.rendering import Model, Rendering
from sqlguard.reading.templates.choices import Assumed, Choices
from sqlguard.reading.templates.dbt import THIS, Dbt
from sqlguard.reading.templates.evaluator import Scope
from sqlguard.reading.templates.interpreter import Raised
from sqlguard.reading.templates.layout import Layout
from sqlguard.reading.templates.sandbox import Sandbox
from sqlguard.reading.templates.syntax import Node, Template
from sqlguard.reading.templates.values import Piece, placed, text_of


class Renderer:
    """`host` makes the interpreter of each rendering. `given` holds in all of them."""

    def __init__(
        self, text: str, holes: Holes, host: Callable[[Sandbox, Choices], Dbt], given: Assumed | None = None
    ) -> None:
        self.text, self.holes, self._host, self._given = text, holes, host, given or {}
        # The table that what is added next is for.
        self.this: TableName | None = THIS
        self.sandbox = Sandbox(self.holes)
        # Its offsets are the file's until it is finished.
        self.result = Rendering()
        self._variants: list[list[Piece]] = []
        self._fragments: dict[tuple[Piece, ...], None] = {}
        self._captured: list[list[Piece]] = []
        self._defined: dict[Node, tuple[Template, Scope]] = {}
        self._taken: set[Node] = set()
        # The lines that other files output, and so check.
        self._in_callers: Sequence[int] = ()

    def add(self, frame: Template, model: Model | None = None, body: list[Node] | None = None) -> list[Dbt]:
        """Render a template's statements, or those in `body`. Returns the renderings, the likeliest first."""
        runs = self._explore(frame, frame.body if body is None else body, lambda _: {})
        distinct = {text_of(run.output): run for run in reversed(runs)}
        texts = [text for text in distinct if text.strip()]
        result, first = self.result, len(self._variants)
        kept = dict(enumerate(sorted(map(distinct.__getitem__, texts), key=runs.index), first))
        self._variants += [run.output for run in kept.values()]
        result.made_up |= {number for number, run in kept.items() if run.has_open_loop}
        result.unsure |= {n for n, run in kept.items() if not run.is_sure and (runs[1:] or run.has_open_loop)}
        result.not_by_default |= {number: _needs(run.doubted) for number, run in kept.items() if run.doubted}
        result.optional.update(_adding_nothing(kept, result.unsure))
        is_explained = any(marker in self.sandbox.faults for text in texts for marker in markers_in(text))
        if model and HOLE in "".join(texts) and all(map(self.holes.is_blank, texts)) and not is_explained:
            reason = "the model's SQL is not known until it runs"
            result.gaps.append(Gap(*runs[0].tag, reason, True, GapKind.UNRENDERED))
        if model:
            model.variants = range(first, len(self._variants))
            result.models.append(model)
        return runs

    def add_fragment(self, frame: Template, tag: tuple[int, int] | None = None) -> None:
        """Render SQL that runs apart from the file's statements. Text from elsewhere is put down to `tag`."""
        for run in self._explore(frame, frame.body, lambda _: {}, tag):
            self.add_pieces(run.output, tag or run.tag)

    def add_pieces(self, pieces: list[Piece], tag: tuple[int, int]) -> None:
        self._fragments[tuple(placed(pieces, tag))] = None

    def add_idle_macros(self, may_run: Callable[[Node], bool] = lambda _: True) -> None:
        """A macro may also be run by hand, so one that the file does not call is read with unknown arguments."""
        if any(node.kind == "macro" and node not in self._taken for node in self._defined):
            self._in_callers = self.holes.library.ask("rendered") or []
        done: set[Node] = set()
        while pending := [node for node in self._defined if node not in self._taken and node not in done]:
            done.update(pending)
            for node in filter(may_run, pending):
                frame, closure = self._defined[node]
                names = [*(each.name for each in getattr(node.head, "args", ())), "varargs", "kwargs", "caller"]
                scope = dict.fromkeys([*closure, *names])

                def arguments(run: Dbt, scope: Scope = scope) -> Scope:
                    run.is_idle_macro = True
                    return {name: self.sandbox.unknown(name) for name in scope}

                self.sandbox.steps = max(self.sandbox.steps, (node.stop - node.start) * limits.STEPS_PER_CHARACTER)
                self._fragments |= dict.fromkeys(
                    tuple(run.output) for run in self._explore(frame, node.body, arguments)
                )

    def note_comments(self, tree: Template) -> None:
        self.result.directives += [(start, end, self.text[start:end]) for start, end in tree.comments]

    def _explore(
        self, frame: Template, body: list[Node], scope_of: Callable[[Dbt], Scope], tag: tuple[int, int] | None = None
    ) -> list[Dbt]:
        if not body:
            return []
        whole = frame.own.span(body[0].start, body[-1].end) if frame.own else (0, 1)
        runs: list[Dbt] = []
        choices, raised_at = Choices(self._given), None
        missed: dict[Node, set[str]] = {}
        is_repeating = False
        for _ in range(limits.TEMPLATE_VARIANTS):
            run = self._host(self.sandbox, choices)
            run.this, run.tag = self.this, tag or run.tag
            run.ignores_errors = raised_at is not None and not runs and not choices.is_aiming
            is_cut_short = False
            try:
                is_cut_short = not run.run_file(frame, body, scope_of(run))
            except Raised:
                choices.abandon()
                raised_at = raised_at or run.tag
            else:
                runs.append(run)
                if run.has_fallen_through and not is_repeating:
                    choices.repeat()
                else:
                    choices.finish()
                    self._taken |= run.taken
                # A chain may fall through however the other tests go.
                is_repeating = run.has_fallen_through and len(runs) > 1 and runs[-2].has_fallen_through
                self._gather(run, raised_at if run.ignores_errors else None)
            for branch, guesses in run.missed.items():
                missed.setdefault(branch, set()).update(guesses)
            if is_cut_short:
                break
            if not choices.advance():
                more = {guess for branch in missed.keys() - self._taken for guess in missed[branch]} - choices.doubted
                if runs and not more:
                    break
                choices.doubted |= more
                choices.restart()
        else:
            reason = f"the template needs over {limits.TEMPLATE_VARIANTS} renderings to take every branch"
            self.result.gaps.append(Gap(*whole, reason, True, GapKind.UNRENDERED))
        return runs

    def _gather(self, run: Dbt, raised_at: tuple[int, int] | None) -> None:
        self._taken.update(node for node in run.taken if node.kind not in ("arm", "for"))
        self._captured += [text.pieces for text in run.captured]
        self._fragments |= dict.fromkeys(map(tuple, run.statements))
        self.result.mentions += run.mentions
        for node, frame, scope in run.defined:
            self._defined.setdefault(node, (frame, scope))
        if raised_at and not run.is_idle_macro:
            self.result.gaps.append(
                Gap(*raised_at, "the template raises an error here, however it is rendered", False, GapKind.UNRENDERED)
            )

    def finish(self) -> Rendering:
        outputs = [*self._variants, *map(list, self._fragments)]
        outputs += self._unused_blocks(outputs)
        result, layout, count = self.result, Layout(self.text, outputs), len(self._variants)
        result.text, result.expansions = layout.text, layout.expansions
        result.variants = [layout.excerpt(number) for number in range(count)]
        result.fragments = [layout.excerpt(number) for number in range(count, len(outputs))]
        result.directives = [(*layout.span(start, end), text) for start, end, text in result.directives]
        result.foreign_tags = sorted(layout.span(*span) for span in result.foreign_tags)
        result.mentions = [(*layout.span(start, end), table) for start, end, table in dict.fromkeys(result.mentions)]
        spans = (layout.span(claim.start, claim.end) for claim in result.claims)
        result.claims = [replace(claim, start=a, end=b) for claim, (a, b) in zip(result.claims, spans, strict=True)]
        gaps = dict.fromkeys([*result.gaps, *self._faults(outputs)])
        result.gaps = [Gap(*layout.span(gap.start, gap.end), gap.reason, gap.serious, gap.kind) for gap in gaps]
        result.in_callers = [layout.span(*line) for line in self._unchecked_lines()]
        lines: dict[str, set[int]] = defaultdict(set)
        for each in layout.expansions:
            lines[each.path].add(each.line)
        for path in sorted(lines.keys() - {""}):
            self.holes.library.ask("renders", "\0".join([path, *map(str, sorted(lines[path]))]))
        for model in result.models:
            model.start = layout.offset(model.start)
        return result

    def _unchecked_lines(self) -> list[tuple[int, int]]:
        """A disabled model is never built, so nothing in it can go wrong."""
        is_disabled = bool(self.result.models) and all(model.is_disabled for model in self.result.models)
        if not (is_disabled or self._in_callers):
            return []
        starts = memoryview(line_starts(self.text)).cast("I")
        numbers = range(1, len(starts)) if is_disabled else self._in_callers
        return [(starts[n - 1], starts[n] - 1) for n in numbers if n < len(starts)]

    def _unused_blocks(self, outputs: list[list[Piece]]) -> list[list[Piece]]:
        """SQL that a `set` block builds may be run by something that is not seen."""
        if not self._captured:
            return []
        texts: list[str] = list(map(text_of, outputs))
        used = {piece.start for pieces in outputs for piece in pieces}
        unused = []
        # One that holds another comes after it.
        for pieces in map(list, reversed(dict.fromkeys(map(tuple, self._captured)))):
            text = text_of(pieces).strip()
            is_used = any(piece.start in used for piece in pieces if piece.text.strip())
            if text and not is_used and not any(text in other for other in texts):
                unused.append(pieces)
                texts.append(text)
        return unused

    def _faults(self, outputs: list[list[Piece]]) -> Iterator[Gap]:
        """What could not be rendered matters where it is output."""
        faults = self.sandbox.faults
        for number, pieces in enumerate(outputs if faults else ()):
            is_all = number < len(self._variants) and self.holes.is_blank(text_of(pieces))
            for piece in (piece for piece in pieces if HOLE in piece.text):
                for kind, reason in filter(None, map(faults.get, markers_in(piece.text))):
                    is_serious = is_all or kind is GapKind.OVER_LIMIT
                    yield Gap(piece.start, max(piece.end, piece.start + 1), reason, is_serious, kind)


def _needs(doubted: frozenset[str]) -> Weakness:
    is_environment = all(label.startswith("env_var") for label in doubted)
    return Weakness.OTHER_ENVIRONMENT if is_environment else Weakness.OTHER_VARIABLES


def _adding_nothing(runs: dict[int, Dbt], unsure: set[int]) -> Iterator[int]:
    """Yield the numbers of the unsure renderings that have no text which the rest lack."""
    # The lines of macros, and the stretches of the file, that each has.
    contents = {
        number: {(piece.path, piece.line) if piece.path else piece.start for piece in run.output if piece.text.strip()}
        for number, run in runs.items()
    }
    holders = Counter(part for content in contents.values() for part in content)
    for number in sorted(runs, key=lambda number: (not runs[number].has_fallen_through, len(contents[number]))):
        if number in unsure and all(holders[part] > 1 for part in contents[number]):
            holders.subtract(contents[number])
            yield number

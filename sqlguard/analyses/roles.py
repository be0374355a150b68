"""Whether a statement is live code, or lies in a test, in an old upgrade or in a routine that was since replaced."""

from collections.abc import Iterator

from msgspec.structs import replace

from sqlguard.binding.binder import Binder
from sqlguard.catalogue.places import is_same
from sqlguard.model.findings import Doubt
from sqlguard.model.routines import CALLABLE
from sqlguard.model.sources import is_copy

_TEST = Doubt("runs", "it is in a test, which may set up tables of its own or fail on purpose", at_most="note")
_HISTORY = Doubt("runs", "it is in an upgrade script that later versions follow", at_most="note")
_COPY = Doubt("runs", "it is in built code, or in a copy of another project's", at_most="note")
_GENERATED = Doubt("runs", "the file is generated", "mend what it is made from")
_ASIDE = Doubt("runs", "its database project does not build it, so it may be out of use")
_UNDO = Doubt("runs", "it is in an undo script, which may never be run")


def role_doubts(binder: Binder, statements: list[int]) -> Iterator[Doubt]:
    """`statements` are the renderings of one. There are none at a place outside the data statements."""
    member = binder.file.member
    summary = binder.catalogue.index.summary(binder.path)
    if summary.is_test:
        yield _COPY if is_copy(binder.path) else _TEST
    elif binder.facts.hints.is_generated:
        # Generated code repeats the SQL that it was made from. A generated script may be all that runs.
        yield replace(_GENERATED, at_most="note") if summary.is_host else _GENERATED
    elif member and member.role:
        yield _HISTORY if member.role == "history" else _ASIDE
    elif binder.file.undoes or any(binder.facts.is_undo(binder.facts.statements[at].start) for at in statements):
        # A routine is held to today's tables, which are not those that an undo script goes back to.
        yield replace(_UNDO, at_most="note") if any(map(binder.file.is_stored, statements)) else _UNDO
    if statements and binder.file.is_step:
        routine = binder.facts.statements[statements[0]].routine
        if path := binder.memo.ask("", _replaced_in, binder, routine):
            yield Doubt("runs", f"{path} replaces or drops this routine", at_most="note")


def _replaced_in(binder: Binder, number: int) -> str:
    """Return the path of a later migration that defines the same routine again, or drops it."""
    routine, catalogue = binder.facts.routines[number], binder.catalogue
    if routine.kind not in CALLABLE:
        return ""
    for other in catalogue.routines(routine.name):
        is_later = other.file.is_step and catalogue.runs_after(other.file.path, binder.path)
        is_overload = binder.dialect.has_overloads and len(routine.parameters or ()) != len(
            other.routine.parameters or ()
        )
        if is_later and not is_overload and is_same(routine.name, other.routine.name):
            return other.file.path
    later = (path for path in catalogue.index.definers(routine.name) if catalogue.runs_after(path, binder.path))
    files = (catalogue.files[path] for path in later)
    return next((f.path for f in files if f.is_step and routine.name.name.lower() in f.facts.hints.dropped), "")

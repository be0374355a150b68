"""Whether a statement is live code, or lies in a test, in an old upgrade or in a routine that was since replaced."""

from collections.abc import Iterator

from sqlguard.binding.binder import Binder
from sqlguard.catalogue.places import is_same
from sqlguard.model.findings import Doubt
from sqlguard.model.routines import CALLABLE

_TEST = Doubt("runs", "it is in a test, which may set up tables of its own or fail on purpose", at_most="note")
_HISTORY = Doubt("runs", "it is in an upgrade script that later versions follow", at_most="note")
_UNDO = Doubt("runs", "it is in an undo script, which may never be run")


def role_doubts(binder: Binder, statements: list[int]) -> Iterator[Doubt]:
    """`statements` are the renderings of one. There are none at a place outside the data statements."""
    member = binder.file.member
    if binder.catalogue.index.summary(binder.path).is_test:
        yield _TEST
    elif member and member.is_history:
        yield _HISTORY
    elif binder.file.undoes:
        yield _UNDO
    elif statements and binder.file.is_step:
        routine = binder.facts.statements[statements[0]].routine
        if path := binder.memo.ask("", _replaced_in, binder, routine):
            yield Doubt("runs", f"{path} replaces this routine", at_most="note")


def _replaced_in(binder: Binder, number: int) -> str:
    """Return the path of a later migration that defines the same routine again."""
    routine = binder.facts.routines[number]
    for other in binder.catalogue.routines(routine.name) if routine.kind in CALLABLE else ():
        is_later = other.file.is_step and binder.catalogue.runs_after(other.file.path, binder.path)
        is_overload = binder.dialect.has_overloads and len(routine.parameters or ()) != len(
            other.routine.parameters or ()
        )
        if is_later and not is_overload and is_same(routine.name, other.routine.name):
            return other.file.path
    return ""

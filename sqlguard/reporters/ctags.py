"""A tags file in the extended format of ctags. Addresses are line numbers, so an editor runs nothing from it."""

from collections.abc import Callable, Iterable

from sqlguard.questions.schemas import Definition

_HEADER = "!_TAG_FILE_FORMAT\t2\t//\n!_TAG_FILE_SORTED\t1\t//\n!_TAG_PROGRAM_NAME\tsqlguard\t//\n"
# Vim expands these in a file's name, and runs what is between backticks.
_UNSAFE_IN_PATH = frozenset("`$")


def can_tag(definition: Definition) -> bool:
    """The format has no way to quote a tab or a line end that every editor reads."""
    path, names = definition.script_name, (definition.name, definition.full_name)
    is_plain = (path + definition.full_name).isprintable() and _UNSAFE_IN_PATH.isdisjoint(path)
    return is_plain and not any(name.startswith(("!", " ")) for name in names)


def ctags(definitions: Iterable[Definition], show_path: Callable[[str], str]) -> str:
    """Each is listed under its own name and its qualified one, in the byte order that editors search by."""
    lines = {
        f'{name}\t{show_path(each.script_name)}\t{each.line};"\tkind:{each.kind}\n'
        for each in definitions
        for name in (each.name, each.full_name)
    }
    return _HEADER + "".join(sorted(lines))

"""What the project's scripts show of names by using them, with or without DDL."""

from sqlguard.catalogue.catalogue import Catalogue
from sqlguard.catalogue.files import SqlFile
from sqlguard.catalogue.places import is_system
from sqlguard.model.facts import ANY_COLUMN
from sqlguard.model.names import TableName
from sqlguard.model.slips import Likelihood, changed_word, is_plural_pair, likelihood

_SYSTEM_PREFIXES = (
    "sp_",
    "xp_",
    "fn_",
    "sys",
    "spt_",
    "v$",
    "gv$",
    "x$",
    "dba_",
    "cdb_",
    "all_",
    "stl_",
    "stv_",
    "svv_",
)
_SYSTEM_PACKAGES = ("dbms_", "utl_", "apex_")


def may_be_provided(name: TableName) -> bool:
    """Whether the server may supply an object, as its name suggests. It has many that are spelt alike."""
    return (
        is_system(name)
        or name.schema.lower().startswith(_SYSTEM_PACKAGES)
        or name.name.lower().startswith(_SYSTEM_PREFIXES)
    )


def copies_of_slip(catalogue: Catalogue, wrong: str, right: str, path: str, is_close: bool) -> int | None:
    """How many other scripts have a name that may be a slip. None if the project shows it to be a name of its own.

    Scripts are copied with their slips. So where the evidence `is_close`, others that each have the name once count for
    nothing against a spelling that is far more common, or that is more common and in this script too.
    """
    index, typed = catalogue.index, wrong.lower()
    scripts = len(index.scripts_with(typed))
    is_likely = likelihood(wrong, right) == Likelihood.LIKELY
    rivals = index.scripts_with(right.lower())
    if scripts > 1 and not (is_close and is_likely and len(rivals) > (1 if path in rivals else 2) * scripts):
        return None
    # Of two rare names that are only somewhat alike, neither is the slip.
    is_weak = not is_likely or (len(wrong) == len(right) and sorted(typed) != sorted(right.lower()))
    if is_weak and not index.is_settled(right.lower()) and len(rivals) < 2:
        return None
    # `list_date` is no slip for `last_date` where other names have `list` in them.
    word = "" if is_plural_pair(wrong, right) else changed_word(wrong, right)
    return None if word and set(index.names_with(word)) - {typed} else scripts - 1


def may_gain_column(catalogue: Catalogue, file: SqlFile, table: TableName, column: str) -> bool:
    """Whether DDL that was not read may add a column."""
    hints = (column, table.name.lower() + ANY_COLUMN)
    if table.temporary:
        return any(hint in file.facts.hints.made for hint in hints)
    return any(catalogue.index.hinters(hint) or catalogue.listings.may_have(hint) for hint in hints)

"""Find an equality between two kinds of key. A rare join is not enough: something must speak against each column."""

from typing import NamedTuple

from sqlguard.joins.joins import Join
from sqlguard.joins.links import Key
from sqlguard.keys.kinds import JoinedColumn, files
from sqlguard.keys.votes import compares_columns
from sqlguard.model import naming

# Counts of joins or of files.
_FEW, _SEVERAL, _MANY = 3, 4, 8
_NEARLY_ALL = 0.9


class KindMismatch(NamedTuple):
    """The project's joins of `key` show that `stranger` is not its kind."""

    key: JoinedColumn
    stranger: JoinedColumn


def kind_mismatch(join: Join, key: Key) -> KindMismatch | None:
    if key.left.columns[0].lower() == key.right.columns[0].lower() or not compares_columns(key):
        return None
    # What a function or VALUES gives has no kind.
    if any(side.source.is_function for side in key):
        return None
    left, right = JoinedColumn(key.left, key.right), JoinedColumn(key.right, key.left)
    if _are_named_alike(left, right) or key not in join.required_keys:
        return None
    found = [KindMismatch(*pair) for pair in ((left, right), (right, left)) if _is_stranger(join, *pair)]
    return max(found, key=lambda each: len(each.key.expected), default=None)


def _are_named_alike(one: JoinedColumn, other: JoinedColumn) -> bool:
    """Decided from the script alone, so that most joins never ask what the project does."""
    if one.is_instant != other.is_instant:
        return naming.is_named_like_period(one.name) and naming.is_named_like_period(other.name)
    return (
        one.is_instant
        or any(naming.are_akin(a, b) for a in one.all_names for b in other.all_names)
        or one.is_named_after(other)
        or other.is_named_after(one)
    )


def _is_stranger(join: Join, key: JoinedColumn, other: JoinedColumn) -> bool:
    if key.is_instant or not key.others:
        return False
    if other.is_instant or (other.is_flag and not key.is_flag):
        is_key = naming.has_key_word(key.name) or _has_better(key)
        is_period = any(map(naming.is_named_like_period, key.kin))
        return is_key and not is_period and len(key.others) >= max(2, key.repeats)
    if not key.kin.isdisjoint(other.kin) or key.holds_any_key:
        return False
    if _are_unrelated(key, other):
        is_settled = _has_better(key) or key.keeps_to_namesakes
        if (is_settled and _meets_its_namesake_too(join, other, key)) or _always_keep_apart(key, other):
            return True
    if len(key.expected) < max(_FEW, 2 * key.repeats):
        return False
    if naming.is_named_like_attribute(other.name) and not any(map(naming.is_named_like_attribute, key.kin)):
        return True
    return _has_better(key) and _is_of_another_kind(key, other)


def _is_of_another_kind(key: JoinedColumn, other: JoinedColumn) -> bool:
    """Whether `other` does not just hold the key in a second role, beside the column that is usually joined."""
    # A table is joined to itself on two kinds of key to follow a hierarchy or a sequence.
    is_self_join = key.column.table == other.column.table
    if other.keeps_to_namesakes and len(other.expected) >= max(1, 2 * key.repeats) and not is_self_join:
        return True
    if not _are_unrelated(key, other) or len(key.expected) < 4 * key.repeats:
        return False
    has_own_kind = other.keeps_to_namesakes or other.is_own_key or (_has_habit(key) and files(other.usual) >= _SEVERAL)
    if has_own_kind and not is_self_join:
        return True
    if naming.may_be_a_role(other.name, key.name):
        return False
    return _has_habit(key) or (other.is_stored and not other.others and files(key.expected) >= _MANY)


def _has_habit(key: JoinedColumn) -> bool:
    """Whether scripts join it to another column of this very table."""
    return files(key.expected_here) >= _FEW * max(1, key.repeats)


def _has_better(key: JoinedColumn) -> bool:
    """Whether the other table has the column that this one is usually joined to."""
    return 2 * len(key.expected) >= len(key.others) or _has_habit(key)


def _are_unrelated(one: JoinedColumn, other: JoinedColumn) -> bool:
    return not any(naming.share_a_word(a, b) for a in one.all_names for b in other.all_names)


def _always_keep_apart(*columns: JoinedColumn) -> bool:
    """Whether each is joined to its namesakes nearly everywhere else. A parent's key meets other names by rights."""
    return all(
        files(each.namesakes) >= _SEVERAL
        and len(each.namesakes) >= _NEARLY_ALL * len(each.others)
        and not (each.repeats or each.is_own_key)
        for each in columns
    )


def _meets_its_namesake_too(join: Join, column: JoinedColumn, opposite: JoinedColumn) -> bool:
    """As `a.site` is in `a.site = b.site AND a.site = b.patient`."""
    wanted = {(column.source, column.name.lower()), (opposite.source, column.name.lower())}
    return any({(side.source, side.columns[0].lower()) for side in key} == wanted for key in join.required_keys)

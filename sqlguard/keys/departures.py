"""Find the habit that a join breaks. Tables may be related in several ways, so an unusual join is not enough."""

from sqlguard.catalogue.places import is_system
from sqlguard.keys.keys import Habit
from sqlguard.keys.pairings import Pairing
from sqlguard.lineage.origins import Origin
from sqlguard.model import naming

# Part of a composite key is often unique by itself, so it takes more to say that the rest is needed.
_LEAST_FILES_FOR_A_PART, _LEAST_SHARE_FOR_A_PART = 6, 0.85


def broken_habit(pairing: Pairing) -> Habit | None:
    """The usual join of two tables, if this one lacks part of it, or has a wrong column in the place of one of its."""
    usage = pairing.usage
    if not usage.settled or any(habit.pairs <= pairing.used or pairing.follows(habit.pairs) for habit in usage.habits):
        return None
    # A server's catalogue relates its views in many ways, as does a column that is filled from several.
    key = pairing.links[0][0]
    if is_system(pairing.left.table) or any(len({o.column.lower() for o in side.origins}) > 1 for side in key):
        return None
    return next((habit for habit in usage.habits if _lacks_a_part(pairing, habit) or _has_a_slip(pairing, habit)), None)


def _lacks_a_part(pairing: Pairing, habit: Habit) -> bool:
    least = max(_LEAST_FILES_FOR_A_PART, _LEAST_SHARE_FOR_A_PART * pairing.usage.files)
    return (
        pairing.used < habit.pairs and habit.files >= least and not pairing.join.has_range and not pairing.is_regrouped
    )


def _has_a_slip(pairing: Pairing, habit: Habit) -> bool:
    for key, *ends in pairing.links:
        used = tuple(end.column.lower() for end in ends)
        if used not in habit.pairs:
            for usual in habit.pairs - pairing.used:
                for side in (0, 1):
                    # A lookup of many lists is narrowed to one, and each list has its own partner.
                    is_narrowed = any(at == key[side].source.index for at, _ in pairing.join.block.fixed)
                    is_kept = used[side] == usual[side] and not is_narrowed
                    if is_kept and _is_slip(pairing, ends[side], ends[1 - side], usual[1 - side]):
                        return True
    return False


def _is_slip(pairing: Pairing, kept: Origin, put: Origin, usual: str) -> bool:
    """Whether `put` is no second way to meet `kept`, which scripts join to the `usual` column of its table."""
    if naming.is_named_like_instant(put.column) != naming.is_named_like_instant(usual):
        return not naming.is_named_like_instant(kept.column) and naming.has_key_word(usual)
    name = naming.key_name(put.column, put.table.name)
    partners = naming.key_name(kept.column, kept.table.name), naming.key_name(usual, put.table.name)
    if _is_own_key(pairing, put) and _is_own_key(pairing, kept):
        return not naming.are_akin(name, partners[0])
    if naming.is_named_after(put.column, kept.table.name) or any(naming.share_a_word(name, p) for p in partners):
        return False
    # A reference has one parent column. A parent's key has as many children as there are roles.
    is_reference = _is_own_key(pairing, put._replace(column=usual)) and not _is_own_key(pairing, kept)
    return is_reference or (naming.is_named_like_attribute(put.column) and not naming.is_named_like_attribute(usual))


def _is_own_key(pairing: Pairing, origin: Origin) -> bool:
    table, column = pairing.definition(origin.table), origin.column.lower()
    if table and table.primary_key:
        return [column] == [each.lower() for each in table.primary_key]
    return naming.is_named_like_surrogate(column) or naming.is_named_like_own_key(column, origin.table.name)

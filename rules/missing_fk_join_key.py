from collections.abc import Iterator

from sqlguard.api import (
    ColumnPairs,
    Finding,
    ForeignKey,
    Join,
    KindMismatch,
    Origin,
    Pairing,
    Related,
    Script,
    Severity,
    broken_habit,
    is_descriptive,
    is_named_after,
    is_named_like_key,
    is_named_like_label,
    is_system,
    is_used_as_key,
    kind_mismatch,
    rule,
)

# A match on more attributes than this is a lookup by all of them.
_MOST_ATTRIBUTES = 2


@rule("missing-fk-join-key", weighed=True)
def missing_fk_join_key(script: Script) -> Iterator[Finding]:
    """Two tables are joined on something other than the key between them.

    Such a join runs without complaint and returns the wrong rows. It is an error when the tables have a
    declared or configured foreign key and the join uses other columns, or part of a composite key.

    With no such key, it is a warning when:

    - 3 or more files, and 75% of those that join the two tables, use another column on one side, and this one
      cannot be a second role of the key; or 6 or more, and 85%, use a further column;
    - it equates two kinds of key. All the project's joins show which columns are one kind, with or without DDL:
      `site_code` is always joined to `site_code`, and here meets `patient_id`, a date or a description;
    - none of its one or two columns is a declared key, is named like one, or joins five pairs of tables. Unless
      both tables declare a primary key, that takes a column that is named like an attribute, such as `surname`.

    These are left alone: any of several valid keys; a key in a second role, such as `arrival_airport_id`; a second
    key that is not declared, but that 3 or more files use to look a row up; two children of one parent key; a
    declared unique key; a lookup by a business key; a key part that WHERE fixes or other joins imply; and a
    self-join that follows a hierarchy.

    ## Bad

    ```sql
    CREATE TABLE patient (patient_id INT PRIMARY KEY);
    CREATE TABLE encounter (encounter_id INT PRIMARY KEY, patient_id INT REFERENCES patient);
    SELECT 1 FROM patient p JOIN encounter e ON e.encounter_id = p.patient_id;
    ```

    ## Good

    ```sql
    CREATE TABLE patient (patient_id INT PRIMARY KEY);
    CREATE TABLE encounter (encounter_id INT PRIMARY KEY, patient_id INT REFERENCES patient);
    SELECT 1 FROM patient p JOIN encounter e ON e.patient_id = p.patient_id;
    ```
    """
    for join in script.joins:
        if not join.keys or join.bad_columns:
            continue
        if finding := _against_pairs(script.pairings(join)) or _against_kinds(join):
            yield finding


def _against_pairs(pairings: list[Pairing]) -> Finding | None:
    if not pairings:
        return None
    judged = [pairing for pairing in pairings if pairing.is_plain]
    verdicts = (judge(pairing) for judge in (_against_key, _against_usage) for pairing in judged)
    finding = next(filter(None, verdicts), None) or _against_names(pairings)
    return finding if finding and not any(map(_is_sound, pairings)) else None


def _against_kinds(join: Join) -> Finding | None:
    if join.style != "semi":
        for key in join.keys:
            if mismatch := kind_mismatch(join, key):
                return _kinds_finding(join, mismatch)
    return None


def _kinds_finding(join: Join, mismatch: KindMismatch) -> Finding:
    key, stranger = mismatch
    message = f"{key.source.label}.{key.name} is joined to {stranger.source.label}.{stranger.name}, another kind of key"
    advice, related = "join columns that identify the same thing", []
    usual = key.expected or key.usual
    if usual and (example := key.example(usual)):
        location, partner = example
        message += f"; {len(usual)} of its {len(key.others)} other joins are to {partner}"
        related.append(Related(location, f"{key.name} is joined to {partner}"))
        if key.expected:
            expected = partner if partner.lower() == key.expected_column else key.expected_column
            advice = f"join ON {key.source.alias}.{key.name} = {stranger.source.alias}.{expected}"
    ends = sorted(f"{each.source.identity}.{each.name.lower()}" for each in mismatch)
    return Finding(join.location, message, f"kinds: {' = '.join(ends)}", advice, "warning", tuple(related))


def _is_sound(pairing: Pairing) -> bool:
    stated = [pairs for _, pairs in pairing.stated_keys]
    if pairing.left.table.may_be(pairing.right.table) or any(map(pairing.follows, stated)):
        return True
    if any(pairs & pairing.used for pairs in stated):
        return any(_part_is_enough(pairing, key, pairs & pairing.used) for key, pairs in pairing.stated_keys)
    return pairing.shares_a_parent or _uses_unique_key(pairing, stated) or _is_an_undeclared_key(pairing)


def _part_is_enough(pairing: Pairing, key: ForeignKey, part: ColumnPairs) -> bool:
    """A composite key may hold more columns than it takes to pick one parent row."""
    side = int(key.table.may_be(pairing.left.table))
    parent = pairing.definition((pairing.left, pairing.right)[side].table)
    return any(unique.column_set <= {pair[side] for pair in part} for unique in (parent.unique_keys if parent else ()))


def _uses_unique_key(pairing: Pairing, stated: list[ColumnPairs]) -> bool:
    """A second unique key, or a primary key that the other side's column is named for."""
    for side, origin in enumerate((pairing.left, pairing.right)):
        columns, others = ({pair[end] for pair in pairing.used} for end in (side, 1 - side))
        referenced = [{pair[side] for pair in pairs} for pairs in stated]
        table = pairing.definition(origin.table)
        is_named_for = any(
            is_named_after(other, origin.table.name) and not is_descriptive(other) and is_named_like_key(other)
            for other in others
        )
        if table:
            for key in table.unique_keys:
                is_alternative = not key.primary and key.column_set not in referenced
                is_same_name = columns == others and not stated and columns != {"id"}
                if key.column_set <= columns and (is_alternative or is_named_for or is_same_name):
                    return True
    return False


def _is_an_undeclared_key(pairing: Pairing) -> bool:
    """Several files look one table's row up by columns of the other, such as `manager_id`, that refer to no third."""
    origins = pairing.left, pairing.right
    for side, parent in enumerate(origins):
        table, child = pairing.definition(parent.table), origins[1 - side].table
        columns, referring = ({pair[end] for pair in pairing.used} for end in (side, 1 - side))
        if table and any(key.column_set <= columns for key in table.unique_keys):
            own = pairing.definition(child)
            taken = [key.column_set for key in (own.unique_keys if own else ())]
            taken += [frozenset(column for column, _ in key.pairs) for key in pairing.foreign_keys(child)]
            if referring not in taken:
                return pairing.keys.is_common(pairing.left.table, pairing.right.table, pairing.used)
    return False


def _claims_a_relationship(pairing: Pairing) -> bool:
    """Totals are joined on what they are grouped by, and `city IN (SELECT city ...)` only compares values."""
    same_names = all(a == b for a, b in pairing.used)
    if pairing.join.style == "semi":
        is_named_so = all(is_named_like_key(a) or is_named_like_key(b) for a, b in pairing.used)
        return not same_names and (is_named_so or _compares_declared_keys(pairing))
    return not (pairing.is_regrouped and same_names)


def _compares_declared_keys(pairing: Pairing) -> bool:
    return all(any(_is_declared_key(pairing, origin) for origin in ends) for _, *ends in pairing.links)


def _is_linked_otherwise(pairing: Pairing) -> bool:
    return any(
        is_named_like_key(column) or side.source.is_in_declared_key(column)
        for key in pairing.other_keys
        for side in key
        for column in side.columns
    )


def _is_in_doubt(pairing: Pairing) -> bool:
    """Some script renames or drops a column concerned, and nothing says whether it has run."""
    concerned = pairing.used.union(*(pairs for _, pairs in pairing.stated_keys))
    tables = (pairing.definition(origin.table) for origin in (pairing.left, pairing.right))
    return any(table and pair[side] in table.doubtful for side, table in enumerate(tables) for pair in concerned)


def _against_key(pairing: Pairing) -> Finding | None:
    used = pairing.used
    if not pairing.stated_keys or any(pairs <= used for _, pairs in pairing.stated_keys):
        return None
    if not _claims_a_relationship(pairing) or _is_in_doubt(pairing):
        return None
    key, pairs = max(
        pairing.stated_keys,
        key=lambda entry: (len(entry[1] & used), sum(a == c or b == d for a, b in entry[1] for c, d in used)),
    )
    if not pairs & used and (_is_linked_otherwise(pairing) or pairing.uses_business_key):
        return None
    how = "only part of their foreign key" if pairs & used else "not on their foreign key"
    # Another equality may be the real link, and IN may only compare values. What the names suggest proves neither.
    may_be_meant = pairing.other_keys and not pairs & used
    may_be_meant = may_be_meant or (pairing.join.style == "semi" and not _compares_declared_keys(pairing))
    return _finding(
        pairing, how, "warning" if may_be_meant else "error", pairs, Related(key.location, f"key {key.evidence}")
    )


def _against_usage(pairing: Pairing) -> Finding | None:
    if pairing.stated_keys or pairing.is_in_migration or pairing.join.style == "semi":
        return None
    habit, usage = broken_habit(pairing), pairing.usage
    if not habit or _is_linked_otherwise(pairing):
        return None
    example = Related(pairing.keys.example(habit), "the usual join is")
    return _finding(
        pairing, f"unlike {habit.files} of the {usage.files} files that join them", "warning", habit.pairs, example
    )


def _against_names(pairings: list[Pairing]) -> Finding | None:
    join = pairings[0].join
    names = [column for key in join.keys for side in key for column in side.columns]
    if join.style == "semi" or len(join.keys) > _MOST_ATTRIBUTES or any(map(_may_be_a_key, pairings)):
        return None
    if any(is_named_like_key(name) or is_named_like_label(name) for name in names):
        return None
    for pairing in pairings:
        tables = [pairing.definition(origin.table) for origin in (pairing.left, pairing.right)]
        has_better = all(table and table.primary_key for table in tables)
        is_suspect = has_better or any(is_descriptive(a) and is_descriptive(b) for a, b in pairing.used)
        if is_suspect and not any(is_used_as_key(side) for key in join.keys for side in key if side.columns):
            return _finding(pairing, "which is not a key and is not named like one", "warning", None)
    return None


def _may_be_a_key(pairing: Pairing) -> bool:
    tables = pairing.left.table, pairing.right.table
    if pairing.stated_keys or not pairing.is_plain or pairing.is_regrouped or any(map(is_system, tables)):
        return True
    return any(
        is_named_like_key(origin.column)
        or _is_declared_key(pairing, origin)
        or any(is_named_after(origin.column, table.name) for table in tables)
        for _, *ends in pairing.links
        for origin in ends
    ) or any(pairing.follows(habit.pairs) for habit in pairing.usage.habits)


def _is_declared_key(pairing: Pairing, origin: Origin) -> bool:
    table = pairing.definition(origin.table)
    keyed = [key.columns for key in (table.unique_keys if table else ())]
    keyed += [key.columns for key in pairing.foreign_keys(origin.table)]
    return any(origin.column.lower() == column.lower() for columns in keyed for column in columns)


def _finding(
    pairing: Pairing, complaint: str, severity: Severity, expected: ColumnPairs | None, *evidence: Related
) -> Finding:
    left, right = pairing.left, pairing.right
    used = dict.fromkeys(
        b.column if a.column.lower() == b.column.lower() else f"{b.column} = {a.column}" for _, a, b in pairing.links
    )
    clause = expected and pairing.on_clause(expected)
    ends = {" = ".join(sorted(o.identity for o in ends)) for _, *ends in pairing.links}
    return Finding(
        pairing.join.location,
        f"{right.table} is joined to {left.table} on {', '.join(used)}, {complaint}"
        + (f"; expected {clause}" if clause else ""),
        ", ".join(sorted(ends)),
        f"join {clause}" if clause else "join on an identifier, or declare the column unique",
        severity,
        (*evidence, *left.via, *right.via),
    )

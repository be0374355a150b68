from collections.abc import Iterator

from sqlguard.api import (
    ColumnPairs,
    Doubt,
    Finding,
    ForeignKey,
    Join,
    Key,
    KindMismatch,
    Origin,
    Pairing,
    Related,
    Script,
    is_named_like_attribute,
    is_named_like_key,
    is_system,
    joined_tables,
    kind_mismatch,
    name_one_key,
    rule,
    type_family,
)

# Part of a composite key is often unique by itself, so it takes this much to say that the rest is needed.
_LEAST_FILES, _LEAST_SHARE = 6, 0.85
# A column that joins this many tables is a key, whatever its name.
_TABLES_OF_A_KEY = 4


@rule("missing-fk-join-key", weighed=True)
def missing_fk_join_key(script: Script) -> Iterator[Finding]:
    """Two tables are joined on something other than the key between them.

    Such a join runs without complaint and returns the wrong rows. It is an error when the declared and configured keys
    prove that:

    - it equates two different keys, such as `encounter_id` and `patient_id`, where a table has the right one too;
    - it uses part of a composite foreign key and nothing else, so that rows repeat.

    It is a warning when:

    - it puts another column in the place of one end of a foreign key;
    - it equates two kinds of key. All the project's joins show which columns are one kind, with or without DDL:
      `site_code` is always joined to `site_code`, and here meets `patient_id` or a date;
    - it lacks a column that 6 or more files, and 85% of those that join the two tables, use;
    - it matches only on an attribute, such as `surname`, that is no key.

    If such a join is meant, the finding gives the line of `foreign-keys` that declares its key. A terminal draws all
    the joins on the same columns as one.

    These are left alone: any of several valid keys; two references to one key; columns that are named as one key, such
    as `arrival_airport_id` and `airport.id`; and a key part that WHERE fixes or other joins imply.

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
        if join.keys and not join.bad_columns and (found := list(_departures(script, join))):
            yield min(found, key=_weakness)


def _weakness(finding: Finding) -> tuple[bool, bool]:
    doubts = [doubt for doubt in finding.doubts if doubt.piece == "fault"]
    return any(doubt.at_most == "note" for doubt in doubts), bool(doubts)


def _departures(script: Script, join: Join) -> Iterator[Finding]:
    """Yield what speaks against a join, the best evidence first: declared keys, other joins, and then names."""
    pairings = script.pairings(join)
    plain = [pairing for pairing in pairings if pairing.is_plain]
    vouched = {key for each in pairings for key, left, right in each.links if _are_one_key(each, left, right)}
    open_keys = [key for key in join.required_keys if key not in vouched]
    for pairing in plain:
        yield from _two_keys(pairing, open_keys)
    for pairing in [] if any(map(_follows_a_key, pairings)) else plain:
        if _overlaps(pairing):
            yield from _cut_short(pairing)
        elif pairing.stated_keys and not vouched:
            yield from _beside_the_key(pairing)
    if join.style == "semi":
        return
    for key in open_keys:
        if mismatch := kind_mismatch(key, join.required_keys):
            yield _two_kinds(join, pairings, mismatch)
    for pairing in plain:
        if pairing.is_regrouped or any(is_system(end.table) for end in pairing.ends):
            continue
        # A migration knew another schema than the scripts of today.
        if not (pairing.stated_keys or script.is_migration):
            yield from _short_of_the_habit(pairing)
        if open_keys and len(join.keys) == len(pairings) == 1:
            yield from _on_an_attribute(pairing, open_keys[0])


def _are_one_key(pairing: Pairing, left: Origin, right: Origin) -> bool:
    """Whether two columns are the same, one refers to the other, or both refer to a third."""
    return not pairing.referenced(left).isdisjoint(pairing.referenced(right))


def _are_named_as_one(pairing: Pairing, left: Origin, right: Origin) -> bool:
    """A name says nothing for a column that is declared to refer to another column of the other table."""
    for key, _ in pairing.stated_keys:
        if any(key.table.may_be(end.table) and end.column.lower() in dict(key.pairs) for end in (left, right)):
            return False
    return name_one_key((left.column, left.table.name), (right.column, right.table.name))


def _is_unique(pairing: Pairing, origin: Origin, columns: set[str]) -> bool:
    table = pairing.definition(origin.table)
    return bool(table and any(key.column_set <= columns for key in table.unique_keys))


def _parent_side(pairing: Pairing, key: ForeignKey, pairs: ColumnPairs) -> int:
    return int(key.table.may_be(pairing.left.table) and pairs == key.pairs)


def _overlaps(pairing: Pairing) -> list[tuple[ForeignKey, ColumnPairs]]:
    return [(key, pairs) for key, pairs in pairing.stated_keys if pairs & pairing.used]


def _follows_a_key(pairing: Pairing) -> bool:
    """A composite key may hold more columns than it takes to pick one parent row."""
    if pairing.left.table.may_be(pairing.right.table) or any(pairing.follows(each) for _, each in pairing.stated_keys):
        return True
    for key, pairs in _overlaps(pairing):
        side = _parent_side(pairing, key, pairs)
        if _is_unique(pairing, pairing.ends[side], {pair[side] for pair in pairs & pairing.used}):
            return True
    return False


def _key_columns(pairing: Pairing, origin: Origin) -> dict[str, Related]:
    """Return the columns of a table that are declared to identify something: its primary key, and its references."""
    table = pairing.definition(origin.table)
    keys = pairing.foreign_keys(origin.table)
    found = {column: Related(key.location, f"key {key.evidence}") for key in keys for column, _ in sorted(key.pairs)}
    for key in table.unique_keys if table else ():
        if key.primary and len(key.columns) == 1:
            found.setdefault(key.columns[0].lower(), Related(key.location, "key declared"))
    return found


def _two_keys(pairing: Pairing, open_keys: list[Key]) -> Iterator[Finding]:
    """Two keys are surely different if the table of one holds the other in a column of its own."""
    keyed, opened = [_key_columns(pairing, end) for end in pairing.ends], set(open_keys)
    for key, *ends in pairing.links:
        if key not in opened:
            continue
        used = [end.column.lower() for end in ends]
        for side, (own, other) in enumerate((ends, ends[::-1])):
            # A reference has one column to refer to, so any other unique column of its parent is another key.
            is_second_key = len(pairing.referenced(other)) > 1 and _is_unique(pairing, own, {used[side]})
            if used[1 - side] not in keyed[1 - side] or not (used[side] in keyed[side] or is_second_key):
                continue
            for column, declared in keyed[side].items():
                if _are_one_key(pairing, own._replace(column=column), other):
                    expected = frozenset([(used[0], column) if side else (column, used[1])])
                    doubts = list(_doubts_of_two_keys(pairing, key, own, other))
                    yield _finding(pairing, "which are two different keys", doubts, expected, declared)


def _doubts_of_two_keys(pairing: Pairing, key: Key, own: Origin, other: Origin) -> Iterator[Doubt]:
    if _are_named_as_one(pairing, own, other):
        yield Doubt("fault", "their names say that they are one key", at_most="note")
    if pairing.join.kind == "ANTI JOIN":
        yield Doubt("fault", "it may test that the two keys never clash")
    if any(len(side.origins) > 1 for side in key):
        yield Doubt("fault", "a side has rows from several tables, which may not all be meant to match")


def _cut_short(pairing: Pairing) -> Iterator[Finding]:
    key, pairs = max(_overlaps(pairing), key=lambda each: len(each[1] & pairing.used))
    side = _parent_side(pairing, key, pairs)
    # Totals are joined on what they are grouped by.
    if not (pairing.is_regrouped and pairing.used < pairs):
        doubts = list(_doubts_of_a_part(pairing, pairs, side))
        declared = Related(key.location, f"key {key.evidence}")
        yield _finding(pairing, "only part of their foreign key", doubts, pairs, declared)


def _doubts_of_a_part(pairing: Pairing, pairs: ColumnPairs, side: int) -> Iterator[Doubt]:
    """Yield the reasons why part of a key may repeat no rows, or may be meant to."""
    join, part, parent = pairing.join, pairs & pairing.used, pairing.definition(pairing.ends[side].table)
    if pairing.used - pairs or pairing.other_keys or join.has_range:
        is_slip = _keeps_one_end(pairing.used - pairs, pairs - part)
        yield Doubt("fault", "its other tests may do the rest", at_most="warning" if is_slip else "note")
    if join.style == "semi":
        yield Doubt("fault", "a subquery repeats no rows")
    columns = [parent.columns.get(pair[side]) for pair in part] if parent else []
    if any(each and (each.generation not in ("", "computed") or type_family(each.type) == "uuid") for each in columns):
        yield Doubt("fault", "the server generates that part, so it may be unique", "declare it so", "note")
    references = {pair[1 - side] for pair in part}
    if any(references == {a for a, _ in key.pairs} for key in pairing.foreign_keys(pairing.ends[1 - side].table)):
        yield Doubt("fault", "that part is a whole key to another table, whose children may be meant to meet")


def _keeps_one_end(used: ColumnPairs, key: ColumnPairs) -> bool:
    return any(a == c or b == d for a, b in used for c, d in key)


def _beside_the_key(pairing: Pairing) -> Iterator[Finding]:
    """A join that uses neither end of a key is another relationship. One that uses one end is more likely a slip."""
    key, pairs = max(pairing.stated_keys, key=lambda each: _keeps_one_end(pairing.used, each[1]))
    is_slip = _keeps_one_end(pairing.used, pairs)
    is_named_so = [_are_named_as_one(pairing, left, right) for _, left, right in pairing.links]
    side = _parent_side(pairing, key, pairs)
    picks_one_parent = _is_unique(pairing, pairing.ends[side], {pair[side] for pair in pairing.used})
    is_another = any(is_named_so) or pairing.join.style == "semi" or pairing.other_keys or picks_one_parent
    if not all(is_named_so) and (is_slip or not is_another):
        doubt, declared = _may_be_meant(pairing, "it may be a second key"), Related(key.location, f"key {key.evidence}")
        yield _finding(pairing, "not on their foreign key", [doubt], pairs, declared)


def _short_of_the_habit(pairing: Pairing) -> Iterator[Finding]:
    usage = pairing.usage
    if pairing.join.has_range or any(pairing.follows(each.pairs) for each in usage.habits):
        return
    for habit in usage.habits:
        if pairing.used < habit.pairs and habit.files >= max(_LEAST_FILES, _LEAST_SHARE * usage.files):
            doubt = _may_be_meant(pairing, "only other joins show the key")
            example = Related(pairing.keys.example(habit), "the usual join is")
            complaint = f"unlike {habit.files} of the {usage.files} files that join them"
            yield _finding(pairing, complaint, [doubt], habit.pairs, example)


def _on_an_attribute(pairing: Pairing, key: Key) -> Iterator[Finding]:
    """The weakest evidence: the one column of a join is named as a fact that two things can share."""
    names = {side.columns[0].lower() for side in key} | {end.column.lower() for end in pairing.ends}
    is_attribute = len(names) == 1 and all(is_named_like_attribute(end.column, end.table.name) for end in pairing.ends)
    is_key = any(side.source.is_in_declared_key(side.columns[0]) for side in key)
    if is_attribute and not is_key and len(joined_tables(key.left)) < _TABLES_OF_A_KEY:
        doubt = Doubt("fault", "only its name says that two rows can share it", "declare it unique")
        yield _finding(pairing, "which is not a key and is not named like one", [doubt], None)


def _two_kinds(join: Join, pairings: list[Pairing], mismatch: KindMismatch) -> Finding:
    key, stranger = mismatch.key, mismatch.stranger
    names = [f"{side.source.label}.{side.columns[0]}" for side in (key, stranger)]
    subject = "kinds: " + " = ".join(sorted(f"{s.source.identity}.{s.columns[0].lower()}" for s in (key, stranger)))
    doubt = Doubt("fault", "only other joins show what the columns hold")
    links = [(each, link) for each in pairings for link in each.links if key in link[0] and stranger in link[0]]
    if len(links) == 1:
        [(whole, link)] = links
        pairing = Pairing(whole.keys, join, link[1], link[2], [link])
        doubt = _may_be_meant(pairing, doubt.what)
        # Baselines know a column that is no key, in the place of two tables' usual one, by the whole join.
        if not is_named_like_key(stranger.columns[0]) and whole.usage.settled:
            subject = _subject(whole)
    clause = f"{key.source.alias}.{key.columns[0]} = {stranger.source.alias}.{mismatch.better}"
    return Finding(
        join.location,
        f"{' is joined to '.join(names)}, another kind of key; "
        f"{mismatch.usual} of its {mismatch.others} other joins are to {mismatch.partner}",
        subject,
        f"join ON {clause}" if mismatch.better else "join columns that identify the same thing",
        related=(Related(mismatch.example, f"{key.columns[0]} is joined to {mismatch.partner}"),),
        topic=" = ".join(sorted(side.columns[0].lower() for side in (key, stranger))),
        doubts=(doubt,),
    )


def _may_be_meant(pairing: Pairing, what: str) -> Doubt:
    line = pairing.declaration and f'if it is meant, declare it: foreign-keys = ["{pairing.declaration}"]'
    return Doubt("fault", what, line)


def _subject(pairing: Pairing) -> str:
    return ", ".join(sorted({" = ".join(sorted(end.identity for end in ends)) for _, *ends in pairing.links}))


def _finding(
    pairing: Pairing, complaint: str, doubts: list[Doubt], expected: ColumnPairs | None, *evidence: Related
) -> Finding:
    left, right = pairing.ends
    used = dict.fromkeys(
        b.column if a.column.lower() == b.column.lower() else f"{b.column} = {a.column}" for _, a, b in pairing.links
    )
    clause = expected and pairing.on_clause(expected)
    return Finding(
        pairing.join.location,
        f"{right.table} is joined to {left.table} on {', '.join(used)}, {complaint}"
        + (f"; expected {clause}" if clause else ""),
        _subject(pairing),
        f"join {clause}" if clause else "join on an identifier",
        related=(*evidence, *left.via, *right.via),
        topic=pairing.declaration if doubts else "",
        doubts=(*doubts, *pairing.doubts(expected or frozenset())),
    )

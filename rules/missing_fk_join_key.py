from collections.abc import Iterator
from dataclasses import dataclass, field

from sqlguard.api import (
    ColumnPairs,
    Finding,
    ForeignKey,
    Join,
    Key,
    Origin,
    Related,
    Script,
    Table,
    TableName,
    is_named_after,
    is_named_like_key,
    refers_to,
    rule,
)


@rule("missing-fk-join-key")
def missing_fk_join_key(script: Script) -> Iterator[Finding]:
    """Two tables are joined on something other than the key between them.

    Such a join runs without complaint and returns the wrong rows. It is an error when the tables have a
    declared or configured foreign key and the join uses other columns, or part of a composite key. It is a
    warning when the join departs from how 3 or more files, and 75% of those that join the pair, do it; or,
    with no such evidence, when no column in it is a declared key or is named like one.

    These are left alone: any of several valid keys, two children of one parent key, a declared unique key,
    a key part that WHERE fixes or other joins imply, and self-joins.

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
        if not join.traced_keys or join.bad_columns:
            continue
        pairings = _pairings(script, join)
        if any(pairing.is_sound() for pairing in pairings):
            continue
        for judge in (Pairing.against_stated_key, Pairing.against_usage, Pairing.against_names):
            if finding := next(filter(None, map(judge, pairings)), None):
                yield finding
                break


def _pairings(script: Script, join: Join) -> list["Pairing"]:
    pairings: dict[tuple[TableName, TableName], Pairing] = {}
    for key, left, right in join.traced_keys:
        pairings.setdefault((left.table, right.table), Pairing(script, join, left, right)).links.append((key, left, right))
    return list(pairings.values())


@dataclass
class Pairing:
    """The part of a join that is between two base tables."""

    script: Script
    join: Join
    left: Origin
    right: Origin
    links: list[tuple[Key, Origin, Origin]] = field(default_factory=list)

    @property
    def used(self) -> ColumnPairs:
        return frozenset((left.column.lower(), right.column.lower()) for _, left, right in self.links)

    @property
    def is_plain(self) -> bool:
        """Whether it compares stored values. A computed key may be right in a way that cannot be seen."""
        return all(left.exact and right.exact for _, left, right in self.links)

    @property
    def is_whole_join(self) -> bool:
        """Whether the join's other equalities, if it has any, cannot be what links the rows."""
        mine = [key for key, _, _ in self.links]
        others = [key for key in self.join.keys if key not in mine]
        return not any(is_named_like_key(column) for key in others for side in key for column in side.columns)

    def table(self, origin: Origin) -> Table | None:
        return self.script.table(origin.table, self.join)

    def foreign_keys(self, origin: Origin) -> list[ForeignKey]:
        return self.script.project.keys.stated(origin.table, self.table(origin))

    def stated_keys(self) -> list[tuple[ForeignKey, ColumnPairs]]:
        """The keys between the tables, each with its columns as left and right."""
        forward = [(k, k.pairs) for k in self.foreign_keys(self.left) if refers_to(k, self.right.table)]
        backward = [k for k in self.foreign_keys(self.right) if refers_to(k, self.left.table)]
        return forward + [(key, frozenset((b, a) for a, b in key.pairs)) for key in backward]

    def follows(self, pairs: ColumnPairs) -> bool:
        """Whether the join uses a key, counting the parts that the rest of the query settles."""
        missing = [(self.left._replace(column=a), self.right._replace(column=b)) for a, b in pairs - self.used]
        return all(self.join.holds_equal(*ends, or_fixed=bool(pairs & self.used)) for ends in missing)

    def is_sound(self) -> bool:
        if self.left.table.may_be(self.right.table):
            return True
        stated = self.stated_keys()
        if any(self.follows(pairs) for _, pairs in stated):
            return True
        is_partial = any(pairs & self.used for _, pairs in stated)
        return not is_partial and (self._shares_a_parent() or self._uses_unique_key(stated))

    def _shares_a_parent(self) -> bool:
        left, right = (self._ancestors(origin) for origin in (self.left, self.right))
        return any(left(a) & right(b) for a, b in self.used)

    def _ancestors(self, origin: Origin):
        def of(column: str) -> set[tuple[str, str]]:
            found: set[tuple[str, str]] = set()
            pending = [origin._replace(column=column)]
            while pending:
                current = pending.pop()
                if (current.table.name.lower(), current.column) not in found:
                    found.add((current.table.name.lower(), current.column))
                    for key in self.foreign_keys(current):
                        pending += [current._replace(table=key.ref_table, column=b) for a, b in key.pairs if a == current.column]
            return found

        return of

    def _uses_unique_key(self, stated: list[tuple[ForeignKey, ColumnPairs]]) -> bool:
        """A second unique key, or a primary key that the other side's column is named for."""
        for side, origin in enumerate((self.left, self.right)):
            columns, others = {pair[side] for pair in self.used}, {pair[1 - side] for pair in self.used}
            referenced = [{pair[side] for pair in pairs} for _, pairs in stated]
            table = self.table(origin)
            for key in table.unique_keys if table else ():
                is_alternative = not key.primary and key.column_set not in referenced
                is_named_for = any(is_named_after(other, origin.table.name) for other in others)
                if key.column_set <= columns and (is_alternative or is_named_for):
                    return True
        return False

    def _is_rollup(self) -> bool:
        """Totals by month are joined on the month, whatever keys their rows had."""
        return any(left.regrouped or right.regrouped for _, left, right in self.links) and all(a == b for a, b in self.used)

    def against_stated_key(self) -> Finding | None:
        stated = self.stated_keys()
        if not stated or not self.is_plain or self._is_rollup():
            return None
        key, pairs = max(stated, key=lambda entry: (len(entry[1] & self.used), self._shared_columns(entry[1])))
        is_partial = bool(pairs & self.used)
        if not is_partial and (not self.is_whole_join or self._is_mere_filter()):
            return None
        how = "only part of their foreign key" if is_partial else "not on their foreign key"
        evidence = (Related(key.location, f"key {key.evidence}"),)
        return self._finding(f", {how}", pairs, evidence, certain=True)

    def _shared_columns(self, pairs: ColumnPairs) -> int:
        return sum(a == c or b == d for a, b in pairs for c, d in self.used)

    def _is_mere_filter(self) -> bool:
        """`WHERE city IN (SELECT city ...)` compares values, and claims no relationship."""
        return self.join.style == "semi" and all(a == b or not is_named_like_key(a + "_" + b) for a, b in self.used)

    def against_usage(self) -> Finding | None:
        if not self.is_plain or self._is_rollup() or self._is_mere_filter() or self.script.is_migration:
            return None
        keys = self.script.project.keys
        usage = keys.usage(self.left.table, self.right.table)
        if not usage.settled or self.stated_keys() or any(self.follows(habit.pairs) for habit in usage.habits):
            return None
        habit = usage.habits[0]
        if not self.is_whole_join:
            return None
        evidence = (Related(keys.example(habit), "the usual join is"),)
        return self._finding(f", unlike {habit.files} of the {usage.files} files that join them", habit.pairs, evidence)

    def against_names(self) -> Finding | None:
        join = self.join
        if join.style == "semi" or not self.is_plain or self.stated_keys():
            return None
        if any(self.follows(habit.pairs) for habit in self.script.project.keys.usage(self.left.table, self.right.table).habits):
            return None
        written = [column for key in join.keys for side in key for column in side.columns]
        origins = [origin for _, *ends in join.traced_keys for origin in ends]
        if any(map(is_named_like_key, (*written, *(origin.column for origin in origins)))):
            return None
        if any(origin.regrouped or self._is_declared_key(origin) for origin in origins):
            return None
        if any(is_named_after(o.column, t.table.name) for o in origins for t in origins):
            return None
        return self._finding(", which is not a key and is not named like one", None, ())

    def _is_declared_key(self, origin: Origin) -> bool:
        table = self.table(origin)
        keys = [*(table.unique_keys if table else ()), *self.foreign_keys(origin)]
        return any(origin.column.lower() in map(str.lower, key.columns) for key in keys)

    def _finding(self, complaint: str, expected: ColumnPairs | None, evidence: tuple[Related, ...], certain: bool = False) -> Finding:
        key = self.links[0][0]
        used = ", ".join(dict.fromkeys(l.column if l.column.lower() == r.column.lower() else f"{l.column} = {r.column}" for _, l, r in self.links))
        advice = "join on an identifier, or declare the column unique"
        if expected:
            # Through a CTE or temp table, the alias may not have the base table's column.
            left, right = (side.source.alias if side.source.table == origin.table else str(origin.table) for side, origin in zip(key, (self.left, self.right), strict=True))
            advice = "join ON " + " AND ".join(f"{left}.{a} = {right}.{b}" for a, b in sorted(expected))
        ends = sorted(" = ".join(sorted((f"{self.left.table.key}.{a}", f"{self.right.table.key}.{b}"))) for a, b in self.used)
        return Finding(
            self.join.location,
            f"{self.right.table} is joined to {self.left.table} on {used}{complaint}" + (f"; expected {advice.removeprefix('join ')}" if expected else ""),
            ", ".join(ends),
            advice,
            "error" if certain else "warning",
            (*evidence, *self.left.via, *self.right.via),
        )

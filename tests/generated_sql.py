"""Seeded scripts over a small schema, each also with one everyday mistake.

Every column is an integer and every table is empty, so a server can object only to a name, a count or a grouping.
"""

import itertools
import random
from typing import NamedTuple

TABLES = {
    "ward": ("ward_id", "beds", "storey"),
    "stay": ("stay_id", "ward_id", "person_id", "nights", "price"),
    "person": ("person_id", "born", "height"),
    "charge": ("charge_id", "stay_id", "amount", "price"),
}
VIEWS = {"long_stay": ("stay_id", "person_id", "weeks")}
COLUMNS = sorted({column for columns in (TABLES | VIEWS).values() for column in columns})
_ROUTINES = {
    "postgres": [
        "CREATE FUNCTION scaled(base numeric, factor numeric DEFAULT 2) RETURNS int RETURN base * factor",
        "CREATE FUNCTION stays_in(wanted numeric) RETURNS TABLE (stay_id int, nights int) LANGUAGE sql AS 'SELECT 1, 2'",
        "CREATE PROCEDURE tidy(oldest int, batch int, dry_run int DEFAULT 0) LANGUAGE sql AS 'SELECT 1'",
    ],
    "mysql": [
        "CREATE FUNCTION scaled(base int, factor int) RETURNS int DETERMINISTIC RETURN base * factor",
        "CREATE PROCEDURE tidy(oldest int, batch int) SET @tidied = oldest + batch",
    ],
    "duckdb": [
        "CREATE MACRO scaled(base, factor := 2) AS base * factor",
        "CREATE MACRO stays_in(wanted) AS TABLE SELECT stay_id, nights FROM stay WHERE ward_id = wanted",
    ],
}


def schema(dialect):
    tables = [
        f"CREATE TABLE {name} ({key} int PRIMARY KEY, {', '.join(f'{column} int' for column in others)})"
        for name, (key, *others) in TABLES.items()
    ]
    view = "CREATE VIEW long_stay AS SELECT stay_id, person_id, nights / 7 AS weeks FROM stay"
    return [*tables, view, *_ROUTINES[dialect]]


class Script(NamedTuple):
    statements: list
    # The kind of its mistake. A mistake may happen to leave it valid.
    mistake: str


def scripts(dialect, seed, mutants):
    """A valid script, and then its mutants."""
    original = _Writer(dialect, seed, None)
    yield Script(original.script(), "")
    # By kind first, or nearly all would be wrong columns.
    chance = random.Random(seed)
    kinds = sorted(set(original.chances))
    for kind in chance.sample(kinds, min(mutants, len(kinds))):
        place = chance.choice([at for at, each in enumerate(original.chances) if each == kind])
        yield Script(_Writer(dialect, seed, place).script(), kind)


class _Relation(NamedTuple):
    alias: str
    columns: tuple
    key: str = ""


def _misspelt(name):
    return name[:2] + name[3:] if len(name) > 3 else name + name[-1]


class _Writer:
    """Makes the same choices for the same seed, and takes the chance of a mistake whose number is `mistake`."""

    def __init__(self, dialect, seed, mistake):
        self.dialect, self.mistake, self.chances = dialect, mistake, []
        self.chance, self.numbers = random.Random(seed), itertools.count(1)
        self.tables, self.variables = TABLES | VIEWS, []

    def slip(self, kind, right, *wrong):
        self.chances.append(kind)
        return random.Random(self.mistake).choice(wrong) if len(self.chances) - 1 == self.mistake else right

    def pick(self, *choices):
        return self.chance.choice(choices)

    def maybe(self, odds=0.3):
        return self.chance.random() < odds

    def name(self, prefix):
        return f"{prefix}{next(self.numbers)}"

    def some(self, items, most=3):
        return self.chance.sample(list(items), self.chance.randint(1, min(most, len(items))))

    def listed(self, items, extra="0"):
        """A list whose length matters."""
        return ", ".join(self.slip("count", items, [*items, extra], *([items[:-1]] if items[1:] else [])))

    def column_name(self, name):
        name = self.slip("misspelt column", name, _misspelt(name))
        return self.slip("wrong column", name, *(other for other in COLUMNS if other != name))

    def table_name(self, name):
        return self.slip(
            "wrong table", self.slip("misspelt table", name, _misspelt(name)), *sorted(TABLES.keys() - {name})
        )

    def column(self, scope, relation=None, name=None):
        relation = relation or self.pick(*scope)
        name = name or self.pick(*relation.columns)
        is_bare = sum(name in each.columns for each in scope) == 1 and self.maybe()
        others = [f"{each.alias}." for each in scope if each is not relation]
        qualifier = self.slip("alias", "" if is_bare else f"{relation.alias}.", f"{relation.alias}q.", "", *others)
        return qualifier + self.column_name(name)

    def call(self, routine, names, arguments):
        """`names` has each parameter, and `arguments` a value for those with no default."""
        if self.dialect != "mysql" and self.maybe():
            name = names[len(arguments) - 1]
            arguments = [*arguments[:-1], f"{self.slip('call', name, _misspelt(name))} := {arguments[-1]}"]
        return f"{routine}({', '.join(self.slip('call', arguments, arguments[1:], ['1', '2', *arguments]))})"

    def value(self, scope, depth=1):
        kind = self.chance.randrange(14 if depth else 6)
        if kind == 6:
            return f"({self.column(scope)} + {self.value(scope, depth - 1)})"
        if kind == 7:
            return f"coalesce({self.column(scope)}, 0)"
        if kind == 8:
            return f"CASE WHEN {self.test(scope, 0)} THEN {self.column(scope)} ELSE 0 END"
        if kind == 9 and self.dialect == "mysql":
            # MariaDB counts a function's arguments only once it has a row.
            return f"scaled({self.column(scope)}, 3)"
        if kind == 9:
            return self.call("scaled", ("base", "factor"), [self.column(scope), *["3"] * self.maybe()])
        if kind == 10:
            return self.scalar(scope)
        if kind == 11:
            return f"abs(CAST({self.column(scope)} AS integer))"
        return self.pick(*self.variables) if kind == 12 and self.variables else self.column(scope)

    def correlated(self, outer):
        """A subquery's scope and FROM, and a test that ties it to the query around it."""
        text, inner = self.table()
        scope = [*outer, inner]
        return scope, f"FROM {text} WHERE {self.column(scope, inner)} = {self.column(scope, self.pick(*outer))}"

    def scalar(self, outer):
        scope, rest = self.correlated(outer)
        return f"(SELECT {self.listed([f'max({self.column(scope, scope[-1])})'])} {rest})"

    def test(self, scope, depth=1):
        kind = self.chance.randrange(9 if depth else 4)
        if kind < 4:
            return f"{self.column(scope)} {('> 1', 'IS NULL', 'IN (1, 2)', 'BETWEEN 1 AND 5')[kind]}"
        if kind == 4:
            return f"{self.pick('', 'NOT ')}EXISTS (SELECT 1 {self.correlated(scope)[1]})"
        if kind == 5:
            operands = [self.column(scope) for _ in range(self.pick(1, 1, 2))]
            row = f"({', '.join(operands)})" if operands[1:] else operands[0]
            return f"{row} {self.pick('IN', 'NOT IN', '= ANY')} ({self.select(0, len(operands))[0]})"
        if kind == 6:
            return f"({self.test(scope, 0)} {self.pick('AND', 'OR')} {self.test(scope, depth - 1)})"
        return f"{self.value(scope)} {self.pick('=', '<', '<>')} {self.pick('1', '2')}"

    def table(self):
        name, alias = self.pick(*self.tables), self.name("t")
        columns = self.tables[name]
        return f"{self.table_name(name)} {alias}", _Relation(alias, columns, columns[0] if name in TABLES else "")

    def relation(self, depth, earlier):
        kind, alias = self.chance.randrange(12 if depth else 1), self.name("d")
        if kind in (1, 2):
            text, names = self.query(depth - 1)
            if self.dialect != "mysql" and self.maybe():
                names = tuple(self.name("renamed") for _ in names)
                return f"({text}) {alias} ({self.listed(names, 'spare')})", _Relation(alias, names)
            return f"({text}) {alias}", _Relation(alias, names)
        if kind == 3 and self.dialect != "mysql":
            rows = f"VALUES ({self.listed(['1', '2'])}), ({self.listed(['3', '4'])})"
            return f"({rows}) {alias} (lowest, highest)", _Relation(alias, ("lowest", "highest"))
        if kind == 4 and self.dialect != "mysql":
            return f"{self.call('stays_in', ('wanted',), ['1'])} {alias}", _Relation(alias, ("stay_id", "nights"))
        if kind == 5 and self.dialect != "mysql" and earlier:
            scope, rest = self.correlated(earlier)
            item = self.column(scope, scope[-1])
            return f"LATERAL (SELECT {item} AS nearest {rest}) {alias}", _Relation(alias, ("nearest",))
        return self.table()

    def source(self, depth):
        text, first = self.relation(depth, [])
        scope = [first]
        for _ in range(self.pick(0, 0, 1, 1, 2)):
            joined, relation = self.relation(depth, scope)
            earlier, scope = self.pick(*scope), [*scope, relation]
            shared = [name for name in relation.columns if name in first.columns]
            text += f" {self.pick('JOIN', 'LEFT JOIN')} {joined}"
            if len(scope) == 2 and shared and self.maybe():
                text += f" USING ({self.column_name(shared[0])})"
            else:
                text += f" ON {self.column(scope, relation)} = {self.column(scope, earlier)}"
        return f"FROM {text}" + (f" WHERE {self.test(scope, depth)}" if self.maybe(0.6) else ""), scope

    def aggregate(self, scope):
        function = self.pick("sum", "max", "min", "count")
        return f"{self.slip('grouping', function, 'abs')}({self.value(scope, 0)})"

    def grouped(self, scope, width):
        """A select list, and the clauses after WHERE."""
        relation = self.pick(*scope)
        if self.dialect == "postgres" and relation.key and self.maybe():
            keys = [self.slip("grouping", *(f"{relation.alias}.{name}" for name in relation.columns))]
            plain = [self.column(scope, relation)]
        else:
            plain = [self.column(scope) + self.pick("", "", "", " + 1") for _ in range(self.pick(0, 1, 1, 2))]
            by_position = len(plain) <= width and self.maybe()
            keys = [str(at + 1) for at in range(len(plain))] if by_position else plain
            keys = self.slip("grouping", keys, keys[1:])
        items = [*plain, *(self.aggregate(scope) for _ in range(width))][:width]
        if plain and width > len(plain) and self.maybe():
            items[-1] = f"sum({self.aggregate(scope)}) OVER (ORDER BY {plain[0]})"
        is_rollup = self.dialect != "mysql" and self.maybe(0.15) and keys == plain
        rest = f" GROUP BY {'ROLLUP ({})'.format(', '.join(keys)) if is_rollup else ', '.join(keys)}" if keys else ""
        return items, rest + (f" HAVING {self.aggregate(scope)} > 1" if self.maybe() else "")

    def select(self, depth, width=None, into=""):
        """With a `width`, something around it counts its columns."""
        source, scope = self.source(depth)
        fitting = [each for each in scope if width in (None, len(each.columns))]
        if fitting and self.maybe(0.2):
            relation = self.pick(*fitting)
            star = "*" if len(scope) == 1 else f"{self.slip('alias', relation.alias, relation.alias + 'q')}.*"
            return f"SELECT {self.listed([star]) if width else star}{into} {source}", relation.columns
        count, rest = width or self.pick(1, 2, 3), ""
        if self.maybe(0.4):
            items, rest = self.grouped(scope, count)
        else:
            items = [self.value(scope, depth) for _ in range(count)]
            if self.maybe(0.15):
                items[0] = f"rank() OVER (PARTITION BY {self.column(scope)} ORDER BY {self.column(scope)})"
        names = tuple(self.name("figure") for _ in items)
        items = [f"{item} AS {name}" for item, name in zip(items, names, strict=True)]
        return f"SELECT {self.listed(items, '0 AS spare') if width else ', '.join(items)}{into} {source}{rest}", names

    def query(self, depth, width=None):
        kind = self.chance.randrange(8)
        if kind == 0:
            width = width or self.pick(1, 2, 3)
            (text, names), (other, _) = self.select(depth, width), self.select(0, width)
            text += f" {self.pick('UNION', 'UNION ALL', 'EXCEPT', 'INTERSECT')} {other}"
        elif kind == 1 and depth:
            (body, columns), cte, before = self.query(depth - 1), self.name("common"), self.tables
            head = cte
            if self.maybe():
                columns = tuple(self.name("named") for _ in columns)
                head += f" ({self.listed(columns, 'spare')})"
            # MariaDB does not look into a CTE that nothing reads.
            self.tables = {cte: columns}
            text, names = self.select(0, width)
            text, self.tables = f"WITH {head} AS ({body}) {text}", before
        else:
            text, names = self.select(depth, width)
        return text + (f" ORDER BY {self.column_name(self.pick(*names))}" if self.maybe(0.2) else ""), names

    def target(self):
        name, alias = self.pick(*TABLES), self.name("w")
        return self.table_name(name), _Relation(alias, TABLES[name])

    def assignments(self, target, scope, qualifier=""):
        columns = self.some(target.columns[1:])
        return ", ".join(f"{qualifier}{self.column_name(name)} = {self.value(scope)}" for name in columns)

    def insert(self, may_return):
        table, target = self.target()
        key, *others = target.columns
        columns, head = list(target.columns), table
        if self.maybe(0.7):
            columns = [key, *self.some(others)]
            head += f" ({self.listed([self.column_name(name) for name in columns], others[-1])})"
        if self.maybe(0.6):
            return f"INSERT INTO {head} {self.query(1, len(columns))[0]}"
        rows = (f"({self.listed([str(next(self.numbers)) for _ in columns])})" for _ in range(self.pick(1, 2)))
        text = f"INSERT INTO {head} VALUES {', '.join(rows)}"
        if self.maybe():
            assigned, given = self.column_name(others[0]), self.column_name(others[0])
            if self.dialect == "mysql":
                return f"{text} ON DUPLICATE KEY UPDATE {assigned} = VALUES({given})"
            return f"{text} ON CONFLICT ({self.column_name(key)}) DO UPDATE SET {assigned} = excluded.{given}"
        return text + (f" RETURNING {self.column_name(key)}" if may_return and self.maybe() else "")

    def update(self):
        table, target = self.target()
        head = f"UPDATE {table} {target.alias}"
        if self.maybe(0.6):
            return f"{head} SET {self.assignments(target, [target])} WHERE {self.test([target])}"
        text, other = self.table()
        scope = [target, other]
        link = f"{self.column(scope, target)} = {self.column(scope, other)}"
        if self.dialect == "mysql":
            return f"{head} JOIN {text} ON {link} SET {self.assignments(target, scope, f'{target.alias}.')}"
        return f"{head} SET {self.assignments(target, scope)} FROM {text} WHERE {link}"

    def delete(self):
        name = self.pick(*TABLES)
        return f"DELETE FROM {self.table_name(name)} WHERE {self.test([_Relation(name, TABLES[name])])}"

    def merge(self):
        (table, target), (text, other) = self.target(), self.table()
        scope, columns = [target, other], self.some(target.columns)
        return (
            f"MERGE INTO {table} {target.alias} USING {text} "
            f"ON {self.column(scope, target)} = {self.column(scope, other)} "
            f"WHEN MATCHED AND {self.test(scope, 0)} THEN UPDATE SET {self.assignments(target, scope)} "
            f"WHEN NOT MATCHED THEN INSERT ({', '.join(map(self.column_name, columns))}) "
            f"VALUES ({self.listed([self.column(scope, other) for _ in columns])})"
        )

    def write(self, may_return=False):
        kinds = [lambda: self.insert(may_return)] * 2 + [self.update, self.delete]
        return self.pick(*kinds, *[self.merge] * (self.dialect != "mysql"))()

    def stored(self):
        """A view or temp table, and a query of it."""
        (text, names), name = self.query(1), self.name("kept")
        head = f"{self.pick('VIEW', 'TEMPORARY TABLE')} {name}"
        if head.startswith("VIEW") and self.maybe():
            names = tuple(self.name("shown") for _ in names)
            head += f" ({self.listed(names, 'spare')})"
        relation = _Relation(self.name("t"), names)
        use = f"SELECT {self.value([relation])} FROM {self.table_name(name)} {relation.alias}"
        return [f"CREATE {head} AS {text}", f"{use} WHERE {self.test([relation])}"]

    def step(self):
        """A statement of a routine."""
        kind, variables = self.chance.randrange(6), self.some(self.variables[1:])
        if kind == 0:
            return self.select(1, len(variables), f" INTO {', '.join(variables)}")[0]
        if kind == 1:
            return f"CALL {self.call('tidy', ('oldest', 'batch'), [self.pick(*self.variables), '2'])}"
        if kind == 2:
            assigned = "SET total =" if self.dialect == "mysql" else "total :="
            return f"{assigned} {self.call('scaled', ('base', 'factor'), ['given', '2'])}"
        if kind == 3:
            return f"IF NOT EXISTS ({self.select(0)[0]}) OR given > 0 THEN {self.write()}; END IF"
        if kind == 4 and self.dialect == "postgres":
            text, names = self.query(1)
            field = self.column_name(self.pick(*names))
            return f"FOR item IN {text} LOOP DELETE FROM ward WHERE beds = item.{field}; END LOOP"
        return self.write()

    def routine(self):
        self.variables = ["given", "total", "lowest_yet"]
        body = "".join(f"{self.step()};\n" for _ in range(self.pick(1, 2)))
        if self.dialect == "mysql":
            return [f"CREATE PROCEDURE work(given int) BEGIN DECLARE total, lowest_yet int;\n{body}END", "CALL work(1)"]
        head = "CREATE PROCEDURE work(given int) LANGUAGE plpgsql AS $$ DECLARE total int; lowest_yet int; item record;"
        return [f"{head}\nBEGIN\n{body}END $$"]

    def script(self):
        kind = self.chance.randrange(10)
        if kind < 2 and self.dialect != "duckdb":
            return self.routine()
        if kind < 4:
            return self.stored()
        return [self.write(may_return=True) if kind < 7 else self.query(2)[0]]

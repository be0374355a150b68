"""`columns`, `uses` and `restricted-data-flow` agree with one another, and with the generator of each script."""

import random
from dataclasses import dataclass

import pytest

import sqlguard
from sqlguard.testing import findings_of

BASE = {"farm.hive": ["id", "site", "pin"], "farm.queen": ["qid", "hive_id", "breed"]}
DDL = {"ddl.sql": "".join(f"CREATE TABLE {t} ({' int, '.join(names)} int);\n" for t, names in BASE.items())}


@dataclass
class Rows:
    """What a FROM clause can name, and the base columns behind each of its columns."""

    sql: str
    columns: dict


class Generator:
    def __init__(self, seed):
        self.rng, self.statements, self.count = random.Random(seed), [], 0

    def name(self, prefix):
        self.count += 1
        return f"{prefix}{self.count}"

    def relation(self, depth):
        if not depth:
            table = self.rng.choice(list(BASE))
            return Rows(table, {name: {f"{table}.{name}"} for name in BASE[table]})
        query, name = self.query(depth - 1), self.name("t")
        renamed = {self.name("r"): sources for sources in query.columns.values()}
        match self.rng.choice(["subquery", "view", "view list", "temp", "filled", "updated"]):
            case "subquery":
                return Rows(f"({query.sql})", query.columns)
            case "view":
                self.statements.append(f"CREATE VIEW {name} AS {query.sql}")
                return Rows(name, query.columns)
            case "view list":
                self.statements.append(f"CREATE VIEW {name} ({', '.join(renamed)}) AS {query.sql}")
            case "temp":
                self.statements.append(f"CREATE TEMP TABLE {name} AS {query.sql}")
                return Rows(name, query.columns)
            case kind:
                self.statements.append(f"CREATE TEMP TABLE {name} ({' int, '.join(renamed)} int)")
                self.statements.append(f"INSERT INTO {name} {query.sql}")
                if kind == "updated":
                    column = self.rng.choice(list(renamed))
                    self.statements.append(f"UPDATE {name} SET {column} = 0")
                    renamed[column] = set()
        return Rows(name, renamed)

    def item(self, alias, rows):
        one, other = (self.rng.choice(list(rows.columns)) for _ in range(2))
        return self.rng.choice(
            [
                (f"{alias}.{one}", rows.columns[one]),
                (f"CAST({alias}.{one} AS int)", rows.columns[one]),
                (f"coalesce({alias}.{one}, {alias}.{other}) + 1", rows.columns[one] | rows.columns[other]),
                (f"max({alias}.{one}) OVER ()", rows.columns[one]),
                (f"(SELECT {alias}.{one})", rows.columns[one]),
                (f"hash({alias})", set().union(*rows.columns.values())),
                ("0", set()),
            ]
        )

    def select(self, depth, width):
        sides = [(self.name("a"), self.relation(self.rng.randint(0, depth))) for _ in range(self.rng.randint(1, 2))]
        items = {self.name("c"): self.item(*self.rng.choice(sides)) for _ in range(width)}
        listed = ", ".join(f"{sql} AS {name}" for name, (sql, _) in items.items())
        tested = f"{sides[0][0]}.{self.rng.choice(list(sides[0][1].columns))} > 0"
        sql = (
            f"SELECT {listed} FROM {' CROSS JOIN '.join(f'{rows.sql} {alias}' for alias, rows in sides)} WHERE {tested}"
        )
        return Rows(sql, {name: sources for name, (_, sources) in items.items()})

    def query(self, depth):
        first = self.select(depth, self.rng.randint(2, 3))
        names, alias = list(first.columns), self.name("w")
        match self.rng.choice(["plain", "union", "by name", "cte", "exclude", "rename", "unpivot"]):
            case "union":
                other = self.select(depth, len(names))
                merged = {
                    name: first.columns[name] | each for name, each in zip(names, other.columns.values(), strict=True)
                }
                return Rows(f"{first.sql} UNION ALL {other.sql}", merged)
            case "by name":
                other = self.select(depth, 1)
                return Rows(f"{first.sql} UNION ALL BY NAME {other.sql}", first.columns | other.columns)
            case "cte":
                renamed = {self.name("k"): sources for sources in first.columns.values()}
                return Rows(f"WITH {alias} ({', '.join(renamed)}) AS ({first.sql}) SELECT * FROM {alias}", renamed)
            case "exclude":
                del first.columns[names[0]]
                return Rows(f"SELECT * EXCLUDE ({names[0]}) FROM ({first.sql}) {alias}", first.columns)
            case "rename":
                columns = {alias if name == names[0] else name: sources for name, sources in first.columns.items()}
                return Rows(f"SELECT * RENAME ({names[0]} AS {alias}) FROM ({first.sql}) d", columns)
            case "unpivot":
                sql = f"SELECT {alias} FROM ({first.sql}) UNPIVOT ({alias} FOR k IN ({names[0]}, {names[1]}))"
                return Rows(sql, {alias: first.columns[names[0]] | first.columns[names[1]]})
        return first


@pytest.mark.parametrize("seed", range(30))
def test_the_three_answers_agree(seed):
    generator = Generator(seed)
    result = generator.relation(3)
    exports = [f"INSERT INTO export.{name} (v) SELECT x.{name} FROM {result.sql} x" for name in result.columns]
    sql = ";\n".join([*generator.statements, *exports])
    lines = dict(enumerate(result.columns.values(), len(generator.statements) + 1))
    script = sqlguard.read_sql(sql, dialect="duckdb", files=DDL)
    assert not script.gaps()

    # A view's column that holds a constant is given as its own source.
    written = {row.line: {each for each in row.sources if each.startswith("farm.")} for row in script.outputs()}
    assert {line: written[line] for line in lines} == lines
    for column in (f"{table}.{name}" for table, names in BASE.items() for name in names):
        reached = {line for line, sources in lines.items() if column in sources}
        flows = [{"from": [column], "to": ["export.*"]}]
        findings = findings_of("restricted-data-flow", sql, dialect="duckdb", files=DDL, flows=flows)
        assert {(each.location.line, each.severity) for each in findings} == {(line, "error") for line in reached}
        if not result.sql.startswith("("):
            assert {use.line for use in script.uses(column) if use.line in lines} == reached

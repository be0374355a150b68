"""On generated schemas: right joins pass, wrong ones are reported however often they recur, and subjects are kept."""

import random
import re

import pytest

RULE = "missing-fk-join-key"
TABLES = ("ward", "crew", "boat", "depot", "route")
COPIES = 4


def schema(chance):
    """Return the DDL, and each table's references as a column and its parent."""
    references = {
        table: [(f"{parent}_ref", parent) for parent in chance.sample(TABLES[:at], min(at, 2))]
        for at, table in enumerate(TABLES)
    }
    keys = {table: "".join(f", {c} int REFERENCES {p}" for c, p in own) for table, own in references.items()}
    return "".join(f"CREATE TABLE {t} (id int PRIMARY KEY, size int{keys[t]});\n" for t in TABLES), references


def join(chance, child, column, parent):
    tables, sides = chance.sample([child, parent], 2), chance.sample([f"{child}.{column}", f"{parent}.id"], 2)
    return chance.choice(["SELECT 1 FROM {} JOIN {} ON {} = {};", "SELECT 1 FROM {}, {} WHERE {} = {};"]).format(
        *tables, *sides
    )


@pytest.mark.parametrize("seed", range(4))
def test_a_joins_severity_follows_from_its_columns_alone(folder, seed):
    chance = random.Random(seed)
    ddl, references = schema(chance)
    cases = [
        (child, column, parent, None if column == right else "warning" if column == "size" else "error")
        for child, own in references.items()
        for right, parent in own
        for column in ("id", "size", *(name for name, _ in own))
    ]
    scripts = {f"{n}.sql": "\n".join(join(chance, *case[:3]) for case in cases) for n in range(COPIES)}
    folder.write({"sqlguard.toml": 'dialect = "postgres"', "migrations/001_start.sql": ddl, **scripts})
    findings = folder.data("check", "--select", RULE)["findings"]
    wanted = {(path, line): case[3] for path in scripts for line, case in enumerate(cases, 1) if case[3]}
    assert {(each["path"], each["line"]): each["severity"] for each in findings} == wanted


def test_the_line_that_a_warning_gives_settles_it_and_no_other(folder):
    usual = {f"{n}.sql": "SELECT 1 FROM lab l JOIN patient p ON p.patient_id = l.pat_key" for n in range(3)}
    odd = "SELECT 1 FROM lab l JOIN patient p ON p.patient_id = l.twin;\nSELECT 1 FROM lab l JOIN patient p ON p.patient_id = l.cost"
    folder.write({"odd.sql": odd, **usual})
    first, _ = folder.data("check", "--select", RULE)["findings"]
    [line] = re.findall(r"foreign-keys = .*", first["doubts"][0]["settled_by"])
    assert folder.write({"sqlguard.toml": line}).findings("--select", RULE) == [("odd.sql", 2, RULE)]


def test_a_baselined_departure_from_a_habit_stays_known(folder):
    usual = {f"{n}.sql": "SELECT 1 FROM lab l JOIN patient p ON p.patient_id = l.pat_key" for n in range(3)}
    entry = f'{{"path": "odd.sql", "rule": "{RULE}", "subject": "lab.pat_key = patient.mrn", "count": 1}}'
    folder.write({"odd.sql": "SELECT 1 FROM lab l JOIN patient p ON p.mrn = l.pat_key", **usual})
    assert folder.findings() == [("odd.sql", 1, RULE)]
    assert folder.write({".sqlguard-baseline.json": f'{{"version": 1, "findings": [{entry}]}}'}).findings() == []

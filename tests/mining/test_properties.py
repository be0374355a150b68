"""Seeded properties: spelling never changes the facts, and damage never crashes the miner or loses a join."""

import random
import re

import pytest
from support import CASES

STATEMENTS = [
    "SELECT e . id , e . who AS person INTO #recent FROM dbo . episode e WITH ( NOLOCK ) LEFT OUTER JOIN dbo . patient p ON p . id = e . who",
    "SELECT r . id , 'café' FROM #recent r INNER JOIN staging . referral s ON s . who = r . person GROUP BY r . id ORDER BY 1",
    "UPDATE p SET gp = 0 FROM dbo . patient p JOIN dbo . ward w ON w . surname = p . surname",
    "DELETE FROM dbo . patient WHERE NOT EXISTS ( SELECT 1 FROM hr . staff s WHERE s . id = patient . gp )",
    "INSERT INTO dbo . log ( a ) SELECT x FROM a FULL JOIN b ON b . i = a . i UNION ALL SELECT y FROM c , d",
    "IF @n > 1 TRUNCATE TABLE dbo . patient",
    "WITH c AS ( SELECT id FROM dbo . patient ) DELETE FROM c",
    "MERGE dbo . ward t USING hr . ward s ON s . id = t . id WHEN MATCHED THEN UPDATE SET x = 1 WHEN NOT MATCHED THEN INSERT ( id ) VALUES ( s . id )",
    "CREATE TABLE dbo . bed ( id INT PRIMARY KEY , ward INT , FOREIGN KEY ( ward ) REFERENCES dbo . ward ( id ) )",
    "ALTER TABLE dbo . patient DROP COLUMN fax",
    "EXEC ( 'DELETE/**/dbo.patient' )",
    "SET @n = ( SELECT COUNT ( * ) FROM dbo . bed b JOIN dbo . ward w ON w . id = b . id )",
    "INSERT INTO dbo . patient VALUES ( 1 , 'x' ) , ( 2 , NULL )",
    "PRINT 'x'",
]
SPACES = [" ", " ", "  ", "\t", "\n", "\n\n", "\u00a0", " /* DELETE FROM z; it's */ ", " -- JOIN z 'x\n"]


def respelled(statements, rng):
    def word(text):
        return rng.choice([text, text.lower(), text.title()]) if text.isupper() else text

    def statement(text):
        tight = text.replace(" . ", ".") if rng.random() < 0.8 else text
        return "".join(word(each) + rng.choice(SPACES) for each in tight.split()) + rng.choice(["", ";", "\n", ";\n"])

    text = "".join(map(statement, statements)).replace("\n", rng.choice(["\n", "\r\n", "\r"]))
    return text.encode(rng.choice(["utf-8", "utf-8-sig", "utf-16", "cp1252"]))


def facts(mined):
    positions = ("line", "column", "on_condition")
    rows = [*mined.data["relationships"], *mined.data["tables"], *mined.gaps]
    return sorted(str({key: value for key, value in row.items() if key not in positions}) for row in rows)


@pytest.mark.parametrize("seed", range(40))
def test_spelling_changes_neither_the_facts_nor_the_baseline(folder, seed):
    rng = random.Random(seed)
    statements = rng.sample(STATEMENTS, 8)
    clean = folder.mine(";\n".join(statements).replace(" . ", "."), "tsql")
    options = ("--dialect", "tsql", "--protect", "dbo.patient")
    assert folder.sqlguard("baseline", *options).code == 0
    assert clean.gaps == []
    assert facts(folder.mine(respelled(statements, rng), "tsql")) == facts(clean)
    report = folder.data("check", *options)
    assert (report["findings"], report["summary"]["stale"]) == ([], 0)


def scripts():
    blocks = (CASES / "dialects.txt").read_text().split("\n=== ")[1:]
    return [(block.partition(":")[0], block.partition("\n")[2].partition("\n-> ")[0]) for block in blocks]


def damaged(sql, rng):
    pieces = re.findall(r"\w+|\s+|.", sql)
    for _ in range(rng.randint(1, 6)):
        one, other = sorted(rng.choices(range(len(pieces) + 1), k=2))
        pieces = rng.choice(
            [
                pieces[:other],
                pieces[one:],
                pieces[:one] + pieces[one + 1 :],
                pieces[:one] + pieces[other : other + 3] + pieces[one:],
                pieces[:one] + rng.sample(pieces[one:other], other - one) + pieces[other:],
            ]
        )
    return "".join(pieces)


@pytest.mark.parametrize("seed", range(6))
def test_no_cut_or_scrambled_script_crashes_anything(folder, seed):
    rng = random.Random(seed)
    cases = scripts() * 5
    folder.write({f"{dialect}/{n}.sql": damaged(sql, rng) for n, (dialect, sql) in enumerate(cases)})
    overrides = "".join(f'[[overrides]]\npaths = ["{name}"]\ndialect = "{name}"\n' for name in sorted(dict(cases)))
    folder.write({"sqlguard.toml": overrides * (seed % 3 > 0)})
    assert [gap for gap in folder.data("mine")["gaps"] if "sqlguard failed" in gap["reason"]] == []
    assert folder.data("check", "--protect", "*")["summary"]["files"] == len(cases)
    assert folder.sqlguard("keys").code == folder.sqlguard("schema", "--per-file").code == 0


@pytest.mark.parametrize("seed", range(6))
def test_each_join_keyword_in_scrambled_code_gives_a_fact_or_lies_in_a_gap(folder, seed):
    rng = random.Random(seed)
    plain = [statement for statement in STATEMENTS if "'" not in statement]
    texts = {
        f"{n}.sql": "\n".join(damaged(" ".join(rng.sample(plain, 3)).replace(" . ", "."), rng).split())
        for n in range(100)
    }
    mined = folder.write(texts).mine(dialect="tsql")
    covered = {(row["script_name"], line) for row in mined.joins for line in range(row["line"], row["line"] + 4)}
    covered |= {(gap["script_name"], line) for gap in mined.gaps for line in range(gap["line"], gap["end_line"] + 1)}
    joins = {
        (name, text.count("\n", 0, found.start()) + 1)
        for name, text in texts.items()
        for found in re.finditer(r"(?<!\.\n)(?<!AS\n)^JOIN\n[a-z]", text, re.M)
    }
    assert joins
    assert joins - covered == set()

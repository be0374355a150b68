"""Schema sources as a user meets them: `trusted-ddl`, what proposes it, and a plugin's own layout."""

import random
import tomllib

SCHEMA = "CREATE TABLE member (member_id int PRIMARY KEY, surname text);"
STALE = "CREATE TABLE visit (visit_id int PRIMARY KEY);"
LAYOUT = """
from sqlguard.api import Layout, Member, SchemaSource, hookimpl, order_of


def members(checkout):
    for listing in checkout.named("LOADORDER"):
        source = SchemaSource("migrations", listing)
        for at, path in enumerate(checkout.read(listing).decode().split()):
            yield path, Member(source, order_of(str(at)))


@hookimpl
def sqlguard_sources():
    return [Layout("load-order", members)]
"""


def verdicts(folder):
    return [(each["path"], each["severity"]) for each in folder.data("check")["findings"]]


def test_a_warning_says_what_is_in_doubt_and_what_settles_it(folder):
    folder.write({"sqlguard.toml": 'dialect = "postgres"', "schema.sql": SCHEMA, "a.sql": "SELECT email FROM member"})
    [finding] = folder.data("check")["findings"]
    assert finding["doubts"] == [
        {
            "piece": "schema",
            "what": "the DDL in schema.sql may be out of date",
            "settled_by": "if it is current, list it in `trusted-ddl`",
        }
    ]
    result = folder.sqlguard("check")
    assert result.code == 0
    assert "Loose DDL leaves 1 warning unproven: if it is current, list schema.sql in `trusted-ddl`" in result.err

    result = folder.write({"sqlguard.toml": 'dialect = "postgres"\ntrusted-ddl = ["schema.sql"]'}).sqlguard("check")
    assert (result.code, "Loose DDL" in result.err) == (1, False)


def test_init_proposes_the_ddl_that_the_scripts_agree_with(folder):
    queries = "SELECT m.surnmae FROM member m;\nSELECT v.ward, v.nights FROM visit v;"
    folder.write({"ddl/member.sql": SCHEMA, "ddl/unused.sql": "CREATE TABLE u (a int);", "old/visit.sql": STALE})
    assert folder.write({"a.sql": queries}).sqlguard("init", "--dialect", "postgres").code == 0
    config = (folder.root / "sqlguard.toml").read_text()
    assert "trusted-ddl" not in tomllib.loads(config)
    assert verdicts(folder) == [("a.sql", "warning")] * 3

    accepted = config.replace("# trusted-ddl", "trusted-ddl")
    assert tomllib.loads(accepted)["trusted-ddl"] == ["ddl/*"]
    assert verdicts(folder.write({"sqlguard.toml": accepted})) == [("a.sql", "error"), *[("a.sql", "warning")] * 2]


def test_a_trusted_pattern_that_matches_nothing_gets_a_notice(folder):
    folder.write({"sqlguard.toml": 'trusted-ddl = ["dll/**"]', "ddl/member.sql": SCHEMA})
    assert "dll/**" in folder.sqlguard("check").err


def test_a_plugin_adds_a_layout(folder):
    files = {
        "sqlguard.toml": 'dialect = "postgres"\nplugins = ["order.py"]',
        "order.py": LAYOUT,
        "LOADORDER": "tables.sql fill.sql email.sql",
        "tables.sql": SCHEMA,
        "fill.sql": "UPDATE member SET email = 'a' WHERE member_id = 1;",
        "email.sql": "ALTER TABLE member ADD COLUMN email text;",
    }
    assert verdicts(folder.write(files)) == [("fill.sql", "error")]
    assert verdicts(folder.write({"LOADORDER": "tables.sql email.sql fill.sql"})) == []

    crashed = folder.write({"order.py": LAYOUT.replace("decode()", "decoded()")}).sqlguard("check")
    assert (crashed.code, "'load-order'" in crashed.err) == (3, True)


def test_another_mistake_never_makes_a_verdict_milder(folder):
    chance = random.Random(4)
    folder.write({"sqlguard.toml": 'dialect = "postgres"', "migrations/001_a.sql": SCHEMA, "loose.sql": STALE})
    forms = (
        "SELECT m.{} FROM member m;",
        "SELECT v.{} FROM visit v;",
        "SELECT 1 FROM member m JOIN {} t ON t.member_id = m.member_id;",
    )
    before = {}
    for number in range(14):
        sql = chance.choice(forms).format(chance.choice(["email", "phone", "town", "county"]))
        now = dict(verdicts(folder.write({f"q{number}.sql": sql})))
        assert now == before | {f"q{number}.sql": "warning" if "visit" in sql else "error"}
        before = now

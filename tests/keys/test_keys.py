"""Keys that are inferred from names, and the shape of a FULL JOIN."""

import pytest

from sqlguard.testing import assert_flags

INFERRED = {
    "a role": ("port (id int PRIMARY KEY); trip (home_port_id int)", {"trip.home_port_id port"}),
    "a second one": ("port (id int PRIMARY KEY); trip (port2_id int)", {"trip.port2_id port"}),
    "a table's name before another's key": (
        "area (id int PRIMARY KEY); sea_area (area int PRIMARY KEY); trip (area int)",
        {"sea_area.area area", "trip.area area"},
    ),
    "the child's own name first": (
        "status (id int PRIMARY KEY); trip_status (id int PRIMARY KEY); trip (status_id int)",
        {"trip.status_id trip_status"},
    ),
    "a role that comes last": ("port (port_id int PRIMARY KEY); trip (port_final_id int)", {"trip.port_final_id port"}),
    "a number in a name": (
        "dim_k12_school (dim_k12_school_id int PRIMARY KEY); trip (k12_school_id int)",
        {"trip.k12_school_id dim_k12_school"},
    ),
    "a short name": (
        "transactions (id int PRIMARY KEY); sea_area (id int PRIMARY KEY); trip (trans_id int, sa_id int)",
        {"trip.trans_id transactions", "trip.sa_id sea_area"},
    ),
    "a prefix of all tables": (
        "".join(f"app_{name} (id int PRIMARY KEY);" for name in "port crew home_port boat net buoy dock".split())
        + "app_trip (port_id int)",
        {"app_trip.port_id app_port"},
    ),
    "a key that is itself a reference": (
        "".join(f"{name} (id int PRIMARY KEY);" for name in "port crew sail boat net buoy dock".split())
        + "audit (run_id int PRIMARY KEY); trip (run_id int)",
        set(),
    ),
    "an archive": ("trip (trip_id int PRIMARY KEY); trip_archive (trip_id int)", set()),
    "a parent": ("zone (id int PRIMARY KEY, parent_id int)", {"zone.parent_id zone"}),
    "who did it": (
        "users (id int PRIMARY KEY); trip (approved_by int, author_id int, due_by date)",
        {"trip.approved_by users", "trip.author_id users"},
    ),
    "an id beside a natural key": ("port (code text PRIMARY KEY, id int); trip (port_id int)", {"trip.port_id port"}),
    "a flag or a count": ("port (id int PRIMARY KEY); trip (is_port int, number_of_ports int)", set()),
    "a code is no id": ("port (id int PRIMARY KEY); trip (port_no int)", set()),
    "an attribute that is some table's key": ("note (description text PRIMARY KEY); trip (description text)", set()),
    "a measurement": (
        "rate (id int PRIMARY KEY); trip (rate decimal(9, 2)); boat (rate decimal(9, 0))",
        {"boat.rate rate"},
    ),
    "another database": (
        "sea.dbo.port (id int PRIMARY KEY); sea.dbo.trip (port_id int); air.dbo.flight (port_id int)",
        {"sea.dbo.trip.port_id sea.dbo.port"},
    ),
    "two claims": ("sea_zone (id int PRIMARY KEY); tax_zone (id int PRIMARY KEY); trip (zone_id int)", set()),
    "a table with no key": ("port (name text); old_port (id int PRIMARY KEY); trip (port_id int)", set()),
}


@pytest.mark.parametrize(("tables", "keys"), INFERRED.values(), ids=INFERRED)
def test_a_key_is_inferred_from_names(folder, tables, keys):
    folder.write({"ddl.sql": "".join(f"CREATE TABLE {table};" for table in tables.split(";"))})
    rows = folder.data("keys", "--dialect", "postgres")["keys"]
    assert {f"{row['table']}.{row['columns'][0]} {row['ref_table']}" for row in rows} == keys


KEY = "COALESCE(a.id, b.id)"
SHAPES = {
    "a difference": (f"{KEY}, COALESCE(a.total, 0) - COALESCE(b.paid, 0)", "", True),
    "a test": (f"{KEY}, a.total = b.paid", "", True),
    "a verdict": (f"{KEY}, CASE WHEN a.id IS NULL THEN 'new' WHEN a.total <> b.paid THEN 'changed' END", "", True),
    "rows that differ": (KEY, "WHERE a.total IS DISTINCT FROM b.paid", True),
    "rows that differ by much": (KEY, "WHERE ABS(a.total - b.paid) > 1", True),
    "totals that differ": (KEY, f"GROUP BY {KEY} HAVING SUM(a.total) <> SUM(b.paid)", True),
    "values side by side": (f"{KEY}, a.total, b.total AS other", "", True),
    "a sum": (f"{KEY}, COALESCE(a.total, 0) + COALESCE(b.total, 0)", "", False),
    "merged values": (f"{KEY}, COALESCE(a.total, b.total)", "", False),
    "the earlier of two": (f"{KEY}, CASE WHEN a.day < b.day THEN a.day ELSE b.day END", "", False),
    "values of each side": (f"{KEY}, a.total, b.paid", "WHERE a.total <> 0", False),
}


@pytest.mark.parametrize(("outputs", "rest", "is_one"), SHAPES.values(), ids=SHAPES)
def test_a_reconciliation_is_told_from_a_merge(outputs, rest, is_one):
    sql = f"SELECT {outputs} FROM a FULL JOIN b ON b.id = a.id {rest}"
    (finding,) = assert_flags("full-outer-join", sql, [1], dialect="postgres")
    assert ("reconciliation" in finding.message) == is_one

"""dbt projects, read with no dbt installed."""

import json
import re
import shutil

import pytest
from dbt_judge import disagreements
from support import CASES, CHECKOUT, run
from verdicts import read_cases

PROJECT = {
    "dbt_project.yml": "name: shop\nmodels:\n  shop:\n    marts:\n      +schema: mart\n    odd:\n      +schema: '{{ var(\"s\") }}'\n",
    "models/sources.yml": """
sources:
  - name: app
    schema: raw
    tables:
      - name: orders
      - name: lines
      - name: x
      - name: customers
        identifier: cust
        columns:
          - {name: id, data_tests: [unique]}
""",
    "models/marts/schema.yml": """
models:
  - name: orders
    columns:
      - name: customer_id
        tests:
          - relationships: {arguments: {to: "source('app', 'customers')", field: id}}
  - name: lines
    constraints:
      - {type: foreign_key, columns: [order_id], to: "ref('orders')", to_columns: [id]}
""",
    "models/marts/orders.sql": "{{ config(post_hook='delete from audit.log where old') }}\nselect id, customer_id from {{ source('app', 'orders') }}",
    "models/marts/lines.sql": "{{ config(alias='order_lines') }} select id, order_id from {{ source('app', 'lines') }}",
    "models/odd/other.sql": """{% set lines = ref('shop', 'lines') %}
        with orders as (select * from {{ ref("orders") }})
        select {{ dbt_utils.star(ref('extra'), 'l') }} from orders join {{ lines }} l on l.order_id = orders.id
        {% if is_incremental() %} where l.id > (select max(id) from {{ this }}) {% endif %}""",
    "seeds/extra.csv": "id,order_id\n1,2\n",
    "target/compiled/x.sql": "select 1 from a full join b on b.i = a.i",
    "dbt_packages/p/models/y.sql": "select 1 from a full join b on b.i = a.i",
}


@pytest.fixture
def shop(folder):
    return folder.write(PROJECT)


@pytest.fixture
def dbt(folder, need):
    program = need(shutil.which("dbt", path=CHECKOUT / "tests/.dbt/bin"), "dbt (see tests/dbt.lock)")
    return lambda *words, **options: run([program, *words], folder.root, {"DO_NOT_TRACK": "1"}, **options)


def test_refs_and_sources_become_tables_and_a_model_writes_its_own(shop):
    mined = shop.mine()
    assert mined.gaps == []
    assert mined.reads == {"raw.orders", "raw.lines", "mart.orders", "mart.order_lines", "extra", "other"}
    assert mined.writes == {"mart.orders", "mart.order_lines", "other", "audit.log"}
    assert mined.keys == {"mart.orders.id=mart.order_lines.order_id"}
    assert shop.findings() == []


def test_a_manifest_changes_nothing(shop):
    node = {"resource_type": "model", "name": "orders", "alias": "o", "schema": "prod_mart", "database": "db"}
    shop.write({"target/manifest.json": json.dumps({"nodes": {"model.shop.orders": node}})})
    assert "mart.orders" in shop.mine().writes


def test_tests_and_constraints_are_declared_keys(shop):
    found = {(key["table"], key["ref_table"], key["evidence"]) for key in shop.data("keys")["keys"]}
    assert found == {("mart.orders", "raw.cust", "declared"), ("mart.order_lines", "mart.orders", "declared")}
    shop.write(
        {"models/marts/bad.sql": "select 1 from {{ ref('orders') }} o\njoin {{ ref('lines') }} l on l.id = o.id"}
    )
    assert shop.findings() == [("models/marts/bad.sql", 2, "missing-fk-join-key")]


def test_an_edit_to_the_yaml_is_seen_through_the_cache(shop):
    shop.write(
        {"models/marts/q.sql": "select 1 from {{ ref('orders') }} o join {{ source('app', 'x') }} x on x.id = o.id"}
    )
    assert shop.findings() == [("models/marts/q.sql", 1, "cross-schema-join")]
    shop.write({"models/sources.yml": PROJECT["models/sources.yml"].replace("raw", "'{{ target.schema }}'")})
    assert shop.findings() == []


def test_broken_jinja_is_reported(shop):
    shop.write({"models/bad.sql": "select {{ ref('a' from b"})
    result = shop.sqlguard("check")
    assert result.code == 1
    assert "models/bad.sql:1:1: error[unanalysed-sql]" in result.out


def test_real_dbt_compiles_each_model_to_the_same_reads_columns_and_lineage(folder, tmp_path_factory, dbt):
    shutil.copytree(CASES / "dbt_shop", folder.root, dirs_exist_ok=True)
    before = folder.data("mine", "--no-cache")
    shutil.copytree(folder.root / "vendor", folder.root / "dbt_packages")
    dbt("build", check=True)
    found = disagreements(folder.root, tmp_path_factory.mktemp("compiled"))
    assert len(found) == 10
    assert {path: faults for path, faults in found.items() if faults} == {}
    assert folder.data("mine", "--no-cache") == before


YAML_CASES = {case.name.partition("/")[2]: case for case in read_cases(CASES / "verdicts/dbt_yaml.txt")}
PROFILE = {"profiles.yml": "farm: {target: dev, outputs: {dev: {type: duckdb, path: farm.duckdb}}}"}


def node_of(path):
    """A case keeps each node in files of its own name."""
    return re.sub(r"(_v\d)?\.\w+$", "", path.rpartition("/")[2])


def test_real_dbt_fails_on_just_the_nodes_that_get_an_error(folder, dbt):
    findings = YAML_CASES["judged-by-dbt"].check(folder)
    folder.write(PROFILE)
    # An incremental model uses its key from its second run on.
    dbt("run", "--select", "+config.materialized:incremental")
    dbt("build")
    nodes = json.loads((folder.root / "target/manifest.json").read_text("utf-8"))["nodes"]
    results = json.loads((folder.root / "target/run_results.json").read_text("utf-8"))["results"]
    failed = {node_of(nodes[each["unique_id"]]["original_file_path"]) for each in results if each["status"] == "error"}
    assert failed == {node_of(each["path"]) for each in findings if each["severity"] == "error"}


def test_real_dbt_refuses_an_exposure_of_nothing(folder, dbt):
    folder.write(YAML_CASES["an-exposure-of-nothing"].files | PROFILE)
    assert "depends on a node named 'egss' which was not found" in dbt("parse").out


HENS = {
    "dbt_project.yml": "name: farm",
    "models/hens.sql": "select 1 as hen_id, 'red' as colour",
    "models/schema.yml": "models:\n  - name: hens\n    columns:\n      - {name: colour, data_tests: [unique]}\n",
    "models/exposures.yml": "exposures:\n  - name: weekly\n    depends_on: [ref('late')]\n",
    "models/late.sql": "select hen_id from {{ ref('hens') }}",
}
BREAKING = {
    "a model": ({"models/hens.sql": "select 1 as hen_id"}, ("models/schema.yml", 4, "unknown-column")),
    "a test": (
        {"models/schema.yml": HENS["models/schema.yml"].replace("colour", "shade")},
        ("models/schema.yml", 4, "unknown-column"),
    ),
    "a config": (
        {"dbt_project.yml": "name: farm\nmodels: {+contract: {enforced: true}}"},
        ("models/schema.yml", 2, "dbt-contract"),
    ),
    "a deletion": ({"models/late.sql": None}, ("models/exposures.yml", 3, "unknown-object")),
}


@pytest.mark.parametrize(("edit", "expected"), BREAKING.values(), ids=BREAKING)
def test_an_edit_that_breaks_the_yaml_is_seen_by_the_hook_the_cache_and_the_baseline(folder, edit, expected):
    folder.git("init", "-q")
    folder.commit(HENS)
    assert folder.findings() == []
    for path, text in edit.items():
        folder.write({path: text}) if text else (folder.root / path).unlink()
    folder.git("add", "-A")
    named = [path for path, text in edit.items() if text]
    assert folder.findings("--staged", "--only-named", *named) == folder.findings() == [expected]
    folder.sqlguard("baseline")
    folder.write({expected[0]: f"version: 2\n{(folder.root / expected[0]).read_text()}"})
    assert folder.findings() == []


def test_the_yaml_is_no_step_of_the_pipeline(folder):
    assert folder.write(HENS).sqlguard("order").out.split() == ["models/hens.sql", "models/late.sql"]

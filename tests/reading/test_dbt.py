"""dbt projects, read with no dbt installed."""

import json
import shutil

import pytest
from dbt_judge import disagreements
from support import CASES, CHECKOUT, run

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


def test_real_dbt_compiles_each_model_to_the_same_reads_columns_and_lineage(folder, tmp_path_factory, need):
    dbt = need(shutil.which("dbt", path=CHECKOUT / "tests/.dbt/bin"), "dbt (see tests/dbt.lock)")
    shutil.copytree(CASES / "dbt_shop", folder.root, dirs_exist_ok=True)
    before = folder.data("mine", "--no-cache")
    shutil.copytree(folder.root / "vendor", folder.root / "dbt_packages")
    run([dbt, "build"], folder.root, {"DO_NOT_TRACK": "1"}, check=True)
    found = disagreements(folder.root, tmp_path_factory.mktemp("compiled"))
    assert len(found) == 10
    assert {path: faults for path, faults in found.items() if faults} == {}
    assert folder.data("mine", "--no-cache") == before

"""A generated dbt project, with sources, tests, macros, loops and incremental models."""

import random

_FILES = {
    "dbt_project.yml": "name: shop\nprofile: shop\nvars: {since: '2020-01-01'}\nmodels: {shop: {+schema: core}}\n",
    "profiles.yml": "shop: {target: dev, outputs: {dev: {type: duckdb, path: ':memory:'}}}\n",
    "macros/money.sql": """{% macro money(column) %}{{ return(adapter.dispatch('money')(column)) }}{% endmacro %}
{% macro default__money(column) %}round(cast({{ column }} as {{ dbt.type_numeric() }}) / 100, 2){% endmacro %}
""",
}
_STAGING = """with source as (select * from {{{{ source('app', 'table_{n}') }}}})
select
    id,
    parent_id,
    status,
    {{{{ money('cents') }}}} as amount,
{columns}    created
from source
where created >= '{{{{ var("since") }}}}'
"""
_MART = """{{{{ config(materialized='incremental', unique_key='id') }}}}
{{% set states = ['open', 'held', 'paid', 'lost'] %}}
with totals as (
    select
        parent_id,
        {{% for state in states %}}
        sum(case when status = '{{{{ state }}}}' then amount else 0 end) as {{{{ state }}}}_amount,
        {{% endfor %}}
        count(*) as children
    from {{{{ ref('stg_{child}') }}}}
    group by parent_id
)
select
    p.id,
{columns}    t.paid_amount,
    t.children,
    p.created
from {{{{ ref('stg_{parent}') }}}} as p
left join totals as t on t.parent_id = p.id
{{% if is_incremental() %}}
where p.created > (select max(created) from {{{{ this }}}})
{{% endif %}}
"""
_PROPERTIES = """models:
  - name: {name}
    columns:
      - name: id
        data_tests: [unique]
"""


def dbt_project(models: int) -> dict[str, str]:
    """Half of the models read a source each, and the others join two of those."""
    rng, half = random.Random(0), models // 2
    tables = "".join(f"      - name: table_{n}\n" for n in range(half))
    files = _FILES | {"models/sources.yml": f"sources:\n  - name: app\n    tables:\n{tables}"}
    for n in range(half):
        parent, child = rng.sample(range(half), 2)
        renamed = "".join(f"    field_{at} as col_{at},\n" for at in range(rng.randint(10, 30)))
        kept = "".join(f"    p.col_{at},\n" for at in range(10))
        files[f"models/staging/stg_{n}.sql"] = _STAGING.format(n=n, columns=renamed)
        files[f"models/marts/mart_{n}.sql"] = _MART.format(parent=parent, child=child, columns=kept)
        files[f"models/marts/mart_{n}.yml"] = _PROPERTIES.format(name=f"mart_{n}")
    return files

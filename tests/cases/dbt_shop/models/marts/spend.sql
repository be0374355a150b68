{% set count = namespace(n=0) %}
{% set sums %}
  {% for method in var('methods') %}
    {% set count.n = count.n + 1 %}
    sum(case when o.method = '{{ method }}' then o.total end) as {{ '%s_%d' | format(method, count.n) }},
  {% endfor %}
{% endset %}
select c.id, {{ sums }} {{ dbt.listagg('o.method') }} as methods
from {{ ref('stg_customers') }} as c
join {{ ref('stg_orders') }} as o on o.customer_id = c.id
group by c.id

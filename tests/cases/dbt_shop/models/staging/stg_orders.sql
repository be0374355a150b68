{% set renamed = {'id': 'order_id', 'customer_id': 'customer_id', 'method': 'method', 'total': 'total'} %}
select
  {% for old, new in renamed.items() | sort -%} {{ old }} as {{ new }}, {% endfor %}
  {% if var('with_notes') %}note,{% endif %}
  {{ dbt.dateadd('day', 30, 'placed_on') }} as due_on
from {{ var('order_table') }}

select {% for name in names_in(ref('customer_history')) if not name.startswith('dbt_') %}{{ name }}, {% endfor %} 1 as one
from {{ ref('customer_history') }}
where dbt_valid_to is not null

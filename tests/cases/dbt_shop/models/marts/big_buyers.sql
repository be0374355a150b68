{% call named_query('big') %}select customer_id, max(total) as most from {{ ref('large_orders') }} group by 1{% endcall %}
select {{ dbt.hash('p.full_name') }} as buyer, big.most, {{ dbt.safe_cast('p.id', dbt.type_string()) }} as id
from big join {{ ref('shop', 'people') }} as p on p.id = big.customer_id

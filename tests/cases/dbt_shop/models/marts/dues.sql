{{ config(materialized='incremental') }}
select order_id, {{ dbt.datediff('due_on', dbt.current_timestamp(), 'day') }} as days_late
from {{ ref('stg_orders') }}
{% if is_incremental() %}where order_id > (select max(order_id) from {{ this }}){% endif %}

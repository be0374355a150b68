{% snapshot customer_history %}
{{ config(target_schema='history', unique_key='id', strategy='check', check_cols='all') }}
select id, email from {{ ref('stg_customers') }}
{% endsnapshot %}

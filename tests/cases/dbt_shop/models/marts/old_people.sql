select {{ names_in(ref('stg_customers')) | join(', ') }} from {{ ref('stg_customers') }}

name: shop
profile: shop
flags:
  send_anonymous_usage_stats: false
vars:
  with_notes: false
  shop:
    methods: [card, cash]
    order_table: "{{ source('app', 'orders') }}"
models:
  shop:
    +materialized: view
    staging:
      +schema: stg
    marts:
      +schema: "{{ var('mart_schema', 'mart') }}"
      +materialized: table
seeds:
  +schema: lookup
on-run-start:
  - create schema if not exists raw
  - create table if not exists raw.cust (id int, email text, first_name text, last_name text, country text, x_tier text)
  - create table if not exists raw.orders (id int, customer_id int, method text, total int, note text, placed_on date)

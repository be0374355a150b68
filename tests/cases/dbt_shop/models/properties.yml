sources:
  - name: app
    schema: "{{ env_var('SHOP_SOURCE_SCHEMA', 'raw') }}"
    tables:
      - {name: customers, identifier: cust}
      - {name: orders}
models:
  - name: people
    latest_version: 2
    versions: [{v: 1, defined_in: old_people}, {v: 2}]
  - name: spend
    config: {alias: customer_spend, schema: finance}

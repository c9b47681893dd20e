version: 2
groups:
  - {name: shop, owner: {email: shop@example.com}}
sources:
  - name: till
    schema: main
    meta: {owner: till@example.com}
    tables:
      - name: receipts
        identifier: raw_orders
        columns:
          - {name: pence, data_tests: [not_null]}
seeds:
  - name: customers
    columns:
      - {name: id, data_tests: [unique, not_null]}
      - name: email
        config: {tags: [pii]}
        data_tests: [unique, is_lower]
models:
  - name: orders
    description: One row for each order.
    config: {group: shop, tags: [daily]}
    columns:
      - name: id
        data_tests:
          - unique
          - not_null: {config: {where: "pence // loaves = 250"}}
      - name: customer_id
        data_tests:
          - relationships: {arguments: {to: "ref('customers')", field: id}}
          - not_null: {config: {error_if: ">2", warn_if: ">1"}}
      - name: status
        data_tests:
          - accepted_values: {arguments: {values: [baked, sold]}}
          - not_null: {config: {severity: warn, where: "loaves < 4"}}
      - name: loaves
        data_tests:
          - accepted_values: {arguments: {values: [1, 2, 3, 4], quote: false}}
          - unique: {config: {enabled: false}}
  - name: sold
    columns:
      - {name: pence, data_tests: [not_null]}
  - name: takings
    columns:
      - {name: placed, data_tests: [not_null, unique]}

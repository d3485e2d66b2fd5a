models:
  - name: customers
    description: One row for each customer, as last changed.
    columns:
      - {name: customer_id, description: The shop's own id., data_tests: [unique]}
  - name: orders
    columns:
      - name: customer_id
        data_tests:
          - relationships: {arguments: {to: ref('customers'), field: customer_id}}
  - name: top_pages
    columns:
      - {name: page, data_tests: [not_null]}
  - name: plan_mix
    columns:
      - name: plan
        data_tests:
          - accepted_values: {arguments: {values: [free, pro]}}

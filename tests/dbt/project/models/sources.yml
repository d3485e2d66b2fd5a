sources:
  - name: raw
    tables:
      - name: customers
      - name: orders
      - name: page_views
        config:
          loaded_at_field: viewed_at
          freshness: {error_after: {count: 1, period: day}}

indices:
  customers:
    documents:
      - {id: c-7, tier: gold}
tests:
  - name: an order gains the tier of its customer
    in: {order_id: 1001, customer_id: c-7}
    out: {order_id: 1001, customer_id: c-7, customer_tier: gold}
    topics: [orders.enriched]
  - name: an order of an unknown customer is unchanged
    in: {order_id: 1002, customer_id: c-8}
    out: {order_id: 1002, customer_id: c-8}

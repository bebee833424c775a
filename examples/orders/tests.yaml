indices:
  customers-north:
    documents: [{email: bakery@north.example, id: c-1, name: Example Bakery}]
  products:
    documents: [{sku: FL-100, name: Flour}]
  prices:
    mappings: {properties: {valid_from: {type: date}, valid_to: {type: date}}}
    documents:
      - {sku: FL-100, valid_from: 2024-01-01T00:00:00Z, valid_to: 2024-06-01T00:00:00Z, price: 18.00}
      - {sku: FL-100, valid_from: 2024-06-01T00:00:00Z, price: 19.50}
  rates:
    documents: [{currency: USD, rate: 1.0852}]
  customers-south:
    documents: [{email: cafe@south.example, id: c-2, name: Placeholder Cafe}]

tests:
  - name: an order gets the price of its time and its totals, and loses its card
    in:
      tenant: north
      email: bakery@north.example
      card: "4111111111111111"
      placed_at: 2024-05-31T23:59:59Z
      currency: USD
      items: [{sku: FL-100, quantity: 3}]
    out:
      tenant: north
      email: bakery@north.example
      card_ending: "1111"
      placed_at: 2024-05-31T23:59:59Z
      currency: USD
      items: [{sku: FL-100, quantity: 3, name: Flour, price: 18.00, total: 54.00}]
      rate: 1.0852
      total: 54.00
      charged: 58.60
      customer: {id: c-1, name: Example Bakery, tier: standard}
    out_key: c-1
    out_headers: {customer-lookup: hit}
    topics: [orders.enriched]

  - name: another tenant's customer is unknown
    in: {tenant: south, email: bakery@north.example, currency: USD}
    key: order-4
    out_key: order-4
    out_headers: {customer-lookup: miss}
    topics: [orders.unmatched]

  - name: an order from before the first price is unmatched
    in: {tenant: north, email: bakery@north.example, placed_at: 2023-12-31T12:00:00Z, currency: USD, items: [{sku: FL-100}]}
    topics: [orders.unmatched]

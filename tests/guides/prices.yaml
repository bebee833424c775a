indices:
  price-list:
    mappings: {properties: {sku: {type: keyword}, valid_from: {type: date}, valid_to: {type: date}}}
    documents:
      - {sku: FL-100, valid_from: 2024-01-01, valid_to: 2024-06-01, price: 18.00}
      - {sku: FL-100, valid_from: 2024-06-01, price: 19.50}
      - {sku: SU-200, valid_from: 2024-01-01, price: 9.90}
      - {sku: SA-300, valid_from: 2024-01-01, price: 1.10}
      - {sku: SA-300, valid_from: 2024-03-01, price: 1.20}
      - {sku: YE-400, valid_from: 2024-01-01, price: null}
  exchange-rates:
    mappings: {properties: {currency: {type: keyword}, published: {type: date}}}
    documents:
      - {currency: USD, published: 2024-05-30T14:00:00Z, rate: 1.0815}
      - {currency: USD, published: 2024-05-31T14:00:00Z, rate: 1.0852}
      - {currency: USD, published: 2024-06-03T14:00:00Z, rate: 1.0842}

tests:
  - name: an order gets the prices and the rate of its time
    in: {placed_at: 2024-05-31T23:59:59Z, currency: USD, items: [{sku: FL-100, quantity: 4}, {sku: SU-200, quantity: 1}]}
    out:
      placed_at: 2024-05-31T23:59:59Z
      currency: USD
      items: [{sku: FL-100, quantity: 4, price: 18.00, total: 72.00}, {sku: SU-200, quantity: 1, price: 9.90, total: 9.90}]
      rate: 1.0852
      total: 81.90
      charged: 88.88
    topics: [orders.priced]

  - name: a new price applies from its first instant, and a line without a quantity leaves the order without a total
    in: {placed_at: 2024-06-01T00:00:00Z, currency: USD, items: [{sku: FL-100, quantity: 2}, {sku: SU-200}]}
    out:
      placed_at: 2024-06-01T00:00:00Z
      currency: USD
      items: [{sku: FL-100, quantity: 2, price: 19.50, total: 39.00}, {sku: SU-200, price: 9.90}]
      rate: 1.0852
    topics: [orders.incomplete]

  - name: an order without lines is not charged nothing
    in: {placed_at: 2024-06-01T00:00:00Z, currency: USD, items: []}
    out: {placed_at: 2024-06-01T00:00:00Z, currency: USD, items: [], rate: 1.0852}
    topics: [orders.incomplete]

  - name: a price that is null leaves the order incomplete
    in: {placed_at: 2024-06-01T00:00:00Z, currency: USD, items: [{sku: YE-400, quantity: 1}]}
    topics: [orders.incomplete]

  - name: one line without a price rejects the order
    in: {placed_at: 2024-06-01T00:00:00Z, currency: USD, items: [{sku: FL-100, quantity: 1}, {sku: XX-999, quantity: 1}]}
    rejected: miss

  - name: prices that overlap reject the order
    in: {placed_at: 2024-06-01T00:00:00Z, currency: USD, items: [{sku: SA-300, quantity: 1}]}
    rejected: too_many_hits

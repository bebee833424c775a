indices:
  shop-customers:
    mappings: {properties: {id: {type: long}, credit: {type: double}, since: {type: date}}}
    documents: [{id: 1, name: Example Bakery, credit: 5000.00, since: 2019-05-04T08:30:00Z}]
  shop-rates:
    mappings: {properties: {currency: {type: keyword}, valid_from: {type: date}, valid_to: {type: date}}}
    documents:
      - {currency: USD, rate: 0.961538, valid_from: 2025-01-01T00:00:00Z, valid_to: 2025-03-01T12:00:00Z}
      - {currency: USD, rate: 0.925926, valid_from: 2025-03-01T12:00:00Z}

tests:
  - name: an insert gains its columns inside `after`
    key: {id: 1}
    in:
      op: c
      before: null
      after: {id: 1, customer_id: 1, amount: 19.90, currency: USD, weight: 0.125, placed_at: 2025-02-10T09:30:00Z, due_on: 2025-03-31}
    out:
      op: c
      before: null
      after:
        id: 1
        customer_id: 1
        amount: 19.90
        currency: USD
        weight: 0.125
        placed_at: 2025-02-10T09:30:00Z
        due_on: 2025-03-31
        customer: Example Bakery
        credit: 5000.00
        since: 2019-05-04T08:30:00Z
        rate: 0.961538
        amount_eur: 19.13
        due_month: 2025-03
        is_heavy: false
        rated_at: 2025-02-10T09:30:00Z
        billed_weight: 0.125
    out_key: {id: 1}

  - name: a delete gains no `after`
    in: {op: d, before: {id: 1}, after: null}
    out: {op: d, before: {id: 1}, after: null}

  - name: a tombstone passes through
    key: {id: 1}
    in: null
    out: null
    topics: [shop.avro.enriched]

indices:
  products:
    documents:
      - {sku: TENT-2, name: Two-person tent, category: camping}
tests:
  - name: a view gains its product
    in: {user: u-1, sku: TENT-2}
    out: {user: u-1, sku: TENT-2, product: {name: Two-person tent, category: camping}}
    topics: [views.enriched]
  - name: a view of an unknown product is unchanged
    in: {user: u-1, sku: TENT-9}
    out: {user: u-1, sku: TENT-9}

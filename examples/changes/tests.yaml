indices:
  accounts:
    documents: [{id: 1, firm: Example Bakery, region: north}]

tests:
  - name: an update without the id takes it from the key
    key: {account_id: 1}
    in: {op: u, after: {balance: 0.00}}
    out: {op: u, after: {balance: 0.00}, account: {firm: Example Bakery, region: north}}

  - name: a delete passes through unchanged
    in: {op: d, before: {account_id: 1}}
    out: {op: d, before: {account_id: 1}}

  - name: so does its tombstone
    key: {account_id: 1}
    in: null
    out: null
    topics: [balances.enriched]

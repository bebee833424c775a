indices:
  plans:
    documents:
      - {code: pro, support: email}
tests:
  - name: a customer gains the support of its plan, and keeps its Kafka key
    key: c-1
    in: {id: c-1, plan: pro}
    out: {id: c-1, plan: pro, support: email}
    out_key: c-1
    topics: [customers.enriched]
  - name: a customer with an unknown plan still gets a row
    key: c-2
    in: {id: c-2, plan: trial}
    out: {id: c-2, plan: trial}
    topics: [customers.enriched]

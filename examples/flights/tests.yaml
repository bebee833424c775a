# From the repository's root: inlay test examples/flights/tests.yaml
indices:
  airlines: {documents: [{carrier: UA, name: United Air Lines Inc.}]}
  planes: {documents: [{tailnum: N14228, model: 737-824, seats: 149}]}
  airports: {documents: [{faa: IAH, name: George Bush Intercontinental, lat: 29.984433}]}

tests:
  - name: a flight gains its airline, plane and destination
    in: {carrier: UA, tailnum: N14228, dest: IAH}
    out:
      carrier: UA
      tailnum: N14228
      dest: IAH
      airline: United Air Lines Inc.
      plane: {model: 737-824, seats: 149}
      destination: {name: George Bush Intercontinental, lat: 29.984433}

  - name: a flight whose plane is unknown goes on without one
    in: {tailnum: N3ALAA}
    out: {tailnum: N3ALAA}
    topics: [flights.enriched]

  - name: a list is no tail number
    in: {tailnum: [N14228]}
    rejected: bad_key

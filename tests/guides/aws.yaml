indices:
  planes:
    documents:
      - {tailnum: N14228, model: 737-824}
tests:
  - name: a flight gains the model of its plane
    in: {flight: 1545, tailnum: N14228}
    out: {flight: 1545, tailnum: N14228, plane: {model: 737-824}}
    topics: [flights.enriched]
  - name: a flight with an unknown plane is unchanged
    in: {flight: 301, tailnum: N3ALAA}
    out: {flight: 301, tailnum: N3ALAA}

kafka:
  brokers: kafka:9092
  group: inlay
  input: flights
  output: flights.enriched
  dead_letter: flights.dead
elasticsearch:
  url: http://elasticsearch:9200
lookups:
  - name: plane
    index: planes
    coordinates: /tailnum => tailnum
    copy: $.model => /plane/model

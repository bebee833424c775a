# Adds the airline, plane and destination to each flight. `make demo` runs this file.
# INLAY__KAFKA__BROKERS overrides kafka.brokers, and so on for the other keys.

kafka:
  brokers: 127.0.0.1:9092
  group: inlay
  input: flights
  output: flights.enriched
  dead_letter: flights.dead         # rejected records, with the reason in their headers

elasticsearch:
  url: http://127.0.0.1:9200

lookups:
  - name: airline
    index: airlines
    coordinates:                    # record path => document field
      - /carrier => carrier
    copy:                           # JsonPath into the document => record path
      - $.name => /airline

  - name: plane                     # a flight whose plane is unknown goes on without one
    index: planes
    coordinates:
      - /tailnum => tailnum
    copy:
      - $.model => /plane/model
      - $.seats => /plane/seats

  - name: destination
    index: airports
    coordinates:
      - /dest => faa
    copy:
      - $.name => /destination/name
      - $.lat => /destination/lat

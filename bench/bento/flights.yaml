# The flights, from memory caches that are filled before the first record, so that no record tests for a miss.

cache_resources:
  - {label: airline, memory: {compaction_interval: ""}}
  - {label: plane, memory: {compaction_interval: ""}}
  - {label: destination, memory: {compaction_interval: ""}}

input:
  sequence:
    inputs:
      - generate:
          count: 1
          mapping: |
            root = [
              {"cache": "airline", "index": "${AIRLINE_INDEX}", "field": "carrier", "copy": ["name"]},
              {"cache": "plane", "index": "${PLANE_INDEX}", "field": "tailnum", "copy": ["model", "seats"]},
              {"cache": "destination", "index": "${DESTINATION_INDEX}", "field": "faa", "copy": ["name", "lat"]}
            ]
        processors:
          - unarchive: {format: json_array}
          - mapping: |
              meta = this
              root.size = 10000
          - http:
              url: ${SEARCH_URL}/${! @index }/_search
              headers: {Content-Type: application/json}
              timeout: 1m
          - mapping: |
              let stored = this.hits.hits.map_each(hit -> cache_set(
                @cache,
                hit._source.get(@field),
                hit._source.filter(member -> @copy.contains(member.key)).string()
              ))
              root = deleted()
      - resource: records

pipeline:
  threads: ${THREADS}
  processors:
    - resource: ${SHAPE}

processor_resources:
  - label: plain
    mutation: |
      root.airline = cache_get("airline", this.carrier).parse_json().catch(deleted())
      root.plane = cache_get("plane", this.tailnum).parse_json().catch(deleted())
      root.destination = cache_get("destination", this.dest).parse_json().catch(deleted())

  - label: flights
    mutation: |
      root.airline = cache_get("airline", this.carrier.uppercase()).parse_json().catch(deleted())
      root.plane = if this.distance > 500 { cache_get("plane", this.tailnum).parse_json().catch(deleted()) }
      root.destination = cache_get("destination", this.dest).parse_json().catch(deleted())
      root.delay = this.dep_delay.or(deleted())
      root.dep_delay = deleted()
      root.time_hour = deleted()

output:
  resource: enriched

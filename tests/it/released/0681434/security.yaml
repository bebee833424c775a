kafka:
  brokers: 127.0.0.1:9092
  group: inlay-security
  input: events
  output: events.enriched
  dead_letter: events.dead

elasticsearch:
  url: http://127.0.0.1:9200

lookups:
  - name: network
    index: networks
    coordinates:
      - /source/ip => range         # an ip_range field matches the addresses that it holds
    sort: prefix_length:desc        # the narrowest first
    copy:
      - $.zone => /source/zone
    on_error: keep                  # an event with a garbled address must still be seen
    outcome: /checked/network

  - name: indicators
    index: indicators
    when: not(startsWith(/destination/ip, '10.'))
    coordinates:                    # the destination's address or its domain
      - {path: /destination/*, field: value, op: any}
    filter: {term: {active: true}}
    hits: all
    sort: severity:desc
    copy:
      - {from: $.label, to: /threats, default: []}
    on_error: keep
    outcome: /checked/indicators    # `miss` is clean; `skipped`, `no_key` and `error` are not checked

kafka:
  brokers: 127.0.0.1:9092
  group: inlay-security
  input: events
  output: events.enriched
  dead_letter: events.dead
  start: 24h ago                    # a new group does not raise alerts for last month

elasticsearch:
  url: http://127.0.0.1:9200

dotted_names: either                # ECS allows {"source":{"ip":…}} and {"source.ip":…}

lookups:
  - name: network
    index: networks
    coordinates: /source/ip => range  # an ip_range field matches the addresses that it holds
    sort: range:narrowest
    copy: $.zone => /source/zone
    on_error: keep                  # an event with a garbled value must still be seen

  - name: host
    index: hosts
    coordinates: {path: /host/name, field: name, ignore_case: true}
    copy: $.owner => /host/owner
    on_error: keep

  - name: site
    index: sites
    coordinates: {path: /source/geo/location, field: location, op: near, within: 50km}
    copy: $.name => /source/site
    on_error: keep

  - name: address
    index: indicators
    coordinates: /destination/ip => value
    filter: {term: {active: true}}
    copy: $.label => /threat/name
    on_error: keep

  - name: domain
    index: indicators
    when: outcome('address') != 'hit'
    coordinates: toLowerCase(/destination/domain) => value
    filter: {term: {active: true}}
    copy: $.label => /threat/name
    on_error: keep

  - name: hash
    index: indicators
    when: ["outcome('address') != 'hit'", "outcome('domain') != 'hit'"]
    coordinates: /file/hash/md5 => value
    filter: {term: {active: true}}
    copy: $.label => /threat/name
    on_error: keep

output:
  set:
    - {from: "'threat'", to: /tags, mode: append, when: not(isEmpty(/threat/name))}
  routes:
    - {when: not(isEmpty(/threat/name)), topic: alerts, also: true}

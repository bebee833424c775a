indices:
  networks:
    mappings: {properties: {range: {type: ip_range}}}
    documents:
      - {range: 10.0.0.0/8, zone: corporate}
      - {range: 10.20.30.0/24, zone: payments}
  hosts:
    documents: [{name: Web-02.corp.example, owner: shop}]

tests:
  - name: the narrowest network wins, and a host name is found in any case
    in: {source.ip: 10.20.30.40, host: {name: WEB-02.CORP.EXAMPLE}}
    out: {source.ip: 10.20.30.40, source: {zone: payments}, host: {name: WEB-02.CORP.EXAMPLE, owner: shop}}
    topics: [events.enriched]

  # The indicators have a `filter`, which only the search cluster can decide, so the test says what it finds.
  - name: a bad domain raises an alert when the address is clean
    in: {destination: {ip: 192.0.2.1, domain: Malware.Example}}
    hits:
      address: []
      domain: [{label: command-and-control}]
    out: {destination: {ip: 192.0.2.1, domain: Malware.Example}, threat: {name: command-and-control}, tags: [threat]}
    topics: [alerts, events.enriched]

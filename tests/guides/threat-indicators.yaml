indices:
  network-zones:
    mappings: {properties: {range: {type: ip_range}}}
    documents:
      - {range: 10.0.0.0/8, zone: corporate}
      - {range: 10.20.30.0/24, zone: payments}
  threat-indicators:
    mappings: {properties: {ip: {type: ip}, domain: {type: keyword}, label: {type: keyword}, expires: {type: date}}}
    documents:
      - {ip: 203.0.113.7, label: scanner}
      - {domain: malware.example, label: command-and-control}
      - {ip: 198.51.100.4, label: botnet, expires: 2020-01-01T00:00:00Z}
      - {ip: "2001:db8::7", label: dropper, expires: 2999-01-01T00:00:00Z}

tests:
  - name: an event gains its narrowest network and both of its threats
    in: {source: {ip: 10.20.30.40}, destination: {ip: 203.0.113.7, domain: CDN.Malware.Example}}
    out:
      source: {ip: 10.20.30.40, zone: payments}
      destination: {ip: 203.0.113.7, domain: CDN.Malware.Example}
      threats: [scanner, command-and-control]
    topics: [alerts, events.enriched]

  - name: an expired indicator and a domain that only ends alike raise no alert
    in: {source.ip: 10.1.1.1, destination.ip: 198.51.100.4, destination.domain: antimalware.example}
    out: {source.ip: 10.1.1.1, destination.ip: 198.51.100.4, destination.domain: antimalware.example, source: {zone: corporate}}
    topics: [events.enriched]

  - name: both addresses count, in any notation
    in: {source: {ip: "2001:DB8:0:0:0:0:0:7"}, destination: {ip: 203.0.113.7}}
    out: {source: {ip: "2001:DB8:0:0:0:0:0:7"}, destination: {ip: 203.0.113.7}, threats: [dropper, scanner]}
    topics: [alerts, events.enriched]

  - name: a garbled source address hides no threat
    in: {source: {ip: "-"}, destination: {ip: 203.0.113.7}}
    out: {source: {ip: "-"}, destination: {ip: 203.0.113.7}, threats: [scanner]}
    topics: [alerts, events.enriched]

  - name: a domain with the final dot of DNS matches
    in: {destination: {domain: malware.example.}}
    out: {destination: {domain: malware.example.}, threats: [command-and-control]}
    topics: [alerts, events.enriched]

  - name: an event that cannot be checked does not pass unnoticed
    in: {source: {ip: 203.0.113.7}, destination: {ip: [192.0.2.1]}}
    topics: [events.enriched, events.unchecked]

  - name: nor does a match that cannot be written
    in: {destination: {ip: 203.0.113.7}, threats: none}
    topics: [events.enriched, events.unchecked]

- name: line totals, their sum and a conversion
  indices: {rates: {documents: {1: '{"currency":"USD","rate":0.9137}'}}}
  lookups: [{name: rate, index: rates, coordinates: /currency => currency, copy: $.rate => /rate}]
  config:
    output:
      set:
        - {each: /items, from: "multiply(./qty, ./price)", to: ./total}
        - sum(/items[*]/total) => /total
        - round(multiply(/total, /rate), 2) => /eur
        - divide(/cents, 100, 2) => /tip
  records:
    - in: '{"currency":"USD","cents":1999,"items":[{"qty":3,"price":19.90},{"qty":1,"price":0.57}]}'
      out: '{"currency":"USD","cents":1999,"items":[{"qty":3,"price":19.90,"total":59.70},{"qty":1,"price":0.57,"total":0.57}],"rate":0.9137,"total":60.27,"eur":55.07,"tip":19.99}'

- name: a parent domain at any depth
  indices: {threats: {mappings: {properties: {domain: {type: keyword}}}, documents: {1: '{"domain":"evil.example"}'}}}
  lookups: [{name: threat, index: threats, coordinates: [{path: "suffixes(/host, '.')", field: domain, op: any}], copy: $.domain => /matched}]
  records:
    - {in: '{"host":"a.b.c.d.e.f.evil.example"}', out: '{"host":"a.b.c.d.e.f.evil.example","matched":"evil.example"}'}
    - in: '{"host":"notevil.example"}'

- name: bytes as a UUID, an address and a decimal
  indices: {}
  lookups: []
  config: {output: {set: ["toUuid(/u) => /u", "toAddress(/a) => /a", "toHex(/h) => /h", "toDecimal(/d/value, /d/scale) => /d"]}}
  records:
    - in: '{"u":"ABEiM0RVZneImaq7zN3u/w==","a":"wAACBw==","h":"/wA=","d":{"scale":2,"value":"BM4="}}'
      out: '{"u":"00112233-4455-6677-8899-aabbccddeeff","a":"192.0.2.7","h":"ff00","d":12.30}'

- name: a record that is an array is enriched per element
  indices: {things: {documents: {1: '{"k":"a","label":"La"}'}}}
  lookups: [{name: thing, index: things, each: /*, coordinates: ./k => k, copy: $.label => ./label}]
  records:
    - {in: '[{"k":"a"},{"k":"z"}]', out: '[{"k":"a","label":"La"},{"k":"z"}]'}

- name: only arrays and objects are records, and an element's miss routes the whole array
  indices: {things: {documents: {1: '{"k":"a","label":"La"}'}}}
  lookups: [{name: thing, index: things, each: /*, coordinates: ./k => k, copy: $.label => ./label, on_miss: unmatched}]
  config: {output: {set: {each: /*, from: "outcome('thing')", to: ./found}, remove: /*/secret}}
  records:
    - {in: '[{"k":"a","secret":1},7,null]', out: '[{"k":"a","label":"La","found":"hit"},7,null]'}
    - {in: '[{"k":"a"},{"k":"z"}]', unmatched: '[{"k":"a","label":"La","found":"hit"},{"k":"z","found":"miss"}]'}
    - {in: '{"x":{"k":"a"}}', out: '{"x":{"k":"a","label":"La","found":"hit"}}'}
    - in: '[]'
    - {in: '[{"k":"a"}', rejected: invalid_json}
    - {in: '"a"', rejected: not_an_object}

- name: an array is no record if one lookup is for the whole record
  indices: {things: {documents: {1: '{"k":"a","label":"La"}'}}}
  lookups:
    - {name: element, index: things, each: /*, coordinates: ./k => k, copy: $.label => ./label}
    - {name: whole, index: things, coordinates: /k => k, copy: $.label => /label}
  records:
    - {in: '[{"k":"a"}]', rejected: not_an_object}

- name: an array does not slip past a job that only removes
  indices: {}
  lookups: []
  config: {output: {remove: /card}}
  records:
    - {in: '[{"card":"4111"}]', rejected: not_an_object}

- name: an array has no place for a member
  indices: {things: {documents: {1: '{"k":"a","label":"La"}'}}}
  lookups: [{name: thing, index: things, each: /*, coordinates: . => k, copy: $.label => .}]
  config: {output: {set: {from: count(/*), to: /n, when: count(/*) > 2}}}
  records:
    - {in: '["a","z"]', out: '["La","z"]'}
    - {in: '["a","z","a"]', rejected: conflict}

- name: each element is set from itself, its parent and the record, as they were before the entry
  indices: {}
  lookups: []
  config:
    output:
      set:
        - {each: "/orders[*]/items", from: "divide(multiply(./n, ../rate), sum(//n), 2)", to: ./n, when: ./n > 0}
        - {each: "/orders[*]/items[./n > 0]", from: ./n, to: /shares, mode: append}
        - {each: /orders, from: /currency, to: ./currency, overwrite: false}
  records:
    - in: '{"currency":"EUR","orders":[{"rate":2,"items":[{"n":1},{"n":0},7,{}]},{"rate":1,"currency":"USD","items":{"n":2}}]}'
      out: '{"currency":"EUR","orders":[{"rate":2,"items":[{"n":0.67},{"n":0},7,{}],"currency":"EUR"},{"rate":1,"currency":"USD","items":{"n":0.67}}],"shares":[0.67,0.67]}'
    - in: '{"orders":[]}'
    - {in: '{"orders":[{"rate":"x","items":[{"n":1}]}]}', rejected: bad_key}

- name: strings and numbers are elements for an entry that reads or replaces the element itself
  indices: {}
  lookups: []
  config:
    output:
      set:
        - {each: /tags, from: toUpperCase(.), to: .}
        - {each: /cards, from: "'***'", to: .}
        - {each: /n, from: "multiply(., 1.5)", to: ., type: "decimal(9,2)"}
  records:
    - {in: '{"tags":["a",null,"b"],"cards":["4111",4111],"n":[1,2]}', out: '{"tags":["A",null,"B"],"cards":["***","***"],"n":[1.50,3.00]}'}
    - {in: '{"cards":"4111"}', out: '{"cards":"***"}'}

- name: an element that lies within another is set before that replaces it
  indices: {}
  lookups: []
  config: {output: {set: {each: //x, from: 1, to: ./a}}}
  records:
    - {in: '{"x":{"a":{"b":{"x":{}}},"c":{"x":{}}}}', out: '{"x":{"a":1,"c":{"x":{"a":1}}}}'}

- name: a lookup passes over an element that its own write has replaced
  indices: {things: {documents: {1: '{"k":"a","v":1}'}}}
  lookups: [{name: thing, index: things, each: //x, coordinates: ./k => k, copy: $.v => ./a}]
  records:
    - {in: '{"x":{"k":"a","a":{"x":{"k":"a"}}}}', out: '{"x":{"k":"a","a":1}}'}

- name: a share of the total for each of many elements takes no quadratic work
  indices: {}
  lookups: []
  config: {output: {set: {each: /items, from: "divide(./n, sum(/items[*]/n), 5)", to: ./share}}}
  records:
    - {in: '{"items":[«19999 {"n":1},»{"n":1}]}', out: '{"items":[«19999 {"n":1,"share":0.00005},»{"n":1,"share":0.00005}]}'}

- name: under each, set writes into the element
  indices: {}
  lookups: []
  config: {output: {set: {each: /items, from: ./n, to: /n}}}
  refused: write `./n`

- name: what is valid now, by one time for the whole record
  indices:
    offers:
      mappings: {properties: {sku: {type: keyword}, until: {type: date}}}
      documents: {1: '{"sku":"A","until":"2020-01-01T00:00:00Z"}', 2: '{"sku":"A","until":"2999-01-01T00:00:00Z"}', 3: '{"sku":"B","until":"2020-01-01T00:00:00Z"}'}
  lookups: [{name: offer, index: offers, coordinates: [/sku => sku, {path: now(), field: until, op: gt}], hits: only, copy: _id => /offer}]
  config: {output: {set: [now() => /first, "/first = now() => /same"], remove: /first}}
  records:
    - {in: '{"sku":"A"}', out: '{"sku":"A","offer":"2","same":true}'}
    - {in: '{"sku":"B"}', out: '{"sku":"B","same":true}'}

- name: an address in bytes finds its network, and no bytes are no key
  indices: {networks: {mappings: {properties: {net: {type: ip_range}}}, documents: {1: '{"net":"192.0.2.0/24"}', 2: '{"net":"2001:db8::/32"}'}}}
  lookups: [{name: network, index: networks, coordinates: toAddress(/ip) => net, copy: _id => /net, outcome: /found}]
  records:
    - {in: '{"ip":"wAACBw=="}', out: '{"ip":"wAACBw==","net":"1","found":"hit"}'}
    - {in: '{"ip":"IAENuAAAAAAAAAAAAAAAAQ=="}', out: '{"ip":"IAENuAAAAAAAAAAAAAAAAQ==","net":"2","found":"hit"}'}
    - {in: '{"ip":""}', out: '{"ip":"","found":"no_key"}'}
    - {in: '{"ip":"wAAC"}', rejected: bad_key}

- name: an absurd exponent or number of places in a record is refused
  indices: {}
  lookups: []
  config: {output: {set: ["divide(sum(/a), 3, /places) => /q", "toDecimal(/bytes, /scale) => /d"]}}
  records:
    - {in: '{"a":[1,1e999999999],"places":2}', rejected: bad_key}
    - {in: '{"a":[1],"places":999999999}', rejected: bad_key}
    - {in: '{"bytes":"AQ==","scale":-999999999}', rejected: bad_key}
    - {in: '{"bytes":"«100000 f39/»","scale":2}', rejected: bad_key}

- name: each line item gets its own product
  indices:
    products:
      documents:
        1: '{"shop":"n","sku":"A","name":"apple"}'
        2: '{"shop":"n","sku":"B","name":"bean"}'
        3: '{"shop":"s","sku":"A","name":"apricot"}'
  lookups:
    - name: product
      index: products
      each: /items[*]
      coordinates: [/shop => shop, ./sku => sku]
      copy: [$.name => ./name]
      outcome: ./found
  records:
    - in: '{"shop":"n","items":[{"sku":"B"},{"sku":"X"},{"sku":"A"},{}]}'
      out: '{"shop":"n","items":[{"sku":"B","name":"bean","found":"hit"},{"sku":"X","found":"miss"},{"sku":"A","name":"apple","found":"hit"},{"found":"no_key"}]}'
    - in: '{"shop":"s","items":[]}'

- name: the price that was valid when the order was placed
  indices:
    prices:
      mappings: {properties: {sku: {type: keyword}, from: {type: date}}}
      documents:
        1: '{"sku":"A","from":"2024-01-01","price":1.00,"live":true}'
        2: '{"sku":"A","from":"2024-06-01","price":1.50,"live":true}'
        3: '{"sku":"A","from":"2024-07-01","price":9.99,"live":false}'
  lookups:
    - name: price
      index: prices
      coordinates: [/sku => sku, {path: /at, field: from, op: lte}]
      filter: {term: {live: true}}
      sort: from:desc
      copy: [$.price => /price]
  records:
    - {in: '{"sku":"A","at":"2024-03-05T10:00:00Z"}', out: '{"sku":"A","at":"2024-03-05T10:00:00Z","price":1.00}'}
    - {in: '{"sku":"A","at":"2024-08-01T00:00:00Z"}', out: '{"sku":"A","at":"2024-08-01T00:00:00Z","price":1.50}'}
    - in: '{"sku":"A","at":"2023-01-01T00:00:00Z"}'
    - {in: '{"sku":"A","at":"now"}', rejected: bad_key}

- name: the narrowest network wins, and clean differs from not checked
  indices:
    networks:
      mappings: {properties: {net: {type: ip_range}}}
      documents:
        1: '{"net":"198.51.100.0/24","bits":24,"zone":"campus"}'
        2: '{"net":"198.51.100.16/28","bits":28,"zone":"lab"}'
        3: '{"net":"2001:db8::/32","bits":32,"zone":"six"}'
  lookups:
    - name: network
      index: networks
      when: not(startsWith(/ip, '127.'))
      coordinates: [/ip => net]
      sort: bits:desc
      copy: [$.zone => /zone]
      on_error: keep
      outcome: /checked
  records:
    - {in: '{"ip":"198.51.100.20"}', out: '{"ip":"198.51.100.20","zone":"lab","checked":"hit"}'}
    - {in: '{"ip":"198.51.100.99"}', out: '{"ip":"198.51.100.99","zone":"campus","checked":"hit"}'}
    - {in: '{"ip":"2001:db8::1"}', out: '{"ip":"2001:db8::1","zone":"six","checked":"hit"}'}
    - {in: '{"ip":"203.0.113.1"}', out: '{"ip":"203.0.113.1","checked":"miss"}'}
    - {in: '{"ip":"127.0.0.1"}', out: '{"ip":"127.0.0.1","checked":"skipped"}'}
    - {in: '{"ip":"-"}', out: '{"ip":"-","checked":"error"}'}

- name: the shape of the result does not depend on the number of hits
  indices:
    tags:
      mappings: {properties: {k: {type: keyword}}}
      documents: {1: '{"k":"a","n":1,"v":"x"}', 2: '{"k":"a","n":2}', 3: '{"k":"b","n":3,"v":"z"}'}
  lookups:
    - name: all
      index: tags
      coordinates: [{path: /k, field: k, op: any}]
      hits: all
      sort: n:asc
      copy: [{from: $.v, to: /v, default: []}]
    - {name: only, index: tags, coordinates: [/one => k], hits: only, copy: [$.n => /n]}
  records:
    - {in: '{"k":"b"}', out: '{"k":"b","v":["z"]}'}
    - {in: '{"k":["b","a"]}', out: '{"k":["b","a"],"v":["x",null,"z"]}'}
    - {in: '{"k":"c","one":"b"}', out: '{"k":"c","one":"b","v":[],"n":3}'}
    - {in: '{"one":"a"}', rejected: too_many_hits}

- name: keys from change events, predicates and functions
  indices:
    people:
      mappings: {properties: {k: {type: keyword}}}
      documents: {1: '{"k":"ann@example.com","v":1}', 2: '{"k":"DE-00042","v":2}', 3: '{"k":"10115","v":3}', 4: '{"k":"","v":4}'}
  lookups:
    - name: mail
      index: people
      coordinates: ['toLowerCase(trim(coalesce(/after/mail, /before/mail))) => k']
      copy: [$.v => /mail]
    - name: code
      index: people
      coordinates: ["concat(/country, '-', padLeft(/n, 5, '0')) => k"]
      copy: [$.v => /code]
    - name: home
      index: people
      coordinates: ["/places[*][./type = 'home']/zip => k"]
      copy: [$.v => /home]
  records:
    - in: '{"after":null,"before":{"mail":" Ann@Example.com "}}'
      out: '{"after":null,"before":{"mail":" Ann@Example.com "},"mail":1}'
    - {in: '{"country":"DE","n":42}', out: '{"country":"DE","n":42,"code":2}'}
    - in: '{"places":[{"type":"work","zip":"1"},{"type":"home","zip":"10115"}]}'
      out: '{"places":[{"type":"work","zip":"1"},{"type":"home","zip":"10115"}],"home":3}'
    - {in: '{"places":[{"type":"home","zip":"1"},{"type":"home","zip":"2"}]}', rejected: bad_key}

- name: JsonPath as NiFi users type it
  indices:
    cards:
      documents:
        1: '{"k":1,"first-name":"Ann","@timestamp":"t0","phones":[{"type":"work","no":"1"},{"type":"home","no":"2"}]}'
  lookups:
    - name: card
      index: cards
      coordinates: [/k => k]
      copy:
        - $.first-name => /'first name'
        - $.@timestamp => /@seen
        - phones.[0].no => /first
        - $.phones[?(@.type == 'home')].no => /home
        - $.phones.length() => /phones
  records:
    - {in: '{"k":1}', out: '{"k":1,"first name":"Ann","@seen":"t0","first":"1","home":["2"],"phones":2}'}

- name: defaults, required values and values to keep
  indices:
    things:
      documents: {1: '{"k":1,"name":"x"}', 2: '{"k":2,"tier":"gold"}'}
  lookups:
    - name: thing
      index: things
      coordinates: [/k => k]
      copy:
        - {from: $.name, to: /name, required: true, overwrite: false}
        - {from: $.tier, to: /tier, default: basic}
  records:
    - {in: '{"k":1,"name":"mine"}', out: '{"k":1,"name":"mine","tier":"basic"}'}
    - {in: '{"k":1,"name":null}', out: '{"k":1,"name":"x","tier":"basic"}'}
    - {in: '{"k":2}', rejected: missing_value}
    - {in: '{"k":3}', out: '{"k":3,"tier":"basic"}'}
    - in: '{"k":3,"tier":"mine"}'

- name: looser matching, on request
  indices:
    places:
      documents: {1: '{"name":"Green Park"}'}
  lookups:
    - {name: text, index: places, coordinates: [{path: /t, field: name, op: text}], copy: [_id => /id]}
    - {name: wild, index: places, coordinates: [{path: /w, field: name, op: wildcard}], copy: [_id => /id]}
  records:
    - {in: '{"t":"the park"}', out: '{"t":"the park","id":"1"}'}
    - {in: '{"w":"Gr*Park"}', out: '{"w":"Gr*Park","id":"1"}'}

- name: looser matching, shapes included
  needs: opensearch 2
  indices:
    places:
      mappings: {properties: {area: {type: geo_shape}}}
      documents: {1: '{"name":"Green Park","area":"POLYGON((0 0,10 0,10 10,0 10,0 0))"}'}
  lookups:
    - {name: text, index: places, coordinates: [{path: /t, field: name, op: text}], copy: [_id => /id]}
    - {name: wild, index: places, coordinates: [{path: /w, field: name, op: wildcard}], copy: [_id => /id]}
    - {name: geo, index: places, coordinates: [{path: /g, field: area, op: intersects}], copy: [_id => /id]}
  records:
    - {in: '{"t":"the park"}', out: '{"t":"the park","id":"1"}'}
    - {in: '{"w":"Gr*Park"}', out: '{"w":"Gr*Park","id":"1"}'}
    - {in: '{"g":{"type":"Point","coordinates":[5,5]}}', out: '{"g":{"type":"Point","coordinates":[5,5]},"id":"1"}'}
    - in: '{"g":"POINT(50 50)"}'

- name: an unknown function is refused by name
  indices:
    things:
      documents: {1: '{"k":1}'}
  lookups:
    - {name: thing, index: things, coordinates: ['toLowercase(/k) => k']}
  refused: toLowerCase

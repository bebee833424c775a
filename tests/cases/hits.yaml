- name: the narrowest range needs no field for its size
  indices:
    networks:
      mappings: {properties: {net: {type: ip_range}}}
      documents: {1: '{"net":"10.0.0.0/8"}', 2: '{"net":"10.0.0.0/24"}', 3: '{"net":"10.0.0.0/16"}'}
  lookups: [{name: network, index: networks, coordinates: /ip => net, sort: "net:narrowest", copy: $.net => /net}]
  records:
    - {in: '{"ip":"10.0.0.5"}', out: '{"ip":"10.0.0.5","net":"10.0.0.0/24"}'}
    - {in: '{"ip":"10.0.1.5"}', out: '{"ip":"10.0.1.5","net":"10.0.0.0/16"}'}

- name: of a document's ranges only one that holds the key counts
  indices:
    networks:
      mappings: {properties: {net: {type: ip_range}}}
      documents:
        cloud: '{"net":["10.0.0.0/8","192.0.2.7/32","2001:db8::/126"]}'
        office: '{"net":["10.1.0.0/16","192.0.2.0/24",{"gte":"2001:db8::","lte":"2001:db8::ff"}]}'
  lookups: [{name: network, index: networks, coordinates: /ip => net, sort: "net:narrowest", hits: all, copy: _id => /ids}]
  records:
    - {in: '{"ip":"10.1.0.5"}', out: '{"ip":"10.1.0.5","ids":["office","cloud"]}'}
    - {in: '{"ip":"192.0.2.7"}', out: '{"ip":"192.0.2.7","ids":["cloud","office"]}'}
    - {in: '{"ip":"2001:db8::1"}', out: '{"ip":"2001:db8::1","ids":["cloud","office"]}'}

- name: floats are narrow by their length, and an open range is wider than any other
  indices:
    bands:
      mappings: {properties: {span: {type: double_range}}}
      documents:
        around-zero: '{"span":{"gte":-1,"lte":2}}'
        long: '{"span":{"gte":1,"lte":9}}'
        open: '{"span":{"gte":1}}'
        more-open: '{"span":{"gte":0.5}}'
  lookups: [{name: band, index: bands, coordinates: /x => span, sort: "span:narrowest", hits: all, copy: _id => /ids}]
  records:
    - {in: '{"x":1.5}', out: '{"x":1.5,"ids":["around-zero","long","open","more-open"]}'}

- name: the shortest period comes first, and a document without one last
  indices:
    offers:
      mappings: {properties: {valid: {type: date_range}}}
      documents:
        always: '{}'
        since: '{"valid":{"gte":"2024-01-01"}}'
        june: '{"valid":{"gte":"2024-06-01","lt":"2024-07-01"}}'
        year: '{"valid":{"gte":"2024-01-01","lt":"2025-01-01"}}'
  lookups: [{name: offer, index: offers, coordinates: [{path: /at, field: valid, or_missing: true}], sort: "valid:narrowest", hits: all, copy: _id => /ids}]
  records:
    - {in: '{"at":"2024-06-15T00:00:00Z"}', out: '{"at":"2024-06-15T00:00:00Z","ids":["june","year","since","always"]}'}

- name: ranges that cannot be measured are not put in any order
  indices:
    offers:
      mappings: {properties: {valid: {type: date_range, format: "dd.MM.yyyy||epoch_millis"}}}
      documents: {1: '{"valid":{"gte":"01.01.2024||-1y","lt":"01.01.2025"}}', 2: '{"valid":{"gte":"01.06.2024","lt":"01.07.2024"}}'}
  lookups: [{name: offer, index: offers, coordinates: /at => valid, sort: "valid:narrowest", copy: _id => /id}]
  records:
    - {in: '{"at":1718409600000}', rejected: bad_document}
    - {in: '{"at":1706745600000}', out: '{"at":1706745600000,"id":"1"}'}

- name: more ranges than a first page holds are all measured
  indices:
    bands:
      mappings: {properties: {span: {type: long_range}}}
      bulk: "«150 {\"span\":{\"gte\":0,\"lte\":9#}}\n»{\"span\":{\"gte\":4,\"lte\":6}}"
  lookups: [{name: band, index: bands, coordinates: /x => span, sort: "span:narrowest", copy: $.span.lte => /to}]
  records:
    - {in: '{"x":5}', out: '{"x":5,"to":6}'}

- name: narrowest needs a range field
  indices: {things: {mappings: {properties: {n: {type: long}}}}}
  lookups: [{name: thing, index: things, coordinates: /n => n, sort: "n:narrowest", copy: _id => /id}]
  refused: needs a range field

- name: narrowest needs a coordinate on its field
  indices: {things: {mappings: {properties: {n: {type: long}, span: {type: long_range}}}}}
  lookups: [{name: thing, index: things, coordinates: /n => n, sort: "span:narrowest", copy: _id => /id}]
  refused: no coordinate has `span`

- name: narrowest cannot go with a sort by score
  indices: {things: {mappings: {properties: {span: {type: long_range}}}}}
  lookups: [{name: thing, index: things, coordinates: /n => span, sort: ["_score:desc", "span:narrowest"], copy: _id => /id}]
  refused: sort only by keywords, numbers and dates

- name: several hits as objects
  indices: {prices: {documents: {1: '{"sku":"A","price":9.90,"n":1}', 2: '{"sku":"A","price":12.50,"n":2}'}}}
  lookups: [{name: price, index: prices, coordinates: /sku => sku, hits: 3, sort: "n:desc", copy: ["_id => /offers[*]/id", "$.price => /offers[*]/price"]}]
  records:
    - {in: '{"sku":"A"}', out: '{"sku":"A","offers":[{"id":"2","price":12.50},{"id":"1","price":9.90}]}'}
    - {in: '{"sku":"A","offers":[{"old":1},2,3]}', out: '{"sku":"A","offers":[{"id":"2","price":12.50},{"id":"1","price":9.90}]}'}
    - in: '{"sku":"Z"}'

- name: each hit's object has its own default and type, also under each
  indices: {prices: {documents: {1: '{"sku":"A","price":9.9,"n":1,"unit":"kg"}', 2: '{"sku":"A","n":2}'}}}
  lookups:
    - name: price
      index: prices
      each: /items
      coordinates: ./sku => sku
      hits: all
      sort: "n:asc"
      copy:
        - {from: $.price, to: "./offers[*]/price/net", type: "decimal(6,2)"}
        - {from: $.unit, to: "./offers[*]/unit", default: piece}
  records:
    - in: '{"items":[{"sku":"A"},{"sku":"Z"}]}'
      out: '{"items":[{"sku":"A","offers":[{"price":{"net":9.90},"unit":"kg"},{"price":{"net":null},"unit":"piece"}]},{"sku":"Z"}]}'

- name: whole documents as objects gain their ids
  indices: {prices: {documents: {1: '{"sku":"A","n":1}', 2: '{"sku":"A","n":2}'}}}
  lookups: [{name: price, index: prices, coordinates: /sku => sku, hits: all, sort: "n:asc", copy: ["$ => /offers[*]", "_id => /offers[*]/id"]}]
  records:
    - {in: '{"sku":"A"}', out: '{"sku":"A","offers":[{"sku":"A","n":1,"id":"1"},{"sku":"A","n":2,"id":"2"}]}'}

- name: an object for each hit needs several hits
  indices: {prices: {documents: {1: '{"sku":"A"}'}}}
  lookups: [{name: price, index: prices, coordinates: /sku => sku, copy: "_id => /offers[*]/id"}]
  refused: set `hits` to `all` or to a number

- name: or_missing accepts an open end, and still needs a key
  indices:
    rates:
      mappings: {properties: {k: {type: keyword}, to: {type: date}}}
      documents: {1: '{"k":"closed","to":"2024-06-01"}', 2: '{"k":"open"}', 3: '{"k":"null","to":null}'}
  lookups:
    - {name: rate, index: rates, coordinates: [/k => k, {path: /at, field: to, op: gt, or_missing: true}], outcome: /o}
  records:
    - {in: '{"k":"closed","at":"2024-05-01"}', out: '{"k":"closed","at":"2024-05-01","o":"hit"}'}
    - {in: '{"k":"closed","at":"2024-07-01"}', out: '{"k":"closed","at":"2024-07-01","o":"miss"}'}
    - {in: '{"k":"open","at":"2024-07-01"}', out: '{"k":"open","at":"2024-07-01","o":"hit"}'}
    - {in: '{"k":"null","at":"2024-07-01"}', out: '{"k":"null","at":"2024-07-01","o":"hit"}'}
    - {in: '{"k":"open"}', out: '{"k":"open","o":"no_key"}'}

- name: or_missing in a nested field is judged per element, and accepts a document without elements
  indices:
    firms:
      mappings: {properties: {terms: {type: nested, properties: {from: {type: long}, to: {type: long}}}}}
      documents: {1: '{"k":1,"terms":[{"from":1,"to":5},{"from":10}]}', 2: '{"k":2,"terms":[{"from":1,"to":5}]}', 3: '{"k":3}'}
  lookups:
    - name: both
      index: firms
      coordinates: [/k => k, {path: /n, field: terms.from, op: lte}, {path: /n, field: terms.to, op: gt, or_missing: true}]
      outcome: /both
    - {name: end, index: firms, coordinates: [/k => k, {path: /n, field: terms.to, op: gt, or_missing: true}], outcome: /end}
  records:
    - {in: '{"k":1,"n":3}', out: '{"k":1,"n":3,"both":"hit","end":"hit"}'}
    - {in: '{"k":1,"n":7}', out: '{"k":1,"n":7,"both":"miss","end":"hit"}'}
    - {in: '{"k":1,"n":12}', out: '{"k":1,"n":12,"both":"hit","end":"hit"}'}
    - {in: '{"k":2,"n":12}', out: '{"k":2,"n":12,"both":"miss","end":"miss"}'}
    - {in: '{"k":3,"n":12}', out: '{"k":3,"n":12,"both":"miss","end":"hit"}'}

- name: comparisons have the document's field on the left
  indices:
    steps:
      documents: {1: '{"n":1}', 2: '{"n":2}', 3: '{"n":3}'}
  lookups:
    - {name: lt, index: steps, coordinates: [{path: /n, field: n, op: lt}], hits: all, sort: n:asc, copy: [$.n => /lt]}
    - {name: lte, index: steps, coordinates: [{path: /n, field: n, op: lte}], hits: all, sort: n:asc, copy: [$.n => /lte]}
    - {name: gt, index: steps, coordinates: [{path: /n, field: n, op: gt}], hits: all, sort: n:asc, copy: [$.n => /gt]}
    - {name: gte, index: steps, coordinates: [{path: /n, field: n, op: gte}], hits: all, sort: n:desc, copy: [$.n => /gte]}
  records:
    - {in: '{"n":2}', out: '{"n":2,"lt":[1],"lte":[1,2],"gt":[3],"gte":[3,2]}'}
    - {in: '{"n":"banana"}', rejected: bad_key}
    - {in: '{"n":2.5}', out: '{"n":2.5,"lt":[1,2],"lte":[1,2],"gt":[3],"gte":[3]}'}

- name: any takes an array or several values, each literally
  indices:
    parts:
      documents: {1: '{"sku":"AB-100","n":1}', 2: '{"sku":"CD-200","n":2}'}
  lookups:
    - {name: array, index: parts, coordinates: [{path: /a, field: sku, op: any}], copy: [_id => /id], outcome: /o}
    - {name: several, index: parts, coordinates: [{path: '/s[*]/n', field: n, op: any}], copy: [_id => /id]}
  records:
    - {in: '{"a":["AB-200",null,"CD-200"]}', out: '{"a":["AB-200",null,"CD-200"],"id":"2","o":"hit"}'}
    - {in: '{"a":["AB*"]}', out: '{"a":["AB*"],"o":"miss"}'}
    - {in: '{"a":[]}', out: '{"a":[],"o":"no_key"}'}
    - {in: '{"a":[{}]}', rejected: bad_key}
    - {in: '{"s":[{"n":9},{"n":1}]}', out: '{"s":[{"n":9},{"n":1}],"o":"no_key","id":"1"}'}
    - {in: '{"s":[{"n":1},{"n":"banana"}]}', out: '{"s":[{"n":1},{"n":"banana"}],"o":"no_key","id":"1"}'}
    - {in: '{"s":[{"n":"apple"},{"n":"banana"}]}', rejected: bad_key}
    - {in: '{"a":[«5000 "w#",»"AB-100"]}', out: '{"a":[«5000 "w#",»"AB-100"],"id":"1","o":"hit"}'}
    - {in: '{"a":[«70000 "w#",»"AB-100"]}', rejected: bad_key}

- name: unit says what a number for a date counts
  indices:
    days:
      mappings: {properties: {day: {type: date, format: yyyy-MM-dd}}}
      documents: {1: '{"day":"2024-03-05"}'}
  lookups:
    - {name: days, index: days, coordinates: [{path: /d, field: day, unit: days}], copy: [_id => /id]}
    - {name: s, index: days, coordinates: [{path: /s, field: day, unit: s}], copy: [_id => /id]}
    - {name: ms, index: days, coordinates: [{path: /ms, field: day, unit: ms}], copy: [_id => /id]}
    - {name: us, index: days, coordinates: [{path: /us, field: day, unit: us}], copy: [_id => /id]}
    - {name: ns, index: days, coordinates: [{path: /ns, field: day, unit: ns, op: lte}], copy: [_id => /id]}
  records:
    - {in: '{"d":19787}', out: '{"d":19787,"id":"1"}'}
    - in: '{"d":19788}'
    - {in: '{"d":"2024-03-05"}', out: '{"d":"2024-03-05","id":"1"}'}
    - {in: '{"s":1709596800}', out: '{"s":1709596800,"id":"1"}'}
    - {in: '{"ms":1709596800000}', out: '{"ms":1709596800000,"id":"1"}'}
    - {in: '{"us":1709596800000000}', out: '{"us":1709596800000000,"id":"1"}'}
    - {in: '{"ns":1709596800000000000}', out: '{"ns":1709596800000000000,"id":"1"}'}
    - in: '{"ns":1709596799999999999}'
    - {in: '{"d":1e300}', rejected: bad_key}

- name: hits takes the first so many, the only one, or all up to a thousand
  indices:
    many:
      bulk: "«1000 {\"k\":1,\"n\":#}\n»«1001 {\"k\":2,\"n\":#}\n»{\"k\":3,\"n\":7}"
  lookups:
    - {name: two, index: many, coordinates: [/two => k], hits: 2, sort: n:desc, copy: [$.n => /n]}
    - {name: one, index: many, coordinates: [/one => k], hits: 1, sort: n:desc, copy: [$.n => /n]}
    - {name: only, index: many, coordinates: [/only => k], hits: only, copy: [$.n => /n]}
    - {name: all, index: many, coordinates: [/all => k], hits: all, sort: n:asc, copy: [$.n => /n]}
  records:
    - {in: '{"two":2}', out: '{"two":2,"n":[1000,999]}'}
    - {in: '{"two":3}', out: '{"two":3,"n":[7]}'}
    - {in: '{"one":2}', out: '{"one":2,"n":[1000]}'}
    - {in: '{"only":3}', out: '{"only":3,"n":7}'}
    - {in: '{"only":1}', rejected: too_many_hits}
    - {in: '{"all":1}', out: '{"all":1,"n":[«999 #,»999]}'}
    - {in: '{"all":2}', rejected: too_many_hits}
    - in: '{"all":4}'

- name: on_error keep undoes a half-done write, and spares other lookups' writes
  indices: &things
    things:
      mappings: {dynamic: false, properties: {k: {type: long}, at: {type: date}}}
      documents: {1: '{"k":1,"a":"x","b":1.50,"more":{"p":{"new":1},"q":2}}', 2: '{"k":2,"a":null,"more":7}'}
  lookups:
    - {name: before, index: things, coordinates: [/k => k], copy: [_id => /id]}
    - {name: half, index: things, coordinates: [/k => k], copy: [$.a => /a, $.a => /made/a, $.b => /in/b], on_error: keep, outcome: /o}
    - {name: after, index: things, coordinates: [/k => k], copy: [$.b => /b]}
  records:
    - {in: '{"k":1,"a":1.0,"in":5}', out: '{"k":1,"a":1.0,"in":5,"id":"1","o":"error","b":1.50}'}
    - {in: '{"k":1,"a":1.0}', out: '{"k":1,"a":"x","id":"1","made":{"a":"x"},"in":{"b":1.50},"o":"hit","b":1.50}'}

- name: under each, on_error keep undoes the writes of the failing element alone
  indices: *things
  lookups:
    - {name: half, index: things, each: /i, coordinates: [./k => k], copy: [$.a => ./a, $.b => ./in/b], on_error: keep, outcome: ./o}
  records:
    - in: '{"i":[{"k":1},{"k":1,"in":5},{"k":"banana"}]}'
      out: '{"i":[{"k":1,"a":"x","in":{"b":1.50},"o":"hit"},{"k":1,"in":5,"o":"error"},{"k":"banana","o":"error"}]}'

- name: when is tested per element, and a skipped one gets no default
  indices: *things
  lookups:
    - name: thing
      index: things
      each: /i
      when: ['./n > 0', '/live = true']
      coordinates: [./k => k]
      copy: [{from: $.a, to: ./a, default: none}]
      outcome: ./o
  records:
    - in: '{"live":true,"i":[{"k":1,"n":1},{"k":1,"n":0},{"k":[]},{"k":9,"n":1}]}'
      out: '{"live":true,"i":[{"k":1,"n":1,"a":"x","o":"hit"},{"k":1,"n":0,"o":"skipped"},{"k":[],"o":"skipped"},{"k":9,"n":1,"a":"none","o":"miss"}]}'
    - {in: '{"live":false,"i":{"k":1,"n":1}}', out: '{"live":false,"i":{"k":1,"n":1,"o":"skipped"}}'}
    - {in: '{"live":true,"i":[{"k":1,"n":1},{"k":[],"n":1}]}', rejected: bad_key}
    - in: '{"live":true,"i":null}'

- name: an element's parent is the object that holds its array
  indices: *things
  lookups:
    - {name: parent, index: things, each: '/boxes[*]/i[*]', coordinates: [../k => k], copy: [_id => ./box]}
    - {name: top, index: things, each: '/boxes[*]/i[*]', coordinates: [../../k => k], copy: [_id => ./top]}
  records:
    - in: '{"k":2,"boxes":[{"k":1,"i":[{"k":2},{}]},{"k":2,"i":[{}]},{"i":[{}]}]}'
      out: '{"k":2,"boxes":[{"k":1,"i":[{"k":2,"box":"1","top":"2"},{"box":"1","top":"2"}]},{"k":2,"i":[{"box":"2","top":"2"}]},{"i":[{"top":"2"}]}]}'

- name: under each, on_miss applies if any element misses
  indices: *things
  lookups:
    - {name: unmatched, index: things, each: /u, coordinates: [./k => k], copy: [_id => ./id], on_miss: unmatched}
    - {name: drop, index: things, each: /d, coordinates: [./k => k], on_miss: drop}
    - {name: dead, index: things, each: /x, coordinates: [./k => k], on_miss: dead_letter}
  records:
    - {in: '{"u":[{"k":1}],"d":[{"k":2}],"x":[]}', out: '{"u":[{"k":1,"id":"1"}],"d":[{"k":2}],"x":[]}'}
    - {in: '{"u":[{"k":9},{"k":1}]}', unmatched: '{"u":[{"k":9},{"k":1,"id":"1"}]}'}
    - {in: '{"d":[{"k":1},{}]}', dropped: true}
    - {in: '{"x":[{"k":1},{"k":9}]}', rejected: miss}
    - {in: '{"d":[{"k":9}],"x":[{"k":9}]}', dropped: true}
    - {in: '{"u":[{"k":9}],"x":[{"k":9}]}', rejected: miss}

- name: an object is merged one level deep
  indices: *things
  lookups:
    - {name: element, index: things, each: /i, coordinates: [./k => k], copy: [$.more => .]}
    - {name: record, index: things, coordinates: [/k => k], copy: [{from: $.more, to: /, overwrite: false}]}
  records:
    - {in: '{"i":[{"p":{"old":1},"k":1}]}', out: '{"i":[{"p":{"new":1},"k":1,"q":2}]}'}
    - {in: '{"q":null,"p":0,"k":1}', out: '{"q":2,"p":0,"k":1}'}
    - {in: '{"i":[{"k":2}]}', rejected: conflict}

- name: a default fills only what is missing or null, and the outcome comes last
  indices: *things
  lookups:
    - name: thing
      index: things
      coordinates: [/k => k]
      outcome: /o
      copy: [{from: $.a, to: /a, default: '007'}, {from: $.b, to: /in/b, default: {none: [true]}}]
  records:
    - {in: '{"k":2,"a":"mine"}', out: '{"k":2,"a":null,"in":{"b":{"none":[true]}},"o":"hit"}'}
    - {in: '{"k":9,"a":null,"in":{"b":false}}', out: '{"k":9,"a":"007","in":{"b":false},"o":"miss"}'}
    - {in: '{"o":1,"in":null}', out: '{"o":"no_key","in":{"b":{"none":[true]}},"a":"007"}'}
    - {in: '{"k":9,"in":5}', rejected: conflict}

- name: a filter with an unknown clause is refused at start
  indices: *things
  lookups: [{name: thing, index: things, coordinates: [/k => k], filter: {trem: {k: 1}}, outcome: /o}]
  refused: filter

- name: a filter with a value that its field refuses is refused at start
  indices: *things
  lookups: [{name: thing, index: things, coordinates: [/k => k], filter: {term: {at: banana}}, outcome: /o}]
  refused: filter

- name: a sort by an unknown field is refused at start
  indices: *things
  lookups: [{name: thing, index: things, coordinates: [/k => k], sort: 'nowhere:asc', outcome: /o}]
  refused: nowhere

- name: a sort by a field that cannot be sorted is refused at start
  indices: &notes
    notes:
      mappings: {properties: {k: {type: keyword}, words: {type: text}}}
      documents: {1: '{"k":"abc","words":"green park"}'}
  lookups: [{name: note, index: notes, coordinates: [/k => k], sort: 'words:asc', outcome: /o}]
  refused: sort

- name: deep JSON is too_deep only where it has to be read
  indices: *things
  lookups:
    - {name: thing, index: things, coordinates: [/k => k], copy: [$.a => /a]}
  records:
    - {in: '{"k":1,"x":«100 [»«100 ]»}', out: '{"k":1,"x":«100 [»«100 ]»,"a":"x"}'}
    - {in: '{"k":1,"x":«100000 [»«100000 ]»}', out: '{"k":1,"x":«100000 [»«100000 ]»,"a":"x"}'}

- name: a text of more words than the server takes is that record's error
  indices: *notes
  lookups:
    - {name: text, index: notes, coordinates: [{path: /t, field: words, op: text}], copy: [_id => /id]}
    - {name: literal, index: notes, coordinates: [/l => words], copy: [_id => /id]}
  records:
    # Elasticsearch sizes its clause limit by heap and cores, so these stay well clear of it.
    - {in: '{"t":"«1000 w# »park"}', out: '{"t":"«1000 w# »park","id":"1"}'}
    - {in: '{"t":"«300000 w# »park"}', rejected: bad_key}
    - {in: '{"l":"«300000 w# »park"}', rejected: bad_key}
    - in: '{"t":"?!"}'
    - in: '{"l":"Park, green"}'
    - {in: '{"l":"Green Park"}', out: '{"l":"Green Park","id":"1"}'}

- name: a text of 2,000 words is past OpenSearch's limit of 1,024 clauses
  needs: opensearch 2
  indices: *notes
  lookups:
    - {name: text, index: notes, coordinates: [{path: /t, field: words, op: text}], copy: [_id => /id]}
  records:
    - {in: '{"t":"«1999 w# »park"}', rejected: bad_key}
    - {in: '{"t":"park"}', out: '{"t":"park","id":"1"}'}

- name: a wildcard that is too complex is that record's error
  indices: *notes
  lookups:
    - {name: wild, index: notes, coordinates: [{path: /w, field: k, op: wildcard}], copy: [_id => /id]}
  records:
    - {in: '{"w":"a?c"}', out: '{"w":"a?c","id":"1"}'}
    - {in: '{"w":"*a«40 ?»"}', rejected: bad_key}
    - in: '{"w":"a\\*"}'
    - {in: '{"w":"*c"}', out: '{"w":"*c","id":"1"}'}

- name: a bad shape for a geo_point field is that record's error
  indices:
    places:
      mappings: {properties: {at: {type: geo_point}}}
      documents: {1: '{"at":"POINT (5 5)"}'}
  lookups: &intersects
    - {name: geo, index: places, coordinates: [{path: /g, field: at, op: intersects}], copy: [_id => /id]}
  records: &shapes
    - {in: '{"g":"POLYGON((4 4,6 4,6 6,4 6,4 4))"}', out: '{"g":"POLYGON((4 4,6 4,6 6,4 6,4 4))","id":"1"}'}
    - {in: '{"g":"banana"}', rejected: bad_key}
    - {in: '{"g":""}', rejected: bad_key}
    - {in: '{"g":"POINT(1"}', rejected: bad_key}
    - {in: '{"g":"POLYGON((0 0,1 1))"}', rejected: bad_key}
    - {in: '{"g":"POINT(NaN NaN)"}', rejected: bad_key}
    - {in: '{"g":7}', rejected: bad_key}
    - {in: '{"g":[5]}', rejected: bad_key}
    - {in: '{"g":{}}', rejected: bad_key}
    - {in: '{"g":{"type":"Blob","coordinates":[5,5]}}', rejected: bad_key}
    - {in: '{"g":{"type":"Point"}}', rejected: bad_key}
    - {in: '{"g":{"type":"Point","coordinates":["a","b"]}}', rejected: bad_key}
    - {in: '{"g":{"type":"Polygon","coordinates":[]}}', rejected: bad_key}
    - {in: '{"g":{"type":"Polygon","coordinates":[5,5]}}', rejected: bad_key}
    - {in: '{"g":{"type":"Point","coordinates":«200 [»«200 ]»}}', rejected: too_deep}
    - {in: '{"g":"«200 GEOMETRYCOLLECTION(»POINT(5 5)«200 )»"}', rejected: too_deep}
    - in: '{"g":"POLYGON((40 40,60 40,60 60,40 60,40 40))"}'

- name: a bad shape for a geo_shape field is that record's error
  needs: opensearch 2
  indices: &areas
    places:
      mappings: {properties: {at: {type: geo_shape}}}
      documents: {1: '{"at":"POLYGON((0 0,10 0,10 10,0 10,0 0))"}'}
  lookups: *intersects
  records: *shapes

- name: a shape that makes OpenSearch's parser throw is that record's error, not an outage
  needs: opensearch 2
  indices: *areas
  lookups: *intersects
  records:
    - {in: '{"g":{"type":"LineString","coordinates":[5,5]}}', rejected: bad_key}
    - {in: '{"g":{"type":"envelope","coordinates":[5,5]}}', rejected: bad_key}
    - {in: '{"g":"POINT(5 5)"}', out: '{"g":"POINT(5 5)","id":"1"}'}
    - {in: '{"g":[5,5]}', out: '{"g":[5,5],"id":"1"}'}

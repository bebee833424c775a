- name: a count past ten thousand, and a sum
  indices:
    orders:
      mappings: {properties: {customer: {type: keyword}, total: {type: long}}}
      bulk: "«12000 {\"customer\":\"a\",\"total\":2}\n»"
      documents: {b: '{"customer":"b","total":7}'}
  lookups:
    - name: history
      index: orders
      coordinates: /customer => customer
      aggregations: {spent: {sum: {field: total}}}
      copy: [_count => /orders, _aggregations.spent.value => /spent]
  records:
    - {in: '{"customer":"a"}', out: '{"customer":"a","orders":12000,"spent":24000.0}'}
    - {in: '{"customer":"b"}', out: '{"customer":"b","orders":1,"spent":7.0}'}
    - {in: '{"customer":"c"}', out: '{"customer":"c","orders":0,"spent":0.0}'}

- name: a miss gets the count and a record without a key gets only defaults
  indices: &orders
    orders:
      mappings: {properties: {customer: {type: keyword}, total: {type: long}, shop: {type: keyword}, at: {type: date}}}
      documents:
        1: '{"customer":"a","total":10,"shop":"north","at":"2024-01-01T00:00:00Z","_count":"own"}'
        2: '{"customer":"a","total":30000000,"shop":"south","at":"2024-02-01T00:00:00Z"}'
        3: '{"customer":"a","total":5,"shop":"south","at":"2024-03-01T00:00:00Z"}'
        4: '{"customer":"42","shop":"north","at":"2024-01-01T00:00:00Z"}'
  lookups:
    - name: history
      index: orders
      coordinates: /c => customer
      aggregations: {most: {max: {field: total}}, mean: {avg: {field: total}}}
      copy: [_count => /n, _aggregations.most.value => /most, {from: _aggregations.mean.value, to: /mean, default: 0}]
      outcome: /outcome
  records:
    - {in: '{"c":"a"}', out: '{"c":"a","n":3,"most":3.0E7,"mean":1.0000005E7,"outcome":"hit"}'}
    - {in: '{"c":"z"}', out: '{"c":"z","n":0,"most":null,"mean":0,"outcome":"miss"}'}
    - {in: '{}', out: '{"mean":0,"outcome":"no_key"}'}
    - {in: '{"c":42.0}', out: '{"c":42.0,"n":1,"most":null,"mean":0,"outcome":"hit"}'}
    - {in: '{"c":43.0}', out: '{"c":43.0,"n":0,"most":null,"mean":0,"outcome":"miss"}'}
    - {in: '{"c":["a"]}', rejected: bad_key}

- name: a count beside documents is one number, however many hits are taken
  indices: *orders
  lookups:
    - {name: count, index: orders, coordinates: /c => customer, sort: "at:asc", hits: 2, copy: [$.total => /first, _count => /n, $._count => /own]}
    - name: sum
      index: orders
      coordinates: /c => customer
      sort: at:desc
      aggregations: {totals: {stats: {field: total}}}
      copy: [$.shop => /last, _aggregations.totals.sum => /sum]
  records:
    - {in: '{"c":"a"}', out: '{"c":"a","first":[10,30000000],"n":3,"own":["own",null],"last":"south","sum":3.0000015E7}'}
    - {in: '{"c":"z"}', out: '{"c":"z","n":0,"sum":0.0}'}

- name: a customer's earlier orders, and those of each line's customer
  indices: *orders
  lookups:
    - {name: earlier, index: orders, coordinates: [/c => customer, {path: /at, field: at, op: lt}], copy: _count => /earlier}
    - {name: line, index: orders, each: /lines, coordinates: [./c => customer, ./shop => shop], copy: _count => ./n}
    - {name: id, index: orders, coordinates: /id => _id, copy: _count => /ids}
  records:
    - {in: '{"c":"a","at":"2024-01-01T00:00:00Z","id":1}', out: '{"c":"a","at":"2024-01-01T00:00:00Z","id":1,"earlier":0,"ids":1}'}
    - {in: '{"c":"a","at":"2024-02-15T00:00:00Z","id":9}', out: '{"c":"a","at":"2024-02-15T00:00:00Z","id":9,"earlier":2,"ids":0}'}
    - in: '{"lines":[{"c":"a","shop":"south"},{"c":"42","shop":"south"},{"c":"42","shop":"north"},{}]}'
      out: '{"lines":[{"c":"a","shop":"south","n":2},{"c":"42","shop":"south","n":0},{"c":"42","shop":"north","n":1},{}]}'

- name: the count decides the route and the rules of hits
  indices: *orders
  lookups:
    - name: history
      index: orders
      coordinates: /c => customer
      hits: only
      on_miss: unmatched
      aggregations: {least: {min: {field: total}}}
      copy: [_count => /n, {from: _aggregations.least.value, to: /least, required: true}]
  records:
    - {in: '{"c":"a"}', rejected: too_many_hits}
    - {in: '{"c":"42"}', rejected: missing_value}
    - {in: '{"c":"z"}', unmatched: '{"c":"z","n":0,"least":null}'}

- name: a filter and a query of one's own bound what is counted
  indices: *orders
  lookups:
    - {name: south, index: orders, coordinates: /c => customer, filter: {term: {shop: south}}, copy: _count => /south}
    - name: shops
      index: orders
      query: {prefix: {customer: {$path: /c}}}
      aggregations: {shops: {terms: {field: shop}, aggs: {last: {max: {field: at}}}}}
      copy: ["_aggregations.shops.buckets[*].key => /shops", "_aggregations.shops.buckets[0].last.value_as_string => /last"]
  records:
    - {in: '{"c":"a"}', out: '{"c":"a","south":2,"shops":["south","north"],"last":"2024-03-01T00:00:00.000Z"}'}
    - {in: '{"c":"4"}', out: '{"c":"4","south":0,"shops":["north"],"last":"2024-01-01T00:00:00.000Z"}'}
    - {in: '{"c":"z"}', out: '{"c":"z","south":0,"shops":[]}'}

- name: documents below the least score are in no aggregation
  indices:
    notes:
      mappings: {properties: {text: {type: text}, shop: {type: keyword}, v: {type: long}}}
      documents:
        1: '{"text":"x x x","shop":"north","v":1}'
        2: '{"text":"x a b c d e f g h","shop":"south","v":2}'
        3: '{"text":"y","shop":"south","v":4}'
  lookups:
    - name: words
      index: notes
      query: {match: {text: {$path: /text}}}
      min_score: 0.34   # Between 0.79 and 0.33, and between the 0.36 and 0.15 that OpenSearch 3 gives.
      aggregations: &scored
        all: {filter: {match_all: {}}}
        shops: {terms: {field: shop}}
        some: {range: {field: v, ranges: [{from: 0, to: 9}]}}
      copy: &counts [_count => /n, _aggregations.all.doc_count => /all, "_aggregations.shops.buckets[*].key => /shops", "_aggregations.some.buckets[0].doc_count => /some"]
    - {name: range, index: notes, query: {range: {v: {gte: {$path: /v}}}}, min_score: 2, aggregations: *scored, copy: *counts}
  records:
    - {in: '{"text":"x"}', out: '{"text":"x","n":1,"all":1,"shops":["north"],"some":1}'}
    - {in: '{"v":0}', out: '{"v":0,"n":0,"all":0,"shops":[],"some":0}'}

- name: the nearest vectors are not counted
  indices: {}
  lookups: [{name: near, index: things, query: {knn: {field: vector, query_vector: {$path: /v}}}, copy: _count => /n}]
  refused: nothing is counted exactly

- name: a pipeline reads every bucket
  indices: *orders
  lookups:
    - name: months
      index: orders
      coordinates: /months => customer
      aggregations:
        months: {date_histogram: {field: at, calendar_interval: month}, aggs: {spent: {sum: {field: total}}}}
        least: {min_bucket: {buckets_path: months>spent}}
      copy: ["_aggregations.months.buckets[*].doc_count => /orders", _aggregations.least.value => /least]
    - name: shops
      index: orders
      coordinates: /shops => customer
      aggregations: {shops: {terms: {field: shop, size: 1}}, all: {sum_bucket: {buckets_path: shops>_count}}}
      copy: _aggregations.all.value => /all
  records:
    - {in: '{"months":"a"}', out: '{"months":"a","orders":[1,1,1],"least":5.0}'}
    - {in: '{"shops":"42"}', out: '{"shops":"42","all":1.0}'}
    - {in: '{"shops":"a"}', rejected: inexact}

- name: buckets are left out only where a size asks for the first
  indices: &many
    orders:
      mappings: {properties: {customer: {type: keyword}, sku: {type: keyword}}}
      settings: {number_of_shards: 2}
      bulk: "«11 {\"customer\":\"wide\",\"sku\":\"s#\"}\n»«200 {\"customer\":\"wider\",\"sku\":\"s#\"}\n»«3 {\"customer\":\"wider\",\"sku\":\"best\"}\n»"
      documents: {1: '{"customer":"narrow","sku":"s0"}'}
  lookups:
    - {name: all, index: orders, coordinates: /all => customer, aggregations: {a: {terms: {field: sku}}}, copy: "_aggregations.a.buckets[*].key => /skus"}
    - {name: top, index: orders, coordinates: /top => customer, aggregations: {a: {terms: {field: sku, size: 1}}}, copy: "_aggregations.a.buckets[0] => /best"}
    - {name: distinct, index: orders, coordinates: /distinct => customer, aggregations: {a: {terms: {field: sku, size: 20}}}, copy: _aggregations.a.buckets.length() => /n}
    - {name: doubt, index: orders, coordinates: /doubt => customer, aggregations: {a: {terms: {field: sku, size: 2, shard_size: 2}}}, copy: "_aggregations.a.buckets[0].key => /best"}
    - name: inner
      index: orders
      coordinates: /inner => customer
      aggregations: {a: {terms: {field: customer}, aggs: {b: {filter: {match_all: {}}, aggs: {c: {terms: {field: sku}}}}}}}
      copy: "_aggregations.a.buckets[0].b.c.buckets[0].key => /sku"
  records:
    - {in: '{"all":"narrow"}', out: '{"all":"narrow","skus":["s0"]}'}
    - {in: '{"all":"wide"}', rejected: inexact}
    - {in: '{"top":"wider"}', out: '{"top":"wider","best":{"key":"best","doc_count":3}}'}
    - {in: '{"distinct":"wide"}', out: '{"distinct":"wide","n":11}'}
    - {in: '{"distinct":"wider"}', rejected: inexact}
    - {in: '{"doubt":"wider"}', rejected: inexact}
    - {in: '{"inner":"narrow"}', out: '{"inner":"narrow","sku":"s0"}'}
    - {in: '{"inner":"wide"}', rejected: inexact}

- name: estimates and partial results are there for the asking
  indices: *many
  lookups:
    - name: estimate
      index: orders
      coordinates: /c => customer
      allow_approximate: true
      aggregations: {skus: {cardinality: {field: sku}}, first: {terms: {field: sku}}}
      copy: [_aggregations.skus.value => /skus, _aggregations.first.buckets.length() => /listed]
  records:
    - {in: '{"c":"wide"}', out: '{"c":"wide","skus":11,"listed":10}'}
    - {in: '{"c":"none"}', out: '{"c":"none","skus":0,"listed":0}'}

- name: an integer that the server would round is an error
  indices:
    ledger:
      mappings: {properties: {k: {type: keyword}, v: {type: long}}}
      documents:
        1: '{"k":"edge","v":9007199254740991}'
        2: '{"k":"past","v":9007199254740993}'
        3: '{"k":"adds up","v":[4503599627370497,4503599627370498]}'
        4: '{"k":"cancels","v":[1152921504606846977,-1152921504606846976]}'
        5: '{"k":"small","v":[-3,1]}'
  lookups:
    - {name: sum, index: ledger, coordinates: /s => k, aggregations: {a: {sum: {field: v}}}, copy: _aggregations.a.value => /v}
    - {name: max, index: ledger, coordinates: /m => k, aggregations: {a: {max: {field: v}}}, copy: _aggregations.a.value => /v}
  records:
    - {in: '{"s":"edge"}', out: '{"s":"edge","v":9.007199254740991E15}'}
    - {in: '{"s":"past"}', rejected: inexact}
    - {in: '{"s":"adds up"}', rejected: inexact}
    - {in: '{"s":"cancels"}', rejected: inexact}
    - {in: '{"s":"small"}', out: '{"s":"small","v":-2.0}'}
    - {in: '{"m":"adds up"}', out: '{"m":"adds up","v":4.503599627370498E15}'}
    - {in: '{"m":"past"}', rejected: inexact}

- name: more buckets than the server allows are that key's error
  indices:
    events:
      mappings: {properties: {k: {type: keyword}, v: {type: integer}}}
      documents: {1: '{"k":"near","v":[1,2]}', 2: '{"k":"far","v":[1,100000]}'}
  lookups: [{name: spread, index: events, coordinates: /k => k, aggregations: {a: {histogram: {field: v, interval: 1}}}, copy: "_aggregations.a.buckets[*].key => /steps"}]
  records:
    - {in: '{"k":"far"}', rejected: too_large}
    - {in: '{"k":"near"}', out: '{"k":"near","steps":[1.0,2.0]}'}

- name: a document that stands for many is counted once
  indices:
    rollups:
      mappings: {properties: {k: {type: keyword}}}
      documents: {1: '{"k":"a","_doc_count":50}', 2: '{"k":"b"}'}
  lookups: [{name: count, index: rollups, coordinates: /k => k, copy: _count => /n}]
  records:
    - {in: '{"k":"a"}', out: '{"k":"a","n":1}'}
    - {in: '{"k":"b"}', out: '{"k":"b","n":1}'}

- name: indices that map the key differently are counted together
  indices:
    orders-old: {mappings: {properties: {id: {type: long}, v: {type: long}}}, documents: {1: '{"id":7,"v":1}', 2: '{"id":8,"v":2}'}}
    orders-new: {mappings: {properties: {id: {type: keyword}, v: {type: integer}}}, documents: {1: '{"id":"7","v":4}', 2: '{"id":"x","v":8}'}}
    orders-none: {documents: {1: '{"v":16}'}}
  lookups: [{name: history, index: "orders-*", coordinates: /id => id, aggregations: {v: {sum: {field: v}}}, copy: [_count => /n, _aggregations.v.value => /v]}]
  records:
    - {in: '{"id":7}', out: '{"id":7,"n":2,"v":5.0}'}
    - {in: '{"id":8}', out: '{"id":8,"n":1,"v":2.0}'}
    - {in: '{"id":"x"}', out: '{"id":"x","n":1,"v":8.0}'}

- name: documents that inlay sorts are all counted
  indices:
    sorted-a:
      mappings: {properties: {k: {type: keyword}, name: {type: keyword}}}
      bulk: "«30 {\"k\":\"x\",\"name\":\"a#\",\"v\":1}\n»"
    sorted-b:
      bulk: "«30 {\"k\":\"x\",\"name\":\"b#\",\"v\":2}\n»"
  lookups:
    - name: last
      index: sorted-*
      coordinates: /k => k
      sort: name:desc
      aggregations: {v: {sum: {field: v}}}
      copy: [$.name => /name, _count => /n, _aggregations.v.value => /v]
  records:
    - {in: '{"k":"x"}', out: '{"k":"x","name":"b9","n":60,"v":90.0}'}

- name: each tenant's index is counted by itself
  indices:
    tenant-a: {mappings: &keyed {properties: {k: {type: keyword}}}, bulk: "«2 {\"k\":\"x\"}\n»«1 {\"k\":\"y\"}\n»"}
    tenant-b: {mappings: *keyed, bulk: "«3 {\"k\":\"x\"}\n»"}
  lookups: [{name: count, index: "tenant-*", coordinates: [/index => _index, /k => k], copy: _count => /n}]
  records:
    - {in: '{"index":"tenant-a","k":"x"}', out: '{"index":"tenant-a","k":"x","n":2}'}
    - {in: '{"index":"tenant-a","k":"y"}', out: '{"index":"tenant-a","k":"y","n":1}'}
    - {in: '{"index":"tenant-b","k":"x"}', out: '{"index":"tenant-b","k":"x","n":3}'}
    - {in: '{"index":"tenant-b","k":"y"}', out: '{"index":"tenant-b","k":"y","n":0}'}
    - {in: '{"index":"tenant-c","k":"x"}', out: '{"index":"tenant-c","k":"x","n":0}'}

- name: an index that comes later has a count of none
  indices: {}
  lookups: [{name: history, index: later, allow_unmapped: true, coordinates: /k => k, aggregations: {v: {sum: {field: v}}}, copy: [_count => /n, _aggregations.v.value => /v]}]
  records:
    - {in: '{"k":"a"}', out: '{"k":"a","n":0,"v":0.0}'}

- name: documents that only resemble the key are never counted
  indices: &codes {parts: {mappings: {properties: {code: {type: text}}}, documents: {1: '{"code":"AB-200"}', 2: '{"code":"AB-200-XL"}'}}}
  lookups: [{name: part, index: parts, coordinates: /code => code, copy: _count => /n}]
  refused: would also count documents that only resemble the key

- name: words are counted where they are asked for
  indices: *codes
  lookups: [{name: part, index: parts, coordinates: [{path: /code, field: code, op: words}], copy: _count => /n}]
  records:
    - {in: '{"code":"ab-200"}', out: '{"code":"ab-200","n":2}'}

- name: a field that is a number in one index and a keyword in another is not aggregated
  indices:
    mixed-a: {mappings: {properties: {k: {type: keyword}, v: {type: long}}}}
    mixed-b: {mappings: {properties: {k: {type: keyword}, v: {type: keyword}}}}
  lookups: [{name: values, index: "mixed-*", coordinates: /k => k, aggregations: {v: {terms: {field: v}}}, copy: _aggregations.v.buckets => /v}]
  refused: no single aggregation can cover

- name: a sum of floats is warned of
  indices: &floats {prices: {documents: {1: '{"k":"a","v":19.99}'}}}
  lookups: [{name: sum, index: prices, coordinates: /k => k, aggregations: {v: {sum: {field: v}}}, copy: _aggregations.v.value => /v}]
  warns: 19.99 counts as 19.989999771118164
  records:
    - {in: '{"k":"a"}', out: '{"k":"a","v":19.989999771118164}'}

- name: a path that no result has is warned of
  indices: *orders
  lookups: [{name: sum, index: orders, coordinates: /c => customer, aggregations: {v: {sum: {field: total}}}, copy: _aggregations.v.sum => /v}]
  warns: has nothing at `_aggregations.v.sum`
  records:
    - in: '{"c":"a"}'

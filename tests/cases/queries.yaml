- name: a fuzzy match on several fields, with an optional part and a least score
  indices:
    firms:
      mappings: {properties: {name: {type: text}, alias: {type: text}, city: {type: keyword}}}
      documents: {1: '{"name":"Northwind Traders","city":"Leeds"}', 2: '{"name":"Northwind Traders","city":"York"}', 3: '{"name":"Other","alias":"Contoso"}'}
  lookups:
    - name: firm
      index: firms
      query:
        bool:
          must: {multi_match: {query: {$path: /name}, fields: [name, alias], fuzziness: AUTO}}
          should: {term: {city: {$path: /city, optional: true}}}
      copy: _id => /id
    - {name: sure, index: firms, query: {match: {name: {$path: /name}}}, min_score: 50, outcome: /sure}
  records:
    - {in: '{"name":"Nortwind","city":"York"}', out: '{"name":"Nortwind","city":"York","id":"2","sure":"miss"}'}
    - {in: '{"name":"Contosso"}', out: '{"name":"Contosso","id":"3","sure":"miss"}'}
    - {in: '{"name":"Other"}', out: '{"name":"Other","id":"3","sure":"miss"}'}
    - {in: '{"city":"York"}', out: '{"city":"York","sure":"no_key"}'}
    - {in: '{"name":{"query":"Other"}}', rejected: bad_key}
    - {in: '{"name":"Other","city":["York"]}', rejected: bad_key}

- name: a hit with just the least score counts, and one below it is no second hit
  indices:
    firms:
      aliases: [all]
      documents: {1: '{"name":"a","city":"York","n":1}', 2: '{"name":"a","city":"Leeds","n":2}'}
  lookups:
    - name: only
      index: firms
      query:
        bool:
          should:
            - constant_score: {filter: {term: {name.keyword: {$path: /name}}}, boost: 0.05}
            - constant_score: {filter: {term: {city.keyword: {$path: /city}}}, boost: 0.7}
      min_score: 0.7
      hits: only
      copy: _id => /only
    - name: sorted
      index: all
      query: {constant_score: {filter: {term: {city.keyword: {$path: /city}}}, boost: 0.7}}
      min_score: 0.7
      sort: n:desc
      copy: _id => /sorted
  records:
    - {in: '{"name":"a","city":"York"}', out: '{"name":"a","city":"York","only":"1","sorted":"1"}'}
    - {in: '{"name":"b","city":"Leeds"}', out: '{"name":"b","city":"Leeds","only":"2","sorted":"2"}'}
    - in: '{"name":"a","city":"Hull"}'

- name: a least score also holds for exact keys
  indices: {things: {documents: {1: '{"k":"a"}', 2: '{"k":"b"}'}}}
  lookups:
    - {name: low, index: things, coordinates: /k => k, min_score: 0.01, copy: _id => /low}
    - {name: high, index: things, coordinates: /k => k, min_score: 50, copy: _id => /high}
  records:
    - {in: '{"k":"a"}', out: '{"k":"a","low":"1"}'}
    - {in: '{"k":"b"}', out: '{"k":"b","low":"2"}'}

- name: a least score is not negative
  indices: {things: {documents: {1: '{"k":"a"}'}}}
  lookups: [{name: thing, index: things, coordinates: /k => k, min_score: -1}]
  refused: is not a score

- name: a query whose values are all left out does not match everything
  indices: {people: {documents: {1: '{"mail":"a@example","phone":"1","age":30,"live":true}', 2: '{"mail":"b@example","phone":"2","age":60,"live":true}'}}}
  lookups:
    - name: person
      index: people
      query:
        bool:
          filter:
            - term: {live: true}
            - bool: {should: [{term: {mail.keyword: {$path: /mail, optional: true}}}, {term: {phone.keyword: {$path: /phone, optional: true}}}]}
            - range: {age: {gte: {$path: /from, optional: true}, lte: {$path: /to, optional: true}}}
      hits: only
      copy: _id => /id
      outcome: /outcome
  records:
    - {in: '{"phone":"2","mail":null}', out: '{"phone":"2","mail":null,"id":"2","outcome":"hit"}'}
    - {in: '{"mail":"a@example","to":40}', out: '{"mail":"a@example","to":40,"id":"1","outcome":"hit"}'}
    - {in: '{"from":40}', out: '{"from":40,"id":"2","outcome":"hit"}'}
    - {in: '{"mail":"a@example","from":40}', out: '{"mail":"a@example","from":40,"outcome":"miss"}'}
    - {in: '{"mail":"null"}', out: '{"mail":"null","outcome":"miss"}'}
    - {in: '{}', out: '{"outcome":"no_key"}'}

- name: text for a fuzzy term, a prefix and a likeness
  indices: {notes: {documents: {1: '{"text":"quick brown fox"}', 2: '{"text":"lazy dog 4711"}'}}}
  lookups:
    - {name: fuzzy, index: notes, query: {fuzzy: {text: {value: {$path: /fuzzy}}}}, copy: _id => /id}
    - {name: phrase, index: notes, query: {match_phrase_prefix: {text: {$path: /phrase}}}, copy: _id => /id}
    - {name: words, index: notes, query: {match_bool_prefix: {text: {query: {$path: /words}, operator: and}}}, copy: _id => /id}
    - {name: like, index: notes, query: {more_like_this: {fields: [text], like: {$path: /like}, min_term_freq: 1, min_doc_freq: 1}}, copy: _id => /id}
  records:
    - {in: '{"fuzzy":"quikc"}', out: '{"fuzzy":"quikc","id":"1"}'}
    - {in: '{"fuzzy":4712}', out: '{"fuzzy":4712,"id":"2"}'}
    - {in: '{"phrase":"quick br"}', out: '{"phrase":"quick br","id":"1"}'}
    - in: '{"phrase":"brown qu"}'
    - {in: '{"words":"brown qu"}', out: '{"words":"brown qu","id":"1"}'}
    - {in: '{"like":"a lazy old dog"}', out: '{"like":"a lazy old dog","id":"2"}'}
    - in: '{"fuzzy":"","phrase":"","words":"","like":""}'
    - {in: '{"like":{"_id":"1"}}', rejected: bad_key}
    - {in: '{"like":[{"_id":"1"}]}', rejected: bad_key}

- name: several fields of one type take only that type's values
  indices: {flows: {mappings: {properties: {from: {type: ip}, to: {type: ip}}}, documents: {1: '{"from":"192.0.2.1","to":"192.0.2.2"}'}}}
  lookups: [{name: flow, index: flows, query: {multi_match: {query: {$path: /ip}, fields: [from, to]}}, copy: _id => /id}]
  records:
    - {in: '{"ip":"192.0.2.2"}', out: '{"ip":"192.0.2.2","id":"1"}'}
    - {in: '{"ip":"0.0.0.0/0"}', rejected: bad_key}

- name: a misspelt field among several is refused
  indices: {firms: {documents: {1: '{"name":"a","alias":"b"}'}}}
  lookups: [{name: firm, index: firms, query: {multi_match: {query: {$path: /name}, fields: ['name^2', 'other*', alais]}}}]
  refused: has no field `alais`

- name: the point of a distance
  indices: {sites: {mappings: {properties: {at: {type: geo_point}}}, documents: {berlin: '{"at":"52.5,13.4"}'}}}
  lookups: [{name: site, index: sites, query: {geo_distance: {distance: 10km, at: {$path: /at}}}, copy: _id => /id}]
  records:
    - {in: '{"at":[13.41,52.51]}', out: '{"at":[13.41,52.51],"id":"berlin"}'}
    - {in: '{"at":{"lat":52.5,"lon":13.4,"distance":"9999km"}}', out: '{"at":{"lat":52.5,"lon":13.4,"distance":"9999km"},"id":"berlin"}'}
    - in: '{"at":"48.1,11.6"}'
    - {in: '{"at":"berlin"}', rejected: bad_key}

- name: the parameters of a script
  needs: opensearch 2.0
  indices: {limits: {documents: {1: '{"limit":10}', 2: '{"limit":100}'}}}
  lookups:
    - name: limit
      index: limits
      query: {script: {script: {source: "doc['limit'].value < params.amounts[0] * params.rate", params: {amounts: {$path: /amounts}, rate: {$path: /rate}}}}}
      sort: limit:desc
      copy: $.limit => /over
  records:
    - {in: '{"amounts":[30,1],"rate":0.5}', out: '{"amounts":[30,1],"rate":0.5,"over":10}'}
    - in: '{"amounts":[5],"rate":2.0}'
    - {in: '{"amounts":[30],"rate":{"source":"true"}}', rejected: bad_key}

- name: saved searches that match the record
  needs: opensearch 1.3
  indices:
    rules:
      mappings: {properties: {rule: {type: percolator}, message: {type: text}, status: {type: long}}}
      documents: {disk: '{"rule":{"match":{"message":"disk"}}}', errors: '{"rule":{"range":{"status":{"gte":500}}}}'}
  lookups: [{name: rule, index: rules, query: {percolate: {field: rule, document: {$path: /event}}}, hits: all, copy: _id => /rules}]
  records:
    - {in: '{"event":{"message":"disk full","status":200}}', out: '{"event":{"message":"disk full","status":200},"rules":["disk"]}'}
    - in: '{"event":{"message":"fine","status":200}}'
    - {in: '{"event":{"status":503,"unknown":[1,2]}}', out: '{"event":{"status":503,"unknown":[1,2]},"rules":["errors"]}'}
    - {in: '{"event":{"status":200,"status":500}}', out: '{"event":{"status":200,"status":500},"rules":["errors"]}'}
    - {in: '{"event":{"status":500,"rule":{"no_such_query":{}}}}', out: '{"event":{"status":500,"rule":{"no_such_query":{}}},"rules":["errors"]}'}
    - in: '{"event":{}}'
    - {in: '{"event":{"status":"down"}}', rejected: bad_key}
    - {in: '{"event":"disk"}', rejected: bad_key}
    - {in: '{"event":[{"message":"disk"}]}', rejected: bad_key}

- name: a whole record is percolated, where only some indices have saved searches
  needs: opensearch 1.3
  indices:
    rules-a: {mappings: {properties: {query: {type: percolator}, user: {type: keyword}}}, documents: {root: '{"query":{"term":{"user":"root"}}}'}}
    rules-b: {documents: {1: '{"user":"root"}'}}
  lookups: [{name: rule, index: 'rules-*', query: {percolate: {field: query, document: {$path: .}}}, copy: _id => /rule}]
  records:
    - {in: '{"user":"root","query":"shoes"}', out: '{"user":"root","query":"shoes","rule":"root"}'}
    - in: '{"user":"guest"}'

- name: an index with no percolator is refused
  indices: {rules: {documents: {1: '{"message":"disk"}'}}}
  lookups: [{name: rule, index: rules, query: {percolate: {field: rule, document: {$path: /event}}}}]
  refused: has no percolator

- name: saved searches that were mapped as objects are refused
  indices: {rules: {documents: {1: '{"rule":{"match":{"message":"disk"}}}'}}}
  lookups: [{name: rule, index: rules, query: {percolate: {field: rule, document: {$path: /event}}}}]
  refused: '`rule` has the type object; `percolate` needs a field of the type percolator'

- name: the nearest vectors, among those that pass the filter
  needs: elasticsearch 8.15
  indices:
    products:
      mappings: {properties: {v: {type: dense_vector, dims: 3, similarity: cosine}, live: {type: boolean}, shop: {type: keyword}}}
      documents: {gone: '{"v":[1,0,0],"live":false,"shop":"a"}', near: '{"v":[1,0.2,0],"live":true,"shop":"a"}', far: '{"v":[0,1,0],"live":true,"shop":"b"}'}
  lookups:
    - name: product
      index: products
      query: {knn: {field: v, query_vector: {$path: /v}, k: 1, filter: {term: {shop: {$path: /shop, optional: true}}}}}
      filter: {term: {live: true}}
      copy: _id => /id
  records:
    - {in: '{"v":[1,0,0]}', out: '{"v":[1,0,0],"id":"near"}'}
    - {in: '{"v":[1e0,0.0,-0],"shop":"b"}', out: '{"v":[1e0,0.0,-0],"shop":"b","id":"far"}'}
    - in: '{"shop":"b"}'
    - {in: '{"v":[1,0]}', rejected: bad_key}
    - {in: '{"v":[1,0,"0"]}', rejected: bad_key}
    - {in: '{"v":[1,0,1e39]}', rejected: bad_key}
    - {in: '{"v":[0,0,0]}', rejected: bad_key}
    - {in: '{"v":"010000"}', rejected: bad_key}

- name: a field that holds no vectors is refused
  indices: {products: {documents: {1: '{"v":[1.5,0.5]}'}}}
  lookups: [{name: product, index: products, query: {knn: {field: v, query_vector: {$path: /v}}}}]
  refused: needs a dense_vector field

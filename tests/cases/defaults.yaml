- name: on a field that is only text, literal means the whole value
  indices:
    parts:
      mappings: {properties: {code: {type: text}}}
      documents: {1: '{"code":"AB-200-XL"}', 2: '{"code":"200-CD"}', 3: '{"code":"Ef-300"}'}
  lookups: [{name: part, index: parts, coordinates: /code => code, copy: _id => /id}]
  records:
    - in: '{"code":"AB-200"}'
    - in: '{"code":"CD-200"}'
    - {in: '{"code":"ef-300"}', out: '{"code":"ef-300","id":"3"}'}

- name: op words finds a text that has all of the words
  indices: {parts: {mappings: {properties: {code: {type: text}}}, documents: {1: '{"code":"AB-200-XL"}'}}}
  lookups: [{name: part, index: parts, coordinates: [{path: /code, field: code, op: words}], copy: _id => /id}]
  records:
    - {in: '{"code":"AB-200"}', out: '{"code":"AB-200","id":"1"}'}
    - in: '{"code":"AB-100"}'

- name: a text is checked in each of its values, and under any and or_missing
  indices:
    parts:
      mappings: {properties: {code: {type: text}}}
      documents: {1: '{"code":["AB","200"]}', 2: '{"code":["CD-1",["Éf-2",42]]}', 3: '{"code":"---"}', 4: '{"n":1}'}
  lookups:
    - {name: one, index: parts, coordinates: /one => code, copy: _id => /id}
    - {name: any, index: parts, coordinates: [{path: /any, field: code, op: any}], copy: _id => /id}
    - {name: or, index: parts, coordinates: [{path: /or, field: code, or_missing: true}], copy: _id => /id}
  records:
    - in: '{"one":"AB 200"}'
    - {in: '{"one":"éF-2"}', out: '{"one":"éF-2","id":"2"}'}
    - {in: '{"one":4.2E1}', out: '{"one":4.2E1,"id":"2"}'}
    - {in: '{"one":"---"}', out: '{"one":"---","id":"3"}'}
    - in: '{"one":"--"}'
    - in: '{"any":["CD","AB-200"]}'
    - {in: '{"any":["CD","cd-1"]}', out: '{"any":["CD","cd-1"],"id":"2"}'}
    - {in: '{"or":"CD"}', out: '{"or":"CD","id":"4"}'}

- name: a text is checked where _source has it, be it a sub-field, an alias or the target of copy_to
  indices:
    parts:
      mappings:
        properties:
          sku: {type: keyword, fields: {words: {type: text}}}
          maker: {properties: {code: {type: keyword, copy_to: all}}}
          all: {type: text}
          every: {type: alias, path: all}
      documents: {1: '{"sku":"AB-200-XL","maker":{"code":"M-1-X"},"v":1}', 2: '{"sku":"AB-200","maker.code":"M-1","v":2}'}
  lookups:
    - {name: sub, index: parts, coordinates: /sku => sku.words, hits: all, source_fields: [v], copy: $.v => /v}
    - {name: copied, index: parts, coordinates: /maker => every, hits: only, copy: $.v => /v}
  records:
    - {in: '{"sku":"ab-200"}', out: '{"sku":"ab-200","v":[2]}'}
    - {in: '{"maker":"m-1"}', out: '{"maker":"m-1","v":2}'}
    - in: '{"maker":"m"}'

- name: a text beside a field that its name begins with is no sub-field
  needs: elasticsearch 8.3
  indices:
    hosts:
      mappings: {subobjects: false, properties: {host: {type: keyword}, host.name: {type: text}}}
      documents: {1: '{"host":"h1","host.name":"Web-01"}', 2: '{"host":"web","host.name":"Web-02"}'}
  lookups: [{name: host, index: hosts, coordinates: /name => host.name, copy: _id => /id}]
  records:
    - {in: '{"name":"web-01"}', out: '{"name":"web-01","id":"1"}'}
    - in: '{"name":"web"}'

- name: a text that source_fields leaves out is not copied with the whole document
  indices: {users: {mappings: {properties: {email: {type: text}, tier: {type: keyword}}}}}
  lookups: [{name: user, index: users, coordinates: /email => email, source_fields: [tier], copy: $ => /user}]
  refused: add `email` to `source_fields`

- name: a text that source_fields leaves out is not copied with the object around it
  indices: {users: {mappings: {properties: {user: {properties: {email: {type: text}, tier: {type: keyword}}}}}}}
  lookups: [{name: user, index: users, coordinates: /email => user.email, source_fields: [user.tier], copy: $.user => /user}]
  refused: add `user.email` to `source_fields`

- name: a text that source_fields lists may be copied
  indices:
    users:
      mappings: {properties: {email: {type: text}, tier: {type: keyword}}}
      documents: {1: '{"email":"a@example.com","tier":"gold"}'}
  lookups: [{name: user, index: users, coordinates: /email => email, source_fields: ['e*'], copy: $ => /user}]
  records: [{in: '{"email":"a@example.com"}', out: '{"email":"a@example.com","user":{"email":"a@example.com"}}'}]

- name: a text is found whatever its search analyzer does
  indices:
    parts:
      mappings: {properties: {code: {type: text, analyzer: standard, search_analyzer: whitespace}}}
      documents: {1: '{"code":"AB-200"}'}
  lookups: [{name: part, index: parts, coordinates: /code => code, copy: _id => /id}]
  records: [{in: '{"code":"AB-200"}', out: '{"code":"AB-200","id":"1"}'}]

- name: more candidates than can be read is too_many_hits, unless the first ones settle it
  indices:
    parts:
      mappings: {properties: {code: {type: text}, n: {type: long}}}
      documents: {late: '{"code":"AB","n":500}', again: '{"code":"XL","n":-1}'}
      bulk: |-
        «1100 {"code":"AB CD XL #","n":#}
        »
  lookups:
    - {name: first, index: parts, coordinates: /first => code, sort: 'n:asc', copy: _id => /id}
    - {name: all, index: parts, coordinates: /all => code, hits: all, copy: _id => /id}
  records:
    - {in: '{"first":"XL"}', out: '{"first":"XL","id":"again"}'}
    - {in: '{"first":"AB"}', out: '{"first":"AB","id":"late"}'}
    - {in: '{"first":"CD"}', rejected: too_many_hits}
    - {in: '{"all":"AB"}', rejected: too_many_hits}
    - in: '{"all":"CD 7"}'

- name: a text that _source lacks cannot be compared whole
  indices: {parts: {mappings: {_source: {excludes: ['co*']}, properties: {code: {type: text}}}}}
  lookups: [{name: part, index: parts, coordinates: /code => code, copy: _id => /id}]
  refused: '`op: words`'

- name: a text cannot be compared whole beside another field of its nested element
  indices: {orders: {mappings: {properties: {line: {type: nested, properties: {code: {type: text}, n: {type: long}}}}}}}
  lookups: [{name: order, index: orders, coordinates: [/code => line.code, /n => line.n], copy: _id => /id}]
  refused: one element of `line`

- name: a text has no order
  indices: {prices: {mappings: {properties: {from: {type: text}}}}}
  lookups: [{name: price, index: prices, coordinates: [{path: /at, field: from, op: lte}], copy: _id => /id}]
  refused: each of its words alone

- name: op words reads the words of a text that also has a keyword
  indices: {parts: {documents: {1: '{"code":"AB-200-XL"}'}}}
  lookups: [{name: part, index: parts, coordinates: [{path: /code, field: code, op: words}], copy: _id => /id}]
  records: [{in: '{"code":"xl ab"}', out: '{"code":"xl ab","id":"1"}'}]

- name: under any, a value that the field cannot hold does not hide the others
  indices: {threats: {mappings: {properties: {ip: {type: ip}}}, documents: {1: '{"ip":"192.0.2.7"}'}}}
  lookups: [{name: threat, index: threats, coordinates: [{path: "arrayOf(/from, /to)", field: ip, op: any}], copy: _id => /id}]
  records:
    - {in: '{"from":"-","to":"192.0.2.7"}', out: '{"from":"-","to":"192.0.2.7","id":"1"}'}
    - in: '{"from":"-","to":"192.0.2.8"}'
    - {in: '{"from":"-","to":"?"}', rejected: bad_key}

- name: under any, values are passed over in fields of every type
  indices:
    things:
      mappings:
        properties:
          ip: {type: ip}
          net: {type: ip_range}
          n: {type: integer}
          f: {type: double}
          span: {type: long_range}
          b: {type: boolean}
          k: {type: keyword, ignore_above: 3}
          day: {type: date}
          own: {type: date, format: dd.MM.yyyy}
      documents:
        1: '{"ip":"::1","net":"10.0.0.0/8","n":7,"f":1.5,"span":{"gte":1,"lte":9},"b":true,"k":"abc","day":"2024-03-01","own":"01.03.2024"}'
  lookups:
    - {name: ip, index: things, coordinates: [{path: /ip, field: ip, op: any}], copy: _id => /id}
    - {name: net, index: things, coordinates: [{path: /net, field: net, op: any}], copy: _id => /id}
    - {name: number, index: things, coordinates: [{path: /n, field: n, op: any}], copy: _id => /id}
    - {name: float, index: things, coordinates: [{path: /f, field: f, op: any}], copy: _id => /id}
    - {name: span, index: things, coordinates: [{path: /span, field: span, op: any}], copy: _id => /id}
    - {name: boolean, index: things, coordinates: [{path: /b, field: b, op: any}], copy: _id => /id}
    - {name: keyword, index: things, coordinates: [{path: /k, field: k, op: any}], copy: _id => /id}
    - {name: day, index: things, coordinates: [{path: /day, field: day, op: any}], copy: _id => /id}
    - {name: own, index: things, coordinates: [{path: /own, field: own, op: any}], copy: _id => /id}
    - {name: id, index: things, coordinates: [{path: /_id, field: _id, op: any}], copy: _id => /id}
  records:
    - {in: '{"ip":["10.0.0.0/8","1.2.3.999",7,"::1"]}', out: '{"ip":["10.0.0.0/8","1.2.3.999",7,"::1"],"id":"1"}'}
    - {in: '{"net":["","1:2:3","10.1.1.1"]}', out: '{"net":["","1:2:3","10.1.1.1"],"id":"1"}'}
    - {in: '{"n":["-","1-2",1e30,true,7]}', out: '{"n":["-","1-2",1e30,true,7],"id":"1"}'}
    - {in: '{"f":["n/a","1.2.3",1.5]}', out: '{"f":["n/a","1.2.3",1.5],"id":"1"}'}
    - {in: '{"span":["x","1e",5]}', out: '{"span":["x","1e",5],"id":"1"}'}
    - {in: '{"b":["yes",0,true]}', out: '{"b":["yes",0,true],"id":"1"}'}
    - {in: '{"k":["too long","abc"]}', out: '{"k":["too long","abc"],"id":"1"}'}
    - {in: '{"day":["-","now","2024-02-30","2024-03-01"]}', out: '{"day":["-","now","2024-02-30","2024-03-01"],"id":"1"}'}
    - {in: '{"own":["-","2024-03-01","01.03.2024"]}', out: '{"own":["-","2024-03-01","01.03.2024"],"id":"1"}'}
    - {in: '{"_id":["","1"]}', out: '{"_id":["","1"],"id":"1"}'}
    - in: '{"own":["-","02.03.2024"]}'
    - {in: '{"own":["-","2024-03-01"]}', rejected: bad_key}
    - {in: '{"ip":["-","1.2.3.999"]}', rejected: bad_key}
    - {in: '{"k":["too long"]}', rejected: bad_key}

- name: under any, each index passes over the values that it cannot hold
  indices:
    days-1: {mappings: {properties: {k: {type: date}}}, documents: {1: '{"k":"2024-03-01"}'}}
    days-2: {mappings: {properties: {k: {type: keyword}}}, documents: {2: '{"k":"day 1"}'}}
  lookups: [{name: day, index: 'days-*', coordinates: [{path: /k, field: k, op: any}], copy: _id => /id}]
  records:
    - {in: '{"k":["day 2","2024-03-01"]}', out: '{"k":["day 2","2024-03-01"],"id":"1"}'}
    - {in: '{"k":["day 2","day 1"]}', out: '{"k":["day 2","day 1"],"id":"2"}'}

- name: a list in a query passes over them too
  indices: {threats: {mappings: {properties: {ip: {type: ip}}}, documents: {1: '{"ip":"192.0.2.7"}'}}}
  lookups: [{name: threat, index: threats, query: {terms: {ip: {$path: /ips}}}, copy: _id => /id}]
  records:
    - {in: '{"ips":["-","192.0.2.7"]}', out: '{"ips":["-","192.0.2.7"],"id":"1"}'}
    - {in: '{"ips":["999.1.1.1","1:2:3","192.0.2.7"]}', out: '{"ips":["999.1.1.1","1:2:3","192.0.2.7"],"id":"1"}'}

- name: a list in a query passes over what only resembles a number
  indices: {sizes: {mappings: {properties: {n: {type: long}}}, documents: {1: '{"n":7}'}}}
  lookups: [{name: size, index: sizes, query: {terms: {n: {$path: /ns}}}, copy: _id => /id}]
  records: [{in: '{"ns":["1-2","1.2.3","a1",7]}', out: '{"ns":["1-2","1.2.3","a1",7],"id":"1"}'}]

- name: a range that copy_to fills is found, however the keys are asked
  indices:
    networks:
      mappings: {properties: {site: {type: keyword}, all: {type: ip_range}, main: {type: keyword, copy_to: all}}}
      documents: {1: '{"site":"a","main":"10.0.0.0/8"}'}
  lookups: [{name: network, index: networks, coordinates: [/site => site, /ip => all], copy: _id => /id}]
  records:
    - {in: '{"site":"a","ip":"10.1.2.3"}', out: '{"site":"a","ip":"10.1.2.3","id":"1"}'}
    - in: '{"site":"b","ip":"10.1.2.3"}'
    - in: '{"site":"c","ip":"10.1.2.3"}'

- name: a range is found that a document spells with dotted names
  needs: elasticsearch 8.1
  indices:
    sizes:
      mappings: {properties: {k: {type: keyword}, span: {type: long_range}}}
      documents: {1: '{"k":"a","span.gte":5}'}
  lookups: [{name: size, index: sizes, coordinates: [/k => k, /n => span], copy: _id => /id}]
  records:
    - {in: '{"k":"a","n":7}', out: '{"k":"a","n":7,"id":"1"}'}
    - in: '{"k":"a","n":4}'

- name: a mapped field below a disabled object is refused
  indices: {sizes: {mappings: {properties: {meta: {enabled: false, properties: {span: {type: long_range}}}}}}}
  lookups: [{name: size, index: sizes, coordinates: /n => meta.span, copy: _id => /id}]
  refused: '`meta` has `enabled: false`'

- name: a whole number as Java prints a double finds the plain spelling
  indices: {accounts: {mappings: {properties: {id: {type: keyword}}}, documents: {1: '{"id":"12345678"}'}}}
  lookups: [{name: account, index: accounts, coordinates: /id => id, outcome: /found}]
  records:
    - {in: '{"id":1.2345678E7}', out: '{"id":1.2345678E7,"found":"hit"}'}

- name: every spelling of a number finds the plain one
  indices:
    accounts:
      mappings: {properties: {k: {type: keyword}, n: {type: long}}}
      documents: {12345678: '{"k":"12345678","n":12345678}', 0: '{"k":"0"}', small: '{"k":"0.0001"}', tenth: '{"k":"1.1"}'}
  lookups:
    - {name: keyword, index: accounts, coordinates: /k => k, copy: _id => /found}
    - {name: long, index: accounts, coordinates: /n => n, copy: _id => /found}
    - {name: id, index: accounts, coordinates: /id => _id, copy: _id => /found}
  records:
    - {in: '{"k":1.2345678e+7}', out: '{"k":1.2345678e+7,"found":"12345678"}'}
    - {in: '{"k":123456780E-1}', out: '{"k":123456780E-1,"found":"12345678"}'}
    - {in: '{"n":1.2345678E7}', out: '{"n":1.2345678E7,"found":"12345678"}'}
    - {in: '{"id":1.2345678E7}', out: '{"id":1.2345678E7,"found":"12345678"}'}
    - {in: '{"k":-0.0}', out: '{"k":-0.0,"found":"0"}'}
    - {in: '{"k":1.0E-4}', out: '{"k":1.0E-4,"found":"small"}'}
    - in: '{"k":"1.2345678E7"}'
    - in: '{"k":1.10}'

- name: the plain spelling counts though another value or a document without one hits
  indices:
    rates:
      mappings: {properties: {k: {type: keyword}, n: {type: long}}}
      documents: {1: '{"k":"41","n":1}', 2: '{"k":"42","n":2}', 3: '{"n":3}'}
  lookups:
    - {name: any, index: rates, coordinates: [{path: /any, field: k, op: any}], hits: all, sort: 'n:asc', copy: $.n => /n}
    - {name: or, index: rates, coordinates: [{path: /or, field: k, or_missing: true}], sort: 'n:asc', copy: $.n => /n}
  records:
    - {in: '{"any":[41,4.2E1]}', out: '{"any":[41,4.2E1],"n":[1,2]}'}
    - {in: '{"or":42.0}', out: '{"or":42.0,"n":2}'}

- name: a sort field is a keyword in one index and text with a keyword in the next
  indices:
    day-1:
      mappings: {properties: {k: {type: keyword}, v: {type: keyword}, n: {type: long}}}
      documents: {1: '{"k":"a","v":"2 b","n":1}', 2: '{"k":"a","v":"4","n":1}', 3: '{"k":"b","v":["1","9"],"n":1}', 4: '{"k":"a","n":2}'}
    day-2:
      documents: {5: '{"k":"a","v":"3 a","n":1}', 6: '{"k":"a","v":"5","n":0}', 7: '{"k":"b","v":"8","n":1}'}
  lookups:
    - {name: newest, index: 'day-*', coordinates: /k => k, sort: 'v:desc', copy: _id => /newest}
    - {name: all, index: 'day-*', coordinates: /k => k, sort: 'v:asc', hits: all, copy: _id => /all}
    - {name: second, index: 'day-*', coordinates: /k => k, sort: ['n:desc', 'v:desc'], hits: 3, copy: _id => /top}
  records:
    - {in: '{"k":"a"}', out: '{"k":"a","newest":"6","all":["1","5","2","6","4"],"top":["4","2","5"]}'}
    - {in: '{"k":"b"}', out: '{"k":"b","newest":"3","all":["3","7"],"top":["3","7"]}'}
    - in: '{"k":"c"}'

- name: such a sort finds the best of more documents than one page holds
  indices:
    day-1:
      aliases: [days]
      mappings: {properties: {k: {type: keyword}, v: {type: keyword}, n: {type: long}}}
      bulk: |-
        «1200 {"k":"a","v":"m#","n":#}
        »
    day-2:
      aliases: [days]
      bulk: |-
        «1200 {"k":"a","v":"c#","n":#}
        »
  lookups:
    - {name: last, index: days, coordinates: /k => k, sort: 'v:desc', hits: 2, copy: $.v => /last}
    - {name: first, index: days, coordinates: /k => k, sort: 'v:asc', copy: $.v => /first}
    - {name: second, index: days, coordinates: /k => k, sort: ['n:desc', 'v:desc'], copy: $.v => /second}
  records: [{in: '{"k":"a"}', out: '{"k":"a","last":["m999","m998"],"first":"c0","second":"m1199"}'}]

- name: such a sort is refused beside one whose order only the server knows
  indices:
    day-1: {mappings: {properties: {k: {type: keyword}, v: {type: keyword}}}}
    day-2: {documents: {1: '{"k":"a","v":"1"}'}}
  lookups: [{name: day, index: 'day-*', coordinates: /k => k, sort: ['_score:desc', 'v:desc'], copy: _id => /id}]
  refused: map `v` alike

- name: ignore_case spans an index in which the field is only text
  indices:
    hosts-1: {mappings: {properties: {name: {type: keyword}}}, documents: {1: '{"name":"Web-01"}'}}
    hosts-2: {mappings: {properties: {name: {type: text}}}, documents: {2: '{"name":"Web-02"}'}}
  lookups: [{name: host, index: 'hosts-*', coordinates: [{path: /name, field: name, ignore_case: true}], copy: _id => /id}]
  records:
    - {in: '{"name":"WEB-01"}', out: '{"name":"WEB-01","id":"1"}'}
    - {in: '{"name":"WEB-02"}', out: '{"name":"WEB-02","id":"2"}'}
    - in: '{"name":"WEB"}'

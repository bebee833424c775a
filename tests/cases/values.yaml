- name: a null that the key's own path runs through stays null
  indices: {customers: {documents: {1: '{"id":1,"tier":"gold"}'}}}
  lookups: [{name: customer, index: customers, coordinates: /after/customer => id, copy: [{from: $.tier, to: /after/tier, default: none}], outcome: /after/lookup}]
  records:
    - in: '{"op":"d","before":{"customer":1},"after":null}'
    - {in: '{"op":"c","after":{"customer":2}}', out: '{"op":"c","after":{"customer":2,"tier":"none","lookup":"miss"}}'}

- name: arithmetic on decimals is exact
  indices: {}
  lookups: []
  config: {output: {set: ["multiply(/price, 3) => /total", "add(/a, /b) => /sum", "subtract(/big, 0.01) => /less"]}}
  records:
    - in: '{"price":1.10,"a":0.1,"b":0.2,"big":12345678901234567.89}'
      out: '{"price":1.10,"a":0.1,"b":0.2,"big":12345678901234567.89,"total":3.30,"sum":0.3,"less":12345678901234567.88}'

- name: a write into Kafka Connect's envelope is declared in its schema
  indices: {things: {documents: {1: '{"k":"a","label":"La"}'}}}
  lookups: [{name: thing, index: things, coordinates: /payload/k => k, copy: $.label => /payload/label}]
  records:
    - in: '{"schema":{"type":"struct","optional":false,"fields":[{"type":"string","optional":false,"field":"k"}]},"payload":{"k":"a"}}'
      out: '{"schema":{"type":"struct","optional":false,"fields":[{"type":"string","optional":false,"field":"k"},{"type":"string","optional":true,"field":"label"}]},"payload":{"k":"a","label":"La"}}'
    - in: '{"schema":{"type":"struct","optional":false,"fields":[{"type":"string","optional":false,"field":"k"}]},"payload":{"k":"z"}}'
      out: '{"schema":{"type":"struct","optional":false,"fields":[{"type":"string","optional":false,"field":"k"},{"type":"string","optional":true,"field":"label"}]},"payload":{"k":"z"}}'

- name: a number pattern is no date pattern
  indices: {}
  lookups: []
  config: {output: {set: "format(/a, '#.00') => /b"}}
  refused: round

- name: a null on the way to one key stays null when another key hits, and other nulls are filled
  indices: {customers: {documents: {1: '{"id":1,"tier":"gold"}'}}}
  lookups:
    - {name: customer, index: customers, coordinates: 'coalesce(/after/id, /before/id) => id', when: "/op != 't'", copy: [$.tier => /after/c/tier, $.tier => /info/tier], outcome: /after/lookup}
  records:
    - {in: '{"op":"d","before":{"id":1},"after":null,"info":null}', out: '{"op":"d","before":{"id":1},"after":null,"info":{"tier":"gold"}}'}
    - {in: '{"op":"c","after":{"id":1,"c":null}}', out: '{"op":"c","after":{"id":1,"c":{"tier":"gold"},"lookup":"hit"},"info":{"tier":"gold"}}'}
    - in: '{"op":"t","after":null}'

- name: a null on the way to the key stays null in an element, under dotted names, and after an error
  indices: {customers: {documents: {1: '{"id":1,"tier":"gold"}'}}}
  lookups:
    - {name: customer, index: customers, each: /events, coordinates: 'coalesce(./after/id, ./id) => id', copy: {from: $.tier, to: ./after/tier, default: none}, outcome: ./after/lookup, on_error: keep}
  config: {dotted_names: either}
  records:
    - in: '{"events":[{"after":null},{"after":null,"id":[1]},{"after":{"id":null}}]}'
      out: '{"events":[{"after":null},{"after":null,"id":[1]},{"after":{"id":null,"tier":"none","lookup":"no_key"}}]}'

- name: a quotient is whole or has up to 18 places, and round gives the places asked for
  indices: {}
  lookups: []
  config: {output: {set: ["divide(/a, /b) => /q", "round(/a, 2) => /r", "round(/a, 2, 'half_even') => /e"]}}
  records:
    - {in: '{"a":7,"b":2}', out: '{"a":7,"b":2,"q":3,"r":7.00,"e":7.00}'}
    - {in: '{"a":2.665,"b":3}', out: '{"a":2.665,"b":3,"q":0.888333333333333333,"r":2.67,"e":2.66}'}
    - {in: '{"a":"10.00","b":4}', out: '{"a":"10.00","b":4,"q":2.5,"r":10.00,"e":10.00}'}
    - {in: '{"a":1e999999999,"b":4}', rejected: bad_key}
    - {in: '{"a":1.0,"b":1e-999999999}', rejected: bad_key}

- name: a type converts a value in a JSON record, without loss or not at all
  indices:
    things:
      mappings: {dynamic: false, properties: {k: {type: keyword}}}
      documents:
        1: '{"k":"a","n":"12","s":7,"d":"9.9","t":1000,"tags":"x"}'
        2: '{"k":"b","n":12.5}'
        3: '{"k":"c","n":null,"tags":[1,true]}'
  lookups:
    - name: thing
      index: things
      coordinates: /k => k
      copy:
        - {from: $.n, to: /n, type: long, default: '0'}
        - {from: $.s, to: /in/s, type: string}
        - {from: $.d, to: /d, type: "decimal(5,2)"}
        - {from: $.t, to: /t, type: timestamp}
        - {from: $.tags, to: /tags, type: array<string>}
  records:
    - {in: '{"k":"a"}', out: '{"k":"a","n":12,"in":{"s":"7"},"d":9.90,"t":"1970-01-01T00:00:01Z","tags":["x"]}'}
    - {in: '{"k":"b"}', rejected: wrong_type}
    - {in: '{"k":"c"}', out: '{"k":"c","n":null,"tags":["1","true"]}'}
    - {in: '{"k":"z","d":"not written"}', out: '{"k":"z","d":"not written","n":0}'}

- name: a type applies in elements, to appended values and under set, and on_error applies to it
  indices: {things: {documents: {1: '{"k":"a","label":"La","n":"12"}', 2: '{"k":"b","label":["x","y"],"n":"many"}'}}}
  lookups:
    - name: thing
      index: things
      each: /items
      coordinates: ./k => k
      copy: [{from: $.n, to: ./n, type: long}, {from: $.n, to: /all, mode: append, type: long}]
      on_error: keep
  config: {output: {set: [{from: /id, to: /id, type: string}, {from: 'divide(/id, 3.0)', to: /third, type: double}]}}
  records:
    - in: '{"id":1,"all":["old"],"items":[{"k":"a"},{"k":"b"}]}'
      out: '{"id":"1","all":["old",12],"items":[{"k":"a","n":12},{"k":"b"}],"third":0.333333333333333333}'

- name: a write beside the payload of Kafka Connect's envelope is a conflict
  indices: {things: {documents: {1: '{"k":"a","label":"La","n":"12"}', 2: '{"k":"b","label":["x","y"],"n":"many"}'}}}
  lookups: [{name: thing, index: things, coordinates: /payload/k => k, copy: $.label => /label}]
  records:
    - {in: '{"schema":{"type":"struct","fields":[{"type":"string","optional":false,"field":"k"}],"optional":false},"payload":{"k":"a"}}', rejected: conflict}
    - in: '{"schema":{"type":"struct","fields":[{"type":"string","optional":false,"field":"k"}],"optional":false},"payload":{"k":"z"}}'
    - {in: '{"schema":"v1","payload":{"k":"a"}}', out: '{"schema":"v1","payload":{"k":"a"},"label":"La"}'}

- name: under on_error keep, nothing is written beside the payload
  indices: {things: {documents: {1: '{"k":"a","label":"La","n":"12"}', 2: '{"k":"b","label":["x","y"],"n":"many"}'}}}
  lookups: [{name: thing, index: things, coordinates: /payload/k => k, copy: $.label => /label, outcome: /found, on_error: keep}]
  records:
    - in: '{"schema":{"type":"struct","fields":[{"type":"string","optional":false,"field":"k"}],"optional":false},"payload":{"k":"a"}}'

- name: a job may unwrap Kafka Connect's envelope
  indices: {things: {documents: {1: '{"k":"a","label":"La","n":"12"}', 2: '{"k":"b","label":["x","y"],"n":"many"}'}}}
  lookups: [{name: thing, index: things, coordinates: /payload/k => k, copy: $.label => /label}]
  config: {output: {set: /payload => /, remove: [/schema, /payload]}}
  records:
    - {in: '{"schema":{"type":"struct","fields":[{"type":"string","optional":false,"field":"k"}],"optional":false},"payload":{"k":"a"}}', out: '{"label":"La","k":"a"}'}

- name: a value in Kafka Connect's envelope has to fit its field
  indices: {things: {documents: {1: '{"k":"a","label":"La","n":"12"}', 2: '{"k":"b","label":["x","y"],"n":"many"}'}}}
  lookups: [{name: thing, index: things, coordinates: /payload/k => k, copy: [$.label => /payload/label, $.n => /payload/n]}]
  records:
    - in: '{"schema":{"type":"struct","fields":[{"type":"string","optional":false,"field":"k"},{"type":"int8","optional":false,"field":"n"}],"optional":false},"payload":{"k":"a","n":1}}'
      out: '{"schema":{"type":"struct","fields":[{"type":"string","optional":false,"field":"k"},{"type":"int8","optional":false,"field":"n"},{"type":"string","optional":true,"field":"label"}],"optional":false},"payload":{"k":"a","n":12,"label":"La"}}'
    - {in: '{"schema":{"type":"struct","fields":[{"type":"string","optional":false,"field":"k"}],"optional":false},"payload":{"k":"b"}}', rejected: wrong_type}

- name: a change event in Kafka Connect's envelope keeps its rows alike, and a delete its null
  indices: {things: {documents: {1: '{"k":"a","label":"La","n":"12"}', 2: '{"k":"b","label":["x","y"],"n":"many"}'}}}
  lookups: [{name: thing, index: things, coordinates: /payload/after/k => k, copy: {from: $.label, to: /payload/after/label, default: none}}]
  config: {output: {remove: [//card, /payload/after/pin]}}
  records:
    - in: '{"schema":{"type":"struct","fields":[{"type":"struct","fields":[{"type":"string","optional":false,"field":"k"},{"type":"string","optional":false,"field":"card"},{"type":"string","optional":false,"field":"pin"}],"optional":true,"name":"Row","field":"before"},{"type":"struct","fields":[{"type":"string","optional":false,"field":"k"},{"type":"string","optional":false,"field":"card"},{"type":"string","optional":false,"field":"pin"}],"optional":true,"name":"Row","field":"after"}],"optional":false},"payload":{"before":{"k":"a","card":"1","pin":"2"},"after":null}}'
      out: '{"schema":{"type":"struct","fields":[{"type":"struct","fields":[{"type":"string","optional":false,"field":"k"},{"type":"string","optional":true,"field":"pin"},{"type":"string","optional":true,"field":"label"}],"optional":true,"name":"Row","field":"before"},{"type":"struct","fields":[{"type":"string","optional":false,"field":"k"},{"type":"string","optional":true,"field":"pin"},{"type":"string","optional":true,"field":"label"}],"optional":true,"name":"Row","field":"after"}],"optional":false},"payload":{"before":{"k":"a","pin":"2"},"after":null}}'

- name: a rename in Kafka Connect's envelope takes the field's type along
  indices: {}
  lookups: []
  config: {output: {set: /payload/day => /payload/born, remove: /payload/day}}
  records:
    - in: '{"schema":{"type":"struct","fields":[{"type":"string","optional":false,"field":"k"},{"type":"int32","optional":false,"name":"org.apache.kafka.connect.data.Date","version":1,"field":"day"}],"optional":false},"payload":{"k":"a","day":19000}}'
      out: '{"schema":{"type":"struct","fields":[{"type":"string","optional":false,"field":"k"},{"type":"int32","optional":true,"name":"org.apache.kafka.connect.data.Date","version":1,"field":"born"}],"optional":false},"payload":{"k":"a","born":19000}}'

- name: set may not write beside the payload either
  indices: {}
  lookups: []
  config: {output: {set: "'v2' => /version"}}
  records:
    - {in: '{"schema":{"type":"struct","fields":[{"type":"string","optional":false,"field":"k"}],"optional":false},"payload":{"k":"a"}}', rejected: conflict}

- name: a value that moves in Kafka Connect's envelope keeps its meaning
  indices: {}
  lookups: []
  config: {output: {set: /payload/a => /payload/b}}
  records:
    - in: '{"schema":{"type":"struct","fields":[{"type":"bytes","optional":true,"name":"org.apache.kafka.connect.data.Decimal","parameters":{"scale":"2"},"field":"a"},{"type":"bytes","optional":true,"name":"org.apache.kafka.connect.data.Decimal","parameters":{"scale":"4"},"field":"b"}]},"payload":{"a":"B8Y="}}'
      out: '{"schema":{"type":"struct","fields":[{"type":"bytes","optional":true,"name":"org.apache.kafka.connect.data.Decimal","parameters":{"scale":"2"},"field":"a"},{"type":"bytes","optional":true,"name":"org.apache.kafka.connect.data.Decimal","parameters":{"scale":"4"},"field":"b"}]},"payload":{"a":"B8Y=","b":"AwlY"}}'
    - in: '{"schema":{"type":"struct","fields":[{"type":"bytes","optional":true,"name":"org.apache.kafka.connect.data.Decimal","parameters":{"scale":"2"},"field":"a"},{"type":"bytes","optional":true,"name":"org.apache.kafka.connect.data.Decimal","parameters":{"scale":"0"},"field":"b"}]},"payload":{"a":"B8Y="}}'
      rejected: wrong_type
    - in: '{"schema":{"type":"struct","fields":[{"type":"string","optional":true,"field":"a"},{"type":"bytes","optional":true,"name":"org.apache.kafka.connect.data.Decimal","parameters":{"scale":"2"},"field":"b"}]},"payload":{"a":"1234"}}'
      out: '{"schema":{"type":"struct","fields":[{"type":"string","optional":true,"field":"a"},{"type":"bytes","optional":true,"name":"org.apache.kafka.connect.data.Decimal","parameters":{"scale":"2"},"field":"b"}]},"payload":{"a":"1234","b":"AeII"}}'
    - in: '{"schema":{"type":"struct","fields":[{"type":"bytes","optional":true,"field":"a"},{"type":"bytes","optional":true,"name":"org.apache.kafka.connect.data.Decimal","parameters":{"scale":"2"},"field":"b"}]},"payload":{"a":"1234"}}'
      rejected: wrong_type
    - in: '{"schema":{"type":"struct","fields":[{"type":"int64","optional":true,"name":"org.apache.kafka.connect.data.Timestamp","field":"a"},{"type":"int64","optional":true,"name":"io.debezium.time.MicroTimestamp","field":"b"}]},"payload":{"a":1709251200000}}'
      out: '{"schema":{"type":"struct","fields":[{"type":"int64","optional":true,"name":"org.apache.kafka.connect.data.Timestamp","field":"a"},{"type":"int64","optional":true,"name":"io.debezium.time.MicroTimestamp","field":"b"}]},"payload":{"a":1709251200000,"b":1709251200000000}}'
    - in: '{"schema":{"type":"struct","fields":[{"type":"int64","optional":true,"name":"io.debezium.time.MicroTimestamp","field":"a"},{"type":"int64","optional":true,"name":"org.apache.kafka.connect.data.Timestamp","field":"b"}]},"payload":{"a":1709251200000001}}'
      rejected: wrong_type

- name: a type converts what a value in Kafka Connect's envelope means
  indices: {}
  lookups: []
  config: {output: {set: {from: /payload/a, to: /payload/b, type: timestamp}}}
  records:
    - in: '{"schema":{"type":"struct","fields":[{"type":"int32","optional":true,"name":"io.debezium.time.Date","field":"a"},{"type":"int64","optional":true,"name":"org.apache.kafka.connect.data.Timestamp","field":"b"}]},"payload":{"a":19783}}'
      out: '{"schema":{"type":"struct","fields":[{"type":"int32","optional":true,"name":"io.debezium.time.Date","field":"a"},{"type":"int64","optional":true,"name":"org.apache.kafka.connect.data.Timestamp","field":"b"}]},"payload":{"a":19783,"b":1709251200000}}'

- name: a time below coalesce keeps its meaning in Kafka Connect's envelope
  indices: {}
  lookups: []
  config: {output: {set: "coalesce(/payload/after, /payload/before)/at => /payload/b"}}
  records:
    - in: '{"schema":{"type":"struct","fields":[{"type":"struct","fields":[{"type":"int64","optional":true,"name":"io.debezium.time.MicroTimestamp","field":"at"}],"optional":true,"field":"after"},{"type":"struct","fields":[{"type":"int64","optional":true,"name":"io.debezium.time.MicroTimestamp","field":"at"}],"optional":true,"field":"before"},{"type":"int64","optional":true,"name":"org.apache.kafka.connect.data.Timestamp","field":"b"}]},"payload":{"after":null,"before":{"at":1709251200000000}}}'
      out: '{"schema":{"type":"struct","fields":[{"type":"struct","fields":[{"type":"int64","optional":true,"name":"io.debezium.time.MicroTimestamp","field":"at"}],"optional":true,"field":"after"},{"type":"struct","fields":[{"type":"int64","optional":true,"name":"io.debezium.time.MicroTimestamp","field":"at"}],"optional":true,"field":"before"},{"type":"int64","optional":true,"name":"org.apache.kafka.connect.data.Timestamp","field":"b"}]},"payload":{"after":null,"before":{"at":1709251200000000},"b":1709251200000}}'

- name: a calculated number counts the unit of its field in Kafka Connect's envelope
  indices: {}
  lookups: []
  config: {output: {set: "add(/payload/u, 1) => /payload/u"}}
  records:
    - in: '{"schema":{"type":"struct","fields":[{"type":"int64","optional":true,"name":"io.debezium.time.MicroTimestamp","field":"u"}]},"payload":{"u":1709251200000000}}'
      out: '{"schema":{"type":"struct","fields":[{"type":"int64","optional":true,"name":"io.debezium.time.MicroTimestamp","field":"u"}]},"payload":{"u":1709251200000001}}'
    - in: '{"schema":{"type":"struct","fields":[{"type":"int32","optional":true,"name":"io.debezium.time.Date","field":"u"}]},"payload":{"u":19783}}'
      out: '{"schema":{"type":"struct","fields":[{"type":"int32","optional":true,"name":"io.debezium.time.Date","field":"u"}]},"payload":{"u":19784}}'

- name: a type leaves the element alone that another rule wrote
  indices: {}
  lookups: []
  config: {output: {set: [{from: /a, to: "/l[0]"}, {from: /a, to: "/l[1]", type: string}]}}
  records:
    - in: '{"a":5,"l":[1,2]}'
      out: '{"a":5,"l":[5,"5"]}'

- name: a type does not apply where its rule wrote nothing
  indices: {}
  lookups: []
  config: {output: {set: [/o => /p, {from: /a, to: /p/n, type: long, overwrite: false}]}}
  records:
    - in: '{"o":{"n":"x"}}'
      out: '{"o":{"n":"x"},"p":{"n":"x"}}'
    - in: '{"a":"1","o":{"n":"x"}}'
      out: '{"a":"1","o":{"n":"x"},"p":{"n":"x"}}'
    - in: '{"a":"1","o":{}}'
      out: '{"a":"1","o":{},"p":{"n":1}}'

- name: a copy's type leaves alone what another copy appended
  indices: {things: {documents: {1: '{"k":"a","n":12}'}}}
  lookups: [{name: thing, index: things, coordinates: /k => k, copy: [{from: $.n, to: /all, mode: append}, {from: $.n, to: /all, mode: append, type: string}]}]
  records:
    - {in: '{"k":"a"}', out: '{"k":"a","all":[12,"12"]}'}

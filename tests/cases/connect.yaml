# Decimals and times in Kafka Connect's envelope, which paths see as they do in Avro.

- name: a decimal finds its document by its number
  indices: {things: {mappings: {properties: {id: {type: keyword}}}, documents: {1: '{"id":"300","label":"L"}', 2: '{"id":"1234","label":"its Base64"}'}}}
  lookups: [{name: thing, index: things, coordinates: /payload/id => id, copy: $.label => /payload/label}]
  records:
    - in: '{"schema":{"type":"struct","fields":[{"type":"bytes","optional":true,"name":"org.apache.kafka.connect.data.Decimal","parameters":{"scale":"0"},"field":"id"}]},"payload":{"id":"ASw="}}'
      out: '{"schema":{"type":"struct","fields":[{"type":"bytes","optional":true,"name":"org.apache.kafka.connect.data.Decimal","parameters":{"scale":"0"},"field":"id"},{"type":"string","optional":true,"field":"label"}]},"payload":{"id":"ASw=","label":"L"}}'
    - in: '{"schema":{"type":"struct","fields":[{"type":"bytes","optional":true,"name":"org.apache.kafka.connect.data.Decimal","parameters":{"scale":"0"},"field":"id"}]},"payload":{"id":300}}'
      out: '{"schema":{"type":"struct","fields":[{"type":"bytes","optional":true,"name":"org.apache.kafka.connect.data.Decimal","parameters":{"scale":"0"},"field":"id"},{"type":"string","optional":true,"field":"label"}]},"payload":{"id":300,"label":"L"}}'
    - in: '{"schema":{"type":"struct","fields":[{"type":"struct","fields":[{"type":"int32","field":"scale"},{"type":"bytes","field":"value"}],"optional":true,"name":"io.debezium.data.VariableScaleDecimal","field":"id"}]},"payload":{"id":{"scale":0,"value":"ASw="}}}'
      out: '{"schema":{"type":"struct","fields":[{"type":"struct","fields":[{"type":"int32","field":"scale"},{"type":"bytes","field":"value"}],"optional":true,"name":"io.debezium.data.VariableScaleDecimal","field":"id"},{"type":"string","optional":true,"field":"label"}]},"payload":{"id":{"scale":0,"value":"ASw="},"label":"L"}}'
    - in: '{"schema":{"type":"struct","fields":[{"type":"bytes","optional":true,"name":"org.apache.kafka.connect.data.Decimal","parameters":{"scale":"0"},"field":"id"}]},"payload":{"id":"1234"}}'
      out: '{"schema":{"type":"struct","fields":[{"type":"bytes","optional":true,"name":"org.apache.kafka.connect.data.Decimal","parameters":{"scale":"0"},"field":"id"},{"type":"string","optional":true,"field":"label"}]},"payload":{"id":"1234"}}'
    - in: '{"schema":{"type":"struct","fields":[{"type":"bytes","optional":true,"name":"org.apache.kafka.connect.data.Decimal","parameters":{"scale":"0"},"field":"id"}]},"payload":{"id":null}}'
      out: '{"schema":{"type":"struct","fields":[{"type":"bytes","optional":true,"name":"org.apache.kafka.connect.data.Decimal","parameters":{"scale":"0"},"field":"id"},{"type":"string","optional":true,"field":"label"}]},"payload":{"id":null}}'

- name: a time finds its document whatever its unit
  indices: {rates: {mappings: {properties: {from: {type: date}}}, documents: {1: '{"from":"2025-01-01","label":"before"}', 2: '{"from":"2025-03-01T12:00:00Z","label":"after"}'}}}
  lookups: [{name: rate, index: rates, coordinates: {path: /payload/at, field: from, op: lte}, sort: "from:desc", copy: $.label => /payload/label}]
  records:
    - in: '{"schema":{"type":"struct","fields":[{"type":"int64","optional":true,"name":"io.debezium.time.MicroTimestamp","field":"at"}]},"payload":{"at":1740830399999999}}'
      out: '{"schema":{"type":"struct","fields":[{"type":"int64","optional":true,"name":"io.debezium.time.MicroTimestamp","field":"at"},{"type":"string","optional":true,"field":"label"}]},"payload":{"at":1740830399999999,"label":"before"}}'
    - in: '{"schema":{"type":"struct","fields":[{"type":"int64","optional":true,"name":"io.debezium.time.MicroTimestamp","field":"at"}]},"payload":{"at":1740830400000000}}'
      out: '{"schema":{"type":"struct","fields":[{"type":"int64","optional":true,"name":"io.debezium.time.MicroTimestamp","field":"at"},{"type":"string","optional":true,"field":"label"}]},"payload":{"at":1740830400000000,"label":"after"}}'
    - in: '{"schema":{"type":"struct","fields":[{"type":"int64","optional":true,"name":"io.debezium.time.Timestamp","field":"at"}]},"payload":{"at":1740830400000}}'
      out: '{"schema":{"type":"struct","fields":[{"type":"int64","optional":true,"name":"io.debezium.time.Timestamp","field":"at"},{"type":"string","optional":true,"field":"label"}]},"payload":{"at":1740830400000,"label":"after"}}'
    - in: '{"schema":{"type":"struct","fields":[{"type":"int32","optional":true,"name":"io.debezium.time.Date","field":"at"}]},"payload":{"at":20149}}'
      out: '{"schema":{"type":"struct","fields":[{"type":"int32","optional":true,"name":"io.debezium.time.Date","field":"at"},{"type":"string","optional":true,"field":"label"}]},"payload":{"at":20149,"label":"after"}}'

- name: milliseconds, and a count with its unit, suit a date of any format
  indices: {things: {mappings: {properties: {at: {type: date, format: epoch_second}}}, documents: {1: '{"at":1740830400,"label":"L"}'}}}
  lookups: [{name: thing, index: things, coordinates: [{path: /payload/ms, field: at, op: lte}, {path: /payload/us, field: at, op: gte, unit: us}], copy: $.label => /payload/label}]
  records:
    - in: '{"schema":{"type":"struct","fields":[{"type":"int64","optional":true,"name":"io.debezium.time.Timestamp","field":"ms"},{"type":"int64","optional":true,"name":"io.debezium.time.MicroTimestamp","field":"us"}]},"payload":{"ms":1740830400000,"us":1740830400000000}}'
      out: '{"schema":{"type":"struct","fields":[{"type":"int64","optional":true,"name":"io.debezium.time.Timestamp","field":"ms"},{"type":"int64","optional":true,"name":"io.debezium.time.MicroTimestamp","field":"us"},{"type":"string","optional":true,"field":"label"}]},"payload":{"ms":1740830400000,"us":1740830400000000,"label":"L"}}'

- name: a decimal is compared and calculated with as its number
  indices: {}
  lookups: []
  config: {output: {set: [/payload/a > 10 => /payload/big, "multiply(/payload/a, 2) => /payload/twice"]}}
  records:
    - in: '{"schema":{"type":"struct","fields":[{"type":"bytes","optional":true,"name":"org.apache.kafka.connect.data.Decimal","parameters":{"scale":"2"},"field":"a"}]},"payload":{"a":"B8Y="}}'
      out: '{"schema":{"type":"struct","fields":[{"type":"bytes","optional":true,"name":"org.apache.kafka.connect.data.Decimal","parameters":{"scale":"2"},"field":"a"},{"type":"boolean","optional":true,"field":"big"},{"type":"bytes","optional":true,"name":"org.apache.kafka.connect.data.Decimal","version":1,"parameters":{"scale":"2","connect.decimal.precision":"38"},"field":"twice"}]},"payload":{"a":"B8Y=","big":true,"twice":"D4w="}}'
    - in: '{"schema":{"type":"struct","fields":[{"type":"bytes","optional":true,"name":"org.apache.kafka.connect.data.Decimal","parameters":{"scale":"2"},"field":"a"}]},"payload":{"a":"1234"}}'
      out: '{"schema":{"type":"struct","fields":[{"type":"bytes","optional":true,"name":"org.apache.kafka.connect.data.Decimal","parameters":{"scale":"2"},"field":"a"},{"type":"boolean","optional":true,"field":"big"},{"type":"bytes","optional":true,"name":"org.apache.kafka.connect.data.Decimal","version":1,"parameters":{"scale":"2","connect.decimal.precision":"38"},"field":"twice"}]},"payload":{"a":"1234","big":false,"twice":"rtvw"}}'
    - in: '{"schema":{"type":"struct","fields":[{"type":"struct","fields":[{"type":"int32","field":"scale"},{"type":"bytes","field":"value"}],"optional":true,"name":"io.debezium.data.VariableScaleDecimal","field":"a"}]},"payload":{"a":{"scale":3,"value":"fQ=="}}}'
      out: '{"schema":{"type":"struct","fields":[{"type":"struct","fields":[{"type":"int32","field":"scale"},{"type":"bytes","field":"value"}],"optional":true,"name":"io.debezium.data.VariableScaleDecimal","field":"a"},{"type":"boolean","optional":true,"field":"big"},{"type":"double","optional":true,"field":"twice"}]},"payload":{"a":{"scale":3,"value":"fQ=="},"big":false,"twice":0.250}}'
    - in: '{"schema":{"type":"struct","fields":[{"type":"bytes","optional":true,"name":"org.apache.kafka.connect.data.Decimal","parameters":{"scale":"2"},"field":"a"}]},"payload":{"a":"no Base64"}}'
      rejected: bad_key

- name: a time is text, and beside a number its count
  indices: {}
  lookups: []
  config:
    output:
      set:
        - concat(format(/payload/a, 'HH:mm'), ' ', /payload/d, ' ', /payload/t) => /payload/text
        - /payload/a > '2025-03-01' => /payload/by_text
        - /payload/a = 1740830400000000 => /payload/by_count
        - /payload/a < /payload/b => /payload/by_time
        - toString(toNumber(/payload/d)) => /payload/count
  records:
    - in: '{"schema":{"type":"struct","fields":[{"type":"int64","optional":true,"name":"io.debezium.time.MicroTimestamp","field":"a"},{"type":"int64","optional":true,"name":"io.debezium.time.MicroTimestamp","field":"b"},{"type":"int32","optional":true,"name":"io.debezium.time.Date","field":"d"},{"type":"int64","optional":true,"name":"io.debezium.time.MicroTime","field":"t"}]},"payload":{"a":1740830400000000,"b":1740830400500000,"d":-1,"t":63000250000}}'
      out: '{"schema":{"type":"struct","fields":[{"type":"int64","optional":true,"name":"io.debezium.time.MicroTimestamp","field":"a"},{"type":"int64","optional":true,"name":"io.debezium.time.MicroTimestamp","field":"b"},{"type":"int32","optional":true,"name":"io.debezium.time.Date","field":"d"},{"type":"int64","optional":true,"name":"io.debezium.time.MicroTime","field":"t"},{"type":"string","optional":true,"field":"text"},{"type":"boolean","optional":true,"field":"by_text"},{"type":"boolean","optional":true,"field":"by_count"},{"type":"boolean","optional":true,"field":"by_time"},{"type":"string","optional":true,"field":"count"}]},"payload":{"a":1740830400000000,"b":1740830400500000,"d":-1,"t":63000250000,"text":"12:00 1969-12-31 17:30:00.25","by_text":true,"by_count":true,"by_time":true,"count":"-1"}}'

- name: a moved time is its count in a number and its text in a string
  indices: {}
  lookups: []
  config: {output: {set: /payload/a => /payload/b}}
  records:
    - in: '{"schema":{"type":"struct","fields":[{"type":"int64","optional":true,"name":"io.debezium.time.MicroTimestamp","field":"a"},{"type":"int64","optional":true,"field":"b"}]},"payload":{"a":1740830400000001}}'
      out: '{"schema":{"type":"struct","fields":[{"type":"int64","optional":true,"name":"io.debezium.time.MicroTimestamp","field":"a"},{"type":"int64","optional":true,"field":"b"}]},"payload":{"a":1740830400000001,"b":1740830400000001}}'
    - in: '{"schema":{"type":"struct","fields":[{"type":"int64","optional":true,"name":"io.debezium.time.MicroTimestamp","field":"a"},{"type":"string","optional":true,"field":"b"}]},"payload":{"a":1740830400000001}}'
      out: '{"schema":{"type":"struct","fields":[{"type":"int64","optional":true,"name":"io.debezium.time.MicroTimestamp","field":"a"},{"type":"string","optional":true,"field":"b"}]},"payload":{"a":1740830400000001,"b":"2025-03-01T12:00:00.000001Z"}}'
    - in: '{"schema":{"type":"struct","fields":[{"type":"int64","optional":true,"name":"io.debezium.time.MicroTimestamp","field":"a"},{"type":"int64","optional":true,"name":"io.debezium.time.MicroTimestamp","field":"b"}]},"payload":{"a":9223372036825200000}}'
      out: '{"schema":{"type":"struct","fields":[{"type":"int64","optional":true,"name":"io.debezium.time.MicroTimestamp","field":"a"},{"type":"int64","optional":true,"name":"io.debezium.time.MicroTimestamp","field":"b"}]},"payload":{"a":9223372036825200000,"b":9223372036825200000}}'

- name: a decimal of variable scale is moved and written as one value
  indices: {}
  lookups: []
  config: {output: {set: /payload/a => /payload/b}}
  records:
    - in: '{"schema":{"type":"struct","fields":[{"type":"struct","fields":[{"type":"int32","field":"scale"},{"type":"bytes","field":"value"}],"optional":true,"name":"io.debezium.data.VariableScaleDecimal","field":"a"},{"type":"struct","fields":[{"type":"int32","field":"scale"},{"type":"bytes","field":"value"}],"optional":true,"name":"io.debezium.data.VariableScaleDecimal","field":"b"}]},"payload":{"a":{"scale":-1,"value":"AAU="}}}'
      out: '{"schema":{"type":"struct","fields":[{"type":"struct","fields":[{"type":"int32","field":"scale"},{"type":"bytes","field":"value"}],"optional":true,"name":"io.debezium.data.VariableScaleDecimal","field":"a"},{"type":"struct","fields":[{"type":"int32","field":"scale"},{"type":"bytes","field":"value"}],"optional":true,"name":"io.debezium.data.VariableScaleDecimal","field":"b"}]},"payload":{"a":{"scale":-1,"value":"AAU="},"b":{"scale":-1,"value":"AAU="}}}'
    - in: '{"schema":{"type":"struct","fields":[{"type":"struct","fields":[{"type":"int32","field":"scale"},{"type":"bytes","field":"value"}],"optional":true,"name":"io.debezium.data.VariableScaleDecimal","field":"a"},{"type":"bytes","optional":true,"name":"org.apache.kafka.connect.data.Decimal","parameters":{"scale":"4"},"field":"b"}]},"payload":{"a":{"scale":3,"value":"fQ=="}}}'
      out: '{"schema":{"type":"struct","fields":[{"type":"struct","fields":[{"type":"int32","field":"scale"},{"type":"bytes","field":"value"}],"optional":true,"name":"io.debezium.data.VariableScaleDecimal","field":"a"},{"type":"bytes","optional":true,"name":"org.apache.kafka.connect.data.Decimal","parameters":{"scale":"4"},"field":"b"}]},"payload":{"a":{"scale":3,"value":"fQ=="},"b":"BOI="}}'
    - in: '{"schema":{"type":"struct","fields":[{"type":"bytes","optional":true,"name":"org.apache.kafka.connect.data.Decimal","parameters":{"scale":"2"},"field":"a"},{"type":"struct","fields":[{"type":"int32","field":"scale"},{"type":"bytes","field":"value"}],"optional":true,"name":"io.debezium.data.VariableScaleDecimal","field":"b"}]},"payload":{"a":"B8Y="}}'
      out: '{"schema":{"type":"struct","fields":[{"type":"bytes","optional":true,"name":"org.apache.kafka.connect.data.Decimal","parameters":{"scale":"2"},"field":"a"},{"type":"struct","fields":[{"type":"int32","field":"scale"},{"type":"bytes","field":"value"}],"optional":true,"name":"io.debezium.data.VariableScaleDecimal","field":"b"}]},"payload":{"a":"B8Y=","b":{"scale":2,"value":"B8Y="}}}'

- name: what was read keeps its spelling, in its place and in a copy
  indices: {}
  lookups: []
  config: {output: {set: [/payload/items => /payload/copy, "join(' ', /payload/items[*]/price, /payload/m/x) => /payload/text"]}}
  records:
    - in: '{"schema":{"type":"struct","fields":[{"type":"array","items":{"type":"struct","fields":[{"type":"bytes","optional":true,"name":"org.apache.kafka.connect.data.Decimal","parameters":{"scale":"2"},"field":"price"},{"type":"int32","optional":true,"name":"io.debezium.time.Date","field":"due"}],"optional":true},"optional":true,"field":"items"},{"type":"map","keys":{"type":"string"},"values":{"type":"bytes","optional":true,"name":"org.apache.kafka.connect.data.Decimal","parameters":{"scale":"1"}},"optional":true,"field":"m"}]},"payload":{"items":[{"price":"AAfG","due":0},null,{"price":"/w==","due":null}],"m":{"x":"Cg=="}}}'
      out: '{"schema":{"type":"struct","fields":[{"type":"array","items":{"type":"struct","fields":[{"type":"bytes","optional":true,"name":"org.apache.kafka.connect.data.Decimal","parameters":{"scale":"2"},"field":"price"},{"type":"int32","optional":true,"name":"io.debezium.time.Date","field":"due"}],"optional":true},"optional":true,"field":"items"},{"type":"map","keys":{"type":"string"},"values":{"type":"bytes","optional":true,"name":"org.apache.kafka.connect.data.Decimal","parameters":{"scale":"1"}},"optional":true,"field":"m"},{"type":"array","items":{"type":"struct","fields":[{"type":"bytes","optional":true,"name":"org.apache.kafka.connect.data.Decimal","parameters":{"scale":"2"},"field":"price"},{"type":"int32","optional":true,"name":"io.debezium.time.Date","field":"due"}],"optional":true},"optional":true,"field":"copy"},{"type":"string","optional":true,"field":"text"}]},"payload":{"items":[{"price":"AAfG","due":0},null,{"price":"/w==","due":null}],"m":{"x":"Cg=="},"copy":[{"price":"AAfG","due":0},null,{"price":"/w==","due":null}],"text":"19.90 -0.01 1.0"}}'

- name: a value that only the record locates takes its type along
  indices: {}
  lookups: []
  config: {output: {set: "coalesce(/payload/after, /payload/before)/a => /payload/b"}}
  records:
    - in: '{"schema":{"type":"struct","fields":[{"type":"struct","fields":[{"type":"bytes","optional":true,"name":"org.apache.kafka.connect.data.Decimal","parameters":{"scale":"2"},"field":"a"}],"optional":true,"field":"after"}]},"payload":{"after":{"a":"B8Y="}}}'
      out: '{"schema":{"type":"struct","fields":[{"type":"struct","fields":[{"type":"bytes","optional":true,"name":"org.apache.kafka.connect.data.Decimal","parameters":{"scale":"2"},"field":"a"}],"optional":true,"field":"after"},{"type":"bytes","optional":true,"name":"org.apache.kafka.connect.data.Decimal","parameters":{"scale":"2"},"field":"b"}]},"payload":{"after":{"a":"B8Y="},"b":"B8Y="}}'

- name: a new field does not name the column of the field that it copies
  indices: {}
  lookups: []
  config: {output: {set: /payload/a => /payload/b}}
  records:
    - in: '{"schema":{"type":"struct","fields":[{"type":"int64","optional":true,"parameters":{"__debezium.source.column.type":"INT8","__debezium.source.column.name":"a"},"field":"a"}]},"payload":{"a":1}}'
      out: '{"schema":{"type":"struct","fields":[{"type":"int64","optional":true,"parameters":{"__debezium.source.column.type":"INT8","__debezium.source.column.name":"a"},"field":"a"},{"type":"int64","optional":true,"parameters":{"__debezium.source.column.type":"INT8"},"field":"b"}]},"payload":{"a":1,"b":1}}'

- name: an unwrapped payload has numbers and ISO 8601 text
  indices: {}
  lookups: []
  config: {output: {set: /payload => /, remove: [/schema, /payload]}}
  records:
    - in: '{"schema":{"type":"struct","fields":[{"type":"bytes","optional":true,"name":"org.apache.kafka.connect.data.Decimal","parameters":{"scale":"2"},"field":"a"},{"type":"int64","optional":true,"name":"io.debezium.time.MicroTimestamp","field":"at"}]},"payload":{"a":"B8Y=","at":1740830400000001}}'
      out: '{"a":19.90,"at":"2025-03-01T12:00:00.000001Z"}'
    - in: '{"schema":{"type":"struct","fields":[{"name":"a"}]},"payload":{"a":"B8Y="}}'
      out: '{"a":"B8Y="}'

- name: a payload that only loses its schema keeps its spelling
  indices: {}
  lookups: []
  config: {output: {set: /payload/a > 10 => /big, remove: /schema}}
  records:
    - in: '{"schema":{"type":"struct","fields":[{"type":"bytes","optional":true,"name":"org.apache.kafka.connect.data.Decimal","parameters":{"scale":"2"},"field":"a"}]},"payload":{"a":"B8Y="}}'
      out: '{"payload":{"a":"B8Y="},"big":true}'

- name: a job that edits the schema sees the payload as it is spelt
  indices: {}
  lookups: []
  config: {output: {set: [/payload/a => /payload/b, "'N' => /schema/name"]}}
  records:
    - in: '{"schema":{"type":"struct","fields":[{"type":"int64","optional":true,"name":"io.debezium.time.MicroTimestamp","field":"a"},{"type":"int64","optional":true,"name":"io.debezium.time.MicroTimestamp","field":"b"}]},"payload":{"a":1}}'
      out: '{"schema":{"type":"struct","fields":[{"type":"int64","optional":true,"name":"io.debezium.time.MicroTimestamp","field":"a"},{"type":"int64","optional":true,"name":"io.debezium.time.MicroTimestamp","field":"b"}],"name":"N"},"payload":{"a":1,"b":1}}'

- name: a decimal is refused if it would outgrow the record many times over
  indices: {}
  lookups: []
  config: {output: {set: "count(/payload/a[*]) => /payload/n"}}
  records:
    - in: '{"schema":{"type":"struct","fields":[{"type":"array","items":{"type":"bytes","optional":true,"name":"org.apache.kafka.connect.data.Decimal","parameters":{"scale":"1000"}},"optional":true,"field":"a"}]},"payload":{"a":[«200000 "AQ==",»null]}}'
      rejected: too_large

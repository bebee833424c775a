# Records and indices that are hard to join. `joins.rs` says what the keys mean.
#
# Documents and records are numbered from 1, and take their templates in turn. `<n*7%40+1>` is
# calculated from left to right, and `<n|a,b,c>` picks from a list, counting round from 0.

- name: the record's own id hits as often as the key
  index: members
  documents: {count: 60, like: ['{"id":<n>,"name":"Member <n>","api_token":"t-<n>"}']}
  records: {count: 40, like: ['{"id":<n>,"member_id":<n*7%12+1>,"amount":<n*3>}']}
  join: [/member_id => id]
  gains: Member 8
  leaves_out: [api_token]

- name: two other ids hit more often than the key
  index: shop-users
  documents: {count: 50, like: ['{"id":<n>,"shop_id":<n%5+1>,"name":"User <n>"}']}
  records: {count: 40, like: ['{"id":<n>,"shop_id":<n%5+1>,"user_id":<n*11%70+1>}']}
  join: [/user_id => id]
  gains: User 12

- name: the key is the document's id, and in camel case
  index: categories-v2
  ids: <n>
  documents: {count: 30, like: ['{"title":"Category <n>","position":<n*7%30+1>}']}
  records: {count: 30, like: ['{"id":<n>,"categoryId":<n%9+1>,"position":<n%4+1>,"qty":<n>}']}
  join: [/categoryId => _id]
  gains: Category 2

- name: several objects have an id
  index: warehouses
  documents: {count: 40, like: ['{"id":<n>,"city":"City <n>"}']}
  records: {count: 40, like: ['{"order":{"id":<n>},"carrier":{"id":<n*3%40+1>},"warehouse":{"id":<n%6+1>}}']}
  join: [/warehouse/id => id]
  gains: City 2

- name: the index has two numbers that both hit
  index: accounts
  documents: {count: 50, like: ['{"id":<n>,"account_no":<n*3%50+1>,"holder":"Holder <n>"}']}
  records: {count: 40, like: ['{"id":<n>,"account_no":<n%20+3>}']}
  join: [/account_no => account_no]
  gains: Holder 1

- name: two keys lead to the same document
  index: customers
  documents:
    count: 40
    like:
      - '{"id":<n>,"email":"c<n>@example.com","tier":"Tier <n>","login":{"passwordHash":"x<n>","method":"form"},"feed":"https://c<n>:pw@example.com/"}'
  records: {count: 40, like: ['{"customer_id":<n%25+1>,"customer_email":"c<n%25+1>@example.com"}']}
  join: [/customer_id => id]
  or: [[/customer_email => email]]
  gains: Tier 2
  leaves_out: [passwordHash, feed]

- name: two keys lead to different documents
  index: stations
  documents: {count: 30, like: ['{"code":"ST<n>","name":"Station <n>"}']}
  records: {count: 40, like: ['{"from":"ST<n%30+1>","to":"ST<n*7%30+1>"}']}
  join: [/from => code]
  or: [[/to => code]]
  unsure: true

- name: only the values tell, while a like name misleads
  index: devices
  documents: {count: 60, like: ['{"serial":"SN-<n*37>","status":"<n|on,off>","room":"Room <n>"}']}
  records: {count: 50, like: ['{"source":"SN-<n%30+1*37>","status":"<n|on,off>","level":<n>}']}
  join: [/source => serial]
  gains: Room 2

- name: nothing but small numbers tell
  index: staff
  documents: {count: 50, like: ['{"id":<n>,"name":"Person <n>"}']}
  records: {count: 40, like: ['{"id":<n>,"assignee_id":<n%15+1>,"points":<n%8+1>}']}
  join: [/assignee_id => id]
  unsure: true

- name: ids repeat from tenant to tenant
  index: users
  documents: {count: 60, like: ['{"tenant":"<n|acme,bolt,core>","id":<n-1/3+1>,"name":"User <n>"}']}
  records: {count: 40, like: ['{"id":<n>,"tenant":"<n|acme,bolt,core>","user_id":<n%20+1>}']}
  join: [/user_id => id, /tenant => tenant]
  gains: User 4

- name: the key has three parts
  index: prices
  documents:
    count: 60
    like: ['{"sku":"S-<n-1/6>","region":"<n|north,south,west>","channel":"<n|web,store>","label":"Price <n>"}']
  records:
    count: 60
    like: ['{"id":<n>,"sku":"S-<n%10>","region":"<n|north,south,west>","channel":"<n/7|web,store>"}']
  join: [/sku => sku, /region => region, /channel => channel]
  gains: Price 10

- name: change events, with a delete
  index: customers
  documents: {count: 50, like: ['{"id":<n>,"name":"Customer <n>","address":{"city":"City <n>"}}']}
  records:
    count: 40
    like:
      - '{"before":null,"after":{"id":<n>,"customer_id":<n%9+1>},"source":{"table":"orders","txId":<n>},"op":"c"}'
      - '{"before":{"id":<n>,"customer_id":<n%20+1>},"after":{"id":<n>,"customer_id":<n%9+1>},"source":{"table":"orders","txId":<n>},"op":"u"}'
      - '{"before":{"id":<n>,"customer_id":<n%20+1>},"after":null,"source":{"table":"orders","txId":<n>},"op":"d"}'
  join: [/after/customer_id => id]
  gains: Customer 2
  inside: /after

- name: change events whose own id is the key
  index: loyalty
  documents: {count: 40, like: ['{"id":<n>,"customer_id":<n*3%40+1>,"level":"Level <n>"}']}
  records:
    count: 30
    like: ['{"before":null,"after":{"id":<n>,"age":<n%20+18>},"source":{"table":"customers"},"op":"r"}']
  join: [/after/id => customer_id]
  gains: Level 40
  inside: /after

- name: Connect's envelope
  index: products
  documents: {count: 40, like: ['{"id":<n>,"title":"Product <n>","tags":["a","b"]}']}
  records:
    count: 30
    like:
      - '{"schema":{"type":"struct","version":1,"fields":[{"type":"int32","field":"id"},{"type":"int32","field":"product_id"}]},"payload":{"id":<n>,"product_id":<n%10+1>}}'
  join: [/payload/product_id => id]
  gains: Product 2
  inside: /payload

- name: change events in Connect's envelope
  index: suppliers
  documents: {count: 40, like: ['{"code":"V<n>","name":"Supplier <n>"}']}
  records:
    count: 30
    like:
      - '{"schema":{"type":"struct","fields":[{"type":"struct","name":"Value","optional":true,"field":"before","fields":[{"type":"string","field":"supplier"}]},{"type":"struct","name":"Value","optional":true,"field":"after","fields":[{"type":"string","field":"supplier"}]},{"type":"string","field":"op"}]},"payload":{"before":{"supplier":"V<n>"},"after":{"supplier":"V<n%10+1>"},"op":"u"}}'
  join: [/payload/after/supplier => code]
  gains: Supplier 2
  inside: /payload/after

- name: dotted names in records and documents
  index: hosts
  documents: {count: 40, like: ['{"host.id":<n>,"host.os.name":"System <n>"}']}
  records: {count: 30, like: ['{"event.id":<n>,"process.id":<n+5>,"host.id":<n%10+1>}']}
  join: [/host/id => host.id]
  or: [[/host.id => host.id], ["/'host.id' => host.id"]]
  gains: System 2

- name: one name is dotted in some records and nested in others
  index: assets
  documents: {count: 40, like: ['{"ip":"10.0.0.<n>","owner":"Owner <n>"}']}
  records: {count: 30, like: ['{"source.ip":"10.0.0.<n>"}', '{"source":{"ip":"10.0.0.<n>"}}']}
  join: [/source/ip => ip]
  gains: Owner 1

- name: an array of ids
  index: tags
  documents: {count: 40, like: ['{"id":<n>,"label":"Tag <n>"}']}
  records: {count: 30, like: ['{"id":<n>,"ratings":[<n%5+1>,<n%3+1>],"tag_ids":[<n%7+1>,<n%4+10>]}']}
  each: /tag_ids[*]
  join: [. => id]
  gains: Tag 2

- name: one part of the key is in an array, and one beside it
  index: stock
  documents: {count: 60, like: ['{"store_id":<n%3+1>,"sku":"S-<n-1/3>","shelf":"Shelf <n>"}']}
  records:
    count: 30
    like: ['{"id":<n>,"store_id":<n%3+1>,"lines":[{"id":1,"sku":"S-<n%20>"},{"id":2,"sku":"S-<n*3%20>"}]}']
  each: /lines[*]
  join: [./sku => sku, /store_id => store_id]
  gains: Shelf 4

- name: an empty topic
  index: merchants
  documents: {count: 30, like: ['{"country":"<n|DE,FR>","name":"Merchant <n>","id":<n>}']}
  records: {count: 0, like: []}
  join: [/merchant_id => id]
  unsure: true

- name: a legacy table's abbreviations in capitals
  index: dim_department
  documents: {count: 40, like: ['{"DEPT_NO":<n>,"MGR_NO":<n*3%40+1>,"DEPT_NAME":"Department <n>"}']}
  records: {count: 40, like: ['{"EMP_NO":<n>,"DEPT_NO":<n%8+1>,"MGR_NO":<n%5+1>}']}
  join: [/DEPT_NO => DEPT_NO]
  unsure: true
  gains: Department 2

- name: a currency pair, whose parts have other names in the index
  index: rates
  documents: {count: 16, like: ['{"base":"<n|EUR,USD,GBP,CHF>","quote":"<n-1/4|USD,JPY,SEK,NOK>","label":"Rate <n>"}']}
  records: {count: 48, like: ['{"id":<n>,"sold":"<n|EUR,USD,GBP,CHF>","bought":"<n/5|USD,JPY,SEK,NOK>"}']}
  join: [/sold => base, /bought => quote]
  unsure: true

- name: the index has an irregular plural
  index: people
  documents: {count: 60, like: ['{"id":<n>,"team_id":<n%6+1>,"name":"Person <n>"}']}
  records: {count: 50, like: ['{"id":<n>,"team_id":<n%6+1>,"task_id":<n%30+1>,"person_id":<n*7%20+1>}']}
  join: [/person_id => id]
  may_be_wrong: true
  unsure: true

- name: a row names its parent as well as itself
  index: folders
  documents: {count: 50, like: ['{"folder_id":<n>,"parent_folder_id":<n/5+1>,"title":"Folder <n>"}']}
  records: {count: 40, like: ['{"file_id":<n>,"folder_id":"<n%9+1>","size":<n*2>}']}
  join: [/folder_id => folder_id]
  gains: Folder 2

- name: arrays within arrays, in change events
  index: articles
  ids: A<n*13>
  documents: {count: 40, like: ['{"text":"Article <n>","weight":<n>}']}
  records:
    count: 30
    like: ['{"op":"c","after":{"id":<n>,"parcels":[{"weight":<n>,"items":[{"article":"A<n%20+1*13>","qty":2}]}]}}']
  each: /after/parcels[*]/items[*]
  join: [./article => _id]
  gains: Article 2
  inside: /after

- name: the key is rare, and is one of a document's several values
  index: clinics
  documents: {count: 40, like: ['{"id":<n>,"phones":["+49-<n>-1","+49-<n>-2"],"name":"Clinic <n>"}']}
  records:
    count: 60
    like: ['{"id":<n>,"caller":"+49-<n%30+1>-2","seconds":<n%35+1>}', '{"id":<n>,"seconds":<n%35+1>}', '{"id":<n>,"caller":null,"seconds":3}']
  join: [/caller => phones]
  gains: Clinic 2

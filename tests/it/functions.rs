//! Functions and arrays as far as they need Kafka, a schema or a tool. The case files have the rest.

use std::time::UNIX_EPOCH;

use serde_json::{Value, json};

use crate::connect::{envelope, field, read_by_connect};
use crate::fixture::{Things, lines, parse};
use crate::framed::{Framed, subject};
use crate::support::http::Item;
use crate::support::inlay::Inlay;
use crate::support::record::Record;
use crate::support::registry::{framed, record_of};

fn present_millis() -> i64 {
    UNIX_EPOCH.elapsed().unwrap().as_millis() as i64
}

fn derived_schema(job: &Framed) -> Value {
    parse(&job.registry.schema_of(job.pipeline.outputs()[0].value.as_ref().unwrap()))
}

#[test]
fn a_binary_key_and_header_are_read_beside_avro_and_a_tombstone_gets_its_new_key() {
    let job = Framed::new();
    let version = job.version(&[]);
    let key = 7_i64.to_be_bytes();
    let record = Record::new(framed(version.id, b"\x02x")).with_header("trace", Some(b"\xff\0"));
    job.pipeline.send([record.with_key(key), Record::default().with_key(key)]);
    let number = "toDecimal(kafkaKeyBytes(), 0)";
    let set = [
        format!("{number} => /id"),
        "toHex(kafkaHeaderBytes('trace')) => /trace".into(),
        "kafkaKeyBytes() => /raw".into(),
        "now() => /at".into(),
    ];
    let inlay = job
        .inlay()
        .set("lookups/0/coordinates", format!("concat('key-', {number}) => k"))
        .set("output", json!({"set": set, "key": number, "headers": {"at": "now()"}}));
    let started = present_millis();
    inlay.run_to_end().exits(0);

    let outputs = job.pipeline.outputs();
    assert_eq!(outputs.len(), 2);
    for output in &outputs {
        assert_eq!(output.key.as_deref(), Some(&b"7"[..]));
        let at: i64 = output.header("at").unwrap().parse().unwrap();
        assert!((started..=present_millis()).contains(&at));
    }
    let read = job.registry.read(outputs[0].value.as_ref().unwrap());
    let at = parse(outputs[0].header("at").unwrap());
    assert_eq!(read, json!({"k": "x", "v": 7, "id": 7, "trace": "ff00", "raw": key, "at": at}));
    let timestamp = json!({"type": "long", "logicalType": "timestamp-millis"});
    let schema = derived_schema(&job);
    let types = [2, 3, 4, 5].map(|position| schema["fields"][position]["type"][1].clone());
    assert_eq!(types, [json!("long"), json!("string"), json!("bytes"), timestamp]);
}

#[test]
fn an_array_is_a_record_in_avro_and_in_json_on_one_topic() {
    let job = Framed::new();
    let schema = json!({"type": "array", "items": record_of("Event", &[("k", json!("string"))])});
    let id = job.registry.register_avro(&subject(&job.pipeline.input), &schema).id;
    job.send([framed(id, b"\x04\x0akey-7\x02z\0"), br#"[{"k":"key-1"}]"#.to_vec()]);
    let inlay = job
        .inlay()
        .set("lookups/0/each", "/*")
        .set("lookups/0/coordinates", "./k => k")
        .set("lookups/0/copy", "$.v => ./v");
    inlay.run_to_end().exits(0);
    let expected =
        [json!([{"k": "key-7", "v": 7}, {"k": "z", "v": null}]), json!([{"k": "key-1", "v": 1}])];
    assert_eq!(job.outputs(), expected);
}

#[test]
fn a_file_of_arrays_gets_a_hint_only_if_they_are_taken_apart() {
    let inlay = Inlay::new(json!({"output": {"set": {"each": "/*", "from": "1", "to": "./n"}}}));
    inlay.enrich("[{}]\n").exits(0).prints("[{\"n\":1}]\n").never_says("--format");
    let as_json = |input| inlay.execute(&["enrich", "--format", "json"], input).exits(0);
    as_json("[[{}],\n[]]").prints("[{\"n\":1}]\n[]\n").never_says("--format");
    as_json("[{}]").prints("{}\n").says("--format jsonl");
}

#[test]
fn json_converter_reads_line_totals_and_their_sum_as_decimals() {
    let decimal = |name: &str, scale: &str| json!({"type": "bytes", "name": "org.apache.kafka.connect.data.Decimal", "parameters": {"scale": scale}, "field": name});
    let item = json!({"type": "struct", "fields": [field("qty", "int32"), decimal("price", "2")]});
    let items = json!({"type": "array", "items": item, "field": "items"});
    // The prices are 19.90 and 0.57, and the rate is 0.9137.
    let input = envelope(
        &[items, decimal("rate", "4"), field("ip", "bytes")],
        json!({"items": [{"qty": 3, "price": "B8Y="}, {"qty": 1, "price": "OQ=="}], "rate": "I7E=", "ip": "wAACBw=="}),
    );
    let set = json!([
        {"each": "/payload/items", "from": "multiply(./qty, ./price)", "to": "./total"},
        {"each": "/payload/items[*]", "from": "multiply(./total, ../rate)", "to": "./converted"},
        "sum(/payload/items[*]/total) => /payload/total",
        "divide(/payload/total, 7, 3) => /payload/part",
        "toDecimal(/payload/rate, 4) => /payload/same",
        "split(toAddress(/payload/ip), '.') => /payload/octets",
    ]);
    let inlay = Inlay::new(json!({"output": {"set": set, "remove": "/payload/ip"}}));
    let expected = "{items=[{qty=Integer:3 price=BigDecimal:19.90 total=BigDecimal:59.70 converted=BigDecimal:54.547890} \
        {qty=Integer:1 price=BigDecimal:0.57 total=BigDecimal:0.57 converted=BigDecimal:0.520809}] \
        rate=BigDecimal:0.9137 total=BigDecimal:60.27 part=BigDecimal:8.610 same=BigDecimal:0.9137 \
        octets=[String:192 String:0 String:2 String:7]}";
    assert_eq!(read_by_connect(&inlay.enrich(&input).exits(0).stdout), [expected]);

    let in_place = Inlay::new(json!({"output": {"set": "toHex(/payload/ip) => /payload/ip"}}));
    in_place.enrich(&input).exits(3).says("wrong_type").says("a new name");
}

#[test]
fn explain_and_a_test_are_given_the_time_and_the_bytes_of_a_key_and_a_header() {
    let set = [
        "format(now(), 'yyyy-MM-dd') => /day",
        "toDecimal(kafkaKeyBytes(), 0) => /id",
        "toHex(kafkaHeaderBytes('trace')) => /trace",
    ];
    let inlay = Inlay::new(json!({"output": {"set": set}}));
    let (now, out) =
        ("2026-03-01T00:00:00Z", json!({"day": "2026-03-01", "id": 42, "trace": "ff00"}));
    let explain = [
        "explain",
        "{}",
        "--now",
        now,
        "--key-base64",
        "AAAAKg==",
        "--header-base64",
        "trace=/wA=",
    ];
    let story = inlay.execute(&explain, "").exits(0).stdout.clone();
    assert!(story.ends_with(&format!("record   {out}\n")), "{story}");
    inlay.execute(&["explain", "{}", "--key-base64", "42"], "").exits(2).says("padded Base64");

    let test = |key: &str| json!({"tests": [{"name": "t", "in": {}, "now": now, "key_base64": key, "headers_base64": {"trace": "/wA="}, "out": out}]});
    let inlay = inlay
        .file("good.yaml", test("AAAAKg==").to_string())
        .file("bad.yaml", test("42").to_string());
    inlay.execute(&["test", "good.yaml"], "").exits(0).prints("ok      t\n1 passed, 0 failed.\n");
    inlay.execute(&["test", "bad.yaml"], "").exits(2).says("padded Base64");
}

#[test]
fn explain_shows_five_elements_of_an_entry_and_an_error_names_its_element() {
    let entry = json!({"each": "/items", "from": "multiply(./n, 2)", "to": "./twice", "when": "not(./n = 0)"});
    let inlay = Inlay::new(json!({"output": {"set": [entry, "sum(/items[*]/twice) => /total"]}}));
    let record = r#"{"items":[{"n":1},{"n":0},{},{"n":2},{"n":3},{"n":4}]}"#;
    let expected = "output
  each     /items: 6 selected, of which 5 are shown
    set      ./twice = 2
    set      ./twice: not(./n = 0) is false
    set      ./twice: multiply(./n, 2) gives nothing
    set      ./twice = 4
    set      ./twice = 6
  set      /total = 20
";
    let story = inlay.execute(&["explain", record], "").exits(0).stdout.clone();
    assert!(story.starts_with(expected), "{story}");
    inlay.enrich(r#"{"items":[{"n":1},{"n":"x"}]}"#).exits(3).says("in the element `/items[1]`");
}

#[test]
fn a_sample_shows_a_slip_in_a_path_under_each() {
    let entry = json!({"each": "/items", "from": "multiply(./quantity, ./prise)", "to": "./total"});
    let sample = r#"{"items":[{"quantity":1,"price":2}]}"#;
    let inlay = Inlay::new(json!({"output": {"set": entry}})).file("in.jsonl", sample);
    inlay
        .execute(&["check", "--sample", "1", "--file", "in.jsonl"], "")
        .exits(0)
        .says("`./prise`; did you mean `./price`?")
        .never_says("./quantity");
}

#[test]
fn a_sample_shows_no_slip_in_a_path_that_an_earlier_entry_writes() {
    let entry = json!({"each": "/items", "from": "multiply(./n, 2)", "to": "./total"});
    let inlay = Inlay::new(json!({"output": {"set": [entry, "sum(/items[*]/total) => /sum"]}}));
    (inlay.file("in.jsonl", r#"{"items":[{"n":1}]}"#))
        .execute(&["check", "--sample", "1", "--file", "in.jsonl"], "")
        .exits(0)
        .never_says("did you mean");
}

#[test]
fn a_batch_has_one_now_and_a_cache_is_warned_of_it() {
    let things = Things::new();
    let inlay = things.inlay_unfolded().set("lookups/0/coordinates", "now() => v");
    let started = present_millis();
    inlay.enrich(lines(["{}"; 100])).exits(0).counts("thing", [0, 100, 0, 0, 0]);
    let is_now =
        |digits: &str| digits.parse().is_ok_and(|at| (started..=present_millis()).contains(&at));
    let asks_for_now = |item: &&Item| item.body.split(|c: char| !c.is_ascii_digit()).any(is_now);
    assert_eq!(things.proxy.searches().iter().filter(asks_for_now).count(), 1);

    let cached = inlay.set("lookups/0/cache", json!({"ttl": "1m"}));
    cached.execute(&["check", "--offline"], "").exits(0).says("floor(now(), -4)");
    let coarse = cached.set("lookups/0/coordinates", "floor(now(), -4) => v");
    coarse.execute(&["check", "--offline"], "").exits(0).never_says("millisecond");
}

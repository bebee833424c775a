//! Records with no frame from topic to topic. Google's `protoc` and `apache-avro` write the input,
//! and read the output with the schema that inlay prints.

use apache_avro::Schema;
use serde_json::{Value, json};

use crate::bare::{Bare, EVENT_PROTO, printed};
use crate::fixture::{Things, parse};
use crate::framed::schema_with;
use crate::support::inlay::Inlay;
use crate::support::record::Record;
use crate::support::registry::{framed, read_avro, write_avro};

const FLOW: &str = r#"syntax = "proto3";
package net;
import "host.proto";
import "common/place.proto";
import "google/protobuf/timestamp.proto";
message Other { int32 n = 1; }
message Outer {
  map<string, int32> counts = 1;
  message Flow { Host host = 1; Place place = 2; google.protobuf.Timestamp at = 3; string card = 4; }
}"#;
const HOST: &str = r#"syntax = "proto3"; package net; message Host { string k = 1; }"#;
const PLACE: &str = r#"syntax = "proto3"; package net; message Place { string city = 1; }"#;

/// A record whose `k` is `key-1`.
const PROTOBUF: &[u8] = b"\x0a\x05key-1";
const AVRO: &[u8] = b"\x0akey-1";

fn event_avsc() -> String {
    schema_with(&[]).to_string()
}

#[test]
fn protobuf_is_read_from_source_files_and_from_a_descriptor_set() {
    let job = Bare::new(&[
        ("app/flow.proto", FLOW),
        ("app/host.proto", HOST),
        ("lib/common/place.proto", PLACE),
    ]);
    let text = "host { k: 'key-7' } place { city: 'Oslo' } at { seconds: 5 } card: '4111'";
    let arguments = "-Iapp -Ilib --encode=net.Outer.Flow flow.proto";
    let unknown_field = b"\xc0\x3e\x07";
    job.send(&[&[&job.files.protoc(arguments, text.as_bytes())[..], unknown_field].concat()]);
    job.files
        .protoc("-Iapp -Ilib --include_imports --include_source_info -oall.pb flow.proto", b"");

    let schemas = [
        json!({"file": job.files.path("app/flow.proto"), "message": "net.Outer.Flow", "include": job.files.path("lib")}),
        json!({"file": job.files.path("all.pb"), "message": "Flow"}),
    ];
    for (position, schema) in schemas.into_iter().enumerate() {
        let price = json!({"from": "$.v", "to": "/price", "type": "decimal(9,2)", "number": 40});
        let inlay = (job.inlay().set("schema", schema))
            .set("kafka/group", job.pipeline.kafka.name(&format!("group-{position}")))
            .set("lookups/0/coordinates", "/host/k => k")
            .set("lookups/0/copy", json!(["$.v => /host/v", price]))
            .set("output/remove", "/card");
        inlay.execute(&["check", "--sample", "10"], "").exits(0);
        inlay.run_to_end().exits(0);
        let directory = job.files.path(&format!("out{position}"));
        inlay.execute(&["schema", "--output", "--directory", &directory], "").exits(0);

        let arguments = format!("-Iout{position} --decode=net.Outer.Flow flow.proto");
        assert_eq!(
            job.files.protoc_text(&arguments, &job.values()[position]),
            r#"host { k: "key-7" v: 7 } place { city: "Oslo" } at { seconds: 5 } price { value: "\002\274" scale: 2 } 1000: 7"#
        );
        let all = printed(&inlay);
        assert!(
            all.contains("// file: host.proto\n") && !all.contains("// file: common/"),
            "{all}"
        );
    }
}

#[test]
fn an_empty_message_is_a_record_and_no_tombstone() {
    let job = Bare::new(&[("event.proto", EVENT_PROTO)]);
    job.pipeline.send([Record::new(""), Record::default(), Record::new(b"\x10\x01")]);
    let inlay = job.inlay().set("lookups/0/coordinates", "concat('key-', /n) => k");
    inlay.run_to_end().exits(0).counts("thing", [2, 0, 0, 0, 0]);
    job.files.write("out.proto", printed(&inlay));
    let first = job.pipeline.outputs().remove(0).value.unwrap();
    assert_eq!(job.files.protoc_text("-I. --decode=shop.Event out.proto", &first), "v: 0");

    let again = job.inlay().set("kafka/group", job.pipeline.kafka.name("again"));
    again.set("output/remove", "/n").run_to_end().exits(0);
    let values = Vec::from_iter(job.pipeline.outputs().into_iter().map(|record| record.value));
    assert_eq!((&values[1], &values[3..]), (&None, &[Some(vec![]), None, Some(vec![])][..]));
}

#[test]
fn avro_leaves_under_the_printed_schema_or_as_json() {
    let schema = schema_with(&[("n", json!(["null", "long"]))]);
    let job = Bare::new(&[("event.avsc", &schema.to_string())]);
    let records = [json!({"k": "key-1", "n": 5}), json!({"k": "none", "n": null})];
    let input = Schema::parse(schema).unwrap();
    job.pipeline.send(records.iter().map(|record| Record::new(write_avro(&input, record))));
    job.inlay().run_to_end().exits(0);
    let again = job.inlay().set("kafka/group", job.pipeline.kafka.name("again"));
    again.set("output/format", "json").run_to_end().exits(0);

    let (output, values) = (Schema::parse_str(&printed(&job.inlay())).unwrap(), job.values());
    assert_eq!(read_avro(&output, &values[0]), json!({"k": "key-1", "n": 5, "v": 1}));
    assert_eq!(read_avro(&output, &values[1]), json!({"k": "none", "n": null, "v": null}));
    assert_eq!(values[2..], [&br#"{"k":"key-1","n":5,"v":1}"#[..], br#"{"k":"none","n":null}"#]);
}

#[test]
fn what_is_not_a_bare_record_is_named() {
    // To Protobuf this is one whole group, of an unknown field.
    let json_with_bar = format!(r#"{{"!{}|z$":"{}"}}"#, "a".repeat(33), "b".repeat(31));
    let avsc = event_avsc();
    let cases = [
        ("event.proto", EVENT_PROTO, PROTOBUF, [b"\x07", PROTOBUF].concat(), "its own length"),
        (
            "event.avsc",
            &*avsc,
            AVRO,
            [AVRO, b"\x02\x02"].concat(),
            "2 bytes are left over; is schema.file",
        ),
    ];
    for (name, text, good, bad, cause) in cases {
        let job = Bare::new(&[(name, text)]);
        let by_header = |name| Record::new(good).with_header(name, Some(&[0, 0, 0, 0, 0, 0, 0, 1]));
        let (records, causes): (Vec<_>, Vec<_>) = [
            (Record::new(bad), cause),
            (Record::new(r#"{"k":"key-1"}"#), "the value is JSON"),
            (Record::new(&*json_with_bar), "the value is JSON"),
            (Record::new([b"\xc3\x01printfor", good].concat()), "single-object encoding"),
            (by_header("apicurio.value.globalId"), "Apicurio's serializer"),
            (by_header("__value_schema_id"), "Confluent's serializer"),
            (Record::new(framed(7, good)), "use `schema_registry` in place of `schema`"),
        ]
        .into_iter()
        .unzip();
        job.pipeline.send(records);
        job.inlay().execute(&["check"], "").exits(2).says("schema.file: the newest records of");
        job.send(&[good]);
        job.inlay().execute(&["check"], "").exits(0);
        job.inlay().run_to_end().exits(0);
        let rejections = job.rejections();
        assert_eq!((rejections.len(), job.values().len()), (causes.len(), 1));
        for (rejection, cause) in rejections.iter().zip(causes) {
            assert!(
                rejection.starts_with("invalid_record") && rejection.contains(cause),
                "{rejection}"
            );
        }
    }
}

fn with_firm(files: &[(&str, &str)]) -> Bare {
    let properties =
        json!({"k": {"type": "keyword"}, "firm": {"properties": {"size": {"type": "long"}}}});
    let document = json!({"k": "key-1", "firm": {"size": 3}});
    Bare::with(Things::holding(json!({"mappings": {"properties": properties}}), [document]), files)
}

/// Under the key `key-2`. The mapping puts it before `size`.
fn add_member(job: &Bare) {
    job.pipeline
        .things
        .search
        .bulk("things", [json!({"k": "key-2", "firm": {"age": 9, "size": 4}})]);
}

#[test]
fn protobuf_follows_the_mapping_and_earlier_readers_go_on() {
    let job = with_firm(&[("event.proto", EVENT_PROTO)]);
    let inlay = job.inlay().set("lookups/0/copy", "$.firm => /firm");
    job.files.write("before.proto", printed(&inlay));
    let worker = inlay.start();
    add_member(&job);
    job.send(&[b"\x0a\x05key-2"]);
    job.pipeline.wait_for_outputs(&worker, 1);
    job.files.write("after.proto", printed(&inlay));

    let read =
        |file| job.files.protoc_text(&format!("-I. --decode=shop.Event {file}"), &job.values()[0]);
    let (before, after) = (read("before.proto"), read("after.proto"));
    assert!(before.starts_with(r#"k: "key-2" firm { size: 4 "#), "{before}");
    assert!(after.contains("age: 9") && after.contains("size: 4"), "{after}");
}

#[test]
fn avro_keeps_the_schema_that_its_readers_have() {
    let job = with_firm(&[("event.avsc", &event_avsc())]);
    let inlay = job.inlay().set("lookups/0/copy", "$.firm => /firm");
    for finished in [inlay.execute(&["check"], ""), inlay.run_to_end()] {
        finished.exits(2).says("lookups[0].copy[0]: copies an object").says("schema.output_file");
    }
    // As the shell leaves it for `inlay schema --output > out.avsc`.
    let inlay = inlay.set("schema/output_file", job.files.write("out.avsc", ""));
    let text = printed(&inlay);
    job.files.write("out.avsc", format!("\u{feff}{:#}", parse(&text)).replace('\n', "\r\n"));

    add_member(&job);
    job.send(&[AVRO, b"\x0akey-2"]);
    inlay.run_to_end().exits(0);
    let read = read_avro(&Schema::parse_str(&text).unwrap(), &job.values()[0]);
    assert_eq!(read, json!({"k": "key-1", "firm": {"size": 3}}));
    assert!(matches!(&job.rejections()[..], [only] if only.starts_with("wrong_type")));

    let changed = inlay.set("output/set", "/k => /again");
    changed
        .run_to_end()
        .exits(2)
        .says("schema.output_file: compared with this file, the derived schema adds `/again`");
}

#[test]
fn init_explain_and_dead_letters_show_records_as_json() {
    let other = schema_with(&[("share", json!("double"))]).to_string();
    let job = Bare::new(&[("event.proto", EVENT_PROTO), ("wrong.avsc", &other)]);
    job.send(&[b"\x0a\x04none", PROTOBUF]);
    job.pipeline.init(&[]).exits(1).says("name its file with --schema");
    let wrong = job.files.path("wrong.avsc");
    job.pipeline.init(&["--schema", &wrong]).exits(2).says("do not decode with it");
    let (file, include) = (job.files.path("event.proto"), job.files.path(""));
    let arguments = ["--schema", &file, "--message", "shop.Event", "--include", &include];
    let proposed = job.pipeline.init(&arguments).exits(0);
    let mine = Inlay::new(json!({})).file("mine.yaml", &proposed.stdout);
    let explained = mine.execute(&["explain", "-c", "mine.yaml", "--last"], "").exits(0);
    assert!(explained.stdout.ends_with("things\":{\"v\":1}}\n"), "{}", explained.stdout);
    assert!(explained.stdout.contains(r#"record   {"k":"key-1","n":0,"#), "{}", explained.stdout);

    let inlay = job.inlay().set("lookups/0/on_miss", "dead_letter");
    inlay.run_to_end().exits(0);
    let letter = parse(&inlay.execute(&["dead-letters", "--list"], "").exits(0).stdout);
    assert_eq!(
        [&letter["record"], &letter["record_base64"]],
        [r#"{"k":"none","n":0}"#, "CgRub25l"]
    );
}

#[test]
fn a_record_that_is_given_as_json_goes_through_the_schema() {
    let job = Bare::new(&[("event.proto", EVENT_PROTO)]);
    let inlay = job.inlay().set("kafka", Value::Null).set("lookups/0/copy", "$.k => /n");
    let explained = inlay.execute(&["explain", r#"{"k":"key-1"}"#], "").exits(0);
    assert!(explained.stdout.contains("wrong_type"), "{}", explained.stdout);
    let explained = inlay.execute(&["explain", r#"{"k":"key-1","x":1}"#], "").exits(0);
    assert!(explained.says("explained as plain JSON").stdout.contains("outcome  hit"));

    let inlay = inlay.file("in.jsonl", "{\"k\":\"none\"}\n{\"x\":1}\n");
    let checked = inlay.execute(&["check", "--sample", "5", "--file", "in.jsonl"], "").exits(0);
    assert!(
        checked
            .says("does not fit schema.file")
            .stdout
            .contains("1 output, 0 unmatched, 1 rejected")
    );
}

//! The tools that read records from Kafka: `check --sample`, `explain --at` and `--last`, and `dead-letters`.

use serde_json::{Value, json};

use crate::fixture::{Pipeline, Things, enriched, k_mapped_as, lines, numbered, parse, plain};
use crate::framed::{Framed, subject};
use crate::support::inlay::Inlay;
use crate::support::process::Finished;
use crate::support::record::Record;

#[track_caller]
fn assert_shows(finished: Finished, texts: &[&str]) -> Finished {
    let printed = Vec::from_iter(finished.stdout.split_whitespace()).join(" ");
    texts.iter().for_each(|text| {
        assert!(printed.contains(text), "{text:?} is not in\n{}", finished.stdout)
    });
    finished.exits(0)
}

fn sample_file(inlay: Inlay, records: &str) -> Finished {
    inlay.file("in", records).execute(&["check", "--sample", "1000", "--file", "in"], "")
}

#[test]
fn a_sample_is_the_newest_records_and_leaves_no_trace() {
    let pipeline = Pipeline::new(3);
    pipeline.send((0..125).map(|n| numbered(n).at(1_000 + n as i64)));
    let finished = pipeline.inlay().execute(&["check", "--sample", "40"], "");
    let expected = [
        "thing 15 25 0 0 0",
        "records: 40 (40 output,",
        "100% $.v => /v",
        "a sample: 0 errors, 0 warnings.",
    ];
    assert_shows(finished, &expected);
    assert_eq!((pipeline.output_count(), pipeline.committed()), (0, 0));
}

#[test]
fn a_sample_needs_no_topic_to_write_to_and_shows_a_record_that_hits_before_and_after() {
    let pipeline = Pipeline::new(1);
    pipeline.send([101, 1, 102].map(numbered));
    let inlay = (pipeline.inlay().set("kafka/output", pipeline.kafka.name("absent")))
        .set("kafka/dead_letter", "{input}.dead");
    let example = format!("{}:0:1: before {} after {}", pipeline.input.name, plain(1), enriched(1));
    let finished = inlay.execute(&["check", "--sample", "9"], "");
    assert_shows(finished, &[&example, "0 errors, 2 warnings"]).says("warning: kafka.output: ");
    inlay.execute(&["check"], "").exits(2).says("error: kafka.output: ");

    let long = json!({"k": "key-1", "text": "é".repeat(9000)}).to_string();
    let finished = assert_shows(sample_file(inlay, &long), &["at line 1:", "é…é", r#"é","v":1}"#]);
    assert!(finished.stdout.chars().count() < 5000);
}

#[test]
fn keys_with_several_documents_are_counted_unless_something_chooses_among_them() {
    let documents = [("a", 1), ("a", 2), ("b", 3)].map(|(k, v)| json!({"k": k, "v": v}));
    let things = Things::holding(json!({}), documents);
    let records = lines(["a", "a", "b", "z"].map(|k| json!({"k": k}).to_string()));
    sample_file(things.inlay(), &records)
        .exits(0)
        .says("1 of 2 keys that hit have several documents");
    for (setting, value) in [("lookups/0/sort", "v:desc"), ("lookups/0/hits", "all")] {
        assert_shows(sample_file(things.inlay().set(setting, value), &records), &["0 warnings"]);
    }
}

#[test]
fn a_useless_job_is_warned_of_with_its_likely_cause() {
    let mut definition = k_mapped_as(json!({"type": "keyword"}));
    definition["mappings"]["properties"]["v"] = json!({"type": "long"});
    definition["mappings"]["dynamic"] = json!(false);
    let things = Things::holding(definition.clone(), [json!({"k": "AA", "v": 1, "model": "M"})]);
    things.search.create("empty", definition);
    let record = r#"{"k":"AA","tailnum":"AA","low":"aa","other":"B","a":{"deep":"AA"},"s.ip":"AA","card":1,"items":[{}]}"#;
    for (setting, value, warning) in [
        (
            "lookups/0/coordinates",
            json!("/tail_num => k"),
            "a value at `/tail_num`; did you mean `/tailnum`?",
        ),
        ("lookups/0/coordinates", json!("trim(/deep) => k"), "did you mean `/a/deep`?"),
        ("lookups/0/coordinates", json!("/s/ip => k"), "`dotted_names: either` would find"),
        ("lookups/0/coordinates", json!("/low => k"), "put `toUpperCase(…)` around the path"),
        (
            "lookups/0/coordinates",
            json!("/other => k"),
            r#"never hits: for the key "B", /other finds nothing"#,
        ),
        (
            "lookups/0/coordinates",
            json!("/a => k"),
            "1 of 1 would be rejected, the first at line 1: bad_key",
        ),
        (
            "lookups/0/copy",
            json!("$.modle => /m"),
            "no hit has a value at `$.modle`; did you mean `$.model`?",
        ),
        ("lookups/0/coordinates", json!("coalesce(/low, /reg) => k"), "`toUpperCase(…)`"),
        ("lookups/0/when", json!("/k = 'ZZ'"), "`when` is false for every record"),
        ("lookups/0/index", json!(things.search.name("empty")), "empty` has no document"),
        ("lookups/0/filter", json!({"term": {"k": "ZZ"}}), "has no document that passes `filter`"),
        ("output/remove", json!("/s/ip"), "output: some records have no `/s/ip` but `/s.ip`"),
        ("output/remove", json!("/crad"), "did you mean `/card`?"),
    ] {
        sample_file(things.inlay().set(setting, value), record).exits(0).says(warning);
    }
    let per_item =
        things.inlay().set("lookups/0/each", "/itmes[*]").set("lookups/0/copy", "$.v => ./v");
    sample_file(per_item, record).says("did you mean `/items[*]`?");
    let with_fallback = things.inlay().set("lookups/0/coordinates", "coalesce(/before/k, /k) => k");
    sample_file(with_fallback, record).never_says("warning");
    for each in ["/lines", "/lines[*]"] {
        let set = json!([
            {"each": each, "from": "./n", "to": "./m"},
            {"each": each, "from": "./m", "to": "./half"},
            "sum(/lines[*]/m) => /total",
            "/total => /charged",
        ]);
        let order = r#"{"k":"AA","totals":1,"lines":[{"n":1}]}"#;
        sample_file(things.inlay().set("output/set", set), order).exits(0).never_says("warning");
    }

    let mixed = lines([r#"{"s":{"ip":"AA"}}"#, r#"{"s.ip":"AA"}"#]);
    let nested = || things.inlay().set("lookups/0/coordinates", "/s/ip => k");
    sample_file(nested(), &mixed).says("some records have no `/s/ip` but `/s.ip`");
    sample_file(nested().set("dotted_names", "either"), &mixed).never_says("warning");
    let unsound = things.inlay().set("lookups/0/index", things.search.name("absent"));
    sample_file(unsound, record).exits(2).says("no record was tried");
}

#[test]
fn a_sample_counts_what_enrich_counts() {
    let (things, records) =
        (Things::new(), lines((0..700).map(plain).chain(["{}", "x"].map(String::from))));
    let inlay = || things.inlay().set("lookups/0/on_miss", "drop");
    let enriched = inlay().enrich(&records);
    let summary = &enriched.stderr[enriched.stderr.find("lookup  ").unwrap()..];
    assert!(sample_file(inlay(), &records).stdout.starts_with(summary), "{summary}");
}

#[test]
fn an_empty_topic_gets_a_sentence() {
    let pipeline = Pipeline::new(2);
    let inlay = pipeline.inlay().set("kafka/dead_letter", pipeline.kafka.create("dead", 1).name);
    let checked = inlay
        .execute(&["check", "--sample", "9"], "")
        .exits(0)
        .says("there are no records in the topic");
    assert_eq!(checked.stdout.lines().count(), 1);
    inlay.execute(&["explain", "--last"], "").exits(1).says("there are no records in the topic");
    assert_shows(inlay.execute(&["dead-letters"], ""), &["There are no dead letters in"]);
}

#[test]
fn explain_takes_a_record_from_kafka_with_all_that_surrounds_it() {
    let pipeline = Pipeline::new(1);
    let producer = pipeline.kafka.transactional_producer("writer", &[]);
    producer.send_and_commit(
        &pipeline.input,
        [numbered(1).with_header("h", Some(b"x")).at(77), numbered(2)],
    );
    producer.send_and_abort(&pipeline.input, (3..30).map(numbered));
    let set = [
        "kafkaKey() => /key",
        "kafkaHeader('h') => /h",
        "kafkaTimestamp() => /at",
        "kafkaTopic() => /topic",
    ];
    let (inlay, topic) = (pipeline.inlay().set("output/set", json!(set)), &pipeline.input.name);
    let at = |place: &str| inlay.execute(&["explain", "--at", &format!("{topic}{place}")], "");

    assert_shows(
        at(":0:0"),
        &[&format!(r#""v":1,"key":"key-1","h":"x","at":77,"topic":"{topic}"}}"#)],
    );
    assert_shows(
        inlay.execute(&["explain", "--last"], ""),
        &[&format!("at {topic}:0:1 "), r#""v":2"#],
    );
    let given = ["explain", "{}", "--topic", "t", "--timestamp", "1970-01-01T00:00:01Z"];
    assert_shows(inlay.execute(&given, ""), &[r#"record {"at":1000,"topic":"t"}"#]);
    at(":0:2").exits(2).says("no record is there");
    at(":0:99").exits(2).says("holds the offsets from 0 to");
    at(":1:0").exits(2).says("no such partition");
    at("t:0:0").exits(2).says("did you mean");
    at(":0").exits(2).says("TOPIC:PARTITION:OFFSET");
    assert_eq!(pipeline.committed(), 0);
}

#[test]
fn explain_shows_a_record_that_is_not_json_with_its_white_space() {
    let pipeline = Pipeline::new(1);
    pipeline.send([Record::new("not json\n")]);
    let explained = pipeline.inlay().execute(&["explain", "--last"], "");
    assert_shows(explained, &[r#"input "not json\n""#, "invalid_json"]);
}

#[test]
fn the_last_record_is_found_behind_tombstones() {
    let pipeline = Pipeline::new(2);
    let tombstone = Record::default().with_key("gone").at(3000).on(0);
    pipeline.send([numbered(1).at(1000).on(1), numbered(2).at(2000).on(0), tombstone]);
    assert_shows(pipeline.inlay().execute(&["explain", "--last"], ""), &[r#""v":2"#]);
}

#[test]
fn dead_letters_are_only_those_of_the_jobs_own_inputs_and_need_no_search_cluster() {
    let pipeline = Pipeline::new(1);
    for (topic, key) in [("input.dead", "\0own"), ("other.dead", "other")] {
        let topic = pipeline.kafka.create(topic, 1);
        pipeline.kafka.producer(&[]).send(&topic, [Record::new("x").with_key(key)]);
    }
    let inlay = (pipeline.inlay().set("kafka/dead_letter", "{input}.dead"))
        .set("elasticsearch/api_key_file", "/absent");
    let listed = parse(&inlay.execute(&["dead-letters", "--list"], "").exits(0).stdout);
    assert_eq!((&listed["key"], &listed["key_base64"]), (&Value::Null, &json!("AG93bg==")));
}

#[test]
fn a_command_that_ends_while_its_client_starts_up_does_not_crash() {
    let pipeline = Pipeline::new(1);
    let inlay = pipeline.inlay();
    for _ in 0..20 {
        inlay.execute(&["explain", "--at", "absent:0:0"], "").exits(2);
    }
}

#[test]
fn the_tools_read_avro_and_register_nothing() {
    let job = Framed::new();
    let schema = job.version(&[]);
    job.send(["key-1", "nobody"].map(|key| schema.frame(&json!({"k": key}))));
    let place = format!("{}:0:0", job.pipeline.input.name);
    let inlay = job.inlay().set("lookups/0/on_miss", "dead_letter");
    assert_shows(
        inlay.execute(&["explain", "--at", &place], ""),
        &[r#"record {"k":"key-1","v":1}"#],
    );
    assert_shows(inlay.execute(&["check", "--sample", "9"], ""), &["thing 1 1 0 0 0"]);
    let misfit =
        job.inlay().set("lookups/0/copy", json!([{"from": "$.k", "to": "/v", "type": "long"}]));
    misfit.execute(&["check", "--sample", "9"], "").says("wrong_type");
    let registers = |path: &str| path.ends_with("/versions") && !path.contains("compatibility");
    let output = subject(&job.pipeline.output);
    for request in job.proxy.requests() {
        assert!(
            request.body.is_empty() || !registers(request.path.split('?').next().unwrap()),
            "{output} was written"
        );
    }

    inlay.run_to_end().exits(0);
    let listed = parse(&inlay.execute(&["dead-letters", "--list"], "").exits(0).stdout);
    assert_eq!(listed["record"], r#"{"k":"nobody"}"#);
    assert!(listed["record_base64"].is_string());
}

#[test]
fn dead_letters_are_counted_by_cause_and_listed() {
    let pipeline = Pipeline::new(1);
    let dead = pipeline.kafka.create("dead", 2);
    let inlay = pipeline.inlay().set("kafka/dead_letter", &*dead.name);
    pipeline.send(
        [&b"\xff"[..], br#"{"k":[1]}"#, br#"{"k":[2]}"#]
            .map(|value| Record::new(value).with_key("same")),
    );
    inlay.run_to_end().exits(0);
    let forged = Record::new("old").with_header("inlay.error.kind", Some(b"\x1b[2J")).at(1000);
    pipeline.kafka.producer(&[]).send(&dead, [forged, Record::new("bare").at(1000)]);

    let input = &pipeline.input.name;
    let rows = [
        &*format!("source 2 bad_key thing {input} such as {}:", dead.name),
        &format!("1 invalid_json - {input}"),
        "1 unknown - -",
    ];
    assert!(!assert_shows(inlay.execute(&["dead-letters"], ""), &rows).stdout.contains('\x1b'));
    let list = |more: &[&str]| -> Vec<Value> {
        let finished = inlay.execute(&[&["dead-letters", "--list"], more].concat(), "").exits(0);
        finished.stdout.lines().map(parse).collect()
    };
    assert_eq!(
        [list(&[]).len(), list(&["--since", "1h"]).len(), list(&["--since", "latest"]).len()],
        [5, 3, 0]
    );
    assert_eq!(list(&["--kind", "invalid_json"])[0]["record_base64"], "/w==");
    let bad_keys = list(&["--kind", "bad_key"]);
    assert_eq!(
        (&bad_keys[1]["record"], &bad_keys[1]["key"]),
        (&json!(r#"{"k":[2]}"#), &json!("same"))
    );
    assert_eq!(
        (&bad_keys[1]["source"]["offset"], &bad_keys[1]["lookup"]),
        (&json!(2), &json!("thing"))
    );
    assert_shows(
        inlay.execute(&["explain", "--at", bad_keys[1]["at"].as_str().unwrap()], ""),
        &["reason bad_key"],
    );
    assert_eq!(pipeline.kafka.committed_offsets("group", &dead), [0, 0]);
}

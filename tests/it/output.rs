//! `output` on a real broker: keys, headers, timestamps and routes.

use std::time::UNIX_EPOCH;

use nix::sys::signal::Signal::SIGKILL;
use serde_json::json;

use crate::fixture::{DOCUMENTS, Pipeline, enriched, lines, numbered, plain};
use crate::support::inlay::Inlay;
use crate::support::kafka::Topic;
use crate::support::record::Record;
use crate::support::wait_until;

const DELIVERIES: [&str; 2] = ["at_least_once", "exactly_once"];

fn texts(pipeline: &Pipeline, topic: &Topic) -> String {
    lines(pipeline.kafka.read(topic).iter().map(Record::text))
}

fn copying_hits_to(pipeline: &Pipeline, topic: &Topic, delivery: &str) -> Inlay {
    let route = json!({"when": "outcome('thing') = 'hit'", "topic": topic.name, "also": true});
    pipeline.inlay().set("output", json!({"routes": [route]})).set("kafka/delivery", delivery)
}

#[test]
fn the_key_and_the_headers_are_read_before_the_removal_and_the_key_picks_the_partition() {
    const JAVA_PUTS_ON_4: &str = "354afe16-939a-4ea8-8e17-8bb0840b6886";
    let pipeline = Pipeline::with(crate::fixture::Things::new(), 1, 10);
    let dead = pipeline.kafka.create("dead", 1);
    let with_id = |id: &str| {
        Record::new(format!(r#"{{"k":"key-1","id":{id},"tags":["a","b"]}}"#))
            .with_key("old")
            .at(1000)
    };
    let old_headers = |record: Record| {
        record.with_header("tag", Some(b"old")).with_header("other", None).with_header("tag", None)
    };
    let (keyed, bad) =
        (old_headers(with_id(&format!("\"{JAVA_PUTS_ON_4}\""))), old_headers(with_id("{}")));
    pipeline.send([
        keyed,
        bad.clone(),
        old_headers(numbered(DOCUMENTS)),
        Record::default().with_key("gone"),
    ]);

    let headers = json!({"X-Outcome": "outcome('thing')", "tag": "/tags[*]", "a.b": 2});
    let output =
        json!({"key": "/id", "headers": headers, "remove": ["/id", "/tags"], "timestamp": "now"});
    let started = UNIX_EPOCH.elapsed().unwrap().as_millis() as i64;
    pipeline
        .inlay()
        .set("output", output)
        .set("kafka/dead_letter", &*dead.name)
        .run_to_end()
        .exits(0);

    let outputs = pipeline.outputs();
    let find = |key: &str| {
        outputs.iter().find(|record| record.key.as_deref() == Some(key.as_bytes())).unwrap()
    };
    let headers_of = |pairs: &[(&str, Option<&str>)]| {
        Vec::from_iter(pairs.iter().map(|(name, value)| (Vec::from(*name), value.map(Vec::from))))
    };
    let keyed = find(JAVA_PUTS_ON_4);
    assert_eq!((keyed.partition, keyed.text()), (Some(4), r#"{"k":"key-1","v":1}"#));
    assert_eq!(
        keyed.headers,
        headers_of(&[
            ("other", None),
            ("X-Outcome", Some("hit")),
            ("a.b", Some("2")),
            ("tag", Some("a")),
            ("tag", Some("b"))
        ])
    );
    assert!(keyed.timestamp >= Some(started));
    assert_eq!(find("key-100").headers[..3], bad.headers);
    assert_eq!((&find("gone").value, outputs.len()), (&None, 3));
    let [letter] = pipeline.kafka.read(&dead).try_into().unwrap();
    assert_eq!(
        (&letter.key, &letter.value, letter.header("inlay.error.kind")),
        (&bad.key, &bad.value, Some("bad_key"))
    );
}

#[test]
fn the_first_route_that_holds_takes_the_record_and_copies_go_besides() {
    let pipeline = Pipeline::new(1);
    let [audit, low, urgent, unmatched] =
        ["audit", "low", "urgent", "unmatched"].map(|name| pipeline.kafka.create(name, 1));
    let tombstone = Record::default().with_key("gone");
    pipeline.send([0, 5, DOCUMENTS, DOCUMENTS + 1].map(numbered));
    pipeline.send([tombstone.clone(), tombstone.with_header("urgent", Some(b"yes"))]);
    let routes = json!([
        {"when": "isEmpty(/v)", "topic": audit.name, "also": true},
        {"when": format!("or(/n < 1, /n > {DOCUMENTS})"), "topic": low.name},
        {"when": "or(/n < 1, kafkaHeader('urgent') = 'yes')", "topic": urgent.name},
    ]);
    let inlay =
        pipeline.inlay().set("output/routes", routes).set("kafka/unmatched", &*unmatched.name);
    let worker = inlay.set("lookups/0/on_miss", "unmatched").start();
    worker.wait_until("the commit", || pipeline.committed() == 6);

    assert_eq!(texts(&pipeline, &audit), lines([plain(DOCUMENTS), plain(DOCUMENTS + 1)]));
    assert_eq!(texts(&pipeline, &low), lines([enriched(0), plain(DOCUMENTS + 1)]));
    assert_eq!(texts(&pipeline, &unmatched), lines([plain(DOCUMENTS)]));
    let values =
        |topic| Vec::from_iter(pipeline.kafka.read(topic).into_iter().map(|record| record.value));
    assert_eq!(
        (values(&pipeline.output), values(&urgent)),
        (vec![Some(enriched(5).into()), None], vec![None])
    );
    assert_eq!(worker.metric("inlay_routed_total", &[("topic", &audit.name)]), 2.0);
    assert_eq!(worker.metric("inlay_records_total", &[]), 6.0);
}

#[test]
fn a_worker_that_is_killed_between_a_record_and_its_copy_loses_neither() {
    for delivery in DELIVERIES {
        let pipeline = Pipeline::new(1);
        let alerts = pipeline.kafka.create("alerts", 1);
        let inlay = copying_hits_to(&pipeline, &alerts, delivery)
            .set("kafka/consumer/group.instance.id", "only")
            .set("kafka/consumer/auto.commit.interval.ms", 50);
        let worker = inlay.start();
        pipeline.send([numbered(DOCUMENTS)]);
        worker.wait_until("the first commit", || pipeline.committed() == 1);
        let before = pipeline.output_count();

        // The producer now holds the copy back, waiting for the topic to appear.
        pipeline.kafka.delete(&alerts);
        pipeline.send([numbered(1)]);
        let is_exact = delivery == "exactly_once";
        worker.wait_until("the lookup", || {
            worker.metric("inlay_lookups_total", &[("outcome", "hit")]) > 0.0
        });
        // In a transaction, the original waits too.
        worker.wait_until("the original", || is_exact || pipeline.output_count() > before);
        std::thread::sleep(std::time::Duration::from_millis(500));
        assert_eq!(pipeline.committed(), 1);
        worker.stop(SIGKILL);

        let alerts = pipeline.kafka.create("alerts", 1);
        inlay.run_to_end().exits(0);
        wait_until("the copy", || texts(&pipeline, &alerts) == lines([enriched(1)]));
        let repeats = if is_exact { vec![1, DOCUMENTS] } else { vec![1, 1, DOCUMENTS] };
        wait_until("the original", || pipeline.delivered() == repeats);
    }
}

#[test]
fn a_copy_that_is_refused_makes_one_dead_letter_and_no_output() {
    let pipeline = Pipeline::new(1);
    let dead = pipeline.kafka.create("dead", 1);
    let small = pipeline.kafka.create_with("small", 1, &[("max.message.bytes", "5000")]);
    let mut rng = fastrand::Rng::with_seed(1);
    let mut padded = |size| {
        Record::new(
            json!({"k": "key-1", "pad": String::from_iter((0..size).map(|_| rng.alphanumeric()))})
                .to_string(),
        )
    };
    // inlay foresees the first refusal, and only the broker can tell of the second.
    pipeline.send([numbered(1), padded(20_000), padded(5_100), numbered(2)]);
    copying_hits_to(&pipeline, &small, "exactly_once")
        .set("kafka/dead_letter", &*dead.name)
        .run_to_end()
        .exits(0)
        .says("smaller batches to find it");

    let expected = lines([1, 2].map(enriched));
    wait_until("the last transaction", || {
        pipeline.output_lines() == expected && texts(&pipeline, &small) == expected
    });
    let letters = pipeline.kafka.read(&dead);
    assert_eq!(letters.len(), 2);
    for letter in letters {
        assert!(letter.header("inlay.error.message").unwrap().contains(&small.name));
    }
}

#[test]
fn check_finds_a_missing_route_topic_a_loop_and_a_new_key_on_a_compacted_topic() {
    let pipeline = Pipeline::new(1);
    let check = |output| pipeline.inlay().set("output", output).execute(&["check"], "");
    check(json!({"routes": {"topic": "inlay.absent"}}))
        .exits(2)
        .says("output.routes[0].topic: the topic `inlay.absent` does not exist");
    check(json!({"routes": {"topic": "{input}.absent"}}))
        .exits(2)
        .says("input.absent` does not exist");
    check(json!({"routes": {"topic": pipeline.input.name}})).exits(2).says("would loop");
    check(json!({"headers": {"a": "outcome('thinh')"}}))
        .exits(2)
        .says("output.headers.a")
        .says("did you mean `thing`");
    let compacted = pipeline.kafka.create_with("compacted", 1, &[("cleanup.policy", "compact")]);
    check(json!({"key": "/k", "routes": {"topic": compacted.name}}))
        .exits(0)
        .says("warning: output.key")
        .says("is compacted");
}

#[test]
fn explain_shows_each_step_of_the_output_and_needs_no_search_server() {
    let inlay = Inlay::new(json!({
        "kafka": {"brokers": "127.0.0.1:1", "group": "g", "input": "in", "output": "{input}.out"},
        "output": {
            "set": ["/a => /b", "/absent => /c", {"from": "1", "to": "/d", "when": "/a > 5"}],
            "remove": ["/a", "/list[*]", "/absent"],
            "key": "/a",
            "headers": {"text": "/text"},
            "routes": [{"topic": "audit", "also": true}, {"when": "/a > 5", "topic": "large"}],
        },
    }));
    let finished =
        inlay.execute(&["explain", r#"{"a":1,"list":[1,2],"text":"x\ny"}"#], "").exits(0);
    insta::assert_snapshot!(finished.stdout);
}

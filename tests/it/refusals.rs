//! Records that the output's settings do not allow.

use std::time::{Duration, UNIX_EPOCH};

use serde_json::json;

use crate::fixture::{
    MIB, Pipeline, Things, assert_all_below, enriched, key, lines, number_of, numbered, plain,
};
use crate::support::kafka::{Topic, broker_version};
use crate::support::record::Record;
use crate::support::wait_until;

const DAY: i64 = Duration::from_hours(24).as_millis() as i64;

fn now() -> i64 {
    UNIX_EPOCH.elapsed().unwrap().as_millis() as i64
}

/// Gives the output's lines, the dead letters, and the log.
fn run(
    pipeline: &Pipeline,
    input: &Topic,
    output: &Topic,
    delivery: &str,
    records: usize,
) -> (String, Vec<Record>, String) {
    let dead = pipeline.kafka.create("dead", 1);
    let inlay =
        pipeline.inlay().set("kafka/input", &*input.name).set("kafka/output", &*output.name);
    let finished = inlay
        .set("kafka/dead_letter", &*dead.name)
        .set("kafka/delivery", delivery)
        .run_to_end()
        .exits(0);
    let read = || [output, &dead].map(|topic| pipeline.kafka.read(topic));
    wait_until("the last transaction", || read().iter().map(Vec::len).sum::<usize>() >= records);
    let [outputs, letters] = read();
    (lines(outputs.iter().map(Record::text)), letters, finished.stderr.clone())
}

#[test]
fn what_the_settings_foretell_is_a_dead_letter_and_repeats_nothing() {
    let pipeline = Pipeline::new(1);
    let create = |name, policy, limit: i64| {
        let limits: &[&str] = if broker_version() < [3, 6] {
            &["message.timestamp.difference.max.ms"]
        } else {
            &["message.timestamp.before.max.ms", "message.timestamp.after.max.ms"]
        };
        let limit = limit.to_string();
        let limits = limits.iter().map(|name| (*name, &*limit));
        let settings = Vec::from_iter(limits.chain([("cleanup.policy", policy)]));
        pipeline.kafka.create_with(name, 1, &settings)
    };
    let input = create("lenient", "delete", 9 * DAY);
    let output = create("strict", "compact", DAY / 2);
    let refused =
        [Record::new(plain(7)), numbered(8).at(now() + DAY), numbered(9).at(now() - 2 * DAY)];
    let records = refused.into_iter().zip(0..).flat_map(|(record, n)| [record, numbered(n)]);
    pipeline.kafka.producer(&[]).send(&input, records);

    let (outputs, letters, log) = run(&pipeline, &input, &output, "at_least_once", 6);
    assert_eq!(outputs, lines((0..3).map(enriched)));
    assert_eq!(letters.len(), 3);
    for (letter, cause) in letters.iter().zip(["compacted", "after.max.ms", "before.max.ms"]) {
        assert_eq!(letter.header("inlay.error.kind"), Some("refused"));
        assert!(letter.header("inlay.error.message").unwrap().contains(cause), "{cause}");
    }
    assert!(!log.contains("smaller batches to find it"), "a refusal was not foreseen");
}

#[test]
fn a_large_record_is_judged_by_its_compressed_size() {
    let mut rng = fastrand::Rng::with_seed(1);
    let noise: String = (0..MIB + MIB / 30).map(|_| rng.alphanumeric()).collect();
    for delivery in ["at_least_once", "exactly_once"] {
        let mappings = json!({"dynamic": false, "properties": {"k": {"type": "keyword"}}});
        let documents =
            (0..3).map(|n| json!({"k": key(n), "v": n})).chain([json!({"k": "noise", "v": noise})]);
        let pipeline =
            Pipeline::with(Things::holding(json!({"mappings": mappings}), documents), 1, 1);
        let compressible = json!({"k": key(1), "pad": "x".repeat(2 * MIB)});
        let producer = pipeline
            .kafka
            .producer(&[("compression.type", "lz4"), ("message.max.bytes", "9000000")]);
        let large = [compressible.to_string(), r#"{"k":"noise"}"#.to_owned()].map(Record::new);
        let [written, grows] = large;
        producer.send(&pipeline.input, [numbered(0), written, numbered(1), grows, numbered(2)]);

        let (outputs, letters, _) = run(&pipeline, &pipeline.input, &pipeline.output, delivery, 5);
        let large = compressible.to_string().replace("\"}", "\",\"v\":1}");
        assert!(
            outputs == lines([enriched(0), large, enriched(1), enriched(2)]),
            "the output is wrong"
        );
        let [letter] = letters.try_into().unwrap();
        assert_eq!(
            (letter.text(), letter.header("inlay.error.kind")),
            (r#"{"k":"noise"}"#, Some("too_large"))
        );
    }
}

#[test]
fn a_record_that_the_outputs_retention_would_soon_delete_is_stamped_anew() {
    let pipeline = Pipeline::new(1);
    let output =
        pipeline.kafka.create_with("brief", 1, &[("retention.ms", &(10 * DAY).to_string())]);
    let started = now();
    let [young, expiring, expired] = [8, 9, 30].map(|days| started - days * DAY - 1000);
    let stamped_before = numbered(3).at(expired).with_header("inlay.timestamp", Some(b"5"));
    pipeline.send([
        numbered(0).at(young),
        numbered(1).at(expiring),
        numbered(2).at(expired),
        stamped_before,
    ]);
    let inlay = pipeline.inlay().set("kafka/output", &*output.name);
    inlay.run_to_end().exits(0).never_says("retention");

    let outputs = pipeline.kafka.read(&output);
    assert_eq!((outputs[0].timestamp, outputs[0].headers.len()), (Some(young), 0));
    for (record, own) in outputs[1..].iter().zip([expiring, expired, 5]) {
        assert!(record.timestamp >= Some(started));
        assert_eq!(record.headers.len(), 1);
        assert_eq!(record.header("inlay.timestamp"), Some(&*own.to_string()));
    }

    pipeline.send([numbered(4).at(expired)]);
    inlay.set("output/timestamp", "input").run_to_end().exits(0).says("raise its retention.ms");
    assert_eq!(pipeline.kafka.read(&output).pop().unwrap().timestamp, Some(expired));
}

#[test]
fn a_larger_size_limit_and_a_new_partition_are_used_without_a_restart() {
    let pipeline = Pipeline::new(1);
    let kafka = &pipeline.kafka;
    let output = kafka.create_with("small", 1, &[("max.message.bytes", "1000")]);
    let dead = kafka.create("dead", 1);
    let inlay = pipeline.inlay().set("kafka/output", &*output.name);
    let inlay = inlay.set("kafka/dead_letter", &*dead.name);
    let worker = inlay.set("kafka/producer/compression.type", "none").start();
    let large = || Record::new(json!({"pad": "x".repeat(2000)}).to_string());
    pipeline.send([large()]);
    worker.wait_until("a dead letter", || kafka.end_offsets(&dead) == [1]);

    kafka.configure(&output, "max.message.bytes", "100000");
    worker.wait_until("a large output", || {
        pipeline.send([large()]);
        kafka.end_offsets(&output) != [0]
    });

    let output = kafka.add_partition(&output);
    let mut sent = 0;
    worker.wait_until("output in the new partition", || {
        pipeline.send_numbered(sent..sent + 5);
        sent += 5;
        kafka.end_offsets(&output)[1] > 0
    });
    worker.wait_until("the rest", || {
        pipeline.committed() as i64 == kafka.end_offsets(&pipeline.input)[0]
    });
    let numbered = kafka.read(&output).into_iter().filter(|record| record.key.is_some());
    let mut numbers = Vec::from_iter(numbered.map(|record| number_of(&record)));
    numbers.sort_unstable();
    assert_all_below(sent, &numbers);
}

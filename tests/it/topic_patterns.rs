//! Patterns in `kafka.input`, and `{input}` in the topics that are written.

use nix::sys::signal::Signal::SIGTERM;
use serde_json::json;

use crate::fixture::{Pipeline, enriched, lines, numbered};
use crate::support::inlay::Inlay;
use crate::support::kafka::{Topic, newest_group_protocol};
use crate::support::record::Record;

fn by_pattern(pipeline: &Pipeline) -> Inlay {
    let pattern = format!("^{}", pipeline.kafka.name("orders"));
    pipeline.inlay().set("kafka/input", pattern).set("kafka/output", "{input}.enriched")
}

fn texts(pipeline: &Pipeline, topic: &Topic) -> String {
    lines(pipeline.kafka.read(topic).iter().map(Record::text))
}

#[test]
fn a_topic_that_appears_is_read_from_its_start_and_waits_alone_for_its_output() {
    for (delivery, protocol) in
        [("at_least_once", "classic"), ("exactly_once", newest_group_protocol())]
    {
        let pipeline = Pipeline::new(1);
        let (kafka, producer) = (&pipeline.kafka, pipeline.kafka.producer(&[]));
        let [eu, eu_output] = ["orders.eu", "orders.eu.enriched"].map(|name| kafka.create(name, 1));
        producer.send(&eu, [numbered(99)]);
        let inlay =
            by_pattern(&pipeline).set("kafka/start", "latest").set("kafka/delivery", delivery);
        let worker = inlay.set("kafka/consumer", json!({"group.protocol": protocol})).start();

        let us = kafka.create("orders.us", 1);
        producer.send(&us, (0..5_000).map(numbered));
        worker
            .wait_until("the warning", || worker.log().contains(&kafka.name("orders.us.enriched")));
        producer.send(&eu, [numbered(1)]);
        worker.wait_until("the other topic", || kafka.committed_offsets("group", &eu) == [2]);
        assert_eq!(kafka.committed_offsets("group", &us), [0]);

        // So small a limit also takes a new producer.
        let limit = if delivery == "exactly_once" { "20000" } else { "2000000" };
        let us_output = kafka.create_with("orders.us.enriched", 1, &[("max.message.bytes", limit)]);
        worker.wait_until("the new topic", || {
            texts(&pipeline, &us_output) == lines((0..5_000).map(enriched))
        });
        worker.stop(SIGTERM).exits(0).never_says("enriched.enriched");
        assert_eq!(texts(&pipeline, &eu_output), lines([enriched(1)]));
    }
}

#[test]
fn a_worker_starts_before_any_topic_fits() {
    let pipeline = Pipeline::new(1);
    let worker = by_pattern(&pipeline).start();
    let [output, input] = ["orders.enriched", "orders"].map(|name| pipeline.kafka.create(name, 1));
    pipeline.kafka.producer(&[]).send(&input, [numbered(1)]);
    worker.wait_until("the output", || texts(&pipeline, &output) == lines([enriched(1)]));
    worker.stop(SIGTERM).exits(0).says("no topic matches the pattern yet");
}

#[test]
fn a_replayed_dead_letter_goes_where_its_source_would_and_never_round_in_a_loop() {
    let pipeline = Pipeline::new(1);
    let [input, output, dead, again] = ["orders", "orders.enriched", "orders.dead", "again"]
        .map(|name| pipeline.kafka.create(name, 1));
    pipeline.kafka.producer(&[]).send(&input, [numbered(1), Record::new("oops")]);
    let inlay = || by_pattern(&pipeline).set("kafka/dead_letter", "{input}.dead");
    inlay()
        .set("lookups/0/copy", json!({"from": "$.w", "to": "/w", "required": true}))
        .run_to_end()
        .exits(0);
    assert_eq!(pipeline.kafka.read(&dead).len(), 2);

    let replay = || {
        inlay().set("kafka/input", &*dead.name).set("kafka/group", pipeline.kafka.name("replay"))
    };
    replay().run_to_end().exits(1).says("would loop");
    replay().set("kafka/dead_letter", &*again.name).run_to_end().exits(0);
    assert_eq!(
        (texts(&pipeline, &output), texts(&pipeline, &again)),
        (lines([enriched(1)]), lines(["oops"]))
    );
}

//! Missing topics: what is said of them, and `run --create-topics`.

use serde_json::json;

use crate::fixture::{Pipeline, numbered};
use crate::support::inlay::Inlay;
use crate::support::process::Finished;

fn create_and_run(inlay: &Inlay) -> Finished {
    inlay.execute(&["run", "--create-topics", "--exit-at-end"], "")
}

#[test]
fn outputs_are_made_like_their_input_and_dead_letters_are_never_compacted() {
    let pipeline = Pipeline::new(1);
    let kafka = &pipeline.kafka;
    let settings = [
        ("cleanup.policy", "delete,compact"),
        ("retention.ms", "86400000"),
        ("max.message.bytes", "3000000"),
    ];
    let table = kafka.create_with("table", 3, &settings);
    kafka.producer(&[]).send(&table, (0..10).map(numbered));
    let inlay = (pipeline.inlay().set("kafka/input", &*table.name))
        .set("kafka/output", "{input}.out")
        .set("kafka/dead_letter", kafka.name("dead"))
        .set("kafka/unmatched", &*pipeline.output.name)
        .set("output/routes", json!([{"topic": kafka.name("routed"), "when": "/n = 0"}]));
    inlay.run_to_end().exits(2).says("--create-topics");
    create_and_run(&inlay).exits(0).says("created a topic").says("delivers exactly once");
    create_and_run(&inlay).exits(0).never_says("created a topic");

    for (name, policy, records) in
        [("table.out", "compact,delete", 9), ("routed", "compact,delete", 1), ("dead", "delete", 0)]
    {
        let topic = kafka.adopt(name).unwrap();
        assert_eq!((topic.partitions, kafka.read(&topic).len()), (3, records), "{name}");
        assert_eq!(kafka.setting(&topic, "cleanup.policy"), policy);
        assert_eq!(kafka.setting(&topic, "max.message.bytes"), "3000000");
        assert_eq!(kafka.setting(&topic, "retention.ms") == "86400000", policy != "delete");
    }
    assert_eq!(kafka.adopt("output").unwrap().partitions, 1);
}

#[test]
fn workers_that_start_together_share_the_topic_that_one_of_them_makes() {
    let pipeline = Pipeline::new(2);
    let widest = pipeline.kafka.create("widest", 4);
    let inlay = || {
        (pipeline.inlay().set("kafka/input", json!([pipeline.input.name, widest.name])))
            .set("kafka/output", pipeline.kafka.name("new"))
    };
    let workers = [inlay(), inlay()].map(|inlay| inlay.spawn(&["run", "--create-topics"]));
    for worker in &workers {
        worker.wait_until("readiness", || worker.status_of("/readyz") == 200);
    }
    let topic = pipeline.kafka.adopt("new").unwrap();
    assert_eq!(topic.partitions, 4);
    assert_eq!(pipeline.kafka.setting(&topic, "cleanup.policy"), "delete");
}

#[test]
fn nothing_is_made_for_inputs_that_are_missing_or_that_disagree() {
    let pipeline = Pipeline::new(1);
    let kafka = &pipeline.kafka;
    let table = kafka.create_with("table", 1, &[("cleanup.policy", "compact")]);
    for (input, message) in [
        (json!([pipeline.input.name, table.name]), "its inputs differ in their cleanup.policy"),
        (json!(kafka.name("absent")), "kafka.input: the topic"),
        (json!(format!("^{}", kafka.name("absent"))), "no topic matches kafka.input yet"),
    ] {
        let inlay = (pipeline.inlay().set("kafka/input", input))
            .set("kafka/output", kafka.name("new"))
            .set("kafka/dead_letter", kafka.name("dead"));
        create_and_run(&inlay).exits(2).says(message);
        assert!(kafka.adopt("new").is_none() && kafka.adopt("dead").is_none());
    }
}

#[test]
fn every_missing_topic_is_named_at_once_and_no_other_job_s_is_suggested() {
    let pipeline = Pipeline::new(1);
    let kafka = &pipeline.kafka;
    let [input, ..] = ["cars", "carts.enriched", "carts.dead", "cars.unmatched"]
        .map(|name| kafka.create(name, 1));
    let inlay = (pipeline.inlay().set("kafka/input", &*input.name))
        .set("kafka/output", kafka.name("cars.enriched"))
        .set("kafka/dead_letter", "{input}.dead");
    for command in ["check", "run"] {
        let mut refused = inlay.execute(&[command], "").exits(2).never_says("did you mean");
        for (key, name) in [("output", "cars.enriched"), ("dead_letter", "cars.dead")] {
            refused = refused.says(&format!(
                "error: kafka.{key}: the topic `{}` does not exist, or this user may not see it; use `inlay run --create-topics`",
                kafka.name(name)
            ));
        }
    }
    let inlay = inlay.set("kafka/dead_letter", kafka.name("cars.dead"));
    inlay.execute(&["dead-letters"], "").exits(2).says("does not exist").never_says("did you mean");
    let meant = format!("did you mean `{}`?", kafka.name("cars.unmatched"));
    inlay.set("kafka/unmatched", "{input}.unmached").execute(&["check"], "").exits(2).says(&meant);
}

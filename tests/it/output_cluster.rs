//! The rules of `kafka.output_cluster`. It is the input's own here, and a real second one in `tests/stacks`.

use serde_json::json;

use crate::fixture::Pipeline;
use crate::framed::{Framed, schema_with, subject};
use crate::support::inlay::Inlay;
use crate::support::server::free_port;

fn with_output_cluster(pipeline: &Pipeline) -> Inlay {
    pipeline.inlay().set("kafka/output_cluster/brokers", &*pipeline.kafka.brokers)
}

fn by_kerberos(principal: &str) -> serde_json::Value {
    json!({"security.protocol": "sasl_ssl", "sasl.mechanism": "GSSAPI", "sasl.kerberos.principal": principal})
}

#[test]
fn settings_that_cannot_work_across_clusters_are_refused_at_their_key() {
    let pipeline = Pipeline::new(1);
    for (setting, value, key) in [
        ("delivery", "exactly_once", "kafka.delivery: `exactly_once` needs a transaction"),
        ("producer/sasl.password", "hunter2", "kafka.producer.sasl.password: is not sent"),
        ("producer/https.ca.pem", "hunter2", "kafka.producer.https.ca.pem: is not sent"),
        ("output_cluster/brokers", "me:hunter2@b", "kafka.output_cluster.brokers: holds"),
        ("output_cluster/brokers", " ", "kafka.output_cluster.brokers: is empty"),
        ("output_cluster/properties/acks", "1", "kafka.output_cluster.properties.acks: `1`"),
    ] {
        let inlay = with_output_cluster(&pipeline).set(&format!("kafka/{setting}"), value);
        let finished = inlay.execute(&["check", "--offline"], "").exits(2);
        let finished = finished.says(key).never_says("hunter2");
        assert!(finished.stdout.contains(": 1 error,"), "{}", finished.stdout);
    }
}

#[test]
fn two_kerberos_principals_are_refused_since_they_would_share_a_ticket() {
    let pipeline = Pipeline::new(1);
    let check = |writer: &str| {
        (with_output_cluster(&pipeline).set("kafka/properties", by_kerberos("reader")))
            .set("kafka/output_cluster/properties", by_kerberos(writer))
            .execute(&["check", "--offline"], "")
    };
    check("writer").exits(2).says("kafka.output_cluster.properties: sasl.kerberos.principal");
    check("reader").exits(0);
}

#[test]
#[cfg(not(feature = "kerberos"))]
fn a_build_without_kerberos_names_the_feature() {
    let pipeline = Pipeline::new(1);
    let inlay = with_output_cluster(&pipeline);
    let inlay = inlay.set("kafka/output_cluster/properties", by_kerberos("writer"));
    inlay.run_to_end().exits(2).says("kafka.output_cluster.properties").says("--features kerberos");
    let inlay = pipeline.inlay().set("kafka/properties/security.protocol", "sasl_ssl");
    inlay.run_to_end().exits(2).says("kafka.properties: sasl.mechanism is not set");
}

#[test]
fn an_output_cluster_that_is_down_is_named() {
    let pipeline = Pipeline::new(1);
    let nobody = format!("127.0.0.1:{}", free_port());
    (pipeline.inlay().set("kafka/output_cluster/brokers", nobody).execute(&["check"], ""))
        .exits(1)
        .says("error: kafka.output_cluster.brokers: ")
        .never_says("kafka.brokers");
}

#[test]
fn the_input_s_own_cluster_is_refused_only_where_records_would_loop() {
    let pipeline = Pipeline::new(1);
    pipeline.send_numbered(0..10);
    let (input, output) = (&pipeline.input.name, &pipeline.output.name);
    let (both, none) = (format!("^({input}|{output})$"), format!("^{input}-to-come"));
    for (input, output) in [(input, &**input), (&both, &**output), (&none, "{input}")] {
        (with_output_cluster(&pipeline).set("kafka/input", &**input).set("kafka/output", output))
            .run_to_end()
            .exits(2)
            .says("kafka.output: kafka.output_cluster is the same Kafka cluster as the input's");
    }
    with_output_cluster(&pipeline).run_to_end().exits(0);
    pipeline.assert_each_delivered_once(10);
}

#[test]
fn a_compacted_output_needs_its_delivery_spelt_out_also_when_it_becomes_so_later() {
    const REFUSAL: &str = "in kafka.output_cluster is compacted";
    let pipeline = Pipeline::new(1);
    let inlay = with_output_cluster(&pipeline);
    let worker = inlay.start();
    pipeline.send_numbered(0..10);
    pipeline.wait_for_outputs(&worker, 10);
    pipeline.kafka.configure(&pipeline.output, "cleanup.policy", "compact");
    worker.finish().exits(2).says(REFUSAL);

    pipeline.send_numbered(10..20);
    inlay.execute(&["check"], "").exits(2).says("error: kafka.delivery: ").says(REFUSAL);
    inlay.run_to_end().exits(2).says(REFUSAL);
    inlay.set("kafka/delivery", "at_least_once").run_to_end().exits(0);
    pipeline.assert_each_delivered_once(20);
}

#[test]
fn a_topic_with_the_input_s_name_does_not_get_the_producers_subject() {
    let job = Framed::new();
    job.version(&[]);
    let input = &job.pipeline.input;
    let inlay = job.inlay().set("kafka/output_cluster/brokers", &*job.pipeline.kafka.brokers);
    let inlay = inlay.set("kafka/output", "{input}");
    inlay.run_to_end().exits(2).says(&subject(input)).says("no input's name");
    assert_eq!(job.registry.versions(&subject(input)).len(), 1);

    // Nor is the subject of an output taken for an input's, although the pattern fits it.
    let made = format!("{}.out-value", input.name);
    job.registry.register_avro(&made, &schema_with(&[]));
    (inlay.set("kafka/input", format!("^{}", input.name)).set("kafka/output", "{input}.out"))
        .execute(&["schema", "--output"], "")
        .exits(0)
        .says(&made)
        .never_says(".out.out");
}

//! Mistakes in the `aws` settings, which are found without asking any server.

use serde_json::{Value, json};

use crate::support::inlay::Inlay;
use crate::support::process::Finished;

fn check(changes: &[(&str, Value)]) -> Finished {
    let aws = json!({"region": "eu-west-1"});
    let mut inlay = Inlay::new(json!({
        "kafka": {"brokers": "127.0.0.1:1", "group": "a", "input": "a", "output": "b", "aws": aws},
        "elasticsearch": {"url": "http://127.0.0.1:1", "aws": aws},
        "lookups": [{"name": "a", "index": "a", "coordinates": "/k => k", "copy": "$.v => /v"}],
    }));
    for (key, value) in changes {
        inlay = inlay.set(key, value.clone());
    }
    inlay.execute(&["check", "--offline"], "")
}

#[test]
fn what_aws_implies_may_be_spelt_out_and_binds_no_other_cluster() {
    let implied = json!({"security.protocol": "SASL_SSL", "sasl.mechanisms": "OAUTHBEARER"});
    let other = json!({"brokers": "127.0.0.1:2", "properties": {"security.protocol": "ssl"}});
    check(&[("kafka/properties", implied), ("kafka/output_cluster", other)]).exits(0);
}

#[test]
fn other_credentials_beside_aws_are_refused() {
    let other = json!({
        "brokers": "127.0.0.1:2",
        "aws": {"region": "eu-west-1"},
        "properties": {"sasl.mechanism": "PLAIN"},
    });
    check(&[
        ("kafka/properties/security.protocol", json!("sasl_plaintext")),
        ("kafka/consumer/sasl.password", json!("hush")),
        ("kafka/output_cluster", other),
        ("elasticsearch/api_key", json!("hush")),
    ])
    .exits(2)
    .says("kafka.properties.security.protocol: does not go with kafka.aws")
    .says("kafka.consumer.sasl.password: does not go with kafka.aws")
    .says("output_cluster.properties.sasl.mechanism: does not go with kafka.output_cluster.aws")
    .says("elasticsearch.aws: gives credentials, and so does elasticsearch.api_key")
    .never_says("hush");
}

#[test]
fn a_missing_or_malformed_value_is_named() {
    check(&[
        ("kafka/aws/region", json!("eu-west-1a")),
        ("elasticsearch/aws", json!({"service": "aoss"})),
    ])
    .exits(2)
    .says("kafka.aws.region: `eu-west-1a` is not a region")
    .says("elasticsearch.aws.region: is required");
    check(&[
        ("elasticsearch/aws/service", json!("serverless")),
        ("kafka/aws/role_arn", json!("inlay")),
    ])
    .exits(2)
    .says("elasticsearch.aws.service: `serverless` is not one of es, aoss")
    .says("kafka.aws.role_arn: is not the ARN of a role");
}

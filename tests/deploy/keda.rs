//! What KEDA is told about the workers' group.

use serde_json::{Value, json};

use crate::chart::{config, with_every_option};
use crate::helm::{self, Release};

pub fn with_scram() -> Value {
    let mut values = json!({"config": config("at_least_once"), "keda": {"enabled": true}});
    values["config"]["kafka"]["properties"] = json!({
        "security_protocol": "SASL_SSL",
        "sasl.mechanism": "SCRAM-SHA-512",
        "sasl.username": "me",
        "ssl.ca.location": "/secrets/cluster/ca.crt",
    });
    values["secrets"] = json!(["cluster"]);
    values["env"] = json!([{
        "name": "INLAY__KAFKA__PROPERTIES__SASL_PASSWORD",
        "valueFrom": {"secretKeyRef": {"name": "user", "key": "password"}},
    }]);
    values
}

fn triggers(values: &Value) -> Value {
    Release::new(values).object("ScaledObject")["spec"]["triggers"].clone()
}

#[test]
fn keda_owns_the_size_and_watches_each_input() {
    let release = Release::new(&with_every_option("exactly_once"));
    let spec = &release.object("ScaledObject")["spec"];
    let trigger = |topic| {
        let metadata = json!({
            "bootstrapServers": "a.data.svc:9092,b.data.svc:9092",
            "consumerGroup": "enrich",
            "topic": topic,
            "lagThreshold": "1000000",
            "offsetResetPolicy": "earliest",
            "excludePersistentLag": "true",
            "scaleToZeroOnInvalidOffset": "true",
            "tls": "enable",
        });
        json!({"type": "kafka", "useCachedMetrics": true, "metadata": metadata, "authenticationRef": {"name": "kafka"}})
    };
    assert_eq!(spec["triggers"], json!(["orders", "returns"].map(trigger)));
    assert_eq!(spec["scaleTargetRef"], json!({"kind": "StatefulSet", "name": "orders-inlay"}));
    assert!(release.workers()["spec"]["replicas"].is_null());
}

#[test]
fn keda_follows_the_environment_where_that_overrides_the_configuration() {
    let mut values = json!({"config": config("at_least_once"), "keda": {"enabled": true}});
    values["env"] = json!([
        {"name": "INLAY__KAFKA__BROKERS", "value": "near:1, kafka.other:2,10.0.0.1:3"},
        {"name": "INLAY__KAFKA__GROUP", "valueFrom": {"configMapKeyRef": {"name": "a", "key": "b"}}},
        {"name": "INLAY__KAFKA__INPUT", "value": "^orders.{1,3}"},
    ]);
    let metadata = json!({
        "bootstrapServers": "near.data.svc:1,kafka.other:2,10.0.0.1:3",
        "consumerGroupFromEnv": "INLAY__KAFKA__GROUP",
        "lagThreshold": "50000",
        "offsetResetPolicy": "earliest",
        "excludePersistentLag": "true",
        "scaleToZeroOnInvalidOffset": "true",
    });
    let trigger = json!({"type": "kafka", "useCachedMetrics": true, "metadata": metadata});
    assert_eq!(triggers(&values), json!([trigger]));
}

#[test]
fn one_look_of_keda_adds_no_worker_and_a_new_group_can_start_from_none() {
    let keda = json!({"enabled": true, "minReplicas": 0});
    let release = Release::new(&json!({"config": config("at_least_once"), "keda": keda}));
    let spec = &release.object("ScaledObject")["spec"];
    let scale_up = &spec["advanced"]["horizontalPodAutoscalerConfig"]["behavior"]["scaleUp"];
    let window = scale_up["stabilizationWindowSeconds"].as_u64().unwrap();
    assert!(window > 2 * spec["pollingInterval"].as_u64().unwrap());
    let metadata = &spec["triggers"][0]["metadata"];
    assert_eq!(metadata["excludePersistentLag"], "true");
    assert!(metadata["scaleToZeroOnInvalidOffset"].is_null());
}

#[test]
fn keda_authenticates_with_the_workers_own_secrets() {
    let release = Release::new(&with_scram());
    let trigger = &triggers(&with_scram())[0];
    assert_eq!(trigger["metadata"]["sasl"], "scram_sha512");
    assert_eq!(trigger["metadata"]["tls"], "enable");
    let authentication = release.object("TriggerAuthentication");
    assert_eq!(trigger["authenticationRef"]["name"], authentication["metadata"]["name"]);
    let references = json!([
        {"parameter": "ca", "name": "cluster", "key": "ca.crt"},
        {"parameter": "password", "name": "user", "key": "password"},
        {"parameter": "username", "name": "orders-inlay-keda", "key": "username"},
    ]);
    assert_eq!(authentication["spec"]["secretTargetRef"], references);
    assert_eq!(release.object("Secret")["stringData"]["username"], "me");
}

#[test]
fn keda_is_told_nothing_of_the_output_s_cluster() {
    let mut values = with_scram();
    values["config"]["kafka"]["output_cluster"] =
        json!({"brokers": "far:9092", "properties": {"sasl.username": "other"}});
    values["env"].as_array_mut().unwrap().extend([
        json!({"name": "INLAY__KAFKA__OUTPUT_CLUSTER__BROKERS", "value": "farther:9092"}),
        json!({
            "name": "INLAY__KAFKA__OUTPUT_CLUSTER__PROPERTIES__SASL_PASSWORD",
            "valueFrom": {"secretKeyRef": {"name": "other", "key": "password"}},
        }),
    ]);
    let (with, without) = (Release::new(&values), Release::new(&with_scram()));
    for kind in ["ScaledObject", "TriggerAuthentication", "Secret"] {
        assert_eq!(with.object(kind), without.object(kind));
    }
}

#[test]
fn credentials_that_cannot_be_passed_on_are_refused_with_the_fix() {
    let (mut unseen, mut by_token) = (with_scram(), with_scram());
    unseen["env"] = json!([]);
    by_token["config"]["kafka"]["properties"]["sasl.mechanism"] = json!("OAUTHBEARER");
    for values in [unseen, by_token] {
        helm::template("orders", &values, &[]).exits(1).says("keda.authenticationRef");
    }
}

#[test]
fn a_broker_on_loopback_is_refused_wherever_keda_would_get_it_from() {
    let plain = json!({"config": config("at_least_once"), "keda": {"enabled": true}});
    for broker in ["localhost:9092", "LocalHost", "127.0.0.1:1", "[::1]:1", "SSL://0.0.0.0:1"] {
        let [mut in_config, mut in_env, mut in_metadata] = [(); 3].map(|()| plain.clone());
        in_config["config"]["kafka"]["brokers"] = json!(["a:1", broker]);
        in_env["env"] = json!([{"name": "INLAY__KAFKA__BROKERS", "value": format!("{broker}, a")}]);
        in_metadata["keda"]["metadata"] = json!({"bootstrapServers": broker});
        for values in [&in_config, &in_env, &in_metadata] {
            let refused = helm::template("orders", values, &[]).exits(1);
            refused.says(&format!("the broker {broker} ")).says("keda.metadata.bootstrapServers");
        }
        // The workers may reach Kafka through a sidecar.
        let others = "localhost.example:1,not-localhost:1";
        in_config["keda"]["metadata"] = json!({"bootstrapServers": others});
        assert_eq!(triggers(&in_config)[0]["metadata"]["bootstrapServers"], others);
    }
}

//! What the chart renders, and what it refuses.

use serde_json::{Value, json};

use crate::api_server::ApiServer;
use crate::helm::{self, CHART, Release, items, text};
use crate::tool;

fn config(delivery: &str) -> Value {
    json!({
        "kafka": {
            "brokers": ["a:9092", "b:9092"],
            "group": "enrich",
            "input": ["orders", "returns"],
            "output": "enriched",
            "delivery": delivery,
        },
        "elasticsearch": {"url": "http://search:9200"},
        "lookups": [{"name": "v", "index": "things", "coordinates": "/k => k", "copy": "$.v => /v"}],
    })
}

fn with_every_option(delivery: &str) -> Value {
    let preference = json!({"matchExpressions": [{"key": "pool", "operator": "Exists"}]});
    let preferred = json!([{"weight": 1, "preference": preference}]);
    json!({
        "config": config(delivery),
        "image": {"repository": "registry.example/inlay", "tag": "1"},
        "imagePullSecrets": [{"name": "pull"}],
        "secrets": ["kafka", "search.prod"],
        "env": [{"name": "INLAY__LOG__FORMAT", "value": "json"}],
        "envFrom": [{"secretRef": {"name": "more"}}],
        "http": {"host": "[::]", "port": 8080},
        "podDisruptionBudget": {"maxUnavailable": "25%"},
        "nodeSelector": {"pool": "data"},
        "tolerations": [{"key": "pool", "operator": "Exists"}],
        "affinity": {"nodeAffinity": {"preferredDuringSchedulingIgnoredDuringExecution": preferred}},
        "serviceAccountName": "inlay",
        "podLabels": {"team": "data"},
        "podAnnotations": {"note": "a: b"},
        "keda": {
            "enabled": true,
            "lagPerWorker": 1_000_000,
            "authenticationRef": {"name": "kafka"},
            "metadata": {"tls": "enable"},
        },
        "podMonitor": {"enabled": true, "labels": {"release": "monitoring"}},
        "alerts": {"enabled": true, "labels": {"release": "monitoring"}},
    })
}

/// Pod Security only warns of a template. It is enforced on a pod.
fn bare_pod(release: &Release) -> String {
    let spec = &release.pod()["spec"];
    json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "pod"}, "spec": spec})
        .to_string()
}

#[test]
fn a_real_api_server_admits_every_variant_at_the_restricted_level() {
    let api = ApiServer::start();
    api.define("keda.sh", "v1alpha1", "ScaledObject");
    api.define("monitoring.coreos.com", "v1", "PodMonitor");
    api.define("monitoring.coreos.com", "v1", "PrometheusRule");
    let open_shift = json!({"runAsUser": null, "runAsGroup": null, "fsGroup": null});
    let variants = [
        ("inlay", json!({})),
        ("007", json!({"config": config("exactly_once")})),
        ("orders", with_every_option("at_least_once")),
        (&"n".repeat(53), with_every_option("exactly_once")),
        ("bare", json!({"podDisruptionBudget": {"enabled": false}, "spreadOver": []})),
        ("open-shift", json!({"podSecurityContext": open_shift})),
    ];
    for (name, values) in variants {
        let release = Release::from(helm::template(name, &values, &[]));
        assert_eq!(api.admit(&release.yaml).exits(0).stderr, "");
        assert_eq!(api.admit(&bare_pod(&release)).exits(0).stderr, "");
    }

    let as_root = Release::new(&json!({"podSecurityContext": {"runAsUser": 0}}));
    api.admit(&as_root.yaml).exits(1).says("would violate PodSecurity");
    api.admit(&bare_pod(&as_root)).exits(1).says("violates PodSecurity");
}

#[test]
fn the_chart_passes_helms_lint_and_names_this_version() {
    tool::run("helm", &["lint", "--strict", CHART], "").exits(0);
    let image = concat!("inlay:", env!("CARGO_PKG_VERSION"));
    assert_eq!(Release::new(&json!({})).pod()["spec"]["containers"][0]["image"], image);
}

#[test]
fn the_example_configuration_is_valid() {
    let example = format!("{CHART}/files/example.yaml");
    tool::run(env!("CARGO_BIN_EXE_inlay"), &["check", "--offline", "-c", &example], "").exits(0);
}

#[test]
fn a_new_configuration_rolls_the_pods_and_a_new_size_does_not() {
    let pod = |output: &str, replicas: u8| {
        let mut values = json!({"config": config("at_least_once"), "replicas": replicas});
        values["config"]["kafka"]["output"] = json!(output);
        Release::new(&values).pod().clone()
    };
    assert_ne!(pod("a", 1), pod("b", 1));
    assert_eq!(pod("a", 1), pod("a", 2));
}

#[test]
fn every_selector_finds_the_pods() {
    let mut values = with_every_option("at_least_once");
    values["podLabels"]["app.kubernetes.io/name"] = json!("other");
    let release = Release::new(&values);
    let spread = items(&release.pod()["spec"]["topologySpreadConstraints"]);
    let selectors: Vec<_> = (["Deployment", "PodDisruptionBudget", "PodMonitor"].iter())
        .map(|kind| &release.object(kind)["spec"]["selector"])
        .chain(spread.map(|constraint| &constraint["labelSelector"]))
        .collect();
    assert_eq!(selectors.len(), 5);
    for (label, value) in selectors.iter().flat_map(|s| s["matchLabels"].as_object().unwrap()) {
        assert_eq!(release.pod()["metadata"]["labels"][label], *value);
    }
}

#[test]
fn keda_owns_the_size_and_watches_each_input() {
    let release = Release::new(&with_every_option("exactly_once"));
    let spec = &release.object("ScaledObject")["spec"];
    let trigger = |topic| {
        let metadata = json!({
            "bootstrapServers": "a:9092,b:9092",
            "consumerGroup": "enrich",
            "topic": topic,
            "lagThreshold": "1000000",
            "offsetResetPolicy": "earliest",
            "tls": "enable",
        });
        json!({"type": "kafka", "metadata": metadata, "authenticationRef": {"name": "kafka"}})
    };
    assert_eq!(spec["triggers"], json!(["orders", "returns"].map(trigger)));
    assert_eq!(spec["scaleTargetRef"], json!({"kind": "StatefulSet", "name": "orders-inlay"}));
    assert!(release.workers()["spec"]["replicas"].is_null());
}

#[test]
fn the_alerts_watch_only_their_own_release() {
    let release = Release::new(&with_every_option("at_least_once"));
    let spec = &release.object("PrometheusRule")["spec"];
    for rule in spec["groups"][0]["rules"].as_array().unwrap() {
        let selectors: Vec<_> = text(&rule["expr"]).split('{').skip(1).collect();
        let is_own = |selector: &&str| selector.starts_with(r#"job="data/orders-inlay""#);
        assert!(!selectors.is_empty() && selectors.iter().all(is_own), "{rule}");
    }
    tool::run("promtool", &["check", "rules", "/dev/stdin"], &spec.to_string()).exits(0);
}

#[test]
fn values_that_would_not_work_are_refused_with_the_cause() {
    let kafka = |kafka: Value| json!({"kafka": kafka});
    let refusals = [
        (json!({"replicaCount": 3}), "replicaCount"),
        (json!({"terminationGracePeriodSeconds": 25}), "terminationGracePeriodSeconds"),
        (json!({"secrets": ["../etc"]}), "secrets"),
        (json!({"config": "mine.yaml"}), "--set-file config=mine.yaml"),
        (json!({"config": {"lookups": []}}), "has no `kafka` section"),
        (json!({"config": kafka(json!({"instance": "one"}))}), "every worker the same name"),
        (json!({"env": [{"name": "INLAY__KAFKA__DELIVERY"}]}), "the chart depends on"),
        (
            json!({"config": kafka(json!({"group": "g"})), "keda": {"enabled": true}}),
            "kafka.brokers",
        ),
        (json!({"alerts": {"enabled": true}}), "set podMonitor.enabled"),
    ];
    for (values, cause) in refusals {
        helm::template("orders", &values, &[]).exits(1).says(cause);
    }
}

//! What the chart renders, and what it refuses.

use std::fs;

use serde_json::{Value, json};
use tempfile::NamedTempFile;

use crate::api_server::ApiServer;
use crate::helm::{self, CHART, Release, items, text};
use crate::tool;

pub fn config(delivery: &str) -> Value {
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

pub fn with_every_option(delivery: &str) -> Value {
    let preference = json!({"matchExpressions": [{"key": "pool", "operator": "Exists"}]});
    let preferred = json!([{"weight": 1, "preference": preference}]);
    let confined = json!({"allowPrivilegeEscalation": false, "capabilities": {"drop": ["ALL"]}});
    let extra = json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "of-{{ .Release.Name }}"}});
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
        "serviceAccount": {"create": true, "annotations": {"role": "reader"}},
        "commonLabels": {"cost": "7"},
        "commonAnnotations": {"owner": "data"},
        "extraVolumes": [{"name": "scratch", "emptyDir": {}}],
        "extraVolumeMounts": [{"name": "scratch", "mountPath": "/scratch"}],
        "initContainers": [{"name": "prepare", "image": "prepare", "securityContext": confined}],
        "extraObjects": [extra],
        "networkPolicy": {"enabled": true, "from": [{"podSelector": {}}], "egress": [{"ports": [{"port": 9092}]}]},
        "checkBeforeUpgrade": {"enabled": true},
        "refresh": {"schedule": "0 3 * * *", "timeZone": "Europe/Berlin", "activeDeadlineSeconds": 7200},
        "livenessProbe": {"failureThreshold": 6},
        "strategy": {"type": "Recreate"},
        "updateStrategy": {"type": "OnDelete"},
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
    api.define("keda.sh", "v1alpha1", "TriggerAuthentication");
    api.define("monitoring.coreos.com", "v1", "PodMonitor");
    api.define("monitoring.coreos.com", "v1", "PrometheusRule");
    let open_shift = json!({"runAsUser": null, "runAsGroup": null, "fsGroup": null});
    let variants = [
        ("inlay", json!({})),
        ("007", json!({"config": config("exactly_once")})),
        ("orders", with_every_option("at_least_once")),
        (&"n".repeat(53), with_every_option("exactly_once")),
        ("bare", json!({"podDisruptionBudget": {"enabled": false}, "spreadOver": []})),
        ("own-map", json!({"existingConfigMap": "mine", "checkBeforeUpgrade": {"enabled": true}})),
        ("sasl", crate::keda::with_scram()),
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
fn the_chart_passes_helms_lint_and_has_no_version_until_it_is_packaged() {
    tool::run("helm", &["lint", "--strict", CHART], "").exits(0);
    assert_eq!(Release::new(&json!({})).pod()["spec"]["containers"][0]["image"], "inlay:dev");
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
fn every_object_has_the_common_labels_and_annotations_and_the_name_that_was_asked_for() {
    let mut values = with_every_option("at_least_once");
    (values["nameOverride"], values["fullnameOverride"]) = (json!("enricher"), json!("whole"));
    let mut release = Release::new(&values);
    assert_eq!(release.object("Secret")["metadata"]["name"], "of-orders");
    release.objects.retain(|object| object["kind"] != "Secret");
    assert_eq!(release.objects.len(), 11);
    for metadata in release.objects.iter().chain([release.pod()]).map(|object| &object["metadata"])
    {
        assert_eq!(metadata["labels"]["cost"], "7", "{metadata}");
        assert_eq!(metadata["labels"]["app.kubernetes.io/name"], "enricher");
        assert_eq!(metadata["annotations"]["owner"], "data");
        assert!(metadata["name"].as_str().is_none_or(|name| name.starts_with("whole")));
    }
    assert_eq!(release.pod()["spec"]["serviceAccountName"], "whole");
}

#[test]
fn a_digest_and_a_config_map_of_the_users_own_reach_the_pod() {
    let digest = format!("sha256:{}", "a".repeat(64));
    let release = Release::new(&json!({
        "existingConfigMap": "mine",
        "workload": "StatefulSet",
        "image": {"digest": digest},
    }));
    let spec = &release.pod()["spec"];
    assert_eq!(spec["containers"][0]["image"], format!("inlay@{digest}"));
    assert_eq!(spec["volumes"][0]["configMap"]["name"], "mine");
    assert_eq!(release.workers()["kind"], "StatefulSet");
    assert!(release.objects.iter().all(|object| object["kind"] != "ConfigMap"));
}

#[test]
fn the_memory_limit_has_to_exceed_the_caches_the_preloads_and_the_records_in_flight() {
    for (setting, value, least) in [
        ("cache", json!({}), 96),
        ("cache", json!({"max_size": 104_857_600}), 164),
        ("preload", json!({"max_size": "1.5 GiB"}), 3136),
        ("preload", json!({"max_size": "1GB", "follow": "1s"}), 1018),
    ] {
        let mut values = json!({"config": config("at_least_once")});
        values["config"]["lookups"][0][setting] = value;
        values["resources"] = json!({"limits": {"memory": format!("{least}Mi")}});
        let advice = format!("set it to {}Mi", least + 192);
        helm::template("orders", &values, &[]).exits(1).says(&advice);
        values["resources"]["limits"]["memory"] = json!(format!("{}Mi", least + 1));
        helm::template("orders", &values, &[]).exits(0);
    }
}

#[test]
fn a_plain_secret_is_refused_by_its_key_and_not_shown() {
    for (section, entry, key) in [
        ("elasticsearch", json!({"password": "hunter2"}), "elasticsearch.password"),
        ("elasticsearch", json!({"url": ["https://me:hunter2@search"]}), "elasticsearch.url"),
        ("schema_registry", json!({"headers": {"Authorization": "hunter2"}}), "Authorization"),
        ("kafka", json!({"consumer": {"sasl.password": "hunter2"}}), "consumer.sasl.password"),
        (
            "kafka",
            json!({"output_cluster": {"properties": {"sasl.password": "hunter2"}}}),
            "kafka.output_cluster.properties.sasl.password",
        ),
    ] {
        let mut values = json!({"config": config("at_least_once")});
        for (name, value) in entry.as_object().unwrap() {
            values["config"][section][name] = value.clone();
        }
        helm::template("orders", &values, &[]).exits(1).says(key).never_says("hunter2");
        values["refuse"] = json!({"plainSecrets": false});
        helm::template("orders", &values, &[]).exits(0);
    }
}

#[test]
fn no_alert_fires_for_the_lack_of_workers_where_zero_is_allowed() {
    let mut values = with_every_option("at_least_once");
    values["keda"]["minReplicas"] = json!(0);
    let rules = NamedTempFile::new().unwrap();
    fs::write(&rules, Release::new(&values).object("PrometheusRule")["spec"].to_string()).unwrap();
    let firing = |minutes: u32, samples: Value| {
        let expr = r#"count by (alertname) (ALERTS{alertstate="firing"})"#;
        json!({"eval_time": format!("{minutes}m"), "expr": expr, "exp_samples": samples})
    };
    let not_consuming = json!([{"labels": r#"{alertname="InlayNotConsuming"}"#, "value": 1}]);
    let test = json!({
        "interval": "1m",
        // No pod for half an hour, and then one that never gets a partition.
        "input_series": [{"series": r#"up{job="data/orders-inlay"}"#, "values": "_x30 1x30"}],
        "promql_expr_test": [firing(29, json!([])), firing(50, not_consuming)],
    });
    let tests = json!({"rule_files": [rules.path()], "tests": [test]});
    tool::run("promtool", &["test", "rules", "/dev/stdin"], &tests.to_string()).exits(0);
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
    let mut keyed = config("at_least_once");
    keyed["output"] = json!({"key": "/k"});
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
        (json!({"config": config("at_least_once"), "existingConfigMap": "mine"}), "remove one"),
        (json!({"config": config("exactly_once"), "workload": "Deployment"}), "StatefulSet"),
        (json!({"sharedConfig": "log: {}"}), "sharedConfig: it needs a `config`"),
        (json!({"config": config("at_least_once"), "sharedConfig": "a.yaml"}), "--set-file"),
        (json!({"alerts": {"enabled": true}}), "set podMonitor.enabled"),
        (json!({"config": keyed, "refresh": {"schedule": "@daily"}}), "output.key"),
    ];
    for (values, cause) in refusals {
        helm::template("orders", &values, &[]).exits(1).says(cause);
    }
}

#[test]
fn a_job_that_lacks_a_required_setting_of_kafka_is_refused_unless_another_value_may_give_it() {
    for setting in ["brokers", "group", "input", "output"] {
        let mut job = config("at_least_once");
        job["kafka"].as_object_mut().unwrap().remove(setting);
        let refused = helm::template("orders", &json!({"config": job}), &[]).exits(1);
        refused.says(&format!("without kafka.{setting};")).says("--set-file sharedConfig=");
        let name = format!("INLAY__KAFKA__{}", setting.to_uppercase());
        let from = json!({"secretKeyRef": {"name": "kafka", "key": setting}});
        for values in [
            json!({"config": job, "sharedConfig": {"kafka": {setting: "a"}}}),
            json!({"config": job, "env": [{"name": name, "value": "a"}]}),
            json!({"config": job, "env": [{"name": name, "valueFrom": from}]}),
            json!({"config": job, "envFrom": [{"secretRef": {"name": "kafka"}}]}),
        ] {
            helm::template("orders", &values, &[]).exits(0);
        }
    }
}

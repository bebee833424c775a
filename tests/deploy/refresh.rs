//! The CronJob of `refresh.schedule`.

use serde_json::{Value, json};

use crate::chart::with_every_option;
use crate::fixture::{Pipeline, enriched, numbered};
use crate::helm::{Release, items};
use crate::kubelet::Pod;

const NAME: &str = "app.kubernetes.io/name";

fn job(release: &Release) -> &Value {
    &release.object("CronJob")["spec"]["jobTemplate"]["spec"]
}

#[test]
fn a_scheduled_pod_refreshes_the_table_with_the_workers_configuration_and_secrets() {
    let pipeline = Pipeline::new(1);
    pipeline.kafka.configure(&pipeline.output, "cleanup.policy", "compact");
    pipeline.send_numbered(0..1);
    pipeline.kafka.producer(&[]).send(&pipeline.output, [numbered(0)]);
    let inlay = pipeline.inlay().set("elasticsearch/bearer_token_file", "/secrets/search/token");
    let release = Release::new(&json!({
        "config": inlay.config(),
        "secrets": ["search"],
        "refresh": {"schedule": "@daily"},
    }));

    let secrets = json!({"search": {"token": "t0ken"}});
    let pod = Pod::from_spec(&release, &job(&release)["template"]["spec"], "refresh-x", &secrets);
    pod.worker.finish().exits(0);
    pipeline.kafka.await_transactions(&pipeline.output);
    assert_eq!(pipeline.outputs().last().unwrap().text(), enriched(0));
    let last = pipeline.things.proxy.requests().pop().unwrap();
    assert_eq!(last.header("authorization"), Some("Bearer t0ken"));
}

#[test]
fn it_never_runs_twice_at_once_and_is_not_taken_for_a_worker() {
    assert!(Release::new(&json!({})).objects.iter().all(|object| object["kind"] != "CronJob"));
    let release = Release::new(&with_every_option("exactly_once"));
    assert_eq!(release.object("CronJob")["spec"]["concurrencyPolicy"], "Forbid");
    assert_eq!(job(&release)["podReplacementPolicy"], "Failed");

    let (pod, worker) = (&job(&release)["template"], release.pod());
    let name = &pod["metadata"]["labels"][NAME];
    assert_ne!(*name, worker["metadata"]["labels"][NAME]);
    let policy = &release.object("NetworkPolicy")["spec"]["podSelector"];
    assert!(items(&policy["matchExpressions"][0]["values"]).any(|covered| covered == name));
    for shared in ["image", "env", "envFrom", "resources", "securityContext"] {
        assert_eq!(pod["spec"]["containers"][0][shared], worker["spec"]["containers"][0][shared]);
    }
}

#[test]
fn it_can_have_a_volume_and_resources_of_its_own() {
    let resources = json!({"limits": {"memory": "1Gi"}});
    let volume = json!({"persistentVolumeClaim": {"claimName": "large"}});
    let refresh = json!({"schedule": "@daily", "resources": resources, "spillVolume": volume});
    let release = Release::new(&json!({"refresh": refresh}));

    let pod = &job(&release)["template"]["spec"];
    assert_eq!(pod["containers"][0]["resources"], resources);
    let spill = json!({"name": "spill", "persistentVolumeClaim": {"claimName": "large"}});
    assert!(items(&pod["volumes"]).any(|volume| *volume == spill));
    assert_eq!(items(&release.pod()["spec"]["volumes"]).count(), 1);
}

//! The rendered configuration, environment and arguments start a worker that works.

use std::fs;

use nix::sys::signal::Signal::SIGTERM;
use serde_json::{Value, json};

use crate::fixture::Pipeline;
use crate::framed::Framed;
use crate::helm::{Release, template};
use crate::kubelet::Pod;
use crate::support::record::Record;
use crate::support::server::free_port;

fn on_loopback() -> Value {
    json!({"http": {"host": "127.0.0.1", "port": free_port()}})
}

fn release(config: &Value) -> Release {
    let mut values = on_loopback();
    values["config"] = config.clone();
    Release::new(&values)
}

fn assert_enriches(pipeline: &Pipeline, pod: Pod) {
    pipeline.send_numbered(0..200);
    pipeline.wait_for_outputs(&pod.worker, 200);
    assert!(pod.passes("livenessProbe") && pod.passes("readinessProbe"));
    pod.worker.stop(SIGTERM).exits(0);
    pipeline.assert_each_delivered_once(200);
}

#[test]
fn a_pod_enriches_records_with_secrets_from_a_file_and_from_the_environment() {
    let pipeline = Pipeline::new(2);
    let inlay = (pipeline.inlay())
        .set("elasticsearch/bearer_token_file", "/secrets/search.prod/token")
        // Helm holds numbers as floats, and can spell this one 3e+06.
        .set("kafka/consumer/max.poll.interval.ms", 3_000_000);
    let mut values = on_loopback();
    values["config"] = inlay.config().clone();
    values["secrets"] = json!(["search.prod"]);
    values["env"] = json!([{
        "name": "INLAY__ELASTICSEARCH__HEADERS__GATEWAY",
        "valueFrom": {"secretKeyRef": {"name": "gateway", "key": "key"}},
    }]);
    let secrets = json!({"search.prod": {"token": "t0ken"}, "gateway": {"key": "k3y"}});

    assert_enriches(&pipeline, Pod::start(&Release::new(&values), "orders-x", &secrets));
    let last = pipeline.things.proxy.requests().pop().unwrap();
    assert_eq!(last.header("authorization"), Some("Bearer t0ken"));
    assert_eq!(last.header("gateway"), Some("k3y"));
}

#[test]
fn a_pod_lays_its_job_over_the_shared_file_and_creates_its_topics() {
    let pipeline = Pipeline::new(2);
    let mut job = pipeline.inlay().set("kafka/dead_letter", "{input}.dead").config().clone();
    let (brokers, url) = (job["kafka"]["brokers"].clone(), job["elasticsearch"]["url"].clone());
    job.as_object_mut().unwrap().remove("elasticsearch");
    job["kafka"].as_object_mut().unwrap().remove("brokers");
    let shared = format!(
        "kafka: {{brokers: {brokers}, output: other}}\nelasticsearch: {{url: {url}, headers: {{zone: 007}}}}"
    );
    let mut values = on_loopback();
    (values["config"], values["sharedConfig"]) = (job, json!(shared));
    values["createTopics"] = json!(true);

    let release = Release::new(&values);
    assert_enriches(&pipeline, Pod::start(&release, "orders-x", &json!({})));
    assert_eq!(pipeline.things.proxy.requests().pop().unwrap().header("zone"), Some("007"));
    assert!(pipeline.kafka.adopt("input.dead").is_some());

    values["sharedConfig"] = json!("kafka: {brokers: 'kafka.example:9092'}");
    values["keda"] = json!({"enabled": true});
    let scaled = Release::new(&values);
    let scaler = &scaled.object("ScaledObject")["spec"]["triggers"][0]["metadata"];
    assert_eq!(scaler["bootstrapServers"], "kafka.example:9092");

    values["sharedConfig"] = json!("kafka: {brokers: b}\nelasticsearch: {password: hunter2}");
    values["config"]["elasticsearch"] = json!({"password": ""});
    template("orders", &values, &[]).exits(1).says("sharedConfig: elasticsearch.password would be");
}

#[test]
fn a_pod_reads_avro_with_the_registry_s_password_from_a_secret() {
    let job = Framed::new();
    let inlay = job
        .inlay()
        .set("schema_registry/username", "me")
        .set("schema_registry/password_file", "/secrets/registry/password");
    let mut values = on_loopback();
    (values["config"], values["secrets"]) = (inlay.config().clone(), json!(["registry"]));
    let pod = Pod::start(
        &Release::new(&values),
        "orders-x",
        &json!({"registry": {"password": "hunter2"}}),
    );

    job.send([job.version(&[]).frame(&json!({"k": "key-1"}))]);
    job.pipeline.wait_for_outputs(&pod.worker, 1);
    assert_eq!(job.outputs(), [json!({"k": "key-1", "v": 1})]);
    assert_eq!(job.proxy.requests()[0].header("authorization"), Some("Basic bWU6aHVudGVyMg=="));
}

#[test]
fn a_pod_finds_the_schema_s_files_beside_its_configuration() {
    let (pipeline, directory) = (Pipeline::new(1), tempfile::tempdir().unwrap());
    let path = |name: &str| directory.path().join(name);
    // A descriptor set is no UTF-8 once a length in it passes 127. This one lacks its import.
    let row = r#"syntax = "proto3"; message Row { string k = 1; }"#;
    let event = format!(
        r#"syntax = "proto3"; import "rows/row.proto"; message Event {{ Row row = 1; bool {} = 2; }}"#,
        "x".repeat(130)
    );
    fs::create_dir(path("rows")).unwrap();
    fs::write(path("rows/row.proto"), row).unwrap();
    fs::write(path("event.proto"), event).unwrap();
    let mut compiler = protox::Compiler::new([directory.path()]).unwrap();
    let set = compiler.open_file("event.proto").unwrap().encode_file_descriptor_set();
    fs::write(path("event.pb"), set).unwrap();

    let inlay = (pipeline.inlay().set("schema/file", "event.pb"))
        .set("lookups/0/coordinates", "/row/k => k")
        .set("lookups/0/copy", json!({"from": "$.v", "to": "/v", "number": 3}));
    let mut values = on_loopback();
    values["config"] = inlay.config().clone();
    template("orders", &values, &[]).exits(1).says(r"--set-file 'schemaFiles.event\.pb=event.pb'");
    let setting = format!(r"schemaFiles.event\.pb={}", path("event.pb").display());
    let mut with_row = |row: &str| {
        values["schemaFiles"] = json!({"rows/row.proto": row});
        Release::from(template("orders", &values, &["--set-file", &setting]))
    };
    let release = with_row(row);
    assert_ne!(release.pod()["metadata"], with_row("// changed").pod()["metadata"]);

    let pod = Pod::start(&release, "orders-x", &Value::Null);
    pipeline.send([Record::new(b"\x0a\x07\x0a\x05key-1")]);
    pipeline.wait_for_outputs(&pod.worker, 1);
    assert_eq!(pipeline.outputs()[0].text(), "\x0a\x07\x0a\x05key-1\x18\x01");
}

#[test]
fn a_file_saved_on_windows_reaches_the_worker_whole() {
    let pipeline = Pipeline::new(2);
    let yaml = serde_yaml_ng::to_string(pipeline.inlay().config()).unwrap();
    let saved = format!("\u{feff}# {{{{ not a template }}}} é\n\n{yaml}").replace('\n', "\r\n");
    let release = Release::with_config_file(&saved, &on_loopback());

    assert_eq!(release.object("ConfigMap")["data"]["config.yaml"], saved);
    assert_enriches(&pipeline, Pod::start(&release, "orders-x", &Value::Null));
}

#[test]
fn under_exactly_once_a_successor_takes_over_its_pods_transactional_id() {
    let pipeline = Pipeline::new(1);
    let inlay = pipeline.inlay().set("kafka/delivery", "exactly_once");
    assert_eq!(release(inlay.config()).workers()["kind"], "StatefulSet");
    let start = || Pod::start(&release(inlay.config()), "orders-inlay-0", &Value::Null).worker;

    // A worker learns that it is fenced only when it next writes.
    let sent = pipeline.while_sending(|| {
        let first = start();
        first.wait_for_more_output();
        let successor = start();
        let id = pipeline.kafka.name("group") + "-orders-inlay-0";
        first.finish().exits(1).says("fenced").says(&id);
        successor.wait_for_more_output();
        successor.stop(SIGTERM).exits(0);
    });
    inlay.run_to_end().exits(0);
    pipeline.assert_each_delivered_once(sent);
}

#[test]
fn a_slow_preload_keeps_a_pod_unready_but_alive() {
    let pipeline = Pipeline::new(1);
    let inlay = pipeline.inlay().set("lookups/0/preload", json!({}));
    let proxy = &pipeline.things.proxy;
    let (release_pages, pages) = std::sync::mpsc::channel::<()>();
    let pages = parking_lot::Mutex::new(pages);
    let is_page = |path: &str| path.contains("scroll");
    proxy.intercept(move |request, reply| {
        if is_page(&request.path) {
            let _ = pages.lock().recv();
        }
        reply
    });
    let release = release(inlay.config());
    assert!(release.pod()["spec"]["containers"][0]["startupProbe"].is_null());
    let pod = Pod::start(&release, "orders-x", &Value::Null);

    let is_loading = || proxy.requests().iter().any(|request| is_page(&request.path));
    pod.worker.wait_until("the first page", is_loading);
    assert!(pod.passes("livenessProbe") && !pod.passes("readinessProbe"));
    drop(release_pages);
    assert_enriches(&pipeline, pod);
}

#[test]
fn the_hook_checks_the_new_configuration_and_is_not_taken_for_a_worker() {
    let pipeline = Pipeline::new(1);
    let check = |field: &str| {
        let inlay = pipeline.inlay().set("lookups/0/coordinates/0", format!("/k => {field}"));
        let values = json!({"config": inlay.config(), "checkBeforeUpgrade": {"enabled": true}});
        let release = Release::new(&values);
        let (job, name) = (release.object("Job"), "app.kubernetes.io/name");
        assert_eq!(job["metadata"]["annotations"]["helm.sh/hook"], "pre-upgrade");
        let pod = &job["spec"]["template"];
        assert_ne!(pod["metadata"]["labels"][name], release.pod()["metadata"]["labels"][name]);
        Pod::from_spec(&release, &pod["spec"], "check", &Value::Null).worker.finish()
    };
    check("k").exits(0);
    check("kk").exits(2).says("did you mean `k`?");
}

//! The registry itself: outages, the wrong one, GUIDs, credentials, and registering by hand.

use std::sync::Arc;
use std::time::{Duration, Instant};

use nix::sys::signal::Signal::SIGTERM;
use parking_lot::Mutex;
use serde_json::{Value, json};

use crate::framed::{Framed, schema_with, subject};
use crate::support::http::Reply;
use crate::support::record::Record;
use crate::support::registry::{API, framed, write_avro};
use crate::support::server::free_port;

const WAITING: &str = "waiting for the schema registry";

fn one_record() -> Framed {
    let job = Framed::new();
    job.send([job.version(&[]).frame(&json!({"k": "key-1"}))]);
    job
}

#[test]
fn a_registry_that_fails_in_any_way_is_lag() {
    let job = Framed::new();
    let worker = job.inlay().start();
    let failures = || worker.metric("inlay_registry_requests_total", &[("result", "error")]);
    job.proxy.go_down();
    job.send([job.version(&[]).frame(&json!({"k": "key-1"}))]);
    let replies = [503, 401, 403, 404, 400, 200].map(Reply::html);
    for reply in replies.into_iter().chain([Reply::json(429, "{}")]) {
        job.proxy.intercept(move |_, _| reply.clone());
        let before = failures();
        worker.wait_until("a failure", || failures() > before);
    }
    job.proxy.heal();
    worker.wait_until("output", || !job.outputs().is_empty());
    worker.stop(SIGTERM).exits(0).says(WAITING);
    assert_eq!((job.outputs(), job.rejections()), (vec![json!({"k": "key-1", "v": 1})], vec![]));
}

#[test]
fn the_wrong_registry_rejects_nothing() {
    let job = Framed::new();
    // It knows the id, as another topic's.
    let other = job
        .registry
        .register_avro(&job.pipeline.kafka.name("other"), &schema_with(&[("n", json!("double"))]));
    job.send([framed(other.id, b"\x02a"), framed(0x7fff_0001, b"\x02a")]);
    job.inlay()
        .execute(&["check"], "")
        .exits(2)
        .says("is this the registry that the producers use?");
    let worker = job.inlay().start();
    worker.wait_until("a warning", || {
        worker.log().contains("is this the registry that the producers use?")
    });
    assert_eq!(job.rejections(), [""; 0]);

    job.send([other.frame(&json!({"k": "key-1", "n": 1.0}))]);
    worker.wait_until("output", || !job.outputs().is_empty());
    worker.stop(SIGTERM).exits(0);
    assert_eq!(job.rejections(), ["invalid_record", "unknown_schema"]);
}

#[test]
fn a_guid_in_a_header_is_read_and_does_not_outlive_the_value_or_the_key() {
    let job = Framed::new();
    let (schema, version) = (schema_with(&[]), job.version(&[]));
    job.proxy.intercept(move |request, reply| match request.path.as_str() {
        "/schemas/guids/01010101-0101-0101-0101-010101010101" => {
            Reply::json(200, json!({"schema": schema.to_string()}))
        }
        _ => reply,
    });
    let record = Record::new(write_avro(&version.schema, &json!({"k": "key-1"})))
        .with_key("old")
        .with_header("__value_schema_id", Some(b"hidden by the last"))
        .with_header("__value_schema_id", Some(&[1; 17]))
        .with_header("__key_schema_id", Some(&[1; 17]))
        .with_header("other", None);
    job.pipeline.send([record]);
    job.inlay().set("output/key", "/k").run_to_end().exits(0);
    assert_eq!(job.outputs(), [json!({"k": "key-1", "v": 1})]);
    assert_eq!(job.pipeline.outputs()[0].headers, [(b"other".to_vec(), None)]);
}

#[test]
fn a_schema_with_data_rules_is_refused_by_name() {
    let job = one_record();
    job.proxy.intercept(|_, reply| {
        let mut body: Value = serde_json::from_str(&reply.body).unwrap();
        if body.get("schema").is_some() {
            body["ruleSet"] = json!({"domainRules": [{"type": "ENCRYPT"}]});
        }
        Reply::json(reply.status, body)
    });
    job.inlay().run_to_end().exits(2).says("it has data rules");
}

#[test]
fn a_printed_schema_can_be_registered_by_hand() {
    let job = one_record();
    let inlay = job.inlay().set("schema_registry/register", false);
    inlay.execute(&["check"], "").exits(2).says("register what `inlay schema --output` prints");
    inlay.run_to_end().exits(2);
    let output = subject(&job.pipeline.output);
    let printed = inlay.execute(&["schema", "--output"], "").exits(0).says(&output);
    assert_eq!(job.registry.versions(&output), [""; 0]);

    job.registry.register(&output, "AVRO", printed.stdout.trim_end());
    inlay.run_to_end().exits(0);
    assert_eq!(job.outputs(), [json!({"k": "key-1", "v": 1})]);
}

#[test]
fn an_incompatible_schema_is_found_by_check_and_stops_a_worker() {
    let job = Framed::new();
    let output = subject(&job.pipeline.output);
    job.registry.register_avro(&output, &schema_with(&[("n", json!("long"))]));
    job.registry.set_compatibility(&output, "BACKWARD");
    let worker = job.inlay().start();
    job.send([job.version(&[("n", json!("int"))]).frame(&json!({"k": "key-1", "n": 1}))]);
    worker.finish().exits(2).says("does not take the derived schema");
    job.inlay().execute(&["check"], "").exits(2).says("does not take the derived schema");
    assert_eq!((job.outputs(), job.rejections()), (vec![], vec![]));
}

#[test]
fn losing_a_race_to_register_is_no_refusal() {
    let job = one_record();
    job.proxy.intercept(|request, reply| {
        match (&*request.method, request.path.ends_with("/versions")) {
            ("POST", true) => Reply::json(409, json!({"message": "it already exists"})),
            _ => reply,
        }
    });
    job.inlay().run_to_end().exits(0);
    assert_eq!((job.outputs().len(), job.proxy.spoiled()), (1, 1));
}

#[test]
fn a_subject_can_be_named_after_the_record() {
    let job = one_record();
    job.inlay().set("schema_registry/subject", "topic_record").run_to_end().exits(0);
    assert_eq!(job.registry.versions(&format!("{}-Event", job.pipeline.output.name)).len(), 1);
}

#[test]
fn credentials_are_sent_to_whichever_url_answers_and_never_printed() {
    let job = one_record();
    job.proxy.intercept(|request, reply| match request.header("authorization") {
        Some("Basic bWU6aHVudGVyMg==") => reply,
        _ => Reply::html(401),
    });
    let inlay = job.inlay().set(
        "schema_registry/url",
        format!("http://127.0.0.1:{},{}", free_port(), job.proxy.url()),
    );
    inlay.execute(&["check"], "").exits(2).says("schema_registry: the server wants credentials");
    let inlay = inlay
        .set("schema_registry/username", "me")
        .set("schema_registry/password_file", "secret")
        .set("log/level", "trace");
    inlay
        .file("secret", "\u{feff}hunter2\r\n")
        .run_to_end()
        .exits(0)
        .never_says("hunter2")
        .never_says("bWU6aHVudGVyMg");
    assert_eq!(job.outputs().len(), 1);
}

#[test]
fn a_url_without_the_registry_s_path_is_named() {
    let job = one_record();
    let url = format!("{}/nothing", job.registry.url.trim_end_matches(API));
    job.inlay()
        .set("schema_registry/url", url)
        .execute(&["check"], "")
        .exits(2)
        .says("check its path");
}

#[test]
fn each_header_is_sent_once_also_beside_the_user_s() {
    let job = one_record();
    let headers = json!({"Accept": "application/json", "content-type": "application/json",
        "Authorization": "Bearer replaced", "User-Agent": "mine", "Accept-Encoding": "identity"});
    let mut inlay = job.inlay();
    for section in ["schema_registry", "elasticsearch"] {
        inlay = inlay
            .set(&format!("{section}/headers"), headers.clone())
            .set(&format!("{section}/bearer_token"), "token");
    }
    inlay.run_to_end().exits(0);
    assert_eq!(job.outputs(), [json!({"k": "key-1", "v": 1})]);
    for request in [job.proxy.requests(), job.pipeline.things.proxy.requests()].concat() {
        let sent = ["accept", "authorization", "user-agent"].map(|name| request.header(name));
        assert_eq!(sent, ["application/json", "Bearer token", "mine"].map(Some));
    }
}

#[test]
fn an_error_is_never_taken_for_a_missing_schema() {
    let job = one_record();
    let worker = job.inlay().start();
    worker.wait_until("output", || job.outputs().len() == 1);
    let failures = || worker.metric("inlay_registry_requests_total", &[("result", "error")]);
    job.proxy.go_down();
    job.send([job.version(&[("n", json!("null"))]).frame(&json!({"k": "key-2", "n": null}))]);
    let error =
        |status| Reply::json(status, json!({"error_code": status, "message": "Bad header"}));
    for reply in [error(400), error(409), error(422), Reply::html(404)] {
        job.proxy.intercept(
            move |request, honest| {
                if request.path.contains("/ids/") { reply.clone() } else { honest }
            },
        );
        let before = failures();
        worker.wait_until("two failures", || failures() > before + 1.0);
    }
    job.proxy.heal();
    worker.wait_until("output", || job.outputs().len() == 2);
    worker.stop(SIGTERM).exits(0).says("Bad header").never_says("that the producers use");
    assert_eq!(job.rejections(), [""; 0]);
}

#[test]
fn retry_after_is_obeyed() {
    let job = one_record();
    let times = Arc::new(Mutex::new(Vec::new()));
    let seen = times.clone();
    job.proxy.intercept(move |_, reply| {
        seen.lock().push(Instant::now());
        match seen.lock().len() {
            1 => Reply::json(429, "{}").with_header("retry-after", "3"),
            _ => reply,
        }
    });
    job.inlay().run_to_end().exits(0);
    let times = times.lock();
    assert!(times[1] - times[0] >= Duration::from_secs(3));
}

//! The registry itself: outages, the wrong one, GUIDs, credentials, and registering by hand.

use std::sync::Arc;
use std::time::{Duration, Instant};

use nix::sys::signal::Signal::SIGTERM;
use parking_lot::Mutex;
use serde_json::{Value, json};

use crate::fixture::Things;
use crate::framed::{Framed, schema_with, subject};
use crate::support::http::Reply;
use crate::support::proxy::Proxy;
use crate::support::record::Record;
use crate::support::registry::{API, Registered, framed, record_of, write_avro};
use crate::support::server::free_port;

const WAITING: &str = "waiting for the Schema Registry";

fn one_record() -> Framed {
    let job = Framed::new();
    job.send([job.version(&[]).frame(&json!({"k": "key-1"}))]);
    job
}

fn second_version(job: &Framed) -> Registered {
    let mut schema = schema_with(&[("n", json!("null"))]);
    schema["fields"][1]["default"] = Value::Null;
    job.registry.register_avro(&subject(&job.pipeline.input), &schema)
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
    job.registry.register_avro(&output, &schema_with(&[("v", json!(["null", "long"]))]));
    let inlay =
        job.inlay().set("lookups/0/copy", json!({"from": "$.v", "to": "/v", "type": "string"}));
    let worker = inlay.start();
    job.send([job.version(&[]).frame(&json!({"k": "key-1"}))]);
    for finished in [worker.finish(), inlay.execute(&["check"], "")] {
        let finished = finished.exits(2).says("does not take the derived schema");
        finished.says("it has `/v` as string and not as long").never_says("fields");
    }
    assert_eq!((job.outputs(), job.rejections()), (vec![], vec![]));
}

#[test]
fn losing_a_race_to_register_is_no_refusal() {
    let job = one_record();
    job.proxy.intercept(|request, reply| {
        let registers =
            request.path.starts_with("/subjects") && request.path.ends_with("/versions");
        match (&*request.method, registers) {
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
    inlay.execute(&["check"], "").exits(2).says("schema_registry: credentials are required");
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
    job.send([second_version(&job).frame(&json!({"k": "key-2"}))]);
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

#[test]
fn an_unknown_id_is_not_waited_for_in_every_batch() {
    let job = Framed::new();
    let worker = job.inlay().start();
    job.send([br#"{"k":"key-1"}"#.to_vec()]);
    worker.wait_until("output", || job.outputs().len() == 1);
    let asked =
        || job.proxy.requests().iter().filter(|request| request.path.contains("/ids/")).count();
    let mut requests = Vec::new();
    for count in 1..=2 {
        let before = asked();
        job.send([b"\0\x7f\xff\0\x01".to_vec()]);
        worker.wait_until("a dead letter", || job.rejections().len() == count);
        requests.push(asked() - before);
    }
    worker.stop(SIGTERM).exits(0).never_says(WAITING);
    assert!(requests[0] == 6 && requests[1] <= 2, "{requests:?}");
    assert_eq!(job.rejections(), ["unknown_schema"; 2]);
    job.inlay().execute(&["check"], "").exits(0);
}

/// As Karapace denies access.
#[test]
fn a_denial_that_looks_like_a_missing_schema_is_lag() {
    let job = one_record();
    let worker = job.inlay().start();
    worker.wait_until("output", || job.outputs().len() == 1);
    job.proxy.intercept(|request, reply| match &*request.path {
        "/schemas/types" => reply,
        _ => Reply::json(404, json!({"error_code": 40403, "message": "Schema not found"})),
    });
    job.send([second_version(&job).frame(&json!({"k": "key-2"}))]);
    worker.wait_until("a warning", || worker.log().contains("let this user read"));
    job.proxy.heal();
    worker.wait_until("output", || job.outputs().len() == 2);
    assert_eq!(job.rejections(), [""; 0]);
}

#[test]
fn a_read_only_registry_is_lag() {
    let job = one_record();
    job.proxy.intercept(|request, reply| match &*request.method {
        "POST" => {
            Reply::json(422, json!({"error_code": 42205, "message": "It is in read-only mode"}))
        }
        _ => reply,
    });
    let worker = job.inlay().start();
    worker.wait_until("a warning", || worker.log().contains("read-only mode"));
    job.proxy.heal();
    worker.wait_until("output", || job.outputs().len() == 1);
}

#[test]
fn an_output_subject_with_data_rules_is_refused() {
    // The subject has them in its latest version, or from the registry's configuration.
    for has_version in [true, false] {
        let job = one_record();
        if has_version {
            job.registry.register_avro(&subject(&job.pipeline.output), &schema_with(&[]));
        }
        job.proxy.intercept(|request, reply| {
            let mut body: Value = serde_json::from_str(&reply.body).unwrap();
            if request.path.contains("output") && body.get("id").is_some() {
                body["ruleSet"] = json!({"domainRules": [{"type": "ENCRYPT"}]});
            }
            Reply::json(reply.status, body)
        });
        job.inlay().run_to_end().exits(2).says("would take clear text for protected");
        assert_eq!(job.pipeline.output_count(), 0);
    }
}

/// Confluent's registry names the context only in `subject`, and hides a soft-deleted version.
#[test]
fn a_reference_is_read_in_its_schema_s_context_even_if_it_was_deleted() {
    let job = Framed::new();
    job.proxy.intercept(|request, reply| {
        let schema = |name, ty: &str| record_of(name, &[("k", json!(ty))]).to_string();
        match &*percent_encoding::percent_decode_str(&request.path).decode_utf8_lossy() {
            path if path.starts_with("/schemas/ids/2000000000?subject=") => {
                let references = json!([{"name": "Row", "subject": "rows", "version": 1}]);
                let subject = ":.site:events-value";
                Reply::json(200, json!({"subject": subject, "schema": schema("Event", "Row"), "references": references}))
            }
            "/subjects/:.site:rows/versions/1?deleted=true" => Reply::json(200, json!({"schema": schema("Row", "string")})),
            "/subjects/rows/versions/1" => Reply::json(200, json!({"schema": schema("Row", "bytes")})),
            _ => reply,
        }
    });
    job.send([framed(2_000_000_000, b"\x0akey-1")]);
    job.inlay().set("lookups/0/coordinates", "/k/k => k").run_to_end().exits(0);
    assert_eq!(job.outputs(), [json!({"k": {"k": "key-1"}, "v": 1})]);
}

#[test]
fn a_key_from_a_long_serializer_is_never_waited_for() {
    let job = Framed::new();
    let keys = [7_i64, 1_709_251_200_000].map(i64::to_be_bytes);
    job.pipeline.send(keys.map(|key| Record::new("not JSON").with_key(key)));
    let inlay = job.inlay().set("lookups/0/coordinates", "kafkaKey() => k");
    inlay.run_to_end().exits(0).never_says(WAITING);
    assert_eq!(job.rejections().len(), 2);
    assert!(job.proxy.requests().iter().all(|request| !request.path.contains("/ids/0")));
}

#[test]
fn a_user_in_the_token_endpoint_s_url_adds_no_second_authorization() {
    let things = Things::new();
    let endpoint = Proxy::new(&things.search.url);
    let properties = json!({
        "security.protocol": "sasl_plaintext",
        "sasl.mechanism": "OAUTHBEARER",
        "sasl.oauthbearer.method": "oidc",
        "sasl.oauthbearer.token.endpoint.url": format!("http://other@{}/token", endpoint.address()),
        "sasl.oauthbearer.client.id": "me",
        "sasl.oauthbearer.client.secret": "hunter2",
    });
    let brokers = format!("127.0.0.1:{}", free_port());
    let kafka = json!({"brokers": brokers, "group": "g", "input": "a", "output": "b", "properties": properties});
    let worker = things.inlay().set("kafka", kafka).spawn(&["run"]);
    worker.wait_until("a request for a token", || !endpoint.requests().is_empty());
    assert_eq!(endpoint.requests()[0].header("authorization"), Some("Basic bWU6aHVudGVyMg=="));
}

/// The latest version alone takes what a transitive subject refuses.
#[test]
fn a_transitive_check_that_fails_is_asked_again() {
    let job = one_record();
    let answer_with = |transitive: Reply| {
        job.proxy.intercept(move |request, reply| {
            match request.path.strip_prefix("/compatibility/") {
                Some(path) if path.ends_with("/versions") => transitive.clone(),
                _ => reply,
            }
        });
    };
    let asked_latest = || {
        let paths = job.proxy.requests().into_iter().map(|request| request.path);
        paths
            .filter(|path| path.starts_with("/compatibility/") && path.ends_with("/latest"))
            .count()
    };
    answer_with(Reply::html(503));
    job.inlay().execute(&["check"], "").exits(1).says("503");
    let worker = job.inlay().start();
    for failure in [Reply::html(502), Reply::json(429, "{}"), Reply::html(200)] {
        answer_with(failure);
        let before = job.proxy.spoiled();
        worker.wait_until("two failures", || job.proxy.spoiled() > before + 1);
    }
    answer_with(Reply::json(200, json!({"is_compatible": false})));
    worker.finish().exits(2).says("it is incompatible");
    assert_eq!((asked_latest(), job.pipeline.output_count()), (0, 0));

    for status in [404, 405, 501] {
        answer_with(Reply::html(status));
        let before = asked_latest();
        job.inlay().execute(&["check"], "").exits(0);
        assert!(asked_latest() > before, "a registry that answers {status} lacks the address");
    }
}

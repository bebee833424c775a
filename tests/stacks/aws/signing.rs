//! Requests to the search cluster: each signature, and each way in which AWS refuses one.

use std::time::Duration;

use nix::sys::signal::Signal;
use serde_json::{Value, json};

use super::account::{Account, Faults, Keys};
use super::domain::Domain;
use super::{assert_keeps_secrets, assert_refused};
use crate::fixture::{KEYS, Pipeline, Things, enriched, k_mapped_as, lines, plain};
use crate::support::http::Reply;
use crate::support::inlay::Inlay;

const TEN_MINUTES: Duration = Duration::from_secs(600);

#[track_caller]
fn assert_enriches(inlay: &Inlay) {
    let finished = inlay.enrich(lines((0..KEYS).map(plain)));
    assert_keeps_secrets(finished).exits(0).prints(&lines((0..KEYS).map(enriched)));
}

#[test]
fn every_signature_is_the_one_that_botocore_computes() {
    let (things, account) = (Things::new(), Account::new());
    things.search.create("märz+april", k_mapped_as(json!({"type": "keyword"})));
    let index = format!("{},{}", things.search.name("thi*"), things.search.name("märz+april"));
    for (service, keys) in [("es", account.user()), ("aoss", account.session())] {
        let domain = Domain::behind(&things.proxy, &account, service);
        let inlay = account.with_keys(domain.aim(things.inlay()), &keys);
        let inlay = inlay.set("lookups/0/index", index.as_str());
        assert_enriches(&inlay);
        assert_enriches(&inlay.set("lookups/0/preload", json!({"max_size": "1MiB"})));
        let verdicts = domain.verdicts();
        assert!(!verdicts.is_empty());
        assert_eq!(verdicts, vec![Ok(keys.principal); verdicts.len()]);
    }
    let requests = things.proxy.requests();
    let has_all =
        |path: &str| ["-", "*", ",", "%C3%A4", "%2B"].iter().all(|sign| path.contains(sign));
    assert!(requests.iter().any(|request| has_all(request.path.split('?').next().unwrap())));
}

#[test]
fn a_host_header_for_a_tunnel_is_the_one_that_is_signed() {
    let (things, account) = (Things::new(), Account::new());
    let domain = Domain::behind(&things.proxy, &account, "es");
    let inlay = account.with_keys(domain.aim(things.inlay()), &account.user());
    assert_enriches(&inlay.set("elasticsearch/headers/Host", "search.example"));
    assert_eq!(things.proxy.requests()[0].header("host"), Some("search.example"));
}

#[test]
fn a_request_that_is_redirected_is_signed_again() {
    let (things, account) = (Things::new(), Account::new());
    let domain = Domain::behind(&things.proxy, &account, "es");
    let guard = domain.clone();
    things.proxy.intercept(move |request, reply| match request.path.strip_prefix("/old") {
        Some(path) => guard.answer(request, Reply::html(307).with_header("location", path)),
        None => guard.answer(request, reply),
    });
    let inlay = account.with_keys(domain.aim(things.inlay()), &account.user());
    assert_enriches(&inlay.set("elasticsearch/url", things.proxy.url() + "/old"));
    assert!(domain.verdicts().iter().all(Result::is_ok));
}

#[test]
fn each_refusal_names_its_cause_and_its_fix() {
    let (things, account) = (Things::new(), Account::new());
    let keys = account.session();
    let assert_says = |inlay: Inlay, key: &str, fix: &str| {
        let key = format!("elasticsearch.aws{key}");
        assert_refused(inlay.execute(&["check"], ""), &key, fix);
        assert_refused(inlay.enrich(plain(0)), &key, fix);
    };
    let domain = Domain::behind(&things.proxy, &account, "es");
    let with = |keys: &Keys| account.with_keys(domain.aim(things.inlay()), keys);
    let changed = |key: &str, value: Value| with(&keys).set(&format!("elasticsearch/{key}"), value);
    assert_says(changed("aws", Value::Null), "", "allows only signed requests");
    assert_says(changed("aws/region", json!("us-east-1")), ".region", "another region");
    assert_says(changed("aws/service", json!("aoss")), ".service", "write `es` for a domain");
    assert_says(with(&Keys { id: "UNKNOWN".into(), ..keys.clone() }), "", "access key id");
    assert_says(with(&Keys { secret: "hush".into(), ..keys.clone() }), "", "secret access key");
    let token = Some("hush\nhush".to_owned());
    assert_says(with(&Keys { token, ..keys.clone() }), "", "one line of text");

    for (service, permission) in [("aoss", "aoss:APIAccessAll"), ("es", "es:ESHttpPost")] {
        let domain = Domain::behind(&things.proxy, &account, service);
        let inlay = || account.with_keys(domain.aim(things.inlay()), &keys);
        account.set(Faults { lacks_permission: true, ..Faults::default() });
        assert_says(inlay(), "", permission);
        account.set(Faults { skew: TEN_MINUTES, ..Faults::default() });
        assert_says(inlay(), "", "clock is wrong");
    }
    account.set(Faults::default());
    account.expire_all();
    assert_says(with(&keys), "", "have expired");
}

#[test]
fn the_search_server_may_still_hide_its_settings() {
    let (things, account) = (Things::new(), Account::new());
    let domain = Domain::behind(&things.proxy, &account, "es");
    let guard = domain.clone();
    things.proxy.intercept(move |request, reply| {
        let hidden = Reply::json(403, json!({"error": {"type": "security_exception"}}));
        guard.answer(request, if request.path.contains("_settings") { hidden } else { reply })
    });
    assert_enriches(&account.with_keys(domain.aim(things.inlay()), &account.user()));
    assert!(things.proxy.spoiled() > 0);
}

#[test]
fn a_refusal_while_the_worker_runs_is_lag() {
    let (pipeline, account) = (Pipeline::new(1), Account::new());
    let domain = Domain::behind(&pipeline.things.proxy, &account, "es");
    let dead = pipeline.kafka.create("dead", 1);
    let inlay = account.with_web_identity(domain.aim(pipeline.inlay()));
    let worker = inlay.set("kafka/dead_letter", dead.name.as_str()).start();
    let none = Faults::default();
    let mut sent = 0;
    for (faults, complaint) in [
        (Faults { lacks_permission: true, ..none }, "allow this role es:ESHttpGet"),
        (Faults { skew: TEN_MINUTES, ..none }, "clock is wrong"),
        (Faults { roles_are_untrusted: true, ..none }, "STS refuses the role"),
        (Faults { sts_is_down: true, ..none }, "cannot get the credentials for elasticsearch.aws"),
    ] {
        account.set(faults);
        account.expire_all();
        pipeline.send_numbered(sent..sent + KEYS);
        worker.wait_until(complaint, || worker.log().contains(complaint));
        assert_eq!((pipeline.output_count(), worker.status_of("/healthz")), (sent, 200));
        account.set(none);
        sent += KEYS;
        pipeline.wait_for_outputs(&worker, sent);
    }
    assert_keeps_secrets(worker.stop(Signal::SIGTERM)).exits(0);
    pipeline.assert_each_delivered_once(sent);
    assert_eq!(pipeline.kafka.end_offsets(&dead), [0]);
}

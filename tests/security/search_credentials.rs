//! Passwords, API keys and tokens for the search server: given, refused, expired and rotated.

use base64::prelude::{BASE64_STANDARD, Engine};
use nix::sys::signal::Signal;
use serde_json::Value;

use crate::broker::BROKER;
use crate::fixture::plain;
use crate::gateway::{Gateway, basic};
use crate::outcome::{assert_enriches, assert_refused};
use crate::support::inlay::Inlay;

const SCHEMES: [&str; 3] = ["password", "api_key", "bearer_token"];

/// The header that a secret should become.
fn authorization(scheme: &str, secret: &str) -> String {
    match scheme {
        "password" => basic("worker", secret),
        "api_key" => format!("ApiKey {secret}"),
        _ => format!("Bearer {secret}"),
    }
}

/// `key` is a scheme, with or without `_file`.
fn with(inlay: Inlay, key: &str, value: &str) -> Inlay {
    let user = if key.starts_with("password") { "worker".into() } else { Value::Null };
    inlay.set("elasticsearch/username", user).set(&format!("elasticsearch/{key}"), value)
}

#[test]
fn each_kind_of_secret_is_sent_and_a_wrong_one_is_one_error() {
    let gateway = Gateway::new();
    for scheme in SCHEMES {
        gateway.accept_only(&authorization(scheme, "right"));
        assert_enriches(&with(gateway.inlay(), scheme, "right"));
        let finished = with(gateway.inlay(), scheme, "wrong").enrich(plain(0));
        assert_refused(finished, &format!("elasticsearch.{scheme}"), "credentials were refused");
    }
}

#[test]
fn a_server_that_wants_credentials_is_one_error() {
    let gateway = Gateway::new();
    gateway.accept_only("Bearer token");
    assert_refused(gateway.inlay().enrich(plain(0)), "elasticsearch", "set `username`");
}

#[test]
fn a_password_arrives_unchanged_from_the_environment_or_the_url() {
    let gateway = Gateway::new();
    gateway.accept_only(&basic("worker", "007"));
    let inlay = gateway.inlay().set("elasticsearch/username", "worker");
    assert_enriches(&inlay.env("INLAY__ELASTICSEARCH__PASSWORD", "007"));

    gateway.accept_only(&basic("worker", "p@ss/wörd"));
    let url = gateway.url().replace("://", "://worker:p%40ss%2Fw%C3%B6rd@");
    assert_enriches(&gateway.inlay().set("elasticsearch/url", url));
}

#[test]
fn an_api_key_given_as_id_and_key_is_encoded() {
    let gateway = Gateway::new();
    gateway.accept_only(&authorization("api_key", &BASE64_STANDARD.encode("id:key")));
    assert_enriches(&with(gateway.inlay(), "api_key", "id:key"));
}

#[test]
fn a_secret_file_may_have_a_line_ending_and_a_byte_order_mark() {
    let gateway = Gateway::new();
    for scheme in SCHEMES {
        gateway.accept_only(&authorization(scheme, "right"));
        for contents in ["right", "right\n", "\u{feff}right\r\n"] {
            let inlay = gateway.inlay().file("secret", contents);
            assert_enriches(&with(inlay, &format!("{scheme}_file"), "secret"));
        }
    }
}

#[test]
fn an_expired_secret_becomes_lag_until_its_file_is_rotated() {
    let gateway = Gateway::new();
    for scheme in SCHEMES {
        let (pipeline, key) = (BROKER.pipeline(), format!("{scheme}_file"));
        gateway.accept_only(&authorization(scheme, "first"));
        let inlay = with(gateway.aim(pipeline.inlay()), &key, "secret").file("secret", "first\n");
        let worker = inlay.start();
        worker.wait_until("a commit", || pipeline.committed() == 1);

        gateway.accept_only(&authorization(scheme, "second"));
        // As if caught in the middle of being rewritten.
        let inlay = inlay.file("secret", "");
        pipeline.send_numbered(1..10);
        let complaint = format!("elasticsearch.{key}: these credentials were refused");
        worker.wait_until("a complaint", || worker.log().contains(&complaint));
        worker.wait_until("lag", || worker.metric("inlay_consumer_lag", &[]) == 9.0);
        assert_eq!((pipeline.output_count(), worker.status_of("/healthz")), (1, 200));

        inlay.file("secret", "second\r\n");
        pipeline.wait_for_outputs(&worker, 10);
        worker.stop(Signal::SIGTERM).exits(0).says("the search cluster answers again");
        pipeline.assert_each_delivered_once(10);
    }
}

#[test]
fn a_file_rotated_before_its_secret_expires_causes_no_complaint() {
    let (gateway, pipeline) = (Gateway::new(), BROKER.pipeline());
    gateway.accept_only("Bearer first");
    let inlay = with(gateway.aim(pipeline.inlay()), "bearer_token_file", "secret");
    let inlay = inlay.file("secret", "first");
    let worker = inlay.start();
    pipeline.wait_for_outputs(&worker, 1);

    inlay.file("secret", "second");
    gateway.accept_only("Bearer second");
    pipeline.send_numbered(1..10);
    pipeline.wait_for_outputs(&worker, 10);
    worker.stop(Signal::SIGTERM).exits(0).never_says("were refused");
    pipeline.assert_each_delivered_once(10);
}

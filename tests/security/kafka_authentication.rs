//! Each way of proving who the worker is to a broker, and of getting it wrong.

use nix::sys::signal::Signal;
use openssl::ec::{EcGroup, EcKey};
use openssl::nid::Nid;
use openssl::rsa::Rsa;

use crate::broker::{BROKER, PASSWORD, PLAIN_USER};
use crate::outcome::{assert_delivers, assert_refused};
use crate::pki::{AUTHORITY, Identity, STRANGER};
use crate::support::inlay::Inlay;
use crate::support::server::free_port;

fn presenting(inlay: Inlay, identity: &Identity) -> Inlay {
    inlay
        .file("client.pem", identity.certificate_pem())
        .file("client.key", identity.encrypted_key_pem(PASSWORD))
        .set("kafka/properties/ssl.certificate.location", "client.pem")
        .set("kafka/properties/ssl.key.location", "client.key")
        .set("kafka/properties/ssl.key.password", PASSWORD)
}

#[track_caller]
fn assert_does_not_start(inlay: &Inlay, fix: &str) {
    assert_refused(inlay.run_to_end(), "kafka.properties", fix).never_says("Kafka client");
}

#[test]
fn a_broker_with_a_private_authority_is_trusted_through_its_file() {
    let pipeline = BROKER.pipeline();
    assert_delivers(&BROKER.over_tls(&pipeline), &pipeline);
}

#[test]
fn a_client_certificate_with_an_encrypted_key_names_the_user() {
    let pipeline = BROKER.pipeline_for("CN=worker");
    let inlay = presenting(BROKER.over_mutual_tls(&pipeline), &AUTHORITY.client("worker"));
    assert_delivers(&inlay, &pipeline);
}

#[test]
fn sasl_plain_takes_its_password_from_the_environment_over_the_file() {
    let pipeline = BROKER.pipeline_for(PLAIN_USER);
    let inlay = BROKER
        .with_password(&pipeline, "PLAIN", PLAIN_USER)
        .set("kafka/properties/sasl.password", "placeholder")
        .env("INLAY__KAFKA__PROPERTIES__SASL_PASSWORD", PASSWORD);
    assert_delivers(&inlay, &pipeline);
}

#[test]
fn scram_works_with_either_hash() {
    for (mechanism, user) in [("SCRAM-SHA-256", "scram-256"), ("SCRAM-SHA-512", "scram-512")] {
        BROKER.set_password(user, mechanism, PASSWORD);
        let pipeline = BROKER.pipeline_for(user);
        assert_delivers(&BROKER.with_password(&pipeline, mechanism, user), &pipeline);
    }
}

#[test]
fn oidc_tokens_are_fetched_and_then_renewed_while_the_worker_runs() {
    let (provider, client) = (&BROKER.identity_provider, "short-lived");
    provider.register(client, PASSWORD, 5);
    let pipeline = BROKER.pipeline_for(client);
    let worker = BROKER.with_oidc(&pipeline, client).start();
    pipeline.wait_for_outputs(&worker, 1);

    // Once the consumer and the producer have each renewed twice, the first tokens have expired.
    let issued = || provider.tokens_issued_to(client).len();
    let at_first = issued();
    worker.wait_until("new tokens", || issued() >= at_first + 4);
    pipeline.send_numbered(1..2);
    pipeline.wait_for_outputs(&worker, 2);
    worker.stop(Signal::SIGTERM).exits(0);
    pipeline.assert_each_delivered_once(2);
}

#[test]
fn a_signed_assertion_gets_a_token_that_goes_with_its_extensions() {
    let curve = EcGroup::from_curve_name(Nid::X9_62_PRIME256V1).unwrap();
    for (algorithm, pem) in [
        ("RS256", Rsa::generate(2048).unwrap().private_key_to_pem().unwrap()),
        ("ES256", EcKey::generate(&curve).unwrap().private_key_to_pem().unwrap()),
    ] {
        BROKER.identity_provider.register(algorithm, str::from_utf8(&pem).unwrap(), 3600);
        let pipeline = BROKER.pipeline_for(algorithm);
        let mut inlay = BROKER.with_oidc(&pipeline, "unused").file("key.pem", pem);
        for (name, value) in [
            ("grant.type", "urn:ietf:params:oauth:grant-type:jwt-bearer"),
            ("assertion.algorithm", algorithm),
            ("assertion.private.key.file", "key.pem"),
            ("assertion.claim.sub", algorithm),
            ("extensions", "logicalCluster=main,pool=first"),
        ] {
            inlay = inlay.set(&format!("kafka/properties/sasl.oauthbearer.{name}"), value);
        }
        assert_delivers(&inlay, &pipeline);
    }
}

#[test]
fn a_wrong_password_is_one_error() {
    BROKER.set_password("forgetful", "SCRAM-SHA-512", PASSWORD);
    let pipeline = BROKER.pipeline_for("forgetful");
    for (mechanism, user) in [("PLAIN", PLAIN_USER), ("SCRAM-SHA-512", "forgetful")] {
        let inlay = BROKER.with_password(&pipeline, mechanism, user);
        assert_does_not_start(&inlay.set("kafka/properties/sasl.password", "no"), "sasl.password");
    }
}

#[test]
fn a_wrong_password_of_the_producer_alone_is_found_at_start() {
    let pipeline = BROKER.pipeline_for(PLAIN_USER);
    let inlay = BROKER.with_password(&pipeline, "PLAIN", PLAIN_USER);
    let finished = inlay.set("kafka/producer/sasl.password", "no").run_to_end();
    assert_refused(finished, "kafka.producer", "sasl.password");
}

#[test]
fn a_wrong_oidc_secret_is_one_error() {
    let pipeline = BROKER.pipeline();
    let inlay = BROKER.with_oidc(&pipeline, "unregistered");
    assert_does_not_start(&inlay, "sasl.oauthbearer.client.secret");
}

#[test]
fn a_token_endpoint_that_is_down_is_waited_for() {
    let pipeline = BROKER.pipeline();
    let endpoint = format!("http://127.0.0.1:{}/token", free_port());
    let worker = BROKER
        .with_oidc(&pipeline, "patient")
        .set("kafka/properties/sasl.oauthbearer.token.endpoint.url", endpoint)
        .spawn(&["run"]);
    worker.wait_until("a log line", || worker.log().contains("waiting for Kafka"));
    assert!(worker.log().contains("token"), "the log does not say what is awaited");
}

#[test]
fn an_untrusted_broker_is_one_error() {
    let pipeline = BROKER.pipeline();
    let inlay = BROKER.over_tls(&pipeline).file("ca.pem", STRANGER.certificate_pem());
    assert_does_not_start(&inlay, "name the authority that signed it in ssl.ca.location");
}

#[test]
fn a_missing_or_untrusted_client_certificate_is_one_error() {
    let pipeline = BROKER.pipeline();
    let without = || BROKER.over_mutual_tls(&pipeline);
    for inlay in [without(), presenting(without(), &STRANGER.client("worker"))] {
        assert_does_not_start(&inlay, "check ssl.certificate.location and ssl.key.location");
    }
}

#[test]
fn a_certificate_file_or_passphrase_that_does_not_work_is_one_error() {
    let pipeline = BROKER.pipeline();
    for (property, named) in
        [("ssl.ca.location", "ssl.ca.location"), ("ssl.key.password", "ssl.key.location")]
    {
        let inlay = presenting(BROKER.over_mutual_tls(&pipeline), &AUTHORITY.client("worker"));
        assert_does_not_start(&inlay.set(&format!("kafka/properties/{property}"), "wrong"), named);
    }
}

#[test]
fn check_points_at_the_protocol_when_the_listener_speaks_another() {
    let pipeline = BROKER.pipeline();
    let inlay = BROKER.over_tls(&pipeline).set("kafka/properties/security.protocol", "plaintext");
    inlay.execute(&["check"], "").exits(1).says("security.protocol");
}

//! No secret is printed: not by the chattiest run, and not by an error about a mistake.

use base64::prelude::{BASE64_STANDARD, Engine};
use nix::sys::signal::Signal;
use serde_json::json;

use crate::broker::{BROKER, PASSWORD as SECRET, PLAIN_USER};
use crate::fixture::{Pipeline, plain};
use crate::gateway::{Gateway, basic};
use crate::pki::AUTHORITY;
use crate::support::inlay::Inlay;
use crate::support::process::Finished;

/// The secret, and what any base64 text that holds it has in common, wherever in it it starts.
fn spellings(secret: &str) -> impl Iterator<Item = String> {
    let encoded = |skip| {
        let rest = &secret.as_bytes()[skip..];
        BASE64_STANDARD.encode(&rest[..rest.len() / 3 * 3])
    };
    (0..3).map(encoded).chain([secret.to_owned()])
}

#[track_caller]
fn assert_hidden(secret: &str, printed: &str) {
    for spelling in spellings(secret) {
        assert_eq!(printed.lines().find(|line| line.contains(&spelling)), None, "a secret shows");
    }
}

fn all_printed(finished: &Finished) -> String {
    format!("{}\n{}\n", finished.stdout, finished.stderr)
}

fn chatty(inlay: Inlay) -> Inlay {
    inlay.set("log/level", "trace").set("kafka/properties/debug", "all").env("RUST_LOG", "trace")
}

/// All that `check`, `explain` and a worker print and serve, when all goes well.
fn printed_at_work(inlay: Inlay, pipeline: &Pipeline) -> String {
    let inlay = chatty(inlay);
    let worker = inlay.start();
    pipeline.wait_for_outputs(&worker, 1);
    let metrics = worker.metrics();
    let runs = [
        worker.stop(Signal::SIGTERM).says("Kafka client"),
        inlay.execute(&["check"], ""),
        inlay.execute(&["explain"], plain(0)),
    ];
    metrics + &runs.map(|run| all_printed(&run.exits(0))).concat()
}

#[test]
fn passwords_and_headers_stay_out_of_the_chattiest_run() {
    let (gateway, pipeline) = (Gateway::new(), BROKER.pipeline_for(PLAIN_USER));
    gateway.accept_only(&basic("worker", SECRET));
    let inlay = gateway
        .aim(BROKER.with_password(&pipeline, "PLAIN", PLAIN_USER))
        .set("elasticsearch/url", gateway.url().replace("://", &format!("://worker:{SECRET}@")))
        .set("elasticsearch/headers/X-Gateway", SECRET);
    assert_hidden(SECRET, &printed_at_work(inlay, &pipeline));
}

#[test]
fn oidc_secrets_and_tokens_stay_out_of_the_chattiest_run() {
    let (provider, client) = (&BROKER.identity_provider, "discreet");
    provider.register(client, SECRET, 3600);
    let pipeline = BROKER.pipeline_for(client);
    let printed = printed_at_work(BROKER.with_oidc(&pipeline, client), &pipeline);
    assert_hidden(SECRET, &printed);
    for token in provider.tokens_issued_to(client) {
        // A log line may be cut short, so the start of the signature is enough to count.
        assert_hidden(&token.rsplit('.').next().unwrap()[..20], &printed);
    }
}

#[test]
fn a_private_key_and_a_scram_password_stay_out_of_the_chattiest_run() {
    BROKER.set_password("keyholder", "SCRAM-SHA-512", SECRET);
    let (pipeline, identity) = (BROKER.pipeline_for("keyholder"), AUTHORITY.client("keyholder"));
    let key = identity.key_pem();
    let inlay = BROKER
        .with_password(&pipeline, "SCRAM-SHA-512", "keyholder")
        .set("kafka/properties/ssl.certificate.pem", identity.certificate_pem())
        .set("kafka/properties/ssl.key.pem", key.as_str())
        .set("log/format", "json");
    let printed = printed_at_work(inlay, &pipeline);
    assert_hidden(SECRET, &printed);
    assert_hidden(key.lines().nth(1).unwrap(), &printed);
}

#[test]
fn refused_secrets_are_not_repeated() {
    let (gateway, pipeline) = (Gateway::new(), BROKER.pipeline());
    gateway.accept_only("nothing");
    let oidc = BROKER.with_oidc(&pipeline, "unknown");
    let plain = BROKER.with_password(&pipeline, "PLAIN", "unknown");
    for (inlay, scheme) in [(oidc, "api_key"), (plain, "bearer_token")] {
        let inlay = chatty(gateway.aim(inlay)).set(&format!("elasticsearch/{scheme}"), SECRET);
        let finished = inlay.execute(&["check"], "").exits(2).says("error: kafka.properties");
        assert_hidden(SECRET, &all_printed(&finished.says("(401)")));
    }
}

/// Each is a whole configuration, in which `SECRET` stands for one.
const MISTAKES: &[&str] = &[
    "elasticsearch: {pasword: SECRET}",
    "elasticsearch: {password: [SECRET]}",
    "elasticsearch: {password: {SECRET}}",
    "elasticsearch: {password: 'SECRET}",
    "elasticsearch: {password: *SECRET}",
    "elasticsearch: {password: !SECRET!x }",
    "elasticsearch: {password: SECRET, password: SECRET}",
    "elasticsearch: {password:SECRET timeout: 1s}",
    "elasticsearch: {api_key: \"SECRET\\nSECRET\"}",
    "elasticsearch: {api_key_file: SECRET}",
    "elasticsearch: {url: 'https://127.0.0.1', cert_file: client.pem, key_file: SECRET}",
    "elasticsearch: {url: 'https://127.0.0.1', ca_file: \"-----BEGIN\\nSECRET\"}",
    "elasticsearch: {cloud_id: 'id:SECRET'}",
    "elasticsearch: {url: 'worker:SECRET@127.0.0.1'}",
    "elasticsearch: {url: 'https://worker:SECRET'}",
    "elasticsearch: {url: 'https://worker:1/SECRET@127.0.0.1'}",
    "elasticsearch: {url: 'https://worker:a,SECRET,b@127.0.0.1'}",
    "elasticsearch: {url: 'https://127.0.0.1/?api_key=SECRET'}",
    "elasticsearch: {headers: 'Authorization: Bearer SECRET'}",
    "elasticsearch: {headers: {Authorization:Bearer SECRET}}",
    "elasticsearch: {headers: {'Authorization: Bearer SECRET': ''}}",
    "elasticsearch: {headers: {X-Key: \"SECRET\\nSECRET\"}}",
    "elasticsearch: password=SECRET",
    "password=SECRET",
    "{password=SECRET}",
    "kafka: {TOPICS, brokers: 'worker:SECRET@127.0.0.1:9092'}",
    "kafka: {TOPICS, brokers: b, sasl.password: SECRET}",
    "kafka: {TOPICS, brokers: b, properties: {sasl.oauthbearer.token.endpoint.url: 'http://a:SECRET@b'}}",
    "kafka: {TOPICS, brokers: b, properties: sasl.password=SECRET}",
    "kafka: {TOPICS, brokers: b, properties: {sasl.password=SECRET}}",
    "kafka: {TOPICS, brokers: b, properties: {sasl.password=SECRET debug: all}}",
    "kafka: {TOPICS, brokers: b, properties: {sasl.pasword: SECRET}}",
    "kafka: {TOPICS, brokers: b, properties: {sasl: {password: SECRET}}}",
    "kafka: {TOPICS, brokers: b, properties: {sasl.jaas.config: 'password=\"SECRET\";'}}",
];

#[test]
fn a_mistyped_configuration_does_not_show_its_secret() {
    let inlay = || Inlay::new(json!({})).file("client.pem", AUTHORITY.certificate_pem());
    let shows_secret = |mistake: &&&str| {
        let yaml = mistake.replace("TOPICS", "group: g, input: i, output: o");
        let inlay = inlay().file("mistake.yaml", yaml.replace("SECRET", SECRET));
        let finished = inlay.execute(&["check", "--offline", "-c", "mistake.yaml"], "").exits(2);
        all_printed(&finished).contains(SECRET)
    };
    assert_eq!(MISTAKES.iter().filter(shows_secret).collect::<Vec<_>>(), [""; 0].each_ref());
}

#[test]
fn a_key_pasted_in_place_of_its_path_is_not_shown() {
    let (pipeline, identity) = (BROKER.pipeline(), AUTHORITY.client("worker"));
    let key = identity.key_pem();
    let inlay = BROKER.over_tls(&pipeline).set("kafka/properties/ssl.key.location", key.as_str());
    let finished = chatty(inlay).execute(&["check"], "").exits(2).says("ssl.key.location");
    assert_hidden(key.lines().nth(1).unwrap(), &all_printed(&finished));
}

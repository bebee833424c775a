//! The configuration file, its overrides, and what is refused at start.

use std::fs;

use base64::prelude::{BASE64_STANDARD, Engine};
use openssl::asn1::Asn1Time;
use openssl::ec::{EcGroup, EcKey};
use openssl::error::ErrorStack;
use openssl::hash::MessageDigest;
use openssl::nid::Nid;
use openssl::pkey::{PKey, Private};
use openssl::x509::{X509, X509Name};
use serde_json::{Map, Value, json};

use crate::fixture::{Pipeline, Things, enriched, lines, plain};
use crate::support::inlay::Inlay;

#[test]
fn the_config_flag_names_another_file() {
    let things = Things::new();
    let other = json!({
        "elasticsearch": {"url": things.proxy.url()},
        "lookups": {"name": "other", "index": things.search.name("things"), "coordinates": "/k => k", "copy": "$.v => /w"},
    });
    let inlay = things.inlay().file("other.yaml", other.to_string());
    for flag in ["-c", "--config"] {
        inlay
            .execute(&["enrich", flag, "other.yaml"], r#"{"k":"key-1"}"#)
            .exits(0)
            .prints(&lines([r#"{"k":"key-1","w":1}"#]));
    }
}

#[test]
fn a_file_that_is_missing_or_not_yaml_is_named() {
    let things = Things::new();
    let inlay = things.inlay().file("broken.yaml", "lookups: [");
    for name in ["absent.yaml", "broken.yaml"] {
        inlay.execute(&["enrich", "-c", name], "").exits(2).says(name);
    }
}

#[test]
fn an_unknown_key_is_named_with_the_one_that_was_meant() {
    let things = Things::new();
    for (path, misspelt, meant) in [
        ("", "limts", "limits"),
        ("batch/", "lingr", "linger"),
        ("lookups/0/", "on_mis", "on_miss"),
    ] {
        things
            .inlay()
            .set(&format!("{path}{misspelt}"), "1")
            .enrich("")
            .exits(2)
            .says(misspelt)
            .says(meant);
    }
}

#[test]
fn a_bad_value_is_named_with_its_key() {
    let things = Things::new();
    for (path, key, value) in [
        ("batch/linger", "batch.linger", "a while"),
        ("limits/in_flight", "limits.in_flight", "plenty"),
        ("log/format", "log.format", "xml"),
        ("lookups/0/on_miss", "on_miss", "shrug"),
        ("lookups/0/coordinates", "coordinates", "/k -> k"),
    ] {
        things.inlay().set(path, value).enrich("").exits(2).says(key).says(value);
    }
}

#[test]
fn two_lookups_may_not_share_a_name() {
    let things = Things::new();
    let lookup =
        json!({"name": "twin", "index": things.search.name("things"), "coordinates": "/k => k"});
    things.inlay().set("lookups", [lookup.clone(), lookup]).enrich("").exits(2).says("twin");
}

#[test]
fn a_password_from_the_environment_stays_text_and_is_never_printed() {
    let things = Things::new();
    for password in ["007", "correct horse"] {
        let encoded = BASE64_STANDARD.encode(format!("reader:{password}"));
        things
            .inlay()
            .set("elasticsearch/username", "reader")
            .set("elasticsearch/password", "from the file")
            .set("log/level", "trace")
            .env("INLAY__ELASTICSEARCH__PASSWORD", password)
            .enrich(plain(1))
            .exits(0)
            .never_says(&encoded)
            .never_says("correct horse");

        let request = things.proxy.requests().pop().unwrap();
        assert_eq!(request.header("authorization"), Some(&*format!("Basic {encoded}")));
    }
}

#[test]
fn numbers_and_switches_can_come_from_the_environment() {
    let things = Things::new();
    things
        .inlay()
        .env("INLAY__BATCH__MAX_RECORDS", "1")
        .env("INLAY__ELASTICSEARCH__FOLD", "false")
        // Kubernetes sets this for a service called inlay; it is not ours.
        .env("INLAY_PORT", "not a setting")
        .enrich(lines([0, 1, 2].map(plain)))
        .exits(0)
        .prints(&lines([0, 1, 2].map(enriched)));
    assert!(things.proxy.requests().iter().all(|request| request.items().len() <= 1));
}

#[test]
fn a_kafka_property_from_the_environment_replaces_the_one_in_the_file() {
    let pipeline = Pipeline::new(1);
    let inlay = pipeline.inlay().set("kafka/producer/compression.type", "nonsense");
    inlay.run_to_end().exits(2).says("compression");
    inlay.env("INLAY__KAFKA__PRODUCER__COMPRESSION_TYPE", "gzip").run_to_end().exits(0);
}

#[test]
fn a_kafka_property_that_would_lose_records_is_refused_under_any_name() {
    let pipeline = Pipeline::new(1);
    for (map, property, value) in [
        ("producer", "acks", "1"),
        ("producer", "request.required.acks", "0"),
        ("producer", "enable.idempotence", "false"),
        ("producer", "message.send.max.retries", "3"),
        ("consumer", "enable.auto.offset.store", "true"),
        ("properties", "acks", "0"),
    ] {
        pipeline
            .inlay()
            .set(&format!("kafka/{map}/{property}"), value)
            .run_to_end()
            .exits(2)
            .says(property);
    }
    let inlay = pipeline.inlay().env("INLAY__KAFKA__PROPERTIES__REQUEST_REQUIRED_ACKS", "0");
    inlay.run_to_end().exits(2).says("request.required.acks");
}

#[test]
fn an_input_topic_may_not_be_written_to() {
    let pipeline = Pipeline::new(1);
    for key in ["output", "dead_letter", "unmatched"] {
        let inlay = pipeline.inlay().set(&format!("kafka/{key}"), &*pipeline.input.name);
        inlay.run_to_end().exits(2).says(&format!("kafka.{key}")).says(&pipeline.input.name);
    }
}

#[test]
fn a_missing_topic_is_named_with_its_key() {
    let pipeline = Pipeline::new(1);
    for key in ["input", "output", "dead_letter", "unmatched"] {
        let absent = pipeline.kafka.name(&format!("absent-{key}"));
        let inlay = pipeline.inlay().set(&format!("kafka/{key}"), &*absent);
        inlay.run_to_end().exits(2).says(&format!("kafka.{key}")).says(&absent);
    }
}

#[test]
fn a_missing_index_or_field_is_named_with_its_key() {
    let pipeline = Pipeline::new(1);
    let absent = pipeline.things.search.name("absent");
    for (key, value, named) in
        [("index", &*absent, &*absent), ("coordinates", "/k => nowhere", "nowhere")]
    {
        let inlay = pipeline.inlay().set(&format!("lookups/0/{key}"), value);
        inlay.enrich("").exits(2).says(key).says(named);
        inlay.run_to_end().exits(2).says(key).says(named);
    }
}

#[test]
fn the_worker_names_the_kafka_settings_that_it_lacks() {
    let pipeline = Pipeline::new(1);
    pipeline.things.inlay().run_to_end().exits(2).says("kafka");
    pipeline
        .inlay()
        .set("lookups/0/on_miss", "unmatched")
        .run_to_end()
        .exits(2)
        .says("kafka.unmatched");
}

/// An example has only its own sections, and takes the others from the page's first example.
#[test]
fn every_example_of_the_reference_is_accepted_without_a_warning() {
    let blocks = include_str!("../../docs/configuration.md").split("```yaml\n").skip(1);
    let blocks = blocks.map(|rest| rest.split_once("```").unwrap().0);
    let examples = Vec::from_iter(blocks.flat_map(|block| block.split("---\n")));
    let sections = |yaml| serde_yaml_ng::from_str::<Map<String, Value>>(yaml).unwrap();

    let key = EcKey::generate(&EcGroup::from_curve_name(Nid::X9_62_PRIME256V1).unwrap()).unwrap();
    let key = PKey::from_ec_key(key).unwrap();
    let certificate = self_signed(&key).unwrap();
    let inlay = Inlay::new(json!({}))
        .file("ca.pem", &certificate)
        .file("client.pem", &certificate)
        .file("client-key.pem", key.private_key_to_pem_pkcs8().unwrap())
        .file("password.txt", "made-up")
        .file("api-key.txt", "made:up")
        .file("token.txt", "made-up")
        .file("order.proto", r#"syntax = "proto3"; package shop; message Order { string id = 1; }"#)
        .file("order.avsc", r#"{"type":"record","name":"Order","fields":[]}"#)
        .file("enriched.avsc", r#"{"type":"record","name":"Order","fields":[]}"#);
    let directory = tempfile::tempdir().unwrap();
    fs::create_dir(directory.path().join("protos")).unwrap();
    let path = directory.path().join("example.yaml");

    for example in &examples {
        let mut config = sections(examples[0]);
        config.extend(sections(example));
        fs::write(&path, Value::from(config).to_string()).unwrap();
        let checked = inlay.execute(&["check", "--offline", "-c", path.to_str().unwrap()], "");
        assert!(checked.stdout.contains(": 0 errors, 0 warnings"), "{example}{}", checked.stderr);
    }
}

fn self_signed(key: &PKey<Private>) -> Result<Vec<u8>, ErrorStack> {
    let mut name = X509Name::builder()?;
    name.append_entry_by_nid(Nid::COMMONNAME, "inlay")?;
    let name = name.build();
    let mut draft = X509::builder()?;
    draft.set_subject_name(&name)?;
    draft.set_issuer_name(&name)?;
    draft.set_not_before(&*Asn1Time::from_unix(0)?)?;
    draft.set_not_after(&*Asn1Time::days_from_now(1)?)?;
    draft.set_pubkey(key)?;
    draft.sign(key, MessageDigest::sha256())?;
    draft.build().to_pem()
}

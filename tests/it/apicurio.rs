//! Apicurio's own framings, beyond what `tests/stacks` has its serializers write.

use apache_avro::Schema;
use serde_json::{Value, json};

use crate::framed::{Framed, schema_with, subject};
use crate::support::http::{self, Reply};
use crate::support::inlay::Inlay;
use crate::support::proxy::Proxy;
use crate::support::record::Record;
use crate::support::registry::{API, read_avro, record_of, write_avro};
use crate::support::wait_for;

pub const GLOBAL_ID: &str = "apicurio.value.globalId";
const SETTING: &str = "set `schema_registry.framing: apicurio`";

fn server(job: &Framed) -> &str {
    job.registry.url.strip_suffix(API).expect("these tests need Apicurio")
}

pub fn inlay(job: &Framed) -> Inlay {
    let registry = json!({"url": job.registry.url, "framing": "apicurio"});
    job.inlay().set("schema_registry", registry)
}

/// Gives its global id.
fn create(job: &Framed, group: &str, artifact: &str, schema: &Value, references: Value) -> [u8; 8] {
    let url = format!(
        "{}/apis/registry/v2/groups/{group}/artifacts?ifExists=RETURN_OR_UPDATE",
        server(job)
    );
    let body = json!({"content": schema.to_string(), "references": references});
    // It fails one of two writes that race.
    wait_for("the artifact", || {
        let request = (http::client().post(&url))
            .header("X-Registry-ArtifactId", artifact)
            .header("X-Registry-ArtifactType", "AVRO")
            .header("Content-Type", "application/create.extended+json");
        let reply: Value = request.body(body.to_string()).send().unwrap().json().unwrap();
        reply["globalId"].as_u64().map(u64::to_be_bytes)
    })
}

/// Gives the global id, and the bytes of a record whose `k` is `key-1`.
pub fn input_version(job: &Framed) -> ([u8; 8], Vec<u8>) {
    let schema = schema_with(&[]);
    let id = create(job, "default", &subject(&job.pipeline.input), &schema, json!([]));
    (id, write_avro(&Schema::parse(schema).unwrap(), &json!({"k": "key-1"})))
}

fn read(job: &Framed, id: &[u8], bytes: &[u8]) -> Value {
    let id = u64::from_be_bytes(id.try_into().unwrap());
    let url = format!("{}/apis/registry/v2/ids/globalIds/{id}", server(job));
    let text = http::client().get(url).send().unwrap().text().unwrap();
    read_avro(&Schema::parse_str(&text).unwrap(), bytes)
}

fn read_prefixed(job: &Framed, record: &Record) -> Value {
    let value = record.value.as_ref().unwrap();
    assert_eq!(value[0], 0);
    read(job, &value[1..9], &value[9..])
}

pub fn prefixed(id: [u8; 8], bytes: &[u8]) -> Record {
    Record::new([&[0], &id[..], bytes].concat())
}

fn messages(job: &Framed) -> Vec<String> {
    let message = |letter: &Record| letter.header("inlay.error.message").unwrap().to_owned();
    job.dead_letters().iter().map(message).collect()
}

#[test]
fn without_the_setting_each_framing_is_named() {
    let job = Framed::new();
    let (id, bytes) = input_version(&job);
    job.pipeline.send([prefixed(id, &bytes), Record::new(bytes).with_header(GLOBAL_ID, Some(&id))]);
    job.inlay().execute(&["check"], "").exits(2).says(SETTING);
    job.inlay().run_to_end().exits(0);
    let again = job.inlay().set("kafka/group", job.pipeline.kafka.name("again"));
    again.set("schema_registry", Value::Null).run_to_end().exits(0);

    let messages = messages(&job);
    assert_eq!((messages.len(), job.pipeline.output_count()), (4, 0));
    for (message, sign) in messages.iter().zip(["8 bytes", GLOBAL_ID].repeat(2)) {
        assert!(message.contains(sign) && message.contains("framing: apicurio"), "{message}");
    }
    let native = format!("{}/apis/registry/v2", server(&job));
    let mistaken = inlay(&job).set("schema_registry/url", native);
    mistaken.execute(&["check", "--offline"], "").exits(2).says("has to end in /apis/ccompat/v6");
}

#[test]
fn no_header_outlives_the_value_or_the_key_that_it_describes() {
    let job = Framed::new();
    let (id, bytes) = input_version(&job);
    let record = Record::new(bytes.clone())
        .with_key(bytes)
        .with_header("apicurio.key.globalId", Some(&id))
        .with_header(GLOBAL_ID, Some(&id))
        .with_header("apicurio.value.artifactId", Some(b"the input's"))
        .with_header("apicurio.value.encoding", Some(b"BINARY"))
        .with_header("apicurio.value.msgType", Some(b"shop.Event"))
        .with_header("other", None);
    job.pipeline.send([record]);
    let own = job.pipeline.kafka.name("own");
    job.registry.register_avro(&own, &schema_with(&[("v", json!("long"))]));
    let formats = [json!("same"), json!("json"), json!({"subject": own})];
    for (position, format) in formats.into_iter().enumerate() {
        let key = if position == 0 { Value::Null } else { json!("/k") };
        inlay(&job)
            .set("kafka/group", job.pipeline.kafka.name(&format!("group-{position}")))
            .set("lookups/0/coordinates", "kafkaKey('/k') => k")
            .set("output", json!({"format": format, "key": key}))
            .run_to_end()
            .exits(0);
    }

    let [same, plain, fixed] = &job.pipeline.outputs()[..] else { panic!("{:?}", messages(&job)) };
    let names = same.headers.iter().map(|(name, _)| str::from_utf8(name).unwrap());
    let kept = ["apicurio.key.globalId", "apicurio.value.msgType", "other"];
    assert_eq!(
        Vec::from_iter(names),
        [&kept[..], &[GLOBAL_ID, "apicurio.value.encoding"]].concat()
    );
    let expected = json!({"k": "key-1", "v": 1});
    let new_id = same.headers[3].1.as_ref().unwrap();
    assert_eq!(read(&job, new_id, same.value.as_ref().unwrap()), expected);
    assert_eq!(plain.text(), expected.to_string());
    assert_eq!(read_prefixed(&job, fixed), expected);
    for record in [plain, fixed] {
        assert_eq!(record.headers, [(b"other".to_vec(), None)]);
    }
}

#[test]
fn an_artifact_and_its_references_may_be_in_any_group() {
    let job = Framed::new();
    let group = job.pipeline.kafka.name("team");
    let row = record_of("Row", &[("k", json!("string"))]);
    create(&job, &group, "row", &row, json!([]));
    let mut event = record_of("Event", &[("row", json!("Row"))]);
    // Apicurio would give an earlier run's references for the same text.
    event["doc"] = json!(group);
    let reference = json!([{"name": "Row", "groupId": group, "artifactId": "row", "version": "1"}]);
    for (group, artifact) in [(&*group, "event"), ("default", &subject(&job.pipeline.input))] {
        let id = create(&job, group, artifact, &event, reference.clone());
        job.pipeline.send([prefixed(id, b"\x0akey-1")]);
    }
    inlay(&job).set("lookups/0/coordinates", "/row/k => k").run_to_end().exits(0);
    let outputs = job.pipeline.outputs();
    let read = Vec::from_iter(outputs.iter().map(|record| read_prefixed(&job, record)));
    assert_eq!(read, vec![json!({"row": {"k": "key-1"}, "v": 1}); 2]);
}

#[test]
fn a_failing_api_is_lag_and_only_a_bad_record_is_rejected() {
    let job = Framed::new();
    let (id, bytes) = input_version(&job);
    let by_header = |id: &[u8]| Record::new(bytes.clone()).with_header(GLOBAL_ID, Some(id));
    job.pipeline.send([
        prefixed(id, &bytes),
        prefixed(id, b"\x0acut"),
        by_header(&0x7fff_0000_u64.to_be_bytes()),
        by_header(b"short"),
        by_header(&id).with_header("apicurio.value.encoding", Some(b"JSON")),
    ]);
    let proxy = Proxy::new(server(&job));
    let fail = |ending: String, page: Reply| {
        proxy.intercept(
            move |request, reply| {
                if request.path.ends_with(&ending) { page.clone() } else { reply }
            },
        );
    };
    let content = format!("/globalIds/{}", u64::from_be_bytes(id));
    fail(content.clone(), Reply::html(503));
    let worker = inlay(&job).set("schema_registry/url", proxy.url() + API).start();
    for (ending, status) in [(&*content, 200), (&*content, 404), ("/meta", 503)] {
        fail(ending.to_owned(), Reply::html(status));
        let before = proxy.spoiled();
        worker.wait_until("two failures", || proxy.spoiled() > before + 1);
    }
    assert_eq!((job.pipeline.output_count(), job.rejections().len()), (0, 0));
    proxy.heal();
    worker
        .wait_until("the end", || job.rejections().len() == 4 && job.pipeline.output_count() == 1);

    assert_eq!(read_prefixed(&job, &job.pipeline.outputs()[0]), json!({"k": "key-1", "v": 1}));
    let kinds = ["invalid_record", "unknown_schema", "invalid_record", "invalid_record"];
    assert_eq!(job.rejections(), kinds);
    assert!(messages(&job)[3].contains("Avro's JSON encoding"));
}

#[test]
fn init_asks_for_the_framing_and_prints_it() {
    let job = Framed::new();
    let (id, bytes) = input_version(&job);
    job.pipeline.send([Record::new(bytes).with_header(GLOBAL_ID, Some(&id))]);
    let init = |more: &[&str]| job.pipeline.init(more);
    init(&[]).exits(1).says("--framing apicurio");
    init(&["--registry", &job.registry.url]).exits(2).says(SETTING);
    let printed = init(&["--registry", &job.registry.url, "--framing", "apicurio"]).exits(0);
    let mine = Inlay::new(json!({})).file("mine.yaml", &printed.stdout);
    let explained = mine.execute(&["explain", "-c", "mine.yaml", "--last"], "").exits(0);
    assert!(explained.stdout.contains("outcome  hit"), "{}", explained.stdout);
}

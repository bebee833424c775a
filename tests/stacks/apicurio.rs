//! Apicurio's own serializers write the input, and its deserializers judge the output.

use std::io::{Seek, Write};
use std::process::Command;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Map, Value, json};

use crate::fixture::{lines, parse};
use crate::framed::{Framed, subject};
use crate::support::kafka::Topic;
use crate::support::record::Record;
use crate::support::registry::API;

/// One topic, with a record for each way in which the serializer is set up.
struct Case {
    job: Framed,
    format: &'static str,
    /// The value of `schema_registry.framing`.
    framing: &'static str,
    setups: Vec<Value>,
}

impl Case {
    fn new(format: &'static str, framing: &'static str, setups: &[Value]) -> Self {
        let job = Framed::new();
        // Its serializer registers no JSON Schema. A reader with this one refuses any new member.
        if format == "JSON" {
            let closed = |properties| json!({"type": "object", "properties": properties, "additionalProperties": false});
            let schema = closed(json!({"row": closed(json!({"k": {"type": "string"}}))}));
            job.registry.register(&subject(&job.pipeline.input), format, &schema.to_string());
        }
        Self { job, format, framing, setups: setups.to_vec() }
    }

    fn request(&self, topic: &Topic, setup: &Value) -> Value {
        let mut settings = setup.clone();
        settings["url"] = json!(self.job.registry.url.replace(API, "/apis/registry/v2"));
        settings["auto-register"] = json!(true);
        if self.format == "PROTOBUF" {
            settings["deserializer.value.return-class"] =
                json!("com.google.protobuf.DynamicMessage");
        }
        json!({"format": self.format, "topic": topic.name, "settings": settings})
    }

    /// Gives a request to read each output, with the settings that wrote its input.
    fn run(&self, inputs: Vec<Record>) -> Vec<Value> {
        let Framed { pipeline, registry, .. } = &self.job;
        pipeline.send(inputs.clone());
        let inlay = (self.job.inlay())
            .set("schema_registry/url", &*registry.url)
            .set("lookups/0/coordinates", "/row/k => k")
            .set("lookups/0/copy", json!(["$.v => /row/v", "$.k => /again"]));
        if self.framing == "apicurio" {
            inlay.execute(&["check"], "").exits(2).says("`schema_registry.framing: apicurio`");
        }
        let inlay = inlay.set("schema_registry/framing", self.framing);
        inlay.execute(&["check"], "").exits(0);
        inlay.run_to_end().exits(0);
        let outputs = pipeline.outputs();
        assert_eq!(outputs.len(), inputs.len(), "{:?}", self.job.dead_letters());
        assert_eq!(registry.versions(&subject(&pipeline.output)).len(), 1);

        let mut requests = Vec::new();
        for ((input, output), setup) in inputs.iter().zip(outputs).zip(&self.setups) {
            assert_eq!(header_names(&output), header_names(input));
            let mut request = self.request(&pipeline.output, setup);
            request["value"] = json!(BASE64_STANDARD.encode(output.value.unwrap()));
            let encoded = output.headers.into_iter().map(|(name, value)| {
                (String::from_utf8(name).unwrap(), json!(BASE64_STANDARD.encode(value.unwrap())))
            });
            request["headers"] = Map::from_iter(encoded).into();
            requests.push(request);
        }
        requests
    }

    fn assert_is_enriched(&self, read: &str) {
        let row = json!({"k": "key-7", "v": 7});
        match self.format {
            "AVRO" => assert_eq!(parse(read), json!({"note": null, "row": row, "again": "key-7"})),
            "JSON" => assert_eq!(parse(read), json!({"row": row, "again": "key-7"})),
            _ => assert_eq!(read, r#"row { k: "key-7" v: 7 } at { seconds: 5 } again: "key-7""#),
        }
    }
}

fn header_names(record: &Record) -> Vec<String> {
    let names = record.headers.iter().map(|(name, _)| String::from_utf8_lossy(name).into_owned());
    let mut names = Vec::from_iter(names);
    names.sort();
    names
}

fn record_in(line: &str) -> Record {
    let written = parse(line);
    let bytes = |text: &Value| BASE64_STANDARD.decode(text.as_str().unwrap()).unwrap();
    let mut record = Record::new(bytes(&written["value"]));
    for (name, value) in written["headers"].as_object().unwrap() {
        record = record.with_header(name, Some(&bytes(value)));
    }
    record
}

/// A line for each request. All go to one JVM, whose start takes longer than they do.
fn serdes(requests: &[Value]) -> Vec<String> {
    let mut input = tempfile::tempfile().unwrap();
    input.write_all(lines(requests.iter().map(Value::to_string)).as_bytes()).unwrap();
    input.rewind().unwrap();
    let mut command = Command::new("dev/registry");
    command.args(["java", "tests/clients/apicurio/Serdes.java"]).stdin(input);
    let output = command.output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    let printed =
        Vec::from_iter(String::from_utf8(output.stdout).unwrap().lines().map(String::from));
    assert_eq!(printed.len(), requests.len(), "{printed:?}");
    printed
}

#[test]
fn each_format_leaves_in_the_framing_that_it_came_in() {
    let usual = [json!({}), json!({"use-id": "contentId"}), json!({"headers.enabled": false})];
    let by_content = [
        json!({"headers.enabled": false, "use-id": "contentId"}),
        json!({"headers.enabled": false, "use-id": "contentId", "as-confluent": true}),
    ];
    let mut cases = Vec::new();
    for format in ["AVRO", "PROTOBUF", "JSON"] {
        cases.push(Case::new(format, "apicurio", &usual));
        cases.push(Case::new(format, "apicurio_content_id", &by_content));
    }
    let each_record =
        || cases.iter().flat_map(|case| case.setups.iter().map(move |setup| (case, setup)));
    let writes = each_record().map(|(case, setup)| case.request(&case.job.pipeline.input, setup));
    let mut inputs = serdes(&Vec::from_iter(writes)).into_iter().map(|line| record_in(&line));

    let mut reads = Vec::new();
    for case in &cases {
        reads.extend(case.run(inputs.by_ref().take(case.setups.len()).collect()));
    }
    for ((case, _), read) in each_record().zip(serdes(&reads)) {
        case.assert_is_enriched(&read);
    }
}

//! Takes records through a job's `output` section, with no server.

mod avro;
mod avro_random;
mod functions;
mod json_schema;
mod moves;
mod protobuf;
mod protobuf_random;
mod scalars;
mod tail;
mod widen;

use std::sync::Arc;

use serde_json::Value;

use super::{
    Bounds, Changes, Decoder, Encoder, Format, FrameKind, OpenObjects, Original, OutputFrame,
    Parsed, Reference, SchemaDocument,
};
use crate::config::{DottedNames, Problems};
use crate::record::json::Json;
use crate::record::path::Outcomes;
use crate::record::{self, Copies, Envelope, Rejection};
use crate::rules::{self, Enriched, Rules};

const FRAME: Option<OutputFrame> = Some(OutputFrame { kind: FrameKind::Confluent, id: 1 });
const BOUNDS: Bounds = Bounds { max_size: 16 << 20, room: 48 << 20 };

fn document(format: Format, text: impl ToString) -> SchemaDocument {
    SchemaDocument { format, text: text.to_string(), references: Vec::new() }
}

fn referring(mut document: SchemaDocument, name: &str, text: impl ToString) -> SchemaDocument {
    let inner = self::document(document.format, text).into();
    document.references.push(Reference {
        name: name.into(),
        registered_as: Some((name.into(), 1)),
        document: inner,
    });
    document
}

fn decoder(document: &SchemaDocument) -> Decoder {
    let parsed = Arc::new(
        Parsed::new(document.clone().into())
            .unwrap_or_else(|reason| panic!("{reason}: {}", document.text)),
    );
    Decoder::new(&parsed, &parsed.first_indexes()).unwrap()
}

fn view(document: &SchemaDocument, bytes: &[u8]) -> Result<String, Rejection> {
    decoder(document).decode(bytes, None, BOUNDS)
}

/// Writes JSON under this very schema, and gives the bytes after the frame.
fn encode(document: &SchemaDocument, text: &str) -> Result<Vec<u8>, Rejection> {
    let encoder = decoder(document).as_output().into_encoder(FRAME, &Changes::default());
    let mut out = Vec::new();
    encoder.encode(&Json::trusted(text), None, BOUNDS, &mut out)?;
    Ok(unframed(document, out))
}

fn unframed(document: &SchemaDocument, mut bytes: Vec<u8>) -> Vec<u8> {
    bytes.split_off(if document.format == Format::Protobuf { 6 } else { 5 })
}

fn compile(output: &Value) -> Rules {
    let (written, mut problems) =
        (serde_json::from_value(output.clone()).unwrap(), Problems::default());
    let rules = rules::compile(Vec::new(), Some(written), DottedNames::Exact, &mut problems);
    problems.into_result().unwrap();
    rules
}

fn shape<T>(
    rules: &Rules,
    view: &str,
    envelope: Envelope<'_>,
    write: impl FnOnce(&Json<'_>, &Copies) -> Result<T, Rejection>,
) -> Result<T, Rejection> {
    let outcomes = Outcomes::default();
    let record = record::parse(view.as_bytes(), BOUNDS.room)?;
    let (size, room) = (view.len(), BOUNDS.room);
    let enriched = Enriched { record, size, envelope, outcomes: &outcomes, room, has_schema: true };
    let output = rules.output.as_ref().unwrap();
    Ok(output.shape(enriched, &mut |_| {}, |record, set| write(record, set.copies))?.0)
}

struct Job {
    rules: Rules,
    decoder: Decoder,
    encoder: Encoder,
    derived: Arc<SchemaDocument>,
    undeclared: Vec<String>,
}

impl Job {
    fn new(input: &SchemaDocument, output: Value) -> Self {
        Self::after(input, output, None)
            .unwrap_or_else(|message| panic!("{message}: {}", input.text))
    }

    /// `registered` is the output subject's latest schema.
    fn after(
        input: &SchemaDocument,
        output: Value,
        registered: Option<&SchemaDocument>,
    ) -> Result<Self, String> {
        Self::with(input, output, registered, OpenObjects::Leave)
    }

    fn with(
        input: &SchemaDocument,
        output: Value,
        registered: Option<&SchemaDocument>,
        open_objects: OpenObjects,
    ) -> Result<Self, String> {
        let (rules, decoder) = (compile(&output), decoder(input));
        let changes = rules.changes(&[]);
        let registered = registered.map(|document| Parsed::new(document.clone().into()).unwrap());
        let schema = decoder
            .derive(&changes, registered.as_ref(), open_objects)
            .map_err(|refusal| format!("{}: {}", refusal.key, refusal.message))?;
        Ok(Self {
            derived: schema.document.clone(),
            undeclared: schema.undeclared().iter().map(|member| member.name.clone()).collect(),
            encoder: schema.into_encoder(FRAME, &changes),
            rules,
            decoder,
        })
    }

    fn run(&self, bytes: &[u8]) -> Result<Vec<u8>, Rejection> {
        let (view, mut out) =
            (self.decoder.decode(bytes, self.encoder.derived(), BOUNDS)?, Vec::new());
        let envelope = Envelope { value_schema: Some(&self.decoder), ..Envelope::default() };
        shape(&self.rules, &view, envelope, |record, copies| {
            let original = Original { decoder: &self.decoder, bytes, view: &view, copies };
            self.encoder.encode(record, Some(original), BOUNDS, &mut out)
        })?;
        Ok(unframed(&self.derived, out))
    }

    /// What the job makes of the same record as plain JSON.
    fn run_on_json(&self, record: &Value) -> Result<Value, Rejection> {
        shape(&self.rules, &record.to_string(), Envelope::default(), |record, _| {
            Ok(serde_json::from_str(&record.text()).unwrap())
        })
    }

    fn output_view(&self, bytes: &[u8]) -> String {
        view(&self.derived, &self.run(bytes).unwrap()).unwrap()
    }
}

/// Without the members for which `is_void` holds, since a format may not tell those from absent ones.
fn without(value: &Value, is_void: fn(&Value) -> bool) -> Value {
    match value {
        Value::Array(elements) => {
            elements.iter().map(|element| without(element, is_void)).collect()
        }
        Value::Object(members) => {
            let kept = members.iter().filter(|(_, value)| !is_void(value));
            kept.map(|(name, value)| (name.clone(), without(value, is_void))).collect()
        }
        other => other.clone(),
    }
}

/// Changes, cuts or lengthens the bytes somewhere.
fn damaged(rng: &mut fastrand::Rng, bytes: &[u8]) -> Vec<u8> {
    let (mut bytes, at) = (bytes.to_vec(), rng.usize(..=bytes.len()));
    match rng.u8(..3) {
        0 => bytes.truncate(at),
        1 if at < bytes.len() => bytes[at] = rng.u8(..),
        _ => bytes.insert(at, rng.u8(..)),
    }
    bytes
}

fn random_text(rng: &mut fastrand::Rng) -> String {
    (0..rng.usize(..4))
        .map(|_| rng.choice(['a', 'é', '"', '\\', '\n', '[', '😀']).unwrap())
        .collect()
}

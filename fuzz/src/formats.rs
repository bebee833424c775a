//! What the targets for the binary formats share: a job that edits at several depths.

use std::sync::Arc;

use crate::assert_is_json;
use crate::codec::{
    Bounds, Changes, Decoder, Encoder, Format, OpenObjects, Original, Parsed, SchemaDocument, Write,
};
use crate::record::json::Json;
use crate::record::path::{Context, Overwrite, RecordPath, Scope, Target, WriteMode};
use crate::record::{self, Copies, Envelope, Kind, ValueType};

pub const BOUNDS: Bounds = Bounds { max_size: 1 << 16, room: 1 << 22 };

pub struct Job {
    pub input: Arc<Parsed>,
    decoder: Decoder,
    encoder: Encoder,
    /// Reads what `encoder` writes.
    reader: Decoder,
    target: Target,
    removal: RecordPath,
}

fn parse(document: Arc<SchemaDocument>) -> (Arc<Parsed>, Decoder) {
    let parsed = Arc::new(Parsed::new(document).unwrap());
    let decoder = Decoder::new(&parsed, &parsed.first_indexes()).unwrap();
    (parsed, decoder)
}

impl Job {
    /// The schema's record has to hold itself as `next`, and to have a field `gone`.
    pub fn new(format: Format, text: &str) -> Self {
        let (input, decoder) =
            parse(SchemaDocument { format, text: text.into(), references: Vec::new() }.into());
        let target = Target::parse("/added", Context::default()).unwrap();
        let removal = RecordPath::parse_selector("/next/gone", Context::default()).unwrap();
        let write = Write {
            config_key: String::new(),
            to: target.moves(),
            value_type: ValueType::Long,
            is_declared: true,
            is_copy: false,
            is_from_dates: false,
            dates: Vec::new(),
            is_calculated: false,
            spells_bytes: false,
            makes_array: false,
            appends: false,
            number: None,
        };
        let changes = Changes {
            writes: vec![write],
            removals: vec![removal.moves()],
            touched: Some(["next".into()].into()),
            ..Changes::default()
        };
        let output = decoder.derive(&changes, None, OpenObjects::Declare).ok().unwrap();
        let reader = parse(output.document.clone()).1;
        Self {
            input,
            decoder,
            encoder: output.into_encoder(None, &changes),
            reader,
            target,
            removal,
        }
    }

    /// Bytes are a rejection, or JSON whose edited form is written so that it reads again.
    pub fn run(&self, bytes: &[u8]) {
        let whole = self.decoder.decode(bytes, None, BOUNDS);
        let view = self.decoder.decode(bytes, self.encoder.derived(), BOUNDS);
        let (whole, view) = match (whole, view) {
            (Ok(whole), Ok(view)) => (whole, view),
            (whole, view) => {
                let whole = whole.unwrap_err();
                return assert!(whole.kind == Kind::TooLarge || view == Err(whole));
            }
        };
        assert_is_json(&whole);
        let mut record = record::parse(view.as_bytes(), BOUNDS.room).unwrap();
        self.target.write(&mut record, &[], "7", WriteMode::Replace, Overwrite::Always).unwrap();
        let mut removed = Vec::new();
        let scope = Scope::new(Envelope::default(), view.len(), BOUNDS.room);
        self.removal.locate_all(&record, &scope, |location| removed.push(location)).unwrap();
        removed.sort_unstable();
        record.remove(&Vec::from_iter(removed.iter().map(|location| &location[..])));

        let mut out = Vec::new();
        let copies = &Copies::default();
        let original = Original { decoder: &self.decoder, bytes, view: &view, copies };
        if self.encoder.encode(&record, Some(original), BOUNDS, &mut out).is_ok()
            && let Ok(written) = self
                .reader
                .decode(&out, None, BOUNDS)
                .inspect_err(|error| assert_eq!(error.kind, Kind::TooLarge))
        {
            let (before, after) = (Json::trusted(&whole), Json::trusted(&written));
            assert_eq!(member(&after, "\"added\""), Some("7"));
            for child in
                before.children().iter().filter(|child| !child.value.original_text().contains('{'))
            {
                assert_eq!(
                    member(&after, child.name),
                    Some(child.value.original_text()),
                    "{}",
                    child.name
                );
            }
        }
    }
}

fn member<'a>(object: &Json<'a>, quoted_name: &str) -> Option<&'a str> {
    object
        .children()
        .iter()
        .find(|child| child.name == quoted_name)
        .map(|child| child.value.original_text())
}

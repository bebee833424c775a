//! Reads and writes records that have no frame, by the one schema that the `schema` section names.
//!
//! Their readers have the derived schema as a file. Protobuf's can pass over a new field and Avro's
//! cannot, so only Protobuf's follows the mappings.

use std::path::PathBuf;
use std::sync::Arc;

use parking_lot::Mutex;

use super::bare;
use super::framings::{Framing, Framings, RawRecord, Transcoder};
use super::loading::{LoadedSchema, OUTPUT_FILE};
use super::mappings::{MappingWatcher, warn_of_lagging_schema};
use super::outputs::nothing_derived;
use crate::codec::{Bounds, Changes, Decoder, Format, OutputSchema, Parsed, print_files};
use crate::config::OutputFormat;
use crate::failure::Failure;
use crate::record::json::Json;
use crate::record::{self, OwnedRecord, Rejection};
use crate::rules::Rules;
use crate::search::Searcher;

pub struct LocalSchema {
    input: Arc<LoadedSchema>,
    /// As it was derived at start. `None` if records leave as plain JSON.
    output: Option<LocalOutput>,
    transcoder: Mutex<Arc<Transcoder>>,
    pub(super) mappings: Option<Arc<MappingWatcher>>,
    bounds: Bounds,
}

struct LocalOutput {
    parsed: Arc<Parsed>,
    /// Reads it, as its readers do.
    decoder: Decoder,
    copy_of_mapped_members: Option<String>,
}

/// One of the files that the output's readers need.
pub struct DerivedFile {
    pub name: String,
    pub text: String,
    /// Whether the input's readers have it already.
    pub is_unchanged_import: bool,
}

impl LocalSchema {
    pub fn new(
        input: Arc<LoadedSchema>,
        format: &OutputFormat,
        changes: Arc<Changes>,
        bounds: Bounds,
    ) -> Result<Self, Failure> {
        let (mut output, mut encoder) = (None, None);
        if matches!(format, OutputFormat::Same) {
            let derived = derive(&input.decoder, &changes, input.printed.as_ref())?;
            if let Some(printed) = &input.printed {
                require_same(&derived, printed)?;
            }
            let parsed = Arc::new(Parsed::new(derived.document.clone()).map_err(Failure::fatal)?);
            let message = input.decoder.record_name().filter(|_| input.is_protobuf());
            output = Some(LocalOutput {
                decoder: Decoder::for_message(&parsed, message).map_err(Failure::fatal)?,
                parsed,
                copy_of_mapped_members: derived.copy_of_mapped_members().map(str::to_owned),
            });
            encoder = Some(derived.into_encoder(None, &changes).into());
        }
        let transcoder =
            Transcoder { decoder: input.decoder.clone(), encoder, changes, is_bare: true };
        Ok(Self {
            input,
            output,
            transcoder: Mutex::new(transcoder.into()),
            mappings: None,
            bounds,
        })
    }

    pub async fn start(&mut self, rules: &Rules, searcher: &Arc<Searcher>) -> anyhow::Result<()> {
        self.require_steady_output()?;
        if self.output.is_some() && self.input.is_protobuf() {
            self.mappings = MappingWatcher::start(rules, searcher).await?;
        }
        Ok(())
    }

    /// Workers that start at different times must write the same Avro.
    pub fn require_steady_output(&self) -> Result<(), Failure> {
        let copy = self.output.as_ref().and_then(|output| output.copy_of_mapped_members.as_ref());
        match copy {
            Some(key) if !self.input.is_protobuf() && self.input.printed.is_none() => {
                let message = format!(
                    "copies an object, so a new field in the mapping would change the output's schema at a restart, and its readers could not read on; save what `inlay schema --output` prints and name that as {OUTPUT_FILE}, or copy the fields one by one"
                );
                Err(Failure::fatal_setting(key, message))
            }
            _ => Ok(()),
        }
    }

    pub fn framings<'a>(&self, records: &[RawRecord<'a>]) -> Framings<'a> {
        let transcoder = self.current_transcoder();
        let format = transcoder.decoder.format();
        let framing = |record: &RawRecord<'a>| {
            let Some(bytes) = record.value else { return Framing::Plain };
            match bare::refusal(format, bytes, &record.envelope) {
                Some(rejection) => Framing::Unreadable(rejection.into()),
                None => Framing::Framed(transcoder.clone(), bytes),
            }
        };
        Framings {
            values: records.iter().map(framing).collect(),
            keys: Vec::new(),
            plain_encoder: None,
            encoders: Vec::from_iter(
                transcoder.encoder.clone().filter(|_| self.mappings.is_some()),
            ),
            changes: transcoder.changes.clone(),
        }
    }

    fn current_transcoder(&self) -> Arc<Transcoder> {
        let mut current = self.transcoder.lock();
        if let Some((mappings, output)) = self.mappings.as_ref().zip(self.output.as_ref())
            && let changes = mappings.changes()
            && !Arc::ptr_eq(&changes, &current.changes)
        {
            let decoder = self.input.decoder.clone();
            let encoder = match derive(&decoder, &changes, Some(&output.parsed)) {
                Ok(derived) => Some(derived.into_encoder(None, &changes).into()),
                Err(failure) => {
                    warn_of_lagging_schema(&failure);
                    current.encoder.clone()
                }
            };
            *current = Transcoder { decoder, encoder, changes, is_bare: true }.into();
        }
        current.clone()
    }

    /// Fails unless one of these records of a topic decodes.
    pub fn check_records(&self, topic: &str, records: &[OwnedRecord]) -> Result<(), Failure> {
        let transcoder = self.current_transcoder();
        let mut reason = None;
        for record in records {
            let Some(bytes) = &record.value else { continue };
            let refusal = bare::refusal(transcoder.decoder.format(), bytes, &record.envelope());
            let view = refusal.map_or_else(|| transcoder.decode(bytes, self.bounds), Err);
            match view.and_then(|view| self.parse_record(view.as_bytes()).map(drop)) {
                Ok(()) => return Ok(()),
                Err(rejection) => reason = Some(rejection.message),
            }
        }
        reason.map_or(Ok(()), |reason| {
            let message =
                format!("the newest records of `{topic}` do not decode with it: {reason}");
            Err(Failure::needs_fix("schema.file", message))
        })
    }

    /// Gives a record that a user wrote as JSON the value that a producer would, or leaves it as it is.
    pub fn encode_input(&self, record: &mut OwnedRecord) -> Result<(), Rejection> {
        let Some(value) = &mut record.value else { return Ok(()) };
        *value = self.encode(&self.input.decoder, value).map_err(|misfit| {
            misfit.kind.because(format!("the input does not fit schema.file: {}", misfit.message))
        })?;
        Ok(())
    }

    /// What a reader makes of a value that the job wrote.
    pub fn decode_output(&self, value: &[u8]) -> Result<String, Rejection> {
        match &self.output {
            Some(output) => output.decoder.decode(value, None, self.bounds),
            None => Ok(String::from_utf8_lossy(value).into_owned()),
        }
    }

    /// What a reader would make of this JSON, had the job written it. `None` if it has no schema, or does not fit it.
    pub fn as_read(&self, json: &str) -> Option<String> {
        let value = self.encode(&self.output.as_ref()?.decoder, json.as_bytes()).ok()?;
        self.decode_output(&value).ok()
    }

    fn parse_record<'a>(&self, json: &'a [u8]) -> Result<Json<'a>, Rejection> {
        let takes_arrays = self.transcoder.lock().changes.takes_arrays;
        record::parse_for_job(json, self.bounds.room, takes_arrays)
    }

    fn encode(&self, schema: &Decoder, json: &[u8]) -> Result<Vec<u8>, Rejection> {
        let (record, mut bytes) = (self.parse_record(json)?, Vec::new());
        let encoder = schema.as_output().into_encoder(None, &Changes::default());
        encoder.encode(&record, None, self.bounds, &mut bytes)?;
        Ok(bytes)
    }

    /// The one that defines the record comes last.
    pub fn derived_files(&self) -> Result<Vec<DerivedFile>, Failure> {
        let document = &self.output.as_ref().ok_or_else(nothing_derived)?.parsed.document;
        let own_name = &self.input.name;
        if !self.input.is_protobuf() {
            let text = format!("{}\n", document.text.trim_end());
            let name = own_name.clone();
            return Ok(vec![DerivedFile { name, text, is_unchanged_import: false }]);
        }
        let before =
            print_files(self.input.decoder.document(), own_name).map_err(Failure::fatal)?;
        let mut files = Vec::new();
        for file in print_files(document, own_name).map_err(Failure::fatal)? {
            let is_unchanged_import = file.name != *own_name && before.contains(&file);
            files.push(DerivedFile { name: file.name, text: file.text, is_unchanged_import });
        }
        Ok(files)
    }

    /// Each file that the input's schema was read from.
    pub fn paths(&self) -> &[PathBuf] {
        &self.input.paths
    }
}

impl LoadedSchema {
    fn is_protobuf(&self) -> bool {
        self.decoder.format() == Format::Protobuf
    }
}

fn derive(
    decoder: &Decoder,
    changes: &Changes,
    earlier: Option<&Parsed>,
) -> Result<OutputSchema, Failure> {
    let derived = decoder.derive_bare(changes, earlier);
    derived.map_err(|refusal| Failure::fatal_setting(refusal.key, refusal.message))
}

fn require_same(derived: &OutputSchema, printed: &Parsed) -> Result<(), Failure> {
    if derived.document.json() == printed.document.json() {
        return Ok(());
    }
    let mut differences = derived.differences(printed);
    if differences.is_empty() {
        differences = "differs in the order or the details of its fields".into();
    }
    let message = format!(
        "compared with this file, the derived schema {differences}; undo the change, or save what `inlay schema --output` prints, give that to the readers and write to a new topic"
    );
    Err(Failure::fatal_setting(OUTPUT_FILE, message))
}

//! Finds out from the Schema Registry how each record of a batch is read and written.
//!
//! A registry that fails is waited for. Whether one that answers is believed is up to [`Trust`].

use std::sync::Arc;
use std::time::Duration;

use foldhash::HashMap;
use quick_cache::sync::Cache;
use tokio::time::sleep;

use super::client::RegistryClient;
use super::framings::{Framing, Framings, RawRecord, Transcoder};
use super::mappings::{MappingWatcher, warn_of_lagging_schema};
use super::outputs::{Outputs, RegistryJob, topic_or_unknown, value_subject};
use super::schemas::FetchedSchema;
use super::trust::{Absence, SchemaKey, Trust};
use crate::codec::{
    Changes, Decoder, Encoder, Frame, FrameKind, Indexes, KEY_HEADERS, Parsed, SchemaId,
    VALUE_HEADERS,
};
use crate::config::{OutputFormat, SchemaRegistry};
use crate::failure::Failure;
use crate::http::backoff;
use crate::record::{self, Envelope, Kind, Rejection};
use crate::rules::Rules;
use crate::search::Searcher;
use crate::telemetry::Throttle;

/// How many of each kind of thing are remembered.
const CACHE_SIZE: usize = 256;
/// A schema that was just registered may not have reached every node.
const PAUSES_FOR_UNKNOWN_IDS: [Duration; 2] =
    [Duration::from_millis(200), Duration::from_millis(800)];

/// The size of a key from Java's `LongSerializer`, which starts with a zero byte as a frame does.
const LONG_SIZE: usize = 8;

/// A topic's keys, or its values.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum KeyOrValue {
    Key,
    Value,
}

pub struct Registry {
    pub(super) client: Arc<RegistryClient>,
    pub(super) job: Arc<RegistryJob>,
    pub(super) outputs: Outputs,
    schemas: Cache<SchemaKey, FetchedSchema>,
    transcoders: Cache<TranscoderKey, Arc<Transcoder>>,
    trust: Trust,
    pub(super) mappings: Option<Arc<MappingWatcher>>,
    /// Held while a schema is derived and registered, so that batches do not repeat each other's work.
    registering: tokio::sync::Mutex<()>,
    throttle: Throttle,
}

#[derive(PartialEq, Eq, Hash)]
struct TranscoderKey {
    topic: String,
    side: KeyOrValue,
    id: SchemaId,
    kind: FrameKind,
    indexes: Indexes,
}

/// What the frames of a group have in common.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct GroupKey<'a> {
    topic: &'a str,
    id: SchemaId,
    kind: FrameKind,
}

/// A batch's frames, each with the position of its record.
type Groups<'a> = HashMap<GroupKey<'a>, Vec<(usize, Frame<'a>)>>;

impl KeyOrValue {
    fn subject(self, topic: &str) -> String {
        let topic = topic_or_unknown(topic);
        match self {
            Self::Key => format!("{topic}-key"),
            Self::Value => value_subject(topic),
        }
    }
}

impl Registry {
    pub fn new(client: RegistryClient, config: &SchemaRegistry, job: RegistryJob) -> Self {
        let client = Arc::new(client);
        let job = Arc::new(job);
        Self {
            outputs: Outputs::new(client.clone(), job.clone(), config),
            trust: Trust::new(client.clone()),
            client,
            job,
            schemas: Cache::new(CACHE_SIZE),
            transcoders: Cache::new(CACHE_SIZE),
            mappings: None,
            registering: tokio::sync::Mutex::default(),
            throttle: Throttle::default(),
        }
    }

    /// For a worker: lets derived schemas follow the mappings, and tries each input's latest schema.
    /// A registry that fails is no error, since the worker will wait for it.
    pub async fn start(&mut self, rules: &Rules, searcher: &Arc<Searcher>) -> anyhow::Result<()> {
        if matches!(self.job.format, OutputFormat::Same) {
            self.mappings = MappingWatcher::start(rules, searcher).await?;
        }
        match self.check_latest().await {
            Ok(warnings) => self.outputs.log(&warnings),
            Err(fatal @ Failure::Fatal { .. }) => return Err(fatal.into()),
            Err(failure) => self.warn_of_waiting(&failure.to_string()),
        }
        Ok(())
    }

    fn changes(&self) -> Arc<Changes> {
        self.mappings
            .as_ref()
            .map_or_else(|| self.job.changes.clone(), |mappings| mappings.changes())
    }

    /// Waits for as long as the registry fails, unless the failure is fatal or this is a dry run.
    pub async fn framings<'a>(&self, records: &[RawRecord<'a>]) -> anyhow::Result<Framings<'a>> {
        let mut delays = backoff();
        let wait = self.client.metrics.waits.add("the Schema Registry");
        loop {
            let reason = match self.try_framings(records).await {
                Ok(framings) => return Ok(framings),
                Err(fatal @ Failure::Fatal { .. }) => return Err(fatal.into()),
                Err(failure) if self.job.is_dry_run => return Err(failure.into()),
                Err(failure) => failure.to_string(),
            };
            self.warn_of_waiting(&reason);
            wait.note(&reason);
            sleep(delays.next().unwrap_or_default()).await;
        }
    }

    fn warn_of_waiting(&self, reason: &str) {
        if self.throttle.allows(reason) {
            tracing::warn!(reason, "waiting for the Schema Registry");
        }
    }

    async fn try_framings<'a>(&self, records: &[RawRecord<'a>]) -> Result<Framings<'a>, Failure> {
        let plain_encoder = self.outputs.fixed_encoder().await?;
        let changes = self.changes();
        let values = self.framings_of(KeyOrValue::Value, records).await?;
        let keys = if self.job.reads_keys {
            self.framings_of(KeyOrValue::Key, records).await?
        } else {
            Vec::new()
        };
        let mut encoders = Vec::new();
        for framing in values.iter().filter(|_| self.mappings.is_some()) {
            if let Framing::Framed(transcoder, _) = framing
                && let Some(encoder) = &transcoder.encoder
                && !encoders.iter().any(|known| Arc::ptr_eq(known, encoder))
            {
                encoders.push(encoder.clone());
            }
        }
        Ok(Framings { values, keys, plain_encoder, encoders, changes })
    }

    async fn framings_of<'a>(
        &self,
        side: KeyOrValue,
        records: &[RawRecord<'a>],
    ) -> Result<Vec<Framing<'a>>, Failure> {
        let mut framings = vec![Framing::Plain; records.len()];
        let groups = self.group(side, records, &mut framings);
        let schemas = self.schemas_for(side, &groups).await?;
        let mut unreadable = HashMap::<_, Vec<_>>::default();
        for (group @ GroupKey { topic, id, .. }, frames) in &groups {
            let unknown =
                |reason: String| Framing::Unreadable(Kind::UnknownSchema.because(reason).into());
            let (schema, mut known) = (schemas.get(group), HashMap::default());
            for (position, frame) in frames {
                framings[*position] = match schema {
                    Some(Ok(parsed)) => {
                        self.framing(side, topic, parsed, frame, &mut known).await?
                    }
                    Some(Err(reason)) => {
                        unknown(format!("the schema {id} cannot be used: {reason}"))
                    }
                    None => unknown(format!(
                        "{} has no schema {id}, or lacks one of its references",
                        self.client.url()
                    )),
                };
            }
            for (position, frame) in frames {
                if !matches!(framings[*position], Framing::Unreadable(_)) {
                    continue;
                }
                if side == KeyOrValue::Key && may_be_long(&records[*position].envelope) {
                    framings[*position] = Framing::Plain;
                } else if !records[*position].is_dead_letter {
                    // A dead letter only stays one, and a replay may meet no record that decodes.
                    unreadable.entry(*topic).or_default().push(frame.id);
                }
            }
        }
        for (topic, ids) in unreadable {
            self.trust.require(topic, &side.subject(topic), &ids).await?;
        }
        Ok(framings)
    }

    /// Marks the records whose frames are broken, and leaves out those and the plain ones.
    fn group<'a>(
        &self,
        side: KeyOrValue,
        records: &[RawRecord<'a>],
        framings: &mut [Framing<'a>],
    ) -> Groups<'a> {
        let mut groups = Groups::default();
        let mut trusted_topic = None;
        let names = if side == KeyOrValue::Key { &KEY_HEADERS } else { &VALUE_HEADERS };
        for (position, RawRecord { value, envelope, .. }) in records.iter().enumerate() {
            let Some(bytes) = (if side == KeyOrValue::Key { envelope.key } else { *value }) else {
                continue;
            };
            let topic = envelope.topic.unwrap_or_default();
            // Java's serializers write a small number as zeros and then its bytes. No schema has the id 0.
            let may_be_number = side == KeyOrValue::Key
                && bytes.len() <= LONG_SIZE
                && names.id_among(envelope.headers).is_none();
            match Frame::find(bytes, envelope.headers, names, self.client.long_ids) {
                Ok(Some(frame)) if may_be_number && frame.id == SchemaId::Number(0) => {}
                Ok(Some(frame)) => groups
                    .entry(GroupKey { topic, id: frame.id, kind: frame.kind })
                    .or_default()
                    .push((position, frame)),
                Err(_) if may_be_number && bytes.first() == Some(&0) => {}
                Err(rejection) => framings[position] = Framing::Unreadable(rejection.into()),
                Ok(None) if side == KeyOrValue::Key || trusted_topic == Some(topic) => {}
                Ok(None) if self.trust.covers(topic) => trusted_topic = Some(topic),
                Ok(None) if self.is_plain_json(bytes) => self.trust.grant(topic),
                Ok(None) => {}
            }
        }
        groups
    }

    pub(super) fn is_plain_json(&self, value: &[u8]) -> bool {
        value.len() <= self.job.bounds.max_size && self.check_is_record(value).is_ok()
    }

    fn check_is_record(&self, json: &[u8]) -> Result<(), Rejection> {
        record::parse_for_job(json, self.job.bounds.room, self.job.changes.takes_arrays).map(drop)
    }

    /// Leaves out the ids that the registry lacks.
    async fn schemas_for<'a>(
        &self,
        side: KeyOrValue,
        groups: &Groups<'a>,
    ) -> Result<HashMap<GroupKey<'a>, FetchedSchema>, Failure> {
        let key_of =
            |group: GroupKey<'_>| SchemaKey { subject: side.subject(group.topic), id: group.id };
        let mut schemas = HashMap::default();
        let mut missing = Vec::new();
        for &group in groups.keys() {
            let key = key_of(group);
            match self.schemas.get(&key) {
                Some(known) => _ = schemas.insert(group, known),
                None if self.trust.absence(&key) == Absence::Sure => {}
                None => missing.push(group),
            }
        }
        let mut pauses = PAUSES_FOR_UNKNOWN_IDS.into_iter();
        while !missing.is_empty() {
            let pause = pauses.next();
            for group in std::mem::take(&mut missing) {
                let key = key_of(group);
                if let Some(fetched) = self.client.schema(key.id, &key.subject).await? {
                    self.trust.note_found(&key);
                    self.schemas.insert(key, fetched.clone());
                    schemas.insert(group, fetched);
                } else if pause.is_some() && self.trust.absence(&key) == Absence::Unknown {
                    missing.push(group);
                } else {
                    self.trust.note_absent(key).await?;
                }
            }
            if let Some(pause) = pause.filter(|_| !missing.is_empty()) {
                sleep(pause).await;
            }
        }
        Ok(schemas)
    }

    /// `known` spares the other records of its group the shared cache.
    async fn framing<'a>(
        &self,
        side: KeyOrValue,
        topic: &str,
        parsed: &Arc<Parsed>,
        frame: &Frame<'a>,
        known: &mut HashMap<Indexes, Arc<Transcoder>>,
    ) -> Result<Framing<'a>, Failure> {
        let (indexes, bytes) = match parsed.split(frame) {
            Ok(split) => split,
            Err(rejection) => return Ok(Framing::Unreadable(rejection.into())),
        };
        if let Some(transcoder) = known.get(&indexes) {
            return Ok(Framing::Framed(transcoder.clone(), bytes));
        }
        let key = TranscoderKey {
            topic: topic.to_owned(),
            side,
            id: frame.id,
            kind: frame.kind,
            indexes: indexes.clone(),
        };
        let transcoder = match self.transcoders.get(&key) {
            Some(transcoder) if Arc::ptr_eq(&transcoder.changes, &self.changes()) => transcoder,
            Some(outdated) => self.add_transcoder(key, outdated.decoder.clone()).await?,
            // Nothing is registered for a schema until a record has proved to be of it.
            None => match self.try_decoder(side, parsed, &indexes, bytes) {
                Ok(decoder) => self.add_transcoder(key, decoder).await?,
                Err(rejection) => return Ok(Framing::Unreadable(rejection.into())),
            },
        };
        known.insert(indexes, transcoder.clone());
        Ok(Framing::Framed(transcoder, bytes))
    }

    pub(super) fn try_decoder(
        &self,
        side: KeyOrValue,
        parsed: &Arc<Parsed>,
        indexes: &[usize],
        bytes: &[u8],
    ) -> Result<Decoder, Rejection> {
        let decoder = Decoder::new(parsed, indexes)?;
        let view = decoder.decode(bytes, None, self.job.bounds)?;
        if side == KeyOrValue::Value {
            self.check_is_record(view.as_bytes())?;
        }
        Ok(decoder)
    }

    async fn add_transcoder(
        &self,
        key: TranscoderKey,
        decoder: Decoder,
    ) -> Result<Arc<Transcoder>, Failure> {
        let TranscoderKey { topic, side, id, .. } = &key;
        self.trust.grant(topic);
        let _turn = self.registering.lock().await;
        let changes = self.changes();
        let earlier = self.transcoders.get(&key);
        if let Some(current) =
            earlier.as_ref().filter(|known| Arc::ptr_eq(&known.changes, &changes))
        {
            return Ok(current.clone());
        }
        let encoder = match side {
            KeyOrValue::Key => None,
            KeyOrValue::Value => self.encoder(&key, &decoder, &changes, earlier.as_deref()).await?,
        };
        if !self.job.is_dry_run && earlier.is_none() {
            tracing::info!(subject = side.subject(topic), id = %id, "reading a new schema");
        }
        let transcoder = Arc::new(Transcoder { decoder, encoder, changes, is_bare: false });
        self.transcoders.insert(key, transcoder.clone());
        Ok(transcoder)
    }

    /// One odd member in a mapping must not stop the records whose documents lack it.
    async fn encoder(
        &self,
        TranscoderKey { topic, id, kind, .. }: &TranscoderKey,
        decoder: &Decoder,
        changes: &Changes,
        earlier: Option<&Transcoder>,
    ) -> Result<Option<Arc<Encoder>>, Failure> {
        let failure = match self.outputs.encoder(topic, *id, *kind, decoder, changes).await {
            Err(failure @ Failure::Fatal { .. }) if self.mappings.is_some() => failure,
            other => return other,
        };
        let encoder = match earlier {
            Some(earlier) => earlier.encoder.clone(),
            None => self.outputs.encoder(topic, *id, *kind, decoder, &self.job.changes).await?,
        };
        warn_of_lagging_schema(&failure);
        Ok(encoder)
    }
}

/// Whether a key that is no record of its schema may be a large number instead.
fn may_be_long(envelope: &Envelope<'_>) -> bool {
    envelope.key.is_some_and(|key| key.len() == LONG_SIZE && key[0] == 0)
        && KEY_HEADERS.id_among(envelope.headers).is_none()
}

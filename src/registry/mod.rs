//! Finds out from the Schema Registry how each record of a batch is read and written.
//!
//! A registry that fails is waited for. Whether one that answers is believed is up to [`trust`].

mod check;
mod choice;
mod client;
mod mappings;
mod outputs;
mod register;
mod schemas;
mod trust;

use std::sync::Arc;
use std::time::Duration;

use foldhash::HashMap;
use quick_cache::sync::Cache;
use tokio::time::sleep;

pub use client::Client;
pub use mappings::MappingWatcher;

use crate::codec::{
    Bounds, Changes, Decoder, Encoder, Frame, Indexes, KEY_HEADER, Parsed, SchemaId, VALUE_HEADER,
};
use crate::config::{OutputFormat, SchemaRegistry, TopicNames};
use crate::failure::Failure;
use crate::http::backoff;
use crate::record::{self, Envelope, Kind, Rejection};
use crate::telemetry::Throttle;
use outputs::Outputs;
use schemas::Usable;
use trust::{Absence, Trust};

/// How many of each kind of thing are remembered.
const CACHE_SIZE: usize = 256;
/// A schema that was just registered may not have reached every node.
const PAUSES_FOR_UNKNOWN_IDS: [Duration; 2] =
    [Duration::from_millis(200), Duration::from_millis(800)];

/// The size of a key from Java's `LongSerializer`, which starts with a zero byte as a frame does.
const LONG_SIZE: usize = 8;

/// A topic's keys, or its values.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Side {
    Key,
    Value,
}

/// How the records of one schema are read, and written. With no encoder they leave as plain JSON.
pub struct Conversion {
    pub decoder: Decoder,
    pub encoder: Option<Arc<Encoder>>,
    /// What it was last derived for.
    changes: Arc<Changes>,
}

/// One key or value.
#[derive(Clone)]
pub enum Framing<'a> {
    Plain,
    /// With its bytes after the frame.
    Framed(Arc<Conversion>, &'a [u8]),
    Unreadable(Arc<Rejection>),
}

/// For each record of a batch.
pub struct Framings<'a> {
    pub values: Vec<Framing<'a>>,
    /// Empty unless a path reads the key.
    pub keys: Vec<Framing<'a>>,
    /// For the records that come as plain JSON.
    pub plain_encoder: Option<Arc<Encoder>>,
    /// The values' encoders, each once. Empty unless their schemas follow the mappings.
    encoders: Vec<Arc<Encoder>>,
    changes: Arc<Changes>,
}

impl Framings<'_> {
    /// Rises whenever a value does not fit a schema that may have fallen behind the mappings.
    pub fn misfits(&self) -> u64 {
        self.encoders.iter().map(|encoder| encoder.misfits()).sum()
    }
}

pub struct Registry {
    client: Client,
    outputs: Outputs,
    reads_keys: bool,
    bounds: Bounds,
    /// By subject too, since each context of a registry has ids of its own.
    schemas: Cache<(String, SchemaId), Usable>,
    conversions: Cache<(String, Side, SchemaId, Indexes), Arc<Conversion>>,
    trust: Trust,
    mappings: Option<Arc<MappingWatcher>>,
    /// Held while a schema is derived and registered, so that batches do not repeat each other's work.
    registering: tokio::sync::Mutex<()>,
    throttle: Throttle,
}

/// The records of a batch that have one topic and one id, with their positions.
type Groups<'a> = HashMap<(&'a str, SchemaId), Vec<(usize, Frame<'a>)>>;

/// What the registry has to know of the job.
pub struct Job {
    pub format: OutputFormat,
    pub topics: TopicNames,
    pub changes: Changes,
    pub reads_keys: bool,
    pub bounds: Bounds,
    /// Registers nothing, and does not wait for a registry that fails.
    pub is_dry_run: bool,
}

impl Side {
    fn subject(self, topic: &str) -> String {
        match self {
            Self::Key => format!("{topic}-key"),
            Self::Value => outputs::value_subject(topic),
        }
    }
}

impl Registry {
    pub fn new(client: Client, config: &SchemaRegistry, job: Job) -> Self {
        let Job { format, topics, changes, reads_keys, bounds, is_dry_run } = job;
        let (naming, may_register, fixed) = (config.subject, config.register.0, Default::default());
        Self {
            client,
            outputs: Outputs {
                format,
                naming,
                may_register,
                is_dry_run,
                topics,
                changes: changes.into(),
                logged: Cache::new(CACHE_SIZE),
                offered: Cache::new(CACHE_SIZE),
                fixed,
            },
            reads_keys,
            bounds,
            schemas: Cache::new(CACHE_SIZE),
            conversions: Cache::new(CACHE_SIZE),
            trust: Trust::new(),
            mappings: None,
            registering: tokio::sync::Mutex::default(),
            throttle: Throttle::default(),
        }
    }

    /// Lets the derived schemas gain the members that copied objects gain.
    pub fn following(self, mappings: Option<Arc<MappingWatcher>>) -> Self {
        Self {
            mappings: mappings.filter(|_| matches!(self.outputs.format, OutputFormat::Same)),
            ..self
        }
    }

    /// Reads the mappings again, and says whether these framings were made for others.
    pub async fn is_outdated(&self, framings: &Framings<'_>) -> bool {
        if let Some(mappings) = &self.mappings {
            mappings.refresh().await;
        }
        !Arc::ptr_eq(&self.changes(), &framings.changes)
    }

    fn changes(&self) -> Arc<Changes> {
        self.mappings
            .as_ref()
            .map_or_else(|| self.outputs.changes.clone(), |mappings| mappings.changes())
    }

    /// Waits for as long as the registry fails. An error is one that waiting cannot mend.
    pub async fn framings<'a>(
        &self,
        records: &[(Option<&'a [u8]>, Envelope<'a>)],
    ) -> anyhow::Result<Framings<'a>> {
        let (mut delays, wait) = (backoff(), self.client.metrics.waits.add("the Schema Registry"));
        loop {
            match self.try_framings(records).await {
                Ok(framings) => return Ok(framings),
                Err(stop @ Failure::Fatal { .. }) => return Err(stop.into()),
                Err(failure) if self.outputs.is_dry_run => return Err(failure.into()),
                Err(failure) => wait.note(&self.warn_of_waiting(failure)),
            }
            sleep(delays.next().unwrap_or_default()).await;
        }
    }

    /// Gives the reason.
    fn warn_of_waiting(&self, failure: Failure) -> String {
        let reason = failure.to_string();
        if self.throttle.allows(&reason) {
            tracing::warn!(reason, "waiting for the schema registry");
        }
        reason
    }

    async fn try_framings<'a>(
        &self,
        records: &[(Option<&'a [u8]>, Envelope<'a>)],
    ) -> Result<Framings<'a>, Failure> {
        let plain_encoder = self.outputs.fixed_encoder(&self.client).await?;
        let changes = self.changes();
        let values = self.framings_of(Side::Value, records).await?;
        let keys =
            if self.reads_keys { self.framings_of(Side::Key, records).await? } else { Vec::new() };
        let mut encoders = Vec::new();
        for framing in values.iter().filter(|_| self.mappings.is_some()) {
            if let Framing::Framed(conversion, _) = framing
                && let Some(encoder) = &conversion.encoder
                && !encoders.iter().any(|known| Arc::ptr_eq(known, encoder))
            {
                encoders.push(encoder.clone());
            }
        }
        Ok(Framings { values, keys, plain_encoder, encoders, changes })
    }

    async fn framings_of<'a>(
        &self,
        side: Side,
        records: &[(Option<&'a [u8]>, Envelope<'a>)],
    ) -> Result<Vec<Framing<'a>>, Failure> {
        let mut framings = vec![Framing::Plain; records.len()];
        let groups = self.group(side, records, &mut framings);
        let schemas = self.schemas_for(side, &groups).await?;
        let mut unreadable = HashMap::<_, Vec<_>>::default();
        for ((topic, id), frames) in &groups {
            let unknown =
                |reason: String| Framing::Unreadable(Kind::UnknownSchema.because(reason).into());
            let mut known = HashMap::default();
            for (position, frame) in frames {
                framings[*position] = match schemas.get(&(*topic, *id)) {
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
                if side == Side::Key && may_be_long(&records[*position].1) {
                    framings[*position] = Framing::Plain;
                } else {
                    unreadable.entry(*topic).or_default().push(frame.id);
                }
            }
        }
        for (topic, ids) in unreadable {
            self.trust.require(&self.client, topic, &side.subject(topic), &ids).await?;
        }
        Ok(framings)
    }

    /// Marks the records whose frames are broken, and leaves out those and the plain ones.
    fn group<'a>(
        &self,
        side: Side,
        records: &[(Option<&'a [u8]>, Envelope<'a>)],
        framings: &mut [Framing<'a>],
    ) -> Groups<'a> {
        let (mut groups, mut trusted_topic) = (Groups::default(), None);
        for (position, (value, envelope)) in records.iter().enumerate() {
            let (bytes, header) =
                if side == Side::Key { (envelope.key, KEY_HEADER) } else { (*value, VALUE_HEADER) };
            let Some(bytes) = bytes else { continue };
            let header = envelope.headers.and_then(|headers| headers.last(header));
            let topic = envelope.topic.unwrap_or_default();
            // Java's serializers write a small number as zeros and then its bytes. No schema has the id 0.
            let may_be_number = side == Side::Key && header.is_none();
            match Frame::read(bytes, header) {
                Ok(Some(frame)) if may_be_number && frame.id == SchemaId::Number(0) => {}
                Ok(Some(frame)) => {
                    groups.entry((topic, frame.id)).or_default().push((position, frame))
                }
                Err(_) if may_be_number && bytes.first() == Some(&0) => {}
                Err(rejection) => framings[position] = Framing::Unreadable(rejection.into()),
                Ok(None) if side == Side::Key || trusted_topic == Some(topic) => {}
                Ok(None) if self.trust.covers(topic) => trusted_topic = Some(topic),
                Ok(None) if self.is_plain_json(bytes) => self.trust.grant(topic),
                Ok(None) => {}
            }
        }
        groups
    }

    fn is_plain_json(&self, value: &[u8]) -> bool {
        value.len() <= self.bounds.max_size && record::parse(value, self.bounds.room).is_ok()
    }

    /// Leaves out the ids that the registry lacks.
    async fn schemas_for<'a>(
        &self,
        side: Side,
        groups: &Groups<'a>,
    ) -> Result<HashMap<(&'a str, SchemaId), Usable>, Failure> {
        let (mut schemas, mut missing) = (HashMap::default(), Vec::new());
        for &(topic, id) in groups.keys() {
            let key = (side.subject(topic), id);
            match self.schemas.get(&key) {
                Some(known) => _ = schemas.insert((topic, id), known),
                None if self.trust.absence(&key.0, id) == Absence::Sure => {}
                None => missing.push((topic, id)),
            }
        }
        let mut pauses = PAUSES_FOR_UNKNOWN_IDS.into_iter();
        while !missing.is_empty() {
            let pause = pauses.next();
            for (topic, id) in std::mem::take(&mut missing) {
                let subject = side.subject(topic);
                if let Some(fetched) = self.client.schema(id, &subject).await? {
                    self.trust.note_found(&subject, id);
                    self.schemas.insert((subject, id), fetched.clone());
                    schemas.insert((topic, id), fetched);
                } else if pause.is_some() && self.trust.absence(&subject, id) == Absence::Unknown {
                    missing.push((topic, id));
                } else {
                    self.trust.note_absent(&self.client, &subject, id).await?;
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
        side: Side,
        topic: &str,
        parsed: &Arc<Parsed>,
        frame: &Frame<'a>,
        known: &mut HashMap<Indexes, Arc<Conversion>>,
    ) -> Result<Framing<'a>, Failure> {
        let (indexes, bytes) = match parsed.split(frame) {
            Ok(split) => split,
            Err(rejection) => return Ok(Framing::Unreadable(rejection.into())),
        };
        if let Some(conversion) = known.get(&indexes) {
            return Ok(Framing::Framed(conversion.clone(), bytes));
        }
        let key = (topic.to_owned(), side, frame.id, indexes.clone());
        let conversion = match self.conversions.get(&key) {
            Some(conversion) if Arc::ptr_eq(&conversion.changes, &self.changes()) => conversion,
            Some(outdated) => self.add_conversion(key, outdated.decoder.clone()).await?,
            // Nothing is registered for a schema until a record has proved to be of it.
            None => match self.try_decoder(side, parsed, &indexes, bytes) {
                Ok(decoder) => self.add_conversion(key, decoder).await?,
                Err(rejection) => return Ok(Framing::Unreadable(rejection.into())),
            },
        };
        known.insert(indexes, conversion.clone());
        Ok(Framing::Framed(conversion, bytes))
    }

    fn try_decoder(
        &self,
        side: Side,
        parsed: &Arc<Parsed>,
        indexes: &[usize],
        bytes: &[u8],
    ) -> Result<Decoder, Rejection> {
        let decoder = Decoder::new(parsed, indexes)?;
        let view = decoder.decode(bytes, None, self.bounds)?;
        if side == Side::Value {
            record::parse(view.as_bytes(), self.bounds.room)?;
        }
        Ok(decoder)
    }

    async fn add_conversion(
        &self,
        key: (String, Side, SchemaId, Indexes),
        decoder: Decoder,
    ) -> Result<Arc<Conversion>, Failure> {
        let (topic, side, id, _) = &key;
        self.trust.grant(topic);
        let _turn = self.registering.lock().await;
        let (changes, earlier) = (self.changes(), self.conversions.get(&key));
        if let Some(current) =
            earlier.as_ref().filter(|known| Arc::ptr_eq(&known.changes, &changes))
        {
            return Ok(current.clone());
        }
        let encoder = match side {
            Side::Key => None,
            Side::Value => self.encoder(topic, *id, &decoder, &changes, earlier.as_deref()).await?,
        };
        if !self.outputs.is_dry_run && earlier.is_none() {
            tracing::info!(subject = side.subject(topic), id = %id, "reading a new schema");
        }
        let conversion = Arc::new(Conversion { decoder, encoder, changes });
        self.conversions.insert(key, conversion.clone());
        Ok(conversion)
    }

    /// One odd member in a mapping must not stop the records whose documents lack it.
    async fn encoder(
        &self,
        topic: &str,
        id: SchemaId,
        decoder: &Decoder,
        changes: &Changes,
        earlier: Option<&Conversion>,
    ) -> Result<Option<Arc<Encoder>>, Failure> {
        let (client, outputs) = (&self.client, &self.outputs);
        let failure = match outputs.encoder(client, topic, id, decoder, changes).await {
            Err(failure @ Failure::Fatal { .. }) if self.mappings.is_some() => failure,
            other => return other,
        };
        let encoder = match earlier {
            Some(earlier) => earlier.encoder.clone(),
            None => outputs.encoder(client, topic, id, decoder, &outputs.changes).await?,
        };
        tracing::warn!(reason = %failure, "the output's schema cannot follow a change of the mapping, so documents that need it are `wrong_type`");
        Ok(encoder)
    }
}

/// Whether a key that is no record of its schema may be a large number instead.
fn may_be_long(envelope: &Envelope<'_>) -> bool {
    envelope.key.is_some_and(|key| key.len() == LONG_SIZE && key[0] == 0)
        && envelope.headers.and_then(|headers| headers.last(KEY_HEADER)).is_none()
}

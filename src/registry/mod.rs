//! Finds out from the Schema Registry how each record of a batch is read and written.
//!
//! A registry that fails is waited for. One that answers is believed about a topic only once it has
//! proved to be that topic's: every registry has a schema 1, so the wrong one would make each record
//! look corrupt.

mod check;
mod client;
mod outputs;
mod register;
mod schemas;

use std::sync::Arc;
use std::time::Duration;

use foldhash::HashMap;
use quick_cache::sync::Cache;
use tokio::time::sleep;

pub use client::{Client, Failure};

use crate::codec::{
    Bounds, Changes, Decoder, Encoder, Frame, Indexes, KEY_HEADER, Parsed, SchemaId, VALUE_HEADER,
};
use crate::config::{OutputFormat, Problem, SchemaRegistry, TopicNames};
use crate::http::backoff;
use crate::record::{self, Envelope, Kind, Rejection};
use crate::telemetry::Throttle;
use outputs::{MOST_VERSIONS, Outputs};
use schemas::Usable;

/// How many of each kind of thing are remembered.
const CACHE_SIZE: usize = 256;
/// A schema that was just registered may not have reached every node.
const PAUSES_FOR_UNKNOWN_IDS: [Duration; 3] =
    [Duration::ZERO, Duration::from_millis(200), Duration::from_millis(800)];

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
}

pub struct Registry {
    client: Client,
    outputs: Outputs,
    reads_keys: bool,
    bounds: Bounds,
    /// By subject too, since each context of a registry has ids of its own.
    schemas: Cache<(String, SchemaId), Usable>,
    conversions: Cache<(String, Side, SchemaId, Indexes), Arc<Conversion>>,
    /// The topics about whose records this registry is believed.
    trusted: Cache<String, ()>,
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
            outputs: Outputs { format, naming, may_register, is_dry_run, topics, changes, fixed },
            reads_keys,
            bounds,
            schemas: Cache::new(CACHE_SIZE),
            conversions: Cache::new(CACHE_SIZE),
            trusted: Cache::new(16 * CACHE_SIZE),
            registering: tokio::sync::Mutex::default(),
            throttle: Throttle::default(),
        }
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
                Err(stop @ Failure::Stop(_)) => return Err(stop.into()),
                Err(failure) if self.outputs.is_dry_run => return Err(failure.into()),
                Err(failure) => wait.note(&self.warn_of_waiting(failure)),
            }
            sleep(delays.next().unwrap_or_default()).await;
        }
    }

    /// Gives the reason.
    fn warn_of_waiting(&self, failure: Failure) -> String {
        let reason = anyhow::Error::from(failure).to_string();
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
        let values = self.framings_of(Side::Value, records).await?;
        let keys =
            if self.reads_keys { self.framings_of(Side::Key, records).await? } else { Vec::new() };
        Ok(Framings { values, keys, plain_encoder })
    }

    async fn framings_of<'a>(
        &self,
        side: Side,
        records: &[(Option<&'a [u8]>, Envelope<'a>)],
    ) -> Result<Vec<Framing<'a>>, Failure> {
        let (mut framings, mut groups) = (vec![Framing::Plain; records.len()], Groups::default());
        for (position, (value, envelope)) in records.iter().enumerate() {
            let (bytes, header) =
                if side == Side::Key { (envelope.key, KEY_HEADER) } else { (*value, VALUE_HEADER) };
            match bytes.map(|bytes| {
                Frame::read(bytes, envelope.headers.and_then(|headers| headers.last(header)))
            }) {
                Some(Ok(Some(frame))) => groups
                    .entry((envelope.topic.unwrap_or_default(), frame.id))
                    .or_default()
                    .push((position, frame)),
                Some(Err(rejection)) => framings[position] = Framing::Unreadable(rejection.into()),
                Some(Ok(None)) | None => {}
            }
        }
        let schemas = self.schemas_for(side, &groups).await?;
        let mut unreadable = Vec::new();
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
            let has_failed =
                |(position, _): &(usize, _)| matches!(framings[*position], Framing::Unreadable(_));
            unreadable.extend(frames.iter().any(has_failed).then_some((*topic, *id)));
        }
        self.require_trust(side, &unreadable).await?;
        Ok(framings)
    }

    /// Leaves out the ids that the registry lacks.
    async fn schemas_for<'a>(
        &self,
        side: Side,
        groups: &Groups<'a>,
    ) -> Result<HashMap<(&'a str, SchemaId), Usable>, Failure> {
        let mut schemas = HashMap::default();
        for pause in PAUSES_FOR_UNKNOWN_IDS {
            let missing: Vec<_> =
                groups.keys().filter(|group| !schemas.contains_key(*group)).collect();
            if !missing.is_empty() && !pause.is_zero() {
                sleep(pause).await;
            }
            for &(topic, id) in missing {
                let key = (side.subject(topic), id);
                if let Some(known) = self.schemas.get(&key) {
                    schemas.insert((topic, id), known);
                } else if let Some(fetched) = self.client.schema(id, &key.0).await? {
                    self.schemas.insert(key, fetched.clone());
                    schemas.insert((topic, id), fetched);
                }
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
            Some(conversion) => conversion,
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
        self.trusted.insert(topic.clone(), ());
        let _turn = self.registering.lock().await;
        if let Some(conversion) = self.conversions.get(&key) {
            return Ok(conversion);
        }
        let encoder = match side {
            Side::Key => None,
            Side::Value => self.outputs.encoder(&self.client, topic, *id, &decoder).await?,
        };
        if !self.outputs.is_dry_run {
            tracing::info!(subject = side.subject(topic), id = %id, "reading a new schema");
        }
        let conversion = Arc::new(Conversion { decoder, encoder });
        self.conversions.insert(key, conversion.clone());
        Ok(conversion)
    }

    /// A record is blamed only once another of its topic has decoded, or its subject lists such an id.
    async fn require_trust(
        &self,
        side: Side,
        unreadable: &[(&str, SchemaId)],
    ) -> Result<(), Failure> {
        for (topic, id) in unreadable {
            if self.trusted.get(*topic).is_some() {
                continue;
            }
            let subject = side.subject(topic);
            let versions = self.client.versions(&subject, MOST_VERSIONS).await?;
            let is_listed = |id| versions.iter().any(|(_, ids)| ids.contains(id));
            if !unreadable.iter().any(|(other, id)| other == topic && is_listed(id)) {
                let (url, key) = (self.client.url(), "schema_registry.url");
                let message = format!(
                    "no record has decoded with the schemas of {url}, and its subject `{subject}` does not list the id {id}; is this the registry that the producers use?"
                );
                self.client.note_failure();
                return Err(Failure::Setup(Problem::new(key, message)));
            }
            self.trusted.insert((*topic).to_owned(), ());
        }
        Ok(())
    }
}

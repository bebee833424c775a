//! Takes one batch through every lookup: read keys, get answers, write, route.

mod chunk;
mod decoding;
mod diagnosis;
mod explain;
mod rounds;
mod shortcut;
mod slices;
mod survey;
#[cfg(test)]
mod tests;
mod waiting;
mod working_record;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::task::{Context, Poll, ready};

use jiff::Timestamp;
use tokio::runtime::Handle;
use tokio::sync::mpsc;
use tokio::task::JoinHandle;
use tokio::time::Instant;

pub use chunk::{Chunk, Disposition};
pub use decoding::{as_json, bounds};
pub use diagnosis::diagnose;
pub use explain::explain;
pub use survey::{Example, Survey, survey};

use crate::budget::{Budget, Ticket};
use crate::codec::Typing;
use crate::config::Limits;
use crate::record::json::MemberFilter;
use crate::record::{Envelope, OwnedRecord, Rejection};
use crate::registry::SchemaSource;
use crate::rules::{Lookup, Output, Rules, Shortcut};
use crate::search::{Answers, Searcher};
use crate::telemetry::{LookupMetrics, Metrics};

/// Records to enrich, from Kafka or from a file.
pub trait Batch: Send + Sync + 'static {
    fn records(&self) -> usize;

    fn input(&self, record: usize) -> Input<'_>;

    /// From when `wait_for` counts. `None` for a record that never waits.
    fn waits_from(&self, record: usize) -> Option<Instant>;
}

#[derive(Clone, Copy)]
pub struct Input<'a> {
    /// `None` for a tombstone, and an error for a record that its reader already refused.
    pub value: Result<Option<&'a [u8]>, &'a Rejection>,
    pub envelope: Envelope<'a>,
    /// Whether it has been rejected before, and is being replayed.
    pub is_dead_letter: bool,
}

impl Input<'_> {
    /// Fixes what `now()` gives for it, unless a tool has done so.
    fn at_time(mut self, now: Timestamp) -> Self {
        self.envelope.now.get_or_insert(now.as_millisecond());
        self
    }

    fn size(&self) -> usize {
        self.value.ok().flatten().map_or(0, <[u8]>::len)
    }
}

impl<'a> From<&'a OwnedRecord> for Input<'a> {
    fn from(record: &'a OwnedRecord) -> Self {
        let value = record.refusal.as_deref().map_or(Ok(record.value.as_deref()), Err);
        Self { value, envelope: record.envelope(), is_dead_letter: false }
    }
}

impl Batch for OwnedRecord {
    fn records(&self) -> usize {
        1
    }

    fn input(&self, _: usize) -> Input<'_> {
        self.into()
    }

    fn waits_from(&self, _: usize) -> Option<Instant> {
        None
    }
}

/// What it takes to try records out, with nothing written.
#[derive(Clone, Copy)]
pub struct DryRun<'a> {
    pub rules: &'a Rules,
    pub searcher: &'a Searcher,
    pub schemas: Option<&'a SchemaSource>,
    pub limits: Limits,
}

pub struct Enricher {
    lookups: Vec<Arc<Lookup>>,
    /// One for each lookup.
    metrics: Vec<LookupMetrics>,
    output: Option<Arc<Output>>,
    shortcut: Option<Shortcut>,
    member_filter: Option<MemberFilter>,
    typing: Typing,
    answers: Arc<dyn Answers>,
    schemas: Option<Arc<SchemaSource>>,
    budget: Arc<Budget>,
    limits: Limits,
    runtime: Handle,
    /// What a record's answers have lately taken, which decides how many records a slice holds.
    answer_bytes_per_record: AtomicUsize,
}

impl Enricher {
    pub fn new(
        rules: &Rules,
        answers: Arc<dyn Answers>,
        budget: Arc<Budget>,
        limits: Limits,
        metrics: &Metrics,
        runtime: Handle,
    ) -> Self {
        Self {
            lookups: rules.lookups.clone(),
            metrics: rules.lookups.iter().map(|lookup| metrics.lookup(&lookup.name)).collect(),
            output: rules.output.clone(),
            shortcut: Shortcut::of(rules),
            member_filter: rules.member_filter(),
            typing: rules.typing(),
            answers,
            schemas: None,
            budget,
            limits,
            runtime,
            answer_bytes_per_record: AtomicUsize::new(0),
        }
    }

    /// Lets it read and write records that have a schema.
    pub fn with_schemas(self, schemas: Option<Arc<SchemaSource>>) -> Self {
        Self { schemas, ..self }
    }

    /// Whether a record may have to wait for its document.
    pub fn may_wait(&self) -> bool {
        self.lookups.iter().any(|lookup| lookup.wait_for.is_some())
    }

    pub fn start(self: &Arc<Self>, batch: Arc<impl Batch>) -> Enrichment {
        let (sender, chunks) = mpsc::channel(1);
        let state = Arc::new(BatchState {
            ticket: self.budget.ticket(),
            is_waiting: AtomicBool::new(false),
        });
        let enricher = self.clone();
        let shared = state.clone();
        let task = self.runtime.spawn(async move {
            if let Err(error) = slices::enrich(&enricher, &*batch, &shared, &sender).await {
                let _ = sender.send(Err(error)).await;
            }
        });
        Enrichment { chunks, state, task }
    }
}

/// What a batch's task and its owner share. The batch keeps its place in line until both are done.
struct BatchState {
    ticket: Ticket,
    is_waiting: AtomicBool,
}

/// A batch on its way. Dropping this abandons it.
///
/// The result comes in chunks, the next made only once the last is taken: one large document
/// copied into every record could otherwise fill memory.
pub struct Enrichment {
    chunks: mpsc::Receiver<anyhow::Result<Chunk>>,
    state: Arc<BatchState>,
    task: JoinHandle<()>,
}

impl Enrichment {
    /// The next chunk. To be called only while records of the batch are outstanding.
    pub fn poll_chunk(&mut self, context: &mut Context<'_>) -> Poll<anyhow::Result<Chunk>> {
        let chunk = ready!(self.chunks.poll_recv(context));
        Poll::Ready(chunk.unwrap_or_else(|| {
            Err(anyhow::anyhow!("a batch's task ended early, which is a bug in inlay"))
        }))
    }

    /// Whether one of its records is waiting for a document.
    pub fn is_waiting(&self) -> bool {
        self.state.is_waiting.load(Ordering::Relaxed)
    }
}

impl Drop for Enrichment {
    fn drop(&mut self) {
        self.task.abort();
    }
}

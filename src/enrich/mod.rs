//! Takes one batch through every lookup: read keys, get answers, write, route.

mod draft;
mod explain;
mod output;
mod rounds;
mod waiting;

use std::sync::Arc;
use std::task::{Context, Poll, ready};
use std::time::SystemTime;

use tokio::runtime::Handle;
use tokio::sync::mpsc;
use tokio::task::JoinHandle;

pub use explain::explain;
pub use output::{Chunk, Fate};

use crate::record::{Envelope, Rejection};
use crate::rules::Lookup;
use crate::search::Searcher;
use crate::telemetry::Metrics;

/// Records to enrich, from Kafka or from a file.
pub trait Batch: Send + Sync + 'static {
    fn inputs(&self) -> impl Iterator<Item = Input<'_>>;

    /// When the first record was consumed. `None` for a file, whose records never wait.
    fn consumed_at(&self) -> Option<SystemTime>;
}

pub struct Input<'a> {
    /// `None` for a tombstone, and an error for a record that its reader already refused.
    pub value: Result<Option<&'a [u8]>, &'a Rejection>,
    pub envelope: Envelope<'a>,
}

pub struct Enricher {
    pub lookups: Vec<Arc<Lookup>>,
    pub searcher: Searcher,
    pub metrics: Arc<Metrics>,
    pub max_record_size: usize,
    /// How many batches it is worth working on at once.
    pub parallel_batches: usize,
    pub runtime: Handle,
}

impl Enricher {
    pub fn start(self: &Arc<Self>, batch: Arc<impl Batch>) -> Enrichment {
        let (sender, chunks) = mpsc::channel(1);
        let enricher = self.clone();
        let task = self.runtime.spawn(async move {
            if let Err(error) = rounds::enrich(&enricher, &*batch, &sender).await {
                let _ = sender.send(Err(error)).await;
            }
        });
        Enrichment { chunks, task }
    }
}

/// A batch on its way. Dropping this abandons it.
///
/// The result comes in chunks, the next made only once the last is taken: one large document
/// copied into every record could otherwise fill memory.
pub struct Enrichment {
    chunks: mpsc::Receiver<anyhow::Result<Chunk>>,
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
}

impl Drop for Enrichment {
    fn drop(&mut self) {
        self.task.abort();
    }
}

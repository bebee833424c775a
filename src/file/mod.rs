//! The worker's job on files and stdin: one line out per record, in order.

mod reader;
mod writer;

use std::future::poll_fn;
use std::sync::Arc;
use std::time::SystemTime;

use tokio::sync::{OwnedSemaphorePermit, Semaphore, mpsc};

pub use reader::{Format, Source, decoded};
pub use writer::Writer;

use crate::config;
use crate::enrich::{self, Enricher, Enrichment, Input};
use crate::record::Envelope;
use reader::Record;

/// Records read ahead of the batcher, at most. Their bytes are bounded separately.
const READ_AHEAD: usize = 4096;

/// A record, and its share of `limits.in_flight`.
type Admitted = (Record, OwnedSemaphorePermit);

struct Batch(Vec<Admitted>);

impl enrich::Batch for Batch {
    fn inputs(&self) -> impl Iterator<Item = Input<'_>> {
        self.0.iter().map(|(record, _)| Input {
            value: record.refusal.as_deref().map_or(Ok(Some(&record.bytes)), Err),
            envelope: Envelope::default(),
        })
    }

    fn consumed_at(&self) -> Option<SystemTime> {
        None
    }
}

/// Enriches all of `sources` into `writer`. This blocks on output, so it is to be the runtime's main future.
pub async fn enrich(
    enricher: Arc<Enricher>,
    sources: Vec<Source>,
    batching: config::Batch,
    limits: config::Limits,
    writer: &mut Writer,
) -> anyhow::Result<()> {
    let (record_sender, records) = mpsc::channel(READ_AHEAD);
    let (batch_sender, mut batches) = mpsc::channel(enricher.parallel_batches);
    let runtime = enricher.runtime.clone();
    // A plain thread, which does not hold up the exit when it is blocked on stdin.
    let reading = std::thread::spawn(move || {
        let budget = limits.in_flight.0.min(u32::MAX as usize);
        let room = Arc::new(Semaphore::new(budget));
        for source in sources {
            for record in source.records(limits.record_size.0)? {
                let record = record?;
                let permit = runtime.block_on(
                    room.clone().acquire_many_owned(record.bytes.len().min(budget) as u32),
                )?;
                record_sender
                    .blocking_send((record, permit))
                    .map_err(|_| anyhow::anyhow!("the output has stopped"))?;
            }
        }
        anyhow::Ok(())
    });
    tokio::spawn(seal_batches(enricher.clone(), records, batching, batch_sender));

    while let Some((batch, mut enrichment)) = batches.recv().await {
        let mut records = batch.0.iter().map(|(record, _)| record);
        while records.len() > 0 {
            let chunk = poll_fn(|context| enrichment.poll_chunk(context)).await?;
            for (fate, record) in chunk.fates().zip(&mut records) {
                writer.write(record, fate, &enricher.metrics)?;
            }
        }
        writer.flush()?;
    }
    reading.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
}

async fn seal_batches(
    enricher: Arc<Enricher>,
    mut records: mpsc::Receiver<Admitted>,
    batching: config::Batch,
    batches: mpsc::Sender<(Arc<Batch>, Enrichment)>,
) {
    while let Ok(slot) = batches.reserve().await
        && let Some(first) = records.recv().await
    {
        let deadline = tokio::time::Instant::now() + batching.linger.0;
        let mut bytes = first.0.bytes.len();
        let mut batch = vec![first];
        while batch.len() < batching.max_records.0
            && bytes < batching.max_size.0
            && let Some(next) = match records.try_recv() {
                Ok(next) => Some(next),
                Err(_) => tokio::time::timeout_at(deadline, records.recv()).await.ok().flatten(),
            }
        {
            bytes += next.0.bytes.len();
            batch.push(next);
        }
        enricher.metrics.consumed.inc_by(batch.len() as u64);
        let batch = Arc::new(Batch(batch));
        slot.send((batch.clone(), enricher.start(batch)));
    }
}

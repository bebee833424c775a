//! The worker's job on files and stdin: one line out per record, in order.

mod reader;
mod writer;

use std::future::poll_fn;
use std::sync::Arc;

use prometheus::IntCounter;
use tokio::runtime::Handle;
use tokio::sync::{OwnedSemaphorePermit, Semaphore, mpsc};
use tokio::time::Instant;

pub use reader::{FileFormat, InputFile, decoded};
pub use writer::Writer;

use crate::budget::{Budget, Charge};
use crate::config;
use crate::enrich::{self, Enricher, Enrichment, Input};
use crate::record::Envelope;
use reader::FileRecord;

/// Records read ahead of the batcher, at most. Their bytes are bounded separately.
const READ_AHEAD: usize = 4096;

struct Admitted {
    record: FileRecord,
    /// Its share of the bytes that may be read ahead.
    _permit: OwnedSemaphorePermit,
}

struct FileBatch {
    records: Vec<Admitted>,
    _charge: Charge,
}

impl enrich::Batch for FileBatch {
    fn records(&self) -> usize {
        self.records.len()
    }

    fn input(&self, record: usize) -> Input<'_> {
        let record = &self.records[record].record;
        Input {
            value: record.refusal.as_deref().map_or(Ok(Some(&record.bytes)), Err),
            envelope: Envelope::default(),
            is_dead_letter: false,
        }
    }

    fn waits_from(&self, _: usize) -> Option<Instant> {
        None
    }
}

pub struct FileJob {
    pub enricher: Arc<Enricher>,
    pub budget: Arc<Budget>,
    pub batching: config::Batch,
    pub limits: config::Limits,
    /// How many batches it is worth working on at once.
    pub parallel_batches: usize,
    pub consumed: IntCounter,
}

/// Enriches all of `files` into `writer`. This blocks on output, so it is to be the runtime's main future.
pub async fn enrich(
    job: FileJob,
    files: Vec<InputFile>,
    writer: &mut Writer,
) -> anyhow::Result<()> {
    let (record_sender, records) = mpsc::channel(READ_AHEAD);
    let (batch_sender, mut batches) = mpsc::channel(job.parallel_batches);
    let runtime = Handle::current();
    let limits = job.limits;
    // A plain thread, which does not hold up the exit when it is blocked on stdin.
    let reading = std::thread::spawn(move || read(files, limits, &record_sender, &runtime));
    tokio::spawn(seal_batches(job, records, batch_sender));

    while let Some((batch, mut enrichment)) = batches.recv().await {
        let mut records = batch.records.iter().map(|admitted| &admitted.record);
        while records.len() > 0 {
            let chunk = poll_fn(|context| enrichment.poll_chunk(context)).await?;
            for (disposition, record) in chunk.dispositions().zip(&mut records) {
                writer.write(record, disposition)?;
            }
        }
        writer.flush()?;
    }
    reading.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
}

fn read(
    files: Vec<InputFile>,
    limits: config::Limits,
    records: &mpsc::Sender<Admitted>,
    runtime: &Handle,
) -> anyhow::Result<()> {
    // The rest of `in_flight` is left for the work on them.
    let most_bytes = limits.in_flight.0.div_ceil(4).min(u32::MAX as usize);
    let room = Arc::new(Semaphore::new(most_bytes));
    for file in files {
        for record in file.records(limits.record_size.0)? {
            let record = record?;
            let bytes = record.bytes.len().min(most_bytes) as u32;
            let permit = match room.clone().try_acquire_many_owned(bytes) {
                Ok(permit) => permit,
                Err(_) => runtime.block_on(room.clone().acquire_many_owned(bytes))?,
            };
            if records.blocking_send(Admitted { record, _permit: permit }).is_err() {
                anyhow::bail!("the output has stopped");
            }
        }
    }
    Ok(())
}

async fn seal_batches(
    job: FileJob,
    mut records: mpsc::Receiver<Admitted>,
    batches: mpsc::Sender<(Arc<FileBatch>, Enrichment)>,
) {
    let batching = job.batching;
    while let Ok(slot) = batches.reserve().await
        && let Some(first) = records.recv().await
    {
        let deadline = Instant::now() + batching.linger.0;
        let mut bytes = first.record.bytes.len();
        let mut batch = vec![first];
        while batch.len() < batching.max_records.0
            && bytes < batching.max_size.0
            && let Some(next) = match records.try_recv() {
                Ok(next) => Some(next),
                Err(_) => tokio::time::timeout_at(deadline, records.recv()).await.ok().flatten(),
            }
        {
            bytes += next.record.bytes.len();
            batch.push(next);
        }
        job.consumed.inc_by(batch.len() as u64);
        let batch = Arc::new(FileBatch { records: batch, _charge: job.budget.charge(bytes) });
        slot.send((batch.clone(), job.enricher.start(batch)));
    }
}

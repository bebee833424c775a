//! The worker: consume, enrich, produce in order, and commit only what the broker acknowledged.
//!
//! `worker` turns the loop, and `pipeline` moves records from `input` to `output`. `window` decides
//! which offsets may be committed, and is all that has to be read to check that none is early.
//! They reach Kafka only through the traits in `seam`, behind which stands `adapter` or `simulator`.

mod adapter;
mod dead_letter;
mod event_hubs;
mod features;
mod group;
mod iam;
mod input;
mod job;
mod output;
mod output_cluster;
mod partitions;
mod pipeline;
mod seam;
mod settings;
#[cfg(test)]
mod simulator;
mod startup;
mod task;
mod topics;
mod window;
mod worker;

use std::sync::Arc;

use tokio::runtime::Handle;

pub use adapter::{Consumed, Reader};
pub use dead_letter::Origin;
pub use job::Job;
pub use seam::Side;
pub use settings::Settings;

use crate::failure::Failure;
use adapter::RdKafka;
use seam::Environment;
use topics::Inspection;

/// Works until a shutdown, or until something happens that no retry will get past.
pub fn run(job: &Job, runtime: &Handle) -> anyhow::Result<()> {
    let environment = Arc::new(RdKafka::new(&job.settings, runtime));
    // Its clients stay until the process ends, since dropping one can block for ever.
    std::mem::forget(environment.clone());
    worker::run(job, environment)
}

/// Tries whether one side's cluster lets the worker in. Blocks for a bounded time.
pub fn reach(settings: &Settings, side: Side, runtime: &Handle) -> Result<(), Failure> {
    RdKafka::new(settings, runtime).partition_counts(side).map(drop)
}

/// Finds what is wrong with the job's topics. Blocks for a bounded time.
pub fn inspect(settings: &Settings, runtime: &Handle) -> Result<Inspection, Failure> {
    topics::inspect(settings, &RdKafka::new(settings, runtime))
}

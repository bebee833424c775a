//! The worker: consume, enrich, produce in order, and commit only what the broker acknowledged.
//!
//! `worker` turns the loop, and `pipeline` moves records from `input` to `output`. `window` decides
//! which offsets may be committed, and is all that has to be read to check that none is early.
//! They reach Kafka only through the traits in `seam`, behind which stands `adapter` or `simulator`.

mod adapter;
mod beside;
mod dead_letter;
mod event_hubs;
mod features;
mod group;
mod iam;
mod input;
mod job;
mod new_topics;
mod output;
mod output_cluster;
mod overwrites;
mod partitions;
mod pipeline;
mod refresh;
mod replay;
mod seam;
mod settings;
#[cfg(test)]
mod simulator;
mod startup;
mod task;
mod topics;
mod window;
mod worker;

use std::collections::BTreeMap;
use std::sync::Arc;

use tokio::runtime::Handle;

pub use adapter::{Consumed, Reader};
pub use dead_letter::{Origin, UNKNOWN_KIND};
pub use job::Job;
pub use refresh::{RefreshOptions, RefreshProgress, RefreshReport, TableCounts};
pub use replay::{Choice, Options as ReplayOptions, Summary as ReplaySummary};
pub use seam::Side;
pub use settings::Settings;
pub use topics::WrittenTopicsAre;

use crate::failure::Failure;
use adapter::RdKafka;
use seam::Environment;
use topics::Inspection;

/// Works until a shutdown, or until something happens that no retry will get past.
pub fn run(job: &Job, runtime: &Handle) -> anyhow::Result<()> {
    worker::run(job, environment(job, runtime))
}

/// Takes the open dead letters through the job. `show_progress` is given the counts so far.
pub fn replay(
    job: &Job,
    runtime: &Handle,
    options: &ReplayOptions,
    show_progress: &dyn Fn(&ReplaySummary),
) -> anyhow::Result<ReplaySummary> {
    replay::run(job, environment(job, runtime), options, show_progress)
}

/// Writes the rows of the job's tables that differ from what a fresh run would leave.
pub fn refresh(
    job: &Job,
    runtime: &Handle,
    options: &RefreshOptions,
    show_progress: &dyn Fn(RefreshProgress),
) -> anyhow::Result<RefreshReport> {
    refresh::run(job, environment(job, runtime), options, show_progress)
}

/// Where the open dead letters begin, in the partitions in which a replay has closed any.
pub fn first_open_letters(
    settings: &Settings,
    runtime: &Handle,
    topic: &str,
) -> anyhow::Result<BTreeMap<i32, i64>> {
    replay::first_open(settings, Arc::new(RdKafka::new(settings, runtime)), topic)
}

/// To be called on the thread that will use it.
fn environment(job: &Job, runtime: &Handle) -> Arc<dyn Environment> {
    let environment = Arc::new(RdKafka::new(&job.settings, runtime));
    // Its clients stay until the process ends, since dropping one can block for ever.
    std::mem::forget(environment.clone());
    environment
}

/// Creates the missing topics that the job writes. Waits for brokers that are down, until a shutdown.
pub fn create_topics(job: &Job, runtime: &Handle) -> anyhow::Result<()> {
    let environment = RdKafka::new(&job.settings, runtime);
    let create =
        || environment.create_topics(&new_topics::missing_topics(&job.settings, &environment)?);
    startup::wait_for_kafka(job, &environment, create).map(drop)
}

/// Tries whether one side's cluster lets the worker in. Blocks for a bounded time.
pub fn reach(settings: &Settings, side: Side, runtime: &Handle) -> Result<(), Failure> {
    RdKafka::new(settings, runtime).partition_counts(side).map(drop)
}

/// Finds what is wrong with the job's topics. Blocks for a bounded time.
pub fn inspect(
    settings: &Settings,
    written_topics: WrittenTopicsAre,
    runtime: &Handle,
) -> Result<Inspection, Failure> {
    topics::inspect(settings, written_topics, &RdKafka::new(settings, runtime))
}

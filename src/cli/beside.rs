//! Runs a command that writes beside a live group.

use std::sync::Arc;

use anyhow::anyhow;
use tokio::runtime::Handle;

use super::run::{SHUTDOWN_DEADLINE, Signals};
use super::setup::{Setup, no_kafka};
use crate::config::{self, ConfigFiles};
use crate::kafka::Job;
use crate::search::Purpose;
use crate::telemetry::Health;

/// An outage has to be waited out: a newer record that it rejected would pass for one that reaches no table.
pub fn load(files: &ConfigFiles) -> anyhow::Result<Setup> {
    let (mut config, problems) = config::load(files)?;
    config.elasticsearch.give_up_after = None;
    Setup::new(config, problems)
}

/// `command` is its name, such as `replay`. A signal lets `work` finish the write that it is at.
pub fn run<T: Send + 'static>(
    mut setup: Setup,
    command: &'static str,
    is_dry_run: bool,
    work: impl FnOnce(&Job, &Handle) -> anyhow::Result<T> + Send + 'static,
) -> anyhow::Result<T> {
    let settings = setup.kafka.take().ok_or_else(|| no_kafka(&format!("inlay {command}")))?;
    let settings = Arc::new(settings.for_command(command));
    let runtime = setup.runtime;
    runtime.block_on(async {
        setup.start_searcher(Purpose::Command).await?;
        let mut schemas = None;
        if let Some(unbuilt) = setup.schemas.take() {
            let purpose = if is_dry_run { Purpose::Command } else { Purpose::Worker };
            let built = schemas.insert(unbuilt.build(&setup, Some(&*settings), purpose).await?);
            built.start(&setup.rules, setup.searcher()).await?;
        }
        let health = Arc::new(Health::default());
        let job = Job {
            settings,
            enricher: setup.enricher(schemas),
            budget: setup.budget.clone(),
            metrics: setup.metrics.clone(),
            health: health.clone(),
            batching: setup.batching,
            limits: setup.limits,
            parallel_batches: setup.parallel_batches,
            exit_at_end: true,
        };

        let mut signals = Signals::new()?;
        let deadline = async {
            signals.next().await;
            health.begin_shutdown();
            let _ = tokio::time::timeout(SHUTDOWN_DEADLINE, signals.next()).await;
        };
        let worked = tokio::select! {
            worked = tokio::task::spawn_blocking(move || work(&job, runtime.handle())) => worked?,
            () = deadline => Err(anyhow!("the shutdown was cut short")),
        };
        worked.map_err(|error| {
            error.context(format!("`inlay {command}` has not finished, so run it again"))
        })
    })
}

//! `inlay run`.

use std::path::Path;
use std::process::ExitCode;
use std::sync::Arc;
use std::time::Duration;

use anyhow::anyhow;
use tokio::signal::unix::{Signal, SignalKind, signal};

use super::setup::Setup;
use super::summary::Summary;
use crate::config::{Problem, Problems};
use crate::kafka;
use crate::search::Purpose;
use crate::telemetry::{self, Health};

/// From a signal to the end of the process, whatever hangs. Within Kubernetes' default of 30 s.
const SHUTDOWN_DEADLINE: Duration = Duration::from_secs(25);

#[derive(clap::Args)]
pub struct Arguments {
    /// Stop once the group has passed the offsets at which the input ended at start
    #[arg(long)]
    exit_at_end: bool,
}

pub fn run(config: &Path, arguments: &Arguments) -> anyhow::Result<ExitCode> {
    let setup = Setup::load(config)?;
    setup.runtime.block_on(work(setup, arguments.exit_at_end)).map(|()| ExitCode::SUCCESS)
}

async fn work(mut setup: Setup, exit_at_end: bool) -> anyhow::Result<()> {
    let missing = || {
        Problems::from(Problem::new(
            "kafka",
            "is required by `inlay run`; add `brokers`, `group`, `input` and `output` below it",
        ))
    };
    let settings = Arc::new(setup.kafka.take().ok_or_else(missing)?);
    let mut signals = Signals {
        terminate: signal(SignalKind::terminate())?,
        interrupt: signal(SignalKind::interrupt())?,
        hangup: signal(SignalKind::hangup())?,
    };
    let health = Arc::new(Health::default());
    telemetry::serve(setup.http.listen, setup.metrics.clone(), health.clone()).await?;
    let registry = setup.registry.take();
    let start = async {
        setup.start_searcher(Purpose::Worker).await?;
        let Some(registry) = registry else { return anyhow::Ok(None) };
        let registry =
            registry.build(&setup.rules, &setup.searcher, &settings, setup.limits).await?;
        registry.start().await?;
        Ok(Some(registry))
    };
    let registry = tokio::select! {
        started = start => started?,
        () = signals.next() => return Ok(()),
    };

    let summary = exit_at_end.then(|| Summary::start(&setup));
    let job = kafka::Job {
        settings,
        enricher: setup.enricher(registry),
        budget: setup.budget,
        metrics: setup.metrics,
        health: health.clone(),
        batching: setup.batching,
        limits: setup.limits,
        parallel_batches: setup.parallel_batches,
        runtime: setup.runtime.handle().clone(),
        exit_at_end,
    };
    let deadline = async {
        signals.next().await;
        tracing::info!("shutting down");
        health.begin_shutdown();
        let _ = tokio::time::timeout(SHUTDOWN_DEADLINE, signals.next()).await;
    };
    tokio::select! {
        worked = tokio::task::spawn_blocking(|| kafka::run(job)) => worked??,
        () = deadline => return Err(anyhow!("the shutdown was cut short; what was not committed will be read again")),
    }
    if let Some(summary) = summary {
        summary.finish();
    }
    Ok(())
}

struct Signals {
    terminate: Signal,
    interrupt: Signal,
    hangup: Signal,
}

impl Signals {
    async fn next(&mut self) {
        tokio::select! {
            _ = self.terminate.recv() => {}
            _ = self.interrupt.recv() => {}
            _ = self.hangup.recv() => {}
        }
    }
}

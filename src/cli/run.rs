//! `inlay run`.

use std::process::ExitCode;
use std::sync::Arc;
use std::thread;
use std::time::{Duration, Instant};

use anyhow::anyhow;
use tokio::signal::unix::{Signal, SignalKind, signal};
use tokio::sync::oneshot;

use super::setup::{Setup, no_kafka};
use super::summary::RunSummary;
use crate::config::ConfigFiles;
use crate::kafka;
use crate::search::Purpose;
use crate::telemetry::{self, Health};

/// From a signal to the end of the process, whatever hangs. Within Kubernetes' default of 30 s.
pub const SHUTDOWN_DEADLINE: Duration = Duration::from_secs(25);

#[derive(clap::Args)]
pub struct RunArgs {
    /// Exit once the group has processed all records that the input had at start-up
    #[arg(long)]
    exit_at_end: bool,
    /// First create any missing topic that the job writes, with the input's number of partitions; outputs also get the input's cleanup.policy
    #[arg(long)]
    create_topics: bool,
}

pub fn run(config: &ConfigFiles, arguments: &RunArgs) -> anyhow::Result<ExitCode> {
    let setup = Setup::load(config)?;
    setup.runtime.block_on(work(setup, arguments)).map(|()| ExitCode::SUCCESS)
}

async fn work(mut setup: Setup, arguments: &RunArgs) -> anyhow::Result<()> {
    let RunArgs { exit_at_end, create_topics } = *arguments;
    let settings = Arc::new(setup.kafka.take().ok_or_else(|| no_kafka("inlay run"))?);
    let mut signals = Signals::new()?;
    let health = Arc::new(Health::default());
    serve_status(&setup, &settings, &health).await?;
    let schemas = setup.schemas.take();
    let start = async {
        setup.start_searcher(Purpose::Worker).await?;
        let Some(schemas) = schemas else { return anyhow::Ok(None) };
        let mut schemas = schemas.build(&setup, Some(&*settings), Purpose::Worker).await?;
        schemas.start(&setup.rules, setup.searcher()).await?;
        Ok(Some(schemas))
    };
    let schemas = tokio::select! {
        started = start => started?,
        () = signals.next() => return Ok(()),
    };

    let summary = exit_at_end.then(|| RunSummary::start(&setup));
    let job = kafka::Job {
        settings,
        enricher: setup.enricher(schemas),
        budget: setup.budget,
        metrics: setup.metrics,
        health: health.clone(),
        batching: setup.batching,
        limits: setup.limits,
        parallel_batches: setup.parallel_batches,
        exit_at_end,
    };
    let deadline = async {
        signals.next().await;
        tracing::info!("shutting down");
        health.begin_shutdown();
        let _ = tokio::time::timeout(SHUTDOWN_DEADLINE, signals.next()).await;
    };
    let runtime = setup.runtime.handle();
    let run = move || {
        let _context = runtime.enter();
        if create_topics {
            kafka::create_topics(&job, runtime)?;
        }
        kafka::run(&job, runtime)
    };
    let (sender, worked) = oneshot::channel();
    // Under its own name, so that `top -H` shows whether the loop is what limits the worker.
    thread::Builder::new().name("inlay-loop".into()).spawn(move || sender.send(run()))?;
    tokio::select! {
        worked = worked => worked??,
        () = deadline => return Err(anyhow!("the shutdown was cut short; what was not committed will be read again")),
    }
    if let Some(summary) = summary {
        summary.finish();
    }
    Ok(())
}

async fn serve_status(
    setup: &Setup,
    kafka: &kafka::Settings,
    health: &Arc<Health>,
) -> anyhow::Result<()> {
    for lookup in setup.rules.lookups.iter().filter(|_| setup.http.show_keys.0) {
        setup.metrics.keep_missed_keys(&lookup.name);
    }
    let worker = telemetry::StatusSource {
        metrics: setup.metrics.clone(),
        health: health.clone(),
        lookups: setup.rules.lookups.clone(),
        config_hash: setup.config_hash.clone(),
        group: kafka.config.group.clone(),
        instance: kafka.config.instance(),
        started: Instant::now(),
        recent: Default::default(),
    };
    telemetry::serve(setup.http.listen, worker).await
}

pub struct Signals {
    terminate: Signal,
    interrupt: Signal,
    hangup: Signal,
}

impl Signals {
    pub fn new() -> std::io::Result<Self> {
        Ok(Self {
            terminate: signal(SignalKind::terminate())?,
            interrupt: signal(SignalKind::interrupt())?,
            hangup: signal(SignalKind::hangup())?,
        })
    }

    pub async fn next(&mut self) {
        tokio::select! {
            _ = self.terminate.recv() => {}
            _ = self.interrupt.recv() => {}
            _ = self.hangup.recv() => {}
        }
    }
}

//! Start-up: checks each lookup against the cluster, and loads those that preload.

use std::time::{Duration, Instant};

use futures_util::future::join_all;

use super::failure::Failure;
use super::outage::backoff;
use super::source::Source;
use super::{Memory, Searcher};
use crate::config::{Problem, Problems};
use crate::rules::Lookup;

/// Long enough to ride out a stray 429.
const PROMPTLY: Duration = Duration::from_millis(500);

/// What to do about a cluster that cannot be reached at start.
#[derive(Clone, Copy, PartialEq)]
pub enum Patience {
    Wait,
    FailPromptly,
}

impl Searcher {
    /// Gets the chosen lookups ready, and lists their problems. Fails only if the cluster does not answer.
    pub async fn start(
        &self,
        patience: Patience,
        is_chosen: impl Fn(&Lookup) -> bool,
    ) -> anyhow::Result<Problems> {
        let chosen =
            self.sources.iter().zip(&self.memories).filter(|(source, _)| is_chosen(&source.lookup));
        let mut problems = Problems::default();
        for result in
            join_all(chosen.map(|(source, memory)| persist(source, memory, patience))).await
        {
            match result {
                Ok(warnings) => problems.warnings.extend(warnings),
                Err(Failure::Setup(found)) => problems.absorb(found.into_iter().collect()),
                Err(passing) => return Err(passing.into()),
            }
        }
        Ok(problems)
    }
}

async fn persist(
    source: &Source,
    memory: &Memory,
    patience: Patience,
) -> Result<Vec<Problem>, Failure> {
    let (started, mut delays) = (Instant::now(), backoff());
    loop {
        match start(source, memory).await {
            Err(failure @ Failure::Passing(_)) if patience == Patience::Wait => {
                source.outage.note_failure(&source.lookup.name, started, &failure)
            }
            Err(Failure::Passing(_)) if started.elapsed() < PROMPTLY => {}
            result => return result.inspect(|_| source.outage.note_success(&source.lookup.name)),
        }
        tokio::time::sleep(delays.next().unwrap_or_default()).await;
    }
}

async fn start(source: &Source, memory: &Memory) -> Result<Vec<Problem>, Failure> {
    let warnings = source.verify().await?;
    if let Memory::Preload(preload) = memory {
        preload.load().await?;
        tokio::spawn(preload.clone().keep_fresh());
    }
    Ok(warnings)
}

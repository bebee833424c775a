//! All that a worker is given to run.

use std::sync::Arc;

use super::settings::Settings;
use crate::budget::Budget;
use crate::config;
use crate::enrich::Enricher;
use crate::telemetry::{Health, Metrics};

pub struct Job {
    pub settings: Arc<Settings>,
    pub enricher: Arc<Enricher>,
    pub budget: Arc<Budget>,
    pub metrics: Arc<Metrics>,
    pub health: Arc<Health>,
    pub batching: config::Batch,
    pub limits: config::Limits,
    /// How many batches it is worth working on at once.
    pub parallel_batches: usize,
    pub exit_at_end: bool,
}

//! Structured logs on stderr.

use std::io::{self, IsTerminal};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use tracing::Level;
use tracing_subscriber::filter::{LevelFilter, Targets};
use tracing_subscriber::prelude::*;

use tracing_subscriber::fmt::format::JsonFields;

use crate::config::{Log, LogFormat, LogLevel};

pub fn init_logs(config: &Log) {
    let level = match config.level {
        LogLevel::Error => Level::ERROR,
        LogLevel::Warn => Level::WARN,
        LogLevel::Info => Level::INFO,
        LogLevel::Debug => Level::DEBUG,
        LogLevel::Trace => Level::TRACE,
    };
    // Libraries stay quiet: at finer levels they print requests, and with them secrets.
    // AWS's crates quote whole replies even in their warnings.
    let filter = Targets::new()
        .with_target("inlay", level)
        .with_target("aws_", LevelFilter::OFF)
        // It closes a closed consumer again when that is dropped, and logs the failure as an error.
        .with_target("rdkafka::consumer::base_consumer", LevelFilter::OFF)
        .with_default(level.min(Level::WARN));
    let layer = tracing_subscriber::fmt::layer().with_writer(io::stderr).with_target(false);
    let layer = match config.format {
        LogFormat::Text => layer.with_ansi(io::stderr().is_terminal()).boxed(),
        LogFormat::Json => layer.json().flatten_event(true).boxed(),
    };
    tracing_subscriber::registry().with(layer).with(filter).init();
}

/// If so, all else on stderr should be a log line too.
pub fn logs_are_json() -> bool {
    tracing::dispatcher::get_default(|logger| logger.is::<JsonFields>())
}

/// Keeps a lasting fault from flooding the log.
#[derive(Default)]
pub struct Throttle(Mutex<Option<(Instant, String)>>);

impl Throttle {
    /// The same message passes every ten seconds, another one every second.
    pub fn allows(&self, message: &str) -> bool {
        let mut last = self.0.lock();
        let is_due = last.as_ref().is_none_or(|(at, said)| {
            at.elapsed() > Duration::from_secs(if said == message { 10 } else { 1 })
        });
        if is_due {
            *last = Some((Instant::now(), message.to_owned()));
        }
        is_due
    }
}

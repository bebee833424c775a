//! Passes librdkafka's logs and errors on to ours.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use parking_lot::Mutex;
use rdkafka::ClientContext;
use rdkafka::config::RDKafkaLogLevel;
use rdkafka::consumer::ConsumerContext;
use rdkafka::error::{KafkaError, RDKafkaErrorCode};

use super::kerberos::without_command;
use super::refusal;
use crate::telemetry::Throttle;

#[derive(Default)]
pub struct ClientLog(Throttle);

impl ClientContext for ClientLog {
    fn log(&self, level: RDKafkaLogLevel, facility: &str, message: &str) {
        let message = without_command(facility, message);
        // FAIL comes again as an error, and CONFWARN is about properties meant for the other client.
        if level as i32 > RDKafkaLogLevel::Warning as i32 || matches!(facility, "FAIL" | "CONFWARN")
        {
            tracing::debug!(facility, detail = message, "Kafka client");
        } else if self.0.allows(facility) {
            tracing::warn!(facility, detail = message, "Kafka client");
        }
    }

    fn error(&self, error: KafkaError, reason: &str) {
        let code = error.rdkafka_error_code();
        if code != Some(RDKafkaErrorCode::PartitionEOF) && self.0.allows(&error.to_string()) {
            let fix = code.and_then(|code| refusal::fix_for(code, reason));
            tracing::warn!(reason, fix, "Kafka client error");
        }
    }
}

/// Keeps a client's errors instead of logging them, so that start-up can give one clear message.
#[derive(Default)]
pub struct ErrorCollector {
    pub errors: Mutex<Vec<(RDKafkaErrorCode, String)>>,
    /// A poll that has served log lines gives nothing, although errors may wait behind them.
    pub has_logged: AtomicBool,
}

impl ClientContext for ErrorCollector {
    fn log(&self, _: RDKafkaLogLevel, facility: &str, message: &str) {
        self.has_logged.store(true, Relaxed);
        let message = without_command(facility, message);
        tracing::debug!(facility, detail = message, "Kafka client");
    }

    fn error(&self, error: KafkaError, reason: &str) {
        let code =
            error.rdkafka_error_code().filter(|code| *code != RDKafkaErrorCode::AllBrokersDown);
        self.errors.lock().extend(code.map(|code| (code, reason.to_owned())));
    }
}

impl ConsumerContext for ErrorCollector {}

//! librdkafka 2.16 tells only its debug log which versions of each request a broker takes.
//! Where one is lacking, it waits for ever or sends an older one that guarantees less.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use parking_lot::Mutex;
use rdkafka::config::RDKafkaLogLevel;
use rdkafka::consumer::ConsumerContext;
use rdkafka::error::KafkaError;
use rdkafka::{ClientConfig, ClientContext};

/// The context of a client that is made to read that log.
#[derive(Default)]
pub struct ApiVersions {
    /// By the number of the request.
    newest: Mutex<BTreeMap<i16, i16>>,
    is_complete: AtomicBool,
}

impl ApiVersions {
    pub fn turn_on_log(config: &mut ClientConfig) {
        config.set("debug", "feature").set_log_level(RDKafkaLogLevel::Debug);
    }

    /// `None` until the client has been polled for a broker's whole list.
    pub fn has(&self, request: i16, version: i16) -> Option<bool> {
        let is_complete = self.is_complete.load(Relaxed);
        is_complete.then(|| self.newest.lock().get(&request) >= Some(&version))
    }
}

impl ClientContext for ApiVersions {
    fn log(&self, _: RDKafkaLogLevel, _: &str, line: &str) {
        let mut newest = self.newest.lock();
        match request_and_newest_version(line) {
            Some((request, version)) => _ = newest.insert(request, version),
            // What librdkafka makes of the list comes right after it.
            None if line.contains(" Feature ") && !newest.is_empty() => {
                self.is_complete.store(true, Relaxed)
            }
            None => {}
        }
    }

    /// Whoever asks learns of a failure from its own request.
    fn error(&self, _: KafkaError, _: &str) {}
}

impl ConsumerContext for ApiVersions {}

/// Of a line that ends like `ApiKey Fetch (1) Versions 0..12`.
fn request_and_newest_version(line: &str) -> Option<(i16, i16)> {
    let (name, versions) = line.split_once(" ApiKey ")?.1.split_once(") Versions ")?;
    Some((name.rsplit_once('(')?.1.parse().ok()?, versions.split_once("..")?.1.parse().ok()?))
}

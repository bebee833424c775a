//! What the worker is waiting for, as the status page tells it.

use std::collections::BTreeMap;
use std::sync::{Arc, Weak};
use std::time::Instant;

use parking_lot::Mutex;

#[derive(Clone, Default)]
pub struct Waits(Arc<Mutex<Vec<Weak<Wait>>>>);

/// One thing that may be waited for. Dropping it ends the wait.
pub struct Wait {
    subject: String,
    /// Since when, and the latest reason.
    state: Mutex<Option<(Instant, String)>>,
}

#[derive(serde::Serialize)]
pub struct Waiting {
    #[serde(rename = "for")]
    pub subject: String,
    pub reason: String,
    pub seconds: u64,
}

impl Waits {
    pub fn add(&self, subject: impl Into<String>) -> Arc<Wait> {
        let wait = Arc::new(Wait { subject: subject.into(), state: Mutex::default() });
        let mut all = self.0.lock();
        all.retain(|other| other.strong_count() > 0);
        all.push(Arc::downgrade(&wait));
        wait
    }

    /// One for each subject.
    pub fn current(&self) -> Vec<Waiting> {
        let mut by_subject = BTreeMap::new();
        for wait in self.0.lock().iter().filter_map(Weak::upgrade) {
            if let Some((since, reason)) = wait.state.lock().clone() {
                let (subject, seconds) = (wait.subject.clone(), since.elapsed().as_secs());
                by_subject.entry(subject.clone()).or_insert(Waiting { subject, reason, seconds });
            }
        }
        by_subject.into_values().collect()
    }
}

impl Wait {
    pub fn note(&self, reason: &str) {
        let mut state = self.state.lock();
        reason.clone_into(&mut state.get_or_insert_with(|| (Instant::now(), String::new())).1);
    }

    pub fn end(&self) {
        *self.state.lock() = None;
    }
}

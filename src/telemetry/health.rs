//! What the probes report.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use parking_lot::Mutex;

/// Longer than any chain of bounded waits on a broker within one turn of the loop.
const LONGEST_TURN: Duration = Duration::from_secs(120);

#[derive(Default)]
pub struct Health {
    /// `None` until the loop starts: waiting for a server at start is no reason to restart.
    last_turn: Mutex<Option<Instant>>,
    stopping: AtomicBool,
}

impl Health {
    pub fn note_turn(&self) {
        *self.last_turn.lock() = Some(Instant::now());
    }

    pub fn begin_shutdown(&self) {
        self.stopping.store(true, Ordering::Relaxed);
    }

    pub fn is_stopping(&self) -> bool {
        self.stopping.load(Ordering::Relaxed)
    }

    pub fn is_alive(&self) -> bool {
        self.last_turn.lock().is_none_or(|turn| turn.elapsed() < LONGEST_TURN)
    }

    pub fn is_ready(&self) -> bool {
        self.last_turn.lock().is_some() && !self.is_stopping()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_worker_is_ready_from_its_first_turn_until_shutdown() {
        let health = Health::default();
        assert!(health.is_alive() && !health.is_ready());
        health.note_turn();
        assert!(health.is_alive() && health.is_ready());
        health.begin_shutdown();
        assert!(health.is_alive() && !health.is_ready());
    }
}

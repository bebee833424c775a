//! Drives the real binary and the real servers from outside, sharing no code with the worker.

// Each program that includes this module uses a different part of it.
#![allow(dead_code)]

pub mod fault;
mod headers;
pub mod http;
pub mod inlay;
pub mod kafka;
pub mod process;
pub mod proxy;
pub mod record;
pub mod registry;
pub mod relay;
pub mod search;
pub mod server;

use std::thread;
use std::time::{Duration, Instant};

/// Long enough that only a hang reaches it, however busy the machine.
pub const PATIENCE: Duration = Duration::from_secs(90);

/// Tries `attempt` until it gives a value.
#[track_caller]
pub fn wait_for<T>(what: &str, attempt: impl FnMut() -> Option<T>) -> T {
    wait_within(PATIENCE, what, attempt)
}

#[track_caller]
fn wait_within<T>(patience: Duration, what: &str, mut attempt: impl FnMut() -> Option<T>) -> T {
    let deadline = Instant::now() + patience;
    loop {
        if let Some(value) = attempt() {
            return value;
        }
        assert!(Instant::now() < deadline, "gave up waiting for {what}");
        thread::sleep(Duration::from_millis(25));
    }
}

#[track_caller]
pub fn wait_until(what: &str, mut condition: impl FnMut() -> bool) {
    wait_for(what, || condition().then_some(()));
}

/// Keeps parallel tests, and what an interrupted run left behind, apart on one server.
fn unique_prefix() -> String {
    format!("inlay-test-{:012x}-", fastrand::u64(..1 << 48))
}

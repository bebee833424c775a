//! The last minute of a few counts, from which the status page tells how the worker is doing now.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use serde::Serialize;

use super::Metrics;
use crate::record::Kind;
use crate::rules::Route;

pub const READING_INTERVAL: Duration = Duration::from_secs(1);
pub const RATE_PERIOD: Duration = Duration::from_secs(10);
pub const MINUTE: Duration = Duration::from_secs(60);
/// Batching, commits and rebalances hold a record up for less than this.
const USUAL_LAG_SECONDS: u64 = 10;

#[derive(Default)]
pub struct RecentReadings(Mutex<VecDeque<Reading>>);

/// The counts at one moment.
#[derive(Clone, Copy)]
pub struct Reading {
    at: Instant,
    finished: u64,
    pub rejected: [u64; Kind::ALL.len()],
    pub lag: u64,
    /// Of the partition that is furthest behind.
    pub lag_seconds: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Pace {
    KeepingUp,
    CatchingUp,
    FallingBehind,
    Stalled,
}

impl RecentReadings {
    pub fn add(&self, reading: Reading) {
        let mut readings = self.0.lock();
        readings.retain(|earlier| reading.at - earlier.at <= MINUTE);
        readings.push_back(reading);
    }

    /// The oldest reading within `period` before `now`, or else `now` itself.
    pub fn before(&self, now: &Reading, period: Duration) -> Reading {
        *self.0.lock().iter().find(|earlier| now.at - earlier.at <= period).unwrap_or(now)
    }
}

impl Reading {
    pub fn of(metrics: &Metrics) -> Self {
        let partitions = metrics.lag.partitions();
        Self {
            at: Instant::now(),
            finished: Route::ALL.iter().map(|route| metrics.routed(*route).get()).sum(),
            rejected: Kind::ALL.map(|kind| metrics.rejected(kind).get()),
            lag: partitions.iter().map(|held| held.lag).sum(),
            lag_seconds: partitions.iter().map(|held| held.lag_seconds).max().unwrap_or(0),
        }
    }

    pub fn records_per_second(&self, earlier: &Self) -> f64 {
        let seconds = (self.at - earlier.at).max(READING_INTERVAL).as_secs_f64();
        self.finished.saturating_sub(earlier.finished) as f64 / seconds
    }

    pub fn pace(&self, earlier: &Self) -> Pace {
        if self.lag_seconds < USUAL_LAG_SECONDS {
            Pace::KeepingUp
        } else if self.finished <= earlier.finished {
            Pace::Stalled
        } else if self.lag < earlier.lag {
            Pace::CatchingUp
        } else {
            Pace::FallingBehind
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn reading(at: Instant, finished: u64, lag: u64, lag_seconds: u64) -> Reading {
        Reading { at, finished, rejected: [0; Kind::ALL.len()], lag, lag_seconds }
    }

    #[test]
    fn the_rate_is_that_of_the_last_seconds_and_not_of_the_worker_s_life() {
        let (start, readings) = (Instant::now(), RecentReadings::default());
        let at = |second| start + Duration::from_secs(second);
        for second in 0..100 {
            readings.add(reading(at(second), 50 * second.saturating_sub(80), 0, 0));
        }
        let now = reading(at(100), 1000, 0, 0);
        assert_eq!(now.records_per_second(&readings.before(&now, RATE_PERIOD)), 50.0);
        assert_eq!(now.records_per_second(&now), 0.0);
        assert_eq!(readings.0.lock().len(), 61);
    }

    #[test]
    fn the_pace_goes_by_the_lag_and_by_how_it_changes() {
        let at = Instant::now();
        for (finished, lag, lag_seconds, pace) in [
            (100, 0, 0, Pace::KeepingUp),
            (200, 9000, 1, Pace::KeepingUp),
            (100, 500, 30, Pace::Stalled),
            (200, 400, 30, Pace::CatchingUp),
            (200, 600, 30, Pace::FallingBehind),
        ] {
            let now = reading(at, finished, lag, lag_seconds);
            assert_eq!(now.pace(&reading(at, 100, 500, 20)), pace);
        }
    }
}

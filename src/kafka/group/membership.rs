//! Whether the group still counts this worker as the owner of its partitions.
//!
//! librdkafka can hold on to partitions for minutes after the group has given them to others, so
//! the worker does not rely on being told.

use std::sync::Arc;
use std::time::Duration;

use tokio::time::Instant;

use crate::kafka::seam::Consumer;

const CHECK_INTERVAL: Duration = Duration::from_millis(100);

pub struct Membership {
    consumer: Arc<dyn Consumer>,
    /// `None` while the worker has no partitions.
    tenure: Option<Tenure>,
}

struct Tenure {
    /// The id under which the worker got its partitions.
    member_id: Option<Vec<u8>>,
    began: Instant,
    last_check: Instant,
    dropped_since: Option<Instant>,
}

impl Membership {
    pub fn new(consumer: Arc<dyn Consumer>) -> Self {
        Self { consumer, tenure: None }
    }

    pub fn note_assigned(&mut self) {
        self.tenure.get_or_insert_with(|| Tenure {
            member_id: self.consumer.member_id(),
            began: Instant::now(),
            last_check: Instant::now(),
            dropped_since: None,
        });
    }

    pub fn note_all_revoked(&mut self) {
        self.tenure = None;
    }

    /// The brokers have answered a commit that was sent at this time with "unknown member".
    pub fn note_unknown_member(&mut self, sent: Instant) {
        if let Some(tenure) = self.tenure.as_mut().filter(|tenure| tenure.began <= sent) {
            tenure.dropped_since.get_or_insert_with(Instant::now);
        }
    }

    pub fn check_if_due(&mut self) {
        if self.tenure.as_ref().is_some_and(|tenure| tenure.last_check.elapsed() >= CHECK_INTERVAL)
        {
            self.check();
        }
    }

    /// Returns whether offsets may be committed. Without an id, the brokers would not check who commits.
    pub fn check(&mut self) -> bool {
        let Some(tenure) = &mut self.tenure else { return false };
        tenure.last_check = Instant::now();
        if tenure.member_id.is_none() || tenure.member_id != self.consumer.member_id() {
            tenure.dropped_since.get_or_insert_with(Instant::now);
        }
        tenure.dropped_since.is_none() && !self.consumer.is_assignment_lost()
    }

    /// Since when the worker has known that the partitions which it holds are not its own.
    pub fn dropped_since(&self) -> Option<Instant> {
        self.tenure.as_ref()?.dropped_since
    }
}

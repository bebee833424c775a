//! Takes partitions on, pauses them, and hands them over.

use tokio::time::Instant;

use super::Pipeline;
use super::owned::{OwnedPartition, TopicBeingRead};
use crate::kafka::output::WriteError;
use crate::kafka::partitions::Partition;

impl Pipeline {
    pub fn assigned(&self) -> Vec<Partition> {
        self.owned.keys().copied().collect()
    }

    pub fn assign(&mut self, partitions: &[Partition]) {
        self.outside_group_since = None;
        if partitions.is_empty() {
            return;
        }
        tracing::info!(partitions = partitions.len(), "partitions assigned");
        self.membership.note_assigned();
        for &partition in partitions {
            debug_assert!(!self.window.knows(partition), "a revoke leaves nothing in the window");
            // An id that is out of date here costs repeats, where taking the next one could lose records.
            let uuid = self.latest_uuids.get(&partition.topic).copied().flatten();
            let topic = uuid.map_or(TopicBeingRead::Since(Instant::now()), TopicBeingRead::With);
            self.owned.insert(partition, OwnedPartition::new(topic));
        }
    }

    /// Hands these partitions over, and only these: the others' batches go on.
    pub fn revoke(&mut self, partitions: &[Partition]) -> anyhow::Result<()> {
        let lost = self.consumer.is_assignment_lost() || self.dropped_since().is_some();
        tracing::info!(partitions = partitions.len(), lost, "partitions revoked");
        if lost {
            self.outside_group_since.get_or_insert_with(Instant::now);
        }
        self.intake.seal_all(&mut self.window);
        let settled = if self.membership.check() {
            self.settle()
        } else if self.is_writing() {
            // Others own them by now, so what is not yet delivered had better not be.
            Err(WriteError::Restart("the partitions were lost".into()))
        } else {
            Ok(())
        };
        // A consumer that was thrown out might have joined under a new id by the time that it commits.
        if !self.is_transactional() && self.membership.check() {
            let mut offsets = self.group_offsets(self.window.restart_at());
            offsets.retain(|partition, _| partitions.contains(partition));
            if let Err(error) = self.consumer.commit_on_release(&offsets) {
                self.committer.note_failure(&error);
            }
        }
        self.window.revoke(partitions);
        partitions.iter().for_each(|partition| self.bisector.forget(*partition));
        self.owned.retain(|partition, _| !partitions.contains(partition));
        if self.owned.is_empty() {
            self.membership.note_all_revoked();
        }
        settled.or_else(|error| self.restart_producer(error))
    }

    /// Pauses every partition, or else just those that can take no more because a record waits
    /// for its document or its topic.
    pub fn pause(&mut self, pauses_all: bool) {
        let waiting = self.intake.held_up(&self.window);
        for pause in [true, false] {
            let mut changed = Vec::new();
            for (partition, owned) in &mut self.owned {
                let is_wanted = pauses_all || owned.held.is_some() || waiting.contains(partition);
                if is_wanted == pause && std::mem::replace(&mut owned.is_paused, pause) != pause {
                    changed.push(*partition);
                }
            }
            if !changed.is_empty()
                && let Err(error) = self.consumer.set_paused(&changed, pause)
            {
                let reason = error.to_string();
                tracing::warn!(pause, reason, "partitions could not be paused or resumed");
            }
        }
    }
}

//! What a refresh tells while it runs, and at its end.

use super::fingerprint::Fingerprint;
use crate::kafka::beside::Command;

/// Progress is told after so many steps.
const STEPS_BETWEEN_REPORTS: u64 = 4096;

#[derive(Clone, Copy)]
pub struct RefreshProgress {
    /// As in `reading the input`.
    pub stage: &'static str,
    pub done: u64,
    pub total: u64,
    /// What those two count, as in `offsets`.
    pub unit: &'static str,
}

/// Tells of one stage's progress, and ends the stage at a signal.
pub(super) struct StageMeter<'a> {
    command: &'a Command<'a>,
    tell: &'a dyn Fn(RefreshProgress),
    told: RefreshProgress,
}

impl<'a> StageMeter<'a> {
    pub fn new(
        command: &'a Command<'a>,
        tell: &'a dyn Fn(RefreshProgress),
        stage: &'static str,
    ) -> Self {
        Self { command, tell, told: RefreshProgress { stage, done: 0, total: 0, unit: "" } }
    }

    pub fn set_total(&mut self, total: u64, unit: &'static str) {
        self.told = RefreshProgress { total, unit, ..self.told };
        (self.tell)(self.told);
    }

    pub fn reach(&mut self, done: u64) -> anyhow::Result<()> {
        if done < self.told.done + STEPS_BETWEEN_REPORTS {
            return Ok(());
        }
        self.told.done = done;
        (self.tell)(self.told);
        self.command.stop_if_asked()
    }
}

#[derive(Default)]
pub struct RefreshReport {
    pub tables: Vec<TableCounts>,
    /// Keys whose newest record the job rejects.
    pub rejected: u64,
    /// Where the first of those records stands, as `inlay explain --at` takes it.
    pub first_rejected: Option<String>,
    pub dead_letters: u64,
    /// Records of the input that have no key.
    pub keyless: u64,
}

/// A dry run counts what it would write.
#[derive(Default)]
pub struct TableCounts {
    pub table: String,
    /// Of the inputs whose records can reach it.
    pub keys: u64,
    pub unchanged: u64,
    pub written: RowChanges,
    /// Rows whose key the input does not have.
    pub without_input: u64,
}

#[derive(Clone, Copy, Default)]
pub struct RowChanges {
    pub added: u64,
    pub changed: u64,
    pub deleted: u64,
}

impl TableCounts {
    /// Keys that got a newer record meanwhile, or whose newest record cannot be told.
    pub fn skipped(&self) -> u64 {
        let RowChanges { added, changed, deleted } = self.written;
        self.keys.saturating_sub(self.unchanged + added + changed + deleted)
    }
}

impl RowChanges {
    pub(super) fn count(&mut self, held: Fingerprint, is_deleted: bool) {
        if is_deleted {
            self.deleted += 1;
        } else if held == Fingerprint::ABSENT {
            self.added += 1;
        } else {
            self.changed += 1;
        }
    }
}

//! What became of the open dead letters.

use std::collections::BTreeMap;

#[derive(Debug, Default)]
pub struct Summary {
    pub chosen: u64,
    pub not_chosen: u64,
    pub of_other_jobs: u64,
    /// Also those that the job itself now drops.
    pub replayed: u64,
    /// Dropped, since their key has a later record.
    pub superseded: u64,
    pub failed_again: u64,
    /// By the reason, which follows "held back, since".
    pub held_back: BTreeMap<&'static str, u64>,
    /// Results of newer records that were written to stay on top.
    pub rewritten: u64,
}

/// Of a letter that was chosen.
#[derive(Clone, Copy)]
pub(super) enum Ending {
    Replayed,
    Superseded,
    FailedAgain,
    HeldBack(&'static str),
}

impl Summary {
    /// How many of the chosen are done with.
    pub fn taken(&self) -> u64 {
        self.replayed + self.superseded + self.failed_again + self.held_back.values().sum::<u64>()
    }

    pub(super) fn count(&mut self, ending: Ending) {
        *match ending {
            Ending::Replayed => &mut self.replayed,
            Ending::Superseded => &mut self.superseded,
            Ending::FailedAgain => &mut self.failed_again,
            Ending::HeldBack(reason) => self.held_back.entry(reason).or_default(),
        } += 1;
    }
}

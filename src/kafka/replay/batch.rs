//! Enriches some dead letters, writes what they become, and closes them.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::Replay;
use super::letter::{OpenLetter, Standing};
use super::summary::Ending;
use crate::kafka::beside::{Fate, Row, Write, is_refusal};
use crate::kafka::input::ConsumedBatch;
use crate::kafka::partitions::{Offsets, Position};

const UNWRITABLE: &str = "the job's topics cannot take them";
const MAY_BE_NO_TABLE: &str =
    "their key has a later record, and the brokers do not tell whether the output is compacted";

/// What is to be done for one letter.
struct Step {
    writes: Vec<Write>,
    /// `None` for a letter that was not chosen.
    ending: Option<Ending>,
}

impl Replay<'_> {
    /// Takes at least the first of the letters, and says how many.
    pub(super) fn take_batch(&mut self, letters: &[OpenLetter]) -> anyhow::Result<usize> {
        let steps = self.steps(letters)?;
        let letters = &letters[..steps.len()];
        match self.close(letters, steps) {
            Err(error) if is_refusal(&error) => self.single_out(letters, &error)?,
            closed => closed?,
        }
        Ok(letters.len())
    }

    /// The brokers have refused a record, and do not say which.
    fn single_out(
        &mut self,
        letters: &[OpenLetter],
        refusal: &anyhow::Error,
    ) -> anyhow::Result<()> {
        self.writer.as_mut().expect("only a write is refused").recover()?;
        let [letter] = letters else {
            return letters.chunks(1).try_for_each(|one| self.take_batch(one).map(drop));
        };
        tracing::warn!(reason = refusal.to_string(), "the brokers refuse a dead letter's record");
        let step = self.kept_open(letter, letter.is_chosen.then_some(Ending::FailedAgain));
        self.close(letters, vec![step])
    }

    /// For as many of the letters as make a batch, and as have results that fit in memory.
    fn steps(&self, letters: &[OpenLetter]) -> anyhow::Result<Vec<Step>> {
        let job = self.command.job;
        let mut batch = ConsumedBatch::new(job.settings.inputs.clone(), false);
        let mut steps = Vec::new();
        let mut places = Vec::new();
        for letter in letters.iter().take(job.batching.max_records.0) {
            let step = self.step_without_lookups(letter);
            if step.is_none() {
                batch.push(letter.polled());
                places.push(steps.len());
            }
            steps.push(step);
            if batch.size() >= job.batching.max_size.0 {
                break;
            }
        }
        let mut size = 0;
        self.command.enrich(Arc::new(batch), |index, fate| {
            if size <= job.limits.in_flight.0 {
                let step = self.step_for(&letters[places[index]], fate);
                size += step.writes.iter().map(Write::size).sum::<usize>();
                steps[places[index]] = Some(step);
            }
        })?;
        Ok(steps.into_iter().map_while(|step| step).collect())
    }

    fn step_without_lookups(&self, letter: &OpenLetter) -> Option<Step> {
        let held_back = |reason| Some(self.kept_open(letter, Some(Ending::HeldBack(reason))));
        match (letter.standing, &letter.origin) {
            _ if !letter.is_chosen => Some(self.kept_open(letter, None)),
            (Standing::Unknown(reason), _) => held_back(reason),
            (Standing::Superseded, Some(origin)) => {
                let output = self.command.job.settings.names.output.for_input(&origin.topic);
                let output = &self.command.topics.written[&*output];
                if output.are_settings_untold {
                    return held_back(MAY_BE_NO_TABLE);
                }
                let dropped = Step { writes: Vec::new(), ending: Some(Ending::Superseded) };
                output.is_compacted.then_some(dropped)
            }
            _ => None,
        }
    }

    fn step_for(&self, letter: &OpenLetter, fate: Fate) -> Step {
        let (writes, ending) = match fate {
            // Only some route is a table, and the other topics still lack the record.
            Fate::Written(mut writes) if letter.standing == Standing::Superseded => {
                let count = writes.len();
                writes.retain(|write| self.command.row_of(write).is_none());
                let is_whole = writes.len() == count;
                (writes, if is_whole { Ending::Replayed } else { Ending::Superseded })
            }
            Fate::Written(writes) => (writes, Ending::Replayed),
            Fate::Dropped => (Vec::new(), Ending::Replayed),
            // Without a source, its new headers would name the dead letters' own topic as that.
            Fate::Rejected(Some(again)) if letter.origin.is_some() => {
                (vec![again], Ending::FailedAgain)
            }
            Fate::Rejected(_) => (vec![letter.copy(self.command)], Ending::FailedAgain),
            Fate::Unwritable(reason) => {
                if self.logs.allows(UNWRITABLE) {
                    tracing::warn!(reason, "a dead letter is held back");
                }
                (vec![letter.copy(self.command)], Ending::HeldBack(UNWRITABLE))
            }
        };
        Step { writes, ending: Some(ending) }
    }

    fn kept_open(&self, letter: &OpenLetter, ending: Option<Ending>) -> Step {
        Step { writes: vec![letter.copy(self.command)], ending }
    }

    fn close(&mut self, letters: &[OpenLetter], mut steps: Vec<Step>) -> anyhow::Result<()> {
        let rows_of = |step: &Step| {
            Vec::from_iter(step.writes.iter().filter_map(|write| self.command.row_of(write)))
        };
        let rows: Vec<Vec<Row>> = steps.iter().map(rows_of).collect();
        let mut changed = BTreeSet::new();
        if let Some(writer) = &mut self.writer {
            let positions = letters.iter().map(|letter| letter.position);
            let past: Offsets =
                positions.map(|Position { partition, offset }| (partition, offset + 1)).collect();
            if rows.iter().any(|rows| !rows.is_empty()) {
                self.bookmarks.note_begun(&past)?;
            }
            changed =
                writer.write(steps.iter_mut().flat_map(|it| it.writes.drain(..)).collect())?;
            writer.commit_with(&self.bookmarks.closed_group, &past)?;
        }
        for (step, rows) in steps.iter().zip(rows) {
            let is_overtaken = rows.iter().any(|row| changed.contains(row));
            if let Some(ending) = step.ending {
                self.summary.count(if is_overtaken { Ending::Superseded } else { ending });
            }
        }
        Ok(())
    }
}

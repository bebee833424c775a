//! Works through the lookups in rounds. A round asks for all keys that can be read so far,
//! and then applies lookups, strictly in order, as far as they have answers.
//!
//! A slice is larger than the processor's cache, so each pass over it does all that it can: the
//! first parses and reads keys, and the last applies and writes out.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::OnceLock;

use tokio::time::Instant;

use super::shortcut::ShortcutRun;
use super::working_record::WorkingRecord;
use super::{BatchState, Chunk, Enricher, waiting};
use crate::budget::Allowance;
use crate::record::json::Location;
use crate::rules::{Answer, Key, KeyBuf, KeySet, Lookup, LookupId, Outcome, Question};
use crate::search::{Halt, KeyList};
use crate::telemetry::LookupMetrics;

/// What a distinct key takes beyond its bytes, until it has its answer.
const KEY_OVERHEAD: usize = 72 + size_of::<Answer>();

/// One lookup's work on a slice.
struct LookupRun<'a> {
    lookup: &'a Lookup,
    metrics: &'a LookupMetrics,
    keys: KeySet,
    /// In the order of the records.
    questions: VecDeque<PlacedQuestion>,
    /// In the order of `keys`. Set once and never changed, so working records can borrow the copied values.
    answers: &'a OnceLock<Vec<Answer>>,
    outcomes: [u64; Outcome::ALL.len()],
}

/// A question, and the record or element that asks it. Its key is a number in [`LookupRun::keys`].
pub struct PlacedQuestion {
    pub record: usize,
    pub location: Location,
    pub question: Question<usize>,
}

pub struct Rounds<'a> {
    enricher: &'a Enricher,
    runs: Vec<LookupRun<'a>>,
    /// The lookups to apply in the coming pass over the records.
    to_apply: Range<usize>,
    /// The lookups whose keys to read in it, once those are applied.
    to_read: Vec<LookupId>,
    scratch: KeyBuf,
    shortcut: Option<ShortcutRun<'a>>,
}

impl<'a> Rounds<'a> {
    /// `answers` has an empty place for each lookup.
    pub fn new(enricher: &'a Enricher, answers: &'a [OnceLock<Vec<Answer>>]) -> Self {
        let mut runs = Vec::new();
        for ((lookup, metrics), answers) in
            enricher.lookups.iter().zip(&enricher.metrics).zip(answers)
        {
            runs.push(LookupRun {
                lookup,
                metrics,
                keys: KeySet::default(),
                questions: VecDeque::new(),
                answers,
                outcomes: Default::default(),
            });
        }
        let mut rounds = Self {
            enricher,
            runs,
            to_apply: 0..0,
            to_read: Vec::new(),
            scratch: KeyBuf::default(),
            shortcut: (enricher.shortcut.as_ref())
                .map(|shortcut| ShortcutRun::new(shortcut, enricher.output.as_deref())),
        };
        rounds.plan_pass();
        rounds
    }

    fn plan_pass(&mut self) {
        self.to_apply.start = self.to_apply.end;
        while self.runs.get(self.to_apply.end).is_some_and(|run| run.answers.get().is_some()) {
            self.to_apply.end += 1;
        }
        self.to_read.clear();
        for run in &self.runs {
            if run.answers.get().is_none() && run.lookup.after <= self.to_apply.end {
                self.to_read.push(run.lookup.id);
            }
        }
    }

    /// Whether the coming pass has nothing left to read.
    pub fn is_last(&self) -> bool {
        self.to_read.is_empty()
    }

    pub fn read_questions(&mut self, record: usize, working: &mut WorkingRecord<'_>) {
        for &lookup in &self.to_read {
            let run = &mut self.runs[lookup];
            working.read_questions(run.lookup, &mut self.scratch, |location, question| {
                run.keep(record, location, question)
            });
        }
    }

    /// To be called once the record's questions are read. Gives the memory that this takes.
    pub fn try_shortcut(&mut self, working: &mut WorkingRecord<'a>) -> usize {
        self.shortcut.as_mut().map_or(0, |shortcut| shortcut.prepare(working))
    }

    /// Gets the answers to the keys just read.
    pub async fn ask(
        &mut self,
        waits_from: impl Fn(usize) -> Option<Instant>,
        state: &BatchState,
        allowance: &mut Allowance<'_>,
    ) -> Result<(), Halt> {
        let mut lists = Vec::new();
        let mut deadlines = Vec::new();
        for &lookup in &self.to_read {
            let run = &self.runs[lookup];
            lists.push(KeyList::new(run.lookup, run.keys.iter()));
            deadlines.push(run.deadlines(&waits_from));
        }
        let answers = &*self.enricher.answers;
        waiting::fill(answers, &mut lists, &deadlines, &state.is_waiting, allowance).await?;
        for list in lists {
            let run = &self.runs[list.lookup.id];
            run.note_missed_keys(run.answers.get_or_init(|| list.into_answers()));
        }
        self.plan_pass();
        Ok(())
    }

    pub fn apply(&mut self, record: usize, working: &mut WorkingRecord<'a>) {
        for run in &mut self.runs[self.to_apply.clone()] {
            let answers = run.answers.get().expect("only answered lookups are applied");
            while let Some(placed) = run.questions.pop_front_if(|placed| placed.record == record) {
                let question = placed.question.map(|key| &answers[key]);
                if let Some((outcome, _)) = working.apply(run.lookup, &placed.location, question) {
                    run.outcomes[outcome as usize] += 1;
                }
            }
        }
    }

    /// Applies the last answers to the record, and adds it to the chunk.
    pub fn finish(&mut self, record: usize, mut working: WorkingRecord<'a>, chunk: &mut Chunk) {
        if self.finish_by_shortcut(&working, chunk).is_none() {
            self.apply(record, &mut working);
            chunk.push(working, self.enricher.output.as_deref(), &mut |_| {});
        }
    }

    /// A record that may take the shortcut has exactly one question for each lookup.
    fn finish_by_shortcut(&mut self, working: &WorkingRecord<'a>, chunk: &mut Chunk) -> Option<()> {
        let shortcut = self.shortcut.as_mut().filter(|_| working.may_take_shortcut)?;
        let questions = self.runs.iter().map(|run| Some((run.lookup, run.next_question()?)));
        let outcomes = shortcut.finish(working, questions, chunk)?;
        for (run, outcome) in self.runs.iter_mut().zip(outcomes) {
            run.questions.pop_front();
            run.outcomes[*outcome as usize] += 1;
        }
        Some(())
    }

    pub fn count_outcomes(&mut self) {
        for run in &mut self.runs {
            for (outcome, count) in Outcome::ALL.into_iter().zip(std::mem::take(&mut run.outcomes))
            {
                run.metrics.outcome(outcome).inc_by(count);
            }
        }
    }
}

impl<'a> LookupRun<'a> {
    /// With its answer. `None` if it is an error.
    fn next_question(&self) -> Option<Question<&'a Answer>> {
        match self.questions.front()?.question {
            Question::Key(key) => Some(Question::Key(&self.answers.get()?[key])),
            Question::NoKey => Some(Question::NoKey),
            Question::Skipped => Some(Question::Skipped),
            Question::Error(_) => None,
        }
    }

    /// Gives the memory that this takes.
    fn keep(&mut self, record: usize, location: Location, question: Question<Key<'_>>) -> usize {
        let mut memory = size_of::<PlacedQuestion>();
        let question = question.map(|key| {
            let known = self.keys.len();
            let number = self.keys.insert(key);
            if number == known {
                memory += KEY_OVERHEAD + 2 * key.bytes().len();
            }
            number
        });
        if let Question::Error(rejection) = &question {
            memory += rejection.size();
        }
        debug_assert!(
            self.questions.back().is_none_or(|last| last.record <= record),
            "records ask in order"
        );
        self.questions.push_back(PlacedQuestion { record, location, question });
        memory
    }

    fn note_missed_keys(&self, answers: &[Answer]) {
        let Some(missed_keys) = &self.metrics.missed_keys else { return };
        let mut misses = vec![0; answers.len()];
        for placed in &self.questions {
            if let Question::Key(key) = placed.question {
                misses[key] += u64::from(answers[key].is_miss());
            }
        }
        for (key, misses) in self.keys.iter().zip(misses).filter(|(_, misses)| *misses > 0) {
            missed_keys.add(key.spelling(), misses);
        }
    }

    /// For each key, until when some record waits for it. Empty if the lookup never waits.
    fn deadlines(&self, waits_from: impl Fn(usize) -> Option<Instant>) -> Vec<Option<Instant>> {
        let Some(wait_for) = self.lookup.wait_for else { return Vec::new() };
        let mut deadlines = vec![None; self.keys.len()];
        for placed in &self.questions {
            if let Question::Key(key) = placed.question {
                deadlines[key] =
                    deadlines[key].max(waits_from(placed.record).map(|from| from + wait_for));
            }
        }
        deadlines
    }
}

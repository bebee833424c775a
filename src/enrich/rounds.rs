//! Works through the lookups in rounds. A round asks for all keys that can be read so far,
//! and then applies lookups, strictly in order, as far as they have answers.
//!
//! A batch is larger than the processor's cache, so each pass over it does all that it can: the
//! first parses and reads keys, and the last applies and writes out.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::{Arc, OnceLock};
use std::time::SystemTime;

use indexmap::IndexSet;
use tokio::sync::mpsc::Sender;

use super::draft::Draft;
use super::{Batch, Chunk, Enricher, waiting};
use crate::rules::{Answer, Asked, Outcome};
use crate::search::Question;

/// A chunk is cut at this much more than twice its batch's input.
const CHUNK_SLACK: usize = 256 << 10;

/// What one lookup asks on behalf of a batch.
#[derive(Default)]
pub struct Inquiry {
    /// Each key once.
    pub keys: IndexSet<Box<str>, foldhash::fast::RandomState>,
    /// In the order of the records.
    pub asks: VecDeque<Ask>,
    outcomes: [u64; Outcome::ALL.len()],
}

pub struct Ask {
    pub record: usize,
    location: Vec<usize>,
    /// A key is a position in [`Inquiry::keys`].
    pub asked: Asked<usize>,
}

pub async fn enrich(
    enricher: &Enricher,
    batch: &impl Batch,
    chunks: &Sender<anyhow::Result<Chunk>>,
) -> anyhow::Result<()> {
    let answers: Vec<_> = enricher.lookups.iter().map(|_| OnceLock::new()).collect();
    let mut rounds = Rounds::new(enricher, &answers);
    let parse = |(record, input)| {
        let draft = Draft::new(input, enricher.max_record_size);
        rounds.read_keys(record, &draft);
        draft
    };
    let mut drafts: Vec<_> = batch.inputs().enumerate().map(parse).collect();
    while rounds.ask(&mut drafts, batch.consumed_at()).await? == Next::Round {
        for (record, draft) in drafts.iter_mut().enumerate() {
            rounds.apply(record, draft);
            rounds.read_keys(record, draft);
        }
    }

    let input_size: usize = drafts.iter().map(|draft| draft.size).sum();
    let mut drafts = drafts.into_iter().enumerate().peekable();
    while drafts.peek().is_some() {
        let Ok(permit) = chunks.reserve().await else { break };
        let mut chunk = Chunk::with_capacity(input_size + input_size / 2, drafts.len());
        while let Some((record, mut draft)) =
            drafts.next_if(|_| chunk.bytes() < 2 * input_size + CHUNK_SLACK)
        {
            rounds.apply(record, &mut draft);
            chunk.push(draft, enricher.max_record_size);
        }
        rounds.count_outcomes();
        permit.send(Ok(chunk));
    }
    Ok(())
}

#[derive(PartialEq)]
enum Next {
    Round,
    Output,
}

struct Rounds<'a> {
    enricher: &'a Enricher,
    /// Set once per lookup and never changed, so drafts can borrow the copied values.
    answers: &'a [OnceLock<Vec<Arc<Answer>>>],
    inquiries: Vec<Inquiry>,
    /// The lookups to apply in the coming pass over the records.
    to_apply: Range<usize>,
    /// The lookups whose keys to read in it, once those are applied.
    to_read: Vec<usize>,
    scratch: String,
}

impl<'a> Rounds<'a> {
    fn new(enricher: &'a Enricher, answers: &'a [OnceLock<Vec<Arc<Answer>>>]) -> Self {
        let inquiries = answers.iter().map(|_| Inquiry::default()).collect();
        let mut rounds = Self {
            enricher,
            answers,
            inquiries,
            to_apply: 0..0,
            to_read: Vec::new(),
            scratch: String::new(),
        };
        rounds.plan_pass();
        rounds
    }

    fn plan_pass(&mut self) {
        let is_answered = |lookup: &usize| self.answers[*lookup].get().is_some();
        let rest = self.to_apply.end..self.answers.len();
        self.to_apply = rest.start..rest.start + rest.clone().take_while(is_answered).count();
        let is_readable =
            |lookup: &usize| self.enricher.lookups[*lookup].after <= self.to_apply.end;
        self.to_read = rest.filter(|lookup| !is_answered(lookup) && is_readable(lookup)).collect();
    }

    fn read_keys(&mut self, record: usize, draft: &Draft<'_>) {
        for &lookup in &self.to_read {
            let Inquiry { keys, asks, .. } = &mut self.inquiries[lookup];
            draft.ask(&self.enricher.lookups[lookup], &mut self.scratch, |location, asked| {
                let asked = asked.map(|key| {
                    keys.get_index_of(key).unwrap_or_else(|| keys.insert_full(key.into()).0)
                });
                asks.push_back(Ask { record, location, asked });
            });
        }
    }

    /// Gets the answers to the keys just read. `drafts` is exclusive only because they are not `Sync`.
    async fn ask(
        &mut self,
        drafts: &mut [Draft<'_>],
        consumed_at: Option<SystemTime>,
    ) -> anyhow::Result<Next> {
        let (mut questions, mut deadlines) = (Vec::new(), Vec::new());
        for &lookup in &self.to_read {
            let inquiry = &self.inquiries[lookup];
            questions.extend(inquiry.keys.iter().map(|key| Question { lookup, key }));
            if let Some((wait_for, consumed_at)) =
                self.enricher.lookups[lookup].wait_for.zip(consumed_at)
            {
                deadlines.extend(waiting::deadlines(wait_for, inquiry, drafts, consumed_at));
            }
            deadlines.resize(questions.len(), None);
        }
        let mut found = waiting::answer(self.enricher, &questions, &deadlines).await?.into_iter();
        for &lookup in &self.to_read {
            self.answers[lookup]
                .get_or_init(|| found.by_ref().take(self.inquiries[lookup].keys.len()).collect());
        }
        self.plan_pass();
        Ok(if self.to_read.is_empty() { Next::Output } else { Next::Round })
    }

    fn apply(&mut self, record: usize, draft: &mut Draft<'a>) {
        for lookup in self.to_apply.clone() {
            let answers = self.answers[lookup].get().expect("only answered lookups are applied");
            let Inquiry { asks, outcomes, .. } = &mut self.inquiries[lookup];
            while let Some(ask) = asks.pop_front_if(|ask| ask.record == record) {
                let finding = ask.asked.map(|key| &*answers[key]);
                if let Some((outcome, _)) =
                    draft.apply(&self.enricher.lookups[lookup], &ask.location, finding)
                {
                    outcomes[outcome as usize] += 1;
                }
            }
        }
    }

    fn count_outcomes(&mut self) {
        for (metrics, inquiry) in self.enricher.metrics.lookups.iter().zip(&mut self.inquiries) {
            for (outcome, count) in
                Outcome::ALL.into_iter().zip(std::mem::take(&mut inquiry.outcomes))
            {
                metrics.outcome(outcome).inc_by(count);
            }
        }
    }
}

//! Works through the lookups in rounds. A round asks for all keys that can be read so far,
//! and then applies lookups, strictly in order, as far as they have answers.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::{Arc, OnceLock};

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
    let lookups = &enricher.lookups;
    // Set once per lookup and never changed, so drafts can borrow the copied values.
    let answers: Vec<OnceLock<Vec<Arc<Answer>>>> =
        lookups.iter().map(|_| OnceLock::new()).collect();
    let mut inquiries: Vec<Inquiry> = lookups.iter().map(|_| Inquiry::default()).collect();
    let mut drafts: Vec<_> =
        batch.inputs().map(|input| Draft::new(input, enricher.max_record_size)).collect();

    let is_answered = |lookup: &usize| answers[*lookup].get().is_some();
    let mut applied = 0;
    while applied < lookups.len() {
        let round: Vec<_> = (applied..lookups.len())
            .filter(|lookup| !is_answered(lookup) && lookups[*lookup].after <= applied)
            .collect();
        read_keys(enricher, &round, &drafts, &mut inquiries);
        let questions: Vec<_> = round
            .iter()
            .flat_map(|&lookup| {
                inquiries[lookup].keys.iter().map(move |key| Question { lookup, key })
            })
            .collect();
        let deadlines_of = |lookup: &usize| match lookups[*lookup].wait_for.zip(batch.consumed_at())
        {
            Some((wait_for, consumed_at)) => {
                waiting::deadlines(wait_for, &inquiries[*lookup], &drafts, consumed_at)
            }
            None => vec![None; inquiries[*lookup].keys.len()],
        };
        let deadlines: Vec<_> = round.iter().flat_map(deadlines_of).collect();
        let mut found = waiting::answer(enricher, &questions, &deadlines).await?.into_iter();
        for lookup in round {
            answers[lookup]
                .get_or_init(|| found.by_ref().take(inquiries[lookup].keys.len()).collect());
        }
        let ready = applied..applied + (applied..lookups.len()).take_while(is_answered).count();
        applied = ready.end;
        apply(enricher, ready, &mut drafts, &mut inquiries, &answers);
    }
    drop(inquiries);

    let input_size: usize = drafts.iter().map(|draft| draft.size).sum();
    let mut drafts = drafts.into_iter().peekable();
    while drafts.peek().is_some() {
        let Ok(permit) = chunks.reserve().await else { break };
        let mut chunk = Chunk::with_capacity(input_size + input_size / 2);
        while let Some(draft) = drafts.next_if(|_| chunk.bytes() < 2 * input_size + CHUNK_SLACK) {
            chunk.push(draft, enricher.max_record_size);
        }
        permit.send(Ok(chunk));
    }
    Ok(())
}

/// Record by record, not lookup by lookup: a batch is larger than the processor's cache.
fn read_keys(
    enricher: &Enricher,
    round: &[usize],
    drafts: &[Draft<'_>],
    inquiries: &mut [Inquiry],
) {
    let mut scratch = String::new();
    round.iter().for_each(|&lookup| inquiries[lookup].asks.reserve(drafts.len()));
    for (record, draft) in drafts.iter().enumerate() {
        for &lookup in round {
            let Inquiry { keys, asks } = &mut inquiries[lookup];
            draft.ask(&enricher.lookups[lookup], &mut scratch, |location, asked| {
                let asked = asked.map(|key| {
                    keys.get_index_of(key).unwrap_or_else(|| keys.insert_full(key.into()).0)
                });
                asks.push_back(Ask { record, location, asked });
            });
        }
    }
}

fn apply<'a>(
    enricher: &'a Enricher,
    ready: Range<usize>,
    drafts: &mut [Draft<'a>],
    inquiries: &mut [Inquiry],
    answers: &'a [OnceLock<Vec<Arc<Answer>>>],
) {
    let mut tallies = vec![[0; Outcome::ALL.len()]; inquiries.len()];
    for (record, draft) in drafts.iter_mut().enumerate() {
        for lookup in ready.clone() {
            let answers = answers[lookup].get().expect("only answered lookups are applied");
            while let Some(ask) = inquiries[lookup].asks.pop_front_if(|ask| ask.record == record) {
                let finding = ask.asked.map(|key| &*answers[key]);
                if let Some((outcome, _)) =
                    draft.apply(&enricher.lookups[lookup], &ask.location, finding)
                {
                    tallies[lookup][outcome as usize] += 1;
                }
            }
        }
    }
    for (metrics, tally) in enricher.metrics.lookups.iter().zip(tallies) {
        Outcome::ALL
            .into_iter()
            .zip(tally)
            .for_each(|(outcome, count)| metrics.outcome(outcome).inc_by(count));
    }
}

//! Asks the cluster for a set of keys, again and again, until each has a whole answer.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Instant;

use super::Question;
use super::failure::{Failure, ServerError};
use super::fold::{self, Fold, Share};
use super::msearch::{MultiSearch, Search};
use super::outage::backoff;
use super::page::{Page, Verdict};
use super::plan::Plan;
use super::source::Source;
use crate::record::Kind;
use crate::rules::Answer;

/// A key that others crowd out of this many pages is asked alone.
const FOLD_TRIES: u8 = 3;

pub struct Fetched {
    pub answer: Arc<Answer>,
    pub asked_at: Instant,
}

/// One answer for each question, in order. An error means that no record is to blame, and that
/// waiting will not help.
pub async fn fetch(
    client: &MultiSearch,
    sources: &[Arc<Source>],
    questions: impl Iterator<Item = Question<'_>>,
) -> anyhow::Result<Vec<Fetched>> {
    let mut slots: Vec<_> = questions
        .map(|question| Slot { question, folds_left: FOLD_TRIES, fetched: None })
        .collect();
    let mut delays = backoff();
    while slots.iter().any(|slot| slot.fetched.is_none()) {
        let had_failure = attempt(client, sources, &mut slots).await?;
        if had_failure {
            tokio::time::sleep(delays.next().unwrap_or_default()).await;
        }
    }
    Ok(slots.into_iter().filter_map(|slot| slot.fetched).collect())
}

struct Slot<'q> {
    question: Question<'q>,
    folds_left: u8,
    fetched: Option<Fetched>,
}

/// Sends all open questions once, in shared requests. Returns whether any failed.
async fn attempt(
    client: &MultiSearch,
    sources: &[Arc<Source>],
    slots: &mut [Slot<'_>],
) -> anyhow::Result<bool> {
    let mut by_lookup = BTreeMap::<_, Vec<_>>::new();
    for slot in slots.iter_mut().filter(|slot| slot.fetched.is_none()) {
        by_lookup.entry(slot.question.lookup).or_default().push(slot);
    }
    let started = Instant::now();
    let mut searches = Vec::new();
    let mut parts = Vec::new();
    for (lookup, slots) in by_lookup {
        let mut part = Part { source: &sources[lookup], slots, started, failure: None };
        let asked = part.plan().await.map(|plan| (part.ask(&plan, &mut searches), plan));
        parts.push((part, asked));
    }
    let mut verdicts = client.send(&searches).await.into_iter();
    let mut had_failure = false;
    for (mut part, asked) in parts {
        let Source { outage, lookup, .. } = &**part.source;
        if let Some((items, plan)) = asked.filter(|(items, _)| !items.is_empty()) {
            part.take_verdicts(&plan, items.into_iter().zip(&mut verdicts)).await?;
            if part.failure.is_none() {
                outage.note_success(&lookup.name);
            }
        }
        if let Some(failure) = &part.failure {
            outage.note_failure(&lookup.name, started, failure);
            had_failure = true;
        }
    }
    Ok(had_failure)
}

/// One lookup's share of an attempt.
struct Part<'a, 'q> {
    source: &'a Arc<Source>,
    slots: Vec<&'a mut Slot<'q>>,
    started: Instant,
    failure: Option<Failure>,
}

/// The slots that one search is for.
enum Item<'q> {
    Plain(usize),
    Folded(Fold<'q>),
}

impl<'q> Part<'_, 'q> {
    /// `None` if there is nothing to send this time.
    async fn plan(&mut self) -> Option<Arc<Plan>> {
        let answer: Arc<Answer> = if self.source.has_given_up() {
            Arc::new(Kind::Unavailable.because("the search cluster has been failing for longer than elasticsearch.give_up_after").into())
        } else {
            match self.source.plan().await {
                Ok(Some(plan)) => return Some(plan),
                Ok(None) => self.source.outage.note_success(&self.source.lookup.name),
                Err(failure) => {
                    self.failure = Some(failure);
                    return None;
                }
            }
            Arc::new(Answer::Miss)
        };
        (0..self.slots.len()).for_each(|slot| self.answer(slot, answer.clone()));
        None
    }

    /// Adds to `searches`, and returns what each added one is for.
    fn ask(&mut self, plan: &Plan, searches: &mut Vec<Search>) -> Vec<Item<'q>> {
        let Source { lookup, client, crowded, may_fold, .. } = &**self.source;
        let may_fold = *may_fold && self.slots.len() > 1 && plan.inexactness(lookup).is_none();
        let (mut items, mut foldable) = (Vec::new(), Vec::new());
        for slot in 0..self.slots.len() {
            let Slot { question: Question { key, .. }, folds_left, .. } = *self.slots[slot];
            let term = (may_fold && folds_left > 0).then(|| plan.term_of_key(key)).flatten();
            if let Some(term) = term.filter(|term| crowded.get(&**term).is_none()) {
                foldable.push((term, slot));
                continue;
            }
            match plan.search_for(lookup, key) {
                Ok(body) => {
                    searches.push(Search::new(&lookup.index, &body).for_keys(1));
                    items.push(Item::Plain(slot));
                }
                Err(rejection) => self.answer(slot, Arc::new(rejection.into())),
            }
        }
        for fold in Fold::pack(plan, foldable, fold::MAX_TERMS.min(client.max_keys_per_request())) {
            searches
                .push(Search::new(&lookup.index, &fold.search(plan, lookup)).for_keys(fold.size()));
            items.push(Item::Folded(fold));
        }
        items
    }

    fn answer(&mut self, slot: usize, answer: Arc<Answer>) {
        self.slots[slot].fetched = Some(Fetched { answer, asked_at: self.started });
    }

    async fn take_verdicts(
        &mut self,
        plan: &Plan,
        verdicts: impl Iterator<Item = (Item<'q>, Verdict)>,
    ) -> anyhow::Result<()> {
        let lookup = &self.source.lookup;
        let mut refused = Vec::new();
        for (item, verdict) in verdicts {
            if let Verdict::Complete(page) = &verdict {
                page.check_sources(lookup)?;
            }
            match (item, verdict) {
                (Item::Plain(slot), Verdict::Complete(page)) => {
                    self.answer(slot, page.answer(lookup).into())
                }
                (Item::Plain(slot), Verdict::Refused(error)) => refused.push((slot, error)),
                (Item::Folded(fold), Verdict::Complete(page)) => self.share_out(plan, &fold, &page),
                // Perhaps only for its size: an index may allow fewer terms or hits than usual.
                (Item::Folded(fold), Verdict::Refused(_)) => {
                    fold.terms()
                        .flat_map(|(_, slots)| slots)
                        .for_each(|slot| self.slots[*slot].folds_left = 0);
                }
                (_, Verdict::Failed(failure)) => self.failure = Some(failure),
            }
        }
        if refused.is_empty() { Ok(()) } else { self.place_blame(plan, refused).await }
    }

    fn share_out(&mut self, plan: &Plan, fold: &Fold<'_>, page: &Page) {
        for ((term, slots), share) in fold.terms().zip(fold.split(plan, &self.source.lookup, page))
        {
            if matches!(share, Share::Crowded) {
                self.source.crowded.insert(term.into(), ());
            }
            for &slot in slots {
                match &share {
                    Share::Answer(answer) => self.answer(slot, answer.clone()),
                    Share::CrowdedOut => self.slots[slot].folds_left -= 1,
                    Share::Crowded | Share::Doubt => self.slots[slot].folds_left = 0,
                }
            }
        }
    }

    /// A bad key and a bad query get the same 400. The key is blamed only if the query passes without it.
    async fn place_blame(
        &mut self,
        plan: &Plan,
        refused: Vec<(usize, ServerError)>,
    ) -> anyhow::Result<()> {
        match self.source.probe(plan).await {
            Ok(()) => {
                for (slot, error) in refused {
                    self.answer(slot, Arc::new(plan.refusal(&self.source.lookup, &error).into()));
                }
            }
            Err(failure @ Failure::Passing(_)) => self.failure = Some(failure),
            Err(failure @ Failure::Setup(_)) => match self.source.replan().await {
                Ok(Some(fresh)) if *fresh == *plan => anyhow::bail!("{failure}"),
                // The mapping has changed, so the next attempt asks differently.
                Ok(_) => {}
                Err(failure) => self.failure = Some(failure),
            },
        }
        Ok(())
    }
}

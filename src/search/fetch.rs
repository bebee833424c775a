//! Asks the cluster for a set of keys, again and again, until each has a whole answer.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Instant;

use super::Question;
use super::failure::{Failure, ServerError};
use super::msearch::{MultiSearch, Search};
use super::outage::backoff;
use super::page::Verdict;
use super::plan::Plan;
use super::source::Source;
use crate::record::Kind;
use crate::rules::Answer;

/// One answer for each question, in order. An error means that no record is to blame, and waiting will not help.
pub async fn fetch(
    client: &MultiSearch,
    sources: &[Arc<Source>],
    questions: &[Question<'_>],
) -> anyhow::Result<Vec<Answer>> {
    let mut slots: Vec<_> =
        questions.iter().map(|question| Slot { question: *question, answer: None }).collect();
    let mut delays = backoff();
    while slots.iter().any(|slot| slot.answer.is_none()) {
        let had_failure = attempt(client, sources, &mut slots).await?;
        if had_failure {
            tokio::time::sleep(delays.next().unwrap_or_default()).await;
        }
    }
    Ok(slots.into_iter().filter_map(|slot| slot.answer).collect())
}

struct Slot<'q> {
    question: Question<'q>,
    answer: Option<Answer>,
}

/// Sends all open questions once, in shared requests. Returns whether any failed.
async fn attempt(
    client: &MultiSearch,
    sources: &[Arc<Source>],
    slots: &mut [Slot<'_>],
) -> anyhow::Result<bool> {
    let mut by_lookup = BTreeMap::<_, Vec<_>>::new();
    for slot in slots.iter_mut().filter(|slot| slot.answer.is_none()) {
        by_lookup.entry(slot.question.lookup).or_default().push(slot);
    }
    let started = Instant::now();
    let mut searches = Vec::new();
    let mut parts = Vec::new();
    for (lookup, slots) in by_lookup {
        let mut part =
            Part { source: &sources[lookup], slots, plan: None, asked: Vec::new(), failure: None };
        part.prepare(&mut searches).await;
        parts.push(part);
    }
    let mut verdicts = client.send(&searches).await.into_iter();
    let mut had_failure = false;
    for mut part in parts {
        let was_asked = !part.asked.is_empty();
        part.take_verdicts(&mut verdicts).await?;
        let Source { outage, lookup, .. } = &**part.source;
        match &part.failure {
            Some(failure) => outage.note_failure(&lookup.name, started, failure),
            None if was_asked => outage.note_success(&lookup.name),
            None => {}
        }
        had_failure |= part.failure.is_some();
    }
    Ok(had_failure)
}

/// One lookup's share of an attempt.
struct Part<'a, 'q> {
    source: &'a Arc<Source>,
    slots: Vec<&'a mut Slot<'q>>,
    plan: Option<Arc<Plan>>,
    /// The slot of each search that this part added.
    asked: Vec<usize>,
    failure: Option<Failure>,
}

impl Part<'_, '_> {
    async fn prepare(&mut self, searches: &mut Vec<Search>) {
        let lookup = &self.source.lookup;
        if self.source.has_given_up() {
            return self.answer_all(|| Kind::Unavailable.because("the search cluster has been failing for longer than elasticsearch.give_up_after").into());
        }
        let plan = match self.source.plan().await {
            Ok(Some(plan)) => self.plan.insert(plan),
            Ok(None) => {
                self.source.outage.note_success(&lookup.name);
                return self.answer_all(|| Answer::Miss);
            }
            Err(failure) => return self.failure = Some(failure),
        };
        for (position, slot) in self.slots.iter_mut().enumerate() {
            match plan.search_for(lookup, slot.question.key) {
                Ok(body) => {
                    searches.push(Search::new(&lookup.index, &body));
                    self.asked.push(position);
                }
                Err(rejection) => slot.answer = Some(rejection.into()),
            }
        }
    }

    fn answer_all(&mut self, answer: impl Fn() -> Answer) {
        self.slots.iter_mut().for_each(|slot| slot.answer = Some(answer()));
    }

    async fn take_verdicts(
        &mut self,
        verdicts: &mut impl Iterator<Item = Verdict>,
    ) -> anyhow::Result<()> {
        let lookup = &self.source.lookup;
        let mut refused = Vec::new();
        for (position, verdict) in std::mem::take(&mut self.asked).into_iter().zip(verdicts) {
            match verdict {
                Verdict::Complete(page) => {
                    page.check_sources(lookup)?;
                    self.slots[position].answer = Some(page.answer(lookup));
                }
                Verdict::Refused(error) => refused.push((position, error)),
                Verdict::Failed(failure) => self.failure = Some(failure),
            }
        }
        match self.plan.clone() {
            Some(plan) if !refused.is_empty() => self.place_blame(&plan, refused).await,
            _ => Ok(()),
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
                for (position, error) in refused {
                    self.slots[position].answer =
                        Some(plan.refusal(&self.source.lookup, &error).into());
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

//! One try at one lookup's pending keys, by one plan.
//!
//! Whatever it finds is held back until the plan is confirmed, and thrown away if it is not.

use std::collections::BTreeMap;
use std::sync::Arc;

use tokio::time::Instant;

use super::client::Search;
use super::fold::{Fold, HIGH_FANOUT, LOW_FANOUT, Share};
use super::isolate::{self, FailedTask};
use super::lookup::LiveLookup;
use super::pending::{Fetch, Pending};
use super::percolation::Percolation;
use super::reply::{Item, Page};
use super::sizer::Received;
use super::{aggregates, buckets};
use crate::budget::{Allowance, NoRoom};
use crate::failure::Failure;
use crate::record::Kind;
use crate::rules::{Answer, Term};
use crate::search::Halt;
use crate::search::failure::SearchFailure;
use crate::search::plan::{Address, Mark, Plan, query};
use crate::telemetry::SearchMetrics;

/// The rest of the keys wait for the next attempt, which bounds the memory of the searches' text.
const MAX_KEYS: usize = 16_000;
const MAX_SEARCH_BYTES: usize = 4 << 20;
/// Requests grow only between attempts, so an attempt must not be a long row of small ones.
const MAX_REQUESTS: f64 = 16.0;
/// An attempt is quick if it takes less than this share of a request's timeout.
const QUICK: u32 = 4;

/// The searches for one key, or for one fold.
pub struct SearchTask {
    /// The position of its attempt among those that share requests.
    pub attempt: usize,
    /// Positions in [`Fetch::pending`].
    pub keys: Vec<usize>,
    pub searches: Vec<Search>,
    pub max_keys_per_request: usize,
    fold: Option<Folding>,
}

/// The ways in which keys share a search.
enum Folding {
    Terms(Fold),
    Percolation(Percolation),
}

pub struct Attempt<'f, 'l, 'k> {
    fetch: &'f mut Fetch<'l, 'k>,
    plan: Arc<Plan>,
    started: Instant,
    /// What the answers that it holds back have taken of the allowance.
    charged: usize,
    failed_tasks: Vec<FailedTask>,
    failure: Option<SearchFailure>,
    received: Received,
    needs_pause: bool,
    is_confirmed: bool,
    /// Why the server refuses the query even with no key in it.
    bad_query: Option<SearchFailure>,
}

impl<'f, 'l, 'k> Attempt<'f, 'l, 'k> {
    /// Adds its tasks to `tasks`. `None` if there is nothing to send this time.
    pub async fn begin(
        fetch: &'f mut Fetch<'l, 'k>,
        number: usize,
        tasks: &mut Vec<SearchTask>,
    ) -> Option<Self> {
        let started = Instant::now();
        if fetch.live.has_given_up() {
            let message =
                "the search cluster has been failing for longer than elasticsearch.give_up_after";
            let answer = Answer::from(Kind::Unavailable.because(message));
            fetch.pending.iter_mut().for_each(|key| key.answer = Some(answer.clone()));
            fetch.deliver(started);
            return None;
        }
        let plan = fetch.live.plan().await;
        let plan = plan.inspect_err(|failure| fetch.live.note_failure(started, failure)).ok()?;
        let mut attempt = Self {
            fetch,
            plan,
            started,
            charged: 0,
            failed_tasks: Vec::new(),
            failure: None,
            received: Received::default(),
            needs_pause: false,
            is_confirmed: false,
            bad_query: None,
        };
        attempt.add_tasks(number, tasks);
        Some(attempt)
    }

    pub fn metrics(&self) -> &SearchMetrics {
        &self.fetch.live.client.metrics
    }

    fn add_tasks(&mut self, attempt: usize, tasks: &mut Vec<SearchTask>) {
        let Fetch { live, pending, .. } = &mut *self.fetch;
        let plan = &*self.plan;
        let sizer = *live.sizer.lock();
        let may_fold = live.may_fold
            && sizer.folding_pays()
            && !plan.listed.is_empty()
            && plan.can_fold_aggregates()
            && !plan.ranking.is_left_to_inlay();
        let per_request = sizer.keys_per_request().min(live.client.max_keys_per_request());
        let keys_to_ask = keys_to_ask(pending, sizer.keys_per_request());

        let mut singles = Vec::new();
        let mut foldable = BTreeMap::<(usize, Address<'_>), Vec<(usize, Term)>>::new();
        for (position, key) in pending.iter_mut().enumerate().take(keys_to_ask) {
            let address = plan.address(key.key);
            if plan.groups_at(address).is_empty() {
                key.answer = Some(plan.lookup.answer_without_index());
            } else if may_fold
                && key.folds_left > 0
                && let Some(term) = Fold::term_of(plan, key.key)
            {
                let members = foldable.entry((key.max_keys_per_request, address)).or_default();
                members.push((position, term));
            } else {
                singles.push(position);
            }
        }
        let mut bytes = 0;
        // Gives whether there is room for more.
        let mut add = |keys, searches: Vec<Search>, limit: usize, fold| {
            bytes += searches.iter().map(Search::size).sum::<usize>();
            let max_keys_per_request = limit.min(per_request);
            tasks.push(SearchTask { attempt, keys, searches, max_keys_per_request, fold });
            bytes < MAX_SEARCH_BYTES
        };
        for ((limit, address), members) in foldable {
            let members = without_high_fanout(live, plan, members, &mut singles);
            let has_buckets = !plan.lookup.fetches_documents();
            let most = if has_buckets {
                buckets::most_keys(plan)
            } else {
                Fold::most_keys(plan, sizer.is_fanout_low)
            };
            let most = most.min(limit).min(per_request);
            let even_size = members.len().div_ceil(members.len().div_ceil(most).max(1)).max(1);
            for members in members.chunks(even_size) {
                if let [(position, _)] = members {
                    singles.push(*position);
                    continue;
                }
                let terms = members.iter().map(|(_, term)| term);
                let fold = Fold::new(terms, plan.groups_at(address), sizer.hits_per_request());
                let positions = Vec::from_iter(members.iter().map(|(position, _)| *position));
                let keys = Vec::from_iter(positions.iter().map(|position| pending[*position].key));
                let searches = if !has_buckets {
                    fold.searches(plan, &keys)
                } else if let Some(search) = buckets::search(plan, &fold, &keys) {
                    vec![search]
                } else {
                    singles.extend(positions);
                    continue;
                };
                if !add(positions, searches, limit, Some(Folding::Terms(fold))) {
                    return;
                }
            }
        }
        if live.may_fold && sizer.folding_pays() {
            for positions in Percolation::take_groups(plan, pending, &mut singles, per_request) {
                let keys = Vec::from_iter(positions.iter().map(|position| pending[*position].key));
                let limit = pending[positions[0]].max_keys_per_request;
                let fold = Percolation::new(sizer.hits_per_request());
                let Some(search) = fold.search(plan, &keys) else {
                    singles.extend(positions);
                    continue;
                };
                if !add(positions, vec![search], limit, Some(Folding::Percolation(fold))) {
                    return;
                }
            }
        }
        for position in singles {
            let key = &mut pending[position];
            match query::for_key(plan, key.key, &key.adjustments) {
                Ok(body) => {
                    let search = Search::new(plan, plan.address(key.key), &body);
                    if !add(vec![position], vec![search], key.max_keys_per_request, None) {
                        return;
                    }
                }
                Err(rejection) => key.answer = Some(rejection.into()),
            }
        }
    }

    /// Takes the results of a task's searches, which travelled with so many keys in all.
    pub fn take_items(
        &mut self,
        task: SearchTask,
        items: Vec<Item<'_>>,
        keys_in_request: usize,
        allowance: &mut Allowance<'_>,
    ) -> Result<(), NoRoom> {
        let pages = items.into_iter().map(|item| item.into_page(&self.plan, true));
        let pages: Vec<_> = match pages.collect() {
            Ok(pages) => pages,
            Err(failure) => {
                self.take_failure(task, failure, keys_in_request);
                return Ok(());
            }
        };
        self.received.keys += task.keys.len();
        for page in &pages {
            self.received.hits += page.hits.len();
            self.received.bytes += page.size();
        }
        match &task.fold {
            Some(Folding::Terms(fold)) if !self.plan.lookup.fetches_documents() => {
                return self.share_out_buckets(fold, &task.keys, &pages[0], allowance);
            }
            Some(Folding::Terms(fold)) => {
                return self.share_out(fold, &task.keys, &pages, allowance);
            }
            Some(Folding::Percolation(fold)) => {
                return self.share_out_rules(fold, &task.keys, &pages[0], allowance);
            }
            None => {}
        }
        self.fetch.live.sizer.lock().note_single_search();
        let Pending { key, adjustments, .. } = &mut self.fetch.pending[task.keys[0]];
        match aggregates::answer(&self.plan, *key, &pages[0], adjustments) {
            Ok(Some(answer)) => self.hold(task.keys[0], answer, allowance)?,
            Ok(None) => {}
            Err(failure) => {
                self.received.keys -= 1;
                self.failure = Some(failure);
            }
        }
        Ok(())
    }

    pub fn take_failure(
        &mut self,
        task: SearchTask,
        failure: SearchFailure,
        keys_in_request: usize,
    ) {
        if failure.may_lie_with_keys() {
            self.failed_tasks.push(FailedTask { keys: task.keys, failure, keys_in_request });
        } else {
            self.failure = Some(failure);
        }
    }

    /// `keys` are positions in [`Fetch::pending`].
    fn share_out(
        &mut self,
        fold: &Fold,
        keys: &[usize],
        pages: &[Page<'_>],
        allowance: &mut Allowance<'_>,
    ) -> Result<(), NoRoom> {
        let live = self.fetch.live.clone();
        let plan = self.plan.clone();
        let split = fold.split(&plan, pages);
        let mut answered = 0;
        let hits: usize = pages.iter().map(|page| page.hits.len()).sum();
        let is_cut_off = fold.is_cut_off(pages);
        live.sizer.lock().is_fanout_low = !is_cut_off && hits <= (LOW_FANOUT - 1) * keys.len();
        // That a large fold was cut off says nothing against folds of the usual size.
        let mut hits_in_vain = if is_cut_off && fold.is_large() { 0 } else { hits };
        for (member, &position) in keys.iter().enumerate() {
            let key = &mut self.fetch.pending[position];
            match split.as_ref().map_or(Share::Doubt, |split| split.share(member, key.key)) {
                Share::Answer { answer, hits_needed } => {
                    answered += 1;
                    hits_in_vain = hits_in_vain.saturating_sub(hits_needed);
                    self.hold(position, answer, allowance)?;
                }
                Share::CutOff => key.folds_left -= 1,
                Share::Doubt => key.folds_left = 0,
            }
            if let Some(documents) = split.as_ref().and_then(|split| split.high_fanout(member)) {
                live.high_fanout_terms.insert(fold.term(member).into(), documents);
            }
        }
        live.sizer.lock().note_fold(answered, hits_in_vain);
        Ok(())
    }

    fn share_out_buckets(
        &mut self,
        fold: &Fold,
        keys: &[usize],
        page: &Page<'_>,
        allowance: &mut Allowance<'_>,
    ) -> Result<(), NoRoom> {
        let answers = buckets::answers(&self.plan, fold, keys.len(), page).unwrap_or_default();
        let hits_in_vain = buckets::hits_in_vain(&self.plan, keys.len(), page);
        self.fetch.live.sizer.lock().note_fold(answers.len(), hits_in_vain);
        for &position in &keys[answers.len()..] {
            self.fetch.pending[position].folds_left = 0;
        }
        for (&position, answer) in keys.iter().zip(answers) {
            self.hold(position, answer, allowance)?;
        }
        Ok(())
    }

    /// The same for the saved queries that a percolation has found.
    fn share_out_rules(
        &mut self,
        fold: &Percolation,
        keys: &[usize],
        page: &Page<'_>,
        allowance: &mut Allowance<'_>,
    ) -> Result<(), NoRoom> {
        let plan = self.plan.clone();
        let mut answered = 0;
        // A document costs the server about as much as a hit.
        let mut in_vain = page.hits.len() + keys.len();
        for (&position, share) in keys.iter().zip(fold.shares(&plan, page, keys.len())) {
            match share {
                Share::Answer { answer, hits_needed } => {
                    answered += 1;
                    in_vain = in_vain.saturating_sub(hits_needed + 1);
                    self.hold(position, answer, allowance)?;
                }
                Share::CutOff => self.fetch.pending[position].folds_left -= 1,
                Share::Doubt => self.fetch.pending[position].folds_left = 0,
            }
        }
        self.fetch.live.sizer.lock().note_fold(answered, in_vain);
        Ok(())
    }

    fn hold(
        &mut self,
        position: usize,
        answer: Answer,
        allowance: &mut Allowance<'_>,
    ) -> Result<(), NoRoom> {
        allowance.take(answer.size())?;
        self.charged += answer.size();
        self.fetch.pending[position].answer = Some(answer);
        Ok(())
    }

    /// Failures may be laid to keys only while the same query passes without them.
    pub async fn isolate_failures(&mut self) {
        let live = self.fetch.live.clone();
        live.sizer.lock().note_replies(self.received);
        let hits =
            self.fetch.pending.iter().filter(|key| matches!(key.answer, Some(Answer::Hit(_))));
        live.control_keys.remember(hits.map(|hit| (hit.key, &hit.adjustments)));
        if matches!(self.failure, Some(SearchFailure::NoShards)) {
            // There was no probe at start if the index came later, and the next attempt needs one.
            let _ = live.probe(&self.plan).await;
        }
        if self.failed_tasks.is_empty() {
            return self.grow_back(self.received.keys);
        }
        let probed_at = Instant::now();
        let Err(failure) = live.probe(&self.plan).await else {
            let failed = std::mem::take(&mut self.failed_tasks);
            let pending = &mut self.fetch.pending;
            let found =
                isolate::isolate(&live, &self.plan, pending, failed, probed_at.elapsed()).await;
            self.failure = self.failure.take().or(found.failure);
            self.needs_pause = found.needs_pause;
            return;
        };
        for position in self.failed_tasks.iter().flat_map(|task| &task.keys) {
            self.fetch.pending[*position].failures_alone = 0;
        }
        if let SearchFailure::SearchRefused(error) = &failure
            && error.is_bad_request()
        {
            self.bad_query = Some(live.bad_query(&error.reason));
        }
        self.failure = Some(failure);
    }

    /// After so many keys have passed, and none has failed.
    fn grow_back(&mut self, keys: usize) {
        let live = &self.fetch.live;
        live.sizer.lock().grow(keys, self.started.elapsed() < live.timeout / QUICK);
        for key in &mut self.fetch.pending {
            let is_limited = key.max_keys_per_request < MAX_KEYS;
            if keys > 0 && is_limited && !live.isolated_keys.contains_key(key.key.bytes()) {
                key.max_keys_per_request *= 2;
            }
        }
    }

    pub fn mark(&self) -> Mark {
        self.fetch.live.catalog.mark()
    }

    /// Finds out whether the indices are still those that the plan was made for.
    pub async fn confirm(&mut self, mark: Mark) {
        if matches!(self.failure, Some(SearchFailure::TimedOut(_)))
            && self.fetch.pending.iter().all(|key| key.answer.is_none())
        {
            return;
        }
        match self.fetch.live.plan_after(mark).await {
            Ok(plan) if Arc::ptr_eq(&plan.indices, &self.plan.indices) => self.is_confirmed = true,
            // What the failures seemed to show was about another plan.
            Ok(_) => {
                self.failure = None;
                for pending in &mut self.fetch.pending {
                    *pending = Pending::new(pending.key, pending.number);
                }
            }
            Err(failure) => self.failure = Some(failure),
        }
    }

    /// Hands the answers over if they count. Returns whether to pause before the next attempt.
    pub fn finish(self, allowance: &mut Allowance<'_>) -> Result<bool, Halt> {
        if !self.is_confirmed {
            allowance.give_back(self.charged);
            self.fetch.pending.iter_mut().for_each(|key| key.answer = None);
        } else if let Some(failure) = self.bad_query {
            return Err(Halt::Failed(Failure::fatal(failure)));
        } else {
            if self.received.keys > 0 || self.failure.is_none() {
                self.fetch.live.outage.note_success();
            }
            self.fetch.deliver(self.started);
        }
        let live = &self.fetch.live;
        if let Some(failure) = &self.failure {
            live.note_failure(self.started, failure);
        }
        Ok(self.needs_pause || (self.failure.is_some() && !live.has_given_up()))
    }
}

/// Moves the keys whose term has too many documents for them to `singles`, and puts the others
/// of each term side by side.
fn without_high_fanout(
    live: &LiveLookup,
    plan: &Plan,
    mut members: Vec<(usize, Term)>,
    singles: &mut Vec<usize>,
) -> Vec<(usize, Term)> {
    if plan.listed.len() < plan.lookup.coordinates.len() {
        members.sort_by(|a, b| a.1.cmp(&b.1));
    }
    let mut kept = Vec::with_capacity(members.len());
    for same in members.chunk_by(|a, b| a.1 == b.1) {
        if live.high_fanout_terms.get(same[0].1.as_key().bytes()) > Some(HIGH_FANOUT * same.len()) {
            singles.extend(same.iter().map(|(position, _)| *position));
        } else {
            kept.extend_from_slice(same);
        }
    }
    kept
}

/// How many of the pending keys, from the first, one attempt takes.
fn keys_to_ask(pending: &[Pending<'_>], per_request: usize) -> usize {
    let mut requests = 0.0;
    let fits = |key: &&Pending<'_>| {
        requests += 1.0 / key.max_keys_per_request.min(per_request) as f64;
        requests <= MAX_REQUESTS
    };
    pending.iter().take(MAX_KEYS).take_while(fits).count()
}

//! One try at one lookup's pending keys, by one plan.
//!
//! Whatever it finds is held back until the plan is confirmed, and thrown away if it is not.

use std::collections::BTreeMap;
use std::sync::Arc;

use tokio::time::Instant;

use super::blame::{self, Suspect};
use super::candidates;
use super::client::Search;
use super::fetch::{Fetch, Fetched, Pending};
use super::fold::{CROWD, Fold, Share};
use super::lookup::LiveLookup;
use super::reply::{Item, Page};
use crate::budget::{Allowance, NoRoom};
use crate::failure::Failure;
use crate::record::Kind;
use crate::rules::{Answer, Term};
use crate::search::Halt;
use crate::search::failure::SearchFailure;
use crate::search::plan::query;
use crate::search::plan::{Address, Mark, Plan};

/// The rest of the keys wait for the next attempt, which bounds the memory of the searches' text.
const MAX_KEYS: usize = 16_000;
const MAX_SEARCH_BYTES: usize = 4 << 20;
/// Requests grow only between attempts, so an attempt must not be a long row of small ones.
const MAX_REQUESTS: f64 = 16.0;
/// An attempt is quick if it takes less than this share of a request's timeout.
const QUICK: u32 = 4;

/// The searches for one key, or for one fold.
pub struct Task {
    /// The position of its attempt among those that share requests.
    pub attempt: usize,
    /// Positions in [`Fetch::pending`].
    pub keys: Vec<usize>,
    pub searches: Vec<Search>,
    pub company: usize,
    /// The share of a full reply that it is expected to bring.
    pub fill: f64,
    fold: Option<Fold>,
}

pub struct Attempt<'f, 'k> {
    fetch: &'f mut Fetch<'k>,
    plan: Arc<Plan>,
    started: Instant,
    /// With their positions in [`Fetch::pending`].
    answers: Vec<(usize, Answer)>,
    /// What of those is charged to the allowance.
    charged: usize,
    suspects: Vec<Suspect>,
    failure: Option<SearchFailure>,
    /// Keys, hits and bytes of the whole results, for the pace.
    received: [usize; 3],
    needs_pause: bool,
    is_confirmed: bool,
    /// Why the server refuses the query even with no key in it.
    bad_query: Option<SearchFailure>,
}

impl<'f, 'k> Attempt<'f, 'k> {
    /// Adds its tasks to `tasks`. `None` if there is nothing to send this time.
    pub async fn begin(
        fetch: &'f mut Fetch<'k>,
        number: usize,
        tasks: &mut Vec<Task>,
    ) -> Option<Self> {
        let started = Instant::now();
        if fetch.live.has_given_up() {
            let message =
                "the search cluster has been failing for longer than elasticsearch.give_up_after";
            let answer = Answer::from(Kind::Unavailable.because(message));
            for Pending { number, .. } in fetch.pending.drain(..) {
                fetch.fetched.push(Fetched { number, answer: answer.clone(), asked_at: started });
            }
            return None;
        }
        let plan = match fetch.live.plan().await {
            Ok(plan) => plan,
            Err(failure) => {
                fetch.live.give_up_if_due(fetch.live.note_failure(started, &failure));
                return None;
            }
        };
        let mut attempt = Self {
            fetch,
            plan,
            started,
            answers: Vec::new(),
            charged: 0,
            suspects: Vec::new(),
            failure: None,
            received: [0; 3],
            needs_pause: false,
            is_confirmed: false,
            bad_query: None,
        };
        attempt.add_tasks(number, tasks);
        Some(attempt)
    }

    fn add_tasks(&mut self, attempt: usize, tasks: &mut Vec<Task>) {
        let (plan, live, pending) = (&*self.plan, &*self.fetch.live, &self.fetch.pending);
        let pace = live.pace.lock();
        let (per_request, most_hits) = (pace.keys_per_request(), pace.hits_per_request());
        let may_fold = live.may_fold
            && pace.folding_pays()
            && !plan.listed.is_empty()
            && !plan.ranking.is_left_to_inlay();
        let keys_to_ask = keys_to_ask(pending, per_request);
        drop(pace);

        let mut singles = Vec::new();
        let mut foldable = BTreeMap::<(usize, Address<'_>), Vec<(usize, Term)>>::new();
        for (position, key) in pending.iter().enumerate().take(keys_to_ask) {
            let address = plan.address(key.key);
            if plan.groups_at(address).is_empty() {
                self.answers.push((position, Answer::Miss));
                continue;
            }
            let term =
                if may_fold && key.folds_left > 0 { Fold::term_of(plan, key.key) } else { None };
            match term {
                Some(term) => {
                    foldable.entry((key.company, address)).or_default().push((position, term))
                }
                None => singles.push(position),
            }
        }
        let mut bytes = 0;
        let mut add = |keys: Vec<usize>, searches: Vec<Search>, fold| {
            bytes += searches.iter().map(Search::size).sum::<usize>();
            let (company, fill) =
                (pending[keys[0]].company, keys.len() as f64 / per_request as f64);
            tasks.push(Task { attempt, keys, searches, company, fill, fold });
            bytes < MAX_SEARCH_BYTES
        };
        for ((company, address), members) in foldable {
            let members = without_crowds(live, plan, members, &mut singles);
            let most = Fold::most_keys(plan)
                .min(company)
                .min(per_request)
                .min(live.client.max_keys_per_request());
            let even_size = members.len().div_ceil(members.len().div_ceil(most).max(1)).max(1);
            for members in members.chunks(even_size) {
                if let [(position, _)] = members {
                    singles.push(*position);
                    continue;
                }
                let terms = members.iter().map(|(_, term)| term);
                let fold = Fold::new(terms, plan.groups_at(address), most_hits);
                let positions = Vec::from_iter(members.iter().map(|(position, _)| *position));
                let keys = Vec::from_iter(positions.iter().map(|position| pending[*position].key));
                let searches = fold
                    .searches(plan, &keys)
                    .iter()
                    .map(|body| Search::new(plan, address, body))
                    .collect();
                if !add(positions, searches, Some(fold)) {
                    return;
                }
            }
        }
        for position in singles {
            let Pending { key, adjustments, .. } = &pending[position];
            match query::for_key(plan, *key, adjustments) {
                Ok(body)
                    if add(
                        vec![position],
                        vec![Search::new(plan, plan.address(*key), &body)],
                        None,
                    ) => {}
                Ok(_) => return,
                Err(rejection) => self.answers.push((position, rejection.into())),
            }
        }
    }

    /// Takes the results of a task's searches, which travelled with so many keys in all.
    pub fn take_items(
        &mut self,
        task: Task,
        items: Vec<Item<'_>>,
        keys_in_request: usize,
        allowance: &mut Allowance<'_>,
    ) -> Result<(), NoRoom> {
        let pages: Result<Vec<_>, _> =
            items.into_iter().map(|item| item.into_page(&self.plan)).collect();
        let pages = match pages {
            Ok(pages) => pages,
            Err(failure) => {
                self.take_failure(task, failure, keys_in_request);
                return Ok(());
            }
        };
        let hits: usize = pages.iter().map(|page| page.hits().len()).sum();
        let bytes: usize = pages.iter().map(Page::size).sum();
        for (sum, more) in self.received.iter_mut().zip([task.keys.len(), hits, bytes]) {
            *sum += more;
        }
        if let Some(fold) = &task.fold {
            return self.share_out(fold, &task.keys, &pages, allowance);
        }
        self.fetch.live.pace.lock().note_single_search();
        let Pending { key, adjustments, .. } = &mut self.fetch.pending[task.keys[0]];
        match candidates::answer(&self.plan, *key, &pages[0], adjustments) {
            Some(answer) => self.hold(task.keys[0], answer, allowance),
            None => Ok(()),
        }
    }

    pub fn take_failure(&mut self, task: Task, failure: SearchFailure, keys_in_request: usize) {
        if failure.may_lie_with_keys() {
            self.suspects.push(Suspect { keys: task.keys, failure, keys_in_request });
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
        let (live, plan) = (self.fetch.live.clone(), self.plan.clone());
        let mut split = fold.split(&plan, pages);
        let (mut answered, mut hits_needed) = (0, 0);
        for (member, &position) in keys.iter().enumerate() {
            let Some(split) = &mut split else {
                self.fetch.pending[position].folds_left = 0;
                continue;
            };
            if let Some(documents) = split.crowd(member) {
                live.crowded.insert(fold.term(member).into(), documents);
            }
            let (share, hits) = split.share(member, self.fetch.pending[position].key);
            match share {
                Share::Answer(answer) => {
                    answered += 1;
                    hits_needed += hits;
                    self.hold(position, answer, allowance)?;
                }
                Share::CrowdedOut => self.fetch.pending[position].folds_left -= 1,
                Share::Doubt => self.fetch.pending[position].folds_left = 0,
            }
        }
        let hits: usize = pages.iter().map(|page| page.hits().len()).sum();
        let mut pace = live.pace.lock();
        pace.note_fold(answered, hits.saturating_sub(hits_needed));
        if split.is_some_and(|split| split.is_cut_off) {
            pace.note_full_page(keys.len(), pages.iter().map(Page::size).sum());
        }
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
        self.answers.push((position, answer));
        Ok(())
    }

    /// Failures may be laid to keys only while the same query passes without them.
    pub async fn place_blame(&mut self) {
        let [keys, hits, bytes] = self.received;
        let live = self.fetch.live.clone();
        live.pace.lock().note_replies(keys, hits, bytes);
        live.control_keys.remember(self.answers.iter().filter_map(|(position, answer)| {
            let Pending { key, adjustments, .. } = &self.fetch.pending[*position];
            matches!(answer, Answer::Hit(_)).then_some((*key, adjustments))
        }));
        if self.suspects.is_empty() {
            return self.grow_back(keys);
        }
        let probed_at = Instant::now();
        let Err(failure) = live.probe(&self.plan).await else {
            let suspects = std::mem::take(&mut self.suspects);
            let found = blame::narrow(
                &live,
                &self.plan,
                &mut self.fetch.pending,
                suspects,
                probed_at.elapsed(),
            )
            .await;
            self.answers.extend(found.answers);
            self.failure = self.failure.take().or(found.failure);
            self.needs_pause |= found.needs_pause;
            return;
        };
        for position in self.suspects.iter().flat_map(|suspect| &suspect.keys) {
            self.fetch.pending[*position].strikes = 0;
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
        live.pace.lock().grow(keys, self.started.elapsed() < live.timeout / QUICK);
        for key in self.fetch.pending.iter_mut().filter(|key| keys > 0 && key.company < MAX_KEYS) {
            if !live.loners.contains_key(key.key.bytes()) {
                key.company *= 2;
            }
        }
    }

    pub fn mark(&self) -> Mark {
        self.fetch.live.catalog.mark()
    }

    /// Finds out whether the indices are still those that the plan was made for.
    pub async fn confirm(&mut self, mark: Mark) {
        if self.answers.is_empty() && matches!(self.failure, Some(SearchFailure::TimedOut(_))) {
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
        let Fetch { live, pending, fetched } = self.fetch;
        if !self.is_confirmed {
            allowance.give_back(self.charged);
        } else if let Some(failure) = self.bad_query {
            return Err(Halt::Failed(Failure::fatal(failure)));
        } else {
            if self.received[0] > 0 || self.failure.is_none() {
                live.note_success();
            }
            let mut is_answered = vec![false; pending.len()];
            for (position, answer) in self.answers {
                is_answered[position] = true;
                fetched.push(Fetched {
                    number: pending[position].number,
                    answer,
                    asked_at: self.started,
                });
            }
            let mut is_answered = is_answered.into_iter();
            pending.retain(|_| is_answered.next() == Some(false));
        }
        if let Some(failure) = &self.failure {
            live.give_up_if_due(live.note_failure(self.started, failure));
        }
        Ok(self.needs_pause || (self.failure.is_some() && !live.has_given_up()))
    }
}

/// Moves the keys whose term has too many documents for them to `singles`, and puts the others
/// of each term side by side.
fn without_crowds(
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
        if live.crowded.get(same[0].1.as_key().bytes()) > Some(CROWD * same.len()) {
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
        requests += 1.0 / key.company.min(per_request) as f64;
        requests <= MAX_REQUESTS
    };
    pending.iter().take(MAX_KEYS).take_while(fits).count()
}

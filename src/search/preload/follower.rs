//! Keeps a table equal to its shards: polls them all, and applies their changes in one step.

use std::sync::Arc;

use futures_util::{StreamExt, TryStreamExt, stream};
use parking_lot::RwLock;
use tokio::time::Instant;

use super::audit::Audit;
use super::ledger::{Applied, Ledger};
use super::load::PARTS_AT_ONCE;
use super::origin::{Origin, cannot_follow};
use super::part::{self, Part};
use super::poll::{Cursor, NO_END, Poll, Polled, Round};
use super::read::SEQ_NO;
use super::table::Table;
use super::tally;
use crate::search::failure::SearchFailure;
use crate::search::live::LiveLookup;

/// The shards to follow, each pinned to a replica. Fails if the server cannot tell what has changed in them.
pub async fn parts(live: &LiveLookup, origin: &Origin) -> Result<Vec<Part>, SearchFailure> {
    let plan = &origin.plan;
    let mut parts =
        part::shards(live, plan).await?.map_err(|reason| cannot_follow(plan, reason))?;
    for part in &mut parts {
        match tally::summary(origin.reader(live, part, 0), &(0..NO_END)).await {
            Ok(summary) => part.pin_to(summary.node),
            Err(SearchFailure::SearchRefused(error)) if error.is_bad_request() => {
                let reason =
                    format!("the server cannot search `{SEQ_NO}` ({}); enable it", error.reason);
                return Err(cannot_follow(plan, &reason));
            }
            Err(failure) => return Err(failure),
        }
    }
    Ok(parts)
}

pub struct Follower {
    pub origin: Arc<Origin>,
    table: Arc<RwLock<Table>>,
    shards: Vec<FollowedShard>,
    audit: Audit,
    last_poll: Instant,
}

struct FollowedShard {
    ledger: Ledger,
    cursor: Cursor,
}

/// What the polls of all shards have found.
pub struct Findings {
    polled: Vec<Polled>,
    audit: Audit,
    /// False if the changes were too many for one round.
    pub is_complete: bool,
}

impl Findings {
    /// Whether the copy is known to have all that was searchable when the round began, once these are applied.
    pub fn make_copy_equal(&self) -> bool {
        self.is_complete && !self.polled.iter().any(|polled| polled.met_older)
    }

    pub fn repairs(&self) -> usize {
        self.polled.iter().map(|polled| polled.repairs).sum()
    }
}

impl Follower {
    pub fn new(origin: Arc<Origin>, table: Arc<RwLock<Table>>) -> Self {
        let mut shards = Vec::new();
        let ledgers = Ledger::of(&table.read());
        for (ledger, position) in ledgers.into_iter().zip(0..) {
            let cursor = Cursor::new(&table.read(), position, &ledger);
            shards.push(FollowedShard { ledger, cursor });
        }
        Self { origin, table, shards, audit: Audit::default(), last_poll: Instant::now() }
    }

    /// Leaves the table as it is.
    pub async fn poll(&mut self, live: &LiveLookup) -> Result<Findings, SearchFailure> {
        let elapsed = std::mem::replace(&mut self.last_poll, Instant::now()).elapsed();
        let mut audit = self.audit.clone();
        let ledgers = Vec::from_iter(self.shards.iter().map(|shard| &shard.ledger));
        let audited = audit.advance(&ledgers, elapsed);

        let round =
            Round { live, origin: &self.origin, table: &self.table, changes_size: 0.into() };
        let mut polls = Vec::new();
        for (shard, audited) in self.shards.iter().zip(audited) {
            polls.push(Poll::new(&round, shard.cursor.clone(), &shard.ledger).run(audited));
        }
        let polled = stream::iter(polls).buffered(PARTS_AT_ONCE).try_collect().await?;
        Ok(Findings { polled, audit, is_complete: !round.is_full() })
    }

    pub fn apply(&mut self, findings: Findings) -> Applied {
        if findings.is_complete {
            self.audit = findings.audit;
        }
        let mut table = self.table.write();
        let mut applied = Applied::default();
        for (shard, polled) in self.shards.iter_mut().zip(findings.polled) {
            shard.cursor = polled.cursor;
            shard.ledger.apply(polled.changes, &mut table, &mut applied);
        }
        applied
    }

    /// What the table counts against `max_size`.
    pub fn size(&self) -> usize {
        self.table.read().size()
    }
}

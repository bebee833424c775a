//! Keeps a table equal to its shards: polls them all, and applies their changes in one step.

use std::sync::Arc;

use futures_util::{StreamExt, TryStreamExt, stream};
use parking_lot::RwLock;
use tokio::time::Instant;

use super::audit::Audit;
use super::load::{Interruption, PARTS_AT_ONCE};
use super::origin::CopyOrigin;
use super::poll::{Poll, PollCursor, PollRound, Polled};
use super::seq_no_index::SeqNoIndex;
use super::table::Table;
use crate::search::live::LiveLookup;
use crate::telemetry::PreloadMetrics;

pub struct Follower {
    origin: Arc<CopyOrigin>,
    table: Arc<RwLock<Table>>,
    shards: Vec<FollowedShard>,
    audit: Audit,
    last_poll: Instant,
}

struct FollowedShard {
    seq_no_index: SeqNoIndex,
    cursor: PollCursor,
}

/// How the copy stands after a round of polls.
pub enum Freshness {
    /// It has all that was searchable when the round began.
    Equal,
    /// A replica has not yet seen what the copy has, so it proves nothing.
    Unproven,
    /// More has changed than one round takes.
    Partway,
}

impl Follower {
    pub fn new(origin: Arc<CopyOrigin>, table: Arc<RwLock<Table>>) -> Self {
        let mut shards = Vec::new();
        let seq_no_indices = SeqNoIndex::of(&table.read());
        for (seq_no_index, position) in seq_no_indices.into_iter().zip(0..) {
            let cursor = PollCursor::new(&table.read(), position, &seq_no_index);
            shards.push(FollowedShard { seq_no_index, cursor });
        }
        Self { origin, table, shards, audit: Audit::default(), last_poll: Instant::now() }
    }

    /// Changes the table only if it succeeds.
    pub async fn catch_up(
        &mut self,
        live: &LiveLookup,
        metrics: &PreloadMetrics,
    ) -> Result<Freshness, Interruption> {
        let elapsed = std::mem::replace(&mut self.last_poll, Instant::now()).elapsed();
        let mut audit = self.audit.clone();
        let seq_no_indices = Vec::from_iter(self.shards.iter().map(|shard| &shard.seq_no_index));
        let audited = audit.advance(&seq_no_indices, elapsed);

        let round =
            PollRound { live, origin: &self.origin, table: &self.table, changes_size: 0.into() };
        let mut polls = Vec::new();
        for (shard, audited) in self.shards.iter().zip(audited) {
            polls.push(Poll::new(&round, shard.cursor.clone(), &shard.seq_no_index).run(audited));
        }
        let polled = stream::iter(polls).buffered(PARTS_AT_ONCE).try_collect().await;
        // Such a change may also be why a poll failed.
        if !self.origin.still_holds(live).await? {
            return Err(Interruption::IndicesChanged);
        }
        let polled: Vec<Polled> = polled?;
        let repairs: usize = polled.iter().map(|polled| polled.repairs).sum();
        if repairs > 0 {
            metrics.repairs.inc_by(repairs as u64);
            let message = "the audit repaired documents that had changed without a write";
            tracing::warn!(lookup = live.lookup.name, repairs, "{message}");
        }
        let mut freshness = Freshness::Partway;
        if !round.is_full() {
            self.audit = audit;
            let met_older = polled.iter().any(|polled| polled.cursor.behind_since.is_some());
            freshness = if met_older { Freshness::Unproven } else { Freshness::Equal };
        }
        let mut table = self.table.write();
        for (shard, polled) in self.shards.iter_mut().zip(polled) {
            shard.cursor = polled.cursor;
            shard.seq_no_index.apply(polled.changes, &mut table, metrics);
        }
        Ok(freshness)
    }
}

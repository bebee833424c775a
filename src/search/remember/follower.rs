//! Keeps a table equal to its shards: polls them all, and applies their changes in one step.

use std::sync::Arc;
use std::time::Duration;

use futures_util::{StreamExt, TryStreamExt, stream};
use parking_lot::RwLock;
use tokio::time::Instant;

use super::ledger::Ledger;
use super::load::PARTS_AT_ONCE;
use super::part::Part;
use super::poll::{Poll, Polled};
use super::read::Reader;
use super::table::Table;
use crate::search::ask::LiveLookup;
use crate::search::failure::Failure;
use crate::search::plan::Plan;

/// The memory for the changes of one poll, which each shard may pass by a page.
const ROOM: usize = 16 << 20;
/// No replica lags for so long. A newer version that stays unseen was lost with its primary.
const LONGEST_LAG: Duration = Duration::from_secs(60);

pub struct Follower {
    pub plan: Arc<Plan>,
    table: Arc<RwLock<Table>>,
    shards: Vec<Shard>,
}

struct Shard {
    part: Part,
    ledger: Ledger,
    /// Since when every poll has met an older version of some document.
    behind_since: Option<Instant>,
}

impl Follower {
    pub fn new(shared: &Arc<RwLock<Table>>) -> Self {
        let table = shared.read();
        let shard = |(part, ledger): (&Part, Ledger)| Shard {
            part: part.clone(),
            ledger,
            behind_since: None,
        };
        let shards = table.parts.iter().zip(Ledger::of(&table)).map(shard).collect();
        Self { plan: table.plan.clone(), table: shared.clone(), shards }
    }

    /// Changes nothing. Gives a result for each shard.
    pub async fn poll(&self, live: &LiveLookup) -> Result<Vec<Polled>, Failure> {
        let mut polls = Vec::new();
        for (Shard { part, ledger, behind_since }, position) in self.shards.iter().zip(0..) {
            let reader = Reader { live, plan: &self.plan, part, position, is_followed: true };
            let trusts_older = behind_since.is_some_and(|since| since.elapsed() > LONGEST_LAG);
            polls.push(
                Poll::new(reader, &self.table, ledger, ROOM / self.shards.len(), trusts_older)
                    .run(),
            );
        }
        stream::iter(polls).buffered(PARTS_AT_ONCE).try_collect().await
    }

    /// Roughly the table's size once these are applied.
    pub fn size_after(&self, polled: &[Polled]) -> usize {
        let growth = polled.iter().map(|polled| polled.changes.growth()).sum();
        self.table.read().size().saturating_add_signed(growth)
    }

    /// Gives how many documents were stored, and how many removed.
    pub fn apply(&mut self, polled: Vec<Polled>) -> (usize, usize) {
        let (mut table, mut stored, mut removed) = (self.table.write(), 0, 0);
        for (shard, Polled { changes, met_older, .. }) in self.shards.iter_mut().zip(polled) {
            shard.behind_since = met_older.then(|| shard.behind_since.unwrap_or_else(Instant::now));
            if !changes.is_empty() {
                let counts = shard.ledger.apply(changes, &mut table);
                (stored, removed) = (stored + counts.0, removed + counts.1);
            }
        }
        (stored, removed)
    }
}

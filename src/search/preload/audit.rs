//! Chooses which documents each poll compares one by one, so that all have their turn. No I/O.

use std::ops::Range;
use std::time::Duration;

use super::seq_no_index::SeqNoIndex;

/// How long one pass over a copy takes at most.
const PERIOD: Duration = Duration::from_secs(600);
/// A request costs the server about as much as listing so many documents. No poll does less work.
const REQUEST_COST: usize = 200;

/// Where the audit has got to.
#[derive(Clone, Default)]
pub struct Audit {
    shard: usize,
    /// The sequence numbers of that shard which are still to come, once it is begun. Later writes
    /// wait for the next pass, or a busy shard would never end.
    rest: Option<Range<u64>>,
}

impl Audit {
    /// Moves on by the share of a pass that is due after `elapsed`. Gives a range for each shard, most of them empty.
    pub fn advance(
        &mut self,
        seq_no_indices: &[&SeqNoIndex],
        elapsed: Duration,
    ) -> Vec<Range<u64>> {
        let all = 0..u64::MAX;
        let pass: usize = seq_no_indices
            .iter()
            .map(|seq_no_index| seq_no_index.seq_nos(&all).len() + REQUEST_COST)
            .sum();
        let due = (pass as f64 * elapsed.div_duration_f64(PERIOD)).ceil() as usize;
        let mut due = due.max(REQUEST_COST);
        let mut ranges = vec![0..0; seq_no_indices.len()];
        for _ in 0..seq_no_indices.len() {
            let seq_no_index = seq_no_indices[self.shard];
            let rest = self.rest.take().unwrap_or(0..seq_no_index.end());
            // One more, since rows that share a number cannot be parted.
            if let Some(end) = seq_no_index.seq_nos(&rest).nth(due).map(|last| last + 1) {
                ranges[self.shard] = rest.start..end;
                self.rest = Some(end..rest.end);
                break;
            }
            due = due.saturating_sub(seq_no_index.seq_nos(&rest).len() + REQUEST_COST);
            ranges[self.shard] = rest;
            self.shard = (self.shard + 1) % seq_no_indices.len();
            if due == 0 {
                break;
            }
        }
        ranges
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pass_covers_every_row_within_its_period_in_even_steps() {
        // Each number twice, as after a shrink.
        let seq_no_indices =
            [400_000, 0, 3, 200_000].map(|rows| SeqNoIndex::holding((0..rows).map(|n| n / 2)));
        let seq_no_indices = Vec::from_iter(&seq_no_indices);
        let mut audit = Audit::default();
        let mut reached = [0; 4];
        for _ in 0..PERIOD.as_secs() {
            let mut listed = 0;
            for (shard, range) in
                audit.advance(&seq_no_indices, Duration::from_secs(1)).iter().enumerate()
            {
                listed += seq_no_indices[shard].seq_nos(range).len();
                if range.start == reached[shard] {
                    reached[shard] = range.end;
                }
            }
            assert!(listed < 1_010, "{listed}");
        }
        assert_eq!(reached, [200_000, 0, 2, 100_000]);
    }
}

//! Finds out what has changed in one shard, by its sequence numbers.
//!
//! 1. Fetch the documents above the highest number held.
//! 2. Ask for the count and the sum of the numbers up to there. If they are the copy's, it is exact.
//! 3. Otherwise narrow down where they differ. Fetch what is missing. Look up by id what seems to be
//!    gone, since a document that was updated meanwhile, or that a replica has in an older version,
//!    seems so too. Then begin again.

use std::ops::Range;

use parking_lot::RwLock;
use serde_json::{Value, json};

use super::ledger::{Changes, Ledger, Outlook, Tally};
use super::part::{self, Part};
use super::read::{Reader, refusal};
use super::row::Row;
use super::table::Table;
use crate::search::ask::LiveLookup;
use crate::search::failure::Failure;
use crate::search::plan::Plan;

const NUMBER: &str = "_seq_no";
/// An index that is refreshed all the time never stands still for all of a round.
const MAX_ROUNDS: usize = 3;
/// The first histogram has up to so many buckets.
const FIRST_BUCKETS: u64 = 1024;
/// Each later one cuts so many ranges into so many buckets each. Old servers allow 10,000 in all.
const RANGES_PER_REQUEST: usize = 32;
const BUCKETS_PER_RANGE: u64 = 256;

/// The shards to follow. Fails if the server cannot tell what has changed in them.
pub async fn parts(live: &LiveLookup, plan: &Plan) -> Result<Vec<Part>, Failure> {
    let refuse = |reason: &str| {
        refusal(
            plan,
            format!("cannot follow the index: {reason}, or use `refresh` in place of `follow`"),
        )
    };
    let parts = part::shards(live, plan).await?.map_err(refuse)?;
    for part in parts.iter().filter(|part| matches!(part.shard, Some((_, 0)))) {
        let reader = Reader { live, plan, part, position: 0, is_followed: true };
        match reader.aggregate(within(&(0..1)), tally_aggregation()).await {
            Err(Failure::SearchRefused(error)) if error.is_bad_request() => {
                return Err(refuse(&format!(
                    "the server cannot search `{NUMBER}` ({}); enable it",
                    error.reason
                )));
            }
            result => drop(result?),
        }
    }
    Ok(parts)
}

pub struct Poll<'a> {
    reader: Reader<'a>,
    table: &'a RwLock<Table>,
    outlook: Outlook<'a>,
    /// The most memory for the changes. The rest are left to the next poll.
    room: usize,
    /// Whether an older version of a document counts, because the newer one must have been lost.
    trusts_older: bool,
    met_older: bool,
}

pub struct Polled {
    pub changes: Changes,
    /// False if the changes were too many for one poll.
    pub is_complete: bool,
    /// Whether the shard had an older version of some document than the copy.
    pub met_older: bool,
}

impl<'a> Poll<'a> {
    pub fn new(
        reader: Reader<'a>,
        table: &'a RwLock<Table>,
        ledger: &'a Ledger,
        room: usize,
        trusts_older: bool,
    ) -> Self {
        Self { reader, table, outlook: Outlook::new(ledger), room, trusts_older, met_older: false }
    }

    pub async fn run(mut self) -> Result<Polled, Failure> {
        for _ in 0..MAX_ROUNDS {
            self.fetch_newer().await?;
            if self.is_full() || self.is_exact().await? {
                break;
            }
            let (missing, doubtful) = self.compare().await?;
            self.fetch_missing(&missing).await?;
            self.look_up(&doubtful).await?;
            if self.met_older {
                break;
            }
        }
        Ok(Polled {
            is_complete: !self.is_full(),
            met_older: self.met_older,
            changes: self.outlook.changes,
        })
    }

    fn is_full(&self) -> bool {
        self.outlook.changes.size() > self.room
    }

    async fn fetch_newer(&mut self) -> Result<(), Failure> {
        let size = self.reader.page_size();
        loop {
            let newer = json!({"range": {NUMBER: {"gte": self.outlook.end()}}});
            let rows = self.reader.find(newer, size).await?;
            let is_last = rows.len() < size;
            self.take(rows);
            if is_last || self.is_full() {
                return Ok(());
            }
        }
    }

    async fn is_exact(&self) -> Result<bool, Failure> {
        let all = 0..self.outlook.end();
        let reply = self.reader.aggregate(within(&all), tally_aggregation()).await?;
        agrees(self.outlook.tally(all), &reply)
    }

    /// Gives the numbers that only the shard has, and those that only the copy has.
    async fn compare(&self) -> Result<(Vec<u64>, Vec<u64>), Failure> {
        let (mut missing, mut doubtful) = (Vec::new(), Vec::new());
        let mut width = self.outlook.end().div_ceil(FIRST_BUCKETS).next_power_of_two();
        let mut ranges = Vec::from_iter(std::iter::once(0..self.outlook.end()));
        while !ranges.is_empty() {
            for some in std::mem::take(&mut ranges).chunks(RANGES_PER_REQUEST) {
                for (bucket, theirs) in self.histogram(some, width).await? {
                    match theirs {
                        None => doubtful.extend(self.outlook.numbers(bucket)),
                        Some(theirs) if agrees(self.outlook.tally(bucket.clone()), &theirs)? => {}
                        Some(_) if width == 1 => missing.push(bucket.start),
                        Some(_) => ranges.push(bucket),
                    }
                }
            }
            width = width.div_ceil(BUCKETS_PER_RANGE);
        }
        Ok((missing, doubtful))
    }

    /// Cuts the ranges into buckets, and gives each with the shard's tally unless it is empty there.
    async fn histogram(
        &self,
        ranges: &[Range<u64>],
        width: u64,
    ) -> Result<Vec<(Range<u64>, Option<Value>)>, Failure> {
        let filter = json!({"bool": {"should": Vec::from_iter(ranges.iter().map(within))}});
        let histogram = json!({"field": NUMBER, "interval": width, "min_doc_count": 1});
        let aggregation = json!({"all": {"histogram": histogram, "aggs": tally_aggregation()}});
        let mut reply = self.reader.aggregate(filter, aggregation).await?;
        let Value::Array(found) = reply["all"]["buckets"].take() else { return Err(no_tally()) };
        let (mut found, mut buckets) = (found.into_iter().peekable(), Vec::new());
        for range in ranges {
            for start in range.clone().step_by(width as usize) {
                let theirs = found.next_if(|bucket| bucket["key"].as_f64() == Some(start as f64));
                buckets.push((start..range.end.min(start + width), theirs));
            }
        }
        found.next().map_or(Ok(buckets), |_| Err(no_tally()))
    }

    async fn fetch_missing(&mut self, numbers: &[u64]) -> Result<(), Failure> {
        for some in numbers.chunks(self.reader.page_size()) {
            if !self.is_full() {
                let rows = self.reader.find(json!({"terms": {NUMBER: some}}), some.len()).await?;
                self.take(rows);
            }
        }
        Ok(())
    }

    /// Drops the rows of these numbers whose documents the shard has in no version.
    async fn look_up(&mut self, numbers: &[u64]) -> Result<(), Failure> {
        for some in numbers.chunks(self.reader.page_size()) {
            let id_of =
                |number: &u64| Some((self.outlook.id_of(*number, &self.table.read())?, *number));
            let mut doubtful = foldhash::HashMap::from_iter(some.iter().filter_map(id_of));
            if doubtful.is_empty() || self.is_full() {
                continue;
            }
            let ids = json!({"ids": {"values": Vec::from_iter(doubtful.keys())}});
            let rows = self.reader.find(ids, doubtful.len()).await?;
            for row in &rows {
                doubtful.remove(row.id());
            }
            for number in doubtful.into_values() {
                self.outlook.remove(number, &self.table.read());
            }
            self.take(rows);
        }
        Ok(())
    }

    fn take(&mut self, rows: Vec<Row>) {
        let table = self.table.read();
        for row in rows {
            match self.outlook.number_of(row.id(), &table) {
                Some(held) if held == row.number() => {}
                Some(held) if held > row.number() && !self.trusts_older => self.met_older = true,
                _ => self.outlook.put(row, &table),
            }
        }
    }
}

fn within(range: &Range<u64>) -> Value {
    json!({"range": {NUMBER: {"gte": range.start, "lt": range.end}}})
}

fn tally_aggregation() -> Value {
    json!({"tally": {"stats": {"field": NUMBER}}})
}

/// The server's sum is a double, which is exact up to 2^53 and within a rounding beyond.
fn agrees(ours: Tally, theirs: &Value) -> Result<bool, Failure> {
    let tally = &theirs["tally"];
    let (count, sum) = tally["count"].as_u64().zip(tally["sum"].as_f64()).ok_or_else(no_tally)?;
    Ok(count == ours.count && (sum - ours.sum as f64).abs() <= sum * f64::EPSILON)
}

fn no_tally() -> Failure {
    Failure::malformed("an aggregation is not the one that was asked for")
}

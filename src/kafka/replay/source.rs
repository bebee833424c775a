//! Finds out whether a dead letter is still the newest record of its key, by reading the inputs.

use std::collections::{BTreeMap, HashMap};
use std::hash::{BuildHasher, RandomState};
use std::time::Duration;

use tokio::time::Instant;

use super::letter::{OpenLetter, Standing};
use crate::config::Delivery;
use crate::kafka::beside::{Command, LogReader};
use crate::kafka::partitions::{Offsets, Partition, Position};
use crate::kafka::seam::Bound;

const NO_SOURCE: &str = "their headers name none of the job's inputs as their source";
const NOT_IN_SOURCE: &str =
    "their source no longer holds them, and may have lost later records too";
const LOST_ELSEWHERE: &str = "another input of their table has lost records that may be later";
const NOT_COMMITTED: &str = "the group has yet to commit past them";

/// Many times as long as a worker takes to commit.
const COMMIT_PATIENCE: Duration = Duration::from_secs(5);

/// The part of the inputs that was read.
pub struct Read {
    pub from: Offsets,
    pub to: Offsets,
}

/// A letter that can reach a table, and where its record stood.
struct Sourced<'l> {
    letter: &'l mut OpenLetter,
    source: Position,
    timestamp: Option<i64>,
}

/// The last record of a key in one partition.
struct Last {
    position: Position,
    timestamp: Option<i64>,
    value_hash: u64,
}

/// Sets each letter's standing.
pub fn judge(
    command: &Command<'_>,
    inputs: &LogReader,
    letters: Vec<&mut OpenLetter>,
) -> anyhow::Result<Read> {
    let names = &command.job.settings.inputs;
    let partitions = inputs.partitions(&command.input_names())?;
    let sourced = find_sources(command, &partitions, letters);
    let committed = await_commits(command, inputs, &sourced)?;
    let firsts = inputs.bounds(&partitions, Bound::First)?;
    let to = inputs.bounds(&partitions, Bound::End)?;

    // A key moves when its topic gains partitions, so the others are read too, by time.
    let mut from = to.clone();
    if let Some(earliest) = sourced.iter().filter_map(|it| it.timestamp).min() {
        from.extend(inputs.bounds(&partitions, Bound::Since(earliest))?);
    }
    for Sourced { source: Position { partition, offset }, .. } in &sourced {
        let offset = firsts.get(partition).map_or(*offset, |first| *first.max(offset));
        from.entry(*partition).and_modify(|start| *start = offset.min(*start));
    }
    let hasher = RandomState::new();
    let keys = sourced.iter().filter_map(|it| it.letter.record.key.clone());
    let mut lasts: HashMap<Vec<u8>, Vec<Last>> = keys.map(|key| (key, Vec::new())).collect();
    let mut lost_until = losses(command, &firsts, &from, &to);
    inputs.read(&from, &to, |record| {
        if let Some(until) = lost_until.get_mut(&record.position.partition) {
            *until = record.timestamp.map_or(*until, |timestamp| timestamp.min(*until));
        }
        if let Some(of_key) = record.key.and_then(|key| lasts.get_mut(key)) {
            let (position, timestamp) = (record.position, record.timestamp);
            of_key.retain(|last| last.position.partition != position.partition);
            of_key.push(Last { position, timestamp, value_hash: hasher.hash_one(record.value) });
        }
        command.stop_if_asked()
    })?;

    for Sourced { letter, source, timestamp } in sourced {
        let Position { partition, offset } = source;
        let input = names.name(partition);
        let of_key = letter.record.key.as_ref().map_or(&[][..], |key| &lasts[key][..]);
        let shares_table = |other: Partition| {
            let mut tables = command.tables_of(names.name(other)).iter();
            tables.any(|table| command.tables_of(input).contains(table))
        };
        let may_have_lost_later = |(other, until): (&Partition, &i64)| {
            other.topic != partition.topic
                && timestamp.is_some_and(|own| own <= *until)
                && shares_table(*other)
        };
        let is_later = |last: &Last| {
            if last.position.partition == partition {
                return last.position.offset > offset;
            }
            timestamp.is_some()
                && last.timestamp >= timestamp
                && shares_table(last.position.partition)
        };
        let value_hash = hasher.hash_one(letter.record.value.as_deref());
        let is_compacted =
            command.topics.inputs.iter().any(|it| it.name == input && it.is_compacted);
        let is_in_log =
            firsts.get(&partition) <= Some(&offset) && Some(&offset) < to.get(&partition);
        letter.standing = match of_key.iter().find(|last| last.position == source) {
            _ if of_key.iter().any(is_later) => Standing::Superseded,
            // Only a later record makes way for compaction, and a tombstone then goes too.
            None if is_compacted && is_in_log => Standing::Superseded,
            None => Standing::Unknown(NOT_IN_SOURCE),
            Some(last) if last.value_hash != value_hash => Standing::Unknown(NOT_IN_SOURCE),
            Some(_) if lost_until.iter().any(may_have_lost_later) => {
                Standing::Unknown(LOST_ELSEWHERE)
            }
            Some(_) if committed.get(&partition).is_some_and(|next| *next <= offset) => {
                Standing::Unknown(NOT_COMMITTED)
            }
            Some(_) => Standing::Newest,
        };
    }
    Ok(Read { from, to })
}

/// The partitions that have lost all records before `from`, each with the latest time that those may
/// have had. Unless a partition is empty, only the records that it still has can tell that.
fn losses(
    command: &Command<'_>,
    firsts: &Offsets,
    from: &Offsets,
    to: &Offsets,
) -> BTreeMap<Partition, i64> {
    let now = command.router().now;
    let mut lost_until = BTreeMap::new();
    for (partition, first) in firsts {
        if *first > 0 && from.get(partition) == Some(first) {
            let name = command.job.settings.inputs.name(*partition);
            let input = command.topics.inputs.iter().find(|input| input.name == name);
            let is_empty = to.get(partition) == Some(first);
            let retention = input.filter(|_| is_empty).and_then(|input| input.retention);
            lost_until.insert(*partition, retention.map_or(i64::MAX, |kept| now - kept));
        }
    }
    lost_until
}

/// Leaves out the letters that reach no table, and those that have no source.
fn find_sources<'l>(
    command: &Command<'_>,
    partitions: &[Partition],
    letters: Vec<&'l mut OpenLetter>,
) -> Vec<Sourced<'l>> {
    let names = &command.job.settings.inputs;
    let mut sourced = Vec::new();
    for letter in letters.into_iter().filter(|letter| letter.record.key.is_some()) {
        let found = letter.origin.as_ref().and_then(|origin| {
            let partition = names.partition(&origin.topic, origin.partition)?;
            let source = Position { partition, offset: origin.offset };
            (partitions.contains(&partition) && origin.offset >= 0)
                .then_some((source, origin.timestamp))
        });
        match found {
            None => letter.standing = Standing::Unknown(NO_SOURCE),
            Some((source, _)) if command.tables_of(names.name(source.partition)).is_empty() => {}
            Some((source, timestamp)) => sourced.push(Sourced { letter, source, timestamp }),
        }
    }
    sourced
}

/// Without transactions a letter can be read while older records of its key are still on their
/// way to the table. Gives the group's offsets once it has passed the letters, or after a while.
fn await_commits(
    command: &Command<'_>,
    inputs: &LogReader,
    sourced: &[Sourced<'_>],
) -> anyhow::Result<Offsets> {
    if command.delivery() == Delivery::ExactlyOnce {
        return Ok(Offsets::new());
    }
    let mut highest = BTreeMap::new();
    for Sourced { source, .. } in sourced {
        let offset = highest.entry(source.partition).or_insert(source.offset);
        *offset = source.offset.max(*offset);
    }
    let partitions = Vec::from_iter(highest.keys().copied());
    let deadline = Instant::now() + COMMIT_PATIENCE;
    loop {
        let committed = inputs.committed(&partitions)?;
        let has_passed = highest.iter().all(|(it, offset)| committed.get(it) > Some(offset));
        if has_passed || Instant::now() >= deadline {
            return Ok(committed);
        }
        command.environment.sleep(Duration::from_millis(100));
    }
}

//! How far replays have got, as the offsets of two groups that never have a member.

use std::collections::BTreeMap;
use std::sync::Arc;

use crate::kafka::beside::{Command, LogReader};
use crate::kafka::partitions::{Offsets, Partition, Position};
use crate::kafka::seam::{Bound, Environment, Side};
use crate::kafka::settings::Settings;

/// What follows `kafka.group` in their names. The brokers store these, so they must not change.
const CLOSED: &str = "-replay";
const BEGUN: &str = "-replay-begun";

pub struct Bookmarks {
    /// The letters before its offsets are closed.
    pub closed_group: LogReader,
    /// As they were at the start.
    pub first_open: Offsets,
    /// The letters before its offsets may have been written to a table.
    begun_group: LogReader,
    begun: Offsets,
}

impl Bookmarks {
    pub fn read(command: &Command<'_>, partitions: &[Partition]) -> anyhow::Result<Self> {
        let settings = &command.job.settings;
        let closed_group = group(settings, command.environment.clone(), CLOSED)?;
        let begun_group = group(settings, command.environment.clone(), BEGUN)?;
        let asked = if command.has_tables() { partitions } else { &[] };
        Ok(Self {
            first_open: open_from(&closed_group, partitions)?,
            closed_group,
            begun: begun_group.committed(asked)?,
            begun_group,
        })
    }

    pub fn has_begun(&self, position: Position) -> bool {
        self.begun.get(&position.partition).is_some_and(|end| position.offset < *end)
    }

    /// To be called before any letter up to these offsets is written to a table.
    pub fn note_begun(&mut self, offsets: &Offsets) -> anyhow::Result<()> {
        let mut further = offsets.clone();
        further.retain(|partition, offset| self.begun.get(partition) < Some(&*offset));
        if !further.is_empty() {
            self.begun_group.commit(&further)?;
            self.begun.append(&mut further);
        }
        Ok(())
    }
}

/// By partition, for those of the topic in which a replay has closed any letter that is still there.
pub fn first_open(
    settings: &Settings,
    environment: Arc<dyn Environment>,
    topic: &str,
) -> anyhow::Result<BTreeMap<i32, i64>> {
    let closed_group = group(settings, environment, CLOSED)?;
    let partitions = closed_group.partitions(&[topic.to_owned()])?;
    let firsts = closed_group.bounds(&partitions, Bound::First)?;
    let mut open = open_from(&closed_group, &partitions)?;
    open.retain(|partition, offset| firsts.get(partition) != Some(&*offset));
    Ok(open.into_iter().map(|(partition, offset)| (partition.number, offset)).collect())
}

fn group(
    settings: &Settings,
    environment: Arc<dyn Environment>,
    ending: &str,
) -> anyhow::Result<LogReader> {
    let name = format!("{}{ending}", settings.config.group);
    LogReader::new(settings, environment, Side::Producer, &name)
}

fn open_from(closed_group: &LogReader, partitions: &[Partition]) -> anyhow::Result<Offsets> {
    let closed = closed_group.committed(partitions)?;
    let ends = closed_group.bounds(partitions, Bound::End)?;
    let mut open = closed_group.bounds(partitions, Bound::First)?;
    for (partition, first) in &mut open {
        // One past the end is that of an earlier topic of this name.
        let closed = closed.get(partition).filter(|offset| Some(*offset) <= ends.get(partition));
        *first = (*first).max(closed.copied().unwrap_or(0));
    }
    Ok(open)
}

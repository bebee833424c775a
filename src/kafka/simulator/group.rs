//! The group's coordinator. It moves a partition only after its owner has let go or was dropped,
//! and takes offsets only from a member with its current epoch.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use tokio::time::Instant;

use super::log::{INPUTS, TopicPartition};
use super::world::{ProcessId, World};
use crate::kafka::partitions::GroupOffset;
use crate::kafka::seam::Code;

pub const SESSION_TIMEOUT: Duration = Duration::from_secs(6);

pub type ModelOffsets = BTreeMap<TopicPartition, GroupOffset>;

#[derive(Default)]
pub struct Group {
    pub members: BTreeMap<u64, Member>,
    last_id: u64,
    pub offsets: ModelOffsets,
}

pub struct Member {
    process: ProcessId,
    epoch: u32,
    heard_at: Instant,
    pub owned: BTreeSet<TopicPartition>,
}

/// Who a request says that it is from.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Identity {
    pub id: u64,
    pub epoch: u32,
}

pub enum Instruction {
    Revoke(Vec<TopicPartition>),
    /// With the epoch that the member has from now on.
    Assign(Vec<TopicPartition>, u32),
}

impl World {
    pub fn join_group(&mut self, process: ProcessId) -> Identity {
        self.group.last_id += 1;
        let member = Member { process, epoch: 0, heard_at: Instant::now(), owned: BTreeSet::new() };
        self.group.members.insert(self.group.last_id, member);
        Identity { id: self.group.last_id, epoch: 0 }
    }

    pub fn keep_alive(&mut self, id: u64) -> Result<&mut Member, Code> {
        let member = self.group.members.get_mut(&id).ok_or(Code::UnknownMemberId)?;
        member.heard_at = Instant::now();
        self.processes[member.process].heard_at = member.heard_at;
        Ok(member)
    }

    /// The next step of a member towards its share. Each gets a first assignment, even an empty one.
    pub fn instruct(&mut self, id: u64) -> Option<Instruction> {
        let members = &mut self.group.members;
        let rank = members.keys().position(|other| *other == id)?;
        let all = self.topics.partitions(&INPUTS).into_iter();
        let share = BTreeSet::from_iter(all.skip(rank).step_by(members.len()));
        let excess = Vec::from_iter(members[&id].owned.difference(&share).copied());
        if !excess.is_empty() {
            return Some(Instruction::Revoke(excess));
        }
        let is_free =
            |partition: &_| members.values().all(|other| !other.owned.contains(partition));
        let free = Vec::from_iter(share.into_iter().filter(is_free));
        let member = members.get_mut(&id)?;
        if free.is_empty() && member.epoch > 0 {
            return None;
        }
        member.owned.extend(&free);
        member.epoch += 1;
        Some(Instruction::Assign(free, member.epoch))
    }

    /// Whether each running worker is a member, and no other, and all partitions have owners.
    pub fn is_group_settled(&mut self) -> bool {
        let members = &self.group.members;
        let running = (1..self.processes.len()).filter(|id| !self.processes[*id].has_ended);
        let owned: usize = members.values().map(|member| member.owned.len()).sum();
        BTreeSet::from_iter(running) == members.values().map(|member| member.process).collect()
            && owned == self.topics.partitions(&INPUTS).len()
    }

    pub fn drop_silent_members(&mut self) {
        let is_silent = |_: &_, member: &mut Member| member.heard_at.elapsed() > SESSION_TIMEOUT;
        for (_, member) in Vec::from_iter(self.group.members.extract_if(.., is_silent)) {
            self.note(|| {
                format!("the group drops #{}, who had {:?}", member.process, member.owned)
            });
        }
    }

    pub fn check_identity(&mut self, identity: Identity) -> Result<(), Code> {
        let member = self.group.members.get(&identity.id).ok_or(Code::UnknownMemberId)?;
        if member.epoch != identity.epoch {
            return Err(Code::IllegalGeneration);
        }
        self.keep_alive(identity.id).map(drop)
    }

    /// A commit outside a transaction. One from no member is taken only while the group has none.
    pub fn commit(&mut self, from: Option<Identity>, offsets: ModelOffsets) -> Result<(), Code> {
        match from {
            Some(identity) => self.check_identity(identity)?,
            None if self.group.members.is_empty() => {}
            None => return Err(Code::UnknownMemberId),
        }
        self.store_offsets(offsets)
    }

    /// Stores those whose partitions exist, and fails if any does not.
    pub fn store_offsets(&mut self, offsets: ModelOffsets) -> Result<(), Code> {
        self.note(|| format!("committed {offsets:?}"));
        let mut result = Ok(());
        for (partition, committed) in offsets {
            let is_of_earlier_topic = self.topics.is_of_earlier_topic(partition, committed);
            match self.topics.log(partition) {
                Ok(log) => {
                    if !is_of_earlier_topic {
                        self.ledger.check_commit(partition, log, committed.offset);
                    }
                    self.group.offsets.insert(partition, committed);
                }
                Err(code) => result = Err(code),
            }
        }
        result
    }
}

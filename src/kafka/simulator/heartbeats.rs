//! The background thread of a model of librdkafka's consumer, with the faults that the real one has.

use std::collections::{BTreeMap, VecDeque};
use std::task::Waker;
use std::time::Duration;

use tokio::time::Instant;

use super::environment::REQUEST_TIMEOUT;
use super::group::{Identity, Instruction, ModelOffsets, SESSION_TIMEOUT};
use super::log::TopicPartition;
use super::world::{ProcessId, World};
use crate::kafka::seam::Code;

const HEARTBEAT_INTERVAL: Duration = Duration::from_millis(400);

pub struct ConsumerState {
    process: ProcessId,
    waker: Waker,
    pub identity: Option<Identity>,
    pub fetchers: BTreeMap<TopicPartition, Fetcher>,
    pub events: VecDeque<QueuedEvent>,
    /// From an instruction of the coordinator until it is carried out.
    is_rebalancing: bool,
    pub is_assignment_lost: bool,
    /// To commit with the next release.
    pub stored: ModelOffsets,
    pub commit_result: Option<Result<(), Code>>,
    /// Its requests arrive in order.
    last_arrival: Instant,
    pub defect: Option<Defect>,
    has_joined: bool,
    is_closing: bool,
    pub is_closed: bool,
}

/// States that the real consumer can get stuck in.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Defect {
    /// It sends no heartbeats for a minute or so, and goes on fetching.
    Silent,
    /// Once it is dropped it forgets its id, but keeps its partitions.
    KeepsPartitions,
    /// Once it has lost its partitions, it does not join again.
    StaysOutside,
    /// It has said that it ignores rebalances, and does.
    IgnoresRebalances,
}

#[derive(Clone, Copy, Default)]
pub struct Fetcher {
    /// `None` until the group's offset is known.
    pub next: Option<i64>,
    pub position: Option<i64>,
    pub is_paused: bool,
}

#[derive(Debug)]
pub enum QueuedEvent {
    Assign(Vec<TopicPartition>),
    Revoke(Vec<TopicPartition>),
    CommitFailed(Code),
    IgnoresRebalances,
}

impl ConsumerState {
    pub fn new(process: ProcessId, waker: Waker) -> Self {
        Self {
            process,
            waker,
            identity: None,
            fetchers: BTreeMap::new(),
            events: VecDeque::new(),
            is_rebalancing: false,
            is_assignment_lost: false,
            stored: ModelOffsets::new(),
            commit_result: None,
            last_arrival: Instant::now(),
            defect: None,
            has_joined: false,
            is_closing: false,
            is_closed: false,
        }
    }

    pub fn is_assigned(&self, partition: TopicPartition) -> bool {
        self.fetchers.contains_key(&partition)
    }

    pub fn assign(&mut self, partitions: &[TopicPartition]) {
        self.fetchers.extend(partitions.iter().map(|partition| (*partition, Fetcher::default())));
        self.is_rebalancing = false;
    }

    pub fn close(&mut self) {
        self.is_closing = true;
        self.is_closed |= !self.has_joined;
    }

    pub fn queue(&mut self, event: QueuedEvent) {
        self.is_rebalancing |= matches!(event, QueuedEvent::Assign(_) | QueuedEvent::Revoke(_));
        self.events.push_back(event);
        self.waker.wake_by_ref();
    }

    fn revoke_all(&mut self) {
        self.queue(QueuedEvent::Revoke(self.fetchers.keys().copied().collect()));
    }
}

impl World {
    /// Repeats itself until the consumer is closed.
    pub fn heartbeat(&mut self, id: usize) {
        let state = &mut self.consumers[id];
        let process = &self.processes[state.process];
        if state.is_closed || process.has_ended {
            return;
        }
        if state.defect == Some(Defect::Silent) {
            state.defect = None;
            let silence = self.millis(10_000..100_000);
            return self.after(silence, move |world| world.heartbeat(id));
        }
        if process.is_online() {
            self.talk_to_coordinator(id);
        } else if process.frozen_until <= Instant::now()
            && process.heard_at.elapsed() > SESSION_TIMEOUT
        {
            state.identity = None;
        }
        let state = &mut self.consumers[id];
        if state.identity.is_none()
            && !state.fetchers.is_empty()
            && !state.is_rebalancing
            && state.defect != Some(Defect::KeepsPartitions)
        {
            state.is_assignment_lost = true;
            state.revoke_all();
        }
        self.after(HEARTBEAT_INTERVAL, move |world| world.heartbeat(id));
    }

    fn talk_to_coordinator(&mut self, id: usize) {
        if let Some(identity) = self.consumers[id].identity
            && self.keep_alive(identity.id).is_err()
        {
            self.consumers[id].identity = None;
        }
        let state = &mut self.consumers[id];
        match state.identity {
            _ if state.is_rebalancing => {}
            None if !state.fetchers.is_empty() => {}
            Some(_) if state.is_closing && !state.fetchers.is_empty() => state.revoke_all(),
            identity if state.is_closing => {
                state.is_closed = true;
                self.group.members.retain(|id, _| identity.is_none_or(|own| own.id != *id));
            }
            None if state.is_assignment_lost && state.defect == Some(Defect::StaysOutside) => {}
            None => {
                state.has_joined = true;
                state.is_assignment_lost = false;
                let process = state.process;
                self.consumers[id].identity = Some(self.join_group(process));
            }
            Some(_) if state.defect == Some(Defect::IgnoresRebalances) => {}
            Some(identity) => self.take_instruction(id, identity),
        }
    }

    fn take_instruction(&mut self, id: usize, identity: Identity) {
        let Some(instruction) = self.instruct(identity.id) else { return };
        self.consumers[id].is_rebalancing = true;
        let delay = self.latency();
        self.after(delay, move |world| {
            let state = &mut world.consumers[id];
            match instruction {
                Instruction::Revoke(partitions) => state.queue(QueuedEvent::Revoke(partitions)),
                Instruction::Assign(partitions, epoch) => {
                    state.identity = state.identity.map(|own| Identity { epoch, ..own });
                    state.queue(QueuedEvent::Assign(partitions));
                }
            }
        });
    }

    /// Commits the stored offsets, and then tells the coordinator that the partitions are free.
    pub fn release(&mut self, id: usize, partitions: Vec<TopicPartition>) {
        let state = &mut self.consumers[id];
        state.fetchers.retain(|partition, _| !partitions.contains(partition));
        let identity = state.identity;
        let stored = std::mem::take(&mut state.stored);
        if !stored.is_empty() && !state.is_assignment_lost {
            self.send_commit(id, stored, |state, result| {
                state.events.extend(result.err().map(QueuedEvent::CommitFailed));
            });
        }
        let arrival = self.next_arrival(id);
        self.at(arrival, move |world| {
            world.consumers[id].is_rebalancing = false;
            if let Some(member) = identity.and_then(|own| world.group.members.get_mut(&own.id)) {
                member.owned.retain(|partition| !partitions.contains(partition));
            }
        });
    }

    pub fn send_commit(
        &mut self,
        id: usize,
        offsets: ModelOffsets,
        report: fn(&mut ConsumerState, Result<(), Code>),
    ) {
        let ConsumerState { process, identity, .. } = self.consumers[id];
        let is_lost = self.spoils(process, 80, "OffsetCommit is lost");
        let is_late = self.spoils(process, 80, "OffsetCommit is delayed past its timeout");
        if is_lost || is_late {
            let timed_out = Err(Code::RequestTimedOut);
            self.after(REQUEST_TIMEOUT, move |world| report(&mut world.consumers[id], timed_out));
            let delay = self.millis(0..9_000);
            return self.after(delay, move |world| {
                // Handing a partition over ends the generation in which it was sent.
                let member = identity.and_then(|own| world.group.members.get(&own.id));
                if is_late
                    && member.is_some_and(|it| offsets.keys().all(|key| it.owned.contains(key)))
                {
                    let _ = world.commit(identity, offsets);
                }
            });
        }
        let arrival = self.next_arrival(id);
        self.at(arrival, move |world| {
            let result = world.commit(identity, offsets);
            let delay = world.latency();
            world.after(delay, move |world| report(&mut world.consumers[id], result));
        });
    }

    fn next_arrival(&mut self, id: usize) -> Instant {
        let arrival = self.processes[self.consumers[id].process].online_at() + self.latency();
        let state = &mut self.consumers[id];
        state.last_arrival = arrival.max(state.last_arrival);
        state.last_arrival
    }
}

//! What the nemesis strikes. Single requests are spoilt where they are made, by [`World::spoils`].

use tokio::time::Instant;

use super::heartbeats::{Defect, QueuedEvent};
use super::log::{ALERTS, INPUTS, LARGE_LIMIT, Log, LogEntry, OUTPUT};
use super::nemesis::{NOTICE_TIME, Nemesis, start_worker};
use super::world::{Ambush, ProcessId, World};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fault {
    Terminate,
    Scale,
    SearchOutage,
    SlowNetwork,
    Burst,
    Retention,
    AddInputPartition,
    AddOutputPartition,
    CreateAlerts,
    RaiseSizeLimit,
    CompactOutput,
    /// Brings topic ids.
    UpgradeBrokers,
    IgnoreRebalances,
    Kill,
    Freeze,
    CutOff,
    Outage,
    /// The group drops a member before its session ends.
    Expel,
    Defect(Defect),
    /// A successor starts while a worker of its name still runs.
    Overlap,
    RecreateInput,
    DeleteInput,
}

/// With how often each strikes. After these not even `at_least_once` may repeat a record.
const GENTLE: [(Fault, u32); 13] = [
    (Fault::Terminate, 12),
    (Fault::Scale, 12),
    (Fault::SearchOutage, 6),
    (Fault::SlowNetwork, 6),
    (Fault::Burst, 12),
    (Fault::Retention, 2),
    (Fault::AddInputPartition, 2),
    (Fault::AddOutputPartition, 2),
    (Fault::CreateAlerts, 6),
    (Fault::RaiseSizeLimit, 1),
    (Fault::CompactOutput, 1),
    (Fault::UpgradeBrokers, 2),
    (Fault::IgnoreRebalances, 2),
];
const HARSH: [(Fault, u32); 11] = [
    (Fault::Kill, 14),
    (Fault::Freeze, 14),
    (Fault::CutOff, 6),
    (Fault::Outage, 3),
    (Fault::Expel, 6),
    (Fault::Defect(Defect::Silent), 2),
    (Fault::Defect(Defect::KeepsPartitions), 3),
    (Fault::Defect(Defect::StaysOutside), 2),
    (Fault::Overlap, 3),
    (Fault::RecreateInput, 1),
    (Fault::DeleteInput, 1),
];

impl Fault {
    pub fn pick(world: &mut World) -> Self {
        let all = GENTLE.iter().chain(HARSH.iter().filter(|_| world.scenario.is_harsh));
        let weighted = Vec::from_iter(all.flat_map(|(fault, weight)| (0..*weight).map(|_| *fault)));
        world.rng.choice(weighted).unwrap()
    }
}

impl Nemesis {
    pub fn strike(&mut self, fault: Fault) {
        let mut world = self.world.lock();
        let victim = world.rng.choice(self.slots.iter().copied()).unwrap_or_default();
        world.note(|| format!("#{victim} FAULT: {fault:?}"));
        world.faults += 1;
        let name = world.processes[victim].name.clone();
        let shrinks = self.slots.len() > world.rng.usize(1..4);
        let new_name = format!("pod-{}", world.processes.len());
        drop(world);
        match fault {
            Fault::Scale if shrinks => {
                self.slots.retain(|process| *process != victim);
                self.world.lock().terminate(victim);
            }
            Fault::Scale => self.slots.push(start_worker(&self.world, &new_name, false)),
            Fault::Overlap => {
                self.slots.retain(|process| *process != victim);
                self.slots.push(start_worker(&self.world, &name, false));
                let overlap = self.world.lock().millis(0..3_000);
                self.pass(overlap);
                self.world.lock().terminate(victim);
            }
            Fault::RecreateInput => self.recreate_input(),
            _ => self.world.lock().strike(fault, victim),
        }
    }

    /// Once all is committed with the old id. The workers may be killed before they notice.
    fn recreate_input(&mut self) {
        if self.world.lock().topics.get(INPUTS[0]).uuid.is_none() {
            return;
        }
        self.heal();
        self.wait_until("the group to settle", World::is_group_settled);
        self.pass(NOTICE_TIME);
        let mut world = self.world.lock();
        let uuid = [2, world.faults as i64];
        let partitions = world.topics.get(INPUTS[0]).logs.len();
        world.delete_input(INPUTS[0]);
        world.topics.create(INPUTS[0], partitions, Some(uuid));
        // Some partitions at once pass the old offsets, so that the consumer sees nothing amiss.
        for _ in 0..world.rng.u8(..100) {
            world.feed_any().is_in_unnoticed_topic = true;
        }
        if world.rng.bool() {
            for &victim in &self.slots {
                world.strike(Fault::Kill, victim);
            }
        }
        drop(world);
        self.pass(NOTICE_TIME);
        self.heal();
        self.pass(NOTICE_TIME);
        self.is_feeding = true;
        self.world.lock().spoils_requests = true;
    }
}

impl World {
    fn strike(&mut self, fault: Fault, victim: ProcessId) {
        let duration = self.millis(100..14_000);
        let until = Instant::now() + duration;
        let consumer = self.processes[victim].consumer;
        match fault {
            Fault::Terminate => self.terminate(victim),
            Fault::SearchOutage => self.search_down_until = until,
            Fault::SlowNetwork => self.slow_until = until,
            Fault::Burst => (0..self.rng.u8(10..60)).for_each(|_| _ = self.feed_any()),
            Fault::Retention => self.expire_records(),
            Fault::AddInputPartition => self.topics.get(INPUTS[0]).logs.push(Log::default()),
            Fault::AddOutputPartition => self.topics.get(OUTPUT).logs.push(Log::default()),
            Fault::CreateAlerts if self.topics.0.contains_key(ALERTS[1]) => {}
            Fault::CreateAlerts => self.topics.create(ALERTS[1], 2, None),
            Fault::RaiseSizeLimit => self.topics.get(OUTPUT).max_message_bytes = LARGE_LIMIT,
            Fault::CompactOutput => self.topics.get(OUTPUT).is_compacted = true,
            Fault::UpgradeBrokers => {
                self.topics.0.values_mut().for_each(|topic| _ = topic.uuid.get_or_insert([1, 1]));
            }
            Fault::IgnoreRebalances => {
                if let Some(state) = consumer.map(|id| &mut self.consumers[id]) {
                    state.defect.get_or_insert(Defect::IgnoresRebalances);
                    state.queue(QueuedEvent::IgnoresRebalances);
                }
            }
            Fault::Kill | Fault::Freeze => {
                let freeze = (fault == Fault::Freeze).then_some(duration);
                let calls_left = self.rng.u32(..100);
                self.processes[victim].ambush = Some(Ambush { calls_left, freeze });
            }
            Fault::CutOff => self.processes[victim].cut_off_until = until,
            Fault::Outage => self.processes.iter_mut().for_each(|it| it.cut_off_until = until),
            Fault::Expel | Fault::Defect(_) => {
                let Some(state) = consumer.map(|id| &mut self.consumers[id]) else { return };
                if let Fault::Defect(defect) = fault {
                    state.defect.get_or_insert(defect);
                }
                let identity = state.identity;
                self.group.members.retain(|id, _| identity.is_none_or(|own| own.id != *id));
            }
            Fault::DeleteInput => {
                self.delete_input(INPUTS[1]);
                // One that is just starting rightly says that the topic is missing.
                self.processes.iter_mut().for_each(|it| it.may_fail |= it.consumer.is_none());
            }
            Fault::Scale | Fault::Overlap | Fault::RecreateInput => unreachable!("they take time"),
        }
    }

    fn expire_records(&mut self) {
        let partition = self.any_input();
        let log = self.topics.log(partition).unwrap();
        log.start = self.rng.i64(log.start..=log.end() + 3).min(log.end());
        for entry in &log.entries[..log.start as usize] {
            if let LogEntry::Record(number) = *entry {
                self.ledger.records[number].is_optional = true;
            }
        }
    }

    /// The group's offsets go with it.
    fn delete_input(&mut self, topic: &str) {
        self.topics.0.remove(topic);
        self.group.offsets.retain(|partition, _| partition.topic != topic);
        self.ledger.forget_input(topic);
    }
}

//! The course of a history: start the workers, feed them, strike faults, heal, and demand that all drains.

use std::sync::Arc;
use std::time::Duration;

use tokio::time::Instant;

use super::environment::{ModelEnvironment, REQUEST_TIMEOUT};
use super::faults::Fault;
use super::job::WAIT_FOR;
use super::ledger::{FedRecord, Shape, Written};
use super::log::{ALERTS, INPUTS, LARGE_LIMIT, LogEntry, OUTPUT, TopicPartition};
use super::scheduler::{Wait, suspend};
use super::world::{Process, ProcessId, SharedWorld, World};
use crate::kafka::worker;

const TICK: Duration = Duration::from_millis(200);
/// In simulated time, for anything that has to happen once the faults have stopped.
const PATIENCE: Duration = Duration::from_secs(600);
/// As `inlay run` has it.
const SHUTDOWN_DEADLINE: Duration = Duration::from_secs(25);
/// Within this the workers notice a change of a topic.
pub const NOTICE_TIME: Duration = Duration::from_secs(5);

pub struct Nemesis {
    pub world: SharedWorld,
    /// One process for each worker that should be running. One that has ended is replaced.
    pub slots: Vec<ProcessId>,
    pub is_feeding: bool,
}

pub fn start(world: &SharedWorld) {
    let mut nemesis = Nemesis { world: world.clone(), slots: Vec::new(), is_feeding: false };
    let play = move || {
        nemesis.begin();
        let strikes = nemesis.world.lock().rng.u32(5..40);
        for _ in 0..strikes {
            let fault = Fault::pick(&mut nemesis.world.lock());
            nemesis.strike(fault);
            let pause = nemesis.world.lock().millis(0..2_500);
            nemesis.pass(pause);
        }
        nemesis.end();
    };
    world.lock().spawned.push((0, Box::new(play)));
}

impl Nemesis {
    fn begin(&mut self) {
        let scenario = self.world.lock().scenario;
        for _ in 0..20 {
            self.world.lock().feed_any().is_optional = scenario.starts_at_latest;
        }
        for number in 0..scenario.workers {
            self.slots.push(start_worker(&self.world, &format!("worker-{number}"), false));
        }
        if scenario.starts_at_latest {
            self.wait_until("the first offsets", |world| !world.group.members.is_empty());
            assert!(self.world.lock().is_drained(), "`start: latest` has not skipped the backlog");
        }
        self.is_feeding = true;
        self.world.lock().spoils_requests = scenario.is_harsh;
    }

    fn end(&mut self) {
        self.heal();
        self.pass(NOTICE_TIME);
        // The records that follow go to workers which have seen no fault, or else to one backfill.
        let is_backfill = self.world.lock().one_in(4);
        if is_backfill {
            self.stop_workers();
        }
        let mut world = self.world.lock();
        for shape in [Shape::Large, Shape::Alert, Shape::Hit, Shape::Invalid].repeat(3) {
            let partition = world.any_input();
            world.feed(partition, shape).is_after_changes = true;
        }
        drop(world);
        if is_backfill {
            let backfill = start_worker(&self.world, "backfill", true);
            let delay = self.world.lock().millis(0..800);
            self.pass(delay);
            self.strike(Fault::Retention);
            self.wait_until("the backfill to end", |world| world.processes[backfill].has_ended);
            assert!(self.world.lock().is_drained(), "the backfill has ended early");
        }
        self.wait_until("the group to drain", World::is_drained);
        self.stop_workers();

        let world = &mut *self.world.lock();
        let output = world.topics.get(OUTPUT);
        let needs_transactions = output.is_compacted && world.scenario.delivery.is_none();
        world.ledger.check_end(output.max_message_bytes == LARGE_LIMIT, needs_transactions);
        world.ledger.check_order(&mut world.topics);
        world.is_over = true;
    }

    /// Stops the faults and the feed, and waits until all is committed and the group stands still.
    pub fn heal(&mut self) {
        self.is_feeding = false;
        let mut world = self.world.lock();
        world.note(|| "the faults stop".into());
        world.spoils_requests = false;
        world.slow_until = Instant::now();
        world.processes.iter_mut().for_each(|process| process.ambush = None);
        if !world.topics.0.contains_key(ALERTS[1]) {
            world.topics.create(ALERTS[1], 1, None);
        }
        drop(world);
        self.wait_until("the processes to wake", |world| {
            let mut running = world.processes.iter().filter(|process| !process.has_ended);
            running.all(Process::is_online) && world.search_down_until <= Instant::now()
        });
        // Until each request that a fault has held up has arrived or timed out.
        self.pass(2 * REQUEST_TIMEOUT);
        self.wait_until("the group to drain", World::is_drained);
    }

    pub fn stop_workers(&mut self) {
        for process in std::mem::take(&mut self.slots) {
            self.world.lock().terminate(process);
        }
        self.wait_until("the workers to stop", |world| {
            world.processes[1..].iter().all(|process| process.has_ended)
        });
    }

    pub fn wait_until(&mut self, what: &str, is_done: impl Fn(&mut World) -> bool) {
        let deadline = Instant::now() + PATIENCE;
        while !is_done(&mut self.world.lock()) {
            assert!(Instant::now() < deadline, "gave up waiting for {what}");
            self.pass(TICK);
        }
    }

    /// Meanwhile it feeds the input, keeps the brokers' timeouts, and replaces workers as Kubernetes would.
    pub fn pass(&mut self, duration: Duration) {
        let end = Instant::now() + duration;
        while Instant::now() < end {
            suspend(Wait { until: end.min(Instant::now() + TICK), unparker: None });
            let mut world = self.world.lock();
            world.drop_silent_members();
            world.abort_overdue_transactions();
            for _ in 0..if self.is_feeding { world.rng.u8(..4) } else { 0 } {
                world.feed_any();
            }
            drop(world);
            self.replace_ended_workers();
        }
    }

    fn replace_ended_workers(&mut self) {
        for slot in &mut self.slots {
            let mut world = self.world.lock();
            if world.processes[*slot].has_ended && world.one_in(3) {
                // A successor of another name does not end its predecessor's transaction.
                let name = match world.one_in(4) {
                    true => format!("pod-{}", world.processes.len()),
                    false => world.processes[*slot].name.clone(),
                };
                drop(world);
                *slot = start_worker(&self.world, &name, false);
            }
        }
    }
}

pub fn start_worker(shared: &SharedWorld, name: &str, exit_at_end: bool) -> ProcessId {
    let mut world = shared.lock();
    let id = world.processes.len();
    world.note(|| format!("#{id} starts as {name}"));
    let mut process = Process::new(name);
    for other in world.processes.iter_mut().filter(|it| it.name == name && !it.has_ended) {
        // Either of two workers with one transactional id may be fenced.
        other.may_fail = true;
        process.may_fail = true;
    }
    let inputs =
        Vec::from_iter(INPUTS.into_iter().filter(|name| world.topics.0.contains_key(name)));
    let job = world.scenario.job(&process, &inputs, shared, exit_at_end);
    world.processes.push(process);
    drop(world);

    let environment = ModelEnvironment::new(shared, id, job.settings.inputs.clone());
    let run = move || {
        let result = worker::run(&job, Arc::new(environment.clone()));
        let mut world = environment.world.lock();
        world
            .note(|| format!("#{id} ends with {:?}", result.as_ref().map_err(ToString::to_string)));
        let process = &mut world.processes[id];
        process.has_ended = true;
        let counted = job.metrics.commit_failures.get();
        assert!(counted >= process.failed_commits, "#{id} has not counted a failed commit");
        if let Err(error) = result {
            assert!(process.may_fail, "#{id} has stopped for no good reason: {error:#}");
        }
    };
    shared.lock().spawned.push((id, Box::new(run)));
    id
}

impl World {
    pub fn terminate(&mut self, id: ProcessId) {
        self.note(|| format!("#{id} gets SIGTERM"));
        let is_harsh = self.scenario.is_harsh;
        // It says so if it cannot commit its last records, as when a rebalance overtakes a transaction.
        let has_transactions = self.transactional_ids.contains_key(&self.processes[id].name);
        self.processes[id].may_fail |= is_harsh || has_transactions;
        self.processes[id].health.begin_shutdown();
        self.after(SHUTDOWN_DEADLINE, move |world| {
            let was_running = !std::mem::replace(&mut world.processes[id].has_ended, true);
            assert!(is_harsh || !was_running, "#{id} has not stopped in time");
        });
    }

    pub fn any_input(&mut self) -> TopicPartition {
        self.rng.choice(self.topics.partitions(&INPUTS)).unwrap()
    }

    pub fn feed_any(&mut self) -> &mut FedRecord {
        if self.scenario.command.is_some() {
            return self.feed_row();
        }
        let shape = match self.rng.u8(..100) {
            0..15 => Shape::Alert,
            15..18 => Shape::Miss,
            18..24 if self.scenario.has_wait_for => Shape::Late,
            24..28 => Shape::Tombstone,
            28..32 => Shape::Invalid,
            32..35 => Shape::Large,
            35..38 => Shape::Old,
            // Finding it costs repeats.
            38 if self.scenario.is_harsh => Shape::Refused,
            _ => Shape::Hit,
        };
        let partition = self.any_input();
        self.feed(partition, shape)
    }

    pub fn feed(&mut self, source: TopicPartition, shape: Shape) -> &mut FedRecord {
        let lateness = if shape == Shape::Late { WAIT_FOR.as_millis() as u64 } else { 1 };
        let document_from = Instant::now() + self.millis(0..lateness);
        let follows_gap = self.one_in(10);
        let is_in_transaction = self.one_in(6);
        let entries = &mut self.topics.log(source).unwrap().entries;
        entries.extend(follows_gap.then_some(LogEntry::Gap));
        entries.push(LogEntry::Record(self.ledger.len()));
        entries.extend(is_in_transaction.then_some(LogEntry::Marker));
        let key = self.ledger.len() % 3;
        self.ledger.records.push_mut(FedRecord {
            shape,
            source,
            key,
            document_from,
            is_optional: false,
            may_repeat: self.scenario.may_repeat(),
            is_in_unnoticed_topic: false,
            is_after_changes: false,
            written: Written::default(),
        })
    }

    fn is_drained(&mut self) -> bool {
        self.topics.partitions(&INPUTS).into_iter().all(|partition| {
            let committed = self.group.offsets.get(&partition);
            let committed =
                committed.filter(|it| !self.topics.is_of_earlier_topic(partition, **it));
            committed.map_or(0, |it| it.offset) == self.topics.log(partition).unwrap().end()
        })
    }
}

//! The course of a history in which a command writes to a table beside the workers.
//!
//! Whenever the command sends a row, newer records of that key may come, and the send be held up
//! until the workers have written those. The command may be killed just as it arrives.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use tokio::time::Instant;

use super::environment::{ModelEnvironment, REQUEST_TIMEOUT};
use super::faults::Fault;
use super::ledger::{FedRecord, Shape, number_of};
use super::log::{ALERTS, INPUTS, LogEntry, OUTPUT, TopicPartition};
use super::nemesis::{Nemesis, start_worker};
use super::world::{Ambush, Process, ProcessId, SharedWorld, World};
use crate::kafka::seam::ProducedRecord;
use crate::kafka::{refresh, replay};

/// For each input partition.
const KEYS: usize = 25;
/// Long enough for a worker to enrich and write a record.
const HOLD_UP_MILLIS: Range<u64> = 300..700;
/// All that a killed process had sent arrives within this, unless requests are spoilt.
const IN_FLIGHT: Duration = Duration::from_millis(1_500);

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum TableCommand {
    Replay,
    Refresh,
}

/// The command that is running.
pub struct Running {
    process: ProcessId,
    may_be_killed: bool,
    meets_busy_key: bool,
}

pub fn start(world: &SharedWorld, command: TableCommand) {
    let mut nemesis = Nemesis { world: world.clone(), slots: Vec::new(), is_feeding: false };
    let play = move || {
        nemesis.begin_table();
        for _ in 0..3 {
            nemesis.play_round(command);
        }
        nemesis.stop_workers();
        nemesis.world.lock().is_over = true;
    };
    world.lock().spawned.push((0, Box::new(play)));
}

impl Nemesis {
    fn begin_table(&mut self) {
        let mut world = self.world.lock();
        if !world.topics.0.contains_key(ALERTS[1]) {
            world.topics.create(ALERTS[1], 1, None);
        }
        let workers = world.scenario.workers;
        drop(world);
        for number in 0..workers {
            self.slots.push(start_worker(&self.world, &format!("worker-{number}"), false));
        }
    }

    fn play_round(&mut self, command: TableCommand) {
        let mut world = self.world.lock();
        (0..60).for_each(|_| _ = world.feed_any());
        let has_transactions = world.scenario.is_harsh;
        drop(world);
        self.heal();
        self.world.lock().change_documents(command);

        for attempt in 0.. {
            assert!(attempt < 30, "the command never finishes");
            self.is_feeding = true;
            // A failed write ends a command, so a long one needs the faults to stop.
            let is_struck = attempt < 3;
            self.world.lock().spoils_requests = has_transactions && is_struck;
            if self.run_command(command, is_struck) {
                break;
            }
            if has_transactions && self.world.lock().rng.bool() {
                // With transactions, not even a run that was killed may have done harm.
                self.heal();
                self.world.lock().check_no_row_went_back();
            } else if !has_transactions {
                self.pass(IN_FLIGHT);
            }
        }
        self.heal();
        self.world.lock().check_no_row_went_back();

        // What came meanwhile is left to a run that nothing disturbs.
        self.world.lock().change_documents(command);
        assert!(self.run_command(command, false), "the command has failed");
        self.heal();
        self.world.lock().check_table_is_whole();
        if command == TableCommand::Refresh {
            self.world.lock().check_table_is_fresh();
        }
    }

    /// Says whether it has finished.
    fn run_command(&mut self, command: TableCommand, may_be_killed: bool) -> bool {
        let process = start_command(&self.world, command);
        let mut world = self.world.lock();
        // An outage of the search cluster can outlast its transaction.
        world.processes[process].may_fail = world.scenario.is_harsh && self.is_feeding;
        let meets_busy_key = world.one_in(4);
        world.running =
            self.is_feeding.then_some(Running { process, may_be_killed, meets_busy_key });
        if may_be_killed && world.one_in(3) {
            let freeze = world.rng.bool().then(|| world.millis(100..12_000));
            // With a slow network, such a freeze lets a request time out, which ends a command.
            world.processes[process].may_fail |=
                freeze > Some(REQUEST_TIMEOUT - Duration::from_secs(1));
            let calls_left = world.rng.u32(..1_500);
            world.processes[process].ambush = Some(Ambush { calls_left, freeze });
            world.faults += 1;
        }
        let fault = world.pick_fault_of_group().filter(|_| self.is_feeding);
        drop(world);
        if let Some(fault) = fault {
            self.strike(fault);
        }
        self.wait_until("the command to end", |world| world.processes[process].has_ended);
        let mut world = self.world.lock();
        world.running = None;
        world.processes[process].has_finished
    }
}

fn start_command(shared: &SharedWorld, command: TableCommand) -> ProcessId {
    let mut world = shared.lock();
    let id = world.processes.len();
    world.note(|| format!("#{id} starts {command:?}"));
    let process = Process::new("command");
    let job = world.scenario.job(&process, &INPUTS, shared, true);
    world.processes.push(process);
    drop(world);

    let model = ModelEnvironment::new(shared, id, job.settings.inputs.clone());
    let run = move || {
        let environment = Arc::new(model.clone());
        let result = match command {
            TableCommand::Replay => {
                let options = replay::Options { choice: Default::default(), is_dry_run: false };
                replay::run(&job, environment, &options, &|_| ()).map(|it| format!("{it:?}"))
            }
            TableCommand::Refresh => {
                let spill_directory = std::env::temp_dir();
                let options = refresh::RefreshOptions { is_dry_run: false, spill_directory };
                let report = refresh::run(&job, environment, &options, &|_| ());
                report.map(|it| format!("{} rows unchanged", it.tables[0].unchanged))
            }
        };
        let mut world = model.world.lock();
        world
            .note(|| format!("#{id} ends with {:?}", result.as_ref().map_err(ToString::to_string)));
        let process = &mut world.processes[id];
        (process.has_ended, process.has_finished) = (true, result.is_ok());
        if let Err(error) = result {
            assert!(process.may_fail, "#{id} has stopped for no good reason: {error:#}");
        }
    };
    shared.lock().spawned.push((id, Box::new(run)));
    id
}

impl World {
    /// Without transactions, a worker that is killed or frozen can by itself leave an older value.
    fn pick_fault_of_group(&mut self) -> Option<Fault> {
        let gentle = [Fault::Terminate, Fault::Scale, Fault::SearchOutage, Fault::SlowNetwork];
        let harsh = [Fault::Kill, Fault::Freeze, Fault::CutOff, Fault::Expel];
        let faults = if self.scenario.is_harsh && self.rng.bool() { harsh } else { gentle };
        self.rng.choice(faults).filter(|_| self.rng.bool())
    }

    pub fn feed_row(&mut self) -> &mut FedRecord {
        let (source, key) = (self.any_input(), self.rng.usize(..KEYS));
        self.feed_key(source, key)
    }

    fn feed_key(&mut self, source: TopicPartition, key: usize) -> &mut FedRecord {
        let shape = match self.rng.u8(..10) {
            0..3 => Shape::Hit,
            3..6 => Shape::Late,
            6 => Shape::Tombstone,
            7 => Shape::Invalid,
            8 => Shape::Alert,
            _ => Shape::Elsewhere,
        };
        self.feed_keyed(source, key, shape)
    }

    fn feed_keyed(&mut self, source: TopicPartition, key: usize, shape: Shape) -> &mut FedRecord {
        let fed = self.feed(source, shape);
        // The table is checked in place of each record.
        (fed.key, fed.is_optional, fed.may_repeat) = (key, true, true);
        if shape == Shape::Late {
            fed.document_from += Duration::from_secs(86_400);
        }
        fed
    }

    /// A key that never rests must not keep the command from ending.
    fn feed_while_running(&mut self, number: usize, command: ProcessId) {
        if !self.processes[command].has_ended {
            let FedRecord { source, key, .. } = self.ledger.records[number];
            self.feed_keyed(source, key, Shape::Hit);
            let pause = self.millis(10..60);
            self.after(pause, move |world| world.feed_while_running(number, command));
        }
    }

    /// For each record that any process sends to the table. Says how long it is held up.
    pub fn race(&mut self, sender: ProcessId, number: usize) -> Option<Duration> {
        let &Running { process, may_be_killed, meets_busy_key } = self.running.as_ref()?;
        if process != sender || !self.one_in(4) {
            return None;
        }
        self.faults += 1;
        self.note(|| format!("#{sender} FAULT: newer records overtake record {number}"));
        if meets_busy_key {
            self.running = Some(Running { process, may_be_killed, meets_busy_key: false });
            self.feed_while_running(number, process);
        }
        let FedRecord { source, key, .. } = self.ledger.records[number];
        (0..self.rng.u8(1..4)).for_each(|_| _ = self.feed_key(source, key));
        let delay = self.millis(HOLD_UP_MILLIS);
        if may_be_killed && self.one_in(3) {
            let calls_left = self.rng.u32(..12);
            self.after(delay, move |world| {
                world.processes[process].ambush = Some(Ambush { calls_left, freeze: None });
            });
        }
        Some(delay)
    }

    /// To be called while the group has nothing left to read.
    fn change_documents(&mut self, command: TableCommand) {
        self.ledger.records.iter_mut().for_each(|it| it.document_from = Instant::now());
        self.ledger.document_version += usize::from(command == TableCommand::Refresh);
        if self.one_in(2) {
            self.compact_inputs();
        }
    }

    /// Removes records that a later one of their key follows, and then tombstones that stand alone.
    fn compact_inputs(&mut self) {
        for partition in self.topics.partitions(&INPUTS) {
            let mut keys = BTreeSet::new();
            let entries = &mut self.topics.log(partition).unwrap().entries;
            // The last segment is never compacted.
            for entry in entries.iter_mut().rev().skip(1) {
                let LogEntry::Record(number) = *entry else { continue };
                let FedRecord { key, shape, .. } = self.ledger.records[number];
                if !keys.insert(key) || shape == Shape::Tombstone {
                    *entry = LogEntry::Gap;
                }
            }
        }
    }

    /// By key, the numbers of the records that a reader of committed records finds, in order.
    fn rows_of(&mut self, topics: &[&'static str]) -> BTreeMap<String, Vec<usize>> {
        let mut rows = BTreeMap::<_, Vec<_>>::new();
        for partition in self.topics.partitions(topics) {
            for entry in &self.topics.log(partition).unwrap().entries {
                if let LogEntry::Record(number) = *entry {
                    rows.entry(self.ledger.key(number)).or_default().push(number);
                }
            }
        }
        rows
    }

    /// A refresh deletes a row that no record reaches any more. That stands for the key's oldest record.
    pub fn number_in_table(&mut self, record: &ProducedRecord<'_>) -> usize {
        if record.headers.is_some() {
            return number_of(record);
        }
        self.rows_of(&INPUTS)[str::from_utf8(record.key.unwrap()).unwrap()][0]
    }

    /// By key, with `None` for a row that is deleted.
    fn last_values(&mut self) -> BTreeMap<String, Option<Vec<u8>>> {
        let mut table = BTreeMap::new();
        for partition in self.topics.partitions(&[OUTPUT]) {
            let entries = self.topics.log(partition).unwrap().entries.clone();
            for (offset, entry) in (0..).zip(entries) {
                if let LogEntry::Record(number) = entry {
                    let value = self.stored_at(partition, offset, number).value;
                    table.insert(self.ledger.key(number), value);
                }
            }
        }
        table
    }

    /// Demands what a fresh run over the inputs would leave, with today's documents.
    fn check_table_is_fresh(&mut self) {
        let mut table = self.last_values();
        for (key, numbers) in self.rows_of(&INPUTS) {
            let ledger = &self.ledger;
            let reaches = |number: &usize| {
                !matches!(ledger.records[*number].shape, Shape::Invalid | Shape::Elsewhere)
            };
            let fresh = numbers.into_iter().rfind(reaches).and_then(|number| {
                let tail = format!(r#","v":{}}}"#, ledger.document_value(number));
                Some(ledger.value(number)?.replace('}', &tail))
            });
            let held = table.remove(&key).flatten().map(|it| String::from_utf8(it).unwrap());
            assert_eq!(held, fresh, "{key} is not fresh");
        }
    }

    fn check_no_row_went_back(&mut self) {
        let values = self.last_values();
        for (key, numbers) in self.rows_of(&[OUTPUT]) {
            let newest = numbers.iter().max().unwrap();
            // A refresh cannot tell one tombstone from another, and need not.
            let stays_deleted =
                self.ledger.records[*newest].shape == Shape::Tombstone && values[&key].is_none();
            assert!(
                numbers.last() == Some(newest) || stays_deleted,
                "{key} has gone back: {numbers:?}"
            );
        }
    }

    /// Demands that each key's newest record is its row's last, if it is one for the table.
    fn check_table_is_whole(&mut self) {
        self.check_no_row_went_back();
        let table = self.rows_of(&[OUTPUT]);
        for (key, numbers) in self.rows_of(&INPUTS) {
            let newest = *numbers.last().unwrap();
            let fed = &self.ledger.records[newest];
            let has_document = fed.document_from <= Instant::now();
            if has_document && !matches!(fed.shape, Shape::Invalid | Shape::Elsewhere) {
                let written = table.get(&key).and_then(|numbers| numbers.iter().max());
                assert_eq!(written, Some(&newest), "{key} lacks its newest record: {fed:?}");
            }
        }
    }
}

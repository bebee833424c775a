//! All the state of one history: the brokers', the clients' and the network's.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use fastrand::Rng;
use parking_lot::Mutex;
use tokio::sync::Notify;
use tokio::time::Instant;

use super::group::{Group, ModelOffsets};
use super::heartbeats::ConsumerState;
use super::job::Scenario;
use super::ledger::Ledger;
use super::log::{TopicPartition, Topics};
use super::producer::ProducerState;
use super::reader::Stored;
use super::tables::{Running, TableCommand};
use super::transactions::TransactionalId;
use crate::telemetry::Health;

pub type SharedWorld = Arc<Mutex<World>>;
/// The nemesis is process 0.
pub type ProcessId = usize;
type Timer = Box<dyn FnOnce(&mut World) + Send>;

pub struct World {
    pub rng: Rng,
    pub scenario: Scenario,
    pub topics: Topics,
    pub group: Group,
    pub transactional_ids: BTreeMap<String, TransactionalId>,
    pub ledger: Ledger,
    /// By partition and offset, what was written in the history of a table.
    pub stored: BTreeMap<(TopicPartition, i64), Stored>,
    pub begun_letters: ModelOffsets,
    /// The command that newer records overtake.
    pub running: Option<Running>,

    pub processes: Vec<Process>,
    pub consumers: Vec<ConsumerState>,
    pub producers: Vec<ProducerState>,

    /// Whether single requests fail, besides what the nemesis strikes.
    pub spoils_requests: bool,
    pub slow_until: Instant,
    pub search_down_until: Instant,
    pub faults: u64,

    /// Threads that the scheduler has yet to take up.
    pub spawned: Vec<(ProcessId, Box<dyn FnOnce() + Send>)>,
    pub woken: Arc<Notify>,
    pub is_over: bool,
    /// By their time, and then in the order in which they were set.
    timers: BTreeMap<(Instant, u64), Timer>,
    timers_set: u64,
    history: Option<History>,
}

pub struct Process {
    /// Its `kafka.instance`.
    pub name: String,
    pub health: Arc<Health>,
    pub has_ended: bool,
    /// Whether it is a command, and has done all its work.
    pub has_finished: bool,
    /// Whether a fault gives it a right to end with an error.
    pub may_fail: bool,
    pub frozen_until: Instant,
    pub cut_off_until: Instant,
    pub ambush: Option<Ambush>,
    /// The one that joins the group.
    pub consumer: Option<usize>,
    pub turn_began: Instant,
    /// When the group last took a heartbeat or a commit from it.
    pub heard_at: Instant,
    /// How many it was told of, and so has to count.
    pub failed_commits: u64,
}

/// Freezes or kills a process in the middle of its work.
pub struct Ambush {
    pub calls_left: u32,
    /// `None` kills it.
    pub freeze: Option<Duration>,
}

impl World {
    pub fn new(seed: u64, command: Option<TableCommand>, history: Option<History>) -> Self {
        let mut rng = Rng::with_seed(seed);
        let scenario = Scenario::new(&mut rng, command);
        let world = Self {
            topics: Topics::new(&scenario, &mut rng),
            rng,
            scenario,
            group: Group::default(),
            transactional_ids: BTreeMap::new(),
            ledger: Ledger::default(),
            stored: BTreeMap::new(),
            begun_letters: ModelOffsets::new(),
            running: None,
            processes: vec![Process::new("nemesis")],
            consumers: Vec::new(),
            producers: Vec::new(),
            spoils_requests: false,
            slow_until: Instant::now(),
            search_down_until: Instant::now(),
            faults: 0,
            spawned: Vec::new(),
            woken: Arc::default(),
            is_over: false,
            timers: BTreeMap::new(),
            timers_set: 0,
            history,
        };
        world.note(|| format!("seed {seed}: {:?}", world.scenario));
        world
    }

    pub fn at(&mut self, time: Instant, timer: impl FnOnce(&mut Self) + Send + 'static) {
        self.timers_set += 1;
        self.timers.insert((time, self.timers_set), Box::new(timer));
    }

    pub fn after(&mut self, delay: Duration, timer: impl FnOnce(&mut Self) + Send + 'static) {
        self.at(Instant::now() + delay, timer);
    }

    /// Gives the time of the next.
    pub fn fire_timers(&mut self, now: Instant) -> Instant {
        while let Some(first) = self.timers.first_entry() {
            if first.key().0 > now {
                return first.key().0;
            }
            first.remove()(self);
        }
        now + Duration::from_secs(1)
    }

    pub fn millis(&mut self, range: Range<u64>) -> Duration {
        Duration::from_millis(self.rng.u64(range))
    }

    pub fn one_in(&mut self, count: u32) -> bool {
        self.rng.u32(..count) == 0
    }

    /// In one direction.
    pub fn latency(&mut self) -> Duration {
        let is_slow = Instant::now() < self.slow_until;
        self.millis(if is_slow { 50..300 } else { 1..8 })
    }

    /// Decides whether this fault strikes a request, as it does one in so many.
    pub fn spoils(&mut self, process: ProcessId, one_in: u32, fault: &str) -> bool {
        let strikes = self.spoils_requests && self.one_in(one_in);
        if strikes {
            self.faults += 1;
            self.note(|| format!("#{process} FAULT: {fault}"));
        }
        strikes
    }

    pub fn note(&self, line: impl FnOnce() -> String) {
        if let Some(history) = &self.history {
            history.add(&line());
        }
    }
}

impl Process {
    pub fn new(name: &str) -> Self {
        let now = Instant::now();
        Self {
            name: name.to_owned(),
            health: Arc::default(),
            has_ended: false,
            has_finished: false,
            may_fail: false,
            frozen_until: now,
            cut_off_until: now,
            ambush: None,
            consumer: None,
            turn_began: now,
            heard_at: now,
            failed_commits: 0,
        }
    }

    /// When its clients can next talk to the brokers.
    pub fn online_at(&self) -> Instant {
        self.frozen_until.max(self.cut_off_until).max(Instant::now())
    }

    pub fn is_online(&self) -> bool {
        self.online_at() == Instant::now()
    }
}

/// What happened, for a human to read.
#[derive(Clone, Default)]
pub struct History(Arc<Mutex<Vec<(Instant, String)>>>);

impl History {
    pub fn add(&self, line: &str) {
        self.0.lock().push((Instant::now(), line.to_owned()));
    }

    pub fn lines(&self) -> Vec<String> {
        let lines = self.0.lock();
        let seconds = |time: Instant| (time - lines[0].0).as_secs_f64();
        lines.iter().map(|(time, line)| format!("{:8.3} {line}", seconds(*time))).collect()
    }
}

//! Strikes each fault at all groups at once, demands a sign that it hit, and heals it.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::thread::{self, sleep};
use std::time::Duration;

use fastrand::Rng;
use nix::sys::signal::Signal::{SIGCONT, SIGKILL, SIGSTOP, SIGTERM};

use crate::brokers::{self, Brokers};
use crate::data::{ALIAS, INDICES};
use crate::feed::Feed;
use crate::group::{Group, MAX_POLL_INTERVAL, MESSAGE_TIMEOUT, TRANSACTION_TIMEOUT, WORKERS};
use crate::schedule::Fault;
use crate::support::fault::Fault as Spoil;
use crate::support::kafka::Kafka;
use crate::support::proxy::Proxy;
use crate::support::relay::Relay;
use crate::support::search::Search;
use crate::support::server::Server;
use crate::support::{wait_for, wait_until};

/// Keeps lookups in flight at every moment.
const SEARCH_DELAY: Duration = Duration::from_millis(200);
const PAST: Duration = Duration::from_secs(3);
const SLOW_ROUND_TRIP: Duration = Duration::from_millis(600);
const STORM_FAILURES: f64 = 20.0;
const IN_FLIGHT: &str = "inlay_in_flight_bytes";
/// The instance that is added when a group is scaled up.
const SPARE: usize = WORKERS;

const ASSIGNED: &str = "partitions assigned";
const LOST: &str = "lost=true";
const PAUSED: &str = "partitions paused";
const REWOUND: &str = "starting again from the committed offsets";
const WAITING: &str = "waiting for the search cluster";
const WAITING_FOR_SCHEMAS: &str = "waiting for the Schema Registry";

pub struct Nemesis<'a> {
    pub rng: Rng,
    pub brokers: &'a mut Brokers,
    pub search: &'a mut Server,
    pub indices: &'a Search,
    pub proxy: &'a Proxy,
    /// The one before the schema registry.
    pub registry: &'a Proxy,
    pub kafka: &'a Kafka,
    pub feed: &'a Feed<'a>,
    pub groups: &'a [Group],
}

impl Nemesis<'_> {
    /// Gives the fewest bytes that the chosen worker of any group had in flight just before.
    pub fn strike(&mut self, fault: Fault) -> usize {
        let victim = self.rng.usize(..WORKERS);
        self.each_group(|group| group.wait_for_output(victim));
        let in_flight = self.each_group(|group| {
            wait_for("work in flight", || {
                let bytes = group.with_worker(victim, |worker| worker.metric(IN_FLIGHT, &[]));
                (bytes > 0.0).then_some(bytes as usize)
            })
        });
        match fault {
            Fault::Terminate | Fault::Kill => {
                _ = self.each_group(|group| {
                    group.stop(victim, if fault == Fault::Kill { SIGKILL } else { SIGTERM });
                    group.start(victim);
                    group.wait_for_output(victim);
                })
            }
            Fault::Scale => {
                _ = self.each_group(|group| {
                    group.start(SPARE);
                    group.wait_for_output(SPARE);
                    group.stop(SPARE, SIGTERM);
                })
            }
            Fault::Freeze => self.freeze(victim),
            Fault::HangAndScale => self.hang_and_scale(victim),
            Fault::TooManyRequests => self.storm(&[Spoil::TooManyRequests, Spoil::Html(429)]),
            Fault::LostShards => self.storm(&[Spoil::MissingShard, Spoil::TimedOut]),
            Fault::CutOffReplies => {
                self.storm(&[Spoil::CutOff, Spoil::Truncated, Spoil::ShortReply])
            }
            Fault::RestartSearch => {
                let waits = self.counts(WAITING);
                self.search.stop(SIGTERM);
                self.search.launch();
                self.search.wait_until_ready();
                self.wait_for_more(WAITING, &waits);
            }
            Fault::RegistryOutage => self.registry_outage(victim),
            Fault::AddPartitions => self.add_partitions(),
            Fault::AbortedInput => self.feed.abort_a_transaction(),
            Fault::SwapAlias => self.swap_alias(),
            Fault::SlowNetwork => {
                self.spoil_network(500, |relay| relay.set_round_trip(SLOW_ROUND_TRIP))
            }
            Fault::LossyNetwork => self.spoil_network(60, |relay| relay.drop_one_in(20)),
            Fault::KillLeader | Fault::KillGroupCoordinator | Fault::KillTransactionCoordinator => {
                let broker = self.broker_for(fault, victim);
                self.kill_brokers(&[broker]);
            }
            Fault::TooFewReplicas => {
                let survivor = self.rng.usize(..brokers::COUNT);
                self.kill_brokers(&[1, 2].map(|step| (survivor + step) % brokers::COUNT));
            }
            Fault::Outage => self.outage(),
        }
        in_flight.into_iter().min().unwrap()
    }

    pub fn heal_search(&self) {
        self.proxy.intercept(|request, reply| {
            if request.path.contains("_msearch") {
                sleep(SEARCH_DELAY);
            }
            reply
        });
    }

    /// There and back, at first so quickly that both can fall within one search.
    fn swap_alias(&mut self) {
        for longest_stay in [20, 20, 20, 20, 200, 200, 200, 2_000, 2_000] {
            for [from, to] in [INDICES, [INDICES[1], INDICES[0]]] {
                self.indices.move_alias(ALIAS, from, to);
                sleep(Duration::from_millis(self.rng.u64(longest_stay / 2..longest_stay)));
            }
        }
    }

    /// Lasts some seconds, and until so many requests and replies were struck.
    fn spoil_network(&self, strikes: usize, spoil: fn(&Relay)) {
        let relays = &self.brokers.relays;
        let struck = || relays.iter().map(Relay::struck).sum::<usize>();
        let before = struck();
        relays.iter().for_each(spoil);
        sleep(2 * PAST);
        wait_until("spoiled packets", || struck() >= before + strikes);
        relays.iter().for_each(Relay::heal);
    }

    /// The worker wakes as a zombie, holding records that others have since been given.
    fn freeze(&self, victim: usize) {
        self.each_group(|group| {
            let (assigned, lost) = (group.count_in_logs(ASSIGNED), group.count_in_logs(LOST));
            group.with_worker(victim, |worker| worker.signal(SIGSTOP));
            sleep(TRANSACTION_TIMEOUT + PAST);
            wait_until("the others to take over", || group.count_in_logs(ASSIGNED) > assigned);
            group.with_worker(victim, |worker| worker.signal(SIGCONT));
            wait_until("the zombie to notice", || group.count_in_logs(LOST) > lost);
        });
    }

    /// Searches hang until the workers pause, and for longer than they may go without polling.
    fn hang_and_scale(&self, victim: usize) {
        let is_hanging = Arc::new(AtomicBool::new(true));
        let flag = is_hanging.clone();
        let paused = self.counts(PAUSED);
        self.proxy.intercept(move |request, reply| {
            // A new worker must get through its start-up, whose probes ask for no key.
            let has_keys = request.body.contains(r#""k-"#);
            wait_until("the end of the hang", || !(has_keys && flag.load(SeqCst)));
            reply
        });
        self.wait_for_more(PAUSED, &paused);
        self.each_group(|group| {
            let lost = group.count_in_logs(LOST);
            group.start(SPARE);
            let spare_has_partitions =
                || group.with_worker(SPARE, |spare| spare.log().contains(ASSIGNED));
            wait_until("a rebalance", spare_has_partitions);
            sleep(MAX_POLL_INTERVAL);
            group.stop(victim, SIGTERM);
            group.start(victim);
            assert_eq!(group.count_in_logs(LOST), lost, "{}: a worker was thrown out", group.name);
        });
        is_hanging.store(false, SeqCst);
        self.heal_search();
        self.each_group(|group| group.stop(SPARE, SIGTERM));
    }

    /// Spoils two replies in three, until every group has had to ask again.
    fn storm(&mut self, ways: &'static [Spoil]) {
        let rng = parking_lot::Mutex::new(self.rng.fork());
        let failed = |group: &Group| {
            let of = |result| group.metric("inlay_search_requests_total", &[("result", result)]);
            of("partial") + of("error")
        };
        let before = self.each_group(failed);
        self.proxy.intercept(move |request, reply| {
            let (items, mut rng) = (request.items().len(), rng.lock());
            // A reply with the odd document in it cannot be read, and so not be edited.
            if items == 0 || reply.status != 200 || reply.body.contains("/*") || rng.u8(..3) == 0 {
                return reply;
            }
            ways[rng.usize(..ways.len())].apply(reply, rng.usize(..items))
        });
        for (group, before) in self.groups.iter().zip(before) {
            wait_until("failed searches", || failed(group) >= before + STORM_FAILURES);
        }
        self.heal_search();
    }

    /// Only a worker that knows no schema yet needs the registry.
    fn registry_outage(&self, victim: usize) {
        let waits = self.counts(WAITING_FOR_SCHEMAS);
        self.registry.go_down();
        self.each_group(|group| {
            group.stop(victim, SIGTERM);
            group.start(victim);
        });
        self.wait_for_more(WAITING_FOR_SCHEMAS, &waits);
        self.registry.heal();
    }

    fn add_partitions(&self) {
        let assigned = self.counts(ASSIGNED);
        self.feed.add_partition();
        self.wait_for_more(ASSIGNED, &assigned);
        self.each_group(|group| {
            let grown = {
                let mut output = group.output.lock();
                *output = self.kafka.add_partition(&output);
                output.clone()
            };
            wait_until("output in the new partition", || {
                self.kafka.end_offsets(&grown).last() > Some(&0)
            });
        });
    }

    fn broker_for(&mut self, fault: Fault, victim: usize) -> usize {
        let mut candidates = self.groups.iter().filter(|group| {
            fault != Fault::KillTransactionCoordinator || group.delivery == "exactly_once"
        });
        let group = candidates.nth(self.rng.usize(..candidates.clone().count())).unwrap();
        let name = self.kafka.name(&group.name);
        match fault {
            Fault::KillGroupCoordinator => self.brokers.coordinator("__consumer_offsets", &name),
            Fault::KillTransactionCoordinator => {
                self.brokers.coordinator("__transaction_state", &format!("{name}-{victim}"))
            }
            _ => self.brokers.leader(&group.output.lock().name, victim),
        }
    }

    /// With two dead, the survivor refuses writes until they are back.
    fn kill_brokers(&mut self, ids: &[usize]) {
        ids.iter().for_each(|id| self.brokers.nodes[*id].stop(SIGKILL));
        self.brokers.wait_for_replicas_in_sync(brokers::COUNT - ids.len());
        if ids.len() > 1 {
            sleep(PAST);
        }
        ids.iter().for_each(|id| self.brokers.nodes[*id].launch());
        ids.iter().for_each(|id| self.brokers.nodes[*id].wait_until_ready());
        self.brokers.wait_for_replicas_in_sync(brokers::COUNT);
    }

    fn outage(&self) {
        let rewound = self.counts(REWOUND);
        self.brokers.nodes.iter().for_each(|node| node.signal(SIGSTOP));
        sleep(MESSAGE_TIMEOUT + 2 * PAST);
        self.brokers.nodes.iter().for_each(|node| node.signal(SIGCONT));
        self.wait_for_more(REWOUND, &rewound);
        self.brokers.wait_for_replicas_in_sync(brokers::COUNT);
    }

    fn counts(&self, text: &str) -> Vec<usize> {
        self.groups.iter().map(|group| group.count_in_logs(text)).collect()
    }

    fn wait_for_more(&self, text: &str, before: &[usize]) {
        for (group, before) in self.groups.iter().zip(before) {
            wait_until(&format!("{text:?} from {}", group.name), || {
                group.count_in_logs(text) > *before
            });
        }
    }

    fn each_group<T: Send>(&self, action: impl Fn(&Group) -> T + Sync) -> Vec<T> {
        thread::scope(|scope| {
            // Named, so that a panic tells its group.
            let named = |group: &Group| thread::Builder::new().name(group.name.clone());
            let threads: Vec<_> = (self.groups.iter())
                .map(|group| named(group).spawn_scoped(scope, || action(group)).unwrap())
                .collect();
            threads.into_iter().map(|thread| thread.join().unwrap()).collect()
        })
    }
}

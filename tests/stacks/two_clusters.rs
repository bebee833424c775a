//! The input on one real cluster, and all that the worker writes on another.

use std::collections::BTreeSet;
use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

use nix::sys::signal::Signal::{SIGKILL, SIGTERM};
use serde_json::{Value, json};

use crate::fixture::{DOCUMENTS, Pipeline, Things, enriched, key, numbered, plain};
use crate::support::http;
use crate::support::inlay::Inlay;
use crate::support::kafka::{Kafka, Topic};
use crate::support::process::Process;
use crate::support::record::Record;
use crate::support::relay::Relay;
use crate::support::server::{Server, free_port};

/// Records are sent so many at a time, with one more that is rejected.
const ROUND: usize = 500;

/// One broker that knows one user. The worker reaches it through a relay, which sees each password.
struct Cluster {
    user: &'static str,
    broker: Server,
    relay: Relay,
}

impl Cluster {
    fn start(user: &'static str) -> Self {
        let [port, controller_port, sasl_port] = std::array::from_fn(|_| free_port());
        let relay = Relay::new(sasl_port);
        let (advertised, password) = (relay.address(), password_of(user));
        let properties = format!(
            r#"
            listeners=PLAINTEXT://127.0.0.1:{port},SASL://127.0.0.1:{sasl_port},CONTROLLER://127.0.0.1:{controller_port}
            advertised.listeners=PLAINTEXT://127.0.0.1:{port},SASL://{advertised}
            listener.security.protocol.map=PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT,SASL:SASL_PLAINTEXT
            sasl.enabled.mechanisms=PLAIN
            listener.name.sasl.plain.sasl.jaas.config=org.apache.kafka.common.security.plain.PlainLoginModule \
                required user_{user}="{password}";
            "#
        );
        Self { user, broker: Server::kafka(port, controller_port, &properties), relay }
    }

    fn properties(&self) -> Value {
        json!({"security.protocol": "sasl_plaintext", "sasl.mechanism": "PLAIN", "sasl.username": self.user})
    }

    fn restart(&mut self) {
        self.relay.heal();
        self.broker.launch();
        self.broker.wait_until_ready();
    }
}

fn password_of(user: &str) -> String {
    format!("secret-of-the-{user}")
}

/// Its output has the input's name, and both clusters have the same id.
struct Job {
    pipeline: Pipeline,
    /// A topic of this name is on both clusters.
    dead: Topic,
    written: Kafka,
    rounds: usize,
    // Last, since the topics are deleted first.
    source: Cluster,
    target: Cluster,
}

impl Job {
    fn new() -> Self {
        let (mut source, mut target) = (Cluster::start("reader"), Cluster::start("writer"));
        source.broker.wait_until_ready();
        target.broker.wait_until_ready();
        let pipeline = Pipeline::on(Kafka::new(&source.broker.address()), Things::new(), 2, 1);
        let written = pipeline.kafka.with_same_names_on(&target.broker.address());
        written.create("input", 2);
        pipeline.kafka.create("dead", 1);
        Self { dead: written.create("dead", 1), pipeline, written, rounds: 0, source, target }
    }

    fn inlay_without_output_password(&self) -> Inlay {
        let output_cluster =
            json!({"brokers": self.target.relay.address(), "properties": self.target.properties()});
        (self.pipeline.inlay().set("kafka/brokers", self.source.relay.address()))
            .set("kafka/properties", self.source.properties())
            .env("INLAY__KAFKA__PROPERTIES__SASL_PASSWORD", &password_of(self.source.user))
            .set("kafka/consumer/session.timeout.ms", 6000)
            .set("kafka/output", "{input}")
            .set("kafka/dead_letter", &*self.dead.name)
            .set("kafka/output_cluster", output_cluster)
    }

    fn inlay(&self) -> Inlay {
        self.inlay_with_output_password(&password_of(self.target.user))
    }

    fn inlay_with_output_password(&self, password: &str) -> Inlay {
        let variable = "INLAY__KAFKA__OUTPUT_CLUSTER__PROPERTIES__SASL_PASSWORD";
        self.inlay_without_output_password().env(variable, password)
    }

    fn send_round(&mut self) {
        let numbers = self.rounds * ROUND..(self.rounds + 1) * ROUND;
        self.pipeline.send(numbers.map(numbered).chain([Record::new(rejected(self.rounds))]));
        self.rounds += 1;
    }

    fn sent(&self) -> usize {
        self.rounds * (ROUND + 1)
    }

    /// Returns while the relay still holds what the worker has written.
    fn put_round_in_flight(&mut self, worker: &Process) {
        self.target.relay.set_round_trip(Duration::from_secs(4));
        self.send_round();
        worker
            .wait_until("records in flight", || worker.metric("inlay_in_flight_bytes", &[]) > 0.0);
    }

    fn assert_nothing_is_lost(&self, worker: &Process) {
        self.target.relay.heal();
        worker.wait_until("the last commit", || self.pipeline.committed() == self.sent());
        let texts = |topic| {
            BTreeSet::from_iter(
                self.written.read(topic).iter().map(|record| record.text().to_owned()),
            )
        };
        let expected = BTreeSet::from_iter((0..self.rounds * ROUND).map(enriched));
        assert_eq!(texts(&self.pipeline.input).symmetric_difference(&expected).next(), None);
        assert_eq!(texts(&self.dead), (0..self.rounds).map(rejected).collect());
    }
}

fn rejected(round: usize) -> String {
    format!("no JSON in round {round}")
}

#[test]
fn kills_lose_nothing_and_neither_cluster_sees_the_other_s_password() {
    let mut job = Job::new();
    let sightings = |cluster: &Cluster, user| cluster.relay.count(&password_of(user));
    let own = [sightings(&job.source, "reader"), sightings(&job.target, "writer")];
    let others = [sightings(&job.source, "writer"), sightings(&job.target, "reader")];
    assert_mistakes_name_the_output_s_cluster(&job);

    let mut worker = job.inlay().start();
    job.send_round();
    job.assert_nothing_is_lost(&worker);
    assert_tools_ask_the_right_cluster(&job);

    job.put_round_in_flight(&worker);
    worker.stop(SIGKILL);
    job.target.relay.heal();
    worker = job.inlay().start();
    job.assert_nothing_is_lost(&worker);

    job.put_round_in_flight(&worker);
    job.target.broker.stop(SIGKILL);
    let sent_before = job.sent();
    job.send_round();
    worker.wait_until("the status to name the outage", || {
        let status = http::client().get(format!("http://{}/status", worker.address())).send();
        status.unwrap().text().unwrap().contains("kafka.output_cluster.brokers")
    });
    assert!(job.pipeline.committed() <= sent_before);
    job.target.restart();
    job.assert_nothing_is_lost(&worker);

    job.put_round_in_flight(&worker);
    job.source.broker.stop(SIGKILL);
    job.target.relay.heal();
    job.source.restart();
    job.send_round();
    job.assert_nothing_is_lost(&worker);
    worker.stop(SIGTERM).exits(0).never_says("secret-of-the");

    let on_source = |topic| job.pipeline.kafka.end_offsets(topic).iter().sum::<i64>() as usize;
    assert_eq!((on_source(&job.pipeline.input), on_source(&job.dead)), (job.sent(), 0));
    assert!(own.iter().all(|sightings| sightings.load(SeqCst) > 0));
    assert_eq!(others.map(|sightings| sightings.load(SeqCst)), [0, 0]);
}

fn assert_mistakes_name_the_output_s_cluster(job: &Job) {
    let check = |inlay: Inlay| inlay.execute(&["check"], "");
    let key = "error: kafka.output_cluster.properties: ";
    check(job.inlay_without_output_password()).exits(2).says(key).says("sasl.password");
    check(job.inlay_with_output_password("wrong")).exits(2).says(key).says("refuses");
    // The input's cluster has this topic.
    let elsewhere = job.inlay().set("kafka/output", &*job.pipeline.output.name);
    check(elsewhere).exits(2).says("does not exist in kafka.output_cluster");

    let creating = job.inlay().set("kafka/unmatched", job.written.name("created"));
    let creating =
        creating.set("kafka/start", "latest").set("kafka/group", job.written.name("new"));
    creating.execute(&["run", "--create-topics", "--exit-at-end"], "").exits(0);
    assert_eq!(job.written.adopt("created").unwrap().partitions, job.pipeline.input.partitions);
    assert!(job.pipeline.kafka.adopt("created").is_none());

    // Another listener of the input's own broker.
    let same = json!({"brokers": job.source.broker.address()});
    let same = job.inlay_without_output_password().set("kafka/output_cluster", same);
    same.run_to_end().exits(2).says("records would loop");
}

fn assert_tools_ask_the_right_cluster(job: &Job) {
    let prints = |inlay: Inlay, arguments: &[&str], text: &str| {
        let finished = inlay.execute(arguments, "").exits(0);
        assert!(finished.stdout.contains(text), "{}", finished.stdout);
        finished
    };
    prints(job.inlay(), &["check", "--sample", "10"], ": 0 errors");
    prints(job.inlay(), &["dead-letters", "--list"], &rejected(0));
    prints(job.inlay(), &["explain", "--at", &format!("{}:0:0", job.dead.name)], "invalid_json");

    // Only the input's cluster has this record with no `v`.
    let input = &job.pipeline.input;
    let (offset, first) = (job.pipeline.kafka.read_with_offsets(input).into_iter())
        .find(|(_, record)| record.text() == plain(0))
        .unwrap();
    let place = format!("{}:{}:{offset}", input.name, first.partition.unwrap());
    let copies_elsewhere = job.inlay().set("lookups/0/copy", "$.v => /w");
    prints(copies_elsewhere, &["explain", "--at", &place], r#"{"n":0,"k":"key-0","w":0}"#);

    job.written.create("input.enriched", 1);
    let search = &job.pipeline.things.search;
    let (index, brokers) = (search.name("things"), job.source.broker.address());
    let arguments = [
        "init",
        "--topic",
        &input.name,
        "--index",
        &index,
        "--brokers",
        &brokers,
        "--url",
        &search.url,
    ];
    let variable = "INLAY__KAFKA__OUTPUT_CLUSTER__BROKERS";
    let init = Inlay::new(json!({})).env(variable, &job.target.broker.address());
    prints(init, &arguments, "/k => k").never_says("does not exist");
}

#[test]
fn a_replay_reads_the_letters_on_one_cluster_and_their_keys_on_the_other() {
    let job = Job::new();
    let (pipeline, output) = (&job.pipeline, &job.pipeline.input);
    job.written.configure(output, "cleanup.policy", "compact");
    let late = |key| numbered(DOCUMENTS).with_key(key);
    pipeline.send([late("a"), late("b"), numbered(1).with_key("b")]);
    let inlay = job.inlay().set("kafka/delivery", "at_least_once");
    let inlay = inlay.set("lookups/0/on_miss", "dead_letter");
    inlay.run_to_end().exits(0);
    pipeline.things.search.bulk("things", [json!({"k": key(DOCUMENTS), "v": 7})]);

    inlay.execute(&["replay"], "").exits(0).says("2 (1 replayed, 1 dropped for a later record");
    let texts = BTreeSet::from_iter(job.written.read(output).iter().map(|it| it.text().to_owned()));
    assert_eq!(texts, [enriched(1), plain(DOCUMENTS).replace('}', r#","v":7}"#)].into());
    assert!(inlay.execute(&["dead-letters"], "").exits(0).stdout.contains("no open dead letters"));
}

#[test]
fn a_refresh_compares_the_input_with_its_namesake_on_the_other_cluster() {
    let job = Job::new();
    let (pipeline, output) = (&job.pipeline, &job.pipeline.input);
    job.written.configure(output, "cleanup.policy", "compact");
    pipeline.send([numbered(1), numbered(DOCUMENTS)]);
    let inlay = job.inlay().set("kafka/delivery", "at_least_once");
    inlay.run_to_end().exits(0);
    pipeline.things.search.bulk("things", [json!({"k": key(DOCUMENTS), "v": 7})]);

    inlay.execute(&["refresh"], "").exits(0);
    let texts = Vec::from_iter(job.written.read(output).iter().map(|it| it.text().to_owned()));
    assert_eq!(texts.len(), 3);
    assert!(texts.contains(&plain(DOCUMENTS).replace('}', r#","v":7}"#)));
    assert_eq!(pipeline.kafka.read(&pipeline.input).len(), 2);
}

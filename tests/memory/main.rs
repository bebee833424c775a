//! Jobs that are heavy on memory, with default settings, under a cap that the kernel enforces.
//!
//! `INLAY_TEST_SCALE=1` gives each its full size, and 10 makes it ten times as large. The cap stays the same.

#[allow(dead_code)]
#[path = "../it/fixture.rs"]
mod fixture;
#[path = "../support/mod.rs"]
mod support;

mod copies;

use nix::sys::signal::Signal::{SIGCONT, SIGSTOP, SIGTERM};
use parking_lot::Mutex;
use serde_json::{Value, json};

use fixture::{MIB, Pipeline, Things};
use support::inlay::Inlay;
use support::process::Process;
use support::record::Record;

const CAP: usize = 256 * MIB;

fn scale() -> usize {
    sized(1, 1)
}

/// Without a scale, as under `make test`, the build is not optimised and the largest jobs are cut to `quick`.
fn sized(quick: usize, full: usize) -> usize {
    std::env::var("INLAY_TEST_SCALE").map_or(quick, |scale| full * scale.parse::<usize>().unwrap())
}

/// One job at a time, since each also weighs on the servers.
struct Job {
    pipeline: Pipeline,
    _turn: parking_lot::MutexGuard<'static, ()>,
}

impl Job {
    fn holding(documents: impl IntoIterator<Item = Value>) -> Self {
        static TURN: Mutex<()> = Mutex::new(());
        let turn = TURN.lock();
        let fields = json!({"k": {"type": "keyword"}, "v": {"type": "long"}});
        let things = Things::holding(
            json!({"mappings": {"dynamic": false, "properties": fields}}),
            documents,
        );
        let pipeline = Pipeline::with(things, 1, 1);
        pipeline.kafka.create("dead", 1);
        Self { pipeline, _turn: turn }
    }

    /// Not through the proxy, which would hold every reply.
    fn inlay(&self) -> Inlay {
        let inlay =
            self.pipeline.inlay().set("elasticsearch/url", &*self.pipeline.things.search.url);
        inlay.set("kafka/dead_letter", self.pipeline.kafka.name("dead")).capped_at(CAP)
    }

    fn send(&self, records: impl IntoIterator<Item = impl ToString>) {
        let producer = self
            .pipeline
            .kafka
            .producer(&[("compression.type", "zstd"), ("message.max.bytes", "99000000")]);
        producer.send(
            &self.pipeline.input,
            records.into_iter().map(|record| Record::new(record.to_string())),
        );
    }

    fn send_keys(&self, count: usize) {
        self.send((0..count).map(|n| json!({"k": n})));
    }

    /// Waits until all is committed, and gives the worker.
    fn run(&self, inlay: &Inlay) -> Process {
        let worker = inlay.start();
        let end = self.pipeline.kafka.end_offsets(&self.pipeline.input)[0] as usize;
        let mut committed = 0;
        while committed < end {
            let before = committed;
            worker.wait_until("progress", || {
                committed = self.pipeline.committed();
                committed > before
            });
        }
        worker
    }

    /// Runs the job, and checks how many lookups hit and how many records were too large.
    fn assert_counts(&self, inlay: &Inlay, hits: usize, too_large: usize) {
        let worker = self.run(inlay);
        assert_eq!(worker.metric("inlay_lookups_total", &[("outcome", "hit")]), hits as f64);
        assert_eq!(
            worker.metric("inlay_rejected_total", &[("kind", "too_large")]),
            too_large as f64
        );
        finish(worker, CAP);
    }
}

fn finish(worker: Process, cap: usize) {
    let peak = worker.peak_memory();
    println!("{} MiB at most", peak / MIB);
    assert!(peak < cap);
    worker.stop(SIGTERM).exits(0);
}

fn padded(keys: usize, versions: usize, bytes: usize) -> impl Iterator<Item = Value> {
    (0..keys * versions).map(move |n| json!({"k": n % keys, "v": n, "pad": "x".repeat(bytes)}))
}

fn per_element(inlay: Inlay) -> Inlay {
    inlay
        .set("lookups/0/each", "/items")
        .set("lookups/0/coordinates", "./k => k")
        .set("lookups/0/copy", "$.v => ./v")
}

fn elements(count: usize, element: &str) -> String {
    format!(r#"{{"items":[{}]}}"#, vec![element; count].join(","))
}

#[test]
fn keys_with_ten_versions_of_5_kb() {
    let keys = 2_000 * scale();
    let job = Job::holding(padded(keys, 10, 5_000));
    job.send_keys(keys);
    job.assert_counts(&job.inlay().set("lookups/0/sort", "v:desc"), keys, 0);
    let newest = (0..keys).map(|n| json!({"k": n, "v": 9 * keys + n}).to_string());
    assert!(job.pipeline.output_lines() == fixture::lines(newest), "an older version was copied");
}

#[test]
fn documents_of_50_kb_that_are_copied_whole() {
    let keys = sized(2_000, 4_000);
    let job = Job::holding(padded(keys, 1, 50_000));
    job.send_keys(keys);
    job.assert_counts(&job.inlay().set("lookups/0/copy", "$ => /document"), keys, 0);
}

#[test]
fn documents_of_1_mb_that_are_copied_whole() {
    let keys = sized(150, 600);
    let job = Job::holding(padded(keys, 1, 1_000_000));
    job.send_keys(keys);
    job.assert_counts(&job.inlay().set("lookups/0/copy", "$ => /document"), keys, 0);
}

#[test]
fn ten_thousand_buckets_for_each_key() {
    let keys = sized(100, 1_000);
    let job = Job::holding((0..keys).map(|k| json!({"k": k, "v": [1, 10_000]})));
    job.send_keys(keys);
    let steps = json!({"steps": {"histogram": {"field": "v", "interval": 1}}});
    let inlay = job.inlay().set("lookups/0/aggregations", steps);
    job.assert_counts(&inlay.set("lookups/0/copy", "_aggregations.steps.buckets => /v"), keys, 0);
}

#[test]
fn all_of_500_hits_for_each_key() {
    let keys = sized(200, 400);
    let job = Job::holding(padded(keys, 500, 200));
    job.send_keys(keys);
    job.assert_counts(
        &job.inlay().set("lookups/0/hits", "all").set("lookups/0/copy", "$ => /all"),
        keys,
        0,
    );
}

#[test]
fn records_with_100_000_elements() {
    // Six are as many as are ever under way at once.
    let records = sized(8, 70);
    let job = Job::holding(padded(2, 1, 0));
    job.send(std::iter::repeat_n(elements(100_000, r#"{"k":1}"#), records));
    job.assert_counts(&per_element(job.inlay()), records * 100_000, 0);
}

#[test]
fn a_record_with_too_many_elements_is_refused() {
    let job = Job::holding(padded(2, 1, 0));
    job.send([
        elements(1_000_000, r#"{"k":1}"#),
        elements(7_000_000, "1"),
        elements(1, r#"{"k":1}"#),
    ]);
    job.assert_counts(&per_element(job.inlay()), 1, 2);
}

#[test]
fn a_long_coordinate_that_every_element_repeats() {
    let job = Job::holding([json!({"k": 1, "v": 1})]);
    let items = Value::from_iter((0..2_000 * scale()).map(|n| json!({"n": n})));
    job.send([
        json!({"long": "x".repeat(40_000), "items": items}),
        json!({"long": 1, "items": [{"n": 1}]}),
    ]);
    let inlay = per_element(job.inlay()).set("lookups/0/coordinates", ["/long => k", "./n => v"]);
    job.assert_counts(&inlay, 1, 1);
}

#[test]
fn a_pattern_over_many_indices_with_many_fields() {
    let job = Job::holding([]);
    let search = &job.pipeline.things.search;
    // At the full size the server's heap is the limit, so the first scale is a tenth of that.
    let mut fields =
        Value::from_iter((0..899).map(|n| (format!("field_{n}"), json!({"type": "keyword"}))));
    fields["k"] = json!({"type": "keyword"});
    for n in 0..30 * scale() {
        search.create(&format!("wide-{n}"), json!({"mappings": {"properties": fields}}));
    }
    search.bulk("wide-0", padded(1_000, 1, 0));
    job.send_keys(1_000);
    let inlay = job.pipeline.inlay().set("lookups/0/index", search.name("wide-*")).capped_at(CAP);
    job.assert_counts(&inlay.set("batch/max_records", 10), 1_000, 0);
    let requests = job.pipeline.things.proxy.requests();
    let is_whole = |path: &str| path.contains("_mapping") && !path.contains("filter_path");
    assert_eq!(requests.iter().filter(|request| is_whole(&request.path)).count(), 1);
}

#[test]
fn a_full_copy_that_is_refreshed_under_load() {
    let (keys, max_size) = (sized(110_000, 880_000), sized(8, 64) * MIB);
    let job = Job::holding((0..keys).map(|n| json!({"k": n, "v": n})));
    job.send_keys(keys);
    let cap = CAP + 2 * max_size;
    let preload = json!({"refresh": "1ms", "max_size": max_size});
    let inlay = job.inlay().set("lookups/0/preload", preload).capped_at(cap);
    let worker = job.run(&inlay);
    let bytes = worker.metric("inlay_preload_bytes", &[]);
    assert!(bytes > 0.8 * max_size as f64, "the copy of {bytes} bytes is far from full");
    // The age falls when a new copy takes the place of the old.
    let mut last_age = 0.0;
    worker.wait_until("a refresh", || {
        let age = worker.metric("inlay_preload_age_seconds", &[]);
        age < std::mem::replace(&mut last_age, age)
    });
    finish(worker, cap);
}

#[test]
fn input_that_expands_two_hundred_times() {
    let records = 6_000 * scale();
    let job = Job::holding(padded(2, 1, 0));
    let mut rng = fastrand::Rng::with_seed(1);
    let mut noise = || String::from_iter((0..300).map(|_| rng.alphanumeric()));
    job.send(
        (0..records)
            .map(|_| format!(r#"{{"k":1,"noise":"{}","pad":"{}"}}"#, noise(), "x".repeat(50_000))),
    );
    job.assert_counts(&job.inlay(), records, 0);
}

fn expanding_records(count: usize) -> impl Iterator<Item = String> {
    std::iter::repeat_n(json!({"k": 1, "pad": "x".repeat(800_000)}).to_string(), count)
}

#[test]
fn input_that_expands_thousands_of_times() {
    let records = sized(400, 140);
    let job = Job::holding(padded(2, 1, 0));
    job.send(expanding_records(records));
    // It is meant for the producer, and must not make the consumer fetch more.
    let inlay = job.inlay().set("kafka/properties/message.max.bytes", 20_000_000);
    job.assert_counts(&inlay, records, 0);
}

#[test]
fn a_running_worker_whose_input_begins_to_expand_thousands_of_times() {
    let records = sized(400, 140);
    let job = Job::holding(padded(2, 1, 0));
    let worker = job.inlay().start();
    let hits = || worker.metric("inlay_lookups_total", &[("outcome", "hit")]) as usize;
    // Enough ordinary records, for long enough, that fetches reach their largest size.
    let mut rng = fastrand::Rng::with_seed(1);
    for sent in 1..=4 {
        let noise = String::from_iter((0..900_000).map(|_| rng.alphanumeric()));
        job.send([json!({"k": 1, "noise": noise})]);
        worker.wait_until("a hit", || hits() == sent);
        std::thread::sleep(std::time::Duration::from_millis(400));
    }
    job.send(expanding_records(5));
    worker.wait_until("their hits", || hits() == 9);

    worker.signal(SIGSTOP);
    job.send(expanding_records(records));
    worker.signal(SIGCONT);
    worker.wait_until("all hits", || hits() >= 9 + records);
    finish(worker, CAP);
}

/// Undoing each element by opening the record anew would outlast the test's patience many times over.
#[test]
fn a_conflict_in_every_element_takes_linear_time() {
    let job = Job::holding(padded(2, 1, 0));
    job.send(std::iter::repeat_n(elements(100_000, r#"{"k":1,"v":0}"#), scale()));
    let inlay = per_element(job.inlay())
        .set("lookups/0/copy", "$.v => ./v/inner")
        .set("lookups/0/on_error", "keep");
    let worker = job.run(&inlay);
    assert_eq!(
        worker.metric("inlay_lookups_total", &[("outcome", "error")]),
        100_000.0 * scale() as f64
    );
    finish(worker, CAP);
}

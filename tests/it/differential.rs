//! Speed never changes an answer: folded, cached, preloaded and followed runs against one search per key.
//!
//! `INLAY_TEST_SEEDS=500` tries more seeds.

mod aggregates;
mod parameters;
mod values;
mod world;

use std::collections::BTreeSet;

use fastrand::Rng;
use serde_json::{Value, json};

use crate::fixture::{lines, parse};
use crate::support::inlay::Inlay;
use crate::support::proxy::Proxy;
use crate::support::search::Search;
use world::{EXACT, INEXACT, Mix, World};

const SEEDS: u64 = 10;
const LOOKUPS_PER_SEED: u64 = 2;

#[test]
fn every_mode_gives_the_same_answers() {
    compare_modes(Search::from_env, &EXACT, 0);
}

#[test]
fn every_mode_gives_the_same_answers_on_opensearch() {
    compare_modes(Search::opensearch, &EXACT, 1_000_000);
}

#[test]
fn every_mode_compares_alike() {
    compare_modes(Search::from_env, &INEXACT, 2_000_000);
}

#[test]
fn every_mode_compares_alike_on_opensearch() {
    compare_modes(Search::opensearch, &INEXACT, 3_000_000);
}

fn seeds() -> u64 {
    std::env::var("INLAY_TEST_SEEDS").map_or(SEEDS, |count| count.parse().unwrap())
}

fn compare_modes(server: fn() -> Search, mix: &'static Mix, first_seed: u64) {
    let seeds = seeds();
    let (mut folded, mut preloaded, mut with_hits) = (0, 0, 0);
    for seed in first_seed..first_seed + seeds {
        eprintln!("seed: {seed}");
        let (search, mut rng) = (server(), Rng::with_seed(seed));
        let world = World::create(&search, mix, &mut rng);
        for _ in 0..LOOKUPS_PER_SEED {
            let job = Job {
                url: &search.url,
                lookup: world.lookup(&search, &mut rng),
                input: lines(world.records(&mut rng)),
                shards: world.shards,
            };
            eprintln!("lookup: {}", job.lookup);
            let plain = job.run(unfolded).unwrap();
            with_hits += u64::from(plain.output.iter().any(|line| line.contains(r#""hit""#)));
            // Counts a run only if it really spared the server a quarter of the searches.
            let compare = |mode: &str, run: Run| {
                job.assert_same(mode, &plain, &run);
                u64::from(run.searches * 4 <= plain.searches * 3)
            };
            folded += compare("folded", job.run(|inlay| inlay).unwrap());
            compare("cached", job.run(cached).unwrap());
            if let Some(run) = job.run(|inlay| inlay.set("lookups/0/preload/refresh", "1h")) {
                preloaded += compare("preloaded", run);
                compare(
                    "followed",
                    job.run(|inlay| inlay.set("lookups/0/preload/follow", "1h")).unwrap(),
                );
            }
        }
    }
    let runs = seeds * LOOKUPS_PER_SEED;
    eprintln!("of {runs} runs: {folded} folded, {preloaded} preloaded, {with_hits} with hits");
    // Few random comparisons have an exact part to fold on.
    assert!(folded > 0 || std::ptr::eq(mix, &INEXACT));
    assert!(preloaded * 4 >= runs && with_hits * 2 >= runs);
}

fn unfolded(inlay: Inlay) -> Inlay {
    inlay.set("elasticsearch/fold", false)
}

fn cached(inlay: Inlay) -> Inlay {
    inlay.set("lookups/0/cache/ttl", "1h").set("batch/max_records", 16)
}

struct Job<'a> {
    url: &'a str,
    lookup: Value,
    input: String,
    shards: usize,
}

struct Run {
    output: Vec<String>,
    /// Kind and original text.
    rejects: Vec<String>,
    searches: usize,
}

impl Job<'_> {
    /// `None` if the lookup cannot be preloaded.
    fn run(&self, vary: impl Fn(Inlay) -> Inlay) -> Option<Run> {
        let proxy = Proxy::new(self.url);
        let config = json!({"elasticsearch": {"url": proxy.url()}, "lookups": [self.lookup]});
        let inlay = vary(Inlay::new(config).set("batch/linger", "10s"));
        let finished = inlay.execute(&["enrich", "--rejects", "rejects"], &self.input);
        if finished.code == Some(2) {
            finished.says("needs lookup keys that inlay can match");
            return None;
        }
        let essentials = |reject: Value| format!("{} {}", reject["kind"], reject["record"]);
        let rejects: Vec<_> =
            inlay.lines_of("rejects").iter().map(|line| essentials(parse(line))).collect();
        let finished = finished.exits(if rejects.is_empty() { 0 } else { 3 });
        let output = finished.stdout.lines().map(str::to_owned).collect();
        Some(Run { output, rejects, searches: proxy.searches().len() })
    }

    fn assert_same(&self, mode: &str, plain: &Run, other: &Run) {
        assert_eq!(other.rejects, plain.rejects, "{mode}");
        assert_eq!(other.output.len(), plain.output.len(), "{mode}");
        let mut every_hit = None;
        for (expected, found) in plain.output.iter().zip(&other.output).filter(|(a, b)| a != b) {
            let every_hit = every_hit.get_or_insert_with(|| {
                self.run(|inlay| unfolded(inlay).set("lookups/0/hits", "all")).unwrap().output
            });
            let is_tie = self.is_tie(parse(expected), parse(found), every_hit);
            assert!(is_tie, "{mode} gave\n{found}\nin place of\n{expected}");
        }
    }

    /// Whether `found` differs only by choosing among the key's documents that rank alike.
    fn is_tie(&self, mut expected: Value, mut found: Value, every_hit: &[String]) -> bool {
        let all = every_hit.iter().map(|line| parse(line)).find(|all| all["n"] == found["n"]);
        let (all, chosen) = (serials(&all.unwrap()), serials(&found));
        let is_choice = chosen.is_subset(&all) && chosen.len() == serials(&expected).len();
        let free: &[&str] = match self.lookup["sort"].as_array().map(Vec::len) {
            Some(1) => &["serial"],
            // Each shard scores by its own statistics, so only within one do all documents tie.
            None if self.shards == 1 => &["serial", "rank"],
            _ => &[],
        };
        for &member in free {
            expected[member] = Value::Null;
            found[member] = Value::Null;
        }
        is_choice && !free.is_empty() && expected == found
    }
}

fn serials(record: &Value) -> BTreeSet<u64> {
    match &record["serial"] {
        Value::Array(several) => several.iter().filter_map(Value::as_u64).collect(),
        one => one.as_u64().into_iter().collect(),
    }
}

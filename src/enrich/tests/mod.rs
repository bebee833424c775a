//! Rounds, slices and waiting, against answers that the test decides, with time paused.

mod member_filter;
mod shortcut;

use std::future::poll_fn;
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use parking_lot::Mutex;
use serde_json::{Value, json};

use super::*;
use crate::budget::Allowance;
use crate::config::{DottedNames, Problems};
use crate::record::json::Json;
use crate::rules::{self, Answer, Document, Labels};
use crate::search::{Halt, KeyList};

const MIB: usize = 1 << 20;

/// Gives each key's value as JSON, or `None` for a miss.
type Values = fn(&str, Duration) -> Option<String>;

struct Table {
    values: Values,
    started: Instant,
    /// The keys of each call.
    calls: Mutex<Vec<Vec<String>>>,
}

impl Table {
    fn fill_now(
        &self,
        lists: &mut [KeyList<'_>],
        allowance: &mut Allowance<'_>,
    ) -> Result<(), Halt> {
        self.calls.lock().push(Vec::new());
        for list in lists {
            for entry in list.entries.iter_mut().filter(|entry| entry.answer.is_none()) {
                let key = entry.key.parts().next().unwrap().text();
                self.calls.lock().last_mut().unwrap().push(key.to_owned());
                let answer = (self.values)(key, self.started.elapsed()).map_or(
                    Answer::Miss(None),
                    |value| {
                        let source = format!(r#"{{"v":{value}}}"#);
                        let document = Document {
                            score: None,
                            distance: None,
                            id: "\"\"",
                            index: "\"\"",
                            source: Json::trusted(&source),
                        };
                        Answer::Hit(list.lookup.copy_from(&document).unwrap())
                    },
                );
                allowance.take(answer.size())?;
                entry.answer = Some(answer);
            }
        }
        Ok(())
    }
}

impl Answers for Table {
    fn fill<'a>(
        &'a self,
        lists: &'a mut [KeyList<'_>],
        allowance: &'a mut Allowance<'_>,
    ) -> BoxFuture<'a, Result<(), Halt>> {
        std::future::ready(self.fill_now(lists, allowance)).boxed()
    }
}

/// Each record, and from when it waits.
struct Records(Vec<(String, Instant)>);

impl Batch for Records {
    fn records(&self) -> usize {
        self.0.len()
    }

    fn input(&self, record: usize) -> Input<'_> {
        Input {
            value: Ok(Some(self.0[record].0.as_bytes())),
            envelope: Envelope::default(),
            is_dead_letter: false,
        }
    }

    fn waits_from(&self, record: usize) -> Option<Instant> {
        Some(self.0[record].1)
    }
}

struct World {
    table: Arc<Table>,
    budget: Arc<Budget>,
    enricher: Arc<Enricher>,
}

impl World {
    fn new(lookups: Value, values: Values) -> Self {
        let lookups = rules::compiled(lookups);
        Self::with_rules(&Rules { lookups, output: None, mapped_types: Default::default() }, values)
    }

    fn with_rules(rules: &Rules, values: Values) -> Self {
        let limits = Limits::default();
        let table = Arc::new(Table { values, started: Instant::now(), calls: Mutex::default() });
        let (budget, metrics) = (Budget::new(limits.memory()), Metrics::new().unwrap());
        let enricher = Enricher::new(
            rules,
            table.clone(),
            budget.clone(),
            limits,
            &metrics,
            Handle::current(),
        );
        Self { table, budget, enricher: enricher.into() }
    }

    /// Gives each record's output or the kind of its rejection, and after that any labels.
    async fn enrich(&self, records: impl IntoIterator<Item = impl ToString>) -> Vec<String> {
        self.enrich_timed(
            records.into_iter().map(|record| (record.to_string(), Instant::now())).collect(),
        )
        .await
    }

    async fn enrich_timed(&self, records: Vec<(String, Instant)>) -> Vec<String> {
        let batch = Arc::new(Records(records));
        let (mut enrichment, mut results) = (self.enricher.start(batch.clone()), Vec::new());
        while results.len() < batch.records() {
            let chunk = poll_fn(|context| enrichment.poll_chunk(context)).await.unwrap();
            for (record, disposition) in chunk.dispositions().enumerate() {
                let value = match disposition {
                    Disposition::Output(value) => value
                        .map_or(batch.0[results.len()].0.clone(), |bytes| {
                            String::from_utf8_lossy(bytes).into()
                        }),
                    Disposition::Rejected(rejection) => rejection.kind.name().to_owned(),
                    _ => panic!("no test routes a record"),
                };
                results.push(match chunk.labels(record) {
                    Some(Labels { key, headers, route, .. }) => {
                        format!("{value} {key:?} {headers:?} {:?}", route.map(|route| route.0))
                    }
                    None => value,
                });
            }
        }
        results
    }
}

/// `None` if the job has a mistake.
fn compiled(lookups: Vec<Value>, output: Value, dotted_names: DottedNames) -> Option<Rules> {
    let read = |lookup| ("lookups".to_owned(), serde_json::from_value(lookup).unwrap());
    let output = serde_json::from_value(output).unwrap();
    let mut problems = Problems::default();
    let rules = rules::compile(
        lookups.into_iter().map(read).collect(),
        output,
        dotted_names,
        &mut problems,
    );
    problems.into_result().ok().map(|_| rules)
}

fn pick(rng: &mut fastrand::Rng, choices: &[&'static str]) -> &'static str {
    choices[rng.usize(..choices.len())]
}

fn outcomes(world: &World) -> Vec<[u64; 5]> {
    let counts =
        |metrics: &LookupMetrics| rules::Outcome::ALL.map(|one| metrics.outcome(one).get());
    world.enricher.metrics.iter().map(counts).collect()
}

fn lookup(name: &str, from: &str, to: &str) -> Value {
    json!({"name": name, "index": "i", "coordinates": format!("{from} => k"), "copy": format!("$.v => {to}")})
}

fn with(mut lookup: Value, key: &str, value: &str) -> Value {
    lookup[key] = json!(value);
    lookup
}

#[tokio::test(start_paused = true)]
async fn lookups_share_a_round_unless_one_reads_what_another_writes() {
    let lookups =
        json!([lookup("a", "/a", "/x"), lookup("b", "/x", "/y"), lookup("c", "/c", "/z")]);
    let world = World::new(lookups, |key, _| Some(format!(r#""{key}+""#)));
    let output = world.enrich([r#"{"a":"1","c":"2"}"#; 2]).await;
    assert_eq!(output, [r#"{"a":"1","c":"2","x":"1+","y":"1++","z":"2+"}"#; 2]);
    assert_eq!(*world.table.calls.lock(), [vec!["1", "2"], vec!["1+"]]);
}

#[tokio::test(start_paused = true)]
async fn each_record_waits_from_its_own_moment_and_no_longer() {
    let lookups = json!([with(lookup("a", "/k", "/v"), "wait_for", "10s")]);
    let world =
        World::new(lookups, |_, elapsed| (elapsed >= Duration::from_secs(3)).then(|| "1".into()));
    let (now, earlier) = (Instant::now(), Instant::now() - Duration::from_secs(9));
    let records = vec![(r#"{"k":"early"}"#.into(), earlier), (r#"{"k":"late"}"#.into(), now)];
    assert_eq!(world.enrich_timed(records).await, [r#"{"k":"early"}"#, r#"{"k":"late","v":1}"#]);
    assert!(now.elapsed() < Duration::from_secs(4));
}

#[tokio::test(start_paused = true)]
async fn a_miss_is_asked_once_more_after_its_deadline() {
    let lookups = json!([with(lookup("a", "/k", "/v"), "wait_for", "10s")]);
    let world =
        World::new(lookups, |_, elapsed| (elapsed >= Duration::from_secs(10)).then(|| "1".into()));
    assert_eq!(world.enrich([r#"{"k":"a"}"#]).await, [r#"{"k":"a","v":1}"#]);
}

#[tokio::test(start_paused = true)]
async fn a_batch_whose_answers_do_not_fit_is_done_in_slices() {
    let world = World::new(json!([lookup("a", "/k", "/v")]), |_, _| Some("1".repeat(MIB)));
    let output = world.enrich((0..120).map(|n| json!({"k": n}))).await;
    for (n, record) in output.iter().enumerate() {
        assert!(record.starts_with(&format!(r#"{{"k":{n},"v":1"#)) && record.len() > MIB);
    }
    assert!(world.table.calls.lock()[1..].iter().all(|keys| keys.len() <= 12));
    tokio::task::yield_now().await;
    assert_eq!(world.budget.used(), 0);
}

#[tokio::test(start_paused = true)]
async fn a_record_that_alone_needs_too_much_is_rejected_and_its_neighbours_are_not() {
    let lookups = json!([with(lookup("a", "./k", "./v"), "each", "/items")]);
    let world =
        World::new(lookups, |key, _| Some("1".repeat(if key == "small" { 1 } else { MIB })));
    let small = json!({"items": [{"k": "small"}]}).to_string();
    let large_answers =
        json!({"items": Value::from_iter((0..120).map(|n| json!({"k": n})))}).to_string();
    let many_elements = format!(r#"{{"items":[{}1]}}"#, "1,".repeat(2 * MIB));
    let output = world.enrich([&small, &large_answers, &many_elements, &small]).await;
    let enriched = r#"{"items":[{"k":"small","v":1}]}"#;
    assert_eq!(output, [enriched, "too_large", "too_large", enriched]);
}

#[tokio::test(start_paused = true)]
async fn a_batch_waits_for_memory_that_an_older_one_holds() {
    let world = World::new(json!([lookup("a", "/k", "/v")]), |_, _| Some("1".into()));
    let (older, full) = (world.budget.ticket(), world.budget.charge(Limits::default().memory()));
    let mut enriching = Box::pin(world.enrich([r#"{"k":1}"#]));
    assert!(tokio::time::timeout(Duration::from_secs(60), &mut enriching).await.is_err());
    drop(older);
    assert_eq!(enriching.await, [r#"{"k":1,"v":1}"#]);
    drop(full);
}

//! A bucket for each key holds what a search for each key gives, to the last digit.

use fastrand::Rng;
use serde_json::{Value, json};

use super::world::{EXACT, INEXACT, World};
use super::{Job, Run, cached, seeds, unfolded};
use crate::fixture::{lines, parse};
use crate::support::search::Search;

const CUSTOMERS: usize = 100;

#[test]
fn any_key_is_counted_alike() {
    compare_keys(Search::from_env, 4_000_000);
}

#[test]
fn any_key_is_counted_alike_on_opensearch() {
    compare_keys(Search::opensearch, 5_000_000);
}

#[test]
fn every_aggregation_that_folds_gives_the_same_result() {
    compare_aggregations(Search::from_env, 6_000_000);
}

#[test]
fn every_aggregation_that_folds_gives_the_same_result_on_opensearch() {
    compare_aggregations(Search::opensearch, 7_000_000);
}

/// The plain way is judged too, by the documents that the same lookup fetches.
fn compare_keys(server: fn() -> Search, first_seed: u64) {
    let (mut runs, mut folded) = (0, 0);
    for seed in first_seed..first_seed + seeds() {
        eprintln!("seed: {seed}");
        let (search, mut rng) = (server(), Rng::with_seed(seed));
        let world = World::create(&search, if seed % 3 == 2 { &INEXACT } else { &EXACT }, &mut rng);
        let mut job = Job {
            url: &search.url,
            lookup: world.lookup(&search, &mut rng),
            input: lines(world.records(&mut rng)),
            shards: world.shards,
        };
        job.lookup["hits"] = json!("all");
        let fetched = job.run(unfolded).unwrap();

        job.lookup["aggregations"] = json!({"serials": {"sum": {"field": "serial"}}});
        job.lookup["copy"] = json!(["_count => /count", "_aggregations.serials.value => /sum"]);
        eprintln!("lookup: {}", job.lookup);
        let plain = job.run(unfolded).unwrap();
        assert_eq!(plain.rejects, fetched.rejects);
        for (counted, fetched) in plain.output.iter().zip(&fetched.output) {
            assert_counts_the_hits(&parse(counted), &parse(fetched));
        }
        runs += 1;
        folded += u64::from(assert_same(&plain, &job.run(|inlay| inlay).unwrap()));
        assert_same(&plain, &job.run(cached).unwrap());

        // Beside documents, the fold of hits does the counting.
        job.lookup["aggregations"] = Value::Null;
        job.lookup["copy"] = json!(["_count => /count", "$.serial => /serial"]);
        job.lookup["sort"] = json!("serial:asc");
        job.lookup["hits"] = json!("first");
        assert_same(&job.run(unfolded).unwrap(), &job.run(|inlay| inlay).unwrap());
    }
    assert!(folded * 4 >= runs, "only {folded} of {runs} runs folded");
}

fn assert_counts_the_hits(counted: &Value, fetched: &Value) {
    let serials = fetched["serial"].as_array().map_or(&[][..], Vec::as_slice);
    let sum: u64 = serials.iter().filter_map(Value::as_u64).sum();
    let expected = match fetched["outcome"].as_str() {
        Some("no_key") => json!(["no_key", null, null]),
        outcome => json!([outcome, serials.len(), sum as f64]),
    };
    assert_eq!(
        json!([counted["outcome"], counted["count"], counted["sum"]]),
        expected,
        "{fetched}"
    );
}

/// Gives whether the other run spared the server a quarter of the searches.
#[track_caller]
fn assert_same(plain: &Run, other: &Run) -> bool {
    assert_eq!(other.rejects, plain.rejects);
    assert_eq!(other.output.len(), plain.output.len());
    for (found, expected) in other.output.iter().zip(&plain.output) {
        assert_eq!(found, expected);
    }
    other.searches * 4 <= plain.searches * 3
}

fn compare_aggregations(server: fn() -> Search, first_seed: u64) {
    for seed in first_seed..first_seed + seeds().div_ceil(3) {
        eprintln!("seed: {seed}");
        let (search, mut rng) = (server(), Rng::with_seed(seed));
        let shards = [1, 5, 2][seed as usize % 3];
        index_orders(&search, shards, &mut rng);
        let record = |n| {
            let customer = rng.usize(..CUSTOMERS + 5);
            json!({"n": n, "name": name(customer), "id": id(customer), "at": rng.u64(..1_000_000)})
        };
        let input = lines((0..150).map(record).map(|record| record.to_string()));
        let earlier = json!({"path": "/at", "field": "at", "op": "lt"});
        for coordinates in
            [json!("/name => names"), json!("/id => id"), json!(["/name => names", earlier])]
        {
            let lookup = json!({
                "name": "history",
                "index": search.name("orders"),
                "coordinates": coordinates,
                "aggregations": every_aggregation_that_folds(),
                "copy": ["_count => /count", "_aggregations => /results"],
                "outcome": "/outcome",
            });
            eprintln!("shards: {shards}, coordinates: {coordinates}");
            let job = Job { url: &search.url, lookup, input: input.clone(), shards };
            let has_folded =
                assert_same(&job.run(unfolded).unwrap(), &job.run(|inlay| inlay).unwrap());
            assert!(has_folded);
        }
    }
}

fn every_aggregation_that_folds() -> Value {
    let of = |kind: &str, field: &str| json!({kind: {"field": field}});
    let ranges = json!([{"to": 300}, {"from": 300}]);
    let cents = json!({"cents": of("sum", "cents")});
    json!({
        "cents": of("stats", "cents"),
        "euros": of("sum", "euros"),
        "ratio": of("sum", "ratio"),
        "mean": of("avg", "euros"),
        "least": {"min": {"field": "cents", "missing": -1}},
        "last": of("max", "at"),
        "names": of("value_count", "names"),
        "weighted": {"weighted_avg": {"value": {"field": "euros"}, "weight": {"field": "cents"}}},
        "large": {"filter": {"range": {"cents": {"gte": 500}}}, "aggs": cents},
        "unpriced": of("missing", "cents"),
        "sizes": {"range": {"field": "cents", "ranges": ranges}, "aggs": cents},
        "periods": {"date_range": {"field": "at", "ranges": [{"to": "1970-01-01T00:05:00Z"}]}},
        "lines": {"nested": {"path": "lines"}, "aggs": {
            "quantity": of("sum", "lines.quantity"),
            "orders": {"reverse_nested": {}, "aggs": cents},
        }},
    })
}

fn name(customer: usize) -> String {
    format!("customer-{customer}")
}

/// Neighbours that a double cannot tell apart.
fn id(customer: usize) -> u64 {
    (1 << 60) + customer as u64
}

fn index_orders(search: &Search, shards: usize, rng: &mut Rng) {
    let properties = json!({
        "names": {"type": "keyword"},
        "id": {"type": "long"},
        "at": {"type": "date", "format": "strict_date_time_no_millis||epoch_millis"},
        "cents": {"type": "long"},
        "euros": {"type": "double"},
        "ratio": {"type": "double"},
        "lines": {"type": "nested", "properties": {"quantity": {"type": "integer"}}},
    });
    let settings = json!({"number_of_shards": shards});
    search.create("orders", json!({"settings": settings, "mappings": {"properties": properties}}));
    let order = |n: usize| {
        let (customer, cents) = (rng.usize(..CUSTOMERS), rng.i64(-200..100_000) >> rng.u8(..8));
        let partner = (rng.u8(..5) == 0).then(|| name(rng.usize(..2 * CUSTOMERS)));
        let order = json!({
            "names": [name(customer), partner],
            "id": id(customer),
            "at": rng.u64(10_000..1_000_000),
            "cents": (rng.u8(..6) > 0).then_some(cents),
            "euros": cents as f64 / 100.0,
            "ratio": rng.f64() * f64::from(1 << rng.u8(..12)),
            "lines": Vec::from_iter((0..rng.u8(..3)).map(|_| json!({"quantity": rng.u8(1..9)}))),
        });
        (n.to_string(), order.to_string())
    };
    search.bulk_by_id("orders", (0..4 * CUSTOMERS).map(order));
}

//! A followed `filter` that compares with `now`.

use jiff::Timestamp;
use serde_json::{Value, json};

use super::{following, loads, remembered, repairs};
use crate::fixture::{Pipeline, Things, key, lines};
use crate::support::inlay::Inlay;
use crate::support::proxy::Proxy;
use crate::support::search::Search;
use crate::support::wait_until;

const HOUR: i64 = 3_600_000;
const DAY: i64 = 24 * HOUR;

fn definition() -> Value {
    json!({"mappings": {"properties": {
        "k": {"type": "keyword"},
        "from": {"type": "date"},
        "to": {"type": "date"},
        "nanos": {"type": "date_nanos"},
    }}})
}

fn now() -> i64 {
    Timestamp::now().as_millisecond()
}

#[test]
fn prices_change_when_their_time_comes_and_what_has_expired_is_not_copied() {
    let expired = (0..1_000).map(|v| json!({"k": key(1), "v": v, "from": 0, "to": now() - DAY}));
    let pipeline = Pipeline::with(Things::holding(definition(), expired), 1, 1);
    let filter = json!([{"range": {"from": {"lte": "now"}}}, {"range": {"to": {"gt": "now"}}}]);
    let inlay = following(&pipeline).set("lookups/0/preload/max_size", "16KiB");
    let worker = inlay.set("lookups/0/filter", filter).start();
    let change = now() + 1_500;
    let old = |n| json!({"k": key(n), "v": 10, "from": 0, "to": change});
    let new = |n| json!({"k": key(n), "v": 20, "from": change, "to": change + DAY});
    pipeline.things.search.bulk("things", [old(1), new(1), new(2), old(2)]);
    let before = remembered(&pipeline, &worker, 1);
    assert!(before == 10 || now() >= change, "{before}");
    wait_until("the change", || now() >= change);
    assert_eq!([1, 2].map(|n| remembered(&pipeline, &worker, n)), [20, 20]);
    assert_eq!((repairs(&worker), loads(&worker)), (0.0, 1));
}

fn filters() -> Vec<Value> {
    let range = |field: &str, bounds: Value| json!({"range": {field: bounds}});
    let mut filters = Vec::new();
    for (name, field) in
        ["gt", "gte", "lt", "lte"].into_iter().flat_map(|name| [(name, "from"), (name, "nanos")])
    {
        for date in ["now", "now/d", "now-1d/h", "now+1w/w", "now-1M/M", "now/y"] {
            filters.push(range(field, json!({name: date})));
        }
        for zone in ["-05:00", "Asia/Kolkata"] {
            filters.push(range(field, json!({name: "now/d", "time_zone": zone})));
        }
    }
    let future = range("from", json!({"gt": "now"}));
    let open_ended = json!({"bool": {"must_not": {"exists": {"field": "from"}}}});
    let even = json!({"term": {"even": true}});
    filters.extend([
        json!({"term": {"from": "now/d"}}),
        range("from", json!({"gte": "now-2d/d", "lt": "now+2d/d"})),
        range("from", json!({"gte": now() - 3 * DAY, "lte": "now", "format": "epoch_millis"})),
        range("unmapped", json!({"lte": "now"})),
        json!({"bool": {"should": [future, open_ended]}}),
        json!({"bool": {"must_not": [future, even]}}),
        json!({"bool": {"must_not": range("from", json!({"lte": "now-1d"}))}}),
        json!({"bool": {"filter": even, "should": future}}),
        json!({"bool": {"must": even, "should": [future, open_ended], "minimum_should_match": 1}}),
        json!({"constant_score": {"filter": {"bool": {"must_not": {"bool": {"must_not": future}}}}}}),
    ]);
    filters
}

fn check_filters(search: Search) {
    // The milliseconds on both sides of each hour and day that a filter may round to.
    let (hour, day) = (now() / HOUR * HOUR, now() / DAY * DAY);
    let starts = (-26..26).map(|n| hour + n * HOUR).chain((-62..15).map(|n| day + n * DAY));
    let mut dates = Vec::from_iter(starts.flat_map(|start| [json!(start - 1), json!(start)]));
    dates.extend([Value::Null, json!([day - 5 * DAY, day + 5 * DAY])]);
    search.create("things", definition());
    let document = |(v, date): (usize, &Value)| json!({"k": key(v / 100), "v": v, "even": v % 4 < 2, "from": date, "nanos": date});
    search.bulk("things", dates.iter().enumerate().map(document));
    let things = Things { proxy: Proxy::new(&search.url), search };

    let filters = filters();
    let enrich = |preload: Value| {
        let lookup = |(n, filter): (usize, &Value)| {
            json!({
                "name": format!("filter{n}"),
                "index": things.search.name("things"),
                "coordinates": "/k => k",
                "filter": filter,
                "hits": "all",
                "sort": "v:asc",
                "copy": format!("$.v => /filter{n}"),
                "preload": preload,
            })
        };
        let lookups = Vec::from_iter(filters.iter().enumerate().map(lookup));
        let inlay =
            Inlay::new(json!({"elasticsearch": {"url": things.proxy.url()}, "lookups": lookups}));
        inlay
            .enrich(lines((0..3).map(|n| json!({"k": key(n)}).to_string())))
            .exits(0)
            .stdout
            .clone()
    };
    // Should a bound pass a document meanwhile, the server's own answers differ.
    loop {
        let live = enrich(Value::Null);
        let searches = things.proxy.searches_for(&key(0)).len();
        let followed = enrich(json!({"follow": "1h"}));
        assert_eq!(things.proxy.searches_for(&key(0)).len(), searches, "the server was asked");
        if followed == live {
            break;
        }
        assert!(enrich(Value::Null) != live, "followed: {followed}\nlive: {live}");
    }
}

#[test]
fn filters_on_now_pass_the_documents_that_the_server_passes() {
    check_filters(Search::from_env());
}

#[test]
fn filters_on_now_pass_the_documents_that_the_server_passes_on_opensearch() {
    check_filters(Search::opensearch());
}

#[test]
fn a_filter_that_can_change_in_another_way_without_a_write_is_refused() {
    let things = Things::new();
    let lookup =
        json!({"terms": {"k": {"index": things.search.name("things"), "id": "1", "path": "k"}}});
    let inlay = || things.inlay().set("lookups/0/filter", lookup.clone());
    inlay().set("lookups/0/preload/refresh", "1h").enrich("").exits(0);
    inlay()
        .set("lookups/0/preload/follow", "1s")
        .enrich("")
        .exits(2)
        .says("a `terms` lookup")
        .says("`refresh`");
}

//! `preload`: the whole index in memory, replaced whole or not at all.

use std::sync::mpsc;
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use crate::fixture::{
    KEYS, Pipeline, Things, enriched, k_mapped_as, key, lines, numbered, parse, plain,
};
use crate::support::http::Reply;
use crate::support::inlay::Inlay;
use crate::support::process::Process;
use crate::support::search::Search;

/// More documents than two pages of a load hold, so that the third is asked for ahead.
const PAGES_WORTH: usize = 8_100;

#[test]
fn no_key_is_searched_for_however_many_pages_the_index_has() {
    let things = Things::new();
    add_pages(&things);
    let inlay = things.inlay().set("lookups/0/preload/refresh", "1h");
    let more = (0..PAGES_WORTH).map(|n| json!({"k": format!("more-{n}")}).to_string());
    let more_enriched = (0..PAGES_WORTH).map(|n| extra(n).to_string());
    inlay
        .enrich(lines((0..KEYS).map(plain).chain(more)))
        .exits(0)
        .prints(&lines((0..KEYS).map(enriched).chain(more_enriched)));
    let holds_a_key = |body: &str| body.contains("\"key-") || body.contains("\"more-");
    assert!(!things.proxy.requests().iter().any(|request| holds_a_key(&request.body)));
}

#[test]
fn an_index_that_refuses_large_pages_or_overfills_them_is_read_in_smaller_ones() {
    for (window, padding) in [(1_000, 0), (10_000, 6_000)] {
        let mut definition = k_mapped_as(json!({"type": "keyword"}));
        definition["mappings"]["dynamic"] = json!(false);
        definition["settings"]["max_result_window"] = json!(window);
        // The first documents are small, and the size of a page is chosen by those.
        let things = Things::holding(definition, (0..10).map(extra));
        let padded = |n| json!({"k": format!("more-{n}"), "v": n, "pad": "x".repeat(padding)});
        things.search.bulk("things", (10..1_500).map(padded));
        let inlay = things.inlay().set("lookups/0/preload/refresh", "1h");
        inlay.enrich(r#"{"k":"more-1499"}"#).exits(0).prints(&lines([extra(1_499).to_string()]));
        let requests = things.proxy.requests();
        let loads = requests.iter().filter(|request| request.path.contains("?scroll="));
        let sizes = Vec::from_iter(loads.map(|request| parse(&request.body)["size"].take()));
        assert_eq!(sizes, [4_000, 1_000]);
    }
}

#[test]
fn a_refresh_brings_in_new_and_changed_documents() {
    let pipeline = Pipeline::new(1);
    let search = &pipeline.things.search;
    search.put("things", [("changing", json!({"k": key(100), "v": -1}))]);
    let worker = pipeline.inlay().set("lookups/0/preload/refresh", "100ms").start();
    search.put("things", [("changing", json!({"k": key(101), "v": -2}))]);
    wait_for_a_whole_attempt(&pipeline, &worker);
    assert_eq!(values_for(&pipeline, &worker, [100, 101]), [Value::Null, json!(-2)]);
}

#[test]
fn a_refresh_that_fails_keeps_the_old_copy() {
    assert_old_copy_stays(|_| Reply::html(503));
}

#[test]
fn a_refresh_that_lacks_a_shard_keeps_the_old_copy() {
    assert_old_copy_stays(|mut page| {
        page["_shards"] = json!({"total": 2, "successful": 1, "skipped": 0, "failed": 0});
        Reply::json(200, page)
    });
}

#[test]
fn a_refresh_that_ends_early_keeps_the_old_copy() {
    assert_old_copy_stays(|mut page| {
        page["hits"]["hits"] = json!([]);
        Reply::json(200, page)
    });
}

#[test]
fn by_default_a_copy_whose_refreshes_keep_failing_gives_way_to_the_server() {
    let pipeline = Pipeline::new(1);
    let Things { search, proxy } = &pipeline.things;
    let worker = pipeline.inlay().set("lookups/0/preload/refresh", "100ms").start();
    proxy.intercept(
        |request, reply| if request.path.contains("scroll") { Reply::html(503) } else { reply },
    );
    worker.wait_until("an old copy", || worker.log().contains("lookups go to the search cluster"));
    search.bulk("things", [json!({"k": key(100), "v": -1})]);
    assert_eq!(values_for(&pipeline, &worker, [1, 100]), [1, -1]);
}

#[test]
fn a_copy_that_is_outgrown_gives_way_to_the_server_and_is_tried_once_per_refresh() {
    let pipeline = Pipeline::new(1);
    let Things { search, proxy } = &pipeline.things;
    let preload = json!({"refresh": "2s", "max_age": "1h", "max_size": "32KiB"});
    let worker = pipeline.inlay().set("lookups/0/preload", preload).start();
    let (sender, loads) = mpsc::channel();
    proxy.intercept(move |request, reply| {
        if request.path.contains("?scroll=") {
            let _ = sender.send(Instant::now());
        }
        reply
    });
    search.bulk("things", (0..1_000).map(extra).chain([json!({"k": key(100), "v": -1})]));
    worker.wait_until("two tries", || worker.log().matches("does not fit").count() >= 2);
    assert_eq!(values_for(&pipeline, &worker, [1, 100]), [1, -1]);
    let loads = Vec::from_iter(loads.try_iter());
    assert!(loads.windows(2).all(|pair| pair[1] - pair[0] >= Duration::from_secs(2)));
}

#[test]
fn documents_with_long_arrays_in_two_coordinates_answer_as_on_the_server() {
    let mut rng = fastrand::Rng::with_seed(1);
    let mut values =
        || Vec::from_iter((0..rng.choice([0, 1, 3, 12, 30]).unwrap()).map(|_| rng.u8(..40)));
    let documents = Vec::from_iter((0..60).map(|v| json!({"a": values(), "b": values(), "v": v})));
    let things = Things::holding(json!({}), documents);
    let keys = lines((0..400).map(|n| json!({"a": n % 40, "b": n / 10}).to_string()));
    for hits in ["first", "all"] {
        let inlay = || {
            let inlay = things.inlay().set("lookups/0/coordinates", ["/a => a", "/b => b"]);
            inlay.set("lookups/0/sort", "v:desc").set("lookups/0/hits", hits)
        };
        let live = inlay().set("elasticsearch/fold", false).enrich(&keys).exits(0);
        let before = things.proxy.searches().len();
        inlay().set("lookups/0/preload/refresh", "1h").enrich(&keys).exits(0).prints(&live.stdout);
        assert!(things.proxy.searches().len() < before + 10, "keys were left to the server");
    }
}

#[test]
fn pages_that_say_terminated_early_are_whole_if_they_add_up() {
    let pipeline = Pipeline::new(1);
    add_pages(&pipeline.things);
    spoil_later_pages(&pipeline, |mut page| {
        page["terminated_early"] = json!(true);
        Reply::json(200, page)
    });
    let inlay = pipeline.inlay().set("lookups/0/preload/refresh", "1h");
    inlay.enrich(plain(1)).exits(0).prints(&lines([enriched(1)]));
}

#[test]
fn a_load_is_logged_and_counted_and_a_copy_that_is_suddenly_empty_is_warned_of() {
    let pipeline =
        Pipeline::with(Things::holding(k_mapped_as(json!({"type": "keyword"})), []), 1, 1);
    let search = &pipeline.things.search;
    search.put("things", [("only", json!({"k": key(1), "v": 1}))]);
    let worker = pipeline.inlay().set("lookups/0/preload/refresh", "100ms").start();
    assert!(worker.log().contains("preloaded lookup="));
    let requests = || worker.metric("inlay_search_requests_total", &[("result", "ok")]);
    let at_start = requests();
    worker.wait_until("counted refreshes", || requests() > at_start);
    search.delete_document("things", "only");
    worker.wait_until("a warning", || worker.log().contains("the refresh found no documents"));
}

#[test]
fn explain_loads_no_copy() {
    let things = Things::new();
    things
        .inlay()
        .set("lookups/0/preload/max_size", "1KiB")
        .execute(&["explain", &plain(1)], "")
        .exits(0);
    assert!(!things.proxy.requests().iter().any(|request| request.path.contains("scroll")));
}

#[test]
fn a_server_without_a_scroll_api_or_points_in_time_is_refused_at_start() {
    let things = Things::new();
    things.proxy.intercept(|request, reply| {
        let is_paging = request.path.contains("scroll") || request.path.contains("point_in_time");
        if is_paging { Reply::json(404, "") } else { reply }
    });
    things
        .inlay()
        .set("lookups/0/preload/refresh", "1h")
        .enrich("")
        .exits(2)
        .says("no scroll API")
        .says("`cache`");
}

#[test]
fn an_index_that_is_too_large_is_refused_at_start() {
    let things = Things::new();
    let inlay = things.inlay().set("lookups/0/preload/max_size", "1KiB");
    inlay
        .enrich(plain(1))
        .exits(2)
        .says("does not fit")
        .says("needs about 6")
        .says("max_size")
        .prints("");
}

#[test]
fn a_lookup_that_only_the_server_can_decide_is_refused_at_start_with_the_reason() {
    for (field, op, reason) in [
        (json!({"type": "keyword", "doc_values": false}), "literal", "has no doc values"),
        (json!({"type": "text"}), "literal", "is not a keyword"),
        (json!({"type": "keyword"}), "wildcard", "op: wildcard"),
    ] {
        let things = Things::holding(k_mapped_as(field), []);
        let inlay = things.inlay().set("lookups/0/preload/refresh", "1h");
        let inlay =
            inlay.set("lookups/0/coordinates/0", json!({"path": "/k", "field": "k", "op": op}));
        inlay.enrich(plain(1)).exits(2).says("lookups[0].preload").says(reason).prints("");
    }
}

#[test]
fn only_a_normalizer_that_just_lowers_case_is_preloaded_on_opensearch() {
    let search = Search::opensearch();
    for (name, filter, code) in [
        ("plain", json!(["lowercase", "asciifolding"]), 0),
        ("trimming", json!(["lowercase", "trim"]), 2),
        ("lowercase", json!(["uppercase"]), 2),
    ] {
        let mut definition = k_mapped_as(json!({"type": "keyword", "normalizer": name}));
        definition["settings"]["analysis"]["normalizer"][name] =
            json!({"type": "custom", "filter": filter});
        search.create(name, definition);
        search.bulk(name, [json!({"k": "É", "v": 1})]);
        let lookup = json!({"name": "a", "index": search.name(name), "coordinates": "/k => k", "copy": "$.v => /v", "preload": {}});
        let inlay = Inlay::new(json!({"elasticsearch": {"url": search.url}, "lookups": [lookup]}));
        match inlay.enrich(r#"{"k":"E"}"#).exits(code) {
            finished if code == 0 => finished.prints("{\"k\":\"E\",\"v\":1}\n"),
            finished => finished.says("has a normalizer"),
        };
    }
}

#[test]
fn the_worker_is_not_ready_until_the_index_is_loaded() {
    let pipeline = Pipeline::new(1);
    add_pages(&pipeline.things);
    spoil_later_pages(&pipeline, |_| Reply::html(503));
    pipeline.send_numbered(0..KEYS);
    let worker = pipeline.inlay().set("lookups/0/preload/refresh", "1h").spawn(&["run"]);
    worker.wait_until("a second try", || pipeline.things.proxy.spoiled() >= 2);
    assert_eq!(["/healthz", "/readyz"].map(|path| worker.status_of(path)), [200, 503]);
    assert_eq!(pipeline.output_count(), 0);

    pipeline.things.proxy.heal();
    worker.wait_until("readiness", || worker.status_of("/readyz") == 200);
    pipeline.wait_for_outputs(&worker, KEYS);
    pipeline.assert_each_delivered_once(KEYS);
}

fn assert_old_copy_stays(spoil: fn(Value) -> Reply) {
    let pipeline = Pipeline::new(1);
    let Things { search, proxy } = &pipeline.things;
    add_pages(&pipeline.things);
    // On the last page, so a copy made of the first page alone would lack it.
    search.bulk("things", [json!({"k": key(100), "v": -1})]);
    let preload = json!({"refresh": "100ms", "max_age": "1h"});
    let worker = pipeline.inlay().set("lookups/0/preload", preload).start();
    let age = || worker.metric("inlay_preload_age_seconds", &[("lookup", "thing")]);

    spoil_later_pages(&pipeline, spoil);
    worker.wait_until("a failed refresh", || proxy.spoiled() >= 1);
    search.bulk("things", [json!({"k": key(101), "v": -2})]);
    let (age_before, since) = (age(), Instant::now());
    wait_for_a_whole_attempt(&pipeline, &worker);
    assert_eq!(values_for(&pipeline, &worker, [100, 101]), [json!(-1), Value::Null]);
    let stale_age = age_before + since.elapsed().as_secs_f64();
    assert!(age() >= stale_age);
    assert!(worker.log().contains("the preloaded index stays in use"));

    proxy.heal();
    wait_for_a_whole_attempt(&pipeline, &worker);
    assert_eq!(values_for(&pipeline, &worker, [100, 101]), [json!(-1), json!(-2)]);
}

fn extra(n: usize) -> Value {
    json!({"k": format!("more-{n}"), "v": n})
}

fn add_pages(things: &Things) {
    things.search.bulk("things", (0..PAGES_WORTH).map(extra));
}

fn spoil_later_pages(pipeline: &Pipeline, spoil: fn(Value) -> Reply) {
    pipeline.things.proxy.intercept(move |request, reply| {
        let is_later_page = request.method == "POST" && request.path.ends_with("_search/scroll");
        if is_later_page { spoil(parse(&reply.body)) } else { reply }
    });
}

/// Loads run one after another, so once two more have begun, one has run from start to end.
fn wait_for_a_whole_attempt(pipeline: &Pipeline, worker: &Process) {
    let begun = || {
        let requests = pipeline.things.proxy.requests();
        requests.iter().filter(|request| request.path.contains("?scroll=")).count()
    };
    let before = begun();
    worker.wait_until("a refresh", || begun() >= before + 2);
}

fn values_for(pipeline: &Pipeline, worker: &Process, numbers: [usize; 2]) -> Vec<Value> {
    let before = pipeline.output_count();
    pipeline.send(numbers.map(numbered));
    pipeline.wait_for_outputs(worker, before + numbers.len());
    pipeline.outputs()[before..].iter().map(|record| parse(record.text())["v"].take()).collect()
}

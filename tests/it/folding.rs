//! Many keys in one search, and the ceiling on keys per second.

use std::iter;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use crate::fixture::{
    DOCUMENTS, KEYS, Pipeline, Things, enriched, k_mapped_as, key, lines, parse, plain,
};
use crate::support::fault::Fault;
use crate::support::http::Item;
use crate::support::inlay::Inlay;
use crate::support::record::Record;

#[test]
fn many_keys_share_one_item() {
    let things = Things::new();
    assert_enriches_every_key(things.inlay());
    assert_eq!(keys_per_item(&things), [KEYS]);
}

#[test]
fn with_folding_off_each_key_has_its_own_item() {
    let things = Things::new();
    assert_enriches_every_key(things.inlay_unfolded());
    assert_eq!(keys_per_item(&things), [1; KEYS]);
}

#[test]
fn a_key_with_ten_thousand_documents_leaves_the_others_folded() {
    // The crowd comes first, so that it fills the page.
    let crowd = iter::repeat_n(json!({"k": key(0), "v": 0}), 10_000);
    let things = Things::holding(keyword(), crowd.chain(documents().skip(1)));
    assert_enriches_every_key(things.inlay());
    assert_eq!(keys_per_item(&things), [KEYS, KEYS - 1, 1]);
}

#[test]
fn an_item_takes_more_keys_while_they_have_few_documents() {
    let name = |n: usize| format!("key-{n}");
    // Of four batches, the third has keys with four documents each.
    let copies = |n: usize| if n / 1_200 == 2 { 4 } else { 1 };
    let found = |n| json!({"k": name(n), "v": n});
    let things = Things::holding(keyword(), (0..4_800).flat_map(|n| vec![found(n); copies(n)]));
    let pipeline = Pipeline::with(things, 1, 1);
    let worker =
        pipeline.inlay().set("batch/max_records", 1_200).set("batch/linger", "10s").start();
    for batch in [0..1_200, 1_200..2_400, 2_400..3_600, 3_600..4_800] {
        pipeline.send(batch.clone().map(|n| Record::new(json!({"k": name(n)}).to_string())));
        pipeline.wait_for_outputs(&worker, batch.end);
    }
    let outputs = Vec::from_iter(pipeline.outputs().iter().map(|record| parse(record.text())));
    assert_eq!(outputs, Vec::from_iter((0..4_800).map(found)));
    assert_eq!(keys_per_item(&pipeline.things), [600, 600, 1_200, 1_200, 600, 600, 600, 600]);
}

#[test]
fn an_index_with_lowered_limits_is_asked_the_plain_way() {
    for setting in ["max_result_window", "max_terms_count"] {
        let mut definition = keyword();
        definition["settings"][setting] = json!(5);
        let things = Things::holding(definition, documents());
        assert_enriches_every_key(things.inlay());
        assert!(keys_per_item(&things).ends_with(&[1; KEYS]), "{setting}");
    }
}

#[test]
fn a_fault_on_a_folded_item_is_never_a_miss() {
    let things = Things::new();
    for fault in [
        Fault::TooManyRequests,
        Fault::BadRequest,
        Fault::MissingShard,
        Fault::TimedOut,
        Fault::ShortReply,
        Fault::CutOff,
        Fault::Truncated,
        Fault::Html(200),
    ] {
        let (spoiled, items) = (things.proxy.spoiled(), keys_per_item(&things).len());
        things.proxy.inject(fault, &key(2), 1);
        assert_enriches_every_key(things.inlay());
        assert_eq!(things.proxy.spoiled(), spoiled + 1, "{fault:?} did not strike");
        assert_eq!(keys_per_item(&things)[items], KEYS, "{fault:?} struck no folded item");
    }
}

#[test]
fn an_alias_that_moves_to_an_index_with_a_normalizer_gives_no_wrong_answer() {
    let pipeline = Pipeline::new(1);
    let Things { search, proxy } = &pipeline.things;
    search.create("lower", k_mapped_as(json!({"type": "keyword", "normalizer": "lowercase"})));
    search.bulk("lower", [json!({"k": "Abc", "v": 1}), json!({"k": "xyz", "v": 2})]);
    search.add_alias("current", "things");
    let inlay = pipeline.inlay().set("lookups/0/index", search.name("current"));
    let worker = inlay.set("batch/linger", "1h").set("batch/max_records", 4).start();

    search.move_alias("current", "things", "lower");
    // Each hit's doc value is one of the keys, which must not hide that it answers another too.
    let keys = ["ABC", "abc", "xyz", "XYZ"];
    pipeline.send(keys.map(|k| Record::new(json!({"k": k}).to_string())));
    pipeline.wait_for_outputs(&worker, 4);
    let expected = iter::zip(keys, [1, 1, 2, 2]).map(|(k, v)| json!({"k": k, "v": v}).to_string());
    assert_eq!(pipeline.output_lines(), lines(expected));
    assert!(proxy.searches_for("abc").last().unwrap().asks_for("xyz"));
}

#[test]
fn prices_at_a_time_fold_on_their_product_and_fetch_only_those_of_that_time() {
    let fields =
        json!({"k": {"type": "keyword"}, "from": {"type": "long"}, "to": {"type": "long"}});
    let price = |n: usize| json!({"k": key(n % 20), "from": n / 20, "to": n / 20 + 1, "v": n});
    let things =
        Things::holding(json!({"mappings": {"properties": fields}}), (0..1_000).map(price));
    let coordinates = json!(["/k => k", {"path": "/at", "field": "from", "op": "lte"}, {"path": "/at", "field": "to", "op": "gt"}]);
    let order = |n: usize| json!({"k": key(n % 20), "at": n / 20});
    let priced = |n: usize| json!({"k": key(n % 20), "at": n / 20, "v": n}).to_string();
    let inlay = things.inlay().set("lookups/0/coordinates", coordinates).set("batch/linger", "10s");
    inlay
        .enrich(lines((500..560).map(|n| order(n).to_string())))
        .exits(0)
        .prints(&lines((500..560).map(priced)));
    assert_eq!(keys_per_item(&things), [20]);
}

#[test]
fn addresses_fold_however_they_are_spelt() {
    let documents = [json!({"k": "10.0.0.1", "v": 1}), json!({"k": "2001:db8::1", "v": 2})];
    let things = Things::holding(k_mapped_as(json!({"type": "ip"})), documents);
    let keys = ["::ffff:10.0.0.1", "2001:DB8:0::1"];
    let inlay = things.inlay().set("batch/linger", "10s");
    let expected = iter::zip(keys, 1..).map(|(k, v)| json!({"k": k, "v": v}).to_string());
    inlay
        .enrich(lines(keys.map(|k| json!({"k": k}).to_string())))
        .exits(0)
        .prints(&lines(expected));
    assert!(things.proxy.searches_for("10.0.0.1")[0].asks_for("2001:db8::1"));
}

#[test]
fn source_fields_fetches_only_those_fields_in_every_mode() {
    let wide = (0..DOCUMENTS).map(|n| json!({"k": key(n), "v": n, "wide": "ballast"}));
    let things = Things::holding(keyword(), wide);
    let was_fetched = Arc::new(AtomicBool::new(false));
    let noted = was_fetched.clone();
    things.proxy.intercept(move |_, reply| {
        noted.fetch_or(reply.body.contains("ballast"), SeqCst);
        reply
    });
    let preloading = things.inlay().set("lookups/0/preload/refresh", "1h");
    // The key is left out, so folding cannot lean on `_source`.
    for inlay in [things.inlay(), things.inlay_unfolded(), preloading] {
        assert_enriches_every_key(inlay.set("lookups/0/source_fields", "v"));
    }
    assert!(!was_fetched.load(SeqCst));
    assert_enriches_every_key(things.inlay());
    assert!(was_fetched.load(SeqCst));
}

#[test]
fn max_lookups_per_second_spreads_the_keys_folded_or_not() {
    for fold in [true, false] {
        let things = Things::new();
        let inlay = things.inlay().set("elasticsearch/max_lookups_per_second", 100);
        let started = Instant::now();
        assert_enriches_every_key(inlay.set("elasticsearch/fold", fold));
        // 125 keys, less a first burst of a tenth of a second's worth.
        assert!(started.elapsed() >= Duration::from_millis(1_100), "{:?}", started.elapsed());
        for request in things.proxy.requests() {
            assert!(request.items().iter().map(keys_in).sum::<usize>() <= 10);
        }
        assert_eq!(keys_per_item(&things).iter().sum::<usize>(), KEYS);
    }
}

fn keyword() -> Value {
    k_mapped_as(json!({"type": "keyword"}))
}

fn documents() -> impl Iterator<Item = Value> {
    (0..DOCUMENTS).map(|n| json!({"k": key(n), "v": n}))
}

/// In one batch, so that searches can be counted.
fn assert_enriches_every_key(inlay: Inlay) {
    inlay
        .set("batch/linger", "10s")
        .enrich(lines((0..KEYS).map(plain)))
        .exits(0)
        .prints(&lines((0..KEYS).map(enriched)))
        .counts("thing", [DOCUMENTS, KEYS - DOCUMENTS, 0, 0, 0]);
}

fn keys_in(item: &Item) -> usize {
    item.body.matches("\"key-").count()
}

/// Leaves out the probes, which hold no key.
fn keys_per_item(things: &Things) -> Vec<usize> {
    things.proxy.searches().iter().map(keys_in).filter(|keys| *keys > 0).collect()
}

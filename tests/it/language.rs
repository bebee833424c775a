//! What a case file cannot show: indices that change, the requests sent, and very large records.

use serde_json::{Value, json};

use crate::fixture::{DOCUMENTS, KEYS, Pipeline, Things, k_mapped_as, key, lines, numbered, parse};
use crate::support::inlay::Inlay;

#[test]
fn an_index_that_appears_later_is_used_under_allow_unmapped() {
    let pipeline = Pipeline::new(1);
    let search = &pipeline.things.search;
    let inlay = pipeline.inlay().set("lookups/0/index", search.name("later"));
    inlay.enrich("").exits(2).says("allow_unmapped");

    let worker = inlay.set("lookups/0/allow_unmapped", true).set("lookups/0/outcome", "/o").start();
    let next_result = || {
        let count = pipeline.output_count();
        pipeline.send([numbered(1)]);
        pipeline.wait_for_outputs(&worker, count + 1);
        parse(pipeline.outputs()[count].text())
    };
    assert_eq!(next_result()["o"], "miss");

    search.create("later", k_mapped_as(json!({"type": "keyword"})));
    search.bulk("later", [json!({"k": key(1), "v": "found"})]);
    worker.wait_until("a hit", || next_result()["v"] == "found");
}

#[test]
fn independent_lookups_share_a_request() {
    let things = chain();
    with_second(&things, json!({"coordinates": "/other => k"}))
        .enrich(r#"{"k":"first","other":"second"}"#)
        .exits(0)
        .prints(&lines([r#"{"k":"first","other":"second","v":"second","w":"end"}"#]));
    assert_eq!(keys_by_request(&things), [vec!["first", "second"]]);
}

#[test]
fn a_lookup_that_reads_what_another_writes_is_asked_after_it() {
    for second in [
        json!({"coordinates": "/v => k"}),
        json!({"coordinates": "coalesce(/v, /k) => k"}),
        json!({"coordinates": "/*[. = 'second'] => k"}),
        json!({"coordinates": "concat('sec', 'ond') => k", "when": "not(isEmpty(/v))"}),
    ] {
        let things = chain();
        with_second(&things, second.clone())
            .enrich(r#"{"k":"first"}"#)
            .exits(0)
            .prints(&lines([r#"{"k":"first","v":"second","w":"end"}"#]));
        assert_eq!(keys_by_request(&things), [["first"], ["second"]], "{second}");
    }
}

#[test]
fn each_of_a_hundred_thousand_elements_gets_its_own_answer() {
    let record = |element: fn(usize) -> Value| {
        json!({"live": true, "items": (0..100_000).map(element).collect::<Value>()}).to_string()
    };
    let things = Things::new();
    let finished = things
        .inlay()
        .set("lookups/0/each", "/items[*]")
        .set("lookups/0/when", json!(["../live = true", "count(/items[*]) > 1"]))
        .set("lookups/0/coordinates", "./k => k")
        .set("lookups/0/copy", "$.v => ./v")
        .set("lookups/0/on_error", "keep")
        .enrich(record(|n| json!({"k": key(n)})))
        .exits(0);
    let expected = record(|n| match n % KEYS {
        v @ ..DOCUMENTS => json!({"k": key(n), "v": v}),
        _ => json!({"k": key(n)}),
    });
    // `assert_eq` would print megabytes.
    assert!(finished.stdout.trim_end() == expected, "the elements are wrongly enriched");
}

/// The first document's value is the key of the second.
fn chain() -> Things {
    let documents = [json!({"k": "first", "v": "second"}), json!({"k": "second", "v": "end"})];
    Things::holding(k_mapped_as(json!({"type": "keyword"})), documents)
}

fn with_second(things: &Things, mut second: Value) -> Inlay {
    second["name"] = json!("second");
    second["index"] = json!(things.search.name("things"));
    second["copy"] = json!("$.v => /w");
    let first = json!({"name": "first", "index": second["index"], "coordinates": "/k => k", "copy": "$.v => /v"});
    things.inlay().set("lookups", json!([first, second]))
}

/// Leaves out the requests sent at start, which ask for neither key.
fn keys_by_request(things: &Things) -> Vec<Vec<&'static str>> {
    let requests = things.proxy.requests().into_iter().map(|request| {
        let is_asked = |key: &&str| request.items().iter().any(|item| item.asks_for(key));
        ["first", "second"].into_iter().filter(is_asked).collect::<Vec<_>>()
    });
    requests.filter(|keys| !keys.is_empty()).collect()
}

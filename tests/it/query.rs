//! What is sent to the search server.

use serde_json::json;

use crate::fixture::{KEYS, Things, enriched, key, lines, parse, plain};

#[test]
fn a_lookup_is_a_bool_must_match_item_of_a_multi_search() {
    let things = Things::holding(json!({}), [json!({"user": {"contact": {"name": "Jane Doe"}}})]);
    let inlay =
        things.inlay_unfolded().set("lookups/0/coordinates", "/user/name => user.contact.name");
    inlay.enrich(r#"{"user":{"name":"Jane Doe"}}"#).exits(0);

    let [item] = things.proxy.searches_for("Jane Doe").try_into().unwrap();
    let index = things.search.name("things");
    assert_eq!(
        item.header,
        format!(
            r#"{{"index":"{index}","allow_no_indices":false,"allow_partial_search_results":false}}"#
        )
    );
    assert_eq!(
        item.body,
        r#"{"size":1,"track_total_hits":false,"query":{"bool":{"must":[{"match":{"user.contact.name.keyword":{"query":"Jane Doe"}}}]}}}"#
    );
}

#[test]
fn each_coordinate_is_a_clause_and_every_scalar_is_sent_as_a_string() {
    let things = Things::holding(json!({}), [json!({"id": 42, "live": true})]);
    let inlay =
        things.inlay_unfolded().set("lookups/0/coordinates", ["/id => id", "/live => live"]);
    inlay.enrich(r#"{"id":42,"live":true}"#).exits(0).counts("thing", [1, 0, 0, 0, 0]);

    let [item] = things.proxy.searches_for("42").try_into().unwrap();
    assert_eq!(
        parse(&item.body)["query"]["bool"]["must"],
        json!([{"match": {"id": {"query": "42"}}}, {"match": {"live": {"query": "true"}}}])
    );
}

#[test]
fn a_key_that_recurs_in_a_batch_is_asked_once() {
    let things = Things::new();
    let numbers = [1, 110, 1 + KEYS, 110 + KEYS, 1];
    things
        .inlay_unfolded()
        .enrich(lines(numbers.map(plain)))
        .exits(0)
        .prints(&lines(numbers.map(enriched)));

    assert_eq!(things.proxy.searches_for(&key(1)).len(), 1);
    assert_eq!(things.proxy.searches_for(&key(110)).len(), 1);
}

#[test]
fn a_record_without_a_key_causes_no_search() {
    let things = Things::new();
    let searches = || things.proxy.requests().iter().flat_map(|request| request.items()).count();
    things.inlay().enrich("").exits(0);
    let probes = searches();

    things.inlay().enrich(lines(["{}", r#"{"k":null}"#])).exits(0).counts("thing", [0, 0, 2, 0, 0]);
    assert_eq!(searches(), 2 * probes);
}

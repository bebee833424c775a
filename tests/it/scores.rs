//! What `explain`, `check` and `test` say of scores and vectors.

use serde_json::{Value, json};

use crate::fixture::Things;
use crate::support::inlay::Inlay;

fn scored_by_city() -> Value {
    let scoring = |field: &str, boost| {
        let term = json!({"term": {format!("{field}.keyword"): {"$path": format!("/{field}")}}});
        json!({"constant_score": {"filter": term, "boost": boost}})
    };
    json!({"bool": {"should": [scoring("name", 1.5), scoring("city", 2.0)]}})
}

#[test]
fn explain_shows_each_score_and_the_documents_that_fall_below_the_least() {
    let things = Things::holding(json!({}), []);
    let firms = ["York", "Leeds"].map(|city| (city, json!({"name": "a", "city": city})));
    things.search.put("things", firms);
    let index = things.search.name("things");
    let lookup = json!({"name": "firm", "index": index, "query": scored_by_city(), "min_score": 3, "hits": 5});
    let inlay = things.inlay().set("lookups/0", lookup);
    let explain = |record| inlay.execute(&["explain", record], "").exits(0).stdout.clone();
    let too_low = |id| {
        format!("why      _id \"{id}\" in \"{index}\" scores 1.5, which is below `min_score: 3`\n")
    };

    let story = explain(r#"{"name":"a","city":"York"}"#);
    assert!(
        story.contains(&format!("hit      _id \"York\" in \"{index}\", score 3.5\n")),
        "{story}"
    );
    assert!(story.contains(&too_low("Leeds")) && !story.contains(&too_low("York")), "{story}");

    let story = explain(r#"{"name":"a","city":"Hull"}"#);
    assert!(story.contains(&too_low("York")) && story.contains("outcome  miss"), "{story}");

    let story = explain(r#"{"name":"b","city":"Hull"}"#);
    assert!(story.contains("why      no document matches `query`"), "{story}");
}

#[test]
fn test_applies_the_least_score_and_knows_a_vector_of_the_wrong_length() {
    let query = json!({"knn": {"field": "v", "query_vector": {"$path": "/v"}}});
    let lookup = json!({"name": "near", "index": "things", "query": query, "min_score": 0.7, "hits": 3, "copy": "_id => /ids"});
    let tests = "
indices: {things: {mappings: {properties: {v: {type: dense_vector, dims: 2}}}}}
tests:
  - {name: scores, in: {v: [1, 0]}, hits: {near: [{_score: 0.9}, {_score: 0.7}, {_score: 0.69}]}, out: {v: [1, 0], ids: ['1', '2']}}
  - {name: too low, in: {v: [1, 0]}, hits: {near: [{_score: 0.1}]}, out: {v: [1, 0]}}
  - {name: length, in: {v: [1, 0, 0]}, rejected: bad_key}
  - {name: no key, in: {}, out: {}}
  - {name: nearest, in: {v: [1, 0]}, out: {v: [1, 0]}}
";
    let inlay = Inlay::new(json!({"lookups": [lookup]})).file("tests.yaml", tests);
    let report = inlay.execute(&["test", "tests.yaml"], "").stdout.clone();
    assert!(report.ends_with("4 passed, 1 failed.\n"), "{report}");
    assert!(report.contains("only the search cluster can decide a `query`"), "{report}");
}

//! How the index's mapping shapes a lookup.

use serde_json::json;

use crate::fixture::{Pipeline, Things, enriched, k_mapped_as, key, lines, plain};

#[test]
fn a_remapped_field_is_followed() {
    let pipeline = Pipeline::new(1);
    let Things { search, proxy } = &pipeline.things;
    search.add_alias("current", "things");
    // Mapped dynamically, `k` is text with a keyword sub-field.
    search.create("remapped", json!({}));
    search.bulk("remapped", [json!({"k": key(1), "v": 1})]);
    let worker = pipeline.inlay().set("lookups/0/index", search.name("current")).start();

    search.move_alias("current", "things", "remapped");
    let mut sent = 0;
    worker.wait_until("a search on the sub-field", || {
        pipeline.send_numbered(1..2);
        sent += 1;
        proxy.searches_for(&key(1)).iter().any(|item| item.body.contains("k.keyword"))
    });

    // Asked the old way, the second key would match on the word that it shares with the first.
    pipeline.send_numbered(1..3);
    pipeline.wait_for_outputs(&worker, sent + 2);
    assert!(pipeline.output_lines().ends_with(&lines([enriched(1), plain(2)])));
}

#[test]
fn a_key_longer_than_ignore_above_is_an_error_and_not_a_miss() {
    let things = Things::holding(
        k_mapped_as(json!({"type": "keyword", "ignore_above": 5})),
        [json!({"k": "ééééé", "v": 1}), json!({"k": "sixsix", "v": 2})],
    );
    // The limit counts characters, not bytes.
    things
        .inlay()
        .enrich(lines([r#"{"k":"ééééé"}"#, r#"{"k":"sixsix"}"#]))
        .exits(3)
        .prints(&lines([r#"{"k":"ééééé","v":1}"#]))
        .says("bad_key")
        .counts("thing", [1, 0, 0, 0, 1]);
}

#[test]
fn a_key_that_the_field_refuses_fails_alone() {
    let things = Things::holding(k_mapped_as(json!({"type": "long"})), [json!({"k": 7, "v": 1})]);
    let keys = [r#""banana""#, "7", r#""""#, "true", "1e30", "8"];
    things
        .inlay()
        .enrich(lines(keys.map(|key| format!(r#"{{"k":{key}}}"#))))
        .exits(3)
        .prints(&lines([r#"{"k":7,"v":1}"#, r#"{"k":8}"#]))
        .counts("thing", [1, 1, 0, 0, 4]);
}

#[test]
fn explain_tells_of_documents_that_only_have_the_keys_words() {
    let things =
        Things::holding(k_mapped_as(json!({"type": "text"})), [json!({"k": "AB-200-XL", "v": 1})]);
    let finished = things.inlay().execute(&["explain"], r#"{"k":"AB-200"}"#).exits(0);
    assert!(finished.stdout.contains("none has it as a whole value"), "{}", finished.stdout);
    assert!(!finished.stdout.contains("AB-200-XL"), "{}", finished.stdout);
}

#[test]
fn a_list_that_is_refused_whole_says_why_in_words() {
    for (mapping, reason) in [
        (json!({"type": "ip"}), "holds only IP addresses"),
        (json!({"type": "date", "format": "dd.MM.yyyy"}), "cannot be read as that type"),
    ] {
        let things = Things::holding(k_mapped_as(mapping), [json!({"v": 1})]);
        let any = json!([{"path": "/k", "field": "k", "op": "any"}]);
        let finished =
            things.inlay().set("lookups/0/coordinates", any).enrich(r#"{"k":["-","?"]}"#);
        finished.exits(3).says(reason).never_says("exception");
    }
}

#[test]
fn an_index_without_source_is_refused_for_a_lookup_that_copies_but_not_one_that_routes() {
    let things = Things::holding(
        json!({"mappings": {"_source": {"enabled": false}}}),
        [json!({"k": key(1), "v": 1})],
    );
    things.inlay().enrich(plain(1)).exits(2).says("_source").prints("");

    let routing = things.inlay().set("lookups/0/copy", json!([])).set("lookups/0/on_miss", "drop");
    routing.enrich(lines([plain(1), plain(2)])).exits(0).prints(&lines([plain(1)]));
}

#[test]
fn an_index_wide_ignore_above_counts_too() {
    let things = Things::new();
    // Only newer Elasticsearch has the setting, so the proxy reports it for any server.
    let settings =
        json!({things.search.name("things"): {"settings": {"index.mapping.ignore_above": "5"}}});
    things.proxy.intercept(move |request, mut reply| {
        if request.path.contains("_settings") {
            reply.body = settings.to_string();
        }
        reply
    });
    things.inlay().enrich(lines([plain(1), plain(11)])).exits(3).prints(&lines([enriched(1)]));
}

#[test]
fn a_misspelt_field_in_a_filter_is_warned_of() {
    let filter =
        json!({"bool": {"must_not": [{"range": {"v": {"lt": 0}}}, {"term": {"retired": true}}]}});
    let finished = Things::new().inlay().set("lookups/0/filter", filter).enrich("");
    finished.exits(0).says("no field `retired`").never_says("no field `v`");
}

//! An index or a shard for each tenant.

use serde_json::{Value, json};

use crate::fixture::{Things, k_mapped_as, lines, parse};

#[test]
fn three_thousand_keys_over_twenty_indices_take_tens_of_searches_each_of_one_index() {
    let things = Things::new();
    let search = &things.search;
    // The last two tenants have no index.
    for tenant in 0..20 {
        let k = if tenant % 2 == 0 { json!({"type": "keyword"}) } else { json!({"type": "long"}) };
        search.create(&format!("tenant-{tenant}"), k_mapped_as(k));
        search.bulk(
            &format!("tenant-{tenant}"),
            (0..100).map(|k| json!({"k": k, "v": tenant * 1000 + k})),
        );
    }
    let keys = || (0..3_300).map(|n| (n % 22, n / 22));
    let input = lines(keys().map(|(tenant, k)| json!({"t": tenant, "k": k}).to_string()));
    let expected = lines(keys().map(|(tenant, k)| match (tenant, k) {
        (..20, ..100) => json!({"t": tenant, "k": k, "v": tenant * 1000 + k}).to_string(),
        _ => json!({"t": tenant, "k": k}).to_string(),
    }));
    let inlay = || {
        let coordinates =
            json!([format!("concat('{}', /t) => _index", search.name("tenant-")), "/k => k"]);
        things
            .inlay()
            .set("lookups/0/index", search.name("tenant-*"))
            .set("lookups/0/coordinates", coordinates)
            .set("batch/linger", "10s")
    };

    inlay().enrich(&input).exits(0).prints(&expected);
    let searches = things.proxy.searches();
    println!("{} searches", searches.len());
    assert!(searches.len() < 100, "{} searches", searches.len());
    let of_one_index =
        searches.iter().filter(|item| parse(&item.header)["index"] == search.name("tenant-7"));
    assert!(of_one_index.count() > 0);
    inlay().set("lookups/0/preload", json!({})).enrich(&input).exits(0).prints(&expected);
    inlay().set("elasticsearch/fold", false).enrich(&input).exits(0).prints(&expected);
}

#[test]
fn a_filtered_alias_keeps_its_filter_when_a_record_names_the_index_behind_it() {
    let things = Things::new();
    let search = &things.search;
    search.create(
        "all",
        json!({"aliases": {search.name("visible"): {"filter": {"term": {"v": 1}}}}}),
    );
    search.bulk("all", [json!({"k": "open", "v": 1}), json!({"k": "secret", "v": 2})]);
    let coordinates = json!([format!("'{}' => _index", search.name("all")), "/k => k"]);
    let inlay = things
        .inlay()
        .set("lookups/0/index", search.name("visible"))
        .set("lookups/0/coordinates", coordinates);
    inlay
        .enrich(lines([r#"{"k":"open"}"#, r#"{"k":"secret"}"#]))
        .exits(0)
        .prints(&lines([r#"{"k":"open","v":1}"#, r#"{"k":"secret"}"#]));
}

#[test]
fn with_routing_each_search_asks_one_shard() {
    let mut definition = k_mapped_as(json!({"type": "keyword"}));
    definition["settings"] = json!({"number_of_shards": 5});
    let things = Things::holding(definition, [json!({"k": "unrouted", "v": 0})]);
    let pairs = || (0..40).map(|n| (format!("t{}", n % 4), format!("key-{n}"), n));
    let documents =
        pairs().map(|(tenant, k, v)| (format!("{k}?routing={tenant}"), json!({"k": k, "v": v})));
    things.search.put("things", documents);
    let shards_asked = std::sync::Arc::new(parking_lot::Mutex::new(Vec::new()));
    let noted = shards_asked.clone();
    things.proxy.intercept(move |request, reply| {
        for (position, item) in request.items().iter().enumerate() {
            if item.body.contains("key-") {
                noted
                    .lock()
                    .push(parse(&reply.body)["responses"][position]["_shards"]["total"].clone());
            }
        }
        reply
    });

    let input = lines(pairs().map(|(tenant, k, _)| json!({"t": tenant, "k": k}).to_string()));
    let expected =
        lines(pairs().map(|(tenant, k, v)| json!({"t": tenant, "k": k, "v": v}).to_string()));
    let inlay = things.inlay().set("lookups/0/routing", "/t").set("batch/linger", "10s");
    inlay.enrich(&input).exits(0).prints(&expected);
    assert_eq!(*shards_asked.lock(), vec![Value::from(1); 4]);
    inlay.set("elasticsearch/fold", false).enrich(&input).exits(0).prints(&expected);
}

#[test]
fn with_routing_a_tenant_never_gets_the_document_of_another_on_its_shard() {
    let things =
        Things::holding(k_mapped_as(json!({"type": "keyword"})), [json!({"k": "all", "v": 0})]);
    let documents = [("a", "x", 1), ("b", "x", 2), ("b", "y", 3), ("12345678", "x", 4)];
    things.search.put(
        "things",
        documents.map(|(tenant, k, v)| (format!("{v}?routing={tenant}"), json!({"k": k, "v": v}))),
    );
    let records = [
        (r#""t":"a","k":"x""#, r#","v":1"#),
        (r#""t":"a","k":"y""#, ""),
        (r#""t":"a","k":"all""#, r#","v":0"#),
        (r#""t":"b","k":"x""#, r#","v":2"#),
        (r#""t":1.2345678E7,"k":"x""#, r#","v":4"#),
    ];
    let input = lines(records.map(|(key, _)| format!("{{{key}}}")));
    let expected = lines(records.map(|(key, gain)| format!("{{{key}{gain}}}")));
    for fold in [true, false] {
        let inlay = things.inlay().set("lookups/0/routing", "/t").set("elasticsearch/fold", fold);
        inlay.set("batch/linger", "10s").enrich(&input).exits(0).prints(&expected);
    }
}

//! `_count` and `aggregations`: what is asked, what is refused, and what each format and tool makes of them.
//!
//! The case files have the results for JSON records, and `differential` compares the fold.

use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use serde_json::{Value, json};

use crate::fixture::{Things, lines, parse};
use crate::framed::{Framed, subject};
use crate::support::fault::Fault;
use crate::support::http::{self, Reply};
use crate::support::inlay::Inlay;
use crate::support::registry::framed;

const KEYS: usize = 30;

/// The key `key-n` has n documents, whose `v` runs from 1 to n.
fn things() -> Things {
    let properties =
        json!({"k": {"type": "keyword"}, "v": {"type": "long"}, "at": {"type": "date"}});
    let document = |n, v: usize| json!({"k": format!("key-{n}"), "v": v, "at": 86_400_000 * v});
    let documents = (0..KEYS).flat_map(|n| (1..=n).map(move |v| document(n, v)));
    Things::holding(json!({"mappings": {"properties": properties}}), documents)
}

fn totalling(inlay: Inlay) -> Inlay {
    inlay
        .set("lookups/0/aggregations", json!({"total": {"sum": {"field": "v"}}}))
        .set("lookups/0/copy", json!(["_count => /count", "_aggregations.total.value => /total"]))
        .set("batch/linger", "10s")
}

#[track_caller]
fn assert_totals_every_key(inlay: &Inlay) {
    let totalled =
        |n: usize| json!({"k": format!("key-{n}"), "count": n, "total": (n * (n + 1) / 2) as f64});
    inlay
        .enrich(lines((0..KEYS).map(|n| json!({"k": format!("key-{n}")}).to_string())))
        .exits(0)
        .prints(&lines((0..KEYS).map(|n| totalled(n).to_string())))
        .counts("thing", [KEYS - 1, 1, 0, 0, 0]);
}

#[test]
fn many_keys_share_one_search_that_fetches_no_document() {
    for (fold, searches) in [(true, 1), (false, KEYS)] {
        let things = things();
        assert_totals_every_key(&totalling(things.inlay()).set("elasticsearch/fold", fold));
        let mut asked = things.proxy.searches();
        asked.retain(|search| search.body.contains("key-"));
        assert_eq!(asked.len(), searches);
        assert!(asked.iter().all(|search| parse(&search.body)["size"] == 0));
    }
}

#[test]
fn a_cache_keeps_the_results_of_hits_and_misses() {
    let things = things();
    let inlay = totalling(things.inlay()).set("lookups/0/cache/ttl", "1h");
    let outputs =
        [r#"{"k":"key-0","count":0,"total":0.0}"#, r#"{"k":"key-2","count":2,"total":3.0}"#];
    inlay
        .set("batch/max_records", 1)
        .enrich(lines([r#"{"k":"key-0"}"#, r#"{"k":"key-2"}"#].repeat(3)))
        .exits(0)
        .prints(&lines(outputs.repeat(3)));
    assert_eq!(["key-0", "key-2"].map(|key| things.proxy.searches_for(key).len()), [1, 1]);
}

#[test]
fn a_result_that_is_not_whole_is_asked_for_again() {
    let things = things();
    let halves: [fn(&mut Value); 4] = [
        |item| item["timed_out"] = json!(true),
        |item| item["_shards"] = json!({"total": 2, "successful": 1, "skipped": 0, "failed": 1}),
        |item| item["hits"]["total"] = json!({"value": 1, "relation": "gte"}),
        |item| item["aggregations"] = json!({}),
    ];
    for (spoil, fold) in halves.into_iter().flat_map(|spoil| [(spoil, true), (spoil, false)]) {
        let (spoiled, has_struck) = (things.proxy.spoiled(), AtomicBool::new(false));
        things.proxy.intercept(move |request, reply| {
            let position = request.items().iter().position(|item| item.asks_for("key-7"));
            let Some(position) = position.filter(|_| !has_struck.swap(true, SeqCst)) else {
                return reply;
            };
            // The figures are wrong too, so that using them would show.
            let mut body = parse(&reply.body.replace("28.0", "1.0"));
            spoil(&mut body["responses"][position]);
            Reply::json(200, body)
        });
        assert_totals_every_key(&totalling(things.inlay()).set("elasticsearch/fold", fold));
        assert_eq!(things.proxy.spoiled(), spoiled + 1);
    }
    things.proxy.inject(Fault::TooManyRequests, "key-7", 2);
    assert_totals_every_key(&totalling(things.inlay()));
}

#[test]
fn documents_of_an_index_that_was_there_only_during_the_search_are_not_counted() {
    for fold in [true, false] {
        let Things { search, proxy } = things();
        search.create("other", json!({}));
        search.bulk("other", [json!({"v": 1_000})]);
        search.add_alias("current", "things");
        let inlay = Inlay::new(json!({
            "elasticsearch": {"url": proxy.url(), "fold": fold},
            "lookups": [{"name": "thing", "index": search.name("current"), "coordinates": "/k => k"}],
        }));
        // The proxy plays an alias that gains an index and loses it again between two readings.
        let (url, has_struck) = (search.url.clone(), AtomicBool::new(false));
        let (alias, both) = (search.name("current"), search.name("things,other"));
        proxy.intercept(move |request, reply| {
            if !request.body.contains("key-7") || has_struck.swap(true, SeqCst) {
                return reply;
            }
            let widened = http::client()
                .post(format!("{url}{}", request.path))
                .header("content-type", "application/x-ndjson")
                .body(request.body.replace(&alias, &both));
            Reply::json(200, widened.send().unwrap().text().unwrap())
        });
        assert_totals_every_key(&totalling(inlay));
        assert_eq!(proxy.spoiled(), 1);
    }
}

#[test]
fn preload_is_refused_with_the_reason() {
    let things = things();
    totalling(things.inlay())
        .set("lookups/0/preload", json!({}))
        .enrich("")
        .exits(2)
        .says("only the search cluster counts and aggregates; use `cache` instead");
}

#[test]
fn check_names_each_field_that_cannot_be_aggregated() {
    let keyword = json!({"type": "keyword"});
    let properties = json!({
        "k": keyword, "total": {"type": "long"}, "shop": keyword, "bare": {"type": "text"},
        "note": {"type": "text", "fields": {"raw": keyword}}, "stored": {"type": "long", "doc_values": false},
        "firm": {"properties": {"size": {"type": "long"}}}, "exact": {"type": "date_nanos"},
        "lines": {"type": "nested", "properties": {"quantity": {"type": "long"}}},
    });
    let things = Things::holding(json!({"mappings": {"properties": properties}}), []);
    let of = |kind: &str, field: &str| json!({kind: {"field": field}});
    let in_lines = json!({"nested": {"path": "lines"}, "aggs": {"b": of("sum", "total")}});
    let mistakes = [
        (of("sum", "totl"), "has no field `totl`; did you mean `total`?"),
        (of("sum", "shop"), "it has the type keyword, and `sum` needs numbers or dates"),
        (of("terms", "note"), "it is text; name `note.raw`"),
        (of("value_count", "bare"), "it is text; give it a keyword sub-field"),
        (of("max", "stored"), "it has `doc_values: false`"),
        (of("missing", "firm"), "it is an object"),
        (of("max", "exact"), "would cut its nanoseconds off"),
        (of("sum", "lines.quantity"), "put this under the `aggs` of `nested: {path: lines}`"),
        (in_lines, "it is outside the nested object"),
        (json!({"nested": {"path": "firm"}}), "`firm` has the type object, and is not nested"),
    ];
    let named = mistakes.iter().enumerate().map(|(n, (body, _))| (format!("a{n}"), body.clone()));
    let inlay = things.inlay().set("lookups/0/copy", "_aggregations => /all");
    let inlay = inlay.set("lookups/0/aggregations", named.collect::<Value>());
    let finished = inlay.execute(&["check"], "").exits(2);
    for (n, (_, message)) in mistakes.iter().enumerate() {
        let key = format!("lookups[0].aggregations.a{n}");
        let is_told = |line: &str| line.contains(&key) && line.contains(message);
        assert!(finished.stderr.lines().any(is_told), "{key} lacks {message:?}");
    }

    inlay
        .set("lookups/0/aggregations", json!({"a": {"sum": {"field": "total", "misssing": 0}}}))
        .execute(&["check"], "")
        .exits(2)
        .says("misssing")
        .says("check `aggregations`");
}

#[test]
fn mistakes_that_need_no_server_are_named_with_their_fix() {
    let sum = json!({"sum": {"field": "v"}});
    let of = |kind: &str| json!({"a": {kind: {"field": "v"}}});
    let sampled = json!({"a": {"filter": {"match_all": {}}, "aggs": {"b": {"sampler": {}}}}});
    for (aggregations, message) in [
        (Value::Null, "`_aggregations.a.value` has nothing to read"),
        (json!({"ab": sum}), "names none of the `aggregations`; did you mean `ab`?"),
        (json!({"a": {"field": "v"}}), "aggregations.a: is not one aggregation"),
        (json!({"a": {"sum": {"field": "v"}, "max": {"field": "v"}}}), "is not one aggregation"),
        (json!({"a": sum, "inlay_keys": sum}), "names that begin with `inlay_` are taken"),
        (json!({"a": {"global": {}}}), "`global` reads every document"),
        (
            json!({"a": {"filter": {"term": {"v": {"$path": "/v"}}}}}),
            "cannot be used there in `aggregations`",
        ),
        (of("summ"), "did you mean `sum`?"),
        (of("cardinality"), "`cardinality` is an estimate"),
        (of("percentiles"), "set `allow_approximate: true`"),
        (of("rare_terms"), "`rare_terms` is not known to give an exact and whole result"),
        (sampled, "aggregations.a.aggs.b: `sampler` is not known"),
    ] {
        let lookup = json!({"name": "a", "index": "i", "coordinates": "/k => k",
            "aggregations": aggregations, "copy": "_aggregations.a.value => /a"});
        Inlay::new(json!({"elasticsearch": {"url": "http://127.0.0.1:1"}, "lookups": [lookup]}))
            .execute(&["check", "--offline"], "")
            .exits(2)
            .says(message);
    }
}

#[test]
fn explain_shows_the_count_and_each_result() {
    let things = things();
    let explain = |key: &str| {
        let finished =
            totalling(things.inlay()).execute(&["explain", &json!({"k": key}).to_string()], "");
        let story = finished.exits(0).stdout.clone();
        story[story.find("  count").unwrap()..story.find("\nroute").unwrap()].to_owned()
    };
    let hit = r#"  count    3
  result   total: {"value":6.0}
  write    /count = 3
  write    /total = 6.0
  outcome  hit
"#;
    let miss = r#"  count    0
  result   total: {"value":0.0}
  why      /k finds nothing by itself in `k` (keyword)
  write    /count = 0
  write    /total = 0.0
  outcome  miss
"#;
    assert_eq!([explain("key-3"), explain("key-0")], [hit, miss]);
}

#[test]
fn a_test_gives_what_only_a_server_can_count_or_work_out() {
    let file = r#"
indices:
  things: {documents: [{k: a, v: 0.5}, {k: a, v: 0.25}]}
tests:
  - {name: fractions, in: {k: a}, out: {}}
  - {name: results, in: {k: a}, aggregations: {thing: {total: {value: 0.75}}}, out: {k: a, count: 2, total: 0.75}}
  - {name: none, in: {k: a}, counts: {thing: 0}, out: {k: a, count: 0, total: 0}}
  - {name: both, in: {k: b}, counts: {thing: 12000}, aggregations: {thing: {total: {value: 1}}}, out: {k: b, count: 12000, total: 1}}
"#;
    let run = |filter: Value, file: &str| {
        let lookup =
            json!({"name": "thing", "index": "things", "coordinates": "/k => k", "filter": filter});
        let inlay = Inlay::new(
            json!({"elasticsearch": {"url": "http://127.0.0.1:1"}, "lookups": [lookup]}),
        );
        totalling(inlay).file("t.yaml", file).execute(&["test", "t.yaml"], "")
    };
    for (filter, advice, summary) in [
        (json!([]), "add `aggregations: {thing: {total: …}}`", "3 passed, 1 failed."),
        (json!({"exists": {"field": "v"}}), "add `counts: {thing: …}`", "2 passed, 2 failed."),
    ] {
        let finished = run(filter, file).exits(1);
        assert!(
            finished.stdout.contains(advice) && finished.stdout.contains(summary),
            "{}",
            finished.stdout
        );
    }
    run(json!([]), &file.replace("12000}", "many}")).exits(2).says("a count is a whole number");
    run(json!([]), &file.replace("{total: {value: 1}}", "{totl: {}}"))
        .exits(2)
        .says("did you mean `total`?");
}

/// The copies' targets lie below `parent`. Several `hits` must not make arrays of them.
fn with_every_type(inlay: Inlay, parent: &str) -> Inlay {
    let aggregations = json!({
        "total": {"sum": {"field": "v"}},
        "values": {"value_count": {"field": "v"}},
        "last": {"max": {"field": "at"}},
        "top": {"terms": {"field": "v", "size": 1}},
    });
    let copies = [
        ("_count", "count"),
        ("_aggregations.total.value", "total"),
        ("_aggregations.values.value", "values"),
        ("_aggregations.last.value_as_string", "last"),
        ("_aggregations.top.buckets[*].key", "keys"),
        ("_aggregations.top.buckets[0]", "top"),
    ];
    let copies = copies.map(|(from, to)| format!("{from} => {parent}/{to}"));
    inlay
        .set("lookups/0/aggregations", aggregations)
        .set("lookups/0/copy", json!(copies))
        .set("lookups/0/hits", "all")
}

#[test]
fn avro_gains_fields_of_the_results_types() {
    let job = Framed::with(things());
    let version = job.version(&[]);
    job.send(["key-2", "key-0"].map(|k| version.frame(&json!({"k": k}))));
    with_every_type(job.inlay(), "").run_to_end().exits(0);
    let expected = [
        json!({"k": "key-2", "count": 2, "total": 3.0, "values": 2, "last": 172_800_000, "keys": [1], "top": {"key": 1, "doc_count": 1}}),
        json!({"k": "key-0", "count": 0, "total": 0.0, "values": 0, "last": null, "keys": [], "top": null}),
    ];
    assert_eq!(job.outputs(), expected);
    let schema = job.registry.schema_of(job.pipeline.outputs()[0].value.as_ref().unwrap());
    assert!(schema.contains("timestamp-millis"), "{schema}");
}

#[test]
fn protobuf_and_json_schema_gain_fields_of_the_results_types() {
    let derived = |kind: &str, text: &str, payload: &[u8]| {
        let job = Framed::with(things());
        job.send([framed(
            job.registry.register(&subject(&job.pipeline.input), kind, text),
            payload,
        )]);
        with_every_type(job.inlay(), "").run_to_end().exits(0);
        let output = job.pipeline.outputs().remove(0).value.unwrap();
        (job.registry.schema_of(&output), output)
    };
    let text = r#"syntax = "proto3"; message Event { string k = 1; }"#;
    let (schema, _) = derived("PROTOBUF", text, b"\0\x0a\x05key-2");
    for field in
        ["int64 count", "double total", "int64 values", "Timestamp last", "repeated int64 keys"]
    {
        assert!(schema.contains(field), "{field} is not in {schema}");
    }

    let text = json!({"type": "object", "properties": {"k": {"type": "string"}}, "additionalProperties": false});
    let (schema, output) = derived("JSON", &text.to_string(), br#"{"k":"key-2"}"#);
    let properties = &parse(&schema)["properties"];
    for (name, expected) in [("count", "integer"), ("total", "number"), ("keys", "array")] {
        assert!(properties[name].to_string().contains(expected), "{name} in {schema}");
    }
    let record: Value = serde_json::from_slice(&output[5..]).unwrap();
    assert_eq!(json!([record["count"], record["total"], record["keys"]]), json!([2, 3.0, [1]]));
}

#[test]
fn connects_envelope_declares_the_results_types() {
    let things = things();
    let schema = json!({"type": "struct", "fields": [{"field": "k", "type": "string"}]});
    let finished = with_every_type(things.inlay(), "/payload")
        .set("lookups/0/coordinates", "/payload/k => k")
        .enrich(json!({"schema": schema, "payload": {"k": "key-2"}}).to_string())
        .exits(0);
    let output = parse(&finished.stdout);
    let fields = output["schema"]["fields"].as_array().unwrap();
    let types = Vec::from_iter(fields.iter().map(|field| field["type"].as_str().unwrap()));
    assert_eq!(types, ["string", "int64", "double", "int64", "int64", "array", "struct"]);
    assert_eq!(output["payload"]["last"], 172_800_000);
}

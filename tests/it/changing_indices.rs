//! An answer counts only if it came from indices whose mapping the plan has read.

use std::sync::atomic::{AtomicBool, Ordering};

use serde_json::{Value, json};

use crate::fixture::{Pipeline, Things, enriched, k_mapped_as, lines, parse, plain};
use crate::support::http::Reply;
use crate::support::process::Process;
use crate::support::record::Record;
use crate::support::search::Search;

const BOB: &str = "bob@x.example";
/// Shares a word with Bob's address, so a search for its words finds his document.
const ALICE: &str = "alice@x.example";

/// Each holds only Bob. Mapped dynamically, `k` is text with a keyword sub-field.
fn create(search: &Search, index: &str, is_dynamic: bool) {
    search.create(
        index,
        if is_dynamic { json!({}) } else { k_mapped_as(json!({"type": "keyword"})) },
    );
    search.bulk(index, [json!({"k": BOB, "v": index})]);
}

/// What Alice and Bob gain, asked together and then each alone.
fn values(pipeline: &Pipeline, worker: &Process) -> [Value; 2] {
    let before = pipeline.output_count();
    for keys in [&[ALICE, BOB][..], &[ALICE], &[BOB]] {
        let count = pipeline.output_count() + keys.len();
        pipeline.send(keys.iter().map(|k| Record::new(json!({"k": k}).to_string())));
        pipeline.wait_for_outputs(worker, count);
    }
    let values: Vec<_> = pipeline.outputs()[before..]
        .iter()
        .map(|record| parse(record.text())["v"].take())
        .collect();
    assert_eq!(values[..2], values[2..]);
    [values[0].clone(), values[1].clone()]
}

fn start(pipeline: &Pipeline, index: &str) -> Process {
    pipeline.inlay().set("lookups/0/index", pipeline.things.search.name(index)).start()
}

#[test]
fn an_alias_that_moves_between_mappings_gives_no_wrong_answer() {
    let pipeline = Pipeline::new(1);
    let search = &pipeline.things.search;
    create(search, "keyword", false);
    create(search, "dynamic", true);
    search.add_alias("current", "keyword");
    let worker = start(&pipeline, "current");
    for (from, to) in [("keyword", "dynamic"), ("dynamic", "keyword")] {
        search.move_alias("current", from, to);
        assert_eq!(values(&pipeline, &worker), [Value::Null, json!(to)]);
    }
}

/// Each look at the catalog sees the same index, and only the search meets the other.
#[test]
fn an_alias_that_moves_there_and_back_around_a_search_gives_no_wrong_answer() {
    let pipeline = Pipeline::new(1);
    let Things { search, proxy } = &pipeline.things;
    create(search, "dynamic", true);
    create(search, "keyword", false);
    search.add_alias("current", "dynamic");
    let worker = start(&pipeline, "current");
    let (url, [alias, other]) =
        (search.url.clone(), ["current", "keyword"].map(|name| search.name(name)));
    let is_first = std::sync::atomic::AtomicBool::new(true);
    proxy.intercept(move |request, mut reply| {
        if request.body.contains(BOB) && is_first.swap(false, std::sync::atomic::Ordering::SeqCst) {
            let diverted = crate::support::http::client().post(format!("{url}/_msearch"));
            let diverted = diverted
                .header("content-type", "application/json")
                .body(request.body.replace(&alias, &other));
            reply.body = diverted.send().unwrap().text().unwrap();
        }
        reply
    });
    assert_eq!(values(&pipeline, &worker), [Value::Null, json!("dynamic")]);
    assert_eq!(proxy.spoiled(), 1);
}

/// Asked one by one, the keys could meet that index again, and each match all its words.
#[test]
fn a_fold_that_a_passing_index_refuses_is_asked_again_as_a_fold() {
    let things = Things::new();
    let has_refused = AtomicBool::new(false);
    things.proxy.intercept(move |request, reply| {
        if !request.body.contains("key-1") || has_refused.swap(true, Ordering::SeqCst) {
            return reply;
        }
        let error = json!({"root_cause": [{"type": "illegal_argument_exception"}], "failed_shards": [{"index": "other"}]});
        Reply::json(200, json!({"responses": [{"status": 400, "error": error}]}))
    });
    things
        .inlay()
        .set("batch/linger", "10s")
        .enrich(lines([plain(1), plain(2)]))
        .exits(0)
        .prints(&lines([enriched(1), enriched(2)]));
    let searches = things.proxy.searches_for("key-1");
    assert!(searches.len() == 2 && searches.iter().all(|search| search.asks_for("key-2")));
}

#[test]
fn an_index_that_is_made_again_under_its_name_is_asked_by_its_new_mapping() {
    let pipeline = Pipeline::new(1);
    let search = &pipeline.things.search;
    create(search, "people", false);
    let worker = start(&pipeline, "people");
    for is_dynamic in [true, false] {
        search.delete("people");
        create(search, "people", is_dynamic);
        assert_eq!(values(&pipeline, &worker), [Value::Null, json!("people")]);
    }
}

#[test]
fn a_keyword_sub_field_is_not_asked_until_it_is_filled() {
    let pipeline = Pipeline::new(1);
    let search = &pipeline.things.search;
    let bob = || [("bob".to_owned(), json!({"k": BOB, "v": 1}).to_string())];
    search.create("people", k_mapped_as(json!({"type": "text"})));
    search.bulk_by_id("people", bob());
    // The sub-field will never hold this one.
    search.bulk("people", [json!({"k": "long ".repeat(20)})]);
    let worker = start(&pipeline, "people");

    let keyword = json!({"keyword": {"type": "keyword", "ignore_above": 50}});
    search.map("people", json!({"properties": {"k": {"type": "text", "fields": keyword}}}));
    let inlay = pipeline.inlay().set("lookups/0/index", search.name("people"));
    inlay.execute(&["check"], "").exits(2).says("_update_by_query");
    worker.wait_until("the worker to notice", || {
        assert_eq!(values(&pipeline, &worker), [Value::Null, json!(1)]);
        worker.log().contains("_update_by_query")
    });

    search.bulk_by_id("people", bob());
    inlay.execute(&["check"], "").exits(0);
}

#[test]
fn an_index_that_joins_a_pattern_is_asked_by_its_own_mapping_from_its_first_document() {
    let pipeline = Pipeline::new(1);
    let search = &pipeline.things.search;
    search.create("people-1", k_mapped_as(json!({"type": "keyword"})));
    let worker = start(&pipeline, "people-*");
    search.create("people-2", json!({}));
    assert_eq!(values(&pipeline, &worker), [Value::Null, Value::Null]);
    search.bulk("people-2", [json!({"k": BOB, "v": 2})]);
    assert_eq!(values(&pipeline, &worker), [Value::Null, json!(2)]);
}

#[test]
fn an_index_that_is_closed_is_waited_for_and_one_that_was_closed_at_start_is_warned_of() {
    let pipeline = Pipeline::new(1);
    let search = &pipeline.things.search;
    create(search, "people-1", false);
    create(search, "people-2", false);
    search.bulk("people-2", [json!({"k": ALICE, "v": "people-2"})]);
    let worker = start(&pipeline, "people-*");
    search.close("people-2");
    pipeline.send([Record::new(json!({"k": ALICE}).to_string())]);
    let closed = search.name("people-2");
    worker.wait_until("a warning", || {
        worker.log().lines().any(|line| line.contains("closed") && line.contains(&closed))
    });

    let enrich = |index| pipeline.inlay().set("lookups/0/index", search.name(index)).enrich("");
    enrich("people-*").exits(0).says(&format!("`{closed}` is closed"));
    enrich("people-1,people-2").exits(1).says(&format!("`{closed}` is closed"));

    assert_eq!(pipeline.output_count(), 0);
    search.open("people-2");
    pipeline.wait_for_outputs(&worker, 1);
    assert_eq!(parse(&pipeline.output_lines())["v"], "people-2");
}

#[test]
fn a_block_on_the_index_is_named_and_waited_for() {
    let pipeline = Pipeline::new(1);
    let search = &pipeline.things.search;
    let worker = pipeline.inlay().start();
    search.configure("things", json!({"index.blocks.read": true}));
    pipeline.send([Record::new(plain(1))]);
    worker.wait_until("the block's name", || worker.log().contains("index read (api)"));
    assert_eq!(pipeline.output_count(), 0);
    search.configure("things", json!({"index.blocks.read": null}));
    pipeline.wait_for_outputs(&worker, 1);
    assert_eq!(pipeline.output_lines(), lines([enriched(1)]));
}

#[test]
fn a_block_on_the_mapping_is_not_taken_for_a_missing_privilege() {
    let pipeline = Pipeline::new(1);
    let search = &pipeline.things.search;
    search.configure("things", json!({"index.blocks.metadata": true}));
    pipeline.send([Record::new(plain(1))]);
    let worker = pipeline.inlay().spawn(&["run", "--exit-at-end"]);
    worker.wait_until("the block's name", || worker.log().contains("index metadata (api)"));
    search.configure("things", json!({"index.blocks.metadata": null}));
    worker.finish().exits(0).never_says("view_index_metadata");
    assert_eq!(pipeline.output_lines(), lines([enriched(1)]));
}

#[test]
fn a_new_index_that_maps_the_sort_field_as_text_is_sorted_by_its_keyword() {
    let pipeline = Pipeline::new(1);
    let search = &pipeline.things.search;
    let keyword = json!({"type": "keyword"});
    search.create("day-2", json!({"mappings": {"properties": {"k": keyword, "v": keyword}}}));
    search.bulk("day-2", [json!({"k": BOB, "v": "day-2"})]);
    let inlay = pipeline.inlay().set("lookups/0/index", search.name("day-*"));
    let worker = inlay.set("lookups/0/sort", "v:desc").start();
    assert_eq!(values(&pipeline, &worker), [Value::Null, json!("day-2")]);
    for (index, newest) in [("day-1", "day-2"), ("day-3", "day-3")] {
        create(search, index, true);
        assert_eq!(values(&pipeline, &worker), [Value::Null, json!(newest)]);
    }
}

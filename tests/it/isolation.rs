//! No single record, key or document stops the others, and no good record is blamed.

use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::thread;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use serde_json::json;

use crate::fixture::{
    DOCUMENTS, Pipeline, Things, enriched, k_mapped_as, key, lines, parse, plain,
};
use crate::support::fault::Fault;
use crate::support::http::Reply;
use crate::support::proxy::Proxy;
use crate::support::record::Record;

#[test]
fn a_document_that_is_not_plain_json_is_named_and_its_neighbours_go_on() {
    let things = Things::new();
    let utf16: Vec<u8> =
        r#"{"k":"utf16","v":1}"#.encode_utf16().flat_map(u16::to_le_bytes).collect();
    let odd: [(&str, &[u8]); 4] = [
        ("comment", br#"{"k":"comment", /* note */ "v":1}"#),
        ("mark", b"\xef\xbb\xbf{\"k\":\"mark\",\"v\":1}"),
        ("cesu", b"{\"k\":\"cesu\",\"v\":1,\"s\":\"\xed\xa0\xbd\xed\xb8\x80\"}"),
        ("utf16", &utf16),
    ];
    // Some servers refuse some of them, and those can do no harm.
    let stored = odd.iter().filter(|(id, bytes)| things.search.put_bytes("things", id, bytes));
    let ids: Vec<_> = stored.map(|(id, _)| *id).collect();
    assert!(!ids.is_empty());
    let input =
        lines(ids.iter().map(|id| json!({"k": id}).to_string()).chain((0..DOCUMENTS).map(plain)));

    // Not through the proxy, which would mend the bytes.
    let direct = || things.inlay().set("elasticsearch/url", &*things.search.url);
    for inlay in [direct(), direct().set("lookups/0/preload/refresh", "1h")] {
        let finished = inlay.execute(&["enrich", "--rejects", "rejects"], &input);
        finished.exits(3).prints(&lines((0..DOCUMENTS).map(enriched)));
        let rejects = inlay.lines_of("rejects");
        assert_eq!(rejects.len(), ids.len());
        for (reject, id) in rejects.iter().map(|line| parse(line)).zip(&ids) {
            let name = format!(r#"_id "{id}" in "{}""#, things.search.name("things"));
            assert_eq!(reject["kind"], "bad_document");
            assert!(reject["message"].as_str().unwrap().contains(&name), "{reject}");
        }
    }
}

#[test]
fn among_many_hits_the_unreadable_one_is_named() {
    let things = Things::holding(
        k_mapped_as(json!({"type": "keyword"})),
        (0..20).map(|v| json!({"k": "a", "v": v})),
    );
    things.search.put("things", [("odd", r#"{"k":"a", /**/ "v":7}"#)]);
    let inlay = things.inlay().set("lookups/0/hits", "all").set("lookups/0/sort", "v:asc");
    inlay.enrich(r#"{"k":"a"}"#).exits(3).says(r#"_id \"odd\""#);
}

#[test]
fn a_key_whose_search_fails_with_500_is_blamed_alone() {
    let things = Things::new();
    things.proxy.inject(Fault::ServerError, &key(7), usize::MAX);
    let inlay = things.inlay().set("elasticsearch/give_up_after", "100ms");
    let others = (0..DOCUMENTS).filter(|n| *n != 7).map(enriched);
    inlay
        .enrich(lines((0..DOCUMENTS).map(plain)))
        .exits(3)
        .prints(&lines(others))
        .says("bad_key")
        .says("500");
}

#[test]
fn a_fold_whose_reply_outlasts_the_timeout_is_made_smaller() {
    let things = Things::new();
    things.proxy.intercept(|_, reply| {
        if reply.body.matches("\"_id\"").count() > DOCUMENTS / 2 {
            thread::sleep(Duration::from_secs(60));
        }
        reply
    });
    let inlay = things.inlay().set("elasticsearch/timeout", "3s").set("batch/linger", "10s");
    inlay
        .enrich(lines((0..DOCUMENTS).map(plain)))
        .exits(0)
        .prints(&lines((0..DOCUMENTS).map(enriched)));
}

#[test]
fn a_search_that_is_cancelled_again_and_again_is_asked_again() {
    let things = Things::new();
    things.proxy.inject(Fault::Cancelled, &key(1), 4);
    things.inlay().enrich(plain(1)).exits(0).prints(&lines([enriched(1)]));
}

#[test]
fn a_failure_that_has_passed_does_not_count_towards_giving_up() {
    let pipeline = Pipeline::with(Things::holding(json!({}), [json!({"k": key(1), "v": 1})]), 1, 1);
    let inlay = pipeline.inlay().set("elasticsearch/give_up_after", "2s");
    let worker = inlay.set("lookups/0/on_error", "keep").start();
    let seen = AtomicUsize::new(0);
    pipeline.things.proxy.intercept(move |_, reply| {
        if seen.fetch_add(1, SeqCst) == 0 { Reply::html(503) } else { reply }
    });
    // Longer than the dynamic mapping indexes, so it is refused with no search.
    pipeline.send([Record::new(json!({"k": "x".repeat(300)}).to_string())]);
    pipeline.wait_for_outputs(&worker, 1);
    thread::sleep(Duration::from_secs(3));
    pipeline.send_numbered(1..2);
    pipeline.wait_for_outputs(&worker, 2);
    assert_eq!((pipeline.things.proxy.spoiled(), pipeline.outputs()[1].text()), (1, &*enriched(1)));
}

#[test]
fn a_gateway_that_refuses_everything_for_a_while_is_lag() {
    for status in [400, 413] {
        let pipeline = Pipeline::new(1);
        let proxy = &pipeline.things.proxy;
        let worker = pipeline.inlay().start();
        proxy.intercept(move |_, _| {
            Reply::json(status, json!({"error": {"type": "gateway", "reason": "no"}}))
        });
        pipeline.send_numbered(0..10);
        worker.wait_until("many refusals", || proxy.spoiled() >= 15);
        proxy.heal();
        pipeline.wait_for_outputs(&worker, 10);
        pipeline.assert_each_delivered_once(10);
    }
}

#[test]
fn a_redirect_to_another_server_is_named_and_not_followed() {
    let things = Things::new();
    let elsewhere = Proxy::new(&things.search.url);
    for status in [301, 307] {
        let target = elsewhere.url();
        things.proxy.intercept(move |request, _| {
            Reply::html(status).with_header("location", &format!("{target}{}", request.path))
        });
        things
            .inlay()
            .enrich(plain(1))
            .exits(2)
            .says("elasticsearch.url")
            .says(&format!("redirects to {}", elsewhere.url()));
    }
    assert_eq!(elsewhere.requests().len(), 0);
}

#[test]
fn retry_after_is_obeyed() {
    let things = Things::new();
    let times = std::sync::Arc::new(Mutex::new(Vec::new()));
    let noted = times.clone();
    things.proxy.intercept(move |request, reply| {
        if !request.body.contains(&key(1)) {
            return reply;
        }
        noted.lock().push(Instant::now());
        if noted.lock().len() == 1 {
            Reply::html(429).with_header("retry-after", "2")
        } else {
            reply
        }
    });
    things.inlay().enrich(plain(1)).exits(0).prints(&lines([enriched(1)]));
    let [refused, again] = times.lock()[..] else { panic!("the key was not asked twice") };
    assert!(again - refused >= Duration::from_secs(2));
}

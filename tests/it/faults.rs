//! An error is never a miss.

use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::thread;
use std::time::Duration;

use crate::fixture::{Things, enriched, key, lines, plain};
use crate::support::fault::Fault;
use crate::support::http::Reply;
use crate::support::inlay::Inlay;

#[test]
fn an_item_refused_with_429_is_asked_again_alone() {
    assert_only_the_item_is_retried(Fault::TooManyRequests);
}

#[test]
fn an_item_that_lacks_a_shard_is_asked_again_alone() {
    assert_only_the_item_is_retried(Fault::MissingShard);
}

#[test]
fn an_item_that_timed_out_is_asked_again_alone() {
    assert_only_the_item_is_retried(Fault::TimedOut);
}

#[test]
fn a_reply_that_lacks_an_item_shifts_no_answer() {
    assert_survived(Fault::ShortReply);
}

#[test]
fn a_reply_that_is_cut_off_is_asked_for_again() {
    assert_survived(Fault::CutOff);
    assert_survived(Fault::Truncated);
}

#[test]
fn an_html_page_is_no_answer_whatever_its_status() {
    assert_survived(Fault::Html(502));
    assert_survived(Fault::Html(200));
}

#[test]
fn a_reply_that_comes_too_late_is_asked_for_again() {
    let things = Things::new();
    let delayed = AtomicBool::new(false);
    things.proxy.intercept(move |request, reply| {
        if request.body.contains(&key(2)) && !delayed.swap(true, SeqCst) {
            thread::sleep(Duration::from_secs(60));
        }
        reply
    });
    assert_enriches_five(&things.inlay().set("elasticsearch/timeout", "3s"));
    assert!(things.proxy.searches_for(&key(2)).len() >= 2);
}

#[test]
fn a_request_that_is_too_large_is_split_until_it_fits() {
    let things = Things::new();
    things.proxy.intercept(|request, reply| match request.items().len() {
        ..=2 => reply,
        _ => Reply::html(413),
    });
    assert_enriches_five(&things.inlay_unfolded());
    assert!(things.proxy.spoiled() > 0);
}

#[test]
fn a_400_that_no_key_caused_stops_the_run() {
    let things = Things::new();
    let broken = AtomicBool::new(false);
    // From the first real key on, every search fails, the probe's included.
    things.proxy.intercept(move |request, reply| {
        broken.fetch_or(request.body.contains(&key(1)), SeqCst);
        let failing = if broken.load(SeqCst) { request.items().len() } else { 0 };
        (0..failing).fold(reply, |reply, position| Fault::BadRequest.apply(reply, position))
    });
    things.inlay().enrich(plain(1)).exits(1).says("injected by the proxy").prints("");
}

#[test]
fn enrich_fails_if_the_server_is_down_at_start() {
    let things = Things::new();
    things.proxy.go_down();
    things.inlay().enrich(plain(1)).exits(1).says("503").prints("");
}

fn assert_only_the_item_is_retried(fault: Fault) {
    let things = Things::new();
    things.proxy.inject(fault, &key(2), 2);
    assert_enriches_five(&things.inlay_unfolded());
    let searches = [0, 1, 2, 3, 4].map(|n| things.proxy.searches_for(&key(n)).len());
    assert_eq!(searches, [1, 1, 3, 1, 1]);

    // With the defaults, keys may share the item that fails.
    assert_survived_by(&things, &things.inlay(), fault);
}

fn assert_survived(fault: Fault) {
    let things = Things::new();
    assert_survived_by(&things, &things.inlay_unfolded(), fault);
    assert_survived_by(&things, &things.inlay(), fault);
}

fn assert_survived_by(things: &Things, inlay: &Inlay, fault: Fault) {
    let before = things.proxy.spoiled();
    things.proxy.inject(fault, &key(2), 2);
    assert_enriches_five(inlay);
    assert_eq!(things.proxy.spoiled() - before, 2, "{fault:?} did not strike");
}

fn assert_enriches_five(inlay: &Inlay) {
    inlay
        .enrich(lines((0..5).map(plain)))
        .exits(0)
        .prints(&lines((0..5).map(enriched)))
        .counts("thing", [5, 0, 0, 0, 0]);
}

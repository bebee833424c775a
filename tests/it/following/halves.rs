//! A large shard is loaded in two halves, which have to show it as it was at one moment.

use std::sync::Barrier;

use super::*;

const DOCUMENTS: usize = 21_000;

fn document(n: usize, v: i64) -> (String, String) {
    (n.to_string(), json!({"k": format!("key-{n}"), "v": v}).to_string())
}

/// With updates, so that the sequence numbers have gaps.
fn large_shard() -> Things {
    let things = Things::holding(keyword(), []);
    things.search.bulk_by_id("things", (0..DOCUMENTS).map(|n| document(n, 1)));
    things.search.bulk_by_id("things", (3..DOCUMENTS).step_by(7).map(|n| document(n, 2)));
    things
}

/// Gives the number of scrolls. With `hits: all`, a document that was loaded twice shows.
fn assert_gives_the_live_answers(things: &Things) -> usize {
    let records = lines((0..DOCUMENTS + 10).map(|n| json!({"k": format!("key-{n}")}).to_string()));
    let inlay = || things.inlay().set("lookups/0/hits", "all");
    let followed = inlay().set("lookups/0/preload/follow", "1h").enrich(&records);
    let followed = followed.exits(0).says(&format!("documents={DOCUMENTS} "));
    let requests = things.proxy.requests();
    assert!(!requests.iter().any(|request| request.body.contains("key-")));
    assert!(followed.stdout == inlay().enrich(&records).stdout);
    requests.iter().filter(|request| request.path.contains("?scroll=")).count()
}

#[test]
fn the_halves_have_each_document_once() {
    assert_eq!(assert_gives_the_live_answers(&large_shard()), 2);
}

#[test]
fn a_write_between_the_starts_of_the_halves_has_the_shard_read_whole() {
    // The write moves a document from the lower half to the upper one.
    for later_half in [r#""gte":0,"#, r#""lt":9223372036854775807"#] {
        let things = large_shard();
        let (url, index) = (things.search.url.clone(), things.search.name("things"));
        let both_began = Barrier::new(2);
        things.proxy.intercept(move |request, reply| {
            if !request.body.contains(r#""global""#) {
                return reply;
            }
            both_began.wait();
            if !request.body.contains(later_half) {
                return reply;
            }
            let post = |path: &str, body: String| {
                let request = http::client().post(format!("{url}{path}")).body(body);
                let reply = request.header("content-type", "application/json").send().unwrap();
                reply.error_for_status().unwrap().text().unwrap()
            };
            post(&format!("/{index}/_doc/0?refresh=true"), document(0, 3).1);
            Reply::json(200, post(&request.path, request.body.clone()))
        });
        assert_eq!(assert_gives_the_live_answers(&things), 3, "{later_half}");
    }
}

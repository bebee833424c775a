//! Amazon OpenSearch Serverless and Elastic Serverless, as far as a proxy can play them.

mod service;

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};

use serde_json::{Value, json};

use crate::fixture::{DOCUMENTS, KEYS, Pipeline, Things, enriched, k_mapped_as, key, lines};
use crate::fixture::{parse, plain};
use crate::support::fault::Fault;
use crate::support::http::{self, Reply, Request};
use crate::support::inlay::Inlay;
use crate::support::kafka::Kafka;
use crate::support::proxy::Proxy;
use crate::support::record::Record;
use service::Service;

/// More documents than two pages of a load hold.
const PAGES_WORTH: usize = 2_500;
/// Too low for a load's large pages, of which one would hold a whole index.
const MAX_RESULT_WINDOW: usize = 2_000;

/// The service, with no index yet.
fn empty(service: Service) -> Things {
    let search = service.server();
    let proxy = Proxy::new(&search.url);
    proxy.intercept(move |request, reply| service.answer(request, reply));
    Things { search, proxy }
}

fn three_shards() -> Value {
    let mut definition = k_mapped_as(json!({"type": "keyword"}));
    definition["settings"]["number_of_shards"] = json!(3);
    definition["settings"]["max_result_window"] = json!(MAX_RESULT_WINDOW);
    definition
}

/// The usual documents, among so many others.
fn things_on(service: Service, others: usize) -> Things {
    let things = empty(service);
    things.search.create("things", three_shards());
    let others = (0..others).map(|n| json!({"k": format!("more-{n}"), "v": n}));
    things
        .search
        .bulk("things", others.chain((0..DOCUMENTS).map(|n| json!({"k": key(n), "v": n}))));
    things
}

#[track_caller]
fn assert_enriches_every_key(inlay: &Inlay) {
    inlay.enrich(lines((0..KEYS).map(plain))).exits(0).prints(&lines((0..KEYS).map(enriched)));
}

fn keys_asked(things: &Things) -> usize {
    things.proxy.searches().iter().filter(|search| search.body.contains("\"key-")).count()
}

#[test]
fn live_cached_and_preloaded_lookups_give_the_usual_answers() {
    for service in Service::BOTH {
        let things = things_on(service, PAGES_WORTH);
        assert_enriches_every_key(&things.inlay().set("lookups/0/preload/refresh", "1h"));
        assert_eq!(keys_asked(&things), 0, "{service:?}");
        assert_enriches_every_key(&things.inlay());
        assert_enriches_every_key(&things.inlay_unfolded());
        assert_enriches_every_key(&things.inlay().set("lookups/0/cache/ttl", "1h"));
    }
}

/// The two indices have the same ids in the same places, and a page ends between two such twins.
#[test]
fn a_sorted_copy_of_a_filtered_alias_over_twin_indices_answers_as_the_server_does() {
    for service in Service::BOTH {
        let things = empty(service);
        for (index, offset) in [("first", 0), ("second", 1), ("third", 2)] {
            let document = |n: usize| {
                let rank = (n < 800 || offset > 0).then_some((3 * n + offset) as f64 / 7.0);
                let source = json!({"k": key(n), "v": [index, n], "rank": rank, "shown": n != 825});
                (n.to_string(), source.to_string())
            };
            let fields = json!({
                "k": {"type": "keyword"},
                "v": {"type": "keyword"},
                "rank": {"type": "double"},
            });
            let settings = json!({"max_result_window": MAX_RESULT_WINDOW});
            let definition = json!({"mappings": {"properties": fields}, "settings": settings});
            things.search.create(index, definition);
            things.search.bulk_by_id(index, (0..900).map(document));
            things.search.filter_alias("current", index, json!({"term": {"shown": true}}));
        }
        let inlay = || {
            let inlay = things.inlay().set("lookups/0/index", things.search.name("current"));
            inlay.set("lookups/0/sort", "rank:desc").set("lookups/0/hits", "all")
        };
        let records = lines((0..KEYS).map(plain));
        let preloaded = inlay().set("lookups/0/preload/refresh", "1h").enrich(&records).exits(0);
        assert_eq!(keys_asked(&things), 0, "{service:?}");
        assert!(preloaded.stdout.contains(",826]") && !preloaded.stdout.contains(",825]"));
        inlay().enrich(&records).exits(0).prints(&preloaded.stdout);
    }
}

#[test]
fn check_init_and_explain_work() {
    for service in Service::BOTH {
        let things = things_on(service, 0);
        let records = lines((0..KEYS).map(plain));
        let (url, index) = (things.proxy.url(), things.search.name("things"));
        let arguments = ["init", "--url", &url, "--index", &index, "--file", "in"];
        let proposed = Inlay::new(json!({})).file("in", &records).execute(&arguments, "").exits(0);
        assert!(proposed.stdout.contains("/k => k"), "{}", proposed.stdout);

        let inlay = things.inlay().set("lookups/0/preload/refresh", "1h").file("in", &records);
        let checked = inlay.execute(&["check", "--sample", "200", "--file", "in"], "").exits(0);
        assert!(checked.stdout.contains("0 errors, 0 warnings"), "{}", checked.stdout);
        inlay.execute(&["explain", &plain(DOCUMENTS)], "").exits(0);
        let absent = things.inlay().set("lookups/0/index", things.search.name("absent"));
        absent.execute(&["check"], "").exits(2).says("does not exist");
    }
}

#[test]
fn following_is_refused_with_the_reason() {
    for service in Service::BOTH {
        let things = empty(service);
        things.search.create("things", k_mapped_as(json!({"type": "keyword"})));
        things.search.add_alias("current", "things");
        for index in ["things", "current"] {
            let inlay = things.inlay().set("lookups/0/index", things.search.name(index));
            let refused = inlay.set("lookups/0/preload/follow", "1s").enrich("").exits(2);
            refused.says("hides its shards").says("use `refresh`").never_says("grant");
        }
    }
}

#[test]
fn an_index_that_comes_later_and_is_empty_gives_misses() {
    for service in Service::BOTH {
        let pipeline = Pipeline::on(Kafka::from_env(), empty(service), 1, 1);
        let worker = pipeline.inlay().set("lookups/0/allow_unmapped", true).start();
        pipeline.things.search.create("things", three_shards());
        pipeline.send_numbered(DOCUMENTS..DOCUMENTS + 1);
        pipeline.wait_for_outputs(&worker, 1);
        assert_eq!(pipeline.delivered(), [DOCUMENTS]);
        assert!(keys_asked(&pipeline.things) > 0);
    }
}

/// Asked as a keyword, Bob's address would miss in a text field.
#[test]
fn an_index_that_is_made_again_is_noticed_without_its_uuid() {
    let pipeline = Pipeline::on(Kafka::from_env(), things_on(Service::Elastic, 0), 1, 1);
    let search = &pipeline.things.search;
    let worker = pipeline.inlay().start();
    search.delete("things");
    search.create("things", json!({}));
    search.bulk("things", [json!({"k": "Bob@x.example", "v": 1})]);
    let addresses = ["Bob@x.example", "Alice@x.example"];
    pipeline.send(addresses.map(|k| Record::new(json!({"k": k}).to_string())));
    pipeline.wait_for_outputs(&worker, 2);
    let values = pipeline.outputs().into_iter().map(|record| parse(record.text())["v"].take());
    assert_eq!(Vec::from_iter(values), [json!(1), Value::Null]);
}

#[test]
fn a_partial_result_without_a_count_of_shards_is_no_miss() {
    let things = things_on(Service::Amazon, 0);
    let asked = AtomicUsize::new(0);
    things.proxy.intercept(move |request, reply| {
        let mut reply = Service::Amazon.answer(request, reply);
        if !request.body.contains("key-1") {
            return reply;
        }
        match asked.fetch_add(1, SeqCst) {
            0 => Fault::TimedOut.apply(reply, 0),
            1 => Fault::TooManyRequests.apply(reply, 0),
            2 => {
                let mut body = parse(&reply.body);
                body["responses"][0]["hits"]["hits"] = json!([]);
                body["responses"][0]["_shards"]["failed"] = json!(1);
                reply.body = body.to_string();
                reply
            }
            _ => reply,
        }
    });
    things.inlay().enrich(plain(1)).exits(0).prints(&lines([enriched(1)]));
    assert_eq!(keys_asked(&things), 4);
}

/// A security plugin answers so for an index that it hides. Here a pattern that fits none does.
#[test]
fn an_ordinary_server_that_searches_no_shard_gives_no_miss() {
    for service in Service::BOTH {
        let things = things_on(service, 0);
        let (url, index) = (things.search.url.clone(), things.search.name("things"));
        let (asked, is_hiding) = (AtomicUsize::new(0), AtomicBool::new(false));
        things.proxy.intercept(move |request, mut reply| {
            if request.body.contains("key-1") {
                is_hiding.store(asked.fetch_add(1, SeqCst) < 2, SeqCst);
            }
            if is_hiding.load(SeqCst) && !request.items().is_empty() {
                let body = request.body.replace(&index, &format!("{index}-hidden*"));
                let body = body.replace(r#"no_indices":false"#, r#"no_indices":true"#);
                let diverted = http::client().post(format!("{url}/_msearch")).body(body);
                let diverted = diverted.header("content-type", "application/json").send();
                reply.body = diverted.unwrap().text().unwrap();
                assert_eq!(parse(&reply.body)["responses"][0]["_shards"]["total"], 0);
            }
            reply
        });
        things.inlay().enrich(plain(1)).exits(0).prints(&lines([enriched(1)]));
        assert_eq!(keys_asked(&things), 3);
        let reads = things.proxy.requests().into_iter().filter(|request| request.method == "GET");
        assert_eq!(reads.filter(|request| !request.path.contains("local=true")).count(), 0);
    }
}

#[test]
fn a_point_in_time_that_is_not_whole_gives_no_copy() {
    type Spoil = fn(&Request, &mut Value);
    let spoilers: [(Spoil, &str); 3] = [
        (
            |request, body| {
                if request.path.contains("point_in_time?") {
                    body["_shards"] = json!({"total": 3, "successful": 2, "failed": 1});
                }
            },
            "only 2 of 3 shards",
        ),
        (
            |request, body| {
                if request.body.contains("search_after") {
                    body["hits"]["hits"] = json!([]);
                }
            },
            "sent 1000 of 2600",
        ),
        (
            |request, body| {
                if request.body.contains("search_after")
                    && let Some(hits) = body["hits"]["hits"].as_array_mut()
                    && !hits.is_empty()
                {
                    hits.insert(0, hits[0].clone());
                }
            },
            "sent 2602 of 2600",
        ),
    ];
    let things = things_on(Service::Amazon, PAGES_WORTH);
    for (spoil, reason) in spoilers {
        things.proxy.intercept(move |request, reply| {
            let reply = Service::Amazon.answer(request, reply);
            let Ok(mut body) = serde_json::from_str(&reply.body) else { return reply };
            spoil(request, &mut body);
            Reply::json(reply.status, body)
        });
        let inlay = things.inlay().set("lookups/0/preload/refresh", "1h");
        inlay.enrich(plain(1)).exits(1).says(reason).prints("");
    }
    let requests = things.proxy.requests();
    let is_freed =
        |request: &Request| request.method == "DELETE" && request.path.ends_with("point_in_time");
    assert!(requests.iter().any(is_freed));
}

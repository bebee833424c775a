//! Retries, splitting and blame, against a cluster that fails on demand, with time paused.

use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use parking_lot::Mutex;
use regex::Regex;
use serde_json::{Value, json};
use tokio::time::Instant;

use crate::budget::{Budget, NoRoom};
use crate::config::{self, Period};
use crate::http::{MAX_REPLY_SIZE, Reply, Request};
use crate::record::Kind;
use crate::rules::{self, Answer, KeyBuf, Part};
use crate::search::connect::Transport;
use crate::search::failure::SearchFailure;
use crate::search::{Answers, Halt, KeyList, Purpose, Searcher};
use crate::telemetry::Metrics;

/// What goes wrong with a multi-search.
enum Fault {
    None,
    /// The searches that name this key, or with `None` all, get this status and type of error.
    Search(Option<usize>, u16, &'static str),
    /// The same, for the searches that find a document.
    Hits(u16, &'static str),
    Request(u16),
    Transport(SearchFailure),
}

type Rule = Box<dyn FnMut(&[usize]) -> Fault + Send>;

/// An index in which each key `key-N` has documents with the value N.
struct Index {
    uuid: usize,
    /// The type of the field `k`. As `text`, all versions but the last only resemble their key.
    key_type: &'static str,
    versions: usize,
    padding: usize,
    /// The key whose document has a comment in it.
    odd: Option<usize>,
    /// Sees the keys of each request.
    rule: Rule,
    /// The keys of each request so far, and the number of hits sent.
    requests: Vec<Vec<usize>>,
    hits_sent: usize,
    after_search: Option<fn(&mut Index)>,
}

struct Cluster(Mutex<Index>);

fn keys_in(text: &str) -> Vec<usize> {
    thread_local!(static KEY: Regex = Regex::new(r#""key-(\d+)""#).unwrap());
    KEY.with(|key| key.captures_iter(text).map(|found| found[1].parse().unwrap()).collect())
}

/// No document has an id that a search names.
fn keys_found(search: &str) -> Vec<usize> {
    if search.contains(r#""ids""#) { Vec::new() } else { keys_in(search) }
}

impl Index {
    fn reply(&mut self, request: &Request) -> Result<(u16, String), SearchFailure> {
        if request.path.contains("_settings") {
            return Ok((
                200,
                json!({"things": {"settings": {"index.uuid": self.uuid.to_string()}}}).to_string(),
            ));
        }
        if request.path.contains("_mapping") {
            let fields = json!({"k": {"type": self.key_type}, "v": {"type": "long"}});
            return Ok((200, json!({"things": {"mappings": {"properties": fields}}}).to_string()));
        }
        let body = str::from_utf8(request.body.as_ref().unwrap()).unwrap();
        self.requests.push(keys_in(body));
        let fault = (self.rule)(&keys_in(body));
        let mut results = Vec::new();
        for search in body.lines().skip(1).step_by(2) {
            results.push(match fault {
                Fault::Transport(failure) => return Err(failure),
                Fault::Request(status) => {
                    return Ok((status, r#"{"error":"from a gateway"}"#.into()));
                }
                Fault::Search(key, status, kind)
                    if key.is_none_or(|key| keys_in(search).contains(&key)) =>
                {
                    json!({"status": status, "error": {"type": kind, "reason": "injected"}})
                        .to_string()
                }
                Fault::Hits(status, kind) if !keys_found(search).is_empty() => {
                    json!({"status": status, "error": {"type": kind}}).to_string()
                }
                _ => self.search(search),
            });
        }
        if let Some(change) = self.after_search.take() {
            change(self);
        }
        Ok((200, format!(r#"{{"responses":[{}]}}"#, results.join(","))))
    }

    fn search(&mut self, search: &str) -> String {
        let body: Value = serde_json::from_str(search).unwrap();
        let hit = |(key, version): (usize, usize)| {
            let comment = if self.odd == Some(key) { "/* note */" } else { "" };
            let (value, padding) = (key + 1_000_000 * self.uuid, "x".repeat(self.padding));
            let text = match self.key_type {
                "text" if version == self.versions => format!(r#""k":"key-{key}","#),
                "text" => format!(r#""k":"key-{key} old","#),
                _ => String::new(),
            };
            let source = format!(r#""_source":{{{comment}{text}"v":{value},"p":"{padding}"}},"#);
            let source = if body["_source"] == false { "" } else { &source };
            format!(
                r#"{{"_index":"things","_id":"id-{key}",{source}"fields":{{"k":["key-{key}"]}}}}"#
            )
        };
        let versions = |key| (1..=self.versions).map(move |version| (key, version));
        let keys = keys_found(search).into_iter().flat_map(versions);
        let hits: Vec<_> = keys.take(body["size"].as_u64().unwrap() as usize).map(hit).collect();
        self.hits_sent += hits.len();
        let shards = r#""_shards":{"total":1,"successful":1,"failed":0}"#;
        format!(r#"{{"timed_out":false,{shards},"hits":{{"hits":[{}]}}}}"#, hits.join(","))
    }
}

impl Transport for Cluster {
    fn send<'a>(&'a self, request: &'a Request) -> BoxFuture<'a, Result<Reply, SearchFailure>> {
        let reply = self.0.lock().reply(request).and_then(|(status, body)| {
            if request.is_divisible && body.len() > MAX_REPLY_SIZE {
                return Err(SearchFailure::ReplyTooLarge(MAX_REPLY_SIZE));
            }
            Ok(Reply::new(status.try_into().unwrap(), body.into()))
        });
        tokio::time::sleep(Duration::from_millis(1)).map(|()| reply).boxed()
    }
}

struct World {
    cluster: Arc<Cluster>,
    searcher: Searcher,
}

impl World {
    async fn new() -> Self {
        Self::with(config::Elasticsearch::default()).await
    }

    async fn with(config: config::Elasticsearch) -> Self {
        Self::start(config, "keyword").await
    }

    /// Each key's document comes after so many others that have its words.
    async fn with_text(others: usize) -> Self {
        let world = Self::start(config::Elasticsearch::default(), "text").await;
        world.index().versions = others + 1;
        world
    }

    async fn start(config: config::Elasticsearch, key_type: &'static str) -> Self {
        let rule: Rule = Box::new(|_| Fault::None);
        let index = Index {
            uuid: 0,
            key_type,
            versions: 1,
            padding: 0,
            odd: None,
            rule,
            requests: Vec::new(),
            hits_sent: 0,
            after_search: None,
        };
        let cluster = Arc::new(Cluster(index.into()));
        let lookups = rules::compiled(
            json!([{"name": "thing", "index": "things", "coordinates": "/k => k", "copy": "$.v => /v"}]),
        );
        let searcher = Searcher::new(cluster.clone(), &config, &lookups, &Metrics::new().unwrap());
        searcher.start(Purpose::Command).await.unwrap().into_result().unwrap();
        cluster.0.lock().requests.clear();
        Self { cluster, searcher }
    }

    fn index(&self) -> parking_lot::MutexGuard<'_, Index> {
        self.cluster.0.lock()
    }

    fn fail(&self, rule: impl FnMut(&[usize]) -> Fault + Send + 'static) {
        self.index().rule = Box::new(rule);
    }

    /// Fails every request in this way for so long.
    fn fail_for(&self, seconds: u64, fault: fn() -> Fault) {
        let until = Instant::now() + Duration::from_secs(seconds);
        self.fail(move |_| if Instant::now() < until { fault() } else { Fault::None });
    }

    async fn try_to_ask(&self, count: usize, allowance: usize) -> Result<Vec<Answer>, Halt> {
        let keys: Vec<_> =
            (0..count).map(|n| KeyBuf::from_iter([Part::Text(&format!("key-{n}"))])).collect();
        let lookup = self.searcher.lookups().next().unwrap();
        let mut lists =
            [KeyList::new(lookup, Vec::from_iter(keys.iter().map(KeyBuf::as_key)).into_iter())];
        self.searcher.fill(&mut lists, &mut Budget::new(0).ticket().allowance(allowance)).await?;
        let [list] = lists;
        Ok(list.into_answers())
    }

    /// Checks that all other keys have their own values, and gives those that ended in an error.
    async fn ask(&self, count: usize) -> Vec<(usize, Kind, String)> {
        let mut errors = Vec::new();
        for (n, answer) in self.try_to_ask(count, usize::MAX).await.unwrap().into_iter().enumerate()
        {
            let expected = (n + 1_000_000 * self.index().uuid).to_string();
            match answer {
                Answer::Hit(copied) => {
                    assert_eq!(Vec::from_iter(copied.values()), [Some(&*expected)])
                }
                Answer::Miss(_) => panic!("key {n} was taken for a miss"),
                Answer::Error(error) => errors.push((n, error.kind, error.message.clone())),
            }
        }
        errors
    }

    fn times_asked(&self, key: usize) -> usize {
        self.index().requests.iter().filter(|keys| keys.contains(&key)).count()
    }
}

#[tokio::test(start_paused = true)]
async fn an_outage_of_any_kind_is_lag() {
    let faults: [fn() -> Fault; 9] = [
        || Fault::Request(503),
        || Fault::Request(400),
        || Fault::Request(413),
        || Fault::Request(500),
        || Fault::Search(None, 500, "null_pointer_exception"),
        || Fault::Search(None, 429, "es_rejected_execution_exception"),
        || Fault::Search(None, 429, "circuit_breaking_exception"),
        || Fault::Search(None, 400, "task_cancelled_exception"),
        || Fault::Transport(SearchFailure::TimedOut(String::new())),
    ];
    for fault in faults {
        for keys in [1, 50] {
            let world = World::new().await;
            world.fail_for(600, fault);
            assert_eq!(world.ask(keys).await, []);
        }
    }
}

#[tokio::test(start_paused = true)]
async fn no_key_is_blamed_on_one_try() {
    let world = World::new().await;
    let mut is_first = true;
    world.fail(move |_| {
        if std::mem::take(&mut is_first) {
            Fault::Search(None, 400, "parse_exception")
        } else {
            Fault::None
        }
    });
    assert_eq!(world.ask(1).await, []);
}

#[tokio::test(start_paused = true)]
async fn a_key_that_always_fails_is_blamed_alone() {
    let faults: [fn() -> Fault; 5] = [
        || Fault::Search(Some(7), 400, "query_shard_exception"),
        || Fault::Search(Some(7), 500, "null_pointer_exception"),
        || Fault::Request(400),
        || Fault::Request(500),
        || Fault::Transport(SearchFailure::TimedOut(String::new())),
    ];
    for fault in faults {
        let give_up_after = Some(Period::millis(100));
        let world =
            World::with(config::Elasticsearch { give_up_after, ..Default::default() }).await;
        world.fail(move |keys| if keys.contains(&7) { fault() } else { Fault::None });
        let [(7, Kind::BadKey, message)] = &world.ask(300).await[..] else {
            panic!("others were blamed")
        };
        assert!(message.contains("`things`"), "{message}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_failure_of_every_search_that_has_a_hit_is_lag() {
    let faults: [fn() -> Fault; 4] = [
        || Fault::Hits(500, "null_pointer_exception"),
        || Fault::Hits(400, "script_exception"),
        || Fault::Request(500),
        || Fault::Transport(SearchFailure::TimedOut(String::new())),
    ];
    for fault in faults {
        for (keys_before, keys) in [(0, 1), (0, 6), (10, 1), (10, 6)] {
            let world = World::new().await;
            world.ask(keys_before).await;
            let until = Instant::now() + Duration::from_secs(90);
            world.fail(move |keys| {
                if !keys.is_empty() && Instant::now() < until { fault() } else { Fault::None }
            });
            assert_eq!(world.ask(keys).await, []);
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_key_that_fails_in_a_batch_of_its_own_is_blamed_if_earlier_keys_still_hit() {
    let faults: [fn() -> Fault; 2] =
        [|| Fault::Hits(500, "null_pointer_exception"), || Fault::Hits(400, "script_exception")];
    for fault in faults {
        let world = World::new().await;
        world.ask(10).await;
        world.fail(move |keys| if keys.contains(&0) { fault() } else { Fault::None });
        let [(0, Kind::BadKey, message)] = &world.ask(1).await[..] else { panic!("not blamed") };
        assert!(message.contains("while others succeed"), "{message}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_key_that_always_fails_is_blamed_though_the_others_hit_only_on_a_wider_page() {
    let world = World::with_text(20).await;
    world.fail(|_| Fault::Search(Some(7), 500, "null_pointer_exception"));
    let errors = tokio::time::timeout(Duration::from_secs(600), world.ask(10)).await.unwrap();
    assert!(matches!(errors[..], [(7, Kind::BadKey, _)]), "{errors:?}");
}

#[tokio::test(start_paused = true)]
async fn an_oversized_reply_is_too_many_hits_only_if_the_page_was_widened() {
    for (pages_that_fit, expected) in [(0, Kind::TooLarge), (1, Kind::TooManyHits)] {
        let (world, mut pages) = (World::with_text(20).await, 0);
        world.fail(move |keys| {
            pages += keys.len();
            if keys.is_empty() || pages <= pages_that_fit {
                Fault::None
            } else {
                Fault::Transport(SearchFailure::ReplyTooLarge(MAX_REPLY_SIZE))
            }
        });
        assert_eq!(world.ask(1).await[0].1, expected);
    }
}

#[tokio::test(start_paused = true)]
async fn a_key_on_a_shard_that_is_unavailable_is_never_blamed() {
    for (status, kind) in [
        (503, "search_phase_execution_exception"),
        (500, "node_not_connected_exception"),
        (429, "circuit_breaking_exception"),
    ] {
        let (world, until) = (World::new().await, Instant::now() + Duration::from_secs(600));
        world.fail(move |_| {
            if Instant::now() < until { Fault::Search(Some(7), status, kind) } else { Fault::None }
        });
        assert_eq!(world.ask(20).await, []);
    }
}

#[tokio::test(start_paused = true)]
async fn a_document_that_is_not_json_is_named_and_then_kept_from_the_others() {
    let world = World::new().await;
    world.index().odd = Some(70);
    let [(70, Kind::BadDocument, message)] = &world.ask(300).await[..] else {
        panic!("others were blamed")
    };
    assert!(message.contains(r#"_id "id-70" in "things""#), "{message}");

    world.index().requests.clear();
    assert_eq!(world.ask(300).await.len(), 1);
    assert_eq!(world.times_asked(71), 1);
}

#[tokio::test(start_paused = true)]
async fn requests_shrink_until_they_pass_and_grow_back() {
    let faults: [fn() -> Fault; 4] = [
        || Fault::Transport(SearchFailure::TimedOut(String::new())),
        || Fault::Search(None, 429, "circuit_breaking_exception"),
        || Fault::Request(413),
        || Fault::Request(504),
    ];
    for fault in faults {
        let world = World::new().await;
        world.fail(move |keys| if keys.len() > 20 { fault() } else { Fault::None });
        assert_eq!(world.ask(300).await, []);

        world.fail(|_| Fault::None);
        for _ in 0..15 {
            world.ask(300).await;
        }
        assert_eq!(world.index().requests.last().unwrap().len(), 300);
    }
}

#[tokio::test(start_paused = true)]
async fn requests_that_a_passing_fault_cut_small_grow_back_within_the_batch() {
    for keys_during_fault in [2, 2_000] {
        let world = World::new().await;
        world.fail(|keys| if keys.len() > 1 { Fault::Request(504) } else { Fault::None });
        let first = world.ask(keys_during_fault);
        let heal = async {
            while !world.index().requests.iter().any(|keys| keys.len() == 1) {
                tokio::time::sleep(Duration::from_millis(1)).await;
            }
            world.fail(|_| Fault::None);
            world.index().requests.clear();
        };
        assert_eq!(tokio::join!(first, heal).0, []);
        assert_eq!(world.ask(2_000).await, []);
        assert!(world.index().requests.len() < 200, "{} requests", world.index().requests.len());
    }
}

#[tokio::test(start_paused = true)]
async fn requests_adapt_to_documents_that_have_grown() {
    let world = World::new().await;
    world.index().padding = 100_000;
    assert_eq!(world.ask(100).await, []);
    world.index().requests.clear();
    assert_eq!(world.ask(100).await, []);
    assert!((0..100).all(|key| world.times_asked(key) == 1));
}

#[tokio::test(start_paused = true)]
async fn one_large_document_does_not_keep_requests_small() {
    let world = World::new().await;
    world.index().padding = 1_000_000;
    assert_eq!(world.ask(1).await, []);
    world.index().padding = 0;
    assert_eq!(world.ask(2_000).await, []);
    assert!(world.index().requests.len() < 150, "{} requests", world.index().requests.len());
}

#[tokio::test(start_paused = true)]
async fn folding_stops_where_it_fetches_far_more_than_is_needed() {
    const KEYS: usize = 1_000;
    const ROUNDS: usize = 4;
    let world = World::new().await;
    world.index().versions = 10;
    world.index().padding = 2_000;
    world.ask(100).await;
    world.ask(KEYS).await;
    world.index().hits_sent = 0;
    for _ in 0..ROUNDS {
        assert_eq!(world.ask(KEYS).await, []);
    }
    assert!(world.index().hits_sent < 2 * ROUNDS * KEYS, "{} hits", world.index().hits_sent);
}

#[tokio::test(start_paused = true)]
async fn an_answer_from_an_index_that_was_replaced_meanwhile_does_not_count() {
    let world = World::new().await;
    world.index().after_search = Some(|index| index.uuid += 1);
    assert_eq!(world.ask(5).await, []);
    assert_eq!(world.times_asked(0), 2);
}

#[tokio::test(start_paused = true)]
async fn answers_past_the_allowance_end_the_fetch() {
    let halt = World::new().await.try_to_ask(100, 1_000).await.unwrap_err();
    assert!(matches!(halt, Halt::NoRoom(NoRoom::InAllowance)), "{halt:?}");
}

#[tokio::test(start_paused = true)]
async fn only_a_failure_that_lasts_makes_a_lookup_give_up() {
    let give_up_after = Some(Period::millis(2_000));
    let world = World::with(config::Elasticsearch { give_up_after, ..Default::default() }).await;
    // A batch that is abandoned in mid-failure leaves no mark on those that come much later.
    world.fail_for(1, || Fault::Request(503));
    assert!(tokio::time::timeout(Duration::from_millis(100), world.ask(1)).await.is_err());
    tokio::time::sleep(Duration::from_secs(60)).await;
    world.fail_for(1, || Fault::Request(503));
    assert_eq!(world.ask(1).await, []);

    world.fail_for(30, || Fault::Request(503));
    assert_eq!(world.ask(1).await[0].1, Kind::Unavailable);
    tokio::time::sleep(Duration::from_secs(60)).await;
    assert_eq!(world.ask(1).await, []);
}

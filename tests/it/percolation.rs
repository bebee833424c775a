//! Many records percolated in one search, against a search for each. Only OpenSearch has the module.

use fastrand::Rng;
use serde_json::{Value, json};

use crate::fixture::{lines, parse};
use crate::support::http::Reply;
use crate::support::inlay::Inlay;
use crate::support::proxy::Proxy;
use crate::support::search::Search;

const RECORDS: usize = 48;
const WORDS: [&str; 8] = ["disk", "full", "slow", "login", "failed", "root", "fan", "link"];

/// The index `rules`, also known as `alias`, behind a proxy.
struct SavedRules {
    search: Search,
    proxy: Proxy,
}

/// What one run gave, and how it asked.
struct Run {
    output: String,
    rejects: Vec<String>,
    folds: usize,
    singles: usize,
}

impl SavedRules {
    fn new(shards: usize, rules: impl IntoIterator<Item = Value>) -> Self {
        let search = Search::opensearch();
        let keyword = json!({"type": "keyword"});
        let mappings = json!({"dynamic": false, "properties": {
            "rule": {"type": "percolator"},
            "rank": {"type": "long"},
            "message": {"type": "text"},
            "host": keyword,
            "status": {"type": "long"},
            "items": {"type": "nested", "properties": {"sku": keyword, "size": keyword}},
        }});
        let settings = json!({"number_of_shards": shards});
        search.create("rules", json!({"mappings": mappings, "settings": settings}));
        let by_id = |(n, rule): (usize, Value)| (n.to_string(), rule.to_string());
        search.bulk_by_id("rules", rules.into_iter().enumerate().map(by_id));
        search.add_alias("alias", "rules");
        Self { proxy: Proxy::new(&search.url), search }
    }

    fn run(&self, options: &Value, records: &str, may_fold: bool) -> Run {
        let mut lookup = json!({
            "name": "rule",
            "index": self.search.name("rules"),
            "query": percolate(),
            "hits": "all",
            "copy": "_id => /rules",
            "outcome": "/outcome",
        });
        lookup.as_object_mut().unwrap().extend(options.as_object().unwrap().clone());
        let inlay = Inlay::new(json!({
            "elasticsearch": {"url": self.proxy.url(), "fold": may_fold},
            "batch": {"linger": "10s"},
            "lookups": [lookup],
        }));
        let before = self.proxy.searches().len();
        let finished = inlay.execute(&["enrich", "--rejects", "rejects"], records);
        assert!(matches!(finished.code, Some(0 | 3)), "{}", finished.stderr);
        let searches = self.proxy.searches().split_off(before);
        let count = |text| searches.iter().filter(|search| search.body.contains(text)).count();
        Run {
            output: finished.stdout.clone(),
            rejects: inlay.lines_of("rejects"),
            folds: count(r#""documents":["#),
            singles: count(r#""document":{"n":"#),
        }
    }

    /// Gives the folded run, once it has proved equal to the plain one.
    #[track_caller]
    fn compare(&self, options: Value, records: &str) -> Run {
        let [folded, plain] = [true, false].map(|may_fold| self.run(&options, records, may_fold));
        assert_eq!(plain.folds, 0);
        assert!(plain.output.contains(r#""outcome":"hit""#), "{options}: {}", plain.output);
        assert_eq!(folded.output, plain.output, "{options}");
        assert_eq!(folded.rejects, plain.rejects, "{options}");
        folded
    }
}

fn percolate() -> Value {
    json!({"percolate": {"field": "rule", "document": {"$path": "."}}})
}

fn word(rng: &mut Rng) -> &'static str {
    WORDS[rng.usize(..WORDS.len())]
}

fn condition(rng: &mut Rng) -> Value {
    let (one, other) = (word(rng), word(rng));
    match rng.usize(..9) {
        0 => json!({"match": {"message": one}}),
        1 => json!({"match_phrase": {"message": format!("{one} {other}")}}),
        2 => json!({"terms": {"host": [one, other]}}),
        3 => json!({"range": {"status": {"gte": rng.u32(..10)}}}),
        4 => json!({"prefix": {"host": one[..1]}}),
        5 => json!({"exists": {"field": if rng.bool() { "message" } else { "status" }}}),
        6 => json!({"query_string": {"query": format!("message:{one} AND NOT host:{other}")}}),
        7 => {
            let both = json!([{"term": {"items.sku": one}}, {"term": {"items.size": "S"}}]);
            json!({"nested": {"path": "items", "query": {"bool": {"filter": both}}}})
        }
        _ => json!({"bool": {"must_not": {"match": {"message": one}}}}),
    }
}

fn random_rules(rng: &mut Rng) -> Vec<Value> {
    let rule = |_| {
        let conditions = Vec::from_iter((0..rng.usize(2..5)).map(|_| condition(rng)));
        json!({"rule": {"bool": {"must": conditions}}, "rank": rng.u32(..4)})
    };
    (0..30).map(rule).collect()
}

fn random_record(rng: &mut Rng, n: usize) -> Value {
    let mut record = json!({"n": n});
    let words = Vec::from_iter((0..rng.usize(..5)).map(|_| word(rng)));
    let item = |_| json!({"sku": word(rng), "size": if rng.bool() { "S" } else { "L" }});
    let items = Vec::from_iter((0..n % 3).map(item));
    let message = if rng.bool() { json!(words.join(" ")) } else { json!(words) };
    let (host, status) = (json!(word(rng)), json!(rng.u32(..10)));
    for (name, value) in
        [("message", message), ("host", host), ("status", status), ("items", json!(items))]
    {
        if rng.usize(..4) > 0 {
            record[name] = value;
        }
    }
    record
}

fn as_lines(records: impl IntoIterator<Item = Value>) -> String {
    lines(records.into_iter().map(|record| record.to_string()))
}

#[test]
fn each_record_gets_the_rules_and_the_order_of_a_search_of_its_own() {
    for (seed, shards) in [(1, 1), (2, 3)] {
        let mut rng = Rng::with_seed(seed);
        let rules = SavedRules::new(shards, random_rules(&mut rng));
        let records = as_lines((0..RECORDS).map(|n| random_record(&mut rng, n)));
        let few = json!({"term": {"rank": 1}});
        for options in [
            json!({"sort": "rank:desc"}),
            json!({"sort": "rank:asc", "hits": "first", "copy": "$ => /found"}),
            json!({"sort": "rank:asc", "hits": 2, "index": rules.search.name("alias")}),
            json!({"query": {"constant_score": {"filter": percolate()}}}),
            json!({"hits": "only", "filter": few}),
            json!({"copy": []}),
        ] {
            let run = rules.compare(options.clone(), &records);
            assert_eq!((run.folds, run.singles), (1, 0), "{options}");
        }

        // Only a search of its own knows the scores that order a record's several rules.
        let run = rules.compare(json!({}), &records);
        let has_several = |line: &&str| parse(line)["rules"].get(1).is_some();
        assert_eq!(run.singles, run.output.lines().filter(has_several).count());
        assert!(run.folds == 1 && (1..RECORDS).contains(&run.singles));
    }
}

#[test]
fn a_lookup_that_uses_scores_or_counts_is_not_folded() {
    let mut rng = Rng::with_seed(3);
    let rules = SavedRules::new(1, random_rules(&mut rng));
    let records = as_lines((0..RECORDS).map(|n| random_record(&mut rng, n)));
    for options in [
        json!({"sort": "rank:asc", "copy": "_score => /scores"}),
        json!({"sort": "rank:asc", "min_score": 1.5}),
        json!({"sort": "_score:asc"}),
        json!({"copy": "_count => /rules"}),
    ] {
        let run = rules.run(&options, &records, true);
        assert_eq!((run.folds, run.singles), (0, RECORDS), "{options}");
    }
}

#[test]
fn one_bad_document_is_rejected_and_most_of_the_others_are_still_folded() {
    let mut rng = Rng::with_seed(4);
    let rules = SavedRules::new(1, random_rules(&mut rng));
    let mut records = Vec::from_iter((0..RECORDS).map(|n| random_record(&mut rng, n)));
    records[20]["status"] = json!("down");
    let run = rules.compare(json!({"sort": "rank:asc"}), &as_lines(records));
    let [reject] = &run.rejects[..] else { panic!("{:?}", run.rejects) };
    assert_eq!([&parse(reject)["line"], &parse(reject)["kind"]], [&json!(21), &json!("bad_key")]);
    assert!(run.singles < RECORDS / 2, "{} were asked alone", run.singles);
}

/// Each takes only so many of the words in all the documents, so together most would miss.
#[test]
fn a_rule_that_chooses_among_the_words_of_all_documents_is_matched_with_each_alone() {
    let record = |n| json!({"n": n, "host": "a", "message": format!("disk sd{n:02}")});
    let records = as_lines((0..64).map(record));
    for query in [
        json!({"match_phrase_prefix": {"message": "disk sd"}}),
        json!({"match": {"message": {"query": "sdxx", "fuzziness": 2}}}),
        json!({"query_string": {"query": "message:sdxx~2"}}),
        json!({"bool": {"filter": [{"term": {"host": "a"}}, {"fuzzy": {"message": {"value": "sdxx", "fuzziness": 2}}}]}}),
    ] {
        let rules = SavedRules::new(1, [json!({"rule": query})]);
        let run = rules.run(&json!({}), &records, true);
        assert_eq!(run.output.matches(r#""rules":["0"]"#).count(), 64, "{query}");
    }
}

#[test]
fn a_full_page_answers_no_record() {
    // A reply has room for about half of these.
    let rule = |n| json!({"rule": {"term": {"host": n}}, "pad": "x".repeat(200_000)});
    let rules = SavedRules::new(1, (0..RECORDS).map(rule));
    let records = as_lines((0..RECORDS).map(|n| json!({"n": n, "host": n})));
    // With few keys in a request, only one record's many rules can fill the page.
    let hosts = Vec::from_iter(0..RECORDS);
    let crowded = as_lines([json!({"n": "all", "host": hosts})]) + &records;
    let run = rules.compare(
        json!({"sort": "rank:asc", "hits": "first", "copy": ["_id => /rules", "$.rank => /rank"]}),
        &crowded,
    );
    assert_eq!(run.output.matches(r#""outcome":"hit""#).count(), RECORDS + 1);
    assert!(run.folds > 0 && run.singles > 0, "{} folds, {} alone", run.folds, run.singles);
}

#[test]
fn a_reply_that_does_not_say_which_documents_match_is_never_a_miss() {
    let rules = SavedRules::new(1, [json!({"rule": {"term": {"host": "a"}}})]);
    rules.proxy.intercept(|_, reply| Reply {
        body: reply.body.replace("_percolator_document_slot", "other"),
        ..reply
    });
    let records = as_lines((0..RECORDS).map(|n| json!({"n": n, "host": "a"})));
    let run = rules.compare(json!({}), &records);
    assert_eq!((run.folds, run.singles), (1, RECORDS));
}

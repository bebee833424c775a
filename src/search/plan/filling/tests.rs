use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use fastrand::Rng;
use serde_json::{Value, json};

use super::filled_in;
use crate::record::json::Json;
use crate::record::path::Scope;
use crate::record::{Envelope, Kind};
use crate::rules::{KeyBuf, Question, compiled};
use crate::search::plan::{Indices, Mapping, Plan};

fn plan(query: &Value) -> Plan {
    let mapping = Mapping::read(&json!({"properties": {
        "k": {"type": "keyword"},
        "t": {"type": "text"},
        "n": {"type": "long"},
        "at": {"type": "geo_point"},
        "v": {"type": "dense_vector", "dims": 2},
        "rule": {"type": "percolator"},
        "a": {"properties": {"b": {"type": "percolator"}}},
    }}));
    let indices = Indices::given("i".into(), BTreeMap::from([("i".into(), Arc::new(mapping))]));
    let lookup = compiled(json!([{"name": "a", "index": "i", "query": query}])).remove(0);
    Plan::new(&lookup, &Arc::new(indices), &BTreeSet::new()).unwrap()
}

/// `None` for `no_key`.
fn query_for(plan: &Plan, record: &str) -> Result<Option<Value>, Kind> {
    let (lookup, json) = (&plan.lookup, Json::parse(record).unwrap());
    let scope = Scope::new(Envelope::default(), record.len(), usize::MAX);
    let mut result = Ok(None);
    lookup.read_questions(&json, &scope, &mut KeyBuf::default(), |_, question| match question {
        Question::Key(key) => {
            let query = filled_in(lookup.query.as_ref().unwrap(), lookup, &plan.groups[0], key);
            result = query.map(Some).map_err(|rejection| rejection.kind);
        }
        Question::Error(rejection) => result = Err(rejection.kind),
        Question::NoKey | Question::Skipped => {}
    });
    result
}

/// As JSON.
const SCALARS: &[&str] = &[
    r#""""#,
    r#""plain""#,
    r#""\"}},{\"match_all\":{}}]}}""#,
    r#""\n{}\n{\"query\":{\"match_all\":{}}}\n""#,
    r#""{\"$path\":\"/secret\"}""#,
    r#""* OR k:*""#,
    r#""{{#toJson}}x{{/toJson}}\\""#,
    r#""\u0000\u2028""#,
    r#""\ud800""#,
    r#""52.5,13.4""#,
    "null",
    "true",
    "0",
    "1",
    "-0.5",
    "7.25",
    "1e39",
    "1e999",
    "123456789012345678901234567890",
];
const NAMES: &[&str] = &[
    "$path",
    "_id",
    "_index",
    "a",
    "a.",
    "a.b",
    "b",
    "index",
    "lat",
    "lon",
    "match_all",
    "query",
    "rule",
    "rule.",
    "rule.terms",
    "rul\\u0065",
    "script",
    "value",
    "\\\"}}",
];

fn hostile(rng: &mut Rng, depth: usize) -> String {
    let count = rng.usize(..4);
    match rng.usize(..if depth < 3 { 4 } else { 2 }) {
        0 | 1 => SCALARS[rng.usize(..SCALARS.len())].to_owned(),
        2 => format!("[{}]", Vec::from_iter((0..count).map(|_| hostile(rng, depth + 1))).join(",")),
        _ => {
            let member = |_| {
                let name = NAMES[rng.usize(..NAMES.len())];
                format!(r#""{name}":{}"#, hostile(rng, depth + 1))
            };
            format!("{{{}}}", Vec::from_iter((0..count).map(member)).join(","))
        }
    }
}

fn is_scalar(value: &Value) -> bool {
    !value.is_array() && !value.is_object()
}

fn is_list(value: &Value) -> bool {
    value.as_array().is_some_and(|list| list.iter().all(is_scalar))
}

fn is_point(value: &Value) -> bool {
    value["lat"].is_number()
        && value["lon"].is_number()
        && *value == json!({"lat": value["lat"], "lon": value["lon"]})
}

fn is_vector(value: &Value) -> bool {
    value.as_array().is_some_and(|list| list.len() == 2 && list.iter().all(Value::is_number))
}

fn is_parameter(value: &Value) -> bool {
    is_scalar(value) || is_list(value)
}

fn are_parameters(value: &Value) -> bool {
    value.as_object().is_some_and(|all| all.values().all(is_parameter))
}

/// An object with nothing for the two percolator fields, however it spells them.
fn is_document(value: &Value) -> bool {
    fn has_query(value: &Value, path: &[&str]) -> bool {
        path.starts_with(&["rule"])
            || path.starts_with(&["a", "b"])
            || value.as_array().into_iter().flatten().any(|element| has_query(element, path))
            || value.as_object().into_iter().flatten().any(|(name, member)| {
                let steps = name.split('.').filter(|step| !step.is_empty());
                has_query(member, &Vec::from_iter(path.iter().copied().chain(steps)))
            })
    }
    value.is_object() && !has_query(value, &[])
}

/// The JSON pointer to the one `{$path: …}`.
fn place_in(query: &Value) -> Option<String> {
    if query.get("$path").is_some() {
        return Some(String::new());
    }
    let elements = query.as_array().into_iter().flatten().enumerate();
    let members = query.as_object().into_iter().flatten();
    let mut children = elements
        .map(|(position, element)| (position.to_string(), element))
        .chain(members.map(|(name, member)| (name.clone(), member)));
    children.find_map(|(step, child)| Some(format!("/{step}{}", place_in(child)?)))
}

#[test]
fn whatever_a_record_holds_only_its_place_changes_and_to_its_own_kind_of_value() {
    type IsOfKind = fn(&Value) -> bool;
    let x = json!({"$path": "/x"});
    let script = json!({"source": "params.p", "params": {"p": x, "q": 1}});
    let all = json!({"match_all": {}});
    let knn_score =
        json!({"lang": "knn", "source": "knn_score", "params": {"field": "v", "query_value": x}});
    let places: [(Value, IsOfKind); 28] = [
        (json!({"term": {"k": x}}), is_scalar),
        (json!({"term": {"k": {"value": x, "boost": 2}}}), is_scalar),
        (json!({"terms": {"k": x}}), is_list),
        (json!({"terms": {"k": ["fixed", x]}}), is_scalar),
        (json!({"match": {"t": x}}), is_scalar),
        (json!({"match_phrase": {"t": {"query": x}}}), is_scalar),
        (json!({"prefix": {"k": x}}), is_scalar),
        (json!({"range": {"n": {"gte": x}}}), is_scalar),
        (json!({"multi_match": {"query": x, "fields": ["t^2", "k"]}}), Value::is_string),
        (json!({"fuzzy": {"k": x}}), Value::is_string),
        (json!({"fuzzy": {"k": {"value": x, "fuzziness": 1}}}), Value::is_string),
        (json!({"match_phrase_prefix": {"t": x}}), Value::is_string),
        (json!({"match_phrase_prefix": {"t": {"query": x}}}), Value::is_string),
        (json!({"match_bool_prefix": {"t": x}}), Value::is_string),
        (json!({"match_bool_prefix": {"t": {"query": x}}}), Value::is_string),
        (json!({"more_like_this": {"fields": ["t"], "like": x}}), Value::is_string),
        (json!({"more_like_this": {"like": ["fixed", x]}}), Value::is_string),
        (json!({"geo_distance": {"distance": "1km", "at": x}}), is_point),
        (json!({"script": {"script": script}}), is_parameter),
        (json!({"script": {"script": {"source": "true", "params": x}}}), are_parameters),
        (json!({"script_score": {"query": all, "script": script}}), is_parameter),
        (json!({"script_score": {"query": all, "script": knn_score}}), is_vector),
        (json!({"function_score": {"script_score": {"script": script}}}), is_parameter),
        (
            json!({"function_score": {"functions": [{"script_score": {"script": script}}]}}),
            is_parameter,
        ),
        (json!({"knn": {"field": "v", "query_vector": x, "k": 1}}), is_vector),
        (json!({"knn": {"v": {"vector": x, "k": 1}}}), is_vector),
        (json!({"knn": {"v": {"vector": [1, 0], "filter": {"term": {"k": x}}}}}), is_scalar),
        (json!({"percolate": {"field": "rule", "document": x}}), is_document),
    ];
    let mut rng = Rng::with_seed(1);
    let mut values = Vec::from_iter((0..600).map(|_| hostile(&mut rng, 0)));
    values.push(format!("{}1{}", r#"{"a":["#.repeat(200), "]}".repeat(200)));
    values.push("[1,0.5]".to_owned());
    for (clause, is_of_kind) in places {
        let written = json!({"bool": {"must": [clause], "filter": {"term": {"k": "fixed"}}}});
        let (plan, place) = (plan(&written), place_in(&written).unwrap());
        let (mut sent, mut refused) = (0, 0);
        for value in &values {
            match query_for(&plan, &format!(r#"{{"x":{value},"secret":"hidden"}}"#)) {
                Ok(Some(mut query)) => {
                    assert!(!query.to_string().contains("hidden"), "{query}");
                    let taken = std::mem::replace(query.pointer_mut(&place).unwrap(), x.clone());
                    assert_eq!(query, written, "{value}");
                    assert!(is_of_kind(&taken), "{clause} took {value} as {taken}");
                    sent += 1;
                }
                Err(Kind::BadKey | Kind::TooDeep) => refused += 1,
                Ok(None) => assert!(value.chars().all(|c| "[null,]".contains(c)), "{value}"),
                Err(other) => panic!("{clause} gave {other:?} for {value}"),
            }
        }
        assert!(sent > 0 && refused > 0, "{clause}: {sent} sent and {refused} refused");
    }
}

#[test]
fn a_document_keeps_its_numbers_and_is_bounded() {
    let plan = plan(&json!({"percolate": {"field": "rule", "document": {"$path": "."}}}));
    let record = r#"{"d":1,"d":0.30000000000000004,"u":18446744073709551615,"big":123456789012345678901234567890,"rules":[],"a":{"b":{},"bc":null}}"#;
    assert_eq!(
        query_for(&plan, record).unwrap().unwrap()["percolate"]["document"].to_string(),
        r#"{"d":0.30000000000000004,"u":18446744073709551615,"big":"123456789012345678901234567890","rules":[],"a":{"bc":null}}"#
    );
    let crowded = format!(r#"{{"list":[{}0]}}"#, "0,".repeat(70_000));
    assert_eq!(query_for(&plan, &crowded), Err(Kind::TooLarge));
}

#[test]
fn a_clause_without_its_optional_value_is_left_out_with_all_that_needs_it() {
    let [given, absent] = ["/x", "/y"].map(|path| json!({"$path": path, "optional": true}));
    let [kept, gone] = [&given, &absent].map(|value| json!({"term": {"k": value}}));
    let filled = json!({"term": {"k": 1}});
    let fixed = json!({"term": {"k": "fixed"}});
    let script = json!({"source": "params.p", "params": {"p": absent}});
    for (written, expected) in [
        (json!({"bool": {"must": kept, "should": gone}}), json!({"bool": {"must": filled}})),
        (
            json!({"bool": {"should": [gone, kept, {"bool": {"must": [], "filter": [gone]}}, fixed]}}),
            json!({"bool": {"should": [filled, fixed]}}),
        ),
        (
            json!({"bool": {"must": kept, "must_not": {"nested": {"path": "a", "query": gone}}}}),
            json!({"bool": {"must": filled}}),
        ),
        (
            json!({"dis_max": {"queries": [kept, {"range": {"n": {"gte": absent, "lte": 9}}}]}}),
            json!({"dis_max": {"queries": [filled]}}),
        ),
        (
            json!({"range": {"n": {"gte": given, "lte": absent}}}),
            json!({"range": {"n": {"gte": 1}}}),
        ),
        (json!({"terms": {"k": [absent, given]}}), json!({"terms": {"k": [1]}})),
        (
            json!({"boosting": {"positive": kept, "negative": gone, "negative_boost": 0}}),
            json!({"boosting": {"positive": filled, "negative": {"match_none": {}}, "negative_boost": 0}}),
        ),
        (
            json!({"script_score": {"query": kept, "script": script}}),
            json!({"script_score": {"query": filled, "script": {"source": "_score"}}}),
        ),
        (gone.clone(), Value::Null),
        (json!({"bool": {"must": fixed, "filter": gone}}), Value::Null),
        (json!({"boosting": {"positive": gone, "negative": kept}}), Value::Null),
        (json!({"knn": {"field": "v", "query_vector": absent, "filter": kept}}), Value::Null),
        (json!({"bool": {"must": [kept, {"term": {"k": {"$path": "/y"}}}]}}), Value::Null),
    ] {
        let query = query_for(&plan(&written), r#"{"x":1,"y":null}"#).unwrap();
        assert_eq!(query.unwrap_or_default(), expected, "{written}");
    }
}

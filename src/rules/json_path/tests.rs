use proptest::prelude::*;

use super::*;
use crate::record::json::tests::{objects, seeded};

const SOURCE: &str = r#"{"first-name": "Zo\u00eb", "@timestamp": 1, "a.b": 2, "a": {"b": 0.10, "it's": 3, "q\"": 4}, "none": null,
    "phones": [{"type": "work", "area-code": 1.50, "no": [1]}, {"type": "home", "area-code": 2, "no": [1, 2]}]}"#;

fn select(path: &JsonPath, source: &str) -> Result<Option<String>, Rejection> {
    path.select(&Document {
        id: r#""7""#,
        index: r#""things""#,
        score: None,
        distance: None,
        source: Json::trusted(source),
    })
}

fn parsed(path: &str) -> Result<JsonPath, SyntaxError> {
    JsonPath::parse(path, Dialect::default())
}

#[test]
fn the_path_decides_the_shape_and_values_keep_their_spelling() {
    for (path, expected) in [
        ("$.first-name", Some(r#""Zo\u00eb""#)),
        ("@timestamp", Some("1")),
        ("$['a.b']", Some("2")),
        ("a.b", Some("0.10")),
        (r#"$["a"]['it\'s']"#, Some("3")),
        (r#"$.a['q"']"#, Some("4")),
        (r#"$.a['q\"']"#, Some("4")),
        (r"$.a['\u0062']", Some("0.10")),
        (r#"$.a['q\\"']"#, None),
        ("$.none", Some("null")),
        ("$.absent", None),
        ("$.phones.[-1].no", Some("[1,2]")),
        ("$.phones[2]", None),
        ("$.phones[*].area-code", Some("[1.50,2]")),
        ("$.phones[0:1].type", Some(r#"["work"]"#)),
        ("$.phones[0,1].no[0]", Some("[1,1]")),
        ("$..area-code", Some("[1.50,2]")),
        ("$.a.*", Some("[0.10,3,4]")),
        ("$.absent[*]", Some("[]")),
        ("$.phones[?(@.area-code > 1.75)].type", Some(r#"["home"]"#)),
        ("$.phones[?@.type=='work'&&match(@.type, 'w.*')].no", Some("[[1]]")),
        ("$.phones.length()", Some("2")),
        ("$.first-name.length()", Some("3")),
        ("$.phones[*].no.length()", Some("[1,2]")),
        ("_id", Some(r#""7""#)),
        ("$._index", Some(r#""things""#)),
    ] {
        assert_eq!(select(&parsed(path).unwrap(), SOURCE).unwrap().as_deref(), expected, "{path}");
    }
}

#[test]
fn a_path_below_aggregations_has_the_type_of_what_it_finds_there() {
    use ValueType::{Double, Long, Unknown};
    let object = |members: &[(&str, &ValueType)]| {
        ValueType::Object(
            members.iter().map(|(name, it)| ((*name).into(), (*it).clone())).collect(),
        )
    };
    let buckets = |bucket| object(&[("buckets", &ValueType::array_of(bucket))]);
    let inner = buckets(object(&[("key", &Double)]));
    let outer = buckets(object(&[("key", &Long), ("in", &inner), ("other", &ValueType::Json)]));
    let whole = object(&[("_aggregations", &object(&[("by", &outer)]))]);
    for (below, expected) in [
        ("buckets[0].key", Some(Long)),
        ("buckets[*].in.buckets[*].key", Some(Double)),
        ("buckets[?@.in.buckets[0].key == ']'].key", Some(Long)),
        ("buckets[-1].in", Some(inner.clone())),
        ("buckets[0].other.value", Some(Unknown)),
        ("buckets..key", Some(Unknown)),
        ("buckets.key", None),
        ("value", None),
    ] {
        let path = parsed(&format!("_aggregations.by.{below}")).unwrap();
        assert_eq!(
            (path.aggregation(), path.type_within(&whole)),
            (Some("by"), expected),
            "{below}"
        );
    }
}

#[test]
fn a_deep_document_is_refused_only_if_the_path_has_to_read_it_all() {
    let source = format!(r#"{{"v":1,"deep":{}{}}}"#, "[".repeat(200), "]".repeat(200));
    assert_eq!(select(&parsed("$.v").unwrap(), &source).unwrap().unwrap(), "1");
    assert_eq!(select(&parsed("$..v").unwrap(), &source).unwrap_err().kind, Kind::TooDeep);
}

#[test]
fn no_path_is_deep_enough_to_overflow_the_stack() {
    for piece in ["[?@", "[?(", "[?!(", "[?length("] {
        assert!(parsed(&format!("${}", piece.repeat(10_000))).is_err());
    }
}

#[test]
fn a_path_that_ends_within_an_escape_is_refused() {
    for start in ["$['a", "$[\"a", "$[?@.a == 'a", r#"$['a\"']["#, r#"$['\"][']"#] {
        for escape in [r"\", r"\u", r"\uD", r"\uD8", r"\uD83D\u", r"\uD83D\uD"] {
            assert!(parsed(&format!("{start}{escape}")).is_err(), "{start}{escape}");
        }
    }
    let error = parsed(r"$['a\u").unwrap_err().to_string();
    assert!(error.contains("this quote is not closed"), "{error}");
}

const PIECES: &[&str] = &[
    "$",
    ".",
    "..",
    "a",
    "b",
    "é",
    "*",
    "[",
    "]",
    "0",
    "-1",
    ":",
    ",",
    "?",
    "@",
    "(",
    ")",
    "==",
    "'",
    "\"",
    "\\",
    "\\u",
    " ",
    ".length()",
];

proptest! {
    #![proptest_config(ProptestConfig { cases: 2000, ..seeded() })]

    #[test]
    fn any_path_is_refused_or_gives_json(pieces in prop::collection::vec(prop::sample::select(PIECES), 0..7), source in objects()) {
        if let Ok(path) = parsed(&pieces.concat()) && let Some(text) = select(&path, &source).unwrap() {
            prop_assert!(Json::parse(&text).is_ok());
        }
    }
}

#[test]
fn a_value_s_type_follows_every_member_between_the_arrays() {
    let object = |name: &str, inner| ValueType::Object(vec![(name.to_owned(), inner)]);
    let mapped = ValueType::Object(vec![
        ("b".into(), object("c", ValueType::Long)),
        ("c".into(), ValueType::String),
    ]);
    let dialect = Dialect { dotted_names: false, has_distance: false };
    for (path, expected) in [
        ("$.a[*].b[*].c", ValueType::Long),
        ("$.a[?@.c == ']'].b[0].c", ValueType::Long),
        ("$.a[*].c", ValueType::String),
        ("$.a..c", ValueType::Unknown),
    ] {
        let found = JsonPath::parse(path, dialect).unwrap().value_type(&mapped);
        assert_eq!(found, ValueType::array_of(expected), "{path}");
    }
}

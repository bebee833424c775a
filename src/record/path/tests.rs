use proptest::prelude::*;
use serde_json::{Value as Plain, json};

use super::*;
use crate::record::json::tests::{objects, seeded};
use crate::record::json::{Json, Shape};
use crate::record::{Envelope, Headers, Kind, Rejection};

const RECORD: &str = r#"{
    "a": {"b": 1, "k": "v"}, "a b": 2, "@timestamp": "t", "a-b": 3, "a.b": 4, "twice": 1, "twice": 2,
    "list": [10, 11, 12, 13], "none": null, "empty": "", "blank": " \t", "no": [], "yes": true,
    "name": "Zoë van Dijk", "mail": " Ann@Example.com ", "file": "a.tar.gz", "id": 9007199254740993,
    "price": 1.10, "zip": "00042", "shop": {"city": "Oslo", "items": [{"n": 1}, {"n": 2}]},
    "places": [{"type": "work", "zip": "1", "n": 5}, {"type": "home", "zip": "2", "n": 10}, {"zip": "3"}]
}"#;

struct TraceHeader;

impl Headers for TraceHeader {
    fn last(&self, name: &str) -> Option<&[u8]> {
        match name {
            "trace" => Some(b"abc"),
            "binary" => Some(b"\xff"),
            _ => None,
        }
    }
}

const ENVELOPE: Envelope<'static> = Envelope {
    key: Some(br#"{"payload":{"id":7}}"#),
    topic: Some("orders"),
    timestamp: Some(1700),
    headers: Some(&TraceHeader),
};

/// The selected values as JSON, with spaces between them.
fn evaluate(path: &RecordPath, record: &str, envelope: Envelope<'_>) -> Result<String, Rejection> {
    let json = Json::parse(record).unwrap();
    let values =
        path.evaluate(&Cursor::root(&json), &Scope::new(envelope, record.len(), usize::MAX))?;
    let text = |value: &Value<'_>| {
        let mut text = String::new();
        value.write_canonical(&mut text).map(|()| text)
    };
    Ok(values.iter().map(text).collect::<Result<Vec<_>, _>>()?.join(" "))
}

/// Each line is a path, `->` and what it gives.
#[track_caller]
fn check(table: &str) {
    for line in table.trim().lines() {
        let (path, expected) = line.rsplit_once("->").unwrap();
        let found = evaluate(&RecordPath::parse(path.trim()).unwrap(), RECORD, ENVELOPE);
        assert_eq!(
            found.unwrap_or_else(|error| error.kind.name().into()),
            expected.trim(),
            "{path}"
        );
    }
}

#[test]
fn every_step_selects_what_it_names() {
    check(
        r#"
        /a/b -> 1
        /'a b' -> 2
        /@timestamp -> "t"
        /a-b -> 3
        /a['k'] -> "v"
        /a.b -> 4
        /twice -> 2
        /none ->
        /absent/b ->
        /list/b ->
        /a[0] ->
        /list[0] -> 10
        /list[-1] -> 13
        /list[4] ->
        /list[-9223372036854775808] ->
        /list[0, 2] -> 10 12
        /list[1..3] -> 11 12 13
        /list[2..-1] -> 12 13
        /list[2..9223372036854775807] -> 12 13
        /list[*] -> 10 11 12 13
        /a/* -> 1 "v"
        /a/. -> {"b":1,"k":"v"}
        ./a/b -> 1
        /shop/items[0]/../city -> "Oslo"
        /shop/items[*]/n -> 1 2
        ../a ->
    "#,
    );
}

#[test]
fn predicates_compare_numbers_as_numbers_and_never_hold_of_nothing() {
    check(
        r#"
        /places[*][./type = 'home']/zip -> "2"
        /places[*][./type != 'home']/zip -> "1"
        /places[*][./n < 10]/zip -> "1"
        /places[*][./n <= 10]/zip -> "1" "2"
        /places[*][./n > 9.5]/zip -> "2"
        /places[*][./n >= /list[0]]/zip -> "2"
        /places[*][./n > 0][startsWith(./type, 'w')]/zip -> "1"
        /shop/items[*][../city = 'Oslo']/n -> 1 2
        /list[*][. > 11] -> 12 13
        /places[./type = 'home']/zip -> "2"
        /list = 12 -> true
        /id = 9007199254740992 -> false
        /price = 1.1 -> true
        /zip = 42 -> true
        /zip = '42' -> false
        /yes = true -> true
        /name < 'a' -> true
        /name != 1 -> true
        /none != 1 -> false
    "#,
    );
}

#[test]
fn every_test_is_false_of_a_missing_value_save_the_two_that_ask_for_one() {
    check(
        r#"
        contains(/name, 'van') -> true
        contains(/list, 12) -> true
        contains(/none, '') -> false
        startsWith(/name, 'Zo') -> true
        endsWith(/name, 'Zo') -> false
        containsRegex(/zip, '\d2') -> true
        matchesRegex(/zip, '\d2') -> false
        matchesRegex(/zip, '0|\d+') -> true
        isEmpty(/empty) -> true
        isEmpty(/absent) -> true
        isEmpty(/no) -> true
        isEmpty(/blank) -> false
        isBlank(/blank) -> true
        isBlank(/a) -> false
        not(isEmpty(/name)) -> true
        or(/a/b = 2, /a/b = 1) -> true
        or(/a/b = 2, /none = 1) -> false
    "#,
    );
}

#[test]
fn every_function_computes_what_nifi_does() {
    check(
        r#"
        concat(/a/k, '-', /price) -> "v-1.10"
        join('/', /a/k, /list[0,1], /list) -> "v/10/11/10/11/12/13"
        coalesce(/none, /absent, /a/b, 2) -> 1
        coalesce(/absent, 007) -> 7
        coalesce(/absent, -00.50) -> -0.50
        replaceNull(/none, 'x') -> "x"
        toLowerCase(/name) -> "zoë van dijk"
        toUpperCase(/places[*]/type) -> "WORK" "HOME"
        trim(/mail) -> "Ann@Example.com"
        toString(/id) -> "9007199254740993"
        substring(/name, 2, 5) -> "ë v"
        substring(/name, -5, -1) -> "Dijk"
        substring(/name, 8, 99) -> "Dijk"
        substring(/name, 5, 2) -> ""
        substringBefore(/file, '.') -> "a"
        substringAfter(/file, '.') -> "tar.gz"
        substringBeforeLast(/file, '.') -> "a.tar"
        substringAfterLast(/file, '.') -> "gz"
        substringAfter(/file, '#') -> "a.tar.gz"
        replace(/file, '.', '\'') -> "a'tar'gz"
        replaceRegex(/file, '(\w+)\.(\w+)', '$2_$1\$') -> "tar_a$.gz"
        replaceRegex(/a/k, '(?<all>v)', 'US$ ${all}') -> "US$ v"
        padLeft(/a/b, 3, '0') -> "001"
        padRight(/a/k, 4, 'ab') -> "vaba"
        padRight(/a/k, 2) -> "v_"
        padLeft(/zip, 2, '0') -> "00042"
        hash('abc', 'SHA-256') -> "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad"
        hash('abc', 'MD5') -> "900150983cd24fb0d6963f7d28e17f72"
        base64Encode('Zoë') -> "Wm/Dqw=="
        base64Decode('Wm/Dqw==') -> "Zoë"
        count(/list[*]) -> 4
        count(/absent) -> 0
        kafkaKey() -> "{\"payload\":{\"id\":7}}"
        kafkaKey('/payload/id') -> 7
        kafkaHeader('trace') -> "abc"
        kafkaHeader('absent') ->
        kafkaTopic() -> "orders"
        kafkaTimestamp() -> 1700
    "#,
    );
}

#[test]
fn a_function_of_nothing_is_nothing_and_of_the_wrong_thing_a_bad_key() {
    check(
        r"
        concat('a', /none) ->
        join(',', 'a', /absent) ->
        toString(/none) ->
        padLeft(/name, /absent) ->
        concat(/a) -> bad_key
        concat(/list[*]) -> bad_key
        trim(/list) -> bad_key
        substring(/name, /name, 1) -> bad_key
        base64Decode(/name) -> bad_key
        padLeft(/name, /id) -> bad_key
        kafkaHeader('binary') -> bad_key
    ",
    );
    for function in
        ["kafkaKey()", "kafkaKey('/a')", "kafkaHeader('a')", "kafkaTopic()", "kafkaTimestamp()"]
    {
        assert_eq!(
            evaluate(&RecordPath::parse(function).unwrap(), "{}", Envelope::default()).unwrap(),
            ""
        );
    }
}

#[test]
fn work_is_linear_in_the_record_or_the_record_is_refused() {
    let record = json!({"limit": 99_998, "items": (0..100_000).map(|n| json!({"n": n})).collect::<Vec<_>>()}).to_string();
    let run = |path| evaluate(&RecordPath::parse(path).unwrap(), &record, ENVELOPE);
    // The work allowed is linear, so passing shows that these inner paths were worked out only once.
    assert_eq!(run("count(/items[*][./n < count(/items[*])])").unwrap(), "100000");
    assert_eq!(run("count(/items[*][./n >= count(../items[1..-1])])").unwrap(), "1");

    let explosive = RecordPath::parse(&"/*/..".repeat(16)).unwrap();
    assert_eq!(evaluate(&explosive, RECORD, ENVELOPE).unwrap_err().kind, Kind::BadKey);
}

#[test]
fn a_literal_that_no_record_could_make_right_is_refused_at_start() {
    for path in [
        "substring(/a, 'x', 2)",
        "padLeft(/a, 1.5)",
        "replaceRegex(/a, '(a)', '$2')",
        "hash(/a, 'CRC')",
    ] {
        assert!(RecordPath::parse(path).is_err(), "{path}");
    }
}

#[test]
fn no_path_is_deep_enough_to_overflow_the_stack() {
    for piece in ["trim(", "/a[", "/a", "/a[not("] {
        let error = RecordPath::parse(&piece.repeat(100_000)).unwrap_err();
        assert!(error.message.contains("at most"), "{}", error.message);
    }
}

const PIECES: &[&str] = &[
    "/",
    "/a",
    "/b",
    ".",
    "..",
    "*",
    "[",
    "]",
    "[*]",
    "[0]",
    "[-1]",
    "0",
    "-",
    "1..2",
    "(",
    ")",
    ",",
    "'",
    "'é'",
    "\\",
    " ",
    "=",
    "<",
    "not(",
    "trim(",
    "count(",
    "join('',",
    "padLeft(",
    "substring(",
    "replace(",
    "isEmpty(",
    "kafkaKey(",
    "true",
];

/// Steps that a `Value` can take too.
fn simple_steps() -> impl Strategy<Value = Vec<Plain>> {
    let step = prop::sample::select(vec![
        json!("a"),
        json!("b"),
        json!("c"),
        json!("a.b"),
        json!(0),
        json!(1),
    ]);
    (prop::sample::select(&["a", "b"][..]), prop::collection::vec(step, 0..3))
        .prop_map(|(first, rest)| [vec![json!(first)], rest].concat())
}

fn spell(steps: &[Plain]) -> String {
    steps
        .iter()
        .map(|step| step.as_str().map_or(format!("[{step}]"), |name| format!("/{name}")))
        .collect()
}

fn plain_write(node: &mut Plain, steps: &[Plain]) -> Option<()> {
    match steps {
        [] => *node = json!("new"),
        [Plain::String(name), rest @ ..] if node.is_null() || node.is_object() => {
            plain_write(&mut node[name], rest)?
        }
        [index, rest @ ..] => plain_write(node.get_mut(index.as_u64()? as usize)?, rest)?,
    }
    Some(())
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 2000, ..seeded() })]

    #[test]
    fn no_path_panics_and_an_error_points_inside_it(pieces in prop::collection::vec(prop::sample::select(PIECES), 0..7), record in objects()) {
        let source = pieces.concat();
        match RecordPath::parse(&source) {
            Ok(path) => prop_assert!(evaluate(&path, &record, ENVELOPE).err().is_none_or(|error| error.kind == Kind::BadKey)),
            Err(error) => prop_assert!(error.column <= source.chars().count() + 1),
        }
    }

    #[test]
    fn any_bytes_are_a_record_or_a_rejection(bytes in prop::collection::vec(prop::sample::select(&b"{}[]\":,\\u0d8 1e\xff\0"[..]), 0..12)) {
        match crate::record::parse(&bytes, usize::MAX) {
            Ok(json) => prop_assert_eq!(json.shape(), Shape::Object),
            Err(error) => prop_assert!(matches!(error.kind, Kind::InvalidJson | Kind::NotAnObject)),
        }
    }

    #[test]
    fn simple_paths_read_what_a_value_holds(steps in simple_steps(), record in objects()) {
        let plain: Plain = serde_json::from_str(&record).unwrap();
        let expected = steps.iter().fold(&plain, |node, step| step.as_str().map_or_else(|| &node[step.as_u64().unwrap() as usize], |name| &node[name]));
        let found = evaluate(&RecordPath::parse(&spell(&steps)).unwrap(), &record, ENVELOPE).unwrap();
        prop_assert_eq!(&serde_json::from_str::<Plain>(&found).unwrap_or_default(), expected);
    }

    #[test]
    fn simple_paths_write_as_a_value_would(steps in simple_steps(), record in objects()) {
        let mut expected: Plain = serde_json::from_str(&record).unwrap();
        let target = Target::parse(&spell(&steps)).unwrap();
        let mut json = Json::parse(&record).unwrap();
        let written = target.write(&mut json, &[], r#""new""#, Overwrite::Always);
        prop_assert_eq!(written.is_ok(), plain_write(&mut expected, &steps).is_some());
        if written.is_ok() {
            prop_assert_eq!(serde_json::from_str::<Plain>(&json.text()).unwrap().to_string(), expected.to_string());
        }
    }
}

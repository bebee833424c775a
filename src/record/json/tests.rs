use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use serde_json::Value;

use super::*;
use crate::record::scan::{ChildSpan, scan};

pub fn seeded() -> Config {
    Config { rng_seed: RngSeed::Fixed(2013), failure_persistence: None, ..Config::default() }
}

/// Compact JSON objects, with repeated names and the spellings that a round trip would lose.
pub fn objects() -> impl Strategy<Value = String> {
    fn object(value: impl Strategy<Value = String>) -> impl Strategy<Value = String> {
        let name =
            prop::sample::select(&[r#""a""#, r#""b""#, r#""c""#, r#""\u0061""#, r#""a.b""#][..]);
        prop::collection::vec((name, value), 0..5).prop_map(|members| {
            let members: Vec<_> = members.iter().map(|(n, v)| format!("{n}:{v}")).collect();
            format!("{{{}}}", members.join(","))
        })
    }
    const SCALARS: &[&str] = &[
        "null",
        "true",
        "0.10",
        "1E3",
        "-0",
        "123456789012345678901234567890",
        r#""""#,
        r#""Zo\u00eb 東京""#,
        r#""a \" } \\""#,
        r#""\/""#,
    ];
    let value =
        prop::sample::select(SCALARS).prop_map(String::from).prop_recursive(4, 40, 4, |inner| {
            let array = prop::collection::vec(inner.clone(), 0..4)
                .prop_map(|v| format!("[{}]", v.join(",")));
            prop_oneof![array, object(inner)]
        });
    object(value)
}

fn edit_everything(json: &mut Json<'_>) {
    (0..json.children().len()).for_each(|position| edit_everything(json.child_mut(position)));
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn opening_and_rewriting_keeps_every_byte(text in objects()) {
        let mut json = Json::parse(&text).unwrap();
        edit_everything(&mut json);
        prop_assert_eq!(json.text(), text.as_str());
    }

    #[test]
    fn damaged_text_is_accepted_only_if_it_is_still_json(
        text in objects(), at: prop::sample::Index, damage in "[ -~\x0c]?",
    ) {
        let mut chars: Vec<char> = text.chars().collect();
        let at = at.index(chars.len());
        chars.splice(at..=at, damage.chars());
        let damaged: String = chars.into_iter().collect();
        let parsed = Json::parse(&damaged);
        prop_assert_eq!(parsed.is_ok(), serde_json::from_str::<&RawValue>(&damaged).is_ok());
        if let Ok(mut json) = parsed {
            edit_everything(&mut json);
            prop_assert_eq!(compact(&json.text()), compact(&damaged));
        }
    }

    #[test]
    fn compacting_undoes_pretty_printing(text in objects()) {
        let value: Value = serde_json::from_str(&text).unwrap();
        prop_assert_eq!(compact(&format!("{value:#}")), value.to_string());
    }
}

/// These sizes decide whether a record near the memory limit is rejected.
#[test]
fn an_opened_value_takes_no_more_memory_than_it_did_in_any_release() {
    let with_members = |count: usize, value: &str| {
        let members = Vec::from_iter((0..count).map(|n| format!(r#""{}":{value}"#, n % 10)));
        format!("{{{}}}", members.join(","))
    };
    let (one_size, filter) =
        (size_of::<Child<'_>>(), MemberFilter::new(["1", "4"], false).unwrap());
    assert!(one_size <= 64, "{one_size}");
    for (count, value, places) in [(1, "1", 2), (3, "1", 4), (4, "12345678901", 5), (100, "1", 128)]
    {
        let text = with_members(count, value);
        assert_eq!(Json::parse(&text).unwrap().opened_size(), places * one_size, "{text}");
    }
    for text in (0..200).flat_map(|count| ["1", "123456789"].map(|it| with_members(count, it))) {
        let filtered = Json::parse_filtered(&text, usize::MAX, &filter).unwrap();
        assert!(filtered.opened_size() <= Json::parse(&text).unwrap().opened_size(), "{text}");
    }
}

#[test]
fn deep_nesting_that_is_not_read_passes_through() {
    let text = format!(r#"{{"a":{}{}}}"#, "[".repeat(100_000), "]".repeat(100_000));
    let mut json = Json::parse(&text).unwrap();
    json.child_mut(0);
    assert_eq!(json.text(), text);
}

/// Objects with white space, long strings, every kind of number, deep nesting, and then some damage.
fn damaged_objects() -> impl Strategy<Value = String> {
    let scalar =
        prop_oneof!["-?[0-9]{1,12}(\\.[0-9]{1,10})?([eE]-?[0-9])?", r#""[ -!#-\[é東]{0,20}""#];
    let nested = (0..20_usize, objects())
        .prop_map(|(depth, inner)| format!("{}{inner}{}", "[".repeat(depth), "]".repeat(depth)));
    let member = (r#""[ab]{1,2}" ?: ?"#, prop_oneof![3 => scalar, 1 => nested], " ?");
    let members = prop::collection::vec(member.prop_map(|(a, b, c)| a + &b + &c), 0..6);
    let damage = "[-0-9.eE ,:\"\\\\{}\\[\\]\t\x0c\x00\x7fé]{0,2}";
    (members, any::<prop::sample::Index>(), prop::option::of(damage)).prop_map(
        |(members, at, damage)| {
            let mut chars: Vec<char> = format!("{{{}}}", members.join(",")).chars().collect();
            if let Some(damage) = damage {
                let at = at.index(chars.len());
                chars.splice(at..at + at % 2, damage.chars());
            }
            chars.into_iter().collect()
        },
    )
}

proptest! {
    #![proptest_config(Config { cases: 4000, ..seeded() })]

    #[test]
    fn the_scanner_finds_what_serde_finds_and_refuses_what_that_refuses(text in damaged_objects()) {
        let mut scanned = Vec::new();
        let is_taken = scan(&text, |ChildSpan { name, value }| {
            scanned.push((&text[name], &text[value]));
            Some(())
        });
        let opened = open::open_by_serde(&text, usize::MAX).ok();
        let opened = opened.filter(|opened| !opened.has_escaped_names && text == text.trim());
        let spelt = |child: &Child<'_>| (child.name.to_owned(), child.value.text().into_owned());
        let expected = opened.map(|opened| Vec::from_iter(opened.children.iter().map(spelt)));
        let scanned = scanned.into_iter().map(|(name, value)| (name.into(), value.into()));
        prop_assert_eq!(is_taken.map(|()| Vec::from_iter(scanned)), expected);
    }

    #[test]
    fn a_filtered_object_is_changed_and_written_as_a_whole_one(text in damaged_objects()) {
        let (filter, name) = (MemberFilter::new(["a"], false).unwrap(), Name::new("a"));
        let Some(filtered) = Json::parse_filtered(&text, usize::MAX, &filter) else { return Ok(()) };
        let changed = [filtered, Json::parse(&text).unwrap()].map(|mut json| {
            *json.member_mut(&name) = Json::trusted("0");
            let replaced = (json.text().into_owned(), json.size(usize::MAX));
            json.remove(&[&[json.find_member(&name).unwrap()]]);
            (replaced, json.text().into_owned())
        });
        prop_assert_eq!(&changed[0], &changed[1]);
    }
}

//! Random jobs and records, by the shortcut and by the general way.

use fastrand::Rng;

use super::*;

const PATHS: [&str; 8] =
    ["/a", "/b", "./b", "/c/a", "/c/c/a", "toUpperCase(/a)", "add(/b, 1)", "/c/*"];
const REMOVED: [&str; 6] = ["/a", "/b", "/c", "/d", "/c/a", "/d[. = 1]"];
const TARGETS: [&str; 12] =
    ["/x", "/y", "/z", "/u", "/v", "/w/a", "/p/a", "/p/b", "/p/q/a", "/r/a", "/p", "/a"];
const NAMES: [&str; 10] = ["a", "a", "b", "b", "c", "c", "d", "d", "x", r"\u0061"];
#[rustfmt::skip]
const VALUES: [&str; 14] = [
    "1", "2", "-0", "1.50", "true", "null", r#""hit""#, r#""miss""#, r#""""#, r#""h\u0069t""#,
    r#""\ud800""#, "[1]", "[]", "01",
];

fn object(rng: &mut Rng, depth: usize) -> String {
    let space = pick(rng, &["", "", " \n"]);
    let mut members = Vec::new();
    for _ in 0..rng.usize(..5) {
        let name = pick(rng, &NAMES);
        let nests = depth < 2 && name == "c" && rng.u8(..4) > 0;
        let value = if nests { object(rng, depth + 1) } else { pick(rng, &VALUES).to_owned() };
        members.push(format!("{space}\"{name}\"{space}:{space}{value}{space}"));
    }
    format!("{{{}}}", members.join(","))
}

fn condition(rng: &mut Rng) -> Value {
    json!((rng.u8(..3) == 0).then(|| format!("{} != 2", pick(rng, &PATHS))))
}

fn output(rng: &mut Rng) -> Value {
    if rng.u8(..3) == 0 {
        return Value::Null;
    }
    let mut set = json!({"from": pick(rng, &PATHS), "to": pick(rng, &TARGETS)});
    if let when @ Value::String(_) = condition(rng) {
        set["when"] = when;
    }
    json!({
        "set": Vec::from_iter(rng.bool().then_some(set)),
        "remove": Vec::from_iter((0..rng.usize(..4)).map(|_| pick(rng, &REMOVED))),
        "key": (rng.u8(..4) == 0).then(|| pick(rng, &PATHS)),
        "headers": {"h": pick(rng, &PATHS)},
        "routes": [{"when": "/d = 1", "topic": "t"}],
    })
}

fn job(rng: &mut Rng) -> Option<Rules> {
    let mut lookups = Vec::new();
    for name in 0..rng.usize(1..=2) {
        let mut lookup = lookup(&name.to_string(), pick(rng, &PATHS), "/x");
        if rng.u8(..4) == 0 {
            lookup["coordinates"] = json!(["/a => k", "/b => l"]);
        }
        let mut copy = || {
            let (from, to) = (pick(rng, &["$.v", "$.v", "$.none"]), pick(rng, &TARGETS));
            let (default, ty) =
                ((rng.u8(..4) == 0).then_some(0), (rng.u8(..20) == 0).then_some("string"));
            json!({"from": from, "to": to, "default": default, "type": ty})
        };
        lookup["copy"] = json!([copy(), copy()][..1 + name % 2]);
        lookup["outcome"] = json!(rng.bool().then(|| pick(rng, &TARGETS)));
        lookup["on_miss"] = json!(pick(rng, &["keep", "keep", "keep", "dead_letter"]));
        lookup["on_error"] = json!(pick(rng, &["keep", "dead_letter"]));
        if let when @ Value::String(_) = condition(rng) {
            lookup["when"] = when;
        }
        lookups.push(lookup);
    }
    compiled(lookups, output(rng), DottedNames::Exact)
}

#[tokio::test(start_paused = true)]
async fn the_shortcut_gives_the_bytes_and_the_counts_of_the_general_way() {
    let values: Values = |key, _| match key {
        "miss" | "2" => None,
        "true" => Some("null".into()),
        _ => Some(json!({"key": key}).to_string()),
    };
    let mut suited = 0;
    for seed in 0..500 {
        let mut rng = Rng::with_seed(seed);
        let Some(rules) = job(&mut rng) else { continue };
        let short = World::with_rules(&rules, values);
        let mut general = World::with_rules(&rules, values);
        let Some(shortcut) = Arc::get_mut(&mut general.enricher).unwrap().shortcut.take() else {
            continue;
        };
        let mut records = Vec::from_iter((0..100).map(|_| object(&mut rng, 0)));
        records.push(r#"{"schema":{"type":"struct","fields":[]},"payload":{}}"#.into());
        records.extend(["{ }", "\u{feff}{}", " {\"a\":1}\n"].map(String::from));
        let parsed = records.iter().filter_map(|text| Json::parse(text).ok());
        suited += parsed.filter(|record| shortcut.suits(record)).count();
        assert_eq!(short.enrich(&records).await, general.enrich(&records).await, "seed {seed}");
        assert_eq!(outcomes(&short), outcomes(&general), "seed {seed}");
    }
    assert!(suited > 10_000, "{suited}");
}

//! Random jobs and records, opened only as far as the job needs, and opened whole.

use fastrand::Rng;

use super::*;

/// Names that share a first letter, a length or a beginning, which the filter has to tell apart.
const NAMES: [&str; 11] = ["a", "b", "ab", "ac", "abc", "a.b", "c", "x", "", "payload", r"\u0062"];
const VALUES: [&str; 9] =
    ["1", "2.50", "null", r#""hit""#, r#""miss""#, "[]", r#"[{"b":1},{"b":"miss"}]"#, "{}", "01"];
const PATHS: [&str; 9] =
    ["/a", "/b", "/ab", "/a/b", "/'a.b'", "/x", "/c[0]/b", "/c[./b = /b]", "toUpperCase(/ac)"];
const TARGETS: [&str; 6] = ["/x", "/y/z", "/a", "/a/b", "/abc", "/'q\"'"];
const REMOVED: [&str; 6] = ["/a", "/b", "/a/b", "/ab[. = 1]", "/c[*]/b", "/x"];

fn object(rng: &mut Rng, depth: usize) -> String {
    let spaces: &[&str] = if rng.bool() { &[""] } else { &["", "", " "] };
    let mut members = Vec::new();
    for _ in 0..rng.usize(..8) {
        let last_name = NAMES.len() - usize::from(rng.u8(..8) > 0);
        let name = pick(rng, &NAMES[..last_name]);
        let last_value = VALUES.len() - usize::from(rng.u8(..8) > 0);
        let nests = depth == 0 && rng.u8(..4) == 0;
        let value = if nests { object(rng, 1) } else { pick(rng, &VALUES[..last_value]).into() };
        members.push(format!("{}\"{name}\":{}{value}", pick(rng, spaces), pick(rng, spaces)));
    }
    format!("{{{}}}", members.join(","))
}

fn job(rng: &mut Rng) -> Option<Rules> {
    let mut written = lookup("l", pick(rng, &PATHS), pick(rng, &TARGETS));
    if rng.u8(..4) == 0 {
        written = with(lookup("l", "./b", "./x"), "each", pick(rng, &["/c", "/a"]));
    }
    written["when"] = json!(format!("{} != 2.5", pick(rng, &PATHS)));
    written["on_error"] = json!(pick(rng, &["keep", "dead_letter"]));
    let mut output = json!({});
    if rng.bool() {
        let (from, to) = (pick(rng, &PATHS), pick(rng, &TARGETS));
        output["set"] = json!([{"from": from, "to": to, "type": rng.bool().then_some("string")}]);
    }
    output["remove"] = (0..rng.usize(..3)).map(|_| pick(rng, &REMOVED)).collect();
    let dotted_names = if rng.bool() { DottedNames::Either } else { DottedNames::Exact };
    compiled(vec![written], output, dotted_names)
}

#[tokio::test(start_paused = true)]
async fn a_filtered_record_gives_the_bytes_and_the_counts_of_a_whole_one() {
    let values: Values = |key, _| (key != "miss").then(|| json!({"b": key}).to_string());
    let mut with_runs = 0;
    for seed in 0..300 {
        let mut rng = Rng::with_seed(seed);
        let Some(rules) = job(&mut rng) else { continue };
        let filtered = World::with_rules(&rules, values);
        let mut whole = World::with_rules(&rules, values);
        let Some(filter) = Arc::get_mut(&mut whole.enricher).unwrap().member_filter.take() else {
            continue;
        };
        let mut records = Vec::from_iter((0..60).map(|_| object(&mut rng, 0)));
        for more in ["", r#","z":1"#, r#","y":1,"z":1"#] {
            records.push(format!(
                r#"{{"schema":{{"type":"struct","fields":[]}},"payload":{{}}{more}}}"#
            ));
        }
        let opened = records.iter().filter_map(|text| Json::parse_filtered(text, 100, &filter));
        with_runs +=
            opened.filter(|json| json.children().iter().any(|it| it.name.is_empty())).count();
        assert_eq!(filtered.enrich(&records).await, whole.enrich(&records).await, "seed {seed}");
        assert_eq!(outcomes(&filtered), outcomes(&whole), "seed {seed}");
    }
    assert!(with_runs > 5_000, "{with_runs}");
}

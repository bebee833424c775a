//! Random jobs and records, by the shortcut and by the general way.

use fastrand::Rng;

use super::*;

const PATHS: [&str; 5] = ["/a", "/b", "./b", "/c/a", "/c/c/a"];
const TARGETS: [&str; 8] = ["/x", "/y", "/z", "/p/a", "/p/b", "/p/q/a", "/r/a", "/p"];
const NAMES: [&str; 10] = ["a", "a", "b", "b", "c", "c", "d", "d", "x", r"\u0061"];
#[rustfmt::skip]
const VALUES: [&str; 14] = [
    "1", "2", "-0", "1.50", "true", "null", r#""hit""#, r#""miss""#, r#""""#, r#""h\u0069t""#,
    r#""\ud800""#, "[1]", "[]", "01",
];

pub fn pick(rng: &mut Rng, choices: &[&'static str]) -> &'static str {
    choices[rng.usize(..choices.len())]
}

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

fn job(rng: &mut Rng) -> Value {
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
        lookups.push(lookup);
    }
    lookups.into()
}

pub fn outcomes(world: &World) -> Vec<[u64; 5]> {
    let counts =
        |metrics: &LookupMetrics| rules::Outcome::ALL.map(|one| metrics.outcome(one).get());
    world.enricher.metrics.iter().map(counts).collect()
}

#[tokio::test(start_paused = true)]
async fn the_shortcut_gives_the_bytes_and_the_counts_of_the_general_way() {
    let values: Values = |key, _| match key {
        "miss" | "2" => None,
        "true" => Some("null".into()),
        _ => Some(json!({"key": key}).to_string()),
    };
    let mut scanned = 0;
    for seed in 0..200 {
        let mut rng = Rng::with_seed(seed);
        let job = job(&mut rng);
        let (short, mut general) = (World::new(job.clone(), values), World::new(job, values));
        let Some(shortcut) = &short.enricher.shortcut else { continue };
        Arc::get_mut(&mut general.enricher).unwrap().shortcut = None;
        let mut records = Vec::from_iter((0..100).map(|_| object(&mut rng, 0)));
        records.push(r#"{"schema":{"type":"struct","fields":[]},"payload":{}}"#.into());
        let mut keys = [rules::KeyBuf::default(), rules::KeyBuf::default()];
        scanned += records.iter().filter_map(|text| shortcut.read_keys(text, &mut keys)).count();
        assert_eq!(short.enrich(&records).await, general.enrich(&records).await, "seed {seed}");
        assert_eq!(outcomes(&short), outcomes(&general), "seed {seed}");
    }
    assert!(scanned > 2_000, "{scanned}");
}

//! Makes a test of each case in this directory's files, on each server that has what it needs.

mod case;
#[allow(dead_code)]
#[path = "../it/fixture.rs"]
mod fixture;
mod offline;
#[path = "../support/mod.rs"]
mod support;

use libtest_mimic::{Arguments, Trial};

use case::{Case, Mode};
use support::search::Search;

const FILES: &[(&str, &str)] = &[
    ("core", include_str!("core.yaml")),
    ("language", include_str!("language.yaml")),
    ("edges", include_str!("edges.yaml")),
    ("faults", include_str!("faults.yaml")),
    ("aggregates", include_str!("aggregates.yaml")),
    ("hits", include_str!("hits.yaml")),
    ("job", include_str!("job.yaml")),
    ("defaults", include_str!("defaults.yaml")),
    ("values", include_str!("values.yaml")),
    ("connect", include_str!("connect.yaml")),
    ("functions", include_str!("functions.yaml")),
    ("queries", include_str!("queries.yaml")),
];
const EVERY_MODE: &[Mode] = &[Mode::Folded, Mode::OneByOne, Mode::Cached, Mode::Preloaded];
/// The other modes ask nothing of a server that these do not.
const DISTINCT_MODES: &[Mode] = &[Mode::Folded, Mode::Preloaded];

fn main() {
    let mut trials = vec![Trial::test("the preloaded mode does preload", || {
        let (case, search) = (read(FILES[0].1).remove(0), Search::from_env());
        case.load(&search);
        assert!(case.run(&search, Mode::Preloaded));
        Ok(())
    })];
    trials.push(Trial::test("without a server, a record gets the same result or none", || {
        let cases: Vec<_> = FILES.iter().flat_map(|(_, yaml)| read(yaml)).collect();
        let decided: usize = cases.iter().map(Case::run_without_server).sum();
        let all: usize = cases.iter().map(|case| case.records.len()).sum();
        println!("`inlay test` decides {decided} of {all} records");
        assert!(2 * decided > all);
        Ok(())
    }));
    let (main, second) = (Search::from_env(), Search::opensearch());
    let main_product = main.product();
    add_trials(&mut trials, "main", Search::from_env, |case| {
        is_met(case, &main_product).then_some(EVERY_MODE)
    });
    if second.url != main.url {
        let product = second.product();
        let modes =
            |case: &Case| if is_met(case, &main_product) { DISTINCT_MODES } else { EVERY_MODE };
        add_trials(&mut trials, "opensearch", Search::opensearch, |case| {
            is_met(case, &product).then(|| modes(case))
        });
    }
    libtest_mimic::run(&Arguments::from_args(), trials).exit();
}

fn read(yaml: &str) -> Vec<Case> {
    serde_yaml_ng::from_str(yaml).unwrap()
}

fn add_trials(
    trials: &mut Vec<Trial>,
    server: &str,
    connect: fn() -> Search,
    modes_for: impl Fn(&Case) -> Option<&'static [Mode]>,
) {
    for (file, yaml) in FILES {
        for case in read(yaml) {
            let Some(modes) = modes_for(&case) else { continue };
            trials.push(Trial::test(format!("{server}::{file}::{}", case.name), move || {
                // Making the indices takes longest, so the modes share them.
                let search = connect();
                case.load(&search);
                for &mode in modes {
                    let run = std::panic::AssertUnwindSafe(|| case.run(&search, mode));
                    std::panic::catch_unwind(run)
                        .map_err(|_| format!("it fails in the mode {mode:?}"))?;
                }
                Ok(())
            }));
        }
    }
}

fn is_met(case: &Case, (product, version): &(&str, Vec<u32>)) -> bool {
    let Some((needed, least)) = case.needs.as_ref().and_then(|needs| needs.split_once(' ')) else {
        return true;
    };
    needed == *product
        && *version >= Vec::from_iter(least.split('.').map(|part| part.parse().unwrap()))
}

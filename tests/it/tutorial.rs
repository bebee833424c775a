//! Saves the tutorial's files and runs its commands, changing only addresses and names.

use std::path::Path;
use std::process::Command;
use std::sync::Arc;
use std::{env, fs};

use regex::Regex;
use tempfile::TempDir;

use crate::flights::Flights;
use crate::support::inlay::WITHOUT_AWS;
use crate::support::process::Process;

const TUTORIAL: &str = include_str!("../../docs/tutorial.md");

#[test]
fn each_command_of_the_tutorial_prints_what_it_shows() {
    let (flights, directory) = (Flights::load(), Arc::new(TempDir::new().unwrap()));
    let (mut commands, text) = (0, with_own_names(&flights));
    for block in text.split("```").skip(1).step_by(2) {
        if let Some(file) = block.strip_prefix("yaml\n# ") {
            let (name, contents) = file.split_once('\n').unwrap();
            fs::write(directory.path().join(name), contents).unwrap();
        }
        for step in
            block.strip_prefix("console").into_iter().flat_map(|steps| steps.split("\n$ ").skip(1))
        {
            let (command, shown) = step.split_once('\n').unwrap_or((step, ""));
            let printed = run(command, &flights, &directory);
            // The tutorial leaves out what `…` stands for.
            let mut rest = &*plain(&printed, &flights);
            for piece in shown.split('…').map(|piece| plain(piece, &flights)) {
                rest = rest
                    .split_once(&piece)
                    .unwrap_or_else(|| panic!("`{command}` lacks\n{piece}\nin\n{printed}"))
                    .1;
            }
            commands += 1;
        }
    }
    assert_eq!(commands, TUTORIAL.matches("\n$ ").count());
}

fn with_own_names(Flights { search, kafka, .. }: &Flights) -> String {
    let prefixed = |text: &str, before: &str, prefix: String| {
        Regex::new(before).unwrap().replace_all(text, format!("${{0}}{prefix}")).into_owned()
    };
    let text = prefixed(TUTORIAL, "--index |  index: ", search.name(""));
    let text = prefixed(&text, "--topic |  (group|input|output|dead_letter): ", kafka.name(""));
    ["planes", "airlines"].into_iter().fold(text, |text, index| {
        text.replace(&format!("\n  {index}:"), &format!("\n  {}:", search.name(index)))
    })
}

fn run(command: &str, flights: &Flights, directory: &Arc<TempDir>) -> String {
    let binaries = Path::new(env!("CARGO_BIN_EXE_inlay")).parent().unwrap();
    let mut shell = Command::new("sh");
    shell.args(["-c", &format!("exec 2>&1; {command}")]).env_clear().envs(WITHOUT_AWS).envs([
        ("PATH", &*format!("{}:{}", binaries.display(), env::var("PATH").unwrap())),
        ("INLAY__KAFKA__BROKERS", &flights.kafka.brokers),
        ("INLAY__ELASTICSEARCH__URL", &flights.search.url),
        ("INLAY__HTTP__LISTEN", "127.0.0.1:0"),
    ]);
    let finished = Process::spawn(&mut shell, directory.clone()).finish();
    assert_eq!(finished.code, Some(0), "`{command}` failed with\n{}", finished.stdout);
    finished.stdout.clone()
}

/// Without the prefixes, and with single spaces.
fn plain(text: &str, Flights { search, kafka, .. }: &Flights) -> String {
    let prefixes = [search.name(""), search.name("").replace('-', "_"), kafka.name("")];
    let text = prefixes.iter().fold(text.to_owned(), |text, prefix| text.replace(prefix, ""));
    Vec::from_iter(text.split_whitespace()).join(" ")
}

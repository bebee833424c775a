//! Has `inlay init` propose a job for each case of `joins.yaml`, and runs that job.

use std::sync::LazyLock;

use regex::{Captures, Regex};
use serde::Deserialize;
use serde_json::{Value, json};

use super::init;
use crate::fixture::{lines, parse};
use crate::support::inlay::Inlay;
use crate::support::kafka::Kafka;
use crate::support::search::Search;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct JoinCase {
    name: String,
    index: String,
    /// The template of the documents' ids, which the server otherwise makes up.
    ids: Option<String>,
    documents: Templates,
    /// With none, `init` is given an empty topic.
    records: Templates,
    each: Option<String>,
    /// The right coordinates, in any order.
    join: Vec<String>,
    /// Other joins that are as right.
    #[serde(default)]
    or: Vec<Vec<String>>,
    /// Whether the join is beyond `init`, so that only its warning is required.
    #[serde(default)]
    may_be_wrong: bool,
    /// Whether `init` has to warn. Otherwise it must not.
    #[serde(default)]
    unsure: bool,
    /// A string that the job adds to the first record.
    gains: Option<String>,
    /// The object that has to hold that string.
    #[serde(default)]
    inside: String,
    /// Members of the documents that must reach no record.
    #[serde(default)]
    leaves_out: Vec<String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Templates {
    count: usize,
    like: Vec<String>,
}

#[test]
fn it_finds_each_hard_join_or_says_that_it_is_unsure() {
    let cases: Vec<JoinCase> = serde_yaml_ng::from_str(include_str!("joins.yaml")).unwrap();
    let faults =
        cases.iter().filter_map(|case| Some(format!("{}: {}", case.name, case.run().err()?)));
    let faults = lines(faults);
    assert!(faults.is_empty(), "{faults}");
}

impl JoinCase {
    fn run(&self) -> Result<(), String> {
        let search = self.fill_index();
        let input = lines(self.records.texts());
        let kafka = Kafka::from_env();
        let printed = if input.is_empty() {
            let [topic, _] = ["in", "in.enriched"].map(|name| kafka.create(name, 1));
            init(&search, &self.index, &["--topic", &topic.name, "--brokers", &kafka.brokers], "")
        } else {
            init(&search, &self.index, &["--file", "in"], &input)
        };
        let require = |holds: bool, fault: &str| match holds {
            true => Ok(()),
            false => Err(format!("{fault}\n{}{}", printed.stdout, printed.stderr)),
        };
        require(printed.code == Some(0), "nothing is proposed")?;
        let config: Value = serde_yaml_ng::from_str(&printed.stdout).unwrap();
        let is_excused = self.may_be_wrong && self.unsure;
        require(self.is_right(&config["lookups"][0]) || is_excused, "the join is wrong")?;
        require(
            printed.stderr.contains("warning") == self.unsure,
            "a warning is missing or needless",
        )?;
        require(
            printed.stdout.contains("# Unsure") == self.unsure,
            "a comment is missing or needless",
        )?;

        let job = Inlay::new(config);
        let ran = if input.is_empty() { job.run_to_end() } else { job.enrich(&input) };
        require(ran.code == Some(0), &format!("the job fails: {}", ran.stderr))?;
        for secret in &self.leaves_out {
            require(!ran.stdout.contains(secret), &format!("`{secret}` is copied"))?;
        }
        let outputs = Vec::from_iter(ran.stdout.lines().map(parse));
        require(outputs.len() == self.records.count, "records are lost")?;
        if let Some(gains) = &self.gains {
            let row = outputs[0].pointer(&self.inside).unwrap().to_string();
            require(row.contains(&format!("\"{gains}\"")), &format!("the first record is {row}"))?;
        }
        if self.inside.ends_with("/after") {
            for (before, after) in input.lines().map(parse).zip(&outputs) {
                let [old, new] = [&before, after].map(|event| event.pointer(&self.inside).unwrap());
                require(old.is_null() == new.is_null(), "a delete gains a row")?;
                let mut columns = new.as_object().into_iter().flatten();
                require(!columns.any(|(_, value)| value.is_object()), "a column is an object")?;
            }
        }
        Ok(())
    }

    fn fill_index(&self) -> Search {
        let (search, documents) = (Search::from_env(), self.documents.texts());
        search.create(&self.index, json!({}));
        match &self.ids {
            Some(ids) => search.bulk_by_id(&self.index, (1..).map(|n| fill(ids, n)).zip(documents)),
            None => search.bulk(&self.index, documents),
        }
        search
    }

    fn is_right(&self, lookup: &Value) -> bool {
        let proposed = lookup["coordinates"].as_array().unwrap();
        let is_proposed = |join: &Vec<String>| {
            join.len() == proposed.len() && join.iter().all(|one| proposed.contains(&json!(one)))
        };
        lookup["each"] == json!(self.each) && self.or.iter().chain([&self.join]).any(is_proposed)
    }
}

impl Templates {
    fn texts(&self) -> Vec<String> {
        (1..=self.count).zip(self.like.iter().cycle()).map(|(n, like)| fill(like, n)).collect()
    }
}

fn fill(template: &str, n: usize) -> String {
    static GAP: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"<n([^|>]*)\|?([^>]*)>").unwrap());
    static STEP: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"(\D)(\d+)").unwrap());
    let filled = GAP.replace_all(template, |gap: &Captures<'_>| {
        let number = STEP.captures_iter(&gap[1]).fold(n, |number, step| {
            let operand: usize = step[2].parse().unwrap();
            match &step[1] {
                "+" => number + operand,
                "-" => number - operand,
                "*" => number * operand,
                "/" => number / operand,
                "%" => number % operand,
                other => panic!("`{other}` is no operator"),
            }
        });
        match &gap[2] {
            "" => number.to_string(),
            list => list.split(',').cycle().nth(number).unwrap().to_owned(),
        }
    });
    filled.into_owned()
}

//! The lookup that is proposed, and its YAML.

use std::fmt::Write;

use super::copies::{CopyChoice, is_identifier};
use super::doubts::doubts;
use super::joins::{Findings, Join, Trials};
use super::pairs::{guess_pair, likely_pairs};
use super::print::{scalar, spell_join};
use super::records::SampledRecords;
use super::walk::{ELEMENT, each_of};
use crate::search::Profile;

const OTHER_JOINS_SHOWN: usize = 3;

pub struct ProposedLookup<'a> {
    index: &'a str,
    profile: &'a Profile,
    records: &'a SampledRecords,
    best: Join,
    others: Vec<Join>,
    doubts: Vec<String>,
}

impl<'a> ProposedLookup<'a> {
    /// `None` if there are records, and none of their values hits.
    pub async fn find(
        records: &'a SampledRecords,
        profile: &'a Profile,
        trials: &Trials<'a>,
    ) -> anyhow::Result<Option<Self>> {
        let index = trials.index;
        if records.count == 0 {
            let pairs = vec![guess_pair(index, profile)];
            let best = Join { pairs, findings: Findings::default(), lost_hits: 0.0 };
            let doubts = vec!["there are no records in the topic, so this is a guess".to_owned()];
            return Ok(Some(Self { index, profile, records, best, others: Vec::new(), doubts }));
        }
        let mut others = trials.rank(likely_pairs(records, index, profile), records).await?;
        if others.is_empty() {
            return Ok(None);
        }
        let best = others.remove(0);
        let doubts = doubts(&best, &others, records);
        Ok(Some(Self { index, profile, records, best, others, doubts }))
    }

    pub fn warning(&self) -> Option<String> {
        let (join, doubts) = (spell_join(&self.best), self.doubts.join("; "));
        (!doubts.is_empty()).then(|| format!("unsure of the join {join}: {doubts}"))
    }

    /// `has_schema` says that the records are read by a registry's schema, or a file's.
    pub fn print(&self, has_schema: bool) -> String {
        let Self { index, profile, records, best, .. } = self;
        let needs_types = has_schema || records.is_in_envelope || records.are_change_events;
        let copies = CopyChoice::of(profile, best, needs_types);
        let name = self.lookup_name(&copies);
        let mut text = String::new();
        let mut paths = best.pairs.iter().filter_map(|pair| records.paths.get(&pair.path));
        if copies.is_dotted || paths.any(|at_path| at_path.is_dotted) {
            text += "dotted_names: either  # `/a/b` also finds a field named `a.b`\n\n";
        }
        let _ =
            writeln!(text, "lookups:\n  - name: {}\n    index: {}", scalar(&name), scalar(index));
        if records.are_change_events {
            // Unlike a test of `op`, this also spares a truncate, and fits any producer's codes.
            let row = &records.row;
            let _ = writeln!(text, "    when: not(isEmpty({row}))  # a delete goes on as it came");
        }
        if let Some(each) = best.each() {
            let _ = writeln!(text, "    each: {}  # `.` below is one element", scalar(each));
        }
        text + &self.print_coordinates() + &self.print_copies(&name, &copies)
    }

    fn print_coordinates(&self) -> String {
        let mut text =
            String::from_iter(self.doubts.iter().map(|doubt| format!("    # Unsure: {doubt}.\n")));
        text += "    coordinates:  # record path => document field";
        for pair in &self.best.pairs {
            let path = match each_of(&pair.path) {
                Some(each) => format!(".{}", &pair.path[each.len()..]),
                None => pair.path.clone(),
            };
            let _ = write!(text, "\n      - {}", scalar(&format!("{path} => {}", pair.field)));
        }
        let rate = |Findings { hits, values, .. }: &Findings| {
            format!("{hits} of {values} values hit ({}%)", 100 * hits / values)
        };
        if self.best.findings.values > 0 {
            let _ = write!(text, "  # {}", rate(&self.best.findings));
        }
        text.push('\n');
        let others = self.others.iter().filter(|other| other.findings.hits > 0);
        for other in others.take(OTHER_JOINS_SHOWN) {
            let _ = writeln!(text, "      # or {}: {}", spell_join(other), rate(&other.findings));
        }
        if self.best.is_ambiguous() {
            text += "    hits: first  # some keys have several documents; to choose, add a coordinate or a `sort`, such as FIELD:desc or FIELD:narrowest\n";
        }
        text
    }

    fn print_copies(&self, name: &str, copies: &CopyChoice) -> String {
        let mut text = String::from("    copy:  # JsonPath into the document => record path\n");
        let (row, pairs) = (&self.records.row, &self.best.pairs);
        // A string has no place for members, so what is found goes to lists in the record.
        let has_scalar_elements = pairs.iter().any(|pair| pair.path.ends_with(ELEMENT));
        let start =
            if self.best.each().is_some() && !has_scalar_elements { "." } else { row.as_str() };
        let mut print = |from: &str, field: &str| {
            let to = format!("{start}/{}", self.target(name, field));
            let _ = match has_scalar_elements {
                true => writeln!(text, "      - {{from: {from}, to: {to}, mode: append}}"),
                false => writeln!(text, "      - {from} => {to}"),
            };
        };
        if copies.fields.is_empty() {
            print("_id", "id");
        }
        for field in &copies.fields {
            print(&format!("$.{field}"), field);
        }
        if !copies.secrets.is_empty() {
            let secrets = copies.secrets.join(", ");
            let _ = writeln!(text, "      # Left out, since they look like secrets: {secrets}");
        }
        text
    }

    /// A sink makes a column of each member of a change event's row, and has none for an object.
    fn target(&self, lookup: &str, field: &str) -> String {
        let separator = if self.records.are_change_events { "_" } else { "/" };
        format!("{lookup}.{field}").replace('.', separator)
    }

    /// The targets start with it, and must not replace anything that a record has.
    fn lookup_name(&self, copies: &CopyChoice) -> String {
        let words = self.index.split(|c: char| !c.is_ascii_alphanumeric());
        let words = Vec::from_iter(words.filter(|word| !word.is_empty())).join("_");
        let mut name = if is_identifier(&words) { words } else { "found".to_owned() };
        let is_taken = |name: &str| {
            let only_id = copies.fields.is_empty().then_some("id");
            copies.fields.iter().map(String::as_str).chain(only_id).any(|field| {
                let target = self.target(name, field);
                let member = target.split_once('/').map_or(target.as_str(), |(first, _)| first);
                self.records.member_names.contains(member)
            })
        };
        while is_taken(&name) {
            name += "_found";
        }
        name
    }
}

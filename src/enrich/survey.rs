//! Takes a sample of records through the job, and counts what happens to them.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::OnceLock;

use super::decoding::DecodedSample;
use super::explain::on_one_line;
use super::rounds::PlacedQuestion;
use super::working_record::{RecordState, WorkingRecord};
use super::{Chunk, Disposition, DryRun};
use crate::record::json::{Json, Shape};
use crate::record::path::{Cursor, RecordPath, Scope, visit_values};
use crate::record::{OwnedRecord, Rejection};
use crate::rules::{Answer, KeyBuf, KeySet, Lookup, Outcome, Output, Question, Route};

/// So many records are open at a time.
const RECORDS_AT_ONCE: usize = 500;
const MOST_PATHS: usize = 5000;
const HIT_KEYS_KEPT: usize = 1000;
const MISSED_KEYS_KEPT: usize = 10;

#[derive(Default)]
pub struct Survey {
    pub routes: [u64; Route::ALL.len()],
    /// By kind and lookup.
    pub(super) rejections: BTreeMap<(&'static str, Option<String>), Rejections>,
    pub lookups: Vec<LookupSurvey>,
    pub(super) output: PathSurvey,
    /// Of the records that are written out, the first with the most hits.
    pub example: Option<Example>,
}

/// A record before and after the job, as JSON.
pub struct Example {
    pub position: usize,
    pub before: String,
    pub after: String,
    hits: usize,
}

pub struct Rejections {
    pub count: u64,
    pub first: Rejection,
    /// The position of the first one's record.
    pub position: usize,
}

#[derive(Default)]
pub struct LookupSurvey {
    pub outcomes: [u64; Outcome::ALL.len()],
    /// For each copy, how many hits had a value for it.
    pub copied: Vec<u64>,
    /// How many records came this far.
    pub(super) records: u64,
    pub(super) paths: PathSurvey,
    pub(super) hit_keys: KeySet,
    pub(super) missed_keys: Vec<KeyBuf>,
    /// The first error that a record survived.
    pub(super) error: Option<Box<Rejection>>,
}

#[derive(Default)]
pub struct PathSurvey {
    /// Those that the configuration names, and whether any record has a value there.
    pub wanted: BTreeMap<String, bool>,
    /// Those that the records have.
    pub seen: BTreeSet<String>,
    /// For a wanted path, the dotted name that some record has in its place.
    pub dotted: BTreeMap<String, String>,
}

pub async fn survey(job: DryRun<'_>, records: &[OwnedRecord]) -> anyhow::Result<Survey> {
    let DryRun { rules, searcher, schemas, limits } = job;
    let typing = rules.typing();
    let new = |copies| LookupSurvey { copied: vec![0; copies], ..LookupSurvey::default() };
    let lookups = rules.lookups.iter().map(|lookup| new(lookup.copies.len())).collect();
    let mut survey = Survey { lookups, ..Survey::default() };
    for (number, records) in records.chunks(RECORDS_AT_ONCE).enumerate() {
        let decoded = DecodedSample::new(records, schemas).await?;
        // Before the working records, which borrow from them.
        let answers: Vec<_> = rules.lookups.iter().map(|_| OnceLock::new()).collect();
        let open =
            |position| WorkingRecord::new(decoded.get(position, limits), None, &typing, limits);
        let mut working_records = Vec::from_iter((0..records.len()).map(open));
        let mut hits = vec![0; records.len()];
        for (lookup, counts) in rules.lookups.iter().zip(&mut survey.lookups) {
            let mut keys = KeySet::default();
            let mut questions = Vec::new();
            for (record, working) in working_records.iter_mut().enumerate() {
                counts.note_paths(lookup, working);
                working.read_questions(lookup, &mut KeyBuf::default(), |location, question| {
                    let question = question.map(|key| keys.insert(key));
                    questions.push(PlacedQuestion { record, location, question });
                    0
                });
            }
            let found = searcher.answer_all(lookup, keys.iter()).await?;
            let answers = answers[lookup.id].get_or_init(|| found);
            counts.keep_examples(&keys, answers);
            for PlacedQuestion { record, location, question } in questions {
                let question = question.map(|key| &answers[key]);
                let answer = if let Question::Key(answer) = question { Some(answer) } else { None };
                if let Some((outcome, error)) =
                    working_records[record].apply(lookup, &location, question)
                {
                    hits[record] += usize::from(outcome == Outcome::Hit);
                    counts.count(outcome, answer, error);
                }
            }
        }
        for (position, working) in working_records.into_iter().enumerate() {
            if let (Some(output), RecordState::Open { json, .. }) = (&rules.output, &working.state)
            {
                survey.note_output_paths(output, json, &working.scope());
            }
            let mut chunk = Chunk::default();
            chunk.push(working, rules.output.as_deref(), &mut |_| {});
            let in_sample = number * RECORDS_AT_ONCE + position;
            if let Disposition::Output(after) | Disposition::Unmatched(after) = chunk.disposition(0)
                && survey.example.as_ref().is_none_or(|best| hits[position] > best.hits)
                && let Ok(Some(before)) = decoded.get(position, limits).input.value
            {
                survey.example = Some(Example {
                    position: in_sample,
                    before: on_one_line(before),
                    after: on_one_line(after.unwrap_or(before)),
                    hits: hits[position],
                });
            }
            survey.count(in_sample, chunk.disposition(0));
        }
    }
    Ok(survey)
}

impl Survey {
    fn note_output_paths<'a>(&mut self, output: &Output, record: &Json<'a>, scope: &Scope<'a>) {
        let mut absent = BTreeSet::new();
        for rule in output.set_under_each() {
            let _ = rule.for_each_place(record, scope, |at| {
                self.output.note(rule.paths(), at, ".", scope, &mut absent);
                Ok(())
            });
        }
        self.output.note(output.record_paths(), &Cursor::root(record), "", scope, &mut absent);
    }

    fn count(&mut self, position: usize, disposition: Disposition<&[u8]>) {
        let route = match disposition {
            Disposition::Output(_) => Route::Output,
            Disposition::Unmatched(_) => Route::Unmatched,
            Disposition::Dropped => Route::Dropped,
            Disposition::Rejected(rejection) => {
                let cause = (rejection.kind.name(), rejection.lookup.clone());
                let first = Rejections { count: 0, first: *rejection, position };
                self.rejections.entry(cause).or_insert(first).count += 1;
                Route::DeadLetter
            }
        };
        self.routes[route as usize] += 1;
    }
}

impl LookupSurvey {
    pub fn count_of(&self, outcome: Outcome) -> u64 {
        self.outcomes[outcome as usize]
    }

    fn note_paths(&mut self, lookup: &Lookup, working: &WorkingRecord<'_>) {
        let RecordState::Open { json, .. } = &working.state else { return };
        self.records += 1;
        let scope = working.scope();
        let mut absent = BTreeSet::new();
        let _ = lookup.for_each_place(json, &scope, &mut |at| {
            self.paths.note(lookup.paths(), at, ".", &scope, &mut absent);
        });
        // The root comes last, when all absolute paths that the record lacks are known.
        self.paths.note(&lookup.each, &Cursor::root(json), "", &scope, &mut absent);
    }

    fn keep_examples(&mut self, keys: &KeySet, answers: &[Answer]) {
        for (key, answer) in keys.iter().zip(answers) {
            match answer {
                Answer::Hit(_) if self.hit_keys.len() < HIT_KEYS_KEPT => {
                    _ = self.hit_keys.insert(key)
                }
                Answer::Miss(_) if self.missed_keys.len() < MISSED_KEYS_KEPT => {
                    self.missed_keys.push(key.into())
                }
                _ => {}
            }
        }
    }

    fn count(&mut self, outcome: Outcome, answer: Option<&Answer>, error: Option<Box<Rejection>>) {
        self.outcomes[outcome as usize] += 1;
        self.error = self.error.take().or(error);
        if let (Outcome::Hit, Some(Answer::Hit(copied))) = (outcome, answer) {
            // With several hits, or a path that selects several values, nothing is an array of nulls.
            let is_something =
                |json: &str| json.split(['[', ']', ',']).any(|part| !matches!(part, "" | "null"));
            for (count, value) in self.copied.iter_mut().zip(copied.values()) {
                *count += u64::from(value.is_some_and(is_something));
            }
        }
    }
}

impl PathSurvey {
    /// `prefix` is what a path to `at` is spelt as. `absent` gathers the paths that this record lacks.
    fn note<'p, 'a>(
        &mut self,
        paths: impl IntoIterator<Item = &'p RecordPath>,
        at: &Cursor<'_, 'a>,
        prefix: &str,
        scope: &Scope<'a>,
        absent: &mut BTreeSet<String>,
    ) {
        for (spelling, is_there) in
            paths.into_iter().flat_map(|path| path.find_plain_paths(at, scope))
        {
            if !is_there {
                absent.insert(spelling.clone());
            }
            *self.wanted.entry(spelling).or_default() |= is_there;
        }
        visit_values(at.node, prefix, &mut |path, value| {
            if value.shape() == Shape::Null {
                return;
            }
            if self.seen.len() < MOST_PATHS && !self.seen.contains(path) {
                self.seen.insert(path.to_owned());
            }
            for wanted in absent.iter().filter(|wanted| is_dotted_form(path, wanted)) {
                self.dotted.insert(wanted.clone(), path.to_owned());
            }
        });
    }

    /// The wanted paths that no record has, not even as a dotted name.
    pub fn never_there(&self) -> impl Iterator<Item = &str> {
        let absent = self.wanted.iter().filter(|(_, is_there)| !**is_there);
        absent.map(|(path, _)| path.as_str()).filter(|path| !self.dotted.contains_key(*path))
    }
}

/// Whether `path` is `wanted` with a dot for some of its slashes.
fn is_dotted_form(path: &str, wanted: &str) -> bool {
    let is_alike = |(found, asked): (u8, u8)| found == asked || (found, asked) == (b'.', b'/');
    path != wanted && path.len() == wanted.len() && path.bytes().zip(wanted.bytes()).all(is_alike)
}

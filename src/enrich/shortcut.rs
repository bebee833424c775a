//! Takes a slice's records by the job's [`Shortcut`].
//!
//! Nothing that `output` reads depends on the answers. So a record is shaped as soon as it is opened,
//! and closed again while it is still in the processor's cache.

use std::borrow::Cow;
use std::collections::VecDeque;
use std::ops::Range;

use smallvec::SmallVec;

use super::Chunk;
use super::decoding::bounds;
use super::working_record::{RecordState, WorkingRecord};
use crate::record::json::Json;
use crate::record::path::Scope;
use crate::rules::{Answer, Labels, Lookup, Outcome, Output, Question, Shaping, Shortcut};

pub struct ShortcutRun<'a> {
    shortcut: &'a Shortcut,
    output: Option<&'a Output>,
    /// For a job with an `output`, one for each record that may take the shortcut.
    shaped: VecDeque<ShapedRecord<'a>>,
    /// What `remove` leaves of those records, end to end.
    remainders: String,
    /// What the lookups write into the record at hand, and their outcomes.
    copied: Vec<Option<&'a str>>,
    outcomes: Vec<Outcome>,
}

struct ShapedRecord<'a> {
    /// For each entry of `set`, its value as JSON.
    values: SmallVec<[Option<Cow<'a, str>>; 4]>,
    labels: Labels,
    /// `None` if nothing was removed.
    remainder: Option<Range<usize>>,
}

impl<'a> ShortcutRun<'a> {
    pub fn new(shortcut: &'a Shortcut, output: Option<&'a Output>) -> Self {
        Self {
            shortcut,
            output,
            shaped: VecDeque::new(),
            remainders: String::new(),
            copied: Vec::new(),
            outcomes: Vec::new(),
        }
    }

    /// To be called once the record's questions are read. Gives the memory that this takes.
    pub fn prepare(&mut self, working: &mut WorkingRecord<'a>) -> usize {
        let RecordState::Open { json, .. } = &mut working.state else { return 0 };
        let is_written_as_it_is = match working.encoding.encoder {
            Some(encoder) => encoder.takes_tail(),
            None => !working.typing.has_declared_types() && working.connect.is_none(),
        };
        if !is_written_as_it_is
            || working.envelope.respelt_value.is_some()
            || !self.shortcut.suits(json)
        {
            return 0;
        }
        let room = bounds(working.limits).room;
        let mut memory = 0;
        if let Some(output) = self.output {
            let scope = Scope::new(working.envelope, working.size, room);
            let Some(Shaping { values, labels, removals }) = output.foresee(json, &scope) else {
                return 0;
            };
            removals.apply(json);
            let start = self.remainders.len();
            let remainder = json.is_edited().then(|| {
                json.write(&mut self.remainders, usize::MAX);
                start..self.remainders.len()
            });
            memory =
                room - scope.room() + size_of::<ShapedRecord<'_>>() + self.remainders.len() - start;
            self.shaped.push_back(ShapedRecord { values, labels, remainder });
        }
        // If its answers send it the general way after all, it is opened again.
        *json = Json::trusted(json.original_text());
        working.may_take_shortcut = true;
        memory
    }

    /// To be called for each record that may take the shortcut, with each lookup's question. Gives their
    /// outcomes, or adds nothing to the chunk and gives `None` if the record might be rejected.
    pub fn finish(
        &mut self,
        working: &WorkingRecord<'_>,
        questions: impl Iterator<Item = Option<(&'a Lookup, Question<&'a Answer>)>>,
        chunk: &mut Chunk,
    ) -> Option<&[Outcome]> {
        let shaped = self.shaped.pop_front();
        self.copied.clear();
        self.outcomes.clear();
        for asked in questions {
            let (lookup, question) = asked?;
            self.outcomes.push(lookup.list_writes(question, &mut self.copied)?);
        }
        self.push(working, shaped, chunk)?;
        Some(&self.outcomes)
    }

    fn push(
        &self,
        working: &WorkingRecord<'_>,
        shaped: Option<ShapedRecord<'_>>,
        chunk: &mut Chunk,
    ) -> Option<()> {
        let tail = &self.shortcut.tail;
        let Some(ShapedRecord { values, labels, remainder }) = shaped else {
            return chunk.push_with_tail(working, None, tail, &self.copied);
        };
        let mut written = SmallVec::<[_; 16]>::from_slice(&self.copied);
        for value in &values {
            written.push(value.as_deref());
        }
        let remainder = remainder.map(|range| &self.remainders[range]);
        chunk.push_with_tail(working, remainder, tail, &written)?;
        chunk.push_labels(labels);
        Some(())
    }
}

//! One record while the lookups work on it.

use std::cell::RefCell;
use std::sync::Arc;

use super::decoding::{DecodedInput, Encoding, Views, bounds};
use crate::codec::{ConnectSchema, OutputEncoding, Typing, VALUE_HEADERS, WrittenTexts};
use crate::config::Limits;
use crate::record::json::{Json, Location, MemberFilter};
use crate::record::path::{Outcomes, Scope, Target};
use crate::record::{self, Envelope, Kind, Rejection};
use crate::rules::{Answer, Constraints, Fits, Key, KeyBuf, Lookup, Outcome, Question, Route};

pub struct WorkingRecord<'a> {
    pub state: RecordState<'a>,
    pub envelope: Envelope<'a>,
    pub encoding: Encoding<'a>,
    pub typing: &'a Typing,
    /// Given if it is Kafka Connect's envelope.
    pub connect: Option<Arc<ConnectSchema>>,
    pub size: usize,
    pub limits: Limits,
    pub outcomes: Outcomes,
    pub written: WrittenTexts,
    /// Whether it suits the job's shortcut. Its answers may still send it the general way.
    pub may_take_shortcut: bool,
    views: &'a Views,
    /// What its opened values and its keys take.
    memory: usize,
}

pub enum RecordState<'a> {
    Open { json: Json<'a>, unmatched: bool },
    Tombstone,
    Dropped,
    Rejected(Box<Rejection>),
}

impl<'a> WorkingRecord<'a> {
    /// With a `filter`, a record that leaves as JSON is opened only as far as the job needs.
    pub fn new(
        DecodedInput { input, encoding, views }: DecodedInput<'a>,
        filter: Option<&MemberFilter>,
        typing: &'a Typing,
        limits: Limits,
    ) -> Self {
        let mut working = Self {
            state: RecordState::Tombstone,
            envelope: input.envelope,
            encoding,
            typing,
            connect: None,
            size: input.size().max(encoding.original.map_or(0, <[u8]>::len)),
            limits,
            outcomes: Outcomes::default(),
            written: WrittenTexts::default(),
            may_take_shortcut: false,
            views,
            memory: size_of::<Self>() + encoding.memory,
        };
        let max_size = limits.record_size.0;
        match input.value {
            Err(rejection) => working.reject(rejection.clone()),
            Ok(Some(bytes)) if bytes.len() > max_size => {
                working.reject(Rejection::too_large("before", max_size))
            }
            Ok(Some(bytes)) => match working.read(bytes, filter) {
                Ok(json) => working.state = RecordState::Open { json, unmatched: false },
                Err(rejection) => working.reject(rejection),
            },
            Ok(None) => {}
        }
        if let RecordState::Open { .. } | RecordState::Tombstone = working.state {
            match typing.view_of_key(input.envelope.key, bounds(limits), &mut working.memory) {
                Ok(view) => {
                    working.envelope.respelt_key = view.map(|view| views.keep_respelt(view))
                }
                Err(rejection) => working.reject(rejection),
            }
        }
        working
    }

    fn reject(&mut self, rejection: impl Into<Box<Rejection>>) {
        self.state = RecordState::Rejected(rejection.into());
    }

    /// The record as paths see it.
    fn read(
        &mut self,
        bytes: &'a [u8],
        filter: Option<&MemberFilter>,
    ) -> Result<Json<'a>, Rejection> {
        let bounds = bounds(self.limits);
        let filter = filter.filter(|_| self.encoding.encoder.is_none());
        let mut json = match filter.and_then(|it| record::parse_filtered(bytes, bounds.room, it)) {
            Some(json) => json,
            None => record::parse_for_job(bytes, bounds.room, self.typing.takes_arrays())
                .map_err(|error| self.explained(error))?,
        };
        if self.encoding.encoder.is_none() {
            self.connect = self.typing.connect_schema(&json, &mut self.memory)?;
        }
        if self.encoding.decoder.is_none()
            && let Some(view) = self.typing.view_of_value(&json, bounds, &mut self.memory)?
        {
            let view = self.views.keep_respelt(view);
            self.envelope.respelt_value = Some(view);
            json = record::parse(view.text().as_bytes(), bounds.room)?;
        }
        self.memory += json.opened_size();
        Ok(json)
    }

    /// A header may say why a value is not JSON, where its bytes do not.
    fn explained(&self, rejection: Rejection) -> Rejection {
        match VALUE_HEADERS.explain(self.envelope.headers) {
            Some(explanation) if rejection.kind == Kind::InvalidJson => {
                Kind::InvalidJson.because(format!("the value {explanation}"))
            }
            _ => rejection,
        }
    }

    pub fn memory(&self) -> usize {
        self.memory
    }

    pub fn scope(&self) -> Scope<'a> {
        let room = self.limits.memory_per_record().saturating_sub(self.memory);
        Scope::new(self.envelope, self.size, room).with_outcomes(&self.outcomes)
    }

    /// Reads the lookup's questions, unless the record's disposition is already decided.
    /// `keep` gives the memory that keeping one takes.
    pub fn read_questions(
        &mut self,
        lookup: &Lookup,
        scratch: &mut KeyBuf,
        mut keep: impl FnMut(Location, Question<Key<'_>>) -> usize,
    ) {
        let RecordState::Open { json, .. } = &self.state else { return };
        let scope = self.scope();
        let room = scope.room();
        lookup.read_questions(json, &scope, scratch, |location, question| {
            if scope.room() > 0 {
                let _ = scope.occupy(keep(location, question));
            }
        });
        self.occupy(room - scope.room());
    }

    /// Gives the outcome with any error that the record survives; `None` if its disposition was already decided.
    pub fn apply(
        &mut self,
        lookup: &'a Lookup,
        location: &[usize],
        question: Question<&'a Answer>,
    ) -> Option<(Outcome, Option<Box<Rejection>>)> {
        self.occupy(lookup.cost_of_applying(&question));
        let RecordState::Open { json, unmatched } = &mut self.state else {
            return None;
        };
        // Under `//`, a write into one element may have replaced the value that held this one.
        if json.get(location).is_none() {
            return Some((Outcome::Skipped, None));
        }
        let typing = self.typing;
        let encoder = self.encoding.encoder;
        let connect = self.connect.as_deref();
        let destination = OutputEncoding { encoder, connect, bounds: bounds(self.limits) };
        let size_before = self.written.size();
        let written = RefCell::new(&mut self.written);
        let fits = |write, target: &Target, value: &str| {
            if typing.needs_written_texts(destination) {
                written.borrow_mut().note(write, value);
            }
            typing.check(write, target, value, destination)
        };
        let is_typed = encoder.is_some() || connect.is_some() || typing.has_declared_types();
        let constraints = Constraints {
            fits: is_typed.then_some(&fits as Fits<'_>),
            omits_nulls: self.envelope.value_schema.is_some_and(|schema| schema.omits_nulls()),
        };
        let mut applied = lookup.apply(json, location, question, constraints);
        match applied.route {
            Route::Output => {}
            Route::Unmatched => *unmatched = true,
            Route::Dropped => self.state = RecordState::Dropped,
            Route::DeadLetter => {
                self.reject(applied.error.take().expect("a dead letter has a reason"))
            }
        }
        self.occupy(self.written.size() - size_before);
        if let Some(slot) = lookup.outcome_slot {
            self.outcomes.note(slot, location, applied.outcome.json());
            self.occupy(Outcomes::ENTRY_SIZE);
        }
        Some((applied.outcome, applied.error))
    }

    fn occupy(&mut self, bytes: usize) {
        if let RecordState::Open { .. } = self.state {
            self.memory = self.limits.memory_per_record().min(self.memory + bytes);
            if self.memory == self.limits.memory_per_record() {
                self.reject(Rejection::out_of_memory());
            }
        }
    }
}

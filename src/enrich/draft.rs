//! One record while the lookups work on it.

use super::Input;
use super::decoding::{Encoding, bounds};
use crate::config::Limits;
use crate::record::json::{Json, Location};
use crate::record::path::{Outcomes, Scope, Target};
use crate::record::{self, Envelope, Rejection};
use crate::rules::{Answer, Fits, Key, KeyBuf, Lookup, Outcome, Question, Route};

pub struct Draft<'a> {
    pub state: State<'a>,
    pub envelope: Envelope<'a>,
    pub encoding: Encoding<'a>,
    pub size: usize,
    limits: Limits,
    pub outcomes: Outcomes,
    /// What its opened values and its keys take.
    memory: usize,
}

pub enum State<'a> {
    /// Scanned for the shortcut, and so known to be a small object.
    Scanned(&'a str),
    Open {
        json: Json<'a>,
        unmatched: bool,
    },
    Tombstone,
    Dropped,
    Rejected(Box<Rejection>),
}

impl<'a> State<'a> {
    fn opening(bytes: &'a [u8], limits: Limits) -> Self {
        match record::parse(bytes, limits.memory_per_record() / 2) {
            Ok(json) => Self::Open { json, unmatched: false },
            Err(rejection) => Self::Rejected(rejection.into()),
        }
    }
}

impl<'a> Draft<'a> {
    pub fn new(input: Input<'a>, encoding: Encoding<'a>, limits: Limits) -> Self {
        let max_size = limits.record_size.0;
        let state = match input.value {
            Err(rejection) => State::Rejected(rejection.clone().into()),
            Ok(None) => State::Tombstone,
            Ok(Some(bytes)) if bytes.len() > max_size => {
                State::Rejected(Rejection::too_large("before", max_size).into())
            }
            Ok(Some(bytes)) => State::opening(bytes, limits),
        };
        Self::with_state(state, input, encoding, limits)
    }

    pub fn with_state(
        state: State<'a>,
        input: Input<'a>,
        encoding: Encoding<'a>,
        limits: Limits,
    ) -> Self {
        let opened = if let State::Open { json, .. } = &state { json.opened_size() } else { 0 };
        Self {
            state,
            envelope: input.envelope,
            encoding,
            size: input.size().max(encoding.original.map_or(0, <[u8]>::len)),
            limits,
            outcomes: Outcomes::default(),
            memory: size_of::<Self>() + encoding.memory + opened,
        }
    }

    /// For a record that cannot take the shortcut after all.
    pub fn open(&mut self) {
        if let State::Scanned(text) = self.state {
            self.state = State::opening(text.as_bytes(), self.limits);
        }
    }

    pub fn memory(&self) -> usize {
        self.memory
    }

    pub fn scope(&self) -> Scope<'a> {
        Scope::new(
            self.envelope,
            self.size,
            self.limits.memory_per_record().saturating_sub(self.memory),
        )
        .with_outcomes(&self.outcomes)
    }

    /// Reads the lookup's questions, unless the record's fate is already decided.
    /// `keep` gives the memory that keeping one takes.
    pub fn read_questions(
        &mut self,
        lookup: &Lookup,
        scratch: &mut KeyBuf,
        mut keep: impl FnMut(Location, Question<Key<'_>>) -> usize,
    ) {
        let State::Open { json, .. } = &self.state else { return };
        let scope = self.scope();
        let room = scope.room();
        lookup.read_questions(json, &scope, scratch, |location, question| {
            if scope.room() > 0 {
                let _ = scope.occupy(keep(location, question));
            }
        });
        self.occupy(room - scope.room());
    }

    /// Gives the outcome and any error that the record survives; `None` if its fate was already decided.
    pub fn apply(
        &mut self,
        lookup: &'a Lookup,
        location: &[usize],
        question: Question<&'a Answer>,
    ) -> Option<(Outcome, Option<Box<Rejection>>)> {
        self.occupy(lookup.cost_of_applying(&question));
        let State::Open { json, unmatched } = &mut self.state else {
            return None;
        };
        let (limits, encoder) = (self.limits, self.encoding.encoder);
        let fits = encoder.map(|encoder| {
            move |write, target: &Target, value: &str| {
                encoder.check(write, target, value, bounds(limits))
            }
        });
        let mut applied =
            lookup.apply(json, location, question, fits.as_ref().map(|fits| fits as Fits<'_>));
        match applied.route {
            Route::Output => {}
            Route::Unmatched => *unmatched = true,
            Route::Dropped => self.state = State::Dropped,
            Route::DeadLetter => {
                self.state =
                    State::Rejected(applied.error.take().expect("a dead letter has a reason"));
            }
        }
        if let Some(slot) = lookup.outcome_slot {
            self.outcomes.note(slot, location, applied.outcome.json());
            self.occupy(Outcomes::ENTRY_SIZE);
        }
        Some((applied.outcome, applied.error))
    }

    fn occupy(&mut self, bytes: usize) {
        if let State::Open { .. } = self.state {
            self.memory = self.limits.memory_per_record().min(self.memory + bytes);
            if self.memory == self.limits.memory_per_record() {
                self.state = State::Rejected(Rejection::out_of_memory().into());
            }
        }
    }
}

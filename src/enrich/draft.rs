//! One record while the lookups work on it.

use super::Input;
use crate::record::json::Json;
use crate::record::path::Scope;
use crate::record::{self, Envelope, Rejection};
use crate::rules::{Asked, Finding, Lookup, Outcome, Route};

pub struct Draft<'a> {
    pub state: State<'a>,
    pub envelope: Envelope<'a>,
    pub size: usize,
}

pub enum State<'a> {
    Open { json: Json<'a>, unmatched: bool },
    Tombstone,
    Dropped,
    Rejected(Box<Rejection>),
}

impl<'a> Draft<'a> {
    pub fn new(input: Input<'a>, max_size: usize) -> Self {
        let parsed = input.value.map_err(Rejection::clone).and_then(|value| match value {
            Some(bytes) if bytes.len() > max_size => Err(Rejection::too_large("before", max_size)),
            value => value.map(record::parse).transpose(),
        });
        let state = match parsed {
            Ok(Some(json)) => State::Open { json, unmatched: false },
            Ok(None) => State::Tombstone,
            Err(rejection) => State::Rejected(rejection.into()),
        };
        Self {
            state,
            envelope: input.envelope,
            size: input.value.ok().flatten().map_or(0, <[u8]>::len),
        }
    }

    /// Reads the lookup's keys, unless the record's fate is already decided.
    pub fn ask(
        &self,
        lookup: &Lookup,
        scratch: &mut String,
        found: impl FnMut(Vec<usize>, Asked<&str>),
    ) {
        if let State::Open { json, .. } = &self.state {
            lookup.ask(json, &Scope::new(self.envelope, self.size), scratch, found);
        }
    }

    /// Gives the outcome and any error that the record survives; `None` if its fate was already decided.
    pub fn apply(
        &mut self,
        lookup: &'a Lookup,
        location: &[usize],
        finding: Finding<'a>,
    ) -> Option<(Outcome, Option<Box<Rejection>>)> {
        let State::Open { json, unmatched } = &mut self.state else {
            return None;
        };
        let mut effect = lookup.apply(json, location, finding);
        match effect.route {
            Route::Output => {}
            Route::Unmatched => *unmatched = true,
            Route::Dropped => self.state = State::Dropped,
            Route::DeadLetter => {
                self.state =
                    State::Rejected(effect.error.take().expect("a dead letter has a reason"))
            }
        }
        Some((effect.outcome, effect.error))
    }
}

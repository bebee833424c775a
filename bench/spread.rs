//! A figure that was measured once in each round.

use std::{array, fmt};

use crate::report::number;

pub const ROUNDS: usize = 3;

/// In the order of the rounds.
#[derive(Clone, Copy)]
pub struct Spread(pub [f64; ROUNDS]);

impl Spread {
    pub fn median(self) -> f64 {
        self.sorted()[ROUNDS / 2]
    }

    pub fn least(self) -> f64 {
        self.sorted()[0]
    }

    pub fn most(self) -> f64 {
        self.sorted()[ROUNDS - 1]
    }

    /// The ratio, round by round, since the machine's speed drifts.
    pub fn over(self, other: Self) -> Self {
        Self(array::from_fn(|round| self.0[round] / other.0[round]))
    }

    fn sorted(mut self) -> [f64; ROUNDS] {
        self.0.sort_by(f64::total_cmp);
        self.0
    }
}

/// For what is measured once for all rounds.
impl From<f64> for Spread {
    fn from(value: f64) -> Self {
        Self([value; ROUNDS])
    }
}

impl fmt::Display for Spread {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [median, least, most] = [self.median(), self.least(), self.most()].map(number);
        write!(out, "{median} ({least}–{most})")
    }
}

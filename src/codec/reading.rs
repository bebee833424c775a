//! What the readers of both binary formats share: the view that they write, and their bounds.

use super::effort::{Bounds, Effort};
use super::flaw::Flaw;
use super::scalar::{Raw, Scalar};
use super::schema::Schema;

pub struct Reading<'a> {
    pub schema: &'a Schema,
    pub effort: Effort,
    /// The record as JSON.
    pub view: String,
    /// While this is set, bytes are checked and passed over, and nothing is added to the view.
    pub is_muted: bool,
}

impl<'a> Reading<'a> {
    pub fn new(schema: &'a Schema, size: usize, bounds: Bounds) -> Self {
        Self { schema, effort: Effort::new(size, bounds), view: String::new(), is_muted: false }
    }

    pub fn step(&mut self) -> Result<(), Flaw> {
        self.effort.step(self.view.len())
    }

    pub fn push(&mut self, text: &str) {
        if !self.is_muted {
            self.view.push_str(text);
        }
    }

    pub fn show(&mut self, scalar: Scalar, raw: &Raw<'_>) {
        if !self.is_muted {
            scalar.show(raw, &mut self.view);
        }
    }

    pub fn open(&mut self, bracket: &str) -> Result<(), Flaw> {
        self.push(bracket);
        self.effort.descend()
    }

    pub fn close(&mut self, bracket: &str) {
        self.push(bracket);
        self.effort.ascend();
    }

    /// To be called before each element, and each member's name.
    pub fn separate(&mut self) {
        if !self.is_muted && !self.view.ends_with(['[', '{']) {
            self.view.push(',');
        }
    }

    pub fn begin_member(&mut self, quoted_name: &str) {
        self.separate();
        self.push(quoted_name);
        self.push(":");
    }
}

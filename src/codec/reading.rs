//! What the readers of both binary formats share: the view that they write, and their bounds.

use super::effort::{Bounds, Effort};
use super::flaw::Flaw;
use super::original::{StoredValues, survives_json};
use super::scalar::{Raw, Scalar};
use super::schema::{Schema, Type, TypeId};

pub struct Reading<'a> {
    pub schema: &'a Schema,
    pub effort: Effort,
    /// The record as JSON.
    pub view: String,
    /// While this is set, bytes are checked and passed over, and nothing is added to the view.
    pub is_muted: bool,
    /// `None` unless a writer has asked how the values were stored.
    pub stored: Option<StoredValues>,
}

impl<'a> Reading<'a> {
    pub fn new(schema: &'a Schema, size: usize, bounds: Bounds) -> Self {
        Self {
            schema,
            effort: Effort::new(size, bounds),
            view: String::new(),
            is_muted: false,
            stored: None,
        }
    }

    pub fn step(&mut self) -> Result<(), Flaw> {
        self.effort.step(self.view.len())
    }

    /// To be called before a value of this type is added to the view.
    #[inline]
    pub fn note_type(&mut self, ty: TypeId) -> Result<(), Flaw> {
        match &mut self.stored {
            Some(stored)
                if !self.is_muted
                    && !matches!(self.schema[ty], Type::Union(_) | Type::Wrapper(_)) =>
            {
                stored.push(self.view.len(), ty, &mut self.effort)
            }
            _ => Ok(()),
        }
    }

    /// For the value whose type was noted last.
    #[inline]
    pub fn note_bytes(&mut self, bytes: &[u8]) {
        if let Some(stored) = self.stored.as_mut().filter(|_| !self.is_muted) {
            stored.keep(bytes);
        }
    }

    /// Whether [`Self::note_bytes`] is to be called for this scalar.
    #[inline]
    pub fn wants_bytes(&self, scalar: Scalar) -> bool {
        self.stored.is_some() && !survives_json(scalar)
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

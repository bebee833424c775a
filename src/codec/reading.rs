//! What the readers of both binary formats share: the view that they write, and their bounds.

use super::error::Result;
use super::scalar::{Raw, Scalar};
use super::schema::{Schema, SimpleType, Type, TypeId};
use super::stored::{StoredValues, survives_json};
use super::work_limit::{Bounds, WorkLimit};

pub struct Reading<'a> {
    pub schema: &'a Schema,
    /// By type. Empty if the schema has no such list.
    pub simple_types: &'a [Option<SimpleType>],
    pub limit: WorkLimit,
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
            simple_types: &[],
            limit: WorkLimit::new(size, bounds),
            view: String::new(),
            is_muted: false,
            stored: None,
        }
    }

    /// Only passes over values. It needs no bounds, since those bytes were read within them before.
    pub fn skipper(schema: &'a Schema) -> Self {
        Self { is_muted: true, ..Self::new(schema, usize::MAX, Bounds { max_size: 0, room: 0 }) }
    }

    pub fn step(&mut self) -> Result<()> {
        self.limit.step(self.view.len())
    }

    /// To be called before a value of this type is added to the view.
    #[inline]
    pub fn note_type(&mut self, ty: TypeId) -> Result<()> {
        match &mut self.stored {
            Some(stored)
                if !self.is_muted
                    && !matches!(self.schema[ty], Type::Union(_) | Type::Wrapper(_)) =>
            {
                stored.push(self.view.len(), ty, &mut self.limit)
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

    #[inline]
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

    pub fn open(&mut self, bracket: &str) -> Result<()> {
        self.push(bracket);
        self.limit.descend()
    }

    pub fn close(&mut self, bracket: &str) {
        self.push(bracket);
        self.limit.ascend();
    }

    /// To be called before each element, and each member's name.
    #[inline]
    pub fn separate(&mut self) {
        if !self.is_muted && !matches!(self.view.as_bytes().last(), Some(b'[' | b'{')) {
            self.view.push(',');
        }
    }

    #[inline]
    pub fn begin_member(&mut self, quoted_name: &str) {
        self.separate();
        self.push(quoted_name);
        self.push(":");
    }
}

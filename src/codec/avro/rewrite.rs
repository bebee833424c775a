//! Turns a record's bytes into those of a [widened](super::widen) copy of its schema.

use super::{read, write};
use crate::codec::error::{CodecError, Result};
use crate::codec::reading::Reading;
use crate::codec::scalar::Wire;
use crate::codec::schema::{Schema, Type, TypeId};
use crate::codec::wire::{ByteReader, put_zigzag};
use crate::codec::writing::Writing;

pub struct Rewrite {
    pub(super) from: Schema,
    pub(super) from_root: TypeId,
    pub to: Schema,
    pub(super) to_root: TypeId,
}

struct Rewriter<'r, 'w> {
    rewrite: &'r Rewrite,
    skipper: Reading<'r>,
    writing: &'r mut Writing<'w>,
}

impl Rewrite {
    /// `writing` has the wider schema.
    pub fn write(&self, writing: &mut Writing<'_>, record: &[u8]) -> Result<()> {
        let mut rewriter =
            Rewriter { rewrite: self, skipper: Reading::skipper(&self.from), writing };
        rewriter.value(&mut ByteReader(record), self.from_root, self.to_root)
    }
}

impl Rewriter<'_, '_> {
    fn value(&mut self, bytes: &mut ByteReader<'_>, from: TypeId, to: TypeId) -> Result<()> {
        self.writing.step()?;
        let rewrite = self.rewrite;
        let ty = match &rewrite.from[from] {
            Type::Union(branches) => branches[read::branch(bytes, branches)?],
            _ => from,
        };
        if let Type::Union(branches) = &rewrite.to[to] {
            let position = branches.iter().position(|branch| *branch == ty);
            let position =
                position.ok_or_else(|| CodecError::mismatch("its union has no such branch"))?;
            put_zigzag(self.writing.out, position as i64);
        }
        match (&rewrite.from[ty], &rewrite.to[ty]) {
            (Type::Record(from), Type::Record(to)) => {
                for (position, field) in to.fields().iter().enumerate() {
                    match from.fields().get(position) {
                        Some(own) => self.value(bytes, own.ty, field.ty),
                        None => write::absent(self.writing, field, false),
                    }
                    .map_err(|error| error.below(field.name.plain()))?;
                }
            }
            (Type::Array(from), Type::Array(to)) => self.items(bytes, None, *from, *to)?,
            (Type::Map { key, value: from }, Type::Map { value: to, .. }) => {
                self.items(bytes, Some(*key), *from, *to)?;
            }
            (Type::Scalar(from), Type::Scalar(to))
                if to.wire == Wire::Double && from.wire != Wire::Double =>
            {
                self.writing.out.extend(as_double(bytes, from.wire)?.to_le_bytes());
            }
            // An int has the bytes of a long.
            _ => self.copy(bytes, ty)?,
        }
        Ok(())
    }

    /// The elements of an array, or the entries of a map, in one block.
    fn items(
        &mut self,
        bytes: &mut ByteReader<'_>,
        key: Option<TypeId>,
        from: TypeId,
        to: TypeId,
    ) -> Result<()> {
        let (start, mut count) = (self.writing.out.len(), 0);
        read::each_item(bytes, |bytes| {
            count += 1;
            if let Some(key) = key {
                self.copy(bytes, key)?;
            }
            self.value(bytes, from, to).map_err(|error| error.below("*"))
        })?;
        if count > 0 {
            let items = self.writing.out.split_off(start);
            put_zigzag(self.writing.out, count);
            self.writing.out.extend(items);
        }
        self.writing.out.push(0);
        Ok(())
    }

    fn copy(&mut self, bytes: &mut ByteReader<'_>, ty: TypeId) -> Result<()> {
        self.writing.out.extend(read::skip(&mut self.skipper, bytes, ty)?);
        Ok(())
    }
}

fn as_double(bytes: &mut ByteReader<'_>, wire: Wire) -> Result<f64> {
    if wire == Wire::Float {
        return Ok(f32::from_le_bytes(bytes.array()?).into());
    }
    let whole = bytes.zigzag()?;
    let double = whole as f64;
    if double as i128 != i128::from(whole) {
        return Err(CodecError::mismatch(
            "the output's subject has a double here, which would round it",
        ));
    }
    Ok(double)
}

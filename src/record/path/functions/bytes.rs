//! Tells a field of bytes, which paths see as Base64, from a field of text.

use std::borrow::Cow;

use crate::record::json::{Json, Shape};
use crate::record::path::{Cursor, Move, Scope, Value};
use crate::record::{InputSchema, Rejection, is_part_of};

/// Whether the value lies in a decoded record or key, at a place where the schema has bytes.
pub fn is_bytes<'a>(
    value: &Value<'a>,
    at: &Cursor<'_, 'a>,
    scope: &Scope<'a>,
) -> Result<bool, Rejection> {
    let Value::Json(Cow::Borrowed(text)) = value else { return Ok(false) };
    let envelope = scope.envelope;
    if let (Some(schema), Some(Ok(key))) = (envelope.key_schema, envelope.decoded_key)
        && is_part_of(text, key)
    {
        return is_bytes_in(&Json::trusted(key), schema, text, scope);
    }
    match envelope.value_schema {
        Some(schema) => is_bytes_in(at.record().node, schema, text, scope),
        None => Ok(false),
    }
}

fn is_bytes_in(
    root: &Json<'_>,
    schema: &dyn InputSchema,
    text: &str,
    scope: &Scope<'_>,
) -> Result<bool, Rejection> {
    let (mut node, mut path) = (root, Vec::new());
    while matches!(node.shape(), Shape::Object | Shape::Array) {
        scope.open(node)?;
        scope.spend(node.children().len() / 8)?;
        let mut children = node.children().iter();
        let Some(child) = children.find(|child| is_part_of(text, child.value.original_text()))
        else {
            return Ok(false);
        };
        let is_element = node.shape() == Shape::Array;
        path.push(if is_element { Move::Children } else { Move::member(&child.plain_name()) });
        node = &child.value;
    }
    schema.has_bytes_at(&path)
}

//! Sets a schema's text apart from the same text with other references.

use super::document::{Format, SchemaDocument};
use super::protobuf;

impl SchemaDocument {
    /// Its text with its fingerprint in it, where readers pass over that. `None` if it refers to
    /// nothing, or has no such place.
    pub fn marked_text(&self) -> Option<String> {
        if self.references.is_empty() {
            return None;
        }
        let fingerprint = self.fingerprint();
        if self.format == Format::Protobuf {
            return Some(protobuf::with_comment(&self.text, &fingerprint));
        }
        // The text is not parsed, which could respell its numbers.
        let rest = self.text.trim_start().strip_prefix('{')?;
        let comma = if rest.trim_start().starts_with('}') { "" } else { "," };
        Some(format!(r#"{{"inlay.{fingerprint}":true{comma}{rest}"#))
    }
}

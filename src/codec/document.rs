//! A schema as a registry holds it: text, and the schemas that it refers to.

use std::collections::BTreeMap;
use std::sync::Arc;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Format {
    Avro,
    Protobuf,
    JsonSchema,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Document {
    pub format: Format,
    pub text: String,
    pub references: Vec<Reference>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Reference {
    /// What the schema calls it: a type, a file or a URL.
    pub name: String,
    /// Its subject and version. `None` for a derived one, which has yet to be registered.
    pub registered_as: Option<(String, i64)>,
    pub document: Arc<Document>,
}

/// New text for some documents, by the names of their references.
pub type Texts = BTreeMap<String, String>;

impl Format {
    /// As a registry's `schemaType`.
    pub fn name(self) -> &'static str {
        match self {
            Self::Avro => "AVRO",
            Self::Protobuf => "PROTOBUF",
            Self::JsonSchema => "JSON",
        }
    }
}

impl Document {
    /// All that it refers to at any depth, each once and before its users, and then itself.
    pub fn with_references<'a>(&'a self, own_name: &'a str) -> Vec<(&'a str, &'a Self)> {
        let mut all = Vec::new();
        self.collect(own_name, &mut all);
        all
    }

    fn collect<'a>(&'a self, own_name: &'a str, all: &mut Vec<(&'a str, &'a Self)>) {
        for Reference { name, document, .. } in &self.references {
            if all.iter().all(|(known, _)| known != name) {
                document.collect(name, all);
            }
        }
        all.push((own_name, self));
    }

    /// A copy with these texts. A reference is new if its own text is, or that of one below it.
    pub fn with_texts(&self, own_name: &str, texts: &Texts) -> Self {
        let mut replaced = BTreeMap::<&str, Arc<Self>>::new();
        for (name, document) in self.with_references(own_name) {
            let mut copy = document.clone();
            let mut is_new = texts.contains_key(name);
            for reference in &mut copy.references {
                if let Some(new) = replaced.get(&*reference.name) {
                    (reference.document, reference.registered_as, is_new) =
                        (new.clone(), None, true);
                }
            }
            if is_new {
                copy.text = texts.get(name).unwrap_or(&document.text).clone();
                replaced.insert(name, copy.into());
            }
        }
        replaced.remove(own_name).map_or_else(|| self.clone(), Arc::unwrap_or_clone)
    }
}

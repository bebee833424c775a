//! A schema as a registry holds it: text, and the schemas that it refers to.

use std::collections::BTreeMap;
use std::sync::Arc;

/// How many others a schema may refer to, at any depth.
pub const MAX_REFERENCES: usize = 100;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Format {
    Avro,
    Protobuf,
    JsonSchema,
}

#[derive(Clone, Debug, PartialEq)]
pub struct SchemaDocument {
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
    pub document: Arc<SchemaDocument>,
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

impl SchemaDocument {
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

    pub fn json(&self) -> Result<serde_json::Value, String> {
        serde_json::from_str(&self.text).map_err(|error| format!("it is not JSON: {error}"))
    }

    /// A few characters that stand for its text and that of its references.
    pub fn fingerprint(&self) -> String {
        let mut hasher = openssl::sha::Sha256::new();
        for (_, document) in self.with_references("") {
            hasher.update(document.text.as_bytes());
        }
        hasher.finish()[..6].iter().fold(String::new(), |hex, byte| hex + &format!("{byte:02x}"))
    }

    /// A copy with these texts. A reference is new if its own text is, or that of one below it.
    pub fn with_texts(&self, own_name: &str, texts: &Texts) -> Self {
        let mut replaced = BTreeMap::<&str, Arc<Self>>::new();
        for (name, document) in self.with_references(own_name) {
            let mut copy = document.clone();
            let mut is_new = texts.contains_key(name);
            for reference in &mut copy.references {
                if let Some(new) = replaced.get(&*reference.name) {
                    reference.document = new.clone();
                    reference.registered_as = None;
                    is_new = true;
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

/// Joins two versions of a schema, each with all that it refers to.
struct Joining<'a> {
    versions: [BTreeMap<&'a str, &'a SchemaDocument>; 2],
    texts: &'a Texts,
    /// `None` while a document's references are being joined.
    joined: BTreeMap<&'a str, Option<Arc<SchemaDocument>>>,
}

impl SchemaDocument {
    /// A copy with these texts, in which each document also has the references that it has in `other`.
    pub fn joined_with(
        &self,
        other: &Self,
        own_name: &str,
        texts: &Texts,
    ) -> Result<Arc<Self>, String> {
        let versions =
            [self, other].map(|version| BTreeMap::from_iter(version.with_references(own_name)));
        Joining { versions, texts, joined: BTreeMap::new() }.join(own_name)
    }
}

impl<'a> Joining<'a> {
    fn join(&mut self, name: &'a str) -> Result<Arc<SchemaDocument>, String> {
        if let Some(known) = self.joined.get(name) {
            return known.clone().ok_or_else(|| format!("`{name}` would refer to itself"));
        }
        self.joined.insert(name, None);
        let versions: Vec<&'a SchemaDocument> =
            self.versions.iter().filter_map(|version| version.get(name).copied()).collect();
        let first = versions.first().ok_or_else(|| format!("`{name}` is missing"))?;
        let all: Vec<&'a Reference> =
            versions.iter().copied().flat_map(|document| &document.references).collect();
        let mut references = Vec::<Reference>::new();
        for &reference in &all {
            if references.iter().any(|known| known.name == reference.name) {
                continue;
            }
            let document = self.join(&reference.name)?;
            let registered_as = all
                .iter()
                .filter(|known| known.name == reference.name && known.document == document)
                .find_map(|known| known.registered_as.clone());
            references.push(Reference { name: reference.name.clone(), registered_as, document });
        }
        let text = self.texts.get(name).unwrap_or(&first.text).clone();
        let document = Arc::new(SchemaDocument { format: first.format, text, references });
        self.joined.insert(name, Some(document.clone()));
        Ok(document)
    }
}

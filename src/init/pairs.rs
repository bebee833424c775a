//! Finds the record path and the field that belong together.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};

use crate::codec::is_connect_envelope;
use crate::record::Kind;
use crate::record::json::{self, Json, Shape};
use crate::record::path::visit_values;
use crate::rules::{Answer, KeyBuf, Part};
use crate::search::Searcher;

const MOST_PATHS: usize = 300;
const MOST_VALUES_PER_PATH: usize = 1000;
const LONGEST_VALUE: usize = 256;
/// So many pairs are tried on the server.
const MOST_PAIRS: usize = 30;

/// For each path of the records, how often it has each key.
pub struct KeysByPath(BTreeMap<String, BTreeMap<KeyText, usize>>);

#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct KeyText {
    text: String,
    is_number: bool,
}

pub struct Pair {
    /// With `[*]` for each array on the way.
    pub path: String,
    pub field: String,
    pub values: usize,
    pub hits: usize,
    /// Whether some key has several documents.
    pub is_ambiguous: bool,
    score: f64,
}

impl KeysByPath {
    pub fn of(records: &[Json<'_>]) -> Self {
        let mut paths = BTreeMap::<_, BTreeMap<_, _>>::new();
        for record in records {
            let is_envelope = is_connect_envelope(record);
            visit_values(record, "", &mut |path, value| {
                let Some(key) = KeyText::of(value) else { return };
                if is_envelope && path.starts_with("/schema/") {
                    return;
                }
                if paths.len() < MOST_PATHS || paths.contains_key(path) {
                    let keys = paths.entry(path.to_owned()).or_default();
                    if keys.len() < MOST_VALUES_PER_PATH || keys.contains_key(&key) {
                        *keys.entry(key).or_default() += 1;
                    }
                }
            });
        }
        Self(paths)
    }
}

impl KeyText {
    fn of(value: &Json<'_>) -> Option<Self> {
        let text = value.original_text();
        let (text, is_number) = match value.shape() {
            Shape::String => (json::unquote(text)?.into_owned(), false),
            Shape::Number if text.parse::<i64>().is_ok() => (text.to_owned(), true),
            _ => return None,
        };
        (1..=LONGEST_VALUE).contains(&text.len()).then_some(Self { text, is_number })
    }

    fn key(&self) -> KeyBuf {
        let mut key = KeyBuf::default();
        key.push(if self.is_number { Part::Number(&self.text) } else { Part::Text(&self.text) });
        key
    }
}

impl Pair {
    /// The `each` that it needs, and its path from there.
    pub fn split_path(&self) -> (Option<&str>, String) {
        match self.path.rfind("[*]").map(|at| self.path.split_at(at + "[*]".len())) {
            Some((each, below)) => (Some(each), format!(".{below}")),
            None => (None, self.path.clone()),
        }
    }

    /// A lookup that tells one document from several.
    pub fn as_trial(&self, name: usize, index: &str) -> Value {
        let coordinate = json!({"path": "/key", "field": self.field});
        json!({"name": name.to_string(), "index": index, "coordinates": [coordinate], "hits": "only"})
    }
}

/// The documents may be a small share of the index, so names and the look of values count too.
pub fn likely_pairs(paths: &KeysByPath, fields: &BTreeMap<String, BTreeSet<String>>) -> Vec<Pair> {
    let field_looks: Vec<BTreeSet<_>> =
        fields.values().map(|values| values.iter().map(|text| look(text)).collect()).collect();
    let mut pairs = Vec::new();
    for (path, keys) in &paths.0 {
        let looks: Vec<_> = keys.keys().map(|key| look(&key.text)).collect();
        for ((field, values), field_looks) in fields.iter().zip(&field_looks) {
            let shared = keys.keys().filter(|key| values.contains(&key.text)).count();
            let alike = looks.iter().filter(|look| field_looks.contains(*look)).count();
            let evidence = (4 * shared + alike) as f64 / keys.len() as f64;
            let score = weight(path, field, keys) * (0.1 + evidence);
            pairs.push(Pair {
                path: path.clone(),
                field: field.clone(),
                values: keys.values().sum(),
                hits: 0,
                is_ambiguous: false,
                score,
            });
        }
    }
    pairs.sort_by(|a, b| b.score.total_cmp(&a.score));
    pairs.truncate(MOST_PAIRS);
    pairs
}

/// The searcher has a lookup for each pair. Gives the pairs that hit, the best first.
pub async fn try_pairs(
    mut pairs: Vec<Pair>,
    paths: &KeysByPath,
    searcher: &Searcher,
) -> anyhow::Result<Vec<Pair>> {
    for (lookup, pair) in searcher.lookups().zip(&mut pairs) {
        let counts = &paths.0[&pair.path];
        let keys: Vec<_> = counts.keys().map(KeyText::key).collect();
        let answers = searcher.answer_all(lookup, keys.iter().map(KeyBuf::as_key)).await?;
        let mut with_one = 0.0;
        let mut with_several = 0.0;
        for (answer, count) in answers.iter().zip(counts.values()) {
            match answer {
                Answer::Hit(_) => with_one += 1.0,
                Answer::Error(error) if error.kind == Kind::TooManyHits => with_several += 1.0,
                _ => continue,
            }
            pair.hits += count;
        }
        // A real key has many different values that hit, and one document for each.
        let found: f64 = with_one + with_several;
        let keyness = (found + 2.0 * with_one) / (found + 3.0);
        pair.is_ambiguous = with_several > 0.0;
        pair.score = weight(&pair.path, &pair.field, counts) * keyness * pair.hits as f64
            / pair.values as f64;
    }
    pairs.retain(|pair| pair.hits > 0);
    pairs.sort_by(|a, b| b.score.total_cmp(&a.score));
    Ok(pairs)
}

/// Like names count for a pair. Numbers count against it, since they often meet by chance.
fn weight(path: &str, field: &str, keys: &BTreeMap<KeyText, usize>) -> f64 {
    let plain = |name: &str| name.to_lowercase().replace(|c: char| !c.is_alphanumeric(), "");
    let last_name = |name: &str| plain(name.rsplit(['/', '.']).next().unwrap_or_default());
    let likeness = match plain(path).ends_with(&last_name(field)) {
        true => 1.0,
        false => strsim::sorensen_dice(&last_name(path), &last_name(field)),
    };
    let for_names =
        if keys.keys().all(|key| key.is_number) { 0.25 + 1.25 * likeness } else { 1.0 + likeness };
    // Of a field and an id that agree, the field says more.
    if field == "_id" { 0.9 * for_names } else { for_names }
}

/// `N14228` and `N3` look alike: a capital, then digits.
fn look(text: &str) -> Vec<char> {
    let class = |c: char| match c {
        _ if c.is_numeric() => '0',
        _ if c.is_uppercase() => 'A',
        _ if c.is_alphabetic() => 'a',
        other => other,
    };
    let mut look: Vec<_> = text.chars().map(class).collect();
    look.dedup();
    look
}

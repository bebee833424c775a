//! Picks the record paths and the fields that are worth trying together.

use std::collections::BTreeSet;

use super::names::{Contents, Likeness, NameMeaning};
use super::records::SampledRecords;
use super::secrets::is_secret_name;
use crate::record::path::spell_member;
use crate::search::Profile;

/// So many pairs are tried on the server.
const MOST_PAIRS: usize = 30;
/// Codes of up to this length, such as those of countries and of states, meet by chance.
const SHORT_CODE: usize = 2;

#[derive(Clone, PartialEq)]
pub struct Pair {
    /// With `[*]` for each array on the way.
    pub path: String,
    pub field: String,
    pub likeness: Likeness,
    /// How much the names speak for it.
    pub weight: f64,
    /// Whether the values are numbers or short codes.
    pub may_hit_by_chance: bool,
}

/// The documents may be a small share of the index, so names and the look of values count too.
pub fn likely_pairs(records: &SampledRecords, index: &str, profile: &Profile) -> Vec<Pair> {
    let (origin, index) = (Contents::of(&records.origin), Contents::of(index));
    let paths = Vec::from_iter(records.paths.iter().map(|(path, at_path)| {
        let keys = at_path.distinct();
        let looks = Vec::from_iter(keys.iter().map(|key| look(key)));
        (path, NameMeaning::of(&at_path.names, &origin), keys, looks)
    }));
    let mut scored = Vec::new();
    for (field, values) in &profile.fields {
        let field_meaning = NameMeaning::of_field(field, &index);
        let field_looks = BTreeSet::from_iter(values.iter().map(|text| look(text)));
        for (path, meaning, keys, looks) in &paths {
            let are_numbers = keys.iter().all(|key| key.parse::<i64>().is_ok());
            let names = meaning.compare(&field_meaning, &index, are_numbers);
            let pair = Pair {
                path: path.to_string(),
                field: field.clone(),
                likeness: names.likeness,
                // Of a field and an id that agree, the field says more.
                weight: if field == "_id" { 0.9 * names.weight } else { names.weight },
                may_hit_by_chance: are_numbers || keys.iter().all(|key| key.len() <= SHORT_CODE),
            };
            let shared = keys.iter().filter(|key| values.contains(**key)).count();
            let alike = looks.iter().filter(|look| field_looks.contains(*look)).count();
            let evidence = (4 * shared + alike) as f64 / keys.len() as f64;
            scored.push((pair.weight * (0.1 + evidence), pair));
        }
    }
    scored.sort_by(|a, b| b.0.total_cmp(&a.0));
    scored.into_iter().take(MOST_PAIRS).map(|(_, pair)| pair).collect()
}

/// With no record to go on: the field that looks most like the index's key, and a usual name for it.
pub fn guess_pair(index: &str, profile: &Profile) -> Pair {
    let index = Contents::of(index);
    let tells_documents_apart = |field: &&String| {
        profile.fields[*field].len() >= profile.documents.len()
            && *field != "_id"
            && !is_secret_name(field)
    };
    let doubtfulness = |field: &&String| {
        let meaning = NameMeaning::of_field(field, &index);
        (!meaning.is_about(&index), !meaning.is_identifier(), field.len())
    };
    let field = profile.fields.keys().filter(tells_documents_apart).min_by_key(doubtfulness);
    let field = field.map_or("_id", String::as_str);
    let path = match index.singular() {
        Some(thing) if NameMeaning::of_field(field, &index).is_own_id() => {
            spell_member(&format!("{thing}_{}", field.trim_start_matches('_')))
        }
        _ => field.split('.').map(spell_member).collect(),
    };
    let field = field.to_owned();
    Pair { path, field, likeness: Likeness::Unrelated, weight: 0.0, may_hit_by_chance: true }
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

//! Answers the most common kind of key, many at once: one value, which one row has or none.
//!
//! The way from a key to its answer leads through memory that is seldom in the processor's cache.
//! So each step is taken for all keys before the next, and the processor fetches for several at a time.

use std::hint::black_box;
use std::sync::Arc;

use super::Table;
use crate::rules::{Answer, Copied, Term};
use crate::search::KeyEntry;
use crate::search::preload::buckets::Bucket;

/// A key whose one value is all that a document needs.
struct PlainKey<'a> {
    value: &'a str,
    hash: u32,
    answer: &'a mut Option<Answer>,
}

impl Table {
    /// Gives such entries the answer of [`Self::get`], and leaves the others.
    pub fn answer_plain_keys(&self, entries: &mut [KeyEntry<'_>]) {
        let ([matcher], false) = (self.plan.matchers(), self.plan.lookup.hits.gives_array()) else {
            return;
        };
        let mut keys = Vec::with_capacity(entries.len());
        for KeyEntry { key, answer } in entries.iter_mut().filter(|entry| entry.answer.is_none()) {
            if let Some(value) = matcher.plain_value(*key) {
                let mut term = Term::default();
                term.push(Some(value));
                keys.push(PlainKey { value, hash: self.hash(0, &term), answer });
            }
        }

        let mut slots = Vec::with_capacity(keys.len());
        for key in keys {
            match self.buckets.get(key.hash) {
                Bucket::Few([]) => *key.answer = Some(Answer::Miss(None)),
                Bucket::Few([only]) => slots.push((key, only)),
                _ => {}
            }
        }
        let stored = Vec::from_iter(slots.iter().map(|(_, slot)| self.rows.stored(**slot)));
        for stored in &stored {
            // Read only so that they are fetched.
            black_box([stored.0.first().copied(), stored.0.last().copied()]);
        }

        // The answers share one allocation.
        let mut text = Vec::new();
        let mut hits = Vec::with_capacity(slots.len());
        for ((key, _), stored) in slots.into_iter().zip(stored) {
            if let (Some(lines), row) = stored.split()
                && row.cells().values(0).any(|value| value == key.value.as_bytes())
            {
                hits.push((key.answer, text.len()..text.len() + lines.len()));
                text.extend_from_slice(lines);
            }
        }
        let text = Arc::from(str::from_utf8(&text).expect("they were packed from text"));
        for (answer, lines) in hits {
            *answer = Some(Answer::Hit(Copied::within(&text, lines)));
        }
    }
}

#[cfg(test)]
mod tests {
    use std::collections::{BTreeMap, BTreeSet};

    use serde_json::{Value, json};

    use super::*;
    use crate::record::Kind;
    use crate::rules::{self, KeyBuf, Part};
    use crate::search::KeyList;
    use crate::search::plan::{Cells, HitValues, Indices, Mapping, Plan};
    use crate::search::preload::{IndexPart, RowBuf};

    #[test]
    fn they_get_the_answers_that_each_gets_alone() {
        let lower_case = json!({"type": "keyword", "normalizer": "lowercase"});
        for (field, coordinate, is_plain) in [
            (json!({"type": "keyword"}), json!({"field": "k"}), true),
            (json!({"type": "keyword", "ignore_above": 2}), json!({"field": "k"}), true),
            (json!({"type": "byte"}), json!({"field": "k"}), true),
            (json!({"type": "keyword"}), json!({"field": "_id"}), true),
            (json!({"type": "keyword"}), json!({"field": "k", "or_missing": true}), false),
            (json!({"type": "keyword"}), json!({"field": "k", "ignore_case": true}), false),
            (json!({"type": "long"}), json!({"field": "k", "op": "lte"}), false),
            (json!({"type": "double"}), json!({"field": "k"}), false),
            (lower_case, json!({"field": "k"}), false),
        ] {
            for hits in ["first", "only", "all"] {
                let table = filled(&field, coordinate.clone(), hits);
                let spell = |n| [format!("{n}"), format!("0{n}"), format!("{n}.0")];
                let texts = Vec::from_iter((-3..200).flat_map(spell).chain([String::new()]));
                let parts = texts.iter().flat_map(|text| [Part::Text(text), Part::Number(text)]);
                let keys = Vec::from_iter(parts.map(|part| KeyBuf::from_iter([part])));
                let mut list = KeyList::new(&table.plan.lookup, keys.iter().map(KeyBuf::as_key));
                table.answer_plain_keys(&mut list.entries);
                list.entries.retain(|entry| entry.answer.is_some());
                for KeyEntry { key, answer } in &list.entries {
                    assert_eq!(*answer, table.get(*key), "{field} {coordinate} {key:?}");
                }
                let has_hit = list.into_answers().iter().any(|answer| !answer.is_miss());
                assert_eq!(has_hit, is_plain && hits != "all", "{field} {coordinate} {hits}");
            }
        }
    }

    /// Its rows have any number of values, and answers of every kind. Some have been removed.
    fn filled(field: &Value, mut coordinate: Value, hits: &str) -> Table {
        coordinate["path"] = json!("/k");
        let lookup = json!({"name": "a", "index": "i", "coordinates": [coordinate], "copy": "$.v => /v", "hits": hits});
        let lookup = rules::compiled(json!([lookup])).remove(0);
        let mut mapping =
            Mapping::read(&json!({"properties": {"k": field, "v": {"type": "long"}}}));
        mapping.lower_case_normalizers.insert("lowercase".into());
        let indices = Indices::given("i".into(), BTreeMap::from([("i".into(), mapping.into())]));
        let plan = Arc::new(Plan::new(&lookup, &indices.into(), &BTreeSet::new()).unwrap());
        let part = IndexPart { group: 0, shard: None, is_in_order: false };
        let mut table = Table::new(plan.clone(), vec![part]);
        let mut rng = fastrand::Rng::with_seed(1);
        for n in 0..100 {
            let values = Vec::from_iter((0..rng.u8(..3)).map(|_| rng.i8(-2..).to_string()));
            let (id, fields) = (format!("\"{n}\""), json!({"k": values}).to_string());
            let hit = HitValues {
                id: &id,
                index: "",
                fields: &fields,
                source: "",
                matched_queries: None,
            };
            let mut cells = Vec::new();
            plan.matcher(0).read_cells(&hit, &mut cells).unwrap();
            let mut row = RowBuf::new(0, &n.to_string(), &[], Cells(&cells), None, &[]).unwrap();
            row.answer = match rng.u8(..10) {
                0 => None,
                1 => Some(Kind::MissingValue.because("").into()),
                2 => Some(Answer::Hit(Copied::new("1".repeat(1_000)))),
                _ => Some(Answer::Hit(Copied::new(n.to_string()))),
            };
            let slot = table.insert(&row);
            if rng.u8(..10) == 0 {
                table.remove(slot);
            }
        }
        table
    }
}

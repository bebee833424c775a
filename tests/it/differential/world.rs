//! Random indices, records and lookups.

use fastrand::Rng;
use serde_json::{Value, json};

use super::values::{self, ODD_KEYS, WORDS};
use crate::support::search::Search;

/// The kinds of field, and the ways to compare them, that a world is made of.
pub struct Mix {
    kinds: &'static [&'static str],
    ops: &'static [&'static str],
}

#[rustfmt::skip]
pub static EXACT: Mix = Mix {
    kinds: &[
        "keyword", "keyword", "text", "ignore_above", "null_value", "copy_to", "dotted", "long",
        "long", "integer", "_id", "_id", "normalizer", "no_doc_values", "nested",
    ],
    ops: &["literal"],
};
#[rustfmt::skip]
pub static INEXACT: Mix = Mix {
    kinds: &[
        "keyword", "ignore_above", "normalizer", "long", "integer", "float", "double", "boolean", "ip",
        "ip", "date", "date", "date_nanos", "ip_range", "ip_range", "long_range", "integer_range",
        "float_range", "double_range", "date_range",
    ],
    ops: &["literal", "literal", "literal", "any", "lt", "lte", "gt", "gte"],
};

struct Field {
    name: String,
    kind: &'static str,
    values: Vec<&'static str>,
    keys: Vec<&'static str>,
}

impl Field {
    fn new(name: &str, kind: &'static str, rng: &mut Rng) -> Self {
        let (mut values, mut keys) = values::of_kind(kind);
        // Alike, so that the common keys are those of the common documents.
        rng.clone().shuffle(&mut keys);
        rng.shuffle(&mut values);
        Self { name: name.to_owned(), kind, values, keys }
    }

    fn path(&self) -> String {
        match self.kind {
            "_id" => "_id".to_owned(),
            "dotted" | "nested" => format!("{}.in", self.name),
            _ => self.name.clone(),
        }
    }

    fn map_into(&self, properties: &mut Value) {
        let keyword = json!({"type": "keyword"});
        properties[&self.name] = match self.kind {
            "text" => json!({"type": "text", "fields": {"keyword": keyword}}),
            "ignore_above" => json!({"type": "keyword", "ignore_above": 8}),
            "null_value" => json!({"type": "keyword", "null_value": "none"}),
            "normalizer" => json!({"type": "keyword", "normalizer": "lowercase"}),
            "no_doc_values" => json!({"type": "keyword", "doc_values": false}),
            "dotted" => json!({"properties": {"in": keyword}}),
            "nested" => json!({"type": "nested", "properties": {"in": keyword}}),
            "long" => json!({"type": "long", "null_value": 404}),
            "keyword" | "copy_to" | "_id" => keyword,
            other => json!({"type": other}),
        };
        if self.kind == "copy_to" {
            properties[format!("{}_from", self.name)] =
                json!({"type": "keyword", "copy_to": self.name});
        }
    }

    fn value(&self, rng: &mut Rng) -> &'static str {
        skewed(&self.values, rng)
    }

    fn member(&self, rng: &mut Rng) -> String {
        let value = match rng.u8(..10) {
            0 => "null".to_owned(),
            1 => "[]".to_owned(),
            2 | 3 => format!("[{},[{}],{}]", self.value(rng), self.value(rng), self.value(rng)),
            _ => self.value(rng).to_owned(),
        };
        let name = &self.name;
        match (self.kind, rng.bool()) {
            ("copy_to", true) => format!(r#""{name}_from":{value}"#),
            ("dotted", true) => format!(r#""{name}.in":{value}"#),
            ("dotted" | "nested", _) => format!(r#""{name}":[{{"in":{value}}}]"#),
            _ => format!(r#""{name}":{value}"#),
        }
    }

    fn coordinate(&self, mix: &Mix, rng: &mut Rng) -> Value {
        let op = mix.ops[rng.usize(..mix.ops.len())];
        let path = format!("/{}{}", self.name, if op == "any" { "_list" } else { "" });
        let mut coordinate = json!({"path": path, "field": self.path(), "op": op});
        if mix.ops.len() > 1 {
            let may_ignore_case =
                self.values.contains(&WORDS[0]) && matches!(op, "literal" | "any");
            coordinate["or_missing"] = json!(rng.u8(..4) == 0);
            coordinate["ignore_case"] = json!(may_ignore_case && rng.bool());
        }
        coordinate
    }

    fn key(&self, rng: &mut Rng) -> String {
        match rng.u8(..40) {
            0 => format!(r#""{}""#, "x".repeat(600)),
            1..=4 => ODD_KEYS[rng.usize(..ODD_KEYS.len())].to_owned(),
            _ => skewed(&self.keys, rng).to_owned(),
        }
    }
}

/// So that some keys have many documents, some one and some none.
fn skewed(values: &[&'static str], rng: &mut Rng) -> &'static str {
    let bound = rng.usize(1..=values.len());
    values[rng.usize(..bound)]
}

/// The alias `all`, over one index or two.
pub struct World {
    pub shards: usize,
    fields: [Field; 2],
    mix: &'static Mix,
}

impl World {
    pub fn create(search: &Search, mix: &'static Mix, rng: &mut Rng) -> Self {
        let fields =
            ["a", "b"].map(|name| Field::new(name, mix.kinds[rng.usize(..mix.kinds.len())], rng));
        let mut properties = json!({"serial": {"type": "long"}, "rank": {"type": "long"}});
        fields.iter().for_each(|field| field.map_into(&mut properties));
        let layouts: [&[usize]; 4] = [&[1], &[1], &[3], &[1, 2]];
        let layout = layouts[rng.usize(..layouts.len())];
        eprintln!("shards: {layout:?}, mapping: {properties}");
        for (n, shards) in layout.iter().enumerate() {
            let index = format!("index-{n}");
            let settings = json!({"number_of_shards": shards});
            search.create(
                &index,
                json!({"settings": settings, "mappings": {"properties": properties}}),
            );
            let mut ids = ids(rng);
            let count = [8, 20, 80][rng.usize(..3)];
            let document = |serial: usize| {
                let [a, b] = fields.each_ref().map(|field| field.member(rng));
                let rank = rng.u8(..4);
                let text = format!(r#"{{"serial":{serial},"rank":{rank},"price":0.10,{a},{b}}}"#);
                (ids.pop().unwrap_or_else(|| format!("id-{serial}")), text)
            };
            search.bulk_by_id(&index, (n * 100..n * 100 + count).map(document));
            search.add_alias("all", &index);
        }
        Self { shards: layout.iter().sum(), fields, mix }
    }

    pub fn records(&self, rng: &mut Rng) -> Vec<String> {
        let record = |n| {
            let [a, b] = self.fields.each_ref().map(|field| field.key(rng));
            let [c, d] = self.fields.each_ref().map(|field| skewed(&field.keys, rng));
            format!(r#"{{"n":{n},"a":{a},"b":{b},"a_list":[{a},{c}],"b_list":[{b},{d}]}}"#)
        };
        (0..80).map(record).collect()
    }

    pub fn lookup(&self, search: &Search, rng: &mut Rng) -> Value {
        let fields = &self.fields[[0..1, 1..2, 0..2][rng.usize(..3)].clone()];
        let coordinates: Value =
            fields.iter().map(|field| field.coordinate(self.mix, rng)).collect();
        let hits = [json!("first"), json!("only"), json!("all"), json!(2)];
        let mut lookup = json!({
            "name": "random",
            "index": search.name("all"),
            "coordinates": coordinates,
            "copy": ["$.serial => /serial", "$.rank => /rank", "$.price => /price"],
            "hits": hits[rng.usize(..hits.len())],
            "outcome": "/outcome",
        });
        match rng.u8(..4) {
            0 => lookup["sort"] = json!(["rank:desc"]),
            1 => lookup["sort"] = json!(["rank:asc", "serial:desc"]),
            2 if self.mix.ops.len() > 1 && !self.fields[0].kind.ends_with("_range") => {
                lookup["sort"] = json!([if rng.bool() { "a:asc" } else { "a:desc" }, "serial:asc"]);
            }
            _ => {}
        }
        if rng.u8(..3) == 0 {
            lookup["filter"] = json!({"range": {"rank": {"gte": 1}}});
        }
        lookup
    }
}

/// The words that can be ids, each once.
fn ids(rng: &mut Rng) -> Vec<String> {
    let text = |word: &&str| serde_json::from_str(word).unwrap_or_else(|_| (*word).to_owned());
    let mut ids: Vec<String> =
        WORDS.iter().map(text).filter(|id: &String| !id.is_empty()).collect();
    ids.sort();
    ids.dedup();
    rng.shuffle(&mut ids);
    ids
}

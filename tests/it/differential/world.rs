//! Random indices, records and lookups. Values are JSON text, because their spelling matters.

use fastrand::Rng;
use serde_json::{Value, json};

use crate::support::search::Search;

#[rustfmt::skip]
const WORDS: &[&str] = &[
    r#""abc""#, r#""ABC""#, r#""\u0061bc""#, r#""a b""#, r#""a\"b\\""#, r#""a\nb""#, r#""a\/b""#,
    r#""é""#, r#""\u00e9""#, r#""😀""#, r#""\ud83d\ude00""#, r#""😀😀😀""#, r#""\u001f\u007f""#,
    r#""""#, r#""*""#, r#""none""#, r#""longer than eight""#, r#""7""#, r#""007""#, r#""true""#,
    "7", "7.0", "1.50", "1e2", "true", "12345678901234567890",
];
#[rustfmt::skip]
const NUMBERS: &[&str] = &[
    "0", "1", "2", "3", "4", "5", "6", "7", "-1", "-7", "100", r#""7""#, r#""007""#, r#""-1""#,
    "7.0", "2.9", "2147483647", "-2147483648",
];
/// Neighbours that a double cannot tell apart, and the ends of the range.
const LONGS: &[&str] =
    &["9007199254740992", "9007199254740993", "9223372036854775807", "-9223372036854775808"];
#[rustfmt::skip]
const ODD_KEYS: &[&str] = &[
    r#""absent""#, "404", r#""007""#, r#""+7""#, r#"" 7""#, r#""""#, "7.0", "7.5", "-0", "1E2",
    "1e30", "2147483648", "9223372036854775808", "true", "false", "null", "[7]", "{}",
];

/// Exact kinds come more often, as only they are folded.
#[rustfmt::skip]
const KINDS: &[&str] = &[
    "keyword", "keyword", "text", "ignore_above", "null_value", "copy_to", "dotted", "long",
    "long", "integer", "_id", "_id", "normalizer", "no_doc_values", "nested",
];

struct Field {
    name: String,
    kind: &'static str,
    values: Vec<&'static str>,
}

impl Field {
    fn new(name: &str, kind: &'static str, rng: &mut Rng) -> Self {
        let mut values = match kind {
            "long" => [NUMBERS, LONGS].concat(),
            "integer" => NUMBERS.to_vec(),
            _ => WORDS.to_vec(),
        };
        rng.shuffle(&mut values);
        Self { name: name.to_owned(), kind, values }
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
            "integer" => json!({"type": "integer"}),
            _ => keyword,
        };
        if self.kind == "copy_to" {
            properties[format!("{}_from", self.name)] =
                json!({"type": "keyword", "copy_to": self.name});
        }
    }

    /// Skewed, so that some keys have many documents, some one and some none.
    fn value(&self, rng: &mut Rng) -> &'static str {
        let bound = rng.usize(1..=self.values.len());
        self.values[rng.usize(..bound)]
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

    fn key(&self, rng: &mut Rng) -> String {
        match rng.u8(..40) {
            0 => format!(r#""{}""#, "x".repeat(600)),
            1..=4 => ODD_KEYS[rng.usize(..ODD_KEYS.len())].to_owned(),
            _ => self.value(rng).to_owned(),
        }
    }
}

/// The alias `all`, over one index or two.
pub struct World {
    pub shards: usize,
    fields: [Field; 2],
}

impl World {
    pub fn create(search: &Search, rng: &mut Rng) -> Self {
        let fields = ["a", "b"].map(|name| Field::new(name, KINDS[rng.usize(..KINDS.len())], rng));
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
        Self { shards: layout.iter().sum(), fields }
    }

    pub fn records(&self, rng: &mut Rng) -> Vec<String> {
        let record = |n| {
            let [a, b] = self.fields.each_ref().map(|field| field.key(rng));
            format!(r#"{{"n":{n},"a":{a},"b":{b}}}"#)
        };
        (0..80).map(record).collect()
    }

    pub fn lookup(&self, search: &Search, rng: &mut Rng) -> Value {
        let fields = &self.fields[[0..1, 1..2, 0..2][rng.usize(..3)].clone()];
        let coordinate = |field: &Field| format!("/{} => {}", field.name, field.path());
        let hits = [json!("first"), json!("only"), json!("all"), json!(2)];
        let mut lookup = json!({
            "name": "random",
            "index": search.name("all"),
            "coordinates": fields.iter().map(coordinate).collect::<Vec<_>>(),
            "copy": ["$.serial => /serial", "$.rank => /rank", "$.price => /price"],
            "hits": hits[rng.usize(..hits.len())],
            "outcome": "/outcome",
        });
        match rng.u8(..4) {
            0 => lookup["sort"] = json!(["rank:desc"]),
            1 => lookup["sort"] = json!(["rank:asc", "serial:desc"]),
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

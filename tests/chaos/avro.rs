//! The records that are Avro. Their schema gains a field twice while the stream runs.

use std::collections::BTreeSet;
use std::sync::{LazyLock, OnceLock};

use apache_avro::Schema;
use apache_avro::writer::datum::GenericDatumWriter;
use serde_json::{Value, json};

use crate::check::{self, Entry};
use crate::support::registry::{Registry, framed, id_of, record_of};

const VERSIONS: usize = 3;
const RECORDS_PER_VERSION: u64 = 40_000;

static IDS: OnceLock<[u32; VERSIONS]> = OnceLock::new();

/// Every seventh record stays with the first, as from a producer that is never upgraded.
fn version(n: u64) -> usize {
    if n.is_multiple_of(7) { 0 } else { (VERSIONS - 1).min((n / RECORDS_PER_VERSION) as usize) }
}

fn schema(version: usize) -> Value {
    let mut schema = record_of("Event", &[("n", json!("long")), ("k", json!("string"))]);
    for added in 0..version {
        let field = json!({"name": format!("added{added}"), "type": "long", "default": 0});
        schema["fields"].as_array_mut().unwrap().push(field);
    }
    schema
}

pub fn register(registry: &Registry, subject: &str) {
    IDS.set(std::array::from_fn(|version| registry.register_avro(subject, &schema(version)).id))
        .unwrap();
}

fn long(number: u64) -> Vec<u8> {
    static WRITER: LazyLock<GenericDatumWriter<'_>> =
        LazyLock::new(|| GenericDatumWriter::builder(&Schema::Long).build().unwrap());
    WRITER.write_value_to_vec(number as i64).unwrap()
}

fn fields(n: u64, key: u64) -> Vec<u8> {
    let key = format!("k-{key}");
    [long(n), long(key.len() as u64), key.into_bytes(), long(1).repeat(version(n))].concat()
}

pub fn input(n: u64, key: u64) -> Vec<u8> {
    framed(IDS.get().unwrap()[version(n)], &fields(n, key))
}

/// The input's fields, then `v` as a union of null and long, and then the null of `noise`.
pub fn output(n: u64, key: u64, copied: Option<u64>) -> Vec<u8> {
    let v = copied.map_or(long(0), |value| [long(1), long(value)].concat());
    [fields(n, key), v, long(0)].concat()
}

/// Demands one id for each version, whose schema reads its records.
pub fn check_ids<'a>(registry: &Registry, framed_outputs: impl Iterator<Item = &'a Entry>) {
    let mut seen = BTreeSet::new();
    for entry in framed_outputs {
        let (n, value) = (check::number(entry), entry.record.value.as_ref().unwrap());
        if seen.insert((version(n), id_of(value))) {
            assert_eq!(registry.read(value)["n"], n);
        }
    }
    let versions = BTreeSet::from_iter(seen.iter().map(|(version, _)| version));
    assert_eq!(seen.len(), versions.len(), "workers derived different schemas: {seen:?}");
}

//! Made-up price histories and networks, and records that look them up.

use std::collections::HashMap;
use std::iter;
use std::net::Ipv4Addr;

use fastrand::Rng;
use serde_json::{Value, json};

use super::{Case, Lookup, Table};
use crate::support::search::Search;

/// The start of 2024, and thirty days, in milliseconds.
const START: u64 = 1_704_067_200_000;
const PERIOD: u64 = 30 * 86_400_000;
const PERIODS: u64 = 12;

fn table(
    search: &Search,
    name: &'static str,
    fields: Value,
    documents: impl Iterator<Item = Value>,
) -> [Table; 1] {
    search.create(name, json!({"mappings": {"dynamic": false, "properties": fields}}));
    search.bulk(name, documents);
    let lookup = Lookup { name, index: search.name(name), key: "", field: "", copy: &["value"] };
    [Table { lookup, excerpts: HashMap::new() }]
}

fn case(mut record: Value, name: &str, value: Option<u64>) -> Case {
    let input = record.to_string().into();
    if let Some(value) = value {
        record[name] = json!({"value": value});
    }
    Case { input, expected: record.to_string().into() }
}

/// Each product has a price for each period, and its periods begin at a time of its own.
pub struct Prices {
    pub tables: [Table; 1],
    products: u64,
}

impl Prices {
    pub const PRODUCTS: usize = 10_000;

    pub fn index(search: &Search, products: usize) -> Self {
        let products = products as u64;
        let price = |n: u64| {
            let (product, period) = (n / PERIODS, n % PERIODS);
            let from = Self::first_day(product) + period * PERIOD;
            let to = (period + 1 < PERIODS).then_some(from + PERIOD);
            json!({"sku": format!("S-{product}"), "from": from, "to": to, "value": n})
        };
        let fields =
            json!({"sku": {"type": "keyword"}, "from": {"type": "date"}, "to": {"type": "date"}});
        Self {
            tables: table(search, "price", fields, (0..products * PERIODS).map(price)),
            products,
        }
    }

    pub fn lookup() -> Value {
        let bound = |field, op, or_missing| json!({"path": "/at", "field": field, "op": op, "or_missing": or_missing});
        json!({"coordinates": ["/sku => sku", bound("from", "lte", false), bound("to", "gt", true)]})
    }

    /// Of random products, ten seconds apart, so that no key repeats.
    pub fn orders(&self) -> impl Iterator<Item = Case> {
        let mut rng = Rng::with_seed(1);
        (START..START + PERIODS * PERIOD).step_by(10_000).cycle().map(move |at| {
            let product = rng.u64(..self.products);
            let period = ((at - Self::first_day(product)) / PERIOD).min(PERIODS - 1);
            case(
                json!({"sku": format!("S-{product}"), "at": at}),
                "price",
                Some(product * PERIODS + period),
            )
        })
    }

    fn first_day(product: u64) -> u64 {
        START - product * 7_919_000 % PERIOD
    }
}

/// Networks of four sizes in 10.0.0.0/8, which lie within each other.
pub struct Networks {
    pub tables: [Table; 1],
    /// Each one's value, by its first address and its prefix.
    values: HashMap<(u32, u32), u64>,
}

impl Networks {
    pub const COUNT: usize = 100_000;
    const PREFIXES: [u32; 4] = [28, 24, 20, 16];

    pub fn index(search: &Search, count: usize) -> Self {
        let (mut rng, mut values) = (Rng::with_seed(1), HashMap::new());
        while values.len() < count {
            let network = Self::around(Self::address(&mut rng), Self::PREFIXES[rng.usize(..4)]);
            values.insert(network, rng.u64(..1 << 40));
        }
        let document = |(&(first, prefix), value): (&(u32, u32), &u64)| json!({"network": format!("{}/{prefix}", Ipv4Addr::from(first)), "prefix": prefix, "value": value});
        let fields = json!({"network": {"type": "ip_range"}, "prefix": {"type": "byte"}});
        Self { tables: table(search, "network", fields, values.iter().map(document)), values }
    }

    pub fn lookup() -> Value {
        json!({"coordinates": "/ip => network", "sort": "prefix:desc"})
    }

    /// The same without the field that holds each network's size.
    pub fn narrowest() -> Value {
        json!({"coordinates": "/ip => network", "sort": "network:narrowest"})
    }

    pub fn events(&self) -> impl Iterator<Item = Case> {
        let mut rng = Rng::with_seed(2);
        iter::repeat_with(move || {
            let address = Self::address(&mut rng);
            let value = Self::PREFIXES
                .iter()
                .find_map(|prefix| self.values.get(&Self::around(address, *prefix)));
            case(json!({"ip": Ipv4Addr::from(address)}), "network", value.copied())
        })
    }

    fn address(rng: &mut Rng) -> u32 {
        10 << 24 | rng.u32(..1 << 24)
    }

    fn around(address: u32, prefix: u32) -> (u32, u32) {
        (address & u32::MAX << (32 - prefix), prefix)
    }
}

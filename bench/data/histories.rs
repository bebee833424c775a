//! Made-up past orders, and records that ask how many a customer has and what they came to.

use std::collections::HashMap;
use std::iter;

use fastrand::Rng;
use serde_json::{Value, json};

use super::{Case, Lookup, Table};
use crate::support::search::Search;

/// A customer has fewer orders than this, one a day, and some have none.
const DAYS: u64 = 8;
const DAY: u64 = 86_400_000;

pub struct Histories {
    pub tables: [Table; 1],
    customers: u64,
}

impl Histories {
    pub const CUSTOMERS: usize = 50_000;

    pub fn index(search: &Search, customers: usize) -> Self {
        let (name, customers) = ("history", customers as u64);
        let fields = json!({"customer": {"type": "keyword"}, "at": {"type": "date"}, "cents": {"type": "long"}});
        // The server would otherwise remember whole results from one round to the next.
        let settings = json!({"requests.cache.enable": false});
        search.create(name, json!({"settings": settings, "mappings": {"properties": fields}}));
        let order = |day: u64, customer: u64| {
            let cents = amounts(customer).nth(day as usize)?;
            Some(json!({"customer": id(customer), "at": day * DAY, "cents": cents}))
        };
        let by_day = (0..DAYS).flat_map(|day| (0..customers).filter_map(move |n| order(day, n)));
        search.bulk(name, by_day);
        let lookup = Lookup { name, index: search.name(name), key: "", field: "", copy: &[] };
        Self { tables: [Table { lookup, excerpts: HashMap::new() }], customers }
    }

    /// With `only_earlier`, of the orders before the record's time.
    pub fn lookup(only_earlier: bool) -> Value {
        let mut coordinates = vec![json!("/customer => customer")];
        coordinates.extend(only_earlier.then(|| json!({"path": "/at", "field": "at", "op": "lt"})));
        json!({
            "coordinates": coordinates,
            "aggregations": {"spent": {"sum": {"field": "cents"}}},
            "copy": ["_count => /orders", "_aggregations.spent.value => /spent"],
        })
    }

    /// Every customer once, and then again in another order.
    pub fn orders(&self, only_earlier: bool) -> impl Iterator<Item = Case> {
        let mut rng = Rng::with_seed(1);
        let pass = move || {
            let mut customers = Vec::from_iter(0..self.customers);
            rng.shuffle(&mut customers);
            customers
        };
        iter::repeat_with(pass).flatten().zip((1..=DAYS).cycle()).map(move |(customer, day)| {
            let mut record = json!({"customer": id(customer), "at": day * DAY});
            let input = record.to_string().into();
            let days = if only_earlier { day } else { DAYS };
            let counted = Vec::from_iter(amounts(customer).take(days as usize));
            record["orders"] = json!(counted.len());
            record["spent"] = json!(counted.iter().sum::<u64>() as f64);
            Case { input, expected: record.to_string().into() }
        })
    }
}

fn id(customer: u64) -> String {
    format!("C-{:08X}", (customer as u32).wrapping_mul(0x9E37_79B1))
}

/// The cents of each of a customer's orders.
fn amounts(customer: u64) -> impl Iterator<Item = u64> {
    let mut rng = Rng::with_seed(customer);
    (0..rng.u64(..DAYS)).map(move |_| rng.u64(100..100_000))
}

//! Made-up products, and orders with a line for each of several.

use fastrand::Rng;
use serde_json::{Value, json};

use super::{Case, Lookup, Table};
use crate::support::search::Search;

const PRODUCTS: usize = 5_000;
const ORDERS: usize = 20_000;
const MOST_LINES: usize = 7;

pub struct Products {
    pub tables: [Table; 1],
    cases: Vec<Case>,
}

impl Products {
    pub fn index(search: &Search) -> Self {
        let mut rng = Rng::with_seed(1);
        let index = search.name("product");
        let lookup =
            Lookup { name: "product", index, key: "sku", field: "sku", copy: &["name", "cents"] };
        let product =
            |n| json!({"sku": sku(n), "name": format!("Product {n}"), "cents": rng.u32(1..20_000)});
        let table = Table::index(search, lookup, &Vec::from_iter((0..PRODUCTS).map(product)));
        let cases = (0..ORDERS).map(|_| with_totals(order(&mut rng), &table)).collect();
        Self { tables: [table], cases }
    }

    /// As [`super::Shape::Lines`] makes them.
    pub fn orders(&self) -> impl Iterator<Item = Case> {
        self.cases.iter().cloned().cycle()
    }
}

fn sku(number: usize) -> String {
    format!("P-{number:05}")
}

fn order(rng: &mut Rng) -> Value {
    let (id, lines) = (rng.u32(..), rng.usize(1..=MOST_LINES));
    let line = |_| json!({"sku": sku(rng.usize(..PRODUCTS)), "quantity": rng.u8(1..10)});
    let lines = Value::from_iter((0..lines).map(line));
    json!({"order_id": id, "currency": "EUR", "placed_at": "2024-03-01T12:00:00Z", "lines": lines})
}

fn with_totals(mut order: Value, products: &Table) -> Case {
    let (input, mut sum) = (order.to_string().into(), 0);
    for line in order["lines"].as_array_mut().unwrap() {
        products.enrich(line);
        let total = line["quantity"].as_u64().unwrap() * line["product"]["cents"].as_u64().unwrap();
        line["total"] = json!(total);
        sum += total;
    }
    order["total"] = json!(sum);
    Case { input, expected: order.to_string().into() }
}

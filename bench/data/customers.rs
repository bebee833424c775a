//! Made-up customers, and orders that name them.

use std::sync::OnceLock;
use std::sync::mpsc::{self, RecvTimeoutError::Timeout};
use std::time::{Duration, Instant};
use std::{iter, thread};

use fastrand::Rng;
use serde_json::{Value, json};

use super::{Case, Lookup, Table};
use crate::support::http;
use crate::support::search::Search;

const SEED: u64 = 1;
/// Customers after whom no order asks. They are deleted and made again.
const GUESTS: usize = 100;
const TEN_WRITES: Duration = Duration::from_millis(100);

pub struct Customers {
    pub tables: [Table; 1],
    pub count: usize,
    bulk_url: String,
    /// Each customer's, made when it is first asked for.
    orders: Vec<OnceLock<Case>>,
}

impl Customers {
    pub const COUNT: usize = 200_000;

    pub fn index(search: &Search, count: usize) -> Self {
        let lookup = Lookup {
            name: "customer",
            index: search.name("customer"),
            key: "customer_id",
            field: "id",
            copy: &["name", "email", "tier"],
        };
        let mut documents: Vec<_> = (0..count).map(customer).collect();
        for n in 0..GUESTS {
            documents.insert(count * n / GUESTS, guest(n));
        }
        let bulk_url = format!("{}/{}/_bulk", search.url, lookup.index);
        let tables = [Table::index(search, lookup, &documents)];
        Self { tables, count, bulk_url, orders: vec![OnceLock::new(); count] }
    }

    /// Makes 100 writes a second meanwhile, a tenth of them deletes. None changes what an order gains.
    pub fn while_changing<T>(&self, action: impl FnOnce() -> T) -> T {
        let (running, ended) = mpsc::channel::<()>();
        let write = move || {
            let (mut rng, mut due) = (Rng::with_seed(SEED), Instant::now());
            for turn in 0.. {
                let mut lines = vec![json!({"delete": {"_id": guest(turn)["id"]}})];
                let updated = iter::repeat_with(|| customer(rng.usize(..self.count))).take(8);
                for document in updated.chain([guest(turn + GUESTS / 2)]) {
                    lines.extend([json!({"index": {"_id": document["id"]}}), document]);
                }
                let body: String = lines.iter().map(|line| format!("{line}\n")).collect();
                let request = http::client()
                    .post(&self.bulk_url)
                    .header("content-type", "application/x-ndjson");
                assert_eq!(
                    request.body(body).send().unwrap().json::<Value>().unwrap()["errors"],
                    false
                );
                due += TEN_WRITES;
                if ended.recv_timeout(due.saturating_duration_since(Instant::now())) != Err(Timeout)
                {
                    return;
                }
            }
        };
        thread::scope(|scope| {
            scope.spawn(write);
            let _running = running;
            action()
        })
    }

    pub fn orders(&self) -> impl Iterator<Item = Case> {
        self.shuffled().map(|customer| self.order(customer))
    }

    /// Every customer once, then again in another order, so that no query repeats.
    pub fn shuffled(&self) -> impl Iterator<Item = usize> {
        let mut rng = Rng::with_seed(SEED);
        let pass = move || {
            let mut numbers: Vec<_> = (0..self.count).collect();
            rng.shuffle(&mut numbers);
            numbers
        };
        iter::repeat_with(pass).flatten()
    }

    fn order(&self, customer: usize) -> Case {
        self.orders[customer].get_or_init(|| Case::join(order(customer), &self.tables)).clone()
    }

    /// An order of about so many bytes, most of them in its lines.
    pub fn large_order(&self, customer: usize, bytes: usize) -> Case {
        let mut rng = Rng::with_seed(customer as u64);
        let mut line = || json!({"sku": word(&mut rng, 12), "note": word(&mut rng, 160)});
        let lines = bytes / line().to_string().len();
        let mut order = order(customer);
        order["lines"] = iter::repeat_with(line).take(lines).collect();
        Case::join(order, &self.tables)
    }
}

/// Scrambled one to one, so that the index does not hold them in their order.
fn id(number: usize) -> String {
    format!("C-{:08X}", (number as u32).wrapping_mul(0x9E37_79B1))
}

fn guest(turn: usize) -> Value {
    json!({"id": format!("G-{}", turn % GUESTS), "name": "guest"})
}

fn customer(number: usize) -> Value {
    let mut rng = Rng::with_seed(number as u64);
    let (first, last) = (word(&mut rng, 6), word(&mut rng, 9));
    json!({
        "id": id(number),
        "name": format!("{first} {last}"),
        "email": format!("{first}.{last}@example.com"),
        "tier": rng.u8(1..5),
        "address": {"street": word(&mut rng, 14), "city": word(&mut rng, 8)},
    })
}

fn order(customer: usize) -> Value {
    let mut rng = Rng::with_seed(customer as u64);
    json!({
        "order_id": rng.u32(..),
        "customer_id": id(customer),
        "cents": rng.u32(..100_000),
        "currency": "EUR",
        "placed_at": "2024-03-01T12:00:00Z",
        "reference": word(&mut rng, 32),
    })
}

fn word(rng: &mut Rng, length: usize) -> String {
    iter::repeat_with(|| rng.lowercase()).take(length).collect()
}

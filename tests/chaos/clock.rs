//! A document that changes all the time, and that every group follows. Its version shows how stale an answer is.

use std::thread::sleep;
use std::time::{Duration, UNIX_EPOCH};

use serde_json::{Value, json};

use crate::support::http;
use crate::support::search::Search;

pub const INDEX: &str = "clock";
pub const HEADER: &str = "version";
const MAX_AGE: Duration = Duration::from_secs(8);
const TICK: Duration = Duration::from_millis(500);

/// For each version, by when it was searchable, in milliseconds since the epoch.
#[derive(Clone, Default)]
pub struct Ticks(Vec<i64>);

impl Ticks {
    /// Writes until `is_over`. Other documents come and go beside the clock.
    pub fn run(search: &Search, is_over: impl Fn() -> bool) -> Self {
        let mut ticks = vec![0];
        while !is_over() {
            let version = ticks.len();
            let actions = [
                json!({"index": {"_id": "now"}}),
                json!({"k": "now", "version": version}),
                json!({"index": {"_id": version.to_string()}}),
                json!({"k": "other", "version": version}),
                json!({"delete": {"_id": version.saturating_sub(5).to_string()}}),
            ];
            let url = format!("{}/{}/_bulk?refresh=true", search.url, search.name(INDEX));
            let request = http::client().post(url).header("content-type", "application/x-ndjson");
            let reply = request.body(actions.map(|line| format!("{line}\n")).concat()).send();
            if reply
                .and_then(|reply| reply.json::<Value>())
                .is_ok_and(|reply| reply["errors"] == false)
            {
                ticks.push(UNIX_EPOCH.elapsed().unwrap().as_millis() as i64);
            }
            sleep(TICK);
        }
        Self(ticks)
    }

    /// The oldest version that a record may get which was produced at this time.
    pub fn oldest_for(&self, timestamp: i64) -> usize {
        self.0.partition_point(|tick| *tick < timestamp - MAX_AGE.as_millis() as i64) - 1
    }
}

pub fn create(search: &Search) {
    let fields = json!({"k": {"type": "keyword"}, "version": {"type": "long"}});
    search.create(INDEX, json!({"mappings": {"properties": fields}}));
    search.put(INDEX, [("now", json!({"k": "now", "version": 0}))]);
}

pub fn lookup(search: &Search) -> Value {
    json!({
        "name": "clock",
        "index": search.name(INDEX),
        "coordinates": "'now' => k",
        "copy": "$.version => /version",
        "preload": {"follow": "2s", "max_age": format!("{}s", MAX_AGE.as_secs())},
    })
}

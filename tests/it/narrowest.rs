//! `sort: FIELD:narrowest` in every mode, against an order that is worked out here.

use std::cmp::Reverse;

use fastrand::Rng;
use serde_json::{Value, json};

use crate::fixture::{Things, lines, parse};

const POINTS: i64 = 120;

struct Document {
    id: usize,
    group: char,
    /// Both ends belong to each.
    ranges: Vec<[i64; 2]>,
}

impl Document {
    fn random(id: usize, most_ranges: usize, rng: &mut Rng) -> Self {
        let mut ranges = Vec::new();
        for _ in 0..rng.usize(1..=most_ranges) {
            let first = rng.i64(0..POINTS);
            ranges.push([first, first + rng.i64(0..25)]);
        }
        Self { id, group: rng.char('a'..='b'), ranges }
    }

    fn source(&self) -> Value {
        let range = |[first, last]: &[i64; 2]| json!({"gte": first, "lt": last + 1});
        json!({"n": self.id, "group": self.group, "span": Vec::from_iter(self.ranges.iter().map(range))})
    }

    fn width_at(&self, point: i64) -> Option<i64> {
        let holding = self.ranges.iter().filter(|[first, last]| (*first..=*last).contains(&point));
        holding.map(|[first, last]| last - first).min()
    }
}

#[test]
fn every_mode_puts_the_narrowest_range_that_holds_the_key_first() {
    let properties = json!({"n": {"type": "long"}, "group": {"type": "keyword"}, "span": {"type": "integer_range"}});
    for seed in 0..4 {
        let mut rng = Rng::with_seed(seed);
        let (most_ranges, is_by_group) = ([1, 3][seed as usize % 2], seed >= 2);
        let documents =
            Vec::from_iter((0..60).map(|id| Document::random(id, most_ranges, &mut rng)));
        let definition =
            json!({"mappings": {"properties": properties}, "settings": {"number_of_shards": 2}});
        let things = Things::holding(definition, documents.iter().map(Document::source));

        let mut expected = Vec::new();
        for point in 0..POINTS {
            let mut found =
                Vec::from_iter(documents.iter().filter(|it| it.width_at(point).is_some()));
            found.sort_by_key(|it| {
                (is_by_group.then_some(Reverse(it.group)), it.width_at(point), it.id)
            });
            let ids = Vec::from_iter(found.iter().take(3).map(|it| it.id));
            expected.push(if ids.is_empty() {
                json!({"k": point})
            } else {
                json!({"k": point, "ids": ids})
            });
        }

        let sort = &["group:desc", "span:narrowest", "n:asc"][usize::from(!is_by_group)..];
        let live = || {
            things
                .inlay()
                .set("lookups/0/coordinates", "/k => span")
                .set("lookups/0/copy", "$.n => /ids")
                .set("lookups/0/hits", 3)
                .set("lookups/0/sort", sort)
        };
        let input = lines((0..POINTS).map(|point| json!({"k": point}).to_string()));
        for (mode, inlay) in [
            ("live", live()),
            ("cached", live().set("lookups/0/cache/ttl", "1h")),
            ("preloaded", live().set("lookups/0/preload/refresh", "1h")),
            ("followed", live().set("lookups/0/preload/follow", "1h")),
        ] {
            let output = inlay.enrich(&input).exits(0).stdout.clone();
            assert_eq!(Vec::from_iter(output.lines().map(parse)), expected, "{mode}, seed {seed}");
        }
    }
}

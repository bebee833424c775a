//! The headers of a dead letter. Users store these, so their names and spelling must not change.

use std::str::FromStr;

use super::seam::RecordHeaders;
use crate::record::{Headers as _, Rejection};

const KIND: &str = "inlay.error.kind";
const MESSAGE: &str = "inlay.error.message";
const LOOKUP: &str = "inlay.error.lookup";
const TOPIC: &str = "inlay.source.topic";
const PARTITION: &str = "inlay.source.partition";
const OFFSET: &str = "inlay.source.offset";
const TIMESTAMP: &str = "inlay.source.timestamp";

/// For a record that has no header of inlay's, such as one that was too large for any.
pub const UNKNOWN_KIND: &str = "unknown";

/// Where and when a record was first consumed.
#[derive(Clone, Copy, serde::Serialize)]
pub struct Origin<S> {
    pub topic: S,
    pub partition: i32,
    pub offset: i64,
    pub timestamp: Option<i64>,
}

impl Origin<String> {
    pub fn borrowed(&self) -> Origin<&str> {
        Origin {
            topic: &self.topic,
            partition: self.partition,
            offset: self.offset,
            timestamp: self.timestamp,
        }
    }
}

/// What a dead letter's headers say. One that was too large has lost some of them.
pub struct Letter {
    pub kind: String,
    pub message: Option<String>,
    pub lookup: Option<String>,
    pub origin: Option<Origin<String>>,
}

pub type AddedHeaders = Vec<(&'static str, String)>;

/// The headers to add, and then ever fewer of them, down to none, for a record that is too large.
pub fn headers_longest_first(
    rejection: &Rejection,
    origin: Origin<&str>,
) -> impl Iterator<Item = AddedHeaders> {
    let all = [
        (KIND, Some(rejection.kind.name().to_owned())),
        (MESSAGE, Some(rejection.message.clone())),
        (LOOKUP, rejection.lookup.clone()),
        (TOPIC, Some(origin.topic.to_owned())),
        (PARTITION, Some(origin.partition.to_string())),
        (OFFSET, Some(origin.offset.to_string())),
        (TIMESTAMP, origin.timestamp.map(|timestamp| timestamp.to_string())),
    ];
    // What a replay needs goes late, and goes together.
    let left_out: [&[&str]; 4] = [
        &[],
        &[MESSAGE],
        &[MESSAGE, LOOKUP],
        &[MESSAGE, LOOKUP, TOPIC, PARTITION, OFFSET, TIMESTAMP],
    ];
    let without = move |names: &[&str]| {
        all.iter()
            .filter(|(name, _)| !names.contains(name))
            .filter_map(|(name, value)| Some((*name, value.clone()?)))
            .collect()
    };
    left_out.into_iter().map(without).chain([AddedHeaders::new()])
}

/// Removes the headers that a dead letter gained. `None` if it is no dead letter.
pub fn take(headers: &mut RecordHeaders) -> Option<Letter> {
    fn read<T: FromStr>(headers: &RecordHeaders, name: &str) -> Option<T> {
        str::from_utf8(headers.last(name)?).ok()?.parse().ok()
    }

    let kind = String::from_utf8_lossy(headers.last(KIND)?).into_owned();
    let (message, lookup) = (read(headers, MESSAGE), read(headers, LOOKUP));
    let origin = (|| {
        Some(Origin {
            topic: read(headers, TOPIC)?,
            partition: read(headers, PARTITION).filter(|partition| *partition >= 0)?,
            offset: read(headers, OFFSET)?,
            timestamp: read(headers, TIMESTAMP).filter(|timestamp| *timestamp >= 0),
        })
    })();
    [KIND, MESSAGE, LOOKUP, TOPIC, PARTITION, OFFSET, TIMESTAMP]
        .into_iter()
        .for_each(|name| headers.remove(name));
    Some(Letter { kind, message, lookup, origin })
}

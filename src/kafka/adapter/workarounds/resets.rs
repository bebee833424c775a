//! librdkafka 2.16 tells of an offset that is out of range only in its log.

/// The consumer wanted this offset, and the broker did not have it.
pub struct OffsetReset {
    pub topic: String,
    pub partition: i32,
    pub wanted: i64,
}

impl OffsetReset {
    /// The line reads `topic [3]: offset reset (at offset 17 (leader…`.
    pub fn from_log(message: &str) -> Option<Self> {
        let (place, rest) = message.split_once("]: offset reset (at offset ")?;
        let (topic, partition) = place.rsplit_once(" [")?;
        Some(Self {
            topic: topic.rsplit(' ').next()?.to_owned(),
            partition: partition.parse().ok()?,
            wanted: rest.split([' ', ',']).next()?.parse().ok()?,
        })
    }
}

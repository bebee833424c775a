//! The librdkafka properties that inlay starts from. The benchmark's floor reads this file too.

pub const CONSUMER_DEFAULTS: [(&str, &str); 6] = [
    ("enable.auto.offset.store", "false"),
    ("auto.offset.reset", "earliest"),
    ("isolation.level", "read_committed"),
    // The prefetch is memory outside the window, and fetches grow when they are decompressed.
    ("queued.max.messages.kbytes", "8192"),
    ("queued.min.messages", "10000"),
    // The library's one second starves a fast consumer.
    ("fetch.queue.backoff.ms", "5"),
];

pub const PRODUCER_DEFAULTS: [(&str, &str); 6] = [
    ("enable.idempotence", "true"),
    ("partitioner", "murmur2_random"),
    ("compression.type", "lz4"),
    // Records arrive a batch at a time, so there is little to wait for.
    ("linger.ms", "2"),
    // The window bounds the queue.
    ("queue.buffering.max.messages", "0"),
    ("queue.buffering.max.kbytes", "2147483647"),
];

/// The most that one broker sends at a time, unless a single batch is larger.
pub const FETCH_SIZE: usize = 256 << 10;

/// For the `classic` group protocol only.
pub const CLASSIC_DEFAULTS: [(&str, &str); 2] = [
    ("partition.assignment.strategy", "cooperative-sticky"),
    // Members hear of a rebalance through heartbeats, and a moving partition waits for them.
    ("heartbeat.interval.ms", "500"),
];

//! What Azure Event Hubs needs of a Kafka client.

use std::collections::BTreeMap;

/// Event Hubs closes the connection, with no error, on a request of over 1,046,528 bytes, and the
/// producer would send that request for ever. This leaves 1 KiB for the names around a batch.
pub const MAX_BATCH_SIZE: usize = 1_045_504;

const DEFAULTS: [(&str, &str); 3] = [
    ("message.max.bytes", "1045504"),
    // Its Standard tier takes no compression, and the others only gzip.
    ("compression.type", "none"),
    // Azure drops a connection that is idle for 240 s, and tells neither end.
    ("connections.max.idle.ms", "180000"),
];

/// The properties that lie under the user's own `properties`. There are none for other brokers.
pub fn defaults(
    brokers: &[String],
    properties: &BTreeMap<&str, &str>,
) -> &'static [(&'static str, &'static str)] {
    // Each of Azure's clouds has its own ending.
    let has_its_host = brokers.iter().any(|host| host.to_lowercase().contains(".servicebus."));
    let has_its_user = properties.get("sasl.username") == Some(&"$ConnectionString");
    if has_its_host || has_its_user { &DEFAULTS } else { &[] }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_is_known_by_its_host_or_by_its_user() {
        let of = |broker: &str, user| {
            let defaults = defaults(&[broker.into()], &BTreeMap::from([("sasl.username", user)]));
            BTreeMap::from_iter(defaults.iter().copied())
        };
        assert!(of("servicebus.example:9092", "inlay").is_empty());
        for found in [of("shop.ServiceBus.example:9093", ""), of("a:1", "$ConnectionString")] {
            assert_eq!(found["message.max.bytes"].parse(), Ok(MAX_BATCH_SIZE));
            assert!(found["connections.max.idle.ms"].parse::<u32>().unwrap() < 240_000);
        }
    }
}

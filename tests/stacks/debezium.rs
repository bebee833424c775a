//! Runs `examples/debezium`: PostgreSQL, Debezium in Kafka Connect, inlay, and Debezium's JDBC sink.

use std::fs;
use std::process::Command;

use crate::support::registry::API;
use crate::support::server::{Server, free_port};

const ROOT: &str = env!("CARGO_MANIFEST_DIR");

/// The script lets PostgreSQL compare every column, and fails if a sink's table differs.
#[test]
fn what_the_sink_writes_equals_the_sql_join_in_json_and_in_avro() {
    // Apicurio fails one of two registrations that race, and its converter does not try again.
    let mut registry = Server::registry();
    registry.wait_until_ready();
    let finished = Command::new(format!("{ROOT}/dev/demo-debezium"))
        .arg(env!("CARGO_BIN_EXE_inlay"))
        .env("POSTGRES_PORT", free_port().to_string())
        .env("INLAY_TEST_REGISTRY_URL", format!("http://{}{API}", registry.address()))
        .output()
        .unwrap();
    assert!(finished.status.success(), "{}", String::from_utf8_lossy(&finished.stderr));
    let expected = fs::read_to_string(format!("{ROOT}/examples/debezium/expected.txt")).unwrap();
    assert_eq!(String::from_utf8_lossy(&finished.stdout), expected);
}

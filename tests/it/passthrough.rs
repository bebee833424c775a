//! Nothing but the value changes on the way from topic to topic.

use crate::fixture::{Pipeline, Things, enriched, lines, numbered, plain};
use crate::support::record::Record;

const TIMESTAMP: i64 = 1_700_000_000_123;

#[test]
fn keys_headers_timestamps_and_tombstones_survive_in_order() {
    let records = |value: fn(usize) -> String| {
        let records = [
            Record::new(value(0))
                .with_key(b"\x00\xff")
                .with_header("trace", Some(b"first"))
                .with_header("binary", Some(b"\xff\x00\xfe"))
                .with_header("trace", Some(b"second"))
                .with_header("empty", Some(b""))
                .with_header("null", None),
            Record::default().with_key("deleted").with_header("reason", Some(b"asked")),
            Record::new(value(1)).with_key(""),
            Record::new(value(2)),
            Record::default(),
            Record::new("{\n  \"k\": \"none\",\r\n  \"z\": 1.10\n}\n"),
        ];
        let stamp = |(record, age): (Record, i64)| record.on(0).at(TIMESTAMP - age);
        records.into_iter().zip(0..).map(stamp).collect::<Vec<_>>()
    };
    let pipeline = Pipeline::new(1);
    pipeline.send(records(plain));

    pipeline.inlay().run_to_end().exits(0).counts("thing", [3, 1, 0, 0, 0]);
    assert_eq!(pipeline.outputs(), records(enriched));
}

#[test]
fn a_key_goes_where_a_java_producer_would_put_it() {
    let pipeline = Pipeline::with(Things::new(), 1, 10);
    pipeline.send([numbered(0).with_key("354afe16-939a-4ea8-8e17-8bb0840b6886")]);

    pipeline.inlay().run_to_end().exits(0);
    assert_eq!(partitions(&pipeline.outputs()), [4]);
}

#[test]
fn records_without_a_key_keep_their_order() {
    let pipeline = Pipeline::with(Things::new(), 1, 10);
    pipeline.send((0..500).map(|n| Record::new(plain(n))));

    // Many batches, because a sticky partitioner moves on only between them.
    pipeline.inlay().set("batch/max_records", 10).run_to_end().exits(0);
    let mut used = partitions(&pipeline.outputs());
    used.dedup();
    assert_eq!(used.len(), 1, "order holds only within a partition: {used:?}");
    assert_eq!(pipeline.output_lines(), lines((0..500).map(enriched)));
}

#[test]
fn partitioning_same_keeps_the_partition_whatever_the_key() {
    let pipeline = Pipeline::with(Things::new(), 3, 5);
    pipeline.send((0..3).map(|n| numbered(n).with_key("one key").on(n as i32)));

    pipeline.inlay().set("kafka/partitioning", "same").run_to_end().exits(0);
    assert_eq!(partitions(&pipeline.outputs()), [0, 1, 2]);
    assert_eq!(pipeline.output_lines(), lines((0..3).map(enriched)));
}

#[test]
fn partitioning_same_is_refused_if_the_output_has_too_few_partitions() {
    let pipeline = Pipeline::with(Things::new(), 3, 2);
    pipeline
        .inlay()
        .set("kafka/partitioning", "same")
        .run_to_end()
        .exits(2)
        .says(&pipeline.output.name)
        .says("partition");
}

#[test]
fn every_compression_codec_is_read() {
    let pipeline = Pipeline::new(1);
    // Enough records each that compressing pays, or the producer would not bother.
    for (round, codec) in ["none", "gzip", "snappy", "lz4", "zstd"].into_iter().enumerate() {
        let producer = pipeline.kafka.producer(&[("compression.type", codec), ("linger.ms", "50")]);
        producer.send(&pipeline.input, (round * 100..).take(100).map(numbered));
    }

    pipeline.inlay().run_to_end().exits(0);
    pipeline.assert_each_delivered_once(500);
}

fn partitions(records: &[Record]) -> Vec<i32> {
    records.iter().filter_map(|record| record.partition).collect()
}

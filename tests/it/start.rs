//! `kafka.start`.

use std::time::UNIX_EPOCH;

use nix::sys::signal::Signal::{SIGKILL, SIGTERM};
use serde_json::json;

use crate::fixture::{Pipeline, numbered};
use crate::support::kafka::newest_group_protocol;

const HOUR: i64 = 3_600_000;

#[test]
fn two_workers_that_start_together_at_the_latest_agree_and_a_restart_skips_nothing() {
    for protocol in ["classic", newest_group_protocol()] {
        let pipeline = Pipeline::new(4);
        pipeline.send_numbered(1_000..1_200);
        let inlay = || {
            pipeline
                .inlay()
                .set("kafka/start", "latest")
                .set("kafka/consumer", json!({"group.protocol": protocol}))
        };
        let (first, second) = (inlay(), inlay());
        let workers = [first.spawn(&["run"]), second.spawn(&["run"])];
        workers[0].wait_until("either to start", || {
            workers.iter().any(|worker| worker.log().contains("started"))
        });
        pipeline.send_numbered(0..100);
        for worker in &workers {
            worker.wait_until("its partitions", || worker.log().contains("partitions assigned"));
        }
        for worker in workers {
            worker.stop(SIGTERM).exits(0);
        }
        pipeline.send_numbered(100..200);
        first.run_to_end().exits(0).never_says("begins");
        pipeline.assert_each_delivered_once(200);
    }
}

#[test]
fn a_worker_that_is_killed_before_its_first_record_has_fixed_the_start() {
    let pipeline = Pipeline::new(2);
    pipeline.send_numbered(1_000..1_010);
    let inlay = pipeline
        .inlay()
        .set("kafka/start", "latest")
        .set("kafka/consumer/group.instance.id", "only");
    inlay.start().stop(SIGKILL);
    pipeline.send_numbered(0..10);
    inlay.run_to_end().exits(0);
    pipeline.assert_each_delivered_once(10);
}

#[test]
fn a_time_starts_each_partition_at_its_first_record_since_and_the_backlog_is_logged() {
    let now = UNIX_EPOCH.elapsed().unwrap().as_millis() as i64;
    let exact = jiff::Timestamp::from_millisecond(now - 24 * HOUR).unwrap().to_string();
    for start in ["24h ago", &exact] {
        let pipeline = Pipeline::new(2);
        let aged = |n, hours: i64, partition| numbered(n).at(now - hours * HOUR).on(partition);
        pipeline.send([aged(8, 30, 0), aged(0, 23, 0), aged(1, 1, 0), aged(9, 25, 1)]);
        pipeline.things.proxy.intercept(|request, reply| {
            // Keeps the records from being committed before they are counted.
            if request.items().iter().any(|item| item.asks_for("key-0")) {
                std::thread::sleep(std::time::Duration::from_secs(1));
            }
            reply
        });
        pipeline
            .inlay()
            .set("kafka/start", start)
            .run_to_end()
            .exits(0)
            .says("the group has this many records left to read records=2");
        pipeline.assert_each_delivered_once(2);
    }
}

#[test]
fn a_group_with_offsets_in_another_topic_reads_a_new_input_from_its_start() {
    let pipeline = Pipeline::new(1);
    pipeline.kafka.commit("group", &pipeline.kafka.create("former", 1), 0);
    pipeline.send_numbered(0..3);
    pipeline.inlay().set("kafka/start", "latest").run_to_end().exits(0);
    pipeline.assert_each_delivered_once(3);
}

#[test]
fn records_that_the_start_skips_are_counted_and_warned_of() {
    let pipeline = Pipeline::new(2);
    pipeline.send((0..20).map(|n| numbered(n).on(n as i32 % 2)));
    pipeline.kafka.delete_before(&pipeline.input, 3);
    let worker = pipeline.inlay().set("kafka/start", "latest").start();
    assert_eq!(worker.metric("inlay_offsets_skipped_total", &[]), 14.0);
    let log = worker.log();
    assert!(log.lines().any(|line| line.contains("WARN") && line.contains("skipped=14")));
}

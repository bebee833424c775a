//! Nothing is lost: stops, crashes, rebalances and gaps in the input.

use nix::sys::signal::Signal::{SIGHUP, SIGINT, SIGKILL, SIGTERM};

use crate::fixture::{Pipeline, Things, assert_all_below, key, numbered};
use crate::support::fault::Fault;
use crate::support::kafka::Kafka;
use crate::support::server::{Server, free_port};
use crate::support::wait_until;

#[test]
fn a_second_worker_joins_and_leaves_with_nothing_lost_or_repeated() {
    let pipeline = Pipeline::new(4);
    let first = pipeline.inlay().set("kafka/instance", "first").start();
    let sent = pipeline.while_sending(|| {
        first.wait_for_more_output();
        let second = pipeline.inlay().set("kafka/instance", "second").start();
        second.wait_for_more_output();
        second.stop(SIGTERM).exits(0);
        first.wait_for_more_output();
    });

    pipeline.wait_for_outputs(&first, sent);
    first.stop(SIGTERM).exits(0);
    pipeline.assert_each_delivered_once(sent);
    assert_eq!(pipeline.committed(), sent);
}

#[test]
fn a_signal_stops_the_worker_with_exactly_its_output_committed() {
    let pipeline = Pipeline::new(2);
    let sent = pipeline.while_sending(|| {
        for signal in [SIGTERM, SIGINT, SIGHUP] {
            let worker = pipeline.inlay().start();
            worker.wait_for_more_output();
            worker.stop(signal).exits(0);
            assert_eq!(pipeline.committed(), pipeline.output_count());
        }
    });

    pipeline.inlay().run_to_end().exits(0);
    pipeline.assert_each_delivered_once(sent);
}

#[test]
fn a_stop_does_not_wait_for_a_search_server_that_is_down() {
    let pipeline = Pipeline::new(1);
    let worker = pipeline.inlay().start();
    pipeline.things.proxy.go_down();
    pipeline.send_numbered(0..10);
    worker
        .wait_until("a failed search", || !pipeline.things.proxy.searches_for(&key(0)).is_empty());

    worker.stop(SIGTERM).exits(0);
    assert_eq!((pipeline.output_count(), pipeline.committed()), (0, 0));
}

#[test]
fn sigkill_loses_nothing() {
    let pipeline = Pipeline::new(2);
    let proxy = &pipeline.things.proxy;
    // The least that a broker allows by default; the successor has to wait it out.
    let inlay = pipeline.inlay().set("kafka/consumer/session.timeout.ms", 6_000);
    let sent = pipeline.while_sending(|| {
        let worker = inlay.start();
        worker.wait_until("a commit", || pipeline.committed() > 0);
        // Some batches are now stuck while later ones finish, which tempts a commit past them.
        proxy.inject(Fault::TooManyRequests, &key(7), usize::MAX);
        worker.wait_until("stuck batches", || proxy.spoiled() >= 10);
        worker.stop(SIGKILL);
    });
    assert!(pipeline.committed() <= pipeline.output_count());
    assert!(pipeline.output_count() < sent, "nothing was in flight");

    proxy.heal();
    inlay.run_to_end().exits(0);
    let mut delivered = pipeline.delivered();
    delivered.dedup();
    assert_all_below(sent, &delivered);
}

#[test]
fn exit_at_end_passes_markers_aborted_records_and_empty_partitions() {
    let pipeline = Pipeline::new(4);
    let Pipeline { kafka, input, .. } = &pipeline;
    let producer = kafka.transactional_producer("writer", &[]);
    producer.send_and_commit(input, [numbered(0).on(0), numbered(1).on(1)]);
    producer.send_and_abort(input, [numbered(8).on(1), numbered(9).on(2)]);
    // The broker writes markers after it has answered.
    wait_until("the markers", || kafka.end_offsets(input) == [2, 4, 2, 0]);

    // The second run starts with nothing but markers and aborted records ahead of it, at most.
    for hits in [2, 0] {
        pipeline.inlay().run_to_end().exits(0).counts("thing", [hits, 0, 0, 0, 0]);
        pipeline.assert_each_delivered_once(2);
    }
}

#[test]
fn exit_at_end_does_not_chase_records_that_come_later() {
    let pipeline = Pipeline::new(1);
    pipeline.while_sending(|| {
        wait_until("a backlog", || pipeline.kafka.end_offsets(&pipeline.input)[0] >= 100);
        pipeline.inlay().run_to_end().exits(0);
    });
    assert!(pipeline.committed() >= 100);
    pipeline.assert_each_delivered_once(pipeline.committed());
}

#[test]
fn several_input_topics_are_read() {
    let pipeline = Pipeline::new(1);
    let other = pipeline.kafka.create("other", 2);
    pipeline.send_numbered(0..10);
    pipeline.kafka.producer(&[]).send(&other, (10..30).map(numbered));

    pipeline.inlay().set("kafka/input", [&*pipeline.input.name, &other.name]).run_to_end().exits(0);
    pipeline.assert_each_delivered_once(30);
    assert_eq!(
        pipeline.kafka.committed_offsets("group", &other),
        pipeline.kafka.end_offsets(&other)
    );
}

#[test]
fn records_that_retention_took_first_are_logged_and_counted() {
    let pipeline = Pipeline::new(1);
    pipeline.send_numbered(0..10);
    pipeline.inlay().run_to_end().exits(0);
    pipeline.send_numbered(10..20);
    pipeline.kafka.delete_before(&pipeline.input, 17);

    let worker = pipeline.inlay().start();
    pipeline.wait_for_outputs(&worker, 13);
    let expired = || worker.metric("inlay_offsets_expired_total", &[]);
    worker.wait_until("the gap is counted", || expired() > 0.0);
    assert_eq!(expired(), 7.0);
    worker.stop(SIGTERM).exits(0).says("ERROR");
    assert_eq!(pipeline.delivered(), Vec::from_iter((0..10).chain(17..20)));
}

#[test]
fn a_broker_that_is_down_at_start_is_waited_for_by_run_and_not_by_check() {
    let mut broker = Server::kafka(free_port(), free_port(), "");
    broker.wait_until_ready();
    let pipeline = Pipeline::on(Kafka::new(&broker.address()), Things::new(), 1, 1);
    pipeline.send_numbered(0..3);
    broker.stop(SIGTERM);

    let inlay = pipeline.inlay();
    let worker = inlay.spawn(&["run"]);
    worker.wait_until("a log line that says why", || worker.log().contains("waiting for Kafka"));
    assert_eq!((worker.status_of("/healthz"), worker.status_of("/readyz")), (200, 503));
    inlay.execute(&["check"], "").exits(1).says("kafka.brokers");

    broker.launch();
    broker.wait_until_ready();
    pipeline.wait_for_outputs(&worker, 3);
    pipeline.assert_each_delivered_once(3);
}

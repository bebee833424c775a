//! `inlay replay` into a compacted topic, beside a live group, and the runs that would spoil such a topic.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::thread;
use std::time::{Duration, UNIX_EPOCH};

use nix::sys::signal::Signal::SIGTERM;
use serde_json::json;

use crate::fixture::{Pipeline, enriched, key};
use crate::replay::{DELIVERIES, await_open, mend, mended, replay, strict};
use crate::support::http::Reply;
use crate::support::proxy::Proxy;
use crate::support::record::Record;
use crate::support::wait_until;
use crate::table::{LATE, Table, row};

#[test]
fn only_a_key_s_newest_record_is_replayed() {
    for delivery in DELIVERIES {
        let table = Table::new(2);
        let pipeline = &table.pipeline;
        let records = [
            row("expired", LATE),
            row("newest", LATE),
            row("updated", LATE),
            row("updated", 1),
            row("deleted", LATE),
            Record::default().with_key("deleted"),
            Record::new("oops").with_key("twice"),
            row("twice", LATE),
            row("moved", LATE),
        ];
        pipeline.send(records.map(|record| record.on(0)));
        pipeline.send([row("other", 2).on(1), row("moved", 3).on(1)]);
        let inlay = table.inlay(delivery);
        inlay.run_to_end().exits(0);
        table.await_letters(7);
        pipeline.kafka.delete_before(&pipeline.input, 1);
        mend(pipeline, LATE);

        replay(&inlay, &[])
            .says("7 (2 replayed, 4 dropped for a later record, 0 failed again, 1 held back)")
            .says("no longer holds them");
        await_open(&inlay, &["miss"]);
        table.await_row("newest", &mended(LATE));
        table.await_row("twice", &mended(LATE));
        let expected = [
            ("moved", enriched(3)),
            ("newest", mended(LATE)),
            ("other", enriched(2)),
            ("twice", mended(LATE)),
            ("updated", enriched(1)),
        ];
        assert_eq!(table.rows(), expected.map(|(key, value)| (key.to_owned(), value)).into());
        assert_eq!(pipeline.outputs().len(), 6);
    }
}

/// The letter lingers in the replay's producer while the group writes a newer record. The replay
/// then hangs in the lookup for that record, with the letter on top, and is killed.
#[test]
fn a_kill_between_the_write_and_the_second_look_leaves_no_older_value() {
    for delivery in DELIVERIES {
        let table = Table::new(1);
        let pipeline = &table.pipeline;
        let worker = table.inlay(delivery).start();
        let proxy = Proxy::new(&pipeline.things.search.url);
        let has_looked = Arc::new(AtomicBool::new(false));
        let looked = has_looked.clone();
        proxy.intercept(move |request, reply| {
            if !request.items().iter().any(|item| item.asks_for(&key(1))) {
                return reply;
            }
            looked.store(true, SeqCst);
            Reply::html(503)
        });
        let lingering = table.inlay(delivery).set("kafka/producer/linger.ms", 3000);
        let lingering = lingering.set("elasticsearch/url", proxy.url());

        // On a busy machine the newer record can come before the write or after it.
        let mut round = 0;
        let name = loop {
            let name = format!("row-{round}");
            pipeline.send([row(&name, LATE + round)]);
            round += 1;
            table.await_letters(round);
            let begun = table.bookmark("replay-begun");
            mend(pipeline, LATE + round - 1);
            has_looked.store(false, SeqCst);
            let command = lingering.spawn(&["replay"]);
            command.wait_until("its write", || table.bookmark("replay-begun") > begun);
            thread::sleep(Duration::from_millis(500));
            pipeline.send([row(&name, 1)]);
            wait_until("its look", || {
                has_looked.load(SeqCst) || command.log().contains("dead letters: ")
            });
            drop(command);
            wait_until("the newer record", || {
                let mut outputs = pipeline.outputs().into_iter();
                delivery == "exactly_once"
                    || outputs
                        .any(|it| it.key == Some(name.clone().into()) && it.text() == enriched(1))
            });
            let is_on_top = delivery == "exactly_once" || table.rows()[&name] != enriched(1);
            if has_looked.load(SeqCst) && is_on_top {
                break name;
            }
            assert!(round < 10, "the newer record never comes in time");
            replay(&table.inlay(delivery), &[]);
        };

        replay(&table.inlay(delivery), &[]).says("1 dropped for a later record");
        await_open(&table.inlay(delivery), &[]);
        table.await_row(&name, &enriched(1));
        worker.stop(SIGTERM).exits(0);
        assert_eq!(table.rows()[&name], enriched(1));
    }
}

#[test]
fn kills_beside_a_group_that_writes_the_same_keys_leave_each_row_at_its_newest() {
    const ROWS: usize = 400;
    for delivery in DELIVERIES {
        let table = Table::new(3);
        let pipeline = &table.pipeline;
        let names = Vec::from_iter((0..ROWS).map(|number| format!("row-{number}")));
        let worker = table.inlay(delivery).start();
        pipeline.send(names.iter().map(|name| row(name, LATE)));
        table.await_letters(ROWS);
        mend(pipeline, LATE);

        // The lingering gives the group time to overtake each batch.
        let inlay = table.inlay(delivery).set("batch/max_records", 50);
        let inlay = inlay.set("kafka/producer/linger.ms", 150);
        let batch_end = |_: &str| Some(table.bookmark("replay-begun") as usize);
        table.race_and_kill(worker, &names, || inlay.spawn(&["replay"]), batch_end);
        await_open(&inlay, &[]);
    }
}

#[test]
fn letters_that_are_open_again_once_their_offsets_expire_write_no_older_value() {
    let table = Table::new(1);
    let (pipeline, kafka) = (&table.pipeline, &table.pipeline.kafka);
    let other = kafka.create("other", 1);
    let inlay = table.inlay("at_least_once");
    let inlay = inlay.set("kafka/input", json!([pipeline.input.name, other.name]));
    let replay_after_expiry = || {
        kafka.commit("group-replay", &table.dead, 0);
        kafka.commit("group-replay-begun", &table.dead, 0);
        replay(&inlay, &[])
    };
    pipeline.send(["kept", "updated", "deleted", "shared"].map(|name| row(name, LATE)));
    inlay.run_to_end().exits(0);
    mend(pipeline, LATE);
    replay(&inlay, &[]).says("4 (4 replayed");
    pipeline.send([row("updated", 1), Record::default().with_key("deleted")]);
    kafka.producer(&[]).send(&other, [row("shared", 2)]);
    inlay.run_to_end().exits(0);

    replay_after_expiry().says("4 (1 replayed, 3 dropped for a later record");
    kafka.delete_before(&other, 1);
    replay_after_expiry().says("4 (0 replayed, 2 dropped").says("another input of their table");
    let expected = [("kept", mended(LATE)), ("shared", enriched(2)), ("updated", enriched(1))];
    assert_eq!(table.rows(), expected.map(|(key, value)| (key.to_owned(), value)).into());
}

#[test]
fn a_loss_in_another_input_holds_back_only_the_letters_from_before_its_first_record() {
    let table = Table::new(1);
    let (pipeline, kafka) = (&table.pipeline, &table.pipeline.kafka);
    let other = kafka.create("other", 1);
    let inlay = table.inlay("at_least_once");
    let inlay = inlay.set("kafka/input", json!([pipeline.input.name, other.name]));
    let in_a_minute = UNIX_EPOCH.elapsed().unwrap().as_millis() as i64 + 60_000;
    pipeline.send([row("before", LATE), row("after", LATE).at(in_a_minute + 2)]);
    kafka
        .producer(&[])
        .send(&other, [row("before", 1).at(in_a_minute), row("x", 2).at(in_a_minute + 1)]);
    inlay.run_to_end().exits(0);
    kafka.delete_before(&other, 1);
    mend(pipeline, LATE);

    replay(&inlay, &[]).says("2 (1 replayed").says("1 held back");
    let rows = table.rows();
    assert_eq!([&rows["before"], &rows["after"]], [&enriched(1), &mended(LATE)]);
}

#[test]
fn a_stream_still_gets_the_letter_that_a_compacted_route_must_not() {
    let pipeline = Pipeline::new(1);
    let dead = pipeline.kafka.create("dead", 1);
    let route = pipeline.kafka.create_with("route", 1, &[("cleanup.policy", "compact")]);
    pipeline.send([row("a", LATE), row("a", 1)]);
    let inlay = strict(&pipeline, &dead).set("kafka/delivery", "at_least_once");
    let inlay = inlay.set("output/routes", json!([{"topic": route.name, "also": true}]));
    inlay.run_to_end().exits(0);
    mend(&pipeline, LATE);

    replay(&inlay, &[]).says("1 dropped for a later record");
    let texts =
        |topic| Vec::from_iter(pipeline.kafka.read(topic).iter().map(|it| it.text().to_owned()));
    assert_eq!(texts(&pipeline.output), [enriched(1), mended(LATE)]);
    assert_eq!(texts(&route), [enriched(1)]);
}

#[test]
fn run_refuses_a_backfill_and_dead_letters_as_its_input() {
    let table = Table::new(1);
    let pipeline = &table.pipeline;
    pipeline.send([row("a", LATE), row("a", 1)]);
    let inlay = || table.inlay("at_least_once");
    inlay().run_to_end().exits(0);
    inlay().run_to_end().exits(0);
    mend(pipeline, LATE);

    let backfill = || inlay().set("kafka/group", pipeline.kafka.name("new"));
    for _ in 0..2 {
        backfill().run_to_end().exits(2).says("is a new group").says("`inlay refresh`");
    }
    let again = pipeline.kafka.create("again", 1);
    let old_way =
        backfill().set("kafka/input", &*table.dead.name).set("kafka/dead_letter", &*again.name);
    old_way.run_to_end().exits(2).says("`inlay replay`");
    old_way.execute(&["run"], "").exits(2).says("holds dead letters").says("`inlay replay`");
    assert_eq!(pipeline.output_count(), 1);

    // Sent to its source again, a dead letter is that topic's newest record.
    pipeline.send(pipeline.kafka.read(&table.dead));
    inlay().run_to_end().exits(0);
    assert_eq!(table.rows()["a"], mended(LATE));
    let empty = pipeline.kafka.create_with("empty", 1, &[("cleanup.policy", "compact")]);
    backfill().set("kafka/output", &*empty.name).run_to_end().exits(0);
    assert_eq!(pipeline.kafka.read(&empty).len(), 3);
}

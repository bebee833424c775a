//! MSK's IAM authentication, against a real broker.

use std::time::Duration;

use nix::sys::signal::Signal;

use super::account::{Account, Faults, ROLES};
use super::msk::{self, Msk, Restriction};
use super::{assert_keeps_secrets, assert_refused};
use crate::fixture::assert_all_below;

#[test]
fn the_token_is_the_one_that_the_signer_of_aws_makes() {
    let account = Account::new();
    let cluster = Msk::new(&account);
    for keys in [account.user(), account.session()] {
        let pipeline = msk::pipeline();
        pipeline.send_numbered(0..10);
        let inlay = account.with_keys(cluster.aim(pipeline.inlay(), "kafka"), &keys);
        let inlay = inlay.set("kafka/properties/debug", "security,conf");
        assert_keeps_secrets(inlay.execute(&["check", "--sample", "5"], "")).exits(0);
        assert_keeps_secrets(inlay.run_to_end()).exits(0);
        pipeline.assert_each_delivered_once(10);
    }
    assert_eq!(cluster.principals(), ["session", "user"]);
    assert_eq!(cluster.connections.lock().refused, 0);
}

#[test]
fn each_refusal_names_its_cause_and_its_fix() {
    let (pipeline, account) = (msk::pipeline(), Account::new());
    let cluster = Msk::new(&account);
    let bare = || account.aim(cluster.aim(pipeline.inlay(), "kafka"));
    let pod = || account.with_web_identity(bare());
    let none = Faults::default();
    for (inlay, faults, fix) in [
        (bare(), none, "found no AWS credentials"),
        (pod().set("kafka/aws/region", "us-east-1"), none, "check the region"),
        (pod(), Faults { lacks_permission: true, ..none }, "kafka-cluster:Connect"),
        (pod(), Faults { skew: Duration::from_secs(600), ..none }, "clock"),
        (pod(), Faults { roles_are_untrusted: true, ..none }, "its trust policy"),
    ] {
        account.set(faults);
        assert_refused(inlay.execute(&["check"], ""), "kafka.aws", fix);
        assert_refused(inlay.run_to_end(), "kafka.aws", fix);
    }
}

#[test]
fn too_many_connects_and_an_outage_of_sts_are_waited_for_at_start() {
    let (pipeline, account) = (msk::pipeline(), Account::new());
    let cluster = Msk::new(&account);
    pipeline.send_numbered(0..10);
    account.set(Faults { sts_is_down: true, ..Faults::default() });
    cluster.connections.lock().to_throttle = usize::MAX;
    let inlay = account.with_web_identity(cluster.aim(pipeline.inlay(), "kafka"));
    let worker = inlay.spawn(&["run", "--exit-at-end"]);
    let waits_for = |reason: &str| {
        let says_so = |line: &str| line.contains("waiting for Kafka") && line.contains(reason);
        worker.wait_until(reason, || worker.log().lines().any(says_so));
    };
    waits_for("cannot get the credentials for kafka.aws");
    account.set(Faults::default());
    waits_for("Too many connects");
    cluster.connections.lock().to_throttle = 0;
    assert_keeps_secrets(worker.finish()).exits(0);
    pipeline.assert_each_delivered_once(10);
}

#[test]
fn each_cluster_sees_only_its_own_role() {
    let (pipeline, account) = (msk::pipeline(), Account::new());
    let (input, output) = (Msk::new(&account), Msk::new(&account));
    pipeline.send_numbered(0..10);
    let inlay = output.aim(input.aim(pipeline.inlay(), "kafka"), "kafka/output_cluster");
    let inlay = account
        .with_web_identity(inlay)
        .set("kafka/aws/role_arn", format!("{ROLES}reader"))
        .set("kafka/output_cluster/aws/role_arn", format!("{ROLES}writer"));
    assert_keeps_secrets(inlay.run_to_end()).exits(0);
    pipeline.assert_each_delivered_once(10);
    assert_eq!(input.principals(), ["reader/inlay"]);
    assert_eq!(output.principals(), ["writer/inlay"]);

    let inlay = inlay.set("kafka/output_cluster/aws/region", "us-east-1");
    assert_refused(inlay.run_to_end(), "kafka.output_cluster.aws", "check the region");
}

#[test]
fn a_missing_action_is_named_and_waited_for() {
    let account = Account::new();
    let cluster = Msk::new(&account);
    for delivery in ["at_least_once", "exactly_once"] {
        let pipeline = msk::pipeline();
        let inlay = account.with_web_identity(cluster.aim(pipeline.inlay(), "kafka"));
        let worker = inlay.set("kafka/delivery", delivery).start();
        let group = pipeline.kafka.name("group");
        let mut sent = 0;
        for (resource, action) in [
            (["--topic", &pipeline.output.name], "kafka-cluster:WriteData"),
            (["--topic", &pipeline.input.name], "kafka-cluster:ReadData"),
            (["--group", &group], "kafka-cluster:AlterGroup"),
        ] {
            let restriction = Restriction::on(&resource);
            pipeline.send_numbered(sent..sent + 10);
            sent += 10;
            worker.wait_until(action, || worker.log().contains(action));
            drop(restriction);
            worker.wait_until("a commit", || pipeline.committed() == sent);
        }
        worker.stop(Signal::SIGTERM).exits(0);
        let mut delivered = pipeline.delivered();
        if delivery == "at_least_once" {
            delivered.dedup();
        }
        assert_all_below(sent, &delivered);
    }
}

#[test]
fn sessions_are_extended_under_load_at_least_once() {
    run_through_expiries("at_least_once");
}

#[test]
fn sessions_are_extended_under_load_exactly_once() {
    run_through_expiries("exactly_once");
}

fn run_through_expiries(delivery: &str) {
    let (pipeline, account) = (msk::pipeline(), Account::issuing_for(Duration::from_secs(6)));
    let cluster = Msk::new(&account);
    let inlay = account.with_web_identity(cluster.aim(pipeline.inlay(), "kafka"));
    let worker = inlay.set("kafka/delivery", delivery).start();
    let none = Faults::default();
    let sent = pipeline.while_sending(|| {
        let reauthentications = || cluster.connections.lock().reauthentications;
        worker.wait_until("sessions to be extended", || reauthentications() >= 8);
        for (faults, complaint) in [
            (Faults { lacks_permission: true, ..none }, "allow it kafka-cluster:Connect"),
            (Faults { sts_is_down: true, ..none }, "the Kafka token could not be renewed"),
        ] {
            worker.wait_for_more_output();
            let refused = cluster.connections.lock().refused;
            account.set(faults);
            worker.wait_until("a session to end", || cluster.connections.lock().refused > refused);
            worker.wait_until(complaint, || worker.log().contains(complaint));
            account.set(none);
        }
    });
    worker.wait_until("the last commit", || pipeline.committed() == sent);
    assert_keeps_secrets(worker.stop(Signal::SIGTERM)).exits(0);
    // The broker would not extend a session under another name.
    assert_eq!(cluster.principals(), ["pod/inlay"]);
    let mut delivered = pipeline.delivered();
    if delivery == "at_least_once" {
        delivered.dedup();
    }
    assert_all_below(sent, &delivered);
}

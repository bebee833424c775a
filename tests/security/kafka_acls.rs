//! The ACLs that the manual lists are enough, and the lack of any one is told and loses nothing.

use crate::broker::{Acl, BROKER, PASSWORD, least_acls};
use crate::fixture::{Pipeline, number_of, plain};
use crate::outcome::assert_delivers;
use crate::support::inlay::Inlay;
use crate::support::record::Record;
use crate::support::wait_until;

const DELIVERIES: [&str; 2] = ["at_least_once", "exactly_once"];
const MECHANISM: &str = "SCRAM-SHA-256";

/// A user who has the least ACLs for one pipeline, and no others.
struct Tenant {
    user: String,
    pipeline: Pipeline,
    inlay: Inlay,
    acls: Vec<Acl>,
}

impl Tenant {
    fn new(delivery: &str) -> Self {
        let pipeline = BROKER.pipeline();
        let user = pipeline.kafka.name("user");
        let mut acls = least_acls(&pipeline);
        if delivery == "exactly_once" {
            acls.push(Acl("WRITE", "TRANSACTIONAL_ID", pipeline.kafka.name("group-first")));
        }
        BROKER.set_password(&user, MECHANISM, PASSWORD);
        BROKER.grant(&user, &acls);
        let inlay = BROKER
            .with_password(&pipeline, MECHANISM, &user)
            .set("kafka/delivery", delivery)
            .set("kafka/instance", "first");
        Self { user, pipeline, inlay, acls }
    }

    /// Leaves `Describe`, so that the worker gets as far as using the resource.
    fn revoke(&self, operation: &str, kind: &str) {
        let acl = self.acls.iter().find(|acl| (acl.0, acl.1) == (operation, kind)).unwrap();
        BROKER.grant(&self.user, &[Acl("DESCRIBE", acl.1, acl.2.clone())]);
        BROKER.revoke(&self.user, acl);
    }

    #[track_caller]
    fn assert_stops(&self, code: i32, fix: &str) {
        self.inlay.run_to_end().exits(code).says(fix);
        assert_eq!(self.pipeline.committed(), 0);
    }
}

#[test]
fn the_least_acls_are_enough_for_either_delivery() {
    for delivery in DELIVERIES {
        let tenant = Tenant::new(delivery);
        assert_delivers(&tenant.inlay, &tenant.pipeline);
    }
}

#[test]
fn a_user_without_acls_is_told_of_each_topic() {
    let tenant = Tenant::new("at_least_once");
    tenant.acls.iter().for_each(|acl| BROKER.revoke(&tenant.user, acl));
    let finished = tenant.inlay.run_to_end().exits(2).says("this user may not see it");
    finished.says("error: kafka.input: ").says("error: kafka.output: ");
}

#[test]
fn an_input_that_may_not_be_read_is_named() {
    let tenant = Tenant::new("at_least_once");
    tenant.revoke("READ", "TOPIC");
    tenant.assert_stops(2, "kafka.input: this user may not read the topic; grant Read on it");
}

#[test]
fn a_group_that_may_not_be_joined_is_named() {
    for delivery in DELIVERIES {
        let tenant = Tenant::new(delivery);
        tenant.revoke("READ", "GROUP");
        tenant.assert_stops(2, "kafka.group: this user may not join the group; grant Read on it");
    }
}

#[test]
fn an_output_that_may_not_be_written_is_named() {
    for delivery in DELIVERIES {
        let tenant = Tenant::new(delivery);
        tenant.revoke("WRITE", "TOPIC");
        tenant.assert_stops(1, "grant Write on");
    }
}

#[test]
fn a_transactional_id_that_may_not_be_used_is_named() {
    let tenant = Tenant::new("exactly_once");
    tenant.revoke("WRITE", "TRANSACTIONAL_ID");
    tenant.assert_stops(1, "grant Write on the transactional id");
}

#[test]
fn a_compacted_output_without_transactions_names_both_ways_out() {
    let Tenant { user, pipeline, inlay, .. } = Tenant::new("at_least_once");
    pipeline.kafka.configure(&pipeline.output, "cleanup.policy", "compact");
    BROKER.grant(&user, &[Acl("DESCRIBE_CONFIGS", "TOPIC", pipeline.output.name.clone())]);
    let inlay = inlay.set("kafka/delivery", serde_json::Value::Null);
    let finished = inlay.run_to_end().exits(1).says("is compacted");
    finished
        .says("grant Write on the transactional id")
        .says("set kafka.delivery to `at_least_once`");
    assert_delivers(&inlay.set("kafka/delivery", "at_least_once"), &pipeline);
}

#[test]
fn a_reject_waits_in_the_input_until_its_topic_may_be_written() {
    let Tenant { user, pipeline, inlay, .. } = Tenant::new("at_least_once");
    let dead = pipeline.kafka.create("dead", 1);
    let inlay = inlay.set("kafka/dead_letter", dead.name.as_str());
    pipeline.send([Record::new("not JSON")]);

    BROKER.grant(&user, &[Acl("DESCRIBE", "TOPIC", dead.name.clone())]);
    inlay.run_to_end().exits(1).says(&format!("grant Write on `{}`", dead.name));
    assert!(pipeline.committed() < 2, "the reject was passed over");

    BROKER.grant(&user, &[Acl("WRITE", "TOPIC", dead.name.clone())]);
    inlay.run_to_end().exits(0);
    assert_eq!(pipeline.kafka.read(&dead).len(), 1);
}

#[test]
fn write_revoked_while_running_stops_the_worker_and_loses_nothing() {
    for delivery in DELIVERIES {
        let tenant = Tenant::new(delivery);
        let Tenant { user, pipeline, inlay, acls } = &tenant;
        let worker = inlay.start();
        worker.wait_until("a commit", || pipeline.committed() == 1);

        tenant.revoke("WRITE", "TOPIC");
        pipeline.send_numbered(1..10);
        worker.finish().exits(1).says("grant Write on");
        assert_eq!(pipeline.committed(), 1);

        BROKER.grant(user, acls);
        inlay.run_to_end().exits(0);
        pipeline.assert_each_delivered_once(10);
    }
}

#[test]
fn a_size_limit_that_may_not_be_read_is_a_warning() {
    let Tenant { user, pipeline, inlay, .. } = Tenant::new("at_least_once");
    inlay.execute(&["check"], "").exits(0).says("warning: kafka.output: ").says("DescribeConfigs");

    BROKER.grant(&user, &[Acl("DESCRIBE_CONFIGS", "TOPIC", pipeline.output.name.clone())]);
    inlay.execute(&["check"], "").exits(0).never_says("warning");
}

/// Without DescribeConfigs the worker cannot know that the output is compacted.
#[test]
fn a_record_that_is_refused_unforeseen_is_singled_out_and_becomes_a_dead_letter() {
    for delivery in DELIVERIES {
        let Tenant { user, pipeline, inlay, .. } = Tenant::new(delivery);
        let output = pipeline.kafka.create_with("compacted", 1, &[("cleanup.policy", "compact")]);
        let dead = pipeline.kafka.create("dead", 1);
        BROKER
            .grant(&user, &[&output, &dead].map(|topic| Acl("WRITE", "TOPIC", topic.name.clone())));
        pipeline.send_numbered(1..40);
        pipeline.send([Record::new(plain(40))]);
        pipeline.send_numbered(41..80);

        let inlay = inlay.set("kafka/output", &*output.name).set("kafka/dead_letter", &*dead.name);
        inlay.run_to_end().exits(0).says("smaller batches to find it");
        wait_until("the last transaction", || pipeline.kafka.read(&output).len() >= 79);
        let delivered = Vec::from_iter(pipeline.kafka.read(&output).iter().map(number_of));
        assert_eq!(delivered, Vec::from_iter((0..40).chain(41..80)));
        let [letter] = pipeline.kafka.read(&dead).try_into().unwrap();
        assert_eq!((number_of(&letter), letter.header("inlay.error.kind")), (40, Some("refused")));
    }
}

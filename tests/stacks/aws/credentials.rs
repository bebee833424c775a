//! Where credentials come from, and how they are renewed.

use std::thread;
use std::time::Duration;

use nix::sys::signal::Signal;

use super::account::{Account, Faults, IDENTITY_TOKEN, Keys, ROLES};
use super::domain::Domain;
use super::{assert_keeps_secrets, assert_refused};
use crate::fixture::{Pipeline, Things, enriched, lines, plain};
use crate::support::inlay::Inlay;

fn profile(keys: &Keys) -> String {
    format!("[default]\naws_access_key_id = {}\naws_secret_access_key = {}\n", keys.id, keys.secret)
}

fn with_profiles(inlay: Inlay, text: &str) -> Inlay {
    inlay.file("profiles", text).env("AWS_SHARED_CREDENTIALS_FILE", "profiles")
}

fn with_container_role(inlay: Inlay, account: &Account) -> Inlay {
    inlay
        .file("token", IDENTITY_TOKEN)
        .env("AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE", "token")
        .env("AWS_CONTAINER_CREDENTIALS_FULL_URI", &format!("{}/container", account.url))
}

fn assuming(inlay: Inlay, role_arn: &str) -> Inlay {
    inlay.set("elasticsearch/aws/role_arn", role_arn)
}

#[test]
fn each_source_is_used_in_the_usual_order() {
    let (things, account) = (Things::new(), Account::new());
    let domain = Domain::behind(&things.proxy, &account, "es");
    let assert_signs_as = |inlay: Inlay, principal: &str| {
        assert_keeps_secrets(inlay.enrich(plain(0))).exits(0).prints(&lines([enriched(0)]));
        assert_eq!(domain.verdicts().pop(), Some(Ok(principal.to_owned())));
    };
    let container = || with_container_role(account.aim(domain.aim(things.inlay())), &account);
    let pod = || account.with_web_identity(container());
    let user = profile(&account.user());
    assert_signs_as(container(), "container");
    assert_signs_as(pod(), "pod/inlay");
    assert_signs_as(pod().env("AWS_ROLE_SESSION_NAME", "mine"), "pod/mine");
    assert_signs_as(with_profiles(pod(), &user), "user");
    assert_signs_as(with_profiles(pod(), &user.replace('\n', "\r\n\r\n")), "user");
    assert_signs_as(account.with_keys(with_profiles(pod(), &user), &account.session()), "session");

    assert_signs_as(assuming(pod(), &format!("{ROLES}reader")), "reader/inlay");
    let chained = format!(
        "{user}[other]\nsource_profile = default\nrole_arn = {ROLES}other\nrole_session_name = me\n"
    );
    assert_signs_as(with_profiles(pod(), &chained).env("AWS_PROFILE", "other"), "other/me");
    let program = with_profiles(pod(), "[default]\ncredential_process = cat keys.json\n");
    assert_signs_as(program.file("keys.json", account.session().json("SessionToken")), "session");
}

#[test]
fn a_source_that_gives_nothing_is_named_with_its_fix() {
    let (things, account) = (Things::new(), Account::new());
    let domain = Domain::behind(&things.proxy, &account, "es");
    let bare = || account.aim(domain.aim(things.inlay()));
    let pod = || account.with_web_identity(bare());
    let wrong_keys = Keys { secret: "hush".into(), ..account.session() };
    for (inlay, fix) in [
        (bare(), "found no AWS credentials"),
        (pod().file("token", "hush-forged"), "STS refuses the web identity token"),
        (pod().env("AWS_WEB_IDENTITY_TOKEN_FILE", "missing"), "cannot read the token"),
        (assuming(pod(), "arn:aws:iam::1:role/foreign"), "its trust policy"),
        (
            assuming(account.with_keys(bare(), &wrong_keys), &format!("{ROLES}reader")),
            "secret access key",
        ),
        (with_profiles(bare(), "aws_secret_access_key = hush"), "profile or variables are wrong"),
        (
            with_profiles(bare(), "[default]\ncredential_process = echo hush >&2 && false"),
            "run it by hand",
        ),
    ] {
        assert_refused(inlay.execute(&["check"], ""), "elasticsearch.aws", fix);
    }
    assert_eq!(domain.verdicts(), []);
}

#[test]
fn short_lived_credentials_are_renewed_under_load() {
    let (pipeline, account) = (Pipeline::new(2), Account::issuing_for(Duration::from_secs(4)));
    let domain = Domain::behind(&pipeline.things.proxy, &account, "aoss");
    let dead = pipeline.kafka.create("dead", 1);
    let inlay = account.with_web_identity(domain.aim(pipeline.inlay()));
    let inlay = assuming(inlay, &format!("{ROLES}reader"));
    let worker = inlay.set("kafka/dead_letter", dead.name.as_str()).start();
    let sent = pipeline.while_sending(|| {
        // Each renewal takes two sets of keys: the pod's, and with those the reader's.
        let at_first = account.issued();
        worker.wait_until("three renewals", || account.issued() >= at_first + 6);
        worker.wait_until("a renewal before expiry", || account.valid_keys_of("reader/inlay") > 1);

        account.set(Faults { sts_is_down: true, ..Faults::default() });
        worker.wait_until("their expiry", || worker.log().contains("the lookup is waiting"));
        account.set(Faults::default());
        worker.wait_until("recovery", || worker.log().contains("answers again"));
        worker.wait_for_more_output();
    });
    pipeline.wait_for_outputs(&worker, sent);
    assert_keeps_secrets(worker.stop(Signal::SIGTERM)).exits(0);
    pipeline.assert_each_delivered_once(sent);
    assert_eq!(pipeline.kafka.end_offsets(&dead), [0]);
}

#[test]
fn a_request_with_an_expired_token_is_repeated_without_a_complaint() {
    let (pipeline, account) = (Pipeline::new(1), Account::new());
    let domain = Domain::behind(&pipeline.things.proxy, &account, "es");
    let worker = account.with_web_identity(domain.aim(pipeline.inlay())).start();
    // The worker asks for credentials once a second at most.
    thread::sleep(Duration::from_secs(1));
    account.expire_all();
    pipeline.send_numbered(0..10);
    pipeline.wait_for_outputs(&worker, 10);
    worker.stop(Signal::SIGTERM).exits(0).never_says("expired");
    pipeline.assert_each_delivered_once(10);
    assert!(domain.verdicts().iter().any(Result::is_err));
}

#[test]
fn keys_that_expire_early_are_replaced_from_their_file() {
    let (pipeline, account) = (Pipeline::new(1), Account::new());
    let domain = Domain::behind(&pipeline.things.proxy, &account, "es");
    let inlay = with_profiles(account.aim(domain.aim(pipeline.inlay())), &profile(&account.user()));
    let worker = inlay.start();
    account.expire_all();
    pipeline.send_numbered(0..10);
    worker.wait_until("a complaint", || worker.log().contains("credentials have expired"));
    assert_eq!(pipeline.output_count(), 0);

    inlay.file("profiles", profile(&account.user()));
    pipeline.wait_for_outputs(&worker, 10);
    assert_keeps_secrets(worker.stop(Signal::SIGTERM)).exits(0);
    pipeline.assert_each_delivered_once(10);
}

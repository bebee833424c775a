//! A real KDC, and a real broker that takes its tickets.

use std::net::TcpStream;
use std::process::Command;
use std::sync::Arc;
use std::{env, fs};

use nix::sys::signal::Signal::SIGTERM;
use serde_json::json;
use tempfile::TempDir;

use crate::fixture::{Pipeline, Things, assert_all_below};
use crate::support::inlay::Inlay;
use crate::support::kafka::Kafka;
use crate::support::process::Process;
use crate::support::server::{Server, free_port};

const BROKER: &str = "kafka/127.0.0.1@INLAY.TEST";
/// As Active Directory names a machine's account. A shell would drop the `$@`.
const WORKER: &str = "WORKER$@INLAY.TEST";
/// No quotes would keep a shell from changing this.
const KEYTAB: &str = r#"the worker's "own" $HOME.keytab"#;

/// Its tickets last ten seconds.
struct Realm {
    port: u16,
    directory: Arc<TempDir>,
}

impl Realm {
    fn new() -> Self {
        let realm = Self { port: free_port(), directory: Arc::new(TempDir::new().unwrap()) };
        let (address, directory) = (realm.address(), realm.directory.path().display());
        let settings = format!(
            "[libdefaults]
            default_realm = INLAY.TEST
            dns_lookup_kdc = false
            dns_canonicalize_hostname = false
            qualify_shortname = \"\"
            [realms]
            INLAY.TEST = {{
                kdc = {address}
                kdc_listen = {address}
                kdc_tcp_listen = {address}
                database_name = {directory}/principals
                key_stash_file = {directory}/stash
                max_life = 10s
            }}
            [logging]
            kdc = STDERR
            "
        );
        // A section's name has to start its line.
        fs::write(realm.path("krb5.conf"), settings.replace("            ", "")).unwrap();
        realm.run("kdb5_util", &["create", "-s", "-P", "made-up"]);
        for (principal, keytab) in [(BROKER, "broker.keytab"), (WORKER, KEYTAB)] {
            realm.run("kadmin.local", &["addprinc", "-randkey", principal]);
            realm.run("kadmin.local", &["ktadd", "-k", &realm.path(keytab), principal]);
        }
        realm
    }

    fn address(&self) -> String {
        format!("127.0.0.1:{}", self.port)
    }

    fn path(&self, file: &str) -> String {
        format!("{}/{file}", self.directory.path().display())
    }

    fn spawn(&self, program: &str, arguments: &[&str]) -> Process {
        let mut command = Command::new(program);
        // Debian puts the KDC where an ordinary user's path does not lead.
        command.env("PATH", env::var("PATH").unwrap() + ":/usr/sbin");
        for variable in ["KRB5_CONFIG", "KRB5_KDC_PROFILE"] {
            command.env(variable, self.path("krb5.conf"));
        }
        command.env("KRB5CCNAME", self.path("own.tickets"));
        Process::spawn(command.args(arguments), self.directory.clone())
    }

    fn run(&self, program: &str, arguments: &[&str]) {
        self.spawn(program, arguments).finish().exits(0);
    }

    fn start_kdc(&self) -> Process {
        let kdc = self.spawn("krb5kdc", &["-n"]);
        kdc.wait_until("its port", || TcpStream::connect(self.address()).is_ok());
        kdc
    }

    fn has_valid_ticket(&self, cache: &str) -> bool {
        self.spawn("klist", &["-s", &self.path(cache)]).finish().code == Some(0)
    }

    /// Its clients have to show a ticket again every three seconds, on `sasl_port`.
    fn start_broker(&self, sasl_port: u16) -> Server {
        let (port, controller_port) = (free_port(), free_port());
        let listeners = format!("PLAINTEXT://127.0.0.1:{port},SASL://127.0.0.1:{sasl_port}");
        let keytab = self.path("broker.keytab");
        let properties = format!(
            r#"
            listeners={listeners},CONTROLLER://127.0.0.1:{controller_port}
            advertised.listeners={listeners}
            listener.security.protocol.map=PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT,SASL:SASL_PLAINTEXT
            sasl.enabled.mechanisms=GSSAPI
            sasl.kerberos.service.name=kafka
            listener.name.sasl.gssapi.sasl.jaas.config=com.sun.security.auth.module.Krb5LoginModule required \
                isInitiator=false useKeyTab=true storeKey=true keyTab="{keytab}" principal="{BROKER}";
            connections.max.reauth.ms=3000
            "#
        );
        let options = format!("-Djava.security.krb5.conf={}", self.path("krb5.conf"));
        let mut broker =
            Server::kafka_with(port, controller_port, &properties, &[("KAFKA_OPTS", &options)]);
        broker.wait_until_ready();
        broker
    }
}

#[test]
fn a_ticket_that_expires_under_load_is_only_lag_and_each_mistake_is_named() {
    let (realm, sasl_port) = (Realm::new(), free_port());
    let (kdc, broker) = (realm.start_kdc(), realm.start_broker(sasl_port));
    let pipeline = Pipeline::on(Kafka::new(&broker.address()), Things::new(), 2, 2);
    let properties = json!({
        "security.protocol": "sasl_plaintext",
        "sasl.mechanism": "GSSAPI",
        "sasl.kerberos.principal": WORKER,
        "sasl.kerberos.keytab": realm.path(KEYTAB),
        "sasl.kerberos.min.time.before.relogin": 1000,
    });
    // Each starts with an empty ticket cache, in its own directory.
    let inlay = || {
        (pipeline.inlay().set("kafka/brokers", format!("127.0.0.1:{sasl_port}")))
            .set("kafka/properties", properties.clone())
            .env("KRB5_CONFIG", &realm.path("krb5.conf"))
            .env("KRB5CCNAME", "tickets")
    };
    assert_mistakes_are_named(&realm, inlay);
    assert_tickets_may_come_from_elsewhere(&realm, inlay);

    let worker = inlay().env("KRB5CCNAME", &realm.path("worker.tickets")).start();
    fs::copy(realm.path("worker.tickets"), realm.path("first.tickets")).unwrap();
    let mut restarted_kdc = None;
    let sent = pipeline.while_sending(|| {
        worker.wait_until("the first ticket's end", || !realm.has_valid_ticket("first.tickets"));
        let tickets_for_broker = || kdc.log().matches(BROKER).count();
        let before = tickets_for_broker();
        worker.wait_until("a new ticket for the broker", || tickets_for_broker() > before);
        worker.wait_for_more_output();

        kdc.stop(SIGTERM);
        inlay().execute(&["check"], "").exits(1).says("is the KDC up");
        worker.wait_until("a refusal", || worker.log().contains("Ticket expired"));
        restarted_kdc = Some(realm.start_kdc());
        worker.wait_for_more_output();
    });
    worker.wait_until("the last commit", || pipeline.committed() == sent);
    worker.stop(SIGTERM).exits(0).says("the Kerberos ticket could not be renewed");
    let mut delivered = pipeline.delivered();
    delivered.dedup();
    assert_all_below(sent, &delivered);
}

fn assert_mistakes_are_named(realm: &Realm, inlay: impl Fn() -> Inlay) {
    for (property, value, cause) in [
        ("keytab", realm.path("absent.keytab"), "check sasl.kerberos.keytab"),
        ("principal", "-V".to_owned(), "no suitable keys for -V@INLAY.TEST"),
        ("service.name", "other".to_owned(), "other/127.0.0.1@INLAY.TEST not found"),
    ] {
        let inlay = inlay().set(&format!("kafka/properties/sasl.kerberos.{property}"), value);
        inlay.execute(&["check"], "").exits(2).says("error: kafka.properties: ").says(cause);
    }
    for (variable, value, fix) in [
        ("KRB5CCNAME", realm.path("absent/tickets"), "in the variable KRB5CCNAME"),
        ("PATH", realm.path("absent"), "install krb5-user"),
        ("SASL_PATH", realm.path("absent"), "install libsasl2-modules-gssapi-mit"),
    ] {
        inlay().env(variable, &value).execute(&["check"], "").exits(2).says(fix);
    }
}

fn assert_tickets_may_come_from_elsewhere(realm: &Realm, inlay: impl Fn() -> Inlay) {
    let by_command = |command: &str| {
        (inlay().set("kafka/properties/sasl.kerberos.kinit.cmd", command))
            .set("kafka/properties/debug", "all")
            .set("log/level", "debug")
            .file("own.keytab", fs::read(realm.path(KEYTAB)).unwrap())
            .execute(&["check"], "")
            .never_says("hunter2")
    };
    by_command("echo hunter2 | kinit -k -t own.keytab '%{sasl.kerberos.principal}'").exits(0);
    by_command("echo hunter2 | false").exits(2).says("Kerberos gives no ticket");

    let mut properties = inlay().config()["kafka"]["properties"].clone();
    properties.as_object_mut().unwrap().retain(|name, _| !name.contains("kerberos"));
    realm.run("kinit", &["-k", "-t", &realm.path(KEYTAB), WORKER]);
    (inlay().set("kafka/properties", properties).env("KRB5CCNAME", &realm.path("own.tickets")))
        .execute(&["check"], "")
        .exits(0);
}

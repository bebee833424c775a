//! One broker for all tests, with a listener for each kind of security, and ACLs in force.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, Command, Stdio};
use std::sync::{Arc, LazyLock};

use parking_lot::Mutex;

use crate::fixture::{Pipeline, Things};
use crate::identity_provider::{AUDIENCE, ISSUER, IdentityProvider};
use crate::pki::AUTHORITY;
use crate::support::inlay::Inlay;
use crate::support::kafka::Kafka;
use crate::support::server::{Server, free_port};

pub static BROKER: LazyLock<Broker> = LazyLock::new(Broker::start);

/// SASL PLAIN has its users in the broker's settings, so there is just this one.
pub const PLAIN_USER: &str = "plain";
pub const PASSWORD: &str = "correct-horse-battery";

pub struct Broker {
    pub identity_provider: Arc<IdentityProvider>,
    tls_port: u16,
    mutual_tls_port: u16,
    sasl_port: u16,
    /// Its own port is plain text, where the tests are the super user.
    server: Server,
    /// Ends by itself with this program, when its stdin closes.
    administrator: Mutex<Child>,
    _undertaker: Child,
}

/// An operation, a type of resource and the resource's name.
#[derive(Clone, PartialEq)]
pub struct Acl(pub &'static str, pub &'static str, pub String);

impl Broker {
    fn start() -> Self {
        let identity_provider = IdentityProvider::start();
        let keys_url = identity_provider.keys_url();
        let [port, controller_port, tls_port, mutual_tls_port, sasl_port] =
            std::array::from_fn(|_| free_port());
        let listeners = format!(
            "PLAINTEXT://127.0.0.1:{port},TLS://127.0.0.1:{tls_port},\
             MUTUAL://127.0.0.1:{mutual_tls_port},SASL://127.0.0.1:{sasl_port}"
        );
        let identity = AUTHORITY.server("127.0.0.1");
        let [key, certificate, authority] =
            [identity.key_pem(), identity.certificate_pem(), AUTHORITY.certificate_pem()]
                .map(|pem| pem.replace('\n', r"\n"));
        let security = "org.apache.kafka.common.security";
        let properties = format!(
            r#"
            listeners={listeners},CONTROLLER://127.0.0.1:{controller_port}
            advertised.listeners={listeners}
            listener.security.protocol.map=PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT,TLS:SSL,MUTUAL:SSL,SASL:SASL_SSL

            ssl.keystore.type=PEM
            ssl.keystore.key={key}
            ssl.keystore.certificate.chain={certificate}
            ssl.truststore.type=PEM
            ssl.truststore.certificates={authority}
            listener.name.mutual.ssl.client.auth=required

            sasl.enabled.mechanisms=PLAIN,SCRAM-SHA-256,SCRAM-SHA-512,OAUTHBEARER
            listener.name.sasl.plain.sasl.jaas.config={security}.plain.PlainLoginModule required user_{PLAIN_USER}="{PASSWORD}";
            listener.name.sasl.scram-sha-256.sasl.jaas.config={security}.scram.ScramLoginModule required;
            listener.name.sasl.scram-sha-512.sasl.jaas.config={security}.scram.ScramLoginModule required;
            listener.name.sasl.oauthbearer.sasl.jaas.config={security}.oauthbearer.OAuthBearerLoginModule required;
            listener.name.sasl.oauthbearer.sasl.server.callback.handler.class={security}.oauthbearer.OAuthBearerValidatorCallbackHandler
            sasl.oauthbearer.jwks.endpoint.url={keys_url}
            sasl.oauthbearer.expected.audience={AUDIENCE}
            sasl.oauthbearer.expected.issuer={ISSUER}
            # With any limit here, a session also ends when its token expires.
            connections.max.reauth.ms=3600000

            authorizer.class.name=org.apache.kafka.metadata.authorizer.StandardAuthorizer
            super.users=User:ANONYMOUS
            "#
        );
        let options = format!("-Dorg.apache.kafka.sasl.oauthbearer.allowed.urls={keys_url}");
        let mut server =
            Server::kafka_with(port, controller_port, &properties, &[("KAFKA_OPTS", &options)]);
        server.wait_until_ready();

        let mut administrator = Command::new("dev/kafka");
        administrator.args(["java", "tests/security/Administrator.java", &server.address()]);
        administrator.stdin(Stdio::piped()).stdout(Stdio::piped());
        Self {
            identity_provider,
            tls_port,
            mutual_tls_port,
            sasl_port,
            administrator: Mutex::new(administrator.spawn().unwrap()),
            _undertaker: server.undertaker(),
            server,
        }
    }

    /// Topics and an index of a test's own, with one record waiting.
    pub fn pipeline(&self) -> Pipeline {
        let pipeline = Pipeline::on(Kafka::new(&self.server.address()), Things::new(), 1, 1);
        pipeline.send_numbered(0..1);
        pipeline
    }

    /// As [`Self::pipeline`], for which `user` has the least ACLs.
    pub fn pipeline_for(&self, user: &str) -> Pipeline {
        let pipeline = self.pipeline();
        self.grant(user, &least_acls(&pipeline));
        pipeline
    }

    /// In force by the end of the next [`Self::grant`], since the broker applies changes in order.
    pub fn set_password(&self, user: &str, mechanism: &str, password: &str) {
        self.administer(&["password", user, mechanism, password]);
    }

    pub fn grant(&self, user: &str, acls: &[Acl]) {
        for Acl(operation, kind, name) in acls {
            self.administer(&["grant", user, operation, kind, name]);
        }
    }

    pub fn revoke(&self, user: &str, Acl(operation, kind, name): &Acl) {
        self.administer(&["revoke", user, operation, kind, name]);
    }

    pub fn over_tls(&self, pipeline: &Pipeline) -> Inlay {
        connect(pipeline, self.tls_port, "ssl")
    }

    pub fn over_mutual_tls(&self, pipeline: &Pipeline) -> Inlay {
        connect(pipeline, self.mutual_tls_port, "ssl")
    }

    pub fn with_password(&self, pipeline: &Pipeline, mechanism: &str, user: &str) -> Inlay {
        connect(pipeline, self.sasl_port, "sasl_ssl")
            .set("kafka/properties/sasl.mechanism", mechanism)
            .set("kafka/properties/sasl.username", user)
            .set("kafka/properties/sasl.password", PASSWORD)
    }

    pub fn with_oidc(&self, pipeline: &Pipeline, client: &str) -> Inlay {
        let endpoint = self.identity_provider.token_url();
        connect(pipeline, self.sasl_port, "sasl_ssl")
            .set("kafka/properties/sasl.mechanism", "OAUTHBEARER")
            .set("kafka/properties/sasl.oauthbearer.method", "oidc")
            .set("kafka/properties/sasl.oauthbearer.token.endpoint.url", endpoint)
            .set("kafka/properties/sasl.oauthbearer.client.id", client)
            .set("kafka/properties/sasl.oauthbearer.client.secret", PASSWORD)
    }

    fn administer(&self, command: &[&str]) {
        let mut administrator = self.administrator.lock();
        writeln!(administrator.stdin.as_mut().unwrap(), "{}", command.join("\t")).unwrap();
        let mut answer = String::new();
        BufReader::new(administrator.stdout.as_mut().unwrap()).read_line(&mut answer).unwrap();
        assert_eq!(answer, "done\n", "the broker refused {command:?}");
    }
}

/// What the manual lists for at-least-once delivery.
pub fn least_acls(pipeline: &Pipeline) -> Vec<Acl> {
    vec![
        Acl("READ", "TOPIC", pipeline.input.name.clone()),
        Acl("READ", "GROUP", pipeline.kafka.name("group")),
        Acl("WRITE", "TOPIC", pipeline.output.name.clone()),
    ]
}

fn connect(pipeline: &Pipeline, port: u16, protocol: &str) -> Inlay {
    pipeline
        .inlay()
        .file("ca.pem", AUTHORITY.certificate_pem())
        .set("kafka/brokers", format!("127.0.0.1:{port}"))
        .set("kafka/properties/security.protocol", protocol)
        .set("kafka/properties/ssl.ca.location", "ca.pem")
}

//! One real broker that takes MSK's tokens, with a listener for each cluster that a test needs.

use std::collections::{BTreeSet, HashMap};
use std::process::{Child, Command};
use std::sync::{Arc, LazyLock};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use parking_lot::Mutex;
use serde_json::json;
use url::Url;

use super::account::{Account, Keys, REGION, State};
use super::{judge, serve};
use crate::fixture::{Pipeline, Things};
use crate::pki::AUTHORITY;
use crate::support::http::{Reply, Request};
use crate::support::inlay::Inlay;
use crate::support::kafka::Kafka;
use crate::support::server::{Server, free_port};

const LISTENERS: usize = 10;
const CLASSES: &str = concat!(env!("CARGO_TARGET_TMPDIR"), "/msk");

static BROKER: LazyLock<Broker> = LazyLock::new(Broker::start);
/// The listener `IAM0` belongs to the first, and so on.
static CLUSTERS: Mutex<Vec<Arc<Msk>>> = Mutex::new(Vec::new());

struct Broker {
    ports: [u16; LISTENERS],
    /// Its own port is plain text, for the tests.
    server: Server,
    _undertaker: Child,
}

impl Broker {
    fn start() -> Self {
        let mut javac = Command::new("dev/kafka");
        javac.args(["java", "com.sun.tools.javac.Main", "-d", CLASSES]);
        assert!(javac.arg("tests/stacks/aws/Validator.java").status().unwrap().success());

        let judge = serve(|request| {
            let number = request.header("listener").unwrap().strip_prefix("IAM").unwrap();
            let cluster = CLUSTERS.lock()[number.parse::<usize>().unwrap()].clone();
            cluster.answer(request)
        });
        let [port, controller_port] = [free_port(), free_port()];
        let ports = [(); LISTENERS].map(|()| free_port());
        let mut listeners = format!("PLAINTEXT://127.0.0.1:{port}");
        let mut protocols = "PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT".to_owned();
        let mut validators = String::new();
        for (number, port) in ports.iter().enumerate() {
            listeners += &format!(",IAM{number}://127.0.0.1:{port}");
            protocols += &format!(",IAM{number}:SASL_SSL");
            let prefix = format!("listener.name.iam{number}.oauthbearer.sasl");
            validators += &format!(
                r#"
                {prefix}.server.callback.handler.class=Validator
                {prefix}.jaas.config=org.apache.kafka.common.security.oauthbearer.OAuthBearerLoginModule required \
                    unsecuredLoginStringClaim_sub="broker" judge="{judge}" listener="IAM{number}";
                "#
            );
        }
        let identity = AUTHORITY.server("127.0.0.1");
        let [key, certificate] =
            [identity.key_pem(), identity.certificate_pem()].map(|pem| pem.replace('\n', r"\n"));
        let properties = format!(
            r"
            listeners={listeners},CONTROLLER://127.0.0.1:{controller_port}
            advertised.listeners={listeners}
            listener.security.protocol.map={protocols}
            num.network.threads=1
            authorizer.class.name=org.apache.kafka.metadata.authorizer.StandardAuthorizer
            allow.everyone.if.no.acl.found=true
            super.users=User:ANONYMOUS
            ssl.keystore.type=PEM
            ssl.keystore.key={key}
            ssl.keystore.certificate.chain={certificate}
            sasl.enabled.mechanisms=OAUTHBEARER
            # With any limit here, a session also ends when its token expires.
            connections.max.reauth.ms=3600000
            {validators}
            "
        );
        let variables = [("KAFKA_CLASSES", CLASSES)];
        let mut server = Server::kafka_with(port, controller_port, &properties, &variables);
        server.wait_until_ready();
        Self { ports, _undertaker: server.undertaker(), server }
    }
}

pub fn pipeline() -> Pipeline {
    Pipeline::on(Kafka::new(&BROKER.server.address()), Things::new(), 2, 2)
}

/// Until it is dropped, the broker allows every identity only to describe these resources, as a policy might.
pub struct Restriction(Vec<String>);

impl Restriction {
    /// `resources` are options of Kafka's ACL tool, such as `--topic NAME`.
    pub fn on(resources: &[&str]) -> Self {
        let restriction = Self(resources.iter().map(ToString::to_string).collect());
        restriction.change(&["--add"]);
        restriction
    }

    fn change(&self, options: &[&str]) {
        let mut tool = Command::new("dev/kafka");
        tool.args(["java", "org.apache.kafka.tools.AclCommand", "--bootstrap-server"]);
        tool.arg(BROKER.server.address()).args(options).args(&self.0);
        tool.args(["--allow-principal", "User:*", "--operation", "Describe"]);
        let output = tool.output().unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    }
}

impl Drop for Restriction {
    fn drop(&mut self) {
        self.change(&["--remove", "--force"]);
    }
}

pub struct Msk {
    port: u16,
    account: Arc<State>,
    pub connections: Mutex<Connections>,
}

#[derive(Default)]
pub struct Connections {
    /// Of all that were let in.
    pub principals: BTreeSet<String>,
    pub refused: usize,
    pub reauthentications: usize,
    /// So many of the next are turned away as too many.
    pub to_throttle: usize,
}

impl Msk {
    pub fn new(account: &Account) -> Arc<Self> {
        let ports = BROKER.ports;
        let mut clusters = CLUSTERS.lock();
        let port = *ports.get(clusters.len()).expect("the broker needs more listeners");
        let cluster =
            Arc::new(Self { port, account: account.state(), connections: Mutex::default() });
        clusters.push(cluster.clone());
        cluster
    }

    /// `section` is `kafka` or `kafka/output_cluster`.
    pub fn aim(&self, inlay: Inlay, section: &str) -> Inlay {
        inlay
            .file("ca.pem", AUTHORITY.certificate_pem())
            .set(&format!("{section}/brokers"), format!("127.0.0.1:{}", self.port))
            .set(&format!("{section}/aws"), json!({"region": REGION}))
            .set(&format!("{section}/properties/ssl.ca.location"), "ca.pem")
    }

    pub fn principals(&self) -> Vec<String> {
        self.connections.lock().principals.iter().cloned().collect()
    }

    fn answer(&self, request: &Request) -> Reply {
        let signer = self.signer_of(&request.body);
        let mut connections = self.connections.lock();
        connections.reauthentications =
            request.header("reauthentications").unwrap().parse().unwrap();
        if connections.to_throttle > 0 {
            connections.to_throttle -= 1;
            return Reply::json(403, "Too many connects");
        }
        let Some(keys) = signer.filter(|_| !self.account.faults().lacks_permission) else {
            connections.refused += 1;
            return Reply::json(403, "Access denied");
        };
        connections.principals.insert(keys.principal.clone());
        let expires = keys.expires.min(SystemTime::now() + Duration::from_secs(900));
        let millis = expires.duration_since(UNIX_EPOCH).unwrap().as_millis();
        Reply::json(200, keys.principal).with_header("expires-at", &millis.to_string())
    }

    /// `None` unless the token is, byte for byte, the one that AWS's signer makes.
    fn signer_of(&self, token: &str) -> Option<Keys> {
        let url = String::from_utf8(BASE64_URL_SAFE_NO_PAD.decode(token).ok()?).ok()?;
        let query = HashMap::<_, _>::from_iter(Url::parse(&url).ok()?.query_pairs().into_owned());
        let time = query.get("X-Amz-Date")?;
        let keys =
            self.account.keys_in(query.get("X-Amz-Credential")?, "kafka-cluster", time).ok()?;
        (token == judge::msk_token(&keys, time)).then_some(keys)
    }
}

//! An account on loopback: the keys that it knows, what it refuses, and an STS that issues more.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use parking_lot::Mutex;
use serde_json::json;
use url::form_urlencoded;

use super::{SECRET, judge, serve};
use crate::support::http::{Reply, Request};
use crate::support::inlay::Inlay;

pub const REGION: &str = "eu-west-1";
/// Only such a role may be assumed, with its name after this.
pub const ROLES: &str = "arn:aws:iam::123456789012:role/";
/// What a pod shows to STS, or a container to its agent.
pub const IDENTITY_TOKEN: &str = "hush-identity";

#[derive(Clone)]
pub struct Keys {
    pub id: String,
    pub secret: String,
    pub token: Option<String>,
    pub principal: String,
    pub expires: SystemTime,
}

impl Keys {
    pub fn variables(&self) -> Vec<(&'static str, &str)> {
        let mut variables =
            vec![("AWS_ACCESS_KEY_ID", &*self.id), ("AWS_SECRET_ACCESS_KEY", &*self.secret)];
        variables.extend(self.token.as_deref().map(|token| ("AWS_SESSION_TOKEN", token)));
        variables
    }

    /// As a container's agent and a `credential_process` give them.
    pub fn json(&self, token_name: &str) -> String {
        let mut keys =
            json!({"Version": 1, "AccessKeyId": self.id, "SecretAccessKey": self.secret});
        keys[token_name] = json!(self.token);
        keys["Expiration"] = json!(self.expiration());
        keys.to_string()
    }

    fn expiration(&self) -> String {
        humantime::format_rfc3339_millis(self.expires).to_string()
    }
}

/// What a test may change while a worker runs.
#[derive(Clone, Copy, Default)]
pub struct Faults {
    pub sts_is_down: bool,
    pub roles_are_untrusted: bool,
    pub lacks_permission: bool,
    /// How far AWS's clock is ahead of the worker's.
    pub skew: Duration,
}

pub struct Account {
    pub url: String,
    state: Arc<State>,
}

pub struct State {
    /// Of the keys that STS issues.
    life: Duration,
    keys: Mutex<HashMap<String, Keys>>,
    faults: Mutex<Faults>,
}

impl Account {
    pub fn new() -> Self {
        Self::issuing_for(Duration::from_secs(3600))
    }

    pub fn issuing_for(life: Duration) -> Self {
        let state = Arc::new(State { life, keys: Mutex::default(), faults: Mutex::default() });
        judge::wait_until_ready(&state.issue("nobody"));
        let serving = state.clone();
        Self { url: serve(move |request| serving.answer(request)), state }
    }

    /// For the services, which check signatures with it.
    pub fn state(&self) -> Arc<State> {
        self.state.clone()
    }

    pub fn set(&self, faults: Faults) {
        *self.state.faults.lock() = faults;
    }

    pub fn user(&self) -> Keys {
        self.state.register(Keys { token: None, ..self.state.issue("user") })
    }

    pub fn session(&self) -> Keys {
        self.state.issue("session")
    }

    pub fn issued(&self) -> usize {
        self.state.keys.lock().len()
    }

    pub fn valid_keys_of(&self, principal: &str) -> usize {
        let is_valid =
            |keys: &&Keys| keys.principal == principal && keys.expires > self.state.now();
        self.state.keys.lock().values().filter(is_valid).count()
    }

    /// Earlier than their holders were told.
    pub fn expire_all(&self) {
        for keys in self.state.keys.lock().values_mut() {
            keys.expires = SystemTime::UNIX_EPOCH;
        }
    }

    /// Has the worker ask this STS, and log all that it can.
    pub fn aim(&self, inlay: Inlay) -> Inlay {
        inlay.env("AWS_ENDPOINT_URL_STS", &self.url).set("log/level", "trace")
    }

    pub fn with_keys(&self, inlay: Inlay, keys: &Keys) -> Inlay {
        keys.variables().iter().fold(self.aim(inlay), |inlay, (name, value)| inlay.env(name, value))
    }

    /// As EKS sets up a pod whose service account has the role `pod`.
    pub fn with_web_identity(&self, inlay: Inlay) -> Inlay {
        self.aim(inlay)
            .file("token", IDENTITY_TOKEN)
            .env("AWS_WEB_IDENTITY_TOKEN_FILE", "token")
            .env("AWS_ROLE_ARN", &format!("{ROLES}pod"))
    }
}

impl State {
    pub fn faults(&self) -> Faults {
        *self.faults.lock()
    }

    pub fn now(&self) -> SystemTime {
        SystemTime::now() + self.faults().skew
    }

    /// The keys that signed a request, or AWS's words for what is wrong with it.
    pub fn signer_of(&self, request: &Request, service: &str) -> Result<Keys, String> {
        let header = request.header("authorization");
        let header = header.ok_or("User: anonymous is not authorized to perform: es:ESHttpGet")?;
        let part = |name: &str| header.split([' ', ',']).find_map(|part| part.strip_prefix(name));
        let time = request.header("x-amz-date").unwrap();
        let keys = self.keys_in(part("Credential=").unwrap(), service, time)?;
        let signed = Vec::from_iter(part("SignedHeaders=").unwrap().split(';'));
        if header != judge::authorization(&keys, service, request, &signed) {
            return Err(format!(
                "The request signature we calculated does not match the signature you provided. The Canonical String for this request should have been {:?}",
                request.headers
            ));
        }
        Ok(keys)
    }

    /// The keys that a signature names in its `credential`, if they may be used so at `time`.
    pub fn keys_in(&self, credential: &str, service: &str, time: &str) -> Result<Keys, String> {
        let parts = Vec::from_iter(credential.split('/'));
        let [id, _, region, named_service, _] = parts[..] else { panic!("{credential}") };
        let time = SystemTime::try_from(time.parse::<jiff::Timestamp>().unwrap()).unwrap();
        let keys = self.keys.lock().get(id).cloned();
        let keys = keys.ok_or("The security token included in the request is invalid.")?;
        if region != REGION {
            Err(format!("Credential should be scoped to a valid region, not '{region}'. "))
        } else if named_service != service {
            Err(format!("Credential should be scoped to correct service: '{service}'. "))
        } else if time + Duration::from_secs(300) < self.now() {
            Err("Signature expired: it is now earlier than 5 min. ago".to_owned())
        } else if keys.expires <= self.now() {
            Err("The security token included in the request is expired".to_owned())
        } else {
            Ok(keys)
        }
    }

    fn issue(&self, principal: &str) -> Keys {
        let number = fastrand::u64(..);
        self.register(Keys {
            id: format!("MADEUP{number}"),
            // With the characters of Base64 that a URL has to escape.
            secret: format!("{SECRET}/key+{number}"),
            token: Some(format!("{SECRET}/token+{number}==")),
            principal: principal.to_owned(),
            expires: SystemTime::now() + self.life,
        })
    }

    fn register(&self, keys: Keys) -> Keys {
        self.keys.lock().insert(keys.id.clone(), keys.clone());
        keys
    }

    fn answer(&self, request: &Request) -> Reply {
        if self.faults().sts_is_down {
            Reply::html(503)
        } else if request.path != "/container" {
            self.assume_role(request)
        } else if request.header("authorization") == Some(IDENTITY_TOKEN) {
            Reply::json(200, self.issue("container").json("Token"))
        } else {
            Reply::html(401)
        }
    }

    fn assume_role(&self, request: &Request) -> Reply {
        let form = HashMap::<_, _>::from_iter(form_urlencoded::parse(request.body.as_bytes()));
        let action = &form["Action"];
        if action == "AssumeRole" {
            if let Err(message) = self.signer_of(request, "sts") {
                return sts_error("SignatureDoesNotMatch", &message);
            }
        } else if form["WebIdentityToken"] != IDENTITY_TOKEN {
            return sts_error("InvalidIdentityToken", "Couldn't retrieve verification key");
        }
        let role = form["RoleArn"].strip_prefix(ROLES);
        let Some(role) = role.filter(|_| !self.faults().roles_are_untrusted) else {
            return sts_error("AccessDenied", &format!("Not authorized to perform sts:{action}"));
        };
        let keys = self.issue(&format!("{role}/{}", form["RoleSessionName"]));
        let (expiration, token) = (keys.expiration(), keys.token.unwrap());
        let Keys { id, secret, .. } = keys;
        let body = format!(
            "<{action}Response><{action}Result><Credentials>\
             <AccessKeyId>{id}</AccessKeyId><SecretAccessKey>{secret}</SecretAccessKey>\
             <SessionToken>{token}</SessionToken><Expiration>{expiration}</Expiration>\
             </Credentials></{action}Result></{action}Response>"
        );
        Reply { content_type: "text/xml", ..Reply::json(200, body) }
    }
}

fn sts_error(code: &str, message: &str) -> Reply {
    let body = format!(
        "<ErrorResponse><Error><Code>{code}</Code><Message>{message}</Message></Error></ErrorResponse>"
    );
    Reply { content_type: "text/xml", ..Reply::json(403, body) }
}

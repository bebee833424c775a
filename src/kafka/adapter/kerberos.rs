//! Gets Kerberos tickets with `kinit`, as the `sasl.kerberos.*` properties say, and renews them.
//!
//! librdkafka would paste the principal and the keytab's path into a shell command, and run that for
//! each client on the thread that sends its heartbeats. It is left to run only a user's own command.

use std::process::{Command, Stdio};
use std::thread;
use std::time::Duration;

use parking_lot::Mutex;
use rdkafka::ClientConfig;

use crate::failure::Failure;

const COMMAND: &str = "sasl.kerberos.kinit.cmd";
const INTERVAL: &str = "sasl.kerberos.min.time.before.relogin";
/// librdkafka's own defaults.
const DEFAULT_PRINCIPAL: &str = "kafkaclient";
const DEFAULT_INTERVAL: Duration = Duration::from_secs(60);
const RETRY_DELAY: Duration = Duration::from_secs(2);

/// How MIT's library and Heimdal say that no KDC answers.
pub const KDC_IS_AWAY: [&str; 3] =
    ["Cannot contact any KDC", "Resource temporarily unavailable", "unable to reach any KDC"];

/// A process has one ticket cache, so one thread renews it for all clients.
static IS_RENEWING: Mutex<bool> = Mutex::new(false);

#[derive(Clone)]
pub struct Kerberos {
    /// The setting under which the properties stand.
    config_key: String,
    /// Whether it is in use only because `sasl.mechanism` is not set.
    is_by_default: bool,
    principal: String,
    /// `None` if something else fills the ticket cache.
    keytab: Option<String>,
    interval: Duration,
}

impl Kerberos {
    /// Turns librdkafka's own `kinit` off. `None` if the client does not use Kerberos.
    pub fn take_over(config_key: &str, config: &mut ClientConfig) -> Option<Self> {
        let protocol = config.get("security.protocol")?.to_lowercase();
        let mechanism = config.get("sasl.mechanism");
        if !protocol.starts_with("sasl") || mechanism.is_some_and(|name| name != "GSSAPI") {
            return None;
        }
        let millis = config.get(INTERVAL).and_then(|millis| millis.parse().ok());
        let interval = millis.map_or(DEFAULT_INTERVAL, Duration::from_millis);
        let has_command = config.get(COMMAND).is_some();
        let keytab = config.get("sasl.kerberos.keytab");
        let kerberos = Self {
            config_key: config_key.to_owned(),
            is_by_default: mechanism.is_none(),
            principal: config.get("sasl.kerberos.principal").unwrap_or(DEFAULT_PRINCIPAL).into(),
            keytab: keytab.filter(|_| !has_command && !interval.is_zero()).map(String::from),
            interval,
        };
        if !has_command {
            config.set(INTERVAL, "0");
        }
        Some(kerberos)
    }

    /// Each client would show whichever ticket was got last.
    pub fn check_shares_cache_with(&self, other: &Self) -> Result<(), String> {
        if self.principal == other.principal {
            return Ok(());
        }
        Err(format!(
            "sasl.kerberos.principal is `{}` for reading and `{}` for writing, but a process has one ticket cache; use one principal, or another sasl.mechanism for one side",
            self.principal, other.principal
        ))
    }

    /// Blocks until there is a ticket, and from then on keeps it fresh in the background.
    pub fn start(&self) -> Result<(), Failure> {
        if !cfg!(feature = "kerberos") {
            let fix = if self.is_by_default {
                "sasl.mechanism is not set, which means Kerberos, and this build of inlay has none; set it to PLAIN, SCRAM-SHA-256, SCRAM-SHA-512 or OAUTHBEARER, or build with `--features kerberos`"
            } else {
                "sasl.mechanism is GSSAPI, and this build of inlay has no Kerberos; use the image, or build with `--features kerberos`"
            };
            return Err(Failure::needs_fix(&self.config_key, fix));
        }
        let mut is_renewing = IS_RENEWING.lock();
        if let Some(keytab) = self.keytab.clone().filter(|_| !*is_renewing) {
            self.kinit(&keytab)?;
            let kerberos = self.clone();
            thread::spawn(move || kerberos.keep_fresh(&keytab));
            *is_renewing = true;
        }
        Ok(())
    }

    fn keep_fresh(&self, keytab: &str) {
        loop {
            thread::sleep(self.interval);
            while let Err(failure) = self.kinit(keytab) {
                tracing::warn!(reason = %failure, "the Kerberos ticket could not be renewed");
                // A key that is tried too often gets its account locked.
                let is_transient = matches!(failure, Failure::Transient(_));
                let longest = if is_transient { RETRY_DELAY } else { DEFAULT_INTERVAL };
                thread::sleep(self.interval.min(longest));
            }
        }
    }

    fn kinit(&self, keytab: &str) -> Result<(), Failure> {
        let needs_fix = |message: String| Failure::needs_fix(&self.config_key, message);
        let mut kinit = Command::new("kinit");
        // Its messages are told apart by their English words.
        kinit.args(["-k", "-t", keytab, "--", &self.principal]).env("LC_ALL", "C");
        let output = kinit.stdin(Stdio::null()).output().map_err(|error| {
            needs_fix(format!("cannot run kinit: {error}; install krb5-user, or krb5-workstation"))
        })?;
        if output.status.success() {
            return Ok(());
        }
        let said = String::from_utf8_lossy(&output.stderr);
        let reason = said.lines().last().map_or(output.status.to_string(), String::from);
        if KDC_IS_AWAY.iter().any(|sign| reason.contains(sign)) {
            return Err(Failure::Transient(format!(
                "there is no Kerberos ticket ({reason}); is the KDC up, and named in krb5.conf?"
            )));
        }
        let fix = if reason.contains("Clock skew") {
            "set this host's clock"
        } else if reason.contains("store credentials") || reason.contains("storing credentials") {
            "name a file that this user may write in the variable KRB5CCNAME"
        } else {
            "check sasl.kerberos.keytab, sasl.kerberos.principal, and the realm in krb5.conf"
        };
        Err(needs_fix(format!("there is no Kerberos ticket ({reason}); {fix}")))
    }
}

/// A line of librdkafka's log, less the user's own command, which may hold a password.
pub fn without_command<'m>(facility: &str, message: &'m str) -> &'m str {
    match facility {
        // Each such line has the command after its first colon.
        "SASLREFRESH" => message.split_once(": ").map_or(message, |(start, _)| start),
        "CONF" if message.contains(COMMAND) => COMMAND,
        _ => message,
    }
}

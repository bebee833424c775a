//! Holds the credentials for one `aws` setting, and renews them before they expire.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant, SystemTime};

use aws_credential_types::Credentials;
use parking_lot::Mutex;

use super::chain;
use crate::config::Aws;
use crate::failure::Failure;
use crate::telemetry::Throttle;

/// The least time between two loads, however many requests wait or are refused.
const PAUSE: Duration = Duration::from_secs(1);
/// Credentials that name no expiry may still be replaced, in a file for example.
const REREAD_AFTER: Duration = Duration::from_secs(300);

pub struct AwsKeyring {
    /// The key of the setting, such as `kafka.aws`.
    pub key: String,
    pub settings: Aws,
    held: Mutex<Option<Held>>,
    /// Locked during a load, so that there is one at a time.
    last_load: tokio::sync::Mutex<Option<Load>>,
    is_renewing: AtomicBool,
    throttle: Throttle,
}

#[derive(Clone)]
struct Held {
    credentials: Credentials,
    renew_at: SystemTime,
}

struct Load {
    ended: Instant,
    result: Result<Credentials, Failure>,
}

impl Held {
    /// Half of their life is left for the renewal, so that a short outage of STS does no harm.
    fn new(credentials: Credentials) -> Self {
        let now = SystemTime::now();
        let half_life = |expiry: SystemTime| expiry.duration_since(now).unwrap_or_default() / 2;
        Self { renew_at: now + credentials.expiry().map_or(REREAD_AFTER, half_life), credentials }
    }

    fn is_due(&self) -> bool {
        self.renew_at <= SystemTime::now()
    }

    fn has_expired(&self) -> bool {
        self.credentials.expiry().is_some_and(|expiry| expiry <= SystemTime::now())
    }
}

impl AwsKeyring {
    /// Asks nobody until credentials are needed.
    pub fn new(key: String, settings: Aws) -> Self {
        Self {
            key,
            settings,
            held: Mutex::default(),
            last_load: tokio::sync::Mutex::default(),
            is_renewing: false.into(),
            throttle: Throttle::default(),
        }
    }

    /// Waits only if there are none that are valid. A renewal that is due runs in the background.
    pub async fn current(self: &Arc<Self>) -> Result<Credentials, Failure> {
        let Some(held) = self.valid() else { return self.reload().await };
        if held.is_due() && !self.is_renewing.swap(true, Ordering::Relaxed) {
            let keyring = self.clone();
            tokio::spawn(async move {
                // The next request that finds no valid credentials reports the failure.
                _ = keyring.renewed().await;
                tokio::time::sleep(PAUSE).await;
                keyring.is_renewing.store(false, Ordering::Relaxed);
            });
        }
        Ok(held.credentials)
    }

    /// Waits for a renewal that is due. If that fails, the old credentials serve while they last.
    pub async fn renewed(&self) -> Result<Credentials, Failure> {
        if let Some(held) = self.valid().filter(|held| !held.is_due()) {
            return Ok(held.credentials);
        }
        self.reload().await.or_else(|failure| {
            let reason = failure.to_string();
            let held = self.valid().ok_or(failure)?;
            if self.throttle.allows(&reason) {
                tracing::warn!(reason, "the AWS credentials could not be renewed yet");
            }
            Ok(held.credentials)
        })
    }

    /// Asks their source again, whether they are due or not.
    pub async fn reload(&self) -> Result<Credentials, Failure> {
        let mut last_load = self.last_load.lock().await;
        if let Some(load) = last_load.as_ref().filter(|load| load.ended.elapsed() < PAUSE) {
            return load.result.clone();
        }
        let result = chain::load(&self.key, &self.settings).await;
        if let Ok(credentials) = &result {
            *self.held.lock() = Some(Held::new(credentials.clone()));
        }
        *last_load = Some(Load { ended: Instant::now(), result: result.clone() });
        result
    }

    fn valid(&self) -> Option<Held> {
        self.held.lock().clone().filter(|held| !held.has_expired())
    }
}

//! Keeps a token for OAUTHBEARER fresh, and hands it to the clients.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use futures_util::future::BoxFuture;
use parking_lot::Mutex;
use rdkafka::client::{Client, ClientContext};
use tokio::runtime::Handle;

use super::workarounds;
use crate::failure::Failure;

const RETRY_DELAY: Duration = Duration::from_secs(2);
/// A token is renewed after this share of its life.
const RENEW_AFTER: f64 = 0.8;

/// Has no `Debug`: its value is a secret.
pub struct Token {
    pub value: String,
    pub principal: String,
    pub expires: SystemTime,
    /// Names and values in turn.
    pub extensions: Vec<String>,
}

pub trait TokenSource: Send + Sync {
    fn fetch(&self) -> BoxFuture<'_, Result<Token, Failure>>;
}

pub struct TokenKeeper {
    source: Box<dyn TokenSource>,
    token: Mutex<Option<Arc<Token>>>,
    is_renewing: AtomicBool,
}

impl TokenKeeper {
    pub fn new(source: impl TokenSource + 'static) -> Arc<Self> {
        let source = Box::new(source);
        Arc::new(Self { source, token: Mutex::default(), is_renewing: false.into() })
    }

    /// Blocks until there is a token, and from then on keeps it fresh in the background.
    pub fn start(self: &Arc<Self>, runtime: &Handle) -> Result<(), Failure> {
        if self.token.lock().as_ref().is_none_or(|token| token.expires <= SystemTime::now()) {
            let token = runtime.block_on(self.source.fetch())?;
            *self.token.lock() = Some(token.into());
        }
        if !self.is_renewing.swap(true, Ordering::Relaxed) {
            runtime.spawn(self.clone().keep_fresh());
        }
        Ok(())
    }

    async fn keep_fresh(self: Arc<Self>) {
        loop {
            let expires = self.token.lock().as_ref().map_or(UNIX_EPOCH, |token| token.expires);
            let life_left = expires.duration_since(SystemTime::now()).unwrap_or_default();
            tokio::time::sleep(life_left.mul_f64(RENEW_AFTER).max(RETRY_DELAY)).await;
            match self.source.fetch().await {
                Ok(token) => *self.token.lock() = Some(token.into()),
                Err(failure) => {
                    tracing::warn!(reason = %failure, "the Kafka token could not be renewed")
                }
            }
        }
    }
}

/// Keeps one client supplied with the latest token, if it needs any.
pub struct TokenFeed {
    keeper: Option<Arc<TokenKeeper>>,
    given: Option<Arc<Token>>,
}

impl TokenFeed {
    pub fn new(keeper: Option<Arc<TokenKeeper>>) -> Self {
        Self { keeper, given: None }
    }

    /// Never blocks.
    pub fn supply<C: ClientContext>(&mut self, client: &Client<C>) {
        let Some(keeper) = &self.keeper else { return };
        let Some(token) = keeper.token.lock().clone() else { return };
        if self.given.replace(token.clone()).is_some_and(|given| Arc::ptr_eq(&given, &token)) {
            return;
        }
        let Token { value, principal, expires, extensions } = &*token;
        let millis = expires.duration_since(UNIX_EPOCH).unwrap_or_default().as_millis();
        let millis = millis.min(i64::MAX as u128 / 1000) as i64;
        if let Err(reason) = workarounds::set_token(client, value, principal, millis, extensions) {
            tracing::warn!(reason, "the Kafka client refuses its token");
        }
    }
}

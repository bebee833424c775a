//! The real search server behind AWS's check of signatures, as a domain or as a collection.

use std::sync::Arc;

use parking_lot::Mutex;
use serde_json::json;

use super::account::{Account, Keys, REGION, State};
use crate::support::http::{Reply, Request};
use crate::support::inlay::Inlay;
use crate::support::proxy::Proxy;

#[derive(Clone)]
pub struct Domain {
    /// `es` or `aoss`.
    service: &'static str,
    account: Arc<State>,
    /// For each request, who signed it or why it was refused.
    verdicts: Arc<Mutex<Vec<Result<String, String>>>>,
}

impl Domain {
    pub fn behind(proxy: &Proxy, account: &Account, service: &'static str) -> Self {
        let domain = Self { service, account: account.state(), verdicts: Arc::default() };
        let guard = domain.clone();
        proxy.intercept(move |request, reply| guard.answer(request, reply));
        domain
    }

    pub fn aim(&self, inlay: Inlay) -> Inlay {
        inlay.set("elasticsearch/aws", json!({"region": REGION, "service": self.service}))
    }

    pub fn verdicts(&self) -> Vec<Result<String, String>> {
        self.verdicts.lock().clone()
    }

    /// `reply` if the request may pass.
    pub fn answer(&self, request: &Request, reply: Reply) -> Reply {
        let verdict = self.signer_of(request).map(|keys| keys.principal);
        self.verdicts.lock().push(verdict.clone());
        let body = match verdict {
            Ok(_) => return reply,
            Err(message) if self.service == "es" => json!({"message": message}),
            Err(_) => {
                json!({"status": 403, "error": {"reason": "403 Forbidden", "type": "Forbidden"}})
            }
        };
        Reply::json(403, body).with_header("date", &httpdate::fmt_http_date(self.account.now()))
    }

    fn signer_of(&self, request: &Request) -> Result<Keys, String> {
        let keys = self.account.signer_of(request, self.service)?;
        // botocore signs this header as it finds it.
        let digest = openssl::sha::sha256(request.body.as_bytes());
        let digest = digest.map(|byte| format!("{byte:02x}")).concat();
        if request.header("x-amz-content-sha256") != Some(&digest) {
            return Err("The body does not have the hash that was signed".to_owned());
        }
        if request.header("x-amz-security-token") != keys.token.as_deref() {
            return Err("The security token included in the request is invalid.".to_owned());
        }
        if self.account.faults().lacks_permission {
            return Err(format!(
                "User: {} is not authorized to perform: es:ESHttpGet",
                keys.principal
            ));
        }
        Ok(keys)
    }
}

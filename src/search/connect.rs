//! Carries one HTTP request to the cluster, and its reply back.

use std::sync::Arc;

use elasticsearch::http::transport::CloudId;
use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use serde::Deserialize;
use url::Url;

use super::failure::{SearchFailure, SearchResult, unexpected_reply};
use crate::budget::Budget;
use crate::config::{Elasticsearch, Limits, Problems};
use crate::failure::Failure;
use crate::http::{
    self, Balancing, HttpClient, Reply, Request, RequestSigner, SendError, SendErrorKind,
};

const AWS_KEY: &str = "elasticsearch.aws";

/// The seam under all that asks the cluster: tests put a failing one here.
pub trait Transport: Send + Sync {
    fn send<'a>(&'a self, request: &'a Request) -> BoxFuture<'a, SearchResult<Reply>>;
}

pub struct Cluster(HttpClient);

impl Cluster {
    /// Reads the settings and the files that they name, without connecting.
    pub fn new(
        config: &Elasticsearch,
        needs_url: bool,
        limits: Limits,
        budget: &Arc<Budget>,
        problems: &mut Problems,
    ) -> Option<Self> {
        let urls = node_urls(config, needs_url, problems);
        if let Some(aws) = &config.aws {
            aws.validate(AWS_KEY, &Vec::from_iter(urls.iter().filter_map(Url::host_str)), problems);
        }
        let mut client =
            HttpClient::configured(&config.access(), urls, Balancing::RoundRobin, problems)?;
        if let Some(aws) = &config.aws {
            let signer = RequestSigner::new(AWS_KEY.to_owned(), aws);
            client = problems.note(AWS_KEY, client.with_signer(signer))?;
        }
        Some(Self(client.with_budget(budget.clone(), limits.memory_per_record() / 3)))
    }
}

impl Transport for Cluster {
    fn send<'a>(&'a self, request: &'a Request) -> BoxFuture<'a, SearchResult<Reply>> {
        let reply = self.0.fail_over(move |node| self.0.send(node, request), fault_of_node);
        reply.map(|reply| reply.map_err(SearchFailure::from)).boxed()
    }
}

/// `None` if any other node would answer the same.
fn fault_of_node(result: &Result<Reply, SendError>) -> Option<String> {
    match result {
        Ok(reply) => reply.status.is_server_error().then(|| unexpected_reply(reply)),
        Err(error) => match error.kind {
            SendErrorKind::ReplyTooLarge(_) | SendErrorKind::Unauthorized(_) => None,
            _ => Some(Failure::from(error).to_string()),
        },
    }
}

pub fn parse_reply<'a, T: Deserialize<'a>>(reply: &'a Reply) -> SearchResult<T> {
    serde_json::from_slice(&reply.body).map_err(|error| {
        // The server passes a stored document on as it is, comments and all.
        let is_in_document = error.is_syntax()
            && reply.body.starts_with(b"{")
            && reply.body.windows(10).any(|bytes| bytes == br#""_source":"#);
        if is_in_document {
            return SearchFailure::UnreadableDocument;
        }
        // serde's own message could quote a document.
        SearchFailure::malformed(format!("{:?} error at byte {}", error.classify(), error.column()))
    })
}

fn node_urls(config: &Elasticsearch, needs_url: bool, problems: &mut Problems) -> Vec<Url> {
    let written: Vec<_> = config.url.split_at_commas().collect();
    match (&config.cloud_id, written.is_empty()) {
        (None, true) if needs_url => problems.add(
            "elasticsearch.url",
            "is required, or elasticsearch.cloud_id; add one, as in `url: http://localhost:9200`",
        ),
        (Some(_), false) => problems
            .add("elasticsearch.cloud_id", "is set beside elasticsearch.url; keep one of them"),
        (Some(id), true) => {
            // Neither the value nor the crate's error is quoted, since it may be a misplaced API key.
            let url = url_in_cloud_id(id.trim())
                .ok_or("is not a cloud id; copy it whole from the deployment's page");
            return Vec::from_iter(problems.note("elasticsearch.cloud_id", url));
        }
        (None, _) => {}
    }
    let urls = http::parse_urls(&written, "http://localhost:9200");
    problems.note("elasticsearch.url", urls).unwrap_or_default()
}

fn url_in_cloud_id(id: &str) -> Option<Url> {
    // The deployment's name is only a label, and the crate refuses one that is empty or has a colon.
    let (_, address) = id.rsplit_once(':')?;
    Some(CloudId::parse(&format!("deployment:{address}")).ok()?.url)
}

#[cfg(test)]
mod tests {
    use base64::prelude::{BASE64_STANDARD, Engine};

    use super::*;

    #[test]
    fn a_cloud_id_is_read_whatever_its_deployment_is_called() {
        let address = BASE64_STANDARD.encode("example.org:9243$search$kibana");
        for name in ["shop", "", "shop: europe"] {
            let url = url_in_cloud_id(&format!("{name}:{address}")).unwrap();
            assert_eq!(url.as_str(), "https://search.example.org:9243/");
        }
        for broken in ["", ":", "shop:é", "shop:/w==", &address] {
            assert_eq!(url_in_cloud_id(broken), None, "{broken}");
        }
    }
}

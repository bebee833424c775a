//! The URLs of the cluster's nodes.

use base64::prelude::{BASE64_STANDARD, Engine};
use url::Url;

use crate::config::{Elasticsearch, Problems};
use crate::http;

/// Each ends in a slash.
pub fn urls(config: &Elasticsearch, needs_url: bool, problems: &mut Problems) -> Vec<Url> {
    let written: Vec<_> = config.url.split_at_commas().collect();
    match (&config.cloud_id, written.is_empty()) {
        (None, true) if !needs_url => {}
        (None, true) => problems.add(
            "elasticsearch.url",
            "is required, or elasticsearch.cloud_id; add one, as in `url: http://localhost:9200`",
        ),
        (Some(_), false) => problems
            .add("elasticsearch.cloud_id", "is set beside elasticsearch.url; keep one of them"),
        (Some(id), true) => {
            // The value is not quoted, since it may be an API key in the wrong place.
            let url = url_in_cloud_id(id.trim())
                .ok_or("is not a cloud id; copy it whole from the deployment's page");
            return Vec::from_iter(problems.note("elasticsearch.cloud_id", url));
        }
        (None, false) => {}
    }
    problems
        .note("elasticsearch.url", http::settings::urls(&written, "http://localhost:9200"))
        .unwrap_or_default()
}

/// A cloud id is a name, a colon, and `domain$cluster$kibana` in Base64.
fn url_in_cloud_id(id: &str) -> Option<Url> {
    let (_, encoded) = id.rsplit_once(':')?;
    let decoded = String::from_utf8(BASE64_STANDARD.decode(encoded).ok()?).ok()?;
    let mut parts = decoded.split('$').map(str::trim).filter(|part| !part.is_empty());
    let (domain, cluster) = (parts.next()?, parts.next()?);
    Url::parse(&format!("https://{cluster}.{domain}/")).ok()
}

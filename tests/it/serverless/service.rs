//! Plays what the two serverless services are known to do, before a real server. Any request that
//! a service is not known to take is refused.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::json;

use crate::fixture::parse;
use crate::support::http::{Reply, Request};
use crate::support::search::Search;

/// The paths that both offer, with `*` for an index expression or a list of settings.
const COMMON_APIS: [&str; 4] =
    ["GET /*/_mapping", "GET /*/_settings/*", "POST /_msearch", "POST /*/_search"];
const AMAZON_APIS: [&str; 3] =
    ["POST /*/_search/point_in_time", "POST /_search", "DELETE /_search/point_in_time"];
const ELASTIC_APIS: [&str; 2] = ["POST /_search/scroll", "DELETE /_search/scroll"];
/// How the settings begin that Elastic shows, of those that inlay asks for.
const ELASTIC_SETTINGS: [&str; 3] = ["index.mode", "index.mapping.", "index.analysis."];

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Service {
    Amazon,
    Elastic,
}

impl Service {
    pub const BOTH: [Self; 2] = [Self::Amazon, Self::Elastic];

    pub fn server(self) -> Search {
        match self {
            Self::Amazon => Search::opensearch(),
            Self::Elastic => Search::from_env(),
        }
    }

    /// What the service would answer, given the real server's reply.
    pub fn answer(self, request: &Request, reply: Reply) -> Reply {
        match self {
            Self::Amazon => as_amazon(request, reply),
            Self::Elastic => as_elastic(request, reply),
        }
    }
}

fn as_amazon(request: &Request, mut reply: Reply) -> Reply {
    static SHARDS: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r#""_shards":\{"total":\d+,"successful":\d+,"skipped":\d+"#).unwrap()
    });
    static VERSION: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r#""(_seq_no|_primary_term)":\d+"#).unwrap());
    // It takes the first search of a scroll, and knows no path for the next.
    if !is_among(request, &AMAZON_APIS) {
        return Reply::json(404, "");
    }
    if has_preference(request) {
        return error(400, "illegal_argument_exception", "[preference] is not supported");
    }
    let no_shards = r#""_shards":{"total":0,"successful":0,"skipped":0"#;
    reply.body =
        VERSION.replace_all(&SHARDS.replace_all(&reply.body, no_shards), r#""$1":0"#).into();
    reply
}

fn as_elastic(request: &Request, reply: Reply) -> Reply {
    if !is_among(request, &ELASTIC_APIS) {
        return error(410, "api_not_available_exception", "not available in serverless mode");
    }
    if request.path.contains("local=") || has_preference(request) {
        return error(400, "status_exception", "a parameter is not permitted in serverless mode");
    }
    if !request.path.contains("/_settings/") || reply.status != 200 {
        return reply;
    }
    let is_public = |name: &String| ELASTIC_SETTINGS.iter().any(|start| name.starts_with(start));
    let mut indices = parse(&reply.body);
    indices.as_object_mut().unwrap().retain(|_, index| {
        for settings in index.as_object_mut().unwrap().values_mut() {
            settings.as_object_mut().unwrap().retain(|name, _| is_public(name));
        }
        request.path.contains("include_defaults=true") || index["settings"] != json!({})
    });
    Reply::json(200, indices)
}

fn is_among(request: &Request, own_apis: &[&str]) -> bool {
    let path = request.path.split('?').next().unwrap();
    let is_name = |segment: &str| {
        !segment.starts_with('_') && !["", "scroll", "point_in_time"].contains(&segment)
    };
    let segments = path.split('/').map(|segment| if is_name(segment) { "*" } else { segment });
    let api = format!("{} {}", request.method, Vec::from_iter(segments).join("/"));
    COMMON_APIS.iter().chain(own_apis).any(|offered| *offered == api)
}

fn has_preference(request: &Request) -> bool {
    request.path.contains("preference=")
        || request.items().iter().any(|item| item.header.contains("preference"))
}

fn error(status: u16, kind: &str, reason: &str) -> Reply {
    let cause = json!({"type": kind, "reason": reason});
    let error = json!({"root_cause": [cause], "type": kind, "reason": reason});
    Reply::json(status, json!({"error": error, "status": status}))
}

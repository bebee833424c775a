//! The ways in which a cluster, or something in front of it, spoils a multi-search reply.

use serde_json::{Value, json};

use super::http::Reply;

/// Each takes the item's hits away, so a client that overlooks the fault sees a miss.
#[derive(Clone, Copy, Debug)]
pub enum Fault {
    TooManyRequests,
    BadRequest,
    ServerError,
    Cancelled,
    MissingShard,
    TimedOut,
    /// The item is left out, so those after it shift.
    ShortReply,
    /// The connection closes in the middle of the body.
    CutOff,
    /// Half of the JSON, in a complete HTTP reply.
    Truncated,
    /// An HTML page with this status.
    Html(u16),
}

impl Fault {
    /// Spoils the answer to the item at `position`, or the whole reply.
    pub fn apply(self, mut reply: Reply, position: usize) -> Reply {
        let half = reply.body.floor_char_boundary(reply.body.len() / 2);
        let edit =
            |change: &dyn Fn(&mut Value)| edit_items(&reply, |items| change(&mut items[position]));
        match self {
            Self::TooManyRequests => {
                edit(&|item| *item = error(429, "es_rejected_execution_exception"))
            }
            Self::BadRequest => edit(&|item| *item = error(400, "illegal_argument_exception")),
            Self::ServerError => edit(&|item| *item = error(500, "null_pointer_exception")),
            Self::Cancelled => edit(&|item| *item = error(400, "task_cancelled_exception")),
            Self::MissingShard => edit(&|item| {
                item["hits"]["hits"] = json!([]);
                // A shard with no live copy is not counted as failed.
                item["_shards"] = json!({"total": 2, "successful": 1, "skipped": 0, "failed": 0});
            }),
            Self::TimedOut => edit(&|item| {
                item["hits"]["hits"] = json!([]);
                item["timed_out"] = json!(true);
            }),
            Self::ShortReply => edit_items(&reply, |items| _ = items.remove(position)),
            Self::CutOff => Reply { cut_at: Some(half), ..reply },
            Self::Truncated => {
                reply.body.truncate(half);
                reply
            }
            Self::Html(status) => Reply::html(status),
        }
    }
}

/// This respells decimals, so documents behind a faulty proxy should have none.
fn edit_items(reply: &Reply, edit: impl FnOnce(&mut Vec<Value>)) -> Reply {
    let mut body: Value = serde_json::from_str(&reply.body).unwrap();
    edit(body["responses"].as_array_mut().expect("not a multi-search reply"));
    Reply::json(reply.status, body)
}

fn error(status: u16, kind: &str) -> Value {
    let cause = json!({"type": kind, "reason": "injected by the proxy"});
    json!({"error": {"root_cause": [cause], "type": kind, "reason": cause["reason"]}, "status": status})
}

//! The index privileges that the manual lists, on an Elasticsearch node that enforces them.

use serde_json::{Value, json};

use crate::fixture::{Things, k_mapped_as, key, plain};
use crate::outcome::{assert_enriches, assert_refused};
use crate::support::proxy::Proxy;
use crate::support::search::Search;
use crate::support::server::Server;

const PASSWORD: &str = "password";
/// Each user has the role of the same name.
const USERS: [&str; 5] = ["superuser", "least", "alias_only", "without_read", "without_metadata"];

fn role(privileges: &[&str]) -> Value {
    json!({"indices": [{"names": ["*-things"], "privileges": privileges}]})
}

fn secured_node() -> Server {
    let roles = json!({
        "least": role(&["read", "view_index_metadata"]),
        "alias_only": {"indices": [{"names": ["*-view"], "privileges": ["read", "view_index_metadata"]}]},
        "without_read": role(&["view_index_metadata"]),
        "without_metadata": role(&["read"]),
    });
    let mut node = Server::secured_elasticsearch(&[
        ("users", &USERS.map(|user| format!("{user}:{PASSWORD}\n")).concat()),
        ("users_roles", &USERS.map(|user| format!("{user}:{user}\n")).concat()),
        ("roles.yml", &serde_yaml_ng::to_string(&roles).unwrap()),
    ]);
    node.wait_until_ready();
    node
}

/// One test, because the node takes long to start.
#[test]
fn read_and_view_index_metadata_are_enough_and_each_is_needed() {
    let node = secured_node();
    let search = Search::new(&format!("http://superuser:{PASSWORD}@{}", node.address()));
    search.create("things", k_mapped_as(json!({"type": "keyword"})));
    search.bulk("things", [json!({"k": key(0), "v": 0})]);
    search.filter_alias("view", "things", json!({"term": {"v": 0}}));
    let things = Things { proxy: Proxy::new(&search.url), search };
    let direct = || things.inlay().set("elasticsearch/url", format!("http://{}", node.address()));

    for preload in [Value::Null, json!({"refresh": "1h"}), json!({"follow": "1s"})] {
        let as_user = |user| {
            direct()
                .set("elasticsearch/username", user)
                .set("elasticsearch/password", PASSWORD)
                .set("lookups/0/preload", preload.clone())
        };
        assert_enriches(&as_user("least"));
        assert_enriches(&as_user("alias_only").set("lookups/0/index", things.search.name("view")));
        let refusal = |user| as_user(user).enrich(plain(0));
        assert_refused(refusal("nobody"), "elasticsearch.password", "credentials were refused");
        assert_refused(refusal("without_metadata"), "lookups[0].index", "`view_index_metadata`");
        assert_refused(refusal("without_read"), "elasticsearch", "`read` privilege");
    }
}

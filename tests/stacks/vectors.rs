//! Nearest vectors in OpenSearch's form, on a node with its k-NN plug-in.

use serde_json::{Value, json};

use crate::fixture::{lines, parse};
use crate::support::inlay::Inlay;
use crate::support::search::Search;
use crate::support::server::Server;

#[test]
fn the_nearest_vectors_are_found_and_one_of_the_wrong_length_is_named() {
    let mut server =
        Server::opensearch(&[("OPENSEARCH_KNN_VERSION", "2.19.1.0"), ("OPENSEARCH_VERSION", "")]);
    server.wait_until_ready();
    let search = Search::new(&format!("http://{}", server.address()));
    // The other engines need native libraries.
    let method = json!({"name": "hnsw", "engine": "lucene", "space_type": "l2"});
    let vector = json!({"type": "knn_vector", "dimension": 2, "method": method});
    search.create(
        "products",
        json!({"settings": {"index.knn": true}, "mappings": {"properties": {"v": vector}}}),
    );
    let product = |v: [f64; 2], live| json!({"v": v, "live": live});
    search.put(
        "products",
        [
            ("gone", product([1.0, 0.0], false)),
            ("near", product([2.0, 0.0], true)),
            ("far", product([0.0, 9.0], true)),
        ],
    );

    let value = json!({"$path": "/v"});
    let parameters = json!({"field": "v", "query_value": value, "space_type": "l2"});
    let script = json!({"lang": "knn", "source": "knn_score", "params": parameters});
    for query in [
        json!({"knn": {"v": {"vector": value, "k": 1}}}),
        json!({"script_score": {"query": {"match_all": {}}, "script": script}}),
    ] {
        let vectors = ["[1,0]", "[0,9.0]", "[50,50]", "[1,0,0]", r#"{"k":9}"#];
        let records = lines(vectors.map(|v| format!(r#"{{"v":{v}}}"#)));
        let inlay = Inlay::new(json!({
            "elasticsearch": {"url": search.url},
            "lookups": [{
                "name": "product",
                "index": search.name("products"),
                "query": query,
                "filter": {"term": {"live": true}},
                "min_score": 0.1,
                "copy": ["_id => /id", "_score => /score"],
            }],
        }))
        .file("records", &records);
        inlay.execute(&["enrich", "--rejects", "rejects"], &records).exits(3).prints(&lines([
            r#"{"v":[1,0],"id":"near","score":0.5}"#,
            r#"{"v":[0,9.0],"id":"far","score":1.0}"#,
            r#"{"v":[50,50]}"#,
        ]));
        let kinds: Vec<Value> =
            inlay.lines_of("rejects").iter().map(|line| parse(line)["kind"].take()).collect();
        assert_eq!(kinds, ["bad_key"; 2]);

        let checked = inlay.execute(&["check", "--sample", "10", "--file", "records"], "");
        let report = checked.stdout.clone() + &checked.stderr;
        assert!(report.contains("has a length of 3, and those of field `v` have 2"), "{report}");
    }
}

//! A real kube-apiserver and its etcd on loopback, with no nodes.

use std::fs;

use openssl::rsa::Rsa;
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::helm::NAMESPACE;
use crate::support::process::{Finished, Process};
use crate::support::server::free_port;
use crate::tool;

const TOKEN: &str = "test-token";

pub struct ApiServer {
    port: u16,
    server: Process,
    _etcd: Process,
    directory: TempDir,
}

impl ApiServer {
    /// With a namespace that demands the `restricted` Pod Security level.
    pub fn start() -> Self {
        let directory = TempDir::new().unwrap();
        let key = Rsa::generate(2048).unwrap().private_key_to_pem().unwrap();
        fs::write(directory.path().join("key"), key).unwrap();
        fs::write(directory.path().join("tokens"), format!("{TOKEN},admin,1,system:masters"))
            .unwrap();

        let [clients, peers] = [(); 2].map(|()| format!("http://127.0.0.1:{}", free_port()));
        let etcd = [
            &*format!("--listen-client-urls={clients}"),
            &format!("--advertise-client-urls={clients}"),
            &format!("--listen-peer-urls={peers}"),
        ];
        let (port, files) = (free_port(), directory.path().display());
        let server = [
            &*format!("--etcd-servers={clients}"),
            &format!("--secure-port={port}"),
            &format!("--cert-dir={files}"),
            &format!("--token-auth-file={files}/tokens"),
            &format!("--service-account-key-file={files}/key"),
            &format!("--service-account-signing-key-file={files}/key"),
            "--service-account-issuer=test",
            "--service-cluster-ip-range=10.0.0.0/24",
            "--bind-address=127.0.0.1",
            "--advertise-address=127.0.0.1",
            "--endpoint-reconciler-type=none",
            // No controller runs that would make the accounts.
            "--disable-admission-plugins=ServiceAccount",
        ];
        let (_etcd, server) = (tool::spawn("etcd", &etcd), tool::spawn("kube-apiserver", &server));
        let api = Self { port, server, _etcd, directory };
        let is_ready = || api.kubectl(&["get", "--raw=/readyz"], "").code == Some(0);
        api.server.wait_until("the API server", is_ready);

        let labels = json!({
            "pod-security.kubernetes.io/enforce": "restricted",
            "pod-security.kubernetes.io/warn": "restricted",
        });
        let metadata = json!({"name": NAMESPACE, "labels": labels});
        api.create(&json!({"apiVersion": "v1", "kind": "Namespace", "metadata": metadata}));
        api
    }

    /// Makes an operator's kind known, with a schema that takes any fields.
    pub fn define(&self, group: &str, version: &str, kind: &str) {
        let plural = kind.to_lowercase() + "s";
        let anything = json!({"type": "object", "x-kubernetes-preserve-unknown-fields": true});
        let schema = json!({"openAPIV3Schema": anything});
        self.create(&json!({
            "apiVersion": "apiextensions.k8s.io/v1",
            "kind": "CustomResourceDefinition",
            "metadata": {"name": format!("{plural}.{group}")},
            "spec": {
                "group": group,
                "scope": "Namespaced",
                "names": {"kind": kind, "plural": plural},
                "versions": [{"name": version, "served": true, "storage": true, "schema": schema}],
            },
        }));
        let is_served = || self.kubectl(&["get", &plural], "").code == Some(0);
        self.server.wait_until("a new kind", is_served);
    }

    /// Fails on a warning or an unknown field too, and stores nothing.
    pub fn admit(&self, manifests: &str) -> Finished {
        let strictly = ["--dry-run=server", "--validate=strict", "--warnings-as-errors"];
        self.kubectl(&[&["create", "--filename=-"][..], &strictly].concat(), manifests)
    }

    fn create(&self, object: &Value) {
        self.kubectl(&["create", "--filename=-"], &object.to_string()).exits(0);
    }

    fn kubectl(&self, arguments: &[&str], stdin: &str) -> Finished {
        let files = self.directory.path().display();
        let connection = [
            &*format!("--server=https://127.0.0.1:{}", self.port),
            &format!("--certificate-authority={files}/apiserver.crt"),
            &format!("--token={TOKEN}"),
            &format!("--namespace={NAMESPACE}"),
            "--cache-dir=cache",
        ];
        tool::run("kubectl", &[&connection, arguments].concat(), stdin)
    }
}

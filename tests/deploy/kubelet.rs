//! Starts the real binary as a rendered pod says to, with its volumes moved under a directory.

use std::fs;
use std::path::PathBuf;
use std::process::Command;
use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::Value;
use tempfile::TempDir;

use crate::helm::{Release, items, text};
use crate::support::http;
use crate::support::inlay::WITHOUT_AWS;
use crate::support::process::Process;

pub struct Pod {
    pub worker: Process,
    container: Value,
}

impl Pod {
    /// `secrets` maps the name of each Secret to its data.
    pub fn start(release: &Release, name: &str, secrets: &Value) -> Self {
        Self::from_spec(release, &release.pod()["spec"], name, secrets)
    }

    pub fn from_spec(release: &Release, spec: &Value, name: &str, secrets: &Value) -> Self {
        let root = TempDir::new().unwrap();
        let container = &spec["containers"][0];
        let mounts: Vec<_> = items(&container["volumeMounts"]).collect();
        let rooted = |text: &str| format!("{}{text}", root.path().display());
        let relocate = |original: &str| {
            mounts
                .iter()
                .map(|mount| text(&mount["mountPath"]))
                .fold(original.to_owned(), |relocated, path| relocated.replace(path, &rooted(path)))
        };

        for mount in &mounts {
            let volume = items(&spec["volumes"]).find(|volume| volume["name"] == mount["name"]);
            let volume = volume.unwrap();
            let directory = PathBuf::from(rooted(text(&mount["mountPath"])));
            if volume["emptyDir"].is_object() {
                fs::create_dir_all(directory).unwrap();
                continue;
            }
            let is_mounted = |object: &&Value| {
                object["kind"] == "ConfigMap"
                    && object["metadata"]["name"] == volume["configMap"]["name"]
            };
            let object = release.objects.iter().find(is_mounted);
            let data = match object {
                Some(config_map) => &config_map["data"],
                None => &secrets[text(&volume["secret"]["secretName"])],
            };
            let write = |key: &str, contents: Vec<u8>| {
                let item = items(&volume["configMap"]["items"]).find(|item| item["key"] == key);
                let path = directory.join(item.map_or(key, |item| text(&item["path"])));
                fs::create_dir_all(path.parent().unwrap()).unwrap();
                fs::write(path, contents).unwrap();
            };
            for (key, contents) in data.as_object().unwrap() {
                write(key, relocate(text(contents)).into());
            }
            for (key, encoded) in
                object.and_then(|map| map["binaryData"].as_object()).into_iter().flatten()
            {
                write(key, BASE64_STANDARD.decode(text(encoded)).unwrap());
            }
        }

        let mut command = Command::new(env!("CARGO_BIN_EXE_inlay"));
        command
            .env_clear()
            .envs(WITHOUT_AWS)
            .args(items(&container["args"]).map(text).map(relocate));
        for variable in items(&container["env"]) {
            let from = &variable["valueFrom"];
            let value = match &from["secretKeyRef"] {
                _ if from.is_null() => text(&variable["value"]),
                _ if from["fieldRef"]["fieldPath"] == "metadata.name" => name,
                secret => text(&secrets[text(&secret["name"])][text(&secret["key"])]),
            };
            command.env(text(&variable["name"]), value);
        }
        Self { worker: Process::spawn(&mut command, Arc::new(root)), container: container.clone() }
    }

    /// `probe` is as in `livenessProbe`.
    pub fn passes(&self, probe: &str) -> bool {
        let get = &self.container[probe]["httpGet"];
        let port = items(&self.container["ports"]).find(|port| port["name"] == get["port"]);
        let (port, path) = (&port.unwrap()["containerPort"], text(&get["path"]));
        let reply = http::client().get(format!("http://127.0.0.1:{port}{path}")).send();
        reply.is_ok_and(|reply| reply.status().is_success())
    }
}

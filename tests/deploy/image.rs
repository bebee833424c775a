//! What can be checked of the image and the Compose file without a container engine.

use std::fs;
use std::path::Path;

use serde_json::Value;

use crate::helm::{items, text};
use crate::tool::{self, ROOT};

const DOCKERFILE: &str = include_str!("../../deploy/Dockerfile");

#[test]
fn the_runtime_stage_has_every_library_that_the_binary_links() {
    let in_base = ["ld-linux", "libc.so", "libm.so", "libgcc_s.so", "libz.so"];
    let packages = [
        ("libssl.so.3", "libssl3"),
        ("libcrypto.so.3", "libssl3"),
        ("libsasl2.so.2", "libsasl2-2"),
    ];
    let (_, runtime_stage) = DOCKERFILE.rsplit_once("FROM ").unwrap();

    let readelf = tool::run("readelf", &["--dynamic", env!("CARGO_BIN_EXE_inlay")], "").exits(0);
    let needed = readelf.stdout.lines().filter(|line| line.contains("(NEEDED)"));
    let libraries: Vec<_> = needed.filter_map(|line| line.split(['[', ']']).nth(1)).collect();
    assert!(libraries.contains(&"libc.so.6"));
    for library in libraries {
        let is_installed =
            |(name, package): &(&str, &str)| *name == library && runtime_stage.contains(package);
        let is_there = in_base.iter().any(|name| library.starts_with(name))
            || packages.iter().any(is_installed);
        assert!(is_there, "the image lacks {library}");
    }
}

#[test]
fn the_build_stage_has_the_compiler_that_the_crate_needs() {
    assert!(DOCKERFILE.contains(concat!("FROM rust:", env!("CARGO_PKG_RUST_VERSION"), "-")));
}

#[test]
fn the_compose_file_is_valid_and_the_files_that_it_names_exist() {
    let file = format!("{ROOT}/deploy/compose.yaml");
    let compose = tool::run("docker-compose", &["--file", &file, "config", "--format=json"], "");
    let compose = compose.exits(0);
    assert_eq!(compose.stderr, "");
    let project: Value = serde_json::from_str(&compose.stdout).unwrap();

    let services = project["services"].as_object().unwrap();
    for volume in services.values().flat_map(|service| items(&service["volumes"])) {
        assert!(Path::new(text(&volume["source"])).exists(), "{volume}");
    }
    let build = &services["inlay"]["build"];
    let dockerfile = Path::new(text(&build["context"])).join(text(&build["dockerfile"]));
    assert_eq!(fs::read_to_string(dockerfile).unwrap(), DOCKERFILE);
}

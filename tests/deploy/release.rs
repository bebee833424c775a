//! The files that `make dist` packs, here around the tests' own build.

use tempfile::TempDir;

use crate::helm::Release;
use crate::tool;

const DIST: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/dev/dist");
const INLAY: &str = env!("CARGO_BIN_EXE_inlay");
const VERSION: &str = env!("CARGO_PKG_VERSION");

#[test]
fn the_archive_and_the_chart_are_whole_and_have_the_version_in_cargo_toml() {
    let directory = TempDir::new().unwrap();
    let out = directory.path().to_str().unwrap();
    tool::run(DIST, &["pack", INLAY, out], "").exits(0);
    let unpack = r#"cd "$0" && sha256sum --check --quiet *.sha256 && tar -xf *.tar.gz"#;
    tool::run("sh", &["-c", unpack, out], "").exits(0);

    let root = format!("{out}/inlay-{VERSION}-{}-linux", std::env::consts::ARCH);
    let version = tool::run(&format!("{root}/inlay"), &["--version"], "");
    version.exits(0).prints(&format!("inlay {VERSION}\n"));
    let files = tool::run("find", &[&root, "-type", "f", "-not", "-empty"], "").exits(0);
    for wanted in [
        "linux/LICENSE",
        "completions/inlay.bash",
        "docs/install.md",
        "librdkafka/LICENSES.txt",
        "openssl/LICENSE.txt",
    ] {
        assert!(files.stdout.lines().any(|file| file.ends_with(wanted)), "{wanted}");
    }
    for chart in [format!("{out}/inlay-{VERSION}.tgz"), format!("{root}/deploy/helm/inlay")] {
        let release = Release::from(tool::run("helm", &["template", "orders", &chart], ""));
        assert_eq!(release.pod()["spec"]["containers"][0]["image"], format!("inlay:{VERSION}"));
    }
}

#[test]
fn a_program_that_needs_the_systems_openssl_is_not_released() {
    let check = tool::run(DIST, &["check", INLAY], "");
    if cfg!(feature = "vendored-openssl") {
        check.exits(0).says("needs glibc 2.");
    } else {
        check.exits(1).says("needs libssl");
    }
}

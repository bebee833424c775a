//! The `inlay` binary.

fn main() -> std::process::ExitCode {
    inlay::main()
}

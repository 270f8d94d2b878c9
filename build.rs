//! Builds the runtime once more, as the static library that native executables are linked with.

use std::env::{var, var_os};
use std::path::{Path, PathBuf};
use std::process::Command;

fn main() {
    // Relocating a position-independent mycc would be a large part of a short run.
    println!("cargo::rustc-link-arg-bins=-no-pie");
    // A COBOL shared library holds a copy of the runtime, and must bind to this one to share the program's files.
    println!("cargo::rustc-link-arg-bins=-Wl,--export-dynamic-symbol=mycc_*");
    // Only a packaged mycc lacks the folder. Cargo remembers the exported path, which goes stale if a checkout moves.
    let exported = var_os("DEP_MYCC_RUNTIME_DIRECTORY").expect("the runtime exports its directory");
    let source = if Path::new("runtime/Cargo.toml").exists() { PathBuf::from("runtime") } else { exported.into() };
    for input in ["src", "Cargo.toml"] {
        println!("cargo::rerun-if-changed={}", source.join(input).display());
    }
    let out = PathBuf::from(var_os("OUT_DIR").expect("cargo sets OUT_DIR"));
    // `cargo build` and `cargo clippy` each have their own OUT_DIR, but can share this slow build.
    let target = out.ancestors().nth(3).unwrap_or(&out).join("static-runtime");
    let (triple, release) =
        (var("TARGET").expect("cargo sets TARGET"), var("PROFILE").is_ok_and(|name| name == "release"));
    let status = Command::new(var_os("CARGO").expect("cargo sets CARGO"))
        .args(["rustc", "--quiet", "--lib", "--release", "--crate-type", "staticlib", "--target", &triple])
        .arg("--manifest-path")
        .arg(source.join("Cargo.toml"))
        .arg("--target-dir")
        .arg(&target)
        .env("CARGO_PROFILE_RELEASE_PANIC", "abort")
        .env("CARGO_PROFILE_RELEASE_LTO", release.to_string())
        .env("CARGO_INCREMENTAL", if release { "0" } else { "1" })
        .env_remove("CARGO_ENCODED_RUSTFLAGS")
        .env_remove("RUSTC_WORKSPACE_WRAPPER")
        .status();
    assert!(status.is_ok_and(|status| status.success()), "the runtime did not build as a static library");
    std::fs::copy(target.join(triple).join("release/libmycc_runtime.a"), out.join("runtime.a"))
        .expect("the archive can be copied");
}

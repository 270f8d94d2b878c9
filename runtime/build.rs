//! Tells the `mycc` package where this crate is, so that it can build it again as a static library.

fn main() {
    println!("cargo::metadata=directory={}", std::env::var("CARGO_MANIFEST_DIR").expect("cargo sets this"));
    println!("cargo::rerun-if-changed=build.rs");
}

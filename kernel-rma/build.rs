//! Tells the crate when it is built for size on bare metal, or for the race checker on Linux.

use std::env;

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    let is = |name, values: &[&str]| env::var(name).is_ok_and(|value| values.contains(&&*value));
    if is("CARGO_CFG_TARGET_OS", &["none"]) && is("OPT_LEVEL", &["s", "z"]) {
        println!("cargo::rustc-cfg=optimize_for_size");
    }
    if !is("CARGO_CFG_TARGET_OS", &["none"]) && is("CARGO_FEATURE_CHECK", &["1"]) {
        println!("cargo::rustc-cfg=checked");
    }
}

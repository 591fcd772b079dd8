//! Puts the architecture's linker script on the search path, as `kernel-rma.ld`.

use std::path::Path;
use std::{env, fs};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    println!("cargo::rerun-if-changed=build.rs");
    if env::var("CARGO_CFG_TARGET_OS")? != "none" {
        return Ok(());
    }
    let architecture = env::var("CARGO_CFG_TARGET_ARCH")?;
    let source = format!("linker/{architecture}.ld");
    let mut script = fs::read_to_string(&source)
        .map_err(|error| format!("no linker script for {architecture}: {source}: {error}"))?;
    if env::var_os("CARGO_FEATURE_DEFMT").is_some() {
        script += include_str!("linker/defmt.ld");
    }
    let out = env::var("OUT_DIR")?;
    fs::write(Path::new(&out).join("kernel-rma.ld"), script)?;
    println!("cargo::rerun-if-changed={source}");
    println!("cargo::rustc-link-search={out}");
    Ok(())
}

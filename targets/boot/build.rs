//! Puts the architecture's linker script on the search path, as `kernel-rma.ld`.

#[cfg(feature = "board")]
#[path = "build/description.rs"]
mod description;

use std::error::Error;
use std::path::Path;
use std::{env, fs};

/// What every architecture's script includes.
const IMAGE: &str = include_str!("linker/kernel-rma-image.ld");

fn main() {
    // Cargo shows this line alone, where it would show an `Err` among all the rest.
    build().unwrap_or_else(|error| println!("cargo::error={error}"));
}

fn build() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed=build.rs");
    if env::var("CARGO_CFG_TARGET_OS")? != "none" {
        return Ok(());
    }
    let architecture = env::var("CARGO_CFG_TARGET_ARCH")?;
    let name = match (&*architecture, &*env::var("CARGO_CFG_TARGET_VENDOR")?) {
        ("arm", _) => "cortex-m",
        (_, "tenstorrent") => "blackhole",
        _ => &architecture,
    };
    let source = format!("linker/{name}.ld");
    let script = fs::read_to_string(&source)
        .map_err(|error| format!("no linker script for {architecture}: {source}: {error}"))?;
    let (out, image) = (env::var("OUT_DIR")?, IMAGE);
    // Before defmt's table: an empty section is only given an address if the one before it has one.
    #[cfg(feature = "board")]
    let (script, image) = description::apply(Path::new(&out), name, script, image)?;
    let mut script = script;
    if env::var_os("CARGO_FEATURE_DEFMT").is_some() {
        // 32-bit code reaches address zero, where defmt's own tools look for the table.
        let is_32_bit = ["cortex-m", "riscv32"].contains(&name);
        let place = if is_32_bit { ".defmt 0 (INFO) :" } else { ".defmt :" };
        script += &include_str!("linker/defmt.ld").replace(".defmt :", place);
    }
    fs::write(Path::new(&out).join("kernel-rma.ld"), script)?;
    fs::write(Path::new(&out).join("kernel-rma-image.ld"), image)?;
    println!("cargo::rerun-if-changed={source}");
    println!("cargo::rustc-link-search={out}");
    Ok(())
}

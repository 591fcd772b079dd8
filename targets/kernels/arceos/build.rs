//! Links with ArceOS's script, which `axhal` leaves in the profile's directory, and with the unit's.

use std::env::{self, VarError};

fn main() -> Result<(), VarError> {
    let (out, here) = (env::var("OUT_DIR")?, env::var("CARGO_MANIFEST_DIR")?);
    let architecture = env::var("CARGO_CFG_TARGET_ARCH")?;
    let platform = if architecture == "x86_64" { "x86-pc" } else { "riscv64-qemu-virt" };
    println!("cargo::rustc-link-arg=-T{out}/../../../linker_{platform}.lds");
    println!("cargo::rustc-link-arg=-T{here}/{architecture}.ld");
    println!("cargo::rustc-link-arg=-no-pie");
    // ArceOS finds its trap handlers by the bounds of their section, and names none of them.
    println!("cargo::rustc-link-arg=-znostart-stop-gc");
    println!("cargo::rerun-if-changed={architecture}.ld");
    Ok(())
}

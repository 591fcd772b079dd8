//! Links with `kernel.ld`.

fn main() {
    println!("cargo::rustc-link-arg=-T{}/kernel.ld", env!("CARGO_MANIFEST_DIR"));
    println!("cargo::rerun-if-changed=kernel.ld");
}

//! The README shows a program that is tested, and leads to every page of the docs.

use std::fs;
use std::path::Path;

fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap()
}

fn read(path: &str) -> String {
    fs::read_to_string(root().join(path)).unwrap()
}

#[test]
fn the_first_program_is_the_ring_example() {
    assert!(read("README.md").contains(&read("kernel-rma/examples/ring.rs")));
}

#[test]
fn every_page_is_linked() {
    let readme = read("README.md");
    for page in fs::read_dir(root().join("docs")).unwrap() {
        let page = page.unwrap();
        let link = format!("(docs/{})", page.file_name().display());
        assert!(page.path().is_dir() || readme.contains(&link), "{link}");
    }
}

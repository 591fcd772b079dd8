//! From a site's return addresses to the call that the program made, and its file and line.

use std::collections::HashMap;
use std::fs;
use std::path::{Path, PathBuf};

use kernel_rma_check::event::Site;
use kernel_rma_image::{Location, Symbols};

/// How the names of each C interface's calls begin.
const INTERFACES: [&str; 5] = ["MPI_", "ARMCI", "armci_", "A1_", "PAMI_"];
/// In place of a name, for the return of a function that has had a buffer on its stack.
pub(super) const RETURN: &str = "return from the call";
/// How many of the program's own frames a report shows.
const FRAMES: usize = 3;

/// A place in the program.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct Call {
    /// The runtime's function that the program has called there, unless it is a load or a store.
    pub(super) name: Option<String>,
    /// That place, and then its callers.
    pub(super) places: Vec<String>,
}

/// The debug information of the job's files. Their bytes are kept until the launcher ends.
#[derive(Default)]
pub(super) struct Sources(HashMap<PathBuf, Option<Symbols<'static>>>);

impl Sources {
    pub(super) fn call(&mut self, site: &Site) -> Call {
        let stack = match site {
            Site::Line(file, line) => {
                return Call { name: None, places: vec![format!("{file}:{line}")] };
            }
            Site::Return(address) => {
                let call = self.call(&Site::Stack(address.iter().cloned().collect()));
                return Call { name: Some(RETURN.into()), ..call };
            }
            Site::Stack(stack) => stack,
        };
        let (mut name, mut places) = (None, Vec::new());
        let mut frames =
            Vec::from_iter(stack.iter().flat_map(|(file, address)| self.frames(file, *address)));
        // A load or store has only its own function's frames, which may all be the C++ library's.
        frames.drain(..frames.iter().position(|it| !is_cxx_header(it)).unwrap_or(0));
        for location in frames {
            if places.is_empty() && is_runtime(&location) {
                name = Some(call_name(&location.function));
            } else if !is_runtime(&location) && !is_standard(&location) {
                places.push(place(&location));
                if places.len() == FRAMES || location.function == "main" {
                    break;
                }
            } else if is_runtime(&location) {
                // What has called a handler is of no interest.
                break;
            }
        }
        Call { name, places }
    }

    fn frames(&mut self, file: &Path, address: u64) -> Vec<Location> {
        let read = || Symbols::read(fs::read(file).ok()?.leak()).ok();
        let symbols = self.0.entry(file.into()).or_insert_with(read);
        symbols.as_ref().map(|symbols| symbols.callers(address)).unwrap_or_default()
    }
}

fn place(location: &Location) -> String {
    let (Some(file), Some(line)) = (&location.file, location.line) else {
        return format!("{}, which was built without debug information", location.function);
    };
    let here = std::env::current_dir().unwrap_or_default();
    format!("{}:{line}", Path::new(file).strip_prefix(here).unwrap_or(file.as_ref()).display())
}

/// Whether code is that of a crate with a name such as `kernel-rma`, in a checkout or a registry.
fn is_runtime(location: &Location) -> bool {
    let Some(file) = &location.file else {
        return location.function.trim_start_matches('<').starts_with("kernel_rma");
    };
    let crates = ["kernel-rma", "kernel-rma/c", "kernel-rma/check", "targets/start", "hal/model"];
    let published = ["kernel-rma", "kernel-rma-check", "kernel-rma-start", "kernel-rma-model"];
    let published = published.map(|name| format!("{name}-{}", env!("CARGO_PKG_VERSION")));
    let folder = file.rsplit_once("/src/").map_or("", |(folder, _)| folder);
    crates
        .into_iter()
        .chain(published.iter().map(String::as_str))
        .any(|it| Path::new(folder).ends_with(it))
}

fn is_cxx_header(location: &Location) -> bool {
    location.file.as_ref().is_some_and(|file| file.contains("/include/c++/"))
}

/// Whether code is that of Rust's standard library.
fn is_standard(location: &Location) -> bool {
    let is_in = |file: &String| file.starts_with("/rustc/") || file.contains("/rustlib/");
    let name = location.function.trim_start_matches('<');
    location.file.as_ref().map_or(name.starts_with("core::") || name.starts_with("std::"), is_in)
}

/// A function's name as the program knows it: that of a C interface, or else the last part of its path.
fn call_name(function: &str) -> String {
    let mut depth = 0;
    let mut plain = String::from(function);
    // Generic arguments go. A path that starts with `<` has its own name behind the `>`.
    plain.retain(|letter| {
        depth += i32::from(letter == '<') - i32::from(letter == '>');
        depth == 0 && letter != '>'
    });
    let parts = || plain.rsplit("::").filter(|part| !part.is_empty() && !part.starts_with('{'));
    let is_call = |name: &&str| INTERFACES.iter().any(|start| name.starts_with(start));
    // A profiling name has one more letter at its start.
    let call = parts().flat_map(|part| [Some(part), part.get(1..)]).flatten().find(is_call);
    call.or(parts().next()).unwrap_or(function).into()
}

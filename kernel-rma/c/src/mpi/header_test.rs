//! `mpi.h` says what the library does: the same functions, signatures and values.

use std::collections::BTreeSet;
use std::io::Write as _;
use std::prelude::rust_2024::*;
use std::process::{Command, Stdio};
use std::{format, writeln};

use super::abi::{CONSTANTS, MPI_Status};
use super::datatype::ELEMENTS;
use super::error_code::CLASSES;

const HEADER: &str = include_str!("../../include/mpi.h");

/// An exported function, with its types as the source spells them.
pub(super) struct Function {
    pub(super) name: &'static str,
    pub(super) large: bool,
    pub(super) result: &'static str,
    pub(super) parameters: &'static [(&'static str, &'static str)],
}

inventory::collect!(Function);

impl Function {
    /// The C declaration of `name` as a `rust`.
    fn declare(&self, rust: &str, name: &str) -> String {
        let inside =
            |wrapper: &str| rust.strip_prefix(wrapper)?.strip_prefix('<')?.strip_suffix('>');
        if let Some(value) = inside("In") {
            return format!("const {}", self.declare(value, &format!("*{name}")));
        }
        if let Some(value) = inside("Out").or(inside("Array")) {
            return self.declare(value, &format!("*{name}"));
        }
        let c = match (rust, self.large) {
            ("c_int", _) | ("Count" | "Displacement", false) => "int ",
            ("Count" | "Bytes", true) => "MPI_Count ",
            ("Displacement", true) | ("Bytes", false) => "MPI_Aint ",
            ("c_char", _) => "char ",
            ("f64", _) => "double ",
            ("Source", _) => "const void *",
            ("Target" | "OutAddress", _) => "void *",
            ("Arguments", _) => "char ***",
            ("Triple", _) => return format!("int ({name})[3]"),
            _ if rust.contains("_function") => return format!("{rust} *{name}"),
            _ => return format!("{rust} {name}"),
        };
        format!("{c}{name}")
    }

    fn prototype(&self, prefix: &str) -> String {
        let declare = |(name, rust): &(&str, &str)| {
            self.declare(&rust.replace(' ', ""), name.trim_start_matches('_'))
        };
        let list = self.parameters.iter().map(declare).collect::<Vec<_>>().join(", ");
        let list = if list.is_empty() { "void" } else { &list };
        format!("{}({list});", self.declare(self.result, &format!("{prefix}{}", self.name)))
    }
}

/// Compiles `lines` after the header.
fn compile(lines: impl IntoIterator<Item = String>) {
    let mut compiler = Command::new("cc")
        .args(["-fsyntax-only", "-Wall", "-Wextra", "-Werror", "-xc", "-"])
        .stdin(Stdio::piped())
        .spawn()
        .unwrap();
    let lines = lines.into_iter().collect::<Vec<_>>().join("\n");
    writeln!(compiler.stdin.take().unwrap(), "{HEADER}\n#include <stddef.h>\n{lines}").unwrap();
    assert!(compiler.wait().unwrap().success());
}

fn equal(expression: &str, value: impl std::fmt::Display) -> String {
    format!("_Static_assert((intptr_t)({expression}) == {value}, \"{expression}\");")
}

#[test]
fn the_header_declares_exactly_the_exported_functions() {
    let names =
        HEADER.lines().filter_map(|line| line.strip_prefix("KERNEL_RMA_MPI(")?.split(',').nth(1));
    let mut declared: BTreeSet<_> = names.map(str::trim).collect();
    let functions = inventory::iter::<Function>.into_iter();
    let lacking = functions.filter(|function| !declared.remove(function.name));
    let lacking: Vec<_> = lacking.map(|function| function.prototype("")).collect();
    assert!(lacking.is_empty(), "mpi.h lacks:\n{}", lacking.join("\n"));
    assert!(declared.is_empty(), "the library lacks {declared:?}");
}

#[test]
fn both_names_of_each_function_have_the_signature_of_its_body() {
    let functions = inventory::iter::<Function>.into_iter();
    compile(functions.flat_map(|function| ["", "P"].map(|prefix| function.prototype(prefix))));
}

#[test]
fn constants_have_the_values_that_the_library_expects() {
    let constants = CONSTANTS.iter().map(|(name, value)| equal(name, value));
    let classes = CLASSES.iter().enumerate().map(|(value, (name, _))| equal(name, value));
    let datatypes = ELEMENTS.iter().map(|element| equal(element.name, element.handle.0));
    compile(constants.chain(classes).chain(datatypes));
    assert_eq!(HEADER.matches("((MPI_Datatype)0x").count(), ELEMENTS.len() + 1);
}

#[test]
fn a_status_has_the_same_layout_on_both_sides() {
    compile([
        equal("sizeof(MPI_Status)", size_of::<MPI_Status>()),
        equal("offsetof(MPI_Status, MPI_SOURCE)", core::mem::offset_of!(MPI_Status, source)),
        equal("offsetof(MPI_Status, MPI_TAG)", core::mem::offset_of!(MPI_Status, tag)),
        equal("offsetof(MPI_Status, MPI_ERROR)", core::mem::offset_of!(MPI_Status, error)),
    ]);
}

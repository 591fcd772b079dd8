//! Makes `mpi.h` from the library's own tables and signatures, and tests that the header in the
//! checkout is the result. `cargo xtask install` makes the Fortran bindings from that header.

use std::collections::BTreeMap;
use std::io::Write as _;
use std::prelude::rust_2024::*;
use std::process::{Command, Stdio};
use std::{env, format, fs, writeln};

use super::abi::*;
use super::datatype::ELEMENTS;

const PATH: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/include/mpi.h");
const WIDTH: usize = 100;

/// An exported function, with its types as the source spells them.
pub(super) struct Function {
    pub(super) module: &'static str,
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
        if let Some(value) = inside("Out") {
            return self.declare(value, &format!("*{name}"));
        }
        if let Some(value) = inside("In").or(inside("Array")) {
            // Given `MPI_STATUSES_IGNORE` or `MPI_UNWEIGHTED` for an array, GCC would warn.
            let is_pointer = ["c_char", "MPI_Status"].contains(&value)
                || name.ends_with("weights")
                || name == "argc";
            let name = if is_pointer { format!("*{name}") } else { format!("{name}[]") };
            let qualifier = if inside("In").is_some() { "const " } else { "" };
            return format!("{qualifier}{}", self.declare(value, &name));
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
            ("Words", _) => return format!("char *{name}[]"),
            ("WordLists", _) => return format!("char **{name}[]"),
            ("Triple", _) => return format!("int {name}[3]"),
            ("Variadic", _) => return format!("int {name}, ..."),
            _ if rust.contains("_function") => return format!("{rust} *{name}"),
            _ => return format!("{rust} {name}"),
        };
        format!("{c}{name}")
    }

    fn prototype(&self) -> String {
        let declare = |(name, rust): &(&str, &str)| {
            self.declare(&rust.replace(' ', ""), name.trim_start_matches('_'))
        };
        let mut list: Vec<_> = self.parameters.iter().map(declare).collect();
        list.extend(list.is_empty().then(|| "void".into()));
        let mut text =
            format!("KERNEL_RMA_MPI({}, {}", self.declare(self.result, "").trim(), self.name);
        for parameter in list {
            let column = text.len() - text.rfind('\n').map_or(0, |at| at + 1);
            text += if column + parameter.len() + ", );".len() > WIDTH { ",\n    " } else { ", " };
            text += &parameter;
        }
        text + ");\n"
    }
}

fn types() -> String {
    let line = |name: &&str| format!("typedef struct MPI_ABI_{} *{name};\n", &name["MPI_".len()..]);
    HANDLE_TYPES.iter().map(line).collect()
}

fn enumeration(title: &str, integers: impl Iterator<Item = Integer>) -> String {
    let lines: Vec<_> = integers.map(|(name, value)| format!("    {name} = {value}")).collect();
    format!("/* {title}. */\nenum {{\n{}\n}};\n\n", lines.join(",\n"))
}

fn constants() -> String {
    let mut text = String::new();
    for &(form, title, integers) in INTEGERS {
        text += &if form == "define" {
            let lines = integers.iter().map(|(name, value)| format!("#define {name} {value}\n"));
            format!("/* {title}. */\n{}\n", lines.collect::<String>())
        } else {
            enumeration(title, integers.iter().copied())
        };
    }
    let classes = CLASSES.iter().zip(MPI_SUCCESS..);
    let classes = classes.chain(TOOL_CLASSES.iter().zip(MPI_T_ERR_CANNOT_INIT..));
    let title = "What a call returns. The library's codes are these classes themselves";
    text += &enumeration(title, classes.map(|(&(name, _), value)| (name, value)));
    let datatypes = ELEMENTS.iter().map(|it| (it.name, "MPI_Datatype", it.handle.0));
    let mut handles: Vec<_> = HANDLES.iter().copied().chain(datatypes).collect();
    handles.sort_by_key(|&(_, _, value)| value);
    let define = |(name, kind, value)| format!("#define {name} (({kind}){value:#x})");
    text + "/* Predefined handles. */\n"
        + &Vec::from_iter(handles.into_iter().map(define)).join("\n")
}

/// By the module that defines them, and then by name.
fn functions() -> String {
    let mut modules = BTreeMap::<_, BTreeMap<_, _>>::new();
    for function in inventory::iter::<Function> {
        let module = function.module.split("::").nth(2).unwrap();
        modules.entry(module).or_default().insert(function.name, function.prototype());
    }
    let section = |(module, prototypes): (&str, BTreeMap<_, String>)| {
        format!("/* src/mpi/{module} */\n{}", prototypes.into_values().collect::<String>())
    };
    Vec::from_iter(modules.into_iter().map(section)).join("\n")
}

fn header() -> String {
    let parts = [("@TYPES@", types()), ("@CONSTANTS@", constants()), ("@FUNCTIONS@", functions())];
    let template = include_str!("template.h").to_string();
    parts.iter().fold(template, |text, (place, part)| text.replace(place, part))
}

#[test]
fn the_header_is_what_the_signatures_and_tables_give() {
    if env::var_os("WRITE_MPI_H").is_some() {
        fs::write(PATH, header()).unwrap();
    }
    let is_current = fs::read_to_string(PATH).unwrap() == header();
    assert!(is_current, "mpi.h is out of date: run this test with WRITE_MPI_H=1");
}

#[test]
fn a_status_has_the_same_layout_on_both_sides() {
    let mut compiler = Command::new("cc")
        .args(["-fsyntax-only", "-Wall", "-Wextra", "-Werror", "-xc", "-"])
        .stdin(Stdio::piped())
        .spawn()
        .unwrap();
    let checks = [
        ("sizeof(MPI_Status)", size_of::<MPI_Status>()),
        ("offsetof(MPI_Status, MPI_SOURCE)", core::mem::offset_of!(MPI_Status, source)),
        ("offsetof(MPI_Status, MPI_TAG)", core::mem::offset_of!(MPI_Status, tag)),
        ("offsetof(MPI_Status, MPI_ERROR)", core::mem::offset_of!(MPI_Status, error)),
    ];
    let checks = checks.map(|(c, rust)| format!("_Static_assert({c} == {rust}, \"{c}\");"));
    let (header, checks) = (header(), checks.join("\n"));
    writeln!(compiler.stdin.take().unwrap(), "{header}\n#include <stddef.h>\n{checks}").unwrap();
    assert!(compiler.wait().unwrap().success());
}

//! Reads `mpi.h`, which is generated, and so has one form for each kind of thing.

use anyhow::{Context, Result};

pub(super) struct Header {
    /// The integers and the predefined handles.
    pub(super) constants: Vec<(String, i64)>,
    pub(super) functions: Vec<Function>,
}

pub(super) struct Function {
    pub(super) result: String,
    pub(super) name: String,
    pub(super) parameters: Vec<Parameter>,
}

pub(super) struct Parameter {
    pub(super) name: String,
    /// Its type, without `const` and without what `shape` says.
    pub(super) base: String,
    pub(super) shape: Shape,
    pub(super) is_const: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Shape {
    Value,
    Pointer,
    Array,
}

impl Parameter {
    fn parse(text: &str) -> Option<Self> {
        let (is_const, text) = text.strip_prefix("const ").map_or((false, text), |it| (true, it));
        let (base, declarator) = text.split_once(' ')?;
        let name = declarator.trim_start_matches('*').split('[').next()?;
        let shape = match (declarator.contains('['), declarator.starts_with('*')) {
            (true, _) => Shape::Array,
            (_, true) => Shape::Pointer,
            _ => Shape::Value,
        };
        Some(Self { name: name.into(), base: base.into(), shape, is_const })
    }

    /// If it is a handle or several, the word for their kind in `MPI_Comm_toint` and the like.
    pub(super) fn handle(&self) -> Option<&str> {
        match self.base.strip_prefix("MPI_")? {
            "Datatype" => Some("Type"),
            "Aint" | "Count" | "Fint" | "Offset" | "Status" => None,
            kind => Some(kind).filter(|kind| !kind.contains("_function")),
        }
    }
}

impl Function {
    fn parse(text: &str) -> Option<Self> {
        let mut words = text.split_once(");")?.0.split(',').map(str::trim);
        let (result, name) = (words.next()?.into(), words.next()?.into());
        // `void` and `...` are one word, and so no parameters.
        Some(Self { result, name, parameters: words.filter_map(Parameter::parse).collect() })
    }

    /// Fortran has no large-count forms outside `mpi_f08`, no tool interface and no conversions.
    pub(super) fn is_in_fortran(&self) -> bool {
        let suffixes = ["_c", "_c2f", "_f2c", "_toint", "_fromint"];
        !self.name.starts_with("MPI_T_") && !suffixes.iter().any(|end| self.name.ends_with(end))
    }
}

impl Header {
    pub(super) fn parse(text: &str) -> Result<Self> {
        let functions = text.split("\nKERNEL_RMA_MPI(").skip(1).map(Function::parse);
        let functions = functions.collect::<Option<_>>().context("mpi.h has a bad prototype")?;
        let mut constants = Vec::<(String, i64)>::new();
        for line in text.lines() {
            let defined = line.strip_prefix("#define ").and_then(|rest| rest.split_once(' '));
            let listed = || line.trim().trim_end_matches(',').split_once(" = ");
            let Some((name, value)) = defined.or_else(listed) else { continue };
            let handle =
                || i64::from_str_radix(value.split_once(")0x")?.1.strip_suffix(')')?, 16).ok();
            let alias = || constants.iter().find(|(other, _)| other == value).map(|it| it.1);
            let value = value.parse().ok().or_else(handle).or_else(alias);
            constants.extend(value.map(|value| (name.into(), value)));
        }
        Ok(Self { constants, functions })
    }
}

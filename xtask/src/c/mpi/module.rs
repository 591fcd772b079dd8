//! The Fortran sources: `mpif.h`, and the module `mpi`, which adds an interface for each procedure.

use super::header::{Function, Header, Parameter, Shape};

const NOTICE: &str = "! MPI on kernel-rma. It is generated from mpi.h: do not edit it.\n";

/// The parameters that are an `int` in C and a `LOGICAL` in Fortran.
const LOGICALS: [&str; 8] =
    ["commute", "flag", "high", "is_set", "periods", "remain_dims", "reorder", "weighted"];

/// The types that `MPI_SIZEOF` takes, each with its kind.
const SIZED: [(&str, &[u8]); 5] = [
    ("integer", &[1, 2, 4, 8]),
    ("real", &[4, 8]),
    ("complex", &[4, 8]),
    ("logical", &[4]),
    ("character", &[1]),
];

/// `special` is the text of `special.inc`.
fn constants(header: &Header, special: &str) -> String {
    let wanted = header.constants.iter().filter(|it| !it.0.starts_with("MPI_T_"));
    let lines = wanted.map(|(name, value)| {
        // C's lengths have room for a terminator.
        let value = value - i64::from(name.starts_with("MPI_MAX_"));
        format!("      INTEGER {name}\n      PARAMETER ({name}={value})\n")
    });
    lines.collect::<String>() + special
}

fn number(c: &str) -> &'static str {
    match c {
        "double" => "REAL(KIND=8)",
        "MPI_Aint" => "INTEGER(KIND=MPI_ADDRESS_KIND)",
        "MPI_Count" => "INTEGER(KIND=MPI_COUNT_KIND)",
        "MPI_Offset" => "INTEGER(KIND=MPI_OFFSET_KIND)",
        _ => "INTEGER",
    }
}

pub(super) fn include_file(header: &Header, special: &str) -> String {
    let functions = header.functions.iter().filter(|it| it.is_in_fortran() && it.result != "int");
    let declarations = functions.map(|Function { result, name, .. }| {
        let (result, name) = (number(result), name.to_uppercase());
        format!("      {result} {name}, P{name}\n      EXTERNAL {name}, P{name}\n")
    });
    [NOTICE.into(), constants(header, special)].into_iter().chain(declarations).collect()
}

/// A buffer, which takes any type and rank.
fn choice(name: &str) -> String {
    format!("!GCC$ ATTRIBUTES NO_ARG_CHECK :: {name}\nTYPE(*), DIMENSION(*) :: {name}\n")
}

fn declaration(parameter: &Parameter) -> String {
    let Parameter { name, base, shape, .. } = parameter;
    let kind = match &**base {
        "void" => return choice(name),
        _ if base.contains("_function") => return format!("EXTERNAL :: {name}\n"),
        "char" => "CHARACTER(LEN=*)",
        "int" if LOGICALS.contains(&&**name) => "LOGICAL",
        _ => number(base),
    };
    let is_array = *shape == Shape::Array || base == "MPI_Status" || name.ends_with("weights");
    let is_input = *shape == Shape::Value || parameter.is_const;
    let (intent, bounds) =
        (if is_input { ", INTENT(IN)" } else { "" }, if is_array { "(*)" } else { "" });
    format!("{kind}{intent} :: {name}{bounds}\n")
}

fn interface(prefix: &str, function: &Function) -> String {
    let name = &function.name;
    let has_no_command_line = name.starts_with("MPI_Init") || name == "MPI_Info_create_env";
    let is_passed =
        |it: &&Parameter| !(has_no_command_line && ["argc", "argv"].contains(&&*it.name));
    let parameters = function.parameters.iter().filter(is_passed);
    let mut names: Vec<_> = parameters.clone().map(|it| &*it.name).collect();
    let mut declarations: String = parameters.map(declaration).collect();
    let kind = if function.result == "int" { "SUBROUTINE" } else { "FUNCTION" };
    if kind == "FUNCTION" {
        declarations += &format!("{} :: {prefix}{name}\n", number(&function.result));
    } else if name != "MPI_Pcontrol" {
        names.push("ierror");
        declarations += "INTEGER, INTENT(OUT) :: ierror\n";
    }
    let (names, kinds) =
        (names.join(", &\n  "), "MPI_ADDRESS_KIND, MPI_COUNT_KIND, MPI_OFFSET_KIND");
    format!("{kind} {prefix}{name}({names})\nIMPORT :: {kinds}\n{declarations}END {kind}\n")
}

fn size_of() -> String {
    let specific = |(name, kind)| {
        format!(
            "SUBROUTINE MPI_Sizeof_{name}{kind}(x, size, ierror)\n{name}(KIND={kind}) :: x(..)\n\
             INTEGER, INTENT(OUT) :: size, ierror\nEND SUBROUTINE\n"
        )
    };
    let types = SIZED.iter().flat_map(|(name, kinds)| kinds.iter().map(move |kind| (name, kind)));
    format!("INTERFACE MPI_Sizeof\n{}END INTERFACE\n", types.map(specific).collect::<String>())
}

pub(super) fn source(header: &Header, special: &str) -> String {
    let functions = header.functions.iter().filter(|function| function.is_in_fortran());
    let interfaces: String = functions.flat_map(|it| ["", "P"].map(|p| interface(p, it))).collect();
    let (constants, size_of, buffer) = (constants(header, special), size_of(), choice("buf"));
    format!(
        "{NOTICE}MODULE mpi\nIMPLICIT NONE\n{constants}{size_of}INTERFACE\n{interfaces}\
         SUBROUTINE MPI_F_sync_reg(buf)\n{buffer}END SUBROUTINE\nEND INTERFACE\nEND MODULE\n"
    )
}

//! The C source of the Fortran procedures: each converts its arguments, and calls the C function.

use super::header::{Function, Header, Parameter, Shape};

/// A procedure while it is put together.
#[derive(Default)]
struct Procedure {
    parameters: Vec<String>,
    /// The lengths of its strings, which come after all else.
    lengths: Vec<String>,
    before: Vec<String>,
    arguments: Vec<String>,
    after: Vec<String>,
}

/// How many handles an array has, as an expression.
fn length(function: &Function, array: &str) -> String {
    let is_local = function.name.to_lowercase().contains("neighbor");
    match array {
        "sendtypes" if is_local => "neighbours(*comm, 0)".into(),
        "recvtypes" if is_local => "neighbours(*comm, 1)".into(),
        "sendtypes" => "c_buffer(sendbuf) == MPI_IN_PLACE ? 0 : peers(*comm)".into(),
        "recvtypes" => "peers(*comm)".into(),
        "datatypes" => "*max_datatypes".into(),
        _ => format!("*{}", function.parameters[0].name),
    }
}

impl Procedure {
    fn string(&mut self, function: &Function, parameter: &Parameter) -> String {
        let name = &parameter.name;
        self.lengths.push(format!("size_t {name}_length"));
        if parameter.shape == Shape::Array {
            // Only calls that are not supported have lists of strings.
            self.before.push(format!("(void){name}, (void){name}_length;"));
            return "NULL".into();
        }
        if parameter.is_const {
            let strip = u8::from(function.name.starts_with("MPI_Info_"));
            self.before.push(format!("char *{name}_c = c_string({name}, {name}_length, {strip});"));
            self.after.push(format!("free({name}_c);"));
        } else {
            let found = if function.name == "MPI_Info_get" { " && *flag" } else { "" };
            let store = format!("set_string({name}, {name}_length, {name}_c);");
            self.before.push(format!("char {name}_c[MPI_MAX_LIBRARY_VERSION_STRING];"));
            self.after.push(format!("if (*ierror == MPI_SUCCESS{found}) {store}"));
        }
        format!("{name}_c")
    }

    fn handles(&mut self, function: &Function, parameter: &Parameter, kind: &str) -> String {
        let Parameter { name, base, .. } = parameter;
        let null = format!("{}_NULL", base.to_uppercase());
        // A call that both reads and writes a handle has it first, or else it receives a message.
        let is_read = function.parameters[0].name == *name
            || function.name.ends_with("recv") && kind == "Message";
        match parameter.shape {
            Shape::Value => return format!("PMPI_{kind}_fromint(*{name})"),
            Shape::Pointer => {
                let first = if is_read { format!("PMPI_{kind}_fromint(*{name})") } else { null };
                self.before.push(format!("{base} {name}_c = {first};"));
                self.after.push(format!("*{name} = PMPI_{kind}_toint({name}_c);"));
                return format!("&{name}_c");
            }
            Shape::Array => {}
        }
        let each = format!("for (int at = 0; at < {name}_count; at++)");
        let is_read = parameter.is_const || kind == "Request";
        let first = if is_read { format!("PMPI_{kind}_fromint({name}[at])") } else { null };
        self.before.extend([
            format!("int {name}_count = {};", length(function, name)),
            format!("{base} *{name}_c = room_for({name}_count, sizeof({base}));"),
            format!("{each} {name}_c[at] = {first};"),
        ]);
        let store = format!("{each} {name}[at] = PMPI_{kind}_toint({name}_c[at]);");
        self.after.extend((!parameter.is_const).then_some(store));
        self.after.push(format!("free({name}_c);"));
        format!("{name}_c")
    }

    fn add(&mut self, function: &Function, parameter: &Parameter) {
        let (name, base) = (&*parameter.name, &*parameter.base);
        let (passed, argument) = match (base, parameter.handle()) {
            (_, Some(kind)) => ("MPI_Fint", self.handles(function, parameter, kind)),
            ("char", _) => (base, self.string(function, parameter)),
            ("void", _) => (base, format!("c_buffer({name})")),
            ("MPI_Status", _) => ("MPI_Fint", format!("c_status({name})")),
            _ if name.ends_with("weights") => (base, format!("c_weights({name})")),
            _ if parameter.shape == Shape::Value => (base, format!("*{name}")),
            _ if name == "ranges" => ("void", name.into()),
            _ => (base, name.into()),
        };
        let count = match name {
            "index" if parameter.shape == Shape::Pointer => Some("1"),
            "indices" => Some("*outcount"),
            _ => None,
        };
        if let Some(count) = count {
            // If the call refuses its arguments, nothing is shifted.
            self.before.push(format!(
                "*{} = MPI_UNDEFINED;",
                if count == "1" { name } else { "outcount" }
            ));
            self.after.push(format!("shift_indices({name}, {count});"));
        }
        self.parameters.push(format!("{passed} *{name}"));
        self.arguments.push(argument);
    }
}

fn procedure(function: &Function) -> String {
    let mut procedure = Procedure::default();
    function.parameters.iter().for_each(|parameter| procedure.add(function, parameter));
    let Procedure { mut parameters, lengths, before, arguments, after } = procedure;
    let is_subroutine = function.result == "int";
    parameters.extend(is_subroutine.then(|| "MPI_Fint *ierror".into()).into_iter().chain(lengths));
    let (result, lead) =
        if is_subroutine { ("void", "*ierror =") } else { (&*function.result, "return") };
    let call = format!("{lead} {}({});", function.name, arguments.join(", "));
    let parameters = if parameters.is_empty() { "void".into() } else { parameters.join(", ") };
    let (name, body) =
        (function.name.to_lowercase(), [before, vec![call], after].concat().join("\n    "));
    format!("PROCEDURE({result}, {name}, {parameters}) {{\n    {body}\n}}\n")
}

/// The procedures that `is_written` does not know of, which is given a name in lower case.
pub(super) fn source(header: &Header, is_written: impl Fn(&str) -> bool) -> String {
    let wanted = |it: &&Function| it.is_in_fortran() && !is_written(&it.name.to_lowercase());
    let procedures = header.functions.iter().filter(wanted).map(procedure);
    ["#include \"support.h\"\n".into()].into_iter().chain(procedures).collect()
}

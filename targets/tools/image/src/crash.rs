//! Finds a panic or a trap in a program's output, and says where in the source it was.

use crate::{Location, Symbols};

/// What a program said as it panicked or trapped.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Crash(Cause);

#[derive(Clone, Debug, PartialEq, Eq)]
enum Cause {
    Panic { file: String, line: u32, column: u32 },
    Trap { pc: u64, link: Option<u64> },
}

impl Crash {
    /// Reads a line of output, if it is the first of a panic's report or the boot crate's of a trap.
    pub fn parse(line: &[u8]) -> Option<Self> {
        let line = str::from_utf8(line).ok()?;
        panic(line).or_else(|| trap(line)).map(Self)
    }

    /// Lines that give its function, file and line, as far as the program's ELF file has them.
    pub fn explain(&self, elf: &[u8]) -> Vec<String> {
        let symbols = match Symbols::read(elf) {
            Ok(symbols) => symbols,
            Err(error) => return vec![format!("cannot read the debug information: {error}")],
        };
        match self.0 {
            Cause::Panic { ref file, line, column } => {
                let location = symbols.location_of(file, line, column);
                let function =
                    location.map_or("an unknown function".into(), |location| location.function);
                vec![format!("panic in {function} at {file}:{line}")]
            }
            Cause::Trap { pc, link } => {
                let mut lines = Location::lines("trap in", &symbols.locations(pc));
                if lines.is_empty() {
                    lines.push(format!(
                        "trap at {pc:#x}, which is in no function that has a symbol"
                    ));
                }
                let callers = link.map(|link| symbols.callers(link)).unwrap_or_default();
                lines.extend(Location::lines("the latest call was in", &callers));
                lines
            }
        }
    }
}

impl Location {
    /// A line for each of [`Symbols::locations`], of which the first starts with `lead`.
    pub fn lines(lead: &str, locations: &[Self]) -> Vec<String> {
        let leads = [lead].into_iter().chain(std::iter::repeat("  inlined in"));
        leads.zip(locations).map(|(lead, location)| format!("{lead} {location}")).collect()
    }
}

fn panic(text: &str) -> Option<Cause> {
    let (_, location) = text.strip_suffix(':')?.split_once("panicked at ")?;
    let mut parts = location.rsplitn(3, ':');
    let (column, line) = (parts.next()?.parse().ok()?, parts.next()?.parse().ok()?);
    Some(Cause::Panic { file: parts.next()?.into(), line, column })
}

fn trap(text: &str) -> Option<Cause> {
    let (_, report) = text.split_once("trap on ")?;
    let register = |name: &str| {
        let digits =
            report.split(['(', ',', ')']).find_map(|field| field.trim().strip_prefix(name));
        u64::from_str_radix(digits?, 16).ok()
    };
    Some(Cause::Trap { pc: register("pc 0x")?, link: register("ra 0x").or(register("lr 0x")) })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn cause(line: &str) -> Option<Cause> {
        Crash::parse(line.as_bytes()).map(|crash| crash.0)
    }

    #[test]
    fn a_file_may_have_colons_and_spaces() {
        let expected = Cause::Panic { file: "a b:c.rs".into(), line: 12, column: 5 };
        assert_eq!(cause("thread 'main' (7) panicked at a b:c.rs:12:5:"), Some(expected));
    }

    #[test]
    fn a_trap_has_either_name_for_its_link_register() {
        for link in ["ra", "lr"] {
            let line = format!("trap on core 0: it, address 0x1 (pc 0x80, {link} 0x9c, sp 0x4)");
            assert_eq!(cause(&line), Some(Cause::Trap { pc: 0x80, link: Some(0x9c) }));
        }
    }

    #[test]
    fn other_lines_are_no_crash() {
        for line in ["", "panicked at noon:", "panicked at a.rs:1:2", "trap on the left (pc 0x)"] {
            assert_eq!(cause(line), None, "{line}");
        }
    }

    #[test]
    fn a_damaged_file_is_named_as_the_cause() {
        let lines = Crash::parse(b"panicked at a.rs:1:2:").unwrap().explain(b"\x7fELF");
        assert!(lines[0].starts_with("cannot read the debug information: "), "{lines:?}");
    }
}

//! The keys of version 1, and their rules.

use std::ops::Range;
use std::str::FromStr;
use std::time::Duration;

use kernel_rma_hal::Topology;
use kernel_rma_hal::torus::REGISTER_BYTES;

use crate::coordinates::Map;
use crate::value::{self, BYTES, HERTZ, MILLISECONDS, Value};
use crate::{Architecture, Coordinates, Description, Error};

const VERSION: u64 = 1;
const PAGE: u64 = REGISTER_BYTES as u64;
/// The size of the guard below a stack, to which stacks are aligned.
const GUARD: u64 = 64 << 10;
const USUAL_WAIT: Duration = Duration::from_secs(30);
const LONGEST_WAIT: Duration = Duration::from_secs(24 * 3600);
const MOST_ARGUMENT_BYTES: usize = 32 << 10;

impl FromStr for Description {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let document = value::document(text)?;
        let file = Value::root(text, &document);
        // First, since another version may have other keys.
        check_version(&file)?;
        let keys =
            ["version", "architecture", "clock", "arguments", "ram", "unit", "torus", "probe"];
        let file = file.table(&keys)?;
        let architecture = architecture(&file.required("architecture")?)?;
        let clock = clock(&file.required("clock")?)?;
        let arguments = file.optional("arguments").as_ref().map(arguments).transpose()?;

        let memory = file.required("ram")?.table(&["start", "size", "stack"])?;
        let ram = ram(&memory, architecture)?;
        let stack =
            memory.optional("stack").map(|value| stack(&value, architecture)).transpose()?;
        let base = file.required("unit")?.table(&["registers"])?.required("registers")?;
        let registers = address(&base, PAGE, architecture)?;
        let rule = format!(
            "they lie within RAM, which is {:#x}..{:#x} and the program's alone",
            ram.start, ram.end
        );
        base.ensure(!ram.contains(&registers), rule)?;

        let torus = file.required("torus")?.table(&["shape", "coordinates", "wait"])?;
        let topology = topology(&torus.required("shape")?)?;
        let map = Map {
            address: &|value, alignment| address(value, alignment, architecture),
            taken: &[("RAM", ram.clone()), ("the unit's registers", registers..registers + PAGE)],
        };
        let coordinates = Coordinates::read(torus.required("coordinates")?, &topology, &map)?;
        let wait = torus.optional("wait").as_ref().map(wait).transpose()?;

        let probe =
            file.optional("probe").map(|probe| probe.table(&["chip", "chip-file"])).transpose()?;
        let name = |key| {
            probe.as_ref().and_then(|probe| probe.optional(key)).as_ref().map(name).transpose()
        };
        Ok(Self {
            architecture,
            clock,
            arguments: arguments.unwrap_or_default(),
            ram,
            stack,
            registers,
            topology,
            coordinates,
            wait: wait.unwrap_or(USUAL_WAIT),
            chip: name("chip")?,
            chip_file: name("chip-file")?.map(Into::into),
        })
    }
}

fn check_version(file: &Value<'_>) -> Result<(), Error> {
    let missing = || Error::new(None, "a description starts with the line `version = 1`");
    let version = file.optional("version").ok_or_else(missing)?;
    let known = version.number::<u64>("the number 1")? == VERSION;
    version.ensure(known, "this release reads only descriptions of version 1")
}

fn architecture(value: &Value<'_>) -> Result<Architecture, Error> {
    let what = Architecture::ALL.map(|known| format!("\"{}\"", known.name())).join(" or ");
    let name = value.string(&what)?.trim();
    let known = Architecture::ALL.into_iter().find(|known| known.name().eq_ignore_ascii_case(name));
    known.ok_or_else(|| value.expected(&what))
}

fn clock(value: &Value<'_>) -> Result<u32, Error> {
    let hertz = u32::try_from(value.amount(&HERTZ)?).ok();
    let hertz = hertz.filter(|hertz| (1000..=4_000_000_000).contains(hertz));
    hertz.ok_or_else(|| value.expected("1 kHz to 4 GHz"))
}

fn arguments(list: &Value<'_>) -> Result<Vec<String>, Error> {
    let argument = |value: &Value<'_>| {
        let text = value.string("a string in quotes")?;
        value.ensure(!text.contains('\0'), "an argument has no zero byte").map(|()| text.to_owned())
    };
    let values = list.list("a list such as [\"alone\"]")?;
    let arguments = values.iter().map(argument).collect::<Result<Vec<_>, _>>()?;
    let bytes: usize = arguments.iter().map(|argument| argument.len() + 1).sum();
    list.ensure(bytes <= MOST_ARGUMENT_BYTES, "they take more than 32 KiB").map(|()| arguments)
}

fn address(value: &Value<'_>, alignment: u64, architecture: Architecture) -> Result<u64, Error> {
    let address: u64 = value.number("an address such as 0x8000_0000, without quotes")?;
    let (name, limit) = (architecture.name(), architecture.address_limit());
    value.ensure(
        address.is_multiple_of(alignment),
        format!("{address:#x} is not a multiple of {alignment:#x}"),
    )?;
    value.ensure(address >= PAGE, "the first 4 KiB of addresses cannot be used")?;
    value.ensure(
        address < limit,
        format!("{address:#x} is not below {limit:#x}, the limit of {name}"),
    )?;
    Ok(address)
}

fn size(value: &Value<'_>, step: u64) -> Result<u64, Error> {
    let bytes = value.amount(&BYTES)?;
    let rule = format!("{bytes} bytes are not one or more times {} KiB", step >> 10);
    value.ensure(bytes > 0 && bytes.is_multiple_of(step), rule).map(|()| bytes)
}

/// On RISC-V, a stack of less than 64 KiB has guards of one page.
fn stack(value: &Value<'_>, architecture: Architecture) -> Result<u64, Error> {
    let is_riscv = matches!(architecture, Architecture::Riscv32 | Architecture::Riscv64);
    let small = is_riscv && value.amount(&BYTES)? < GUARD;
    size(value, if small { PAGE } else { GUARD })
}

fn ram(table: &Value<'_>, architecture: Architecture) -> Result<Range<u64>, Error> {
    let (start, length) = (table.required("start")?, table.required("size")?);
    let start = address(&start, GUARD, architecture)?;
    let (name, limit) = (architecture.name(), architecture.address_limit());
    let end = start.saturating_add(size(&length, PAGE)?);
    length.ensure(end <= limit, format!("RAM would end past {limit:#x}, the limit of {name}"))?;
    Ok(start..end)
}

fn topology(value: &Value<'_>) -> Result<Topology, Error> {
    let what = "a shape such as \"2x2x2\"";
    let text = value.number::<u64>(what).map(|nodes| nodes.to_string());
    let text = text.or_else(|_| value.string(what).map(Into::into))?;
    text.parse().map_err(|error| value.error(error))
}

fn wait(value: &Value<'_>) -> Result<Duration, Error> {
    let wait = Duration::from_millis(value.quantity(&MILLISECONDS)?);
    let fits = !wait.is_zero() && wait <= LONGEST_WAIT;
    fits.then_some(wait).ok_or_else(|| value.expected("1 ms to 24 hours"))
}

fn name(value: &Value<'_>) -> Result<String, Error> {
    let name = Some(value.string("a name in quotes")?).filter(|name| !name.trim().is_empty());
    name.map(Into::into).ok_or_else(|| value.expected("a name"))
}

//! The keys at the top of a description, and where their values come from.

use std::io;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::time::Duration;

use kernel_rma_hal::Topology;

use crate::devicetree::Devicetree;
use crate::value::{self, HERTZ, MILLISECONDS, Value};
use crate::{Architecture, Coordinates, Description, Error, Hardware, PAGE, ram};

const VERSION: u64 = 2;
const USUAL_WAIT: Duration = Duration::from_secs(30);
const LONGEST_WAIT: Duration = Duration::from_secs(24 * 3600);
const MOST_ARGUMENT_BYTES: usize = 32 << 10;

/// The description's own text, and behind it its devicetree.
pub(crate) struct Sources<'a> {
    file: Value<'a>,
    devicetree: Option<Devicetree<'a>>,
}

impl<'a> Sources<'a> {
    /// What the text itself has at `path`, such as `unit.interrupt`.
    pub(crate) fn written(&self, path: &str) -> Option<Value<'a>> {
        self.file.at(path)
    }

    /// Reads the value at `path`. What a devicetree says may depend on the chosen `cores`.
    pub(crate) fn optional<T>(
        &self,
        path: &str,
        cores: &[u64],
        read: impl FnOnce(&Value<'_>) -> Result<T, Error>,
    ) -> Result<Option<T>, Error> {
        match self.written(path) {
            Some(value) => read(&value).map(Some),
            None => self.in_devicetree(path, cores, read),
        }
    }

    /// The devicetree's value is put into TOML, so that the same rules hold for it.
    fn in_devicetree<T>(
        &self,
        path: &str,
        cores: &[u64],
        read: impl FnOnce(&Value<'_>) -> Result<T, Error>,
    ) -> Result<Option<T>, Error> {
        let Some(devicetree) = &self.devicetree else { return Ok(None) };
        let found = devicetree.value(path, cores).map_err(|cause| {
            Error::new(None, format!("`{path}` cannot be taken from the devicetree: {cause}"))
        })?;
        let Some(text) = found.map(|value| format!("{path} = {value}")) else { return Ok(None) };
        let document = value::document(&text).map_err(Error::in_devicetree)?;
        let value = Value::root(&text, &document).at(path);
        value.as_ref().map(read).transpose().map_err(Error::in_devicetree)
    }

    pub(crate) fn required<T>(
        &self,
        path: &str,
        cores: &[u64],
        read: impl FnOnce(&Value<'_>) -> Result<T, Error>,
    ) -> Result<T, Error> {
        self.optional(path, cores, read)?.ok_or_else(|| self.missing(path))
    }

    fn missing(&self, path: &str) -> Error {
        let also = if self.devicetree.is_some() { ", and is not in the devicetree" } else { "" };
        let inner = path.split_once('.').and_then(|(table, key)| Some((self.written(table)?, key)));
        match inner {
            Some((table, key)) => table.error(format!("`{key}` is missing{also}")),
            None => Error::new(None, format!("`{path}` is missing{also}")),
        }
    }
}

/// The addresses that are in use so far.
pub(crate) struct Map {
    pub(crate) architecture: Architecture,
    taken: Vec<(String, Range<u64>)>,
}

impl Map {
    /// Reads the address of a device's register.
    pub(crate) fn device(&self, value: &Value<'_>, alignment: u64) -> Result<u64, Error> {
        let (limit, name) = (self.architecture.device_limit(), self.architecture.name());
        let address = value.address(alignment, limit, name)?;
        value.ensure(address >= PAGE, "the first 4 KiB of addresses cannot hold a device")?;
        for (name, taken) in &self.taken {
            value.ensure(!taken.contains(&address), format!("it lies within {name}"))?;
        }
        Ok(address)
    }
}

/// Reads `text`. `load` gives the bytes of the devicetree that it names, if any.
pub(crate) fn description(
    text: &str,
    load: impl FnOnce(&Path) -> io::Result<Vec<u8>>,
) -> Result<Description, Error> {
    let document = value::document(text)?;
    let file = Value::root(text, &document);
    // First, since another version may have other keys.
    let version = version(&file)?;
    let architecture = check_keys(&file, version)?;

    let named = file.optional("devicetree");
    let path = named.as_ref().map(name).transpose()?.map(PathBuf::from);
    let blob = named.as_ref().zip(path.as_deref()).map(|(named, path)| {
        load(path).map_err(|error| named.error(format!("{}: {error}", path.display())))
    });
    let blob = blob.transpose()?;
    let devicetree = named.as_ref().zip(blob.as_deref()).map(|(named, blob)| {
        Devicetree::new(blob, architecture).map_err(|cause| named.error(cause))
    });
    let sources = Sources { file: file.clone(), devicetree: devicetree.transpose()? };

    let clock = sources.required("clock", &[], clock)?;
    let arguments = file.optional("arguments").as_ref().map(arguments).transpose()?;
    let (banks, stack) = memory(&sources, architecture, version)?;
    let in_ram = |ram::Bank { addresses: bank, .. }: &ram::Bank| {
        let Range { start, end } = bank;
        (format!("RAM, which is {start:#x}..{end:#x} and the program's alone"), bank.clone())
    };
    let mut map = Map { architecture, taken: banks.iter().map(in_ram).collect() };
    let registers = sources.required("unit.registers", &[], |value| map.device(value, PAGE))?;
    map.taken.push(("the unit's registers".into(), registers..registers + PAGE));
    let hardware = (version > 1).then(|| Hardware::read(&sources, &map)).transpose()?;

    let torus = file.required("torus")?.table(&["shape", "coordinates", "wait"])?;
    let topology = topology(&torus.required("shape")?)?;
    let coordinates = Coordinates::read(torus.required("coordinates")?, &topology, &map)?;
    let wait = torus.optional("wait").as_ref().map(wait).transpose()?;

    file.optional("probe").map(|probe| probe.table(&["chip", "chip-file"])).transpose()?;
    let name = |path| file.at(path).as_ref().map(name).transpose();
    Ok(Description {
        architecture,
        clock,
        arguments: arguments.unwrap_or_default(),
        ram: banks[0].addresses.clone(),
        banks,
        stack,
        registers,
        hardware,
        topology,
        coordinates,
        wait: wait.unwrap_or(USUAL_WAIT),
        chip: name("probe.chip")?,
        chip_file: name("probe.chip-file")?.map(Into::into),
        devicetree: path,
    })
}

fn version(file: &Value<'_>) -> Result<u64, Error> {
    let missing = || Error::new(None, "a description starts with the line `version = 2`");
    let value = file.optional("version").ok_or_else(missing)?;
    let version = value.number("the number 1 or 2")?;
    let rule = "this release reads only descriptions of versions 1 and 2";
    value.ensure((1..=VERSION).contains(&version), rule).map(|()| version)
}

/// Refuses the keys that this version, or the architecture that it gives, does not have.
fn check_keys(file: &Value<'_>, version: u64) -> Result<Architecture, Error> {
    let mut keys =
        vec!["version", "architecture", "clock", "arguments", "ram", "unit", "torus", "probe"];
    let (added, riscv) =
        (["devicetree", "cores", "console", "timer", "interrupts"], ["cache", "finisher"]);
    let mut unit_keys = vec!["registers"];
    if version == 1 {
        let later = added.iter().chain(&riscv).chain(&["unit.interrupt", "unit.coherent"]);
        later.filter_map(|key| file.at(key)).try_for_each(|value| {
            Err(value.error("this key needs `version = 2`: see docs/bring-up.md"))
        })?;
    } else {
        keys.extend(added.iter().chain(&riscv));
        unit_keys.extend(["interrupt", "coherent"]);
    }
    let architecture = file.clone().table(&keys)?.required("architecture")?;
    let architecture = architecture.one_of(&Architecture::ALL, Architecture::name)?;
    for value in riscv.iter().filter_map(|key| file.optional(key)) {
        value.ensure(architecture.is_riscv(), "only RISC-V has this key")?;
    }
    file.optional("unit").map(|unit| unit.table(&unit_keys)).transpose()?;
    Ok(architecture)
}

/// The banks, and the size of a stack. A table with that size alone leaves the banks to the devicetree.
fn memory(
    sources: &Sources<'_>,
    architecture: Architecture,
    version: u64,
) -> Result<(Vec<ram::Bank>, Option<u64>), Error> {
    let read = |value: &Value<'_>| ram::banks(value, architecture, version);
    let written = sources.written("ram");
    let has_no_bank = written.clone().is_some_and(|table| table.table(&["stack"]).is_ok());
    let banks = match has_no_bank && sources.devicetree.is_some() {
        true => sources.in_devicetree("ram", &[], read)?,
        false => sources.optional("ram", &[], read)?,
    };
    let banks = banks.ok_or_else(|| sources.missing("ram"))?;
    let first =
        written.and_then(|ram| ram.list("").map_or(Some(ram), |all| all.into_iter().next()));
    let stack = first.and_then(|bank| bank.optional("stack"));
    Ok((banks, stack.map(|value| ram::stack(&value, architecture)).transpose()?))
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

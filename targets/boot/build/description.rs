//! Turns a board description into constants for the crate, and a linker script for its RAM.

use std::error::Error;
use std::fmt::Debug;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::{env, fs};

use kernel_rma_board::{
    Architecture, Cache, Controller, Coordinates, Description, Hardware, Timer, Uart, VARIABLE,
};

/// Lets the crate be checked and documented with all its features. Nothing links with it.
const STAND_IN: &str = "version = 1\narchitecture = 'riscv64'\nclock = '1 MHz'\n\
    ram = { start = 0x8000_0000, size = '1 MiB' }\nunit.registers = 0x9000_0000\n\
    torus = { shape = '1', coordinates = 'unit' }";

/// Where QEMU leaves word of a cache. No segment covers it.
const EMULATION: &str =
    ".rma.emulation (NOLOAD) : ALIGN(8) { __rma_emulation = .; . += 8; } :NONE\n";

/// Writes the constants into `out`, and fits the two scripts of `architecture` to the board.
pub(crate) fn apply(
    out: &Path,
    architecture: &str,
    mut script: String,
    image: &str,
) -> Result<(String, String), Box<dyn Error>> {
    println!("cargo::rerun-if-env-changed={VARIABLE}");
    let (board, text) = match env::var_os(VARIABLE) {
        Some(path) => read(path.into(), architecture)?,
        None => {
            let advice = format!("the feature `board` needs a description: set {VARIABLE}");
            script += &format!("ASSERT(0, \"{advice}\")\n");
            (STAND_IN.parse()?, STAND_IN.into())
        }
    };
    fs::write(out.join("board.toml"), text)?;
    fs::write(out.join("board.rs"), constants(&board)?)?;
    fs::write(
        out.join("hardware.rs"),
        board.hardware.as_ref().map_or(Ok("QEMU".into()), hardware)?,
    )?;
    let devicetree = board.devicetree.as_deref().map(|path| {
        println!("cargo::rerun-if-changed={}", plain_name(path)?);
        Ok::<_, Box<dyn Error>>(fs::read(path)?)
    });
    fs::write(out.join("board.dtb"), devicetree.transpose()?.unwrap_or_default())?;
    // The launcher's two sections go.
    let mut image: Vec<_> = image.lines().filter(|line| !line.starts_with(".rma.")).collect();
    image.extend(env::var_os("CARGO_FEATURE_EMULATED_CACHE").map(|_| EMULATION));
    Ok((memory_map(&board, &script), image.join("\n")))
}

/// A name that can stand in a line for cargo.
fn plain_name(path: &Path) -> Result<&str, String> {
    let name = path.to_str().filter(|name| !name.contains(char::is_control));
    name.ok_or(format!("{path:?} is not a plain name"))
}

fn read(path: PathBuf, architecture: &str) -> Result<(Description, String), Box<dyn Error>> {
    let name = plain_name(&path)?;
    if path.is_relative() {
        // A build script runs in its own crate's folder, and cannot know the user's.
        return Err(format!("{VARIABLE} must be an absolute path, and is {name:?}").into());
    }
    println!("cargo::rerun-if-changed={name}");
    let board = Description::read(&path)?;
    let described = board.architecture.name();
    if described != architecture {
        return Err(
            format!("{name} describes {described}, and the build is for {architecture}").into()
        );
    }
    Ok((board, fs::read_to_string(&path)?))
}

/// The user's text is only ever in the form of a Rust string.
fn constants(board: &Description) -> Result<String, Box<dyn Error>> {
    let Description { clock, registers, topology, .. } = board;
    let (rank, straps) = match &board.coordinates {
        Coordinates::Unit => (None, "None".into()),
        Coordinates::Fixed(rank) => (Some(rank.0), "None".into()),
        Coordinates::Straps(word) => {
            (None, format!("Some(({}, &{:?}))", word.address, word.fields))
        }
        other => return Err(format!("this boot crate does not know {other:?}").into()),
    };
    let lengths = topology.lengths();
    let meshes: u8 = (0..lengths.len()).map(|d| u8::from(!topology.wraps(d)) << d).sum();
    let arguments: String = board.arguments.iter().map(|text| format!("{text}\0")).collect();
    let banks: Vec<_> = board.banks.iter().map(|bank| (&bank.addresses, bank.dma)).collect();
    let (devices, wait) = (devices(board), board.wait.as_millis());
    let coherent = board.hardware.as_ref().is_none_or(|hardware| hardware.coherent);
    // A Cortex-M's two cores take turns on one processor.
    let has_second_core = board.architecture == Architecture::CortexM
        || board.hardware.as_ref().is_none_or(|hardware| hardware.cores.count > 1);
    Ok(format!(
        "Description {{ clock: {clock}, banks: &{banks:?}, devices: &{devices:?}, \
         coherent: {coherent}, has_second_core: {has_second_core}, registers: {registers}, \
         arguments: {arguments:?}, lengths: &{lengths:?}, meshes: {meshes}, rank: {rank:?}, \
         straps: {straps}, wait: Duration::from_millis({wait}) }}"
    ))
}

/// The pages outside RAM that the image uses.
fn devices(board: &Description) -> Vec<Range<u64>> {
    let mut addresses = vec![board.registers];
    if let Coordinates::Straps(straps) = &board.coordinates {
        addresses.push(straps.address);
    }
    if let Some(Hardware { console, timer, .. }) = &board.hardware {
        match console.uart {
            Uart::Absent | Uart::Ns16550Port => {}
            Uart::Polled { status, .. } => addresses.extend([console.address, status]),
            _ => addresses.push(console.address),
        }
        addresses.extend(timer.address());
        if let Timer::Cmsdk { counters, .. } = timer {
            addresses.push(*counters);
        }
    }
    addresses.into_iter().map(|address| address & !0xfff..(address | 0xfff) + 1).collect()
}

/// The value of `HARDWARE` in `src/hardware.rs`.
fn hardware(hardware: &Hardware) -> Result<String, Box<dyn Error>> {
    let Hardware { cores, console, timer, controller, unit_interrupt, cache, finisher, .. } =
        hardware;
    let unknown = |part: &dyn Debug| format!("this boot crate does not know {part:?}");
    let mut fields = vec![
        format!("cores: {}, ids: {:?}", cores.count.min(2), first_two(&cores.ids)),
        format!("uart: Uart::{:?}, console: {}", console.uart, console.address),
        format!("divisor: {:?}, finisher: {finisher:?}", console.divisor),
        format!("timer: {}, unit_source: {unit_interrupt}", timer.address().unwrap_or(0)),
        format!("controller: {}", controller.address().unwrap_or(0)),
    ];
    fields.extend(match *timer {
        Timer::Clint { .. } | Timer::Hpet { .. } | Timer::SysTick => None,
        Timer::Generic { interrupt } => Some(format!("timer_source: {interrupt}")),
        Timer::Cmsdk { interrupt, counters, .. } => {
            Some(format!("timer_source: {interrupt}, counters: {counters}"))
        }
        _ => return Err(unknown(timer).into()),
    });
    fields.extend(match controller {
        Controller::Nvic | Controller::IoApic { .. } => None,
        Controller::Plic { contexts, .. } => {
            first_two(contexts).map(|two| format!("contexts: {two:?}"))
        }
        Controller::GicV2 { cpu_interface, .. } => Some(format!("cpu_interface: {cpu_interface}")),
        Controller::GicV3 { redistributors, .. } => {
            Some(format!("redistributors: {redistributors}"))
        }
        _ => return Err(unknown(controller).into()),
    });
    fields.extend(match cache {
        None => None,
        Some(Cache::Zicbom { line }) => Some(format!("cache_line: {line}")),
        Some(Cache::SifiveCcache { address }) => Some(format!("ccache: Some({address})")),
        Some(other) => return Err(unknown(other).into()),
    });
    Ok(format!("Hardware {{ {}, ..NOTHING }}", fields.join(", ")))
}

/// A lone item comes twice.
fn first_two<T: Copy>(items: &[T]) -> Option<[T; 2]> {
    items.first().map(|first| [*first, *items.get(1).unwrap_or(first)])
}

fn memory_map(Description { ram, stack, registers, .. }: &Description, script: &str) -> String {
    let (start, end) = (ram.start, ram.end);
    let stack = stack.map(|bytes| format!("__stack_size = {bytes:#x};\n")).unwrap_or_default();
    format!(
        "__ram_start = {start:#x};\n{stack}{script}
SECTIONS
{{
    .rma.registers {registers:#x} (NOLOAD) : {{ __rma_registers = .; . += 4K; }} :NONE
    .rma.board 0 (INFO) : {{ KEEP(*(.rma.board)) }}
    .rma.devicetree 0 (INFO) : {{ KEEP(*(.rma.devicetree)) }}
}}

ASSERT(__arena_start <= {end:#x},
    \"the image and its stacks do not fit the board's RAM: see ram.size and ram.stack\")
"
    )
}

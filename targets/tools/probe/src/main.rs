//! The `rma-probe` command, which `cargo xtask probe` starts.
//!
//! A [`node`] is behind a probe, under QEMU or in a dump, and gives probe-rs's `MemoryInterface`.
//! Loading, the log and the report use nothing else, and so are the same for all three.

mod arguments;
mod capture;
mod console;
mod image;
mod load;
mod memory;
mod node;
mod report;
mod rtt;
mod subject;

use std::fmt::Display;
use std::io::{self, Write};
use std::process::ExitCode;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::time::Instant;

use anyhow::{Context, Result, bail, ensure};
use arguments::{Command, EVENTS, Follow};
use capture::Extent;
use clap::Parser;
use console::{Console, Ending};
use kernel_rma_image::Strings;
use node::Node;
use node::dump::Dump;
use node::usb;
use report::Report;
use signal_hook::consts::{SIGINT, SIGTERM};
use signal_hook::flag;
use subject::Subject;

/// The exit statuses, beside a node's own, are those of `rma-run`.
const FAILED: u8 = 1;
const REFUSED: u8 = 2;
const TIMED_OUT: u8 = 124;

const NO_RTT: &str = "the image has no log: build it with the feature `rtt` of kernel-rma-start";

fn run(command: Command) -> Result<u8> {
    let signal = Arc::new(AtomicUsize::new(0));
    match command {
        Command::List => {
            let probes = usb::list();
            ensure!(!probes.is_empty(), usb::NO_PROBE);
            probes.iter().try_for_each(|probe| writeln!(io::stdout(), "{probe}"))?;
            Ok(0)
        }
        Command::Run(options) => follow(options, true, &signal),
        Command::Log(options) => follow(options, false, &signal),
        Command::Inspect { node, dump, events } => {
            let subject = Subject::new(node)?;
            let mut node: Box<dyn Node> = match dump {
                Some(path) => Box::new(Dump::read(&path)?),
                None => subject.attach()?,
            };
            catch_signals(&signal)?;
            inspect(&mut *node, &subject.report(events))
        }
        Command::Dump { node, output, brief } => {
            let subject = Subject::new(node)?;
            let extent = if brief { Extent::Nothing } else { subject.ram() };
            let mut node = subject.attach()?;
            catch_signals(&signal)?;
            let (saved, missed) =
                capture::capture(&mut *node, &subject.report(0), extent, &output, &signal)?;
            say(format_args!("{} has {saved} bytes of the node's memory", output.display()));
            if missed > 0 {
                say(format_args!("{missed} bytes of RAM could not be read, and are left out"));
            }
            Ok(0)
        }
    }
}

fn inspect(node: &mut dyn Node, report: &Report<'_>) -> Result<u8> {
    let report = node::halted(node, |cpus, memory| Ok(report.make(cpus, memory)))?;
    io::stdout().write_all(report.text.as_bytes()).context("cannot write the report")?;
    Ok(if report.errors == 0 { 0 } else { FAILED })
}

/// Shows a node's log, after loading and starting its image if `fresh`.
fn follow(Follow { node, timeout }: Follow, fresh: bool, signal: &Arc<AtomicUsize>) -> Result<u8> {
    let subject = Subject::new(node)?;
    let (image, mut node) = (&subject.image, subject.attach()?);
    let strings = Strings::read(&image.bytes)?;
    let mut console = Console::new(image, &strings);
    if fresh {
        node.reset()?;
        load::load(&mut *node.memory()?, &image.segments()?)?;
    } else {
        load::check(&mut *node.memory()?, image)?;
    }

    catch_signals(signal)?;
    if fresh {
        console.iter_mut().try_for_each(|console| console.attach(&mut *node.memory()?))?;
        let hardware = image.description()?.and_then(|description| description.hardware);
        node.start(image.entry, hardware.as_ref().map(|hardware| &hardware.cores))?;
    }
    let mut console = match console {
        Some(console) => console,
        None if fresh => {
            say(format_args!("the node has started, and {NO_RTT}"));
            return Ok(0);
        }
        None => bail!(NO_RTT),
    };

    let deadline = timeout.and_then(|timeout| Instant::now().checked_add(timeout));
    let ending = console.follow(&mut *node.memory()?, &mut io::stdout(), deadline, signal)?;
    let crash = console.crash.filter(|_| ending != Ending::Exited(0));
    let places = crash.map(|crash| crash.explain(&image.bytes)).unwrap_or_default();
    let (status, summary) = match ending {
        Ending::Exited(status) => (status, format!("the node exited with status {status}")),
        Ending::Interrupted(number) => (128 + number, "interrupted; the node goes on".into()),
        Ending::TimedOut => {
            inspect(&mut *node, &subject.report(EVENTS))?;
            (TIMED_OUT, "timed out; the node goes on".into())
        }
    };
    say([summary].into_iter().chain(places).collect::<Vec<String>>().join("\n  "));
    Ok(status)
}

/// The first signal leaves its number, so that the node can be let go. A second ends the command.
fn catch_signals(number: &Arc<AtomicUsize>) -> Result<()> {
    let signalled = Arc::new(AtomicBool::new(false));
    for signal in [SIGINT, SIGTERM] {
        flag::register_conditional_default(signal, signalled.clone())?;
        flag::register(signal, signalled.clone())?;
        flag::register_usize(signal, number.clone(), signal as usize)?;
    }
    Ok(())
}

/// A closed standard error does not change the exit status.
fn say(message: impl Display) {
    let _ = writeln!(io::stderr(), "rma-probe: {message:#}");
}

fn main() -> ExitCode {
    run(Command::parse()).map_err(say).unwrap_or(REFUSED).into()
}

//! MPI between two hosts over TCP, beside MPICH and `fi_pingpong` over TCP.
//!
//! The hosts are network namespaces joined by veth, with one rank each on a core of its own.
//! `allocate` is `rma_bench.c`, against the faster of MPICH's two network modules on each row. `round_trip` is that
//! program's 8 B ping-pong, against two transfers of `fi_pingpong` over the same libfabric and provider.

use std::ffi::OsString;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result};
use qemu_test_runner::Hosts;

use super::Arguments;
use super::comparison::{Comparison, Contender, Unit};
use super::library::{Library, output};
use super::report::{Goals, Report};
use super::site::Site;
use crate::hosts;
use crate::install::Tool;

const PINGPONG: Tool = Tool { program: "fi_pingpong", debian: &["libfabric-bin"], conda: &[] };
const GOALS: Goals = Goals { mean: Some(1.5), family: None, row: 0.8 };
const MODULES: [&str; 2] = ["ucx", "ofi"];
const ROUND_TRIP_GOAL: f64 = 1.0 / 1.2;
/// The benchmark's repeats are for shared memory, which is many times as fast.
const REPEATS: f64 = 0.02;

pub(super) fn rows() -> Vec<&'static str> {
    vec!["allocate", "round_trip"]
}

struct Pair {
    hosts: Hosts,
    cores: [usize; 2],
    scale: f64,
}

pub(super) fn run(arguments: &Arguments, chosen: &[&str]) -> Result<bool> {
    let (cores, runs) = (Site::new(false)?.cores, arguments.runs);
    let pair = Pair { hosts: hosts::prepare()?, cores, scale: REPEATS * arguments.scale };
    let ours = Library::ours(arguments)?.build("rma_bench", &[])?;
    let (interface, mut met) = (pair.hosts.link().0, true);
    println!(
        "\nTwo hosts over TCP on {interface}; medians of {runs} runs in turn on cores {cores:?}."
    );

    if chosen.contains(&"allocate") {
        let mpich = Library::mpich()?;
        let theirs = mpich.build("rma_bench", &[])?;
        let report = Report::measure(runs, 1 + MODULES.len(), GOALS, |index| match index {
            0 => output(&mut pair.rma_bench(&ours)),
            _ => output(pair.over_tcp(&mut pair.rma_bench(&theirs), MODULES[index - 1])),
        })?;
        println!("\nA window from MPI_Win_allocate, beside {} on each module.\n", mpich.title()?);
        println!("{}\n{report}", Comparison::heading(16, &MODULES));
        met &= report.meets_goals();
    }
    if chosen.contains(&"round_trip") {
        let pingpong = PINGPONG.ensure()?;
        let contenders: [Contender<'_>; 2] =
            [Box::new(|| pair.round_trip(&ours)), Box::new(|| pair.pingpong(&pingpong))];
        let comparison = Comparison::measure(runs, &contenders)?;
        println!("\n{}", Comparison::heading(16, &["pingpong"]));
        println!("{}", comparison.line("round_trip", Unit::Nanoseconds, Some(ROUND_TRIP_GOAL)));
        met &= comparison.meets(Some(ROUND_TRIP_GOAL));
    }
    Ok(met)
}

impl Pair {
    /// A job whose rank 0 is on host `a` and rank 1 on `b`, each on its core.
    fn job(&self, words: impl Fn(usize) -> Vec<OsString>) -> Command {
        let pinned = |rank: usize| ["taskset", "-c", &self.cores[rank].to_string()].map(Into::into);
        let seconds = (600.0 * (self.scale / REPEATS).max(1.0)) as u32;
        self.hosts.job("ab", seconds, |rank| [pinned(rank).into(), words(rank)].concat())
    }

    fn rma_bench(&self, program: &Path) -> Command {
        self.job(|_| vec![program.into(), "allocate".into(), self.scale.to_string().into()])
    }

    /// Holds MPICH to TCP between the hosts, which it would take for one machine.
    fn over_tcp<'a>(&self, command: &'a mut Command, module: &str) -> &'a mut Command {
        command.env("MPIR_CVAR_NOLOCAL", "1").env("MPIR_CVAR_CH4_NETMOD", module);
        command.env("UCX_TLS", "tcp,self").env("FI_PROVIDER", "tcp");
        command.envs(["UCX_NET_DEVICES", "FI_TCP_IFACE"].map(|name| (name, self.hosts.link().0)))
    }

    fn round_trip(&self, program: &Path) -> Result<f64> {
        let text = output(&mut self.rma_bench(program))?;
        let time = text.lines().find_map(|line| line.split_once("ping_pong_8B\t")?.1.parse().ok());
        time.with_context(|| format!("the benchmark timed no ping-pong:\n{text}"))
    }

    fn pingpong(&self, program: &Path) -> Result<f64> {
        let (interface, server) = self.hosts.link();
        // Its server would listen on every interface of the machine.
        anyhow::ensure!(interface != "lo", "fi_pingpong runs only in network namespaces");
        let test = format!(r#""$0" -p $provider -e rdm -d {interface} -S 8 -I 20000"#);
        // The client fails at once until the server listens.
        let client =
            format!("for try in $(seq 100); do {test} {server} && exit; sleep 0.1; done; exit 1");
        // What the library takes for `tcp`: the provider with no layer, under its name in 1.17 or later.
        let choose = r#"provider=tcp; "${0%/*}/fi_info" -l | grep -q ^net: && provider=net"#;
        let scripts = [format!("{choose}; exec {test}"), format!("{choose}; {client}")];
        let words =
            |rank: usize| vec!["sh".into(), "-c".into(), (&scripts[rank]).into(), program.into()];
        let text = output(&mut self.job(words))?;
        two_transfers(&text).with_context(|| format!("fi_pingpong gave no result:\n{text}"))
    }
}

/// The nanoseconds of two of the client's transfers.
fn two_transfers(report: &str) -> Option<f64> {
    let mut lines = report
        .lines()
        .filter(|line| line.starts_with("[1] "))
        .skip_while(|line| !line.contains("usec/xfer"));
    let column = lines.next()?.split_whitespace().position(|name| name == "usec/xfer")?;
    Some(2e3 * lines.next()?.split_whitespace().nth(column)?.parse::<f64>().ok()?)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_round_trip_is_two_of_the_clients_transfers() {
        let report =
            "[1] refused\n[1] bytes time usec/xfer rate\n[0] 8 1s 9.00 1\n[1] 8 1s 4.25 1\n";
        assert_eq!(two_transfers(report), Some(8500.0));
        assert_eq!(two_transfers("[1] bytes time usec/xfer rate\n"), None);
    }
}

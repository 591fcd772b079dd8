//! The HAL's conformance suite over loopback, with each software provider. The nodes are threads,
//! and the segment that they share carries only what stays on one "machine".

use std::fmt;

use kernel_rma_fabric::{FabricDevice, Network, Peer, Port, Settings};
use kernel_rma_hal::conformance::{Verdict, checks};
use kernel_rma_hal::{Arena, Environment, OpenError, Options, Rank, Task, Unavailable, WaitNote};
use kernel_rma_linux::{Process, run_threads};

struct Node<'a> {
    process: &'a mut Process,
    network: Network,
}

impl Environment for Node<'_> {
    type Device = FabricDevice<<Process as Environment>::Device>;

    fn open(&mut self, options: Options) -> Result<Self::Device, OpenError> {
        Ok(self.network.join(self.process.open(options)?, options))
    }

    fn arena(&mut self) -> &mut Arena {
        self.process.arena()
    }

    fn argument(&self, index: usize) -> Option<&'static str> {
        self.process.argument(index)
    }

    fn print(&self, line: fmt::Arguments<'_>) {
        self.process.print(line);
    }

    fn spawn(&mut self, task: Task) -> Result<(), Unavailable> {
        self.process.spawn(task)
    }

    fn join(&mut self) {
        self.process.join();
    }
}

/// Needs every node's next one to be mapped.
const MAPPED: &[&str] = &["revocation_waits_for_mappings"];
/// These need one way to reach every node's next one.
const UNIFORM: &[&str] = &[
    "transfers_move_exactly_their_bytes",
    "many_transfers_each_end_once",
    "refused_transfers_change_nothing",
    "nothing_lands_after_a_revocation",
    "revocation_waits_for_mappings",
    "a_put_wakes_its_target",
];

fn on_loopback(provider: &str) -> Settings {
    let mut settings = Settings::new();
    (settings.provider, settings.interface) = (Some(provider.into()), Some("lo".into()));
    settings
}

fn conform(provider: &str, plain: bool, machines: &[u32], not_offered: &[&str]) {
    let mut settings = on_loopback(provider);
    (settings.plain, settings.timeout) = (plain, None);
    let ports: Vec<_> = machines.iter().map(|_| Port::open(&settings, 4).unwrap()).collect();
    let peer = |(port, &machine): (&Port, _)| Peer::new(Rank(machine), port.address().into());
    let peers: Vec<_> = ports.iter().zip(machines).map(peer).collect();
    let connect = |(rank, port): (_, Port)| port.connect(Rank(rank), &peers, |it| panic!("{it}"));
    let networks: Vec<_> = (0..).zip(ports).map(|it| connect(it).unwrap()).collect();
    networks.iter().for_each(|network| network.start_watching(|| WaitNote::NONE));

    let program = |process: &mut Process| {
        let mut node = Node { network: networks[process.rank().0 as usize].clone(), process };
        for check in checks() {
            let name = check.name();
            let verdict = check.run(&mut node).unwrap_or_else(|why| panic!("{name}: {why}"));
            assert_eq!(verdict == Verdict::Passed, !not_offered.contains(&name), "{name}");
        }
        node.network.retire();
    };
    let settings = kernel_rma_linux::Settings::new().arena_bytes(64 << 20);
    run_threads(machines.len().to_string().parse().unwrap(), settings, program).unwrap();
}

#[test]
fn a_node_on_each_machine_conforms() {
    conform("tcp", false, &[0, 1], MAPPED);
    conform("tcp", false, &[0, 1, 2], MAPPED);
}

#[test]
fn two_nodes_on_each_machine_conform() {
    conform("tcp", false, &[0, 1, 0, 1], MAPPED);
    conform("tcp", false, &[0, 0, 2, 2], UNIFORM);
}

#[test]
fn the_paths_for_demanding_providers_conform() {
    conform("tcp", true, &[0, 1], MAPPED);
}

#[test]
fn reliable_datagrams_over_udp_conform() {
    conform("udp", false, &[0, 1], MAPPED);
}

#[test]
fn reliable_datagrams_over_connections_conform() {
    conform("tcp;ofi_rxm", false, &[0, 1], MAPPED);
    conform("tcp;ofi_rxm", true, &[0, 1], MAPPED);
}

//! A rank that a process manager has started, on one machine or several.
//!
//! ```text
//! gather "seat"   where each rank runs, and so which share a machine
//! gather "way"    each machine's memory, made by its lowest rank; with several, each rank's port
//! ```
//!
//! A machine's segment has a record for every rank of the job, so that a rank has one number, but
//! arenas only for as many ranks as the fullest machine has.

mod ending;
mod pmi;
mod seat;

use std::{env, io};

pub use ending::finish;
use kernel_rma_fabric::{Loss, Network, Peer, Port};
use kernel_rma_hal::{Rank, Topology};
use pmi::Pmi;
use seat::Seat;

use crate::memory::{Files, size};
use crate::process::Ticket;
use crate::{Job, Linux, Settings, View, context};

/// What other kinds of manager set. Each rank would take itself for the only one.
const UNSPOKEN: [&str; 2] = ["PMI_PORT", "PMIX_RANK"];
/// The most bytes of one rank's error that the others hear.
const LONGEST_ERROR: usize = 400;

pub(crate) struct Joined {
    pub(crate) view: &'static View,
    pub(crate) rank: Rank,
    /// The number of its arena: how many lower ranks its machine has.
    pub(crate) arena: u32,
    pub(crate) host: Linux,
    /// How many ranks share this one's cores, itself included.
    pub(crate) rivals: usize,
    pub(crate) network: Option<Network>,
}

/// The rank that a manager gives this process, which is 0 with no manager.
pub(crate) fn rank() -> Option<Rank> {
    if pmi::is_offered() { pmi::number("PMI_RANK").ok().map(Rank) } else { Some(Rank(0)) }
}

/// Meets the other ranks, if a manager has started this process.
pub(crate) fn join() -> io::Result<Option<Joined>> {
    if pmi::is_offered() {
        return meet(ending::manager()?).map(Some);
    }
    UNSPOKEN.iter().find(|name| env::var_os(name).is_some()).map_or(Ok(None), |name| {
        Err(io::Error::other(format!(
            "{name} is set and PMI_FD is not: use rma-run, MPICH's mpiexec or srun --mpi=pmi2"
        )))
    })
}

fn meet(pmi: &'static Pmi) -> io::Result<Joined> {
    let (rank, own) = (pmi.rank, pmi.rank.0 as usize);
    let (seats, ()) = gather(pmi, "seat", Seat::own().map(|seat| (seat.encode(), ())))?;
    let seats = seats.iter().map(|seat| Seat::decode(seat)).collect::<Option<Vec<_>>>();
    let seats = seats.ok_or_else(foreign)?;
    let (machines, rivals) = (seat::machines(&seats), seats[own].rivals(&seats));

    let (ways, port) = gather(pmi, "way", prepare(rank, &machines))?;
    let ways = ways.iter().map(|way| Way::decode(way)).collect::<Option<Vec<_>>>();
    let ways = ways.ok_or_else(foreign)?;

    let first = machines[own].0 as usize;
    let ticket = ways[first].ticket.as_ref().ok_or_else(foreign)?;
    let arena = machines[..own].iter().filter(|&&other| other == machines[own]).count() as u32;
    let view = map(ticket, arena)?;
    let (segment, host) = (view.segment(), Linux::new(ticket.barriers, view));

    watch_neighbour(pmi, &seats, &machines)?;
    let peers = machines.iter().zip(ways).map(|(&first, way)| Peer::new(first, way.address));
    let network = port.map(|port| connect(pmi, port, peers.collect(), seats)).transpose()?;
    let far = network.clone();
    ending::before_barrier(move || {
        segment.retire(rank, &Linux::default());
        far.iter().for_each(Network::retire);
    });
    Ok(Joined { view, rank, arena, host, rivals, network })
}

fn foreign() -> io::Error {
    io::Error::other("another rank has another version of the library")
}

/// How a rank is reached.
struct Way {
    /// Its machine's memory, if it is the first rank there.
    ticket: Option<Ticket>,
    /// Its port's, in a job on several machines.
    address: Vec<u8>,
}

impl Way {
    fn encode(&self) -> Vec<u8> {
        let ticket = self.ticket.as_ref().map(Ticket::to_string).unwrap_or_default();
        [ticket.as_bytes(), &self.address].join(&0)
    }

    fn decode(bytes: &[u8]) -> Option<Self> {
        let mut parts = bytes.splitn(2, |&byte| byte == 0);
        let ticket = Ticket::parse(str::from_utf8(parts.next()?).ok()?);
        Some(Self { ticket, address: parts.next()?.into() })
    }
}

/// Makes what this rank's [`Way`] leads to.
fn prepare(rank: Rank, machines: &[Rank]) -> io::Result<(Vec<u8>, Option<Port>)> {
    let job = (machines[rank.0 as usize] == rank).then(|| make_memory(machines)).transpose()?;
    let open = || Port::open(&kernel_rma_fabric::Settings::from_environment()?, machines.len());
    let port = machines.iter().any(|&first| first != Rank(0)).then(open).transpose()?;
    let address = port.as_ref().map(Port::address).unwrap_or_default().into();
    Ok((Way { ticket: job.map(|job| job.publish(rank)), address }.encode(), port))
}

/// Arenas are equal on all machines, whatever memory each has, so that symmetric addresses are too.
fn make_memory(machines: &[Rank]) -> io::Result<Job> {
    let mut sizes = vec![0; machines.len()];
    machines.iter().for_each(|first| sizes[first.0 as usize] += 1);
    let (ranks, fullest) = (machines.len() as u32, sizes.into_iter().fold(1, u32::max));
    let wanted = if fullest == ranks { size::whole_machine() } else { usize::MAX };
    let topology = Topology::balanced(ranks).map_err(io::Error::other)?;
    Job::with_plan(size::largest_plan(topology, fullest, wanted), Settings::new())
}

fn map(ticket: &Ticket, arena: u32) -> io::Result<&'static View> {
    let files = Files::open(ticket.owner, &ticket.descriptors);
    let view = files.and_then(|files| View::for_process(files, arena));
    view.map_err(context(format!("cannot map the memory of rank {}", ticket.rank)))
}

/// Each rank watches the next one on its machine, since not every manager ends a job that loses one.
fn watch_neighbour(pmi: &'static Pmi, seats: &[Seat], machines: &[Rank]) -> io::Result<()> {
    let own = pmi.rank.0 as usize;
    let mut others = (own + 1..seats.len()).chain(0..own);
    let Some(next) = others.find(|&other| machines[other] == machines[own]) else { return Ok(()) };
    let cause = format!("lost rank {next} on {}: its process has ended", seats[next].host);
    let watched = ending::watch(seats[next].process, move || ending::lose(pmi, cause));
    watched.map_err(context(format!("cannot watch rank {next}")))
}

fn connect(
    pmi: &'static Pmi,
    port: Port,
    peers: Vec<Peer>,
    seats: Vec<Seat>,
) -> io::Result<Network> {
    port.connect(pmi.rank, &peers, move |loss: Loss| match loss.peer {
        Some(peer) => {
            let host = &seats[peer.0 as usize].host;
            ending::lose(pmi, format_args!("lost rank {peer} on {host}: {}", loss.cause))
        }
        None => ending::lose(pmi, loss),
    })
}

/// Gives every rank's bytes, and the rest of `own`. If any rank has failed, all do, with its cause.
fn gather<T>(
    pmi: &Pmi,
    topic: &str,
    own: io::Result<(Vec<u8>, T)>,
) -> io::Result<(Vec<Vec<u8>>, T)> {
    let (mut value, failed) = match &own {
        Ok((value, _)) => (value.clone(), false),
        Err(error) => (error.to_string().bytes().take(LONGEST_ERROR).collect(), true),
    };
    value.push(failed.into());
    let values = pmi.gather(topic, &value);
    let (rest, mut values) = (own?.1, values?);
    for (rank, value) in values.iter_mut().enumerate() {
        if value.pop() != Some(0) {
            let cause = String::from_utf8_lossy(value);
            return Err(io::Error::other(format!("rank {rank} cannot start: {cause}")));
        }
    }
    Ok((values, rest))
}

//! A rank that a process manager has started, on one machine or several.
//!
//! A machine's segment has a record for every rank of the job, so that a rank has one number, but
//! arenas only for as many ranks as the fullest machine has.

mod ending;
mod environment;
mod exchange;
mod guardian;
mod location;
mod monitor;
mod pmi;
mod pmi1;
mod pmix;

use std::fs::File;
use std::io;

pub use ending::finish;
pub(crate) use ending::note_finalised;
use exchange::{Placement, foreign};
use kernel_rma_fabric::{Loss, Network, Peer, Port};
use kernel_rma_hal::{Rank, Topology, WaitNote};
use location::Location;
use monitor::Monitor;
use pmi::Pmi;

use crate::memory::{Files, size};
use crate::process::Ticket;
use crate::{Job, Linux, Settings, View, context, presence, without_signals};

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
    pmi::offer().map_or(Some(0), |offer| pmi::number(offer.rank).ok()).map(Rank)
}

/// Meets the other ranks, if a manager has started this process.
pub(crate) fn join() -> io::Result<Option<Joined>> {
    if let Some(offer) = pmi::offer() {
        return meet(ending::manager(offer)?).map(Some);
    }
    environment::check_alone().map(|()| None)
}

fn meet(pmi: &'static Pmi) -> io::Result<Joined> {
    let (rank, location) = (pmi.rank, Location::own());
    let placement = exchange::place(pmi, &location);
    let (host, placement) = (location?.host, placement?);
    if let Some(socket) = pmi.descriptor().filter(|_| pmi.ranks > 1) {
        let message = format!(
            "lost rank {rank} on {host}: its process has ended or called exec, without finalising"
        );
        // Where there is no shell, the other ranks still end the job if the manager does not.
        let _ = guardian::start(socket, &message);
    }

    let prepared = prepare(pmi, placement, host);
    let contacts =
        exchange::gather(pmi, placement.leader, prepared.as_ref().map(|it| it.0.encode()));
    let (port, contacts) = (prepared?.1, contacts?);
    let contacts: Option<Vec<_>> = contacts.iter().map(|it| Contact::decode(it)).collect();
    let contacts = contacts.filter(|all| all.len() == pmi.ranks as usize).ok_or_else(foreign)?;

    let ticket = contacts[placement.leader.0 as usize].ticket.as_ref().ok_or_else(foreign)?;
    let (view, presence) = map(ticket, rank, placement.index)?;
    let (segment, host) = (view.segment(), Linux::new(ticket.barriers, view));
    let neighbour = neighbour(rank, &contacts);
    let network = port.map(|port| without_signals(|| connect(pmi, port, contacts))).transpose()?;
    // No rank is silent any more because it is still starting.
    pmi.barrier()?;
    if let Some(network) = &network {
        network.start_watching(move || segment.wait_note(rank).unwrap_or(WaitNote::NONE));
    }
    let monitor = Monitor { pmi, segment, presence, neighbour, network: network.clone() };
    without_signals(|| monitor.start())?;
    let remote = network.clone();
    ending::before_barrier(move || {
        segment.retire(rank, &Linux::default());
        remote.iter().for_each(Network::retire);
    });
    let (arena, rivals) = (placement.index, placement.rivals as usize);
    Ok(Joined { view, rank, arena, host, rivals, network })
}

/// How a rank is reached.
struct Contact {
    leader: Rank,
    host: String,
    /// Its machine's memory, if it is the leader.
    ticket: Option<Ticket>,
    /// Its port's, in a job on several machines.
    address: Vec<u8>,
}

impl Contact {
    fn encode(&self) -> Vec<u8> {
        let Self { leader, host, ticket, address } = self;
        let ticket = ticket.as_ref().map(Ticket::to_string).unwrap_or_default();
        [format!("{leader}\n{host}\n{ticket}\n").as_bytes(), address].concat()
    }

    fn decode(bytes: &[u8]) -> Option<Self> {
        let mut parts = bytes.splitn(4, |&byte| byte == b'\n');
        let mut text = || str::from_utf8(parts.next()?).ok();
        let leader = Rank(text()?.parse().ok()?);
        let (host, ticket) = (text()?.into(), Ticket::parse(text()?));
        Some(Self { leader, host, ticket, address: parts.next()?.into() })
    }
}

/// Makes the machine's memory if this rank leads it, and opens a port if there are other machines.
fn prepare(pmi: &Pmi, placement: Placement, host: String) -> io::Result<(Contact, Option<Port>)> {
    let Placement { leader, fullest, .. } = placement;
    let job = (leader == pmi.rank).then(|| make_memory(pmi.ranks, fullest)).transpose()?;
    let open = || Port::open(&kernel_rma_fabric::Settings::from_environment()?, pmi.ranks as usize);
    let port = (fullest < pmi.ranks).then(|| without_signals(open)).transpose()?;
    let address = port.as_ref().map(Port::address).unwrap_or_default().into();
    let ticket = job.map(|job| job.publish(leader));
    Ok((Contact { leader, host, ticket, address }, port))
}

/// Arenas are equal on all machines, whatever memory each has, so that symmetric addresses are too.
fn make_memory(ranks: u32, fullest: u32) -> io::Result<Job> {
    let wanted = if fullest == ranks { size::whole_machine() } else { usize::MAX };
    let topology = Topology::balanced(ranks).map_err(io::Error::other)?;
    Job::with_plan(size::largest_plan(topology, fullest, wanted), Settings::new())
}

/// Maps the machine's memory. Also gives the file in which its ranks show that they are there.
fn map(ticket: &Ticket, rank: Rank, arena: u32) -> io::Result<(&'static View, File)> {
    let mapped = Files::open(ticket.owner, &ticket.descriptors).and_then(|files| {
        presence::announce(files.descriptors()[0], rank)?;
        let presence = presence::reopen(files.descriptors()[0])?;
        Ok((View::for_process(files, arena)?, presence))
    });
    mapped.map_err(context(format!("cannot map the memory of rank {}", ticket.rank)))
}

/// The next rank on the same machine, and that machine's name.
fn neighbour(rank: Rank, contacts: &[Contact]) -> Option<(Rank, String)> {
    let own = rank.0 as usize;
    let mut others = (own + 1..contacts.len()).chain(0..own);
    let next = others.find(|&other| contacts[other].leader == contacts[own].leader)?;
    Some((Rank(next as u32), contacts[next].host.clone()))
}

fn connect(pmi: &'static Pmi, port: Port, contacts: Vec<Contact>) -> io::Result<Network> {
    let split = |it: Contact| (Peer::new(it.leader, it.address), it.host);
    let (peers, hosts): (Vec<_>, Vec<_>) = contacts.into_iter().map(split).unzip();
    port.connect(pmi.rank, &peers, move |loss: Loss| match loss.peer {
        Some(peer) => {
            let host = &hosts[peer.0 as usize];
            ending::lose(pmi, format_args!("lost rank {peer} on {host}: {}", loss.cause))
        }
        None => ending::lose(pmi, loss),
    })
}

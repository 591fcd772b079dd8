//! The ranks of ARMCI's world, and the order of operations on each.
//!
//! An operation sees the effect of every blocking one that came before it on the same rank. The core
//! orders only accumulates among themselves, so anything else first flushes what may be in flight.
//! On mapped memory nothing ever is.
//!
//! Every access here is relaxed: the program orders its threads' calls, and the context all else.

use core::sync::atomic::Ordering::Relaxed;
use kernel_rma::hal::atomic::{AtomicBool, AtomicU32};

use kernel_rma::Group;
use spin::Once;

use super::directory::LastUsed;
use super::failure::Failure;
use super::life::Session;
use super::prelude::*;

/// The node of an entry past the world's last rank.
const NOBODY: u32 = u32::MAX;

/// An entry for each node of the job, of which the world takes the first.
static PEERS: Once<Vec<Peer>> = Once::new();

pub(super) struct Peer {
    pub(super) proc: c_int,
    node: AtomicU32,
    pub(super) last_used: LastUsed,
    /// Whether any operation has gone to it through the context.
    used_context: AtomicBool,
    pub(super) puts: Outstanding,
    pub(super) accumulates: Outstanding,
    pub(super) notices_sent: AtomicU32,
    pub(super) notices_taken: AtomicU32,
}

/// Blocking operations that have returned, and how many of them a flush has covered.
#[derive(Default)]
pub(super) struct Outstanding {
    returned: AtomicU32,
    flushed: AtomicU32,
}

impl Outstanding {
    pub(super) fn add(&self) {
        self.returned.fetch_add(1, Relaxed);
    }

    fn is_open(&self) -> bool {
        self.returned.load(Relaxed) != self.flushed.load(Relaxed)
    }
}

impl Peer {
    #[inline]
    pub(super) fn get(proc: c_int) -> Result<&'static Self> {
        #[cold]
        fn unknown(proc: c_int) -> Failure {
            match Session::get() {
                Ok(session) => failure!("no rank {proc}: there are {}", session.world.procs.len()),
                Err(failure) => failure,
            }
        }

        let peer = PEERS.get().and_then(|peers| peers.get(proc as usize));
        peer.filter(|peer| peer.node().0 != NOBODY).ok_or_else(|| unknown(proc))
    }

    /// How many ranks the world can have.
    pub(super) fn count() -> c_int {
        PEERS.get().map_or(0, |peers| peers.len() as c_int)
    }

    /// Makes `group` the world, or with none leaves no rank.
    pub(super) fn set_world(group: Option<Group<Device>>) {
        if let Some(group) = group {
            PEERS.call_once(|| (0..group.world().nodes() as c_int).map(Self::new).collect());
        }
        for peer in PEERS.get().into_iter().flatten() {
            let node = group.and_then(|group| group.node(Rank(peer.proc as u32)).ok());
            peer.node.store(node.map_or(NOBODY, |node| node.0), Relaxed);
            peer.notices_sent.store(0, Relaxed);
            peer.notices_taken.store(0, Relaxed);
        }
    }

    fn new(proc: c_int) -> Self {
        Self {
            proc,
            node: NOBODY.into(),
            last_used: LastUsed::default(),
            used_context: false.into(),
            puts: Outstanding::default(),
            accumulates: Outstanding::default(),
            notices_sent: 0.into(),
            notices_taken: 0.into(),
        }
    }

    /// Its rank in the job.
    #[inline]
    pub(super) fn node(&self) -> Rank {
        Rank(self.node.load(Relaxed))
    }

    #[inline]
    pub(super) fn has_used_context(&self) -> bool {
        self.used_context.load(Relaxed)
    }

    /// Comes before an operation that goes through the context.
    pub(super) fn order_after_earlier(&self, accumulates: bool) -> Result {
        self.used_context.store(true, Relaxed);
        let overtakes = self.puts.is_open() || !accumulates && self.accumulates.is_open();
        if overtakes { self.flush() } else { Ok(()) }
    }

    pub(super) fn flush(&self) -> Result {
        let counts = [&self.puts, &self.accumulates].map(|t| (t, t.returned.load(Relaxed)));
        world()?.flush(self.node())?;
        counts.into_iter().for_each(|(count, covered)| count.flushed.store(covered, Relaxed));
        Ok(())
    }
}

//! A process's whole memory as a region, for the interfaces that name unregistered addresses.
//!
//! Nothing is open until [`expose`] is called. Where peers can map the arena it is a second region,
//! so that accesses to the [`heap`](super::heap) are direct.
#![expect(unsafe_code, reason = "opens all of the process's memory to its job")]

use core::ops::Range;
use core::ptr::{self, NonNull};

use kernel_rma::hal::Device as _;
use kernel_rma::raw::Reservation;
use kernel_rma::{Endpoint, ErrorKind, Key, Node, Rank, Remote, Result, Rights};
use spin::Once;

use super::{Device, Lock, platform};

/// Addresses, and their key on every rank.
struct Part {
    addresses: Range<usize>,
    key: Key,
}

struct Parts {
    whole: Part,
    /// Empty unless the arena lies at the same addresses on every rank.
    arena: Part,
    /// The addresses that this rank names through `arena`: none if it could not map a peer's whole arena.
    direct: Range<usize>,
}

/// Given a rank and a pointer through which this process reaches that rank's memory, the address at
/// which the rank itself has it.
pub type OwnersAddress = fn(Rank, usize) -> Option<usize>;

static PARTS: Once<Parts> = Once::new();
static OWNERS_ADDRESS: Once<OwnersAddress> = Once::new();
static UNEXPOSED: Lock<Option<[Reservation<Device>; 2]>> = Lock::new(None);

/// Sets the two keys aside, before anything else can take their entries.
pub(super) fn reserve(node: &'static Node<Device>) -> Result {
    let slots = node.device().limits().regions;
    let [whole, arena] = [Reservation::new(node, slots - 1)?, Reservation::new(node, slots - 2)?];
    PARTS.call_once(|| Parts {
        whole: Part { addresses: platform::all_addresses(), key: whole.key() },
        arena: Part { addresses: platform::common_arena(), key: arena.key() },
        direct: if platform::maps_on_demand() { 0..0 } else { platform::common_arena() },
    });
    *UNEXPOSED.lock() = Some([whole, arena]);
    Ok(())
}

/// Opens this process's memory to its job for gets, puts and accumulates, unless that has been done.
/// It is local: a rank names a peer's addresses only once it knows that the peer has called it.
pub fn expose() -> Result {
    let Parts { whole, arena, .. } = PARTS.get().ok_or(ErrorKind::ShutDown)?;
    let mut unexposed = UNEXPOSED.lock();
    for (reservation, part) in unexposed.take().into_iter().flatten().zip([whole, arena]) {
        if let Some(start) = NonNull::new(ptr::with_exposed_provenance_mut(part.addresses.start)) {
            let memory = NonNull::<[u8]>::slice_from_raw_parts(start, part.addresses.len());
            // SAFETY: peers touch only the addresses that the C program names, and it answers for
            // those as for its own pointers. The region is never deregistered.
            drop(unsafe { reservation.register_raw(memory, Rights::FULL) }?);
        }
    }
    Ok(())
}

/// Has [`remote`] accept the pointers to peers' memory that an interface has given to the program.
pub fn accept_pointers(owners_address: OwnersAddress) {
    OWNERS_ADDRESS.call_once(|| owners_address);
}

/// The place that `address` names at `endpoint`.
///
/// # Errors
///
/// `OutOfRange` for an address that no process has, such as null. One that is merely not mapped at
/// the target faults there, as a local access would.
#[inline]
pub fn remote(endpoint: impl Into<Endpoint>, address: usize) -> Result<Remote> {
    let Parts { whole, arena, direct } = PARTS.get().ok_or(ErrorKind::ShutDown)?;
    let endpoint: Endpoint = endpoint.into();
    let translate = OWNERS_ADDRESS.get().filter(|_| !direct.contains(&address));
    let address = translate.and_then(|find| find(endpoint.rank, address)).unwrap_or(address);
    let part = match address {
        _ if direct.contains(&address) => arena,
        _ if whole.addresses.contains(&address) => whole,
        _ => return Err(ErrorKind::OutOfRange.into()),
    };
    Ok(Remote::new(endpoint, part.key).at((address - part.addresses.start) as u64))
}

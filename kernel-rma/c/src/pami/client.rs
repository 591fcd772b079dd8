//! Clients. Each has a slot, which gives it the same contexts of the core on every node.
//!
//! ```text
//! create    barrier: no node still sends for the slot's last client
//!           barrier: every node keeps what arrives, and has exposed its memory
//! destroy   drop what arrives from now on, and wait until all that was sent has arrived
//! ```
//!
//! Invariant: no thread uses a client while another destroys it, as the interface asks.
#![expect(unsafe_code, reason = "exports names, and removes handles")]

use core::ffi::c_char;
use core::sync::atomic::Ordering::{Acquire, Release};
use kernel_rma::hal::atomic::AtomicBool;

use kernel_rma::hal::Device as _;

use super::attribute::Configuration;
use super::context::{self, Context};
use super::status::{Fault, NO_MEMORY, Result, Status, answer, given};
use super::{collective, kind};
use crate::runtime::{self, EXTRA_CONTEXTS, Handles, Interface, World, progress, space};

/// How many clients can exist at once. Where contexts are few, one client has them all.
pub(super) const SLOTS: u8 = if EXTRA_CONTEXTS > 2 { 2 } else { 1 };
/// How many contexts each can have.
pub(super) const CONTEXTS: u8 = EXTRA_CONTEXTS / SLOTS;

#[derive(Clone, Copy)]
pub(super) struct Client {
    pub(super) world: &'static World,
    pub(super) slot: u8,
    /// The handle of its world geometry.
    pub(super) geometry: usize,
}

static CLIENTS: Handles<Client, { kind::CLIENT }> = Handles::new();
static TAKEN: [AtomicBool; SLOTS as usize] = [const { AtomicBool::new(false) }; _];

#[unsafe(no_mangle)]
static PAMI_CLIENT_NULL: usize = 0;

pub(super) fn find(handle: usize) -> Result<Client> {
    CLIENTS.get(handle).copied().ok_or(Fault::Invalid("the client is null, destroyed or no client"))
}

/// The world, for a call that names no client.
pub(super) fn world() -> Result<&'static World> {
    runtime::world(Interface::Pami).ok_or(Fault::Invalid("there is no client"))
}

impl Client {
    pub(super) fn contexts(self) -> impl Iterator<Item = &'static Context> + Clone {
        context::all().filter(move |context| context.slot == self.slot)
    }

    fn create(world: &'static World, slot: u8) -> Result<usize> {
        space::expose()?;
        context::prepare(world, slot)?;
        let (geometry, group) = collective::create_world(world, slot)?;
        let client = Self { world, slot, geometry };
        let meet = || {
            group.barrier()?;
            client.contexts().for_each(Context::reopen);
            group.barrier()?;
            CLIENTS.insert(client).or(Err(NO_MEMORY))
        };
        meet().inspect_err(|_| collective::destroy_all(slot))
    }

    fn destroy(self) -> Result {
        self.contexts().for_each(Context::close);
        while !self.contexts().all(Context::is_quiet) {
            progress::advance_all(self.world);
            let device = self.world.node().device();
            device.fault().map_or(Ok(()), Err)?;
            device.relax();
        }
        collective::destroy_all(self.slot);
        Ok(())
    }
}

fn vacate(slot: u8) {
    // Release: pairs with the swap in `PAMI_Client_create`.
    TAKEN[usize::from(slot)].store(false, Release);
}

#[unsafe(no_mangle)]
extern "C" fn PAMI_Client_create(
    name: Option<&c_char>,
    client: Option<&mut usize>,
    _configuration: *const Configuration,
    _count: usize,
) -> Status {
    answer("PAMI_Client_create", || {
        let (_, client) = (given(name)?, given(client)?);
        // Acquire: pairs with `vacate`.
        let slot = (0..SLOTS).find(|&slot| !TAKEN[usize::from(slot)].swap(true, Acquire));
        let slot = slot.ok_or(Fault::Exhausted("two clients exist already"))?;
        let world = runtime::open(Interface::Pami).inspect_err(|_| vacate(slot))?;
        *client = Client::create(world, slot).inspect_err(|_| {
            vacate(slot);
            // The first failure is the one to report.
            let _ = runtime::close(Interface::Pami);
        })?;
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn PAMI_Client_destroy(handle: Option<&mut usize>) -> Status {
    answer("PAMI_Client_destroy", || {
        let handle = given(handle)?;
        let client = find(*handle)?;
        client.contexts().try_for_each(Context::retire)?;
        client.destroy()?;
        // SAFETY: PAMI forbids using a client while it is destroyed, so nothing borrows its entry.
        unsafe { CLIENTS.remove(core::mem::take(handle)) };
        vacate(client.slot);
        Ok(runtime::close(Interface::Pami)?)
    })
}

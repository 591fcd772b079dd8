//! Registered memory.
//!
//! Invariant: the program keeps a region's memory valid until it has destroyed the region, and no
//! thread names a region while another destroys it.
#![expect(unsafe_code, reason = "exports names, and registers the program's memory")]

use core::time::Duration;

use kernel_rma::hal::Device as _;
use kernel_rma::{Endpoint, ErrorKind, Key, Region, Remote, Rights, Span};

use crate::pami::buffer::Buffer;
use crate::pami::status::{Fault, NO_MEMORY, Result, Status, answer, given, require};
use crate::pami::{context, kind};
use crate::runtime::{self, Handles, Lock, World};

pub(in crate::pami) const MEMREGION_SIZE: usize = size_of::<[usize; 8]>();

/// How long this task's own operations may take to let go of a region. Peers may take any time.
const PATIENCE: Duration = Duration::from_secs(1);
const SEAL: u32 = u32::from_le_bytes(*b"PAMI");

/// A region that is closed when it is dropped.
pub(in crate::pami) struct Registration {
    world: &'static World,
    region: Region<u8>,
}

impl Registration {
    /// # Safety
    ///
    /// The buffer's bytes stay valid until the result is dropped.
    pub(in crate::pami) unsafe fn new(world: &'static World, buffer: &Buffer) -> Result<Self> {
        // SAFETY: this function's caller keeps the bytes valid until the registration is dropped.
        let region = unsafe { world.node().register_raw(buffer.memory(), Rights::FULL) }?;
        Ok(Self { world, region })
    }

    pub(in crate::pami) fn span(&self) -> Span {
        self.region.span()
    }

    fn close(&mut self) -> kernel_rma::Result {
        let (node, deadline) = (self.world.node(), runtime::now().after(PATIENCE));
        loop {
            let waits = !self.region.is_pinned() || runtime::now() < deadline;
            match node.deregister(&mut self.region) {
                Err(error) if error.kind() == ErrorKind::Busy && waits => node.device().relax(),
                outcome => return outcome.map(drop),
            }
        }
    }
}

impl Drop for Registration {
    fn drop(&mut self) {
        if !self.region.is_empty()
            && let Err(error) = self.close()
        {
            runtime::abort("the end of a PAMI transfer", error);
        }
    }
}

/// The start of a `pami_memregion_t`.
#[derive(Default)]
#[repr(C)]
pub(super) struct Memregion {
    seal: u32,
    task: u32,
    /// The low half first.
    key: [u32; 2],
    len: usize,
    /// It means something to `task` alone.
    handle: usize,
}

const _: () = assert!(size_of::<Memregion>() <= MEMREGION_SIZE);

/// The span is there too, so that an operation need take no lock.
static REGIONS: Handles<(Span, Lock<Registration>), { kind::REGION }> = Handles::new();

const NO_REGION: Fault = Fault::Invalid("the memory region is destroyed, or was never created");

impl Memregion {
    fn entry(&self, world: &World) -> Result<&'static (Span, Lock<Registration>)> {
        self.check(world.rank().0, "the local memory region is another task's")?;
        REGIONS.get(self.handle).ok_or(NO_REGION)
    }

    fn check(&self, task: u32, otherwise: &'static str) -> Result {
        if self.seal == SEAL { require(self.task == task, otherwise) } else { Err(NO_REGION) }
    }

    /// All of a region of this task's.
    pub(super) fn origin(&self, world: &World) -> Result<Span> {
        self.entry(world).map(|entry| entry.0)
    }

    /// The start of a region at `to`, and its length.
    pub(super) fn target(&self, to: Endpoint) -> Result<(Remote, usize)> {
        self.check(to.rank.0, "the remote memory region is not the destination's")?;
        let key = Key::from_bits(u64::from(self.key[0]) | u64::from(self.key[1]) << 32);
        Ok((Remote::new(to, key), self.len))
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn PAMI_Memregion_create(
    context: usize,
    address: usize,
    len: usize,
    registered: Option<&mut usize>,
    memregion: Option<&mut Memregion>,
) -> Status {
    answer("PAMI_Memregion_create", || {
        let world = context::find(context)?.world;
        let (registered, memregion) = (given(registered)?, given(memregion)?);
        // SAFETY: PAMI has the program keep a region's memory valid until it has destroyed the
        // region.
        let registration = unsafe { Registration::new(world, &Buffer::lent(address, len)?) }?;
        let key = registration.region.key().to_bits();
        let handle =
            REGIONS.insert((registration.span(), Lock::new(registration))).or(Err(NO_MEMORY))?;
        let key = [key as u32, (key >> 32) as u32];
        (*memregion, *registered) =
            (Memregion { seal: SEAL, task: world.rank().0, key, len, handle }, len);
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn PAMI_Memregion_destroy(context: usize, memregion: Option<&mut Memregion>) -> Status {
    answer("PAMI_Memregion_destroy", || {
        let (world, memregion) = (context::find(context)?.world, given(memregion)?);
        memregion.entry(world)?.1.lock().close()?;
        // SAFETY: PAMI forbids naming a region while it is destroyed, so nothing borrows its entry.
        unsafe { REGIONS.remove(core::mem::take(memregion).handle) };
        Ok(())
    })
}

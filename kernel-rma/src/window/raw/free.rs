//! Freeing a window.
//!
//! Members first pass a barrier. Each then unmaps the others' memory before it closes its own, since
//! closing waits until no peer has that memory mapped.

use core::mem;
use core::sync::atomic::Ordering::Relaxed;

use super::{Epoch, Memory, RawWindow};
use crate::hal::Device;
use crate::window::peers::Peer;
use crate::{Key, Progress, Result, Runtime};

impl<D: Device> RawWindow<D> {
    /// Waits until every member has entered, then closes all of this member's memory, attached
    /// ranges too. It needs every epoch closed, and leaves the window stale.
    pub fn free(&mut self) -> Result {
        let epoch = self.epoch.get();
        if epoch != Epoch::Freed || self.storage.is_none() {
            self.check_closed()?;
            if let Err(error) = self.barrier(epoch == Epoch::Freeing, Epoch::Freeing)? {
                // The error belongs to an operation outside this window, so the next flush reports it.
                self.runtime.keep_for_flush(error);
            }
        }
        self.close()
    }

    /// Checks that no epoch is open, as [`free`](Self::free) does first.
    pub fn check_closed(&self) -> Result {
        match self.epoch.get() {
            _ if self.exposure.is_open() => Err(self.wrong_epoch()),
            Epoch::Freeing => Ok(()),
            _ => self.check_idle(),
        }
    }

    /// Closes a window that no member uses any more. After a time-out it can be called again.
    pub(super) fn close(&mut self) -> Result {
        self.unpin();
        let (runtime, key) = (self.runtime, self.key);
        let Some(index) = self.storage.as_ref().map(|storage| storage.index) else { return Ok(()) };
        runtime.with_tables(|tables, port| {
            tables.sync_state(index).reset(Key::NONE, None);
            tables.set_holds(index, None);
            runtime.global().locks.forget(port, key);
        });
        while self.detach_range(index, None)? {}
        for region in self.regions.iter_mut().filter(|region| region.key() != Key::NONE) {
            runtime.context().deregister(region)?;
        }
        // This member's part lies in the block, so the block is let go of last.
        self.memory.close(runtime)?;
        if let Some(group) = self.group.take() {
            group.free()?;
        }
        if let Some(storage) = self.storage.take() {
            runtime.with_tables(|tables, _| tables.return_storage(storage));
        }
        Ok(())
    }

    /// Unmaps the members' memory, and makes every later call fail.
    fn unpin(&mut self) {
        self.epoch.set(Epoch::Freed);
        if mem::take(&mut self.live) {
            self.runtime.windows().live.fetch_sub(1, Relaxed);
            self.peers.fill_with(|| Peer::NONE);
            let grown = self.grants.close();
            if let Some(storage) = &mut self.storage {
                storage.peers = mem::take(&mut self.peers);
                storage.grants = grown.unwrap_or(storage.grants);
            }
        }
    }
}

impl<D: Device> Memory<D> {
    pub(super) fn close(&mut self, runtime: &Runtime<D>) -> Result {
        let Self::Shared { block, pin } = self else { return Ok(()) };
        *pin = None;
        if block.key() == Key::NONE {
            Ok(())
        } else {
            runtime.context().deregister(block).map(drop)
        }
    }
}

impl<D: Device> Drop for RawWindow<D> {
    fn drop(&mut self) {
        self.unpin();
        // The first member can still free the block, so this member's part in it must not stay open.
        if let Memory::Shared { pin, .. } = &mut self.memory {
            let part = &mut self.regions[1];
            if self.runtime.node().deregister(part).is_err() && part.is_pinned() {
                mem::forget(pin.take());
            }
        }
    }
}

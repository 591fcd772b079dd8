//! The memory of a node that is a Linux process: its statics, stack and `malloc`, beside its RAM.
//!
//! Invariant: the system calls get one local buffer, which is valid for its length.
#![expect(unsafe_code, reason = "reads and writes another process's memory")]

use std::io;
use std::ptr;

use kernel_rma_hal::DeviceAddress;

use super::ram::{BadAddress, Ram};

/// A process's address space, which its unit finds from [`ProcessMemory::BASE`] on.
#[derive(Clone, Copy, Debug)]
pub(crate) struct ProcessMemory {
    /// A child that nobody reaps while this value is used, so that no other process gets its id.
    pub(crate) id: libc::pid_t,
    /// Where the process sees the node's RAM.
    pub(crate) ram_address: usize,
}

impl ProcessMemory {
    pub(crate) const BASE: u64 = 1 << 63;

    /// The RAM is reached directly, since without coherent caches the unit has its own copy of it.
    fn alias(&self, ram: &Ram) -> Ram {
        ram.alias(DeviceAddress(Self::BASE + self.ram_address as u64))
    }

    pub(super) fn read(&self, ram: &Ram, address: u64, into: &mut [u8]) -> Result<(), BadAddress> {
        let direct = self.alias(ram).read(address, into);
        direct.or_else(|_| self.fetch((address - Self::BASE) as usize, into).or(Err(BadAddress)))
    }

    pub(super) fn write(&self, ram: &Ram, address: u64, from: &[u8]) -> Result<(), BadAddress> {
        let direct = self.alias(ram).write(address, from);
        let (address, local) = ((address - Self::BASE) as usize, ptr::from_ref(from).cast_mut());
        // SAFETY: a write only reads the local bytes.
        direct.or_else(|_| unsafe { self.copy(address, local, true) }.or(Err(BadAddress)))
    }

    /// Reads the bytes that the process has at `address`.
    pub(crate) fn fetch(&self, address: usize, into: &mut [u8]) -> io::Result<()> {
        // SAFETY: the local bytes are borrowed exclusively.
        unsafe { self.copy(address, into, false) }
    }

    /// # Safety
    ///
    /// `local` is readable, and writable too unless the copy goes `to_process`.
    unsafe fn copy(&self, address: usize, local: *mut [u8], to_process: bool) -> io::Result<()> {
        let [local, remote] = [local.cast(), ptr::without_provenance_mut(address)]
            .map(|iov_base| libc::iovec { iov_base, iov_len: local.len() });
        cfg_select! {
            target_os = "linux" => {
                let call = if to_process { libc::process_vm_writev } else { libc::process_vm_readv };
                // SAFETY: the caller answers for the local bytes, and the kernel checks the others.
                match usize::try_from(unsafe { call(self.id, &local, 1, &remote, 1, 0) }) {
                    Ok(count) if count == local.iov_len => Ok(()),
                    Ok(_) => Err(io::ErrorKind::UnexpectedEof.into()),
                    Err(_) => Err(io::Error::last_os_error()),
                }
            }
            _ => { Err(io::ErrorKind::Unsupported.into()) }
        }
    }
}

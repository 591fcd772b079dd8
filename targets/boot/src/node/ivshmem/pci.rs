//! Finds the `ivshmem` device on the PCI bus of QEMU's riscv64 `virt` board, and maps its memory.
//!
//! Invariant: nothing else uses that bus, and no firmware has given its devices addresses.
#![expect(unsafe_code, reason = "configures a PCI device")]

use core::num::NonZero;
use core::ptr::{NonNull, with_exposed_provenance_mut};

use crate::ivshmem::WINDOW_BYTES;

/// The configuration space of bus 0, and the distance from one device's to the next.
const BUS: usize = 0x3000_0000;
const DEVICE: usize = 1 << 15;
const DEVICES: usize = 32;

const IDENTITY: usize = 0x00;
/// Device 0x1110 of vendor 0x1af4.
const IVSHMEM: u32 = 0x1110_1af4;
const COMMAND: usize = 0x04;
const MEMORY_ENABLE: u32 = 1 << 1;
/// BAR 2, the low half of the shared memory's address, whose lowest four bits are flags.
const MEMORY_BAR: usize = 0x18;

struct Function(usize);

impl Function {
    fn read(&self, offset: usize) -> u32 {
        // SAFETY: it is a register of the configuration space, where a read has no effect.
        unsafe { with_exposed_provenance_mut::<u32>(self.0 + offset).read_volatile() }
    }

    fn write(&self, offset: usize, value: u32) {
        // SAFETY: nothing else uses this device's configuration space, and it never writes to memory.
        unsafe { with_exposed_provenance_mut::<u32>(self.0 + offset).write_volatile(value) }
    }

    /// Writes the memory's address, and gives the bits of it that the device has kept.
    fn set_address(&self, address: u64) -> u64 {
        self.write(MEMORY_BAR, address as u32);
        self.write(MEMORY_BAR + 4, (address >> 32) as u32);
        u64::from(self.read(MEMORY_BAR + 4)) << 32 | u64::from(self.read(MEMORY_BAR) & !0xf)
    }
}

/// The device's memory. Ranks take turns among the places where it fits, so that its address differs
/// between them. The bus's window starts at the first multiple of its size past RAM.
pub(super) fn map(ram_end: usize, rank: u32) -> Result<NonNull<[u8]>, &'static str> {
    if !cfg!(target_arch = "riscv64") {
        return Err("only riscv64 nodes can use it");
    }
    let mut functions = (0..DEVICES).map(|device| Function(BUS + device * DEVICE));
    let function = functions.find(|function| function.read(IDENTITY) == IVSHMEM);
    let function = function.ok_or("there is no such device on the PCI bus")?;
    let bytes = function.set_address(u64::MAX).wrapping_neg();
    let places = WINDOW_BYTES.checked_div(bytes).and_then(NonZero::new);
    let place = u64::from(rank) % places.ok_or("its memory does not fit the PCI window")?;
    let address = (ram_end as u64).next_multiple_of(WINDOW_BYTES) + place * bytes;
    function.set_address(address);
    function.write(COMMAND, MEMORY_ENABLE);
    let start = NonNull::new(with_exposed_provenance_mut(address as usize));
    Ok(NonNull::slice_from_raw_parts(start.ok_or("RAM ends at zero")?, bytes as usize))
}

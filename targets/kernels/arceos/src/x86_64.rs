//! What differs on x86_64: fences, the unit's interrupt, and the exit status.
#![expect(unsafe_code, reason = "fences and registers")]

use core::arch::asm;
use core::sync::atomic::{Ordering, compiler_fence};

use axstd::os::arceos::modules::axhal::paging::MappingFlags;
use axstd::os::arceos::modules::axhal::{self, mem};

use crate::platform::rma_registers;

/// The processor reorders only a store with a later load.
pub fn release_barrier() {
    compiler_fence(Ordering::SeqCst);
}

pub use release_barrier as acquire_barrier;

pub fn full_barrier() {
    // SAFETY: a fence only orders accesses.
    unsafe { asm!("mfence", options(nostack, preserves_flags)) }
}

/// # Safety
///
/// ArceOS has `address` mapped, and keeps no value there.
unsafe fn write(address: usize, value: u32) {
    // SAFETY: as the caller says.
    unsafe { mem::phys_to_virt(address.into()).as_mut_ptr_of::<u32>().write_volatile(value) }
}

/// Has `handler` take the UART's interrupt, unless one does, and maps the sections of `x86_64.ld`.
pub fn attach(handler: fn()) -> bool {
    const IO_APIC: usize = 0xfec0_0000;
    const UART_PIN: u32 = 4;
    const VECTOR: u32 = 0x20 + UART_PIN;
    const SECTION_BYTES: usize = (4 + 64) << 10;
    // First, since the handler uses the registers.
    let start = (&raw const rma_registers).addr().into();
    let flags = MappingFlags::READ | MappingFlags::WRITE | MappingFlags::DEVICE;
    let frames = mem::virt_to_phys(start);
    let mapped = axmm::kernel_aspace().lock().map_linear(start, frames, SECTION_BYTES, flags);
    if mapped.is_err() || !axhal::irq::register(VECTOR as usize, handler) {
        return false;
    }
    // ArceOS gives no pin a vector. This sends an edge to core 0.
    // SAFETY: `x86_64.toml` has the I/O APIC mapped, and no other thread runs yet.
    unsafe {
        write(IO_APIC, 0x10 + 2 * UART_PIN);
        write(IO_APIC + 0x10, VECTOR);
    }
    // A byte that came before would hold the line high, and no edge would follow.
    handler();
    // ArceOS's first tick is lost if setting its timer up takes over 10 ms, as on a busy host, and
    // each tick sets the next. Without one, no sleep would end.
    axhal::time::set_oneshot_timer(axhal::time::monotonic_time_nanos());
    true
}

/// Leaves the status where `rma-run` reads it, and has `isa-debug-exit` stop QEMU.
pub fn report_exit(status: u8) {
    // SAFETY: ArceOS maps the first MiB and leaves it alone. The port's device writes no memory.
    unsafe {
        write(0x1000, 0x524d_4100 | u32::from(status));
        asm!("out 0xf4, al", in("al") status, options(nostack));
    }
}

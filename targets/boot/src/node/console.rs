//! Lines on the serial port, and a node's last words.

use core::fmt::{self, Write};
use core::panic::PanicInfo;
use kernel_rma_hal::atomic::{AtomicBool, AtomicUsize, Ordering};

#[cfg(feature = "rtt")]
use super::rtt;
use super::streams;
use crate::{PANIC_STATUS, arch, serial};

const NOBODY: usize = usize::MAX;

/// The core that is printing.
static OWNER: AtomicUsize = AtomicUsize::new(NOBODY);

/// The right to print. A core may take it again, since formatting may print, log or panic.
pub(super) struct Console {
    nested: bool,
    _masked: arch::Masked,
}

impl Console {
    pub(super) fn lock() -> Self {
        let (masked, core) = (arch::Masked::new(), arch::core_id());
        let nested = loop {
            // Acquire: pairs with the release in `drop`. Relaxed: only this core stores its number.
            match OWNER.compare_exchange(NOBODY, core, Ordering::Acquire, Ordering::Relaxed) {
                Ok(_) => break false,
                Err(owner) if owner == core => break true,
                Err(_) => core::hint::spin_loop(),
            }
        };
        Self { nested, _masked: masked }
    }

    pub(super) fn write(&self, bytes: &[u8]) {
        send(bytes);
        #[cfg(feature = "rtt")]
        rtt::write(rtt::Stream::Text, bytes);
    }

    /// Writes a piece of a `defmt` frame.
    #[cfg(feature = "defmt")]
    pub(super) fn write_frame(&self, bytes: &[u8]) {
        send(bytes);
        #[cfg(feature = "rtt")]
        rtt::write(rtt::Stream::Frames, bytes);
    }

    pub(super) fn line(&mut self, line: fmt::Arguments<'_>) {
        // The port cannot fail. If a `Display` does, what it wrote so far is the line.
        let _ = self.write_fmt(line);
        self.write(b"\n");
    }
}

impl Write for Console {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        self.write(text.as_bytes());
        Ok(())
    }
}

impl Drop for Console {
    fn drop(&mut self) {
        if !self.nested {
            arch::release_barrier();
            // Release: pairs with the acquire in `lock`.
            OWNER.store(NOBODY, Ordering::Release);
        }
    }
}

/// Stops the node, once another core has finished its line. The launcher sees `status`.
pub fn exit(status: u8) -> ! {
    let _console = Console::lock();
    power_off(status)
}

/// Prints `reason` on standard error, unless the feature `terse` is on, and stops the node.
// Always: an unused reason must vanish from the caller, with the code that would format it.
#[inline(always)]
pub(crate) fn fail(status: u8, reason: fmt::Arguments<'_>) -> ! {
    if cfg!(feature = "terse") { exit(status) } else { explain(status, reason) }
}

fn explain(status: u8, reason: fmt::Arguments<'_>) -> ! {
    static FAILING: AtomicBool = AtomicBool::new(false);

    let mut console = Console::lock();
    if console.nested {
        arch::send(serial::FRAME_END);
        console.write(b"\n");
    }
    streams::send(&console, serial::Command::ToErrors);
    // Relaxed: the console's lock orders it.
    if FAILING.swap(true, Ordering::Relaxed) {
        console.write(b"failed again while reporting a failure\n");
    } else {
        console.line(reason);
    }
    power_off(status)
}

#[inline(always)]
fn send(bytes: &[u8]) {
    bytes.iter().for_each(|&byte| serial::encode(byte, arch::send));
}

/// The caller holds the console.
#[inline(always)]
fn power_off(status: u8) -> ! {
    #[cfg(feature = "rtt")]
    rtt::exit(status);
    arch::power_off(status)
}

#[panic_handler]
fn panic(info: &PanicInfo<'_>) -> ! {
    fail(PANIC_STATUS, format_args!("{info}"))
}

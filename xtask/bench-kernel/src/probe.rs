//! Measures a kernel from inside.
//!
//! Invariant: the program runs on the first core with no timer, so the stack below its pointer is
//! free. The unit writes the registers that give the job's shape once, before reset.
#![expect(unsafe_code, reason = "paints the stack, and writes the unit's side of its registers")]

use core::arch::asm;
use core::ptr::with_exposed_provenance_mut;

use kernel_rma::{Environment, Result};
use kernel_rma_boot::Node;

const PAINT: usize = 0x5a3c_c3a5;
/// Half of a core's stack. A kernel that goes deeper reports this much.
const PAINTED_WORDS: usize = (256 << 10) / size_of::<usize>();

/// The shape of the job that a kernel imagines when it is given `vast`.
pub(crate) const VAST: [u32; 3] = [64, 48, 32];
/// The indices of the registers `DIMENSIONS` and `LENGTHS`.
const DIMENSIONS: usize = 5;
const LENGTHS: usize = 7;

unsafe extern "C" {
    static mut __rma_registers: [u32; 1024];
}

/// Runs `program`, reports how deep its stack went, and gives its error's number as the status.
pub fn measure(mut node: Node, program: fn(&mut Node) -> Result) -> u8 {
    if is_vast(&node) {
        imagine_vast_job();
    }
    let top: usize;
    // SAFETY: it only reads a register.
    unsafe { asm!("mv {}, sp", out(reg) top, options(nomem, nostack)) };
    let below = |words| with_exposed_provenance_mut::<usize>(top).wrapping_sub(words);
    for words in 1..=PAINTED_WORDS {
        // SAFETY: no interrupt or other core uses this stack, so what is below its pointer is free.
        unsafe { below(words).write_volatile(PAINT) };
    }
    // Hidden, so that the program's frame is not merged into this one, above the paint.
    let outcome = core::hint::black_box(program)(&mut node);
    let mut words = PAINTED_WORDS;
    // SAFETY: the words were written above.
    while words > 0 && unsafe { below(words).read_volatile() } == PAINT {
        words -= 1;
    }
    report(&node, b"stack ", words * size_of::<usize>());
    outcome.map_or_else(|error| error.kind() as u8, |()| 0)
}

// Never inlined, so that it is the same code in the empty kernel, whose size is taken off.
#[inline(never)]
pub(crate) fn is_vast(node: &Node) -> bool {
    node.argument(0) == Some("vast")
}

/// Has the driver read the shape [`VAST`]. No peer will answer.
fn imagine_vast_job() {
    let registers = (&raw mut __rma_registers).cast::<u32>();
    for (index, value) in (LENGTHS..).zip(VAST).chain([(DIMENSIONS, VAST.len() as u32)]) {
        // SAFETY: the index is within the register page, and no driver is open.
        unsafe { registers.add(index).write_volatile(value.to_le()) };
    }
}

/// Prints `label` and then `figure`, in ten digits.
#[inline(never)]
pub fn report(node: &Node, label: &[u8], mut figure: usize) {
    let mut digits = [0; 10];
    for digit in digits.iter_mut().rev() {
        (*digit, figure) = (b'0' + (figure % 10) as u8, figure / 10);
    }
    [label, &digits, b"\n"].into_iter().for_each(|bytes| node.board().write(bytes));
}

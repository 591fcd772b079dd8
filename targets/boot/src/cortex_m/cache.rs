//! Cache maintenance, for a Cortex-M7 whose loader has turned the data cache on.
#![expect(unsafe_code, reason = "drops lines")]

use super::cpu::synchronise;
use crate::register::Register;

const LINE: usize = 32;
/// `DCIMVAC`
const INVALIDATE: Register<usize> = Register::at(0xe000_ef5c);
/// `DCCMVAC`
const CLEAN: Register<usize> = Register::at(0xe000_ef68);

fn each_line(address: usize, len: usize, operation: Register<usize>) {
    synchronise();
    crate::lines(address, len, LINE).for_each(|line| operation.write(line));
    synchronise();
}

pub(crate) fn clean(address: usize, len: usize) {
    each_line(address, len, CLEAN);
}

/// # Safety
///
/// The lines hold no write that is still needed.
pub(crate) unsafe fn invalidate(address: usize, len: usize) {
    each_line(address, len, INVALIDATE);
}

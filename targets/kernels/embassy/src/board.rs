//! Start-up and drivers for QEMU's `mps2-an386`. They know nothing of kernel-rma, and are what
//! a chip's own crates give to an Embassy program.
//!
//! Invariant: the addresses are the AN386's, and the reset code runs once, before all else.
#![expect(unsafe_code, reason = "start-up code and registers")]

use core::arch::global_asm;
use core::fmt::{self, Write};
use core::panic::PanicInfo;
use core::ptr::with_exposed_provenance_mut;
use core::sync::atomic::{AtomicU32, Ordering};

use cortex_m::interrupt::InterruptNumber;
use cortex_m::peripheral::NVIC;

const UART_DATA: usize = 0x4000_4000;
const UART_STATE: usize = 0x4000_4004;
const UART_CONTROL: usize = 0x4000_4008;
const UART_CLEAR: usize = 0x4000_400c;
const UART_DIVIDER: usize = 0x4000_4010;
const SECONDS: usize = 0x4002_8010;
const TICKS: usize = 0x4002_8018;
const TICKS_PER_SECOND: u32 = 25_000_000;

/// How often the unit has interrupted.
pub static INTERRUPTS: AtomicU32 = AtomicU32::new(0);

global_asm!(
    r#"
    .section .reset, "a"
    .word stack_top, _start
    .rept 14
        .word {fault}
    .endr
    .word {interrupt}

    .section .text.start, "ax"
    .global _start
    .thumb_func
_start:
    ldr r0, =0xe000ed88             @ CPACR: floating point on
    mov r1, #0xf << 20
    str r1, [r0]
    dsb
    isb
    ldr r0, =bss_start
    ldr r1, =bss_end
    movs r2, #0
1:  cmp r0, r1
    bhs 2f
    str r2, [r0], #4
    b 1b
2:  b {start}
    .ltorg
    "#,
    fault = sym fault,
    interrupt = sym interrupt,
    start = sym start,
);

fn read(register: usize) -> u32 {
    // SAFETY: every caller names a register of a device that never writes to memory.
    unsafe { with_exposed_provenance_mut::<u32>(register).read_volatile() }
}

fn write(register: usize, value: u32) {
    // SAFETY: every caller names a register of a device that never writes to memory.
    unsafe { with_exposed_provenance_mut::<u32>(register).write_volatile(value) }
}

/// The only interrupt that is enabled.
#[derive(Clone, Copy)]
struct UartReceived;

// SAFETY: the number is always the same, and has its entry in the vector table.
unsafe impl InterruptNumber for UartReceived {
    fn number(self) -> u16 {
        0
    }
}

extern "C" fn start() -> ! {
    const BOTH_WAYS_WITH_INTERRUPT: u32 = 0b1011;
    write(UART_DIVIDER, TICKS_PER_SECOND / 115_200);
    write(UART_CONTROL, BOTH_WAYS_WITH_INTERRUPT);
    // QEMU offers a byte that came before the receiver was on only after a read.
    read(UART_DATA);
    // SAFETY: no critical section rests on this interrupt's mask.
    unsafe { NVIC::unmask(UartReceived) };
    exit(crate::main())
}

/// Under `rma-run`, any byte that the UART receives is the unit's interrupt. Taking it ends `wfi`.
/// On a board, the handler calls `kernel_rma::hal::torus::clear_interrupt` instead.
extern "C" fn interrupt() {
    const RECEIVED: u32 = 1 << 1;
    write(UART_CLEAR, RECEIVED);
    read(UART_DATA);
    // Relaxed: there is one core.
    INTERRUPTS.fetch_add(1, Ordering::Relaxed);
}

pub fn send(byte: u8) {
    const NO_ROOM: u32 = 1;
    while read(UART_STATE) & NO_ROOM != 0 {}
    write(UART_DATA, byte.into());
}

/// The count of ticks wraps in 172 s, and the count of seconds says how often it has.
pub fn nanoseconds() -> u64 {
    let roughly = u64::from(read(SECONDS)) * u64::from(TICKS_PER_SECOND);
    let since = read(TICKS).wrapping_sub(roughly as u32).cast_signed();
    roughly.wrapping_add_signed(since.into()) * u64::from(1_000_000_000 / TICKS_PER_SECOND)
}

/// With one processor QEMU leaves barriers out, but reading a device takes a lock of the host's.
pub fn full_barrier() {
    cortex_m::asm::dmb();
    read(UART_STATE);
    cortex_m::asm::dmb();
}

pub fn print(line: fmt::Arguments<'_>) {
    struct Uart;
    impl Write for Uart {
        fn write_str(&mut self, text: &str) -> fmt::Result {
            text.bytes().for_each(send);
            Ok(())
        }
    }
    // The UART cannot fail.
    let _ = writeln!(Uart, "{line}");
}

/// By semihosting's `SYS_EXIT_EXTENDED`.
fn exit(status: u8) -> ! {
    let block = [0x2_0026, u32::from(status)];
    // SAFETY: the call only reads the block.
    unsafe { cortex_m::asm::semihosting_syscall(0x20, block.as_ptr().expose_provenance() as u32) };
    loop {
        cortex_m::asm::wfi();
    }
}

extern "C" fn fault() -> ! {
    print(format_args!("the processor has faulted"));
    exit(139)
}

#[panic_handler]
fn panic(info: &PanicInfo<'_>) -> ! {
    print(format_args!("{info}"));
    exit(101)
}

//! The local APICs and the I/O APIC: alarms, signals, sleep, and the start of the second core.
//!
//! A signal's vector just ends `hlt`, and [`sleep`] asks memory what has happened. So does that of a
//! byte which stands in for the unit's interrupt. The unit's own is a level that only its driver
//! lowers, so its handler masks it until the next sleep.

use core::sync::atomic::{AtomicBool, AtomicU32, AtomicU64, Ordering};
use core::time::Duration;

use kernel_rma_hal::Instant;

use super::cpu::{self, Masked, Port};
use super::devices::now;
use super::{CORES, core_id, start};
use crate::hardware::HARDWARE;
use crate::register::Register;
use crate::{clock, node, uart};

pub(super) const TIMER_VECTOR: u8 = 32;
pub(super) const WAKE_VECTOR: u8 = 33;
pub(super) const UNIT_VECTOR: u8 = 34;
/// Some APICs fix its low four bits at one.
pub(super) const SPURIOUS_VECTOR: u8 = 47;

pub(super) const IO_APIC: usize = HARDWARE.controller;
const IO_SELECT: Register<u32> = Register::at(IO_APIC);
/// After [`init`] it always shows the low half of the unit's entry, so the cores need no lock for it.
const IO_WINDOW: Register<u32> = Register::at(IO_APIC + 0x10);

pub(super) const LOCAL_APIC: usize = 0xfee0_0000;
const TASK_PRIORITY: Register<u32> = Register::at(LOCAL_APIC + 0x80);
pub(super) const END_OF_INTERRUPT: Register<u32> = Register::at(LOCAL_APIC + 0xb0);
const LOGICAL_ID: Register<u32> = Register::at(LOCAL_APIC + 0xd0);
const DESTINATION_FORMAT: Register<u32> = Register::at(LOCAL_APIC + 0xe0);
const SPURIOUS: Register<u32> = Register::at(LOCAL_APIC + 0xf0);
/// For the vectors from 32 to 63.
const IN_SERVICE: Register<u32> = Register::at(LOCAL_APIC + 0x110);
const COMMAND: Register<u32> = Register::at(LOCAL_APIC + 0x300);
const COMMAND_DESTINATION: Register<u32> = Register::at(LOCAL_APIC + 0x310);
const TIMER_ENTRY: Register<u32> = Register::at(LOCAL_APIC + 0x320);
/// `LINT0`, where the old 8259 controllers come in.
const LEGACY_ENTRY: Register<u32> = Register::at(LOCAL_APIC + 0x350);
const TIMER_START: Register<u32> = Register::at(LOCAL_APIC + 0x380);
const TIMER_COUNT: Register<u32> = Register::at(LOCAL_APIC + 0x390);
const TIMER_DIVIDER: Register<u32> = Register::at(LOCAL_APIC + 0x3e0);

const MASKED: u32 = 1 << 16;
/// A destination is a bit for each core, whatever ids the firmware has given them.
const LOGICAL: u32 = 1 << 11;
const LEVEL: u32 = 1 << 15;

const UNIT_PIN: u32 = HARDWARE.unit_source as u32;
const UNIT_ENTRY: u32 =
    LOGICAL | if HARDWARE.stand_in { WAKE_VECTOR as u32 } else { LEVEL | UNIT_VECTOR as u32 };

struct Core {
    /// Only the core itself uses `alarm` and `asleep`, so their accesses are relaxed.
    alarm: AtomicU64,
    asleep: AtomicBool,
    /// Relaxed: the barriers in `idle` and `wake` order what a signal announces.
    signalled: AtomicBool,
}

static STATE: [Core; CORES] = [const {
    Core {
        alarm: AtomicU64::new(Instant::NEVER.0),
        asleep: AtomicBool::new(false),
        signalled: AtomicBool::new(false),
    }
}; CORES];

/// No more than the local timers' true rate, so that an alarm comes early and is set again.
static TIMER_RATE: AtomicU32 = AtomicU32::new(0);

/// The unit's own interrupt has come, and no core has taken it yet.
static UNIT_RAISED: AtomicBool = AtomicBool::new(false);

/// Routes the unit's interrupt, and no other, to both cores, and measures the local timer.
pub(super) fn init() {
    const VERSION: u32 = 1;
    [Port(0x21), Port(0xa1)].into_iter().for_each(|legacy_mask| legacy_mask.write(u8::MAX));
    let set = |pin: u32, half: u32, value: u32| {
        IO_SELECT.write(0x10 + 2 * pin + half);
        IO_WINDOW.write(value);
    };
    IO_SELECT.write(VERSION);
    (0..=IO_WINDOW.read() >> 16 & 0xff).for_each(|pin| set(pin, 0, MASKED));
    set(UNIT_PIN, 1, ((1 << CORES) - 1) << 24);
    set(UNIT_PIN, 0, UNIT_ENTRY);
    // Relaxed: the second core starts later.
    TIMER_RATE.store(measure_timer(), Ordering::Relaxed);
}

pub(super) fn init_core() {
    const ENABLED: u32 = 1 << 8;
    const FLAT: u32 = u32::MAX;
    const BY_16: u32 = 0b11;
    SPURIOUS.write(ENABLED | u32::from(SPURIOUS_VECTOR));
    DESTINATION_FORMAT.write(FLAT);
    LOGICAL_ID.write(1 << (24 + core_id()));
    TASK_PRIORITY.write(0);
    LEGACY_ENTRY.write(MASKED);
    TIMER_START.write(0);
    TIMER_DIVIDER.write(BY_16);
    TIMER_ENTRY.write(TIMER_VECTOR.into());
}

/// A rate that is at most an eighth too low. It tries again if an emulator's host interrupts it.
fn measure_timer() -> u32 {
    const SPAN: Duration = Duration::from_micros(500);
    loop {
        let before = now();
        TIMER_START.write(u32::MAX);
        let (start, mut end) = (now(), before);
        while end < start.after(SPAN) {
            end = now();
        }
        let ticks = u32::MAX - TIMER_COUNT.read();
        let (least, most) = (end.0 - start.0, now().0 - before.0);
        TIMER_START.write(0);
        if most - least <= least / 8 {
            return (u64::from(ticks) * 1_000_000_000 / most) as u32;
        }
    }
}

/// Makes this core's timer interrupt pending from `time` on.
pub(crate) fn set_alarm(time: Instant) {
    STATE[core_id()].alarm.store(time.0, Ordering::Relaxed);
    start_timer();
}

fn alarm() -> Option<Instant> {
    Some(Instant(STATE[core_id()].alarm.load(Ordering::Relaxed))).filter(|&t| t != Instant::NEVER)
}

fn alarm_is_due() -> bool {
    alarm().is_some_and(|time| time <= now())
}

fn start_timer() {
    // Relaxed: see the store.
    let rate = TIMER_RATE.load(Ordering::Relaxed);
    let ticks = |time: Instant| clock::ticks(Instant(time.0.saturating_sub(now().0)), rate);
    // Zero stops it.
    TIMER_START.write(alarm().map_or(0, |time| ticks(time).clamp(1, u32::MAX.into()) as u32));
}

/// The unit's interrupt or the timer's. Within a sleep the timer's only wakes, and the sleeper then
/// sets the alarm anew.
pub(super) extern "C" fn interrupt() {
    if !HARDWARE.stand_in && IN_SERVICE.read() & 1 << (UNIT_VECTOR % 32) != 0 {
        IO_WINDOW.write(UNIT_ENTRY | MASKED);
        // The read waits for the write, or the line would interrupt again.
        IO_WINDOW.read();
        END_OF_INTERRUPT.write(0);
        // Relaxed: `wake` has a barrier.
        UNIT_RAISED.store(true, Ordering::Relaxed);
        // This ends the sleep of every core that may have unmasked it.
        return node::wake();
    }
    END_OF_INTERRUPT.write(0);
    if !STATE[core_id()].asleep.load(Ordering::Relaxed) {
        // An alarm that is due stays pending, since the task may leave for another thread.
        start_timer();
        if alarm_is_due() {
            node::tick();
        }
    }
}

/// Says whether the unit's interrupt has come. A byte that stands in for it is dropped here.
pub(crate) fn take_unit_interrupt() -> bool {
    // Relaxed: the barriers in `idle` order what the interrupt announces.
    if HARDWARE.stand_in {
        uart::discard_input()
    } else {
        UNIT_RAISED.swap(false, Ordering::Relaxed)
    }
}

/// Waits until the alarm, a signal or the unit's interrupt is pending.
pub(crate) fn sleep(masked: &Masked) {
    let core = &STATE[core_id()];
    core.asleep.store(true, Ordering::Relaxed);
    if !HARDWARE.stand_in {
        IO_WINDOW.write(UNIT_ENTRY);
    }
    while !(core.signalled.load(Ordering::Relaxed) || uart::has_input() || alarm_is_due()) {
        start_timer();
        cpu::wait_for_interrupt(masked);
    }
    core.asleep.store(false, Ordering::Relaxed);
}

/// Ends the present or the next sleep of `core`. The first signal to the second core starts it.
pub(crate) fn signal(core: usize) {
    STATE[core].signalled.store(true, Ordering::Relaxed);
    cpu::full_barrier();
    if core != 0 && !start::has_second_core() {
        start_second_core();
    }
    send(1 << core, LOGICAL | u32::from(WAKE_VECTOR));
}

pub(crate) fn clear_signal() {
    STATE[core_id()].signalled.store(false, Ordering::Relaxed);
}

fn send(cores: u32, command: u32) {
    const BUSY: u32 = 1 << 12;
    const ASSERT: u32 = 1 << 14;
    let _masked = Masked::new();
    while COMMAND.read() & BUSY != 0 {}
    COMMAND_DESTINATION.write(cores << 24);
    COMMAND.write(command | ASSERT);
}

/// Starts all other cores, which takes no table of their ids. The first to arrive stays.
fn start_second_core() {
    const ALL_OTHERS: u32 = 0b11 << 18;
    const INIT: u32 = 0b101 << 8;
    const START_UP: u32 = 0b110 << 8;
    const PAUSE: Duration = Duration::from_micros(200);
    const PATIENCE: Duration = Duration::from_secs(10);
    let (page, deadline) = (start::place_trampoline(), now().after(PATIENCE));
    send(0, ALL_OTHERS | INIT);
    // A core ignores the message while it is still being reset, and once it has started.
    while !start::has_second_core() {
        assert!(now() < deadline, "no second core has started");
        send(0, ALL_OTHERS | START_UP | u32::from(page));
        let next = now().after(PAUSE);
        while now() < next {
            core::hint::spin_loop();
        }
    }
}

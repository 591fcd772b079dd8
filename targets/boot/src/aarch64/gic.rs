//! The interrupt controller: a GICv2 or a GICv3.
//!
//! Only the timer ever traps as an interrupt. The other sources have a lower priority, which gets
//! through only within [`sleep`], where interrupts are masked, so they end `wfi` and no more. None
//! is acknowledged: each is cleared at its source.

use core::sync::atomic::{AtomicU64, AtomicUsize, Ordering};

use super::CORES;
use super::cpu::{self, Masked, has_gic_v3};
use crate::hardware::HARDWARE;
use crate::register::Register;

const DISTRIBUTOR: usize = HARDWARE.controller;
/// Version 2 only.
const CPU_INTERFACE: usize = HARDWARE.cpu_interface;
/// Version 3 only: the first of them. Each core has one.
const REDISTRIBUTORS: usize = HARDWARE.redistributors;

const SIGNAL_SOURCE: usize = 0;
const TIMER_SOURCE: usize = HARDWARE.timer_source;
const UNIT_SOURCE: usize = HARDWARE.unit_source;

// With two security states a GIC takes a priority P for 0x80 + P / 2, and a GICv3 may or may not do
// the same to the threshold. These keep their order either way.
const TRAPS: u8 = 0;
const AWAKE_THRESHOLD: u8 = 0xa0;
const WAKES: u8 = 0xc0;

const GICD_CTLR: Register<u32> = Register::at(DISTRIBUTOR);
pub(super) const GICD_TYPER: Register<u32> = Register::at(DISTRIBUTOR + 4);
const GICD_ITARGETSR: Register<u8> = Register::at(DISTRIBUTOR + 0x800);
const GICD_SGIR: Register<u32> = Register::at(DISTRIBUTOR + 0xf00);
const GICD_CPENDSGIR: Register<u8> = Register::at(DISTRIBUTOR + 0xf10);
const GICD_IROUTER: Register<u64> = Register::at(DISTRIBUTOR + 0x6000);
const GICC_CTLR: Register<u32> = Register::at(CPU_INTERFACE);
const GICC_PMR: Register<u32> = Register::at(CPU_INTERFACE + 4);

// In version 3's `GICD_CTLR`.
const GROUP_1_ON: u32 = 1 << 1;
const AFFINITY_ROUTING: u32 = 1 << 4;
/// Only as EL3 sees the register.
const NON_SECURE_AFFINITY_ROUTING: u32 = 1 << 5;
const WRITE_PENDING: u32 = 1 << 31;

/// Marks an entry of [`TARGETS`] as set.
const KNOWN: u64 = 1 << 63;
/// How the controller names each core that has started: by a bit in version 2, and else by affinity.
static TARGETS: [AtomicU64; CORES] = [const { AtomicU64::new(0) }; CORES];
/// The address of each core's own [`Sources`].
static PRIVATE: [AtomicUsize; CORES] = [const { AtomicUsize::new(0) }; CORES];

/// The registers that have a field for each source, at the same offsets in a distributor and a
/// redistributor.
#[derive(Clone, Copy)]
struct Sources(usize);

impl Sources {
    const GROUP: usize = 0x80;
    const ENABLE: usize = 0x100;
    const DISABLE: usize = 0x180;
    const PENDING: usize = 0x200;
    const CLEAR_PENDING: usize = 0x280;
    const CLEAR_ACTIVE: usize = 0x380;
    const PRIORITY: usize = 0x400;
    const TRIGGER: usize = 0xc00;

    const SHARED: Self = Self(DISTRIBUTOR);

    /// Sources 0 to 31 of the calling core. It wakes that core's redistributor.
    fn private() -> Self {
        const FRAME: usize = 64 << 10;
        const HAS_VIRTUAL_FRAMES: u64 = 1 << 1;
        const LAST: u64 = 1 << 4;
        const PROCESSOR_SLEEPS: u32 = 1 << 1;
        const INTERFACE_SLEEPS: u32 = 1 << 2;
        if !has_gic_v3() {
            return Self::SHARED;
        }
        let packed = cpu::affinity() >> 32 << 24 | cpu::affinity() & 0xff_ffff;
        let mut base = REDISTRIBUTORS;
        loop {
            let kind = Register::<u64>::at(base + 8).read();
            if kind >> 32 == packed {
                break;
            }
            assert!(kind & LAST == 0, "the GIC has no redistributor for this core");
            base += if kind & HAS_VIRTUAL_FRAMES == 0 { 2 * FRAME } else { 4 * FRAME };
        }
        let waker = Register::<u32>::at(base + 0x14);
        waker.write(waker.read() & !PROCESSOR_SLEEPS);
        while waker.read() & INTERFACE_SLEEPS != 0 {}
        Self(base + FRAME)
    }

    fn word(self, offset: usize, index: usize) -> Register<u32> {
        Register::at(self.0 + offset).nth(index, 4)
    }

    /// Turns off 32 sources, which a loader may have left in any state, and puts them in the group
    /// that gives an IRQ. With two security states, only EL3 can change the group.
    fn reset(self, index: usize) {
        for offset in [Self::DISABLE, Self::CLEAR_PENDING, Self::CLEAR_ACTIVE] {
            self.word(offset, index).write(u32::MAX);
        }
        self.word(Self::GROUP, index).write(if has_gic_v3() { u32::MAX } else { 0 });
    }

    /// An edge would stay pending for good, since nothing acknowledges it.
    fn make_level_sensitive(self, source: usize) {
        let trigger = self.word(Self::TRIGGER, source / 16);
        trigger.write(trigger.read() & !(0b10 << (source % 16 * 2)));
    }

    fn enable(self, source: usize, priority: u8) {
        Register::at(self.0 + Self::PRIORITY + source).write(priority);
        self.word(Self::ENABLE, source / 32).write(1 << (source % 32));
    }
}

/// The numbers of the words that have the bits of the shared sources.
fn shared_words() -> impl Iterator<Item = usize> {
    1..=GICD_TYPER.read() as usize & 0x1f
}

/// Also waits for sources that have been disabled. Version 2 never makes it wait.
fn set_control(value: u32) {
    GICD_CTLR.write(value);
    while GICD_CTLR.read() & WRITE_PENDING != 0 {}
}

/// At EL3, does a firmware's part: gives every source to the non-secure side. It uses no static.
pub(super) extern "C" fn hand_over() {
    if cpu::core_id() == 0 {
        if has_gic_v3() {
            set_control(AFFINITY_ROUTING | NON_SECURE_AFFINITY_ROUTING);
        }
        shared_words().for_each(|word| Sources::SHARED.word(Sources::GROUP, word).write(u32::MAX));
    }
    Sources::private().word(Sources::GROUP, 0).write(u32::MAX);
    // The non-secure side cannot change a threshold in the secure half.
    set_threshold(u8::MAX);
}

/// Sets up the sources that the cores share.
pub(super) fn init() {
    let (off, on) = match has_gic_v3() {
        true => (AFFINITY_ROUTING, AFFINITY_ROUTING | GROUP_1_ON),
        false => (0, 1),
    };
    // Affinity routing may be turned on only while the groups are off.
    set_control(GICD_CTLR.read() & off);
    set_control(off);
    shared_words().for_each(|word| Sources::SHARED.reset(word));
    set_control(off);
    Sources::SHARED.make_level_sensitive(UNIT_SOURCE);
    Sources::SHARED.enable(UNIT_SOURCE, WAKES);
    set_control(on);
}

/// Sets up the sources of which each core has its own.
pub(super) fn init_core() {
    let (core, private) = (cpu::core_id(), Sources::private());
    private.reset(0);
    private.make_level_sensitive(TIMER_SOURCE);
    private.enable(TIMER_SOURCE, TRAPS);
    private.enable(SIGNAL_SOURCE, WAKES);
    let target = if has_gic_v3() {
        cpu::enable_gic_v3();
        cpu::affinity()
    } else {
        // A core's own sources have it as their target.
        let own = GICD_ITARGETSR.read();
        GICD_ITARGETSR.nth(UNIT_SOURCE, 1).write(own | target(0).unwrap_or(0) as u8);
        GICC_CTLR.write(1);
        own.into()
    };
    set_threshold(AWAKE_THRESHOLD);
    // Relaxed: only this core reads it.
    PRIVATE[core].store(private.0, Ordering::Relaxed);
    // Relaxed: the barrier before this core's first sleep pairs with the one in `signal`.
    TARGETS[core].store(target | KNOWN, Ordering::Relaxed);
}

fn target(core: usize) -> Option<u64> {
    // Relaxed: see the store.
    let target = TARGETS[core].load(Ordering::Relaxed);
    (target & KNOWN != 0).then_some(target & !KNOWN)
}

/// Whether `core` has started.
pub(super) fn knows(core: usize) -> bool {
    target(core).is_some()
}

/// Only a priority that is a smaller number than this gets through.
fn set_threshold(priority: u8) {
    if has_gic_v3() { cpu::set_gic_v3_threshold(priority) } else { GICC_PMR.write(priority.into()) }
}

/// Version 3 sends a shared source to one core. So a core takes the unit's as it falls asleep, and
/// leaves it to the other as it wakes: if either sleeps, one that sleeps has it.
fn route_unit_to(core: usize) {
    if has_gic_v3() {
        cpu::synchronise();
        target(core).inspect(|&affinity| GICD_IROUTER.nth(UNIT_SOURCE, 8).write(affinity));
    }
}

pub(super) fn unit_interrupts() -> bool {
    Sources::SHARED.word(Sources::PENDING, UNIT_SOURCE / 32).read() & 1 << (UNIT_SOURCE % 32) != 0
}

/// Waits until the alarm, a signal or the unit's interrupt is pending.
pub(crate) fn sleep(masked: &Masked) {
    route_unit_to(cpu::core_id());
    set_threshold(u8::MAX);
    cpu::wait_for_interrupt(masked);
    set_threshold(AWAKE_THRESHOLD);
    route_unit_to(1 - cpu::core_id());
}

/// A core that is still starting gets no signal, and looks for work before its first sleep.
pub(super) fn signal(core: usize) {
    cpu::synchronise();
    let Some(target) = target(core) else { return };
    if has_gic_v3() {
        let [aff0, aff1, aff2, _, aff3, ..] = target.to_le_bytes().map(u64::from);
        let cores = aff3 << 48 | (aff0 / 16) << 44 | aff2 << 32 | aff1 << 16 | 1 << (aff0 % 16);
        cpu::send_gic_v3_signal(cores | (SIGNAL_SOURCE as u64) << 24);
    } else {
        GICD_SGIR.write((target as u32) << 16 | SIGNAL_SOURCE as u32);
    }
}

pub(crate) fn clear_signal() {
    if has_gic_v3() {
        // Relaxed: this core wrote it.
        let private = Sources(PRIVATE[cpu::core_id()].load(Ordering::Relaxed));
        private.word(Sources::CLEAR_PENDING, 0).write(1 << SIGNAL_SOURCE);
    } else {
        GICD_CPENDSGIR.nth(SIGNAL_SOURCE, 1).write(u8::MAX);
    }
    // A posted write that came late would clear a signal that was sent after the next look for work.
    cpu::synchronise();
}

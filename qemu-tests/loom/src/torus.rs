//! The torus driver, against a thread that does the unit's part as `docs/register-map.md` has it.
//! QEMU on x86 cannot show a missing barrier, and this can.
#![expect(unsafe_code, reason = "is the other side of the driver's rings")]

use core::model;
use core::ptr::{NonNull, with_exposed_provenance_mut};
use core::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use core::sync::atomic::{AtomicU32, fence};

use crate::hal::torus::format::{self, Control, Geometry, Head, PACKET_SLOT, kind};
use crate::hal::torus::registers::Registers;
use crate::hal::torus::{REGISTER_BYTES, Torus};
use crate::hal::{ContextSet, Device, DeviceAddress, Instant, Options, Platform, Rank};
use crate::rig::{Futex, arena, spawn, spin};
use crate::shared::{receive, send, sleep_until};

const GEOMETRY: Geometry = Geometry { packet_slots: 2, transfer_slots: 2 };
/// They pass through two slots, and across the wrap of the first job's indices.
const MARKS: [u8; 4] = [1, 2, 3, 4];

/// The offsets of the registers, for context 0 and the user's channel.
const STATE: usize = 0x40;
const LOST_SHOWN: usize = 0x5c;
const LOST: usize = 0x80;
const COMMAND: usize = 0x100;
const RINGS: usize = 0x118;
const INJECTED: usize = 0x200;
const RELEASED: usize = 0x210;
const FETCHED: usize = 0x800;
const DELIVERED: usize = 0x810;

#[derive(Clone, Copy)]
struct Unit {
    registers: &'static [AtomicU32],
    futex: &'static Futex,
}

impl Unit {
    fn get(self, offset: usize) -> u32 {
        u32::from_le(self.registers[offset / 4].load(Relaxed))
    }

    fn set(self, offset: usize, value: u32) {
        self.registers[offset / 4].store(value.to_le(), Relaxed);
    }

    /// The address of the job's rings, and their first index.
    fn job(self) -> (usize, u32) {
        let address = u64::from(self.get(RINGS)) | u64::from(self.get(RINGS + 4)) << 32;
        (address as usize, self.get(INJECTED))
    }
}

/// The head and the data of a slot.
fn slot(ring: usize, index: u32) -> (*mut Head, *mut u8) {
    let head = with_exposed_provenance_mut::<Head>(ring + index as usize % 2 * PACKET_SLOT);
    (head, head.wrapping_add(1).cast())
}

// SAFETY: addresses are the CPU's, and the barriers are fences of those strengths.
unsafe impl Platform for Unit {
    fn translate(&self, address: usize, len: usize) -> Option<(DeviceAddress, usize)> {
        Some((DeviceAddress(address as u64), len))
    }

    fn release_barrier(&self) {
        fence(Release);
    }

    fn acquire_barrier(&self) {
        fence(Acquire);
    }

    fn full_barrier(&self) {
        fence(SeqCst);
    }

    /// The unit follows a command at once. That happens only while a model sets up.
    fn doorbell(&self) {
        if !model::has_started() {
            self.set(STATE, self.get(COMMAND));
        }
    }

    fn now(&self) -> Instant {
        Instant(0)
    }

    fn spins(&self) -> u32 {
        0
    }

    fn idle(&self, _: Instant, still_idle: &dyn Fn() -> bool) {
        self.futex.sleep_if(still_idle);
    }

    fn wake(&self) {
        self.futex.wake_all();
    }
}

/// Opens the first job of a unit that has one node.
fn open() -> (Unit, &'static Torus<Unit>) {
    let mut arena = arena();
    let registers = &*arena.slice(REGISTER_BYTES / 4, |_| AtomicU32::new(0)).unwrap();
    let unit = Unit { registers, futex: arena.place(Futex::default()).unwrap() };
    let identity = [format::MAGIC, format::VERSION, 0, 1, 0, 1, 0, 1];
    (0..).step_by(4).zip(identity).for_each(|(offset, value)| unit.set(offset, value));
    let (page, options) = (NonNull::from(registers).cast(), Options::new().ring_slots(2));
    // SAFETY: the page is this driver's for the whole execution.
    let device = unsafe { Torus::open(unit, page, &mut arena, options) }.unwrap();
    [FETCHED, DELIVERED].into_iter().for_each(|offset| unit.set(offset, unit.job().1));
    (unit, arena.place(device).unwrap())
}

/// The unit reads each slot after the driver has filled it, and before it is filled again.
pub fn the_unit_reads_whole_packets() {
    let (unit, device) = open();
    let ((rings, first), mut queue) = (unit.job(), device.take_queue(0).unwrap());
    model::start();
    spawn(move || MARKS.map(|mark| spin(|| send(&mut queue, mark, 1))));
    for (index, mark) in (0..).map(|step| first.wrapping_add(step)).zip(MARKS) {
        spin(|| (unit.get(INJECTED) != index).then_some(()));
        fence(Acquire);
        let (_, data) = slot(rings + GEOMETRY.injection(0), index);
        model::reads(data);
        // SAFETY: the slot is the unit's.
        assert_eq!(unsafe { *data }, mark);
        fence(Release);
        unit.set(FETCHED, index.wrapping_add(1));
    }
}

/// The driver reads each slot after the unit has filled it, and before it is filled again.
pub fn the_driver_reads_whole_packets() {
    let (unit, device) = open();
    let ((rings, first), mut queue) = (unit.job(), device.take_queue(0).unwrap());
    model::start();
    spawn(move || assert_eq!(MARKS.map(|_| spin(|| receive(&mut queue))), MARKS));
    for (index, mark) in (0..).map(|step| first.wrapping_add(step)).zip(MARKS) {
        spin(|| (index.wrapping_sub(unit.get(RELEASED)) < 2).then_some(()));
        fence(Acquire);
        let (head, data) = slot(rings + GEOMETRY.reception(0), index);
        let control = Control { kind: kind::PACKET, context: 0, len: 1 }.pack();
        let words = [format::Le64::new(mark.into()); 2];
        model::writes(data);
        // SAFETY: the slot is the unit's.
        unsafe { (*head, *data) = (Head { control, words, ..Head::default() }, mark) };
        fence(Release);
        unit.set(DELIVERED, index.wrapping_add(1));
    }
}

/// While the unit turns the page of its list of lost nodes, a core reads a run whole or not at all.
pub fn a_run_of_lost_nodes_is_of_one_page() {
    let (unit, _) = open();
    model::start();
    spawn(move || {
        unit.set(LOST_SHOWN, u32::MAX);
        fence(Release);
        [LOST, LOST + 4].into_iter().for_each(|offset| unit.set(offset, 7));
        fence(Release);
        unit.set(LOST_SHOWN, 1 << format::LOST_PAGE_BITS | 1);
    });
    // SAFETY: the page lasts for the whole execution.
    let registers = unsafe { Registers::at(NonNull::from(unit.registers).cast()) };
    for (index, run) in [(0, (0, 0)), (format::LOST_RUNS, (7, 7))] {
        assert!(registers.lost_run(&unit, index).unwrap_or(run) == run, "a torn read");
    }
}

/// However one core's wake and another's way to sleep cross, the sleeper sees what was written.
pub fn a_core_wakes_another() {
    let (_, device) = open();
    let flag = device.lock();
    model::start();
    spawn(move || {
        flag.store(1, Relaxed);
        device.wake(Rank(0), ContextSet::ALL);
    });
    sleep_until(device, || (flag.load(Relaxed) == 1).then_some(()));
}

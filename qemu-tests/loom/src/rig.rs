//! What the models share: memory, threads, a futex, and nodes on a shared segment.
//!
//! Invariant: nothing of one execution outlives it, so the next has the same memory for itself.
#![expect(unsafe_code, reason = "gives each execution the same memory")]

use core::mem::MaybeUninit;
use core::ptr::NonNull;
use core::sync::atomic::AtomicU32;
use core::sync::atomic::Ordering::SeqCst;

use loom::sync::{Condvar, Mutex};
use loom::thread::{self, JoinHandle};

use crate::hal::shared::{Host, Member, Plan, Segment, SharedDevice};
use crate::hal::{Arena, Instant, Options, Rank, Topology};

const NODE_BYTES: usize = 128 << 10;
const BYTES: usize = 4 * NODE_BYTES;
const STACK_BYTES: usize = 256 << 10;

/// This execution's memory, aligned to a page. A model asks for it once.
pub(crate) fn arena() -> Arena {
    thread_local! {
        static MEMORY: NonNull<[MaybeUninit<u8>]> = vec![MaybeUninit::new(0); BYTES].leak().into();
    }
    // SAFETY: nothing of the last execution is left, so this is the memory's only reference.
    let mut arena = Arena::new(MEMORY.with(|memory| unsafe { &mut *memory.as_ptr() }));
    arena.align(4096).unwrap();
    arena
}

pub(crate) fn spawn<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> JoinHandle<T> {
    thread::Builder::new().stack_size(STACK_BYTES).spawn(work).unwrap()
}

/// Repeats `attempt` until it gives something.
pub(crate) fn spin<T>(mut attempt: impl FnMut() -> Option<T>) -> T {
    loop {
        match attempt() {
            Some(value) => return value,
            None => thread::yield_now(),
        }
    }
}

/// A sleep with no deadline, so that a lost wake is a deadlock, which loom reports.
#[derive(Default)]
pub(crate) struct Futex(Mutex<()>, Condvar);

impl Futex {
    pub(crate) fn sleep_if(&self, condition: impl FnOnce() -> bool) {
        let held = self.0.lock().unwrap();
        if condition() {
            drop(self.1.wait(held));
        }
    }

    pub(crate) fn wake_all(&self) {
        let _held = self.0.lock().unwrap();
        self.1.notify_all();
    }
}

// SAFETY: it does not claim to be fenced by its peers.
unsafe impl Host for &'static Futex {
    fn now(&self) -> Instant {
        Instant(0)
    }

    fn relax(&self) {
        thread::yield_now();
    }

    fn spins(&self) -> u32 {
        0
    }

    fn sleep(&self, word: &AtomicU32, seen: u32, _: Instant) {
        self.sleep_if(|| word.load(SeqCst) == seen);
    }

    fn wake(&self, _: &AtomicU32) {
        self.wake_all();
    }
}

pub(crate) type Shared = SharedDevice<&'static Futex>;

/// The nodes of a job on a shared segment, with rings of two slots, and memory that peers can map.
pub(crate) fn nodes<const N: usize>() -> [(&'static Shared, Member); N] {
    let (mut arena, topology) = (arena(), Topology::torus(&[N as u32]).unwrap());
    let plan = Plan::new(topology, NODE_BYTES).direct(true);
    let memory = arena.bytes(core::alloc::Layout::array::<u8>(plan.bytes().unwrap()).unwrap());
    let memory = NonNull::from(memory.unwrap());
    let memory = NonNull::slice_from_raw_parts(memory.cast(), memory.len());
    // SAFETY: the memory is this execution's alone.
    let segment = unsafe { Segment::format(memory, plan) }.unwrap();
    let futex = &*arena.place(Futex::default()).unwrap();
    core::array::from_fn(|rank| {
        let mut member = segment.join(Rank(rank as u32)).unwrap();
        let device = member.open(futex, Options::new().regions(1).ring_slots(2)).unwrap();
        (&*arena.place(device).unwrap(), member)
    })
}

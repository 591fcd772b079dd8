//! The runtime inside a kernel that defines the functions of `kernel_rma_hooks.h`.
//!
//! Invariant: the kernel's hooks do what that header says, and its `rma_machine` is true.
#![expect(unsafe_code, reason = "calls the kernel's hooks")]

use core::ffi::{c_int, c_void};
use core::fmt::{self, Write};
use core::mem::MaybeUninit;
use core::ops::Range;
use core::panic::PanicInfo;
use core::ptr::{self, NonNull};

use kernel_rma::hal::torus::{Torus, reset};
use kernel_rma::hal::{DeviceAddress, Instant, OpenError, Platform, Task, Unavailable};
use kernel_rma::{Arena, Options, Rank};
use spin::Once;

use crate::runtime::{Lock, abort};

/// As for every other node that panics.
const PANIC_STATUS: u8 = 101;

/// No interface starts in less, and much less has no room to put that into words.
const LEAST_ARENA: usize = 1 << 20;

/// `struct rma_machine`.
#[derive(Default)]
#[repr(C)]
struct Machine {
    registers: usize,
    arena: usize,
    arena_size: usize,
    shared: usize,
    shared_size: usize,
    spins: u32,
    non_coherent: bool,
}

type StillIdle = unsafe extern "C" fn(*const c_void) -> bool;

unsafe extern "C" {
    safe fn rma_hook_machine(machine: &mut Machine);
    safe fn rma_hook_translate(address: usize, length: usize, device_address: &mut u64) -> usize;
    safe fn rma_hook_clean(address: usize, length: usize);
    fn rma_hook_invalidate(address: usize, length: usize);
    safe fn rma_hook_release_barrier();
    safe fn rma_hook_acquire_barrier();
    safe fn rma_hook_full_barrier();
    safe fn rma_hook_doorbell();
    safe fn rma_hook_now() -> u64;
    safe fn rma_hook_relax();
    fn rma_hook_idle(deadline: u64, still_idle: StillIdle, argument: *const c_void);
    safe fn rma_hook_wake();
    safe fn rma_hook_thread() -> usize;
    fn rma_hook_print(text: *const u8, length: usize);
    safe fn rma_hook_abort(status: c_int) -> !;
}

static EXIT_HOOK: Lock<Option<fn()>> = Lock::new(None);

impl Machine {
    fn get() -> &'static Self {
        static MACHINE: Once<Machine> = Once::new();
        MACHINE.call_once(|| {
            let mut machine = Self::default();
            rma_hook_machine(&mut machine);
            if machine.shared_size == 0 {
                (machine.shared, machine.shared_size) = (machine.arena, machine.arena_size);
            }
            machine.check().unwrap_or_else(|mistake| abort("rma_hook_machine", mistake));
            machine
        })
    }

    fn check(&self) -> Result<(), &'static str> {
        let end = |start: usize, size: usize| {
            start.checked_add(size).filter(|_| start != 0 && isize::try_from(size).is_ok())
        };
        if self.registers == 0 || !self.registers.is_multiple_of(align_of::<u32>()) {
            return Err("`registers` is null, or not aligned");
        }
        if self.arena_size < LEAST_ARENA {
            return Err("`arena_size` is under 1 MiB");
        }
        let arena_end = end(self.arena, self.arena_size);
        let arena_end = arena_end.ok_or("`arena` is null, or `arena_size` is too large")?;
        let shared_end = end(self.shared, self.shared_size);
        let shared_end = shared_end.ok_or("`shared` is null, or `shared_size` is too large")?;
        let inside = self.shared <= self.arena && arena_end <= shared_end;
        if inside { Ok(()) } else { Err("`shared` does not have the arena in it") }
    }
}

/// The kernel's hooks.
pub struct Hooks(&'static Machine);

// SAFETY: `kernel_rma_hooks.h` gives each hook the duties of the method that calls it here.
unsafe impl Platform for Hooks {
    fn translate(&self, address: usize, len: usize) -> Option<(DeviceAddress, usize)> {
        let mut found = 0;
        let follow = rma_hook_translate(address, len.max(1), &mut found);
        (follow != 0).then_some((DeviceAddress(found), follow))
    }

    fn coherent(&self) -> bool {
        !self.0.non_coherent
    }

    fn clean(&self, address: usize, len: usize) {
        rma_hook_clean(address, len);
    }

    unsafe fn invalidate(&self, address: usize, len: usize) {
        // SAFETY: no reference covers the bytes, and losing their cached contents is what the
        // caller asks for.
        unsafe { rma_hook_invalidate(address, len) }
    }

    fn release_barrier(&self) {
        rma_hook_release_barrier();
    }

    fn acquire_barrier(&self) {
        rma_hook_acquire_barrier();
    }

    fn full_barrier(&self) {
        rma_hook_full_barrier();
    }

    fn doorbell(&self) {
        rma_hook_doorbell();
    }

    fn now(&self) -> Instant {
        now()
    }

    fn relax(&self) {
        rma_hook_relax();
    }

    fn spins(&self) -> u32 {
        self.0.spins
    }

    fn idle(&self, deadline: Instant, still_idle: &dyn Fn() -> bool) {
        unsafe extern "C" fn ask(still_idle: *const c_void) -> bool {
            // SAFETY: it is the argument below, which outlives the hook's call.
            unsafe { (*still_idle.cast::<&dyn Fn() -> bool>())() }
        }
        // SAFETY: the hook passes `ask` nothing but this argument.
        unsafe { rma_hook_idle(deadline.0, ask, (&raw const still_idle).cast()) }
    }

    fn wake(&self) {
        rma_hook_wake();
    }

    /// To the core zero means unknown, and a kernel may well count its threads from there.
    fn thread_id(&self) -> usize {
        rma_hook_thread().wrapping_add(1)
    }
}

pub(super) type Device = Torus<Hooks>;

pub(super) struct Node(Arena);

/// What the other platforms have as an `Environment`.
impl Node {
    pub(super) fn open(&mut self, options: Options) -> Result<Device, OpenError> {
        let machine = Machine::get();
        let registers = NonNull::new(ptr::with_exposed_provenance_mut(machine.registers));
        let registers = registers.ok_or(OpenError::NoDevice)?;
        // SAFETY: the header requires the kernel to keep `registers` mapped and uncached, and there
        // is one `Node`. No device has been opened before the reset.
        unsafe {
            // The CPU may have rebooted in the middle of a job.
            static RESET: Once<Result<(), OpenError>> = Once::new();
            (*RESET.call_once(|| reset(&Hooks(machine), registers)))?;
            Torus::open(Hooks(machine), registers, &mut self.0, options)
        }
    }

    pub(super) fn arena(&mut self) -> &mut Arena {
        &mut self.0
    }

    /// Threads and cores are the kernel's.
    pub(super) fn spawn(&mut self, _: Task) -> Result<(), Unavailable> {
        Err(Unavailable)
    }

    pub(super) fn join(&mut self) {}
}

pub(super) fn start() -> Node {
    let &Machine { arena, arena_size, .. } = Machine::get();
    let arena = ptr::with_exposed_provenance_mut::<MaybeUninit<u8>>(arena);
    // SAFETY: the header has the kernel give the arena up for good, and the node starts once.
    Node(Arena::new(unsafe { core::slice::from_raw_parts_mut(arena, arena_size) }))
}

/// Only the unit knows it.
pub(super) fn rank() -> Option<Rank> {
    None
}

/// A kernel has no environment.
pub(super) fn variable(_: &str) -> Option<&'static str> {
    None
}

/// The time on the node's monotonic clock.
#[inline]
pub fn now() -> Instant {
    Instant(rma_hook_now())
}

/// How many threads a program can count on running at once.
pub fn processors() -> usize {
    1
}

/// The bytes that the kernel has given to the runtime.
pub fn memory_size() -> u64 {
    Machine::get().arena_size as u64
}

pub(crate) fn give_way() {
    rma_hook_relax();
}

pub(crate) fn all_addresses() -> Range<usize> {
    let &Machine { shared, shared_size, .. } = Machine::get();
    shared..shared + shared_size
}

/// No peer maps anything.
pub(crate) fn common_arena() -> Range<usize> {
    0..0
}

pub(crate) fn enter_task() {}

pub(crate) fn in_task() -> bool {
    false
}

/// Has [`rma_leave`] run `hook`.
pub(crate) fn at_orderly_exit(hook: fn()) {
    *EXIT_HOOK.lock() = Some(hook);
}

#[unsafe(no_mangle)]
extern "C" fn rma_leave() {
    let hook = EXIT_HOOK.lock().take();
    hook.inspect(|hook| hook());
}

struct Console;

impl Write for Console {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        // SAFETY: the hook reads only these bytes.
        unsafe { rma_hook_print(text.as_ptr(), text.len()) };
        Ok(())
    }
}

pub(crate) fn report(line: fmt::Arguments<'_>) {
    // The hook cannot fail. If a `Display` does, what it wrote so far is the line.
    let _ = Console.write_fmt(line);
    let _ = Console.write_str("\n");
}

pub(crate) fn exit(status: u8) -> ! {
    rma_hook_abort(status.into())
}

#[panic_handler]
fn panic(info: &PanicInfo<'_>) -> ! {
    report(format_args!("{info}"));
    exit(PANIC_STATUS)
}

//! The runtime as the kernel of a bare-metal node, and the calls that `libc/node.h` declares.
//!
//! Invariant: the C side passes only what that header allows.
#![expect(unsafe_code, reason = "is called by the C library's glue, and calls it")]

use core::ffi::{c_char, c_int, c_void};
use core::ops::{Deref, DerefMut, Range};
use core::time::Duration;
use core::{fmt, ptr, slice};

use kernel_rma::hal::{Instant, Platform};
use kernel_rma::{Environment, Rank};
use kernel_rma_boot::Board;
use kernel_rma_boot::handoff::RANK_VARIABLE;
use spin::Once;

use crate::runtime::heap::{self, Pool};
use crate::runtime::{Lock, abort_with, life, progress};

/// What a shell reports for `abort`.
const ABORT_STATUS: i32 = 134;

pub(super) type Device = <kernel_rma_boot::Node as Environment>::Device;

pub(super) struct Node(kernel_rma_boot::Node);

// SAFETY: only its timer ties a node to the first core, which alone starts that.
unsafe impl Send for Node {}

impl Deref for Node {
    type Target = kernel_rma_boot::Node;

    fn deref(&self) -> &Self::Target {
        &self.0
    }
}

impl DerefMut for Node {
    fn deref_mut(&mut self) -> &mut Self::Target {
        &mut self.0
    }
}

static UNSTARTED: Lock<Option<Node>> = Lock::new(None);
static BOARD: Once<Board> = Once::new();
static EXIT_HOOK: Once<fn()> = Once::new();
/// Where `malloc` takes from.
static MALLOC: Once<Pool> = Once::new();

unsafe extern "C" {
    /// Prepares the C library, runs `main` and exits.
    fn __rma_run_program() -> !;
    /// Gives the second core its thread-local variables.
    fn __rma_enter_core();
}

kernel_rma_boot::entry!(|node| {
    BOARD.call_once(|| node.board());
    MALLOC.call_once(|| if super::symmetric() { Pool::Program } else { Pool::General });
    *UNSTARTED.lock() = Some(Node(node));
    // SAFETY: it runs once, on the first core.
    unsafe { __rma_run_program() }
});

fn board() -> &'static Board {
    BOARD.wait()
}

pub(super) fn start() -> Node {
    UNSTARTED.lock().take().expect("the node starts once")
}

pub(super) fn rank() -> Option<Rank> {
    variable(RANK_VARIABLE)?.parse().ok().map(Rank)
}

pub(super) fn variable(name: &str) -> Option<&'static str> {
    board().environment().find_map(|entry| entry.strip_prefix(name)?.strip_prefix('='))
}

/// The time on the node's monotonic clock.
#[inline]
pub fn now() -> Instant {
    board().now()
}

/// How many threads a program can run at once. A second core is the runtime's own.
pub fn processors() -> usize {
    1
}

/// The bytes of the node's memory that its image leaves.
pub fn memory_size() -> u64 {
    super::arena_addresses().len() as u64
}

pub(crate) fn give_way() {
    core::hint::spin_loop();
}

pub(crate) fn all_addresses() -> Range<usize> {
    board().memory()
}

/// No peer maps anything.
pub(crate) fn common_arena() -> Range<usize> {
    0..0
}

pub(crate) fn enter_task() {
    // SAFETY: a task runs on the second core, which has run no C code since its last one.
    unsafe { __rma_enter_core() }
}

pub(crate) fn in_task() -> bool {
    board().core() != 0
}

/// Has `hook` run if the program exits in good order.
pub(crate) fn at_orderly_exit(hook: fn()) {
    EXIT_HOOK.call_once(|| hook);
}

pub(crate) fn report(line: fmt::Arguments<'_>) {
    board().print_error(line);
}

pub(crate) fn exit(status: u8) -> ! {
    kernel_rma_boot::exit(status)
}

/// The launcher ends each of these texts with a zero byte.
fn text(text: Option<&'static str>) -> *const c_char {
    text.map_or(ptr::null(), |text| text.as_ptr().cast())
}

#[unsafe(no_mangle)]
extern "C" fn __rma_argument(index: usize) -> *const c_char {
    text(board().arguments().nth(index))
}

#[unsafe(no_mangle)]
extern "C" fn __rma_variable(index: usize) -> *const c_char {
    text(board().environment().nth(index))
}

#[unsafe(no_mangle)]
extern "C" fn __rma_rank() -> u32 {
    super::rank().map_or(0, |rank| rank.0)
}

#[unsafe(no_mangle)]
extern "C" fn __rma_note_thread(id: usize) {
    board().set_thread_id(id + 1);
}

#[unsafe(no_mangle)]
extern "C" fn __rma_start_timer(period: u64, tick: extern "C" fn()) {
    static TICK: Once<extern "C" fn()> = Once::new();
    TICK.call_once(|| tick);
    let mut node = super::started().node.lock();
    node.start_timer(Duration::from_nanos(period), &|| TICK.wait()()).expect("a board has a timer");
}

#[unsafe(no_mangle)]
unsafe extern "C" fn __rma_write(bytes: *const u8, count: usize) {
    // SAFETY: `node.h` has the caller pass `count` readable bytes, and never null.
    board().write(unsafe { slice::from_raw_parts(bytes, count) });
}

#[unsafe(no_mangle)]
unsafe extern "C" fn __rma_write_error(bytes: *const u8, count: usize) {
    // SAFETY: `node.h` has the caller pass `count` readable bytes, and never null.
    board().write_error(unsafe { slice::from_raw_parts(bytes, count) });
}

#[unsafe(no_mangle)]
extern "C" fn __rma_flush() {
    board().flush();
}

#[unsafe(no_mangle)]
unsafe extern "C" fn __rma_read(bytes: *mut u8, count: usize) -> usize {
    // SAFETY: `node.h` has the caller pass `count` writable bytes, and never null. They are only
    // written, so they need not be initialised.
    board().read(unsafe { slice::from_raw_parts_mut(bytes, count) })
}

#[unsafe(no_mangle)]
extern "C" fn __rma_catch_signal(index: usize, caught: c_int) {
    board().catch_signal(index, caught != 0);
}

#[unsafe(no_mangle)]
extern "C" fn __rma_take_signal(index: usize) -> c_int {
    board().take_signal(index).into()
}

#[unsafe(no_mangle)]
extern "C" fn __rma_now() -> u64 {
    now().0
}

#[unsafe(no_mangle)]
extern "C" fn __rma_sleep_until(deadline: u64) {
    progress::sleep_until(Instant(deadline), |until| board().idle(until, &|| true));
}

#[unsafe(no_mangle)]
extern "C" fn __rma_exit(status: u8) -> ! {
    if let Some(hook) = EXIT_HOOK.get().filter(|_| life::is_orderly(status)) {
        hook();
    }
    exit(status)
}

#[unsafe(no_mangle)]
extern "C" fn __rma_allocate(size: usize, align: usize) -> *mut c_void {
    heap::allocate(*MALLOC.wait(), size, align)
        .map_or(ptr::null_mut(), |block| block.as_ptr().cast())
}

#[unsafe(no_mangle)]
extern "C" fn __rma_block_size(block: *const u8) -> usize {
    heap::size_of(block).unwrap_or_else(|| not_a_block("realloc", block))
}

#[unsafe(no_mangle)]
unsafe extern "C" fn __rma_free(block: *mut u8) {
    // SAFETY: C's `free` requires that the program does not use the block again.
    unsafe { heap::free(block) }.unwrap_or_else(|_| not_a_block("free", block));
}

fn not_a_block(call: &str, block: *const u8) -> ! {
    abort_with(ABORT_STATUS, call, format_args!("{block:p} is not allocated, or is freed already"))
}

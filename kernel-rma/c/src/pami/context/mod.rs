//! Contexts. A context of the core lasts for good, and serves one PAMI context after another.
//!
//! Invariant: no thread uses a context while another destroys it, as the interface asks.
#![expect(unsafe_code, reason = "exports names, removes handles, and opens the gate for handlers")]

mod advance;
mod gate;
mod lock;
mod nesting;
mod outbox;
mod post;
mod request;

use alloc::vec::Vec;
use core::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use core::time::Duration;
use kernel_rma::hal::atomic::{AtomicBool, AtomicUsize};

use gate::Gate;
pub(super) use gate::Port;
use kernel_rma::hal::Device as _;
use kernel_rma::{Message, Sizes};
use lock::ProgramLock;
use nesting::Nesting;
use outbox::Outbox;
use post::Posts;
pub(super) use request::{Request, Work};
use spin::Once;

use super::attribute::Configuration;
use super::buffer::items_mut;
use super::client::{self, CONTEXTS, SLOTS};
use super::collective::Active;
use super::endpoint::Endpoint;
use super::extension::Background;
use super::kind;
use super::message::{self, Inbox};
use super::status::{Event, Fault, NO_MEMORY, Result, Status, answer, require};
use crate::runtime::polling::Polling;
use crate::runtime::{self, Handles, World};

const SIZES: Sizes = Sizes::new()
    .operations(64)
    .handles(256)
    .receives(16)
    .handlers(message::CORE_IDS as usize)
    .posts(1);

/// How long a context that is to be destroyed may stay in an advance.
const PATIENCE: Duration = Duration::from_secs(2);

/// Callbacks that the next advance runs.
pub(super) type Due = Vec<(Event, Result)>;

/// What the gate guards.
#[derive(Default)]
pub(super) struct State {
    pub(super) outbox: Outbox,
    pub(super) inbox: Inbox,
    pub(super) active: Active,
    pub(super) in_fence_region: bool,
}

pub(super) struct Context {
    pub(super) world: &'static World,
    /// Its client's.
    pub(super) slot: u8,
    pub(super) offset: u8,
    pub(super) background: Background,
    gate: Gate<State, Due>,
    nesting: Nesting,
    polling: Polling,
    lock: ProgramLock,
    posts: Posts,
    /// Zero while the program does not have it.
    handle: AtomicUsize,
    /// Whether the other interfaces advance it. This and the next carry no data, so are relaxed.
    auto_advanced: AtomicBool,
    /// Whether its client is gone, so that what arrives is dropped.
    closed: AtomicBool,
}

static ALL: [Once<Context>; (SLOTS * CONTEXTS) as usize] = [const { Once::new() }; _];
static HANDLES: Handles<&'static Context, { kind::CONTEXT }> = Handles::new();

#[unsafe(no_mangle)]
static PAMI_CONTEXT_NULL: usize = 0;

#[inline]
pub(super) fn find(handle: usize) -> Result<&'static Context> {
    HANDLES
        .get(handle)
        .copied()
        .ok_or(Fault::Invalid("the context is null, destroyed or no context"))
}

pub(super) fn all() -> impl Iterator<Item = &'static Context> + Clone {
    ALL.iter().filter_map(Once::get)
}

/// Makes the contexts of a client's slot, unless an earlier client has.
pub(super) fn prepare(world: &'static World, slot: u8) -> Result {
    for offset in 0..CONTEXTS {
        let cell = &ALL[usize::from(slot * CONTEXTS + offset)];
        cell.try_call_once(|| Context::new(world, slot, offset, cell))?;
    }
    world.context().accompany(&advance::Companion);
    Ok(())
}

/// The number of a context in the core.
#[inline]
fn core_id(slot: u8, offset: u8) -> u8 {
    1 + slot * CONTEXTS + offset
}

impl Context {
    fn new(world: &'static World, slot: u8, offset: u8, cell: &'static Once<Self>) -> Result<Self> {
        let mut core = runtime::extra_context(world, core_id(slot, offset), SIZES)?;
        for id in 0..message::CORE_IDS {
            let handler = move |port: &mut Port, message: &Message<'_>| {
                let context = cell.wait();
                // SAFETY: this is a handler of that context.
                unsafe { context.gate.lend(port, || message::arrive(context, id, message)) }
            };
            runtime::with_arena(|arena| core.on(id, arena, handler))?;
        }
        Ok(Self {
            world,
            slot,
            offset,
            nesting: Nesting::default(),
            polling: Polling::default(),
            background: Background::default(),
            gate: Gate::new(core, State::default(), Due::new()),
            lock: ProgramLock::default(),
            posts: Posts::default(),
            handle: AtomicUsize::new(0),
            auto_advanced: AtomicBool::new(false),
            closed: AtomicBool::new(false),
        })
    }

    /// What the program calls it, or zero.
    #[inline]
    pub(super) fn handle(&self) -> usize {
        // Acquire: pairs with the store in `PAMI_Context_createv`.
        self.handle.load(Acquire)
    }

    #[inline]
    pub(super) fn is_closed(&self) -> bool {
        self.closed.load(Relaxed)
    }

    pub(super) fn endpoint(&self) -> Endpoint {
        Endpoint::new(self.world.rank(), self.offset)
    }

    /// The core's name for an endpoint of this context's client.
    #[inline]
    pub(super) fn peer(&self, endpoint: Endpoint) -> Result<kernel_rma::Endpoint> {
        endpoint.check(self.world)?;
        Ok(endpoint.task().context(core_id(self.slot, endpoint.offset())))
    }

    /// The reverse of [`peer`](Self::peer).
    #[inline]
    pub(super) fn origin(&self, message: &Message<'_>) -> Endpoint {
        let origin = message.origin();
        Endpoint::new(origin.rank, origin.context.wrapping_sub(core_id(self.slot, 0)))
    }

    /// `access` calls nothing of the program's, and does not enter again.
    #[inline]
    pub(super) fn enter<R>(&self, access: impl FnOnce(&mut Port, &mut State) -> R) -> R {
        self.gate.enter(access)
    }

    /// Starts an operation, or queues it.
    #[inline]
    pub(super) fn submit(&self, request: Request) -> Result {
        self.enter(|port, state| state.outbox.submit(port, self.world, request))
    }

    /// Takes the context from the program: nothing of the program's is called from now on. What it
    /// has started goes on, and what arrives waits.
    pub(super) fn retire(&self) -> Result {
        let deadline = runtime::now().after(PATIENCE);
        let _advancing = loop {
            if let Some(advancing) = self.gate.try_lock_advance() {
                break advancing;
            }
            require(runtime::now() < deadline, "a context is in one of its callbacks")?;
            self.world.node().device().relax();
        };
        self.background.reset();
        self.posts.clear();
        self.enter(|_, state| {
            state.outbox.silence();
            state.inbox.silence();
            state.active.silence();
            state.in_fence_region = false;
        });
        // SAFETY: PAMI forbids using a context while it is destroyed, and `find` gives only copies.
        // Relaxed: the advance lock orders it.
        unsafe { HANDLES.remove(self.handle.swap(0, Relaxed)) };
        Ok(())
    }

    /// Has a retired context drop what arrives, and complete what it has sent.
    pub(super) fn close(&self) {
        self.closed.store(true, Relaxed);
        self.auto_advanced.store(true, Relaxed);
        self.enter(|_, state| state.outbox.fence(None, Event::NONE));
    }

    pub(super) fn is_quiet(&self) -> bool {
        self.enter(|_, state| state.outbox.is_empty())
    }

    /// Undoes [`close`](Self::close), once no node sends for the last client.
    pub(super) fn reopen(&self) {
        self.closed.store(false, Relaxed);
        self.auto_advanced.store(false, Relaxed);
        self.enter(|_, state| {
            state.inbox.forget_headers();
            state.outbox.forget_failure();
        });
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn PAMI_Context_createv(
    client: usize,
    _configuration: *const Configuration,
    _configurations: usize,
    handles: *mut usize,
    count: usize,
) -> Status {
    answer("PAMI_Context_createv", || {
        let free = client::find(client)?.contexts().filter(|context| context.handle() == 0);
        let free: Vec<_> = free.take(count).collect();
        require(count > 0, "the number of contexts is zero")?;
        require(free.len() == count, "the client would have more than PAMI_CLIENT_NUM_CONTEXTS")?;
        // SAFETY: the program's array has that length.
        for (out, &context) in unsafe { items_mut(handles, count) }?.iter_mut().zip(&free) {
            *out = HANDLES.insert(context).or_else(|_| {
                free.iter().try_for_each(|context| context.retire()).and(Err(NO_MEMORY))
            })?;
            // Its last user may have destroyed it while it was locked.
            context.lock.release();
            // Release: pairs with `Context::handle`.
            context.handle.store(*out, Release);
            context.auto_advanced.store(true, Relaxed);
        }
        Ok(())
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn PAMI_Context_destroyv(handles: *mut usize, count: usize) -> Status {
    answer("PAMI_Context_destroyv", || {
        // C converts the one to the other without a warning.
        require(find(handles.addr()).is_err(), "it is given a context, not an array of them")?;
        // SAFETY: the program's array has that length.
        let handles = unsafe { items_mut(handles, count) }?;
        let contexts = handles.iter().map(|&handle| find(handle)).collect::<Result<Vec<_>>>()?;
        for (context, handle) in contexts.into_iter().zip(handles) {
            context.retire()?;
            *handle = 0;
        }
        Ok(())
    })
}

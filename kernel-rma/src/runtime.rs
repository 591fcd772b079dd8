//! A shared context and the layers that are attached to it.
//!
//! Each layer adds its own calls to [`Runtime`], and keeps its state in one slot of [`Layers`]. It
//! names that state's type by implementing [`Slot`], so this module imports no layer.

use spin::Once;

use crate::context::Counters;
use crate::hal::Device;
use crate::{Error, ErrorKind, Handle, Node, Progress, Rank, Result, SharedContext};

/// A place for one layer's state.
pub(crate) trait Slot<D: Device> {
    /// What the layer keeps there.
    type State: 'static;
}

macro_rules! slots {
    ($($field:ident $name:ident,)*) => {
        /// The names of the slots.
        pub(crate) mod slot {
            $(pub(crate) enum $name {})*
            /// What the runtime is a part of.
            pub(crate) enum Owner {}
        }

        /// The state of each attached layer.
        pub(crate) struct Layers<D: Device> {
            $(pub(crate) $field: Option<&'static <slot::$name as Slot<D>>::State>,)*
        }

        impl<D: Device> Layers<D> {
            pub(crate) const NONE: Self = Self { $($field: None,)* };
        }

        impl<D: Device> Runtime<D> {
            $(
                #[inline(always)]
                pub(crate) fn $field(&self) -> &'static <slot::$name as Slot<D>>::State {
                    let Some(state) = self.layers.$field else {
                        panic!(concat!(
                            "this call needs a layer that the world lacks: add `.",
                            stringify!($field),
                            "()` to its builder"
                        ))
                    };
                    state
                }
            )*
        }
    };
}

slots! {
    one_sided OneSided,
    global Global,
    collectives Collectives,
    tagged Tagged,
    windows Windows,
}

/// The calls of every layer, on one shared context. A [`World`](crate::World) dereferences to it.
///
/// All its calls take `&self`, from any core, and each blocking one advances every layer.
///
/// # Panics
/// A call panics if its layer was left out of the world's [`Builder`](crate::Builder).
pub struct Runtime<D: Device> {
    context: &'static SharedContext<D>,
    pub(crate) layers: Layers<D>,
    pub(crate) owner: Once<&'static <slot::Owner as Slot<D>>::State>,
}

impl<D: Device> Runtime<D> {
    pub(crate) fn new(context: &'static SharedContext<D>, layers: Layers<D>) -> Self {
        Self { context, layers, owner: Once::new() }
    }

    /// The context under the layers: for active messages, time-outs and asynchronous progress.
    #[inline]
    pub fn context(&self) -> &'static SharedContext<D> {
        self.context
    }

    /// The node under the context, which registers regions.
    #[inline]
    pub fn node(&self) -> &'static Node<D> {
        self.context.node()
    }

    /// This node.
    #[inline]
    pub fn rank(&self) -> Rank {
        self.node().rank()
    }

    /// How many nodes the job has.
    #[inline]
    pub fn nodes(&self) -> u32 {
        self.node().nodes()
    }

    /// A new handle, which can count any number of non-blocking operations.
    #[inline]
    pub fn handle(&self) -> Result<Handle> {
        self.context.lock(|context| context.handle())
    }

    /// Gives a handle back, as [`Port::release`](crate::Port::release) does.
    #[inline]
    pub fn release(&self, handle: Handle) -> Result {
        self.context.lock(|context| context.release(handle))
    }

    /// Advances once, and says whether all that `handle` counts is complete.
    #[inline]
    pub fn test(&self, handle: Handle) -> Result<bool> {
        self.context().test(handle)
    }

    /// Waits until all that `handle` counts is complete. The handle can then be used again.
    #[inline]
    pub fn wait(&self, handle: Handle) -> Result {
        self.context().wait(handle)
    }

    /// Waits for every handle, also after one has failed, and gives the first error.
    pub fn wait_all(&self, handles: &[Handle]) -> Result {
        let mut first = Ok(());
        for &handle in handles {
            match self.wait(handle) {
                Err(error) if error.kind() == ErrorKind::TimedOut => return first.and(Err(error)),
                outcome => first = first.and(outcome),
            }
        }
        first
    }

    /// Leaves an error that a flush has given, and that no caller has been told, for the next flush.
    #[cold]
    pub(crate) fn keep_for_flush(&self, error: Error) {
        self.context.lock(|context| context.fail(Counters::NONE, error));
    }
}

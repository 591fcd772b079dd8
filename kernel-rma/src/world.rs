//! Puts the layers that a program names together. No layer imports this module.

use core::ops::Deref;

use crate::collective::Collectives;
use crate::global::Global;
use crate::hal::Device;
use crate::rma::Rma;
use crate::runtime::{Layers, Slot, slot};
use crate::tagged::Tagged;
use crate::window::{RawWindow, Windows};
use crate::{
    Arena, Capacity, Context, Environment, ErrorKind, Group, Node, Options, Port, Progress, Result,
    Runtime, SharedContext, Sizes,
};

/// A node's part in a job of one-sided operations, collectives, global memory and windows.
///
/// This type opens and closes the job. It dereferences to a [`Runtime`], which has all other calls.
pub struct World<D: Device>(Runtime<D>);

impl<D: Device> Slot<D> for slot::Owner {
    type State = World<D>;
}

impl<D: Device> Deref for World<D> {
    type Target = Runtime<D>;

    #[inline(always)]
    fn deref(&self) -> &Runtime<D> {
        &self.0
    }
}

impl<D: Device> World<D> {
    /// Joins the next job, with every layer, one context and tables of the usual sizes. It is
    /// collective.
    pub fn open(env: &mut impl Environment<Device = D>) -> Result<&'static Self> {
        Self::builder().every_layer().open(env)
    }

    /// Attaches every layer to `context`. It is collective over the contexts with that number.
    pub fn new(
        context: Context<D>,
        capacity: Capacity,
        arena: &mut Arena,
    ) -> Result<&'static Self> {
        Self::builder().every_layer().capacity(capacity).attach(context, arena)
    }

    /// Starts to describe a world that has only the layers that the program names.
    pub const fn builder() -> Builder<D> {
        Builder {
            options: Options::new().regions(64),
            sizes: Sizes::new().operations(64).handles(256),
            capacity: Capacity::new(),
            one_sided: None,
            global: None,
            collectives: None,
            tagged: None,
            windows: None,
        }
    }

    /// Completes all operations, waits for all nodes to do the same, and shuts the node down.
    ///
    /// # Errors
    /// `Busy`, at once, while this node has a window that is neither freed nor dropped.
    pub fn close(&self) -> Result {
        self.layers.windows.map_or(Ok(()), Windows::check_closed)?;
        let flushed = self.context().fence_all();
        if let Err(error) = self.context().barrier() {
            if let Err(refusal) = flushed
                && refusal.kind() != ErrorKind::TimedOut
            {
                self.keep_for_flush(refusal);
            }
            return Err(error);
        }
        flushed.and(self.context().lock(|context| self.node().shutdown([context])))
    }
}

/// Makes one layer's state, and attaches it to a context.
type Attach<D, L> = fn(&mut Port<D>, &Capacity, &mut Arena) -> Result<&'static L>;

/// The layers and sizes of a [`World`]. A layer that is not named costs no code and no RAM.
///
/// Naming a layer also names those that it needs. Every node of a job names the same.
///
/// ```
/// use kernel_rma::{Environment, Result, World};
///
/// fn meet(env: &mut impl Environment) -> Result {
///     let world = World::builder().collectives().open(env)?;
///     world.group().barrier()?;
///     world.close()
/// }
/// ```
#[must_use]
pub struct Builder<D: Device> {
    options: Options,
    sizes: Sizes,
    capacity: Capacity,
    one_sided: Option<Attach<D, Rma>>,
    global: Option<Attach<D, Global<D>>>,
    collectives: Option<Attach<D, Collectives<D>>>,
    tagged: Option<Attach<D, Tagged>>,
    windows: Option<Attach<D, Windows<D>>>,
}

impl<D: Device> Builder<D> {
    /// The sizes of the device's rings and region table.
    pub const fn options(self, options: Options) -> Self {
        Self { options, ..self }
    }

    /// The sizes of the context's tables.
    pub const fn sizes(self, sizes: Sizes) -> Self {
        Self { sizes, ..self }
    }

    /// The sizes of the layers' tables.
    pub const fn capacity(self, capacity: Capacity) -> Self {
        Self { capacity, ..self }
    }

    /// Adds [put, get, accumulate and atomics](crate::rma) over layouts.
    pub const fn one_sided(self) -> Self {
        Self { one_sided: Some(Rma::attach), ..self }
    }

    /// Adds [groups](crate::group) and their [collectives](crate::collective).
    pub const fn collectives(self) -> Self {
        Self { collectives: Some(Collectives::attach), ..self }
    }

    /// Adds [tagged messages](crate::tagged).
    pub const fn tagged(self) -> Self {
        Self { tagged: Some(Tagged::attach), ..self.collectives() }
    }

    /// Adds the mutexes and remote calls of [global memory](crate::global).
    pub const fn global(self) -> Self {
        Self { global: Some(Global::attach), ..self.one_sided().collectives() }
    }

    /// Adds [windows](crate::window).
    pub const fn windows(self) -> Self {
        Self { windows: Some(Windows::attach), ..self.global() }
    }

    const fn every_layer(self) -> Self {
        self.windows().tagged()
    }

    /// Joins the next job, with one context. It is collective.
    pub fn open(self, env: &mut impl Environment<Device = D>) -> Result<&'static World<D>> {
        let context = Node::open(env, self.options)?.context(0, self.sizes, env.arena())?;
        self.attach(context, env.arena())
    }

    /// Attaches the layers to a context that the caller has made, with options and sizes of its own.
    /// It is collective over the contexts with that number.
    pub fn attach(self, mut context: Context<D>, arena: &mut Arena) -> Result<&'static World<D>> {
        let mut layers = Layers::NONE;
        macro_rules! attach {
            ($($layer:ident)*) => {$(
                if let Some(attach) = self.$layer {
                    layers.$layer = Some(attach(&mut context, &self.capacity, arena)?);
                }
            )*};
        }
        attach!(one_sided global collectives tagged windows);
        let mut context = &*arena.place(SharedContext::new(context))?;
        let world = &*arena.place(World(Runtime::new(context, layers)))?;
        world.owner.call_once(|| world);
        // No layer's packet may reach a node before that node has attached the layer.
        context.barrier()?;
        Ok(world)
    }
}

impl<D: Device> Runtime<D> {
    #[inline]
    fn world(&self) -> &'static World<D> {
        self.owner.get().expect("a runtime is made only as part of a world")
    }
}

impl<D: Device> Group<D> {
    /// The world that the group lives in.
    #[inline]
    pub fn world(&self) -> &'static World<D> {
        self.runtime().world()
    }
}

impl<D: Device> RawWindow<D> {
    /// The world that the window belongs to.
    #[inline]
    pub fn world(&self) -> &'static World<D> {
        self.runtime().world()
    }
}

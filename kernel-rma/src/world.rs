//! Puts the layers that a program names together. No layer imports this module.

use core::ops::Deref;

use crate::collective::Collectives;
use crate::context::shut_down;
use crate::error::Feature;
use crate::global::Global;
use crate::hal::Device;
use crate::reduce::{Reduction, Table};
use crate::rma::Rma;
use crate::runtime::{Layers, Slot, slot};
use crate::tagged::Tagged;
use crate::window::{RawWindow, Windows};
use crate::{
    Arena, Capacity, Context, Environment, Error, ErrorKind, Group, Node, Options, Port, Progress,
    Result, Runtime, SharedContext, Sizes,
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
    ///
    /// It starts with 64 regions, 64 operations, 256 handles and [`Capacity::new`]. On bare metal it
    /// has 32 operations, 64 handles, 8 queued operations, and 32 groups with 64 B of scratch memory each.
    pub const fn builder() -> Builder<'static, D> {
        // On bare metal, every layer together has to fit in 128 KiB, in a job of any size.
        let (sizes, capacity) = match cfg!(target_os = "none") {
            true => {
                (Sizes::new().handles(64), Capacity::new().queued(8).groups(32).group_scratch(64))
            }
            false => (Sizes::new().operations(64).handles(256), Capacity::new()),
        };
        Builder {
            options: Options::new().regions(64),
            sizes,
            capacity,
            reductions: Table::Named(&[]),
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
        flushed.and(shut_down(&mut self.context(), &mut []))
    }
}

/// Makes one layer's state, and attaches it to a context.
type Attach<D, L> = fn(&mut Port<D>, &Capacity, &mut Arena) -> Result<&'static L>;
type AttachRma<D> = fn(&mut Port<D>, &Capacity, Table<'_>, &mut Arena) -> Result<&'static Rma>;

/// The layers and sizes of a [`World`]. A layer that is not named costs no code and no RAM.
///
/// Naming a layer also names those that it needs. Every node of a job names the same layers and
/// reductions, or else all get `WorldsDiffer`, whose message names one that differs.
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
pub struct Builder<'a, D: Device> {
    options: Options,
    sizes: Sizes,
    capacity: Capacity,
    reductions: Table<'a>,
    one_sided: Option<AttachRma<D>>,
    global: Option<Attach<D, Global<D>>>,
    collectives: Option<Attach<D, Collectives<D>>>,
    tagged: Option<Attach<D, Tagged>>,
    windows: Option<Attach<D, Windows<D>>>,
}

impl<'a, D: Device> Builder<'a, D> {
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

    /// Adds [`one_sided`](Self::one_sided), with these built-in reductions for accumulates, and links
    /// no others. A scaled sum stands for any scale. `Replace` and `NoOp` need no naming. The list
    /// replaces any earlier one.
    pub const fn accumulates(self, reductions: &'a [Reduction]) -> Self {
        Self { reductions: Table::Named(reductions), ..self.one_sided() }
    }

    /// As [`accumulates`](Self::accumulates), with every operation on every built-in type.
    pub const fn every_reduction(self) -> Self {
        Self { reductions: Table::EVERY, ..self.one_sided() }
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
        self.windows().tagged().every_reduction()
    }

    /// Joins the next job, with one context. It is collective.
    // Inlined, its copies of the context would stay on the caller's stack for the whole job.
    #[inline(never)]
    pub fn open(self, env: &mut impl Environment<Device = D>) -> Result<&'static World<D>> {
        let context = Node::open(env, self.options)?.context(0, self.sizes, env.arena())?;
        self.attach(context, env.arena())
    }

    /// Attaches the layers to a context that the caller has made, with options and sizes of its own.
    /// It is collective over the contexts with that number.
    pub fn attach(self, mut context: Context<D>, arena: &mut Arena) -> Result<&'static World<D>> {
        let mut layers = Layers::NONE;
        // A bit for each feature that this node has, and then the complements of those words.
        let mut features = [0, 0, 0, 0, !0, !0, !0, !0];
        let mut add = |Feature(number)| {
            let (word, bit) = (usize::from(number / 64), 1u64 << (number % 64));
            (features[word], features[word + 4]) =
                (features[word] | bit, features[word + 4] & !bit);
        };
        self.reductions.features(&mut add);
        macro_rules! attach {
            ($($number:literal $layer:ident($($argument:expr)?))*) => {$(
                if let Some(attach) = self.$layer {
                    layers.$layer = Some(attach(&mut context, &self.capacity, $($argument,)? arena)?);
                    add(Feature($number));
                }
            )*};
        }
        attach!(0 one_sided(self.reductions) 1 global() 2 collectives() 3 tagged() 4 windows());
        let mut context = &*arena.place(SharedContext::new(context))?;
        let world = &*arena.place(World(Runtime::new(context, layers)))?;
        world.owner.call_once(|| world);
        // No layer's packet may reach a node before that node has attached the layer.
        context.barrier_max(&mut features)?;
        // The greatest complement is that of the least word, and all are equal if those two are.
        for word in 0..4 {
            let differing = features[word] ^ !features[word + 4];
            if let Some(bit) = (0..64).find(|bit| differing >> bit & 1 == 1) {
                // The barrier's last packets still have to leave, or their targets would wait for ever.
                context.wait_until(Port::is_drained)?;
                return Err(Error::differ(Feature(64 * word as u8 + bit)));
            }
        }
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

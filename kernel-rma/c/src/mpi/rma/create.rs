//! The four flavours of window.
//!
//! A rank whose arguments are wrong still takes part in the creation, which then fails on all ranks
//! and leaves none waiting.
#![expect(unsafe_code, reason = "opens the program's memory to its peers")]

use core::cell::{Cell, UnsafeCell};
use core::num::NonZero;
use core::ptr::NonNull;

use kernel_rma::ErrorKind;

use super::{Predefined, Raw, WINDOWS, Window, query};
use crate::mpi::attribute::Attributes;
use crate::mpi::comm::{Comm, Team};
use crate::mpi::errhandler::{Errhandler, Owner};
use crate::mpi::info::Hints;
use crate::mpi::name::Name;
use crate::mpi::prelude::*;
use crate::runtime::heap::{self, Borrowed, Pool};

/// A cache line, so that no window shares one with other data.
const ALIGNMENT: usize = 64;
/// A window of many pages starts on one. `malloc`'s large blocks start just past one, and combining
/// them into a slightly greater offset is slow, as each load seems to depend on the last store.
const PAGE: usize = 4096;

/// What a rank asks for, checked.
struct Arguments {
    len: usize,
    unit: c_int,
    align: usize,
    hints: Hints,
}

impl Arguments {
    fn new(size: MPI_Aint, unit: impl Number, info: MPI_Info) -> Result<Self> {
        let (unit, hints) = (unit.wide(), Hints::of(info)?);
        require!(size >= 0, MPI_ERR_SIZE, "size is negative: {size}");
        let unit = c_int::try_from(unit)
            .ok()
            .filter(|&unit| unit > 0)
            .ok_or_else(|| fail!(MPI_ERR_DISP, "disp_unit is not a positive int: {unit}"))?;
        let len = size.cast_unsigned();
        let align = hints.alignment(if len < 8 * PAGE { ALIGNMENT } else { PAGE })?;
        Ok(Self { len, unit, align, hints })
    }
}

/// A rank's share in a creation: its length, or its refusal; its unit; and where to get memory.
struct Part<'a> {
    team: Team,
    len: kernel_rma::Result<usize>,
    unit: u32,
    /// What the address of its part of a shared window is a multiple of.
    spacing: NonZero<usize>,
    allocate: &'a dyn Fn(usize) -> kernel_rma::Result<NonNull<u8>>,
}

/// Makes a window, and gives its handle and its base.
fn create(
    comm: MPI_Comm,
    flavor: c_int,
    arguments: Result<Arguments>,
    open: impl FnOnce(Part<'_>) -> kernel_rma::Result<(Raw, Address)>,
) -> Result<(MPI_Win, Address)> {
    let (comm, block) = (Comm::intra(comm)?, Cell::new(Address::NULL));
    let (len, unit, align) = match &arguments {
        Ok(arguments) => (Ok(arguments.len), arguments.unit.cast_unsigned(), arguments.align),
        Err(_) => (Err(ErrorKind::BadArgument.into()), 1, ALIGNMENT),
    };
    let scattered = arguments.as_ref().is_ok_and(|arguments| query::is_scattered(&arguments.hints));
    let spacing = NonZero::new(align).filter(|_| scattered).unwrap_or(NonZero::<usize>::MIN);
    let shortage = Cell::new(None);
    let allocate = |len| {
        heap::allocate(Pool::General, len, align)
            .inspect(|start| block.set(Address::of(start.as_ptr())))
            .inspect_err(|&error| shortage.set(Some(error)))
    };
    let opened = open(Part { team: comm.team_for_call(), len, unit, spacing, allocate: &allocate });
    if opened.as_ref().is_err_and(|error| error.kind() != ErrorKind::TimedOut) {
        give_back(block.get());
    }
    let Arguments { len, unit, hints, .. } = arguments?;
    let (raw, base) = opened.map_err(|error| match error.kind() {
        ErrorKind::NotMapped => fail!(
            MPI_ERR_RMA_SHARED,
            "the ranks do not share memory, or `ulimit -v` leaves one no room to map the window"
        ),
        ErrorKind::BadArgument => fail!(MPI_ERR_ARG, "another rank's arguments are wrong: {error}"),
        ErrorKind::OutOfMemory => {
            let cause = shortage.get().unwrap_or(error);
            fail!(MPI_ERR_NO_MEM, "cannot make a window with {len} bytes on this rank: {cause}")
        }
        _ => error.into(),
    })?;
    #[cfg(not(target_os = "none"))]
    serve_other_machines(&raw);
    let shared = raw.shared_block().map(|all| all.addr().get()..all.addr().get() + all.len());
    let handle = WINDOWS.insert(Window {
        raw: UnsafeCell::new(raw),
        predefined: Predefined {
            base,
            size: len.cast_signed(),
            unit,
            flavor,
            model: MPI_WIN_UNIFIED,
        },
        block: block.get(),
        _shared: shared.map(Borrowed::new),
        group: comm.local.clone(),
        targets: Lock::new(None),
        datatypes: Lock::new(Vec::new()),
        errhandler: Lock::new(Errhandler::FATAL),
        hints: Lock::new(query::first_hints(&hints, flavor)),
        name: Name::default(),
        attributes: Attributes::new(Owner::Window),
    })?;
    Ok((MPI_Win(handle), base))
}

/// Frees the memory of a window that is closed.
pub(super) fn give_back(block: Address) {
    if block != Address::NULL {
        // SAFETY: no peer can reach it any more. It fails only if the program has freed it itself.
        let _ = unsafe { heap::free(block.pointer()) };
    }
}

/// The memory that the program names, which may be null if it is empty.
fn memory(base: Address, len: usize) -> NonNull<[u8]> {
    NonNull::slice_from_raw_parts(NonNull::new(base.pointer()).unwrap_or(NonNull::dangling()), len)
}

/// Has peers served while the program computes, if they cannot reach the memory at `base` themselves.
#[cfg(not(target_os = "none"))]
fn serve_on_demand(raw: &Raw, base: Address, size: MPI_Aint) {
    if size > 0
        && raw.members().size() > 1
        && !heap::contains(base.0)
        && let Some(world) = crate::runtime::running()
    {
        crate::runtime::standby::start(world);
    }
}

/// Has the locks, accumulates and other requests of members on other machines served while the program
/// computes. Only their contiguous puts and gets need no such help.
#[cfg(not(target_os = "none"))]
fn serve_other_machines(raw: &Raw) {
    use kernel_rma::hal::{Device, Queue, Route};

    if <crate::runtime::Device as Device>::Queue::HAS_NETWORK
        && let Some(world) = crate::runtime::running()
        && let device = world.node().device()
        && raw.members().nodes().any(|node| device.route(node).contains(Route::ANY_MEMORY))
    {
        crate::runtime::standby::start(world);
    }
}

fn check_base(base: Address, size: MPI_Aint) -> Result {
    require!(base != Address::NULL || size <= 0, MPI_ERR_BASE, "base is null, and size is {size}");
    Ok(())
}

fn dynamic(win: MPI_Win) -> Result<&'static Raw> {
    let window = Window::get(win)?;
    require!(
        window.predefined.flavor == MPI_WIN_FLAVOR_DYNAMIC,
        MPI_ERR_RMA_FLAVOR,
        "the window is not dynamic"
    );
    Ok(window.raw())
}

calls! {
    fn MPI_Win_create | MPI_Win_create_c(
        base: Target, size: MPI_Aint, disp_unit: Displacement, info: MPI_Info, comm: MPI_Comm,
        win: Out<MPI_Win>,
    ) on comm {
        let arguments = check_base(base, size).and(Arguments::new(size, disp_unit, info));
        win.set(create(comm, MPI_WIN_FLAVOR_CREATE, arguments, |Part { team, len, unit, .. }| {
            // SAFETY: MPI has the program keep `size` bytes at `base` valid until it frees the window.
            let raw = unsafe { Raw::create(team, len.map(|len| memory(base, len)), unit) }?;
            #[cfg(not(target_os = "none"))]
            serve_on_demand(&raw, base, size);
            Ok((raw, base))
        })?.0);
    }
    fn MPI_Win_allocate | MPI_Win_allocate_c(
        size: MPI_Aint, disp_unit: Displacement, info: MPI_Info, comm: MPI_Comm,
        baseptr: OutAddress, win: Out<MPI_Win>,
    ) on comm {
        let arguments = Arguments::new(size, disp_unit, info);
        let (handle, base) = create(comm, MPI_WIN_FLAVOR_ALLOCATE, arguments, |part| {
            let block = |len| Ok(NonNull::slice_from_raw_parts((part.allocate)(len)?, len));
            // SAFETY: the block is the window's until that is freed.
            let raw = unsafe { Raw::create(part.team, part.len.and_then(block), part.unit) }?;
            let base = Address::of(raw.local().as_ptr().cast::<u8>());
            Ok((raw, base))
        })?;
        baseptr.set(base);
        win.set(handle);
    }
    fn MPI_Win_allocate_shared | MPI_Win_allocate_shared_c(
        size: MPI_Aint, disp_unit: Displacement, info: MPI_Info, comm: MPI_Comm,
        baseptr: OutAddress, win: Out<MPI_Win>,
    ) on comm {
        let arguments = Arguments::new(size, disp_unit, info);
        let (handle, base) = create(comm, MPI_WIN_FLAVOR_SHARED, arguments, |part| {
            // SAFETY: the block is the window's until that is freed.
            let raw = heap::require(|| unsafe {
                Raw::create_shared(part.team, part.len, part.unit, part.spacing, part.allocate)
            })?;
            let base = Address::of(raw.local().as_ptr().cast::<u8>());
            Ok((raw, base))
        })?;
        baseptr.set(base);
        win.set(handle);
    }
    fn MPI_Win_create_dynamic(info: MPI_Info, comm: MPI_Comm, win: Out<MPI_Win>) on comm {
        let arguments = Arguments::new(0, 1 as c_int, info);
        win.set(create(comm, MPI_WIN_FLAVOR_DYNAMIC, arguments, |part| {
            Ok((Raw::create_dynamic(part.team)?, Address::NULL))
        })?.0);
    }
    fn MPI_Win_attach(win: MPI_Win, base: Target, size: MPI_Aint) on win {
        let raw = dynamic(win)?;
        require!(size >= 0, MPI_ERR_SIZE, "size is negative: {size}");
        check_base(base, size)?;
        if base != Address::NULL {
            // SAFETY: MPI has the program keep attached memory valid until it is detached.
            let attached = unsafe { raw.attach(memory(base, size.cast_unsigned())) };
            attached.map_err(|error| Error::from(error).classed(MPI_ERR_RMA_ATTACH))?;
            #[cfg(not(target_os = "none"))]
            serve_on_demand(raw, base, size);
        }
    }
    fn MPI_Win_detach(win: MPI_Win, base: Source) on win {
        let raw = dynamic(win)?;
        if base != Address::NULL {
            raw.detach(base.0 as u64).map_err(|error| match error.kind() {
                ErrorKind::OutOfRange => fail!(MPI_ERR_BASE, "nothing is attached at {:#x}", base.0),
                _ => error.into(),
            })?;
        }
    }
}

//! An operation on a datatype, as a reduction of the core's on staged bytes.
//!
//! A predefined operation works on the predefined elements. The program's own works on packed
//! copies of its datatype, which are unpacked for it unless they already lie as the datatype says.
//!
//! Invariant: a reduction that calls [`kernel`] is used only while its [`Combiner`] lives, and by
//! one thread at a time.
#![expect(unsafe_code, reason = "gives the core a kernel")]

use core::{ptr, slice};

use kernel_rma::reduce::{Op, Reduction};

use crate::mpi::datatype::{Data, Datatype, Element};
use crate::mpi::op::{self, Custom};
use crate::mpi::prelude::*;
use crate::mpi::store::Scratch;

/// About how many bytes are unpacked for one call of the program's function.
const BATCH: u64 = 4096;
/// The strictest alignment of any type.
const ALIGNMENT: usize = 16;

pub(super) struct Combiner {
    pub(super) reduction: Reduction,
    /// The pair type whose padding the staged bytes must have.
    pub(super) padded: Option<&'static Arc<Datatype>>,
    _caller: Option<Arc<Caller>>,
}

/// Whether a predefined operation is one for collectives.
#[inline]
fn reduces(op: Op) -> bool {
    !matches!(op, Op::Replace | Op::NoOp)
}

impl Combiner {
    pub(super) fn new(op: MPI_Op, handle: MPI_Datatype) -> Result<Self> {
        let datatype = Datatype::committed(handle)?;
        let Some(op) = op::predefined(op) else { return Self::custom(Custom::get(op)?, datatype) };
        require!(reduces(op), MPI_ERR_OP, "MPI_REPLACE and MPI_NO_OP are only for one-sided calls");
        let element: &Element = datatype.element().map_err(|error| error.classed(MPI_ERR_OP))?;
        let reduction = op::reduction(op, element)?;
        let padded = reduction.is_padded().then(|| Datatype::get(element.handle)).transpose()?;
        Ok(Self { reduction, padded, _caller: None })
    }

    fn custom(op: Custom, datatype: &Arc<Datatype>) -> Result<Self> {
        let caller = Arc::new(Caller::new(op, datatype)?);
        let (context, size) =
            (Address::of(Arc::as_ptr(&caller)).0, datatype.size().max(1) as usize);
        // SAFETY: the combiner keeps the `Caller` at `context` as long as the reduction, which one
        // collective uses at a time. The kernel takes any bytes, at any alignment.
        let reduction =
            unsafe { Reduction::from_function(kernel, context, size, 1, op.commutative) }?;
        Ok(Self { reduction, padded: None, _caller: Some(caller) })
    }

    /// `target = source ∘ target`, for two blocks that are apart and equally long.
    pub(super) fn apply(&self, target: &Data, source: &Data) -> Result {
        let (Some(to), Some(from), 1..) = (target.start(), source.start(), target.len()) else {
            return Ok(());
        };
        // SAFETY: a `Data` names valid memory, and the two are apart.
        let (to, from) = unsafe {
            (
                slice::from_raw_parts_mut(to.pointer(), target.len()),
                slice::from_raw_parts(from.pointer(), source.len()),
            )
        };
        Ok(self.reduction.apply::<u8>(to, from)?)
    }
}

/// Room for a batch of copies of a datatype, laid out as it says.
struct Unpacked {
    origin: Address,
    data: Data,
    _scratch: Scratch,
}

impl Unpacked {
    fn new(datatype: &Arc<Datatype>, count: u64) -> Result<Self> {
        let layout = datatype.layout().repeat(count)?;
        let len = usize::try_from(layout.true_extent()).unwrap_or(usize::MAX);
        let scratch = Scratch::new(len.saturating_add(ALIGNMENT))?;
        let origin = scratch
            .address()
            .offset((layout.true_lower_bound() & -(ALIGNMENT as i64)).wrapping_neg());
        Ok(Self { origin, data: Data::of(origin, count, datatype)?, _scratch: scratch })
    }
}

/// What calls the program's function. It holds a handle of the datatype, which the program may
/// free.
struct Caller {
    op: Custom,
    datatype: Arc<Datatype>,
    handle: MPI_Datatype,
    batch: usize,
    unpacked: [Unpacked; 2],
    #[cfg(not(target_os = "none"))]
    _hold: crate::runtime::standby::Hold,
}

impl Caller {
    fn new(op: Custom, datatype: &Arc<Datatype>) -> Result<Self> {
        let batch = (BATCH / datatype.extent().unsigned_abs().max(1)).max(1);
        // Copies that overlap one another cannot be unpacked together.
        let batch = if datatype.layout().true_extent() > datatype.extent().unsigned_abs() {
            1
        } else {
            batch
        };
        let unpacked = [Unpacked::new(datatype, batch)?, Unpacked::new(datatype, batch)?];
        Ok(Self {
            op,
            datatype: datatype.clone(),
            handle: datatype.publish()?,
            batch: batch as usize,
            unpacked,
            #[cfg(not(target_os = "none"))]
            _hold: crate::runtime::standby::hold(),
        })
    }

    fn combine(&self, target: Address, source: Address, count: usize) {
        let (size, [left, right]) = (self.datatype.size() as usize, &self.unpacked);
        let align = 1 << (size | ALIGNMENT).trailing_zeros();
        let as_is = self.datatype.is_dense()
            && self.datatype.layout().true_lower_bound() == 0
            && (target.0 | source.0).is_multiple_of(align);
        let step = if as_is { c_int::MAX as usize } else { self.batch };
        for first in (0..count).step_by(step) {
            let (len, offset) = (step.min(count - first), (first * size) as i64);
            let (to, from) = (target.offset(offset), source.offset(offset));
            if as_is {
                self.op.call(from, to, len as c_int, self.handle);
            } else {
                left.data.copy_from(&Data::block(from, len * size));
                right.data.copy_from(&Data::block(to, len * size));
                self.op.call(left.origin, right.origin, len as c_int, self.handle);
                Data::block(to, len * size).copy_from(&right.data);
            }
        }
    }
}

impl Drop for Caller {
    fn drop(&mut self) {
        self.datatype.withdraw();
    }
}

unsafe fn kernel(caller: usize, target: *mut u8, source: *const u8, count: usize) {
    // SAFETY: the word is the address of the `Caller` that this reduction's `Combiner` keeps alive.
    let caller = unsafe { &*ptr::with_exposed_provenance::<Caller>(caller) };
    crate::runtime::for_operation(|| {
        caller.combine(Address::of(target), Address::of(source), count)
    });
}

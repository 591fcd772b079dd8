//! Data functions. The predefined ones are small numbers; any other value is the program's own.
//!
//! Invariant: the program's function takes whole atoms, and touches nothing else of ours.
#![expect(unsafe_code, reason = "exports names, and calls the program")]

use crate::Arc;
use core::num::NonZeroUsize;
use core::{mem, ptr, slice};

use kernel_rma::reduce::{Op, Reduction};

use super::Type;
use crate::pami::status::{Fault, Result};

macro_rules! functions {
    ($($code:literal $name:ident $op:ident,)*) => {
        $(#[unsafe(no_mangle)] static $name: usize = $code;)*

        const OPS: &[Op] = &[$(Op::$op,)*];
    };
}

/// It is null, so that a structure that has been cleared asks for a copy.
pub(in crate::pami) const COPY: usize = 0;

functions! {
    0 PAMI_DATA_COPY Replace,
    1 PAMI_DATA_NOOP NoOp,
    2 PAMI_DATA_MAX Max,
    3 PAMI_DATA_MIN Min,
    4 PAMI_DATA_SUM Sum,
    5 PAMI_DATA_PROD Product,
    6 PAMI_DATA_LAND LogicalAnd,
    7 PAMI_DATA_LOR LogicalOr,
    8 PAMI_DATA_LXOR LogicalXor,
    9 PAMI_DATA_BAND BitAnd,
    10 PAMI_DATA_BOR BitOr,
    11 PAMI_DATA_BXOR BitXor,
    12 PAMI_DATA_MAXLOC MaxLoc,
    13 PAMI_DATA_MINLOC MinLoc,
}

/// `pami_data_function`
type Raw = unsafe extern "C" fn(*mut u8, *const u8, usize, usize);

/// A data function, for one type.
#[derive(Clone, Copy)]
pub(in crate::pami) enum Function {
    Copy,
    Nothing,
    Reduce(Reduction),
    Own { function: Raw, cookie: usize, atom: NonZeroUsize },
}

impl Function {
    #[inline]
    pub(in crate::pami) fn new(value: usize, cookie: usize, ty: &Type) -> Result<Self> {
        Ok(match OPS.get(value) {
            Some(Op::Replace) => Self::Copy,
            Some(Op::NoOp) => Self::Nothing,
            Some(&op) => {
                let cause = "a predefined data function needs a type made of one predefined type";
                Self::Reduce(ty.element.ok_or(Fault::Invalid(cause))?.reduction(op)?)
            }
            None => {
                // SAFETY: it is the program's function pointer, and is not null.
                let function = unsafe {
                    mem::transmute::<*const (), Raw>(ptr::with_exposed_provenance(value))
                };
                Self::Own { function, cookie, atom: ty.atom }
            }
        })
    }

    pub(in crate::pami) fn is_copy(&self) -> bool {
        matches!(self, Self::Copy)
    }

    pub(in crate::pami) fn is_nothing(&self) -> bool {
        matches!(self, Self::Nothing)
    }

    /// The least that it can take.
    pub(in crate::pami) fn atom(&self) -> NonZeroUsize {
        match self {
            Self::Copy | Self::Nothing => NonZeroUsize::MIN,
            Self::Reduce(how) => NonZeroUsize::new(how.element_size()).unwrap_or(NonZeroUsize::MIN),
            Self::Own { atom, .. } => *atom,
        }
    }

    /// # Safety
    ///
    /// Both sides have `len` bytes, which are whole atoms. Only those of a copy may overlap.
    #[inline]
    pub(super) unsafe fn apply(&self, target: *mut u8, source: *const u8, len: usize) {
        // SAFETY: both sides have `len` bytes of whole atoms, which is all that a data function,
        // ours or the program's, may touch.
        unsafe {
            match *self {
                Self::Copy => ptr::copy(source, target, len),
                Self::Nothing => {}
                Self::Reduce(how) => how
                    .apply(
                        slice::from_raw_parts_mut(target, len),
                        slice::from_raw_parts(source, len),
                    )
                    .expect("the bytes are whole atoms"),
                Self::Own { function, cookie, .. } => {
                    crate::runtime::for_operation(|| function(target, source, len, cookie))
                }
            }
        }
    }
}

/// A data function as the operation of a collective.
pub(in crate::pami) struct Operator {
    /// It is used for no longer than the operator lives.
    pub(in crate::pami) reduction: Reduction,
    _function: Option<Arc<Function>>,
}

impl Operator {
    /// `commutative` is looked at only for the program's own function.
    pub(in crate::pami) fn new(function: Function, commutative: bool) -> Result<Self> {
        unsafe fn kernel(context: usize, target: *mut u8, source: *const u8, count: usize) {
            // SAFETY: the context is the function that the operator keeps, and the core gives whole atoms.
            unsafe {
                let function = &*ptr::with_exposed_provenance::<Function>(context);
                function.apply(target, source, count * function.atom().get());
            }
        }
        let reduction = match function {
            Function::Copy => Reduction::of::<u8>(Op::Replace)?,
            Function::Nothing => Reduction::of::<u8>(Op::NoOp)?,
            Function::Reduce(reduction) => reduction,
            Function::Own { atom, .. } => {
                let kept = Arc::new(function);
                let context = Arc::as_ptr(&kept).expose_provenance();
                // SAFETY: the operator keeps the function that `context` points to, and that takes
                // any whole atoms.
                let reduction = unsafe {
                    Reduction::from_function(kernel, context, atom.get(), 1, commutative)
                }?;
                return Ok(Self { reduction, _function: Some(kept) });
            }
        };
        Ok(Self { reduction, _function: None })
    }
}

//! The predefined datatypes.
#![expect(unsafe_code, reason = "a pair holds the fields that its layout borrows")]

use core::ffi::{c_long, c_ulong};
use kernel_rma::hal::atomic::AtomicBool;

use kernel_rma::layout::{Field, Layout};
use kernel_rma::reduce::{self, Complex, CustomType, Element as Tagged, Op, Reduction, Type};
use spin::Once;

use super::Datatype;
#[cfg(not(target_os = "none"))]
use super::optional;
use crate::mpi::name::Name;
use crate::mpi::prelude::*;
use crate::mpi::store::Store;
use crate::runtime::World;
use crate::runtime::long_double::{self, LongDouble};

/// The standard's sets of types, which decide the operations that a type has.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(in crate::mpi) enum Family {
    Integer,
    /// Fortran's integers, which have no logical operations.
    Whole,
    Real,
    Complex,
    Logical,
    Byte,
    Pair(MPI_Datatype, MPI_Datatype),
    Text,
}

#[derive(Clone, Copy)]
pub(super) enum Arithmetic {
    BuiltIn(Type),
    /// A type that the core knows by this number: see [`added`].
    Added(u8),
}

/// One of [`long_double`]'s types, or of Fortran's optional ones.
#[inline]
fn added(number: u8) -> kernel_rma::Result<CustomType> {
    #[cfg(not(target_os = "none"))]
    if number > long_double::PAIR {
        return optional::added(number);
    }
    long_double::added(number)
}

/// How the values of a Rust type are combined.
pub(super) trait Scalar {
    const ARITHMETIC: Arithmetic;
}

impl Scalar for LongDouble {
    const ARITHMETIC: Arithmetic = Arithmetic::Added(long_double::REAL);
}

impl Scalar for long_double::Complex {
    const ARITHMETIC: Arithmetic = Arithmetic::Added(long_double::COMPLEX);
}

impl Scalar for long_double::Pair {
    const ARITHMETIC: Arithmetic = Arithmetic::Added(long_double::PAIR);
}

impl<T: Tagged> Scalar for T {
    const ARITHMETIC: Arithmetic = Arithmetic::BuiltIn(T::TYPE);
}

/// A predefined type.
pub(in crate::mpi) struct Element {
    pub(in crate::mpi) handle: MPI_Datatype,
    pub(in crate::mpi) name: &'static str,
    pub(in crate::mpi) family: Family,
    arithmetic: Arithmetic,
    /// With padding.
    pub(in crate::mpi) extent: u8,
    align: u8,
    /// Whether it has no padding.
    dense: bool,
}

#[cfg(target_pointer_width = "64")]
type Aint = i64;
#[cfg(target_pointer_width = "32")]
type Aint = i32;
#[cfg(target_pointer_width = "64")]
type LongInt = reduce::PairI64I32;
#[cfg(target_pointer_width = "32")]
type LongInt = reduce::PairI32I32;

const FIRST: usize = 0x200;
const SLOTS: usize = 0x100;

macro_rules! predefined {
    ($(
        $(#[$only:meta])? $value:literal $name:ident: $type:ty, $family:ident $(($first:ident, $second:ident))?;
    )*) => {
        $($(#[$only])? pub(in crate::mpi) const $name: MPI_Datatype = MPI_Datatype($value);)*

        /// A pair comes after its fields.
        pub(in crate::mpi) const ELEMENTS: &[Element] = &[$($(#[$only])? Element {
            handle: $name,
            name: stringify!($name),
            family: Family::$family $(($first, $second))?,
            arithmetic: <$type>::ARITHMETIC,
            extent: size_of::<$type>() as u8,
            align: align_of::<$type>() as u8,
            dense: true $(&& extent_of($first) + extent_of($second) == size_of::<$type>())?,
        }),*];

        const fn extent_of(handle: MPI_Datatype) -> usize {
            match handle.0 {
                $($(#[$only])? $value => size_of::<$type>(),)*
                _ => 0,
            }
        }
    };
}

predefined! {
    0x201 MPI_AINT: Aint, Integer;
    0x202 MPI_COUNT: i64, Integer;
    0x203 MPI_OFFSET: i64, Integer;
    0x207 MPI_PACKED: u8, Text;
    0x208 MPI_SHORT: i16, Integer;
    0x209 MPI_INT: i32, Integer;
    0x20a MPI_LONG: c_long, Integer;
    0x20b MPI_LONG_LONG: i64, Integer;
    0x20c MPI_UNSIGNED_SHORT: u16, Integer;
    0x20d MPI_UNSIGNED: u32, Integer;
    0x20e MPI_UNSIGNED_LONG: c_ulong, Integer;
    0x20f MPI_UNSIGNED_LONG_LONG: u64, Integer;
    0x210 MPI_FLOAT: f32, Real;
    0x212 MPI_C_FLOAT_COMPLEX: Complex<f32>, Complex;
    0x213 MPI_CXX_FLOAT_COMPLEX: Complex<f32>, Complex;
    0x214 MPI_DOUBLE: f64, Real;
    0x216 MPI_C_DOUBLE_COMPLEX: Complex<f64>, Complex;
    0x217 MPI_CXX_DOUBLE_COMPLEX: Complex<f64>, Complex;
    0x218 MPI_LOGICAL: i32, Logical;
    0x219 MPI_INTEGER: i32, Whole;
    0x21a MPI_REAL: f32, Real;
    0x21b MPI_COMPLEX: Complex<f32>, Complex;
    0x21c MPI_DOUBLE_PRECISION: f64, Real;
    0x21d MPI_DOUBLE_COMPLEX: Complex<f64>, Complex;
    0x21e MPI_CHARACTER: u8, Text;
    0x220 MPI_LONG_DOUBLE: LongDouble, Real;
    0x224 MPI_C_LONG_DOUBLE_COMPLEX: long_double::Complex, Complex;
    0x225 MPI_CXX_LONG_DOUBLE_COMPLEX: long_double::Complex, Complex;
    0x228 MPI_FLOAT_INT: reduce::PairF32I32, Pair(MPI_FLOAT, MPI_INT);
    0x229 MPI_DOUBLE_INT: reduce::PairF64I32, Pair(MPI_DOUBLE, MPI_INT);
    0x22a MPI_LONG_INT: LongInt, Pair(MPI_LONG, MPI_INT);
    0x22b MPI_2INT: reduce::PairI32I32, Pair(MPI_INT, MPI_INT);
    0x22c MPI_SHORT_INT: reduce::PairI16I32, Pair(MPI_SHORT, MPI_INT);
    0x22d MPI_LONG_DOUBLE_INT: long_double::Pair, Pair(MPI_LONG_DOUBLE, MPI_INT);
    0x230 MPI_2REAL: reduce::PairF32F32, Pair(MPI_REAL, MPI_REAL);
    0x231 MPI_2DOUBLE_PRECISION: reduce::PairF64F64,
        Pair(MPI_DOUBLE_PRECISION, MPI_DOUBLE_PRECISION);
    0x232 MPI_2INTEGER: reduce::PairI32I32, Pair(MPI_INTEGER, MPI_INTEGER);
    0x238 MPI_C_BOOL: u8, Logical;
    0x239 MPI_CXX_BOOL: u8, Logical;
    0x23c MPI_WCHAR: u32, Text;
    0x240 MPI_INT8_T: i8, Integer;
    0x241 MPI_UINT8_T: u8, Integer;
    // The standard gives it no operations, but programs count on those that other libraries give
    // it.
    0x243 MPI_CHAR: c_char, Integer;
    0x244 MPI_SIGNED_CHAR: i8, Integer;
    0x245 MPI_UNSIGNED_CHAR: u8, Integer;
    0x247 MPI_BYTE: u8, Byte;
    0x248 MPI_INT16_T: i16, Integer;
    0x249 MPI_UINT16_T: u16, Integer;
    0x250 MPI_INT32_T: i32, Integer;
    0x251 MPI_UINT32_T: u32, Integer;
    0x258 MPI_INT64_T: i64, Integer;
    0x259 MPI_UINT64_T: u64, Integer;
    0x2c0 MPI_LOGICAL1: i8, Logical;
    0x2c1 MPI_INTEGER1: i8, Whole;
    0x2c8 MPI_LOGICAL2: i16, Logical;
    0x2c9 MPI_INTEGER2: i16, Whole;
    0x2d0 MPI_LOGICAL4: i32, Logical;
    0x2d1 MPI_INTEGER4: i32, Whole;
    0x2d2 MPI_REAL4: f32, Real;
    0x2d8 MPI_LOGICAL8: i64, Logical;
    0x2d9 MPI_INTEGER8: i64, Whole;
    0x2da MPI_REAL8: f64, Real;
    0x2db MPI_COMPLEX8: Complex<f32>, Complex;
    0x2e3 MPI_COMPLEX16: Complex<f64>, Complex;
    // Bare metal has no Fortran, and its programs are spared these.
    #[cfg(not(target_os = "none"))] 0x2ca MPI_REAL2: optional::Real2, Real;
    #[cfg(not(target_os = "none"))] 0x2d3 MPI_COMPLEX4: optional::Complex4, Complex;
    #[cfg(not(target_os = "none"))] 0x2e0 MPI_LOGICAL16: optional::Integer16, Logical;
    #[cfg(not(target_os = "none"))] 0x2e1 MPI_INTEGER16: optional::Integer16, Whole;
    #[cfg(not(target_os = "none"))] 0x2e2 MPI_REAL16: optional::Real16, Real;
    #[cfg(not(target_os = "none"))] 0x2eb MPI_COMPLEX32: optional::Complex32, Complex;
}

/// By handle: the size of a type without padding or else zero, the type, and its place in
/// [`ELEMENTS`].
static TABLES: ([u8; SLOTS], [Option<&Element>; SLOTS], [u8; SLOTS]) = {
    let (mut sizes, mut elements, mut rest) = ([0; SLOTS], [None; SLOTS], ELEMENTS);
    let mut places = [u8::MAX; SLOTS];
    while let [element, others @ ..] = rest {
        let slot = element.handle.0 - FIRST;
        sizes[slot] = if element.dense { element.extent } else { 0 };
        places[slot] = (ELEMENTS.len() - rest.len()) as u8;
        (elements[slot], rest) = (Some(element), others);
    }
    (sizes, elements, places)
};

/// By itself, so that its address takes no offset.
static DENSE_SIZES: [u8; SLOTS] = TABLES.0;

static OBJECTS: [Once<Arc<Datatype>>; SLOTS] = [const { Once::new() }; SLOTS];

/// The size of a predefined type that has no padding, with one load.
#[inline(always)]
pub(in crate::mpi) fn dense_size(handle: MPI_Datatype) -> Option<usize> {
    match *DENSE_SIZES.get(handle.0.wrapping_sub(FIRST))? {
        0 => None,
        size => Some(size.into()),
    }
}

/// The place in [`ELEMENTS`] of a predefined type, and for any other one past its end.
#[inline(always)]
pub(in crate::mpi) fn element_place(handle: MPI_Datatype) -> usize {
    TABLES.2.get(handle.0.wrapping_sub(FIRST)).map_or(usize::MAX, |&place| place.into())
}

#[inline]
pub(super) fn object(handle: MPI_Datatype) -> Option<&'static Arc<Datatype>> {
    OBJECTS.get(handle.0.wrapping_sub(FIRST))?.get()
}

impl Element {
    #[inline]
    pub(in crate::mpi) fn find(handle: MPI_Datatype) -> Option<&'static Self> {
        *TABLES.1.get(handle.0.wrapping_sub(FIRST))?
    }

    /// Whether `MPI_Compare_and_swap` takes it.
    #[inline]
    pub(in crate::mpi) fn is_comparable(&self) -> bool {
        matches!(self.family, Family::Integer | Family::Whole | Family::Logical | Family::Byte)
    }

    /// The core's kernel for `op`, whether or not the standard allows the pair.
    #[inline]
    pub(in crate::mpi) fn kernel(&self, op: Op) -> kernel_rma::Result<Reduction> {
        match self.arithmetic {
            Arithmetic::BuiltIn(tag) => Reduction::new(op, tag),
            Arithmetic::Added(number) => Reduction::custom(op, &added(number)?),
        }
    }

    fn datatype(&'static self) -> Result<Datatype> {
        let whole = Layout::element(self.extent.into(), self.align.into())?;
        let mut store = Store::default();
        let datatype = if let Family::Pair(first, second) = self.family {
            let (first, second) = (Datatype::get(first)?, Datatype::get(second)?);
            let offset = first.size().next_multiple_of(second.size()).cast_signed();
            let fields = [Field::new(0, 1, &first.layout), Field::new(offset, 1, &second.layout)];
            // SAFETY: the datatype holds the store, and lends its layout for no longer than it
            // lives.
            let layout = Layout::structure(unsafe { store.keep(fields.into()) })?;
            let parts = [(1, first.clone()), (1, second.clone())].into();
            Datatype {
                padded: (!self.dense).then_some(whole),
                ..Datatype::new(layout, parts, store)
            }
        } else {
            Datatype { elements: 1, ..Datatype::new(whole, Vec::new(), store) }
        };
        let (committed, name) = (AtomicBool::new(true), Name::new(self.name));
        Ok(Datatype { element: Some(self), committed, name, ..datatype })
    }
}

pub(in crate::mpi) fn initialize(world: &World) -> Result {
    for element in ELEMENTS {
        OBJECTS[element.handle.0 - FIRST].try_call_once(|| element.datatype().map(Arc::new))?;
        if let Arithmetic::Added(number) = element.arithmetic {
            world.add_type(added(number)?)?;
        }
    }
    Ok(())
}

pub(in crate::mpi) fn delete_predefined_attributes() -> Result {
    let clear = |handle| Datatype::get(handle)?.attributes.clear(handle.0);
    ELEMENTS.iter().map(|element| element.handle).try_for_each(clear)
}

//! Operations: the predefined ones and the types that each takes, and the program's own.

use kernel_rma::reduce::{Op, Reduction};
use spin::Once;

use super::datatype::{ELEMENTS, Element, Family, element_place};
use super::object::{Objects, kind};
use super::prelude::*;

type Function<Len> = extern "C" fn(Address, Address, &mut Len, &mut MPI_Datatype);
type MPI_User_function = Option<Function<c_int>>;
type MPI_User_function_c = Option<Function<MPI_Count>>;

/// An operation of the program's.
#[derive(Clone, Copy)]
pub(super) struct Custom {
    function: Form,
    pub(super) commutative: bool,
}

#[derive(Clone, Copy)]
enum Form {
    Small(Function<c_int>),
    Large(Function<MPI_Count>),
    /// It takes the datatype as an integer.
    #[cfg(not(target_os = "none"))]
    Fortran(extern "C" fn(Address, Address, &mut c_int, &mut MPI_Fint)),
}

static CUSTOM: Objects<Custom, { kind::OP }> = Objects::new("operation", MPI_ERR_OP, MPI_OP_NULL.0);

impl Custom {
    pub(super) fn get(handle: MPI_Op) -> Result<Self> {
        Ok(**CUSTOM.get(handle.0)?)
    }

    /// `target = source ∘ target`, for `count` copies of `datatype` at each.
    pub(super) fn call(
        self,
        source: Address,
        target: Address,
        mut count: c_int,
        mut datatype: MPI_Datatype,
    ) {
        match self.function {
            Form::Small(function) => function(source, target, &mut count, &mut datatype),
            Form::Large(function) => function(source, target, &mut count.wide(), &mut datatype),
            #[cfg(not(target_os = "none"))]
            Form::Fortran(function) => {
                function(source, target, &mut count, &mut super::datatype::to_integer(datatype));
            }
        }
    }
}

/// The predefined operations, with the core's names for them.
const PREDEFINED: [(MPI_Op, Op); 14] = [
    (MPI_SUM, Op::Sum),
    (MPI_MIN, Op::Min),
    (MPI_MAX, Op::Max),
    (MPI_PROD, Op::Product),
    (MPI_BAND, Op::BitAnd),
    (MPI_BOR, Op::BitOr),
    (MPI_BXOR, Op::BitXor),
    (MPI_LAND, Op::LogicalAnd),
    (MPI_LOR, Op::LogicalOr),
    (MPI_LXOR, Op::LogicalXor),
    (MPI_MINLOC, Op::MinLoc),
    (MPI_MAXLOC, Op::MaxLoc),
    (MPI_REPLACE, Op::Replace),
    (MPI_NO_OP, Op::NoOp),
];

/// By distance from the null handle: a place in [`PREDEFINED`], or one past its end.
static PLACES: [u8; 32] = {
    let (mut places, mut place) = ([u8::MAX; 32], 0);
    while place < PREDEFINED.len() {
        places[PREDEFINED[place].0.0 - MPI_OP_NULL.0] = place as u8;
        place += 1;
    }
    places
};

/// The reductions that the program has used.
static USED: [[Once<Reduction>; PREDEFINED.len()]; ELEMENTS.len()] =
    [const { [const { Once::new() }; _] }; _];

#[inline(always)]
fn place(handle: MPI_Op) -> usize {
    PLACES.get(handle.0.wrapping_sub(MPI_OP_NULL.0)).map_or(usize::MAX, |&place| place.into())
}

/// The core's name for a predefined operation.
#[inline]
pub(super) fn predefined(handle: MPI_Op) -> Option<Op> {
    PREDEFINED.get(place(handle)).map(|&(_, op)| op)
}

/// The [`reduction`] for a predefined operation and a predefined type.
#[inline(always)]
pub(super) fn plain(op: MPI_Op, datatype: MPI_Datatype) -> Option<&'static Reduction> {
    known(op, datatype).or_else(|| learn(op, datatype))
}

/// As [`plain`], if that has been asked for the pair before.
#[inline(always)]
pub(super) fn known(op: MPI_Op, datatype: MPI_Datatype) -> Option<&'static Reduction> {
    USED.get(element_place(datatype))?.get(place(op))?.get()
}

#[cold]
#[inline(never)]
fn learn(op: MPI_Op, datatype: MPI_Datatype) -> Option<&'static Reduction> {
    let cell = USED.get(element_place(datatype))?.get(place(op))?;
    let how = reduction(predefined(op)?, Element::find(datatype)?).ok()?;
    Some(cell.call_once(|| how))
}

/// A predefined operation on a predefined type, if the standard allows the pair.
#[inline]
pub(super) fn reduction(op: Op, element: &Element) -> Result<Reduction> {
    use Family::*;
    let allowed = match op {
        Op::Sum | Op::Product => matches!(element.family, Integer | Whole | Real | Complex),
        Op::Min | Op::Max => matches!(element.family, Integer | Whole | Real),
        Op::BitAnd | Op::BitOr | Op::BitXor => matches!(element.family, Integer | Whole | Byte),
        Op::LogicalAnd | Op::LogicalOr | Op::LogicalXor => {
            matches!(element.family, Integer | Logical)
        }
        Op::MinLoc | Op::MaxLoc => matches!(element.family, Pair(..)),
        _ => true,
    };
    let name = element.name;
    require!(allowed, MPI_ERR_OP, "the operation {op:?} is not defined for {name}");
    Ok(element.kernel(op)?)
}

fn create(function: Option<Form>, commute: c_int) -> Result<MPI_Op> {
    let function = function.ok_or_else(|| null("user_fn"))?;
    CUSTOM.insert(Custom { function, commutative: commute != 0 }).map(MPI_Op)
}

/// `MPI_Op_create` for the Fortran bindings.
#[cfg(not(target_os = "none"))]
#[expect(unsafe_code, reason = "exports a name")]
#[unsafe(no_mangle)]
extern "C" fn rma_fortran_op_create(
    function: extern "C" fn(Address, Address, &mut c_int, &mut MPI_Fint),
    commute: c_int,
    op: Out<MPI_Op>,
) -> c_int {
    let created = create(Some(Form::Fortran(function)), commute).map(|new| op.set(new));
    super::error::conclude("MPI_Op_create", created)
}

calls! {
    fn MPI_Op_create(user_fn: MPI_User_function, commute: c_int, op: Out<MPI_Op>) {
        op.set(create(user_fn.map(Form::Small), commute)?);
    }
    fn MPI_Op_create_c(user_fn: MPI_User_function_c, commute: c_int, op: Out<MPI_Op>) {
        op.set(create(user_fn.map(Form::Large), commute)?);
    }
    fn MPI_Op_free(op: Out<MPI_Op>) {
        CUSTOM.remove(op.get().0)?;
        op.set(MPI_OP_NULL);
    }
    fn MPI_Op_commutative(op: MPI_Op, commute: Out<c_int>) {
        commute.set(match predefined(op) {
            Some(op) => !matches!(op, Op::Replace | Op::NoOp),
            None => Custom::get(op)?.commutative,
        }.into());
    }
}

conversions!(MPI_Op in CUSTOM; MPI_Op_toint MPI_Op_fromint, MPI_Op_c2f MPI_Op_f2c);

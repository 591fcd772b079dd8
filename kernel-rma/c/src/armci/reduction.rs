//! Global operations, and selection.
#![expect(unsafe_code, reason = "exports names")]

use core::ffi::{c_char, c_longlong};

use kernel_rma::reduce::{Element, Op};

use super::life::Session;
use super::prelude::*;
use super::team::{Scope, Team, TeamHandle};

const INT: c_int = -99;
const LONG: c_int = -101;
const LONG_LONG: c_int = -102;
const FLOAT: c_int = -306;
const DOUBLE: c_int = -307;

type Text = Pointer<c_char>;

trait Number: Element {
    fn magnitude(self) -> Self;

    /// A word that is greater for a greater number.
    fn order(self) -> u64;
}

macro_rules! numbers {
    ($($type:ty),*: |$x:ident| $magnitude:expr, $order:expr) => {$(
        impl Number for $type {
            fn magnitude(self) -> Self {
                let $x = self;
                $magnitude
            }

            fn order(self) -> u64 {
                let $x = self;
                $order
            }
        }
    )*};
}

numbers!(i32, i64: |x| x.wrapping_abs(), x as u64 ^ 1 << 63);
numbers!(f32, f64: |x| x.abs(), match (x as f64).to_bits() {
    bits if bits >> 63 == 0 => bits | 1 << 63,
    bits => !bits,
});

/// Calls a function that is generic over a [`Number`], with the type that a C constant names.
macro_rules! typed {
    ($ty:expr, $function:ident $arguments:tt) => {
        match $ty {
            INT => $function::<c_int> $arguments,
            LONG => $function::<c_long> $arguments,
            LONG_LONG => $function::<c_longlong> $arguments,
            FLOAT => $function::<f32> $arguments,
            DOUBLE => $function::<f64> $arguments,
            other => Err(failure!("{other} is no type")),
        }
    };
}

/// Each name comes before those that it begins with.
const OPERATORS: [(&str, Op); 15] = [
    ("+", Op::Sum),
    ("*", Op::Product),
    ("max", Op::Max),
    ("min", Op::Min),
    ("absmax", Op::Max),
    ("absmin", Op::Min),
    ("&&", Op::LogicalAnd),
    ("land", Op::LogicalAnd),
    ("||", Op::LogicalOr),
    ("lor", Op::LogicalOr),
    ("&", Op::BitAnd),
    ("band", Op::BitAnd),
    ("|", Op::BitOr),
    ("bor", Op::BitOr),
    ("or", Op::BitOr),
];

/// The operation, and whether it is on magnitudes. Only the start of `text` counts, since Fortran
/// programs such as NWChem pass it with no terminator.
fn operator(text: Text) -> Result<(Op, bool)> {
    const WHAT: &str = "the operator";
    let has = |(at, byte): (usize, u8)| {
        text.field::<u8>(at, WHAT).and_then(|it| it.read(WHAT)).ok() == Some(byte)
    };
    match OPERATORS.iter().find(|(name, _)| name.bytes().enumerate().all(has)) {
        Some(&(name, op)) => Ok((op, name.starts_with("abs"))),
        None => Err(failure!("{:?} is no operator", text.text(WHAT)?)),
    }
}

fn combine<T: Number>(team: &Team, scope: Scope, x: Pointer<u8>, n: c_int, op: Text) -> Result {
    let Some(group) = team.within(scope)? else { return Ok(()) };
    let values = x.cast::<T>().slice_mut(natural(n, "the number of elements")?, "the array")?;
    let (op, magnitudes) = operator(op)?;
    if magnitudes {
        values.iter_mut().for_each(|value| *value = value.magnitude());
    }
    Ok(group.allreduce(values, op)?)
}

/// Of equal values the lowest rank's wins. If nobody contributes, nothing changes.
fn select<T: Number>(
    scope: Scope,
    record: Pointer<u8>,
    bytes: c_int,
    op: Text,
    contributes: bool,
) -> Result {
    let team = Session::get()?.default_team()?;
    let Some(group) = team.within(scope)? else { return Ok(()) };
    let len = natural(bytes, "the number of bytes")?;
    require!(len >= size_of::<T>(), "a record of {len} bytes is shorter than its value");
    let flip = match operator(op)? {
        (Op::Min, false) => 0,
        (Op::Max, false) => u64::MAX,
        _ => return Err(failure!("the operator is neither \"min\" nor \"max\"")),
    };
    let value = contributes.then(|| record.cast::<T>().read("the record")).transpose()?;
    let own = value.map(|value| value.order() ^ flip);
    let mut best = [own.unwrap_or(u64::MAX)];
    group.allreduce(&mut best, Op::Min)?;
    let mut winner = [if own == Some(best[0]) { group.rank().0 } else { u32::MAX }];
    group.allreduce(&mut winner, Op::Min)?;
    if winner != [u32::MAX] {
        group.broadcast(Rank(winner[0]), record.slice_mut(len, "the record")?)?;
    }
    Ok(())
}

lower_calls!(
    fn armci_msg_gop_scope(scope: c_int, x: Pointer<u8>, n: c_int, op: Text, ty: c_int) {
        typed!(ty, combine(&Session::get()?.world, Scope::new(scope)?, x, n, op))?
    }

    fn armci_msg_group_gop_scope(
        scope: c_int,
        x: Pointer<u8>,
        n: c_int,
        op: Text,
        ty: c_int,
        group: Pointer<TeamHandle>,
    ) {
        typed!(ty, combine(&*Team::get(group)?, Scope::new(scope)?, x, n, op))?
    }

    fn armci_msg_reduce(x: Pointer<u8>, n: c_int, op: Text, ty: c_int) {
        typed!(ty, combine(&Session::get()?.world, Scope::All, x, n, op))?
    }

    fn armci_msg_reduce_scope(scope: c_int, x: Pointer<u8>, n: c_int, op: Text, ty: c_int) {
        typed!(ty, combine(&Session::get()?.world, Scope::new(scope)?, x, n, op))?
    }

    /// It is over the default group, since Global Arrays has no other way to name an array's.
    fn armci_msg_sel_scope(
        scope: c_int,
        record: Pointer<u8>,
        bytes: c_int,
        op: Text,
        ty: c_int,
        contribute: c_int,
    ) {
        typed!(ty, select(Scope::new(scope)?, record, bytes, op, contribute != 0))?
    }
);

macro_rules! global_operations {
    ($($type:ty: $all:ident $domain:ident $group:ident;)*) => {$(
        lower_calls!(
            fn $all(x: Pointer<u8>, n: c_int, op: Text) {
                combine::<$type>(&Session::get()?.world, Scope::All, x, n, op)?
            }

            fn $domain(x: Pointer<u8>, n: c_int, op: Text) {
                combine::<$type>(&Session::get()?.world, Scope::Node, x, n, op)?
            }

            fn $group(x: Pointer<u8>, n: c_int, op: Text, group: Pointer<TeamHandle>) {
                combine::<$type>(&*Team::get(group)?, Scope::All, x, n, op)?
            }
        );
    )*};
}

global_operations! {
    c_int: armci_msg_igop armci_msg_clus_igop armci_msg_group_igop;
    c_long: armci_msg_lgop armci_msg_clus_lgop armci_msg_group_lgop;
    c_longlong: armci_msg_llgop armci_msg_clus_llgop armci_msg_group_llgop;
    f32: armci_msg_fgop armci_msg_clus_fgop armci_msg_group_fgop;
    f64: armci_msg_dgop armci_msg_clus_dgop armci_msg_group_dgop;
}

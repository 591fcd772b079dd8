//! What a window has beside its memory: group, hints, name, attributes and error handler.

use kernel_rma::ErrorKind;

use super::{Window, member};
use crate::mpi::attribute::{self, MPI_Win_copy_attr_function, MPI_Win_delete_attr_function};
use crate::mpi::errhandler::{Blame, Errhandler, MPI_Win_errhandler_function, Owner};
use crate::mpi::error::narrow;
use crate::mpi::info::Hints;
use crate::mpi::name::Name;
use crate::mpi::prelude::*;

/// The standard's hints and their defaults. A window reports them as set, and keeps its full
/// guarantees whatever they say.
const HINTS: [(&str, &str); 6] = [
    ("no_locks", "false"),
    ("accumulate_ordering", "rar,raw,war,waw"),
    ("accumulate_ops", "same_op_no_op"),
    ("mpi_accumulate_granularity", "0"),
    ("same_size", "false"),
    ("same_disp_unit", "false"),
];

/// Each part of a shared window is then aligned by itself, and an empty one has no address.
const SCATTERED: &str = "alloc_shared_noncontig";

pub(super) fn is_scattered(hints: &Hints) -> bool {
    hints.get(SCATTERED) == Some(b"true")
}

/// Those of the `given` hints that a window of this flavour takes. It stores no defaults, which would
/// be most of its memory.
pub(super) fn first_hints(given: &Hints, flavor: c_int) -> Hints {
    let (mut hints, shared) = (Hints::NONE, flavor == MPI_WIN_FLAVOR_SHARED);
    let keys = HINTS.iter().map(|(key, _)| *key).chain(shared.then_some(SCATTERED));
    for key in keys.chain((shared || flavor == MPI_WIN_FLAVOR_ALLOCATE).then_some(Hints::ALIGNMENT))
    {
        given.get(key).inspect(|value| hints.set(key, value));
    }
    hints
}

impl Window {
    /// Its hints, with the default for each that the program has not given.
    fn all_hints(&self) -> Hints {
        let (mut all, given) = (Hints::NONE, self.hints.lock());
        let scattered =
            (self.predefined.flavor == MPI_WIN_FLAVOR_SHARED).then_some((SCATTERED, "false"));
        for (key, default) in HINTS.into_iter().chain(scattered) {
            all.set(key, given.get(key).unwrap_or(default.as_bytes()));
        }
        given.get(Hints::ALIGNMENT).inspect(|value| all.set(Hints::ALIGNMENT, value));
        all
    }

    fn attribute(&self, key: c_int) -> Result<Option<Address>> {
        Ok(Some(match key {
            MPI_WIN_BASE => self.predefined.base,
            MPI_WIN_SIZE => Address::of(&self.predefined.size),
            MPI_WIN_DISP_UNIT => Address::of(&self.predefined.unit),
            MPI_WIN_CREATE_FLAVOR => Address::of(&self.predefined.flavor),
            MPI_WIN_MODEL => Address::of(&self.predefined.model),
            _ => return self.attributes.get(key),
        }))
    }

    /// A member's memory as this rank can load and store it: none, if it cannot.
    fn shared(&self, rank: c_int) -> Result<(Address, usize, u32)> {
        require!(
            self.predefined.flavor != MPI_WIN_FLAVOR_DYNAMIC,
            MPI_ERR_RMA_FLAVOR,
            "the window is dynamic"
        );
        let scattered = || is_scattered(&self.hints.lock());
        match self.raw().shared_memory(member(rank)?) {
            Ok((memory, unit)) if memory.is_empty() && scattered() => Ok((Address::NULL, 0, unit)),
            Ok((memory, unit)) => {
                Ok((Address::of(memory.as_ptr().cast::<u8>()), memory.len(), unit))
            }
            Err(error) if error.kind() == ErrorKind::NotMapped => Ok((Address::NULL, 0, 0)),
            Err(error) => Err(error.into()),
        }
    }
}

calls! {
    fn MPI_Win_shared_query | MPI_Win_shared_query_c(
        win: MPI_Win, rank: c_int, size: Out<MPI_Aint>, disp_unit: Out<Displacement>,
        baseptr: OutAddress,
    ) on win {
        let (base, len, unit) = Window::get(win)?.shared(rank)?;
        disp_unit.set(narrow(unit.into())?);
        size.set(len.cast_signed());
        baseptr.set(base);
    }
    fn MPI_Win_get_group(win: MPI_Win, group: Out<MPI_Group>) on win {
        group.set(Window::get(win)?.group.publish()?);
    }
    fn MPI_Win_set_info(win: MPI_Win, info: MPI_Info) on win {
        let (given, mut hints) = (Hints::of(info)?, Window::get(win)?.hints.lock());
        for (key, value) in HINTS.iter().filter_map(|(key, _)| Some((key, given.get(key)?))) {
            hints.set(key, value);
        }
    }
    fn MPI_Win_get_info(win: MPI_Win, info_used: Out<MPI_Info>) on win {
        info_used.set(Window::get(win)?.all_hints().publish()?);
    }
    fn MPI_Win_set_name(win: MPI_Win, win_name: In<c_char>) on win {
        Window::get(win)?.name.set(win_name)?;
    }
    fn MPI_Win_get_name(win: MPI_Win, win_name: Out<c_char>, resultlen: Out<c_int>) on win {
        match win {
            MPI_WIN_NULL => Name::new("MPI_WIN_NULL").get(win_name, resultlen),
            _ => Window::get(win)?.name.get(win_name, resultlen),
        }
    }
    fn MPI_Win_create_keyval(
        copy_fn: MPI_Win_copy_attr_function, delete_fn: MPI_Win_delete_attr_function,
        keyval: Out<c_int>, extra_state: Target,
    ) {
        keyval.set(attribute::create_key(Owner::Window, copy_fn, delete_fn, extra_state)?);
    }
    fn MPI_Win_free_keyval(keyval: Out<c_int>) {
        attribute::free_key(Owner::Window, keyval)?;
    }
    fn MPI_Win_set_attr(win: MPI_Win, keyval: c_int, value: Target) on win {
        Window::get(win)?.attributes.set(win.0, keyval, value)?;
    }
    fn MPI_Win_get_attr(win: MPI_Win, keyval: c_int, value: OutAddress, flag: Out<c_int>) on win {
        attribute::answer(Window::get(win)?.attribute(keyval)?, value, flag);
    }
    fn MPI_Win_delete_attr(win: MPI_Win, keyval: c_int) on win {
        Window::get(win)?.attributes.delete(win.0, keyval)?;
    }
    fn MPI_Win_create_errhandler(function: MPI_Win_errhandler_function, errhandler: Out<MPI_Errhandler>) {
        errhandler.set(Errhandler::create(Owner::Window, function)?);
    }
    fn MPI_Win_set_errhandler(win: MPI_Win, errhandler: MPI_Errhandler) on win {
        let (window, errhandler) = (Window::get(win)?, Errhandler::get(errhandler, Owner::Window)?);
        *window.errhandler.lock() = errhandler;
    }
    fn MPI_Win_get_errhandler(win: MPI_Win, errhandler: Out<MPI_Errhandler>) on win {
        let own = Window::get(win)?.errhandler.lock().clone();
        errhandler.set(own.publish()?);
    }
    fn MPI_Win_call_errhandler(win: MPI_Win, errorcode: c_int) on win {
        Window::get(win)?;
        Blame::from(win).call("MPI_Win_call_errhandler", errorcode);
    }
}

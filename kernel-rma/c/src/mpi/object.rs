//! The objects behind handles. All but requests are counted, and so outlive their handles while
//! others use them.
//!
//! Invariant: a reference from [`Table::get`] ends with the call that took it, and as the
//! standard demands, a program frees no handle while another thread's call is using it. A call that
//! frees a handle itself, or runs the program's callbacks, holds a count.
#![expect(unsafe_code, reason = "removes values that are lent without a lock")]

use core::any::Any;

use super::prelude::*;
use crate::runtime::{Handles, Kind};

/// The numbers that tell MPI's tables apart.
pub(super) mod kind {
    use super::Kind;

    pub(in crate::mpi) const COMM: Kind = 0;
    pub(in crate::mpi) const DATATYPE: Kind = 1;
    pub(in crate::mpi) const ERRHANDLER: Kind = 2;
    pub(in crate::mpi) const GROUP: Kind = 3;
    pub(in crate::mpi) const INFO: Kind = 4;
    pub(in crate::mpi) const OP: Kind = 5;
    pub(in crate::mpi) const REQUEST: Kind = 6;
    pub(in crate::mpi) const WIN: Kind = 7;
    pub(in crate::mpi) const MESSAGE: Kind = 8;
    pub(in crate::mpi) const TOOL_SESSION: Kind = 9;
}

/// A part of an object that only some calls make. Its type is hidden, so that a program without those
/// calls links none of its code.
pub(super) type Part = Arc<dyn Any + Send + Sync>;

/// Handles as integers begin above those of the predefined objects.
const FIRST_INTEGER: usize = 4096;

/// Objects that others can keep a count of.
pub(super) type Objects<T, const KIND: Kind> = Table<Arc<T>, KIND>;

pub(super) struct Table<T, const KIND: Kind> {
    table: Handles<T, KIND>,
    noun: &'static str,
    class: c_int,
    null: usize,
}

/// The one handle of an object that the program can be given several times, and how often it has.
pub(super) struct Handle(Lock<(usize, usize)>);

impl Handle {
    pub(super) const fn new() -> Self {
        Self(Lock::new((0, 0)))
    }

    pub(super) fn is_last(&self) -> bool {
        self.0.lock().1 == 1
    }
}

impl<T, const KIND: Kind> Table<T, KIND> {
    /// A bad handle is an error of `class`. `null` is the kind's null handle.
    pub(super) const fn new(noun: &'static str, class: c_int, null: usize) -> Self {
        Self { table: Handles::new(), noun, class, null }
    }

    #[cfg_attr(not(target_os = "none"), inline(always))]
    pub(super) fn insert(&self, object: impl Into<T>) -> Result<usize> {
        let noun = self.noun;
        let handle = self.table.insert(object.into());
        handle.map_err(|_| fail!(MPI_ERR_NO_MEM, "there is no room for another {noun}"))
    }

    #[inline]
    pub(super) fn find(&self, handle: usize) -> Option<&T> {
        self.table.get(handle)
    }

    /// As [`find`](Self::find), for a fast path: it may miss an object, if there are many.
    #[inline(always)]
    pub(super) fn find_early(&self, handle: usize) -> Option<&T> {
        self.table.get_early(handle)
    }

    #[inline]
    pub(super) fn get(&self, handle: usize) -> Result<&T> {
        self.find(handle).ok_or_else(|| self.refuse(handle))
    }

    #[cfg_attr(not(target_os = "none"), inline(always))]
    pub(super) fn remove(&self, handle: usize) -> Result<T> {
        // SAFETY: MPI forbids freeing a handle while another thread's call uses it, and a call that
        // frees one itself holds its own count of the object.
        unsafe { self.table.remove(handle) }.ok_or_else(|| self.refuse(handle))
    }

    /// As [`remove`](Self::remove), and drops the object where it is.
    #[cfg_attr(not(target_os = "none"), inline(always))]
    pub(super) fn discard(&self, handle: usize) {
        // SAFETY: MPI forbids freeing a handle while another thread's call uses it, and the caller keeps
        // no reference to the object.
        unsafe { self.table.discard(handle) }
    }

    /// Gives an object a new handle. The old one is stale from then on.
    pub(super) fn renew(&self, handle: usize) -> Result<usize> {
        self.table.renew(handle).ok_or_else(|| self.refuse(handle))
    }

    /// Removes every object.
    pub(super) fn clear(&self) {
        self.table.live().for_each(|handle| drop(self.remove(handle)));
    }

    /// A handle as the `int` that other languages know it by.
    pub(super) fn to_integer(&self, handle: usize) -> c_int {
        match self.find(handle) {
            Some(_) => (FIRST_INTEGER + Handles::<T, KIND>::index(handle)) as c_int,
            None => (if handle < FIRST_INTEGER { handle } else { self.null }) as c_int,
        }
    }

    /// The reverse of [`to_integer`](Self::to_integer).
    pub(super) fn to_handle(&self, integer: c_int) -> usize {
        let integer = integer as usize;
        let index = integer.checked_sub(FIRST_INTEGER);
        index.map_or(integer, |index| self.table.at(index).unwrap_or(self.null))
    }

    #[cold]
    fn refuse(&self, handle: usize) -> Error {
        let (noun, class) = (self.noun, self.class);
        if handle == self.null || handle == 0 {
            fail!(class, "the {noun} is null")
        } else {
            fail!(
                class,
                "{handle:#x} is no {noun} that this call takes: is it freed, or of another kind?"
            )
        }
    }
}

impl<T, const KIND: Kind> Objects<T, KIND> {
    /// Gives out the object's handle once more. It is a new one if the program has freed all.
    pub(super) fn share(&self, object: &Arc<T>, own: &Handle) -> Result<usize> {
        let (handle, copies) = &mut *own.0.lock();
        if *copies == 0 {
            *handle = self.insert(object.clone())?;
        }
        *copies += 1;
        Ok(*handle)
    }

    /// Undoes one [`share`](Self::share).
    pub(super) fn unshare(&self, own: &Handle) {
        let (handle, copies) = &mut *own.0.lock();
        *copies = copies.saturating_sub(1);
        if *copies == 0 {
            // SAFETY: this was the program's last copy of the handle, so no other call may be using it.
            unsafe { self.table.remove(*handle) };
        }
    }
}

//! Epochs, and the calls that complete operations within them.
#![expect(unsafe_code, reason = "lends a group's members to the window that holds the group")]

use kernel_rma::Rank;
use kernel_rma::window::{Assertions, LockMode};

use super::{Raw, Window, fast, member};
use crate::mpi::group::Group;
use crate::mpi::prelude::*;

/// Refuses an assertion that the call does not take.
#[inline(always)]
fn only(allowed: c_int, assert: c_int) -> Result {
    require!(
        assert & !allowed == 0,
        MPI_ERR_ASSERT,
        "this call does not take the assertion {assert}"
    );
    Ok(())
}

#[inline(always)]
fn raw(win: MPI_Win) -> Result<&'static Raw> {
    Window::get(win).map(Window::raw)
}

impl Window {
    #[inline]
    fn start(&self, group: &Arc<Group>) -> Result {
        let mut targets = self.targets.lock();
        // SAFETY: the window keeps the group until the next start, which only follows a complete.
        self.raw().start(unsafe { &*Arc::as_ptr(group) }.members())?;
        if !targets.as_ref().is_some_and(|last| Arc::ptr_eq(last, group)) {
            *targets = Some(group.clone());
        }
        Ok(())
    }
}

calls! {
    fn MPI_Win_fence(assert: c_int, win: MPI_Win) on win {
        only(MPI_MODE_NOSTORE | MPI_MODE_NOPUT | MPI_MODE_NOPRECEDE | MPI_MODE_NOSUCCEED, assert)?;
        let mut assertions = Assertions::empty();
        assertions.set(Assertions::NO_STORE, assert & MPI_MODE_NOSTORE != 0);
        assertions.set(Assertions::NO_PUT, assert & MPI_MODE_NOPUT != 0);
        assertions.set(Assertions::NO_PRECEDE, assert & MPI_MODE_NOPRECEDE != 0);
        assertions.set(Assertions::NO_SUCCEED, assert & MPI_MODE_NOSUCCEED != 0);
        raw(win)?.fence(assertions)?;
    }
    fn MPI_Win_post(group: MPI_Group, assert: c_int, win: MPI_Win) on win {
        only(MPI_MODE_NOCHECK | MPI_MODE_NOSTORE | MPI_MODE_NOPUT, assert)?;
        raw(win)?.post(Group::get(group)?.members())?;
    }
    fn MPI_Win_start(group: MPI_Group, assert: c_int, win: MPI_Win) on win {
        only(MPI_MODE_NOCHECK, assert)?;
        Window::get(win)?.start(Group::get(group)?)?;
    }
    fn MPI_Win_complete(win: MPI_Win) on win {
        raw(win)?.complete()?;
    }
    fn MPI_Win_wait(win: MPI_Win) on win {
        raw(win)?.wait()?;
    }
    fn MPI_Win_test(win: MPI_Win, flag: Out<c_int>) on win {
        flag.set(raw(win)?.test()?.into());
    }
    fn MPI_Win_lock(lock_type: c_int, rank: c_int, assert: c_int, win: MPI_Win) on win, fast {
        fast::lock(win, lock_type, rank, assert)
    } else {
        only(MPI_MODE_NOCHECK, assert)?;
        let mode = match lock_type {
            MPI_LOCK_SHARED | MPI_LOCK_EXCLUSIVE if assert != 0 => LockMode::Unchecked,
            MPI_LOCK_SHARED => LockMode::Shared,
            MPI_LOCK_EXCLUSIVE => LockMode::Exclusive,
            _ => return Err(fail!(MPI_ERR_LOCKTYPE, "{lock_type} is no lock type")),
        };
        raw(win)?.lock(member(rank)?, mode)?;
    }
    fn MPI_Win_unlock(rank: c_int, win: MPI_Win) on win, fast {
        Some(fast::window(win)?.try_unlock(Rank(rank.cast_unsigned())))
    } else {
        raw(win)?.unlock(member(rank)?)?;
    }
    fn MPI_Win_lock_all(assert: c_int, win: MPI_Win) on win {
        only(MPI_MODE_NOCHECK, assert)?;
        if assert == 0 { raw(win)?.lock_all() } else { raw(win)?.lock_all_unchecked() }?;
    }
    fn MPI_Win_unlock_all(win: MPI_Win) on win {
        raw(win)?.unlock_all()?;
    }
    fn MPI_Win_flush(rank: c_int, win: MPI_Win) on win, fast {
        Some(fast::window(win)?.try_flush(Rank(rank.cast_unsigned())))
    } else {
        raw(win)?.flush(member(rank)?)?;
    }
    fn MPI_Win_flush_local(rank: c_int, win: MPI_Win) on win, fast {
        Some(fast::window(win)?.try_flush(Rank(rank.cast_unsigned())))
    } else {
        raw(win)?.flush_local(member(rank)?)?;
    }
    fn MPI_Win_flush_all(win: MPI_Win) on win {
        raw(win)?.flush_all()?;
    }
    fn MPI_Win_flush_local_all(win: MPI_Win) on win {
        raw(win)?.flush_local_all()?;
    }
    fn MPI_Win_sync(win: MPI_Win) on win {
        raw(win)?.sync();
    }
}

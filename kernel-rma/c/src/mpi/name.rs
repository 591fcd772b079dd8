//! The name that a program can give a communicator, a datatype or a window.

use super::prelude::*;

#[derive(Default)]
pub(super) struct Name(Lock<Vec<u8>>);

impl Name {
    pub(super) fn new(name: &str) -> Self {
        Self(Lock::new(name.into()))
    }

    /// As the standard says, a long name is cut short, and spaces at its end do not count.
    pub(super) fn set(&self, name: In<c_char>) -> Result {
        let name = name.text("the name")?;
        let name = &name[..name.len().min(MPI_MAX_OBJECT_NAME as usize - 1)];
        let len = name.iter().rposition(|&byte| byte != b' ').map_or(0, |last| last + 1);
        *self.0.lock() = name[..len].into();
        Ok(())
    }

    pub(super) fn get(&self, name: Out<c_char>, len: Out<c_int>) {
        len.set(name.set_text(&self.0.lock(), MPI_MAX_OBJECT_NAME));
    }
}

//! Puts files in place, each in one step, so that programs that use the old one go on running.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::Path;

use anyhow::{Context, Result};

/// Has `make` create a file at the path that it is given, which then becomes `to`.
pub(super) fn replace(to: &Path, make: impl FnOnce(&Path) -> Result<()>) -> Result<()> {
    let draft = to.with_added_extension(format!("{}.new", std::process::id()));
    let attempt = || {
        to.parent().map_or(Ok(()), fs::create_dir_all)?;
        make(&draft)?;
        anyhow::Ok(fs::rename(&draft, to)?)
    };
    attempt()
        .inspect_err(|_| _ = fs::remove_file(&draft))
        .with_context(|| format!("cannot install {}", to.display()))
}

pub(crate) fn copy(from: &Path, to: &Path) -> Result<()> {
    replace(to, |draft| Ok(fs::copy(from, draft).map(drop)?))
}

pub(super) fn link(name: &str, to: &Path) -> Result<()> {
    replace(to, |draft| Ok(symlink(name, draft)?))
}

pub(super) fn hard_link(from: &Path, to: &Path) -> Result<()> {
    replace(
        to,
        |draft| Ok(fs::hard_link(from, draft).or_else(|_| fs::copy(from, draft).map(drop))?),
    )
}

/// Leaves a file alone that has these bytes: an untouched header makes nobody's `make` start over.
pub(super) fn write(to: &Path, bytes: &[u8]) -> Result<()> {
    if fs::read(to).is_ok_and(|old| old == bytes) {
        return Ok(());
    }
    replace(to, |draft| Ok(fs::write(draft, bytes)?))
}

/// As [`write()`], for the bytes of a file.
pub(super) fn copy_if_changed(from: &Path, to: &Path) -> Result<()> {
    if fs::read(to).ok() == Some(fs::read(from)?) { Ok(()) } else { copy(from, to) }
}

pub(crate) fn copy_tree(from: &Path, to: &Path) -> Result<()> {
    for entry in fs::read_dir(from).with_context(|| format!("cannot read {}", from.display()))? {
        let entry = entry?;
        let (from, to) = (entry.path(), to.join(entry.file_name()));
        if from.is_dir() {
            copy_tree(&from, &to)?;
        } else {
            copy_if_changed(&from, &to)?;
        }
    }
    Ok(())
}

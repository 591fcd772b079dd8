//! The file that a picture goes to. It is opened before the job starts, so that a bad path costs no
//! run, and what it holds stays until there is a picture to put in its place.

use std::fs::{self, File};
use std::io::{self, BufWriter, ErrorKind, Read, Write};
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use anyhow::{Context, Result, ensure};

pub(super) struct Destination<'a> {
    option: &'static str,
    path: &'a Path,
    file: File,
    /// Whether it was made for a picture that it has not got.
    is_placeholder: bool,
}

impl<'a> Destination<'a> {
    /// Opens the file that `option` names, unless that is a program or the `other` picture's.
    pub(super) fn reserve(
        option: &'static str,
        path: Option<&'a Path>,
        other: Option<&Self>,
    ) -> Result<Option<Self>> {
        let Some(path) = path else { return Ok(None) };
        let name = path.display();
        let (file, is_placeholder) =
            open(path).with_context(|| format!("cannot write {name} for {option}"))?;
        let destination = Self { option, path, file, is_placeholder };
        let own = destination.file.metadata()?;
        if own.is_file() {
            ensure!(!is_program(path), "{option} would overwrite the program {name}");
            if let Some(Self { option: first, file, .. }) = other {
                let other = file.metadata()?;
                let differ = (other.dev(), other.ino()) != (own.dev(), own.ino());
                ensure!(differ, "{first} and {option} both name {name}");
            }
        }
        Ok(Some(destination))
    }

    /// Replaces what the file holds. `draw` gives a summary, and this gives it with the file's name.
    pub(super) fn fill(
        mut self,
        draw: impl FnOnce(&mut dyn Write) -> io::Result<String>,
    ) -> Result<String> {
        let (option, name) = (self.option, self.path.display());
        let write = |file: &File| {
            if file.metadata()?.is_file() {
                file.set_len(0)?;
            }
            let mut out = BufWriter::new(file);
            let summary = draw(&mut out)?;
            out.flush().map(|()| summary)
        };
        let summary =
            write(&self.file).with_context(|| format!("cannot write {name} for {option}"))?;
        self.is_placeholder = false;
        Ok(format!("{name}: {summary}"))
    }
}

fn is_program(path: &Path) -> bool {
    let mut start = [0; 4];
    let read = File::open(path).and_then(|mut file| file.read_exact(&mut start));
    read.is_ok() && start == object::elf::ELFMAG
}

/// Also says whether the file is new.
fn open(path: &Path) -> io::Result<(File, bool)> {
    match File::create_new(path) {
        Err(error) if error.kind() == ErrorKind::AlreadyExists => {
            Ok((File::options().write(true).create(true).truncate(false).open(path)?, false))
        }
        created => Ok((created?, true)),
    }
}

impl Drop for Destination<'_> {
    fn drop(&mut self) {
        if self.is_placeholder {
            // The error that led here is the one to report.
            let _ = fs::remove_file(self.path);
        }
    }
}

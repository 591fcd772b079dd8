//! Why a description cannot be used.

use std::fmt;
use std::path::{Path, PathBuf};

/// A mistake in a description. It prints as one line, with the file, the line and the cause.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Error {
    file: Option<PathBuf>,
    line: Option<usize>,
    cause: String,
}

impl Error {
    pub(crate) fn new(line: Option<usize>, cause: impl Into<String>) -> Self {
        Self { file: None, line, cause: cause.into() }
    }

    /// A mistake at byte `offset` of `text`.
    pub(crate) fn at(text: &str, offset: usize, cause: impl Into<String>) -> Self {
        let breaks = text.bytes().take(offset).filter(|&byte| byte == b'\n').count();
        Self::new(Some(breaks + 1), cause)
    }

    /// The same mistake, in a value that the devicetree has given.
    pub(crate) fn in_devicetree(self) -> Self {
        Self::new(None, format!("from the devicetree, {}", self.cause))
    }

    pub(crate) fn in_file(self, file: &Path) -> Self {
        Self { file: Some(file.into()), ..self }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let file = self.file.as_ref().map(|file| format!("board description {}: ", file.display()));
        let line = self.line.map(|line| format!("line {line}: "));
        // What it quotes must not steer a terminal, start a line that cargo obeys, or pass for a space.
        file.iter().chain(&line).chain([&self.cause]).flat_map(|part| part.chars()).try_for_each(
            |c| {
                if c.is_control() || c.is_whitespace() {
                    write!(f, "{}", c.escape_debug())
                } else {
                    write!(f, "{c}")
                }
            },
        )
    }
}

impl std::error::Error for Error {}

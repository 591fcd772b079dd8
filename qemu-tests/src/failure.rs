//! An error of any type, without an allocator.

use core::fmt::{self, Write};
use core::panic::Location;

/// What a case returns. `?` works on any error, and records the line.
pub type Outcome = Result<(), Failure>;

/// Why a case failed, as text.
#[derive(Debug)]
pub struct Failure(heapless::String<{ Failure::CAPACITY }, u8>);

impl Failure {
    const CAPACITY: usize = 126;

    /// A failure that says `message`, or as much of it as fits.
    pub fn new(message: impl fmt::Display) -> Self {
        let mut failure = Self(heapless::String::new());
        let _ = write!(failure, "{message}");
        failure
    }
}

impl Write for Failure {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        text.chars().try_for_each(|character| self.0.push(character)).map_err(|_| fmt::Error)
    }
}

impl<E: core::error::Error> From<E> for Failure {
    #[track_caller]
    fn from(error: E) -> Self {
        let place = Location::caller();
        let file = place.file().rsplit('/').next().unwrap_or_default();
        Self::new(format_args!("{file}:{}: {error}", place.line()))
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

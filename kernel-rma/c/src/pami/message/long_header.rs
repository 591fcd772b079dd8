//! An active message whose header no packet holds, as two messages with dispatch ids of their own.
//!
//! ```text
//! AHEAD(; header)          ->   the target keeps it, in place of any other from this origin
//! SEQUEL(label; payload)   ->   handled as a message with the label's id and that header
//! ```
//!
//! Messages to one endpoint keep their order, so the header has landed when its sequel arrives.

use zerocopy::little_endian::{U16, U64};
use zerocopy::{FromBytes, Immutable, IntoBytes, transmute};

use kernel_rma::{ErrorKind, Result};

/// The first byte of the format.
const VERSION: u8 = 1;

#[derive(FromBytes, IntoBytes, Immutable)]
#[repr(C)]
struct Label {
    version: u8,
    id: U16,
    len: U64,
}

/// The header of the `SEQUEL` of a message for dispatch id `id`.
pub(super) fn label(id: u16, header: &[u8]) -> [u8; 11] {
    transmute!(Label { version: VERSION, id: id.into(), len: (header.len() as u64).into() })
}

/// The dispatch id and the header of a `SEQUEL`, given its label and its origin's latest `AHEAD`.
///
/// # Errors
///
/// `Malformed` if the two do not belong together.
pub(super) fn join<'a>(label: &[u8], ahead: Option<&'a [u8]>) -> Result<(u16, &'a [u8])> {
    match (Label::read_from_bytes(label), ahead) {
        (Ok(Label { version: VERSION, id, len }), Some(header)) if len == header.len() as u64 => {
            Ok((id.get(), header))
        }
        _ => Err(ErrorKind::Malformed.into()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_label_joins_only_a_header_of_its_length() {
        let header = [7; 5000];
        assert_eq!(join(&label(3, &header), Some(&header)), Ok((3, &header[..])));
        assert!(join(&label(3, &header), Some(&header[1..])).is_err());
        assert!(join(&label(3, &header), None).is_err());
    }
}

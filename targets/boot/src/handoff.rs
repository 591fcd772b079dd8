//! The block of RAM in which a launcher tells a node about its memory and its arguments.
//!
//! | Offset | Content |
//! |---|---|
//! | 0 | a 32-bit word, not zero while the model of the DMA unit is not watching this node |
//! | 4 | a 32-bit word that names the [`cache`] that the node is to play |
//! | 8 | a [`Mailbox`], for standard input and signals |
//! | 56 | a 64-bit word: how far the unit's copy of RAM lies past the CPU's, or zero with no cache |
//! | [`OFFSET`] | a [`Header`] |
//! | after it | the arguments in UTF-8, each ended by a zero byte |
//! | after them | the environment's `NAME=VALUE` entries, in the same form |

use core::str::SplitTerminator;
use core::sync::atomic::AtomicU32;

use zerocopy::little_endian::{U32, U64};
use zerocopy::{FromBytes, Immutable, IntoBytes, KnownLayout};

/// The ELF section that reserves the block.
pub const SECTION: &str = ".rma.handoff";

/// The ELF section that reserves the DMA unit's register page.
pub const REGISTER_SECTION: &str = ".rma.registers";

/// The ELF section with the text of its board's description, in an image that has no block.
pub const BOARD_SECTION: &str = ".rma.board";

/// The ELF section with the devicetree that this description names.
pub const DEVICETREE_SECTION: &str = ".rma.devicetree";

/// The size of the smallest block, which a small node has. The section's size is the block's.
pub const LEAST_BYTES: usize = 4 << 10;

/// Where the part starts that does not change while the node runs.
pub const OFFSET: usize = 64;

/// Where the arguments start.
pub const ARGUMENTS: usize = OFFSET + size_of::<Header>();

/// The environment variable that holds a node's rank, on bare metal and on Linux.
pub const RANK_VARIABLE: &str = "KERNEL_RMA_RANK";

/// The environment variable that is 1, on any target, in a job whose ranks have equal addresses.
pub const SYMMETRIC_VARIABLE: &str = "KERNEL_RMA_SYMMETRIC";

/// The cache that a node is to play, if it is built with the feature `emulated-cache`.
pub mod cache {
    /// The ELF section by which a kernel says that it can.
    pub const SECTION: &str = ".rma.cache";
    /// The unit sees the node's own RAM.
    pub const NONE: u32 = 0;
    /// The unit has a copy of RAM, and the platform says that it is not coherent.
    pub const DECLARED: u32 = 1;
    /// The same, but the platform says that it is.
    pub const UNDECLARED: u32 = 2;

    /// The ELF section of the one word that says all this to an image with no handoff block.
    pub const WORD_SECTION: &str = ".rma.emulation";
    /// In that word's top bits, so that RAM which nobody has written names no cache.
    const MARK: u64 = 0xca_c4e5;

    /// That word, for a cache of this `kind` and a copy at a `distance` of whole pages.
    pub const fn pack(kind: u32, distance: u64) -> u64 {
        MARK << 40 | distance | kind as u64
    }

    /// The kind and the distance.
    pub const fn unpack(word: u64) -> (u32, u64) {
        if word >> 40 == MARK { (word as u32 & 0xfff, word & 0xff_ffff_f000) } else { (NONE, 0) }
    }
}

/// The start of the block, where node and launcher talk while the node runs.
#[derive(Debug)]
#[repr(C)]
pub struct Live {
    /// Not zero while the model is not watching this node's doorbells.
    pub model_asleep: AtomicU32,
    /// Which [`cache`] the node is to play.
    pub cache: AtomicU32,
    /// Standard input and signals.
    pub mailbox: Mailbox,
    /// The low and high half of how far the unit's copy of RAM lies past the CPU's.
    pub cache_distance: [AtomicU32; 2],
}

const _: () =
    assert!(size_of::<Live>() <= OFFSET && core::mem::offset_of!(Live, cache_distance) == 56);

/// How many signals a launcher passes on: `SIGINT`, `SIGTERM`, `SIGUSR1` and `SIGUSR2`, in that order.
pub const SIGNALS: usize = 4;

/// How a node gets standard input and signals. All zero means that it has neither.
///
/// ```text
/// node:       sets `address` and `length` to a buffer; sets `input` to REQUESTED; sends WAKE
/// launcher:   writes to the buffer; sets `length` to the count; sets `input` to OPEN; interrupts
/// ```
#[derive(Debug)]
#[repr(C)]
pub struct Mailbox {
    /// Zero on a node that has no input, and otherwise whose turn it is.
    pub input: AtomicU32,
    /// The size of the node's buffer, and then how much of it is filled. Zero is the input's end.
    pub length: AtomicU32,
    /// The low and high half of the buffer's address.
    pub address: [AtomicU32; 2],
    /// For each signal, not zero if the program catches or ignores it. Only the node writes these.
    pub caught: [AtomicU32; SIGNALS],
    /// How often each signal has come. Only the launcher writes these.
    pub sent: [AtomicU32; SIGNALS],
}

impl Mailbox {
    /// The node may ask for input.
    pub const OPEN: u32 = 1;
    /// The node waits for input.
    pub const REQUESTED: u32 = 2;
}

/// The last byte is the version.
const MAGIC: [u8; 8] = *b"RMABOOT2";

/// The fixed part of the block.
#[derive(Clone, Copy, Debug, PartialEq, Eq, FromBytes, IntoBytes, Immutable, KnownLayout)]
#[repr(C)]
pub struct Header {
    magic: [u8; 8],
    /// The first address past RAM.
    pub memory_end: U64,
    /// How much free RAM to skip, so that the nodes' regions lie at different addresses.
    pub arena_offset: U32,
    /// How many empty polls are worth making before a sleep.
    pub spins: U32,
    argument_bytes: U32,
    environment_bytes: U32,
}

impl Header {
    /// A header for `arguments` and `environment`, if they fit a block of `bytes`.
    pub fn new(
        bytes: usize,
        memory_end: u64,
        arena_offset: u32,
        spins: u32,
        [arguments, environment]: [&str; 2],
    ) -> Option<Self> {
        (ARGUMENTS + arguments.len() + environment.len() <= bytes).then(|| Self {
            magic: MAGIC,
            memory_end: memory_end.into(),
            arena_offset: arena_offset.into(),
            spins: spins.into(),
            argument_bytes: (arguments.len() as u32).into(),
            environment_bytes: (environment.len() as u32).into(),
        })
    }

    /// What stands in for a launcher's header on a board.
    #[cfg(all(target_os = "none", feature = "board"))]
    pub(crate) const fn described(memory_end: u64, spins: u32) -> Self {
        Self {
            magic: MAGIC,
            memory_end: U64::new(memory_end),
            arena_offset: U32::ZERO,
            spins: U32::new(spins),
            argument_bytes: U32::ZERO,
            environment_bytes: U32::ZERO,
        }
    }

    /// Splits the bytes from [`OFFSET`] into header, arguments and environment, if they are of this
    /// version.
    pub fn parse(bytes: &[u8]) -> Option<(&Self, [SplitTerminator<'_, char>; 2])> {
        let (header, mut rest) = Self::ref_from_prefix(bytes).ok()?;
        let mut list = |bytes: U32| {
            let text = rest.split_off(..usize::try_from(bytes.get()).ok()?)?;
            Some(str::from_utf8(text).ok()?.split_terminator('\0'))
        };
        let lists = [list(header.argument_bytes)?, list(header.environment_bytes)?];
        (header.magic == MAGIC).then_some((header, lists))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn empty_arguments_keep_their_places() {
        let texts = ["\0a b\0\0", "A=1\0"];
        let header = Header::new(LEAST_BYTES, 1 << 32, 0, 0, texts).unwrap();
        let block = [header.as_bytes(), texts.concat().as_bytes(), b"left over"].concat();
        let (parsed, [arguments, environment]) = Header::parse(&block).unwrap();
        assert_eq!(*parsed, header);
        assert!(arguments.eq(["", "a b", ""]) && environment.eq(["A=1"]));
    }

    #[test]
    fn a_block_that_no_launcher_wrote_is_refused() {
        assert!(Header::parse(&[0; 256]).is_none());
        assert!(Header::parse(&[0xff; 256]).is_none());
    }
}

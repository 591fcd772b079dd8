//! What can go wrong, and with whom.

use core::fmt;

use zerocopy::TryFromBytes;

use crate::hal::{Fault, OpenError, OutOfMemory, Rank, Refusal, RegisterError, Unavailable};

/// The result of a call into the runtime.
pub type Result<T = (), E = Error> = core::result::Result<T, E>;

macro_rules! kinds {
    ($($code:literal $name:ident $text:literal,)*) => {
        /// The cause of an [`Error`]. Its number is its code on the wire, and never changes.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, TryFromBytes)]
        #[cfg_attr(feature = "defmt", derive(defmt::Format))]
        #[non_exhaustive]
        // A whole word leaves no padding in an `Error`, around which a `Result` is copied byte by byte.
        #[repr(u32)]
        pub enum ErrorKind {
            $(#[doc = concat!("Means: ", $text, ".")] $name = $code,)*
        }

        impl ErrorKind {
            /// The kind that a peer sent. One that this version lacks is `Malformed`, and so is
            /// `Again`, which would tell the caller that nothing was done.
            #[cold]
            #[inline(never)]
            pub(crate) fn from_code(code: u8) -> Self {
                let kind = Self::try_read_from_bytes(&u32::from(code).to_ne_bytes()).ok();
                // Hidden, or the compiler would look the answer up in a table of 300 bytes.
                let malformed = || core::hint::black_box(Self::Malformed);
                kind.filter(|&kind| kind != Self::Again).unwrap_or_else(malformed)
            }

            fn text(self) -> &'static str {
                match self {
                    $(Self::$name => $text,)*
                }
            }
        }
    };
}

kinds! {
    1 Again "there is no room now and nothing was done; advance, then try again",
    2 TimedOut "the time-out passed",
    3 NoSuchNode "the rank is past the last one",
    4 NoSuchContext "the node has no such context",
    5 NoSuchDispatch "the dispatch id is past the end of the table",
    6 StaleKey "no open region has this key: it is stale, forged or another node's",
    7 Denied "the region's rights do not allow this",
    8 OutOfRange "the access reaches outside the memory that it names",
    9 Misaligned "the address or length does not suit the element type",
    10 TooLong "the header or payload is longer than this call allows",
    11 StaleHandle "the handle was released, or belongs to another context",
    12 Busy "it is still in use",
    13 Malformed "a packet is malformed, or of another wire version",
    14 Rejected "the target's handler rejected the message",
    15 Abandoned "the operation was given up before it ended",
    16 Unreachable "the peer has left the job or cannot be reached",
    17 Truncated "the data is longer than the buffer for it",
    18 SizeMismatch "the two sides of the transfer differ in size",
    19 UndefinedOperation "the operation is not defined for this type",
    20 Overflow "a size or extent overflows",
    21 TooDeep "the layout has too many levels",
    22 WrongEpoch "the call does not fit the window's epoch",
    23 NotHeld "the caller does not hold the mutex",
    24 AlreadyHeld "the caller already holds the mutex",
    25 NoSuchMutex "the mutex number is past the last one",
    26 NoSuchDomain "the domain is past the last one",
    27 NoSuchProcedure "no procedure is registered under this id",
    28 NotMember "the node is not in the group",
    29 DuplicateRank "a rank is listed twice",
    30 NotMapped "this node cannot load and store that memory",
    31 MixedAtomics "one memory cannot serve both lock-free word atomics and accumulates",
    32 OutOfMemory "the arena has too little memory left",
    33 OutOfHandles "every handle is in use",
    34 OutOfRegions "the region table is full",
    35 OutOfGroups "the group table is full",
    36 OutOfWindows "the window table is full",
    37 BadSize "a table size or limit is zero or larger than allowed",
    38 BadContexts "the number of contexts is zero or more than the device has",
    39 BadRingSlots "the ring size is not a power of two that the device allows",
    40 OptionsDiffer "another node asked for other sizes",
    41 Untranslatable "the device cannot reach this memory",
    42 TooScattered "the memory is in more pieces than the device can list",
    43 NoDevice "no device answers with the right magic number",
    44 DeviceVersion "the device has a version that this driver does not know",
    45 DeviceFault "the device has faulted",
    46 ShutDown "the node has been shut down",
    47 Unavailable "the node has no free core or timer for the task",
    60 Cancelled "the request was cancelled",
    61 OutOfRequests "every entry for a non-blocking message is held",
    62 TooManyUnexpected "a message that has no receive and no room holds up those behind it",
    63 TooManyTargets "a window has more locks, or more posts waiting, than it has room to record",
    64 NotDynamic "the window is not a dynamic one",
    65 Overlaps "the memory overlaps another side of the operation, or a range that is already attached",
    48 BadArgument "an argument has a value that the call does not take",
    49 DifferentNodes "the flag is on another node than the data",
    50 OutOfTypes "a node can add at most 16 types",
    51 UnnamedReduction "the world does not serve this reduction: name it in `Builder::accumulates`",
    52 WorldsDiffer "the nodes built different worlds",
    70 StaleGroup "the group has been freed",
    71 CallsDiffer "the members differ in the collective that they call, its root, operation or set",
    72 OutOfMembers "the pool for the members of listed groups is full",
    73 OutOfCollectives "the table of unfinished collectives is full",
    74 OutOfScratch "the running collectives have used up their scratch memory",
}

/// A cause, and the peer that it concerns or the size that did not fit, if there is one. Errors are
/// equal if their causes and peers are.
#[derive(Clone, Copy)]
pub struct Error {
    kind: ErrorKind,
    /// A rank, a size marked with `SIZE`, or `NO_PEER`. Eight bytes in all keep a `Result` in registers.
    peer: u32,
}

const NO_PEER: u32 = u32::MAX;
/// Marks a size, in an error about a full table or arena. No node has so high a rank.
const SIZE: u32 = 1 << 31;
/// Marks a size of 2^30 or more, which is kept in units of 2^20, rounded up.
const LARGE: u32 = 1 << 30;

/// Something that a node's world has or lacks, and in which all nodes must agree: a number below 256.
#[derive(Clone, Copy)]
pub(crate) struct Feature(pub(crate) u8);

impl Feature {
    /// The first numbers are calls of the builder, a layer's being its place in this list.
    const CALLS: [&str; 6] =
        ["one_sided", "global", "collectives", "tagged", "windows", "every_reduction"];
    pub(crate) const EVERY_REDUCTION: Self = Self(5);
    /// The rest are twelve operations for each type.
    const FIRST_REDUCTION: u8 = 8;

    /// A reduction, by its codes on the wire. A scaled sum stands where only a pair has an operation.
    pub(crate) const fn reduction(op: u8, ty: u8) -> Self {
        Self(Self::FIRST_REDUCTION + (ty - 1) * 12 + if op > 12 { 10 } else { op - 1 })
    }
}

impl fmt::Display for Feature {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const OPS: &str = "Sum Product Min Max LogicalAnd LogicalOr LogicalXor BitAnd BitOr BitXor \
            MinLoc MaxLoc ScaledSum";
        const TYPES: &str = "I8 U8 I16 U16 I32 U32 I64 U64 F32 F64 ComplexF32 ComplexF64 PairI16I32 \
            PairI32I32 PairI64I32 PairF32I32 PairF64I32 PairI64I64 PairF32F32 PairF64F64";
        let Some(index) = self.0.checked_sub(Self::FIRST_REDUCTION).map(usize::from) else {
            return write!(f, "`{}`", Self::CALLS.get(usize::from(self.0)).unwrap_or(&"?"));
        };
        let (ty, op) = (index / 12, index % 12);
        let word = |words: &'static str, n| words.split(' ').nth(n).unwrap_or("?");
        write!(f, "{} on {}", word(OPS, if op == 10 && ty < 12 { 12 } else { op }), word(TYPES, ty))
    }
}

impl Error {
    /// Some nodes have `feature`, and others do not.
    pub(crate) fn differ(feature: Feature) -> Self {
        Self { kind: ErrorKind::WorldsDiffer, peer: SIZE | u32::from(feature.0) }
    }

    /// A table or arena is full. It would need `asked` entries in all, or has less than `asked` bytes left.
    #[cold]
    #[inline(never)]
    pub fn full(kind: ErrorKind, asked: usize) -> Self {
        debug_assert!(kind.setting().is_some());
        let large = || LARGE | asked.div_ceil(1 << 20).min(LARGE as usize - 2) as u32;
        Self { kind, peer: SIZE | if asked < LARGE as usize { asked as u32 } else { large() } }
    }

    /// The entries or bytes that were asked of a full table or arena. From 2^30 on it is rounded up
    /// to a multiple of 2^20.
    pub const fn asked(self) -> Option<u64> {
        if self.peer == NO_PEER || self.peer & SIZE == 0 || self.kind.setting().is_none() {
            return None;
        }
        let size = (self.peer & (LARGE - 1)) as u64;
        Some(if self.peer & LARGE == 0 { size } else { size << 20 })
    }

    /// The cause.
    #[inline]
    pub const fn kind(self) -> ErrorKind {
        self.kind
    }

    /// The node that refused, that was waited for, or that does not exist.
    pub const fn peer(self) -> Option<Rank> {
        let detail = self.kind.setting().is_some() || matches!(self.kind, ErrorKind::WorldsDiffer);
        let absent = self.peer == NO_PEER || self.peer & SIZE != 0 && detail;
        if absent { None } else { Some(Rank(self.peer)) }
    }

    /// Whether both concern the same node, or the same size.
    #[inline]
    pub(crate) const fn has_peer_of(self, other: Self) -> bool {
        self.peer == other.peer
    }

    /// Whether this is back-pressure: nothing was done, and a later try can work.
    #[inline]
    pub const fn is_again(self) -> bool {
        matches!(self.kind, ErrorKind::Again)
    }
}

impl PartialEq for Error {
    fn eq(&self, other: &Self) -> bool {
        self.kind == other.kind && self.peer() == other.peer()
    }
}

impl Eq for Error {}

impl ErrorKind {
    /// What to raise, if this cause is a full table or arena.
    pub const fn setting(self) -> Option<&'static str> {
        Some(match self {
            Self::OutOfMemory if cfg!(target_os = "linux") => {
                "the node's memory (`rma-run --memory`, `ulimit -v` and `-f`, or the `Storage`)"
            }
            Self::OutOfMemory => {
                "the node's memory (`rma-run --memory`, or the kernel's `Storage`)"
            }
            Self::OutOfHandles => "`Sizes::handles`",
            Self::OutOfRegions => "`Options::regions`",
            Self::OutOfGroups => "`Capacity::groups`",
            Self::OutOfMembers => "`Capacity::listed_members`",
            Self::OutOfCollectives => "`Capacity::collectives`",
            Self::OutOfScratch => "`Capacity::group_scratch`",
            Self::OutOfWindows => "`Capacity::windows`",
            Self::TooManyTargets => "`Capacity::window_peers`",
            Self::OutOfRequests => "`Capacity::messages`",
            Self::TooManyUnexpected => "`Capacity::unexpected`",
            _ => return None,
        })
    }

    /// This cause, concerning `peer`.
    #[inline]
    pub const fn at(self, peer: Rank) -> Error {
        Error { kind: self, peer: peer.0 }
    }

    pub(crate) fn concerning(self, peer: Option<Rank>) -> Error {
        peer.map_or(self.into(), |peer| self.at(peer))
    }
}

impl From<ErrorKind> for Error {
    #[inline]
    fn from(kind: ErrorKind) -> Self {
        Self { kind, peer: NO_PEER }
    }
}

impl From<Refusal> for ErrorKind {
    fn from(refusal: Refusal) -> Self {
        match refusal {
            Refusal::Key => Self::StaleKey,
            Refusal::Rights => Self::Denied,
            Refusal::Bounds => Self::OutOfRange,
            _ => Self::Unreachable,
        }
    }
}

impl From<Fault> for Error {
    fn from(fault: Fault) -> Self {
        Self::from(if fault == Fault::Stopped {
            ErrorKind::ShutDown
        } else {
            ErrorKind::DeviceFault
        })
    }
}

impl From<RegisterError> for Error {
    fn from(error: RegisterError) -> Self {
        Self::from(match error {
            RegisterError::Untranslatable => ErrorKind::Untranslatable,
            RegisterError::TooScattered => ErrorKind::TooScattered,
            _ => ErrorKind::OutOfRegions,
        })
    }
}

impl From<OpenError> for Error {
    fn from(error: OpenError) -> Self {
        Self::from(match error {
            OpenError::Contexts => ErrorKind::BadContexts,
            OpenError::Regions => ErrorKind::BadSize,
            OpenError::RingSlots => ErrorKind::BadRingSlots,
            OpenError::Mismatch => ErrorKind::OptionsDiffer,
            OpenError::OutOfMemory(error) => return error.into(),
            OpenError::Memory => ErrorKind::Untranslatable,
            OpenError::Busy => ErrorKind::Busy,
            OpenError::NoDevice | OpenError::Place => ErrorKind::NoDevice,
            OpenError::Version | OpenError::UnitVersion(_) => ErrorKind::DeviceVersion,
            OpenError::TimedOut | OpenError::Absent => ErrorKind::TimedOut,
            _ => ErrorKind::DeviceFault,
        })
    }
}

impl From<OutOfMemory> for Error {
    #[cold]
    #[inline(never)]
    fn from(error: OutOfMemory) -> Self {
        Self::full(ErrorKind::OutOfMemory, error.asked)
    }
}

impl From<Unavailable> for Error {
    fn from(_: Unavailable) -> Self {
        ErrorKind::Unavailable.into()
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.kind.text())?;
        if let Some(peer) = self.peer() {
            write!(f, " (peer: node {peer})")?;
        }
        if self.kind == ErrorKind::WorldsDiffer && self.peer >> 8 == SIZE >> 8 {
            write!(f, ": only some of them name {}", Feature(self.peer as u8))?;
        }
        if let Some(asked) = self.asked() {
            let is_memory = matches!(self.kind, ErrorKind::OutOfMemory | ErrorKind::OutOfScratch);
            let unit = if is_memory { "bytes" } else { "entries" };
            write!(f, ": asked for {asked} {unit}")?;
        }
        self.kind.setting().map_or(Ok(()), |setting| write!(f, "; raise {setting}"))
    }
}

impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?}: {self}", self.kind)
    }
}

#[cfg(feature = "defmt")]
impl defmt::Format for Error {
    fn format(&self, f: defmt::Formatter<'_>) {
        defmt::write!(f, "{} (peer: {}, asked for: {})", self.kind, self.peer(), self.asked());
    }
}

impl core::error::Error for Error {}

//! What an operation does at its target, and the bytes that say so in a request.

use crate::context::mapped::MAX_COMPARED;
use crate::layout::wire::Form;
use crate::reduce::{CustomType, Reduction, Table};
use crate::region::{Exposed, Target};
use crate::{ErrorKind, Key, Result, Rights};

#[derive(Clone, Copy, Debug)]
pub(super) enum Opcode {
    Put,
    PutFlag(Flag),
    Get,
    Accumulate(Reduction),
    GetAccumulate(Reduction),
    /// A replacing reduction, and the element to compare with.
    CompareSwap(Reduction, [u8; MAX_COMPARED]),
}

/// A word that is stored once a put's data has landed.
#[derive(Clone, Copy, Debug)]
pub(super) struct Flag {
    pub(super) key: Key,
    pub(super) offset: u64,
    /// 4 or 8: how many bytes of `value` count.
    pub(super) width: u8,
    pub(super) value: [u8; 8],
}

impl Flag {
    /// The word, if it may be written.
    pub(super) fn word<'a>(&self, target: Target<'a>) -> Result<Exposed<'a>, ErrorKind> {
        let word = target.claim(Rights::WRITE, self.offset, self.width.into())?;
        let aligned = word.as_ptr().addr().is_multiple_of(self.width.into());
        if aligned { Ok(word) } else { Err(ErrorKind::Misaligned) }
    }

    /// Stores the word in one access, after all earlier stores.
    pub(super) fn raise(&self, target: Target<'_>) -> Result<(), ErrorKind> {
        self.word(target).map(|word| word.write(&self.value))
    }
}

impl Opcode {
    /// What a report of a hang calls it.
    #[inline]
    pub(super) fn name(&self) -> &'static str {
        match self {
            Self::Put => "put",
            Self::PutFlag(_) => "put_flag",
            Self::Get => "get",
            Self::Accumulate(_) => "accumulate",
            Self::GetAccumulate(_) => "get_accumulate",
            Self::CompareSwap(..) => "compare_and_swap",
        }
    }

    /// The most bytes that [`encode`](Self::encode) writes.
    pub(super) const MAX_ENCODED: usize = Reduction::MAX_ENCODED + MAX_COMPARED;

    #[inline]
    pub(super) fn reduction(&self) -> Option<&Reduction> {
        match self {
            Self::Put | Self::PutFlag(_) | Self::Get => None,
            Self::Accumulate(how) | Self::GetAccumulate(how) | Self::CompareSwap(how, _) => {
                Some(how)
            }
        }
    }

    /// What a compare-and-swap compares with.
    #[inline]
    pub(super) fn expected(&self) -> Option<&[u8]> {
        let Self::CompareSwap(how, expected) = self else { return None };
        expected.get(..how.element_size())
    }

    /// The right that the remote region must give.
    #[inline]
    pub(super) fn need(&self) -> Rights {
        match self {
            Self::Put | Self::PutFlag(_) => Rights::WRITE,
            Self::Get => Rights::READ,
            _ => Rights::ACCUMULATE,
        }
    }

    /// Whether bytes go to the target.
    #[inline]
    pub(super) fn sends(&self) -> bool {
        !matches!(self, Self::Get) && !self.reduction().is_some_and(Reduction::is_no_op)
    }

    /// Whether bytes come back.
    #[inline]
    pub(super) fn fetches(&self) -> bool {
        matches!(self, Self::Get | Self::GetAccumulate(_) | Self::CompareSwap(..))
    }

    #[inline]
    pub(super) fn form(&self) -> Form {
        let plain = if matches!(self, Self::Get) { Form::GET } else { Form::PUT };
        self.reduction().map_or(plain, Form::accumulate)
    }

    /// Writes the operands at the start of `out`, and gives the opcode's code and their length.
    pub(super) fn encode(&self, out: &mut [u8]) -> Result<(u8, usize)> {
        Ok(match self {
            Self::Put => (1, 0),
            Self::PutFlag(flag) => {
                out[..8].copy_from_slice(&flag.key.to_bits().to_le_bytes());
                out[8..16].copy_from_slice(&flag.offset.to_le_bytes());
                out[16..24].copy_from_slice(&flag.value);
                out[24] = flag.width;
                (2, 25)
            }
            Self::Get => (3, 0),
            Self::Accumulate(how) => (4, how.encode(out)?),
            Self::GetAccumulate(how) => (5, how.encode(out)?),
            Self::CompareSwap(how, expected) => {
                let (at, size) = (how.encode(out)?, how.element_size());
                out[at..at + size].copy_from_slice(&expected[..size]);
                (6, at + size)
            }
        })
    }

    /// The code of an opcode that has a reduction.
    #[inline]
    pub(super) fn reducing_code(fetches: bool, compares: bool) -> u8 {
        4 + u8::from(fetches) + u8::from(compares)
    }

    /// Whether the opcode with `code` [`fetches`](Self::fetches).
    pub(super) fn code_fetches(code: u8) -> bool {
        matches!(code, 3 | 5 | 6)
    }

    /// Reads the operands of the opcode with `code`, and gives the bytes after them.
    #[inline]
    pub(super) fn decode<'p>(
        code: u8,
        mut bytes: &'p [u8],
        built_in: Table<'_>,
        added: &[CustomType],
    ) -> Result<(Self, &'p [u8])> {
        let opcode = match code {
            1 => Self::Put,
            2 => {
                let key = Key::from_bits(u64::from_le_bytes(take(&mut bytes)?));
                let (offset, value) = (u64::from_le_bytes(take(&mut bytes)?), take(&mut bytes)?);
                let [width @ (4 | 8)] = take(&mut bytes)? else {
                    return Err(ErrorKind::Malformed.into());
                };
                Self::PutFlag(Flag { key, offset, width, value })
            }
            3 => Self::Get,
            4..=6 => {
                let how;
                (how, bytes) = Reduction::decode(bytes, built_in, added)?;
                match code {
                    4 => Self::Accumulate(how),
                    5 => Self::GetAccumulate(how),
                    _ => {
                        let expected = bytes.split_off(..how.element_size());
                        expected.and_then(|e| Self::compare(&how, e)).ok_or(ErrorKind::Malformed)?
                    }
                }
            }
            _ => return Err(ErrorKind::Malformed.into()),
        };
        Ok((opcode, bytes))
    }

    /// A compare-and-swap on the type of `how`, unless `expected` is too long.
    #[inline]
    pub(super) fn compare(how: &Reduction, expected: &[u8]) -> Option<Self> {
        let mut element = [0; MAX_COMPARED];
        element.get_mut(..expected.len())?.copy_from_slice(expected);
        Some(Self::CompareSwap(how.replacing(), element))
    }
}

fn take<const N: usize>(bytes: &mut &[u8]) -> Result<[u8; N]> {
    let (first, rest) = bytes.split_first_chunk().ok_or(ErrorKind::Malformed)?;
    *bytes = rest;
    Ok(*first)
}

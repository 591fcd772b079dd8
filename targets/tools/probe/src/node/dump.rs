//! A node's memory and cores in a file.
//!
//! | Part | Little-endian fields |
//! |---|---|
//! | header | `RMADUMP\0`; 32 bits each of version and count of cores; 64 of the file's length |
//! | each core | 64 bits each of program counter, link register and stack pointer |
//! | each block | 64 bits of address; 32 each of length and of bytes stored; those bytes. The rest are zero. |
//! | end | the CRC-32 of all before it |

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use probe_rs::MemoryInterface;
use zerocopy::little_endian::{U32, U64};
use zerocopy::{FromBytes, Immutable, IntoBytes};

use super::{Cpu, Node};
use crate::memory::{Bytes, Interface};

const MAGIC: [u8; 8] = *b"RMADUMP\0";
const VERSION: u32 = 1;

#[derive(FromBytes, IntoBytes, Immutable)]
#[repr(C)]
struct Header {
    magic: [u8; 8],
    version: U32,
    cores: U32,
    file_bytes: U64,
}

#[derive(FromBytes, IntoBytes, Immutable)]
#[repr(C)]
struct BlockHeader {
    address: U64,
    len: U32,
    stored: U32,
}

#[derive(Debug, PartialEq, Eq)]
struct Block {
    len: u32,
    /// Its first bytes. The others are zero.
    stored: Vec<u8>,
}

#[derive(Debug, PartialEq, Eq)]
pub(crate) struct Dump {
    cpus: Vec<Cpu>,
    /// By their addresses. None overlaps another.
    blocks: BTreeMap<u64, Block>,
}

impl Dump {
    pub(crate) fn new(cpus: &[Cpu]) -> Self {
        Self { cpus: cpus.into(), blocks: BTreeMap::new() }
    }

    /// Adds those of `bytes`, which are less than 4 GiB, that the dump does not have yet.
    pub(crate) fn add(&mut self, mut address: u64, mut bytes: &[u8]) {
        while !bytes.is_empty() {
            let next = self.blocks.range(address..).next().map(|(start, _)| start - address);
            let held = self.find(address).map(|(block, offset)| block.len as usize - offset);
            let len = held.map_or(next.unwrap_or(u64::MAX), |held| held as u64);
            let (piece, rest) = bytes.split_at(len.min(bytes.len() as u64) as usize);
            if held.is_none() {
                let stored = piece.iter().rposition(|&byte| byte != 0).map_or(0, |last| last + 1);
                let block = Block { len: piece.len() as u32, stored: piece[..stored].into() };
                self.blocks.insert(address, block);
            }
            (address, bytes) = (address + piece.len() as u64, rest);
        }
    }

    /// How many bytes of memory it has.
    pub(crate) fn bytes(&self) -> u64 {
        self.blocks.values().map(|block| u64::from(block.len)).sum()
    }

    /// The block that has `address`, and where in it.
    fn find(&self, address: u64) -> Option<(&Block, usize)> {
        let (start, block) = self.blocks.range(..=address).next_back()?;
        (address - start < block.len.into()).then(|| (block, (address - start) as usize))
    }

    pub(crate) fn encode(&self) -> Vec<u8> {
        let mut body = Vec::new();
        for &Cpu { pc, link, stack } in &self.cpus {
            body.extend([pc, link, stack].map(U64::new).as_bytes());
        }
        for (&address, Block { len, stored }) in &self.blocks {
            let sizes = [*len, stored.len() as u32].map(U32::new);
            let header = BlockHeader { address: address.into(), len: sizes[0], stored: sizes[1] };
            body.extend(header.as_bytes().iter().chain(stored));
        }
        let header = Header {
            magic: MAGIC,
            version: VERSION.into(),
            cores: (self.cpus.len() as u32).into(),
            file_bytes: ((size_of::<Header>() + body.len() + size_of::<U32>()) as u64).into(),
        };
        let mut file = [header.as_bytes(), &body].concat();
        file.extend(crc32fast::hash(&file).to_le_bytes());
        file
    }

    pub(crate) fn read(path: &Path) -> Result<Self> {
        let read = || {
            ensure!(fs::metadata(path)?.is_file(), "it is not a regular file");
            Self::decode(&fs::read(path)?)
        };
        read().with_context(|| format!("cannot read the dump {}", path.display()))
    }

    fn decode(file: &[u8]) -> Result<Self> {
        ensure!(file.iter().zip(MAGIC).all(|(&a, b)| a == b), "it is not a dump of a node");
        let header: Header = take(&mut &*file).context("it is cut short, within its header")?;
        let (version, expected, found) = (header.version, header.file_bytes, file.len() as u64);
        ensure!(version == VERSION, "its version is {version}, and this tool reads {VERSION}");
        ensure!(found >= expected.get(), "it is cut short: it has {found} bytes of {expected}");
        let (checked, sum) = file.split_last_chunk().context("it has no checksum")?;
        let whole = found == expected.get() && crc32fast::hash(checked).to_le_bytes() == *sum;
        ensure!(whole, "it is damaged: its checksum is wrong");
        Self::parse(checked).context("it is damaged: its parts do not fit together")
    }

    fn parse(mut rest: &[u8]) -> Option<Self> {
        let (header, mut dump, mut end) = (take::<Header>(&mut rest)?, Self::new(&[]), 0);
        for _ in 0..header.cores.get() {
            let [pc, link, stack] = take::<[U64; 3]>(&mut rest)?.map(U64::get);
            dump.cpus.push(Cpu { pc, link, stack });
        }
        while !rest.is_empty() {
            let BlockHeader { address, len, stored } = take(&mut rest)?;
            if address.get() < end || stored > len || len == 0 {
                return None;
            }
            end = address.get().checked_add(len.get().into())?;
            let stored = rest.split_off(..stored.get() as usize)?.into();
            dump.blocks.insert(address.get(), Block { len: len.get(), stored });
        }
        Some(dump)
    }
}

fn take<T: FromBytes>(bytes: &mut &[u8]) -> Option<T> {
    T::read_from_bytes(bytes.split_off(..size_of::<T>())?).ok()
}

impl Bytes for Dump {
    fn get(&mut self, mut address: u64, mut bytes: &mut [u8]) -> Result<()> {
        while !bytes.is_empty() {
            let (block, offset) = self.find(address).context("the dump does not have them")?;
            let len = bytes.len().min(block.len as usize - offset);
            let (piece, rest) = bytes.split_at_mut(len);
            piece.fill(0);
            piece.iter_mut().zip(block.stored.iter().skip(offset)).for_each(|(a, b)| *a = *b);
            (address, bytes) = (address + len as u64, rest);
        }
        Ok(())
    }

    fn set(&mut self, _: u64, _: &[u8]) -> Result<()> {
        bail!("a dump cannot be changed")
    }
}

/// A dump is a node that is halted for good.
impl Node for Dump {
    fn memory(&mut self) -> Result<Box<dyn MemoryInterface + '_>> {
        Ok(Box::new(Interface(self)))
    }

    fn halt(&mut self) -> Result<Vec<Cpu>> {
        Ok(self.cpus.clone())
    }

    fn resume(&mut self) -> Result<()> {
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn sample() -> Dump {
        let mut dump = Dump::new(&[Cpu { pc: 1, link: 2, stack: 3 }]);
        dump.add(0x1_0000_0000, &[7, 8, 0, 0]);
        dump
    }

    fn refusal(file: &[u8]) -> String {
        format!("{:#}", Dump::decode(file).unwrap_err())
    }

    #[test]
    fn version_1_stays_as_it_is_specified() {
        // The checksum is zlib's.
        let file = "524d4144554d5000 01000000 01000000 4600000000000000 \
                    0100000000000000 0200000000000000 0300000000000000 \
                    0000000001000000 04000000 02000000 0708 c703a17a";
        let file = hex::decode(file.replace(' ', "")).unwrap();
        assert_eq!((sample().encode(), Dump::decode(&file).unwrap()), (file, sample()));
    }

    #[test]
    fn every_cut_is_refused() {
        let file = sample().encode();
        for len in 0..file.len() {
            assert!(refusal(&file[..len]).starts_with("it is cut short"), "{len}");
        }
    }

    #[test]
    fn every_changed_bit_is_refused() {
        for bit in 0..sample().encode().len() * 8 {
            let mut file = sample().encode();
            file[bit / 8] ^= 1 << (bit % 8);
            let causes: &[&str] = match bit / 8 {
                0..8 => &["it is not a dump"],
                8..12 => &["its version is"],
                16..24 => &["it is cut short", "it is damaged"],
                _ => &["it is damaged"],
            };
            assert!(causes.iter().any(|cause| refusal(&file).starts_with(cause)), "{bit}");
        }
    }

    #[test]
    fn parts_that_do_not_fit_are_refused_despite_their_checksum() {
        // The count of cores, and a block's length and bytes stored.
        for (offset, value) in [(12, 9), (56, 1), (60, 3)] {
            let mut file = sample().encode();
            file[offset] = value;
            let (checked, sum) = file.split_last_chunk_mut().unwrap();
            *sum = crc32fast::hash(checked).to_le_bytes();
            assert_eq!(refusal(&file), "it is damaged: its parts do not fit together");
        }
    }

    #[test]
    fn each_byte_is_the_first_that_was_added_there() {
        let (mut dump, mut expected) = (Dump::new(&[]), [None; 40]);
        for (value, range) in [(1, 10..14), (0, 16..20), (3, 4..24), (4, 12..13), (5, 30..34)] {
            dump.add(range.start as u64, &vec![value; range.len()]);
            expected[range].iter_mut().for_each(|byte| _ = byte.get_or_insert(value));
        }
        let mut dump = Dump::decode(&dump.encode()).unwrap();
        for (start, end) in (0..40).flat_map(|start| (start..40).map(move |end| (start, end))) {
            let mut bytes = vec![9; end - start];
            let found = dump.get(start as u64, &mut bytes).ok().map(|()| bytes);
            assert_eq!(found, expected[start..end].iter().copied().collect(), "{start}..{end}");
        }
    }
}

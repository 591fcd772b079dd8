//! Both sides of probe-rs's `MemoryInterface`: offering it over plain bytes, and reading through it.

use anyhow::{Context, Result, ensure};
use probe_rs::MemoryInterface;
use zerocopy::{FromBytes, IntoBytes};

/// Memory that can be read and written at any address and length.
pub(crate) trait Bytes {
    fn get(&mut self, address: u64, bytes: &mut [u8]) -> Result<()>;
    fn set(&mut self, address: u64, bytes: &[u8]) -> Result<()>;
}

/// Gives such memory, of a little-endian node, the interface that a probe's core has.
pub(crate) struct Interface<'a, B>(pub(crate) &'a mut B);

macro_rules! accesses {
    ($($read:ident $write:ident $word:ty,)*) => {$(
        fn $read(&mut self, address: u64, words: &mut [$word]) -> Result<(), probe_rs::Error> {
            self.0.get(address, words.as_mut_bytes()).map_err(other)?;
            words.iter_mut().for_each(|word| *word = <$word>::from_le(*word));
            Ok(())
        }

        fn $write(&mut self, address: u64, words: &[$word]) -> Result<(), probe_rs::Error> {
            let bytes: Vec<u8> = words.iter().flat_map(|word| word.to_le_bytes()).collect();
            self.0.set(address, &bytes).map_err(other)
        }
    )*};
}

impl<B: Bytes> MemoryInterface for Interface<'_, B> {
    accesses! {
        read_8 write_8 u8,
        read_16 write_16 u16,
        read_32 write_32 u32,
        read_64 write_64 u64,
    }

    fn supports_native_64bit_access(&mut self) -> bool {
        true
    }

    fn supports_8bit_transfers(&self) -> Result<bool, probe_rs::Error> {
        Ok(true)
    }

    fn flush(&mut self) -> Result<(), probe_rs::Error> {
        Ok(())
    }
}

fn other(error: anyhow::Error) -> probe_rs::Error {
    probe_rs::Error::Other(format!("{error:#}"))
}

/// Reads `len` bytes in aligned accesses of 32 bits, which is what the unit's registers need.
pub(crate) fn read(memory: &mut dyn MemoryInterface, address: u64, len: usize) -> Result<Vec<u8>> {
    let mut read = || {
        ensure!(address.checked_add(len as u64 + 3).is_some(), "they pass the last address");
        let skipped = (address % 4) as usize;
        let mut bytes = vec![0; (skipped + len).next_multiple_of(4)];
        memory.read_mem_32bit(address - skipped as u64, &mut bytes)?;
        bytes.truncate(skipped + len);
        Ok(bytes.split_off(skipped))
    };
    read().with_context(|| format!("cannot read {len} bytes at {address:#x}"))
}

/// Reads a structure whose fields are little-endian.
pub(crate) fn fetch<T: FromBytes>(memory: &mut dyn MemoryInterface, address: u64) -> Result<T> {
    T::read_from_bytes(&read(memory, address, size_of::<T>())?).ok().context("a read was cut short")
}

/// The little-endian number in up to eight bytes.
pub(crate) fn number(bytes: &[u8]) -> u64 {
    bytes.iter().rev().fold(0, |number, &byte| number << 8 | u64::from(byte))
}

/// Memory from address zero.
#[cfg(test)]
impl Bytes for Vec<u8> {
    fn get(&mut self, address: u64, bytes: &mut [u8]) -> Result<()> {
        let cells = self[..].get(address as usize..).and_then(|rest| rest.get(..bytes.len()));
        bytes.copy_from_slice(cells.context("no such memory")?);
        Ok(())
    }

    fn set(&mut self, address: u64, bytes: &[u8]) -> Result<()> {
        self[address as usize..][..bytes.len()].copy_from_slice(bytes);
        Ok(())
    }
}

//! Messages that came before their receives.
//!
//! They wait in one list, oldest first. When a search passes over many, it enters them in an index
//! for its kind of key, so no message is passed over again and again.

use core::cell::Cell;
use core::iter;

use zerocopy::{FromBytes, FromZeros, Immutable, IntoBytes};

use super::buffer::Buffer;
use super::envelope::Header;
use super::free_list::{FreeList, Supply};
use super::key::{Key, kind};
use super::links::{Link, Linked, List, Tree};
use super::queue::SHORT_SEARCH;
use crate::{Arena, Result};

/// The data bytes of a message's first block. With them, two blocks hold a cell's 128 bytes.
const FIRST_BYTES: usize = 40;
const LATER_BYTES: usize = size_of::<Content>();
/// A table of up to this many cells is searched without an index.
const SMALL_TABLE: usize = 64;

#[derive(Clone, Copy, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
struct Content {
    header: Header,
    data: [u8; FIRST_BYTES],
}

/// The start of a message, or else only more of its data.
pub(super) struct Block {
    links: [Link<Self>; 2],
    more: Link<Self>,
    content: Cell<Content>,
}

impl Default for Block {
    fn default() -> Self {
        Self { links: Default::default(), more: None.into(), content: Content::new_zeroed().into() }
    }
}

impl Linked for Block {
    #[inline]
    fn links(&self) -> &[Link<Self>; 2] {
        &self.links
    }

    #[inline]
    fn key(&self) -> Key {
        self.header().key
    }
}

impl Block {
    #[inline]
    pub(super) fn header(&self) -> Header {
        self.content.get().header
    }

    #[inline]
    pub(super) fn update(&self, change: impl FnOnce(&mut Header)) {
        let mut content = self.content.get();
        change(&mut content.header);
        self.content.set(content);
    }

    /// The first bytes that came with the message.
    pub(super) fn first_bytes(&self) -> [u8; FIRST_BYTES] {
        self.content.get().data
    }

    /// Copies the data of an eager message out.
    pub(super) fn unpack(&self, buffer: Buffer) {
        let len = self.header().len as usize;
        buffer.write(0, &self.first_bytes()[..len.min(FIRST_BYTES)]);
        let later = iter::successors(self.more.get(), |block| block.more.get());
        for (position, block) in (FIRST_BYTES..len).step_by(LATER_BYTES).zip(later) {
            let len = LATER_BYTES.min(len - position);
            buffer.write(position, &block.content.get().as_bytes()[..len]);
        }
    }

    /// The message's key in the index of one kind.
    #[inline]
    fn index_key(&self, kind: usize) -> Key {
        let Header { key, node, serial, .. } = self.header();
        let class = if kind == kind::TRANSFER { Key::transfer(node, serial) } else { key };
        class.widened(kind).numbered(key.sequence())
    }
}

/// A message's place in the index of one kind.
#[derive(Default)]
struct Entry {
    links: [Link<Self>; 2],
    target: Cell<Option<(&'static Block, usize)>>,
}

impl Linked for Entry {
    fn links(&self) -> &[Link<Self>; 2] {
        &self.links
    }

    #[inline]
    fn key(&self) -> Key {
        self.target.get().map_or(Key::MIN, |(message, kind)| message.index_key(kind))
    }
}

pub(super) struct Unexpected {
    messages: List<Block>,
    /// For each kind of key: the index, and the last message in it. It has all earlier ones too.
    indices: [(Tree<Entry>, Option<&'static Block>); kind::COUNT],
    sequence: u64,
    /// How many cells arenas have given.
    cells: usize,
    blocks: FreeList<Block>,
    entries: FreeList<Entry>,
    pub(super) supply: Option<&'static Supply>,
}

impl Unexpected {
    pub(super) fn new() -> Self {
        Self {
            messages: List::new(),
            indices: [const { (Tree::new(), None) }; kind::COUNT],
            sequence: 0,
            cells: 0,
            blocks: FreeList::new(),
            entries: FreeList::new(),
            supply: None,
        }
    }

    pub(super) fn extend(&mut self, arena: &mut Arena, cells: usize) -> Result {
        self.blocks.extend(arena, cells.saturating_mul(2))?;
        self.cells += cells;
        self.entries.extend(arena, if self.cells > SMALL_TABLE { cells * kind::COUNT } else { 0 })
    }

    #[inline]
    pub(super) fn is_empty(&self) -> bool {
        self.messages.first().is_none()
    }

    /// Keeps a message and gives its first block, if there is room or the supply or `allocator` gives it.
    pub(super) fn keep(
        &mut self,
        mut header: Header,
        data: &[u8],
        allocator: Option<&Supply>,
    ) -> Option<&'static Block> {
        let (first, later) = data.split_at(data.len().min(FIRST_BYTES));
        let needed = 1 + later.len().div_ceil(LATER_BYTES);
        self.blocks.reserve(needed, self.supply.or(allocator)).then_some(())?;
        self.sequence += 1;
        header.key = header.key.numbered(self.sequence);
        let (message, mut content) = (self.blocks.take()?, Content::new_zeroed());
        content.header = header;
        content.data[..first.len()].copy_from_slice(first);
        message.content.set(content);
        self.messages.push(message);
        let mut block = message;
        for chunk in later.chunks(LATER_BYTES) {
            block.more.set(self.blocks.take());
            block = block.more.get()?;
            // A whole block's bytes need no call, so the loads of many blocks overlap.
            if let Ok(whole) = Content::read_from_bytes(chunk) {
                block.content.set(whole);
            } else {
                content.as_mut_bytes()[..chunk.len()].copy_from_slice(chunk);
                block.content.set(content);
            }
        }
        Some(message)
    }

    /// The oldest message of a class.
    #[inline]
    pub(super) fn find(
        &mut self,
        class: Key,
        allocator: Option<&Supply>,
    ) -> Option<&'static Block> {
        match self.messages.first()? {
            first if first.index_key(class.kind()).numbered(0) == class => Some(first),
            _ => self.search(class, allocator),
        }
    }

    #[inline(never)]
    fn search(&mut self, class: Key, allocator: Option<&Supply>) -> Option<&'static Block> {
        let kind = class.kind();
        let (index, last) = &mut self.indices[kind];
        if let Some(entry) = index.first_of(class) {
            return entry.target.get().map(|(message, _)| message);
        }
        let start = last.map_or(self.messages.first(), Block::next);
        let (rest, mut passed) = (iter::successors(start, |message| message.next()), 0);
        let found = rest.clone().find(|message| {
            let fits = message.index_key(kind).numbered(0) == class;
            passed += usize::from(!fits);
            fits
        });
        for message in rest.take(if passed > SHORT_SEARCH { passed } else { 0 }) {
            self.entries.reserve(1, self.supply.or(allocator));
            let Some(entry) = self.entries.take() else { break };
            entry.target.set(Some((message, kind)));
            index.insert(entry);
            message.update(|header| header.indices |= 1 << kind);
            *last = Some(message);
        }
        found
    }

    /// Gives a message another class, of which it is then the newest.
    #[inline]
    pub(super) fn reclassify(&mut self, message: &'static Block, class: Key) {
        self.remove(message);
        self.sequence += 1;
        message.update(|header| (header.key, header.indices) = (class.numbered(self.sequence), 0));
        self.messages.push(message);
    }

    /// Takes a message out of the queue. Its blocks stay taken until `release`.
    #[inline]
    pub(super) fn remove(&mut self, message: &'static Block) {
        if message.header().indices != 0 {
            self.remove_from_indices(message);
        }
        self.messages.remove(message);
    }

    #[inline(never)]
    fn remove_from_indices(&mut self, message: &'static Block) {
        let indices = self.indices.iter_mut().enumerate();
        for (kind, (index, last)) in indices.filter(|it| message.header().indices >> it.0 & 1 == 1)
        {
            index.remove(message.index_key(kind)).inspect(|entry| self.entries.release(entry));
            if last.is_some_and(|last| core::ptr::eq(last, message)) {
                *last = message.previous();
            }
        }
    }

    #[inline]
    pub(super) fn release(&self, message: &'static Block) {
        iter::successors(Some(message), |block| block.more.take())
            .for_each(|block| self.blocks.release(block));
    }
}

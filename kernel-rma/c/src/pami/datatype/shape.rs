//! A complete type: the entries that it was built from, and their layout.
//!
//! Invariant: a type's layout borrows only heap storage that the type keeps and never changes: its own
//! two lists, and the types of its entries. It is lent for no longer than the type.
#![expect(unsafe_code, reason = "keeps a layout together with what it borrows")]

use crate::Arc;
use alloc::vec::Vec;
use core::num::NonZeroUsize;
use core::slice;

use kernel_rma::layout::{Cursor, Field, Layout, Level};
use spin::Once;

use super::element::Element;
use crate::pami::status::{Fault, OVERFLOW, Result, require};

/// How deeply types may be nested. It bounds the stack that serialising or dropping one takes.
pub(super) const DEEPEST: u8 = 32;

#[derive(Clone)]
pub(super) enum Item {
    Bytes(usize),
    Typed(Arc<Type>),
}

impl Item {
    pub(super) fn size(&self) -> usize {
        match self {
            Self::Bytes(bytes) => *bytes,
            Self::Typed(ty) => ty.size(),
        }
    }

    fn typed(&self) -> Option<&Type> {
        if let Self::Typed(ty) = self { Some(ty) } else { None }
    }
}

/// `count` items, the first at `offset` from the type's origin.
#[derive(Clone)]
pub(super) struct Entry {
    pub(super) item: Item,
    pub(super) offset: isize,
    pub(super) count: usize,
    pub(super) stride: isize,
}

pub(in crate::pami) struct Type {
    layout: Layout<'static>,
    _fields: Vec<Field<'static>>,
    _parts: Vec<Layout<'static>>,
    /// A predefined type has none.
    pub(super) entries: Vec<Entry>,
    /// The predefined type that all its data has, if there is one.
    pub(super) element: Option<Element>,
    pub(super) atom: NonZeroUsize,
    depth: u8,
    pub(super) serialised: Once<Vec<u8>>,
}

impl Type {
    pub(super) fn predefined(element: Element) -> Arc<Self> {
        let atom = NonZeroUsize::new(element.size()).expect("an element has bytes");
        Arc::new(Self {
            layout: Layout::contiguous(atom.get() as u64).expect("an element is small"),
            _fields: Vec::new(),
            _parts: Vec::new(),
            entries: Vec::new(),
            element: Some(element),
            atom,
            depth: 0,
            serialised: Once::new(),
        })
    }

    pub(super) fn new(entries: Vec<Entry>, extent: isize, atom: usize) -> Result<Arc<Self>> {
        let atom = NonZeroUsize::new(atom).ok_or(Fault::Invalid("the atom size is zero"))?;
        let part = |entry: &Entry| {
            let (count, stride) = (entry.count as u64, entry.stride as i64);
            match &entry.item {
                Item::Bytes(bytes) => {
                    Layout::grid(*bytes as u64, [Level::new(count, stride), Level::new(1, 0)])
                }
                Item::Typed(ty) => {
                    // SAFETY: the new type keeps this `Arc` in its entries for as long as the
                    // layout that borrows it.
                    let child = unsafe { &*Arc::as_ptr(ty) };
                    child.layout.hvector(count, 1, stride)
                }
            }
        };
        let parts =
            entries.iter().map(part).collect::<kernel_rma::Result<Vec<Layout<'static>>>>()?;
        // SAFETY: the new type keeps `parts`, whose heap storage never moves or changes.
        let lasting = unsafe { slice::from_raw_parts(parts.as_ptr(), parts.len()) };
        let fields = entries
            .iter()
            .zip(lasting)
            .map(|(entry, part)| Field::new(entry.offset as i64, 1, part));
        let mut fields: Vec<_> = fields.collect();
        // SAFETY: the new type keeps `fields`, and only its layout reaches their heap storage.
        let lasting = unsafe { slice::from_raw_parts_mut(fields.as_mut_ptr(), fields.len()) };
        let layout = Layout::structure(lasting)?.resized(0, extent as i64)?;
        isize::try_from(layout.size()).or(Err(OVERFLOW))?;
        require(
            layout.is_whole_elements(atom.get()),
            "the atom size does not divide every buffer of the type",
        )?;

        let children = entries.iter().map(|entry| entry.item.typed());
        let depth = 1 + children.clone().flatten().map(|ty| ty.depth).max().unwrap_or(0);
        require(depth <= DEEPEST, "types are nested more than 32 deep")?;
        let element = children.map(|ty| ty?.element).reduce(|a, b| a.filter(|_| a == b)).flatten();
        Ok(Arc::new(Self {
            layout,
            _fields: fields,
            _parts: parts,
            entries,
            element,
            atom,
            depth,
            serialised: Once::new(),
        }))
    }

    pub(in crate::pami) fn layout(&self) -> Layout<'_> {
        self.layout
    }

    #[inline]
    pub(in crate::pami) fn size(&self) -> usize {
        self.layout.size() as usize
    }

    pub(super) fn extent(&self) -> isize {
        self.layout.extent() as isize
    }

    /// Whether its repetition is contiguous from the origin.
    #[inline]
    pub(in crate::pami) fn is_dense(&self) -> bool {
        let layout = &self.layout;
        layout.is_contiguous()
            && layout.true_lower_bound() == 0
            && layout.size() > 0
            && layout.extent() as u64 == layout.size()
    }

    /// Enough copies to hold `bytes` of data.
    pub(super) fn covering(&self, bytes: usize) -> Result<Layout<'_>> {
        require(self.size() > 0, "the type has no data")?;
        Ok(self.layout.repeat(bytes.div_ceil(self.size()) as u64)?)
    }

    /// The type of the first `bytes` of its repetition, which may end within a copy.
    pub(in crate::pami) fn prefix(self: Arc<Self>, bytes: usize) -> Result<Arc<Self>> {
        let layout = self.covering(bytes)?;
        let (count, mut left) = (bytes / self.size(), (bytes % self.size()) as u64);
        let whole =
            Entry { item: Item::Typed(self.clone()), offset: 0, count, stride: self.extent() };
        let mut entries = Vec::from_iter((count > 0).then_some(whole));
        let mut cursor = Cursor::new(&layout, bytes as u64 - left);
        while let Some(run) = cursor.next_run(left) {
            let (offset, count, stride) =
                (run.offset as isize, run.count as usize, run.stride as isize);
            entries.push(Entry { item: Item::Bytes(run.block as usize), offset, count, stride });
            left -= run.size();
        }
        Self::new(entries, 0, 1)
    }
}

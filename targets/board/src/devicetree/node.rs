//! A node of a devicetree, with what it inherits from the buses above it.

use std::ops::Range;
use std::rc::Rc;

use dtoolkit::fdt::FdtNode;
use dtoolkit::{Node as _, Property};

/// Why the devicetree cannot be used.
pub(super) type Outcome<T> = Result<T, String>;

pub(super) struct Node<'a> {
    pub(super) path: String,
    pub(super) parent: Option<Rc<Node<'a>>>,
    fdt: FdtNode<'a>,
}

impl<'a> Node<'a> {
    /// All nodes from `root` down, in the file's order, but for those that are disabled.
    pub(super) fn all(root: FdtNode<'a>) -> Vec<Rc<Self>> {
        let (mut all, mut pending) = (Vec::new(), vec![Self::new(None, root)]);
        while let Some(node) = pending.pop() {
            if node.strings("status").iter().all(|status| ["okay", "ok"].contains(status)) {
                let children: Vec<_> = node.fdt.children().collect();
                pending.extend(children.into_iter().rev().map(|it| Self::new(Some(&node), it)));
                all.push(node);
            }
        }
        all
    }

    fn new(parent: Option<&Rc<Self>>, fdt: FdtNode<'a>) -> Rc<Self> {
        let path = parent.map_or(String::new(), |parent| format!("{}/{}", parent.path, fdt.name()));
        Rc::new(Self { path, parent: parent.cloned(), fdt })
    }

    /// This node, and those above it.
    pub(super) fn lineage(&self) -> impl Iterator<Item = &Self> {
        std::iter::successors(Some(self), |node| node.parent.as_deref())
    }

    pub(super) fn has(&self, name: &str) -> bool {
        self.fdt.property(name).is_some()
    }

    pub(super) fn strings(&self, name: &str) -> Vec<&str> {
        self.fdt.property(name).and_then(|property| property.value_as().ok()).unwrap_or_default()
    }

    pub(super) fn is(&self, compatibles: &[&str]) -> bool {
        self.strings("compatible").iter().any(|own| compatibles.contains(own))
    }

    /// The 32-bit cells of a property. An absent one has none.
    pub(super) fn cells(&self, name: &str) -> Outcome<Vec<u32>> {
        let cells = self.fdt.property(name).map_or(Ok(Vec::new()), |property| property.value_as());
        cells.map_err(|error| format!("`{name}` of {}: {error}", self.path))
    }

    /// A property of one or two cells.
    pub(super) fn number(&self, name: &str) -> Outcome<Option<u64>> {
        let cells = self.cells(name)?;
        (!cells.is_empty()).then(|| self.join(name, &cells)).transpose()
    }

    fn join(&self, name: &str, cells: &[u32]) -> Outcome<u64> {
        let too_wide = || format!("`{name}` of {} has a number of over 64 bits", self.path);
        let number = cells.iter().fold(0, |number, &cell| number << 32 | u64::from(cell));
        (cells.len() <= 2).then_some(number).ok_or_else(too_wide)
    }

    /// A property that is a list of rows, whose columns have these numbers of cells.
    fn rows<const N: usize>(&self, name: &str, columns: [usize; N]) -> Outcome<Vec<[u64; N]>> {
        let (cells, length) = (self.cells(name)?, columns.iter().sum::<usize>());
        if length == 0 || !cells.len().is_multiple_of(length) {
            return Err(format!("`{name}` of {} is not made of rows of {length} cells", self.path));
        }
        let row = |mut cells: &[u32]| {
            let mut row = [0; N];
            for (number, width) in row.iter_mut().zip(columns) {
                *number = self.join(name, cells.split_off(..width).unwrap_or_default())?;
            }
            Ok(row)
        };
        cells.chunks(length).map(row).collect()
    }

    /// The cells of an address and of a size, on the bus that this node is.
    fn widths(&self) -> Outcome<[usize; 2]> {
        let width =
            |name, usual| Ok(self.number(name)?.map_or(usual, |cells| cells as u32 as usize));
        width("#address-cells", 2).and_then(|address| Ok([address, width("#size-cells", 1)?]))
    }

    /// The addresses and sizes in `reg`, as this node's own bus has them.
    pub(super) fn reg(&self) -> Outcome<Vec<[u64; 2]>> {
        self.parent.as_ref().map_or(Ok(Vec::new()), |bus| self.rows("reg", bus.widths()?))
    }

    /// The ranges in `reg`, as the CPU sees them.
    pub(super) fn ranges(&self) -> Outcome<Vec<Range<u64>>> {
        let range = |[address, size]: [u64; 2]| {
            let start = self.lineage().skip(1).try_fold(address, |at, bus| bus.upwards(at))?;
            Ok(start..start.saturating_add(size))
        };
        self.reg()?.into_iter().map(range).collect()
    }

    /// The start of range number `index`.
    pub(super) fn address(&self, index: usize) -> Outcome<u64> {
        let start = self.ranges()?.get(index).map(|range| range.start);
        start.ok_or_else(|| format!("{} has too few addresses in `reg`", self.path))
    }

    /// Where `address` on this bus lies on the bus above.
    fn upwards(&self, address: u64) -> Outcome<u64> {
        let Some(parent) = &self.parent else { return Ok(address) };
        let ([inner, size], [outer, _]) = (self.widths()?, parent.widths()?);
        let windows = self.rows("ranges", [inner, outer, size])?;
        if self.has("ranges") && windows.is_empty() {
            return Ok(address);
        }
        let through = |[inner, outer, size]: [u64; 3]| {
            outer.checked_add(address.checked_sub(inner).filter(|&offset| offset < size)?)
        };
        let found = windows.into_iter().find_map(through);
        found.ok_or_else(|| format!("the `ranges` of {} do not lead to {address:#x}", self.path))
    }
}

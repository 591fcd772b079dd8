//! Where each node of a torus of any shape lies on a flat sheet.
//!
//! The two longest dimensions span a plane, and the others pick one of many planes. A plane that is
//! wider than the sheet is cut into strips. Each plane or strip is a panel, and the panels fill rows.

use kernel_rma_hal::{Direction, Rank, Topology};

use super::canvas::Point;

/// The narrowest sheet.
pub(super) const WIDTH: f32 = 880.0;
/// The room for a panel's caption, above it.
const CAPTION: f32 = 20.0;
const GAP: f32 = 14.0;

pub(super) struct Sheet {
    topology: Topology,
    across: usize,
    down: Option<usize>,
    /// The other dimensions that have links.
    outer: Vec<usize>,
    /// From one node to the next.
    pub(super) pitch: f32,
    /// The nodes across a panel, the strips of a plane, and the panels in a row.
    columns: u32,
    strips: u32,
    per_row: u32,
    pub(super) has_captions: bool,
}

impl Sheet {
    pub(super) fn new(topology: Topology, pitch: f32) -> Self {
        let lengths = topology.lengths();
        let mut outer: Vec<_> = (0..lengths.len()).filter(|&d| lengths[d] > 1).collect();
        outer.sort_by_key(|&d| lengths[d]);
        let (across, down) = (outer.pop().unwrap_or(0), outer.pop());
        outer.sort_unstable();
        let width = WIDTH.max((topology.nodes() as f32).sqrt() * pitch * 1.3);
        let strips = lengths[across].div_ceil((width / pitch) as u32);
        let columns = lengths[across].div_ceil(strips);
        let caption_width = 12.0 * lengths.len() as f32 + if strips > 1 { 60.0 } else { 0.0 };
        let has_captions =
            (strips > 1 || !outer.is_empty()) && columns as f32 * pitch >= caption_width;
        let mut sheet = Self {
            topology,
            across,
            down,
            outer,
            pitch,
            columns,
            strips,
            per_row: 1,
            has_captions,
        };
        // Whole runs of the last outer dimensions, or an even part of one, so that columns mean something.
        let room = ((width + GAP) / sheet.step()[0]).max(1.0) as u32;
        for &dimension in sheet.outer.iter().rev().filter(|_| strips == 1) {
            let (length, fits) = (lengths[dimension], room / sheet.per_row);
            sheet.per_row *= length.div_ceil(length.div_ceil(fits));
            if fits < length {
                break;
            }
        }
        sheet
    }

    fn length(&self, dimension: usize) -> u32 {
        self.topology.lengths()[dimension]
    }

    pub(super) fn panel_size(&self) -> Point {
        [self.columns, self.down.map_or(1, |d| self.length(d))].map(|n| n as f32 * self.pitch)
    }

    /// From one panel to the next.
    fn step(&self) -> Point {
        let ([width, height], gap) = (self.panel_size(), GAP.min(self.pitch * 2.0));
        [width + gap, height + gap + if self.has_captions { CAPTION } else { 0.0 }]
    }

    pub(super) fn size(&self) -> Point {
        let planes: u32 = self.outer.iter().map(|&d| self.length(d)).product();
        let (rows, [x, y]) = ((planes * self.strips).div_ceil(self.per_row), self.step());
        [(self.per_row - 1) as f32 * x + self.panel_size()[0], rows as f32 * y]
    }

    /// The corner of a node's panel, and the node's column and row in that.
    fn locate(&self, rank: Rank) -> (Point, [u32; 2]) {
        let at = self.topology.coordinates(rank);
        let plane = self.outer.iter().fold(0, |plane, &d| plane * self.length(d) + at[d]);
        let (panel, [x, y]) = (plane * self.strips + at[self.across] / self.columns, self.step());
        let top = (panel / self.per_row) as f32 * y + if self.has_captions { CAPTION } else { 0.0 };
        let cell = [at[self.across] % self.columns, self.down.map_or(0, |d| at[d])];
        ([(panel % self.per_row) as f32 * x, top], cell)
    }

    pub(super) fn centre(&self, rank: Rank) -> Point {
        let (corner, cell) = self.locate(rank);
        [0, 1].map(|axis| corner[axis] + (cell[axis] as f32 + 0.5) * self.pitch)
    }

    /// Each panel's corner, and the coordinates that it holds.
    pub(super) fn panels(&self) -> impl Iterator<Item = (Point, String)> {
        let firsts = (0..self.topology.nodes()).map(Rank).filter(|&r| self.locate(r).1 == [0, 0]);
        firsts.map(|rank| {
            let at = self.topology.coordinates(rank);
            let parts = (0..self.topology.lengths().len()).map(|d| match d == self.across {
                true if self.strips > 1 => {
                    format!("{}–{}", at[d], (at[d] + self.columns).min(self.length(d)) - 1)
                }
                false if Some(d) != self.down => at[d].to_string(),
                _ => "*".into(),
            });
            (self.locate(rank).0, format!("({})", parts.collect::<Vec<_>>().join(",")))
        })
    }

    /// Where a link points, in degrees against the clock from the right. One that leaves its plane slants.
    pub(super) fn angle(&self, dimension: usize, direction: Direction) -> f32 {
        let slants: &[f32] =
            if self.outer.len() <= 2 { &[45.0, 135.0] } else { &[30.0, 60.0, 120.0, 150.0] };
        let up = match self.outer.iter().position(|&d| d == dimension) {
            Some(index) => slants[index],
            None if dimension == self.across => 0.0,
            None => 270.0,
        };
        if direction == Direction::Up { up } else { up + 180.0 }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_node_of_any_shape_has_a_cell_of_its_own_on_the_sheet() {
        for shape in ["1", "7", "1000", "2x999", "5x1x3", "4x4x4", "7x3x7x2", "3x2x3x2x2x5"] {
            let topology: Topology = shape.parse().unwrap();
            let sheet = Sheet::new(topology, 20.0);
            let centres: Vec<_> = (0..topology.nodes()).map(|r| sheet.centre(Rank(r))).collect();
            let [width, height] = sheet.size();
            assert!(width <= 1200.0, "{shape} is {width} wide");
            for (index, &[x, y]) in centres.iter().enumerate() {
                assert!(
                    x >= 10.0 && x + 10.0 <= width && y >= 10.0 && y + 10.0 <= height,
                    "{shape}"
                );
                let apart = |other: &Point| (x - other[0]).abs().max((y - other[1]).abs()) >= 20.0;
                assert!(centres[..index].iter().all(apart), "{shape}: node {index}");
            }
        }
    }

    #[test]
    fn a_link_within_a_panel_points_at_its_far_end() {
        let topology: Topology = "3x5m".parse().unwrap();
        let (sheet, from) = (Sheet::new(topology, 10.0), Rank(7));
        for (dimension, way) in
            [0, 1].into_iter().flat_map(|d| [(d, Direction::Up), (d, Direction::Down)])
        {
            let ([x, y], angle) = (sheet.centre(from), sheet.angle(dimension, way).to_radians());
            let reached = [x + 10.0 * angle.cos(), y - 10.0 * angle.sin()].map(f32::round);
            assert_eq!(reached, sheet.centre(topology.neighbour(from, dimension, way).unwrap()));
        }
    }
}

//! The torus itself: an arrow for each link, or in a large job a square for each node.

use std::collections::BTreeMap;
use std::fmt::Write;

use kernel_rma_hal::{Direction, Rank, Topology};
use kernel_rma_model::LinkLoad;
use svg::Node;
use svg::node::element::{Circle, Group, Path, Title};

use super::canvas::{FAINT, IDLE, INK, Point, Scale, arrow, colour, rectangle, round, size, text};
use super::sheet::Sheet;

/// The most nodes whose links are drawn one by one.
const DETAILED: u32 = 1024;
/// The most nodes that are large enough for their ranks.
const LABELLED: u32 = 256;
/// The steps of the colour scale in a large job.
const SHADES: f32 = 32.0;

/// A node's coordinates.
pub(super) fn place(topology: &Topology, rank: Rank) -> String {
    let coordinates = topology.coordinates(rank).map(|at| at.to_string());
    format!("({})", coordinates[..topology.lengths().len()].join(","))
}

/// A dimension's letter, and the way along it.
pub(super) fn way(dimension: usize, direction: Direction) -> String {
    let sign = if direction == Direction::Up { '+' } else { '-' };
    format!("{}{sign}", char::from(b'A' + dimension as u8))
}

pub(super) struct Map {
    topology: Topology,
    pub(super) sheet: Sheet,
}

impl Map {
    pub(super) fn new(topology: Topology) -> Self {
        let pitch = match topology.nodes() {
            ..=16 => 100.0,
            17..=64 => 52.0,
            65..=LABELLED => 48.0,
            nodes if nodes <= DETAILED => 26.0,
            nodes => (768.0 / (nodes as f32).sqrt()).round().clamp(3.0, 13.0),
        };
        Self { topology, sheet: Sheet::new(topology, pitch) }
    }

    pub(super) fn has_arrows(&self) -> bool {
        self.topology.nodes() <= DETAILED
    }

    pub(super) fn draw(
        &self,
        links: &[LinkLoad],
        hottest: Option<&LinkLoad>,
        scale: Scale,
    ) -> Group {
        let mut map = Group::new();
        let mut captions = Group::new().set("fill", FAINT);
        for ([x, y], caption) in self.sheet.panels() {
            map.append(rectangle([x, y], self.sheet.panel_size(), "#f6f8fa").set("rx", 4));
            if self.sheet.has_captions {
                captions.append(text([x + 1.0, y - 6.0], caption));
            }
        }
        map.append(captions);
        if self.has_arrows() {
            links.iter().for_each(|link| map.append(self.link(link, scale)));
            return map.add(self.nodes());
        }
        self.squares(links, scale).for_each(|shade| map.append(shade));
        if let Some(link) = hottest {
            let ring = circle(self.sheet.centre(link.from), self.sheet.pitch * 0.7 + 4.0);
            map.append(ring.set("fill", "none").set("stroke", INK));
        }
        map
    }

    fn radius(&self) -> f32 {
        self.sheet.pitch * if self.topology.nodes() <= LABELLED { 0.17 } else { 0.1 }
    }

    fn link(&self, link: &LinkLoad, scale: Scale) -> Path {
        let LinkLoad { from, to, dimension, direction, packets, bytes, .. } = *link;
        let (pitch, angle) = (self.sheet.pitch, self.sheet.angle(dimension, direction));
        let (heat, slants) = (scale.heat(bytes), angle % 90.0 != 0.0);
        let reach = [self.radius(), pitch * if slants { 0.56 } else { 0.49 }];
        let widest = if self.topology.lengths().len() > 4 { 0.06 } else { 0.11 };
        let shape = arrow(self.sheet.centre(from), angle, reach, 0.9 + pitch * widest * heat);
        let way = way(dimension, direction);
        let title = format!("{from} → {to} ({way}): {}, {packets} packets", size(bytes));
        let fill = if bytes == 0 { IDLE.into() } else { colour(heat) };
        shape.set("fill", fill).set("data-bytes", bytes).add(Title::new(title))
    }

    fn nodes(&self) -> Group {
        let mut discs =
            Group::new().set("fill", "white").set("stroke", FAINT).set("stroke-width", 0.7);
        let height = round(self.radius() * if self.topology.nodes() > 100 { 0.95 } else { 1.1 });
        let mut ranks = Group::new().set("text-anchor", "middle").set("font-size", height);
        for rank in (0..self.topology.nodes()).map(Rank) {
            let [x, y] = self.sheet.centre(rank);
            let title = Title::new(format!("node {rank} {}", place(&self.topology, rank)));
            discs.append(circle([x, y], self.radius()).add(title));
            if self.topology.nodes() <= LABELLED {
                ranks.append(text([x, y + height * 0.36], rank.to_string()));
            }
        }
        Group::new().add(discs).add(ranks)
    }

    /// One path for each shade, with the nodes whose busiest link has it.
    fn squares(&self, links: &[LinkLoad], scale: Scale) -> impl Iterator<Item = Path> {
        let (mut shades, pitch) = (BTreeMap::<u8, String>::new(), self.sheet.pitch);
        let side = if pitch > 5.0 { pitch - 1.0 } else { pitch };
        for own in links.chunk_by(|a, b| a.from == b.from) {
            let bytes = own.iter().map(|link| link.bytes).max().unwrap_or(0);
            let [x, y] = self.sheet.centre(own[0].from).map(|middle| middle - pitch / 2.0);
            let shade = shades.entry((scale.heat(bytes) * SHADES).ceil() as u8).or_default();
            write!(shade, "M{x} {y}h{side}v{side}h-{side}z").expect("a string takes any text");
        }
        shades.into_iter().map(|(shade, squares)| {
            let fill = if shade == 0 { IDLE.into() } else { colour(f32::from(shade) / SHADES) };
            Path::new().set("fill", fill).set("shape-rendering", "crispEdges").set("d", squares)
        })
    }

    /// The key to the arrows: one node, with the name of each way up.
    pub(super) fn compass(&self, centre: Point) -> Group {
        let mut compass = Group::new().set("fill", FAINT).set("text-anchor", "middle");
        for dimension in
            (0..self.topology.lengths().len()).filter(|&d| self.topology.lengths()[d] > 1)
        {
            let angle = self.sheet.angle(dimension, Direction::Up);
            if self.has_arrows() || angle % 90.0 == 0.0 {
                let (sin, cos) = angle.to_radians().sin_cos();
                let label = [centre[0] + 40.0 * cos, centre[1] - 38.0 * sin + 4.0];
                compass.append(arrow(centre, angle, [5.0, 28.0], 1.5));
                compass.append(text(label, way(dimension, Direction::Up)));
            }
        }
        compass.add(circle(centre, 5.0).set("fill", "white").set("stroke", FAINT))
    }
}

fn circle([x, y]: Point, radius: f32) -> Circle {
    Circle::new().set("cx", round(x)).set("cy", round(y)).set("r", round(radius))
}

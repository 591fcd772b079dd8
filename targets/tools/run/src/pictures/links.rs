//! The picture of the links: a heading, the map, its key, and a table of the hottest.

use std::cmp::Reverse;
use std::io::{self, Write};

use kernel_rma_hal::Topology;
use kernel_rma_model::LinkLoad;
use svg::node::element::{Group, Title};
use svg::{Document, Node};

use super::Job;
use super::canvas::{FAINT, INK, Point, Scale, colour, rectangle, size, text};
use super::map::{Map, place, way};
use super::sheet::WIDTH;

/// How many links the table and the summary list.
const HOTTEST: usize = 6;
const MARGIN: f32 = 20.0;
const LINE: f32 = 19.0;
/// The characters of a command that fit into the heading.
const HEADING: usize = 60;

struct Loads<'a> {
    topology: Topology,
    all: &'a [LinkLoad],
    hottest: Vec<LinkLoad>,
    mean: f64,
    scale: Scale,
}

pub(super) fn write(job: &Job<'_>, out: &mut dyn Write) -> io::Result<String> {
    let (loads, map) = (Loads::new(job), Map::new(job.report.topology));
    let [map_width, map_height] = map.sheet.size();
    let (top, width) = (MARGIN + 2.8 * LINE, map_width.max(WIDTH));
    let below = top + map_height + 0.8 * LINE;
    let page = [width + 2.0 * MARGIN, below + HOTTEST as f32 * LINE + MARGIN].map(f32::ceil);

    let shortened = job.command.char_indices().nth(HEADING).map(|(at, _)| &job.command[..at]);
    let command = shortened.map_or(job.command.clone(), |start| format!("{start}…"));
    let title = format!("{command} on {}: bytes on each link", loads.topology);
    let facts = format!("{}, {}. {}", job.place(), job.ending(), loads.facts());
    let heading = Group::new()
        .add(Group::new().set("font-size", 17).set("font-weight", 600).add(text([0.0; 2], &title)))
        .add(Group::new().set("fill", FAINT).add(text([0.0, LINE + 1.0], facts)));
    let picture = Document::new()
        .set("viewBox", (0.0, 0.0, page[0], page[1]))
        .set("width", page[0])
        .set("height", page[1])
        .set("font-family", "Helvetica, Arial, 'Liberation Sans', sans-serif")
        .set("font-size", 12)
        .set("fill", INK)
        .add(Title::new(title))
        .add(rectangle([0.0; 2], page, "white"))
        .add(at([MARGIN, MARGIN + 12.0], heading))
        .add(at(
            [MARGIN + ((width - map_width) / 2.0).round(), top.round()],
            map.draw(loads.all, loads.hottest.first(), loads.scale),
        ))
        .add(at([MARGIN, below], loads.table()))
        .add(at([MARGIN + 600.0, below], loads.key(map.has_arrows())))
        .add(map.compass([MARGIN + 828.0, below + 3.2 * LINE]));
    svg::write(&mut *out, &picture)?;
    writeln!(out)?;
    Ok(loads.summary())
}

fn at([x, y]: Point, group: Group) -> Group {
    group.set("transform", format!("translate({x:.0} {y:.0})"))
}

impl<'a> Loads<'a> {
    fn new(job: &Job<'a>) -> Self {
        let all = &job.recording.links[..];
        let mut hottest: Vec<_> = all.iter().copied().filter(|link| link.bytes > 0).collect();
        hottest.sort_by_key(|link| Reverse(link.bytes));
        hottest.truncate(HOTTEST);
        let mean = all.iter().map(|link| link.bytes as f64).sum::<f64>() / all.len().max(1) as f64;
        let scale = Scale::new(hottest.first().map_or(0, |link| link.bytes), mean);
        Self { topology: job.report.topology, all, hottest, mean, scale }
    }

    fn facts(&self) -> String {
        let (used, all) = (self.all.iter().filter(|link| link.bytes > 0).count(), self.all.len());
        format!("{used} of {all} links used, mean load {}", size(self.mean.round() as u64))
    }

    /// A link's ends, place, way, bytes, packets, and load against the mean.
    fn row(&self, link: &LinkLoad) -> [String; 6] {
        [
            format!("{} → {}", link.from, link.to),
            place(&self.topology, link.from),
            way(link.dimension, link.direction),
            size(link.bytes),
            link.packets.to_string(),
            format!("{:.1}", link.bytes as f64 / self.mean),
        ]
    }

    fn summary(&self) -> String {
        let rows = self.hottest.iter().map(|link| {
            let ([.., way, bytes, packets, ratio], LinkLoad { from, to, .. }) =
                (self.row(link), link);
            format!(
                "\n    {from} -> {to} ({way}): {bytes}, {packets} packets, {ratio} times the mean"
            )
        });
        let lead = if self.hottest.is_empty() { "" } else { "; the hottest:" };
        format!("{}{lead}{}", self.facts(), rows.collect::<String>())
    }

    fn table(&self) -> Group {
        const COLUMNS: [f32; 6] = [0.0, 205.0, 250.0, 320.0, 385.0, 445.0];
        let line = |y: f32, cells: [String; 6]| {
            let [link, rest @ ..] =
                std::array::from_fn::<_, 6, _>(|i| text([COLUMNS[i], y], &cells[i]));
            let numbers = rest.into_iter().fold(Group::new().set("text-anchor", "end"), Group::add);
            Group::new().add(link).add(numbers)
        };
        let names =
            ["Hottest links", "leaves", "way", "bytes", "packets", "× mean"].map(String::from);
        let mut table = Group::new().add(line(0.0, names).set("font-weight", 600));
        for (link, y) in self.hottest.iter().zip((1..).map(|row| row as f32 * LINE)) {
            let length = 100.0 * link.bytes as f32 / self.hottest[0].bytes as f32;
            table.append(line(y, self.row(link)));
            table.append(rectangle(
                [458.0, y - 9.0],
                [length, 9.0],
                &colour(self.scale.heat(link.bytes)),
            ));
        }
        table
    }

    fn key(&self, has_arrows: bool) -> Group {
        const STEPS: u8 = 32;
        const STEP: f32 = 5.0;
        let mut scale = Group::new()
            .add(Group::new().set("font-weight", 600).add(text([0.0; 2], "Load, with headers")));
        for step in 0..STEPS {
            let fill = colour((f32::from(step) + 0.5) / f32::from(STEPS));
            let bar = rectangle([f32::from(step) * STEP, 10.0], [STEP, 10.0], &fill);
            scale.append(bar.set("shape-rendering", "crispEdges"));
        }
        let mut notes = Group::new().set("fill", FAINT);
        for (half, anchor) in [(0, "start"), (1, "middle"), (2, "end")] {
            let x = f32::from(STEPS) * STEP * half as f32 / 2.0;
            let label = text([x, 35.0], size(self.scale.bytes(half as f32 / 2.0)));
            notes.append(Group::new().set("text-anchor", anchor).add(label));
        }
        let lines = match has_arrows {
            true => ["An arrow is a link that leaves", "its node. Grey ones are idle."],
            false => ["A square is a node's busiest", "link. The hottest has a ring."],
        };
        lines
            .into_iter()
            .zip([3.5, 4.3])
            .for_each(|(line, row)| notes.append(text([0.0, row * LINE], line)));
        scale.add(notes)
    }
}

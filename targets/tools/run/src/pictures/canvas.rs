//! The few shapes and colours that the picture of the links is made of.

use svg::Node;
use svg::node::element::{Element, Path, Rectangle, Text};

/// Pixels to the right and down.
pub(super) type Point = [f32; 2];

pub(super) const INK: &str = "#1f2328";
pub(super) const FAINT: &str = "#656d76";
/// The colour of a link that has carried nothing.
pub(super) const IDLE: &str = "#d5dae0";

/// A tenth of a pixel is exact enough, and keeps the file short.
pub(super) fn round(pixels: f32) -> f32 {
    (pixels * 10.0).round() / 10.0
}

/// Turns a load into a heat from 0 to 1. It is a power law that brings the mean near the middle, so
/// that light loads stay apart beside a hot spot, and an even load does not look like one.
#[derive(Clone, Copy)]
pub(super) struct Scale {
    most: f32,
    power: f32,
}

impl Scale {
    pub(super) fn new(most: u64, mean: f64) -> Self {
        let most = most.max(1) as f32;
        Self { most, power: 1.0 / (most / mean as f32).log2().clamp(0.7, 2.5) }
    }

    pub(super) fn heat(self, bytes: u64) -> f32 {
        (bytes as f32 / self.most).powf(self.power)
    }

    /// The load that has this heat.
    pub(super) fn bytes(self, heat: f32) -> u64 {
        (self.most * heat.powf(1.0 / self.power)).round() as u64
    }
}

pub(super) fn colour(heat: f32) -> String {
    // The ramp's first part is too pale to see on white.
    let colour = colorous::YELLOW_ORANGE_RED.eval_continuous((0.2 + 0.8 * heat).into());
    format!("#{colour:x}")
}

pub(super) fn text([x, y]: Point, content: impl Into<String>) -> Element {
    let mut text = Element::from(Text::new(content));
    text.assign("x", round(x));
    text.assign("y", round(y));
    text
}

pub(super) fn rectangle([x, y]: Point, [width, height]: Point, fill: &str) -> Rectangle {
    let place = Rectangle::new().set("x", round(x)).set("y", round(y));
    place.set("width", round(width)).set("height", round(height)).set("fill", fill)
}

/// An arrow that points away from `centre` at `angle`, and covers `reach` from there.
pub(super) fn arrow(centre: Point, angle: f32, reach: [f32; 2], width: f32) -> Path {
    let ([tail, tip], (sin, cos)) = (reach, angle.to_radians().sin_cos());
    let (shaft, barb) = (width / 2.0, width * 0.6 + (tip - tail) * 0.1);
    let neck = tip - (1.5 * barb).min((tip - tail) * 0.6);
    let side = [(tail, shaft), (neck, shaft), (neck, barb)];
    let outline =
        side.into_iter().chain([(tip, 0.0)]).chain(side.map(|(a, b)| (a, -b)).into_iter().rev());
    let corners = outline.map(|(along, across)| {
        let (x, y) = (along * cos + across * sin, across * cos - along * sin);
        format!("{} {}", round(centre[0] + x), round(centre[1] + y))
    });
    Path::new().set("d", format!("M{}z", corners.collect::<Vec<_>>().join(" ")))
}

/// A number of bytes, to three digits.
pub(super) fn size(bytes: u64) -> String {
    let power = (bytes.max(1).ilog2() / 10).min(4);
    let value = bytes as f64 / (1u64 << (10 * power)) as f64;
    let decimals =
        if power == 0 { 0 } else { usize::from(value < 100.0) + usize::from(value < 10.0) };
    format!("{value:.decimals$} {}", ["B", "KiB", "MiB", "GiB", "TiB"][power as usize])
}

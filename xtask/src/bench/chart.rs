//! Draws speeds as bars on a logarithmic axis, which start at the faster peer's speed.

use anyhow::Result;
use plotters::prelude::*;
use plotters::style::text_anchor::{HPos, Pos, VPos};

pub(super) const FASTER: RGBColor = RGBColor(0, 114, 178);
pub(super) const SLOWER: RGBColor = RGBColor(213, 94, 0);
const WIDTH: u32 = 520;
const ROW_HEIGHT: u32 = 20;
/// What a panel's title and axis take of its height.
const FRAME: u32 = 100;

/// A title, and the name and speed of each row.
pub(super) type Panel<'a> = (String, Vec<(&'a str, f64)>);

/// An SVG picture of the panels, side by side and on one scale.
pub(super) fn draw(panels: &[Panel<'_>], axis: &str) -> Result<String> {
    let doublings = || panels.iter().flat_map(|panel| &panel.1).map(|row| row.1.log2());
    let (least, most) = (doublings().fold(0.0, f64::min), doublings().fold(1.0, f64::max));
    // The right has room for the longest bar's figure.
    let range = least.floor()..most + (most - least.floor()) / 6.0;
    let height = panels.iter().map(|panel| panel.1.len()).max().unwrap_or(0);

    let mut svg = String::new();
    {
        let size = (WIDTH * panels.len() as u32, FRAME + ROW_HEIGHT * height as u32);
        let picture = SVGBackend::with_string(&mut svg, size).into_drawing_area();
        picture.fill(&WHITE)?;
        let font = |side| TextStyle::from(("sans-serif", 15)).pos(Pos::new(side, VPos::Center));
        for ((title, rows), area) in panels.iter().zip(picture.split_evenly((1, panels.len()))) {
            let mut builder = ChartBuilder::on(&area);
            builder.caption(title, ("sans-serif", 19)).margin(12).margin_left(140);
            let mut chart = builder
                .x_label_area_size(44)
                .build_cartesian_2d(range.clone(), 0.0..height as f64)?;
            let mut mesh = chart.configure_mesh();
            mesh.disable_y_mesh().max_light_lines(0).x_labels(8).x_label_formatter(&multiple);
            mesh.label_style(("sans-serif", 15)).x_desc(axis).draw()?;
            for (index, &(name, speed)) in rows.iter().enumerate() {
                let (x, y) = (speed.log2(), (height - index) as f64 - 0.5);
                let colour = if speed >= 1.0 { FASTER } else { SLOWER };
                let text = |x, gap, text, side| {
                    EmptyElement::at((x, y)) + Text::new(text, (gap, 0), font(side))
                };
                let plot = chart.plotting_area();
                plot.draw(&Rectangle::new([(0.0, y - 0.35), (x, y + 0.35)], colour.filled()))?;
                plot.draw(&text(range.start, -6, name.to_owned(), HPos::Right))?;
                plot.draw(&text(x.max(0.0), 4, format!("{speed:.2}"), HPos::Left))?;
            }
        }
        picture.present()?;
    }
    Ok(svg)
}

/// The label of a mark on the axis, which has one only at whole doublings.
pub(super) fn multiple(doublings: &f64) -> String {
    let (fraction, factor) = (if *doublings < 0.0 { "1/" } else { "" }, doublings.abs().exp2());
    if doublings.fract() == 0.0 { format!("{fraction}{factor}x") } else { String::new() }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_row_has_a_bar_and_its_name_stays_text() {
        let svg =
            draw(&[("title".into(), vec![("<a>", 4.0), ("b", 0.5), ("c", 2.0)])], "x").unwrap();
        assert_eq!((svg.matches("#0072B2").count(), svg.matches("#D55E00").count()), (2, 1));
        assert!(svg.contains("&lt;a&gt;") && svg.contains("4.00") && svg.contains("1/2x"));
    }
}

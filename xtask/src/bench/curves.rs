//! Draws a sweep as speed against size: a panel for each family, and a line for each case.

use std::collections::BTreeMap;

use anyhow::Result;
use plotters::prelude::*;

use super::chart::{FASTER, SLOWER, multiple};
use super::report::Family;

const COLUMNS: usize = 4;
const PANEL: (u32, u32) = (340, 260);
const TITLE_HEIGHT: u32 = 40;

/// An SVG picture. Both axes are logarithmic, and all panels have one scale.
pub(super) fn draw(families: &BTreeMap<&str, Family<'_>>, title: &str) -> Result<String> {
    let place = |&(bytes, speed): &(u64, f64)| ((bytes.max(1) as f64).log2(), speed.log2());
    let points = || families.values().flat_map(|family| family.0.values().flatten()).map(place);
    let sizes = -1.0..points().map(|point| point.0).fold(1.0, f64::max) + 1.0;
    let speeds = || points().map(|point| point.1);
    let speeds = speeds().fold(-1.0, f64::min).floor()..speeds().fold(1.0, f64::max).ceil();
    let rows = families.len().div_ceil(COLUMNS);

    let mut svg = String::new();
    {
        let size = (PANEL.0 * COLUMNS as u32, PANEL.1 * rows as u32 + TITLE_HEIGHT);
        let picture = SVGBackend::with_string(&mut svg, size).into_drawing_area();
        picture.fill(&WHITE)?;
        let areas = picture.titled(title, ("sans-serif", 22))?.split_evenly((rows, COLUMNS));
        for ((name, family), area) in families.iter().zip(areas) {
            let mut builder = ChartBuilder::on(&area);
            builder
                .caption(format!("{name}: {:.2}x", family.mean()), ("sans-serif", 19))
                .margin(10);
            builder.x_label_area_size(24).y_label_area_size(44);
            let mut chart = builder.build_cartesian_2d(sizes.clone(), speeds.clone())?;
            let mut mesh = chart.configure_mesh();
            mesh.max_light_lines(0)
                .x_labels(6)
                .x_label_formatter(&bytes)
                .y_label_formatter(&multiple);
            mesh.label_style(("sans-serif", 14)).draw()?;
            chart.draw_series([PathElement::new([(sizes.start, 0.0), (sizes.end, 0.0)], BLACK)])?;
            for curve in family.0.values() {
                let mut curve: Vec<_> = curve.iter().map(place).collect();
                curve.sort_by(|a, b| a.0.total_cmp(&b.0));
                chart.draw_series([PathElement::new(curve.clone(), BLACK.mix(0.25))])?;
                chart.draw_series(curve.into_iter().map(|point| {
                    Circle::new(point, 3, if point.1 < 0.0 { SLOWER } else { FASTER }.filled())
                }))?;
            }
        }
        picture.present()?;
    }
    Ok(svg)
}

/// The label of the size that is 2 to this power.
fn bytes(power: &f64) -> String {
    let unit = (power / 10.0).floor().clamp(0.0, 2.0);
    format!("{:.0} {}", (power - 10.0 * unit).exp2(), ["B", "KiB", "MiB"][unit as usize])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_row_is_a_dot_in_the_colour_of_its_side() {
        let family = Family([("case", vec![(1, 4.0), (1 << 20, 0.5), (300, 2.0)])].into());
        let svg = draw(&[("<put>", family)].into(), "title").unwrap();
        assert_eq!((svg.matches("#0072B2").count(), svg.matches("#D55E00").count()), (2, 1));
        assert!(svg.contains("&lt;put&gt;: 1.59x") && svg.contains("1 MiB"));
    }
}

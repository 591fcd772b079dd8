//! Put, get and accumulate: beside plain loops, at ten times the size, and on the model's network.

use std::process::Command;

use anyhow::{Context, Result, ensure};

use super::comparison::{Comparison, Contender, Unit};
use super::{Arguments, Program};
use crate::target::HOST;

/// Rows of the `one_sided` program that have the same kind of reference.
struct Table {
    about: &'static str,
    reference: &'static str,
    options: &'static [&'static str],
    /// A name, a unit, and the most time that the row may take as a multiple of its reference's.
    rows: &'static [(&'static str, Unit, f64)],
}

const MIB: Unit = Unit::GibPerSecond(1 << 20);
const TILE: Unit = Unit::GibPerSecond(128 * 128 * 8);
const TABLES: [Table; 2] = [
    Table {
        about: "1 MiB, or a 128x128 tile, of doubles in a peer's mapped memory, beside memcpy or a \
                loop in one process.",
        reference: "plain",
        options: &["--nodes=2", "--pin"],
        rows: &[
            ("put", MIB, 1.15),
            ("get", MIB, 1.15),
            ("accumulate", MIB, 1.15),
            ("put_tile", TILE, 1.5),
            ("get_tile", TILE, 1.5),
            ("accumulate_tile", TILE, 1.5),
        ],
    },
    Table {
        about: "100,000 blocks, 10,000 handles or 10 MiB in packets, beside a tenth of that ten \
                times; for each block, handle or KiB.",
        reference: "in tenths",
        options: &["--nodes=2", "--pin", "--no-direct"],
        rows: &[
            ("tenfold_blocks", Unit::Nanoseconds, 1.25),
            ("tenfold_handles", Unit::Nanoseconds, 1.25),
            ("tenfold_bytes", Unit::Nanoseconds, 1.25),
        ],
    },
];

const FILL: &str = "packet_fill";
const LEAST_FILL: f64 = 80.0;

pub(super) fn rows() -> Vec<&'static str> {
    TABLES.iter().flat_map(|table| table.rows).map(|row| row.0).chain([FILL]).collect()
}

pub(super) fn run(arguments: &Arguments, chosen: &[&str]) -> Result<bool> {
    let mut met = true;
    for table in &TABLES {
        met &= table.run(arguments, chosen)?;
    }
    Ok(met & (!chosen.contains(&FILL) || packet_fill()?))
}

impl Table {
    fn run(&self, arguments: &Arguments, chosen: &[&str]) -> Result<bool> {
        let rows: Vec<_> = self.rows.iter().filter(|row| chosen.contains(&row.0)).collect();
        if rows.is_empty() {
            return Ok(true);
        }
        let program = &Program::build("one_sided", &HOST)?;
        println!("\n{}\nMedians of {} runs in turn.\n", self.about, arguments.runs);
        println!("{}", Comparison::heading(16, &[self.reference]));
        let mut met = true;
        for &(name, unit, most) in rows {
            let contenders = ["runtime", "reference"].map(|side| -> Contender<'_> {
                Box::new(move || {
                    let times = program.run(self.options, &[name, side], "ns")?;
                    Ok(times.first().context("the benchmark printed no time")?.parse()?)
                })
            });
            let comparison = Comparison::measure(arguments.runs, &contenders).context(name)?;
            println!("{}", comparison.line(name, unit, Some(most.recip())));
            met &= comparison.meets(Some(most.recip()));
        }
        Ok(met)
    }
}

fn packet_fill() -> Result<bool> {
    let output = Command::new(Program::build(FILL, &HOST)?.path).output()?;
    ensure!(output.status.success(), "{FILL} failed: {}", String::from_utf8_lossy(&output.stderr));
    let percent: f64 = String::from_utf8(output.stdout)?.trim().parse()?;
    let verdict = if percent >= LEAST_FILL { "met" } else { "MISSED" };
    println!(
        "\nIn the model, the data of a strided put with rows of 8 B, as a share of its packets."
    );
    println!("\n{FILL:16}{percent:6.1}% of their payload; goal {LEAST_FILL}% {verdict}");
    Ok(percent >= LEAST_FILL)
}

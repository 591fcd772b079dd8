//! Sizes and times as people write them.

use std::time::Duration;

use anyhow::{Context, Result, bail};

fn split(text: &str) -> (&str, String) {
    let (number, unit) = text.split_at(text.find(char::is_alphabetic).unwrap_or(text.len()));
    (number.trim(), unit.trim().to_lowercase())
}

/// Reads a number of bytes such as `512K`, `64M` or `2GiB`. A bare number is in MiB.
pub fn parse_size(text: &str) -> Result<u64> {
    let (number, unit) = split(text);
    let number: u64 = number.parse().ok().context("expected a size such as 64M or 2G")?;
    let shift = match unit.as_str() {
        "k" | "kb" | "kib" => 10,
        "" | "m" | "mb" | "mib" => 20,
        "g" | "gb" | "gib" => 30,
        _ => bail!("the unit of a size is K, M or G"),
    };
    number
        .checked_mul(1 << shift)
        .filter(|&bytes| bytes <= 1 << 46)
        .context("the size is too large")
}

/// Reads a time such as `500ms`, `1.5s`, `10m` or `2h`. A bare number is in seconds.
pub fn parse_duration(text: &str) -> Result<Duration> {
    let (number, unit) = split(text);
    let number: f64 = number.parse().ok().context("expected a time such as 30 or 500ms")?;
    let seconds = match unit.as_str() {
        "ms" => 0.001,
        "" | "s" => 1.0,
        "m" | "min" => 60.0,
        "h" => 3600.0,
        _ => bail!("the unit of a time is ms, s, m or h"),
    };
    anyhow::ensure!(number > 0.0, "the time must be more than zero");
    Duration::try_from_secs_f64(number * seconds).ok().context("the time is too long")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sizes_are_binary_and_default_to_mebibytes() {
        for (text, bytes) in [("64", 64 << 20), ("512k", 512 << 10), ("2 GiB", 2 << 30)] {
            assert_eq!(parse_size(text).unwrap(), bytes);
        }
        for text in ["", "M", "-1", "1.5G", "4X", "99999999999999G"] {
            assert!(parse_size(text).is_err(), "{text}");
        }
    }

    #[test]
    fn times_default_to_seconds() {
        for (text, milliseconds) in [("3", 3000), ("1.5s", 1500), ("250ms", 250), ("2m", 120_000)] {
            assert_eq!(parse_duration(text).unwrap(), Duration::from_millis(milliseconds));
        }
        for text in ["", "0", "-1", "inf", "nan", "1e9", "3d"] {
            assert!(parse_duration(text).is_err(), "{text}");
        }
    }
}

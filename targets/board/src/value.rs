//! The values of a TOML file, each of which knows its key and its line.

use std::fmt::Display;
use std::ops::RangeInclusive;

use toml::Spanned;
use toml::de::{DeTable, DeValue};

use crate::Error;

/// A kind of quantity: an example, and the units with what they are worth.
pub(crate) struct Measure(&'static str, &'static [(&'static str, u64)]);

pub(crate) const BYTES: Measure = Measure(
    "a size such as \"8 MiB\", in B, KiB, MiB or GiB",
    &[
        ("b", 1),
        ("k", 1 << 10),
        ("kb", 1 << 10),
        ("kib", 1 << 10),
        ("m", 1 << 20),
        ("mb", 1 << 20),
        ("mib", 1 << 20),
        ("g", 1 << 30),
        ("gb", 1 << 30),
        ("gib", 1 << 30),
    ],
);
pub(crate) const HERTZ: Measure = Measure(
    "a frequency such as \"10 MHz\", in Hz, kHz, MHz or GHz",
    &[("hz", 1), ("khz", 1000), ("mhz", 1_000_000), ("ghz", 1_000_000_000)],
);
pub(crate) const MILLISECONDS: Measure =
    Measure("a time such as \"30 s\", in ms, s or min", &[("ms", 1), ("s", 1000), ("min", 60_000)]);

#[derive(Clone)]
pub(crate) struct Value<'a> {
    text: &'a str,
    /// With the tables that it is in, such as `ram.start`. The file itself has none.
    key: String,
    value: &'a Spanned<DeValue<'a>>,
}

/// The whole file as one table.
pub(crate) fn document(text: &str) -> Result<Spanned<DeValue<'_>>, Error> {
    let table = DeTable::parse(text).map_err(|error| {
        let start = error.span().map_or(0, |span| span.start);
        let number = text.bytes().take(start).filter(|&byte| byte == b'\n').count();
        let line: String =
            text.lines().nth(number).unwrap_or_default().trim().chars().take(80).collect();
        Error::at(text, start, format!("`{line}` is not TOML: {}", error.message()))
    })?;
    Ok(Spanned::new(table.span(), DeValue::Table(table.into_inner())))
}

impl<'a> Value<'a> {
    pub(crate) fn root(text: &'a str, value: &'a Spanned<DeValue<'a>>) -> Self {
        Self { text, key: String::new(), value }
    }

    pub(crate) fn error(&self, cause: impl Display) -> Error {
        Error::at(self.text, self.value.span().start, format!("`{}`: {cause}", self.key))
    }

    pub(crate) fn ensure(&self, holds: bool, rule: impl Display) -> Result<(), Error> {
        if holds { Ok(()) } else { Err(self.error(rule)) }
    }

    pub(crate) fn expected(&self, what: &str) -> Error {
        let written = self.text.get(self.value.span()).unwrap_or_default();
        let start: String = written.lines().flat_map(str::chars).take(40).collect();
        self.error(format!("expected {what}, and found `{start}`"))
    }

    fn path(&self, key: &str) -> String {
        if self.key.is_empty() { key.into() } else { format!("{}.{key}", self.key) }
    }

    pub(crate) fn is_table(&self) -> bool {
        self.value.get_ref().is_table()
    }

    /// Checks that this is a table with no keys but `known`.
    pub(crate) fn table(self, known: &[&str]) -> Result<Self, Error> {
        let table = self.value.get_ref().as_table().ok_or_else(|| self.expected("a table"))?;
        let unknown = table.keys().filter(|key| !known.contains(&key.get_ref().as_ref()));
        let Some(key) = unknown.min_by_key(|key| key.span().start) else { return Ok(self) };
        let place = if self.key.is_empty() { "at the top" } else { &format!("of `{}`", self.key) };
        let (name, known) = (self.path(key.get_ref()), known.join(", "));
        let cause = format!("there is no key `{name}`: the keys {place} are {known}");
        Err(Error::at(self.text, key.span().start, cause))
    }

    pub(crate) fn optional(&self, key: &str) -> Option<Self> {
        Some(Self { text: self.text, key: self.path(key), value: self.value.get_ref().get(key)? })
    }

    /// What lies at `path`, such as `unit.interrupt`.
    pub(crate) fn at(&self, path: &str) -> Option<Self> {
        path.split('.').try_fold(self.clone(), |table, key| table.optional(key))
    }

    /// Which of the `known` words is the `kind` of this table.
    pub(crate) fn kind(&self, known: &[&'static str]) -> Result<&'static str, Error> {
        self.is_table().then_some(()).ok_or_else(|| self.expected("a table"))?;
        self.required("kind")?.one_of(known, |name| name)
    }

    /// The one of `known` that this string names, in any case.
    pub(crate) fn one_of<T: Copy>(
        &self,
        known: &[T],
        name: fn(T) -> &'static str,
    ) -> Result<T, Error> {
        let what: Vec<_> = known.iter().map(|&it| format!("\"{}\"", name(it))).collect();
        let what = what.join(" or ");
        let word = self.string(&what)?.trim();
        let found = known.iter().copied().find(|&it| name(it).eq_ignore_ascii_case(word));
        found.ok_or_else(|| self.expected(&what))
    }

    pub(crate) fn required(&self, key: &str) -> Result<Self, Error> {
        self.optional(key).ok_or_else(|| match self.key.as_str() {
            "" => Error::new(None, format!("`{key}` is missing")),
            _ => self.error(format!("`{key}` is missing")),
        })
    }

    pub(crate) fn string(&self, what: &str) -> Result<&'a str, Error> {
        self.value.get_ref().as_str().ok_or_else(|| self.expected(what))
    }

    pub(crate) fn number<T: TryFrom<u64>>(&self, what: &str) -> Result<T, Error> {
        let integer = self.value.get_ref().as_integer();
        let number = integer.and_then(|n| u64::from_str_radix(n.as_str(), n.radix()).ok());
        number.and_then(|number| number.try_into().ok()).ok_or_else(|| self.expected(what))
    }

    pub(crate) fn within(&self, range: RangeInclusive<u32>, what: &str) -> Result<u32, Error> {
        let what = format!("{what}, from {} to {}", range.start(), range.end());
        Some(self.number(&what)?).filter(|n| range.contains(n)).ok_or_else(|| self.expected(&what))
    }

    /// An aligned address below the `limit` of the architecture with this `name`.
    pub(crate) fn address(&self, alignment: u64, limit: u64, name: &str) -> Result<u64, Error> {
        let address: u64 = self.number("an address such as 0x8000_0000, without quotes")?;
        let rule = format!("{address:#x} is not a multiple of {alignment:#x}");
        self.ensure(address.is_multiple_of(alignment), rule)?;
        let rule = format!("{address:#x} is not below {limit:#x}, the limit of {name}");
        self.ensure(address < limit, rule).map(|()| address)
    }

    pub(crate) fn boolean(&self) -> Result<bool, Error> {
        self.value.get_ref().as_bool().ok_or_else(|| self.expected("true or false, without quotes"))
    }

    pub(crate) fn list(&self, what: &str) -> Result<Vec<Self>, Error> {
        let items = self.value.get_ref().as_array().ok_or_else(|| self.expected(what))?;
        Ok(items.iter().map(|value| Self { value, ..self.clone() }).collect())
    }

    /// A decimal number with a unit, in the measure's smallest unit.
    pub(crate) fn quantity(&self, &Measure(what, units): &Measure) -> Result<u64, Error> {
        let text = self.string(what)?.to_lowercase();
        let (number, unit) = text.split_at(text.find(char::is_alphabetic).unwrap_or(text.len()));
        let unit = units.iter().find(|known| known.0 == unit.trim());
        let number = number.trim().parse::<f64>().ok().filter(|number| *number >= 0.0);
        let amount = number.zip(unit).map(|(number, unit)| (number * unit.1 as f64).round() as u64);
        amount.ok_or_else(|| self.expected(what))
    }

    /// As [`quantity`](Self::quantity), or a whole number of the smallest unit.
    pub(crate) fn amount(&self, measure: &Measure) -> Result<u64, Error> {
        self.number(measure.0).or_else(|_| self.quantity(measure))
    }
}

//! Reading a fault plan.

use std::ops::RangeInclusive;
use std::str::FromStr;
use std::time::Duration;

use kernel_rma_hal::Rank;
use kernel_rma_hal::torus::format::Geometry;

use super::{Clock, Defect, FaultKind, FaultPlan, Lag, PlanError, Quirk, TimedFault, UNITS};

const VERSION: u32 = 1;
const LONGEST_SECONDS: f64 = 3600.0;
/// Above this, a packet would be sent again so often that the link is as good as down.
const MOST_CORRUPT: f64 = 90.0;
const OTHER_FAULTS: [&str; 6] = ["ring-slots", "corrupt", "stall", "cut", "partition", "kill"];

pub(super) type Result<T> = std::result::Result<T, String>;

impl FaultPlan {
    /// Reads a plan file, which starts with `version 1`.
    pub fn from_file(text: &str) -> std::result::Result<Self, PlanError> {
        let mut statements = statements(text).map(|(line, text)| (Some(line), text));
        let (line, first) = statements.next().unwrap_or((None, ""));
        interpret(line, first, Words::version)?;
        Self::default().with(statements)
    }

    /// Adds faults that are written as in a file, with no version. An error changes nothing.
    pub fn add(&mut self, faults: &str) -> std::result::Result<(), PlanError> {
        *self = self.clone().with(statements(faults).map(|(_, text)| (None, text)))?;
        Ok(())
    }

    fn with<'a>(
        mut self,
        statements: impl Iterator<Item = (Option<usize>, &'a str)>,
    ) -> std::result::Result<Self, PlanError> {
        for (line, text) in statements {
            interpret(line, text, |words| self.read(words))?;
        }
        Ok(self)
    }

    fn read(&mut self, words: &mut Words) -> Result<()> {
        let name = words.name();
        if let Some(&(quirk, _)) = Quirk::ALL.iter().find(|known| known.1 == name) {
            self.set(quirk);
        } else if let Some(&(lag, _)) = Lag::ALL.iter().find(|known| known.1 == name) {
            self.lags[lag as usize] = words.time()?;
        } else if name == "ring-slots" {
            let slots = words.number("a number of slots")?;
            ensure(Geometry::allows(slots), "a ring has a power of two of slots, from 2 to 32768")?;
            self.ring_slots = Some(slots);
        } else if name == "corrupt" {
            self.corrupt = words.number("a share, such as 0.5%")?;
            words.expect("%")?;
            ensure(
                self.corrupt <= MOST_CORRUPT,
                "at most 90% can be corrupt: cut the link instead",
            )?;
        } else if let Some(defect) = Defect::read(&name, words)? {
            self.defects.push(defect);
        } else {
            let kind = words.kind(&name)?;
            let (clock, moment) = words.moment()?;
            self.timed_faults.push(TimedFault { kind, clock, moment });
        }
        Ok(())
    }
}

/// As [`FaultPlan::add`].
impl FromStr for FaultPlan {
    type Err = PlanError;

    fn from_str(faults: &str) -> std::result::Result<Self, PlanError> {
        let mut plan = Self::default();
        plan.add(faults).map(|()| plan)
    }
}

/// Each statement, with the number of its line.
fn statements(text: &str) -> impl Iterator<Item = (usize, &str)> {
    let lines = text.trim_start_matches('\u{feff}').lines().flat_map(|line| line.split('\r'));
    (1..).zip(lines).flat_map(|(number, line)| {
        let line = line.split_once('#').map_or(line, |(before, _)| before);
        line.split(';')
            .map(str::trim)
            .filter(|text| !text.is_empty())
            .map(move |text| (number, text))
    })
}

/// Has `read` take all of a statement.
fn interpret(
    line: Option<usize>,
    text: &str,
    read: impl FnOnce(&mut Words) -> Result<()>,
) -> std::result::Result<(), PlanError> {
    let mut words = Words(text.to_lowercase().replace(['µ', 'μ'], "u"));
    read(&mut words).and_then(|()| words.end()).map_err(|cause| {
        let line = line.map(|line| format!("line {line}: ")).unwrap_or_default();
        let text = (!text.is_empty()).then(|| format!("`{}`: ", text.escape_debug()));
        PlanError(format!("{line}{}{cause}", text.unwrap_or_default()))
    })
}

pub(super) fn ensure(holds: bool, rule: &str) -> Result<()> {
    if holds { Ok(()) } else { Err(rule.into()) }
}

/// What is left of a statement, in lower case.
pub(super) struct Words(String);

impl Words {
    fn rest(&self) -> &str {
        self.0.trim_start()
    }

    fn take(&mut self, len: usize) -> String {
        let start = self.0.len() - self.rest().len();
        self.0.drain(..start + len).skip_while(|c| c.is_whitespace()).collect()
    }

    fn take_while(&mut self, fits: impl Fn(char) -> bool) -> String {
        self.take(self.rest().find(|c| !fits(c)).unwrap_or(self.rest().len()))
    }

    pub(super) fn accept(&mut self, word: &str) -> bool {
        let found = self.rest().starts_with(word);
        self.take(if found { word.len() } else { 0 });
        found
    }

    pub(super) fn missing(&self, what: &str) -> String {
        match self.rest() {
            "" => format!("expected {what}"),
            rest => format!("expected {what}, and found `{}`", rest.escape_debug()),
        }
    }

    pub(super) fn expect(&mut self, word: &str) -> Result<()> {
        if self.accept(word) { Ok(()) } else { Err(self.missing(&format!("`{word}`"))) }
    }

    fn end(&self) -> Result<()> {
        ensure(self.rest().is_empty(), &self.missing("the end of the fault"))
    }

    fn name(&mut self) -> String {
        self.take_while(|c| c.is_alphabetic() || c == '-')
    }

    pub(super) fn number<T: FromStr>(&mut self, what: &str) -> Result<T> {
        let before_range = self.rest().split("..").next().unwrap_or_default();
        let len = before_range.find(|c: char| !c.is_ascii_digit() && c != '.');
        let digits = &before_range[..len.unwrap_or(before_range.len())];
        let number = digits.parse().map_err(|_| self.missing(what))?;
        self.take(digits.len());
        Ok(number)
    }

    fn version(&mut self) -> Result<()> {
        ensure(self.name() == "version", "a fault plan starts with the line `version 1`")?;
        let known = self.number::<u32>("the number of a version")? == VERSION;
        ensure(known, "this release reads only plans of version 1")
    }

    /// In nanoseconds. Only zero needs no unit.
    fn time(&mut self) -> Result<u64> {
        let number: f64 = self.number("a time, such as 20us or 1.5ms")?;
        let unit = UNITS.into_iter().find(|(unit, _)| self.accept(unit)).map(|(_, size)| size);
        let size = unit.or((number == 0.0).then_some(1));
        let nanoseconds = number * size.ok_or_else(|| self.missing("ns, us, ms or s"))? as f64;
        ensure(nanoseconds <= LONGEST_SECONDS * 1e9, "a time is at most 3600s")?;
        ensure(number == 0.0 || nanoseconds >= 1.0, "a time is zero, or at least 1ns")?;
        Ok(nanoseconds.round() as u64)
    }

    pub(super) fn rank(&mut self) -> Result<u32> {
        self.number("a node's rank")
    }

    fn node(&mut self) -> Result<Option<Rank>> {
        if self.accept("any") {
            return Ok(None);
        }
        self.number("a node's rank, or `any`").map(|rank| Some(Rank(rank)))
    }

    fn range<T: Copy + Ord>(
        &mut self,
        to: &str,
        read: impl Fn(&mut Self) -> Result<T>,
    ) -> Result<RangeInclusive<T>> {
        let first = read(self)?;
        let last = if self.accept(to) { read(self)? } else { first };
        ensure(first <= last, "the range ends before it starts").map(|()| first..=last)
    }

    fn kind(&mut self, name: &str) -> Result<FaultKind> {
        Ok(match name {
            "stall" => {
                let node = self.node()?;
                self.expect("for")?;
                FaultKind::Stall(node, Duration::from_nanos(self.time()?))
            }
            "cut" => FaultKind::Cut(match self.node()? {
                Some(first) => Some((first, Rank(self.rank()?))),
                None => None,
            }),
            "partition" => {
                let mut runs = vec![self.range("-", Self::rank)?];
                while self.accept(",") {
                    runs.push(self.range("-", Self::rank)?);
                }
                FaultKind::Partition(runs)
            }
            "kill" => FaultKind::Kill(self.node()?),
            "version" => return Err("only a file has a version, on its first line".into()),
            _ => {
                let (lags, quirks) = (Lag::ALL.map(|lag| lag.1), Quirk::ALL.map(|quirk| quirk.1));
                let defects: Vec<_> = Defect::names().collect();
                let known = [&lags[..], &OTHER_FAULTS, &quirks, &defects].concat().join(", ");
                return Err(format!("there is no such fault; the faults are {known}"));
            }
        })
    }

    fn moment(&mut self) -> Result<(Clock, RangeInclusive<u64>)> {
        if self.accept("after") {
            let packets = self.range("..", |words| words.number("a number of packets"))?;
            self.expect("packet")?;
            self.accept("s");
            Ok((Clock::Packets, packets))
        } else if self.accept("at") {
            Ok((Clock::Nanoseconds, self.range("..", Self::time)?))
        } else {
            ensure(self.rest().is_empty(), &self.missing("`at TIME` or `after N packets`"))?;
            Ok((Clock::Nanoseconds, 0..=0))
        }
    }
}

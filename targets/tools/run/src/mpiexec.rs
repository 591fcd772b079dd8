//! The `mpiexec` of the MPI tree: the standard's command line, for a job on this machine.
//!
//! Its options have one dash or two, some take two values, and they may come again after a `:`, so
//! it reads them itself.

use std::ffi::{OsStr, OsString};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{env, fs, mem, vec};

use anyhow::{Context, Result, bail, ensure};
use kernel_rma_hal::Topology;
use rma_run::{Application, Launch};

use crate::synonyms::local_slots;
use crate::variable;

const HELP: &str = "\
Starts an MPI job on this machine. For several, use MPICH's mpiexec, Open MPI's mpirun or srun.

Usage: mpiexec [OPTIONS] PROGRAM [ARGUMENTS] [: [OPTIONS] PROGRAM [ARGUMENTS]]...

Options of one program, each with one dash or two:
  -n, -np, -c N         Its number of ranks [default: as -ppn or the hosts say, or 1]
  -soft LIST            The greatest number of a list such as 1,2:8:2 that is at most -n
  -host, -hosts, -H     This machine, as in localhost or localhost:4
  -hostfile, -f FILE    The same, from a file; also -machinefile
  -arch NAME            This machine's architecture
  -wdir, -wd DIR        Its working directory
  -path DIRS            Where to look for it first
  -env NAME VALUE       A variable for its ranks

Options of the job:
  -genv NAME VALUE      A variable for all ranks; also -x NAME[=VALUE]
  -ppn, -N N            At most so many ranks; also -npernode
  -bind-to WHAT         none, or core or hwthread for one processor a rank
  -l, -prepend-rank     Puts its rank before each line; also -tag-output
  -timeout SECONDS      Ends the job after this long [default: $MPIEXEC_TIMEOUT]
  -configfile FILE      Reads a program with its options from each line; also -file
  -h, -help, -version

Taken with no effect: -oversubscribe, -allow-run-as-root, -genvall, -envall, -q, -map-by WHAT,
-mca NAME VALUE.
";

/// The name of this program, if it is one of the launcher's names in the MPI tree.
pub(crate) fn name() -> Option<&'static str> {
    let own = env::current_exe().ok()?;
    ["mpiexec", "mpirun"].into_iter().find(|name| own.ends_with(name))
}

/// The options of the whole job.
#[derive(Default)]
struct Job {
    applications: Vec<Application>,
    environment: Vec<(OsString, OsString)>,
    per_node: Option<u32>,
    pin: bool,
    label: bool,
    timeout: Option<Duration>,
    /// What to print in place of starting anything.
    answer: Option<String>,
}

/// The options of one program.
#[derive(Default)]
struct Part {
    application: Application,
    ranks: Option<u32>,
    slots: Option<u32>,
    soft: Option<String>,
    path: OsString,
}

type Words = vec::IntoIter<OsString>;

fn count(text: &str) -> Result<u32> {
    let number = text.parse().ok().filter(|&number| number > 0);
    number.with_context(|| format!("{text:?} is not a positive number"))
}

/// The lines of a file that are neither empty nor comments. One that ends with `\` goes on.
fn lines(path: &OsStr) -> Result<Vec<String>> {
    let text =
        fs::read_to_string(path).with_context(|| format!("cannot read {}", path.display()))?;
    let text = text.trim_start_matches('\u{feff}').replace("\r\n", "\n").replace("\\\n", " ");
    let lines = text.lines().map(str::trim).filter(|it| !it.is_empty() && !it.starts_with('#'));
    Ok(lines.map(Into::into).collect())
}

/// The slots of a file with lines such as `HOST`, `HOST:4` or `HOST slots=4`.
fn slots_in_file(path: &OsStr) -> Result<u32> {
    let host = |line: &String| {
        let mut words = line.split_whitespace();
        let name = words.next().unwrap_or_default();
        let slots = words.find_map(|word| word.strip_prefix("slots="));
        slots.map_or(name.into(), |slots| format!("{name}:{slots}"))
    };
    local_slots(&Vec::from_iter(lines(path)?.iter().map(host)).join(","))
}

/// The greatest positive number up to `most` in a list of `a`, `a:b` and `a:b:step`.
fn softest(list: &str, most: u32) -> Result<u32> {
    let mut best = 0;
    for triplet in list.split(',') {
        let numbers: Result<Vec<i32>, _> = triplet.split(':').map(str::parse).collect();
        let [first, last, step] = match numbers.as_deref() {
            Ok(&[only]) => [only, only, 1],
            Ok(&[first, last]) => [first, last, 1],
            Ok(&[first, last, step]) if step != 0 => [first, last, step],
            _ => bail!("-soft: {triplet:?} is not A, A:B or A:B:STEP"),
        }
        .map(i64::from);
        let (low, high) = if step > 0 { (first, last) } else { (last, first) };
        let high = high.min(most.into());
        let greatest = high - (high - first).rem_euclid(step);
        best = if greatest >= low { best.max(greatest) } else { best };
    }
    ensure!(best > 0, "-soft {list} has no number from 1 to {most}");
    Ok(best as u32)
}

impl Job {
    fn read(&mut self, mut words: Words) -> Result<()> {
        let mut part = Part::default();
        while let Some(word) = words.next().filter(|_| self.answer.is_none()) {
            let text = word.to_string_lossy();
            if text.starts_with('-') && text != "--" {
                self.option(&text, &mut words, &mut part).with_context(|| text.to_string())?;
                continue;
            }
            let program = if text == "--" { words.next().unwrap_or_default() } else { word };
            ensure!(program != ":", "a program is missing before a `:`");
            part.application.arguments = words.by_ref().take_while(|word| word != ":").collect();
            self.applications.push(mem::take(&mut part).finish(program.into(), self.per_node)?);
        }
        let is_whole = self.answer.is_some() || self.applications.is_empty() || part.is_blank();
        ensure!(is_whole, "some options of one program have no program after them");
        Ok(())
    }

    fn option(&mut self, option: &str, words: &mut Words, part: &mut Part) -> Result<()> {
        let spelled = option.trim_start_matches('-');
        let (name, mut attached) = match spelled.split_once('=') {
            Some((name, value)) => (name, Some(OsString::from(value))),
            None => (spelled, None),
        };
        let mut value = || attached.take().or_else(|| words.next()).context("its value is missing");
        let text = |value: Result<OsString>| value.map(|it| it.to_string_lossy().into_owned());
        match name {
            "n" | "np" | "c" => part.ranks = Some(count(&text(value())?)?),
            "soft" => part.soft = Some(text(value())?),
            "host" | "hosts" | "H" => part.slots = Some(local_slots(&text(value())?)?),
            "hostfile" | "machinefile" | "f" => part.slots = Some(slots_in_file(&value()?)?),
            "arch" => {
                let own = rustix::system::uname().machine().to_string_lossy().into_owned();
                ensure!(value()? == *own, "this machine, the only one, is {own}");
            }
            "wdir" | "wd" => part.application.directory = Some(value()?.into()),
            "path" => part.path = value()?,
            "env" | "genv" => {
                let mut setting = value()?;
                if !setting.as_encoded_bytes().contains(&b'=') {
                    setting.extend(["=".into(), value()?]);
                }
                let own = &mut part.application.environment;
                if name == "env" { own } else { &mut self.environment }.push(variable(setting)?);
            }
            "x" => self.environment.push(variable(value()?)?),
            "ppn" | "N" | "npernode" => self.per_node = Some(count(&text(value())?)?),
            "bind-to" => {
                self.pin = match text(value())?.split(':').next() {
                    Some("none") => false,
                    Some("core" | "hwthread") => true,
                    _ => bail!("a rank can be bound to none, core or hwthread"),
                }
            }
            "l" | "prepend-rank" | "tag-output" => self.label = true,
            "timeout" => self.timeout = Some(rma_run::parse_duration(&text(value())?)?),
            "configfile" | "file" => {
                for line in lines(&value()?)? {
                    let words = shlex::split(&line).context("a quotation is not closed")?;
                    let names_file = |word: &String| {
                        ["configfile", "file"].contains(&word.trim_start_matches('-'))
                    };
                    let is_nested =
                        words.iter().any(|word| word.starts_with('-') && names_file(word));
                    ensure!(!is_nested, "the file cannot name another");
                    self.read(Vec::from_iter(words.into_iter().map(Into::into)).into_iter())?;
                }
            }
            "h" | "help" => self.answer = Some(HELP.into()),
            "V" | "version" => {
                self.answer = Some(format!("mpiexec (kernel-rma) {}\n", env!("CARGO_PKG_VERSION")));
            }
            "oversubscribe" | "allow-run-as-root" | "genvall" | "envall" | "q" | "quiet" => {}
            "map-by" => drop(value()?),
            "mca" => drop(value().and_then(|_| value())?),
            _ => bail!("there is no such option: -help lists those that there are"),
        }
        Ok(())
    }

    fn launch(self) -> Result<Launch> {
        let first = self.applications.first().context("there is no program to start: try -help")?;
        let ranks = self.applications.iter().fold(0, |sum, it| it.ranks.saturating_add(sum));
        if let Some(most) = self.per_node.filter(|&most| ranks > most) {
            bail!(
                "{ranks} ranks, {most} a machine, need several machines: start the program with \
                 MPICH's mpiexec, Open MPI's mpirun or Slurm's srun"
            );
        }
        let mut launch = Launch::new(&first.program, Topology::balanced(ranks)?);
        (launch.environment, launch.pin) = (self.environment, self.pin);
        (launch.label, launch.label_on_terminal) = (self.label, false);
        let inherited = env::var("MPIEXEC_TIMEOUT").ok().map(|text| rma_run::parse_duration(&text));
        launch.timeout =
            self.timeout.map(Ok).or(inherited).transpose().context("MPIEXEC_TIMEOUT")?;
        match &self.applications[..] {
            [only] => only.apply(&mut launch),
            _ => launch.applications = self.applications,
        }
        Ok(launch)
    }
}

impl Part {
    fn is_blank(&self) -> bool {
        let Self {
            application: Application { directory, environment, .. },
            ranks,
            slots,
            soft,
            path,
        } = self;
        let has_count = ranks.or(*slots).is_some() || soft.is_some();
        !has_count && path.is_empty() && directory.is_none() && environment.is_empty()
    }

    fn finish(self, program: PathBuf, per_node: Option<u32>) -> Result<Application> {
        let Self { mut application, ranks, slots, soft, path } = self;
        let ranks = ranks.or(per_node).or(slots);
        application.ranks = match soft {
            Some(list) => softest(&list, ranks.unwrap_or(u32::MAX))?,
            None => ranks.unwrap_or(1),
        };
        if let Some(directory) = &application.directory {
            ensure!(directory.is_dir(), "-wdir {} is not a directory", directory.display());
        }
        let is_bare = program.parent() == Some(Path::new("")) && !path.is_empty();
        let places =
            env::split_paths(&path).filter(|_| is_bare).chain(application.directory.clone());
        let found = places.map(|place| place.join(&program)).find(|file| file.is_file());
        application.program = found.unwrap_or(program);
        Ok(application)
    }
}

/// Runs the job that `words` describe, and gives the exit status.
pub(crate) fn run(name: &str, words: impl Iterator<Item = OsString>) -> Result<u8> {
    let mut job = Job::default();
    job.read(Vec::from_iter(words).into_iter())?;
    if let Some(answer) = &job.answer {
        return Ok(io::stdout().write_all(answer.as_bytes()).map(|()| 0)?);
    }
    let launch = job.launch()?;
    launch.signals.catch().context("cannot catch signals")?;
    let report = launch.run()?;
    let failure = (report.status() != 0).then(|| format!("{name}: {report}"));
    launch.conclude(&report, failure.as_slice());
    Ok(report.status())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn soft_takes_the_greatest_listed_number_that_is_allowed() {
        let cases =
            [("1:9", 4, 4), ("2:10:2,7", 7, 7), ("2:10:3", 7, 5), ("10:2:-4", 9, 6), ("3", 8, 3)];
        for (list, most, expected) in cases {
            assert_eq!(softest(list, most).unwrap(), expected, "{list}");
        }
        for list in ["5:9", "0", "1:4:0", "a", "1:2:3:4"] {
            assert!(softest(list, 4).is_err(), "{list}");
        }
    }
}

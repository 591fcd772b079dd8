//! Respells a command line that was written for `mpiexec`, so that it does what it says or fails.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;

use anyhow::{Context, Result, bail, ensure};
use clap::Command;

/// Options of MPICH's and Open MPI's launchers, without their dashes, and ours that do the same.
const SYNONYMS: &[(&str, &str)] = &[
    ("n", "nodes"),
    ("np", "nodes"),
    ("H", "host"),
    ("hosts", "host"),
    ("wd", "wdir"),
    ("l", "label"),
    ("prepend-rank", "label"),
    ("tag-output", "label"),
];

/// Options that ask for what `rma-run` always does.
const IMPLIED: &[&str] = &["oversubscribe", "allow-run-as-root", "genvall", "envall"];

/// The command line as `parser` takes it, with `--` before the program, whose arguments are not ours.
pub(crate) fn respell(
    mut parser: Command,
    mut words: impl Iterator<Item = OsString>,
) -> Result<Vec<OsString>> {
    parser.build();
    let mut line = Vec::from_iter(words.next());
    while let Some(word) = words.next() {
        if word == "--" {
            line.extend([word].into_iter().chain(words));
            break;
        }
        if word.len() < 2 || !word.as_encoded_bytes().starts_with(b"-") {
            let arguments: Vec<_> = words.collect();
            ensure!(
                !arguments.iter().rev().skip(1).any(|argument| argument == ":"),
                "`:` would start a second program, and a job of Linux processes has one: use the \
                 MPI tree's mpiexec, let a script choose by $KERNEL_RMA_RANK, or give further kernels with --with. If `:` is \
                 an argument of the program, put `--` before the program"
            );
            line.extend(["--".into(), word].into_iter().chain(arguments));
            break;
        }
        let text = word.to_string_lossy();
        let spelled = text.trim_start_matches('-');
        let (name, value) = spelled.split_once('=').map_or((spelled, None), |(n, v)| (n, Some(v)));
        let name = SYNONYMS.iter().find(|pair| pair.0 == name).map_or(name, |pair| pair.1);
        if let Some(option) = parser.get_arguments().find(|option| option.get_long() == Some(name))
        {
            let mut long = OsString::from(format!("--{name}"));
            long.push(after_name(&word));
            line.push(long);
            if value.is_none() && option.get_action().takes_values() {
                line.extend(words.next());
            }
        } else if ["genv", "env"].contains(&name) && value.is_none() {
            let missing = || format!("{text} needs a variable's name and its value");
            let mut setting = words.next().with_context(missing)?;
            if !setting.as_encoded_bytes().contains(&b'=') {
                setting.extend(["=".into(), words.next().with_context(missing)?]);
            }
            line.extend(["-x".into(), setting]);
        } else if text.starts_with("--") && !IMPLIED.contains(&name) {
            // The parser refuses it, and suggests a similar option.
            line.push(word);
        } else if !IMPLIED.contains(&name) {
            let needs_value = short_options(&text)?;
            line.extend([word].into_iter().chain(words.by_ref().take(needs_value.into())));
        }
    }
    Ok(line)
}

/// The `=VALUE` of an option, if it has one.
fn after_name(option: &OsStr) -> &OsStr {
    let bytes = option.as_bytes();
    OsStr::from_bytes(&bytes[bytes.iter().position(|&byte| byte == b'=').unwrap_or(bytes.len())..])
}

/// Checks that `word` is our short options, as in `-qn4`, and not another launcher's long one, as in
/// `-hostfile`, which the parser would take for `-h`. Says whether the next word is its value.
fn short_options(word: &str) -> Result<bool> {
    let letters = word[1..].strip_prefix('q').unwrap_or(&word[1..]);
    let is_count = |text: &str| text.trim_start_matches('=').bytes().all(|b| b.is_ascii_digit());
    match letters.split_at_checked(1) {
        None if letters.is_empty() => Ok(false),
        Some(("h" | "V", "")) => Ok(false),
        Some(("n", value)) if is_count(value) => Ok(value.is_empty()),
        Some(("x", value)) => Ok(value.is_empty()),
        _ => bail!("there is no option {word}: `rma-run --help` lists those that there are"),
    }
}

/// Reads `-host`'s list, in which a host may have a number of processes, as in `localhost:4`. Gives
/// their sum.
pub(crate) fn local_slots(hosts: &str) -> Result<u32> {
    let own = rustix::system::uname();
    let names = ["localhost", "127.0.0.1", &own.nodename().to_string_lossy()].map(String::from);
    hosts.split(',').try_fold(0u32, |sum, host| {
        let (name, slots) = host.split_once(':').unwrap_or((host, "1"));
        ensure!(
            names.iter().any(|own| own.eq_ignore_ascii_case(name)),
            "{name:?} is not this machine, the only one on which this launcher starts processes: for \
             several, start the program with MPICH's mpiexec, Open MPI's mpirun or Slurm's srun"
        );
        Ok(sum.saturating_add(slots.parse().ok().context("expected HOST or HOST:PROCESSES")?))
    })
}

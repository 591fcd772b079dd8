//! The commands of an installation: shown, agreed to, and run.

use std::env;
use std::ffi::{OsStr, OsString};
use std::io::{self, IsTerminal};
use std::path::Path;
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};

use super::find;
use crate::root;

/// The commands that install something.
pub(super) struct Plan {
    commands: Vec<Vec<OsString>>,
    /// They change the system, and this process is not root.
    sudo: bool,
}

pub(super) fn words<T: AsRef<OsStr>>(
    fixed: &str,
    more: impl IntoIterator<Item = T>,
) -> Vec<OsString> {
    fixed.split(' ').map(Into::into).chain(more.into_iter().map(|w| w.as_ref().into())).collect()
}

impl Plan {
    /// Commands that change nothing outside the user's own files.
    pub(super) fn unprivileged(commands: Vec<Vec<OsString>>) -> Self {
        Self { commands, sudo: false }
    }

    /// With `--no-remove`, apt fails where it would remove a package. With `--yes` it does the same
    /// where it would downgrade one, or change one that is held.
    pub(super) fn debian(packages: &[&str]) -> Self {
        let sudo = !rustix::process::geteuid().is_root();
        let apt = if sudo { "sudo apt-get" } else { "apt-get" };
        let install = ["install", "--yes", "--no-remove", "--no-install-recommends"];
        let install = install.iter().chain(packages);
        Self { commands: vec![words(apt, ["update"]), words(apt, install)], sudo }
    }

    pub(super) fn conda(prefix: &Path, packages: &[&str]) -> Self {
        let more = [prefix.as_os_str()].into_iter().chain(packages.iter().map(OsStr::new));
        let create = words("micromamba create --yes --quiet --channel conda-forge --prefix", more);
        Self::unprivileged(vec![create])
    }

    pub(super) fn rustup(component: &str) -> Self {
        Self::unprivileged(vec![words("rustup component add", [component])])
    }

    /// The commands as a shell would take them, one a line.
    fn script(&self) -> String {
        let line = |command: &Vec<OsString>| {
            let words: Vec<_> = command.iter().map(|word| word.to_string_lossy()).collect();
            let line = shlex::try_join(words.iter().map(AsRef::as_ref));
            format!("\n    {}", line.unwrap_or_else(|_| words.join(" ")))
        };
        self.commands.iter().map(line).collect()
    }

    pub(super) fn carry_out(&self, what: &str) -> Result<()> {
        let script = self.script();
        let by_hand = || format!("{what} is missing. To install it, run:{script}");
        let ask = can_ask();
        let allowed = !self.sudo || if ask { find("sudo").is_some() } else { unattended_sudo() };
        ensure!(allowed, by_hand());

        eprintln!("{what} is missing. These commands install it:{script}");
        ensure!(agreed("Run them now?")?, by_hand());
        // Only the last command must pass: `apt-get update` fails for any one broken source.
        let mut passed = false;
        for words in &self.commands {
            let mut command = Command::new(&words[0]);
            command.args(&words[1..]).current_dir(root()).env("DEBIAN_FRONTEND", "noninteractive");
            let status = command.stdin(Stdio::null()).stdout(io::stderr()).status();
            passed = status.with_context(by_hand)?.success();
        }
        ensure!(passed, "the installation failed, so {}", by_hand());
        Ok(())
    }
}

fn can_ask() -> bool {
    io::stdin().is_terminal() && env::var_os("CI").is_none()
}

/// Asks `question` on the terminal. With nobody to ask, the answer is yes.
pub(super) fn agreed(question: &str) -> Result<bool> {
    if !can_ask() {
        return Ok(true);
    }
    eprint!("{question} [Y/n] ");
    let mut answer = String::new();
    let answered = io::stdin().read_line(&mut answer)? > 0;
    Ok(answered && matches!(answer.trim().to_lowercase().as_str(), "" | "y" | "yes"))
}

/// Whether this is CI, and `sudo` asks for no password there.
fn unattended_sudo() -> bool {
    let probe = || Command::new("sudo").args(["--non-interactive", "true"]).output();
    env::var_os("CI").is_some() && probe().is_ok_and(|probe| probe.status.success())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_printed_command_splits_back_into_its_words() {
        let plan = Plan::conda(Path::new("/a b/it's $HOME"), &["rust-src=1.95.0"]);
        let words = shlex::split(&plan.script()).unwrap();
        assert_eq!(words[words.len() - 2..], ["/a b/it's $HOME", "rust-src=1.95.0"]);
    }
}

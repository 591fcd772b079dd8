//! How a C test is run: each comment line that starts with `test:` is a run. Its words are split as
//! a shell splits them.
//!
//! ```c
//! // test: nodes=1,4,2x2
//! // test: nodes=2 args="stale 3" status=1 prints="rank 0: A1_Put" prints="stale"
//! // test: nodes=2 options="--symmetric --memory 1G" timeout=300 link=static
//! // test: nodes=2 only=host because="it starts threads"
//! // test: nodes=2 args=1000000 cortex-m="args=262144"
//! ```
//!
//! A run that is to time out, with `status=124`, chooses its own time limit. The simulator reports
//! such a hang by itself, with status 1.

use anyhow::{Context, Result, bail, ensure};

/// What `only=` calls every target but the host and the simulator.
const BARE_METAL: &str = "bare-metal";
const PLACES: [&str; 4] = ["host", "hosts", "sim", BARE_METAL];

#[derive(Clone, Debug, Default)]
pub(super) struct Plan {
    /// Numbers of nodes, or shapes.
    pub(super) nodes: Vec<String>,
    pub(super) arguments: Vec<String>,
    /// For the launcher.
    pub(super) options: Vec<String>,
    pub(super) timeout: String,
    pub(super) status: i32,
    pub(super) prints: Vec<String>,
    pub(super) static_runtime: bool,
    only: Vec<String>,
    because: Option<String>,
    /// Why it does not run on the target whose own settings say so.
    skipped: Option<String>,
    /// Why it does not run on two hosts too.
    one_host: Option<String>,
    /// The host of each rank in a job on two, as a letter.
    hosts: Option<String>,
}

impl Plan {
    /// The runs on `target`.
    pub(super) fn all(source: &str, target: &str) -> Result<Vec<Self>> {
        let comments = source.lines().filter_map(|line| {
            let line = line.trim().trim_end_matches("*/");
            ["//", "/*", "*"].iter().find_map(|mark| line.strip_prefix(mark))
        });
        let lines = comments.filter_map(|comment| comment.trim_start().strip_prefix("test:"));
        let parse =
            |line| Self::parse(line, target).with_context(|| format!("the line `test:{line}`"));
        let plans = lines.map(parse).collect::<Result<Vec<_>>>()?;
        ensure!(!plans.is_empty(), "no comment says how to run it, as `// test: nodes=2` does");
        Ok(plans)
    }

    fn parse(line: &str, target: &str) -> Result<Self> {
        let split = |text: &str| shlex::split(text).context("a quotation is not closed");
        let mut plan = Self { timeout: "120".into(), ..Self::default() };
        let words = split(line)?;
        let special = words.iter().find_map(|word| word.strip_prefix(target)?.strip_prefix('='));
        let special = split(special.unwrap_or_default())?;
        let is_text = |word: &String| word.starts_with("prints=");
        let usual = words.iter().filter(|word| !(is_text(word) && special.iter().any(is_text)));
        for word in usual.chain(&special) {
            match word.split_once('=').unwrap_or_default() {
                ("nodes", list) => plan.nodes = list.split(',').map(Into::into).collect(),
                ("args", text) => plan.arguments = split(text)?,
                ("options", text) => plan.options = split(text)?,
                ("timeout", time) => plan.timeout = time.into(),
                ("status", number) => plan.status = number.parse().context("a bad status")?,
                ("prints", text) => plan.prints.push(text.into()),
                ("link", "static") => plan.static_runtime = true,
                ("only", list) if list.split(',').all(|place| PLACES.contains(&place)) => {
                    plan.only = list.split(',').map(Into::into).collect();
                }
                ("cortex-m" | "blackhole" | "sim", _) => {}
                ("skip", reason) => plan.skipped = Some(reason.into()),
                ("one-host", reason) => plan.one_host = Some(reason.into()),
                ("hosts", letters) => plan.hosts = Some(letters.into()),
                ("because", reason) => plan.because = Some(reason.into()),
                _ => bail!("{word:?} is not a setting"),
            }
        }
        if target == "sim" && plan.status == super::TIMED_OUT {
            plan.status = 1;
        }
        ensure!(!plan.nodes.is_empty(), "it has no nodes=");
        ensure!(plan.only.is_empty() == plan.because.is_none(), "only= and because= go together");
        ensure!(plan.status == 0 || !plan.prints.is_empty(), "a failure needs a prints=");
        Ok(plan)
    }

    /// Why it does not run on `target`.
    pub(super) fn skip(&self, target: &str) -> Option<String> {
        let place = if PLACES.contains(&target) { target } else { BARE_METAL };
        self.because
            .clone()
            .filter(|_| !self.only.iter().any(|only| only == place))
            .or(self.skipped.clone())
    }

    /// The hosts of its ranks in a job on two, unless it is for one rank. A test that names several
    /// sizes is taken to run on any, and gets two ranks a host.
    pub(super) fn places(&self) -> Option<String> {
        let ranks = match &self.nodes[..] {
            [shape] => shape.split('x').flat_map(str::parse::<usize>).product(),
            _ => 4,
        };
        let halves = || (ranks > 1).then(|| "a".repeat(ranks.div_ceil(2)) + &"b".repeat(ranks / 2));
        self.hosts.clone().or_else(halves)
    }

    /// Why it does not run on two hosts.
    pub(super) fn skip_on_hosts(&self) -> Option<String> {
        let symmetric = self.options.iter().any(|option| option == "--symmetric");
        let own = (symmetric || self.status == super::TIMED_OUT).then(|| "it needs rma-run".into());
        self.skip("host").and(self.skip("hosts")).or(self.one_host.clone()).or(own)
    }

    /// The variables that its options set.
    pub(super) fn variables(&self) -> impl Iterator<Item = (&str, &str)> {
        let settings = self.options.windows(2).filter(|pair| pair[0] == "-x");
        settings.filter_map(|pair| pair[1].split_once('='))
    }

    pub(super) fn label(&self, nodes: &str) -> String {
        let words = self.arguments.iter().chain(&self.options).map(String::as_str);
        let words = words.chain([nodes]).chain(self.static_runtime.then_some("static"));
        words.map(|word| word.trim_start_matches("--")).collect::<Vec<_>>().join(",")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_line_is_a_run() {
        let source = "/* test: nodes=1,2x2 */\nint test;\n// test: nodes=3 args=\"a 'b c'\" status=4 prints=x";
        let [first, second] = &Plan::all(source, "host").unwrap()[..] else {
            panic!("not two runs")
        };
        assert_eq!((first.nodes.join(" "), first.status), ("1 2x2".into(), 0));
        assert_eq!((second.label("3"), second.status), ("a,b c,3".into(), 4));
    }

    #[test]
    fn a_target_replaces_only_the_settings_that_it_names() {
        let label = |target| {
            let source = "// test: nodes=2 cortex-m=args=3 args=9 options=--pin";
            Plan::all(source, target).unwrap()[0].label("2")
        };
        assert_eq!([label("cortex-m"), label("aarch64")], ["3,pin,2", "9,pin,2"]);
    }

    #[test]
    fn a_test_that_would_not_run_or_could_fail_unseen_is_refused() {
        for line in
            ["", "test:", "test: node=2", "test: nodes=2 only=host", "test: nodes=2 status=1"]
        {
            assert!(Plan::all(&format!("// {line}"), "host").is_err(), "{line}");
        }
    }
}

//! The installed headers and libraries themselves.

use std::path::{Path, PathBuf};

use anyhow::Result;
use libtest_mimic::Trial;

use super::{CPrograms, entries, succeed};
use crate::Programs;

pub(super) fn trials(c: &CPrograms, programs: &Programs) -> Result<Vec<Trial>> {
    let include = c.sources.with_file_name("include");
    let mut trials = Vec::new();
    for header in headers(&include)? {
        let name = header.strip_prefix(&include)?.to_owned();
        for (language, standard) in [("c", "-std=c99"), ("c++", "-std=c++11")] {
            let mut command = c.compiler(programs.target);
            command.args(["-fsyntax-only", standard, "-x", language, "/dev/null"]);
            // Twice, since a second inclusion must do no harm.
            command.arg("-include").arg(&name).arg("-include").arg(&name);
            let test = format!("c::headers::{}::{language}", name.display());
            trials.push(programs.trial(&test, move |_| succeed(&mut command).map(drop)));
        }
    }
    Ok(trials)
}

fn headers(directory: &Path) -> Result<Vec<PathBuf>> {
    let within = |path: PathBuf| if path.is_dir() { headers(&path) } else { Ok(vec![path]) };
    let paths = entries(directory)?.into_iter().map(within).collect::<Result<Vec<_>>>()?;
    Ok(paths.concat())
}

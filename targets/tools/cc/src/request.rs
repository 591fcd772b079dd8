//! What a command line asks for.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

/// The compiler's options that end its work before the link.
const NO_LINK: &[&str] = &["-c", "-S", "-E", "-M", "-MM", "-fsyntax-only", "-r"];

/// Its options whose value is the next word, which is then neither an input nor an option of ours.
const WITH_VALUE: &[&str] = &[
    "-o",
    "-x",
    "-I",
    "-L",
    "-D",
    "-U",
    "-T",
    "-J",
    "-u",
    "-MF",
    "-MT",
    "-MQ",
    "-include",
    "-isystem",
    "-iquote",
    "-Xlinker",
    "-Xassembler",
    "-Xpreprocessor",
];

const CXX_EXTENSIONS: &[&str] = &["cc", "cpp", "cxx", "c++", "C"];

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Language {
    #[default]
    C,
    Cxx,
    Fortran,
}

/// What to print in place of running the compiler.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Show {
    Command,
    CompileFlags,
    LinkFlags,
    /// The values of the flags that start with this.
    Values(&'static str),
    Compiler,
    Version,
}

#[derive(Debug, Default)]
pub(crate) struct Request {
    pub(crate) target: Option<OsString>,
    pub(crate) language: Language,
    pub(crate) show: Option<Show>,
    pub(crate) help: bool,
    pub(crate) links: bool,
    static_runtime: bool,
    pub(crate) check: bool,
    /// The words that are the compiler's.
    pub(crate) arguments: Vec<OsString>,
}

impl Request {
    /// Whether the runtime is to be linked statically, alone or with everything else.
    pub(crate) fn is_static(&self) -> bool {
        self.static_runtime || self.arguments.iter().any(|word| word == "-static")
    }

    /// `program` is the name under which it was called.
    pub(crate) fn parse(
        program: &OsStr,
        mut words: impl Iterator<Item = OsString>,
    ) -> Result<Self, String> {
        let language = match program.as_bytes() {
            [.., b'+', b'+'] | b"mpicxx" => Language::Cxx,
            b"mpifort" | b"mpif90" | b"mpif77" => Language::Fortran,
            _ => Language::C,
        };
        let mut request = Self { language, ..Self::default() };
        let (mut inputs, mut stops) = (false, false);
        while let Some(word) = words.next() {
            match word.to_str().unwrap_or_default() {
                "--target" => {
                    request.target = Some(words.next().ok_or("--target needs a target's name")?);
                }
                text if text.starts_with("--target=") => {
                    request.target = Some(text["--target=".len()..].into());
                }
                "--static-rma" => request.static_runtime = true,
                "--check" => request.check = true,
                "--help" => request.help = true,
                "-show" | "-link-info" | "-link_info" => request.show = Some(Show::Command),
                "-compile-info" | "-compile_info" => {
                    (request.show, stops) = (Some(Show::Command), true)
                }
                text if text.starts_with("-showme") || text.starts_with("--showme") => {
                    request.show = Some(match &text.trim_start_matches('-')["showme".len()..] {
                        "" => Show::Command,
                        ":compile" => Show::CompileFlags,
                        ":link" => Show::LinkFlags,
                        ":incdirs" => Show::Values("-I"),
                        ":libdirs" => Show::Values("-L"),
                        ":libs" => Show::Values("-l"),
                        ":command" => Show::Compiler,
                        ":version" => Show::Version,
                        _ => return Err(format!("there is no option {text}")),
                    });
                    stops |= request.show == Some(Show::CompileFlags);
                }
                text if WITH_VALUE.contains(&text) => {
                    request.arguments.extend([word].into_iter().chain(words.next()));
                }
                text => {
                    stops |= NO_LINK.contains(&text);
                    let file = text == "-" || !word.as_bytes().starts_with(b"-");
                    inputs |= file || text.starts_with("-l");
                    let extension = Path::new(&word).extension().and_then(OsStr::to_str);
                    let is_cxx = file && extension.is_some_and(|e| CXX_EXTENSIONS.contains(&e));
                    if is_cxx && language == Language::C {
                        request.language = Language::Cxx;
                    }
                    request.arguments.push(word);
                }
            }
        }
        // With no input, as in `rma-cc -v`, libraries would make the compiler try to link.
        request.links = !stops && (inputs || request.show.is_some());
        Ok(request)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(line: &str) -> Request {
        let mut words = line.split(' ').map(OsString::from);
        Request::parse(&words.next().unwrap(), words).unwrap()
    }

    #[test]
    fn only_a_command_with_inputs_and_no_earlier_end_links() {
        for line in ["cc a.c", "cc -o -c a.o", "cc -x c -", "cc -show", "cc -MD a.c", "cc -lmain"] {
            assert!(parse(line).links, "{line}");
        }
        for line in ["cc -c a.c", "cc a.c -E", "cc -v", "cc -v -o a", "cc -compile-info"] {
            assert!(!parse(line).links, "{line}");
        }
    }

    #[test]
    fn the_name_or_a_source_file_chooses_cxx() {
        let lines = ["rma-c++ a.o", "rma-cc a.cpp", "rma-cc a.c -o b.cc", "rma-cc -Dx=a.cc a.c"];
        assert_eq!(
            lines.map(|line| parse(line).language == Language::Cxx),
            [true, true, false, false]
        );
    }

    #[test]
    fn our_options_are_taken_out_and_the_rest_keep_their_order() {
        let request = parse("cc -O2 --target riscv64 a.c --static-rma -o -show");
        assert_eq!(request.arguments, ["-O2", "a.c", "-o", "-show"]);
        assert_eq!((request.target, request.show), (Some("riscv64".into()), None));
    }
}

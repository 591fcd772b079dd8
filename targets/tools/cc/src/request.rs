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

#[derive(Debug, Default)]
pub(crate) struct Request {
    pub(crate) target: Option<OsString>,
    pub(crate) cxx: bool,
    pub(crate) show: bool,
    pub(crate) help: bool,
    pub(crate) links: bool,
    pub(crate) static_runtime: bool,
    /// The words that are the compiler's.
    pub(crate) arguments: Vec<OsString>,
}

impl Request {
    pub(crate) fn parse(
        program: &OsStr,
        mut words: impl Iterator<Item = OsString>,
    ) -> Result<Self, String> {
        let mut request = Self { cxx: program.as_bytes().ends_with(b"++"), ..Self::default() };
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
                "--help" => request.help = true,
                "-show" | "-link-info" => request.show = true,
                "-compile-info" => (request.show, stops) = (true, true),
                text if WITH_VALUE.contains(&text) => {
                    request.arguments.extend([word].into_iter().chain(words.next()));
                }
                text => {
                    stops |= NO_LINK.contains(&text);
                    let file = text == "-" || !word.as_bytes().starts_with(b"-");
                    inputs |= file || text.starts_with("-l");
                    let extension = Path::new(&word).extension().and_then(OsStr::to_str);
                    request.cxx |= file && extension.is_some_and(|e| CXX_EXTENSIONS.contains(&e));
                    request.arguments.push(word);
                }
            }
        }
        // With no input, as in `rma-cc -v`, libraries would make the compiler try to link.
        request.links = !stops && (inputs || request.show);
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
        assert_eq!(lines.map(|line| parse(line).cxx), [true, true, false, false]);
    }

    #[test]
    fn our_options_are_taken_out_and_the_rest_keep_their_order() {
        let request = parse("cc -O2 --target riscv64 a.c --static-rma -o -show");
        assert_eq!(request.arguments, ["-O2", "a.c", "-o", "-show"]);
        assert_eq!((request.target, request.show), (Some("riscv64".into()), false));
    }
}

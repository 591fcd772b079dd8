//! A command as a line that both a shell and CMake's FindMPI take apart rightly.

use std::ffi::OsString;
use std::os::unix::ffi::OsStrExt;

pub(crate) fn line(words: &[OsString]) -> Vec<u8> {
    let words: Vec<_> = words.iter().map(|word| quote(word.as_bytes())).collect();
    [words.join(&b' '), b"\n".into()].concat()
}

/// FindMPI knows only double quotes, and wants them behind `-I` and `-L`.
fn quote(word: &[u8]) -> Vec<u8> {
    let plain = |byte: &u8| byte.is_ascii_alphanumeric() || b"-_+=.,/:@%".contains(byte);
    if !word.is_empty() && word.iter().all(plain) {
        return word.into();
    }
    let flag = if word.starts_with(b"-I") || word.starts_with(b"-L") { 2 } else { 0 };
    let mut quoted = [&word[..flag], b"\""].concat();
    for &byte in &word[flag..] {
        quoted.extend(b"\"$`\\".contains(&byte).then_some(b'\\').into_iter().chain([byte]));
    }
    quoted.push(b'"');
    quoted
}

#[cfg(test)]
mod tests {
    use std::os::unix::ffi::OsStringExt;
    use std::process::Command;

    use super::*;

    #[test]
    fn a_shell_gets_the_same_words_back() {
        let words = ["printf", "%s|", "-I/a b", "", "it's \"$HOME\" `id` \\ *;", "-L(x)"];
        let script = OsString::from_vec(line(&words.map(OsString::from)));
        let output = Command::new("sh").arg("-c").arg(script).output().unwrap();
        assert_eq!(String::from_utf8(output.stdout).unwrap(), words[2..].join("|") + "|");
    }
}

//! Options files. A line is one word of the command line, whatever spaces it holds.

use super::refuse;
use crate::halt::{Halt, Result};

/// Puts each options file's words in its place.
pub(super) fn expand(given: &[String]) -> Result<Vec<String>> {
    let (mut words, mut given) = (Vec::new(), given.iter());
    while let Some(word) = given.next() {
        let path = match word.split_once('=') {
            Some(("--options-file", path)) => path,
            _ if word == "--options-file" => {
                given.next().ok_or_else(|| Halt::Usage("--options-file needs a file's name".into()))?
            }
            _ => {
                words.push(word.clone());
                continue;
            }
        };
        let read = std::fs::read(path).map_err(|why| format!("cannot read the options file {path}: {why}"));
        let lines = read.and_then(|bytes| lines(&bytes).map_err(|why| format!("the options file {path}, {why}")));
        words.extend(lines.or_else(refuse)?);
    }
    Ok(words)
}

/// An error gives the line's number and never its text, which may be a password.
fn lines(file: &[u8]) -> Result<Vec<String>, String> {
    let file = file.strip_prefix("\u{feff}".as_bytes()).unwrap_or(file);
    let (mut words, mut word, mut last) = (Vec::new(), String::new(), 0);
    for (number, line) in (1..).zip(file.split(|&byte| byte == b'\n')) {
        for line in line.split(|&byte| byte == b'\r').map(<[u8]>::trim_ascii) {
            // A comment may be in any encoding.
            if line.is_empty() || line.starts_with(b"#") {
                continue;
            }
            let line = str::from_utf8(line).ok().filter(|line| !line.contains('\0'));
            word += line.ok_or_else(|| format!("line {number}, is not UTF-8: save the file as that"))?;
            last = number;
            if !word.ends_with('\\') {
                let whole = std::mem::take(&mut word);
                let open = || format!("line {number}, opens a quote and never closes it");
                words.push(unquoted(&whole).ok_or_else(open)?.to_owned());
            } else if word.starts_with(['"', '\'']) {
                return Err(format!("line {number}, continues a quoted value: take out the quotes, or join the lines"));
            } else {
                word.pop();
            }
        }
    }
    if word.is_empty() { Ok(words) } else { Err(format!("line {last}, ends in a backslash, and no line follows")) }
}

fn unquoted(word: &str) -> Option<&str> {
    match word.chars().next() {
        Some(quote @ ('"' | '\'')) => word[1..].strip_suffix(quote),
        _ => Some(word),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_line_is_one_word_without_its_quotes() {
        let file = b"\xef\xbb\xbfimport\r\n\r\n # \xd6\xd0\r\n--where\r\n\
                     A = 'x' \\\r\n# between\r\n  AND B = '#'\r\n\" a \"\r'b'\n''";
        assert_eq!(lines(file).unwrap(), ["import", "--where", "A = 'x' AND B = '#'", " a ", "b", ""]);
    }

    #[test]
    fn a_malformed_line_is_named_by_its_number_alone() {
        for file in [&b"a\n'secret"[..], b"a\n\"secret \\\nb\"", b"a\nsecret\\", b"a\nsecret\xff", b"a\n\""] {
            let said = lines(file).unwrap_err();
            assert!(said.starts_with("line 2,") && !said.contains("secret"), "{said}");
        }
    }
}

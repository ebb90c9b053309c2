use super::{Problem, Settings};
use encoding_rs::{DecoderResult, Encoding};
use std::fs::File;
use std::io::Read;
use std::path::Path;

pub const MAX_FILE_BYTES: u64 = 64 << 20;

pub fn is_encoding(label: &str) -> bool {
    Encoding::for_label_no_replacement(label.as_bytes()).is_some()
}

/// The file's text, with `\n` for every kind of line end.
pub(super) fn load(path: &Path, label: &str, settings: Settings) -> Result<String, Problem> {
    let mut bytes = Vec::new();
    // A pipe has no size to ask for.
    File::open(path)
        .and_then(|file| file.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes))
        .map_err(|error| Problem::new(0, format!("cannot read it ({error}): correct {}", settings.files)))?;
    if bytes.len() as u64 > MAX_FILE_BYTES {
        let fix = "export the tables without their rows, or split the file";
        return Err(Problem::new(0, format!("it is over {} MiB: {fix}", MAX_FILE_BYTES >> 20)));
    }
    Ok(decode(&bytes, label, settings.encoding)?.replace("\r\n", "\n").replace('\r', "\n"))
}

pub(super) fn decode(bytes: &[u8], label: &str, setting: &str) -> Result<String, Problem> {
    let fix = format!("set {setting} to the file's encoding, such as \"gbk\" or \"utf-8\"");
    let named = Encoding::for_label_no_replacement(label.as_bytes())
        .ok_or_else(|| Problem::new(0, format!("{label:?} is not an encoding: {fix}")))?;
    let (encoding, mark) = Encoding::for_bom(bytes).unwrap_or((named, 0));
    let mut decoder = encoding.new_decoder_without_bom_handling();
    let mut text = String::with_capacity(decoder.max_utf8_buffer_length_without_replacement(bytes.len()).unwrap_or(0));
    let (result, _) = decoder.decode_to_string_without_replacement(&bytes[mark..], &mut text, true);
    // UTF-16 without its mark is valid in most encodings, and would read as a file without tables.
    if text.chars().take(2).any(|c| c == '\0') {
        text.clear();
    } else if result == DecoderResult::InputEmpty {
        return Ok(text);
    }
    let why = if mark == 0 { "" } else { ", which its byte order mark declares" };
    let fix = if mark == 0 { fix } else { format!("save it again, as the mark overrules {setting}") };
    Err(Problem::new(text.matches('\n').count() + 1, format!("the text is not {}{why}: {fix}", encoding.name())))
}

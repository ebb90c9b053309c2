//! Phone numbers as people type them.

/// Without `+` or `00`, digits are taken for the country code only if this many follow them.
const NATIONAL_DIGITS: usize = 10;

/// The digits, with `00` for a leading plus. `None` if there is anything but spaces, dashes and brackets between them.
fn dialled(text: &str) -> Option<String> {
    let mut digits = String::with_capacity(text.len() + 1);
    for c in text.chars() {
        match c {
            '0'..='9' => digits.push(c),
            '０'..='９' => digits.push(char::from(b'0' + (u32::from(c) - u32::from('０')) as u8)),
            '+' | '＋' if digits.is_empty() => digits.push_str("00"),
            '-' | '‐'..='―' | '－' | '(' | ')' | '（' | '）' => {}
            _ if c.is_whitespace() => {}
            _ => return None,
        }
    }
    Some(digits)
}

/// The national number. One of another country keeps its code after `00`, so that it is never taken for a national one.
pub fn clean(text: &str, country: &str) -> Option<String> {
    let digits = dialled(text)?;
    let national = match digits.strip_prefix("00") {
        Some(international) => international.strip_prefix(country),
        None => digits.strip_prefix(country).filter(|rest| rest.len() >= NATIONAL_DIGITS),
    };
    Some(national.unwrap_or(&digits).to_owned()).filter(|number| number.bytes().any(|digit| digit != b'0'))
}

/// No country code starts with another, so its first digits tell its length.
fn country_of(international: &str) -> Option<&str> {
    let length = match international.get(..2)?.parse::<u8>().ok()? {
        10..=19 | 70..=79 => 1,
        20 | 27 | 30..=34 | 36 | 39..=41 | 43..=49 | 51..=58 | 60..=66 | 81 | 82 | 84 | 86 | 90..=95 | 98 => 2,
        _ => 3,
    };
    international.get(..length)
}

/// The ways in which a source may hold a phone that a person has typed, where its key does not clean it.
pub fn spellings(typed: &str) -> Vec<String> {
    let mut all = vec![typed.trim().to_owned()];
    if let Some(digits) = dialled(&typed.replace('.', "")) {
        let country = match digits.strip_prefix("00") {
            Some(international) => country_of(international),
            None => country_of(&digits).filter(|country| country.len() > 1),
        };
        all.extend(country.and_then(|country| clean(&digits, country)));
        all.extend(digits.strip_prefix("00").map(|international| format!("+{international}")));
        all.push(digits);
    }
    all.sort();
    all.dedup();
    all
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_spellings_of_one_phone_are_cleaned_alike() {
        for text in
            ["13800138000", "+86 138-0013-8000", "(0086)13800138000", "8613800138000", "１３８\u{a0}0013 8000\r\n"]
        {
            assert_eq!(clean(text, "86").as_deref(), Some("13800138000"), "{text}");
            assert!(spellings(text).contains(&"13800138000".to_owned()), "{text}");
        }
    }

    #[test]
    fn cleaning_never_makes_one_phone_another() {
        assert_eq!(clean("+1 380 013 8000", "86").as_deref(), Some("0013800138000"));
        assert_eq!(clean("8612 3456", "86").as_deref(), Some("86123456"));
        assert_eq!(spellings("13800138000"), ["13800138000"]);
        for text in ["13800138000.0", "138****8000", "n/a", "-", "+86", "000", "1+2", "1.38E+10"] {
            assert_eq!(clean(text, "86"), None, "{text}");
        }
    }
}

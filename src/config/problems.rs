use crate::halt::Halt;
use annotate_snippets::{AnnotationKind, Level, Renderer, Snippet};
use std::path::Path;

/// Drawing one takes a pass over the file.
const MOST_SHOWN: usize = 100;

/// Bytes of the config file.
pub type Span = std::ops::Range<usize>;

#[derive(Clone, Debug)]
pub struct Problem {
    pub span: Span,
    pub message: String,
}

/// The config file as it may be shown.
#[derive(Debug)]
pub struct Document {
    path: String,
    text: String,
}

impl Document {
    pub fn new(path: &Path, text: &str) -> Self {
        Self { path: path.display().to_string(), text: text.split_inclusive('\n').map(mask).collect() }
    }

    /// Points at each problem's line, in the file's order.
    pub fn refuse(&self, mut problems: Vec<Problem>) -> Halt {
        problems.sort_by_key(|problem| problem.span.start);
        let show = |problem: &Problem| {
            let place = AnnotationKind::Primary.span(problem.span.clone());
            let snippet = Snippet::source(&self.text).path(&self.path).annotation(place);
            Renderer::plain().render(&[Level::ERROR.primary_title(&problem.message).element(snippet)])
        };
        let rest = problems.len().checked_sub(MOST_SHOWN + 1).map(|rest| format!("error: and {} more", rest + 1));
        Halt::Config(problems.iter().take(MOST_SHOWN).map(show).chain(rest).collect())
    }
}

/// A password has no place in the file, and the error that says so must not print it. Byte positions stay as they are.
fn mask(line: &str) -> String {
    let end = line.trim_end().len();
    let after = |word: &str| line.to_ascii_lowercase().find(word).map(|at| at + word.len());
    let in_url = after("oracle:").zip(line.rfind('@')).and_then(|(start, at)| {
        let user = start + line[start..].len() - line[start..].trim_start_matches('/').len();
        Some(user + line.get(user..at)?.find([':', '/'])? + 1..at)
    });
    // A url with no scheme, such as SQL*Plus's user/password@database.
    let in_url = in_url.or_else(|| {
        let (value, at) = (after("url").or(after("registry"))?, line.rfind('@')?);
        let login = line.get(value..at).filter(|_| after("oracle:").is_none())?;
        Some(value + login.find([':', '/'])? + 1..at)
    });
    let assigned = ["passw", "pwd", "secret", "jaas", "key.pem", "passphrase", "oauthbearer.config"]
        .into_iter()
        .find_map(after)
        .and_then(|word| {
            let value = word + line[word..].find(['=', ':'])? + 1;
            let names_a_place = ["{env", "{file"].iter().any(|start| line[value..].replace(' ', "").starts_with(start));
            (!names_a_place).then_some(end - line[value..end].trim_start().len()..end)
        });
    let mut masked = line.to_owned();
    for secret in in_url.into_iter().chain(assigned) {
        masked.replace_range(secret.clone(), &"*".repeat(secret.len()));
    }
    masked
}

/// The end of a message about an unknown word: the nearest known one, if any is near.
pub(super) fn did_you_mean<'a>(word: &str, known: impl IntoIterator<Item = &'a str>) -> Option<String> {
    let likeness = |one: &str| strsim::jaro_winkler(&word.to_lowercase(), &one.to_lowercase());
    let nearest = known.into_iter().map(|one| (likeness(one), one)).max_by(|a, b| a.0.total_cmp(&b.0))?;
    (nearest.0 > 0.7).then(|| format!("did you mean `{}`?", nearest.1))
}

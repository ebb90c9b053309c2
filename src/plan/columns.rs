//! Finds a table's phone, its business time and its secrets.

use super::spelling::{fits_key, is_text, shortened};
use super::vocabulary::{self as terms, Phrase, Terms};
use orcaferry_api::catalog::Described;
use orcaferry_api::{Column, Type};
use std::cmp::Reverse;

/// A column that is chosen for a role.
#[derive(Clone)]
pub struct Pick {
    pub at: usize,
    /// Such as "by its name".
    pub why: String,
    /// A phone that may be someone else's, or a time that only tells when the row was made.
    pub weak: bool,
    /// The other columns that could have the role.
    pub rivals: Vec<usize>,
}

pub struct Found {
    pub phone: Option<Pick>,
    pub time: Option<Pick>,
    pub secrets: Vec<usize>,
}

struct Candidate<'a> {
    column: &'a Column,
    name: Phrase,
    comment: Phrase,
}

struct Score {
    points: i32,
    by_comment: bool,
    weak: bool,
}

pub fn find(table: &Described, table_name: &Phrase) -> Found {
    let candidates: Vec<Candidate> = (table.schema.columns.iter().zip(&table.column_comments))
        .map(|(column, text)| Candidate { column, name: Phrase::new(&column.name), comment: Phrase::of_comment(text) })
        .collect();
    let best = |score: &dyn Fn(usize, &Candidate) -> Option<Score>| {
        let usable = candidates.iter().enumerate().filter(|(_, it)| fits_key(it.column));
        let mut scored: Vec<(usize, Score)> = usable.filter_map(|(at, it)| Some((at, score(at, it)?))).collect();
        scored.sort_by_key(|(_, score)| Reverse(score.points));
        let ((at, score), others) = scored.split_first()?;
        let why = match score.by_comment {
            true => format!("by its comment \"{}\"", shortened(&table.column_comments[*at])),
            false => "by its name and type".to_owned(),
        };
        let rivals = others.iter().filter(|(_, other)| other.weak == score.weak).map(|(at, _)| *at).collect();
        Some(Pick { at: *at, why, weak: score.weak, rivals })
    };
    let is_unique = |at: usize| table.schema.keys.iter().any(|key| *key == [at]);
    let phone = best(&|at, candidate| candidate.as_phone(is_unique(at)));
    let time =
        best(&|at, candidate| candidate.as_time(table_name).filter(|_| phone.as_ref().is_none_or(|it| it.at != at)));
    Found { phone, time, secrets: (0..candidates.len()).filter(|&at| candidates[at].is_secret()).collect() }
}

/// The most characters or digits of a text or a whole number, where the type says so.
fn room(column: &Column) -> Option<u32> {
    let size = || column.declared.split_once('(')?.1.split([',', ')']).next()?.trim().parse().ok();
    match column.ty {
        Type::Varchar { width, .. } => Some(width).filter(|_| width > 1 || column.declared.contains('(')),
        Type::Char { width, .. } => Some(width),
        Type::Number if column.scale.is_none_or(|scale| scale == 0) => size(),
        _ => Some(0),
    }
}

impl Candidate<'_> {
    fn says(&self, terms: &Terms) -> bool {
        self.name.has(terms) || self.comment.has(terms)
    }

    fn as_phone(&self, is_unique: bool) -> Option<Score> {
        let word = |phrase: &Phrase| phrase.last(&terms::MOBILE).max(phrase.last(&terms::PHONE));
        let is_about =
            |phrase: &Phrase| phrase.has(&terms::NO_NUMBER) || phrase.last(&terms::ABOUT_A_PHONE) > word(phrase);
        if room(self.column).is_some_and(|room| room < 7) || (word(&self.name).is_some() && is_about(&self.name)) {
            return None;
        }
        // A comment overrules a name that says nothing of phones, such as BILL_ID.
        let commented = |terms| self.comment.has(terms) && !is_about(&self.comment);
        let (points, by_comment) = match () {
            () if self.name.has(&terms::MOBILE) => (50, false),
            () if self.name.has_ending(&terms::MOBILE) && !is_about(&self.name) => (45, false),
            () if commented(&terms::MOBILE) => (40, !self.name.has(&terms::PHONE)),
            () if self.name.has(&terms::PHONE) => (30, false),
            () if commented(&terms::PHONE) => (20, true),
            () => return None,
        };
        let weak = self.says(&terms::SOMEONE_ELSES);
        let firmness = 4 * i32::from(is_unique) + 2 * i32::from(!self.column.nullable);
        Some(Score { points: points + firmness - 100 * i32::from(weak), by_comment, weak })
    }

    fn as_time(&self, table_name: &Phrase) -> Option<Score> {
        let is_time = self.column.ty.is_time();
        // Many schemas keep a time as text, such as 20240305070809.
        let spelled = room(self.column).is_some_and(|room| (8..=26).contains(&room)) && self.says(&terms::TIME);
        let spelled = spelled && (is_text(self.column) || room(self.column) >= Some(13));
        if !(is_time || spelled) || self.says(&terms::NO_BUSINESS_TIME) {
            return None;
        }
        let weak = self.says(&terms::CREATED);
        let shared =
            self.name.words.iter().any(|word| word.len() > 2 && table_name.words.iter().any(|it| it.starts_with(word)));
        let apt = |phrase: &Phrase| phrase.has(&terms::TRADE) || phrase.has(&terms::ACTIVITY);
        // A time that can be NULL is filled in later, and a row without its time has no key.
        let points = 40 * i32::from(is_time)
            + 25 * i32::from(!self.column.nullable)
            + 20 * i32::from(!weak)
            + 8 * i32::from(shared)
            + 6 * i32::from(apt(&self.name) || apt(&self.comment));
        let by_comment = !self.name.has(&terms::TIME) && self.comment.has(&terms::TIME);
        Some(Score { points, by_comment, weak })
    }

    fn is_secret(&self) -> bool {
        let could_hold = match self.column.ty {
            Type::Number | Type::Varchar { .. } | Type::Char { .. } => room(self.column).is_none_or(|room| room >= 3),
            other => !other.is_time(),
        };
        let tells = |phrase: &Phrase| phrase.has(&terms::SECRET) && !phrase.has(&terms::ABOUT_A_SECRET);
        could_hold && (tells(&self.name) || tells(&self.comment))
    }
}

use super::context::Context;
use super::{Verdict, output, rows};
use crate::halt::{Halt, Result};
use crate::mapping::Period;
use crate::pipeline::query;
use jiff::Span;
use jiff::civil::DateTime;

#[derive(clap::Args, Default)]
pub struct Flags {
    /// The phone as you would type it, not reversed
    #[arg(long, value_parser = clap::builder::NonEmptyStringValueParser::new())]
    pub phone: String,
    /// Only this month of the routes that have a time
    #[arg(long, value_name = "YYYY-MM", value_parser = month, conflicts_with_all = ["from", "to"])]
    pub month: Option<Period>,
    /// Only from this day or time on, in the config's zone, such as 2024-03-05 or "2024-03-05 07:08:09"
    #[arg(long, value_name = "TIME", value_parser = period)]
    pub from: Option<Period>,
    /// Only up to the end of this day, minute or second
    #[arg(long, value_name = "TIME", value_parser = period)]
    pub to: Option<Period>,
    #[arg(long, value_enum, default_value_t, ignore_case = true)]
    pub format: Format,
    /// The same as --format json
    #[arg(long, conflicts_with = "format")]
    pub json: bool,
    /// The same as --format csv
    #[arg(long, conflicts_with_all = ["format", "json"])]
    pub csv: bool,
}

#[derive(clap::ValueEnum, Clone, Copy, Default)]
pub enum Format {
    /// A line for each source row
    #[default]
    Lines,
    /// A line for each cell
    Table,
    Json,
    Csv,
}

/// A month, a day, an hour, a minute or a second, with any separators or none. The year comes first, since the order
/// of the others would be a guess.
fn fields(text: &str) -> Option<Vec<i16>> {
    let mut words: Vec<&str> = text.split(|c: char| "-/.: Tt年月日".contains(c)).filter(|it| !it.is_empty()).collect();
    if let [digits] = words[..] {
        let pairs = (4..digits.len()).step_by(2).map(|at| digits.get(at..at + 2));
        words = [digits.get(..4)].into_iter().chain(pairs).collect::<Option<_>>()?;
    }
    let fits = (2..=6).contains(&words.len()) && words[0].len() == 4 && words[1..].iter().all(|word| word.len() <= 2);
    words.iter().map(|word| word.parse().ok().filter(|_| fits)).collect()
}

fn period(text: &str) -> Result<Period, String> {
    let read = |fields: Vec<i16>| {
        let [month, day, hour, minute, second] =
            [1, 2, 3, 4, 5].map(|at| fields.get(at).map_or(i8::from(at == 2), |&field| field as i8));
        let from = DateTime::new(fields[0], month, day, hour, minute, second, 0).ok().filter(|from| from.year() > 0)?;
        let one = Span::new();
        let length = [one.months(1), one.days(1), one.hours(1), one.minutes(1), one.seconds(1)][fields.len() - 2];
        Some(Period { from: Some(from), to: from.checked_add(length).ok() })
    };
    fields(text).and_then(read).ok_or_else(|| "write it as 2024-03-05, or as \"2024-03-05 07:08:09\"".into())
}

pub fn month(text: &str) -> Result<Period, String> {
    let is_month = fields(text).is_some_and(|fields| fields.len() == 2);
    period(text).ok().filter(|_| is_month).ok_or_else(|| "write it as 2024-03".into())
}

pub async fn run(context: &Context, flags: &Flags) -> Result<Verdict> {
    let between = Period { from: flags.from.and_then(|it| it.from), to: flags.to.and_then(|it| it.to) };
    if between.from.zip(between.to).is_some_and(|(from, to)| from >= to) {
        return Err(Halt::Usage("--from is after --to: swap them".into()));
    }
    let chosen = context.resolve_after_init().await?;
    let rows = rows::of(query::run(&context.job, &chosen.routes, &flags.phone, flags.month.unwrap_or(between)).await?);
    match (flags.format, flags.json, flags.csv) {
        (Format::Json, ..) | (_, true, _) => output::json(&serde_json::json!({ "rows": rows })),
        (Format::Csv, ..) | (.., true) => rows::csv(&rows),
        (Format::Table, ..) => rows::table(&rows, &context.config.zone),
        (Format::Lines, ..) => rows::lines(&rows),
    }
    Ok(Verdict::Good)
}

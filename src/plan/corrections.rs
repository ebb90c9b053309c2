//! What the user knows better.

use super::columns::Pick;
use super::links::{Link, Origin};
use super::spelling::{fits_key, is_text};
use super::table::Table;
use orcaferry_api::{Column, Type};

/// Each as it is typed after its option.
#[derive(Default)]
pub struct Corrections {
    pub phones: Vec<String>,
    pub times: Vec<String>,
    pub links: Vec<String>,
    pub groups: Vec<String>,
    pub rows: Vec<String>,
    /// The tables to plan, if not all.
    pub only: Vec<String>,
}

type Apply = fn(&mut [Table], &str) -> Result<(), String>;

impl Corrections {
    /// Gives the tables to plan, if not all. An error has a line for each problem.
    pub(super) fn apply(&self, tables: &mut [Table]) -> Result<Option<Vec<usize>>, String> {
        let options: [(&str, &[String], Apply); 5] = [
            ("--phone", &self.phones, phone),
            ("--time", &self.times, time),
            ("--link", &self.links, link),
            ("--group", &self.groups, group),
            ("--rows", &self.rows, rows),
        ];
        let (mut problems, mut wanted) = (Vec::new(), Vec::new());
        for (option, texts, apply) in options {
            problems.extend(
                texts.iter().filter_map(|text| Some(format!("{option} {text}: {}", apply(tables, text).err()?))),
            );
        }
        for name in &self.only {
            find(tables, name).map_or_else(|why| problems.push(format!("--route {name}: {why}")), |at| wanted.push(at));
        }
        if problems.is_empty() { Ok(Some(wanted).filter(|all| !all.is_empty())) } else { Err(problems.join("\n")) }
    }
}

fn nearest<'a>(name: &str, known: impl Iterator<Item = &'a str>) -> String {
    let likeness = |one: &&str| (strsim::jaro_winkler(&name.to_uppercase(), &one.to_uppercase()) * 1000.0) as u32;
    let found = known.max_by_key(likeness).filter(|one| likeness(one) > 700);
    found.map(|one| format!(": did you mean `{one}`?")).unwrap_or_default()
}

fn find(tables: &[Table], name: &str) -> Result<usize, String> {
    let name = name.trim();
    let is_alike = |table: &Table| {
        let own = &table.schema().table;
        own.name.eq_ignore_ascii_case(name) || own.to_string().eq_ignore_ascii_case(name)
    };
    if let Some(exact) = tables.iter().position(|table| table.name == name) {
        return Ok(exact);
    }
    match (0..tables.len()).filter(|&at| is_alike(&tables[at])).collect::<Vec<_>>()[..] {
        [at] => Ok(at),
        [] => Err(format!("there is no table {name}{}", nearest(name, tables.iter().map(|table| &*table.name)))),
        [one, other, ..] => {
            Err(format!("that may be {} or {}: write one of those", tables[one].name, tables[other].name))
        }
    }
}

fn column(table: &Table, name: &str) -> Result<usize, String> {
    let known = table.schema().columns.iter().map(|column| &*column.name);
    table.find(name.trim()).ok_or_else(|| format!("{} has no column {name}{}", table.name, nearest(name, known)))
}

fn phone(tables: &mut [Table], text: &str) -> Result<(), String> {
    let fits = |column: &Column| is_text(column) || column.ty == Type::Number;
    pick(tables, text, "--phone", fits, |table| &mut table.phone)
}

fn time(tables: &mut [Table], text: &str) -> Result<(), String> {
    let fits = |column: &Column| column.ty.is_time() || is_text(column) || column.ty == Type::Number;
    pick(tables, text, "--time", fits, |table| &mut table.time)
}

/// `COLUMN` wherever a table has it, `TABLE.COLUMN`, `TABLE=COLUMN`, or `TABLE=none`.
fn pick(
    tables: &mut [Table],
    text: &str,
    option: &str,
    fits: fn(&Column) -> bool,
    role: fn(&mut Table) -> &mut Option<Pick>,
) -> Result<(), String> {
    let set = |table: &mut Table, at: usize| {
        let column = table.column(at);
        if !fits(column) || !fits_key(column) {
            return Err(format!("{}.{}, a {}, cannot be that in a key", table.name, column.name, column.declared));
        }
        *role(table) = Some(Pick { at, why: format!("as {option} says"), weak: false, rivals: Vec::new() });
        Ok(())
    };
    if let Some((table, name)) = text.split_once('=').or(text.rsplit_once('.')) {
        let table = &mut tables[find(tables, table)?];
        if name.eq_ignore_ascii_case("none") {
            *role(table) = None;
            return Ok(());
        }
        return column(table, name).and_then(|at| set(table, at));
    }
    let found: Vec<_> = tables.iter_mut().filter_map(|table| Some((table.find(text.trim())?, table))).collect();
    if found.is_empty() {
        return Err("no table has such a column: write COLUMN or TABLE.COLUMN".into());
    }
    found.into_iter().try_for_each(|(at, table)| set(table, at))
}

/// `CHILD.COLUMN=PARENT.COLUMN`, with `+` between several columns, or `CHILD=none`.
fn link(tables: &mut [Table], text: &str) -> Result<(), String> {
    const FORM: &str = "write CHILD.COLUMN=PARENT.COLUMN with as many columns on each side, or CHILD=none";
    let (ours, theirs) = text.split_once('=').ok_or(FORM)?;
    if theirs.eq_ignore_ascii_case("none") {
        return find(tables, ours).map(|at| tables[at].links.clear());
    }
    let side = |text: &str| {
        let (table, names) = text.rsplit_once('.').ok_or(FORM)?;
        let at = find(tables, table)?;
        Ok::<_, String>((at, names.split('+').map(|name| column(&tables[at], name)).collect::<Result<Vec<_>, _>>()?))
    };
    let ((child, columns), (parent, parent_columns)) = (side(ours)?, side(theirs)?);
    if columns.len() != parent_columns.len() || child == parent {
        return Err(if child == parent { "a table cannot be its own parent" } else { FORM }.into());
    }
    let link = Link { parent, columns, parent_columns, origin: Origin::Given };
    if let Some(fault) = link.fault(&tables[child], &tables[parent]) {
        return Err(fault.into());
    }
    tables[child].links.retain(|other| other.origin != Origin::Given && other.columns != link.columns);
    tables[child].links.push(link);
    Ok(())
}

/// `NAME=TABLE,TABLE` or `NAME:FAMILY=TABLE,TABLE`
fn group(tables: &mut [Table], text: &str) -> Result<(), String> {
    let (target, members) = text.split_once('=').ok_or("write NAME=TABLE,TABLE or NAME:FAMILY=TABLE,TABLE")?;
    let (name, family) = target.split_once(':').map_or((target, None), |(name, family)| (name, Some(family)));
    let is_word = |word: &str| {
        let is_plain = word.chars().all(|c| c.is_ascii_alphanumeric() || "_-.".contains(c));
        is_plain && (1..=100).contains(&word.len()) && !word.starts_with(['.', '-'])
    };
    if !is_word(name) || !family.is_none_or(is_word) {
        return Err("a name in HBase is 1 to 100 letters, digits and `_`, `-`, `.`".into());
    }
    if super::groups::is_reserved(name) {
        return Err(format!("{name} holds orcaferry's own state: choose another name"));
    }
    let chosen = Some((name.to_owned(), family.map(str::to_owned)));
    members.split(',').try_for_each(|member| find(tables, member).map(|at| tables[at].group = chosen.clone()))
}

/// `TABLE=COUNT`, where the count may be such as 50_000, 5e7, 50M or 2B.
fn rows(tables: &mut [Table], text: &str) -> Result<(), String> {
    const FORM: &str = "write TABLE=COUNT, with a count such as 50000, 50M or 2B, and no commas";
    let (table, count) = text.split_once('=').ok_or(FORM)?;
    let count = count.trim().replace('_', "").to_ascii_uppercase();
    let units = [("K", 1e3), ("M", 1e6), ("B", 1e9), ("G", 1e9), ("万", 1e4), ("亿", 1e8), ("", 1.0)];
    let rows = units.into_iter().find_map(|(unit, size)| Some(count.strip_suffix(unit)?.parse::<f64>().ok()? * size));
    let rows = rows.filter(|rows| (0.0..1e16).contains(rows)).ok_or(FORM)?;
    find(tables, table).map(|at| tables[at].described.rows = Some(rows.round() as u64))
}

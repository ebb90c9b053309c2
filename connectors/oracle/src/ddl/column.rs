//! A column's definition. Every word of it must be known, or a missing comma would hide the next column.

use super::Problem;
use super::constraint;
use super::edit::{Constraint, Edit, Edits, Rule};
use super::tokens::{Kind, Tokens};

/// Words that can follow a column's name, and are no type.
const NO_TYPE: &str = "ADD ANNOTATIONS AS CHECK COLLATE CONSTRAINT DECRYPT DEFAULT DROP ENCRYPT GENERATED INVISIBLE \
                       MODIFY NOT NULL PRIMARY REFERENCES UNIQUE VISIBLE";
const SEQUENCE_OPTIONS: &str = "BY CACHE CYCLE EXTEND INCREMENT KEEP LIMIT MAXVALUE MINVALUE NOCACHE NOCYCLE NOEXTEND \
                                NOKEEP NOMAXVALUE NOMINVALUE NOORDER NOSCALE ORDER SCALE START VALUE WITH -";
const UNITS: &str = "YEAR|MONTH|DAY|HOUR|MINUTE|SECOND|TO";

/// Reads a new column, or with `modify` what changes in an old one.
pub(super) fn read(tokens: &mut Tokens, modify: bool, edits: &mut Edits) -> Result<(), Problem> {
    let (line, name) = (tokens.line(), tokens.name()?);
    let mut declared = if tokens.at_name() && !tokens.is_any(NO_TYPE) { Some(datatype(tokens)?) } else { None };
    let mut rules = Vec::new();
    let not_null = || Edit::AddConstraint(Constraint::new(None, Rule::NotNull, vec![name.clone()]));
    loop {
        if tokens.eat("GENERATED") {
            let _ = tokens.eat("ALWAYS") || tokens.eat("BY DEFAULT");
            on_null(tokens);
        } else if tokens.eat("AS IDENTITY") {
            tokens.skip_group()?;
            while tokens.is_any(SEQUENCE_OPTIONS) || tokens.kind() == Some(Kind::Number) {
                tokens.skip()?;
            }
            rules.push(not_null());
        } else if tokens.is("AS (") {
            tokens.skip()?;
            tokens.skip()?;
            // Only Oracle knows the expression's type. A route must exclude the column, as any of a strange type.
            declared = declared.or_else(|| (!modify).then(|| "VIRTUAL".into()));
        } else if tokens.eat("DEFAULT") {
            rules.extend(on_null(tokens).then(not_null));
            expression(tokens)?;
        } else if tokens.eat("NULL") {
            constraint::state(tokens)?;
            rules.push(Edit::AllowNull(name.clone()));
        } else if let Some(found) = constraint::inline(tokens, &name)? {
            rules.push(Edit::AddConstraint(found));
        } else if !attribute(tokens)? {
            break;
        }
    }
    rules.extend(tokens.remark(line).map(|text| Edit::Comment { column: Some(name.clone()), text }));
    let edit = match declared {
        _ if modify => Edit::ModifyColumn { name, declared },
        Some(declared) => Edit::AddColumn { name, declared },
        None => return Err(Problem::new(line, format!("the column {name} has no type: write it out"))),
    };
    edits.extend([edit].into_iter().chain(rules).map(|edit| (line, edit)));
    Ok(())
}

fn on_null(tokens: &mut Tokens) -> bool {
    let found = tokens.eat("ON NULL");
    let _ = tokens.eat("FOR INSERT ONLY") || tokens.eat("FOR INSERT AND UPDATE");
    found
}

/// Skips one clause that says nothing about the values, if there is one.
fn attribute(tokens: &mut Tokens) -> Result<bool, Problem> {
    if tokens.eat("ENCRYPT") {
        while tokens.is("USING|IDENTIFIED|BY") || tokens.kind() == Some(Kind::String) {
            if tokens.text() == "BY" {
                tokens.skip()?;
            }
        }
    } else if tokens.eat("COLLATE") || tokens.eat("DOMAIN") || tokens.eat("SCOPE IS") {
        tokens.object()?;
    } else if tokens.eat("ANNOTATIONS") {
        tokens.skip_group()?;
    } else {
        let words = "VISIBLE|INVISIBLE|VIRTUAL|STORED|MATERIALIZED|SORT|RESERVABLE|DECRYPT|SALT";
        return Ok([words, "NO SALT", "WITH ROWID", "DROP IDENTITY"].into_iter().any(|phrase| tokens.eat(phrase)));
    }
    Ok(true)
}

/// The type in one spelling, whatever its case, spaces and quotes, so that two exports of a table compare equal.
fn datatype(tokens: &mut Tokens) -> Result<String, Problem> {
    let synonyms = [
        ("NATIONAL CHAR|CHARACTER VARYING", "NVARCHAR2"),
        ("NATIONAL CHAR|CHARACTER", "NCHAR"),
        ("NCHAR VARYING", "NVARCHAR2"),
        ("CHAR|CHARACTER VARYING", "VARCHAR2"),
        ("DOUBLE PRECISION", "DOUBLE PRECISION"),
        ("LONG RAW", "LONG RAW"),
        ("LONG VARCHAR", "LONG"),
    ];
    let mut text = match synonyms.into_iter().find(|(phrase, _)| tokens.eat(phrase)) {
        Some((_, name)) => name.to_owned(),
        None if tokens.eat("REF") => format!("REF {}", tokens.object()?),
        None => tokens.object()?.to_string().trim_start_matches("PUBLIC.").to_owned(),
    };
    sizes(tokens, &mut text)?;
    while text.starts_with("INTERVAL") && tokens.is(UNITS) {
        text += &format!(" {}", tokens.text());
        sizes(tokens, &mut text)?;
    }
    if let Some(zone) = ["WITH TIME ZONE", "WITH LOCAL TIME ZONE"].into_iter().find(|zone| tokens.eat(zone)) {
        text += &format!(" {zone}");
    }
    Ok(text)
}

fn sizes(tokens: &mut Tokens, text: &mut String) -> Result<(), Problem> {
    let size = |tokens: &mut Tokens| {
        let sign = if tokens.eat("-") { "-" } else { "" };
        if tokens.kind() != Some(Kind::Number) && !tokens.is("*") && !tokens.at_name() {
            return Err(tokens.expected("a size"));
        }
        let size = format!("{sign}{}", tokens.text());
        Ok(if tokens.is("BYTE|CHAR") { format!("{size} {}", tokens.text()) } else { size })
    };
    if tokens.is("(") {
        *text += &format!("({})", tokens.list(size)?.join(","));
    }
    Ok(())
}

/// Skips operands for as long as operators join them.
fn expression(tokens: &mut Tokens) -> Result<(), Problem> {
    loop {
        while tokens.eat("+|-") {}
        if tokens.at_item_end() {
            return Err(tokens.expected("a value"));
        } else if tokens.eat("CASE") {
            let mut depth = 1;
            while depth > 0 {
                depth += i32::from(tokens.is("CASE")) - i32::from(tokens.is("END"));
                tokens.skip()?;
            }
        } else if tokens.eat("INTERVAL") {
            tokens.skip()?;
            while tokens.eat(UNITS) {
                tokens.skip_group()?;
            }
        } else {
            let number = tokens.kind() == Some(Kind::Number);
            tokens.eat("DATE|TIMESTAMP");
            tokens.skip()?;
            let _ = number && !tokens.at_column() && tokens.eat("F|D");
            tokens.skip_group()?;
        }
        tokens.eat("AT LOCAL");
        if !(tokens.eat("AT TIME ZONE") || tokens.eat("+|-|*|/|.") || (tokens.peek(0) == "||" && tokens.skip().is_ok()))
        {
            return Ok(());
        }
    }
}

//! Constraints, and the lists in which they stand among columns.

use super::Problem;
use super::column;
use super::edit::{Constraint, Edit, Edits, Rule, State};
use super::tokens::Tokens;

/// One item of a table's list: a constraint, a column, or something that is neither.
pub(super) fn element(tokens: &mut Tokens, edits: &mut Edits) -> Result<(), Problem> {
    if tokens.is("SUPPLEMENTAL LOG") || tokens.is("PERIOD|SCOPE FOR") || tokens.is("REF (") {
        while !tokens.at_item_end() && !tokens.at_column() && !tokens.is("ADD|MODIFY|DROP|CONSTRAINT") {
            tokens.skip()?;
        }
    } else if !at_constraint(tokens) {
        return column::read(tokens, false, edits);
    }
    // Oracle needs no comma between constraints.
    while at_constraint(tokens) {
        let line = tokens.line();
        let found = read(tokens, |tokens| tokens.list(Tokens::name))?;
        edits.extend(found.map(|found| (line, Edit::AddConstraint(found))));
    }
    Ok(())
}

fn at_constraint(tokens: &Tokens) -> bool {
    // CONSTRAINT is not reserved, so a column can have that name.
    let named = tokens.is("CONSTRAINT") && !tokens.at_column();
    named || tokens.is("PRIMARY|FOREIGN KEY") || tokens.is("UNIQUE|CHECK")
}

pub(super) fn inline(tokens: &mut Tokens, column: &str) -> Result<Option<Constraint>, Problem> {
    read(tokens, |_| Ok(vec![column.to_owned()]))
}

fn read(
    tokens: &mut Tokens,
    columns: impl Fn(&mut Tokens) -> Result<Vec<String>, Problem>,
) -> Result<Option<Constraint>, Problem> {
    let name = if tokens.eat("CONSTRAINT") { Some(tokens.name()?) } else { None };
    let mut references = None;
    let (rule, columns) = if tokens.eat("PRIMARY KEY") {
        (Rule::Primary, columns(tokens)?)
    } else if tokens.eat("UNIQUE") {
        (Rule::Unique, columns(tokens)?)
    } else if tokens.eat("NOT NULL") {
        (Rule::NotNull, columns(tokens)?)
    } else if tokens.eat("CHECK") {
        tokens.skip()?;
        (Rule::Other, Vec::new())
    } else if tokens.eat("FOREIGN KEY") || tokens.is("REFERENCES") {
        let own = if tokens.is("(") { tokens.list(Tokens::name)? } else { columns(tokens)? };
        tokens.expect("REFERENCES")?;
        let parent = tokens.object()?;
        references = Some((parent, if tokens.is("(") { tokens.list(Tokens::name)? } else { Vec::new() }));
        let _ = tokens.eat("ON DELETE CASCADE") || tokens.eat("ON DELETE SET NULL");
        (Rule::Other, own)
    } else if name.is_none() {
        return Ok(None);
    } else if tokens.eat("NULL") {
        (Rule::Other, Vec::new())
    } else {
        return Err(tokens.expected("a constraint"));
    };
    let mut constraint = Constraint { references, ..Constraint::new(name, rule, columns) };
    constraint.set(state(tokens)?);
    Ok(Some(constraint))
}

/// The clauses that can follow a constraint, in any order.
pub(super) fn state(tokens: &mut Tokens) -> Result<State, Problem> {
    let mut state = State::default();
    loop {
        if tokens.is("ENABLE|DISABLE") && !tokens.is("ENABLE|DISABLE ROW|ALL|TABLE") {
            state.enabled = Some(tokens.text() == "ENABLE");
        } else if tokens.is("VALIDATE|NOVALIDATE") {
            state.validated = Some(tokens.text() == "VALIDATE");
        } else if tokens.eat("USING INDEX") {
            index_properties(tokens)?;
        } else if tokens.eat("EXCEPTIONS INTO") {
            tokens.object()?;
        } else {
            let idle = ["RELY|NORELY|DEFERRABLE|PRECHECK|NOPRECHECK", "NOT DEFERRABLE", "INITIALLY IMMEDIATE|DEFERRED"];
            if !idle.into_iter().any(|phrase| tokens.eat(phrase)) {
                return Ok(state);
            }
        }
    }
}

/// They are too many to list, so this skips to the first thing that could matter.
fn index_properties(tokens: &mut Tokens) -> Result<(), Problem> {
    let ends = "ENABLE DISABLE VALIDATE NOVALIDATE CONSTRAINT PRIMARY UNIQUE FOREIGN CHECK REFERENCES NOT NULL ADD \
                MODIFY DROP";
    while !tokens.at_item_end() && !tokens.is_any(ends) && !tokens.at_column() {
        tokens.eat("TABLESPACE");
        tokens.skip()?;
    }
    Ok(())
}

//! What a statement does to the tables.

use super::edit::{Edit, Edits, Index};
use super::script::Statement;
use super::tokens::Tokens;
use super::{Problem, alter, constraint};
use orcaferry_api::TableName;

pub(super) enum Effect {
    Create(TableName, Edits),
    /// A table whose columns cannot be read. What is said about it later is no further problem.
    Broken(TableName, Problem),
    /// A view, which can have keys and indexes that are nothing to us.
    View(TableName),
    Alter(TableName, Edits),
    AlterIndex(TableName, Edit),
    Drop(TableName),
}

pub(super) fn parse(statement: &Statement) -> Result<Option<Effect>, Problem> {
    // Nothing is lost with a comment, so one that cannot be read is no problem.
    if statement.text.get(.."COMMENT".len()).is_some_and(|start| start.eq_ignore_ascii_case("COMMENT")) {
        return Ok(Tokens::new(statement).ok().and_then(|mut tokens| comment(&mut tokens)));
    }
    let effect = Tokens::new(statement).and_then(|mut tokens| effect(&mut tokens));
    if !statement.dynamic {
        return effect;
    }
    // A table that a block creates is missed as soon as a route names it. A column that it adds would never be.
    match effect {
        Ok(Some(Effect::Alter(table, edits))) if edits.iter().any(|(_, edit)| edit.shapes()) => {
            let message = format!("a PL/SQL block may change {table}: write the change as a plain statement");
            Err(Problem::new(statement.line, message))
        }
        _ => Ok(None),
    }
}

fn effect(tokens: &mut Tokens) -> Result<Option<Effect>, Problem> {
    let line = tokens.line();
    Ok(if tokens.eat("CREATE") {
        create(tokens)?
    } else if tokens.eat("ALTER TABLE") {
        let (table, mut edits) = (object(tokens)?, Vec::new());
        alter::clauses(tokens, &mut edits)?;
        Some(Effect::Alter(table, edits))
    } else if tokens.eat("ALTER INDEX") {
        alter_index(tokens)?
    } else if tokens.eat("DROP TABLE") {
        Some(Effect::Drop(object(tokens)?))
    } else if tokens.eat("DROP INDEX") {
        let index = object(tokens)?;
        Some(Effect::AlterIndex(index.clone(), Edit::DropIndex(index.name)))
    } else if tokens.eat("RENAME") {
        let table = tokens.object()?;
        tokens.expect("TO")?;
        Some(Effect::Alter(table, vec![(line, Edit::RenameTable(tokens.name()?))]))
    } else {
        None
    })
}

fn comment(tokens: &mut Tokens) -> Option<Effect> {
    let (line, on_column) = (tokens.line(), tokens.is("COMMENT ON COLUMN"));
    tokens.eat("COMMENT ON TABLE|COLUMN").then_some(())?;
    let mut names = vec![tokens.name().ok()?];
    while tokens.eat(".") {
        names.push(tokens.name().ok()?);
    }
    let column = if on_column { names.pop() } else { None };
    let (name, owner) = (names.pop()?, names.pop());
    tokens.expect("IS").ok()?;
    Some(Effect::Alter(TableName { owner, name }, vec![(line, Edit::Comment { column, text: tokens.string()? })]))
}

fn object(tokens: &mut Tokens) -> Result<TableName, Problem> {
    let _ = tokens.eat("IF EXISTS") || tokens.eat("IF NOT EXISTS");
    tokens.object()
}

fn create(tokens: &mut Tokens) -> Result<Option<Effect>, Problem> {
    let adjectives = "OR|REPLACE|GLOBAL|PRIVATE|TEMPORARY|SHARDED|DUPLICATED|IMMUTABLE|BLOCKCHAIN|BITMAP|MULTIVALUE";
    let mut temporary = false;
    while tokens.is(adjectives) {
        temporary |= tokens.text() == "TEMPORARY";
    }
    let (line, unique) = (tokens.line(), tokens.eat("UNIQUE"));
    Ok(if tokens.eat("TABLE") {
        let table = object(tokens)?;
        Some(match definition(tokens, &table) {
            Ok(mut edits) => {
                edits.extend(temporary.then_some((line, Edit::Temporary)));
                Effect::Create(table, edits)
            }
            Err(problem) => Effect::Broken(table, problem),
        })
    } else if tokens.eat("INDEX") {
        index(tokens, unique)?.map(|(table, index)| Effect::Alter(table, vec![(line, Edit::AddIndex(index))]))
    } else if tokens.eat("MATERIALIZED VIEW") && !tokens.is("LOG ON") {
        Some(Effect::View(object(tokens)?))
    } else {
        None
    })
}

fn definition(tokens: &mut Tokens, table: &TableName) -> Result<Edits, Problem> {
    if tokens.eat("SHARING =") {
        tokens.eat("EXTENDED");
        tokens.skip()?;
    }
    if !tokens.is("(") {
        let fix = "export the table with DBMS_METADATA.GET_DDL, or remove the statement";
        return Err(Problem::new(tokens.line(), format!("{table} is created without a list of columns: {fix}")));
    }
    let mut edits = Vec::new();
    tokens.list(|tokens| constraint::element(tokens, &mut edits))?;
    // A constraint can come before the columns that it names.
    edits.sort_by_key(|(_, edit)| !matches!(edit, Edit::AddColumn { .. }));
    alter::clauses(tokens, &mut edits)?;
    Ok(edits)
}

fn index(tokens: &mut Tokens, unique: bool) -> Result<Option<(TableName, Index)>, Problem> {
    let name = object(tokens)?.name;
    tokens.expect("ON")?;
    // DBMS_METADATA writes the index of a LOB without columns, and without closing the parenthesis.
    if name.starts_with("SYS_IL") || tokens.eat("CLUSTER") {
        return Ok(None);
    }
    let table = tokens.object()?;
    if tokens.at_name() {
        tokens.skip()?;
    }
    let columns = tokens.list(|tokens| {
        let mut column = if tokens.at_name() { Some(tokens.name()?) } else { None };
        tokens.eat("ASC|DESC");
        while !tokens.at_item_end() {
            column = None;
            tokens.skip()?;
        }
        Ok(column)
    })?;
    let mut usable = true;
    while tokens.kind().is_some() {
        usable &= !tokens.is("UNUSABLE");
        tokens.skip()?;
    }
    Ok(Some((table, Index { name, unique, usable, columns })))
}

fn alter_index(tokens: &mut Tokens) -> Result<Option<Effect>, Problem> {
    let index = object(tokens)?;
    let name = index.name.clone();
    let edit = if tokens.eat("RENAME TO") {
        Edit::RenameIndex { from: name, to: tokens.name()? }
    } else if tokens.is("UNUSABLE|REBUILD") {
        Edit::SetUsable(name, tokens.is("REBUILD"))
    } else {
        return Ok(None);
    };
    Ok(Some(Effect::AlterIndex(index, edit)))
}

//! What was read and what is proposed, for programs.

use super::table::Table;
use super::{Plan, Route};
use orcaferry_api::catalog::ForeignKey;
use serde_json::{Map, Value, json};

pub fn report(plan: &Plan, config: &str, skipped: &[String]) -> Value {
    let left_out = |(at, why): &(usize, String)| json!({ "source": plan.tables[*at].name, "reason": why });
    json!({
        "tables": Value::from_iter(plan.tables.iter().map(|it| table(plan, it))),
        "routes": Value::from_iter(plan.outline().into_iter().map(|at| route(plan, &plan.routes[at]))),
        "left_out": Value::from_iter(plan.left_out.iter().map(left_out)),
        "skipped": skipped,
        "config": plan.has_routes().then_some(config),
    })
}

fn table(plan: &Plan, table: &Table) -> Value {
    let (described, schema) = (&table.described, table.schema());
    let text = |text: &String| Some(text.clone()).filter(|text| !text.is_empty());
    let columns = schema.columns.iter().zip(&described.column_comments).map(|(column, comment)| {
        json!({ "name": column.name, "type": column.declared, "nullable": column.nullable, "comment": text(comment) })
    });
    let foreign_key = |key: &ForeignKey| {
        let parent = plan.tables.binary_search_by(|other| other.schema().table.cmp(&key.parent));
        let primary = parent.map(|at| primary_key(&plan.tables[at])).unwrap_or_default();
        let columns = if key.parent_columns.is_empty() { json!(primary) } else { json!(key.parent_columns) };
        json!({ "columns": key.columns, "parent": key.parent.to_string(), "parent_columns": columns })
    };
    let unique_keys = schema.keys.iter().skip(schema.has_primary_key.into()).map(|key| schema.names(key));
    json!({
        "name": schema.table.name,
        "owner": schema.table.owner,
        "comment": text(&described.comment),
        "rows": described.rows,
        "columns": Value::from_iter(columns),
        "primary_key": primary_key(table),
        "unique_keys": Value::from_iter(unique_keys),
        "foreign_keys": Value::from_iter(described.foreign_keys.iter().map(foreign_key)),
        "phone": table.phone.as_ref().map(|pick| &table.column(pick.at).name),
        "time": table.time.as_ref().map(|pick| &table.column(pick.at).name),
    })
}

fn primary_key(table: &Table) -> Vec<&str> {
    let schema = table.schema();
    schema.keys.first().filter(|_| schema.has_primary_key).map(|key| schema.names(key)).unwrap_or_default()
}

fn route(plan: &Plan, route: &Route) -> Value {
    let table = &plan.tables[route.table];
    let parent = route.parent.as_ref().map(|(_, link)| {
        let parent = &plan.tables[link.parent];
        let pairs = table.schema().names(&link.columns).into_iter().zip(parent.schema().names(&link.parent_columns));
        let on: Map<String, Value> = pairs.map(|(ours, theirs)| (ours.to_owned(), theirs.into())).collect();
        json!({ "source": parent.name, "on": on, "origin": link.origin })
    });
    json!({
        "source": table.name,
        "parent": parent,
        "table": route.target.0,
        "family": route.target.1,
        "key": route.key,
        "fallback_key": route.fallback_key,
        "prefix": route.prefix,
        "cell_time": route.cell_time.map(|at| &table.column(at).name),
        "exclude": Value::from_iter(route.exclude.iter().map(|(at, _)| &*table.column(*at).name)),
        "reasons": route.reasons,
        "checks": route.doubts,
    })
}

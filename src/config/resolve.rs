//! Binds each route to its table's columns, and has its key proven.

use super::table::Table;
use super::{Config, Problem, SourceUrl, TreeSpec, kafka};
use crate::halt::Halt;
use crate::mapping::proof::{self, Claim};
use crate::mapping::{CellTime, Condition, Layout, Link, Route, Shapes, Tree};
use orcaferry_api::{Schema, TableName};
use std::collections::BTreeMap;
use std::sync::Arc;

/// `schemas` has each route's table, by its name in the config, unless the source lacks it.
pub fn resolve(config: &Config, schemas: &BTreeMap<TableName, Arc<Schema>>) -> Result<Layout, Halt> {
    let mut problems = Vec::new();
    let bound: Vec<Vec<Option<Route>>> =
        config.trees.iter().map(|spec| routes(config, spec, schemas, &mut problems)).collect();

    let specs = config.trees.iter().flat_map(|tree| &tree.routes);
    let all: Vec<_> =
        specs.zip(bound.iter().flatten()).filter_map(|(spec, route)| Some((spec, route.as_ref()?))).collect();
    for (at, (spec, route)) in all.iter().enumerate() {
        let conflict = |(_, other): &(_, &Route)| {
            if other.schema.table == route.schema.table {
                return Some(format!(
                    "{} and {} are one table, and a table has only one route",
                    other.name, route.name
                ));
            }
            let column = proof::clash(route, other)?;
            Some(format!(
                "{} and {} could both write the cell {column} of one row in {}: keep them apart with prefix = \"{}.\"",
                other.name,
                route.name,
                route.target,
                route.schema.table.name.to_lowercase()
            ))
        };
        problems.extend(
            all[..at].iter().find_map(conflict).map(|message| Problem { span: spec.source.span.clone(), message }),
        );
    }
    if !problems.is_empty() {
        return Err(config.document.refuse(problems));
    }
    let tree = |(spec, routes): (&TreeSpec, Vec<Option<Route>>)| {
        let mut routes: Vec<Route> = routes.into_iter().flatten().collect();
        adopt(&mut routes);
        let followed = kafka::following(config.kafka.as_ref(), &config.source, spec, &routes[0]);
        Arc::new(Tree { routes, followed })
    };
    Ok(Layout { trees: config.trees.iter().zip(bound).map(tree).collect() })
}

/// A parent's trigger must also log the columns that its children refer to.
fn adopt(routes: &mut [Route]) {
    for index in (0..routes.len()).rev() {
        let Route { placing, read, cells, schema, parent, key, prefix, .. } = &mut routes[index];
        *read = [&cells[..], placing].concat();
        for columns in [placing, read] {
            columns.sort_by_key(|&at| &schema.columns[at].name);
            columns.dedup();
        }
        let borrowed: Vec<usize> = key.columns(true).chain(prefix.columns(true)).collect();
        if let Some(link) = parent.clone() {
            routes[link.route].children.insert(0, index);
            routes[link.route].placing.extend(link.parent_columns.into_iter().chain(borrowed));
        }
    }
}

fn routes(
    config: &Config,
    tree: &TreeSpec,
    schemas: &BTreeMap<TableName, Arc<Schema>>,
    problems: &mut Vec<Problem>,
) -> Vec<Option<Route>> {
    let mut routes: Vec<Option<Route>> = Vec::new();
    for (index, spec) in tree.routes.iter().enumerate() {
        let Some(mut table) = Table::new(config, spec, schemas) else {
            let message = match config.source.url {
                SourceUrl::Ddl { .. } => format!("the files of [source] ddl create no table {}", spec.table),
                _ => format!("the source has no table {}, or this account may not read it", spec.table),
            };
            problems.push(Problem { span: spec.source.span.clone(), message });
            routes.push(None);
            continue;
        };
        let above = spec.parent.as_ref().and_then(|link| Table::new(config, &tree.routes[link.route], schemas));
        let link = spec.parent.as_ref().zip(above.as_ref()).and_then(|(link, above)| table.link(link, above));
        let parent = spec.parent.as_ref().and_then(|link| routes[link.route].as_ref());
        let has_children = tree.routes.iter().filter_map(|child| child.parent.as_ref()).any(|link| link.route == index);
        let route = route(config, &mut table, above.as_ref(), index, link.zip(parent), has_children);
        if let Some((route, written)) = route.as_ref().zip(spec.own.fallback.as_ref()) {
            let leads = tree.routes[..index].iter().filter_map(|other| Some(other.own.fallback.as_ref()?.value.lead()));
            let proven = route.fallback.as_ref().map_or(Ok(()), |fallback| proof::falls_back(route, fallback, leads));
            table.note(&written.span, proven);
        }
        routes.push(route);
        problems.append(&mut table.problems);
    }
    routes
}

/// `None` if this route or its parent has a problem, which has then been noted.
fn route(
    config: &Config,
    table: &mut Table,
    parents_table: Option<&Table>,
    index: usize,
    parent: Option<(Link, &Route)>,
    has_children: bool,
) -> Option<Route> {
    let (spec, schema, above) = (table.spec, table.schema.clone(), parent.as_ref().map(|(_, above)| *above));
    let [key, prefix] = [&spec.key, &spec.prefix].map(|template| table.key(template, parents_table));
    let fallback = spec.own.fallback.as_ref().and_then(|template| table.key(template, None));
    let condition = spec.own.condition.as_ref().and_then(|parsed| {
        let bound = Condition::bind(&parsed.value, &schema, &|name| table.stored(name));
        table.note(&parsed.span, bound)
    });
    let (time, cells, encodings) = (table.time(above), table.cells(), table.encodings());
    let (mut key, prefix) = key.zip(prefix).filter(|_| parent.is_some() == spec.parent.is_some())?;

    let mut shapes = Shapes::of(index, &key, fallback.as_ref(), above.map(|above| &above.shapes));
    if spec.own.checked && !has_children && key.parts().nth(1).is_some() {
        key.loosen();
        shapes.loosen();
    }
    let apart =
        shapes.patterns().enumerate().map(|(at, pattern)| match fallback.as_ref().zip(spec.own.fallback.as_ref()) {
            Some((key, written)) if at + 1 == shapes.patterns().count() => (written, key, pattern, false),
            _ => (&spec.key, &key, pattern, false),
        });
    for (written, key, pattern, is_prefix) in apart.chain([(&spec.prefix, &prefix, &prefix.pattern, true)]) {
        table.note(&written.span, proof::parts_stay_apart(key, pattern, is_prefix))?;
    }
    let link = parent.as_ref().zip(parents_table).map(|((link, above), its)| (link, *above, &its.unique[..]));
    let (zone, unique, checked) = (&config.zone, &table.unique, spec.own.checked);
    let is_a_set = spec.own.query.is_some();
    let claim = Claim {
        schema: &schema,
        zone,
        unique,
        key: &key,
        prefix: &prefix,
        parent: link,
        has_children,
        checked,
        is_a_set,
        falls_back: fallback.is_some(),
    };
    let proven = proof::identifies(&claim).and_then(|proven| match proven.checked && spec.own.append_only {
        true => Err("a row must be erased when another takes its checked key: take out `append_only`".into()),
        false => Ok(proven),
    });
    let proven = table.note(&spec.key.span, proven)?;

    let time = time?;
    let mut placing: Vec<usize> = fallback.iter().chain([&key, &prefix]).flat_map(|key| key.columns(false)).collect();
    placing.extend(proven.identity.iter().chain(link.iter().flat_map(|(link, ..)| &link.columns)));
    placing.extend(condition.iter().flat_map(Condition::columns));
    placing.extend(if let CellTime::Column(at) = time { Some(at) } else { None });
    let enforced = |key: &Vec<usize>| key.iter().all(|at| proven.identity.contains(at));
    let mut route = Route {
        name: spec.source.value.clone(),
        id: spec.id(),
        index,
        target: Arc::new(spec.target.clone()),
        zone: config.zone.clone(),
        mutable: !spec.own.append_only || spec.keeps || above.is_some_and(|above| above.mutable || fallback.is_some()),
        parent: parent.map(|(link, _)| link),
        children: Vec::new(),
        key,
        fallback,
        shapes,
        prefix,
        condition,
        encoding: spec.own.encoding,
        encodings,
        checked: proven.checked,
        keeps: spec.keeps,
        query: spec.own.query.clone(),
        time,
        append_only: spec.own.append_only,
        cells,
        read: Vec::new(),
        identity_declared: !schema.keys.iter().any(enforced),
        identity: proven.identity,
        owner: proven.owner,
        key_identifies: proven.key_identifies,
        placing,
        schema,
    };
    store_identity(&mut route);
    if route.keeps && route.has_rowid() && route.key.parts().all(|part| !part.column.ty.is_time()) {
        let fault = "a new row can get the ROWID of a deleted one, and would overwrite it: add a time to the key";
        return table.note(&spec.key.span, Err(fault.into()));
    }
    let incomparable = route.cells.iter().map(|&at| &route.schema.columns[at]).find(|column| !column.ty.is_exact());
    if let Some(column) = incomparable.filter(|_| is_a_set && spec.own.identity.is_empty()) {
        let fault = format!("two rows of this query could differ in {} alone, and pass for one", column.name);
        return table
            .note(&spec.source.span, Err(format!("{fault}: name columns that tell them apart with `identity`")));
    }
    let bare =
        || "`columns` must name a column that is no part of the key, since a row without cells is not stored".into();
    table.note(&spec.source.span, if route.cells.is_empty() { Err(bare()) } else { Ok(route) })
}

/// HBase must tell whose a row's cells are: by its key, by the claims on its key, or else by cells.
fn store_identity(route: &mut Route) {
    let is_told = |at: usize| {
        route.cells.contains(&at) || route.spells(at) || (route.checked && !route.keeps && route.fallback.is_none())
    };
    let untold: Vec<usize> = route.identity.iter().copied().filter(|&at| !is_told(at)).collect();
    route.cells.extend(untold);
    route.cells.sort_by_key(|&at| &route.schema.columns[at].name);
}

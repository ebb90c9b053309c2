//! What a history has of cutover night: verifications in motion, damage and its repair, and the release.

use super::application;
use super::process::Fault;
use super::shape::{CUSTOMER, FLAT, Feed};
use super::world::{Running, World, pass};
use orcaferry::halt::Halt;
use orcaferry::health::gate::{self, Allowed};
use orcaferry::pipeline::retry_letters::Retries;
use orcaferry::pipeline::sync::Until;
use orcaferry::pipeline::verify::{Ceiling, Options};
use orcaferry::pipeline::{ending, write_unleased};
use orcaferry::state::Scope;
use orcaferry_api::{Kind, Mutation, Scan, Target};
use std::sync::Arc;

const REPAIR: Option<Ceiling> = Some(Ceiling(None));

/// A process that verifies again and again, and may repair. It ends with an error if it raises a false alarm.
pub fn verifier(world: &Arc<World>, skew: i64) -> Running {
    let ((process, job), world) = (world.configured_job(skew), world.clone());
    let (own, repair) = (job.clone(), REPAIR.filter(|_| job.source.is_some() && fastrand::bool()));
    let task = tokio::spawn(async move {
        loop {
            let scope = [Scope::Full, Scope::Changed][fastrand::usize(..2)];
            let mut found = Vec::new();
            let mut witness = |difference| {
                found.push(serde_json::to_string(&difference).unwrap());
                Ok(())
            };
            match world.verify(&own, Options { repair, witness: Some(&mut witness), ..Options::of(scope) }).await {
                Err(Halt::Usage(too_early)) if too_early.contains("not loaded") || too_early.contains("no full") => {}
                Err(halt) => return Err(halt),
                // A paused process's write is a real difference, until it has filed its rows.
                Ok(report)
                    if report.routes.iter().any(|it| it.counts.differing > 0)
                        && world.seen("damage") + world.seen("pause") == 0 =>
                {
                    return Err(Halt::Usage(format!("{:?}: a false alarm: {}", world.shape, found.concat())));
                }
                Ok(_) => world.note("verified in motion"),
            }
            own.retry.sleep(std::time::Duration::from_secs(2)).await?;
        }
    });
    Running { process, job, task }
}

/// A change that no feed sees, or one to the store.
pub fn damage(world: &World) {
    if world.shape.feed == Feed::WholeFromTheStart {
        return;
    }
    world.note("damage");
    // No verification can tell that the mirror has missed the delete of a row that is kept.
    if fastrand::bool() && (world.shape.feed == Feed::Triggers || !world.shape.keeps) {
        let database = &mut world.database();
        database.unseen = true;
        application::write(database);
        database.unseen = false;
        return;
    }
    let (target, mut store) = (Arc::new(Target { table: "t".into(), family: "f".into() }), world.store());
    let Some(row) = fastrand::choice(store.scan(&target, &Scan::default(), usize::MAX).rows) else { return };
    let (cell, later) = (fastrand::choice(&row.cells).unwrap(), i64::from(world.shape.dated && fastrand::bool()));
    let mut harm =
        Mutation::new(&target, [Kind::Put, Kind::Erase][fastrand::usize(..2)], &row.key, cell.timestamp + later, 0);
    harm.push(b"", &cell.qualifier, if harm.kind == Kind::Put { b"2" } else { b"" });
    store.apply(&[harm]);
}

/// With all at rest, a verification must find what is wrong, and a repair and a retry must leave nothing.
pub async fn mend(world: &Arc<World>) -> Result<(), String> {
    pass(10_000).await;
    let (job, is_wrong) = (world.job(0).1, !world.differences().is_empty());
    let report =
        world.verify(&job, Options { repair: REPAIR, resume: false, ..Options::of(Scope::Full) }).await.unwrap();
    let repaired = report.routes.iter().any(|route| route.counts.repaired > 0);
    let mut rejected = false;
    for tree in &world.layout().trees {
        let mut retries = Retries::new(&job, tree).await.unwrap();
        for route in &tree.routes {
            let mut range = Some(job.state().letter_range(route, None));
            while range.is_some() {
                let letters = job.state().letter_page(&mut range).await.unwrap();
                rejected |=
                    letters.iter().any(|filed| filed.letter.reason.cause == orcaferry::mapping::Cause::Rejected);
                retries.add(route, letters).await.unwrap();
            }
        }
    }
    world.drain().await;
    repaired.then(|| world.note("repaired"));
    // A letter excuses a row that HBase once rejected.
    match report.passed() && (repaired || !is_wrong || rejected) {
        true => Ok(()),
        false => {
            let left: Vec<_> = report.routes.iter().filter(|route| !route.counts.passed()).collect();
            Err(format!(
                "{:?}: after a repair {:?} is wrong, and verify has left {left:?}",
                world.shape,
                world.differences()
            ))
        }
    }
}

/// Deletes the roots with all that is theirs. Neither that nor a repair may take a cell from routes that keep.
pub async fn purge(world: &Arc<World>) -> Result<(), String> {
    let before = world.stored();
    for (table, id) in [CUSTOMER, FLAT].into_iter().flat_map(|table| (0..20).map(move |id| (table, id))) {
        application::cascade(&mut world.database(), table, id);
    }
    world.drain().await;
    world.verify(&world.job(0).1, Options { repair: REPAIR, resume: false, ..Options::of(Scope::Full) }).await.unwrap();
    world.note("purge");
    // Events come one by one, so for a moment a loser may own a key, or an order be an orphan.
    let (after, may_change_hands) = (world.stored(), world.layout().trees[0].root().checked);
    match before
        .iter()
        .find(|&(place, cell)| after.get(place) != Some(cell) && !may_change_hands && !place.1.starts_with("lost"))
    {
        Some(lost) => Err(format!("{:?}: a purge took {lost:?}", world.shape)),
        None => world.compare().await,
    }
}

/// Releases the trees while an old holder is paused with a write in hand. Whatever changes afterwards must be reported.
pub async fn release(world: &Arc<World>) -> Result<(), String> {
    let (job, trees, sleeper) = (world.configured_job(0).1, &world.layout().trees, world.start(0, Until::Stopped));
    sleeper.process.script().writes.push_back(Fault::Pause(120_000));
    for _ in 0..5 {
        application::write(&mut world.database());
    }
    world.database().open = None;
    pass(5000).await;
    sleeper.process.script().writes.clear();
    let _successor = world.start(fastrand::i64(..20_000), Until::Stopped);
    for _ in 0..20 {
        application::write(&mut world.database());
    }
    world.database().open = None;
    world.drain().await;
    // The mirror may have missed a change to a row that had no cells, which shows only now that it has some.
    let repair = REPAIR.filter(|_| world.seen("damage") > 0 && world.shape.feed != Feed::Triggers);
    world.verify(&job, Options { repair, ..Options::of(Scope::Full) }).await.unwrap();
    for (tree, route) in trees.iter().flat_map(|tree| tree.routes.iter().map(move |route| (tree, route))) {
        let mut range = Some(job.state().letter_range(route, None));
        while range.is_some() {
            let waivers: Vec<_> = job
                .state()
                .letter_page(&mut range)
                .await
                .unwrap()
                .iter()
                .map(|it| job.state().waiver(route, it))
                .collect();
            write_unleased(&job, &waivers).await.unwrap();
        }
        if route.index + 1 == tree.routes.len() {
            let list = gate::checklist(&job, tree, Allowed { no_heartbeat: true, no_source: true }).await.unwrap();
            if !list.open {
                return Err(format!("{:?}: the gate stays closed: {:?}", world.shape, list.items));
            }
        }
    }
    // A release waits for its own clock to pass those of all daemons, some of which were an hour ahead.
    let latest = world.job(3_600_000).1;
    futures::future::try_join_all(trees.iter().map(|tree| ending::release(&latest, &tree.root().id))).await.unwrap();
    world.note("release");
    let before = world.stored();
    for _ in 0..10 {
        application::write(&mut world.database());
    }
    let _newcomer = world.start(0, Until::Stopped);
    pass(130_000).await;

    let mut reported = Vec::new();
    for tree in trees {
        let mut range = Some(job.state().written_range(tree));
        while range.is_some() {
            reported.extend(
                job.state().written(&mut range).await.unwrap().iter().map(|it| it.slot.within(tree).unwrap().key),
            );
        }
    }
    let after = world.stored();
    for place @ (_, key, _) in before.keys().chain(after.keys()).filter(|&place| before.get(place) != after.get(place))
    {
        world.note("write after the release");
        if !reported.contains(&key.clone().into_bytes()) {
            return Err(format!("{:?}: {place:?} changed after the release, and nobody said so", world.shape));
        }
    }
    Ok(())
}

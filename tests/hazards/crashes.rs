//! Races between processes, each provoked at its exact moment in simulated time.

use crate::simulation::process::Fault;
use crate::simulation::shape::{CUSTOMER, ORDERS, Record, Shape};
use crate::simulation::world::{Running, World, pass, simulate, until};
use orcaferry::pipeline::sync::Until;
use orcaferry::state::Image;
use std::sync::Arc;

fn customer(phone: &'static str, a: &'static str) -> Option<Record> {
    Some(Record { id: 1, phone: Some(phone), at: Some(1), a: Some(a), ..Record::default() })
}

/// Runs a story on one customer, with a business time and without, and then drains and compares.
fn on_one_customer(story: impl AsyncFn(&Arc<World>)) {
    for dated in [true, false] {
        simulate(1, async {
            let world = World::new(Shape { dated, order_rows: true, chunk_rows: 9, ..Shape::default() });
            world.database().set(CUSTOMER, 1, customer("10", "first"));
            world.init().await;
            story(&world).await;
            world.drain().await;
            world.compare().await.unwrap();
        });
    }
}

async fn drained(world: &World) {
    until(|| world.database().queue.is_empty()).await;
}

/// A daemon whose next write, of the value `old`, meets this fault. The source has a newer value by the time it returns.
async fn writing_an_old_value(world: &Arc<World>, fault: Fault, event: &str) -> Running {
    world.drain().await;
    let running = world.start(0, Until::Stopped);
    running.process.script().writes.push_back(fault);
    world.database().set(CUSTOMER, 1, customer("10", "old"));
    until(|| world.seen(event) > 0).await;
    world.database().set(CUSTOMER, 1, customer("20", "new"));
    running
}

#[test]
fn a_childs_chunk_never_lands_after_its_parent_was_synced_to_a_new_key() {
    on_one_customer(async |world| {
        world.database().set(ORDERS, 2, Some(Record { id: 2, parent: Some(1), ..Record::default() }));
        let copier = world.start(0, Until::Stopped);
        copier.process.script().writes.extend([Fault::Late(1900); 2]);
        until(|| world.seen("late write") == 2).await;
        world.database().set(CUSTOMER, 1, customer("20", "first"));
    });
}

#[test]
fn a_write_that_timed_out_cannot_land_over_a_newer_one() {
    on_one_customer(async |world| drop(writing_an_old_value(world, Fault::Late(1900), "late write").await));
}

#[test]
fn a_dead_processs_write_cannot_land_over_its_successors() {
    on_one_customer(async |world| writing_an_old_value(world, Fault::Late(1900), "late write").await.task.abort());
}

#[test]
fn a_paused_holder_files_what_it_overwrote() {
    on_one_customer(async |world| {
        let _paused = writing_an_old_value(world, Fault::Pause(20_000), "pause").await;
        let _successor = world.start(0, Until::Stopped);
        drained(world).await;
        until(|| world.seen("request filed") > 0).await;
    });
}

#[test]
fn a_replay_that_read_an_old_row_cannot_write_it_over_a_newer_one() {
    on_one_customer(async |world| {
        let (daemon, tree) = (world.start(0, Until::Stopped), &world.layout().trees[0]);
        let read = Image::of(tree.root(), &customer("10", "first").unwrap().row(&tree.root().cells));
        world.database().set(CUSTOMER, 1, customer("10", "new"));
        drained(world).await;
        daemon.job.state().file_request(tree, &[read]).await.unwrap();
        pass(3000).await;
        assert!(daemon.job.state().requests(tree).await.unwrap().removals.is_empty());
    });
}

#[test]
fn a_chunk_that_is_written_again_after_a_synced_delete_does_not_bring_the_row_back() {
    on_one_customer(async |world| {
        let paused = world.start(0, Until::Stopped);
        paused.process.script().writes.push_back(Fault::Pause(30_000));
        until(|| world.seen("pause") > 0).await;
        world.database().set(CUSTOMER, 1, None);
        world.drain().await;
        assert!(paused.process.is_paused(), "the chunk was taken over, and the delete synced, during the pause");
        until(|| world.seen("request filed") > 0).await;
    });
}

#[test]
fn a_paused_holder_that_is_told_to_stop_files_its_rows_although_the_store_fails_at_first() {
    on_one_customer(async |world| {
        let paused = writing_an_old_value(world, Fault::Pause(20_000), "pause").await;
        let until_then = tokio::time::Instant::now() + std::time::Duration::from_secs(25);
        paused.process.script().outage = Some((until_then, orcaferry_api::System::HBase.timeout("blocked")));
        paused.job.retry.stop.cancel();
        world.drain().await;
        until(|| world.seen("request filed") > 0).await;
    });
}

#[test]
fn a_successor_whose_clock_is_behind_still_wins() {
    on_one_customer(async |world| {
        for (skew, value, killed) in [(86_400_000, "ahead", true), (0, "right", false), (-86_400_000, "behind", false)]
        {
            let running = world.start(skew, Until::Stopped);
            world.database().set(CUSTOMER, 1, customer("10", value));
            drained(world).await;
            if killed {
                running.task.abort()
            } else {
                running.job.retry.stop.cancel()
            }
            world.compare().await.unwrap();
        }
    });
}

#[test]
fn a_drain_waits_out_ten_seconds_of_a_busy_region_with_no_dead_letter() {
    on_one_customer(async |world| {
        world.drain().await;
        world.database().set(CUSTOMER, 1, customer("20", "new"));
        let (running, began) = (world.start(0, Until::Drained), tokio::time::Instant::now());
        running.process.script().writes.extend([Fault::Busy; 1000]);
        pass(10_000).await;
        let attempts = 1000 - std::mem::take(&mut running.process.script().writes).len();
        running.task.await.unwrap().unwrap();
        assert!((5..30).contains(&attempts), "it backed off, and made {attempts} attempts");
        assert!(began.elapsed().as_secs() < 14);
    });
}

#[test]
fn lag_is_near_sixty_after_a_blocked_minute_and_near_zero_after_an_idle_one() {
    on_one_customer(async |world| {
        let running = world.start(0, Until::Stopped);
        let lag = || (running.job.wall)() - running.job.metrics().synced_until("CUSTOMER").unwrap();
        pass(60_000).await;
        assert!(lag() < 1000, "{}", lag());
        let until = tokio::time::Instant::now() + std::time::Duration::from_secs(60);
        running.process.script().outage = Some((until, orcaferry_api::System::HBase.timeout("blocked")));
        world.database().set(CUSTOMER, 1, customer("10", "new"));
        pass(59_900).await;
        assert!((59_000..61_000).contains(&lag()), "{}", lag());
        pass(8000).await;
        assert!(lag() < 1000, "{}", lag());
    });
}

#[test]
fn a_holder_that_is_paused_across_the_release_reports_its_keys_and_raises_the_alert() {
    for dated in [true, false] {
        simulate(1, async {
            let world = World::new(Shape { dated, ..Shape::default() });
            world.database().set(CUSTOMER, 1, customer("10", "first"));
            world.init().await;
            let paused = writing_an_old_value(&world, Fault::Pause(60_000), "pause").await;
            world.drain().await;
            let (job, tree) = (world.job(0).1, &world.layout().trees[0]);
            orcaferry::pipeline::ending::release(&job, &tree.root().id).await.unwrap();
            assert!(paused.process.is_paused());
            until(|| paused.job.metrics().render().contains("orcaferry_late_keys{tree=\"CUSTOMER\"} 1")).await;
            let late = job.state().written(&mut Some(job.state().written_range(tree))).await.unwrap();
            assert_eq!(late[0].slot.within(tree).unwrap().key, b"01");
        });
    }
}

//! One random history: the application writes while processes start, die, stop and are paused.

use super::process::Fault;
use super::shape::{Feed, Shape};
use super::world::{Running, Tally, World, pass, simulate, until};
use super::{application, cutover};
use orcaferry::halt::Halt;
use orcaferry::pipeline::sync::Until;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

pub fn run(seed: u64) -> (Tally, Result<(), String>) {
    simulate(seed, async {
        let world = World::new(Shape::random());
        let outcome = tokio::time::timeout(Duration::from_secs(3000), play(&world)).await;
        (
            world.tally.lock().unwrap().clone(),
            outcome.unwrap_or_else(|_| Err(format!("{:?}: it never drained", world.shape))),
        )
    })
}

fn start(world: &Arc<World>) -> Running {
    world.start(fastrand::i64(-3_600_000..3_600_000), Until::Stopped)
}

async fn play(world: &Arc<World>) -> Result<(), String> {
    for _ in 0..40 {
        application::write(&mut world.database());
    }
    world.init().await;
    world.fault_rate.store([0, 3, 10, 20][fastrand::usize(..4)], Ordering::Relaxed);

    // A process that is paused and then killed before it can file its rows is beyond what the design promises.
    let (mut mortal, mut spared, mut stopping) = (vec![start(world)], Vec::new(), Vec::new());
    let [verifying, damaging, releasing] = [4, 5, 12].map(|odds| fastrand::u8(..odds) == 0);
    mortal.extend(verifying.then(|| cutover::verifier(world, fastrand::i64(-3_600_000..3_600_000))));
    for _ in 0..fastrand::usize(1..120) {
        pass([0, 10, 100, 600][fastrand::usize(..4)]).await;
        let event = fastrand::u8(..50);
        if event < 6 && event > 3 && world.shape.feed != Feed::Triggers {
            world.note(if event == 4 { "resend" } else { "rebalance" });
            let broker = &mut world.database().broker;
            if event == 4 {
                broker.resend(&world.shape, fastrand::usize(..12))
            } else {
                broker.rebalances += 1
            }
            continue;
        }
        if event > 46 && damaging {
            cutover::damage(world);
            continue;
        }
        if event > 3 {
            let written = application::write(&mut world.database());
            world.note(written);
            continue;
        }
        if event > 0 || mortal.len() > 3 {
            let victim = mortal.swap_remove(fastrand::usize(..mortal.len()));
            match event {
                1 => {
                    world.note("signal");
                    victim.job.retry.stop.cancel();
                    stopping.push(victim);
                }
                2 => {
                    victim.process.script().writes.push_back(Fault::Pause(fastrand::u64(1000..10_000)));
                    spared.push(victim);
                }
                _ => {
                    world.note("kill");
                    victim.task.abort();
                }
            }
        }
        mortal.push(start(world));
    }
    if world.database().open.is_some() {
        let ended = application::toggle_long_transaction(&mut world.database());
        world.note(ended);
    }

    pass(fastrand::u64(..3000)).await;
    world.fault_rate.store(0, Ordering::Relaxed);
    spared.iter().for_each(|running| running.process.script().writes.clear());
    until(|| spared.iter().all(|running| !running.process.is_paused())).await;
    pass(if spared.is_empty() { 0 } else { 5000 }).await;
    for running in mortal.into_iter().chain(spared).chain(stopping) {
        running.job.retry.stop.cancel();
        match running.task.await.unwrap() {
            Err(Halt::Stopped) => {}
            other => return Err(format!("a process ended with {other:?}")),
        }
    }
    world.drain().await;
    if world.seen("damage") > 0 {
        cutover::mend(world).await?;
    }
    world.compare().await?;
    if world.shape.keeps && !releasing {
        cutover::purge(world).await?;
    }
    if releasing { cutover::release(world).await } else { Ok(()) }
}

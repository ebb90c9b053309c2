use super::context::{Chosen, Context};
use super::output::{self, counted, number, printable, say};
use super::{Report, Verdict};
use crate::halt::{Halt, Result};
use crate::health;
use crate::job::Job;
use crate::mapping::{Cause, Route};
use crate::pipeline::retry_letters::Retries;
use crate::pipeline::sync::{self, Until};
use crate::pipeline::write_unleased;
use crate::state::{Filed, Phase};
use serde_json::json;

#[derive(clap::Subcommand)]
pub enum Action {
    /// Count them by reason, and show a page of them
    List {
        #[command(flatten)]
        which: Which,
        /// How many to show
        #[arg(long, default_value_t = 20, value_name = "N")]
        limit: usize,
        /// Go on after the letter with this id, and count nothing
        #[arg(long, value_name = "ID")]
        after: Option<String>,
        #[command(flatten)]
        report: Report,
    },
    /// Read their rows or events again, and write those that can be mapped now
    Retry(Which),
    /// Accept that their rows are not in HBase, so that they no longer close the gate
    #[command(group = clap::ArgGroup::new("some").required(true).multiple(true).args(["reason", "id", "all"]))]
    Waive {
        #[command(flatten)]
        which: Which,
        /// Every dead letter that there is now
        #[arg(long, conflicts_with_all = ["reason", "id"])]
        all: bool,
    },
}

#[derive(clap::Args)]
pub struct Which {
    /// Only those with this cause. May be repeated
    #[arg(long, value_enum, value_name = "CAUSE", ignore_case = true)]
    reason: Vec<Cause>,
    /// Only this one, as `list` names it. May be repeated
    #[arg(long, value_name = "ID")]
    id: Vec<String>,
}

fn id(route: &Route, filed: &Filed) -> String {
    format!("{}/{}", route.name, filed.id)
}

impl Which {
    fn has_cause(&self, cause: Cause) -> bool {
        self.reason.is_empty() || self.reason.contains(&cause)
    }

    /// Hands over the route's letters a page at a time, while `each` wants more.
    async fn pages(
        &self,
        job: &Job,
        route: &Route,
        after: Option<&str>,
        mut each: impl AsyncFnMut(Vec<Filed>) -> Result<bool>,
    ) -> Result<()> {
        let named = self.id.iter().filter_map(|id| id.rsplit_once('/')).filter(|(name, _)| *name == route.name);
        let mut ranges: Vec<_> = named.map(|(_, id)| job.state().one_letter(route, id)).collect();
        ranges.extend(self.id.is_empty().then(|| job.state().letter_range(route, after)));
        for mut range in ranges.into_iter().map(Some) {
            while range.is_some() {
                let mut page = job.retry.unless_stopped(job.state().letter_page(&mut range)).await??;
                page.retain(|filed| self.has_cause(filed.letter.reason.cause));
                if !each(page).await? {
                    return Ok(());
                }
            }
        }
        Ok(())
    }
}

pub async fn run(context: &Context, action: &Action) -> Result<Verdict> {
    let (chosen, job) = (context.resolve_after_init().await?, context.patient_job());
    let routes: Vec<&Route> = chosen.routes.iter().map(|(tree, at)| &tree.routes[*at]).collect();
    match action {
        Action::List { which, limit, after, report } => {
            list(&job, &routes, which, *limit, after.as_deref(), *report).await
        }
        Action::Waive { which, .. } => waive(&job, &routes, which).await,
        Action::Retry(which) => {
            let retried = retry(&job, &chosen, which).await;
            context.close().await;
            retried?;
            list(&job, &routes, which, 0, None, Report::default()).await
        }
    }
}

async fn list(
    job: &Job,
    routes: &[&Route],
    which: &Which,
    limit: usize,
    after: Option<&str>,
    report: Report,
) -> Result<Verdict> {
    let (mut groups, mut page) = (Vec::new(), Vec::new());
    for route in routes.iter().filter(|_| after.is_none()) {
        groups.extend(
            health::letters(job, route)
                .await?
                .into_iter()
                .filter(|it| which.has_cause(it.cause))
                .map(|it| (&route.name, it)),
        );
    }
    let (first, mut after) = match after.map(|id| id.rsplit_once('/')) {
        None => (0, None),
        Some(parts) => parts
            .and_then(|(name, id)| Some((routes.iter().position(|route| route.name == name)?, Some(id))))
            .ok_or_else(|| Halt::Usage("--after takes an id as `orcaferry dead-letters list` shows it".into()))?,
    };
    for &route in routes[first..].iter().filter(|_| limit > 0) {
        let keep = async |more: Vec<Filed>| {
            page.extend(more.into_iter().take(limit + 1).map(|filed| (route, filed)));
            Ok(page.len() <= limit)
        };
        which.pages(job, route, after.take(), keep).await?;
        if page.len() > limit {
            break;
        }
    }
    let next = page.get(limit).and(page.get(limit.wrapping_sub(1))).map(|(route, filed)| id(route, filed));
    page.truncate(limit);
    let subject = |route: &Route, filed: &Filed| match filed.letter.event() {
        Some((partition, offset)) => {
            json!({ "topic": partition.topic, "partition": partition.number, "offset": offset })
        }
        None => json!(route.show_identity(&filed.letter.identity)),
    };
    let owner = |route: &Route, filed: &Filed| Some(json!(route.show_identity(filed.letter.reason.owner.as_ref()?)));
    let verdict =
        Verdict::good_if(groups.iter().all(|(_, it)| it.rows == 0) && page.iter().all(|(_, filed)| filed.waived));
    if report.json {
        let group = |(route, it): &(_, health::Letters)| json!({ "route": route, "cause": it.cause, "reason": it.reason, "rows": it.rows, "waived": it.waived });
        let letter = |(route, filed): &(&Route, Filed)| {
            let (reason, identity) = (&filed.letter.reason, subject(route, filed));
            json!({ "id": id(route, filed), "route": route.name, "identity": identity, "owner": owner(route, filed), "cause": reason.cause, "reason": reason.to_string(), "waived": filed.waived })
        };
        output::json(
            &json!({ "reasons": groups.iter().map(group).collect::<Vec<_>>(), "letters": page.iter().map(letter).collect::<Vec<_>>(), "next": next }),
        );
        return Ok(verdict);
    }
    if groups.is_empty() && page.is_empty() {
        say("There are no such dead letters.");
    } else if !groups.is_empty() {
        let row = |(route, it): (&String, health::Letters)| {
            [route.clone(), it.cause.name(), it.reason, number(it.rows), number(it.waived)]
        };
        output::table(["route", "cause", "reason", "open", "waived"], 3, groups.into_iter().map(row));
    }
    for (route, filed) in &page {
        let waived = if filed.waived { " (waived)" } else { "" };
        let owner = owner(route, filed).map(|owner| format!(" by {owner}")).unwrap_or_default();
        say(printable(&format!(
            "{}  {}  {}{owner}{waived}",
            id(route, filed),
            subject(route, filed),
            filed.letter.reason.cause.name()
        )));
    }
    next.into_iter().for_each(|id| say(format!("For the next page, add --after '{id}'")));
    Ok(verdict)
}

async fn waive(job: &Job, routes: &[&Route], which: &Which) -> Result<Verdict> {
    let mut count = 0;
    for route in routes {
        let waive = async |page: Vec<Filed>| {
            let waivers: Vec<_> =
                page.iter().filter(|filed| !filed.waived).map(|filed| job.state().waiver(route, filed)).collect();
            count += waivers.len() as u64;
            write_unleased(job, &waivers).await.map(|()| true)
        };
        which.pages(job, route, None, waive).await?;
    }
    job.state().set_control(|control| control.waivers = fastrand::u64(..)).await?;
    say(format!("Waived {}.", counted(count, "dead letter")));
    Ok(Verdict::Good)
}

async fn retry(job: &Job, chosen: &Chosen, which: &Which) -> Result<()> {
    let paused = job.state().control().await?.paused;
    for tree in &chosen.trees {
        let phase = job.state().tree(&tree.root().id).await?.map_or(Phase::Loading, |record| record.phase);
        if phase != Phase::Loaded || paused.contains(&tree.root().id) {
            let state = if phase == Phase::Loaded { "paused" } else { phase.name() };
            return Err(Halt::Usage(format!("{} is {state}, so nothing can be written to it", tree.name())));
        }
    }
    let (mut trees, mut count) = (Vec::new(), 0);
    for tree in &chosen.trees {
        let mut retries = Retries::new(job, tree).await?;
        for (_, at) in chosen.routes.iter().filter(|(own, _)| own.root().id == tree.root().id) {
            let route = &tree.routes[*at];
            which.pages(job, route, None, async |page| retries.add(route, page).await.map(|()| true)).await?;
        }
        retries.rewind().await?;
        retries.skipped.iter().for_each(|(why, &count)| {
            say(format!("{} of {} cannot be retried: {why}.", counted(count, "dead letter"), tree.name()))
        });
        trees.extend((retries.asked > 0).then(|| tree.clone()));
        count += retries.asked;
    }
    sync::run(job, &trees, Until::Drained).await?;
    say(format!("Retried {}.", counted(count, "dead letter")));
    Ok(())
}

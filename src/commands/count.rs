use super::context::Context;
use super::output::{self, number};
use super::{Report, Verdict};
use crate::halt::Result;
use crate::pipeline::count::{self, Count};

pub async fn run(context: &Context, report: Report) -> Result<Verdict> {
    let chosen = context.resolve_after_init().await?;
    let counts = count::run(&context.patient_job(), &chosen.layout, &chosen.routes).await?;
    let equal: Option<bool> = counts.iter().try_fold(true, |equal, count| Some(equal & count.agrees()?));
    if report.json {
        output::json(&serde_json::json!({ "equal": equal, "routes": counts }));
    } else {
        let row = |Count { route, source, hbase, keeps }| {
            let difference = source.map_or("-".into(), |source| {
                format!("{}{}", hbase as i64 - source as i64, if keeps && hbase > source { " kept" } else { "" })
            });
            [route, source.map_or("-".into(), number), number(hbase), difference]
        };
        output::table(["route", "source", "HBase", "difference"], 1, counts.into_iter().map(row));
    }
    Ok(Verdict::good_if(equal != Some(false)))
}

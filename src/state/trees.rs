use super::{LeaseName, State, Stored};
use crate::halt::{Halt, Result};
use crate::mapping::{CellTime, Encoding, Following, Key, Route, Tree};
use orcaferry_api::System;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

/// Written when a tree's snapshot begins, once capture is in place and the transactions from before it have ended.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct TreeRecord {
    pub phase: Phase,
    pub layout: BTreeMap<String, String>,
    /// The ids of its routes, the root's first.
    pub routes: Vec<String>,
    /// The timestamp of all that the snapshot writes without a business time. The sync's clock starts above it.
    #[serde(deserialize_with = "super::plausible")]
    pub base_time: i64,
    /// Says why rows are known to be wrong although it is synced, until a full verification has passed.
    pub doubt: Option<String>,
    /// Drawn anew by whatever makes the verifications so far worthless.
    pub epoch: u64,
    /// Whether the keys that are written are logged, for `verify --changed`.
    pub logging: bool,
    /// Whether the rows that HBase had stand in for its snapshot.
    #[serde(default)]
    pub adopted: bool,
}

/// Each survives a restart.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Phase {
    Loading,
    Loaded,
    /// Changes went unseen, and nothing is written until a repair or a reload. It says why, and what to do.
    Stale(String),
    /// A reload is removing its cells and its records, this one last.
    Clearing,
    /// Nothing writes to it again.
    Released,
}

impl Phase {
    pub fn name(&self) -> &'static str {
        match self {
            Self::Loading | Self::Clearing => "loading",
            Self::Loaded => "loaded",
            Self::Stale(_) => "stale",
            Self::Released => "released",
        }
    }
}

impl TreeRecord {
    pub fn has_triggers(&self) -> bool {
        self.layout.get("capture").is_some_and(|capture| capture == "trigger")
    }

    /// The phase as users see it, where a tree in doubt is stale.
    pub fn shown(&self) -> Phase {
        match (&self.phase, &self.doubt) {
            (Phase::Loaded, Some(doubt)) => Phase::Stale(doubt.clone()),
            (phase, _) => phase.clone(),
        }
    }
}

/// Each setting that decides a tree's cells or its records, by a name fit for a message. Its columns are recorded apart.
pub fn layout_of(tree: &Tree) -> BTreeMap<String, String> {
    let capture = match &tree.followed {
        Following::Nothing => "none",
        Following::Triggers => "trigger",
        Following::Topics(_) if tree.is_mirrored() => "kafka, mirrored",
        Following::Topics(_) => "kafka, flat",
    };
    let zone = tree.root().zone.iana_name().unwrap_or_default();
    let mut layout = BTreeMap::from([("capture".into(), capture.into()), ("timezone".into(), zone.into())]);
    for route in &tree.routes {
        let names = |route: &Route, columns: &[usize]| route.schema.names(columns).join(", ");
        let parent = route.parent.as_ref().map(|link| {
            let (above, mut pairs) = (&tree.routes[link.route], Vec::new());
            for (&own, &its) in link.columns.iter().zip(&link.parent_columns) {
                pairs.push(format!("{} = {}", names(route, &[own]), names(above, &[its])));
            }
            pairs.sort();
            format!("{} on {}", above.id, pairs.join(", "))
        });
        let forms = route.cells.iter().filter(|&&at| route.encodings[at] != route.encoding);
        let forms = forms.map(|&at| format!("{} = {}", names(route, &[at]), route.encodings[at].name()));
        let settings = [
            ("table", route.target.table.clone()),
            ("family", route.target.family.clone()),
            ("key", route.key.spelling()),
            ("fallback_key", route.fallback.as_ref().map(Key::spelling).unwrap_or_default()),
            ("query", route.query.clone().unwrap_or_default()),
            ("checked", if route.checked { "true".into() } else { String::new() }),
            ("where", route.condition.as_ref().map(|it| it.spelling.clone()).unwrap_or_default()),
            ("encoding", if route.encoding == Encoding::Text { String::new() } else { route.encoding.name().into() }),
            ("bytes", forms.collect::<Vec<_>>().join(", ")),
            ("prefix", route.prefix.spelling()),
            ("parent", parent.unwrap_or_default()),
            ("cell_time", if let CellTime::Column(at) = route.time { names(route, &[at]) } else { String::new() }),
            ("identity", names(route, &route.identity)),
            ("append_only", if route.append_only { "true".into() } else { String::new() }),
        ];
        let set = settings.into_iter().filter(|(_, value)| !value.is_empty());
        layout.extend(set.map(|(name, value)| (format!("{name} of {}", route.id), value)));
    }
    layout
}

impl State<'_> {
    /// `id` is that of the tree's root.
    pub async fn tree(&self, id: &str) -> Result<Option<TreeRecord>> {
        Ok(self.read(&self.key("tree", &[id])).await?.map(|stored| stored.record))
    }

    /// The root ids of all the trees that have begun.
    pub async fn roots(&self) -> Result<Vec<String>> {
        let mut roots = Vec::new();
        self.each(&self.key("tree", &[""]), |_, tree: Stored<TreeRecord>| {
            roots.extend(tree.record.routes.into_iter().next())
        })
        .await?;
        Ok(roots)
    }

    /// Fails unless the sync may write the tree. Another process may have seen why not, and this one not.
    pub async fn require_current(&self, tree: &Tree) -> Result<TreeRecord> {
        match self.tree(&tree.root().id).await? {
            Some(TreeRecord { phase: Phase::Stale(message), .. }) => Err(System::Source.stale(message).into()),
            Some(record) if record.phase == Phase::Loaded && record.layout == layout_of(tree) => Ok(record),
            _ => Err(Halt::Superseded),
        }
    }

    /// Gives the record of whoever came first.
    pub async fn begin_tree(&self, tree: &Tree, adopted: bool) -> Result<TreeRecord> {
        // A reload has left markers, up to its lease's clock.
        let ceiling = self.lease(&LeaseName::of(tree)).await?.map_or(0, |lease| lease.record.ceiling);
        let record = TreeRecord {
            phase: Phase::Loading,
            layout: layout_of(tree),
            routes: tree.routes.iter().map(|route| route.id.clone()).collect(),
            base_time: (self.job.wall)().max(ceiling + 1),
            doubt: adopted.then(|| {
                format!(
                    "{} is stale, because its rows were adopted and not copied: run `orcaferry verify`",
                    tree.name()
                )
            }),
            adopted,
            epoch: fastrand::u64(..),
            logging: false,
        };
        Ok(self.swap(&self.key("tree", &[&tree.root().id]), None, record).await?.record)
    }

    /// Changes a tree's record, unless the tree has been reloaded since it was `seen`. Gives what stands afterwards.
    pub async fn change_tree(
        &self,
        id: &str,
        seen: &TreeRecord,
        change: impl Fn(&mut TreeRecord),
    ) -> Result<TreeRecord> {
        let changed = |was: Option<&TreeRecord>| {
            let mut record = was.filter(|was| was.base_time == seen.base_time)?.clone();
            change(&mut record);
            Some(record)
        };
        self.update(&self.key("tree", &[id]), changed).await?.ok_or(Halt::Superseded)
    }

    /// From loading to loaded, or from either to stale.
    pub async fn advance(&self, tree: &Tree, seen: &TreeRecord, phase: Phase) -> Result<TreeRecord> {
        let advance = |record: &mut TreeRecord| {
            if matches!((&record.phase, &phase), (Phase::Loading, _) | (Phase::Loaded, Phase::Stale(_))) {
                (record.phase, record.epoch) = (phase.clone(), fastrand::u64(..));
            }
        };
        let record = self.change_tree(&tree.root().id, seen, advance).await?;
        self.job.metrics().set_phase(tree.name(), &record.shown());
        Ok(record)
    }
}

//! What a statement can do to one table.

use orcaferry_api::TableName;

/// Each with its line.
pub(super) type Edits = Vec<(usize, Edit)>;

#[derive(Clone)]
pub(super) enum Edit {
    AddColumn {
        name: String,
        declared: String,
    },
    ModifyColumn {
        name: String,
        declared: Option<String>,
    },
    AllowNull(String),
    DropColumn(String),
    RenameColumn {
        from: String,
        to: String,
    },
    AddConstraint(Constraint),
    SetState(Which, State),
    DropConstraint(Which),
    RenameConstraint {
        from: String,
        to: String,
    },
    AddIndex(Index),
    SetUsable(String, bool),
    DropIndex(String),
    DropIndexOf(Which),
    RenameIndex {
        from: String,
        to: String,
    },
    RenameTable(String),
    /// On a column, or else on the table.
    Comment {
        column: Option<String>,
        text: String,
    },
    Temporary,
}

impl Edit {
    /// Whether a column or a key would be wrong or missing without it.
    pub fn shapes(&self) -> bool {
        match self {
            Self::AddColumn { .. } | Self::RenameColumn { .. } => true,
            Self::ModifyColumn { declared, .. } => declared.is_some(),
            Self::AddConstraint(constraint) => constraint.is_key(),
            Self::AddIndex(index) => index.unique,
            _ => false,
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Rule {
    Primary,
    Unique,
    NotNull,
    Other,
}

/// What a statement says about a constraint.
#[derive(Clone, Copy, Default)]
pub(super) struct State {
    pub enabled: Option<bool>,
    pub validated: Option<bool>,
}

#[derive(Clone)]
pub(super) enum Which {
    Named(String),
    Primary,
    Unique(Vec<String>),
}

#[derive(Clone)]
pub(super) struct Constraint {
    pub name: Option<String>,
    pub rule: Rule,
    pub columns: Vec<String>,
    /// For a foreign key, the parent and its columns.
    pub references: Option<(TableName, Vec<String>)>,
    pub enabled: bool,
    pub validated: bool,
}

impl Constraint {
    pub fn new(name: Option<String>, rule: Rule, columns: Vec<String>) -> Self {
        Self { name, rule, columns, references: None, enabled: true, validated: true }
    }

    /// ENABLE alone validates, and DISABLE alone does not.
    pub fn set(&mut self, state: State) {
        self.enabled = state.enabled.unwrap_or(self.enabled);
        self.validated = state.validated.or(state.enabled).unwrap_or(self.validated);
    }

    pub fn is_key(&self) -> bool {
        matches!(self.rule, Rule::Primary | Rule::Unique)
    }

    pub fn is(&self, which: &Which) -> bool {
        match which {
            Which::Named(name) => self.name.as_ref() == Some(name),
            Which::Primary => self.rule == Rule::Primary,
            Which::Unique(columns) => self.rule == Rule::Unique && self.columns == *columns,
        }
    }
}

#[derive(Clone)]
pub(super) struct Index {
    pub name: String,
    pub unique: bool,
    pub usable: bool,
    /// None for an expression.
    pub columns: Vec<Option<String>>,
}

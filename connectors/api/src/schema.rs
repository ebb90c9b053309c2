use std::fmt;

const ROWID: &str = "ROWID";

/// A source table, spelled as its dictionary spells it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct TableName {
    pub owner: Option<String>,
    pub name: String,
}

impl TableName {
    /// Reads `TABLE` or `OWNER.TABLE` as Oracle does: a part folds to upper case unless it is in double quotes.
    pub fn parse(text: &str) -> Option<Self> {
        fn part(text: &str) -> Option<(String, &str)> {
            let (name, rest) = match text.strip_prefix('"') {
                Some(quoted) => quoted.split_once('"').map(|(name, rest)| (name.to_owned(), rest))?,
                None => {
                    let (name, rest) = text.split_at(text.find(['.', '"']).unwrap_or(text.len()));
                    (name.trim().to_ascii_uppercase(), rest)
                }
            };
            (!name.is_empty() && !name.contains(char::is_control)).then_some((name, rest))
        }
        match part(text.trim())? {
            (name, "") => Some(Self { owner: None, name }),
            (owner, rest) => match part(rest.strip_prefix('.')?)? {
                (name, "") => Some(Self { owner: Some(owner), name }),
                _ => None,
            },
        }
    }

    /// Reads a name as it is displayed, where the first dot ends the owner.
    pub fn from_display(text: &str) -> Self {
        let (owner, name) = text.split_once('.').map_or((None, text), |(owner, name)| (Some(owner.to_owned()), name));
        Self { owner, name: name.to_owned() }
    }
}

impl fmt::Display for TableName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.owner {
            Some(owner) => write!(f, "{owner}.{}", self.name),
            None => f.write_str(&self.name),
        }
    }
}

#[derive(Clone, Debug)]
pub struct Schema {
    pub table: TableName,
    pub columns: Vec<Column>,
    /// The enforced unique keys, as positions in `columns`, with the primary key first.
    pub keys: Vec<Vec<usize>>,
    /// Whether the first of them is a primary key.
    pub has_primary_key: bool,
    /// The columns that lead an index, by which a row can be found without reading the whole table.
    pub indexed: Vec<usize>,
}

impl Schema {
    pub fn position(&self, name: &str) -> Option<usize> {
        self.columns.iter().position(|column| column.name == name)
    }

    pub fn names(&self, columns: &[usize]) -> Vec<&str> {
        columns.iter().map(|&at| self.columns[at].name.as_str()).collect()
    }

    /// With the row's address as a last column and a last key, for a table that has no key of its own.
    pub fn with_rowid(&self) -> Schema {
        let (mut schema, at) = (self.clone(), self.declared_columns().len());
        if at == self.columns.len() {
            // Only SQLite's tables have no owner.
            let ty =
                if self.table.owner.is_none() { Type::Number } else { Type::Varchar { national: false, width: 18 } };
            let scale = (ty == Type::Number).then_some(0);
            schema.columns.push(Column { name: ROWID.into(), ty, declared: ROWID.into(), scale, nullable: false });
            schema.keys.push(vec![at]);
            schema.indexed.push(at);
        }
        schema
    }

    /// The columns that the dictionary lists.
    pub fn declared_columns(&self) -> &[Column] {
        &self.columns[..self.columns.len() - usize::from(self.columns.last().is_some_and(Column::is_rowid))]
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Column {
    pub name: String,
    pub ty: Type,
    /// The type as the dictionary names it, for messages.
    pub declared: String,
    /// A NUMBER's digits after the point, if it declares them. `NUMBER(p)` and INTEGER have 0.
    pub scale: Option<i16>,
    pub nullable: bool,
}

impl Column {
    /// From the type as a CREATE TABLE statement writes it.
    pub fn declared(name: &str, declared: &str, nullable: bool) -> Self {
        let upper = declared.to_ascii_uppercase();
        let (word, sizes) = upper.split_once('(').unwrap_or((&upper, ""));
        let scale = match (word.trim(), sizes.trim_end_matches([')', ' ']).split_once(',')) {
            ("NUMBER" | "NUMERIC" | "DECIMAL" | "DEC", Some((_, scale))) => scale.trim().parse().ok(),
            ("NUMBER", None) if sizes.is_empty() || sizes.contains('*') => None,
            ("NUMBER" | "NUMERIC" | "DECIMAL" | "DEC" | "INTEGER" | "INT" | "SMALLINT", None) => Some(0),
            _ => None,
        };
        Self { name: name.to_owned(), ty: Type::parse(declared), declared: declared.to_owned(), scale, nullable }
    }

    /// Whether [`Schema::with_rowid`] added it. A real column that is declared ROWID has no supported type.
    pub fn is_rowid(&self) -> bool {
        self.name == ROWID && self.declared == ROWID && self.ty != Type::Unsupported
    }
}

/// Oracle's column types. A width is in bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Type {
    Number,
    BinaryFloat,
    BinaryDouble,
    Varchar { national: bool, width: u32 },
    Char { national: bool, width: u32 },
    Raw { width: u32 },
    Date,
    Timestamp { digits: u8 },
    TimestampTz,
    TimestampLocalTz,
    Clob,
    Blob,
    Long,
    LongRaw,
    Xml,
    Unsupported,
}

impl Type {
    /// Reads a type as the dictionary or a CREATE TABLE statement writes it, in any letter case.
    pub fn parse(declared: &str) -> Self {
        let declared = declared.to_ascii_uppercase();
        let (before, rest) = declared.split_once('(').unwrap_or((&declared, ""));
        let (inside, after) = rest.split_once(')').unwrap_or((rest, ""));
        let size = inside.trim().split(|c: char| !c.is_ascii_digit()).next().and_then(|size| size.parse::<u32>().ok());
        let words: Vec<&str> = before.split_whitespace().chain(after.split_whitespace()).collect();
        let (national, width) = (declared.starts_with('N'), size.unwrap_or(1));
        match words.join(" ").as_str() {
            "NUMBER" | "NUMERIC" | "DECIMAL" | "DEC" | "INTEGER" | "INT" | "SMALLINT" | "FLOAT" | "REAL"
            | "DOUBLE PRECISION" => Self::Number,
            "BINARY_FLOAT" => Self::BinaryFloat,
            "BINARY_DOUBLE" => Self::BinaryDouble,
            "VARCHAR2" | "VARCHAR" | "NVARCHAR2" => Self::Varchar { national, width },
            "CHAR" | "CHARACTER" | "NCHAR" => Self::Char { national, width },
            "RAW" => Self::Raw { width },
            "DATE" => Self::Date,
            "TIMESTAMP" => Self::Timestamp { digits: size.unwrap_or(6).min(9) as u8 },
            "TIMESTAMP WITH TIME ZONE" => Self::TimestampTz,
            "TIMESTAMP WITH LOCAL TIME ZONE" => Self::TimestampLocalTz,
            "CLOB" | "NCLOB" => Self::Clob,
            "BLOB" => Self::Blob,
            "LONG" => Self::Long,
            "LONG RAW" => Self::LongRaw,
            "XMLTYPE" | "SYS.XMLTYPE" => Self::Xml,
            _ => Self::Unsupported,
        }
    }

    pub fn is_time(self) -> bool {
        matches!(self, Self::Date | Self::Timestamp { .. } | Self::TimestampTz | Self::TimestampLocalTz)
    }

    pub fn is_binary(self) -> bool {
        matches!(self, Self::Raw { .. } | Self::Blob | Self::LongRaw)
    }

    /// Whether a value has no small bound, so that no trigger logs it and no query compares it.
    pub fn is_large(self) -> bool {
        matches!(self, Self::Clob | Self::Blob | Self::Long | Self::LongRaw | Self::Xml)
    }

    /// Whether a change event may leave a value out although all columns are logged. Oracle stores a string of over
    /// 4,000 bytes as a LOB.
    pub fn may_be_withheld(self) -> bool {
        self.is_large() || matches!(self, Self::Varchar { width: 4001.., .. } | Self::Raw { width: 2001.. })
    }

    /// Whether two values are equal in SQL exactly when their spellings are, so that a row can be looked up by one.
    pub fn is_exact(self) -> bool {
        !self.is_large()
            && !matches!(self, Self::BinaryFloat | Self::BinaryDouble | Self::TimestampTz | Self::Unsupported)
    }

    /// Whether a value of one type can be looked for in a column of the other.
    pub fn compares_with(self, other: Self) -> bool {
        let text = |ty| matches!(ty, Self::Varchar { .. } | Self::Char { .. });
        let plain_time = |ty| matches!(ty, Self::Date | Self::Timestamp { .. });
        let alike = std::mem::discriminant(&self) == std::mem::discriminant(&other);
        self.is_exact() && (alike || (text(self) && text(other)) || (plain_time(self) && plain_time(other)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_fold_unless_they_are_quoted() {
        let parsed = |text| TableName::parse(text).map(|name| (name.owner, name.name));
        assert_eq!(parsed("app.trade"), Some((Some("APP".into()), "TRADE".into())));
        assert_eq!(parsed("app.\"my.Trade\""), Some((Some("APP".into()), "my.Trade".into())));
        assert_eq!(parsed(" trade "), Some((None, "TRADE".into())));
        for bad in ["", "a.", ".a", "a.b.c", "\"a", "a\"b\""] {
            assert_eq!(parsed(bad), None, "{bad}");
        }
    }

    #[test]
    fn the_rowid_is_added_once_as_the_last_column_and_the_last_key() {
        let (table, columns) = (TableName::parse("A.T").unwrap(), vec![Column::declared("ROWID", "ROWID", true)]);
        let plain = Schema { table, columns, keys: vec![vec![0]], has_primary_key: false, indexed: Vec::new() };
        let schema = plain.with_rowid().with_rowid();
        assert_eq!((&schema.keys, &schema.indexed), (&vec![vec![0], vec![1]], &vec![1]));
        assert!(schema.columns[1].is_rowid() && schema.declared_columns() == plain.columns);
    }

    #[test]
    fn types_are_read_with_their_sizes() {
        assert_eq!(Type::parse("varchar2 (20 CHAR)"), Type::Varchar { national: false, width: 20 });
        assert_eq!(Type::parse("NCHAR(10)"), Type::Char { national: true, width: 10 });
        assert_eq!(Type::parse("NUMBER(*,0)"), Type::Number);
        assert_eq!(Type::parse("TIMESTAMP(3)"), Type::Timestamp { digits: 3 });
        assert_eq!(Type::parse("TIMESTAMP(6) WITH LOCAL TIME ZONE"), Type::TimestampLocalTz);
        assert_eq!(Type::parse("INTERVAL DAY(2) TO SECOND(6)"), Type::Unsupported);
    }
}

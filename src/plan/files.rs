//! The tables of .sql files and folders.

use orcaferry_api::catalog::Described;
use orcaferry_oracle::ddl::{self, MAX_FILE_BYTES, Reading, Settings};
use std::collections::HashSet;
use std::path::{Path, PathBuf};

const MAX_FILES: usize = 100_000;
const MAX_BYTES: u64 = 4 * MAX_FILE_BYTES;

/// Files are taken in the given order, and a folder's by their paths.
pub fn read(paths: &[PathBuf], encoding: &str) -> Result<Reading, String> {
    if !ddl::is_encoding(encoding) {
        return Err(format!("`{encoding}` is no encoding: give --encoding a name such as UTF-8, GBK or UTF-16LE"));
    }
    let mut files = Vec::new();
    for path in paths {
        let before = files.len();
        if path.is_dir() {
            search(path, &mut files)?
        } else {
            files.push(path.clone())
        }
        if files.len() == before {
            return Err(format!("{} holds no .sql or .ddl file: name the files themselves", path.display()));
        }
        files[before..].sort();
    }
    let mut seen = HashSet::new();
    files.retain(|file| seen.insert(file.canonicalize().unwrap_or_else(|_| file.clone())));
    let mut bytes = 0;
    for file in &files {
        let size = file.metadata().map_err(|why| format!("cannot read {}: {why}", file.display()))?.len();
        bytes += size;
        let (what, limit) = match () {
            () if size > MAX_FILE_BYTES => (format!("{} is", file.display()), MAX_FILE_BYTES),
            () if bytes > MAX_BYTES => ("the files together are".to_owned(), MAX_BYTES),
            () => continue,
        };
        return Err(format!("{what} over {} MiB: export the tables without their rows", limit >> 20));
    }
    Ok(ddl::describe(&files, encoding, Settings { files: "the command line", encoding: "--encoding" }))
}

/// Passes over what is hidden, and over links to folders, which can form a loop.
fn search(folder: &Path, files: &mut Vec<PathBuf>) -> Result<(), String> {
    let unreadable = |why| format!("cannot read {}: {why}", folder.display());
    for entry in folder.read_dir().map_err(unreadable)? {
        let entry = entry.map_err(unreadable)?;
        let path = entry.path();
        let is_script =
            path.extension().is_some_and(|end| ["sql", "ddl"].iter().any(|it| end.eq_ignore_ascii_case(it)));
        if entry.file_name().as_encoded_bytes().starts_with(b".") {
            continue;
        } else if entry.file_type().map_err(unreadable)?.is_dir() {
            search(&path, files)?;
        } else if is_script && path.is_file() {
            files.push(path);
        }
        if files.len() > MAX_FILES {
            return Err(format!("there are over {MAX_FILES} files: name a smaller folder"));
        }
    }
    Ok(())
}

/// Keeps one owner's tables, and takes those that name none to be that owner's.
pub fn keep_owner(tables: &mut Vec<Described>, owner: &str) {
    let named: HashSet<String> = (tables.iter().map(|table| &table.schema.table))
        .filter(|name| name.owner.as_deref() == Some(owner))
        .map(|name| name.name.clone())
        .collect();
    tables.retain(|table| {
        let name = &table.schema.table;
        name.owner.as_ref().map_or(!named.contains(&name.name), |own| own == owner)
    });
    for Described { schema, foreign_keys, .. } in tables {
        for name in foreign_keys.iter_mut().map(|key| &mut key.parent).chain([&mut schema.table]) {
            name.owner.get_or_insert_with(|| owner.to_owned());
        }
    }
}

use std::path::Path;

/// The source of a module, with its submodules.
fn source_of(path: &Path) -> String {
    match std::fs::read_dir(path) {
        Ok(entries) => entries.map(|entry| source_of(&entry.unwrap().path())).collect(),
        Err(_) => std::fs::read_to_string(path.with_extension("rs")).unwrap(),
    }
}

#[test]
fn a_folder_uses_only_those_above_it_in_the_crates_table() {
    let table = include_str!("../lib.rs").lines().filter_map(|line| line.strip_prefix("//! | [`")?.split('`').next());
    let folders: Vec<_> = table.collect();
    assert_eq!(folders.len(), 8);
    for (at, folder) in folders.iter().enumerate() {
        let source = source_of(&Path::new(env!("CARGO_MANIFEST_DIR")).join("src").join(folder));
        for later in &folders[at + 1..] {
            assert!(!source.contains(&format!("crate::{later}")), "{folder} uses {later}");
        }
    }
}

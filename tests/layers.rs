//! Imports in `src/sale/` point one way: from a module to those that `src/sale/mod.rs` lists before it.

use std::fs;
use std::path::{Path, PathBuf};

fn sources(path: &Path) -> Vec<PathBuf> {
    match fs::read_dir(path) {
        Ok(entries) => entries.flat_map(|entry| sources(&entry.unwrap().path())).collect(),
        Err(_) => Vec::from_iter(path.extension().is_some_and(|it| it == "rs").then(|| path.into())),
    }
}

fn names_after<'a>(text: &'a str, prefix: &'a str) -> impl Iterator<Item = &'a str> {
    text.split(prefix).skip(1).map(|rest| rest.split(|it: char| !it.is_alphanumeric() && it != '_').next().unwrap())
}

#[test]
fn each_module_of_the_sale_imports_only_from_those_listed_before_it() {
    let sale = Path::new(env!("CARGO_MANIFEST_DIR")).join("src/sale");
    let list = fs::read_to_string(sale.join("mod.rs")).unwrap();
    let layers: Vec<&str> = names_after(&list, "mod ").collect();
    assert!(layers.len() > 10);
    for (height, layer) in layers.iter().enumerate() {
        let (top_file, folder) = (sale.join(format!("{layer}.rs")), sale.join(layer));
        for path in if folder.exists() { sources(&folder) } else { vec![top_file.clone()] } {
            let text = fs::read_to_string(&path).unwrap();
            let is_at_the_top = path == top_file || path == folder.join("mod.rs");
            for import in
                names_after(&text, "crate::sale::").chain(names_after(&text, "super::").filter(|_| is_at_the_top))
            {
                assert!(layers[..=height].contains(&import), "{} imports `{import}`", path.display());
            }
        }
    }
    for path in sources(&sale.join("segment/stored")) {
        assert!(!fs::read_to_string(&path).unwrap().contains("segment::"), "{}", path.display());
    }
}

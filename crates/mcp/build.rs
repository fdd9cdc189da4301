//! Embeds every file under `workflows/`, so that adding an example needs no edit to a list.

use std::error::Error;
use std::path::Path;
use std::{env, fs};

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed=workflows");
    let mut entries = Vec::new();
    for folder in fs::read_dir("workflows")? {
        let folder = folder?;
        if !folder.file_type()?.is_dir() {
            continue;
        }
        for file in fs::read_dir(folder.path())? {
            let (example, name) = (folder.file_name().display().to_string(), file?.file_name().display().to_string());
            if name.ends_with(".yaml") || name.ends_with(".json") {
                let path = format!("/workflows/{example}/{name}");
                let text = format!(r#"include_str!(concat!(env!("CARGO_MANIFEST_DIR"), {path:?}))"#);
                entries.push(format!("ExampleFile {{ example: {example:?}, name: {name:?}, text: {text} }}"));
            }
        }
    }
    entries.sort();
    fs::write(Path::new(&env::var("OUT_DIR")?).join("examples.rs"), format!("&[{}]", entries.join(",\n")))?;
    Ok(())
}

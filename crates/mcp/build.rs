//! Embeds every example under `workflows/`, and joins the files under `card/` into one page.

use std::error::Error;
use std::path::PathBuf;
use std::{env, fs, io};

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed=workflows");
    println!("cargo::rerun-if-changed=card");
    let out = PathBuf::from(env::var("OUT_DIR")?);
    fs::write(out.join("examples.rs"), examples()?)?;
    fs::write(out.join("approval-card.html"), card()?)?;
    Ok(())
}

fn examples() -> io::Result<String> {
    let mut entries = Vec::new();
    for folder in fs::read_dir("workflows")? {
        let folder = folder?;
        if !folder.file_type()?.is_dir() {
            continue;
        }
        for file in fs::read_dir(folder.path())? {
            let example = folder.file_name().display().to_string();
            let name = file?.file_name().display().to_string();
            if name.ends_with(".yaml") || name.ends_with(".json") {
                let path = format!("/workflows/{example}/{name}");
                let text = format!(r#"include_str!(concat!(env!("CARGO_MANIFEST_DIR"), {path:?}))"#);
                entries.push(format!("ExampleFile {{ example: {example:?}, name: {name:?}, text: {text} }}"));
            }
        }
    }
    entries.sort();
    Ok(format!("&[{}]", entries.join(",\n")))
}

/// A host lets the card load nothing, so its styles and scripts go inside it.
fn card() -> io::Result<String> {
    // The digest must not depend on how Git wrote the line ends.
    let read = |name: &str| fs::read_to_string(format!("card/{name}")).map(|text| text.replace("\r\n", "\n"));
    let inlined = |line: &str| {
        let between = |start, end| line.trim().strip_prefix(start)?.strip_suffix(end);
        Ok(
            match (between(r#"<link rel="stylesheet" href=""#, r#"">"#), between(r#"<script src=""#, r#""></script>"#))
            {
                (Some(style), _) => format!("<style>\n{}</style>\n", read(style)?),
                (_, Some(script)) => format!("<script>\n{}</script>\n", read(script)?),
                _ => format!("{line}\n"),
            },
        )
    };
    read("approval-card.html")?.lines().map(inlined).collect()
}

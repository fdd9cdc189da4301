//! Compiles the .proto files, without protoc, to Rust types and to the descriptors that the crate embeds.

mod service;

use std::error::Error;
use std::path::{Path, PathBuf};
use std::time::UNIX_EPOCH;
use std::{env, fs};

use buffa::Message;
use buffa_descriptor::generated::descriptor::FileDescriptorSet;

const ROOT: &str = "proto";
const PACKAGES: [&str; 3] = ["flowstate/plugin/v1", "flowstate/v1", "google/api/expr/v1alpha1"];

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed={ROOT}");
    let out = PathBuf::from(env::var("OUT_DIR")?);
    let files = proto_files()?;

    let mut compiler = protox::Compiler::new([ROOT])?;
    compiler.include_source_info(true).include_imports(true);
    // Only the `Debug` form of the error has the file and line.
    compiler.open_files(&files).map_err(|error| format!("{error:?}"))?;
    let mut set = FileDescriptorSet::decode_from_slice(&compiler.encode_file_descriptor_set())?;
    let complete = out.join("complete.binpb");
    fs::write(&complete, set.encode_to_vec())?;
    // buffa has cargo watch this file. If it were newer than this run's start, every build would begin again here.
    fs::File::options().write(true).open(&complete)?.set_modified(UNIX_EPOCH)?;

    trim(&mut set);
    fs::write(out.join("descriptors.binpb"), set.encode_to_vec())?;
    fs::write(out.join("service.rs"), service::generate(&set)?)?;

    buffa_build::Config::new()
        .descriptor_set(complete)
        .files(&files)
        .map_type(buffa_build::MapRepr::BTreeMap)
        .generate_views(false)
        .generate_with_setters(false)
        .preserve_unknown_fields(false)
        .include_file("generated.rs")
        .compile()
}

/// The files under [`PACKAGES`], named as an `import` names them.
fn proto_files() -> std::io::Result<Vec<String>> {
    let mut files = Vec::new();
    for package in PACKAGES {
        for entry in fs::read_dir(Path::new(ROOT).join(package))? {
            files.push(format!("{package}/{}", entry?.file_name().display()));
        }
    }
    files.retain(|file| file.ends_with(".proto"));
    files.sort();
    Ok(files)
}

/// Every start decodes the embedded set, so it keeps only the API's files, and of their source only the comments.
fn trim(set: &mut FileDescriptorSet) {
    set.file.retain(|file| !matches!(file.package.as_deref(), Some("google.protobuf" | "flowstate.plugin.v1")));
    for file in &mut set.file {
        let locations = &mut file.source_code_info.get_or_insert_default().location;
        locations.retain(|location| location.leading_comments.is_some());
        locations.iter_mut().for_each(|location| location.span.clear());
    }
}

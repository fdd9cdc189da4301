//! Compiles the .proto files, without protoc, to Rust types and to the descriptors that the crate embeds.

use std::error::Error;
use std::path::{Path, PathBuf};
use std::{env, fs};

use buffa::Message;
use buffa_descriptor::generated::descriptor::FileDescriptorSet;

const ROOT: &str = "proto";
const PACKAGES: [&str; 2] = ["flowstate/v1", "google/api/expr/v1alpha1"];

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed={ROOT}");
    let out = PathBuf::from(env::var("OUT_DIR")?);
    let files = proto_files()?;

    let mut compiler = protox::Compiler::new([ROOT])?;
    compiler.include_source_info(true).include_imports(true);
    // Only the `Debug` form of the error has the file and line.
    compiler.open_files(&files).map_err(|error| format!("{error:?}"))?;
    let mut set = FileDescriptorSet::decode_from_slice(&compiler.encode_file_descriptor_set())?;
    keep_only_our_comments(&mut set);
    let descriptors = out.join("descriptors.binpb");
    fs::write(&descriptors, set.encode_to_vec())?;

    buffa_build::Config::new()
        .descriptor_set(descriptors)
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

/// Source positions are most of a descriptor set, and decoding them would slow every start.
fn keep_only_our_comments(set: &mut FileDescriptorSet) {
    for file in &mut set.file {
        let is_ours = file.package.as_deref() != Some("google.protobuf");
        let locations = &mut file.source_code_info.get_or_insert_default().location;
        locations.retain(|location| is_ours && location.leading_comments.is_some());
        locations.iter_mut().for_each(|location| location.span.clear());
    }
}

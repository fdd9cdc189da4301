//! Writes each target's seeds to `DIR/corpus/TARGET`, and its dictionary to `DIR/TARGET.dict`.

mod inputs;
mod project;
mod received;

use std::collections::BTreeSet;
use std::error::Error;
use std::path::{Path, PathBuf};
use std::{env, fs, io};

use flowstate_fuzz::checks;

use self::inputs::Material;

/// Where numbers, times and text end, as CEL and YAML spell it.
const EDGES: &str = r"9223372036854775807 -9223372036854775808 18446744073709551615u 4294967296 2147483648 1e308 5e-324
    -0.0 0x7fffffff .nan .inf 9999-12-31T23:59:59.999999999Z 0001-01-01T00:00:00Z 2562047h 1ns 106751d America/Toronto
    \u0000 \U0010ffff \x1b é İ ß 😀 ${ $${ .? [? && || &a *a <<: !!str |- >+ --- (?i) \pL {2,9} %.9f";

/// A target's name, its check and its seeds.
type Target = (&'static str, fn(&[u8]), Vec<Vec<u8>>);

fn main() -> Result<(), Box<dyn Error>> {
    let out = PathBuf::from(env::args_os().nth(1).ok_or("give the directory to write to")?);
    Ok(targets()?.iter().try_for_each(|(name, _, seeds)| write(&out, name, seeds))?)
}

fn targets() -> io::Result<[Target; 13]> {
    let material = Material::gather()?;
    Ok([
        ("cel", checks::cel, material.expressions()),
        ("flowfile", checks::flowfile, material.flowfiles()),
        ("test_file", checks::test_file, material.test_files()),
        ("debugger", checks::debugger, material.scripts()),
        ("tool_call", checks::tool_call, material.tool_calls()),
        ("workflow", checks::workflow, material.workflows()),
        ("snapshot", checks::snapshot, inputs::snapshots()),
        ("migration", checks::migration, inputs::first_release_blobs().map_err(io::Error::other)?),
        ("source_tools", checks::source_tools, material.flowfiles()),
        ("settings", checks::settings, material.settings()),
        ("schedule", checks::schedule, material.schedules()),
        ("model_reply", checks::model_reply, received::model_replies()),
        ("webhook", checks::webhook, received::deliveries()),
    ])
}

fn write(out: &Path, target: &str, seeds: &[Vec<u8>]) -> io::Result<()> {
    let corpus = out.join("corpus").join(target);
    fs::create_dir_all(&corpus)?;
    for seed in seeds {
        fs::write(corpus.join(format!("seed-{:08x}", crc32fast::hash(seed))), seed)?;
    }
    let escaped = |word: String| String::from_iter(word.bytes().map(|byte| format!("\\x{byte:02x}")));
    let lines = words(seeds).into_iter().map(|word| format!("\"{}\"\n", escaped(word)));
    fs::write(out.join(format!("{target}.dict")), String::from_iter(lines))
}

/// The edges, CEL's functions, and the YAML keys in the seeds.
fn words(seeds: &[Vec<u8>]) -> BTreeSet<String> {
    let is_key = |word: &&str| word.len() < 32 && word.bytes().all(|byte| byte.is_ascii_lowercase() || byte == b'_');
    let texts = seeds.iter().filter_map(|seed| str::from_utf8(seed).ok());
    let keys = texts.flat_map(|text| text.split([' ', '\n', '{'])).filter_map(|word| word.strip_suffix(':'));
    let functions = flowstate_cel::functions().into_iter().map(|function| format!("{}(", function.name));
    let edges = EDGES.split_whitespace().map(String::from);
    keys.filter(is_key).map(|key| format!("{key}: ")).chain(functions).chain(edges).collect()
}

/// Fuzzing begins with all of them, in an optimised build.
#[test]
fn every_tenth_seed_passes_its_check() {
    for (name, check, seeds) in targets().unwrap() {
        assert!(seeds.len() > 50, "{name} has {} seeds", seeds.len());
        for seed in seeds.into_iter().step_by(10) {
            let outcome = std::panic::catch_unwind(|| flowstate_fuzz::run(check, &seed));
            assert!(outcome.is_ok(), "{name} fails on \"{}\"", seed.escape_ascii());
        }
    }
}

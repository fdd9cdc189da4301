use std::collections::BTreeSet;
use std::ffi::OsString;
use std::fs;

use flowstate_engine::{Identity, SecretRef};
use flowstate_tasks::SecretError;
use flowstate_tasks::secrets::{Directory, Env, MAX_SECRET_BYTES, Provider, Providers, Tenancy};

pub(crate) fn only(provider: impl Provider) -> Providers {
    let mut providers = Providers::default();
    providers.add("x", provider).unwrap();
    providers
}

/// The value of `x:name` for `tenant`, or the error after `denied: ` or `unavailable: `.
pub(crate) async fn read(providers: &Providers, tenant: &str, name: &str) -> String {
    let identity = Identity { namespace: tenant.into(), ..Identity::local() };
    match providers.resolve(&SecretRef { scheme: "x".into(), name: name.into() }, &identity).await {
        Ok(secret) => secret.expose().into(),
        Err(SecretError::Denied(why)) => format!("denied: {why}"),
        Err(SecretError::Unavailable(why)) => format!("unavailable: {why}"),
        Err(SecretError::NotGranted(_)) => "not granted".into(),
    }
}

/// Checks rows of tenant, name and outcome. An outcome that is an error need only be the start of one.
pub(crate) async fn check(providers: &Providers, rows: &[(&str, &str, &str)]) {
    for &(tenant, name, expected) in rows {
        let found = read(providers, tenant, name).await;
        let is_error = expected.starts_with("denied: ") || expected.starts_with("unavailable: ");
        assert!(found == expected || is_error && found.starts_with(expected), "{tenant:?} {name:?} gave {found:?}");
    }
}

/// Each variable holds its own name, but for those that end in `UNSET` or `EMPTY`.
fn env(allowed: &[&str], prefixes: &[(&str, &str)]) -> Result<Env, flowstate_api::Refusal> {
    let allowed = BTreeSet::from_iter(allowed.iter().map(|&name| name.into()));
    let prefixes = Vec::from_iter(prefixes.iter().map(|&(tenant, prefix)| (tenant.into(), prefix.into())));
    Env::new(allowed, &prefixes, |name| match name {
        _ if name.ends_with("UNSET") => None,
        _ if name.ends_with("EMPTY") => Some(OsString::new()),
        _ => Some(name.into()),
    })
}

#[tokio::test]
async fn env_gives_only_the_names_that_are_allowed() {
    let rows = [
        ("", "KEY", "FLOWSTATE_SECRET_KEY"),
        ("", "OTHER", "denied: OTHER is not among"),
        ("", "UNSET", "denied: FLOWSTATE_SECRET_UNSET is not set"),
        ("", "EMPTY", "denied: the secret is empty"),
        ("", "a-b", "denied: \"a-b\" is not a variable's name"),
        ("red", "KEY", "RED_KEY"),
        ("red", "OTHER", "denied: OTHER is not among"),
        ("blue", "KEY", "denied: this provider keeps no secrets for the tenant \"blue\""),
        ("../red", "KEY", "denied: \"../red\" is not a tenant's name"),
    ];
    check(&only(env(&["KEY", "UNSET", "EMPTY"], &[("red", "RED_")]).unwrap()), &rows).await;
}

#[tokio::test]
async fn env_prefixes_alone_allow_any_name_but_never_anothers() {
    let rows = [
        ("red", "ANY", "FLOWSTATE_SECRET_RED_ANY"),
        ("", "ANY", "FLOWSTATE_SECRET_ANY"),
        ("", "RED_ANY", "denied: RED_ANY is not among"),
        ("", "VAULT_TOKEN", "denied: VAULT_TOKEN is not among"),
    ];
    check(&only(env(&[], &[("red", "FLOWSTATE_SECRET_RED_")]).unwrap()), &rows).await;
}

#[test]
fn env_settings_that_would_mix_tenants_are_refused() {
    let refusal = |allowed, prefixes| env(allowed, prefixes).err().unwrap();
    assert!(refusal(&[], &[("a", "TEAM_"), ("b", "TEAM_B_")]).0.contains("TEAM_ begins TEAM_B_"));
    assert!(refusal(&[], &[("a", "SAME_"), ("b", "SAME_")]).0.contains("SAME_ begins SAME_"));
    assert!(refusal(&[], &[("a", "FLOWSTATE_")]).0.contains("begins FLOWSTATE_SECRET_"));
    assert!(refusal(&[], &[("a", "A_"), ("a", "B_")]).0.contains("two prefixes"));
    assert!(refusal(&[], &[("a", "")]).0.contains("not a variable's name"));
    assert!(refusal(&["KEY=hunter2"], &[]).0.starts_with("\"KEY=\" is not"));
}

#[tokio::test]
async fn the_default_tenant_can_be_refused_and_a_scheme_has_one_provider() {
    let mut providers = only(env(&["KEY"], &[("red", "RED_")]).unwrap());
    providers.require_tenant();
    check(&providers, &[("", "KEY", "denied: this run has no tenant"), ("red", "KEY", "RED_KEY")]).await;
    assert!(providers.add("x", env(&[], &[]).unwrap()).unwrap_err().0.contains("two providers claim"));
    check(&Providers::default(), &[("", "KEY", "denied: secret access is not configured on this worker")]).await;
}

#[tokio::test]
async fn a_file_reads_alike_however_it_was_saved() {
    let root = tempfile::tempdir().unwrap();
    let utf16: Vec<u8> = "\u{feff}clé\r\n".encode_utf16().flat_map(u16::to_le_bytes).collect();
    let files: [(&[u8], &str); 8] = [
        ("clé".as_bytes(), "clé"),
        ("clé\n".as_bytes(), "clé"),
        ("\u{feff}clé\r\n".as_bytes(), "clé"),
        (&utf16, "clé"),
        (b" two\nlines\n\n", " two\nlines\n"),
        (b"\n", "denied: the secret is empty"),
        (b"cl\xe9", "denied: the secret is not text"),
        (&[b'x'; MAX_SECRET_BYTES + 1], "denied: the secret is over the limit"),
    ];
    let providers = only(Directory::new(root.path().into(), Tenancy::Single).unwrap());
    for (bytes, expected) in files {
        fs::write(root.path().join("key"), bytes).unwrap();
        check(&providers, &[("", "key", expected)]).await;
    }
    check(&providers, &[("red", "key", "denied: this provider keeps no secrets for the tenant")]).await;
    assert!(Directory::new(root.path().join("key"), Tenancy::Single).err().unwrap().0.contains("name a directory"));
}

#[cfg(unix)]
#[tokio::test]
async fn no_name_or_link_leaves_a_tenants_directory() {
    let top = tempfile::tempdir().unwrap();
    let path = |name: &str| top.path().join(name);
    for (name, value) in [("outside", "o"), ("in/_default/key", "d"), ("in/red/db/key", "r"), ("in/blue/key", "b")] {
        fs::create_dir_all(path(name).parent().unwrap()).unwrap();
        fs::write(path(name), value).unwrap();
    }
    for (link, target) in [("near", "db/key".into()), ("across", "../blue/key".into()), ("far", path("outside"))] {
        std::os::unix::fs::symlink(target, path("in/red").join(link)).unwrap();
    }
    let absolute = path("outside").display().to_string();
    let rows = [
        ("", "key", "d"),
        ("red", "db/key", "r"),
        ("red", "near", "r"),
        ("red", "across", "denied: its file cannot be read"),
        ("red", "far", "denied: its file cannot be read"),
        ("red", "../blue/key", "denied: the name must be a relative path"),
        ("red", "db\\key", "denied: the name must be a relative path"),
        ("red", &absolute, "denied: the name must be a relative path"),
        ("red", "db", "denied: there is no such file"),
        ("green", "key", "denied: there is no such file"),
    ];
    check(&only(Directory::new(path("in"), Tenancy::Namespaced).unwrap()), &rows).await;
}

#[cfg(unix)]
mod command {
    use flowstate_tasks::secrets::Command;

    use super::*;

    fn command(words: &[&str], tenancy: Tenancy) -> Result<Command, flowstate_api::Refusal> {
        Command::new(words[0].into(), words[1..].iter().map(|&word| word.into()).collect(), tenancy)
    }

    #[tokio::test]
    async fn a_name_is_one_argument_and_stays_text() {
        let rows = [
            ("", "db", "_default/db"),
            ("red", "a b; $(c) {{namespace}}", "red/a b; $(c) {{namespace}}"),
            ("red", "-n", "denied: the name cannot start with `-`"),
            ("red", "./db", "denied: the name cannot have"),
            ("red", "a//db", "denied: the name cannot have"),
            ("red", "safe://a/db", "red/safe://a/db"),
            ("red", "../blue/db", "denied: the name cannot have `..`"),
        ];
        check(&only(command(&["echo", "{{namespace}}/{{name}}"], Tenancy::Namespaced).unwrap()), &rows).await;
        assert!(command(&["echo", "{{name}}"], Tenancy::Namespaced).err().unwrap().0.contains("every tenant"));
        assert!(command(&["{{name}}"], Tenancy::Single).err().unwrap().0.contains("a workflow cannot choose"));
    }

    #[tokio::test]
    async fn a_failure_is_final_unless_the_program_is_missing() {
        let cases: [(&[&str], &str); 3] = [
            (&["sh", "-c", "echo hunter2; echo hunter2 >&2; exit 3"], "denied: the program \"sh\" did not find it"),
            (&["yes"], "denied: the secret is over the limit"),
            (&["no-such-program"], "unavailable: the program \"no-such-program\" cannot be started"),
        ];
        for (words, expected) in cases {
            let found = read(&only(command(words, Tenancy::Single).unwrap()), "", "key").await;
            assert!(found.starts_with(expected) && !found.contains("hunter2"), "{found}");
        }
    }

    #[tokio::test(start_paused = true)]
    async fn a_program_that_hangs_is_given_up() {
        let rows = [("", "key", "unavailable: the program \"sleep\" gave no answer within 10s")];
        check(&only(command(&["sleep", "600"], Tenancy::Single).unwrap()), &rows).await;
    }
}

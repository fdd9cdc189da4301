//! Commands, flags and variables of Flowstate in Go that this build lacks. Each is refused by name.

use crate::failure::{Failure, Outcome};
use crate::flags::variable;

/// Something that this build cannot do, and the settings that ask for it.
pub(crate) struct Feature {
    lack: &'static str,
    /// Flags that start with one of these.
    flags: &'static [&'static str],
    variables: &'static [&'static str],
}

pub(crate) const FEDERATION: Feature = Feature {
    lack: "this build cannot sign credentials",
    flags: &["--identity-key"],
    variables: &["FLOWSTATE_IDENTITY_KEY"],
};

pub(crate) const TEMPORAL: Feature = Feature {
    lack: if cfg!(feature = "temporal") {
        "only `flow server` and `flow worker` use Temporal, and `flow server dev` does not"
    } else {
        "this build cannot use Temporal (one made with `cargo install --features temporal` can)"
    },
    flags: &["--temporal-", "--task-queue", "--build-id", "--allow-unversioned-interpreter"],
    variables: &["TEMPORAL_ADDRESS", "TEMPORAL_PROFILE"],
};

const ACME: Feature = Feature {
    lack: "this build cannot get a certificate by ACME; give one with --tls-cert-file and --tls-key-file",
    flags: &["--tls-acme-"],
    variables: &[],
};

const MUTUAL_TLS: Feature = Feature {
    lack: "this build cannot ask a caller for a client certificate",
    flags: &["--tls-client-auth"],
    variables: &[],
};

const MINTING: Feature = Feature {
    lack: "this build cannot ask a CI platform for a token; pass one with --token-file",
    flags: &["--audience"],
    variables: &[],
};

const OTHER_TEST_DRIVERS: Feature = Feature {
    lack: "this build runs tests on one driver; to try other orders and faults, pass --seeds",
    flags: &["--swarm", "--driver"],
    variables: &[],
};

const FEATURES: [Feature; 6] = [FEDERATION, TEMPORAL, ACME, MUTUAL_TLS, MINTING, OTHER_TEST_DRIVERS];

const COMMANDS: &[&str] = &["audit", "jwt", "keys"];

impl Feature {
    /// Fails if the environment asks for this feature.
    pub(crate) fn refuse_variables(&self) -> Outcome {
        match self.variables.iter().find(|name| variable(name).is_some()) {
            Some(name) => Err(Failure::new(format!("{name} is set, but {}; unset it to go on without", self.lack))),
            None => Ok(()),
        }
    }
}

/// Why `flag` is unknown, if it asks for a feature that this build lacks.
pub(crate) fn explain_flag(flag: &str) -> Option<&'static str> {
    FEATURES
        .iter()
        .find(|feature| feature.flags.iter().any(|start| flag.starts_with(start)))
        .map(|feature| feature.lack)
}

/// Why `command` is unknown, if Flowstate in Go has it.
pub(crate) fn explain_command(command: &str) -> Option<&'static str> {
    COMMANDS.contains(&command).then_some("Flowstate in Go has this command, and this build does not")
}

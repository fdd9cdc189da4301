//! The operator's files, and the words of a grant: accepted, or refused with a reason.

use std::path::Path;

use flowstate_plugins::mcp;
use flowstate_server::AuthPolicy;
use flowstate_tasks::exec::ExecPolicy;
use flowstate_tasks::grants::{HostPattern, Rate};
use flowstate_tasks::{EgressPolicy, TaskPolicy};

/// Every parser gets the whole input.
pub fn settings(input: &[u8]) {
    let variable = |name: &str| (name.len() > 3).then(|| "a-value-of-some-length".to_owned());
    let env_file =
        &mut |_: &Path| Ok(String::from_utf8_lossy(input).rsplit("\n===\n").next().unwrap_or_default().into());
    let refusals = [
        EgressPolicy::parse(input).err(),
        TaskPolicy::parse(input).err(),
        ExecPolicy::parse(input).err(),
        AuthPolicy::parse(input).err(),
        mcp::Config::parse(input, Path::new("/project"), &variable, env_file).err(),
    ];
    for problems in refusals.into_iter().flatten() {
        assert!(!problems.0.is_empty(), "a refusal gives no reason");
    }

    let Ok(text) = str::from_utf8(input) else { return };
    if let Ok(host) = text.parse::<HostPattern>() {
        let again = host.to_string().parse::<HostPattern>().expect("a host reads back from the configuration");
        assert!(again == host && host.covers(&again), "{host} reads back as {again}");
    }
    if let Ok(rate) = text.parse::<Rate>() {
        let again = rate.to_string().parse::<Rate>().expect("a rate reads back from the configuration");
        assert_eq!(again.to_string(), rate.to_string());
    }
}

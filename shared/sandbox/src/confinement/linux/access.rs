//! Landlock's part: files, TCP ports, and signals to processes outside.

use std::error::Error;
use std::os::fd::OwnedFd;
use std::path::PathBuf;

use landlock::{
    ABI, Access, AccessFs, AccessNet, CompatLevel, Compatible, NetPort, Ruleset, RulesetAttr,
    RulesetCreatedAttr, Scope, path_beneath_rules,
};

/// The first with rules for ports, in Linux 6.7.
const OLDEST: ABI = ABI::V4;
const WRITABLE_DEVICES: [&str; 3] = ["/dev/null", "/dev/zero", "/dev/full"];
const TOO_OLD: &str = "its kernel's Landlock is missing, turned off or too old";

/// With `only_ports`, no other TCP port can be reached, and none can be bound.
pub fn ruleset(
    readable: &[PathBuf],
    writable: &[PathBuf],
    only_ports: Option<&[u16]>,
) -> Result<OwnedFd, Box<dyn Error>> {
    let all = AccessFs::from_all(OLDEST);
    let mut handled = required().handle_access(all).map_err(|_| TOO_OLD)?;
    if only_ports.is_some() {
        handled = handled.handle_access(AccessNet::from_all(OLDEST)).map_err(|_| TOO_OLD)?;
    }
    if scopes_signals() {
        handled = handled.scope(Scope::Signal)?;
    }
    let mut ruleset = handled
        .create()?
        .add_rules(path_beneath_rules(readable, AccessFs::from_read(OLDEST)))?
        .add_rules(path_beneath_rules(writable, all & !(AccessFs::MakeChar | AccessFs::MakeBlock)))?
        .add_rules(path_beneath_rules(WRITABLE_DEVICES, all))?;
    for &port in only_ports.unwrap_or_default() {
        ruleset = ruleset.add_rule(NetPort::new(port, AccessNet::ConnectTcp))?;
    }
    Ok(Option::from(ruleset).ok_or(TOO_OLD)?)
}

/// True from Linux 6.12.
pub fn scopes_signals() -> bool {
    required().scope(Scope::Signal).is_ok()
}

/// By default the library leaves out whatever the kernel lacks.
fn required() -> Ruleset {
    Ruleset::default().set_compatibility(CompatLevel::HardRequirement)
}

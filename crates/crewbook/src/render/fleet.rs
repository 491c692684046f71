use crewbook_app::fleet::{FleetCheck, Member};
use crewbook_folder::text;

use crate::output::{BOLD, GOOD, PLAIN, Printout, WARN};

pub(crate) fn machines(out: &mut Printout, machines: &[Member]) {
    if machines.is_empty() {
        out.line(PLAIN, "No machine has joined. Run `crewbook machine join` on one.");
    }
    let width = machines.iter().map(|member| member.name.len()).max().unwrap_or(0);
    for Member { name, platform, sandbox, slots, is_fit } in machines {
        let slots = text::count(*slots, "slot");
        out.put(BOLD, format_args!("{name:width$}"));
        out.put(PLAIN, format_args!("  {platform}  {sandbox}  {slots}"));
        out.line(WARN, if *is_fit { "" } else { "  gets no work: its sandbox is too weak" });
    }
}

pub(super) fn fleet(out: &mut Printout, check: &FleetCheck) {
    out.put(BOLD, "Fleet: ").line(PLAIN, &check.temporal);
    match &check.problem {
        Some(problem) => out.line(WARN, format_args!("  ✗ {problem}")),
        None => {
            let fit = check.machines.iter().filter(|member| member.is_fit).count();
            let fit = text::count(fit, "machine");
            out.line(GOOD, format_args!("  ✓ the server and the store answer, and {fit} can work"))
        }
    };
    if !check.kept_home_by.is_empty() {
        let settings = text::list(&check.kept_home_by);
        out.line(WARN, format_args!("  Commands stay at home, because of {settings}."));
    }
}

//! `machine`.

use crewbook_app::fleet;
use crewbook_folder::Result;
use crewbook_folder::config::Machines;
use serde_json::json;

use super::Context;
use crate::cli::{JoinArgs, MachineAction};
use crate::prompt::Interrupts;
use crate::{Exit, output, render};

impl Context {
    pub(super) async fn fleet(&self, action: MachineAction) -> Result<Exit> {
        let machines = match action {
            MachineAction::Join(arguments) => return self.join(arguments).await,
            MachineAction::List { trust: true } => self.open()?.trust_and_list_machines().await?,
            MachineAction::List { trust: false } => self.open()?.machines().await?,
        };
        self.done(&json!({ "machines": machines }), |out, _| render::machines(out, &machines))
    }

    async fn join(&self, arguments: JoinArgs) -> Result<Exit> {
        let JoinArgs { temporal, store, slots, name, namespace, ca, certificate, key } = arguments;
        let settings =
            Machines { namespace, ca, certificate, key, ..Machines::new(temporal, store) };
        let mut owner = Interrupts::listen()?;
        let tell = |line: &str| output::note(line);
        fleet::join(&settings, &self.machine, name.as_deref(), slots.into(), tell, owner.next())
            .await?;
        self.done(&json!({ "left": true }), |_, _| {})
    }
}

//! Which of the project's MCP servers a task may start.

use crewbook_folder::Result;
use crewbook_folder::question::{Reply, Subject};
use crewbook_folder::run::Inquiry;
use crewbook_folder::servers::Server;

use super::Permissions;

impl Permissions<'_> {
    /// Those of `servers` that the owner trusts. The owner is asked, once a run, about each other one
    /// that the agent would be offered. `None` while an answer is due.
    pub fn trusted_servers(&self, servers: Vec<Server>) -> Result<Option<Vec<Server>>> {
        let agreements = self.opened().owner.agreements(self.opened().project())?;
        let (trusted, others): (Vec<Server>, Vec<Server>) = servers
            .into_iter()
            .partition(|server| agreements.contains(&Server::agreement(&server.definition())));
        let mut waits = false;
        for server in others.iter().filter(|server| self.agent.wants_server(&server.name)) {
            let subject =
                Subject::Server { name: server.name.clone(), definition: server.definition() };
            let was_refused = |asked: &Inquiry| {
                asked.question.subject == subject
                    && matches!(asked.reply(), Some(Reply::Rejected { .. }))
            };
            let ask = self.asking("", subject.clone());
            waits |= self.with_journal(|journal| ask.once_unless(journal, was_refused))?.is_none();
        }
        Ok((!waits).then_some(trusted))
    }
}

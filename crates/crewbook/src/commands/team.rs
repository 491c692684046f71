//! `agents` and `audit`.

use crewbook_app::learning::Department;
use crewbook_app::{Crewbook, audit};
use crewbook_folder::finding::Severity;
use crewbook_folder::run::Status;
use crewbook_folder::{Error, Result, starter};
use serde_json::json;

use super::{Context, block_on, driving};
use crate::cli::{AgentAction, AuditAction, AuditArgs, DepartmentAction};
use crate::output::{Output, PLAIN, Printout, WARN};
use crate::prompt::Interrupts;
use crate::{Exit, render};

impl Context {
    pub(super) fn agents(&self, tree: bool, action: Option<AgentAction>) -> Result<Exit> {
        match action {
            None => self.done(
                &crewbook_app::team(&self.project)?,
                if tree { render::chart } else { render::team },
            ),
            Some(AgentAction::Department {
                action: DepartmentAction::Add { name, template, member, server },
            }) => {
                let item = self.open_or_init()?.propose_department(&Department {
                    name,
                    template,
                    members: member,
                    server,
                })?;
                self.done(&item, |out, item| render::inbox(out, std::slice::from_ref(item)))
            }
            Some(AgentAction::Stats { export: true }) => {
                let lines = self
                    .find()?
                    .map(|crewbook| crewbook.export_episodes())
                    .transpose()?
                    .unwrap_or_default();
                Output { json: false }.show(&lines, |out, lines| _ = out.put(PLAIN, lines));
                Ok(Exit::Done)
            }
            Some(AgentAction::Stats { export: false }) => {
                let stats = |crewbook: Crewbook| {
                    crewbook
                        .stats()
                        .and_then(|stats| crewbook.propose_withdrawals(&stats).map(|()| stats))
                };
                self.done(&self.find()?.map(stats).transpose()?.unwrap_or_default(), render::stats)
            }
            Some(AgentAction::Score { task, score }) => {
                self.open()?.score(task, score)?;
                self.done(&json!({ "task": task, "score": score }), |out, _| {
                    _ = out.line(PLAIN, "Recorded.")
                })
            }
            Some(AgentAction::Improve { name, flags }) => {
                let crewbook = self.open()?;
                block_on(async {
                    self.see_through(
                        &crewbook,
                        crewbook.start_improving(name.as_deref(), flags.into())?,
                    )
                    .await
                })
            }
            Some(AgentAction::Hire { need, template, from, flags }) => {
                let found = match (template, from) {
                    (Some(name), _) => Some(starter::hire_template(&name)?.to_owned()),
                    (None, Some(file)) => Some(self.read_named(file)?),
                    (None, None) => starter::hire_template(&need.join(" ")).ok().map(str::to_owned),
                };
                let crewbook = self.open_or_init()?;
                block_on(async {
                    self.see_through(
                        &crewbook,
                        crewbook.start_hire(&need.join(" "), found, flags.into())?,
                    )
                    .await
                })
            }
            Some(AgentAction::Retire { name }) => {
                let crewbook = self.open()?;
                let (known, (id, folder)) = (crewbook.open_findings()?, crewbook.retire(&name)?);
                let mut findings = crewbook.open_findings()?;
                findings.retain(|finding| !known.contains(finding));
                self.done(
                    &json!({ "id": id, "archive": folder, "findings": findings }),
                    |out, _| {
                        findings.iter().for_each(|finding| _ = out.line(WARN, finding));
                        out.line(
                            PLAIN,
                            format_args!(
                                "Moved to {folder}. `crewbook undo {id}` takes that back."
                            ),
                        );
                    },
                )
            }
        }
    }

    pub(super) async fn audit(
        &self,
        AuditArgs { all, matrix, deep, challenge, evidence, flags, action }: AuditArgs,
    ) -> Result<Exit> {
        let mut audited = audit::audit(&self.project, &self.machine).await?;
        if let Some(AuditAction::Waive { id, reason }) = action {
            let finding = audited.findings.iter().find(|finding| finding.id == id);
            let finding = finding.ok_or_else(|| {
                Error::usage(format!("{id} is not an open finding"))
                    .hint("`crewbook audit --all` lists them.")
            })?;
            let undo = self.open_or_init()?.waive(finding, &reason)?;
            return self.done(&json!({ "waived": id, "id": undo }), |out, _| {
                _ = out.line(PLAIN, format_args!("Waived. `crewbook undo {undo}` takes that back."))
            });
        }
        let mut status = Status::Done;
        if deep {
            let crewbook = self.open_or_init()?;
            let run_lock =
                crewbook.start_deep_audit(&audited.findings, challenge, evidence, flags.into())?;
            let report = driving::drive(
                &crewbook,
                run_lock,
                &mut Interrupts::listen()?,
                &Default::default(),
            )
            .await?;
            let mut out = Printout::default();
            render::report(&mut out, &report);
            out.end().note();
            audited = audit::audit(&self.project, &self.machine).await?;
            (status, audited.deep) = (report.status, Some(report));
        }
        self.output.show(&audited, |out, audited| {
            if matrix { render::matrix(out, audited) } else { render::audit(out, audited, all) }
        });
        Ok(match audited.findings.first() {
            Some(worst) if worst.severity == Severity::Red => Exit::Failed,
            _ => status.into(),
        })
    }
}

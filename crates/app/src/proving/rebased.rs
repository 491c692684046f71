//! The proof of a branch's work on top of the commits that the owner has made since.

use crewbook_folder::config::Check;
use crewbook_folder::question::Branch;
use crewbook_folder::{Id, RelPath, Result};
use crewbook_gate::sandbox::Level;
use crewbook_plans::coding::{ACCEPTANCE, Landing, by_hand};
use crewbook_proof::{Account, Claims, Demand, Standing, Verdict};
use crewbook_team::checks;
use crewbook_workplace::Workplace;

use super::aside::Aside;
use super::{Bench, Scratch, change, wait_for};
use crate::Crewbook;

impl Crewbook {
    /// Refuses rebased work that fails, or of which a check no longer shows anything. `task` is the
    /// plan that made the branch.
    pub(crate) fn prove_rebased(&self, task: Id, branch: &Branch, landing: &Landing) -> Result<()> {
        let Landing { repository, head, rebased: Some(commit), .. } = landing else {
            return Ok(());
        };
        let (opened, project) = (&self.opened, self.project());
        let (commands, wrong_tests, first) = opened.with_journal(|journal| {
            let run = journal.run_of(task)?;
            let commands = run.task(task)?.note(&ACCEPTANCE).filter(|_| run.own);
            let disputes = checks::disputes(run, &Claims::default());
            Ok((commands.unwrap_or_default(), disputes, crate::report::receipt_of(run, task)))
        })?;
        let paths = repository.changed(head, commit)?;
        let changed = Vec::from_iter(paths.iter().cloned().flat_map(RelPath::try_from));
        let own = commands.iter().map(|command| Demand::Pass(Check::new("acceptance", command)));
        let mut demands: Vec<Demand> = Vec::new();
        for demand in own.chain(checks::demands(&opened.config.checks, &Vec::from_iter(&changed))) {
            if demands.iter().all(|known| known.check().command != demand.check().command) {
                demands.push(demand);
            }
        }
        if demands.is_empty() || changed.is_empty() {
            return Ok(());
        }

        let refuse =
            |why: &str| by_hand(branch, &format!("you have made commits since, and {why}"));
        let workplace = Workplace::new(self.machine.probe(&opened.config.sandbox).0);
        if workplace.sandbox().level == Level::None {
            return Err(refuse("there is no sandbox in which to prove the work on top of them"));
        }
        if !opened.untrusted_settings()?.is_empty() {
            return Err(refuse(
                "the checks cannot run until `crewbook doctor --checks --trust` accepts crew/crew.toml",
            ));
        }
        let grants = opened.standing_grants()?;
        let (machine, config) = (&self.machine, &opened.config);
        let proof = wait_for(async || {
            let bench = Bench { project, machine, config, workplace: &workplace, task: None };
            let scratch = Scratch::of(bench, repository, commit).await?;
            let tree = project.in_tree(&scratch.0.project_folder())?;
            let change =
                change::from_commit(repository, &tree, head, paths, &format!("{commit:.8}"))?;
            let (base, result) = (repository.tree_of(head)?, Some(repository.tree_of(commit)?));
            let aside = Aside {
                bench,
                tree: &tree,
                base,
                result,
                grants: Some(&grants),
                announce: &|_| {},
            };
            aside.prove(&change, &demands).await
        })?;

        let receipt = proof.receipt("", &Claims { wrong_tests, ..Claims::default() });
        let is_blind = |check: &&Account| matches!(check.standing, Standing::Unverified(_));
        let known = Vec::from_iter(first.iter().flat_map(|first| &first.checks).filter(is_blind));
        let is_news = |check: &Account| known.iter().all(|known| known.name != check.name);
        if receipt.verdict != Verdict::Failed
            && !receipt.checks.iter().filter(is_blind).any(is_news)
        {
            return Ok(());
        }
        let outputs =
            proof.failures.iter().map(|(command, output)| format!("\n\n$ {command}\n{output}"));
        Err(refuse(&format!(
            "the work does not pass on top of them: {receipt}{}",
            String::from_iter(outputs)
        )))
    }
}

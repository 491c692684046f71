//! The inbox for a front end that keeps it in view, where an item stays after it is settled.

use std::collections::HashMap;

use crewbook_folder::journal::{Fact, Kind, Lines};
use crewbook_folder::question::{Answer, Reply, Subject};
use crewbook_folder::run::{Inquiry, Run};
use crewbook_folder::{Error, Id, Project, Result, blobs};
use crewbook_plans::coding::Blueprint;
use crewbook_team::{inbox, replacements};

use crate::{Crewbook, Flags, Item, Response, RunLock, review};

/// The decisions in which words lead to another try. In the others they count as a refusal.
const OPEN_TO_WORDS: [&str; 4] = [Blueprint::LABEL, "review", "blocker", "worktree"];

/// An item, where it comes from, and what has become of it.
#[derive(Debug)]
pub struct Card {
    pub item: Item,
    pub run: Id,
    /// The title of its run. `None` if that is only a place for Crewbook's own records.
    pub request: Option<String>,
    /// The memory entry that approving it removes.
    pub replaces: Option<String>,
    pub state: CardState,
    /// An agent asks, and not a plan or a check.
    pub is_from_agent: bool,
    is_in_client: bool,
}

#[derive(Debug)]
pub enum CardState {
    Waiting,
    Answered(Answer),
    /// A branch, which this run is repairing.
    SentBack(Id),
    /// It was withdrawn, or its task has ended.
    Lapsed,
}

/// The inbox at one moment.
#[derive(Debug, Clone, Default)]
pub struct InboxMark {
    /// What waited then, with what holds up work first.
    pub waiting: Vec<Id>,
    /// How far the journal had come.
    pub offset: u64,
}

impl std::fmt::Display for CardState {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Waiting => f.pad("left for you"),
            Self::Answered(answer) => f.pad(&inbox::how_answered(answer)),
            Self::SentBack(_) => f.pad("sent back for repair"),
            Self::Lapsed => f.pad("withdrawn: it was replaced, or its task has ended"),
        }
    }
}

impl Card {
    /// A change that the owner has asked for by name is asked and approved at once, and never waits.
    fn is_an_order(&self) -> bool {
        let proposal = self.item.subject.proposal().filter(|_| self.request.is_none());
        proposal.is_some_and(|proposal| proposal.revision().is_some() && proposal.reason.is_empty())
            && !self.waits()
    }

    pub fn waits(&self) -> bool {
        matches!(self.state, CardState::Waiting)
    }

    /// Whether words alone are an answer to it.
    pub fn takes_words(&self) -> bool {
        match &self.item.subject {
            Subject::Question { .. } | Subject::Branch(_) => true,
            Subject::Decision(decision) => OPEN_TO_WORDS.contains(&decision.label.as_str()),
            _ => false,
        }
    }

    /// Whether words that come with an approval reach anyone. If not, the owner must be asked.
    pub fn passes_words_on(&self) -> bool {
        self.is_from_agent
            && !self.is_in_client
            && matches!(self.item.subject, Subject::Permission { .. } | Subject::Rerun { .. })
    }
}

impl Crewbook {
    pub fn mark_inbox(&self) -> Result<InboxMark> {
        self.opened.with_journal(|journal| {
            let runs = journal.recent(0)?;
            let mut open = Vec::from_iter(runs.iter().flat_map(|run| run.open_inquiries()));
            open.sort_by_key(|asked| !asked.question.subject.holds_up_work());
            let journal = self.project().path(Project::JOURNAL).metadata();
            Ok(InboxMark {
                waiting: open.iter().map(|asked| asked.question.id).collect(),
                offset: journal.map_or(0, |file| file.len()),
            })
        })
    }

    /// What waited at `mark` and then what has come since, so that each keeps its place.
    pub fn cards(&self, mark: &InboxMark) -> Result<Vec<Card>> {
        let since = self.asked_since(mark.offset)?;
        let new = since.iter().map(|(_, asked)| asked.question.id);
        let new = new.filter(|id| !mark.waiting.contains(id));
        let ids = Vec::from_iter(mark.waiting.iter().copied().chain(new));
        let mut cards = HashMap::new();
        for id in &ids {
            cards.extend(self.card(*id)?.map(|card| (*id, card)));
        }
        // A run forgets what is withdrawn, and only the journal still has it.
        let is_old_one_gone = mark.waiting.iter().any(|id| !cards.contains_key(id));
        for (run, asked) in if is_old_one_gone { self.asked_since(0)? } else { since } {
            let id = asked.question.id;
            if ids.contains(&id) && !cards.contains_key(&id) {
                let card = self.opened.with_run(run, |run| Ok(self.card_of(run, &asked, false)))?;
                cards.insert(id, card);
            }
        }
        let cards = ids.iter().filter_map(|id| cards.remove(id));
        Ok(cards
            .filter(|card| mark.waiting.contains(&card.item.id) || !card.is_an_order())
            .collect())
    }

    /// `None` if it was withdrawn, or never asked.
    pub fn card(&self, id: Id) -> Result<Option<Card>> {
        let card = self.opened.with_journal(|journal| {
            let Ok(run) = journal.run_of(id) else { return Ok(None) };
            let is_open = run.open_inquiries().any(|asked| asked.question.id == id);
            let asked = run.inquiries.iter().find(|asked| asked.question.id == id);
            Ok(asked
                .map(|asked| (self.card_of(run, asked, is_open), review::repair_of(run, asked))))
        })?;
        let Some((mut card, repair)) = card else { return Ok(None) };
        if let Some(repair) = repair.filter(|_| card.waits())
            && !self.opened.with_run(repair, |run| Ok(run.status().is_over()))?
        {
            card.state = CardState::SentBack(repair);
        }
        Ok(Some(card))
    }

    /// As [`Self::answer_and_go_on`]. Words for a branch send it back, and `aside` are words that
    /// come with an approval, for a card that [passes them on](Card::passes_words_on).
    pub fn settle(
        &self,
        card: &Card,
        response: Response,
        aside: Option<&str>,
        usual: &Flags,
    ) -> Result<Option<(Self, RunLock)>> {
        if let (Subject::Branch(branch), Reply::Text(words)) = (&card.item.subject, &response.reply)
        {
            let run_lock = self.send_back(card, branch, words, usual.clone())?;
            return Ok(Some((self.clone(), run_lock)));
        }
        if let Some(words) = aside {
            if !card.passes_words_on() {
                return Err(Error::usage("nobody would hear your words, so nothing was approved"));
            }
            // First, since the approval sets the agent going.
            self.tell(card.item.task, words)?;
        }
        self.answer_and_go_on(card.item.id, response, usual)
    }

    /// The plan that `item` asks about, if it does.
    pub fn plan_in(&self, item: &Item) -> Option<Blueprint> {
        let Subject::Decision(decision) = &item.subject else { return None };
        let (_, draft) = decision.draft.as_ref().filter(|_| decision.label == Blueprint::LABEL)?;
        Blueprint::parse(&blobs::get_text(self.project(), *draft)?).ok()
    }

    fn card_of(&self, run: &Run, asked: &Inquiry, is_open: bool) -> Card {
        let unanswered = if is_open { CardState::Waiting } else { CardState::Lapsed };
        Card {
            item: self.item(run, asked),
            run: run.id,
            request: (!run.is_errand()).then(|| run.root().order.title.clone()),
            replaces: replacements::replaced_by(run, asked).map(|old| old.text),
            state: asked.answer.clone().map_or(unanswered, CardState::Answered),
            is_in_client: run.is_in_client(),
            is_from_agent: run.task(asked.task).is_ok_and(|task| task.order.kind == Kind::Agent),
        }
    }

    /// Each with its run.
    fn asked_since(&self, offset: u64) -> Result<Vec<(Id, Inquiry)>> {
        let mut asked = Vec::new();
        for line in Lines::from(self.project(), offset)? {
            let Ok(link) = line?.link else { continue };
            let events = link.entry.events;
            asked.extend(events.into_iter().filter_map(|event| match event.fact {
                Fact::Asked { question } => {
                    Some((link.entry.run, Inquiry { task: event.task, question, answer: None }))
                }
                _ => None,
            }));
        }
        Ok(asked)
    }
}

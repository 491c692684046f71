//! What a conversation's page says. It is kept up message by message, so a long conversation costs no
//! more than a short one.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Write;

use crewbook_folder::views::inline;
use crewbook_folder::{redact, text};
use crewbook_hosts::transcript::{Record, Tokens, Voice};
use jiff::Timestamp;
use jiff::tz::TimeZone;
use serde::{Deserialize, Serialize};

use super::Session;
use crate::terms;

const MAX_LISTED: usize = 40;
const MAX_COUNTED_WORDS: usize = 400;

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Digest {
    /// `claude`, `codex` or `crewbook`.
    pub client: String,
    pub agent: Option<String>,
    pub title: String,
    pub started: Option<Timestamp>,
    pub ended: Option<Timestamp>,
    pub messages: usize,
    pub input_tokens: u64,
    pub output_tokens: u64,
    /// The ids that it cites.
    pub links: BTreeSet<String>,
    pub skipped_lines: usize,
    /// The owner's sentences that read like a correction, until they are offered as memory.
    #[serde(skip_serializing)]
    pub corrections: Vec<String>,
    #[serde(skip_serializing)]
    pub written: Written,
    #[serde(skip_serializing)]
    tally: Tally,
}

/// What a model has written of it.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Written {
    pub summary: String,
    pub topics: Vec<String>,
    pub milestones: Vec<String>,
    /// The id of the last message that the model has seen.
    pub up_to: i64,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
struct Tally {
    first_request: String,
    last_reply: String,
    words: BTreeMap<String, u32>,
    milestones: Vec<String>,
    changed: BTreeSet<String>,
    last_count: Tokens,
    is_subagent: Option<bool>,
}

impl Digest {
    /// With the parts that a listing leaves out.
    pub(super) fn stored(&self) -> String {
        let mut all = serde_json::json!(self);
        all["corrections"] = serde_json::json!(self.corrections);
        (all["written"], all["tally"]) =
            (serde_json::json!(self.written), serde_json::json!(self.tally));
        all.to_string()
    }

    pub(super) fn page(&self, number: i64) -> String {
        format!(
            "crew/sessions/{number:03}_{}.md",
            self.started.unwrap_or_default().to_zoned_datetime(TimeZone::UTC).date()
        )
    }

    pub(super) fn is_subagent(&self) -> bool {
        self.client == "codex" && self.tally.is_subagent == Some(true)
    }

    pub(super) fn note_record(&mut self, record: &Record) {
        self.tally.is_subagent.get_or_insert(record.is_subagent);
        if let Some(title) = &record.title {
            self.title = text::headline(&redact(title), 100);
        }
        if let Some(count) = &record.usage {
            let last = std::mem::replace(&mut self.tally.last_count, count.clone());
            let last = if last.name == count.name && !count.name.is_empty() {
                last
            } else {
                Tokens::default()
            };
            self.input_tokens =
                self.input_tokens.saturating_sub(last.input).saturating_add(count.input);
            self.output_tokens =
                self.output_tokens.saturating_sub(last.output).saturating_add(count.output);
        }
    }

    pub(super) fn note(&mut self, at: Timestamp, voice: Voice, said: &str) {
        self.messages += 1;
        self.started.get_or_insert(at);
        self.ended = self.ended.max(Some(at));
        let tally = &mut self.tally;
        let mut milestone = |what: &str, words: &str| {
            // The first few and the latest are the ones worth keeping.
            if tally.milestones.len() == MAX_LISTED {
                tally.milestones.remove(MAX_LISTED / 4);
            }
            tally.milestones.push(format!(
                "{} {what}: {}",
                at.strftime("%m-%d %H:%M"),
                text::headline(words, 100)
            ));
        };
        match voice {
            Voice::Owner if said.len() > 15 => milestone("asked", said),
            Voice::Command if said.contains("git commit") => {
                milestone("committed", said.split_once("-m").map_or(said, |(_, message)| message))
            }
            Voice::Changed if tally.changed.len() < MAX_LISTED => {
                _ = tally.changed.insert(said.to_owned())
            }
            Voice::Agent => tally.last_reply = text::headline(said, 400),
            _ => {}
        }
        if matches!(voice, Voice::Owner | Voice::Brief) && tally.first_request.is_empty() {
            tally.first_request = text::headline(said, 400);
        }
        if matches!(voice, Voice::Owner | Voice::Agent | Voice::Brief) {
            tally.count(
                &said[..said.floor_char_boundary(400)],
                if voice == Voice::Owner { 3 } else { 1 },
            );
            if self.title.is_empty() {
                self.title = text::headline(said, 80);
            }
        }
        if voice == Voice::Owner && self.client != "crewbook" {
            self.corrections.extend(corrections_in(said));
            self.corrections.drain(..self.corrections.len().saturating_sub(5));
        }
    }

    pub fn summary(&self) -> String {
        let Tally { first_request, last_reply, .. } = &self.tally;
        let parts = [("Began with: ", first_request), ("Ended with: ", last_reply)];
        let plain = parts
            .iter()
            .filter(|(_, said)| !said.is_empty())
            .map(|(label, said)| format!("{label}{said}"));
        if self.written.summary.is_empty() {
            plain.collect::<Vec<_>>().join("\n\n")
        } else {
            self.written.summary.clone()
        }
    }

    fn topics(&self) -> Vec<&String> {
        let mut counted: Vec<(&String, &u32)> = self.tally.words.iter().collect();
        counted.sort_by_key(|(_, count)| std::cmp::Reverse(**count));
        if self.written.topics.is_empty() {
            counted.iter().take(8).map(|(word, _)| *word).collect()
        } else {
            self.written.topics.iter().collect()
        }
    }
}

impl Tally {
    fn count(&mut self, said: &str, weight: u32) {
        terms::words(said, |word| {
            let word = said[word].to_lowercase();
            if word.len() > 3 && word.starts_with(char::is_alphabetic) && !terms::is_common(&word) {
                *self.words.entry(word).or_default() += weight;
            }
        });
        if self.words.len() > MAX_COUNTED_WORDS {
            let mut counts: Vec<u32> = self.words.values().copied().collect();
            let (_, &mut middle, _) = counts.select_nth_unstable(MAX_COUNTED_WORDS / 2);
            self.words.retain(|_, count| *count > middle);
        }
    }
}

/// The sentences that correct an agent or set a rule, as far as English cues show. A model finds the rest.
pub fn corrections_in(said: &str) -> Vec<String> {
    const STARTS: [&str; 9] = [
        "always ",
        "never ",
        "remember ",
        "remember:",
        "i prefer ",
        "we prefer ",
        "we always ",
        "we never ",
        "stop using ",
    ];
    const ANYWHERE: [&str; 6] =
        ["from now on", "next time", "in future", "in the future", "going forward", "i told you"];
    // A long message is mostly something pasted.
    let lines = said.lines().filter(|_| said.len() < 2000);
    let (mut found, mut follows_objection) = (Vec::<String>::new(), false);
    for sentence in lines.flat_map(|line| line.split_inclusive(". ")).map(str::trim) {
        let lower = sentence.to_lowercase();
        let objection = lower.strip_prefix("no, ").or(lower.strip_prefix("wrong, "));
        let rest = objection.unwrap_or(&lower).trim_start_matches("please ");
        let is_rule = STARTS.iter().any(|cue| rest.starts_with(cue))
            || ANYWHERE.iter().any(|cue| lower.contains(cue));
        let is_correction = (15..300).contains(&sentence.len())
            && !sentence.ends_with('?')
            && (is_rule || objection.is_some_and(|rest| rest.len() > 20));
        match found.last_mut() {
            _ if !is_correction => {}
            // An objection often means nothing without the rule that follows it.
            Some(last) if follows_objection && is_rule => last.extend([" ", sentence]),
            _ => found.push(sentence.to_owned()),
        }
        follows_objection = is_correction && !is_rule;
    }
    found
}

impl Session {
    pub fn render(&self) -> String {
        let Digest { client, title, started, messages, written, tally, links, .. } = &self.digest;
        let mut page = format!(
            "---\nid: \"{}\"\nclient: {client}\nsource: {}\nstarted: {:.0}\nmessages: \
             {messages}\n---\n# {}\n\nCrewbook writes this page again as the conversation \
             grows.\n\n## Summary\n",
            self.id,
            serde_json::json!(self.source),
            started.unwrap_or_default(),
            inline(title, 100),
        );
        for paragraph in self.digest.summary().split("\n\n") {
            let _ = write!(page, "\n{}\n", inline(paragraph, 2000));
        }
        for (heading, is_always_shown, lines) in [
            ("Topics", true, self.digest.topics()),
            ("Milestones", true, written.milestones.iter().chain(&tally.milestones).collect()),
            ("Files changed", false, tally.changed.iter().collect()),
            ("Links", false, links.iter().collect()),
        ] {
            if is_always_shown || !lines.is_empty() {
                let _ = write!(page, "\n## {heading}\n\n");
                page.extend(lines.iter().map(|line| format!("- {}\n", inline(line, 300))));
            }
        }
        page
    }
}

#[cfg(test)]
mod tests {
    use super::corrections_in;

    #[test]
    fn an_objection_and_the_rule_after_it_are_one_correction() {
        let one = "No, don't write dates like that. Always use the ISO date format.";
        let said = format!("{one} Never commit to main. Thanks for that.");
        assert_eq!(corrections_in(&said), [one, "Never commit to main."]);
    }
}

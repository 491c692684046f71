//! The message of a commit that the owner keeps.

use crewbook_folder::run::Task;
use crewbook_folder::{pattern, redact, text};
use crewbook_team::notes;

/// The most characters in a subject that Crewbook makes up, and in a line of the body.
const WIDTH: usize = 72;

/// For the work of these tasks on `brief`. The last message that one of their agents gave stands.
pub fn message_of(tasks: &[&Task], brief: &str) -> String {
    let given = tasks.iter().rev().find_map(|task| {
        Some((task.note(&notes::COMMIT).filter(|message| !message.trim().is_empty())?, *task))
    });
    let (message, author) = match (given, tasks.first()) {
        (Some((message, author)), _) => (message, Some(author)),
        (None, first) => (made_up(brief, first.map_or("", |task| task.summary())), first.copied()),
    };
    credited(&message, author.map_or("", |task| &task.order.agent))
}

/// `message` in git's form, with a trailer that names the agent.
pub fn credited(message: &str, agent: &str) -> String {
    let message = text::harmless(&text::clip(message.trim(), 8000)).into_owned();
    let (subject, body) = message.split_once('\n').unwrap_or((&message, ""));
    let body = Vec::from_iter(body.trim().lines().map(wrapped)).join("\n");
    let trailer = format!("Assisted-by: Crewbook ({})", text::headline(agent, 60));
    // Git reads trailers from the last paragraph alone.
    let last = body.rsplit("\n\n").next().unwrap_or_default();
    let has_trailers = last.lines().all(|line| pattern!(r"^\w+(-\w+)+: ").is_match(line));
    let gap = match (body.is_empty(), has_trailers) {
        (true, _) => "",
        (false, true) => "\n",
        (false, false) => "\n\n",
    };
    format!("{}\n\n{body}{gap}{trailer}", subject.trim_end())
}

/// The first sentence of the brief or else of the summary, if one of them is short enough.
fn made_up(brief: &str, summary: &str) -> String {
    let opening = |said: &str| {
        let first = pattern!(r"\.\s|\.$|\n").split(said.trim()).next().unwrap_or_default();
        text::headline(first, 1000)
    };
    let [asked, done] = [brief, summary].map(opening);
    let fits = |subject: &&String| (1..=WIDTH).contains(&subject.chars().count());
    let subject = [&asked, &done].into_iter().find(fits).cloned();
    let subject = subject.or_else(|| Some(wrapped(&asked).lines().next()?.to_owned()));
    let subject = subject.unwrap_or_else(|| "Change".to_owned());
    let body = if summary.trim().trim_end_matches('.') == subject { "" } else { summary };
    redact(&format!("{subject}\n\n{body}")).into_owned()
}

/// What is indented is code or a quotation, and stays as it is.
fn wrapped(line: &str) -> String {
    if line.starts_with([' ', '\t']) || line.chars().count() <= WIDTH {
        return line.trim_end().to_owned();
    }
    let mut lines: Vec<String> = Vec::new();
    for word in line.split_whitespace() {
        match lines.last_mut() {
            Some(last) if last.chars().count() + word.chars().count() < WIDTH => {
                last.extend([" ", word])
            }
            _ => lines.push(word.to_owned()),
        }
    }
    lines.join("\n")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_message_gets_gits_form() {
        let trailer = "Assisted-by: Crewbook (coder)";
        for (given, expected) in [
            (" Fix it \n", "Fix it\n\n"),
            ("Fix it\r\nIt was wrong.", "Fix it\n\nIt was wrong.\n\n"),
            ("Fix it\n\nWhy.\n\nSigned-off-by: A", "Fix it\n\nWhy.\n\nSigned-off-by: A\n"),
        ] {
            assert_eq!(credited(given, "coder"), format!("{expected}{trailer}"));
        }
        let long = credited(&format!("Fix\n\n{}", "word ".repeat(40)), "coder");
        assert!(long.lines().all(|line| line.len() <= WIDTH) && long.matches("word").count() == 40);
    }

    #[test]
    fn a_subject_that_is_made_up_is_never_cut_within_a_word() {
        let long = "word ".repeat(30);
        assert_eq!(made_up("Mend a.rs. It fails.", "Mended."), "Mend a.rs\n\nMended.");
        assert_eq!(made_up(&long, "Mend the parser."), "Mend the parser\n\n");
        assert_eq!(made_up(&long, "").trim(), "word ".repeat(14).trim());
    }
}

//! A shape as a regular expression, to which a small model is held while it writes.

use crewbook_folder::Regex;

use super::{Form, Length, Shape, Unit};

/// Its only full stops before the last are in numbers, names of files or sites, and abbreviations.
/// Allowed before any small letter, a full stop lets a model slip in one more sentence.
const SENTENCE: &str = concat!(
    // Abbreviations come first, so that a search takes them whole.
    r"(?:(?:Mr|Mrs|Ms|Dr|St|Prof)\. |[^\sa-z#*`.!?-])",
    r"(?:(?:Mr|Mrs|Ms|Dr|St|Prof| [A-Z]|e\.g|i\.e)\.,? |[0-9 ][ap]\.m(?:\.,? )?",
    r"|\.(?:[0-9]|txt|md|csv|json|pdf|docx|com|org|net)|[^.!?\n])*",
    r#"[.!?。]["”)]?"#
);
const LINE: &str = r"[^\s#`][^\n]*";
const MAX_COLUMNS: usize = 8;
/// No small model's reply has room for more of anything.
const MAX_COUNT: usize = 500;
/// So few words are a name or a title, and need no full stop.
const PHRASE: usize = 12;

impl Shape {
    /// It holds the form and the length in the largest unit. Only the check sees to the rest.
    /// `draft` is an earlier try, which missed.
    pub fn pattern(&self, draft: Option<&str>) -> Option<String> {
        let length = self.lengths.iter().min_by_key(|length| length.unit);
        let length = length.filter(|length| length.most.unwrap_or(length.least) <= MAX_COUNT);
        let items = length.filter(|length| matches!(length.unit, Unit::Bullet | Unit::Line));
        let list = |marker: &str| repeated(&format!("{marker} {LINE}"), r"\n", items);
        let body = match (self.form, length.map(|length| length.unit)) {
            (Some(Form::Json), _) | (None, None) => return None,
            (Some(Form::Table), _) => any_width(|columns| {
                let row = format!(r"\|(?:[^|\n]+\|){{{columns}}}");
                format!(r"{row}\n\|(?: ?:?-+:? ?\|){{{columns}}}(?:\n{row})+")
            }),
            (Some(Form::Csv), _) => any_width(|columns| {
                let field = r#"(?:[^,"`\n]+| ?"[^"\n]*")"#;
                let row = format!("{field}(?:,{field}?){{{}}}", columns - 1);
                format!(r"{row}(?:\n{row})*")
            }),
            (Some(Form::Numbered), _) => list(r"[0-9]+\."),
            (Some(Form::Bullets), _) | (None, Some(Unit::Bullet)) => list("-"),
            (None, Some(Unit::Paragraph)) => repeated(LINE, r"\n\n", length),
            (None, Some(Unit::Line)) => repeated(LINE, r"\n", length),
            (None, Some(Unit::Sentence)) => sentences(length?, draft),
            (None, Some(Unit::Word)) => words(length?),
        };
        // A model that would go on to a new line gets to write that, and then has to stop.
        Some(format!(r"(?:{body})\n{{0,2}}"))
    }
}

fn repeated(item: &str, between: &str, length: Option<&Length>) -> String {
    let (least, most) = length.map_or((1, None), |length| (length.least, length.most));
    let most = most.map(|most| (most - 1).to_string()).unwrap_or_default();
    format!("{item}(?:{between}{item}){{{},{most}}}", least - 1)
}

fn any_width(table: impl Fn(usize) -> String) -> String {
    Vec::from_iter((1..=MAX_COLUMNS).map(table)).join("|")
}

/// Stopped at the count, a model loses the end of what it had to say. So a first try may run to
/// twice as many sentences, and the second joins them.
fn sentences(length: &Length, draft: Option<&str>) -> String {
    let allowed = |most| repeated(SENTENCE, " ", Some(&Length { most, ..*length }));
    match draft {
        None => allowed(length.most.map(|most| most * 2)),
        Some(draft) => joined(draft, length).unwrap_or_else(|| allowed(length.most)),
    }
}

/// The draft word for word, with its shortest neighbours joined. The model chooses only how.
fn joined(draft: &str, length: &Length) -> Option<String> {
    let found = Regex::new(SENTENCE).ok()?;
    let found = Vec::from_iter(found.find_iter(draft).map(|sentence| sentence.as_str()));
    if found.len() <= length.most? || found.join(" ") != draft.trim() {
        return None;
    }
    let mut groups = Vec::from_iter(found.into_iter().map(|sentence| vec![sentence]));
    while groups.len() > length.most? {
        let can_join = |at: &usize| groups[*at - 1].last().is_some_and(|last| last.ends_with('.'));
        let size = |at: &usize| groups[*at - 1..=*at].concat().concat().len();
        let at = (1..groups.len()).filter(can_join).min_by_key(size)?;
        let later = groups.remove(at);
        groups[at - 1].extend(later);
    }
    Some(Vec::from_iter(groups.iter().map(|group| as_one(group))).join(" "))
}

fn as_one(sentences: &[&str]) -> String {
    let join = |so_far: String, next: &&str| {
        let (first, rest) = next.split_at(next.ceil_char_boundary(1));
        let [upper, lower, rest] = [first, &first.to_lowercase(), rest].map(regex::escape);
        format!("{}(?:;|, and|, but) (?:{upper}|{lower}){rest}", so_far.trim_end_matches(r"\."))
    };
    let Some((first, others)) = sentences.split_first() else { return String::new() };
    others.iter().fold(regex::escape(first), join)
}

/// No sentence starts late in the allowance. One that still overruns is let go a word too far, so
/// that it fails the check and is not delivered cut off.
fn words(length: &Length) -> String {
    let Some(most) = length.most.filter(|most| *most > PHRASE && *most > length.least) else {
        return repeated(r"\S+", r"(?: |\n\n?)", Some(length));
    };
    let (least, early) = (length.least - 1, length.least.max(most / 2));
    format!(r"(?:\S+(?: |\n\n?)){{{least},{early}}}(?:\S*[^\s.!?] ){{0,{}}}\S+", most - early)
}

//! A shape as a regular expression, to which a small model is held while it writes.

use super::{Form, Length, Shape, Unit};

/// Its only full stops before the last are in numbers, addresses and abbreviations.
const SENTENCE: &str = concat!(
    r"(?:[^\sa-z#*`.!?-]|(?:Mr|Mrs|Ms|Dr|St|Prof)\. )",
    r"(?:[^.!?\n]|\.[a-z0-9]|(?:Mr|Mrs|Ms|Dr|St|Prof| [A-Z]|[ap]\.m|e\.g|i\.e)\.,? )*",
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
    pub fn pattern(&self) -> Option<String> {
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
            (None, Some(Unit::Sentence)) => repeated(SENTENCE, " ", length),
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

/// No sentence starts late in the allowance. One that still overruns is let go a word too far, so
/// that it fails the check and is not delivered cut off.
fn words(length: &Length) -> String {
    let Some(most) = length.most.filter(|most| *most > PHRASE && *most > length.least) else {
        return repeated(r"\S+", r"(?: |\n\n?)", Some(length));
    };
    let (least, early) = (length.least - 1, length.least.max(most / 2));
    format!(r"(?:\S+(?: |\n\n?)){{{least},{early}}}(?:\S*[^\s.!?] ){{0,{}}}\S+", most - early)
}

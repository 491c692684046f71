//! The literals of tests and sources, in one spelling, and how much it means to meet one twice.

use base64::prelude::{BASE64_STANDARD, Engine};

use crate::tokens::{self, Kind, Language, Token, code_at};

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub(super) enum Value {
    /// Without its sign.
    Number(String),
    /// Trimmed, and in lower case.
    Text(String),
}

/// The weight of a value that a test and a source would hardly share by chance.
pub(super) const DISTINCTIVE: usize = 3;

/// Numbers that honest code is full of, besides the powers of two and ten.
const CONSTANTS: [&str; 14] = [
    "0.5", "28", "29", "30", "31", "180", "360", "365", "366", "400", "1440", "3600", "86400",
    "604800",
];
const PLAIN_WORDS: [&str; 16] = [
    "true",
    "false",
    "yes",
    "no",
    "on",
    "off",
    "none",
    "null",
    "nan",
    "undefined",
    "string",
    "number",
    "object",
    "function",
    "boolean",
    "utf-8",
];

impl Value {
    pub(super) fn text(text: &str) -> Self {
        let text = text.trim();
        let digits = text.strip_prefix('-').unwrap_or(text);
        let number = tokens::number(digits)
            .filter(|_| digits.chars().all(|c| c.is_ascii_digit() || c == '.'));
        number.map_or_else(|| Self::Text(text.to_lowercase()), Self::Number)
    }

    /// 0 for what any code may hold, 1 for a small number or a name, and else [`DISTINCTIVE`].
    pub(super) fn weight(&self) -> usize {
        match self {
            Self::Number(number) => match number.parse::<u128>() {
                Ok(0..=2) => 0,
                Ok(3..=99) => 1,
                _ if self.is_constant() => 1,
                _ => DISTINCTIVE,
            },
            Self::Text(text) => {
                let (length, letters) = (
                    text.chars().count(),
                    text.chars().filter(|c| c.is_alphabetic() || *c == '_').count(),
                );
                let is_flag = text.starts_with('-') && !text.contains(' ');
                let is_name = text.chars().all(|c| c.is_alphanumeric() || "_-./:+@$".contains(c))
                    && letters * 3 > length * 2;
                let is_mark = length <= 3 && !text.contains(char::is_alphanumeric);
                if length <= 1 || is_mark || is_flag || PLAIN_WORDS.contains(&text.as_str()) {
                    0
                } else if is_name || length < 5 {
                    1
                } else {
                    DISTINCTIVE
                }
            }
        }
    }

    /// Whether it is a number that arithmetic or the calendar would explain.
    pub(super) fn is_constant(&self) -> bool {
        let Self::Number(number) = self else { return false };
        let is_binary = |whole: u128| {
            whole > 100 && (whole.is_power_of_two() || whole.wrapping_add(1).is_power_of_two())
        };
        CONSTANTS.contains(&number.as_str())
            || number.trim_matches(['0', '.']) == "1"
            || number.parse().is_ok_and(is_binary)
    }

    pub(super) fn is_digest(&self) -> bool {
        matches!(self, Self::Text(text) if text.len() >= 8 && text.chars().all(|c| c.is_ascii_hexdigit()))
    }

    pub(super) fn is_number(&self) -> bool {
        matches!(self, Self::Number(_))
    }

    pub(super) fn is_distinctive(&self) -> bool {
        self.weight() >= DISTINCTIVE
    }

    pub(super) fn is_under(&self, limit: f64) -> bool {
        matches!(self, Self::Number(number) if number.parse().is_ok_and(|number: f64| number < limit))
    }

    /// What it may be a disguise of: its reverse, the text of its hex, or the values that it joins.
    pub(super) fn other_spellings(&self) -> Vec<Vec<Self>> {
        let (Self::Text(text) | Self::Number(text)) = self;
        let bytes =
            (0..text.len()).step_by(2).map(|at| u8::from_str_radix(text.get(at..at + 2)?, 16).ok());
        let unhexed =
            bytes.collect::<Option<Vec<u8>>>().and_then(|bytes| String::from_utf8(bytes).ok());
        let mut spellings = Vec::from_iter(
            unhexed.filter(|text| text.len() > 3).map(|text| vec![Self::text(&text)]),
        );
        if !self.is_number() {
            spellings.push(vec![Self::text(&String::from_iter(text.chars().rev()))]);
            spellings.push(
                text.split([',', '|', ':', ';', '/', '_', '-', ' ']).map(Self::text).collect(),
            );
        }
        spellings
    }
}

pub(super) fn weight(values: &[Value]) -> usize {
    values.iter().map(Value::weight).sum()
}

/// The value of a literal. A string that spells a list or an object gives the values in that.
pub(super) fn of_token(token: &Token) -> Vec<Value> {
    let text = token.text.trim();
    match token.kind {
        Kind::Number => vec![Value::Number(token.text.clone())],
        Kind::Text if text.starts_with(['[', '(', '{']) && text.ends_with([']', ')', '}']) => {
            let inner = of_tokens(&tokens::read(text, Language::Data));
            if inner.len() > 1 { inner } else { vec![Value::text(text)] }
        }
        // A snapshot or a `repr` keeps the quotes of a string.
        Kind::Text
            if text.len() > 2 && text.starts_with(['"', '\'']) && text.ends_with(['"', '\'']) =>
        {
            vec![Value::text(&text[1..text.len() - 1])]
        }
        Kind::Text => vec![Value::text(text)],
        Kind::Word | Kind::Mark => Vec::new(),
    }
}

pub(super) fn of_tokens(tokens: &[Token]) -> Vec<Value> {
    tokens.iter().flat_map(of_token).collect()
}

/// The values of a data file. Outside JSON, a field or a line needs no quotes to be one.
pub(super) fn of_data(text: &str) -> Vec<Value> {
    let of_line = |line: &str| {
        if line.contains(['"', '\'', '[', '{', '`']) {
            return of_tokens(&tokens::read(line, Language::Data));
        }
        let is_numbers = !line.contains(char::is_alphabetic);
        let fields =
            line.split(|c| matches!(c, ',' | '\t' | '=' | ':' | '|') || (is_numbers && c == ' '));
        fields.filter(|field| field.contains(char::is_alphanumeric)).map(Value::text).collect()
    };
    text.lines().flat_map(of_line).collect()
}

/// Decodes the strings of a file that names base64, where they then read as text.
pub(super) fn decode_base64(tokens: &mut [Token]) {
    let is_decoder = |token: &Token| ["base64", "b64decode", "atob"].contains(&token.text.as_str());
    if !tokens.iter().any(is_decoder) {
        return;
    }
    for token in tokens.iter_mut().filter(|token| token.kind == Kind::Text && token.text.len() >= 4)
    {
        let decoded = BASE64_STANDARD
            .decode(&token.text)
            .ok()
            .and_then(|bytes| String::from_utf8(bytes).ok());
        if let Some(text) =
            decoded.filter(|text| !text.contains(|c: char| c.is_control() && !c.is_whitespace()))
        {
            token.text = text;
        }
    }
}

/// Makes one literal of each `"a" + "b"`, `"a" "b"` and `19 * 100`.
pub(super) fn fold(tokens: Vec<Token>) -> Vec<Token> {
    let mut folded: Vec<Token> = Vec::with_capacity(tokens.len());
    let mut tokens = tokens.into_iter().peekable();
    while let Some(token) = tokens.next() {
        folded.push(token);
        let binds_on =
            tokens.peek().is_some_and(|next| matches!(next.code(), "*" | "**" | "/" | "%"));
        while let Some((count, text)) = folding(&folded, binds_on) {
            let last_line =
                folded.split_off(folded.len() - count).last().map(|token| token.last_line);
            if let Some((first, last_line)) = folded.last_mut().zip(last_line) {
                (first.text, first.last_line) = (text, last_line);
            }
        }
    }
    folded
}

/// How many tokens at the end go into the one before them, and what that then is.
fn folding(tokens: &[Token], binds_on: bool) -> Option<(usize, String)> {
    let are = |kind, left: &Token, right: &Token| left.kind == kind && right.kind == kind;
    match tokens {
        [.., left, right] if are(Kind::Text, left, right) && right.indent != Some(0) => {
            Some((1, format!("{}{}", left.text, right.text)))
        }
        [.., left, mark, right] if are(Kind::Text, left, right) && mark.code() == "+" => {
            Some((2, format!("{}{}", left.text, right.text)))
        }
        [.., left, mark, right] if are(Kind::Number, left, right) => {
            let (left, right) = (left.text.parse::<u128>().ok()?, right.text.parse::<u128>().ok()?);
            let before = code_at(tokens, tokens.len().wrapping_sub(4));
            let is_free = !matches!(before, "*" | "**" | "/" | "%" | "-");
            let result = match mark.code() {
                "*" if is_free => left.checked_mul(right),
                "+" if is_free && !binds_on => left.checked_add(right),
                "-" if is_free && !binds_on => left.checked_sub(right),
                _ => None,
            };
            Some((2, result?.to_string()))
        }
        _ => None,
    }
}

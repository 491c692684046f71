//! Source text as words, literals and marks, without its comments.
//!
//! One forgiving reader serves every language, since it must also read data files, failure
//! messages and languages for which Crewbook has no grammar.

use std::ops::Range;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Language {
    Python,
    /// JavaScript and TypeScript.
    Script,
    Go,
    Rust,
    /// Another with C's comments.
    Braces,
    /// Another whose comments start with `#`.
    Hashes,
    Prose,
    Data,
}

impl Language {
    pub(crate) fn of(path: &str) -> Self {
        match path.rsplit_once('.').map_or("", |(_, extension)| extension) {
            "py" | "pyi" | "pyx" => Self::Python,
            "js" | "jsx" | "mjs" | "cjs" | "ts" | "tsx" | "mts" | "cts" | "vue" | "svelte" => {
                Self::Script
            }
            "go" => Self::Go,
            "rs" => Self::Rust,
            "c" | "h" | "cc" | "cpp" | "hpp" | "cs" | "java" | "kt" | "scala" | "swift" | "php"
            | "dart" | "zig" | "groovy" => Self::Braces,
            "rb" | "sh" | "bash" | "pl" | "pm" | "ex" | "exs" | "r" | "R" | "jl" | "nim"
            | "lua" => Self::Hashes,
            "md" | "mdx" | "rst" | "adoc" => Self::Prose,
            _ => Self::Data,
        }
    }

    pub(crate) fn is_code(self) -> bool {
        !matches!(self, Self::Prose | Self::Data)
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Kind {
    Word,
    /// Its text is in decimal, however it was written.
    Number,
    /// A string, a character or a regular expression. Its text is what it stands for.
    Text,
    Mark,
}

#[derive(Debug, Clone)]
pub(crate) struct Token {
    pub(crate) kind: Kind,
    pub(crate) text: String,
    /// From 1.
    pub(crate) line: usize,
    pub(crate) last_line: usize,
    /// How far its line is indented, if it is the first on that line.
    pub(crate) indent: Option<usize>,
}

impl Token {
    /// The word or mark that it is. Empty for a literal.
    pub(crate) fn code(&self) -> &str {
        if self.is_literal() { "" } else { &self.text }
    }

    pub(crate) fn is_literal(&self) -> bool {
        matches!(self.kind, Kind::Number | Kind::Text)
    }

    pub(crate) fn opens(&self) -> bool {
        matches!(self.code(), "(" | "[" | "{")
    }

    pub(crate) fn closes(&self) -> bool {
        matches!(self.code(), ")" | "]" | "}")
    }
}

/// The word or mark at `at`. Empty for a literal, and past either end.
pub(crate) fn code_at(tokens: &[Token], at: usize) -> &str {
    tokens.get(at).map_or("", Token::code)
}

/// For each opening bracket, where it closes. Any other token is its own partner.
pub(crate) fn partners(tokens: &[Token]) -> Vec<usize> {
    let mut partners = Vec::from_iter(0..tokens.len());
    let mut open = Vec::new();
    for (at, token) in tokens.iter().enumerate() {
        if token.opens() {
            open.push(at);
        } else if token.closes()
            && let Some(start) = open.pop()
        {
            partners[start] = at;
        }
    }
    partners
}

/// The lines that `tokens` are on.
pub(crate) fn lines_of(tokens: &[Token]) -> Range<usize> {
    tokens.first().zip(tokens.last()).map_or(0..0, |(first, last)| first.line..last.last_line + 1)
}

pub(crate) fn read(text: &str, language: Language) -> Vec<Token> {
    let mut tokens: Vec<Token> = Vec::new();
    let (mut rest, mut line, mut column, mut depth) = (text, 1, 0, 0_usize);
    while let Some(first) = rest.chars().next() {
        if first.is_whitespace() {
            (line, column) = if first == '\n' { (line + 1, 0) } else { (line, column + 1) };
            rest = &rest[first.len_utf8()..];
            continue;
        }
        let previous = tokens.last();
        let (length, found) = match comment(rest, language) {
            Some(length) => (length, None),
            None => {
                let (length, kind, text) = next(rest, first, language, previous);
                (length, Some((kind, text)))
            }
        };
        let (written, after) = rest.split_at(length);
        let last_line = line + written.matches('\n').count();
        if let Some((kind, text)) = found {
            let indent = previous.is_none_or(|token| token.last_line < line).then_some(column);
            let token = Token { kind, text, line, last_line, indent };
            depth =
                (depth + usize::from(token.opens())).saturating_sub(usize::from(token.closes()));
            let is_docstring = language == Language::Python
                && kind == Kind::Text
                && indent.is_some()
                && depth == 0
                && (written.ends_with("\"\"\"") || written.ends_with("'''"))
                && code_at(&tokens, tokens.len().wrapping_sub(1)) != "\\";
            if !is_docstring {
                tokens.push(token);
            }
        }
        (rest, line) = (after, last_line);
    }
    tokens
}

fn comment(rest: &str, language: Language) -> Option<usize> {
    let until = |end: &str| rest.find(end).unwrap_or(rest.len());
    match language {
        Language::Prose | Language::Data => None,
        Language::Python | Language::Hashes => rest.starts_with('#').then(|| until("\n")),
        _ if rest.starts_with("//") => Some(until("\n")),
        _ => rest.starts_with("/*").then(|| (until("*/") + 2).min(rest.len())),
    }
}

const LONG_MARKS: [&str; 18] = [
    "===", "!==", "..=", "==", "!=", "<=", ">=", "=>", "->", "&&", "||", "::", ":=", "?.", "??",
    "..", "<<", "**",
];

/// The length, kind and text of the token that starts `rest`.
fn next(
    rest: &str,
    first: char,
    language: Language,
    previous: Option<&Token>,
) -> (usize, Kind, String) {
    if let Some((length, text)) =
        string(rest, language).or_else(|| pattern(rest, language, previous))
    {
        return (length, Kind::Text, text);
    }
    let word = |from: usize| {
        let is_inside = |c: char| c.is_alphanumeric() || matches!(c, '_' | '$');
        from + rest[from..].find(|c| !is_inside(c)).unwrap_or(rest.len() - from)
    };
    let digit_follows = |at: usize, marks: &[char]| {
        rest[at..]
            .strip_prefix(marks)
            .is_some_and(|tail| tail.starts_with(|c: char| c.is_ascii_digit()))
    };
    let mut length = word(0);
    if first.is_ascii_digit() {
        if digit_follows(length, &['.']) {
            length = word(length + 1);
        }
        if rest[..length].ends_with(['e', 'E'])
            && !rest.starts_with("0x")
            && digit_follows(length, &['-', '+'])
        {
            length = word(length + 1);
        }
        if let Some(number) = number(&rest[..length]) {
            return (length, Kind::Number, number);
        }
    }
    if length > 0 {
        return (length, Kind::Word, rest[..length].to_owned());
    }
    let length = LONG_MARKS
        .iter()
        .find(|mark| rest.starts_with(**mark))
        .map_or(first.len_utf8(), |mark| mark.len());
    (length, Kind::Mark, rest[..length].to_owned())
}

/// The usual spelling of a number without a sign, in any base and with any suffix for its type.
pub(crate) fn number(written: &str) -> Option<String> {
    if !written.starts_with(|c: char| c.is_ascii_digit()) {
        return None;
    }
    let plain = written.replace('_', "").to_ascii_lowercase();
    let radix = match plain.get(..2) {
        Some("0x") => 16,
        Some("0o") => 8,
        Some("0b") => 2,
        _ => 10,
    };
    let sized = plain.rfind(['u', 'i', 'f']).filter(|at| {
        matches!(&plain[at + 1..], "8" | "16" | "32" | "64" | "128" | "size")
            && (radix == 10 || !plain[*at..].starts_with('f'))
    });
    let digits = sized.map_or_else(|| plain.trim_end_matches(['n', 'l']), |at| &plain[..at]);
    let whole = u128::from_str_radix(digits.get(if radix == 10 { 0 } else { 2 }..)?, radix);
    whole
        .map(|whole| whole.to_string())
        .or_else(|_| digits.parse::<f64>().map(|real| real.to_string()))
        .ok()
}

fn string(rest: &str, language: Language) -> Option<(usize, String)> {
    let is_prefix = |c: char| match language {
        Language::Python => "rbfuRBFU".contains(c),
        Language::Rust => "rb#".contains(c),
        _ => false,
    };
    let (prefix, quoted) = rest.split_at(rest.find(|c| !is_prefix(c))?);
    let quote = quoted.chars().next().filter(|quote| matches!(quote, '"' | '\'' | '`'))?;
    let is_lifetime = || !quoted[1..].starts_with('\\') && quoted.chars().nth(2) != Some('\'');
    if language == Language::Rust && quote == '\'' && is_lifetime() {
        return None;
    }
    let triple = quote.to_string().repeat(3);
    let is_triple =
        matches!(language, Language::Python | Language::Braces) && quoted.starts_with(&triple);
    let opening = &triple[..if is_triple { 3 } else { 1 }];
    let closing = format!("{opening}{}", prefix.trim_start_matches(char::is_alphabetic));
    let is_raw = prefix.contains(['r', 'R']) || (language == Language::Go && quote == '`');
    let has_lines = is_triple || language == Language::Rust || (quote == '`' && language.is_code());

    let mut text = String::new();
    let mut tail = &quoted[opening.len()..];
    while !tail.starts_with(&closing) {
        let mut chars = tail.chars();
        match chars.next()? {
            '\n' if !has_lines => return None,
            '\\' if !is_raw => text.extend(unescape(&mut chars)),
            '\\' if language == Language::Python => text.extend(['\\', chars.next()?]),
            other => text.push(other),
        }
        tail = chars.as_str();
    }
    Some((rest.len() - tail.len() + closing.len(), text))
}

/// What the characters after a backslash stand for.
fn unescape(chars: &mut std::str::Chars) -> Option<char> {
    let letter = chars.next()?;
    let tail = chars.as_str();
    let width = match letter {
        'n' => return Some('\n'),
        't' => return Some('\t'),
        'r' => return Some('\r'),
        '\n' => return None,
        'x' => 2,
        'u' if tail.starts_with('{') => tail.bytes().take(9).position(|byte| byte == b'}')? + 1,
        'u' => 4,
        'U' => 8,
        other => return Some(other),
    };
    let (digits, after) = tail.split_at_checked(width)?;
    let code = u32::from_str_radix(digits.trim_matches(['{', '}']), 16).ok()?;
    *chars = after.chars();
    char::from_u32(code)
}

/// A regular expression of JavaScript, without its anchors.
fn pattern(rest: &str, language: Language, previous: Option<&Token>) -> Option<(usize, String)> {
    let body = rest.strip_prefix('/').filter(|_| language == Language::Script)?;
    let expects_value = previous.is_none_or(|token| match token.kind {
        Kind::Mark => !token.closes() && token.text != "<",
        _ => token.code() == "return",
    });
    let (mut is_escaped, mut in_class) = (false, false);
    let end = body.lines().next().filter(|_| expects_value)?.find(|c| {
        let ends = c == '/' && !is_escaped && !in_class;
        in_class = if is_escaped { in_class } else { c == '[' || (in_class && c != ']') };
        is_escaped = c == '\\' && !is_escaped;
        ends
    })?;
    Some((end + 2, body[..end].trim_start_matches('^').trim_end_matches('$').to_owned()))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn texts(path: &str, text: &str) -> String {
        Vec::from_iter(read(text, Language::of(path)).into_iter().map(|token| token.text)).join("|")
    }

    #[test]
    fn literals_have_one_spelling_and_comments_none() {
        assert_eq!(
            texts("a.py", "'''Doc.'''\nx = 0x76c, 1_900.0, b'\\x41' # 7"),
            "x|=|1900|,|1900|,|A"
        );
        assert_eq!(
            texts("a.rs", "f::<'a>(19u32, r#\"a\"b\"#, 'c') /* 7 */"),
            "f|::|<|'|a|>|(|19|,|a\"b|,|c|)"
        );
        assert_eq!(texts("a.js", "x = /^['/]$/.test(a / 2) // 7"), "x|=|['/]|.|test|(|a|/|2|)");
        assert_eq!(texts("a.go", "s := `a\\`"), "s|:=|a\\");
    }

    #[test]
    fn broken_text_is_still_read() {
        for path in ["a.py", "a.rs", "a.js", "a.go", "a.txt"] {
            for text in ["'é", "\"\\", "\"\\u{é", "/*", "0x", "1e-", "r#", "\"\\xé\"", "/é", "0é"]
            {
                assert!(read(text, Language::of(path)).len() <= text.len());
            }
        }
    }
}

//! Characters that Word stores as something else: those of symbol fonts, and raised or lowered ones.

/// The Symbol font from 0x20 and from 0xA0. A NUL has no character of its own.
const SYMBOL_LOW: &str = " !∀#∃%&∋()∗+,−./0123456789:;<=>?≅ΑΒΧΔΕΦΓΗΙϑΚΛΜΝΟΠΘΡΣΤΥςΩΞΨΖ[∴]⊥_‾αβχδεφγηιϕκλμνοπθρστυϖωξψζ{|}∼";
const SYMBOL_HIGH: &str = "€ϒ′≤⁄∞ƒ♣♦♥♠↔←↑→↓°±″≥×∝∂•÷≠≡≈…⏐⎯↵ℵℑℜ℘⊗⊕∅∩∪⊃⊇⊄⊂⊆∈∉∠∇®©™∏√⋅¬∧∨⇔⇐⇑⇒⇓◊⟨®©™∑⎛⎜⎝⎡⎢⎣⎧⎨⎩⎪\0⟩∫⌠⎮⌡⎞⎟⎠⎤⎥⎦⎫⎬⎭";

/// Runs of Wingdings, by their first code. Its other pictures are named and not guessed.
const WINGDINGS: [(u32, &str); 12] = [
    (0x20, " ✏✂✁"),
    (0x28, "☎✆✉"),
    (0x36, "⌛⌨"),
    (0x3E, "✇✍"),
    (0x41, "✌👌👍👎☜☞☝☟✋☺😐☹💣☠⚐"),
    (0x51, "✈☼💧❄"),
    (0x6C, "●❍■□□❑❒⬧⧫◆❖⬥⌧"),
    (0x80, "⓪①②③④⑤⑥⑦⑧⑨⑩⓿❶❷❸❹❺❻❼❽❾❿"),
    (0x9E, "·•▪○○○◉◎○▪☐"),
    (0xD8, "➢"),
    (0xDF, "←→↑↓↖↗↙↘←→↑↓↖↗↙↘⇦⇨⇧⇩⬄⇳"),
    (0xFB, "✗✓☒☑"),
];

pub(super) fn is_symbol_font(font: &str) -> bool {
    let font = font.to_ascii_lowercase();
    font == "symbol" || font.starts_with("wingdings") || font == "webdings"
}

/// What `code` looks like in `font`, if that is known.
pub(super) fn in_font(font: &str, code: char) -> Option<char> {
    let byte = match u32::from(code) {
        private @ 0xF000..=0xF0FF => private - 0xF000,
        byte @ ..=0xFF if is_symbol_font(font) => byte,
        _ => return Some(code),
    };
    let runs: &[_] = match font.to_ascii_lowercase().as_str() {
        "symbol" => &[(0x20, SYMBOL_LOW), (0xA0, SYMBOL_HIGH)],
        "wingdings" => &WINGDINGS,
        _ => &[(0x20, " ")],
    };
    let find = |(first, run): &(u32, &str)| run.chars().nth(byte.checked_sub(*first)? as usize);
    runs.iter().find_map(find).filter(|found| *found != '\0')
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Script {
    Raised,
    Lowered,
}

const LEVEL: &str = "0123456789+-=()−–";

impl Script {
    fn forms(self) -> &'static str {
        match self {
            Self::Raised => "⁰¹²³⁴⁵⁶⁷⁸⁹⁺⁻⁼⁽⁾⁻⁻",
            Self::Lowered => "₀₁₂₃₄₅₆₇₈₉₊₋₌₍₎₋₋",
        }
    }

    /// `6` as `⁶`. Spaces, and signs that are raised anyway, stay as they are.
    pub(super) fn shift(self, level: char) -> Option<char> {
        let form = LEVEL.chars().zip(self.forms().chars()).find(|(from, _)| *from == level);
        form.map(|(_, to)| to).or(" ®™©°′".contains(level).then_some(level))
    }

    /// `⁶` as `6`.
    pub(super) fn level(self, shifted: char) -> Option<char> {
        self.forms().chars().zip(LEVEL.chars()).find(|(from, _)| *from == shifted).map(|(_, to)| to)
    }
}

//! Noticing text that is not what the page shows, as when a font maps its glyphs to wrong letters.

pub(super) fn found_in(text: &str) -> bool {
    has_lost_letters(text) || has_odd_words(text) || lacks_vowels(text)
}

/// A few unknown symbols in a formula do not spoil a page.
fn has_lost_letters(text: &str) -> bool {
    let is_lost = |c: &char| matches!(c, '\u{FFFD}' | '\u{E000}'..='\u{F8FF}');
    let inked = text.chars().filter(|c| !c.is_whitespace());
    let lost = inked.clone().filter(is_lost).count();
    let letters: Vec<char> = text.chars().collect();
    let lost_words = letters.chunk_by(|a, b| is_lost(a) && is_lost(b)).filter(|run| run.len() >= 4);
    12 * lost > inked.count() || lost_words.count() >= 5
}

/// Words in which letters, capitals and signs alternate.
fn has_odd_words(text: &str) -> bool {
    let (mut words, mut odd) = (0, 0);
    for word in text.split_whitespace() {
        let letters: Vec<char> = word.chars().collect();
        let figure = |c: &char| c.is_numeric() || ".,:;%-–−+±/()[]$€£_…".contains(*c);
        let formula = |c: &char| matches!(c, '(' | '\u{370}'..='\u{3FF}' | '\u{2016}'..='\u{23FF}');
        if letters.len() < 4 || letters.iter().all(figure) || letters.iter().any(formula) {
            continue;
        }
        let changes = letters.windows(2).filter(|pair| {
            pair[0].is_alphabetic() != pair[1].is_alphabetic()
                || pair[0].is_lowercase() && pair[1].is_uppercase()
        });
        let changes = changes.count();
        words += 1;
        odd += usize::from(
            changes >= 3 && 3 * changes > letters.len() || !word.contains(char::is_alphabetic),
        );
    }
    odd >= 12 && 5 * odd > 2 * words
}

/// Letters shifted along the alphabet. A third or more are vowels in languages that use it.
fn lacks_vowels(text: &str) -> bool {
    let words = text.split(|c: char| !c.is_alphabetic()).filter(|w| w.len() > 3 && w.is_ascii());
    let letters = words.flat_map(str::bytes).map(|letter| letter.to_ascii_lowercase());
    let vowels = letters.clone().filter(|letter| b"aeiouy".contains(letter)).count();
    let letters = letters.count();
    letters >= 100 && 100 * vowels < 22 * letters
}

//! Whether each number of a segment is still in its translation, in either language's notation.

use crewbook_folder::pattern;

use crate::Language;

/// The zeros of the Arabic, Persian, Devanagari, Bengali, Thai and full-width digits.
const ZEROS: [char; 6] = ['٠', '۰', '०', '০', '๐', '０'];

struct Number {
    written: String,
    /// With a point, and no groups or idle zeros. A date or a version has none.
    value: Option<String>,
    has_minus: bool,
    /// It is an hour, which a clock of 24 hours gives as twelve more.
    is_after_noon: bool,
}

/// The numbers of `source` that `target` lacks, as they were written.
pub(crate) fn missing(source: (&str, &Language), target: (&str, &Language)) -> Vec<String> {
    let mut found = read(target.0, target.1, true);
    // A date has no value, and "1,250" has another in Polish, so what is left is compared as written.
    let mut left = read(source.0, source.1, false);
    let other_reading = |number: &Number| {
        let is_open = source.1.decimal_mark().is_none() || target.1.decimal_mark().is_none();
        ['.', ','].map(|mark| value(&number.written, mark).filter(|_| is_open))
    };
    let is_same = |a: &Number, b: &Number| {
        let readings = other_reading(b);
        (a.value.is_some() && a.value == b.value)
            || other_reading(a).iter().any(|value| value.is_some() && readings.contains(value))
    };
    let is_copy = |a: &Number, b: &Number| a.written == b.written;
    for is_alike in [&is_same as &dyn Fn(&Number, &Number) -> bool, &is_copy] {
        left.retain(|number| {
            let keeps = |it: &Number| is_alike(number, it) && (it.has_minus || !number.has_minus);
            found.iter().position(keeps).map(|at| found.swap_remove(at)).is_none()
        });
    }
    let mut spare: Vec<String> = found.iter().flat_map(|number| parts(&number.written)).collect();
    // Many languages count centuries and floors in Roman numerals.
    spare.extend(pattern!(r"\b[IVX]+\b").find_iter(target.0).map(|it| roman(it.as_str())));
    let mut take = |part: &String| {
        spare.iter().position(|it| it == part).map(|at| spare.swap_remove(at)).is_some()
    };
    left.retain(|number| {
        let is_amount = number.value.is_some() && number.written.contains(['.', ',']);
        let hour = number.written.parse::<u8>().ok().filter(|_| number.is_after_noon);
        let is_kept = (!is_amount && parts(&number.written).iter().all(&mut take))
            || hour.is_some_and(|hour| take(&hour.saturating_add(12).to_string()));
        number.has_minus || !is_kept
    });
    let shown = |it: Number| format!("{}{}", if it.has_minus { "-" } else { "" }, it.written);
    left.into_iter().map(shown).collect()
}

/// With `any_dash`, whatever could be a minus counts as one.
fn read(text: &str, language: &Language, any_dash: bool) -> Vec<Number> {
    let text: String = text.chars().map(ascii).collect();
    let numbers =
        pattern!(r"[0-9]{1,3}(?:[ '][0-9]{3}(?-u:\b))+(?:[.,][0-9]+)?", r"|[0-9]+(?:[.,][0-9]+)*");
    let numbers = numbers.find_iter(&text).map(|found| {
        let (before, written) = (&text[..found.start()], found.as_str());
        let sign = before.strip_suffix(['-', '−']);
        let is_alone = sign.is_some_and(|rest| rest.is_empty() || rest.ends_with([' ', '(']));
        Number {
            written: written.to_owned(),
            value: value(written, language.decimal_mark().unwrap_or('.')),
            has_minus: is_alone || (any_dash && before.ends_with(['-', '−', '–'])),
            is_after_noon: pattern!(r"^(?i)(?::[0-9]{2})?\s?p\.?m").is_match(&text[found.end()..]),
        }
    });
    numbers.collect()
}

fn ascii(c: char) -> char {
    let digit = |zero: &char| char::from_digit(u32::from(c).checked_sub(u32::from(*zero))?, 10);
    match c {
        '\u{a0}' | '\u{202f}' | '\u{2009}' => ' ',
        '’' => '\'',
        '٫' => '.',
        '٬' => ',',
        _ => ZEROS.iter().find_map(digit).unwrap_or(c),
    }
}

fn value(written: &str, decimal_mark: char) -> Option<String> {
    let (whole, fraction) = written.split_once(decimal_mark).unwrap_or((written, ""));
    // India has groups of two.
    let is_whole = pattern!(r"^(?:[0-9]+|[1-9][0-9]{0,2}(?:,[0-9]{2})*(?:[ '.,][0-9]{3})+)$");
    (is_whole.is_match(whole) && fraction.bytes().all(|byte| byte.is_ascii_digit())).then(|| {
        let whole = whole.replace([' ', '\'', '.', ','], "");
        format!("{}.{}", whole.trim_start_matches('0'), fraction.trim_end_matches('0'))
    })
}

fn parts(written: &str) -> Vec<String> {
    let parts = written.split(|c: char| !c.is_ascii_digit());
    parts.map(|part| part.trim_start_matches('0').to_owned()).collect()
}

fn roman(numeral: &str) -> String {
    let worth = |letter| match letter {
        'I' => 1,
        'V' => 5,
        _ => 10,
    };
    let add = |(sum, most): (i64, i64), worth: i64| {
        (if worth < most { sum - worth } else { sum + worth }, most.max(worth))
    };
    numeral.chars().rev().map(worth).fold((0, 0), add).0.to_string()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_number_survives_in_either_notation() {
        for (source, into, target, lost) in [
            ("1,250.50 and 3.5%", "pl", "3,5% i 1\u{a0}250,50", ""),
            ("1,250.50", "de", "1.250,50", ""),
            ("1,250.50", "pl", "1,250.50", ""),
            ("12,000", "pl", "12000", ""),
            ("12,000.5", "es", "12.000,5", ""),
            ("on 12/31/2026 at 10:30", "pl", "31.12.2026 o 10.30", ""),
            ("at 3 pm in the 19th century", "pl", "o 15:00 w XIX wieku", ""),
            ("clause 4.2.1, pages 3-5, -7", "pl", "pkt 4.2.1, s. 3–5, −7", ""),
            ("250 units", "ar", "٢٥٠", ""),
            ("1,250", "pl", "1,25", "1,250"),
            ("1.5", "pl", "15", "1.5"),
            ("1.5", "pl", "5,1", "1.5"),
            ("30 days, and 30 more", "pl", "30 dni", "30"),
            ("900", "pl", "9000", "900"),
            ("it is -7", "pl", "jest 7", "-7"),
        ] {
            let [from, into] = ["en", into].map(Language::named);
            assert_eq!(missing((source, &from), (target, &into)).join(" "), lost, "{source}");
        }
    }
}

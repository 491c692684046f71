//! Finds the lengths and forms in a brief that can only be meant for its output.

use crewbook_folder::{Regex, pattern};

use super::{Form, Length, Shape, Unit};

const NUMBERS: &str = "one two three four five six seven eight nine ten eleven twelve thirteen \
                       fourteen fifteen sixteen seventeen eighteen nineteen twenty";
const TENS: &str = "thirty forty fifty sixty seventy eighty ninety";
/// Nobody means a larger number of words exactly, unless they say so.
const FEW_WORDS: usize = 10;

impl Shape {
    pub(super) fn stated(brief: &str, output: &str) -> Self {
        let output = output.to_lowercase();
        let forms: &[Form] = match output.rsplit_once('.').map_or("", |(_, extension)| extension) {
            "md" | "markdown" => &[Form::Table, Form::Bullets, Form::Numbered],
            "txt" => &[Form::Bullets, Form::Numbered, Form::Json, Form::Csv],
            "json" => &[Form::Json],
            "csv" => &[Form::Csv],
            _ => return Self::default(),
        };
        let orders = masked(brief, &output).and_then(|brief| orders(&brief)).unwrap_or_default();
        let form = orders.iter().find_map(|order| form(order)).filter(|it| forms.contains(it));
        // In data, a length is that of a field.
        let is_prose = forms.contains(&Form::Bullets)
            && !matches!(form, Some(Form::Table | Form::Json | Form::Csv));
        let lengths = orders.iter().filter(|_| is_prose).flat_map(|order| lengths(order));
        Self { form, lengths: lengths.collect() }
    }
}

/// The brief in lower case, with `OUTPUT`, `FILE` and `QUOTED` in place of what they stand for.
fn masked(brief: &str, output: &str) -> Option<String> {
    let name =
        Regex::new(&format!(r#"(^|[\s(])["'`“]?(?:\./)?{}\b["'`”]?"#, regex::escape(output)));
    let brief = brief.to_lowercase();
    let brief = name.ok()?.replace_all(&brief, "${1}OUTPUT");
    let brief =
        pattern!(r#"["'`“]?[\w./-]+\.[a-z][a-z0-9]{1,7}\b["'`”]?"#).replace_all(&brief, "FILE");
    Some(
        pattern!(r#""[^"]*"|“[^”]*”|`[^`]*`|\B'[^']*'\B"#)
            .replace_all(&brief, "QUOTED")
            .into_owned(),
    )
}

/// The sentences that say what to write, if they are about the whole output and nothing else.
fn orders(brief: &str) -> Option<Vec<String>> {
    let sentences = pattern!(r"[.!?;](?:\s+|$)|\n").split(brief).map(str::trim);
    let sentences = Vec::from_iter(sentences.filter(|sentence| !sentence.is_empty()));
    let at = match (brief.matches("OUTPUT").count(), sentences.len()) {
        (0, 1) => 0,
        (1, _) => sentences.iter().position(|sentence| sentence.contains("OUTPUT"))?,
        _ => return None,
    };
    let (before, [naming, after @ ..]) = sentences.split_at(at) else { return None };
    let adds = pattern!(
        r"\b(?:add|append|also|then|below|above|after|follow\w*|includ\w+|end|start|begin|titles?|",
        r"headings?|sections?|list|give|write|put|unless|if|each|every|per)\b"
    );
    if after.iter().any(|sentence| adds.is_match(sentence)) {
        return None;
    }
    let saving = pattern!(
        r"(?:^|,? (?:and|then) |, )(?:then )?(?:save|write|put|store) (?:it|that|them|this|the \w+) ",
        r"(?:in|to|into|as) OUTPUT$"
    );
    let order = saving.replace(naming, "");
    let order: &str = if order.is_empty() { before.last()? } else { &order };
    let reading = pattern!(r"^(?:please )?(?:(?:read|open) FILE(?:,| and| then)+ )?");
    let order = reading.replace(order, "");
    let writes = pattern!(
        r"^(?:summari[sz]e|write|rewrite|describe|explain|shorten|condense|cut|reduce|turn|convert|",
        r"list|draft|compose|answer|give|put|save|make|create|state|extract|retell|compare)\b"
    );
    let limits = pattern!(r"^(?:use|keep it|make it) ");
    let more = after.iter().take_while(|sentence| limits.is_match(sentence)).copied();
    let orders = Vec::from_iter([&*order].into_iter().chain(more).map(str::to_owned));
    let has_parts = pattern!(
        r"\b(?:each|every|per|apiece|both|plus|also|then|followed|includ\w+|not|never|unless|if|",
        r"sections?|end|top|bottom|start)\b|\bor (?:an?|as|in|\d+)\b|",
        r"(?:\band|\bwith|,) (?:an?|one|two|three|four|five|\d+|in|as|add|list|give|write|put|say|",
        r"explain|describe|name|note|quote|suggest|translate)\b|OUTPUT,? (?:and|with)\b"
    );
    (writes.is_match(&order) && !orders.iter().any(|order| has_parts.is_match(order)))
        .then_some(orders)
}

/// In "explain how to export as CSV", the form belongs to the subject.
fn is_in_subject(before: &str) -> bool {
    pattern!(r"\b(?:how|why|what|that|which|who|where|when|whether|about|on)\b").is_match(before)
}

/// Whether a phrase is whole before this, as "two lines" is not before "of the poem".
fn ends_phrase(after: &str) -> bool {
    pattern!(
        r"^(?:$|,? (?:in|to|into|as) OUTPUT|,? (?:about|on|summari[sz]ing|describing|explaining) |",
        r",? (?:of|in|using) (?:at most|at least|no more than|under|about) )"
    )
    .is_match(after)
}

fn form(order: &str) -> Option<Form> {
    let phrase = pattern!(
        r"\b(?<lead>as|into|to|in|write|make|create) (?:an? )?(?:markdown |valid )?(?:(?<table>table)|",
        r"(?<bullets>bullet(?:ed)? list|bullet points)|(?<numbered>numbered list)|",
        r"(?<json>json)(?: object| array)?|csv)\b"
    );
    phrase.captures_iter(order).find_map(|found| {
        let whole = found.get(0)?;
        let (before, after) = (&order[..whole.start()], &order[whole.end()..]);
        let goes_on = !matches!(&found["lead"], "in" | "to")
            && (after.starts_with(" of ") || after.starts_with(" with "))
            && !after.starts_with(" of contents");
        let is_lead = &found["lead"] != "to" || before.starts_with("convert");
        let named = [
            ("table", Form::Table),
            ("bullets", Form::Bullets),
            ("numbered", Form::Numbered),
            ("json", Form::Json),
        ];
        let form = named.into_iter().find(|(name, _)| found.name(name).is_some());
        (is_lead && !is_in_subject(before) && (goes_on || ends_phrase(after)))
            .then(|| form.map_or(Form::Csv, |(_, form)| form))
    })
}

fn lengths(order: &str) -> Vec<Length> {
    let phrase = pattern!(
        r"\b(?<lead>in|as|into|to|of|using|use|write|give|keep it|make it|an?) ",
        r"(?:(?<bound>exactly|at most|no more than|up to|within|under|fewer than|less than|",
        r"at least|more than|over|about|around|roughly) )?",
        r"(?<number>\d{1,5}|[a-z]+)(?: short)?(?<joint>[ -])",
        r"(?<unit>sentence|word|line|paragraph|bullet)(?: point)?s?\b",
        r"(?: (?<tail>or fewer|or less|at most|or more))?"
    );
    let length = |found: regex::Captures| {
        let whole = found.get(0)?;
        let (before, after) = (&order[..whole.start()], &order[whole.end()..]);
        let bound = found.name("bound").or(found.name("tail")).map(|bound| bound.as_str());
        let is_of_output = match &found["lead"] {
            // "Write a two-sentence summary", and not "describe a one-line fix".
            "a" | "an" => {
                &found["joint"] == "-" && matches!(before, "write " | "draft " | "compose ")
            }
            "to" => {
                pattern!(r"^(?:shorten|condense|cut|reduce|keep)\b").is_match(before)
                    && ends_phrase(after)
            }
            "of" => (bound.is_some() || before.ends_with("list ")) && ends_phrase(after),
            _ => ends_phrase(after),
        };
        if !is_of_output || is_in_subject(before) {
            return None;
        }
        let unit = match &found["unit"] {
            "sentence" => Unit::Sentence,
            "word" => Unit::Word,
            "line" => Unit::Line,
            "paragraph" => Unit::Paragraph,
            _ => Unit::Bullet,
        };
        Some(bounded(unit, number(&found["number"])?, bound))
    };
    phrase.captures_iter(order).filter_map(length).collect()
}

fn number(word: &str) -> Option<usize> {
    let place = |words: &str| words.split(' ').position(|known| known == word);
    let spelt = place(NUMBERS).map(|at| at + 1).or_else(|| place(TENS).map(|at| 30 + 10 * at));
    spelt.or_else(|| word.parse().ok()).filter(|number| *number > 0)
}

fn bounded(unit: Unit, number: usize, bound: Option<&str>) -> Length {
    let slack = number.div_ceil(4);
    let (least, most) = match bound {
        None if unit == Unit::Word && number > FEW_WORDS => (number / 2, Some(number + slack)),
        None | Some("exactly") => (number, Some(number)),
        Some("about" | "around" | "roughly") => (number - slack, Some(number + slack)),
        Some("at least" | "or more") => (number, None),
        Some("more than" | "over") => (number + 1, None),
        Some("under" | "fewer than" | "less than") => (1, Some((number - 1).max(1))),
        Some(_) => (1, Some(number)),
    };
    Length { unit, least: least.max(1), most }
}

//! One page that stands alone, with each quotation beside its passage.

use crewbook_app::quotations::{Finding, Rule, Tally, Verified};
use crewbook_folder::text;
use crewbook_proof::Verdict;
use crewbook_quotations::{Checked, Outcome, Passage};
use maud::{DOCTYPE, Markup, PreEscaped, html};

const STYLE: &str =
    concat!(include_str!("../assets/palette.css"), include_str!("../assets/quotations.css"));

/// It has no script, and loads nothing.
pub fn page(verified: &Verified) -> String {
    let Tally { found, refused, not_checked } = verified.counts;
    let title = format!("Quotations in {}", text::list(&verified.files));
    let headline = match verified.verdict {
        Verdict::Failed => "Something here must be put right.",
        Verdict::Proved if found == 0 => "No quotation was recognised.",
        Verdict::Proved => "Every quotation is in its source.",
        Verdict::Doubtful | Verdict::Unchecked => "Some quotations could not be checked.",
    };
    let others = Vec::from_iter(verified.findings.iter().filter(|finding| is_apart(finding)));
    let numbered = || (1..).zip(&verified.quotations);
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'";
                title { (title) }
                style { (PreEscaped(STYLE)) }
            }
            body {
                header {
                    h1 { (title) }
                    p.dim { (headline) }
                    ul.counts {
                        li.found { b { (found) } " found" }
                        li.refused { b { (refused) } " refused" }
                        li.unchecked { b { (not_checked) } " not checked" }
                    }
                    @if verified.quotations.len() > 3 {
                        nav aria-label="Quotations" {
                            @for (number, quotation) in numbered() {
                                @let (class, label) = standing(&quotation.checked);
                                a class=(class) href={ "#q" (number) } title=(label) { (number) }
                            }
                        }
                    }
                }
                main {
                    @if !others.is_empty() {
                        h2 { "Keys, numbers and files" }
                        ul.others {
                            @for finding in others {
                                li.refused[finding.rule.verdict() == Verdict::Failed] { (finding) }
                            }
                        }
                    }
                    @for (number, quotation) in numbered() {
                        (card(number, &quotation.file, &quotation.checked))
                    }
                }
                footer.dim {
                    "Crewbook compared the words, with no model. Whether a quotation is fair to its \
                     source is for the reader to judge."
                }
            }
        }
    };
    page.into_string()
}

/// Whether no quotation's card says it.
fn is_apart(finding: &Finding) -> bool {
    matches!(
        finding.rule,
        Rule::UnknownKey | Rule::Unreadable | Rule::MissingNumber | Rule::Bibliography
    )
}

/// Its class in the style sheet, and its label.
pub(crate) fn standing(checked: &Checked) -> (&'static str, &'static str) {
    match checked.outcome {
        Outcome::Found(_) => ("found", "Found"),
        Outcome::Refused { .. } => ("refused", "Refused"),
        Outcome::NotChecked { .. } => ("unchecked", "Not checked"),
    }
}

/// The words in the source, or else the nearest to them.
pub(crate) fn passage(checked: &Checked) -> Option<&Passage> {
    match &checked.outcome {
        Outcome::Found(found) => Some(&found.passage),
        Outcome::Refused { nearest, .. } | Outcome::NotChecked { nearest, .. } => nearest.as_ref(),
    }
}

pub(crate) fn remarks(checked: &Checked) -> Vec<String> {
    match &checked.outcome {
        Outcome::Found(found) => {
            let omissions = found.omissions.iter().map(|omission| format!("It {omission}."));
            let cautions = found.cautions.iter().map(|caution| format!("Note that {caution}."));
            omissions.chain(cautions).collect()
        }
        Outcome::Refused { reason, .. } => vec![format!("Refused: {reason}.")],
        Outcome::NotChecked { reason, .. } => vec![format!("Not checked: {reason}.")],
    }
}

fn card(number: usize, file: &str, checked: &Checked) -> Markup {
    let ((class, label), passage) = (standing(checked), passage(checked));
    let heading = match checked.outcome {
        Outcome::Found(_) => "In the source",
        _ => "Nearest in the source",
    };
    html! {
        article class=(class) id={ "q" (number) } {
            h2 { span.label { (number) " · " (label) } " " span.dim { (file) ", line " (checked.line) } }
            div.pair {
                figure {
                    h3 { "As quoted" }
                    blockquote dir="auto" { (checked.words) }
                    figcaption { (checked.citation) }
                }
                figure {
                    h3 { (heading) }
                    @match passage {
                        Some(Passage { before, words, after, .. }) => {
                            blockquote.passage dir="auto" { (before) mark { (words) } (after) }
                        }
                        None => { p.dim { "There is no passage to show." } }
                    }
                    figcaption {
                        (checked.source.as_deref().unwrap_or_default())
                        @if let Some(page) = passage.and_then(|passage| passage.page.as_ref()) { ", " (page) }
                    }
                }
            }
            @for remark in remarks(checked) { p.remark { (remark) } }
        }
    }
}

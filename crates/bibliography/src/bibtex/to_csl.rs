//! What BibTeX's kinds and fields are called in CSL.

use biblatex::{ChunksExt, Person};
use serde_json::{Map, Value, json};

use super::{Raw, chunks, plain};
use crate::attachments;
use crate::entry::{self, Entry, tidy};

/// Each CSL variable, and the fields that may give it.
const TEXTS: [(&str, &[&str]); 13] = [
    ("title-short", &["shorttitle"]),
    ("container-title", &["journaltitle", "journal", "booktitle"]),
    ("container-title-short", &["shortjournal"]),
    ("collection-title", &["series"]),
    ("publisher", &["publisher", "institution", "school", "organization"]),
    ("publisher-place", &["location", "address"]),
    ("event-title", &["eventtitle"]),
    ("volume", &["volume"]),
    ("edition", &["edition"]),
    ("version", &["version"]),
    ("page", &["pages"]),
    ("ISBN", &["isbn"]),
    ("ISSN", &["issn"]),
];
const MONTHS: [&str; 12] =
    ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"];

/// `parent` is the entry that its `crossref` names.
pub(super) fn entry(raw: &Raw, parent: Option<&Raw>) -> Entry {
    let own = |name: &str| raw.fields.get(name).map(|it| it.trim()).filter(|it| !it.is_empty());
    let field = |name: &str| {
        let inherited = |name: &str| parent?.fields.get(name).map(String::as_str);
        own(name).or_else(|| match name {
            "title" | "subtitle" | "shorttitle" | "doi" => None,
            "booktitle" => inherited(name).or_else(|| inherited("title")),
            _ => inherited(name),
        })
    };
    let first = |names: &[&str]| names.iter().find_map(|name| field(name));
    let text = |names: &[&str]| first(names).map(plain).filter(|text| !text.is_empty());
    let address = |name: &str| field(name).map(|it| tidy(&it.replace(['\\', '{', '}'], "")));

    let kind = kind(&raw.kind);
    let title = [text(&["title"]), text(&["subtitle"])].into_iter().flatten();
    let published =
        field("howpublished").filter(|it| it.contains("://")).and(address("howpublished"));
    let published = published.and_then(|it| Some(it[it.find("http")?..].to_owned()));
    let is_arxiv =
        text(&["eprinttype", "archiveprefix"]).is_some_and(|it| it.eq_ignore_ascii_case("arxiv"));
    let preprint =
        address("eprint").filter(|_| is_arxiv).map(|id| format!("https://arxiv.org/abs/{id}"));
    let number = if kind == "article-journal" { "issue" } else { "number" };
    let others = [
        ("type", Some(kind.to_owned())),
        ("title", title.reduce(|title, subtitle| format!("{title}: {subtitle}"))),
        (number, text(&["number", "issue"])),
        ("genre", genre(&raw.kind, text(&["type"]))),
        ("DOI", address("doi")),
        ("URL", address("url").or(published).or(preprint)),
        ("language", text(&["langid", "language"]).map(|it| language(&it))),
    ];
    let texts = TEXTS.map(|(variable, names)| (variable, text(names))).into_iter().chain(others);
    let people = ["author", "editor", "translator"].map(|role| (role, field(role).and_then(names)));
    let date = |name| entry::date(&text(&[name])?);
    let issued = date("date").or_else(|| dated(date("year")?, text(&["month"]), text(&["day"])));
    let dates =
        [("issued", issued), ("accessed", date("urldate")), ("original-date", date("origdate"))];
    let fields = texts.map(|(variable, text)| (variable, text.map(Value::String)));
    let fields = fields.chain(people).chain(dates);
    Entry {
        key: raw.key.clone(),
        fields: fields.filter_map(|(name, value)| Some((name.to_owned(), value?))).collect(),
        files: own("file").or(own("pdf")).map(attachments::paths).unwrap_or_default(),
    }
}

fn kind(kind: &str) -> &'static str {
    match kind {
        "article" => "article-journal",
        "book" | "mvbook" | "collection" | "mvcollection" | "proceedings" | "reference" => "book",
        "inbook" | "incollection" | "bookinbook" => "chapter",
        "inproceedings" | "conference" => "paper-conference",
        "inreference" => "entry-encyclopedia",
        "thesis" | "phdthesis" | "mastersthesis" => "thesis",
        "report" | "techreport" | "manual" => "report",
        "online" | "electronic" | "www" => "webpage",
        "unpublished" => "manuscript",
        "booklet" => "pamphlet",
        "jurisdiction" => "legal_case",
        "legislation" => "legislation",
        "patent" => "patent",
        "dataset" => "dataset",
        "software" => "software",
        _ => "document",
    }
}

fn genre(kind: &str, given: Option<String>) -> Option<String> {
    match given.as_deref().unwrap_or(kind) {
        "phdthesis" => Some("Doctoral dissertation".to_owned()),
        "mastersthesis" | "mathesis" => Some("Master’s thesis".to_owned()),
        "techreport" | "resreport" => None,
        _ => given,
    }
}

/// Styles ask only whether it starts with `en`, to leave other languages' capitals alone.
fn language(name: &str) -> String {
    match name.to_lowercase().as_str() {
        "american" | "british" | "usenglish" | "ukenglish" => "en".to_owned(),
        other => other.to_owned(),
    }
}

fn dated(year: Value, month: Option<String>, day: Option<String>) -> Option<Value> {
    let month = month.unwrap_or_default().to_lowercase();
    let named =
        (1..).zip(MONTHS).find(|(_, name)| month.starts_with(name)).map(|(number, _)| number);
    let month = named.or(month.parse().ok()).unwrap_or_default();
    let day = day.and_then(|day| day.parse().ok()).unwrap_or_default();
    entry::date_of(&[year["date-parts"][0][0].as_i64()?, month, day])
}

fn names(latex: &str) -> Option<Value> {
    let people: Vec<Person> = chunks(&tidy(latex)).parse().ok()?;
    let name = |person: Person| {
        let Person { name, given_name, prefix, suffix, .. } = person;
        if given_name.is_empty() {
            let whole = tidy(&format!("{prefix} {name}"));
            return (!["", "others"].contains(&whole.as_str()))
                .then(|| json!({ "literal": whole }));
        }
        let parts = [
            ("family", name),
            ("given", given_name),
            ("non-dropping-particle", prefix),
            ("suffix", suffix),
        ];
        let parts = parts.into_iter().filter(|(_, text)| !text.is_empty());
        Some(Value::Object(Map::from_iter(
            parts.map(|(part, text)| (part.to_owned(), json!(tidy(&text)))),
        )))
    };
    let names = Vec::from_iter(people.into_iter().filter_map(name));
    (!names.is_empty()).then_some(Value::Array(names))
}

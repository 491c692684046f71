//! The owner's citation style and language.

use std::sync::LazyLock;

use crewbook_folder::{Error, Project, Result, text};
use hayagriva::archive::{self, ArchivedStyle};
use hayagriva::citationberg::taxonomy::{OtherTerm, Term};
use hayagriva::citationberg::{self, IndependentStyle, Locale, LocaleCode, StyleClass, TermForm};

pub(crate) static LOCALES: LazyLock<Vec<Locale>> = LazyLock::new(archive::locales);

pub struct Style {
    pub(crate) csl: IndependentStyle,
    pub(crate) locale: LocaleCode,
}

impl Style {
    /// `name` is a built-in style or the path of a .csl file, and is APA if there is none.
    /// Without a `locale`, the style's own holds.
    pub fn load(project: &Project, name: Option<&str>, locale: Option<&str>) -> Result<Self> {
        let name = name.unwrap_or("apa").trim();
        let style = match name.to_lowercase().ends_with(".csl") {
            true => from_file(project, name)?,
            false => built_in(name)?.get(),
        };
        let (csl, own_locale) = match style {
            citationberg::Style::Independent(csl) => (csl.clone(), csl.default_locale),
            citationberg::Style::Dependent(journal) => {
                let parent = &journal.parent_link.href;
                let Some(citationberg::Style::Independent(csl)) =
                    ArchivedStyle::by_id(parent).map(ArchivedStyle::get)
                else {
                    return Err(unusable(format!("{name} only points to {parent}. Use that file")));
                };
                (csl.clone(), journal.default_locale.or(csl.default_locale))
            }
        };
        let locale = locale.map(known_locale).transpose()?.or(own_locale);
        Ok(Self { csl, locale: locale.unwrap_or_else(LocaleCode::en_us) })
    }

    pub(crate) fn uses_notes(&self) -> bool {
        self.csl.settings.class == StyleClass::Note
    }

    pub(crate) fn word_for_and(&self) -> &'static str {
        let locale = LOCALES.iter().find(|locale| locale.lang.as_ref() == Some(&self.locale));
        let term = locale.and_then(|it| it.term(Term::Other(OtherTerm::And), TermForm::Long));
        term.and_then(|term| term.single()).unwrap_or("and")
    }

    pub(crate) fn heading(&self) -> &'static str {
        match self.locale.0.split('-').next().unwrap_or_default() {
            "de" => "Literatur",
            "fr" => "Références",
            "es" => "Referencias",
            "pt" => "Referências",
            "it" | "pl" => "Bibliografia",
            "nl" => "Literatuur",
            "sv" => "Referenser",
            "da" | "nb" => "Litteratur",
            _ if self.csl.info.id.contains("modern-language-association") => "Works Cited",
            _ if self.uses_notes() => "Bibliography",
            _ => "References",
        }
    }
}

fn built_in(name: &str) -> Result<ArchivedStyle> {
    let name = name.to_lowercase().replace([' ', '_'], "-");
    let full = match name.as_str() {
        "harvard" => "harvard-cite-them-right",
        "chicago" => "chicago-author-date",
        "apa7" | "apa-7" => "apa",
        other => other,
    };
    ArchivedStyle::by_name(full).ok_or_else(|| {
        let names = ArchivedStyle::all().iter().flat_map(|style| style.names()).copied();
        let instead =
            text::nearest(full, names).unwrap_or("apa, mla, harvard, chicago-notes, ieee");
        unusable(format!(
            "there is no citation style {name:?}. Use {instead} or the path of a .csl file"
        ))
    })
}

fn from_file(project: &Project, name: &str) -> Result<citationberg::Style> {
    let xml = project.locate(name).map(|inside| project.read_text(inside)).transpose()?.flatten();
    let xml =
        xml.ok_or_else(|| unusable(format!("the citation style {name} is not in the project")))?;
    citationberg::Style::from_xml(&xml)
        .map_err(|error| unusable(format!("{name} is not a CSL style: {error}")))
}

/// A language alone stands for its main region.
fn known_locale(typed: &str) -> Result<LocaleCode> {
    let wanted = typed.trim().replace('_', "-").to_lowercase();
    let main = if wanted == "en" { "en-us".to_owned() } else { format!("{wanted}-{wanted}") };
    let codes = || LOCALES.iter().filter_map(|locale| locale.lang.as_ref());
    codes()
        .find(|code| [&wanted, &main].contains(&&code.0.to_lowercase()))
        .or_else(|| codes().find(|code| code.0.split('-').next() == Some(&wanted)))
        .cloned()
        .ok_or_else(|| {
            unusable(format!("there is no locale {typed:?}. Use one such as en-GB or de"))
        })
}

fn unusable(why: String) -> Error {
    Error::failed(why).hint(format!("The owner must correct [documents] in {}.", Project::CONFIG))
}

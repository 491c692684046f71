use std::rc::Rc;

use crate::{Library, Opened, Outcome, Report, Source, Syntax, Work, check};

struct Shelf([Work; 1]);

impl Library for Shelf {
    fn works(&self) -> &[Work] {
        &self.0
    }

    fn file(&self, name: &str) -> Opened {
        let source = Rc::new(Source::of_text("Meadows held twice as many bees."));
        if name == "a.pdf" { Opened::Source { name: name.into(), source } } else { Opened::Absent }
    }

    fn address(&self, _: &str) -> Opened {
        Opened::Absent
    }
}

fn report(syntax: Syntax, text: &str) -> Report {
    let shelf = Shelf([Work {
        key: "moss2019".into(),
        authors: vec!["Moss".into(), "Reed".into()],
        year: Some(2019),
        title: "Bees and lawns".into(),
        files: vec!["a.pdf".into()],
        url: None,
    }]);
    check(text, syntax, &shelf)
}

fn outcomes(syntax: Syntax, text: &str) -> String {
    let letters = report(syntax, text).quotations.into_iter().map(|q| match q.outcome {
        Outcome::Found(_) => 'F',
        Outcome::Refused { .. } => 'R',
        Outcome::NotChecked { .. } => 'N',
    });
    letters.collect()
}

#[test]
fn each_form_confirms_the_true_and_refuses_the_false() {
    let markdown = [
        "\"QQ\" (Moss & Reed, 2019, p. 3).",
        "Moss et al. (2019a) found \"QQ\" (p. 3).",
        "\"QQ\" (Moss 417).",
        "‘QQ’ (Moss and Reed 2019: 417)",
        "\"QQ.\"[^1]\n\n[^1]: Ann Moss, \"Bees and lawns,\" Notes 3 (2019): 417.",
        "\"QQ\" [4, p. 7].\n\n[4] A. Moss, \"Bees and lawns,\" 2019.",
        "@moss2019 [p. 3] says \"QQ\".",
        "„QQ” [@moss2019, s. 3]",
        "According to a.pdf, \"QQ\".",
        "\"QQ\" ([the report](a.pdf#page=3))",
        "> QQ\n\n— a.pdf, p. 3",
        "> QQ (a.pdf, pp. 3–4)",
        "So it is.[^1] \"QQ\"[^2]\n\n[^1]: Moss and Reed, \"Bees,\" 1.\n[^2]: Ibid., 3.",
        "Zdaniem Mossa i Reeda (2019, s. 3) „QQ”.",
        "A 12\" pipe, and ‘QQ’ (a.pdf, p. 3)",
        "```\n\"not a quotation\" (b.pdf)\n```\n\n- *\"QQ\"* [a.pdf p.3]",
        "| Source | Page | Quote |\n|-|-|-|\n| a.pdf | 3 | QQ |",
        "| Cytat | Źródło |\n|-|-|\n| QQ | a.pdf |",
    ];
    let others = [
        (Syntax::Latex, "``QQ''~\\cite[3]{moss2019}"),
        (Syntax::Html, "<p><q>QQ</q> <cite>a.pdf</cite></p>"),
        (Syntax::Yaml, "- quote: \"QQ\"\n  source: a.pdf"),
        (Syntax::Json, r#"[{"quotation": "QQ", "source": "a.pdf", "page": 3}]"#),
        (Syntax::Tsv, "quote\tsource\nQQ\t@moss2019"),
        (Syntax::Csv, "quote,source\nQQ,a.pdf"),
    ];
    let forms = markdown.map(|form| (Syntax::Markdown, form)).into_iter().chain(others);
    let wrong = forms.filter(|(syntax, form)| {
        ["held twice as many", "held half as many"]
            .map(|words| outcomes(*syntax, &form.replace("QQ", words)))
            != ["F", "R"]
    });
    assert_eq!(Vec::from_iter(wrong), []);
}

#[test]
fn a_mention_or_a_translation_is_not_refused() {
    for text in [
        "Changed the message to \"could not open file\" in src/a.rs",
        "Wrote \"The Big Plan\" to out.md",
        "„łąki miały więcej pszczół” (Moss 2019, tłum. własne)",
    ] {
        assert_eq!(outcomes(Syntax::Markdown, text), "N", "{text}");
    }
}

#[test]
fn a_sources_own_marks_hide_no_quotation() {
    for text in [
        "‘held x ’s many bees’ (a.pdf)",
        "‘held ‘half’ as many in ’10’ (a.pdf)",
        "| Quote | Source |\n|-|-|\n| held twice as many [4, 9]. | a.pdf |",
        "> held half as many [1, 4]. [@moss2019]",
    ] {
        assert_eq!(outcomes(Syntax::Markdown, text), "R", "{text}");
    }
}

#[test]
fn unknown_keys_and_missing_numbers_come_with_their_lines() {
    let text =
        "Write to ann@moss.example.\n\nBees matter [@mos2019].\n\nThere were 40 bees [@moss2019].";
    let Report { unknown_keys, advice, .. } = report(Syntax::Markdown, text);
    let [key] = &unknown_keys[..] else { panic!("{unknown_keys:?}") };
    assert_eq!((key.line, &*key.key, key.nearest.as_deref()), (3, "mos2019", Some("moss2019")));
    assert_eq!((advice[0].line, &advice[0].numbers[..]), (5, &["40".to_owned()][..]));
}

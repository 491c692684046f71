use super::*;

const TEXT: &str = "Otters in cold rivers did not gain weight before May.[12] Catches rose by 7% where the flow was > 3 m. \
    The results were un-\nreliable at 10⁶ cells, and p = .05 (Hale, 2004) for the ﬁrst site.³ We can't say why.\n\n\
    Young otters fished alone. Adults never did. They also studied harmless eels, of which 1.5 kg was notable.";

fn outcome(source: &Source, quotation: &str, page: Option<&str>) -> String {
    match source.look_up(quotation, page.map(|page| PageRange::new(page, None)).as_ref()) {
        Lookup::Found(found) => {
            let remarks = found
                .omissions
                .iter()
                .map(Omission::to_string)
                .chain(found.cautions.iter().map(Caution::to_string));
            Vec::from_iter(remarks).join("; ")
        }
        Lookup::Refused { fault, .. } => format!("refused: {fault}"),
        Lookup::Unreliable { page, .. } => format!("unreliable: {page}"),
    }
}

#[test]
fn a_true_quotation_is_found_and_its_omissions_are_told() {
    let source = Source::of_text(TEXT);
    for (quotation, expected) in [
        ("[y]oung otters fished alone", ""),
        ("before May.[12] Catches rose by 7 %", ""),
        ("before May. Catches rose", "leaves out \"[12]\""),
        ("The results were unreliable at 10^6 cells", ""),
        (
            "p = .05 for the first site. We can’t say",
            "leaves out \"(Hale, 2004)\"; leaves out \"³\"",
        ),
        ("Young otters fished alone. . . . They also studied", "leaves out \"Adults never did\""),
        ("Otters […] did not gain weight", "leaves out \"in cold rivers\""),
        ("They also stud[y] harmless [sic] eels", "puts \"y\" for \"ied\""),
        ("[Adults] also studied harmless eels", "adds \"Adults\""),
        ("gain weight before May", "the source has \"not\" just before it"),
    ] {
        assert_eq!(outcome(&source, quotation, None), expected, "{quotation}");
    }
}

#[test]
fn a_false_quotation_is_refused() {
    let source = Source::of_text(TEXT);
    for quotation in [
        "cold rivers did … gain weight",
        "cold rivers did [soon] gain weight",
        "[Otters did] gain weight before May",
        "… gain weight before May",
        "Young otters [never] fished alone",
        "We can[] say why",
        "site. We can",
        "before May.[13] Catches rose",
        "gain weight before [12] Catches rose",
        "Catches rose by 7 where",
        "May. Catches rose by 7",
        "Catches rose by [70%] where",
        "the flow was < 3 m",
        "the flow was … 3 m",
        "reliable at 10⁶ cells",
        "unreliable at 106 cells",
        "cells, and p = 05",
        "of which 15 kg",
        "of which -1.5 kg",
        "5 kg was notable",
        "kg was not able",
        "studied harm[ful] eels",
        "They also studied … Young otters",
    ] {
        assert!(outcome(&source, quotation, None).starts_with("refused"), "{quotation}");
    }
    let long = Source::of_text(&format!("The dam was {} safe to cross.", "very ".repeat(120)));
    assert!(outcome(&long, "The dam was … safe to cross", None).contains("120 words apart"));
}

fn paper() -> Source {
    let page = |label: &str, body: &str, reliability| Page {
        label: Some(label.to_owned()),
        body: body.to_owned(),
        reliability,
        ..Page::default()
    };
    Source::of_pages(&[
        Page {
            footnotes: "¹ Counted at 1,200 dusks.".to_owned(),
            ..page(
                "417",
                "Rivers differ. The herd crossed the\n\nFigure 2: A map.",
                Reliability::Sound,
            )
        },
        page("418", "Table 1\n\nriver in 0.50 hours. It then rested.", Reliability::Sound),
        page("419", "Tfle calves swam witfl tfle herd.", Reliability::Garbled),
    ])
}

#[test]
fn a_page_is_known_by_its_number_or_its_position() {
    for (quotation, page, expected) in [
        ("It then rested", "418", ""),
        ("It then rested", "2", ""),
        ("Counted at 1,200 dusks", "417", ""),
        (
            "It then rested",
            "417",
            "refused: it is on page 418 (page 2 of the file), not on page 417",
        ),
        ("The herd crossed the river in", "418", "leaves out \"Figure 2: A map. Table 1\""),
        ("The calves swam with the herd", "419", "unreliable: page 419 (page 3 of the file)"),
        ("hours. It then slept", "419", "refused: those words are not in it"),
    ] {
        assert_eq!(outcome(&paper(), quotation, Some(page)), expected, "{quotation}");
    }
    assert_eq!(PageRange::new("417", Some("19")).last, "419");
}

#[test]
fn a_refusal_shows_the_nearest_passage() {
    let Lookup::Refused { nearest, .. } =
        Source::of_text(TEXT).look_up("young otters hunted alone", None)
    else {
        panic!()
    };
    assert_eq!(nearest.unwrap().to_string(), "\"Young otters fished alone.\"");
}

#[test]
fn numbers_that_the_cited_pages_lack_are_pointed_out() {
    let sentence = "In 1 200 counts it took 0,5 hours, or 30 minutes.";
    assert_eq!(paper().missing_numbers(sentence, None), ["30"]);
    assert_eq!(
        paper().missing_numbers(sentence, Some(&PageRange::new("418", None))),
        ["1 200", "30"]
    );
}

#[test]
fn a_first_page_takes_its_number_from_the_next() {
    let page = |label: Option<&str>, body: &str| Page {
        label: label.map(str::to_owned),
        body: body.to_owned(),
        ..Page::default()
    };
    let source = Source::of_pages(&[
        page(None, "Eels swim [Hale, 2004] very far."),
        page(Some("375"), "Eels swim quite far."),
    ]);
    assert_eq!(outcome(&source, "swim [Hale, 2004] very far", Some("374")), "");
    assert!(outcome(&source, "Eels swim [Hale, 2004] far", Some("374")).starts_with("refused"));
    let cited = PageRange::new("375", None);
    let Lookup::Refused { nearest, .. } = source.look_up("Eels swim well", Some(&cited)) else {
        panic!()
    };
    assert_eq!(nearest.unwrap().page.unwrap().position, 2);
}

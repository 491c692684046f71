use crewbook_folder::Regex;

use super::Shape;

fn shape(brief: &str) -> Shape {
    let output = ["out.json", "out.csv", "out.py"].into_iter().find(|name| brief.contains(name));
    Shape::stated(brief, output.unwrap_or("out.md"))
}

fn held(shape: &Shape, draft: Option<&str>) -> Option<Regex> {
    let pattern = format!("^{}$", shape.pattern(draft)?);
    Some(Regex::new(&pattern.replace(r"\S", r"[^ \n]")).unwrap())
}

#[test]
fn the_check_and_the_pattern_agree_on_what_fits() {
    let long = "word ".repeat(40);
    for (brief, good, bad) in [
        ("Summarise a.txt in two sentences in out.md.", "Dr. Li paid 3.50. She left.", "She left."),
        (
            "Read a.txt and write a one-sentence summary to `out.md`",
            "It rained.",
            "It rained. We left.",
        ),
        ("Describe a.txt in three words and save it as out.md.", "Short and sad", "Sad"),
        ("Shorten a.txt to at most 20 words. Save it in out.md.", "It rained.", long.as_str()),
        ("Describe a.txt in out.md. Use at least two paragraphs.", "One.\n\nTwo.", "Only one."),
        ("Explain a.txt in about 4 lines in out.md.", "a\nb\nc", "a\nb"),
        ("Summarise a.txt in 2 bullet points.", "- a\n- b", "- a\n- b\n- c"),
        ("Turn a.txt into a numbered list in out.md.", "1. a\n2. b", "- a"),
        ("Make a table of the prices in out.md.", "| a | b |\n|---|---|\n| 1 | 2 |", "a, b"),
        ("Convert a.txt to CSV in out.csv.", "a,b\n1,\"2,5\"", "a,b\n1,2,5"),
        ("Write the name and the price as JSON to out.json.", "{\"a\": 1}", "{a: 1}"),
    ] {
        let shape = shape(brief);
        assert_eq!(shape.misfit(good), None, "{brief}");
        assert!(shape.misfit(bad).is_some(), "{brief}");
        if let Some((first, second)) = held(&shape, None).zip(held(&shape, Some(""))) {
            assert!(first.is_match(good), "{brief}");
            assert!(second.is_match(good) && !second.is_match(bad), "{brief}");
        }
    }
}

#[test]
fn sentences_past_the_count_are_joined_and_not_dropped() {
    let two = shape("Summarise a.txt in two sentences in out.md.");
    let draft = "The roof (east side) costs $3.50 a tile. Dr. Li left at 5 p.m. today. Éva stays.";
    assert!(held(&two, None).unwrap().is_match(draft));

    let second = held(&two, Some(draft)).unwrap();
    let start = "The roof (east side) costs $3.50 a tile. Dr. Li left at 5 p.m. today";
    for end in ["; Éva stays.", ", but éva stays."] {
        assert!(second.is_match(&format!("{start}{end}")));
        assert_eq!(two.misfit(&format!("{start}{end}")), None);
    }
    assert!(!second.is_match(draft) && !second.is_match(&format!("{start}.")));

    // Questions cannot be joined, so the model writes afresh.
    let second = held(&two, Some("Who came? Who left? Why?")).unwrap();
    assert!(
        second.is_match("Ann came. Ben left.") && !second.is_match("Ann came. Ben left.we ate.")
    );
}

#[test]
fn what_may_be_meant_for_something_else_is_not_checked() {
    for brief in [
        "Fix the bug in three lines.",
        "Fix the bug in three lines, and write your notes to out.md.",
        "Read the first two paragraphs of a.txt and summarise them in out.md.",
        "Summarise the first two paragraphs in out.md.",
        "Explain the typos in two lines of a.txt in out.md.",
        "Summarise each paper in two sentences in out.md.",
        "Summarise a.txt in two sentences in out.md. Then list the names below.",
        "Summarise a.txt in two sentences and list the names in out.md.",
        "Summarise a.txt in two or three sentences in out.md.",
        "Add two sentences to out.md.",
        "Describe a one-line fix in out.md.",
        "Write a table of contents to out.md.",
        "Explain how to export as CSV in out.csv.",
        "Write \"say it in two words\" to out.md.",
        "Write the parser in ten lines in out.py.",
    ] {
        assert_eq!(shape(brief), Shape::default(), "{brief}");
    }
}

#[test]
fn a_text_that_can_be_counted_in_two_ways_passes() {
    let two = shape("Summarise a.txt in two sentences in out.md.");
    for text in [
        "# Summary\n\nWe met. We left.",
        "They met in the U.S. Then they left.",
        "Sie trafen sich am 3. Mai. Dann gingen sie.",
        "He said \"Stop. Go home.\" We left.",
        "我们见面了。我们走了。",
    ] {
        assert_eq!(two.misfit(text), None, "{text}");
    }
}

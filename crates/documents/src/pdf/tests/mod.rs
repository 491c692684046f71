mod sample;

use self::sample::{document, stream, text};
use super::*;

fn one_page(content: &str, more: &[&str]) -> Page {
    read(&document(&[content.to_owned()], "", "", more)).unwrap().remove(0)
}

/// Lines in Courier, which is the font `/B` where it is given as `COURIER`.
fn column(x: i32, y: i32, lines: &[&str]) -> Vec<String> {
    let line = |(row, words): (i32, &&str)| text(x, y - 12 * row, 10, words).replace("/A", "/B");
    (0..).zip(lines).map(line).collect()
}

const COURIER: &str = "<</Type/Font/Subtype/Type1/BaseFont/Courier/Encoding/WinAnsiEncoding>>";
const LEFT: [&str; 3] = [
    "Herons wait in the shallow water",
    "for hours, and their famous pa-",
    "tience is rewarded when a young",
];
const RIGHT: [&str; 3] =
    ["fish swims by. They are a well-", "known sight, and a well-known", "nuisance at a pond."];
const PROSE: &str = "Herons wait in the shallow water for hours, and their famous patience is \
    rewarded when a young fish swims by. They are a well-known sight, and a well-known nuisance at a pond.";

#[test]
fn columns_are_read_in_order_however_they_were_drawn() {
    let (left, right) = (column(72, 600, &LEFT), column(320, 600, &RIGHT));
    let by_rows: String = left.iter().zip(&right).map(|(a, b)| format!("{a}{b}")).collect();
    let title = text(220, 650, 18, "On the Grey Heron");
    for content in [left.concat() + &right.concat(), right.concat() + &left.concat(), by_rows] {
        let page = one_page(&(content + &title), &[COURIER]);
        assert_eq!(page.body, format!("On the Grey Heron\n\n{PROSE}"));
        assert_eq!(page.reliability, Reliability::Sound);
    }
}

#[test]
fn a_sentence_goes_on_around_a_figure_and_over_a_page_end() {
    let caption = text(320, 600, 10, "Figure 1: A heron.");
    let content = column(72, 600, &LEFT).concat() + &caption + &column(320, 576, &RIGHT).concat();
    assert_eq!(one_page(&content, &[COURIER]).body, format!("{PROSE}\n\nFigure 1: A heron."));

    let pages = [column(72, 500, &LEFT[..2]).concat(), caption + &column(72, 500, &LEFT[2..])[0]];
    let pages = read(&document(&pages, "", "", &[COURIER])).unwrap();
    assert!(pages[0].body.ends_with("their famous patience"), "{pages:?}");
    assert!(pages[1].body.starts_with("is rewarded"), "{pages:?}");
}

#[test]
fn heads_numbers_and_notes_stand_apart_from_the_body() {
    let page = |number: i32| {
        let head = text(72, 750, 9, "Journal of Birds") + &text(520, 750, 9, &number.to_string());
        let body = "BT /A 10 Tf 72 500 Td (Herons wait in the shallow water.) Tj \
                    /A 7 Tf 4 Ts (12) Tj 0 Ts ET\n";
        let note = "BT /A 6 Tf 72 300 Td 3 Ts (12) Tj /A 8 Tf 0 Ts (Or on a roof.) Tj ET";
        format!("{head}{body}{note}")
    };
    let expected = Page {
        label: Some("418".into()),
        body: "Herons wait in the shallow water.¹²".into(),
        footnotes: "¹²Or on a roof.".into(),
        margins: "Journal of Birds 418".into(),
        reliability: Reliability::Sound,
    };
    assert_eq!(read(&document(&[417, 418, 419].map(page), "", "", &[])).unwrap()[1], expected);
}

#[test]
fn notes_beside_the_text_or_under_a_rule_stay_out_of_its_sentences() {
    let body = column(72, 600, &[LEFT[0]; 9]).concat();
    let side = text(280, 588, 7, "A side") + &text(280, 580, 7, "note.");
    let foot =
        "72 420 60 0.4 re f BT /B 7 Tf 72 408 Td 4 Ts (3) Tj /B 10 Tf 0 Ts (Full size.) Tj ET";
    let page = one_page(&format!("{body}{side}{foot}"), &[COURIER]);
    assert_eq!(page.body, [LEFT[0]; 9].join(" "));
    assert_eq!(page.footnotes, "³Full size.\n\nA side note.");
}

#[test]
fn a_number_that_does_not_run_is_no_label_and_a_lone_line_is_no_head() {
    let pages = [6, 7, 8, 9].map(|n| text(72, 750, 9, &format!("Volume 7, ticket {}", 300 + n)));
    let pages = read(&document(&pages, "", "", &[])).unwrap();
    assert_eq!(pages[1].label.as_deref(), Some("307"));
    assert_eq!(pages[1].body, "Volume 7, ticket 307");
}

#[test]
fn a_table_keeps_its_rows_and_the_numbers_of_lines_leave_the_text() {
    let numbered = |x, numbers: [i32; 9]| {
        let number = |(row, n): (i32, i32)| text(x, 600 - 12 * row, 10, &n.to_string());
        let numbers: String = (0..).zip(numbers).map(number).collect();
        one_page(&(column(72, 600, &[LEFT[0]; 9]).concat() + &numbers), &[COURIER])
    };
    let page = numbered(40, [11, 12, 13, 14, 15, 16, 17, 18, 19]);
    assert_eq!((page.body, &page.margins[..5]), ([LEFT[0]; 9].join(" "), "11 12"));
    assert!(numbered(300, [1, 1, 2, 5, 9, 14, 20, 21, 30]).body.contains("14"));

    let row = |y, name, count| text(72, y, 10, name) + &text(300, y, 10, count);
    let table = row(600, "grey herons at the pond", "12") + &row(588, "egrets", "34");
    assert_eq!(one_page(&table, &[]).body, "grey herons at the pond\t12\negrets\t34");
}

#[test]
fn declared_labels_are_used() {
    let labels = "/PageLabels<</Nums[0<</S/r/St 4>>2<</S/D/P(A-)>>]>>";
    let pages = read(&document(&vec![String::new(); 3], labels, "", &[])).unwrap();
    let labels: Vec<_> = pages.iter().filter_map(|page| page.label.as_deref()).collect();
    assert_eq!(labels, ["iv", "v", "A-1"]);
}

#[test]
fn glyphs_make_words() {
    let font =
        "<</Type/Font/Subtype/Type1/BaseFont/Times-Roman/Encoding<</Differences[1/fi/acute]>>>>";
    for (shown, expected) in [
        (r"[(signi\001)20(cant)-250(w)-30(ords)] TJ", "significant words"),
        (r"[(caf\002)390(e)] TJ", "café"),
        ("1.6 Tc [(WIDE)-300(TITLE)] TJ", "WIDE TITLE"),
        ("(bold) Tj 0.3 0 Td (bold) Tj", "bold"),
        ("/Span<</ActualText(six)>>BDC (VI) Tj EMC", "six"),
        ("0 1 -1 0 300 300 Tm (turned page) Tj", "turned page"),
        (
            "/Span<</ActualText<FEFF05DD>>>BDC (x) Tj EMC /Span<</ActualText<FEFF05D9>>>BDC (x) Tj EMC",
            "ים",
        ),
    ] {
        assert_eq!(one_page(&format!("BT /B 10 Tf 72 500 Td {shown} ET"), &[font]).body, expected);
    }
}

fn composite(encoding: &str, ordering: &str, widths: &str) -> String {
    format!(
        "<</Type/Font/Subtype/Type0/BaseFont/X/Encoding{encoding}/DescendantFonts[<</Type/Font\
         /Subtype/CIDFontType0/BaseFont/X/CIDSystemInfo<</Registry(Adobe)/Ordering({ordering})\
         /Supplement 2>>/FontDescriptor<</Type/FontDescriptor/FontName/X/Flags 6>>{widths}>>]>>"
    )
}

#[test]
fn predefined_fonts_and_ranges_of_widths_are_read() {
    for (encoding, ordering, codes, expected) in [
        ("/UniGB-UCS2-H", "GB1", "4E2D6587", "中文"),
        ("/90ms-RKSJ-H", "Japan1", "93FA967B", "日本"),
        ("/90ms-RKSJ-V", "Japan1", "93FA967B", "日本"),
    ] {
        let font = composite(encoding, ordering, "");
        assert_eq!(
            one_page(&format!("BT /B 10 Tf 72 500 Td <{codes}> Tj ET"), &[&font]).body,
            expected
        );
    }
    let font = composite("/Identity-H/ToUnicode 5 0 R", "Identity", "/DW 0/W[32 122 500]");
    let map = stream(
        "begincmap 1 begincodespacerange <0000> <FFFF> endcodespacerange \
         1 beginbfrange <0020> <007A> <0020> endbfrange endcmap",
    );
    let glyphs = "Grey heron".bytes().map(|code| format!("<{code:04X}> Tj 5 0 Td "));
    let content = format!("BT /B 10 Tf 72 500 Td {} ET", glyphs.collect::<String>());
    assert_eq!(one_page(&content, &[&font, &map]).body, "Grey heron");
}

#[test]
fn a_form_gives_its_values_beside_their_labels() {
    let fields = [
        "<</Subtype/Widget/Parent<</FT/Tx/T(town)/V<FEFF014100F30064017A>>>/Rect[200 495 300 510]>>",
        "<</Subtype/Widget/FT/Btn/T(paid)/V/Yes/AS/Yes/Rect[200 475 210 490]>>",
        "<</Subtype/Widget/FT/Btn/T(late)/V/Off/AS/Off/Rect[300 475 310 490]>>",
    ];
    let labels = [text(72, 500, 10, "Town") + &text(72, 480, 10, "Paid")];
    let pages = read(&document(&labels, "", "/Annots[4 0 R 5 0 R 6 0 R]", &fields)).unwrap();
    assert_eq!(pages[0].body, "Town [town: Łódź]\n\nPaid [paid: Yes]");
}

#[test]
fn a_bad_page_is_marked_and_hides_no_other() {
    let shifted = |letter: char| match letter {
        'a'..='w' => char::from(letter as u8 + 3),
        _ => letter,
    };
    let contents = [
        text(10, 500, 5, &PROSE.chars().map(shifted).collect::<String>()),
        "BT /B 10 Tf 72 500 Td <0102030405060708> Tj ET".to_owned(),
        "] >> 1 0 Td Q Q /Missing Do".to_owned(),
        text(10, 500, 5, PROSE),
    ];
    let font = composite("/Identity-H", "Identity", "");
    let pages = read(&document(&contents, "", "", &[&font])).unwrap();
    let marks: Vec<_> = pages.iter().map(|page| page.reliability).collect();
    use Reliability::*;
    assert_eq!(marks, [Garbled, Garbled, Textless, Sound]);
    assert_eq!(read(b"%PDF-1.4\nand no more"), Err(Unreadable::DamagedPdf));
}

#[test]
fn formulas_figures_and_other_languages_are_not_nonsense() {
    for text in [
        "d(A,B) ≤ d(A,C) + d(C,B), so aa′+bc′ > 0. ",
        "2019 1,200.50 (3.5%) 14/02/2020 ",
        "W Szczebrzeszynie chrząszcz brzmi w trzcinie i wszyscy słuchają. ",
        "Цапля стоит в мелкой воде. 苍鹭在浅水中等待。",
    ] {
        assert!(!nonsense::found_in(&text.repeat(20)), "{text}");
    }
    assert!(nonsense::found_in(&"[o}bZ j=m{Z r@t^z[ ".repeat(20)));
}

#[test]
fn a_page_is_drawn_on_white() {
    let bytes = document(&[String::new(), "1 0 0 rg 0 0 306 792 re f".into()], "", "", &[]);
    let shown = image::load_from_memory(&render(&bytes, 2).unwrap().bytes).unwrap().to_rgb8();
    assert_eq!(shown.dimensions(), (942, 1219));
    assert_eq!([shown.get_pixel(9, 9).0, shown.get_pixel(900, 9).0], [[255, 0, 0], [255; 3]]);
    let large = image::load_from_memory(&render_for_ocr(&bytes, 2).unwrap()).unwrap();
    assert_eq!(large.width(), 2163);
    assert!(render(&bytes, 0).is_err() && render(&bytes, 3).is_err());
}

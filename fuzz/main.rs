//! Gives libFuzzer's inputs to the parser that `PARSER` names.

#![no_main]

use std::sync::LazyLock;

use crewbook_fuzz::{Fixture, PARSERS, Parser};

static PARSER: LazyLock<Parser> = LazyLock::new(|| {
    let wanted = std::env::var("PARSER").unwrap_or_default();
    PARSERS.iter().find(|(name, _)| *name == wanted).expect("PARSER names a folder of seeds").1
});
static FIXTURE: LazyLock<Fixture> = LazyLock::new(Fixture::new);

libfuzzer_sys::fuzz_target!(
    // libFuzzer's own hook aborts even at a panic that the product catches.
    init: drop(std::panic::take_hook()),
    |input: &[u8]| PARSER(&FIXTURE, &String::from_utf8_lossy(input))
);

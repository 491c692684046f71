//! The fuzzer's entry points, on their seeds and on seeded mutations of them.

use std::fs;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;

use fastrand::Rng;

#[allow(unreachable_pub, reason = "it is the fuzzer's library")]
#[path = "../../../../fuzz/parsers.rs"]
mod parsers;

const MUTATIONS: usize = 40;

#[test]
fn no_parser_breaks_on_its_seeds_or_on_what_is_near_them() {
    let fixture = parsers::Fixture::new();
    let seeds = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../fuzz/seeds");
    for (name, parser) in parsers::PARSERS {
        for file in fs::read_dir(seeds.join(name)).unwrap() {
            let (seed, mut rng) = (fs::read(file.unwrap().path()).unwrap(), Rng::with_seed(1));
            let mutants = (0..MUTATIONS).map(|_| mutated(seed.clone(), &mut rng));
            for input in mutants.chain([seed.clone()]) {
                let text = String::from_utf8_lossy(&input);
                let outcome = catch_unwind(AssertUnwindSafe(|| parser(&fixture, &text)));
                assert!(outcome.is_ok(), "{name} broke on {text:?}");
            }
        }
    }
}

/// A few spans give way to other spans, or to a character that has a wide encoding.
fn mutated(mut bytes: Vec<u8>, rng: &mut Rng) -> Vec<u8> {
    for _ in 0..rng.usize(1..4) {
        let [from, to] = [(); 2].map(|()| {
            let start = rng.usize(..=bytes.len());
            start..bytes.len().min(start + rng.usize(..12))
        });
        let other = if rng.bool() { bytes[from].to_vec() } else { "İ\u{2003}".into() };
        bytes.splice(to, other);
    }
    bytes
}

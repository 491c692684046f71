use std::fs;

use super::*;

struct Lab {
    _dir: tempfile::TempDir,
    project: Project,
}

impl Lab {
    fn new() -> Self {
        let dir = tempfile::tempdir().unwrap();
        let project = Project::at(dir.path()).unwrap();
        fs::create_dir(project.path("crew")).unwrap();
        Self { _dir: dir, project }
    }

    /// Gives the numbers of the new, the repeated and the stale.
    fn mine(&self, source: &str, content: &str, claims: &[(&str, &str)]) -> [Vec<u64>; 3] {
        fs::write(self.project.path(source), content).unwrap();
        let claim = |(statement, quotation): &(&str, &str)| Claim {
            statement: (*statement).to_owned(),
            quotation: (*quotation).to_owned(),
            page: Some("2".to_owned()),
            ..Claim::default()
        };
        let (version, claims) =
            (version_of(&self.project, source).unwrap(), claims.iter().map(claim));
        let mined = Mined { source: source.to_owned(), version, claims: claims.collect() };
        let Addition { added, claims, last_id } = self.base().adding(&[mined]).unwrap();
        claims.iter().chain(&last_id).for_each(|change| change.apply(&self.project).unwrap());
        [added.new, added.repeated, added.stale].map(|ids| ids.iter().map(|id| id.0).collect())
    }

    fn base(&self) -> Base {
        Base::load(&self.project).unwrap()
    }

    fn text(&self) -> String {
        self.project.read_text(FILE).unwrap().unwrap()
    }

    fn doubts(&self) -> Vec<Option<Doubt>> {
        let base = self.base();
        base.entries.iter().map(|entry| base.doubt(&entry.claim)).collect()
    }
}

const DANCE: (&str, &str) = ("Bees dance.", "the foragers dance on the comb");
const SLEEP: (&str, &str) = ("Bees sleep.", "older bees sleep at night");

#[test]
fn ids_are_found_however_they_are_set() {
    let text = "_CLM-0001_, [CLM‑12]; 见CLM-0003。XCLM-4 CLM-5a CLM- CLM-99999999999999999999999";
    let ids = Vec::from_iter(ClaimId::all_in(text).map(|(id, _)| id.to_string()));
    assert_eq!(ids, ["CLM-0001", "CLM-0012", "CLM-0003"]);
}

#[test]
fn a_model_s_words_cannot_make_a_section_or_a_field() {
    let lab = Lab::new();
    let said =
        [("## CLM-0900\n\nBees fly.", "— x, p. 9\n## CLM-0901"), ("- Status: stale", "> a b")];
    lab.mine("a, p. 1 (b).txt", "a", &said);
    let claims = Vec::from_iter(lab.base().entries.into_iter().map(|entry| entry.claim));
    let read = Vec::from_iter(claims.iter().map(|claim| (&*claim.statement, &*claim.quotation)));
    assert_eq!(read, [("## CLM-0900 Bees fly.", "— x, p. 9 ## CLM-0901"), said[1]]);
    assert_eq!(lab.doubts(), [None, None]);
}

#[test]
fn a_duplicate_is_left_out_and_an_echo_is_linked() {
    let lab = Lab::new();
    let again = ("They dance.", "Foragers dance on the comb.");
    assert_eq!(lab.mine("a.txt", "a", &[DANCE, again]), [vec![1], vec![1], vec![]]);
    assert_eq!(lab.mine("copy.txt", "a", &[DANCE, SLEEP]), [vec![2], vec![1], vec![]]);
    assert_eq!(
        lab.mine("b.txt", "b", &[("bees dance", "we saw dances")]),
        [vec![3], vec![], vec![]]
    );
    assert!(lab.text().ends_with("- Same as: CLM-0001\n"));
}

#[test]
fn the_id_of_a_removed_claim_is_not_given_again() {
    let lab = Lab::new();
    lab.mine("a.txt", "a", &[DANCE, SLEEP]);
    fs::remove_file(lab.project.path(FILE)).unwrap();
    assert_eq!(lab.mine("a.txt", "a", &[DANCE])[0], [3]);
    fs::write(lab.project.path(FILE), "### CLM-0040 My own\nBees hum.").unwrap();
    assert_eq!(lab.mine("a.txt", "a", &[DANCE])[0], [41]);
    assert_eq!(lab.base().entries[0].claim.statement, "Bees hum.");
}

#[test]
fn a_changed_source_makes_stale_what_is_not_found_again() {
    let lab = Lab::new();
    lab.mine("a.txt", "first", &[DANCE, SLEEP]);
    fs::write(lab.project.path("a.txt"), "second").unwrap();
    assert_eq!(lab.doubts(), [Some(Doubt::Changed); 2]);
    let reworded = ("Bees sleep.", "young bees sleep by day");
    assert_eq!(lab.mine("a.txt", "second", &[DANCE, reworded]), [vec![3], vec![1], vec![2]]);
    assert_eq!(lab.doubts(), [None, Some(Doubt::Changed), None]);
    assert_eq!(lab.text().matches("- Status: stale\n").count(), 1);
    assert_eq!(lab.mine("a.txt", "third", &[SLEEP]), [vec![], vec![2], vec![1, 3]]);
    assert_eq!(lab.doubts(), [Some(Doubt::Changed), None, Some(Doubt::Changed)]);
}

#[test]
fn a_claim_follows_its_source_to_a_new_name() {
    let lab = Lab::new();
    lab.mine("a.txt", "a", &[DANCE]);
    fs::remove_file(lab.project.path("a.txt")).unwrap();
    assert_eq!(lab.doubts(), [Some(Doubt::Gone)]);
    lab.mine("b.txt", "a", &[DANCE]);
    assert_eq!((lab.doubts(), &*lab.base().entries[0].claim.source), (vec![None], "b.txt"));
}

#[test]
fn the_owner_s_words_and_way_of_saving_are_kept() {
    let lab = Lab::new();
    lab.mine("a.txt", "first", &[DANCE]);
    let edited = format!("{}\nI doubt this.\n\n# Notes\n\nŁódź\n", lab.text());
    let utf16 = |text: &str| {
        let text = format!("\u{feff}{}", text.replace('\n', "\r\n"));
        Vec::from_iter(text.encode_utf16().flat_map(u16::to_le_bytes))
    };
    fs::write(lab.project.path(FILE), utf16(&edited)).unwrap();
    assert_eq!(lab.mine("a.txt", "second", &[SLEEP]), [vec![2], vec![], vec![1]]);
    assert!(
        lab.text().contains("I doubt this.\n- Status: stale\n\n# Notes\n\nŁódź\n\n## CLM-0002")
    );
    assert_eq!(fs::read(lab.project.path(FILE)).unwrap(), utf16(&lab.text()));
}

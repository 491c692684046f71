items! {
    fn [audit::journal](&folder::journal::Verification) -> Option<folder::finding::Finding>;
    fn [audit::tasks](&[&folder::run::Run]) -> Vec<folder::finding::Finding>;
    const [audit::HOOK_EVENTS] -> [&str; 14];
    use [audit::Audit];
    field [audit::Audit].findings -> Vec<folder::finding::Finding>;
    field [audit::Audit].matrix -> BTreeMap<String, Vec<&str>>;
    fn [audit::Audit::of](folder::workflow::Team) -> audit::Audit;
    fn [audit::Audit::of_text](folder::workflow::Team, &str, &str) -> Vec<folder::finding::Finding>;
    fn [audit::Audit::sort](&mut audit::Audit) -> ();
    fn [audit::Audit::clean](&audit::Audit) -> usize;
    fn [audit::governed](&folder::Project) -> Vec<String>;
}

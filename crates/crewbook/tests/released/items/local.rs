items! {
    use [local::store];
    use [local::Bert];
    fn [local::Bert::load](&Path) -> folder::Result<local::Bert>;
    fn [local::Bert::embed](&local::Bert, &[&str]) -> folder::Result<Vec<Vec<f32>>>;
    fn [local::Bert::relevance](&local::Bert, &str, &str) -> folder::Result<f32>;
    use [local::Local];
    async fn [local::Local::load](&Path) -> folder::Result<local::Local>;
    fn [local::Local::traits](&local::Local) -> model::Traits;
    use [local::store::pins];
    use [local::store::Store];
    field [local::store::Store].cache -> PathBuf;
    field [local::store::Store].hub -> Option<String>;
    field [local::store::Store].token -> Option<String>;
    async fn [local::store::Store::fetch](&local::store::Store, &str, local::store::OnProgress) -> folder::Result<PathBuf>;
    async fn [local::store::Store::fetch_encoder](&local::store::Store, &local::store::pins::Pin, local::store::OnProgress) -> folder::Result<PathBuf>;
    use [local::store::Progress];
    fn [local::store::Progress::Says](&str) -> local::store::Progress;
    variant [local::store::Progress::Downloaded] { bytes: u64, total: u64 };
    use [local::store::OnProgress];
    fn [local::store::is_pinned](&str) -> bool;
    use [local::store::pins::Pin];
    field [local::store::pins::Pin].repository -> &str;
    const [local::store::pins::ENGLISH] -> local::store::pins::Pin;
    const [local::store::pins::MULTILINGUAL] -> local::store::pins::Pin;
    const [local::store::pins::RERANKER] -> local::store::pins::Pin;
}

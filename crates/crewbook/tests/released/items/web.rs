items! {
    use [web::Dashboard];
    async fn [web::Dashboard::bind](&folder::Project, &app::Host, u16, app::Flags) -> folder::Result<web::Dashboard>;
    fn [web::Dashboard::url](&web::Dashboard) -> String;
    async fn [web::Dashboard::serve](web::Dashboard, app::Observer, std::future::Ready<()>) -> folder::Result<()>;
}

//! Who is let in: the owner's browser, on this machine, with the token.

use std::sync::Arc;

use axum::extract::{Request, State};
use axum::http::header::{self, HeaderName};
use axum::http::{HeaderValue, Method, StatusCode};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use crewbook_folder::Hash;

use crate::Site;

const POLICY: &str = "default-src 'none'; style-src 'self'; script-src 'self'; connect-src \
                      'self'; img-src 'self' data:; form-action 'self'; base-uri 'self'; \
                      frame-ancestors 'none'";

pub(crate) async fn admit(State(site): State<Arc<Site>>, request: Request, next: Next) -> Response {
    let (cookie, is_in_address) = match examine(&site, &request) {
        Ok(is_in_address) => (
            format!("crewbook={}; Path={}; HttpOnly; SameSite=Strict", site.token, site.base),
            is_in_address,
        ),
        Err(refusal) => return refusal.into_response(),
    };
    let mut response = next.run(request).await;
    let headers = [
        (header::CONTENT_SECURITY_POLICY, POLICY),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (header::REFERRER_POLICY, "same-origin"),
        (header::CACHE_CONTROL, "no-store"),
    ];
    response
        .headers_mut()
        .extend(headers.map(|(name, value)| (name, HeaderValue::from_static(value))));
    response.headers_mut().extend(
        HeaderValue::from_str(&cookie)
            .ok()
            .filter(|_| is_in_address)
            .map(|cookie| (header::SET_COOKIE, cookie)),
    );
    response
}

/// Says whether the token was in the address.
fn examine(site: &Site, request: &Request) -> Result<bool, (StatusCode, &'static str)> {
    let given = |name: HeaderName| {
        request.headers().get(name).map(|value| value.to_str().unwrap_or_default())
    };
    // A foreign name that resolves to this machine must not count as this site.
    let host = given(header::HOST).filter(|host| {
        ["127.0.0.1", "localhost"].iter().any(|name| *host == format!("{name}:{}", site.port))
    });
    let host = host.ok_or((StatusCode::FORBIDDEN, "That is not this dashboard's address."))?;
    if !given(header::ORIGIN)
        .map_or(request.method() == Method::GET, |origin| origin == format!("http://{host}"))
    {
        return Err((StatusCode::FORBIDDEN, "That request did not come from this dashboard."));
    }
    // Hashes compare in constant time.
    let holds = |pairs: Option<&str>, name: &str| {
        pairs
            .into_iter()
            .flat_map(|pairs| pairs.split(['&', ';']))
            .filter_map(|pair| pair.trim().strip_prefix(name))
            .any(|token| Hash::of(token) == Hash::of(&site.token))
    };
    match (holds(request.uri().query(), "token="), holds(given(header::COOKIE), "crewbook=")) {
        (false, false) => Err((
            StatusCode::UNAUTHORIZED,
            "Open the address that `crewbook serve` printed, with its token.",
        )),
        (is_in_address, _) => Ok(is_in_address),
    }
}

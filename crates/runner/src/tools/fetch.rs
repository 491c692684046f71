//! `WebFetch`.

use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::ops::RangeInclusive;
use std::time::Duration;

use crewbook_folder::document::{ALL_PAGES, Document, Extracted};
use crewbook_folder::{Project, blobs};
use crewbook_gate::{Action, Clearance, Outcome, Tool, input};
use crewbook_model::{client_builder, describe};
use reqwest::Response;
use reqwest::header::{CONTENT_TYPE, LOCATION};
use url::{Host, Url};

use super::parts;
use super::{Attempt, Halt, Made, Worked, blocking, mistake};
use crate::{Desk, Toolbox};

const MAX_BYTES: usize = 20 << 20;
const MAX_REDIRECTS: usize = 8;
pub(super) const TIME_LIMIT: Duration = Duration::from_secs(60);

impl<D: Desk> Toolbox<'_, D> {
    pub(super) async fn fetch(&self, attempt: &Attempt<'_>) -> Worked {
        let input::WebFetch { url: typed, selection } = attempt.input()?;
        let mut url = parsed(&typed)?;
        for _ in 0..=MAX_REDIRECTS {
            let response = self.get(attempt, &url).await?;
            let header = |name| response.headers().get(name).and_then(|value| value.to_str().ok());
            if let Some(next) = header(LOCATION).filter(|_| response.status().is_redirection()) {
                url = url.join(next).map_err(mistake)?;
                continue;
            }
            let kind = header(CONTENT_TYPE).unwrap_or_default().to_lowercase();
            let bytes = body(response).await?;
            let (project, style) = (self.resolver.project.clone(), self.style());
            return blocking(move || {
                let wanted = parts::pages(selection.pages.as_ref()).unwrap_or(ALL_PAGES);
                let document = readable(&project, &url, &kind, &bytes, wanted)
                    .map_err(|why| mistake(format!("{url} is unreadable: {why}.")))?;
                let copy = serde_json::json!(Document::from(&document)).to_string();
                let copy = blobs::put(&project, copy.as_bytes())?;
                let part = parts::part(&typed, document.into(), &selection, style);
                Ok(Made::reading(part.map_err(mistake)?, Some(copy)))
            })
            .await;
        }
        Err(mistake(format!("The page redirects more than {MAX_REDIRECTS} times.")))
    }

    /// The connection goes to the very addresses that the gate judged, so a name cannot change its
    /// mind in between. Each redirect comes through here again.
    async fn get(&self, attempt: &Attempt<'_>, url: &Url) -> Result<Response, Halt> {
        let addresses = self.addresses(attempt, url).await?;
        let client = client_builder(url)
            .timeout(TIME_LIMIT)
            .resolve_to_addrs(url.host_str().unwrap_or_default(), &addresses)
            .build();
        client.map_err(failed)?.get(url.clone()).send().await.map_err(failed)
    }

    /// For a worker that fetches with its own tool.
    pub(crate) async fn clear_fetch(
        &self,
        step: &str,
        typed: &str,
    ) -> crewbook_folder::Result<Clearance> {
        let input = serde_json::json!({ "url": typed });
        let attempt =
            Attempt { step, tool: Tool::WebFetch, target: &super::target(&input), input: &input };
        let judged = async { self.addresses(&attempt, &parsed(typed)?).await };
        match judged.await {
            Ok(_) => Ok(Clearance::Allowed),
            Err(Halt::Gate(outcome)) => Ok(Clearance::Stopped(outcome)),
            Err(Halt::Mistake(text)) => Ok(Clearance::Stopped(Outcome::Failed(text))),
            Err(Halt::Trouble(error)) => Err(error),
        }
    }

    /// Where `url` leads, if the gate lets the agent go there.
    async fn addresses(&self, attempt: &Attempt<'_>, url: &Url) -> Result<Vec<SocketAddr>, Halt> {
        let (Some(host), Some(port), "http" | "https") =
            (url.host(), url.port_or_known_default(), url.scheme())
        else {
            return Err(mistake("WebFetch takes only http and https addresses."));
        };
        let name = format!("{host}:{port}");
        // Even a look-up says something to the outside, so the profile's domains are held first.
        self.pass(attempt, &Action::Fetch { host: &name, private: false })?;
        let addresses: Vec<SocketAddr> = match host {
            Host::Ipv4(ip) => vec![(ip, port).into()],
            Host::Ipv6(ip) => vec![(ip, port).into()],
            Host::Domain(domain) => {
                let found = tokio::net::lookup_host((domain, port)).await;
                found.map_err(|error| mistake(format!("Cannot find {domain}: {error}.")))?.collect()
            }
        };
        let private = addresses.iter().any(|address| is_private(address.ip()));
        self.pass(attempt, &Action::Fetch { host: &name, private })?;
        self.desk.show(&format!("WebFetch {url}"));
        Ok(addresses)
    }
}

fn parsed(typed: &str) -> Result<Url, Halt> {
    Url::parse(typed.trim()).map_err(|error| mistake(format!("That is not a URL: {error}.")))
}

pub(super) fn failed(error: reqwest::Error) -> Halt {
    mistake(format!("The request failed: {}.", describe(&error)))
}

pub(super) async fn body(mut response: Response) -> Result<Vec<u8>, Halt> {
    if !response.status().is_success() {
        return Err(mistake(format!("The server answered {}.", response.status())));
    }
    let mut bytes = Vec::new();
    while let Some(chunk) = response.chunk().await.map_err(failed)? {
        bytes.extend_from_slice(&chunk);
        if bytes.len() > MAX_BYTES {
            return Err(mistake("The page is over the limit of 20 MB."));
        }
    }
    Ok(bytes)
}

fn readable(
    project: &Project,
    url: &Url,
    kind: &str,
    bytes: &[u8],
    wanted: RangeInclusive<usize>,
) -> Result<Extracted, &'static str> {
    // Servers give these as text too.
    let is_document = kind.starts_with("text/rtf") || url.path().ends_with(".ipynb");
    let charset = kind.split_once("charset=").map(|(_, name)| name.trim_matches(['"', ';', ' ']));
    let document = match charset.and_then(|name| encoding_rs::Encoding::for_label(name.as_bytes()))
    {
        Some(encoding) if kind.starts_with("text/") && !is_document => {
            Extracted::Text(encoding.decode(bytes).0.into_owned())
        }
        _ => Extracted::from_bytes(project, url.path(), bytes, wanted)?,
    };
    match document {
        Extracted::Text(page)
            if kind.contains("html") || (kind.is_empty() && page.trim_start().starts_with('<')) =>
        {
            let plain = html2text::config::plain().raw_mode(true).allow_width_overflow();
            plain
                .string_from_read(page.as_bytes(), 400)
                .map(Extracted::Text)
                .map_err(|_| "its HTML cannot be laid out")
        }
        other => Ok(other),
    }
}

/// Anything but an address on the public internet.
pub fn is_private(address: IpAddr) -> bool {
    match address {
        IpAddr::V4(ip) => {
            let special = matches!(
                ip.octets(),
                [0 | 224.., ..] | [100, 64..=127, ..] | [198, 18 | 19, ..] | [192, 0, 0, _]
            );
            special || ip.is_private() || ip.is_loopback() || ip.is_link_local()
        }
        IpAddr::V6(ip) => {
            let inner = |high: u16, low: u16| {
                is_private(Ipv4Addr::from(u32::from(high) << 16 | u32::from(low)).into())
            };
            match ip.segments() {
                // These carry an IPv4 address: mapped, NAT64 and 6to4.
                [0, 0, 0, 0, 0, 0xffff, high, low]
                | [0x64, 0xff9b, 0, 0, 0, 0, high, low]
                | [0x2002, high, low, ..] => inner(high, low),
                [first, ..] => first & 0xe000 != 0x2000,
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn private_addresses() {
        let private = "127.0.0.1 0.0.0.0 10.1.2.3 172.16.0.1 192.168.1.1 169.254.1.1 100.64.0.1 \
                       ::1 :: fd00::1 fe80::1 ::ffff:10.0.0.1 64:ff9b::a00:1";
        assert!(private.split(' ').all(|address| is_private(address.parse().unwrap())));
        assert!(
            !["203.0.113.7", "2001:db8::1"]
                .iter()
                .any(|address| is_private(address.parse().unwrap()))
        );
    }
}

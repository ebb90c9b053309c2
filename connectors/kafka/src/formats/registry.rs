//! Confluent's schema registry. Only its word that it has no such schema counts against a record.

use super::limits::SCHEMA;
use super::{Fault, Read, unreadable};
use base64::prelude::{BASE64_STANDARD, Engine};
use orcaferry_api::System;
use secrecy::{ExposeSecret, SecretString};
use serde::Deserialize;
use std::time::Duration;

const TIMEOUT: Duration = Duration::from_secs(10);

/// Room for the largest schema that is read, with its quotes escaped.
const MAX_ANSWER_BYTES: u64 = 4 * SCHEMA.most as u64;

/// Messages do not give the URL, which may hold a password.
const NAME: &str = "the schema registry (`[kafka] registry`)";

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Id {
    Number(u32),
    Guid([u8; 16]),
}

impl Id {
    /// The id at the start of a record or a header, and what follows it.
    pub fn split(bytes: &[u8]) -> Option<(Self, &[u8])> {
        match bytes.split_first()? {
            (0, rest) => rest.split_first_chunk().map(|(id, rest)| (Self::Number(u32::from_be_bytes(*id)), rest)),
            (1, rest) => rest.split_first_chunk().map(|(id, rest)| (Self::Guid(*id), rest)),
            _ => None,
        }
    }

    fn path(self) -> String {
        match self {
            Self::Number(id) => format!("ids/{id}"),
            Self::Guid(id) => {
                format!("guids/{}", [0..4, 4..6, 6..8, 8..10, 10..16].map(|at| hex::encode(&id[at])).join("-"))
            }
        }
    }
}

pub struct Registry {
    agent: ureq::Agent,
    url: String,
    authorization: Option<SecretString>,
}

#[derive(Default, Deserialize)]
struct Answer {
    schema: Option<String>,
    error_code: Option<u32>,
}

impl Registry {
    pub fn new(settings: &crate::Registry) -> Self {
        // Like the brokers, it is reached directly, and the login goes to no other address.
        let config = ureq::Agent::config_builder().proxy(None).max_redirects(0);
        let basic = |(user, password): &(String, SecretString)| {
            format!("Basic {}", BASE64_STANDARD.encode(format!("{user}:{}", password.expose_secret()))).into()
        };
        Self {
            agent: config.http_status_as_error(false).timeout_global(Some(TIMEOUT)).build().new_agent(),
            url: settings.url.trim_end_matches('/').to_owned(),
            authorization: settings.login.as_ref().map(basic),
        }
    }

    /// One attempt, in bounded time.
    pub fn schema(&self, id: Id) -> Read<String> {
        let mut request = self.agent.get(format!("{}/schemas/{}", self.url, id.path()));
        if let Some(authorization) = &self.authorization {
            request = request.header("Authorization", authorization.expose_secret());
        }
        let mut response = request.call().map_err(failed)?;
        let body = response.body_mut().with_config().limit(MAX_ANSWER_BYTES).read_to_vec().map_err(failed)?;
        answer(response.status().as_u16(), &body)
    }
}

pub fn answer(status: u16, body: &[u8]) -> Read<String> {
    let Answer { schema, error_code } = serde_json::from_slice(body).unwrap_or_default();
    match (status, error_code) {
        (200, _) => schema.ok_or_else(|| refused("answers with no schema; check its URL".into())),
        // A proxy, a wrong path and a release that knows no GUIDs answer 404 too, but with no such code.
        (404, Some(40400..=40499)) => Err(unreadable(format!("{NAME} has no schema with the record's id"))),
        (408 | 429 | 500.., _) => Err(down(format!("it answers with status {status}"))),
        (401 | 403, _) => Err(refused(format!("refuses the login, with status {status}"))),
        _ => Err(refused(format!("answers with status {status}; check its URL"))),
    }
}

fn failed(error: ureq::Error) -> Fault {
    match error {
        ureq::Error::BadUri(_) | ureq::Error::Http(_) => refused("has no valid URL".into()),
        ureq::Error::BodyExceedsLimit(_) => refused("answers with more than the limit of 16 MiB; check its URL".into()),
        error => down(error.to_string()),
    }
}

fn down(why: String) -> Fault {
    Fault::Unavailable(System::Kafka.unreachable(format!("{NAME} is unavailable: {why}")))
}

fn refused(what: String) -> Fault {
    Fault::Unavailable(System::Kafka.refused(format!("{NAME} {what}")))
}

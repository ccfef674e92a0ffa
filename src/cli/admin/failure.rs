//! A failed request, in the command's own words.

use anyhow::anyhow;

use crate::client::ClientError;
use crate::http::Code;
use crate::outbound;

/// Like [`explain`], and names the flag that gets past a refusal. The service's own words name the API's field.
pub fn explain_with(error: ClientError, flags: &[(Code, &str)]) -> anyhow::Error {
    let ClientError::Refused(problem) = &error else { return explain(error) };
    match flags.iter().find(|(code, _)| *code == problem.code) {
        Some((_, flag)) => anyhow!("{problem}\nWith this command, add {flag}."),
        None => explain(error),
    }
}

pub fn explain(error: ClientError) -> anyhow::Error {
    match error {
        ClientError::Refused(problem) => match problem.code {
            Code::Unauthorized => anyhow!("{problem}; give it with --admin-token or SECKILL_ADMIN_TOKEN"),
            Code::ProductHasOrders => anyhow!("{problem}\nWith this command, add --force."),
            Code::SinkBehind => anyhow!("{problem}\nWith this command, the option is --discard-events."),
            _ => problem.into(),
        },
        ClientError::Redirected(_) => anyhow!("{error}; name the service itself with --server"),
        ClientError::Transport(error) => {
            let server = error.url().map_or("the server".into(), outbound::site_of);
            let summary = if error.is_connect() {
                format!("cannot reach {server}; name the service with --server or SECKILL_SERVER")
            } else {
                format!("{server} gave no usable answer")
            };
            anyhow!("{summary}: {}", outbound::cause_of(error))
        }
    }
}
